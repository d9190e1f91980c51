"""The table is the engine's game: its values are those of real play, under every option."""

from dataclasses import replace

import numpy as np
import pytest

from gfbf_env import Rules, evaluate
from gfbf_env.learn.config import parse_config
from gfbf_env.learn.tabular.examples import draw_examples
from gfbf_env.learn.tabular.table import reset_player
from gfbf_env.learn.tabular.teacher import Teacher
from gfbf_env.solver.two_player import graph
from gfbf_env.solver.two_player.plans import STOPS
from gfbf_env.solver.two_player.policy_table import BOT, INFORMED, bots_seats, entries_of
from gfbf_env.solver.two_player.tabulation import tabulate
from gfbf_env.solver.two_player.views import OWNER

SMALL = Rules(2, deck=(5, 3), hand_size=3, goods_to_win=2)
HEURISTIC = INFORMED + 1


def taught(rules, updates, **keys):
    teacher = Teacher(parse_config({"algorithm": "tabular", "warm_up": 5} | keys, {"rules": rules}))
    rng = np.random.default_rng(0)
    return teacher, [teacher.update(number, rng)[1] for number in range(updates)]


class TableBot:
    """One of the table's players, as the examples that a network would be shown."""

    observation = "counts"

    def __init__(self, teacher, player):
        views = teacher.views
        views = views._replace(at=views.at[[player]])
        seats = np.tile(bots_seats(teacher.graph, views)[1], 80)
        parts = teacher.graph, views, teacher.table, teacher.games
        examples = draw_examples(*parts, seats, 10 * len(seats), 0)
        self.known = dict(zip(map(bytes, examples.observations), examples.targets, strict=True))

    def probabilities(self, observations, masks):
        rows = zip(observations, masks, strict=True)
        return np.array([self.known.get(bytes(row), mask / mask.sum()) for row, mask in rows])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"open_deck": True, "max_stack": 2},
        {"bad_stays": True, "good_stays": True},
        {"owner_must_flip": "untouched", "goods_to_win": 3, "deck": (6, 2)},
    ],
    ids=str,
)
def test_a_responders_value_is_its_return_on_the_engine(options):
    rules = replace(SMALL, **options)
    teacher, _ = taught(rules, 0, warm_up=99, stalling_cost=0.0)
    # A random player in the heuristic's place makes every kind of move.
    reset_player(teacher.graph, teacher.views, teacher.table, HEURISTIC)
    logs = [teacher.update(number, np.random.default_rng(number))[1] for number in range(12)]
    responder, bot = TableBot(teacher, HEURISTIC), TableBot(teacher, BOT)
    played = evaluate(responder, bot, games=8000, rules=rules, seed=0)
    assert played.mean_return < -0.05
    assert logs[-1]["table/heuristic_return"] == pytest.approx(played.mean_return, abs=0.03)


def test_examples_and_tabulation_undo_each_other():
    teacher, _ = taught(replace(SMALL, open_deck=True, deck=(4, 2)), 3)
    bot = TableBot(teacher, BOT)
    again = tabulate(
        teacher.graph,
        teacher.views,
        teacher.games,
        lambda *seen: np.log(bot.probabilities(*seen) + 1e-30),
    )
    policy = teacher.table.policy[entries_of(teacher.views, BOT)]
    own, seats = bots_seats(teacher.graph, teacher.views)
    owns = (seats % 2 == OWNER).repeat(np.diff(teacher.views.first_entry)[own])
    assert np.abs(again - policy)[owns].mean() < 0.005
    # Of a recipient's stops, the late ones play alike, so only their sum is kept.
    passes_at_once = (each[~owns][::STOPS] for each in (again, policy))
    assert np.abs(np.subtract(*passes_at_once)).mean() < 0.005


def test_on_an_open_deck_the_table_reaches_the_games_value():
    teacher, logs = taught(replace(SMALL, open_deck=True), 30)
    assert abs(logs[-1]["table/exploiter_return"]) < 0.02
    own = entries_of(teacher.views, BOT)
    untrained, _ = taught(replace(SMALL, open_deck=True), 0)
    found, _ = teacher.exploit(untrained.table.policy[own], np.random.default_rng(0))
    assert found > 0.3


def test_knowing_the_deal_helps_only_the_responder_who_is_told_it():
    _, logs = taught(SMALL, 40)
    assert logs[-1]["table/exploiter_return"] < min(0.05, logs[5]["table/exploiter_return"] / 2)
    assert logs[-1]["table/told_return"] > logs[-1]["table/exploiter_return"] + 0.1


def test_a_stalling_cost_shortens_the_games_against_the_heuristic():
    rules = replace(SMALL, open_deck=True, max_stack=2)
    free, costly = (
        taught(rules, 15, warm_up=99, heuristic_share=0.1, stalling_cost=cost)[0]
        for cost in (0.0, 0.05)
    )
    rounds = [each.table.visits[HEURISTIC - 1].sum() for each in (free, costly)]
    assert rounds[1] < 0.85 * rounds[0]


def test_a_game_with_too_many_starts_is_refused(monkeypatch):
    monkeypatch.setattr(graph, "MAX_STARTS", 50)
    with pytest.raises(ValueError, match="too large for a table"):
        graph.explore(SMALL)

import itertools

import numpy as np
import pandas as pd
import pytest
from games import ALL_WILDS, started
from stateful import Always, Scripted, ScriptedByViews

import gfbf_env
from gfbf_env import Action, load_bot, mixture, play_games
from gfbf_env.engine.generator import seed_words
from gfbf_env.rollouts import whole_games

SHORT = {"num_players": 3, "max_rounds": 9}
FIELDS = ("game", "player", "round", "observation", "action_mask", "action", "final_return")


def replayed(played, places, seed, **rules):
    """The rows that single games give for the same deals and actions."""
    envs = [started(word, **rules) for word in seed_words(seed, places).tolist()]
    count, numbers, later = played.game.max() + 1, list(range(places)), itertools.count(places)
    actions = [iter(played.action[played.game == game]) for game in range(count)]
    turns, returns = [[] for _ in range(count)], {}
    while len(returns) < count:
        for place, env in enumerate(envs):
            if (game := numbers[place]) < count:
                player, seen = env.agents.index(env.agent_selection), env.last()[0]
                where = game, player, env.snapshot()["round"]
                turns[game].append((*where, *seen.values(), next(actions[game])))
                env.step(turns[game][-1][-1])
                if any(env.last()[2:4]):
                    returns[game], numbers[place] = list(env.rewards.values()), next(later)
                    env.reset()
    rows = [(*turn, np.float32(returns[turn[0]][turn[1]])) for each in turns for turn in each]
    return dict(zip(FIELDS, map(np.array, zip(*rows, strict=True)), strict=True))


def turn_numbers(played):
    """How many turns that player had taken before, in that game."""
    return pd.DataFrame(played.columns()).groupby(["game", "player"]).cumcount().to_numpy()


@pytest.mark.parametrize(
    "rules", [{"num_players": 2}, SHORT, {"num_players": 5, "max_rounds": 30, **ALL_WILDS}]
)
def test_the_rows_are_the_first_games_to_begin_as_the_engine_replays_them(rules, monkeypatch):
    monkeypatch.setattr(whole_games, "_GAMES_AT_ONCE", 5)
    played = play_games("random", 23, seed=4, **rules)
    expected = replayed(played, 5, 4, **rules)
    assert expected["game"][-1] == 22 and expected["final_return"].any()
    np.testing.assert_equal({name: getattr(played, name) for name in FIELDS}, expected)
    np.testing.assert_allclose(played.probability, 1 / played.action_mask.sum(axis=1), 1e-6)


def test_no_bot_is_asked_about_a_game_that_is_left_out(monkeypatch):
    class Counted(Always):
        rows = 0

        def probabilities(self, observations, action_masks):
            self.rows += len(observations)
            return super().probabilities(observations, action_masks)

    monkeypatch.setattr(whole_games, "_GAMES_AT_ONCE", 8)
    bot = Counted(last=False)
    assert (play_games([bot, "random", bot], 20, **SHORT).player != 1).sum() == bot.rows


@pytest.mark.parametrize("rotating", [Scripted(), ScriptedByViews()])
def test_each_seat_has_its_own_bot_with_its_own_memory(rotating):
    mixed = mixture({Always(last=True): 1, Always(last=False): 1})
    played = play_games([rotating, "heuristic", mixed, Scripted()], 30, max_rounds=12)
    rank = played.action_mask.cumsum(axis=1)[np.arange(len(played)), played.action] - 1
    choices = played.action_mask.sum(axis=1)
    own = np.isin(played.player, (0, 3))
    np.testing.assert_equal(rank[own], (turn_numbers(played) % choices)[own])

    own = played.player == 1
    chances = load_bot("heuristic").probabilities(played.observation[own], played.action_mask[own])
    taken = chances[np.arange(own.sum()), played.action[own]]
    np.testing.assert_allclose(played.probability[own], taken, 1e-5)

    own = (played.player == 2) & (choices > 1)
    assert set(pd.Series(rank[own] > 0).groupby(played.game[own]).mean()) == {0, 1}
    gives_none = isinstance(rotating, ScriptedByViews)
    np.testing.assert_equal(np.isnan(played.probability), (played.player == 0) & gives_none)


@pytest.mark.parametrize("bot", ["random", ScriptedByViews()])
def test_a_seed_repeats_the_games_and_each_is_whole(bot):
    first, again, other = (
        pd.DataFrame(play_games([bot, "random", "random"], 12, seed, **SHORT).columns())
        for seed in (1, 1, 2)
    )
    assert first.equals(again) and not first.equals(other)
    games = first.groupby("game")
    assert first.game.is_monotonic_increasing and list(games.groups) == list(range(12))
    assert (games["round"].first() == 0).all() and set(games["round"].diff().dropna()) == {0, 1}
    last = games.last()
    won = (last.final_return == 1) & (last.action == Action.FLIP) & (last.party_goods_0 == 3)
    assert (won | (last.final_return == 0) & (last["round"] == 8)).all() and won.any()


@pytest.mark.parametrize("level", ["table", "counts", "history"])
def test_pandas_gets_every_feature_by_name(level):
    played = play_games(["heuristic", "random", "random"], 20, observation=level, **SHORT)
    table = pd.DataFrame(played.columns())
    expected = {name: getattr(played, name) for name in (*FIELDS, "probability")}
    features = gfbf_env.decode_observation(expected.pop("observation"))
    for name, values in [*expected.items(), *features.items()]:
        for index in np.ndindex(values.shape[1:]):
            column = table.pop("_".join(map(str, (name, *index))))
            np.testing.assert_equal(column.to_numpy(), values[:, *index])
    assert table.shape == (len(played), 0) and ("known_goods" in features) == (level != "table")


def test_the_rows_are_long_enough_for_every_bot():
    longer = Always(last=False)
    longer.observation = "history"
    sizes = [play_games([bot, "random"], 1, num_players=2) for bot in ("random", longer)]
    assert [each.observation.shape[1] for each in sizes] == [256, 468]


def test_a_text_bots_forfeit_is_the_last_row_of_its_game():
    played = play_games([gfbf_env.text_bot(lambda _: "no"), "random"], 3, num_players=2)
    last = np.append(np.diff(played.game), 1) == 1
    np.testing.assert_equal(played.action == -1, last)
    assert played.player[last].tolist() == [0] * 3 and (played.final_return[last] == -1).all()


def test_bots_that_stall_are_refused_after_a_small_part_of_the_limit():
    class Stalling:
        """Sends one card, and passes whenever it may. No Party gets far."""

        rows = 0

        def probabilities(self, observations, action_masks):
            self.rows += len(observations)
            return np.eye(7)[(action_masks * [1, 9, 2, 3, 2, 2, 2]).argmax(axis=1)]

    bot = Stalling()
    with pytest.raises(ValueError, match="over 40,000,000 turns.*lower max_rounds"):
        play_games(bot, 1_000_000)
    assert bot.rows < whole_games.MAX_TURNS / 100


@pytest.mark.parametrize("bot", ["random", ScriptedByViews()])
def test_the_limit_on_turns_is_exact_once_every_game_has_begun(bot, monkeypatch):
    turns = len(play_games(bot, 5, **SHORT))
    monkeypatch.setattr(whole_games, "MAX_TURNS", turns)
    assert len(play_games(bot, 5, **SHORT)) == turns
    monkeypatch.setattr(whole_games, "MAX_TURNS", turns - 1)
    with pytest.raises(ValueError, match="which is the limit"):
        play_games(bot, 5, **SHORT)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"games": 0}, "games must be"),
        ({"games": 10**9}, "games must be"),
        ({"seed": -1}, "seed"),
        ({"bots": ["random"] * 3}, "lists 3 for 4 seats"),
        ({"observation": "state"}, "observation level"),
        ({"bots": gfbf_env.text_bot(lambda _: "no")}, "give the number of games"),
        ({"game": 5}, "games"),
    ],
)
def test_bad_input_is_named(keywords, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        play_games(**{"bots": "random"} | keywords)

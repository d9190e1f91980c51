"""A bot is the same however it is passed, and results say when it was made for other rules."""

import csv
import pickle

import pytest

from gfbf_env import (
    BotError,
    Collector,
    Rules,
    benchmark,
    env,
    evaluate,
    load_bot,
    mixture,
    tournament,
)
from gfbf_env.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore:bot .* was trained under")
SHORT = {"games": 40, "num_players": 2, "max_rounds": 12}


def in_a_file(folder, expression):
    (folder / "bot.py").write_text(f"from gfbf_env import *\ndef make_bot(): return {expression}")
    return folder / "bot.py"


WAYS = {
    "loaded": lambda name, folder: load_bot(name),
    "mixed": lambda name, folder: mixture({name: 1}),
    "file": lambda name, folder: in_a_file(folder, f"load_bot({name!r})"),
    "mixed in a file, and pickled": lambda name, folder: pickle.loads(
        pickle.dumps(load_bot(in_a_file(folder, f"mixture({{{name!r}: 1}})")))
    ),
}
every_way = pytest.mark.parametrize("passed", WAYS.values(), ids=WAYS)


@every_way
@pytest.mark.parametrize("name", ["champion", "heuristic", "trapper", "solver"])
def test_a_shipped_bot_plays_and_is_labelled_as_by_name(name, passed, tmp_path):
    options = SHORT | ({} if name == "solver" else {"goods_to_win": 2})
    got, wanted = (evaluate(bot, "honest", **options) for bot in (passed(name, tmp_path), name))
    assert got.interval == wanted.interval
    for labels in ("other_rules", "bot_versions"):
        assert [*getattr(got, labels).values()] == [*getattr(wanted, labels).values()]


@every_way
@pytest.mark.parametrize("rules", [{"num_players": 4}, {"num_players": 2, "max_stack": 2}], ids=str)
def test_solver_refuses_rules_that_it_has_no_solution_for(passed, rules, tmp_path):
    for bot in ("solver", passed("solver", tmp_path)):
        with pytest.raises(BotError, match="solver has no solution for the rules"):
            evaluate(bot, **rules)
        with pytest.raises(BotError, match="solver has no solution for the rules"):
            Collector(4, opponents=bot, **rules)


def test_solver_with_no_rules_refuses_a_larger_table():
    table = env(num_players=3)
    table.reset(seed=0)
    with pytest.raises(BotError, match="only for two players"):
        load_bot("solver").act(table.last()[0])


def test_solvers_scorecard_has_only_the_players_that_it_can_play():
    with pytest.warns(UserWarning, match="leaves out [345] players: solver has no|trained under"):
        card = benchmark(mixture({"solver": 1}), games=2, max_rounds=2)
    assert list(card.by_players) == [2]


@pytest.mark.parametrize("command", ["eval", "tournament random", "benchmark"])
@pytest.mark.parametrize("players", [2, 3])
def test_every_output_says_when_a_bot_was_made_for_other_rules(command, players, tmp_path, capsys):
    file = in_a_file(tmp_path, "load_bot('champion', num_players=3)")
    saving = [] if command == "eval" else ["--out", str(tmp_path / "out")]
    words = [*command.split(), str(file), "--games", "2", "--players", str(players), *saving]
    texts = []
    for form in ([], ["--json"]):
        assert main([*words, *form]) == 0
        texts.append(" ".join(capsys.readouterr().out.split()))
    for table in tmp_path.glob("out/*.csv"):
        rows = csv.DictReader(table.read_text().splitlines())
        texts.append(str([row.get("bot_made_for") for row in rows]))
    assert len(texts) > 2 or not saving
    assert {repr(Rules(3)) in text for text in texts} == {players != 3}


def test_a_renamed_mixture_is_labelled_by_its_members():
    bots = {"mine": mixture({load_bot("champion", num_players=3): 1, "random": 1}), "b": "random"}
    assert tournament(bots, **SHORT).other_rules == {"mine": repr(Rules(3))}

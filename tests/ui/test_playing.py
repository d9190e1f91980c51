"""`play`, `watch` and `replay` in a terminal, real or piped."""

import io
import json
import os
import random
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from games import play, started, table
from pages import page, run_snippet
from paths import FORMATS, ROOT
from terminals import OWN_FIRST, leave, terminal

import gfbf_env
from gfbf_env import Action, Rules, load_record
from gfbf_env.bots.protocol import View
from gfbf_env.cli.main import main
from gfbf_env.render.view import player_view
from gfbf_env.ui.advice import hint
from gfbf_env.ui.answers import parse_answer
from gfbf_env.ui.names import short_names
from gfbf_env.ui.narration import Narrator

SAMPLE = FORMATS / "record-v1.json"
TWO = f"heuristic --hint heuristic --players 2 --seed {OWN_FIRST} --pause 0"


def test_a_whole_game_in_a_real_terminal_and_then_its_replay(tmp_path):
    child, rng = (
        terminal(f"play {TWO} --wild-cards sad --save game.json", tmp_path),
        random.Random(0),
    )
    child.delaybeforesend = None
    asked = [r'such as "([a-z ]+)"', r"\[f\] flip  \[p\]", r"\[f\] flip  \[h\]", "Saved game.json"]
    while (which := child.expect(asked)) < 3:
        answer = child.match[1] if which == 0 else "Flip" if which == 2 else rng.choice("ffp")
        for line, reply in (
            ("wibble \N{SNOWMAN}", "[Tt]ype "),
            ("hint", "heuristic "),
            (answer, "You "),
        ):
            child.expect("> ")
            child.sendline(line)
            child.expect(reply)
    ending = child.before
    assert leave(child) == 0
    result = load_record(tmp_path / "game.json").result
    assert ["You win", "heuristic wins"][result.seat] in ending

    child = terminal("replay game.json --bot heuristic", tmp_path)
    for line, move in (("", 1), ("4", 4), ("b", 3), ("-1", 3), ("9" * 99, 3), ("e", result.moves)):
        child.sendline(line)
        child.expect(f"move {move} of {result.moves}> ")
    assert "wins in round" in child.before
    child.sendeof()
    assert leave(child) == 0


@pytest.mark.parametrize(("key", "status"), [("c", 130), ("d", 0)])
def test_ctrl_c_and_ctrl_d_leave_quietly_and_keep_the_game(tmp_path, key, status):
    child = terminal(f"play {TWO} --save game.json", tmp_path)
    child.expect(r"quit\S*\s+> ")
    child.sendline("g")
    child.expect(r"quit\S*\s+> ")
    child.sendcontrol(key)
    assert leave(child) == status
    record = load_record(tmp_path / "game.json")
    assert record.result.ending == "unfinished"
    assert list(map(str, record.moves[:2])) == ["0 good", "0 pass"]


def answer(text, moves="", max_stack=None):
    env = table(["GGGBBS", "GGGGGB"])
    snapshot = play(env, moves)
    actions = parse_answer(text, player_view(snapshot, env.rules, snapshot["to_act"]), max_stack)
    return "".join("fpGBRSX"[action] for action in actions)


@pytest.mark.parametrize(
    "text", ["g g b", "GGB", " good, Good; BAD. ", "2g b", "2 goods and a bad", '"g-g-b"']
)
def test_a_stack_is_typed_in_one_go(text):
    assert answer(text) == "GGBp"


@pytest.mark.parametrize(
    ("text", "moves", "reply"),
    [
        ("g g g g", "", "only 3 Goods"),
        ("greedy", "", "no Greedy"),
        ("g b g b", "", "at most 3 cards"),
        ("g" * 5000, "", "at most 1,000 characters"),
        *((text, "", "which is g g g b b s") for text in ("", "flip", "g 2", "0g", "²g", "g-z")),
        ("take", "Gp", "p to pass"),
        ("pass", "Gpp", "must flip"),
        ("g g", "Spf", "only one"),
    ],
    ids=lambda text: text[:12],
)
def test_a_wrong_answer_is_explained(text, moves, reply):
    with pytest.raises(ValueError, match=reply):
        answer(text, moves, max_stack=3)


@pytest.mark.parametrize(
    ("parties", "moves", "line"),
    [
        (["", "GG"], "GBp", "Ann sends 2 cards to you."),
        (["", "GG"], "Gpf", "You flip a Good: 3 of 4."),
        (["", "GG"], "Bpf", "You flip a Bad! It chases 2 Goods out of your Party."),
        (["", "BB"], "Gpf", "You flip a Good. It cancels a Bad, and both go to your hand."),
        (["", "BB"], "Bpf", "You flip a Bad, the third. All three go to your hand."),
        (["", "BB"], "Bppf", "Ann flips a Bad. It joins their Party."),
        (["", "BB"], "GBppfp", "Ann takes back 1 card."),
        (["", "BB"], "Spf", "You flip Sad: all of your hand but one card goes to Ann."),
        (["", "BB"], "SpfG", "You give 2 cards to Ann."),
    ],
)
def test_moves_are_told_from_the_persons_side(parties, moves, line):
    env = table(["GBS", "GGB"], parties)
    play(env, moves)
    *_, last = Narrator(env.rules, ["Ann", "me"], 1, playing=True).events(env.record())
    assert last.text == line


class Peeker:
    """A bot with search that flips when it believes a Good is on top."""

    def new_player(self, rng):
        return self

    def act(self, view):
        snapshot = view._env.snapshot()
        if snapshot["phase"] == "offered" and not snapshot["stack"].startswith("G"):
            return Action.PASS
        return int(view.action_mask.argmax())


def test_a_hint_cannot_depend_on_hidden_cards():
    games = [table(["GGB", "GGB"]) for _ in range(2)]
    play(games[0], "Gp")
    play(games[1], "Bp")
    bot = gfbf_env.load_bot(Peeker())
    hints = [[hint(bot, View(env), seed) for seed in range(20)] for env in games]
    assert hints[0] == hints[1]
    assert len(set(hints[0])) == 2


def test_hints_change_nothing_in_the_game(monkeypatch):
    def played(lines):
        monkeypatch.setattr(sys, "stdin", io.StringIO(lines * 30))
        return gfbf_env.play(["random", Peeker()], hint=Peeker(), num_players=3, seat=1, seed=0)

    record = played("g\nb\nf\n")
    assert record == played("h\ng\nh\nb\n?\nf\n")
    assert record.players == ("random", "human", "Peeker")
    assert 1 in {move.seat for move in record.moves}


def test_watch_is_seeded_and_hides_cards_on_request(capsys, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: seconds == 0 or pytest.fail("a pause"))
    record = gfbf_env.watch([Peeker(), "bluffer"], seed=5, seat=0, num_players=2)
    told = capsys.readouterr().out
    assert re.search(r"Peeker sends .*: ", told)
    assert re.search(r"bluffer sends .* to Peeker\.", told)
    assert not re.search(r"bluffer sends .*: ", told)
    assert gfbf_env.watch([Peeker(), "bluffer"], seed=5, num_players=2) == record
    assert re.search(r"bluffer sends .*: ", capsys.readouterr().out)


def test_a_piped_replay_has_a_bots_choice_before_each_move_that_may_be_seen(capsys):
    record = gfbf_env.replay(SAMPLE, bot="always-flip", seat=2)
    told = capsys.readouterr().out
    assert told.count("always-flip would choose") == sum(move.seat == 2 for move in record.moves)
    assert "Flip 100%, Pass 0%.\n  Cy flips a Good: 4 of 4." in told


@pytest.mark.filterwarnings("ignore:bot .* was trained under")
def test_the_default_bot_and_json(capsys):
    assert main(["watch", "--json", "--max-rounds", "2"]) == 0
    data = json.loads(capsys.readouterr().out)
    assert data["players"] == ["champion"] * 4
    assert data["bot_versions"] == {
        "champion": gfbf_env.load_bot("champion").metadata["bot_version"]
    }
    assert Rules(**data["rules"]) == Rules(max_rounds=2)


def test_a_game_is_saved_when_a_bot_fails(tmp_path):
    class Faulty(Peeker):
        def act(self, view):
            return super().act(view) if view.action_mask[Action.FLIP] == 0 else 1 / 0

    with pytest.raises(gfbf_env.BotError, match="ZeroDivisionError"):
        gfbf_env.watch(Faulty(), save=tmp_path / "game.json")
    assert load_record(tmp_path / "game.json").result.moves == 2
    with pytest.raises(gfbf_env.BotError) as failure:
        gfbf_env.watch(Faulty())
    assert failure.value.record.result.moves == 2


def test_a_game_is_not_lost_when_its_file_is_taken_meanwhile(tmp_path):
    class Squatter(Peeker):
        def act(self, view):
            path.write_text("mine")
            return super().act(view)

    path = tmp_path / "game.json"
    with pytest.raises(FileExistsError) as failure:
        gfbf_env.watch(Squatter(), save=path, max_rounds=1)
    assert (path.read_text(), failure.value.record.result.ending) == ("mine", "cut_off")


@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM"])
def test_a_game_is_saved_when_its_terminal_closes_or_it_is_killed(tmp_path, name):
    child = terminal(f"play {TWO} --save game.json", tmp_path)
    child.expect(r"quit\S*\s+> ")
    child.kill(getattr(signal, name))
    assert leave(child) == 130
    assert load_record(tmp_path / "game.json").result.ending == "unfinished"


def test_names_from_a_file_stay_text(tmp_path, capsys):
    env = started(num_players=3)
    env.record(["\x1b[2J\ud800", "[red]x[/red]:smile:", "W" * 9000]).save(tmp_path / "game.json")
    gfbf_env.replay(tmp_path / "game.json")
    gfbf_env.replay(tmp_path / "game.json", gif=tmp_path / "game.gif")
    told = capsys.readouterr().out
    assert "\\x1b[2J" in told
    assert "[red]x[/red]:smile:" in told
    assert "\x1b" not in told
    assert len(told) < 1000


@pytest.mark.parametrize("encoding", ["ascii", "cp437", "cp1252", "cp932"])
def test_a_console_that_is_not_utf8_gets_every_command(monkeypatch, tmp_path, encoding):
    console = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", console)
    monkeypatch.setattr(sys, "stdin", io.StringIO("?\nh\n\N{SNOWMAN}\ng\nf\n"))
    bots, path = [Peeker(), Peeker()], tmp_path / "\N{SNOWMAN}.json"
    bots[0].name, bots[1].name = "\uac00", "\ub098"
    gfbf_env.play(bots, hint=bots[0], num_players=3, seed=0, save=path)
    gfbf_env.replay(path, bot=bots[1])
    gfbf_env.watch(bots, max_rounds=2)
    console.flush()
    told = console.buffer.getvalue().decode(encoding)
    assert "\\ub098 would choose" in told
    assert "\\uac00 " in told
    assert "\\u2603.json" in told


def test_a_byte_that_cannot_be_decoded_costs_only_its_line(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "gfbf_env", "play", *TWO.split(), "--json"],
        input=b"\x81\ng\n",
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        check=True,
    )
    assert b"Type cards from your hand" in done.stderr
    assert json.loads(done.stdout)["moves"][:2] == ["0 good", "0 pass"]


@pytest.mark.parametrize(
    ("path", "parts"),
    [
        ("/home/me/runs/{}/checkpoints/final/bot.onnx", ["ppo", "qpg", "descent"]),
        ("C:\\Users\\me\\sweep\\{}\\the_best_of_all\\bot.onnx", ["seed_1", "seed_10", "seed_2"]),
        ("runs/ppo-batch4096-{}-entropy0.01-anneal/bot.onnx", ["lr0.001", "lr0.0003"]),
        ("/a/long/way/down/in/the/tree/{}", ["run", "run2", "run/bot.onnx"]),
        ("x" * 48 + "{}" + "x" * 48, ["A", "B"]),
    ],
)
def test_long_names_keep_the_words_that_differ(path, parts):
    labels = short_names(["random", *map(path.format, parts)])
    assert labels[0] == "random"
    assert len(set(labels)) == len(labels)
    assert all(part in label for part, label in zip(parts, labels[1:], strict=True))
    assert max(map(len, labels)) <= 24


def test_the_terminal_says_when_solver_has_no_answer(capsys):
    env = started(num_players=2, open_deck=True)
    snapshot = env.snapshot()
    play(env, snapshot["hands"][snapshot["owner"]][:3] + "p")  # a stack that it never builds
    gfbf_env.replay(env.record(), bot="solver")
    told = capsys.readouterr().out
    assert "solver would choose" in told
    assert "solver (no answer here, so at random) would choose" in told


def test_verbs_agree_with_a_player_called_you(capsys):
    env = table(["GGB", "GB"], ["", "GGG"])
    play(env, "Gpf")
    gfbf_env.replay(env.record(["Ann", "You"]))
    told = capsys.readouterr().out
    for words in ("Ann sends 1 card to you", "You flip a Good", "You win in round 1"):
        assert words in told
    assert Narrator(env.rules, ["You", "me"], 1, playing=True).names == ["You 0", "You"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("play random --save mine.json", "already exists"),
        ("watch random --gif mine.json", "already exists"),
        ("watch random --save mine.json/game.json", "cannot write"),
        ("watch random --save a --gif a", "would replace the record"),
        ("play random random --players 2", "2 bots cannot fill 1 seat"),
        ("play random --seat 4", "seat must be"),
        ("play random --pause nan", "pause must be"),
        ("play random --port 80", "add --web"),
        ("play randm --web", "Did you mean 'random'"),
        ("play random --web --save a", "Save button"),
        ("play random --web --port 99999", "port must be"),
        ("replay mine.json", "not a game record"),
        ("replay absent.json", "no game record at"),
    ],
)
def test_a_mistake_gets_one_line_and_loses_nothing(capsys, monkeypatch, tmp_path, command, cause):
    monkeypatch.chdir(tmp_path)
    Path("mine.json").write_text("mine")
    assert main(command.split()) == 1
    out, err = capsys.readouterr()
    assert (out, len(err.splitlines())) == ("", 1)
    assert cause in err
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("name", ["playing.md", "records.md"])
@pytest.mark.filterwarnings("ignore:bot .* was trained under")
def test_the_manuals_snippets_and_commands_run(name, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    blocks, names = re.findall(r"^```(python|sh)\n(.*?)^```", page(name), re.M | re.S), {}
    assert {kind for kind, _ in blocks} == {"python", "sh"}
    served = []
    monkeypatch.setattr("gfbf_env.ui.web.server.serve", lambda *given: served.append(given))
    for kind, block in blocks:
        monkeypatch.setattr(sys, "stdin", io.StringIO())
        if kind == "sh":
            for line in block.splitlines():
                assert main(shlex.split(line, comments=True)[1:]) == 0, line
            capsys.readouterr()
        elif "watch(" in block:  # it narrates a whole game, which the page does not show
            exec(block, names)
            assert " wins in round " in capsys.readouterr().out
        else:
            run_snippet(block, page(name), names, capsys)
    assert served


def test_the_manuals_records_are_valid():
    assert load_record(ROOT / "benchmarks" / "game.json").result.ending == "win"
    assert f"```json\n{SAMPLE.read_text()}```" in page("records.md")

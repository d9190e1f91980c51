"""A function as a text bot: scores, retries, games in flight, transcripts and results."""

import json
import pickle
import shutil
import threading
import time

import numpy as np
import pytest
from games import table
from pages import run_snippets
from paths import ROOT
from text_players import Recording, any_answer, legal_answers

import gfbf_env
from gfbf_env import Action, BotError, text_bot
from gfbf_env.bots.protocol import View
from gfbf_env.cli.main import main

SHORT = {"num_players": 3, "max_rounds": 6}


class Honest:
    """Sends one card, a Good if it has one, and flips unless its Party has a Bad."""

    def probabilities(self, observations, masks):
        seen = gfbf_env.decode_observation(observations)
        stacking = np.where(seen["stack_size"] > 0, 1, np.where(masks[:, 2], 2, 3))
        passing = (seen["party_bads"][:, 0] == 1) & (masks[:, 1] > 0)
        return np.eye(7)[np.where(seen["phase"][:, 0], stacking, passing)]


def honest_in_words(messages):
    prompt = messages[-1]["content"]
    wanted = ["[send good]", "[send bad]", "[pass]" if "You: Party: 1 Bad" in prompt else "[flip]"]
    return next(each for each in wanted if each in legal_answers(prompt))


class OneGameAtATime:
    def new_player(self, rng):
        return gfbf_env.load_bot(Honest()).new_player(rng)


def outcome(score):
    return score.mean_return, score.interval, score.win_rate, score.draw_rate


@pytest.mark.parametrize(("twin", "against"), [(Honest, Honest()), (OneGameAtATime, "heuristic")])
def test_a_scripted_text_player_scores_as_the_same_policy_does(twin, against):
    settings = {"games": 60, "num_players": 3, "goods_to_win": 2, "independent_deals": True}
    said = gfbf_env.evaluate(text_bot(honest_in_words), against, **settings)
    assert outcome(said) == outcome(gfbf_env.evaluate(twin(), against, **settings))
    assert said.win_rate > 0
    assert said.bot_versions == {"honest_in_words": "prompt-v1"}


def test_a_stack_costs_one_call_and_a_forced_move_none():
    model = Recording(lambda messages: "[send good bad good]")
    env = table(["GGGBBB", "GGGGGB"])
    player = text_bot(model).new_player(0)
    for _ in range(4):
        env.step(player.act(View(env)))
    assert env.snapshot()["stack"] == "GBG"
    env.step(Action.PASS)
    assert (player.act(View(env)), len(model.calls)) == (Action.FLIP, 1)
    one_card = table(["B", "GGGGGGGGBBB"])
    assert (text_bot(model).new_player(0).act(View(one_card)), len(model.calls)) == (Action.BAD, 1)


def test_a_bad_answer_is_asked_again_with_the_reason_and_then_replaced():
    model = Recording(lambda messages: "[keep sad]")
    bot = text_bot(model, name="m", retries=1, fallback="random", in_flight=1)
    score = gfbf_env.evaluate(bot, games=3, **SHORT)
    assert [each["role"] for each in model.calls[1]] == ["user", "assistant", "user"]
    assert model.calls[1][-1]["content"].startswith("You cannot keep now. Answer again.\nLegal")
    usage = score.to_dict()["text_usage"]["m"]
    assert usage["calls"] == usage["bad_answers"] == len(model.calls) == 2 * usage["fallbacks"]
    assert usage["decisions"] == usage["fallbacks"] > usage["forfeits"] == 0


def test_32_games_wait_for_the_model_together_and_the_score_is_the_same():
    barrier, met = threading.Barrier(32, timeout=30), threading.local()

    def together(messages):
        if not vars(met):
            met.place = barrier.wait()
        return any_answer(messages)

    many = gfbf_env.evaluate(text_bot(together), games=66, **SHORT)
    one = gfbf_env.evaluate(text_bot(any_answer, in_flight=1), games=66, **SHORT)
    assert outcome(many) == outcome(one)


def test_a_users_opponent_is_never_asked_twice_at_once():
    class Jealous(Honest):
        busy = False

        def probabilities(self, observations, masks):
            assert not self.busy
            self.busy = True
            time.sleep(1e-4)
            self.busy = False
            return super().probabilities(observations, masks)

    assert gfbf_env.evaluate(text_bot(any_answer), Jealous(), games=30, **SHORT).games == 30


@pytest.mark.parametrize("on_disk", [True, False])
def test_an_interrupted_match_goes_on_without_paying_again(tmp_path, on_disk):
    whole, model = Recording(), Recording(most=40)
    expected = gfbf_env.evaluate(text_bot(whole), games=24, **SHORT)
    file = tmp_path / "calls.jsonl" if on_disk else None
    bot = text_bot(model, transcript=file, in_flight=2)
    with pytest.raises(BotError, match="the line is down"):
        gfbf_env.evaluate(bot, games=24, save_games=24, out=tmp_path / "games", **SHORT)
    assert list((tmp_path / "games").glob("game-*.json"))
    model.most, paid = None, len(model.calls)
    if on_disk:
        file.write_text(file.read_text() + '{"format_version": 1, "ke')
        bot = text_bot(model, transcript=file, same_model=True)
    score = gfbf_env.evaluate(bot, games=24, **SHORT)
    assert (score, len(model.calls)) == (expected, len(whole.calls))
    assert score.text_usage["Recording"]["reused_calls"] == paid
    gfbf_env.evaluate(bot, games=24, **SHORT)
    assert len(model.calls) == len(whole.calls) * (1 if on_disk else 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("version", [1, 2])
def test_a_saved_transcript_answers_for_the_model(tmp_path, version, encoding):
    text = (ROOT / f"tests/formats/transcript-v{version}.jsonl").read_text()
    file = tmp_path / "calls.jsonl"
    file.write_text(text, encoding, newline="\r\n")
    settings = {"rules": gfbf_env.Rules.named("tiny-2p")}
    bot = text_bot(Recording(most=0), name="m", transcript=file)
    assert gfbf_env.evaluate(bot, games=2, **settings).text_usage["m"]["calls"] == text.count("\n")
    longer = gfbf_env.evaluate(text_bot(any_answer, name="m", transcript=file), games=8, **settings)
    bot = text_bot(Recording(most=0), name="m", transcript=file)
    assert gfbf_env.evaluate(bot, games=8, **settings) == longer


@pytest.mark.parametrize(
    ("text", "reason"),
    [("notes", "line 1 is not a call"), ('{"format_version": 3}', "Upgrade"), ("[]", "line 1")],
)
def test_another_file_is_not_taken_for_a_transcript(tmp_path, text, reason):
    (file := tmp_path / "notes.txt").write_text(text)
    with pytest.raises(ValueError, match=reason):
        text_bot(any_answer, transcript=file)
    assert file.read_text() == text


def test_a_line_that_a_crash_cut_is_skipped_and_a_miswritten_one_is_refused(tmp_path):
    line = (ROOT / "tests/formats/transcript-v1.jsonl").read_text().splitlines()[0]
    file = tmp_path / "calls.jsonl"
    cuts = "".join(line[:length] + "\n" for length in range(len(line)))
    file.write_text(cuts)
    text_bot(any_answer, transcript=file)
    for miswritten in (line + ",", line[:-1] + ",}", line.replace(', "key"', ' "key"')):
        file.write_text(cuts + miswritten)
        with pytest.raises(ValueError, match=f"line {len(line) + 1} is not a call"):
            text_bot(any_answer, transcript=file)


def test_a_saved_tournament_keeps_the_usage_and_costs_nothing_to_open(tmp_path):
    def run(model):
        bots = [text_bot(model, name="=m\x1b<b>"), "random"]
        return gfbf_env.tournament(bots, games=6, out=tmp_path, num_players=2, max_rounds=4)

    first = run(model := Recording())
    assert first.text_usage["=m\x1b<b>"]["calls"] == len(model.calls)
    assert run(Recording(most=0)).to_dict() == first.to_dict()
    html = next(tmp_path.glob("*.html")).read_text()
    assert f"=m\\x1b&lt;b&gt;: {len(model.calls)} calls" in html
    assert '"\'=m\\x1b<b>"' in (tmp_path / "ratings.csv").read_text()


def test_a_scorecard_a_mixture_and_an_environment_take_it():
    import gymnasium

    bot = pickle.loads(pickle.dumps(text_bot(any_answer, name="m")))
    card = gfbf_env.benchmark(bot, games=2, num_players=2, max_rounds=3).to_dict()
    assert card["text_usage"]["m"]["calls"] > 0
    assert card["bot_versions"] == {"m": "prompt-v1"}
    mixed = gfbf_env.mixture([(bot, 1), ("random", 1)])
    assert gfbf_env.evaluate(mixed, games=12, **SHORT).text_usage["m"]["calls"] > 0
    env = gymnasium.make("gfbf/SingleAgent-v0", opponents=bot)
    assert env.reset(seed=0)[0] in env.observation_space


def test_a_command_that_stops_saves_the_replies_for_the_next(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    source = (
        "import gfbf_env, text_players\n"
        "def make_bot():\n"
        "    return gfbf_env.text_bot(text_players.Recording(most={}), transcript={})\n"
    )
    command = ["eval", "bot.py", "--games", "8", "--max-rounds", "6"]
    (tmp_path / "bot.py").write_text(source.format(5, None))
    assert main(command) == 1
    (saved,) = tmp_path.glob("runs/calls-*.jsonl")
    assert f"transcript=runs/{saved.name}" in capsys.readouterr().err
    shutil.copy(saved, "calls.jsonl")
    (tmp_path / "bot.py").write_text(source.format(None, "'calls.jsonl', same_model=True"))
    assert main(command) == 0
    printed = capsys.readouterr().out
    assert f"({saved.read_text().count('key')} reused)" in printed
    assert "bot.py (prompt-v1) against" in printed


def test_no_key_reaches_a_transcript_or_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-not-a-real-key")

    def leaking(messages):
        if len(messages) > 1:
            raise PermissionError(f"{key} is wrong")
        return f"\x1b[2J{key}"

    bot = text_bot(leaking, transcript=tmp_path / "calls.jsonl", in_flight=1)
    with pytest.raises(BotError, match=r"PermissionError: \*\*\* is wrong"):
        gfbf_env.evaluate(bot, games=1)
    line = (tmp_path / "calls.jsonl").read_text()
    assert json.loads(line)["text"] == "\x1b[2J***"
    assert "\x1b" not in line


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: text_bot("gpt"), "'openai:MODEL' or 'hf:MODEL'"),
        (lambda: text_bot(any_answer, retries=-1), "retries must be"),
        (lambda: text_bot(any_answer, fallback="pass"), "fallback"),
        (lambda: text_bot(any_answer, in_flight=0), "in_flight must be"),
        (lambda: text_bot(any_answer, temperature=1), "set it there"),
        (lambda: text_bot(any_answer, likelihood=True), "needs an 'hf:' model"),
        (lambda: text_bot(any_answer, retry=1), "Did you mean 'retries'"),
        (lambda: gfbf_env.load_bot("openai:"), "'openai:MODEL'"),
        (lambda: gfbf_env.load_bot("openai:m?api_key=secret"), "text bot 'api_key'"),
        (lambda: gfbf_env.load_bot("openai:m?timeout=soon"), "timeout cannot be 'soon'"),
        (lambda: gfbf_env.load_bot("openai:m?temperature=nan"), "temperature must be"),
        (lambda: gfbf_env.evaluate(text_bot(lambda _: None), games=1), "None, not a string"),
    ],
)
def test_bad_input_is_named(make, reason):
    with pytest.raises(ValueError, match=reason):
        make()


def test_the_manuals_examples_run(monkeypatch, capsys):
    run_snippets("language-models.md", monkeypatch, capsys)

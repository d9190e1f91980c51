"""No call is made unasked, paid for twice, or taken for another model's."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from paths import ROOT
from text_players import Recording, any_answer

import gfbf_env
from gfbf_env import BotError, text_bot
from gfbf_env.bots.text.calls import CallLog
from gfbf_env.cli.main import main

TINY = {"rules": gfbf_env.Rules.named("tiny-2p")}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def usage(bot, games=8):
    (counts,) = gfbf_env.evaluate(bot, games=games, **TINY).text_usage.values()
    return counts


def write_bot(folder, body, options):
    source = f"import gfbf_env\ndef complete(messages):\n    return {body!r}\n"
    source += f"def make_bot():\n    return gfbf_env.text_bot(complete, {options})\n"
    (folder / "bot.py").write_text(source, "utf-16")


@pytest.mark.parametrize(
    "run",
    [
        gfbf_env.evaluate,
        gfbf_env.benchmark,
        gfbf_env.exploit,
        lambda bot: gfbf_env.evaluate("random", gfbf_env.mixture({bot: 1, "random": 1})),
        lambda bot: gfbf_env.tournament([bot, "random"]),
        lambda bot: gfbf_env.exploit(bot, exploiter="ppo", games=10),
        lambda bot: gfbf_env.exploit(gfbf_env.mixture({bot: 1, "random": 1}), moves=10),
    ],
)
def test_a_default_budget_is_refused_before_any_call(run):
    with pytest.raises(ValueError, match="may cost money"):
        run(text_bot(Recording(most=0)))


@pytest.mark.parametrize("command", [["eval"], ["benchmark"], ["tournament", "random"]])
def test_a_command_asks_for_the_number_of_games(tmp_path, capsys, command):
    write_bot(tmp_path, None, "")
    assert main([*command, "bot.py"]) != 0
    assert "--games" in capsys.readouterr().err


def test_a_function_with_no_name_is_not_taken_for_another():
    first = text_bot(lambda messages: any_answer(messages), transcript="calls.jsonl")
    paid = usage(first)["calls"]
    assert (first.policy.identity(), usage(first)["reused_calls"]) == (None, paid)
    with pytest.raises(BotError, match="another server, model or function"):
        usage(text_bot(lambda messages: "", transcript="calls.jsonl"))
    vouched = text_bot(lambda messages: "", transcript="calls.jsonl", same_model=True)
    assert usage(vouched)["reused_calls"] == paid


def test_a_function_that_was_edited_in_its_bot_file_is_another(tmp_path):
    write_bot(tmp_path, "[flip]", "name='m', transcript='calls.jsonl'")
    paid = usage("bot.py")["calls"]
    assert usage("bot.py")["reused_calls"] == paid
    write_bot(tmp_path, "So: [pass]", "name='m', transcript='calls.jsonl'")
    with pytest.raises(BotError, match="same_model"):
        usage("bot.py")


def test_copies_that_share_a_transcript_at_once_pay_once_between_them(tmp_path):
    bot = text_bot(Recording(), transcript="calls.jsonl", in_flight=2)
    with ThreadPoolExecutor() as pool:
        counts = list(pool.map(usage, [pickle.loads(pickle.dumps(bot)) for _ in range(3)]))
    (file,) = tmp_path.iterdir()
    paid = sum(each["calls"] - each["reused_calls"] for each in counts)
    assert paid == counts[0]["calls"] == len(file.read_text().splitlines())


def test_a_scorecard_counts_each_reply_once():
    def card(model):
        bot = text_bot(model, name="m", transcript="calls.jsonl")
        counts = gfbf_env.benchmark(bot, games=2, **TINY).text_usage["m"]
        return counts["calls"], counts["reused_calls"]

    assert card(model := Recording()) == (len(model.calls), 0)
    assert card(Recording(most=0)) == (len(model.calls), len(model.calls))


@pytest.mark.parametrize(
    ("bot", "written", "cut_off"),
    [("openai:m?max_tokens=9", 9, True), ("openai:m", 256, False), ("hf:m", 256, True)],
)
def test_a_reply_of_format_1_that_reached_its_limit_was_cut_off(tmp_path, bot, written, cut_off):
    entry = json.loads((ROOT / "tests/formats/transcript-v1.jsonl").read_text().splitlines()[0])
    file = tmp_path / "calls.jsonl"
    file.write_text(json.dumps(entry | {"bot": bot, "completion_tokens": written}))
    assert CallLog(file, {}).calls[entry["key"]].reply.cut_off is cut_off

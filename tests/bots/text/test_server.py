"""The openai library against a server on loopback that fails in each of the usual ways."""

import http.server
import json
import pickle
import threading
import time
import traceback

import pytest
from text_players import any_answer

import gfbf_env

pytestmark = pytest.mark.text
KEY = "sk-not-a-real-key"
ONLY_FLIPS = gfbf_env.Rules(2, deck=(4, 1), hand_size=1, goods_to_win=3, max_rounds=2)
FAULTS = {
    "timeout": (200, "{}", "APITimeoutError"),
    "rate limit": (429, '{"error": {"message": "slow down"}}', "RateLimitError.*slow down"),
    "wrong key": (401, f'{{"error": {{"message": "{KEY} is wrong"}}}}', r"\*\*\* is wrong"),
    "no body": (200, "", "no text in 3 tries"),
    "no choices": (200, '{"choices": []}', "no text in 3 tries"),
    "aborted": (
        200,
        '{"choices": [{"message": {"content": "[flip]"}, "finish_reason": "error"}]}',
        "no text",
    ),
}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        listed = {"id": "m", "root": self.server.weights, "created": time.time()}
        self.respond(200 if self.server.weights else 501, json.dumps({"data": [listed]}))

    def do_POST(self):
        request, server = (
            json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
            self.server,
        )
        server.requests.append(request)
        if refused := request.keys() & server.refuses.keys():
            status, body = 400, json.dumps({"error": {"message": server.refuses[min(refused)]}})
        elif server.fault and server.answered >= 12:
            server.refused += 1
            status, body, _ = FAULTS[server.fault]
            if server.fault == "timeout":
                time.sleep(1.5)
                return
        else:
            server.answered += 1
            choice = server.choice or {"message": {"content": any_answer(request["messages"])}}
            usage = {"prompt_tokens": 10, "completion_tokens": 3}
            status, body = (
                200,
                json.dumps({"model": server.model, "choices": [choice], "usage": usage}),
            )
        self.respond(status, body)

    def respond(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.fault, running.answered, running.refused = None, 0, 0
        running.weights, running.model, running.choice = "first", "m", None
        running.refuses, running.requests = {}, []
        monkeypatch.setattr("gfbf_env.bots.text.server.MAX_RETRIES", 2)
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{running.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield running
        running.shutdown()


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failing_server_stops_the_match_and_nothing_is_paid_twice(server, tmp_path, fault):
    server.fault = fault
    name = f"openai:m?timeout=1&in_flight=1&transcript={tmp_path / 'calls.jsonl'}"
    settings = {"games": 20, "rules": gfbf_env.Rules.named("tiny-2p")}
    with pytest.raises(gfbf_env.BotError, match=FAULTS[fault][2]) as caught:
        gfbf_env.evaluate(name, save_games=20, out=tmp_path, **settings)
    assert server.refused == (1 if fault == "wrong key" else 3)
    assert len(list(tmp_path.glob("game-*.json"))) >= 3
    server.fault = None
    usage = gfbf_env.evaluate(name, **settings).text_usage["openai:m"]
    assert (usage["calls"], usage["reused_calls"]) == (server.answered, 12)
    assert (usage["prompt_tokens"], usage["completion_tokens"]) == (
        10 * server.answered,
        3 * server.answered,
    )
    written = [file.read_text() for file in tmp_path.iterdir()]
    assert KEY not in "".join(written + traceback.format_exception(caught.value))


def play(name, games=4):
    score = gfbf_env.evaluate(name, games=games, rules=gfbf_env.Rules.named("tiny-2p"))
    return next(iter(score.text_usage.values()))


def test_a_bot_given_by_name_keeps_the_replies_of_a_stopped_match(server):
    server.fault = "wrong key"
    with pytest.raises(gfbf_env.BotError):
        play("openai:m?in_flight=1", 20)
    server.fault = None
    usage = play("openai:m?in_flight=1", 20)
    assert (usage["calls"], usage["reused_calls"]) == (server.answered, 12)


@pytest.mark.parametrize(
    ("message", "ending"),
    [
        ({"content": "[flip]"}, "length"),
        ({"content": "[flip]"}, "content_filter"),
        ({"content": None, "reasoning_content": "[flip]"}, "stop"),
        ({"content": None, "refusal": "I will not [flip]"}, "stop"),
        ({"content": [{"type": "thinking", "text": "[flip]"}]}, "stop"),
    ],
)
def test_an_unfinished_answer_is_paid_for_once_and_forfeits(server, tmp_path, message, ending):
    def score():
        name = f"openai:m?transcript={tmp_path / 'calls.jsonl'}"
        return gfbf_env.evaluate(name, "always-pass", games=2, rules=ONLY_FLIPS)

    server.choice = {"message": message, "finish_reason": ending}
    for reused in (0, 6):
        result = score()
        usage = result.text_usage["openai:m"]
        assert (result.mean_return, usage["forfeits"], usage["bad_answers"]) == (-1, 2, 6)
        assert (usage["reused_calls"], usage["completion_tokens"], server.answered) == (
            reused,
            18,
            6,
        )
    assert all(each["content"] for request in server.requests for each in request["messages"])


def test_text_parts_are_joined(server):
    parts = [{"type": "text", "text": "[fl"}, {"type": "text", "text": "ip]"}]
    server.choice = {"message": {"content": parts}}
    usage = gfbf_env.evaluate("openai:m", games=2, rules=ONLY_FLIPS).text_usage["openai:m"]
    assert usage["calls"] > usage["bad_answers"] == 0


def test_a_refused_seed_or_limit_is_adapted_but_not_a_temperature(server):
    server.refuses = {"seed": "Unknown: seed", "max_tokens": "Use max_completion_tokens"}
    assert play("openai:m?max_tokens=9")["calls"] == server.answered > 0
    assert server.requests[-1].keys() == {"model", "messages", "max_completion_tokens"}
    server.refuses = {"temperature": "temperature is not supported"}
    with pytest.raises(gfbf_env.BotError, match="temperature is not supported"):
        play("openai:m?temperature=0")


def test_the_seeds_of_requests_follow_the_matchs(server):
    def seeds(seed):
        server.requests.clear()
        gfbf_env.evaluate("openai:m", games=4, seed=seed, rules=ONLY_FLIPS)
        return {request["seed"] for request in server.requests}

    first = seeds(0)
    assert len(first) == len(server.requests) > 1
    assert first == seeds(0) != seeds(1)


@pytest.mark.parametrize("change", ["weights", "model"])
def test_saved_replies_are_refused_for_another_model_behind_the_name(server, tmp_path, change):
    name = f"openai:m?transcript={tmp_path / 'calls.jsonl'}"
    paid = play(name)["calls"]
    setattr(server, change, "second")
    for _ in range(2):
        with pytest.raises(gfbf_env.BotError, match="same_model"):
            play(name, 8)
    assert play(f"{name}&same_model")["reused_calls"] == paid


def test_the_identity_follows_the_server_and_the_options_and_costs_no_call(server):
    def identity(options=""):
        return gfbf_env.load_bot(f"openai:m?{options}").policy.identity()

    found = [identity(each) for each in ("", "temperature=0", "retries=0", "fallback=random")]
    assert identity("timeout=5&in_flight=2") == found[0]
    for server.weights in ("second", None):
        found.append(identity())
    assert (len(set(found)), server.requests) == (6, [])


def test_a_pickled_bot_has_no_key_and_still_plays(server):
    bot = gfbf_env.load_bot("openai:m")
    score = gfbf_env.evaluate(bot, games=4, max_rounds=3)
    assert KEY.encode() not in pickle.dumps(bot)
    assert gfbf_env.evaluate(pickle.loads(pickle.dumps(bot)), games=4, max_rounds=3) == score


def test_a_missing_key_is_named(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with pytest.raises(ValueError, match="set OPENAI_API_KEY"):
        gfbf_env.load_bot("openai:m")

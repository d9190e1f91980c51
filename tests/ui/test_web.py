"""The web table's server. The test_page_ files drive the page itself."""

import contextlib
import json
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from games import ALL_WILDS
from paths import FORMATS
from terminals import OWN_FIRST, leave, python_terminal, terminal
from web_table import Client, any_answer, lobby, serving

from gfbf_env import load_bot, load_record
from gfbf_env.records.record import parse_record, snapshots
from gfbf_env.ui.web import lobby as lobbies
from gfbf_env.ui.web.server import MAX_REQUEST_BYTES, listen

SAMPLE = FORMATS / "record-v1.json"
TEXT = SAMPLE.read_text()

RANDOM, HEURISTIC = "random", "heuristic"


@pytest.fixture(scope="module")
def client():
    with serving(lobby(**ALL_WILDS)) as connected:
        yield connected


def test_the_command_listens_on_loopback_and_stops_quietly(tmp_path):
    child = terminal(f"replay {SAMPLE} --web --port 0 --bot random", tmp_path)
    try:
        child.expect(r"Open http://127\.0\.0\.1:(\d+)/")
        opened = Client(int(child.match[1])).call("review")
        child.sendintr()
        assert leave(child) == 130
    finally:
        child.close(force=True)
    assert (opened["moves"], opened["bot"]) == (load_record(SAMPLE).result.moves, RANDOM)


HANGING = """
import time

class Bot:
    def probabilities(self, observations, action_masks):
        print("thinking", flush=True)
        time.sleep(9999)

make_bot = Bot
"""


def test_ctrl_c_closes_the_table_while_a_bot_hangs(tmp_path):
    (tmp_path / "bot.py").write_text(HANGING)
    command = f"play random --hint bot.py --players 2 --seed {OWN_FIRST} --web --port 0"
    with ThreadPoolExecutor(1) as pool, contextlib.closing(terminal(command, tmp_path)) as child:
        child.expect(r"Open http://127\.0\.0\.1:(\d+)/")
        client = Client(int(child.match[1]))
        game = client.call("new_game", opponents=[RANDOM])
        hint = pool.submit(client.ask, "hint", id=game["id"], turn=0)
        child.expect("thinking")
        child.sendintr()
        assert leave(child) == 130
    assert hint.result() == (503, {"error": "The table has closed."})


IN_A_LOOP = """
import asyncio, signal, sys, gfbf_env

async def cell():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # as a notebook does for a cell
    gfbf_env.replay(gfbf_env.watch("random", max_rounds=1, pause=0))
    # A seed, since a bot can win before the person is asked anything.
    gfbf_env.play("random", hint="random", seed=0, pause=0)
    for serve in (lambda **web: gfbf_env.play("random", seed=0, **web),
                  lambda **web: gfbf_env.replay(sys.argv[1], **web)):
        try:
            serve(web=True, port=0)
        except KeyboardInterrupt:
            await asyncio.sleep(0)
            print("the loop goes on")

asyncio.run(cell())
"""


def test_every_table_works_inside_a_running_event_loop(tmp_path):
    child = python_terminal(["-c", IN_A_LOOP, str(SAMPLE)], tmp_path)
    try:
        for prompt in (r"move 0 of \d+> ", r"quit\S*\s+> "):
            child.expect(prompt)
            child.sendline("q")
        for has_record in (False, True):
            child.expect(r"Open http://127\.0\.0\.1:(\d+)/")
            client = Client(int(child.match[1]))
            menu = client.call("menu")
            assert (menu["hasRecord"], len(menu["opponents"])) == (has_record, 2 + (not has_record))
            assert client.call("new_game", opponents=["random"])["id"]
            child.sendintr()
            child.expect("the loop goes on")
            with pytest.raises(ConnectionRefusedError):
                client.call("menu")
        assert leave(child) == 0
    finally:
        child.close(force=True)


def test_a_port_in_use_is_named(client):
    with pytest.raises(ValueError, match=f"cannot listen on 127.0.0.1, port {client.port}"):
        listen("127.0.0.1", client.port)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "other.invalid"}, 403),
        ({"Host": "localhost.other.invalid", "Origin": "http://localhost.other.invalid"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "http://other.invalid"}, 403),
        ({"Origin": "http://127.0.0.1:9"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_other_hosts_and_origins_are_refused(client, headers, status):
    assert client.send("GET", "/", **headers)[0] == status
    assert client.send("POST", "/api/menu", "{}", **headers)[0] == status


def test_a_request_can_name_no_file(client, tmp_path):
    bot = tmp_path / "bot.py"
    bot.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    for path in ("/../app.py", "/%2e%2e/app.py", f"/{SAMPLE}", "/api/_rules"):
        assert client.send("GET", path)[0] == client.send("POST", path, "{}")[0] == 404
    opened = client.call("review", text=TEXT)
    assert client.ask("new_game", opponents=[str(bot)] * 2)[0] == 400
    assert client.ask("odds", id=opened["id"], move=0, bot=str(bot))[0] == 400
    assert client.ask("review", text=str(SAMPLE))[0] == 400
    assert list(tmp_path.iterdir()) == [bot]


def test_malformed_requests_get_a_reason(client):
    assert client.send("POST", "/api/menu", "{}", **{"Content-Type": "text/plain"})[0] == 415
    too_long = {"Content-Length": str(MAX_REQUEST_BYTES + 1)}
    assert client.send("POST", "/api/review", **too_long)[0] == 413
    for body in ("[]", "{", "[" * 100_000):
        assert client.send("POST", "/api/menu", body)[0] == 400
    assert client.ask("game", id=[])[0] == 404
    assert "only one wild card" in client.ask("new_game", opponents=[RANDOM])[1]["error"]


@pytest.mark.parametrize("players", [3, 5])
def test_no_hidden_card_is_sent_before_the_end(client, players):
    game, rng = client.call("new_game", opponents=[RANDOM] * (players - 1)), random.Random(0)
    key, sent = game["id"], [game]
    while game["question"]:
        assert (client.ask("review", id=key)[0], game["record"]) == (400, None)
        game = client.call("move", id=key, turn=game["turn"], answer=any_answer(game["table"], rng))
        sent.append(game)
    later = list(snapshots(parse_record(game["record"], "a game")))
    for game in sent:
        assert game["table"]["hands"][0] == later[game["turn"]]["hands"][0]
        scenes = [event[when] for event in game["events"] for when in ("before", "after")]
        for table in (game["table"], *scenes):
            stack = table["stack"] if table["owner"] else ""
            assert set("".join([*table["hands"][1:], table["left_out"], stack])) <= {"?"}
    assert not re.search(r"random \d sends [^.]*:", json.dumps(sent))


def test_deals_that_look_alike_get_the_same_replies():
    by_sight = {}
    for seed in range(120):
        table = lobby("always-pass", seed, num_players=2)
        game = table.new_game({"opponents": table.menu({})["opponents"]})
        key = {"id": game.pop("id"), "turn": 0}
        snapshot = table._games.find(key).session._snapshot
        if snapshot["owner"] == 0:
            replies = [game, table.hint(key), table.game(key)]
            first, others = by_sight.setdefault(snapshot["hands"][0], (replies, set()))
            assert replies == first
            others.add(snapshot["hands"][1])
    assert any(len(others) > 1 for _, others in by_sight.values())


def test_a_move_sent_twice_at_once_is_made_once():
    with serving(lobby(seed=OWN_FIRST, num_players=2)) as client, ThreadPoolExecutor(2) as pool:
        game, other = (client.call("new_game", opponents=[RANDOM]) for _ in range(2))
        move = {"id": game["id"], "turn": 0, "answer": "g"}
        assert client.ask("move", **move | {"answer": "g" * 9})[0] == 400
        replies = dict(pool.map(lambda _: client.ask("move", **move), range(2)))
        assert set(replies) == {200, 409}
        assert client.call("game", id=game["id"])["table"] == replies[200]["table"]
        assert client.call("game", id=other["id"])["table"] == other["table"]


def test_a_bot_is_chosen_by_its_key(client):
    game = client.call("new_game", opponents=[HEURISTIC, RANDOM])
    assert game["table"]["names"] == ["You", "heuristic", "random"]
    for absent in ("absent", None, 0, []):
        assert "not started with" in client.ask("new_game", opponents=[absent] * 2)[1]["error"]


def test_a_hint_for_a_turn_that_has_passed_is_refused():
    table = lobby("always-pass", OWN_FIRST, num_players=2)
    turn = {"id": table.new_game({"opponents": ["always-pass"]})["id"], "turn": 0}
    table.move(turn | {"answer": "g"})
    with pytest.raises(ValueError, match="already played"):
        table.hint(turn)


EDITED = """
import numpy as np

class Bot:
    def probabilities(self, observations, action_masks):
        return np.eye(7)[[np.flatnonzero(mask)[{}] for mask in action_masks]]

make_bot = Bot
"""


def test_a_bot_edited_on_disk_is_one_version_as_opponent_hint_and_critic(tmp_path):
    def uses(table):
        game = table.new_game({"opponents": [str(path)] * 2})  # other rules than the command's
        turn, review = {"id": game["id"], "turn": game["turn"]}, table.review({"text": TEXT})
        odds = table.odds({"id": review["id"], "move": 0, "bot": str(path)})
        return game["log"], table.hint(turn), odds["odds"], odds["heading"]

    path = tmp_path / "bot.py"
    path.write_text(EDITED.format(0))
    before, running = (lobby(path, OWN_FIRST, path) for _ in range(2))
    first = uses(before)
    path.write_text(EDITED.format(-1))
    assert uses(running) == first
    restarted = uses(lobby(path, OWN_FIRST, path))
    assert restarted[2] != first[2]
    assert restarted[3] != first[3]


@pytest.mark.filterwarnings("ignore:bot .* was trained under")
def test_a_review_says_when_another_version_of_the_bot_played(client):
    newest = load_bot("champion").metadata["bot_version"]
    for version in ("champion-v1", newest):
        text = json.dumps(json.loads(TEXT) | {"bot_versions": {"champion": version}})
        odds = client.call(
            "odds", id=client.call("review", text=text)["id"], move=0, bot="champion"
        )
        assert newest in odds["heading"]
        assert ("Another version of champion" in odds["note"]) == (version != newest)


def test_the_game_left_alone_longest_makes_room(monkeypatch):
    monkeypatch.setattr(lobbies, "MAX_GAMES", 2)
    table = lobby()
    first, second = (table.new_game({"opponents": [RANDOM]}) for _ in range(2))
    table.game(first)
    table.new_game({"opponents": [RANDOM]})
    assert table.game(first)["turn"] == first["turn"]
    with pytest.raises(ValueError, match="no longer has this game"):
        table.game(second)


def test_a_review_shows_a_bots_odds_only_with_the_cards_behind_them(client):
    record = load_record(SAMPLE)
    request = {"id": client.call("review", text=TEXT)["id"], "move": 0, "bot": HEURISTIC}
    aside = request | {"seat": (record.owner + 1) % 3}
    assert set(client.call("frame", **aside)["table"]["hands"][record.owner]) == {"?"}
    assert "Another player is to move" in client.ask("odds", **aside)[1]["error"]
    assert client.call("frame", **aside, reveal=True)["table"]["hands"] == list(record.hands)
    shown = client.call("odds", **aside, reveal=True)
    assert sum(row["chance"] for row in shown["odds"]) == pytest.approx(1)
    assert [row["action"] for row in shown["odds"] if row["played"]] == [record.moves[0].action]

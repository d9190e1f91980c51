"""Game records: exact replays, damaged files, and saving from matches."""

import dataclasses
import json
import random
from collections import Counter

import pytest
from games import VARIANTS, finish, is_over, legal, play, started, table
from paths import FORMATS

import gfbf_env
from gfbf_env import Action, load_record
from gfbf_env.cli.main import main
from gfbf_env.records.record import (
    MAX_MOVES,
    MAX_RECORD_BYTES,
    parse_record,
    replay_envs,
    snapshots,
)

SAMPLE = FORMATS / "record-v1.json"
TEXT = SAMPLE.read_text()
DATA = json.loads(TEXT)
MOVES = DATA["moves"]
SAD = next(place for place, move in enumerate(MOVES) if move.count(" ") == 2)


def test_1000_random_games_across_the_variants_replay_exactly(tmp_path):
    rng, names, seen = random.Random(0), list(VARIANTS), Counter()
    for seed in range(1000):
        options = {"max_rounds": 25} | VARIANTS[names[seed % len(names)]]
        players = rng.randint(2 + (len(options.get("wild_cards", ())) > 1), 5)
        env = started(seed, num_players=players, illegal_action="forfeit", **options)
        states, stop = [env.state().tobytes()], rng.choice([10**9] * 9 + [rng.randrange(30)])
        while not is_over(env) and len(states) <= stop:
            env.step(rng.choice(legal(env)) if rng.random() > 0.002 else rng.randrange(7))
            states.append(env.state().tobytes())
        record = parse_record(json.dumps(env.record().to_dict()), "a game")
        if seed % 50 == 0:
            record.save(tmp_path / f"{seed}.json")
            assert load_record(tmp_path / f"{seed}.json") == record
        end, move = record.env(), rng.randrange(len(states))
        assert (end.snapshot(), end.rewards) == (env.snapshot(), env.rewards)
        assert end._trace.moves == env._trace.moves
        assert end.state().tobytes() == states[-1]
        assert record.env(move).state().tobytes() == states[move]
        seen.update([record.result.ending, *{"shuffle" for each in record.moves if each.dealt}])
    assert set(seen) == {"win", "forfeit", "cut_off", "unfinished", "shuffle"}


def test_a_chosen_position_and_a_resampled_game_have_records():
    env = table(["GGB", "GB"], ["", "GGG"])
    play(env, "GB p")
    assert env.resample("player_1", 0).record().hands[1] == "GB"
    play(env, "f")
    record = env.record(["Ann", "Bo"])
    assert (record.players, record.parties) == (("Ann", "Bo"), ("", "GGG"))
    assert record.result == ("win", 1, 0, 4)
    assert record.moves[1] == (0, Action.BAD, "")
    assert [each["stack"] for each in snapshots(record)] == ["", "G", "GB", "GB", "B"]


def test_replaying_in_one_pass_gives_each_moves_own_environment():
    record = load_record(SAMPLE)
    envs = list(replay_envs(record, 2))
    assert len(envs) == len(MOVES) - 1
    for move, env in enumerate(envs, 2):
        alone = record.env(move, observation="history")
        assert type(alone) is gfbf_env.raw_env
        assert env.snapshot() == alone.snapshot()
        assert env.information_state("player_0") == alone.information_state("player_0")


def test_games_played_on_from_a_record_shuffle_by_their_own_seeds():
    env = table(["GGGBBS", "GGGGGB"], wild_cards="sad")
    play(env, "S p p")
    record = env.record()

    def after_sad(seed):
        env = record.env(seed=seed)
        env.step(Action.FLIP)
        return tuple(env.snapshot()["hands"])

    seeded = [after_sad(seed) for seed in range(60)]
    assert seeded == [after_sad(seed) for seed in range(60)]
    assert len(set(seeded)) > 1
    assert len({after_sad(None) for _ in range(60)}) > 1


def test_version_1_is_still_read_and_written(tmp_path):
    record = load_record(SAMPLE)
    assert record.result._asdict() == DATA["result"]
    assert record.env().snapshot()["parties"][record.result.seat] == "GGGG"
    record.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == TEXT


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_record_saved_by_another_editor_reads_the_same(tmp_path, encoding):
    text = json.dumps(DATA | {"note": "é"}, indent="\t", sort_keys=True, ensure_ascii=False)
    (tmp_path / "game.json").write_text(text, encoding, newline="\r\n")
    assert load_record(tmp_path / "game.json") == load_record(SAMPLE)


def changed(**entries):
    return json.dumps(DATA | entries)


def with_move(place, move):
    return changed(moves=[*MOVES[:place], move, *MOVES[place + 1 :]])


DAMAGE = {
    r"move 1 is illegal: .* cannot play FLIP": with_move(0, f"{MOVES[0][0]} flip"),
    r"move 2 is illegal: it is player_.'s turn, not player_9's": with_move(1, "9 pass"),
    r"move 3 is '0 jump', not a seat": with_move(2, "0 jump"),
    r"move 3 is 7, not a seat": with_move(2, 7),
    rf"move {len(MOVES) + 1} is illegal: .* already over": changed(moves=[*MOVES, "0 flip"]),
    rf"move {SAD + 1} is illegal: .* not listed": with_move(SAD, MOVES[SAD][:-1].strip()),
    rf"move {SAD + 1} is illegal: .* more dealt": with_move(SAD, MOVES[SAD] + "G"),
    rf"move {SAD + 1} is illegal: .* does not hold": with_move(SAD, MOVES[SAD][:-1] + "X"),
    rf"wrong: it has seat = 7, and after move {len(MOVES)}": changed(
        result=DATA["result"] | {"seat": 7}
    ),
    r"wrong: it has ending = 'cut_off'": changed(result=DATA["result"] | {"ending": "cut_off"}),
    r"cut short after move 5: ": changed(moves=MOVES[:5]),
    r"cut short after move 8$": "\n".join(TEXT.splitlines()[:8]) + '\n "0 fl',
    r"not valid JSON after move 1: .* line 8": TEXT.replace(f'"{MOVES[0]}",', f'"{MOVES[0]}"', 1),
    r"format version 2, .* Upgrade": changed(format_version=2, moves=None),
    r"played in 'gfbf-v1'": changed(env_version="gfbf-v1"),
    r"deal is impossible: .* 60 Bads": changed(deal=DATA["deal"] | {"hands": ["B" * 20] * 3}),
    r"deal is impossible: owner": changed(deal=DATA["deal"] | {"owner": 99}),
    r"'owner' is missing": changed(deal={"hands": [], "parties": []}),
    r"unknown keyword 'jokers'": changed(rules={"jokers": 2}),
    r"players must list 3 names": changed(players=["a", "b", None]),
    r"'moves' must be a list": changed(moves="0 flip"),
    r"at most 200,000 moves": changed(moves=[0] * (MAX_MOVES + 1)),
    r"'moves' twice": TEXT.replace("{", '{"moves": [],', 1),
    r"5000 digits": '{"format_version": ' + "9" * 5000 + "}",
    r"nested too deeply": "[" * 100_000,
    r"has no format_version": "[]",
    r"it is empty": "",
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_record_is_refused_with_the_cause(tmp_path, cause):
    (tmp_path / "game.json").write_text(DAMAGE[cause])
    with pytest.raises(ValueError, match=f"game.json: .*{cause}"):
        load_record(tmp_path / "game.json")


def test_a_file_cut_anywhere_is_called_cut_short():
    for length in range(1, len(TEXT.rstrip())):
        with pytest.raises(ValueError, match="cut short"):
            parse_record(TEXT[:length], "a game")


def test_an_oversized_file_is_refused(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(MAX_RECORD_BYTES + 1)
    with pytest.raises(ValueError, match="too large .* 16 MB"):
        load_record(tmp_path / "huge.json")


@pytest.mark.parametrize("action", [7, -1, 200, 1.0])
def test_a_record_made_in_python_is_checked_too(action):
    record = load_record(SAMPLE)
    with pytest.raises(ValueError, match="move 1 is illegal"):
        dataclasses.replace(record, moves=[record.moves[0]._replace(action=action)])


def test_a_file_is_replaced_only_on_request(tmp_path):
    env, path = started(), tmp_path / "game.json"
    finish(env)
    path.write_text("mine")
    with pytest.raises(ValueError, match="already exists"):
        env.record().save(path)
    assert path.read_text() == "mine"
    env.record().save(path, overwrite=True)
    assert load_record(path) == env.record()


def win_rate(folder, name):
    records = [load_record(path) for path in folder.iterdir()]
    won = [
        each.result.ending == "win" and each.players[each.result.seat] == name for each in records
    ]
    return sum(won) / len(won)


def test_eval_saves_the_games_that_it_scored(tmp_path, capsys):
    command = (
        f"eval heuristic --against random --players 3 --wild-cards sad --games 30 --out {tmp_path}"
    )
    assert main([*command.split(), "--save-games", "99", "--json"]) == 0
    score = json.loads(capsys.readouterr().out)
    assert len(list(tmp_path.iterdir())) == 30
    assert win_rate(tmp_path, "heuristic") == score["win_rate"]
    assert main([*command.split(), "--save-games", "1"]) == 1
    assert "already holds game-000001.json" in capsys.readouterr().err


@pytest.mark.parametrize("keywords", [{"save_games": 1}, {"out": "x"}, {"save_games": -1}])
def test_saving_needs_a_folder_and_a_count(keywords):
    with pytest.raises(ValueError, match="save.games|--out"):
        gfbf_env.evaluate(games=4, **keywords)


def test_a_finished_tournament_can_be_asked_for_its_games(tmp_path):
    bots, keywords = ["heuristic", "random"], {"num_players": 3, "games": 12, "out": tmp_path}
    result = gfbf_env.tournament(bots, **keywords, save_games=1)
    first = tmp_path / "games" / "0-v-1" / "game-000001.json"
    first.write_text(mine := first.read_text() + "\n\n")
    command = f"tournament heuristic random --players 3 --games 12 --out {tmp_path} --save-games 12"
    assert main(command.split()) == 0
    assert (tmp_path / "earlier/1" / first.relative_to(tmp_path)).read_text() == mine
    folders = {each.name: len(list(each.iterdir())) for each in (tmp_path / "games").iterdir()}
    assert folders == {"0-v-1": 12, "1-v-0": 12, "mixed-tables": 12}
    assert win_rate(first.parent, "heuristic") * 1.5 - 0.5 == pytest.approx(result.matrix[0][1])

"""What the environment's version stands for. If these fail, trained bots and stored seeds break.

Such a change needs a new ENV_VERSION. To record its file, run this one with
PYTHONPATH=tests/helpers.
"""

import hashlib
import json
import random

from games import ALL_WILDS, is_over, legal, play, started
from paths import FORMATS

from gfbf_env import Action, observation_layout
from gfbf_env.support.version import ENV_VERSION

PINNED = FORMATS / f"{ENV_VERSION}.json"


def layout():
    return {name: f"{at.start}:{at.stop}" for name, at in observation_layout("state").items()}


def playthrough(options, seed, moves):
    env, digest = started(seed, **options, observation="history"), hashlib.sha256()
    dealt = env.snapshot()["hands"]
    for move in moves:
        truth = play(env, move)
        for agent in env.agents:
            seen = env.observe(agent)
            digest.update(seen["observation"].tobytes() + seen["action_mask"].tobytes())
        digest.update(env.state().tobytes())
    return {
        "options": options,
        "seed": seed,
        "moves": moves,
        "dealt": " ".join(dealt),
        "end": " ".join(f"{key}={truth[key]}" for key in ("hands", "parties", "round", "winner")),
        "observations": digest.hexdigest()[:16],
    }


def test_the_layout_and_the_actions_are_as_pinned():
    assert layout() == json.loads(PINNED.read_text())["layout"]
    assert [Action(i).name for i in range(7)] == [
        "FLIP",
        "PASS",
        "GOOD",
        "BAD",
        "GREEDY",
        "SAD",
        "BLANK",
    ]


def test_stored_games_replay_exactly():
    games = json.loads(PINNED.read_text())["games"]
    assert [playthrough(each["options"], each["seed"], each["moves"]) for each in games] == games


def record():
    games = []
    variants = [{"num_players": players} for players in (2, 3, 4, 5)]
    variants += [{"preset": "reviews"}, {"num_players": 2, "wild_cards": ["sad"]}, ALL_WILDS]
    for seed, options in enumerate(variants):
        env, rng, moves = started(seed, **options), random.Random(seed), ""
        while not is_over(env):
            moves += "fpGBRSX"[rng.choice(legal(env))]
            play(env, moves[-1])
        games.append(playthrough(options, seed, moves))
    PINNED.write_text(json.dumps({"layout": layout(), "games": games}, indent=1) + "\n")


if __name__ == "__main__":
    record()

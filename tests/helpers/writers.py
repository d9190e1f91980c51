"""A tiny call of each function that writes a folder."""

from gfbf_env import benchmark, evaluate, sweep, tournament, train

SHORT = {"games": 4, "num_players": 3, "max_rounds": 3}
TINY = {"moves": 1, "games": 8, "steps": 8, "hidden": [4], "scores": 0, "eval_games": 4}
WRITERS = {
    "run": lambda out, **more: train("quick", out, overrides=TINY, **more),
    "resumed run": lambda out, **more: train("quick", out, resume=True, overrides=TINY, **more),
    "sweep": lambda out, **more: sweep("quick", out, overrides=TINY, **more),
    "tournament": lambda out, **more: tournament(["random", "honest"], out=out, **SHORT, **more),
    "scorecard": lambda out, **more: benchmark("random", out=out, **SHORT, **more),
    "match": lambda out, **more: evaluate("random", save_games=2, out=out, **SHORT, **more),
}

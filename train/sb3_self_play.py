"""Train MaskablePPO against its own past versions, then score it. A script to run or to copy.

python train/sb3_self_play.py [--out DIR] [--moves N] [--players N] [--resume]
"""

import argparse
import sys

import gfbf_env


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a bot with Stable-Baselines3.")
    parser.add_argument("--out", help="the run's folder; by default a new one in runs/")
    parser.add_argument("--moves", type=int, help="in place of the config's length")
    parser.add_argument("--players", type=int, default=4, help="from 2 to 5")
    parser.add_argument("--resume", action="store_true", help="continue the run in --out")
    arguments = parser.parse_args()

    # Any key of the config can be set here, such as "pool" or "entropy".
    changes = {"rules.num_players": arguments.players}
    if arguments.moves is not None:
        changes["moves"] = arguments.moves
    run = gfbf_env.train(
        "sb3",
        arguments.out,
        resume=arguments.resume,
        overrides=changes,
        progress=lambda done, total: print(f"{done:,} of {total:,} moves", file=sys.stderr),
    )
    low, high = run.score.interval
    print(f"Wrote {run.bot}. Its return against the heuristic is {low:+.3f} to {high:+.3f}")


if __name__ == "__main__":
    try:
        main()
    except (ValueError, OSError, ImportError, KeyboardInterrupt) as error:
        sys.exit(str(error))

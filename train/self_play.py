"""Train by self-play from Python, then score the bot. A script to run or to copy.

python train/self_play.py [CONFIG] [--out DIR] [--moves N] [--players N]
"""

import argparse
import sys

from rich.progress import Progress

import gfbf_env


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a bot by self-play.")
    parser.add_argument("config", nargs="?", default="quick", help="a TOML file or a shipped name")
    parser.add_argument("--out", help="the run's folder; by default a new one in runs/")
    parser.add_argument("--moves", type=int, help="in place of the config's length")
    parser.add_argument("--players", type=int, help="from 2 to 5, in place of the config's")
    arguments = parser.parse_args()
    # Any key of the config can be set here, such as "entropy" or "rules.wild_cards".
    changes = {"moves": arguments.moves, "rules.num_players": arguments.players}

    with Progress(transient=True) as bar:
        task = bar.add_task("Training", total=None)
        run = gfbf_env.train(
            arguments.config,
            arguments.out,
            overrides={key: value for key, value in changes.items() if value is not None},
            progress=lambda done, total: bar.update(task, completed=done, total=total),
        )
    against_random = gfbf_env.evaluate(run.bot, "random", games=2000, rules=run.score.rules)
    print(f"Wrote {run.bot}")
    for score in (run.score, against_random):
        low, high = score.interval
        print(
            f"Against {score.against}: wins {score.win_rate:.1%}, returns {low:+.3f} to {high:+.3f}"
        )


if __name__ == "__main__":
    try:
        main()
    except (ValueError, OSError, ImportError, KeyboardInterrupt) as error:
        sys.exit(str(error))

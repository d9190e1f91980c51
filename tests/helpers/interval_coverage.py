"""How often the 95% intervals hold the truth. Run this file for the manual's table.

A long match stands for all the deals there are, so its mean is the true value. Shorter matches are
drawn from it.
"""

import numpy as np

from gfbf_env import Rules, load_bot
from gfbf_env.arena.evaluation import deal_seeds, play_rotations
from gfbf_env.arena.intervals import return_interval
from gfbf_env.arena.matches import play_games
from gfbf_env.arena.seatings import mixed_tables

DEALS, TRIALS, GAMES = 20_000, 10_000, (40, 400, 2000)
MATCHES = [
    (2, "bluffer", "always-flip"),
    (4, "heuristic", "random"),
    (4, "random", "always-flip"),
    (2, "always-pass", "always-flip"),
]
MIXED = ("heuristic", "always-flip", "bluffer", "honest", "random")


def coverage(by_deal, games, rules, trials):
    rng, truth = np.random.default_rng(0), by_deal.mean()
    matches = (rng.choice(by_deal, games // rules.num_players) for _ in range(trials))
    intervals = (return_interval(match, rules) for match in matches)
    return np.mean([low <= truth <= high for low, high in intervals])


def show(label, by_deal, rules):
    shares = " | ".join(f"{coverage(by_deal, games, rules, TRIALS):.1%}" for games in GAMES)
    print(f"| {label} | {rules.num_players} | {by_deal.mean():+.3f} | {shares} |")


if __name__ == "__main__":
    for players, *names in MATCHES:
        rules = Rules(players)
        bots = [load_bot(name, rules=rules) for name in names]
        by_deal = play_rotations(bots, DEALS, rules, 0, None, None).score.deal_returns
        show("`{}` against `{}`".format(*names), by_deal, rules)
    lineups = mixed_tables(len(MIXED), 4, DEALS, 0)
    deals = deal_seeds(0, DEALS).repeat(lineups.shape[1])
    played = play_games([*map(load_bot, MIXED)], lineups.reshape(-1, 4), deals, Rules(), 0)
    by_deal = played.returns.reshape(lineups.shape).mean(axis=(1, 2), where=lineups == 0)
    show(f"`{MIXED[0]}` at mixed tables", by_deal, Rules())

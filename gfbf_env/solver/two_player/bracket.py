"""A proven range for what a best responder wins from a two-player bot without memory.

To that responder the game is a POMDP, whose only hidden state is the deck. In reading order:

1. plans.py, graph.py, views.py and trees.py: the game, as the responder sees it.
2. chances.py: the bot, asked at each of its decisions.
3. grid.py and backups.py: beliefs, and one round's best reply.
4. trials.py: which beliefs matter.
5. induction.py and playouts.py: the upper end, and the lower one.
6. responder.py: the player who earns the lower end.
"""

import functools
import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.engine.layout import SIZES
from gfbf_env.rules import Rules
from gfbf_env.solver.limits import why_not_solvable
from gfbf_env.solver.two_player.backups import Model
from gfbf_env.solver.two_player.chances import asking, tabulate_chances
from gfbf_env.solver.two_player.graph import TooLargeError, explore
from gfbf_env.solver.two_player.grid import make_grid
from gfbf_env.solver.two_player.induction import solve_inner_points, solve_vertices
from gfbf_env.solver.two_player.playouts import Playouts, make_yardstick, play_out, upper_bound
from gfbf_env.solver.two_player.responder import BeliefResponder
from gfbf_env.solver.two_player.trees import Trees
from gfbf_env.solver.two_player.trials import make_trials, run_trials
from gfbf_env.solver.two_player.views import Views, make_views
from gfbf_env.support.arrays import Array
from gfbf_env.support.progress import Progress

DEFAULT_WIDTH = 0.005
MAX_VALUES = 80_000_000  # starts times rounds
MAX_POINTS = 300_000
MAX_TRIAL_ROUNDS = 20_000_000
_FIRST_TRIAL_ROUNDS, _LONGEST_PASS = 30_000, 300_000
_DROPS_NOTHING_UP_TO = 20_000  # starts
_GAMES_PER_WIDTH, _FEWEST_GAMES = 50, 1000
_STANDARD_ERRORS = 4
_UNSEEN_GAMES = 5  # a rare shortfall that no game met may be worth so many whole games
_ROUNDING = 1e-9
_STEPS = 1000  # of progress


class Budget(NamedTuple):
    """Trials stop at whichever of the first three comes first."""

    width: float = DEFAULT_WIDTH
    seconds: float = math.inf
    rounds: int | None = None
    games: int = 100_000  # about the most that measure the responder


class Bracket(NamedTuple):
    lower: float
    upper: float
    responder: BeliefResponder
    playouts: Playouts
    starts: Array  # a game at each
    perfect: Array  # [starts]: the owner's value there in the first round, with the deck open


def why_no_bracket(bot: LoadedBot, rules: Rules) -> str | None:
    if reason := why_not_solvable(rules):
        return reason
    if bot.has_memory:
        return f"it takes a bot that gives probabilities, and {bot.name!r} has memory or search"
    if bot.observation == "history":
        return f"it takes a 'table' or 'counts' bot, and {bot.name!r} has observation='history'"
    try:
        starts = len(_game(rules, bot.observation)[0])
    except TooLargeError as error:
        return str(error)
    if starts * rules.max_rounds > MAX_VALUES:
        return (
            f"the game is too long: with {starts:,} starts of a round, max_rounds can be at most "
            f"{MAX_VALUES // starts:,}, not {rules.max_rounds:,}"
        )
    return None


def find_bracket(
    bot: LoadedBot, rules: Rules, budget: Budget, seed: int, progress: Progress | None = None
) -> Bracket:
    """For a bot and rules that `why_no_bracket` accepts."""
    width, rounds = budget.width, budget.rounds or MAX_TRIAL_ROUNDS

    def stage(first: float, last: float) -> Callable[[float], None]:
        return lambda done: (
            progress and progress(int(_STEPS * (first + done * (last - first))), _STEPS)
        )

    starts, views, trees = _game(rules, bot.observation)
    # The bot owns about every other round, so dropped moves take at most half of the width.
    most_dropped = min(width, 0.1) / (2 * rules.max_rounds) * (len(starts) > _DROPS_NOTHING_UP_TO)
    size = SIZES[bot.observation]
    chances = tabulate_chances(
        views, trees, starts, asking(bot), size, most_dropped, stage(0, 0.55)
    )
    most_points = min(MAX_POINTS, 500 * len(views.keys), MAX_VALUES // rules.max_rounds)
    model = Model(views, trees, chances, make_grid(views, most_points))
    values = solve_vertices(model, rules.max_rounds, stage(0.55, 0.8))
    yardstick = make_yardstick(starts, rules)
    games = min(max(math.ceil(_GAMES_PER_WIDTH / width), _FEWEST_GAMES), budget.games)
    # With one deck and nothing dropped, the responder is a best one, and no game can fall short.
    unseen = _UNSEEN_GAMES * (views.seats.shape[1] > 1 or most_dropped > 0)

    trials, deadline = make_trials(model, values, seed), time.monotonic() + budget.seconds
    played = next_proof = 0
    while True:
        count = min(max(played // 2, _FIRST_TRIAL_ROUNDS), _LONGEST_PASS, rounds - played)
        run_trials(model, trials, count // 2, True)
        shortfall = run_trials(model, trials, count - count // 2, False)
        played += count
        stage(0.8, 1)(played / (played + 10 * _FIRST_TRIAL_ROUNDS))
        is_spent = played >= rounds or time.monotonic() > deadline or views.seats.shape[1] == 1
        # On a full grid the shortfall hardly falls, and only more games narrow the bracket.
        is_full = model.grid.used[0] == most_points
        if not is_spent and ((shortfall > width / 2 and not is_full) or played < next_proof):
            continue
        values = solve_inner_points(model, values)
        upper = upper_bound(model, values[-1])
        playouts = play_out(model, values, yardstick, games, trials.generator)
        lower = upper - _most_shortfall(playouts, unseen)
        lower, upper = max(lower - _ROUNDING, -1.0), min(upper + _ROUNDING, 1.0)
        if is_spent or upper - lower <= width:
            stage(1, 1)(1)
            responder = BeliefResponder(model, values, bot.observation == "counts")
            perfect = yardstick.values[-1, yardstick.position]
            return Bracket(min(lower, upper), upper, responder, playouts, starts, perfect)
        next_proof = 2 * played
        if is_full:
            games = min(2 * games, budget.games)


def describe_bracket(lower: float, upper: float) -> str:
    """Rounded outward, so that what is printed is true."""
    return f"{math.floor(lower * 1e4) / 1e4:.4f} to {math.ceil(upper * 1e4) / 1e4:.4f}"


@functools.lru_cache(maxsize=1)
def _game(rules: Rules, observation: str) -> tuple[Array, Views, Trees]:
    graph, starts = explore(rules, known=observation == "counts")
    return starts, *make_views(graph, starts, rules)


def _most_shortfall(playouts: Playouts, unseen: int) -> float:
    mean = playouts.weight @ playouts.shortfall
    error = np.linalg.norm(playouts.weight * (playouts.shortfall - mean))
    return float(mean + _STANDARD_ERRORS * error + unseen * playouts.weight.max())

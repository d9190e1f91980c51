"""Scores taken during a run, and the learning curves at its end."""

import contextlib
import io
from pathlib import Path

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from gfbf_env.arena.matches import play_games
from gfbf_env.bots.loading import load_bot
from gfbf_env.bots.population import STYLES
from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.engine.generator import seed_words
from gfbf_env.learn import folders
from gfbf_env.learn.common.trainer import Metrics
from gfbf_env.rules import Rules
from gfbf_env.solver.asking import InconsistentBotError
from gfbf_env.solver.best_response import exact_exploitability, why_no_best_response
from gfbf_env.solver.limits import shows_the_deal
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import printable
from gfbf_env.support.files import write_atomically

_GAMES_A_STYLE = 300
_DEAL_STREAM = 4
_PLOTS_ACROSS, _MOST_PLOTS = 3, 60


def score_policy(bot: LoadedBot, rules: Rules, seed: int) -> Metrics:
    """The return against the population, and the exact exploitability where there is one."""
    bots = [bot, *(load_bot(style, rules=rules) for style in STYLES)]

    def returns(styles: Array, stream: int) -> Array:
        lineups = np.tile(1 + styles.repeat(_GAMES_A_STYLE)[:, None], rules.num_players)
        lineups[:, 0] = 0
        deals = seed_words(seed, len(lineups), stream)
        played = play_games(bots, lineups, deals, rules, seed + stream)
        return played.returns[:, 0].reshape(len(styles), -1).mean(axis=1)

    by_style = returns(np.arange(len(STYLES)), _DEAL_STREAM)
    # On fresh games, since the lowest of several noisy means is too low.
    worst = returns(by_style.argmin(0, keepdims=True), _DEAL_STREAM + 1)[0]
    scores = {"score/population": by_style.mean(), "score/worst_style": worst}
    if shows_the_deal(rules) and not why_no_best_response(bot, rules):
        with contextlib.suppress(InconsistentBotError):
            scores["score/exploitability"] = exact_exploitability(bot, rules).value
    return scores


def plot_curves(run: Path) -> None:
    """Draw the metrics in a run's logs, across all its resumptions, in one picture."""
    from matplotlib.figure import Figure

    logs = EventAccumulator(str(run / folders.LOG_FOLDER), size_guidance={"scalars": 2000}).Reload()
    names = sorted(logs.Tags()["scalars"], key=lambda name: (not name.startswith("score"), name))
    del names[_MOST_PLOTS:]
    if not names:
        return
    rows = -(-len(names) // _PLOTS_ACROSS)
    figure = Figure(figsize=(4 * _PLOTS_ACROSS, 2.4 * rows), layout="constrained")
    for place, name in enumerate(names, 1):
        events = logs.Scalars(name)
        axes = figure.add_subplot(rows, _PLOTS_ACROSS, place)
        axes.set_title(printable(name)[:60], parse_math=False)
        millions, values = [e.step / 1e6 for e in events], [e.value for e in events]
        axes.plot(millions, values, marker="o" if len(events) < 20 else "")
        axes.grid(alpha=0.3)
    figure.supxlabel("Millions of moves")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=90)
    write_atomically(run / folders.CURVES_FILE, picture.getvalue())

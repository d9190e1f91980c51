"""Reference curves of exact exploitability. Each point goes to curves.csv, which `plot` draws.

python benchmarks/curves/curves.py run tree tiny-2p --seeds 3
python benchmarks/curves/curves.py plot
"""

import csv
import itertools
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyspiel
import typer
from matplotlib.figure import Figure

import gfbf_env
from gfbf_env import LoadedBot, Rules

DATA = Path(__file__).with_name("curves.csv")
PICTURE = Path(__file__).parents[2] / "docs" / "figures" / "curves.png"
COLUMNS = ("rules", "method", "seed", "steps", "seconds", "exploitability")
POINTS = 8
FLOOR = 1e-4  # of the plot, whose axis cannot show 0

Report = Callable[[int, LoadedBot], None]  # the steps so far, and the policy then
app = typer.Typer(help=__doc__, add_completion=False)


def marks(total: int) -> list[int]:
    """The steps at which a point is taken: each is twice the last."""
    return [total >> shift for shift in reversed(range(POINTS))]


def openspiel_game(rules: Rules) -> pyspiel.Game:
    same = {name: getattr(rules, name) for name in ("hand_size", "goods_to_win", "max_rounds")}
    own = {"players": rules.num_players, "deck": "{}:{}".format(*rules.deck)}
    return pyspiel.load_game(gfbf_env.register_openspiel(), same | own)


def cfr(rules: Rules, seed: int, report: Report) -> None:
    """Steps are iterations. It draws nothing, so every seed gives the same curve."""
    game = openspiel_game(rules)
    solver = pyspiel.CFRSolver(game)
    for step in range(1, 129):
        solver.evaluate_and_update_policy()
        if step in marks(128):
            report(step, gfbf_env.from_openspiel(solver.average_policy(), game))


def nfsp(rules: Rules, seed: int, report: Report) -> None:
    """Steps are games."""
    import torch
    from open_spiel.python import policy, rl_environment
    from open_spiel.python.pytorch import nfsp as library

    game = openspiel_game(rules)
    sampler = rl_environment.ChanceEventSampler(seed)
    env = rl_environment.Environment(game, chance_event_sampler=sampler)
    settings = {"optimizer_str": "adam", "rl_learning_rate": 1e-3, "sl_learning_rate": 1e-3}
    settings |= {"min_buffer_size_to_learn": 128, "learn_every": 16}
    settings |= {"epsilon_start": 0.2, "epsilon_end": 0.01, "epsilon_decay_duration": 10_000}
    settings |= {"update_target_network_every": 300, "replay_buffer_capacity": 20_000}
    shape = game.information_state_tensor_size(), game.num_distinct_actions()
    agents = [
        library.NFSP(seat, *shape, [128], 100_000, 0.2, seed=seed * 10 + seat, **settings)
        for seat in range(rules.num_players)
    ]

    class Average(policy.Policy):
        def action_probabilities(self, state: Any, player_id: int | None = None) -> dict:
            seat, legal = state.current_player(), state.legal_actions()
            seen = {"info_state": {seat: state.information_state_tensor()}}
            seen |= {"legal_actions": {seat: legal}, "current_player": seat}
            turn = rl_environment.TimeStep(seen, None, None, rl_environment.StepType.MID)
            with agents[seat].temp_mode_as(library.MODE.AVERAGE_POLICY), torch.no_grad():
                chances = agents[seat].step(turn, is_evaluation=True).probs
            return {action: float(chances[action]) for action in legal}

    for step in range(1, 8193):
        turn = env.reset()
        while not turn.last():
            turn = env.step([agents[turn.current_player()].step(turn).action])
        for agent in agents:
            agent.step(turn)
        if step in marks(8192):
            report(step, gfbf_env.from_openspiel(Average(game, list(range(len(agents))))))


def ours(config: str, settings: dict[str, Any], rules: Rules, seed: int, report: Report) -> None:
    """Steps are the config's `moves`."""
    due = marks(settings["moves"])

    def callback(moves: int, metrics: dict[str, float], bot: LoadedBot) -> None:
        if due and moves >= due[0]:
            due[:] = [mark for mark in due if mark > moves]
            report(moves, bot)

    overrides = {f"rules.{name}": value for name, value in rules.changes().items()} | settings
    overrides |= {"seed": seed, "observation": "history", "hidden": [64, 64], "threads": 1}
    with tempfile.TemporaryDirectory() as out:
        gfbf_env.train(config, out, overrides=overrides | {"scores": 0}, callback=callback)


PPO = {"moves": 3_000_000, "games": 512, "steps": 32, "minibatch": 1024, "random_starts": 0.0}
TREE = {"moves": 10_000_000, "games": 1024, "cycles": 0, "heuristic_share": 0.0}
METHODS: dict[str, Callable[[Rules, int, Report], None]] = {
    "cfr": cfr,
    "nfsp": nfsp,
    "ppo": partial(ours, "quick", PPO),
    "ppo-no-magnet": partial(ours, "quick", PPO | {"magnet_weight": 0.0}),
    "tree": partial(ours, "tree", TREE | {"magnet_weight": 0.5, "random_starts": 0.0}),
}


class Curve:
    """Adds each point to the data. Its clock stops meanwhile."""

    def __init__(self, name: str, method: str, seed: int) -> None:
        self._key, self._start = (name, method, seed), time.process_time()

    def __call__(self, steps: int, bot: LoadedBot) -> None:
        seconds = time.process_time() - self._start
        found = gfbf_env.exploit(bot, kind="exact", rules=Rules.named(self._key[0]))
        row = *self._key, steps, round(seconds, 2), round(found.exploitability, 5)
        with DATA.open("a", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(
                [row] if file.tell() else [COLUMNS, row]
            )
        self._start = time.process_time() - seconds


@app.command()
def run(method: str, rules: str, seeds: int = 3) -> None:
    for seed in range(seeds):
        METHODS[method](Rules.named(rules), seed, Curve(rules, method, seed))


@app.command()
def plot() -> None:
    curves = defaultdict(list)
    with DATA.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            point = [float(row[name]) for name in COLUMNS[3:]]
            curves[row["rules"], row["method"], row["seed"]].append(point)
    games = sorted({key[0] for key in curves})
    colours = {name: f"C{i}" for i, name in enumerate(sorted({key[1] for key in curves}))}
    figure = Figure(figsize=(9, 3 * len(games)), layout="constrained")
    grid = figure.subplots(len(games), 2, sharey="row", squeeze=False)
    for (key, points), (column, label) in itertools.product(
        curves.items(), enumerate(("Steps, in each method's own unit", "CPU seconds"))
    ):
        axes, data = grid[games.index(key[0]), column], np.array(points)
        name = key[1] if key[2] == "0" else None
        heights = data[:, 2].clip(FLOOR)
        axes.loglog(data[:, column], heights, color=colours[key[1]], linewidth=1, label=name)
        axes.set(title=key[0], xlabel=label, ylabel="" if column else "Exact exploitability")
        axes.grid(alpha=0.3)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    figure.savefig(PICTURE, dpi=90)


if __name__ == "__main__":
    app()

"""The bracket of each baseline in the standard two-player game: its data, table and plot.

python benchmarks/two_players/baselines.py               measures the rows that are missing
python benchmarks/two_players/baselines.py NAME BOT...   first adds a row, a bot for each seed
"""

import csv
import itertools
import re
import sys
import tempfile
import time
from pathlib import Path

import gfbf_env
from gfbf_env.solver.two_player.bracket import describe_bracket

DATA = Path(__file__).with_name("baselines.csv")
DOCS = Path(__file__).parents[2] / "docs"
SEEDS = range(3)
SHIPPED = ("random", "heuristic", "champion-v1", "champion-v2", "champion-v3")
# Each one's config, and its changes: the moves that it makes in about five CPU minutes.
METHODS = {
    "quick": ("quick", {"moves": 92_000_000}),
    "sb3": ("sb3", {"moves": 12_300_000}),
    "qpg": ("champion-3p-qpg", {"moves": 35_000_000}),
    "tree": ("tree", {"moves": 175_000_000, "cycles": 0}),  # as the manual says for two players
    "tabular": ("tabular", {"moves": 10_000_000}),
}


def read_rows() -> list[dict[str, str]]:
    with DATA.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def is_measured(name: str, seed: int) -> bool:
    return any((row["name"], row["seed"]) == (name, str(seed)) for row in read_rows())


def measure(name: str, seed: int, bot: str | Path, moves: object = "", cpu: object = "") -> None:
    found = gfbf_env.exploit(bot, num_players=2, kind="bracket", seconds=36_000)
    score = gfbf_env.evaluate(bot, "heuristic", games=40_000, num_players=2)
    figures = [f"{each:.6f}" for each in (*found.interval, score.mean_return)]
    with DATA.open("a", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerow([name, seed, moves, cpu, *figures])


def train_and_measure(name: str, seed: int) -> None:
    config, changes = METHODS[name]
    settings = {"rules.num_players": 2, "seed": seed, "threads": 1, "scores": 0} | changes
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        run = gfbf_env.train(config, folder, overrides=settings | {"eval_games": 2})
        measure(name, seed, run.bot, run.moves, round(time.process_time() - start))


def by_name() -> dict[str, list[dict[str, str]]]:
    """The most exploitable first."""
    rows: dict[str, list[dict[str, str]]] = {}
    for row in read_rows():
        rows.setdefault(row["name"], []).append(row)
    return dict(sorted(rows.items(), key=lambda pair: -mean(pair[1], "upper")))


def mean(rows: list[dict[str, str]], field: str) -> float:
    return sum(float(row[field]) for row in rows) / len(rows)


def ends(row: dict[str, str]) -> tuple[float, float]:
    return float(row["lower"]), float(row["upper"])


def table() -> str:
    lines = ["| Bot | Bracket, by seed | Against `heuristic` | CPU seconds |", "|---|---|---|---|"]
    for name, rows in by_name().items():
        brackets = "; ".join(describe_bracket(*ends(row)) for row in rows)
        cpu = f"{mean(rows, 'cpu_seconds'):.0f}" if rows[0]["cpu_seconds"] else ""
        lines.append(f"| `{name}` | {brackets} | {mean(rows, 'against_heuristic'):+z.2f} | {cpu} |")
    return "\n".join(lines) + "\n"


def plot() -> None:
    from matplotlib.figure import Figure

    rows = by_name()
    figure = Figure(figsize=(7, 1 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for place, own in enumerate(rows.values()):
        colour = "tab:blue" if own[0]["cpu_seconds"] else "tab:gray"
        for offset, row in enumerate(own):
            height = place + 0.2 * (offset - (len(own) - 1) / 2)
            axes.plot(ends(row), [height, height], color=colour, marker="|", linewidth=3)
    ticks = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1]
    axes.set_xscale("log")
    axes.set_xticks(ticks, map(str, ticks))
    axes.set_yticks(range(len(rows)), rows, parse_math=False)
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    axes.set_xlabel(
        "What a best responder wins a game. Blue: five CPU minutes, a mark for each seed"
    )
    figure.savefig(DOCS / "figures" / "baselines.png", dpi=110)


def main(arguments: list[str]) -> None:
    for seed, bot in enumerate(arguments[1:]):
        if is_measured(arguments[0], seed):
            sys.exit(f"{DATA} already has {arguments[0]!r}: remove its lines, or choose a new name")
        measure(arguments[0], seed, bot)
    for name, seed in itertools.product(METHODS, SEEDS):
        if not is_measured(name, seed):
            train_and_measure(name, seed)
    for name in SHIPPED:
        if not is_measured(name, 0):
            measure(name, 0, name)
    page = DOCS / "two-players.md"
    text = page.read_text(encoding="utf-8")
    page.write_text(re.sub(r"\| Bot \| Bracket.*\n(\|.*\n)+", lambda _: table(), text), "utf-8")
    plot()


if __name__ == "__main__":
    main(sys.argv[1:])

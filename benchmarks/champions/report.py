"""Write the champions' tables and draw their plots, from results.jsonl.

python benchmarks/champions/report.py
"""

import json
import re
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from gfbf_env.bots.population import STYLES

HERE = Path(__file__).parent
CHAMPIONS = HERE.parents[1] / "docs" / "champions.md"
EXPLOITABILITY = HERE.parents[1] / "docs" / "exploitability.md"
FIGURES = HERE.parents[1] / "docs" / "figures"
NEWEST = "champion-v2"
SECRET_DEALS = ("2p", "3p", "4p", "5p", "4p-wild")
VARIANTS = ("2p-open", *SECRET_DEALS)
COLOURS = {"tree": "#0072b2", "ppo": "#d55e00"}

Result = dict[str, Any]


def find(having: str, **wanted: object) -> list[Result]:
    lines = (HERE / "results.jsonl").read_text(encoding="utf-8").splitlines()
    results = map(json.loads, lines)
    return [each for each in results if having in each and wanted.items() <= each.items()]


def estimate(result: Result) -> str:
    return f"{result['mean']:+z.3f} ± {result['margin']:.3f}"


def strongest(results: list[Result]) -> Result:
    return max(results, key=lambda each: each["mean"])


def exploiter_rows() -> list[list[str]]:
    def best(variant: str, exploiter: str) -> str:
        run = strongest(find("exploiter", variant=variant, bot=NEWEST, exploiter=exploiter))
        return f"{estimate(run)}, in {run['moves'] / 1e6:,g}M"

    return [[f"`{each}`", best(each, "tree"), best(each, "ppo")] for each in SECRET_DEALS]


def score_rows() -> list[list[str]]:
    rows = []
    for variant in VARIANTS:
        among = {each["among"]: each for each in find("among", variant=variant, bot=NEWEST)}
        worst = min(STYLES, key=lambda style: among[style]["mean"])
        cut_offs = ", ".join(f"{among[table]['cut_off']:.1%}" for table in ("heuristic", NEWEST))
        scores = [estimate(among["heuristic"]), f"`{worst}`, {estimate(among[worst])}"]
        rows.append([f"`{variant}`", *scores, estimate(among["champion-v1"]), cut_offs])
    return rows


def visitor_rows() -> list[list[str]]:
    rows = []
    for variant in VARIANTS:
        visits = find("among", variant=variant, among=NEWEST)
        groups = [["champion-v1"], ["quick"], ["tree"], ["heuristic", *STYLES]]
        found = ([each for each in visits if each["bot"] in group] for group in groups)
        rows.append([f"`{variant}`", *(estimate(strongest(g)) for g in found)])
    return rows


def calibration_rows() -> list[list[str]]:
    rows = []
    for exact in sorted(find("exact", variant="2p-open"), key=lambda each: -each["exact"]):
        cells = []
        for exploiter in COLOURS:
            if found := find("exploiter", digest=exact["digest"], exploiter=exploiter):
                best = strongest(found)
                share = max(0, best["mean"]) / exact["exact"]
                cells.append(f"{estimate(best)}: {share:.0%}, in {best['moves'] / 1e6:g}M")
        if cells:
            rows.append([f"`{exact['bot']}`", f"{exact['exact']:.3f}", *cells])
    return rows


# Each table's page and first heading, and its rows.
TABLES = (
    (CHAMPIONS, "Attacked", exploiter_rows),
    (CHAMPIONS, "Alone", score_rows),
    (CHAMPIONS, "Visited", visitor_rows),
    (EXPLOITABILITY, "Open-deck bot", calibration_rows),
)


def with_rows(page: str, heading: str, rows: list[list[str]]) -> str:
    body = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    table = re.compile(rf"^(\| {heading} \|.*\n.*\n)(\|.*\n)*", re.MULTILINE)
    return table.sub(lambda found: found[1] + body, page)


def plot_exploiters() -> Figure:
    figure = Figure(figsize=(12, 2.8), layout="constrained")
    panels = figure.subplots(1, 5, sharex=True, sharey=True)
    for axes, variant in zip(panels, SECRET_DEALS, strict=True):
        for run in find("exploiter", variant=variant, bot=NEWEST):
            moves, returns = zip(*run["curve"], strict=True)
            colour = COLOURS[run["exploiter"]]
            axes.plot([m / 1e6 for m in moves], returns, color=colour, alpha=0.6, linewidth=1)
            axes.plot(run["moves"] / 1e6, run["mean"], "o", color=colour, label=run["exploiter"])
        axes.set(title=variant, xscale="log", ylim=(-0.3, 0.25), xlabel="Millions of moves")
        axes.axhline(0, color="black", linewidth=0.6)
    handles = dict(zip(*figure.axes[0].get_legend_handles_labels()[::-1], strict=True))
    figure.axes[-1].legend(handles.values(), handles, loc="lower right")
    figure.axes[0].set_ylabel("The exploiter's return")
    return figure


def plot_trade() -> Figure:
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.add_subplot(title="Four players", xlabel="The strongest exploiter's return")
    for bot in dict.fromkeys(each["bot"] for each in find("exploiter", variant="4p")):
        lost = strongest(find("exploiter", variant="4p", bot=bot))["mean"]
        among = {each["among"]: each["mean"] for each in find("among", variant="4p", bot=bot)}
        returns = among["heuristic"], sum(among[style] for style in STYLES) / len(STYLES)
        axes.plot([lost, lost], returns, color="grey", linewidth=0.8)
        axes.plot(lost, returns[0], "o", color=COLOURS["tree"], label="Among heuristics")
        axes.plot(lost, returns[1], "s", color=COLOURS["ppo"], label="Mean of the nine styles")
        axes.annotate(bot, (lost, returns[0]), (-4, 6), textcoords="offset points")
    handles, labels = axes.get_legend_handles_labels()
    axes.legend(handles[:2], labels[:2], loc="lower left")
    axes.margins(x=0.25, y=0.1)
    axes.set(ylabel="Return alone at a weak table", xlim=(0, None))
    axes.grid(alpha=0.3)
    return figure


def main() -> None:
    for page, heading, rows in TABLES:
        text = with_rows(page.read_text(encoding="utf-8"), heading, rows())
        page.write_text(text, encoding="utf-8")
    plot_exploiters().savefig(FIGURES / "exploiters.png", dpi=90)
    plot_trade().savefig(FIGURES / "trade.png", dpi=90)


if __name__ == "__main__":
    main()

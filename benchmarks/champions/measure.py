"""Measure a bot, and add the result to results.jsonl, from which report.py makes the tables.

    python benchmarks/champions/measure.py scores 4p champion-v2
    python benchmarks/champions/measure.py visit 4p champion-v2 runs/quick/bot.onnx --label quick
    python benchmarks/champions/measure.py exploit 4p champion-v2 tree 200000000 --seed 1
    python benchmarks/champions/measure.py exact 2p-open champion-v2

The figures in the manual were taken with OMP_NUM_THREADS=1.
"""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

import gfbf_env
from gfbf_env import Rules
from gfbf_env.bots.population import STYLES

RESULTS = Path(__file__).with_name("results.jsonl")
VARIANTS = {
    "2p-open": Rules(2, open_deck=True),
    "2p": Rules(2),
    "3p": Rules(3),
    "4p": Rules(4),
    "5p": Rules(5),
    "4p-wild": Rules(4, wild_cards=("greedy", "sad")),
}
GAMES, GAMES_A_STYLE, EXPLOITER_GAMES = 20_000, 4000, 40_000

app = typer.Typer(help=__doc__, add_completion=False)
Label = Annotated[str | None, typer.Option(help="The name in the results, for a file.")]


@app.command()
def scores(variant: str, bot: str, label: Label = None) -> None:
    """The bot alone among each fixed opponent and itself, and for a champion, the reverse."""
    for table in dict.fromkeys(("heuristic", *STYLES, "champion-v1", bot)):
        _match(variant, bot, table, label, label if table == bot else None)
    if bot == "champion-v2":
        for visitor in ("heuristic", *STYLES, "champion-v1"):
            _match(variant, visitor, bot, None, None)


@app.command()
def visit(variant: str, table: str, bot: str, label: Label = None) -> None:
    """Another bot alone among copies of `table`."""
    _match(variant, bot, table, label, None)


@app.command()
def exploit(
    variant: str, bot: str, exploiter: str, moves: int, seed: int = 0, label: Label = None
) -> None:
    """Train one exploiter afresh."""
    with tempfile.TemporaryDirectory() as folder:
        found = gfbf_env.exploit(
            bot,
            exploiter=exploiter,
            moves=moves,
            seed=seed,
            games=EXPLOITER_GAMES,
            out=Path(folder, "exploiter.onnx"),
            rules=VARIANTS[variant],
        )
    assert found.training
    curve = [(done, round(mean, 3)) for done, mean in found.training["curve"]]
    result = _estimate(found.training["mean_return"], found.training["interval"])
    _add(variant, bot, label, exploiter=exploiter, moves=moves, seed=seed, **result, curve=curve)


@app.command()
def exact(variant: str, bot: str, label: Label = None) -> None:
    found = gfbf_env.exploit(bot, kind="exact", rules=VARIANTS[variant])
    _add(variant, bot, label, exact=round(found.exploitability, 4))


def _match(variant: str, bot: str, table: str, label: str | None, table_label: str | None) -> None:
    games = GAMES_A_STYLE if {bot, table} & set(STYLES) else GAMES
    score = gfbf_env.evaluate(bot, table, games=games, rules=VARIANTS[variant])
    result = _estimate(score.mean_return, score.interval)
    _add(
        variant, bot, label, among=table_label or table, **result, cut_off=round(score.draw_rate, 4)
    )


def _estimate(mean: float, interval: Sequence[float]) -> dict[str, float]:
    return {"mean": round(mean, 4), "margin": round((interval[1] - interval[0]) / 2, 4)}


def _add(variant: str, bot: str, label: str | None, **result: object) -> None:
    digest = gfbf_env.load_bot(bot, rules=VARIANTS[variant]).digest
    record = {"variant": variant, "bot": label or bot, "digest": digest and digest[:16]} | result
    with RESULTS.open("a", encoding="utf-8") as file:
        file.write(json.dumps(record) + "\n")
    print(record)


if __name__ == "__main__":
    app()

"""`gfbf solve` and `gfbf exploit`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import gfbf_env
from gfbf_env.cli.options import BOT_HELP, with_rules
from gfbf_env.cli.output import Report, progress_bar, reporting
from gfbf_env.rules import Rules
from gfbf_env.support.checks import printable

if TYPE_CHECKING:
    from gfbf_env.exploitability.api import Exploitability
    from gfbf_env.solver.solution import Solution

_MEANINGS = {
    "exact": "What a best responder wins per game. A perfect bot gives 0.",
    "bracket": "Nobody wins more per game than the upper end. A responder wins the lower one.",
    "upper_bound": "The responder was told the deal. No fair one wins more per game.",
    "lower_bound": "What the best responder found won per game. A better one may win much more.",
}


@reporting
@with_rules(num_players=2, open_deck=True)
def solve(
    rules: Rules,
    out: Annotated[Path | None, typer.Option(help="Save a bot as this .onnx file.")] = None,
    observation: Annotated[
        str, typer.Option(help="The bot's level: table is small; history knows the round.")
    ] = "table",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
) -> Report:
    """Solve the two-player open-deck game exactly."""
    from gfbf_env.solver.solution import check_destination

    if out is not None:
        check_destination(out, observation, overwrite)
    elif observation != "table" or overwrite:
        raise ValueError("--observation and --overwrite are for a saved bot. Give --out too")
    with progress_bar("Solving") as progress:
        solution = gfbf_env.solve(rules=rules, progress=progress)
    data, text = solution.to_dict(), _describe_solution(solution)
    if out is not None:
        print("Solved. Building the bot and measuring it...")
        exploitability = solution.save(out, observation, overwrite)
        data |= {"bot": str(out), "bot_exploitability": exploitability}
        text += (
            f"\n\nSaved {printable(str(out))}, a {observation!r} bot with an exact "
            f"exploitability of {_signed(exploitability, 6)}"
        )
    return Report(data, text)


@reporting
@with_rules()
def exploit(
    rules: Rules,
    bot: Annotated[str, typer.Argument(help=BOT_HELP)] = "heuristic",
    kind: Annotated[
        str | None,
        typer.Option(help="exact, bracket, upper_bound or lower_bound. Default: the best."),
    ] = None,
    width: Annotated[float, typer.Option(help="Stop when a bracket is this narrow.")] = 0.005,
    exploiter: Annotated[
        str | None, typer.Option(help="tree, ppo or clone. Default: the stronger of two.")
    ] = None,
    seconds: Annotated[
        float, typer.Option(help="How long to train an exploiter, or to narrow a bracket.")
    ] = 600,
    moves: Annotated[
        int | None, typer.Option(help="A repeatable budget instead: moves, or a bracket's rounds.")
    ] = None,
    games: Annotated[int, typer.Option(help="Fresh games that score the responder.")] = 100_000,
    out: Annotated[
        Path | None, typer.Option(help="A new .onnx file for the exploiter. Default: under runs/.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Seeds the search and the games.")] = 0,
) -> Report:
    """Find what a best responder wins from a bot: exactly, or as a bracket or a bound."""
    with progress_bar("Finding a best response") as progress:
        result = gfbf_env.exploit(
            bot,
            kind=kind,
            width=width,
            exploiter=exploiter,
            seconds=seconds,
            moves=moves,
            games=games,
            seed=seed,
            out=out,
            progress=progress,
            rules=rules,
        )
    return Report(result.to_dict(), _describe_exploitability(result, width))


def _describe_solution(solution: "Solution") -> str:
    rules = solution.rules
    rows = [(*deal[:2], f"{deal.chance:.1%}", _signed(deal.value)) for deal in solution.deals]
    return (
        f"First owner's value: {_signed(solution.first_owner_value, 6)}\n"
        f"{rules.max_rounds:,} rounds, {solution.positions:,} positions, rules {rules.id}\n\n"
    ) + _columns(("first owner", "other", "chance", "value"), rows)


def _describe_exploitability(result: "Exploitability", width: float) -> str:
    from gfbf_env.bots.champion import with_version
    from gfbf_env.bots.other_rules import describe_other_rules
    from gfbf_env.solver.two_player.bracket import describe_bracket

    bot = with_version(result.bot, result.bot_versions)
    figure, is_bracket = _signed(result.exploitability, 6), result.kind == "bracket"
    if is_bracket and result.interval:
        figure = describe_bracket(*result.interval)
    parts = [
        f"Exploitability of {printable(bot)}: {figure} "
        f"({result.kind}), rules {result.rules.id}\n{_MEANINGS[result.kind]}",
        *describe_other_rules(result.other_rules),
    ]
    if is_bracket and result.interval and result.interval[1] - result.interval[0] > width:
        parts.append(f"The budget ran out before the bracket was {width:g} wide.")
    if result.training:
        parts.append(_describe_lower_bound(result))
    if result.deals:
        rows = [(*d[:2], f"{d.chance:.1%}", *map(_signed, d[3:])) for d in result.deals]
        heads = ("bot", "responder", "chance", "return", "against perfect play")
        parts.append("The responder's return by deal\n" + _columns(heads, rows))
    if result.weak_positions:
        parts.append("Where the bot loses most, per game\n" + _weak_positions(result))
        if is_bracket:
            parts.append(
                "Losses are from best play with the deck open. The responder does not know the\n"
                "deal either, and gives some back, so they can add up to more than the bracket."
            )
    return "\n\n".join(parts)


def _describe_lower_bound(result: "Exploitability") -> str:
    assert result.interval and result.training
    training, earner = result.training, result.earned_by
    interval = "{:+.3f} to {:+.3f}".format
    own = f"{training['mean_return']:+.3f} ({interval(*training['interval'])})"
    lines = [
        f"  earned by     {earner}",
        f"  95% interval  {interval(*result.interval)}, {result.games:,} games, seed {result.seed}",
        f"  training      {training['exploiter']}, {training['moves']:,} moves in "
        f"{training['seconds']:.0f} s, from {training['start']}",
        f"  exploiter     {printable(str(result.exploiter))}, which wins {own}",
    ]
    if earner == "copy":
        lines[:2] = ["  earned by     a copy of the bot, which gets 0 whatever the bot"]
    if training["failed"]:
        lines.append("\nThe trained exploiter failed, so the figure says little. Train for longer.")
    return "\n".join(lines)


def _weak_positions(result: "Exploitability") -> str:
    rows = [(f"{p.loss:.4f}", f"{p.visits:.3f}", str(p)) for p in result.weak_positions]
    return _columns(("loss", "visits", "the bot"), rows)


def _signed(value: float, digits: int = 4) -> str:
    return f"{value:+z.{digits}f}"


def _columns(heads: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [heads, *([cell or "-" for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


COMMANDS = {"solve": solve, "exploit": exploit}

"""`gfbf train` and `gfbf export`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

import gfbf_env
from gfbf_env.cli.options import with_rules
from gfbf_env.cli.output import Report, progress_bar, reporting
from gfbf_env.cli.scoring import describe_score
from gfbf_env.rules import Rules
from gfbf_env.support.checks import printable
from gfbf_env.support.destinations import refuse_existing

Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change one setting. May be repeated."),
]


@reporting
@with_rules()
def train(
    rule_options: dict[str, Any],
    config: Annotated[str, typer.Argument(help="A TOML file, or a shipped name.")] = "quick",
    out: Annotated[
        Path | None, typer.Option(help="The run's folder. By default, a new one in runs/.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in --out.")] = False,
    settings: Settings = None,
    seed: Annotated[int | None, typer.Option(help="In place of the config's seed.")] = None,
) -> Report:
    """Train a bot by self-play, export it as bot.onnx, and score it."""
    from gfbf_env.bots.champion import make_newest_champion
    from gfbf_env.learn.config import parse_override
    from gfbf_env.solver.limits import why_not_solvable

    overrides = {f"rules.{name}": value for name, value in rule_options.items()}
    overrides |= dict(map(parse_override, settings or []))
    if seed is not None:
        overrides["seed"] = seed
    with progress_bar("Training") as progress:
        run = gfbf_env.train(config, out, resume=resume, overrides=overrides, progress=progress)
    data, rules = run.to_dict() | {"champion_score": None}, run.score.rules
    lines = [f"Trained to {run.moves:,} moves in {run.seconds:.0f} s.", describe_score(run.score)]
    # A bot can do better than the champion among heuristics, and still be far weaker.
    if make_newest_champion(rules).rules == rules:
        with progress_bar("Playing the champion") as progress:
            games, seed = run.score.games, run.score.seed
            score = gfbf_env.evaluate(
                run.bot, "champion", games=games, seed=seed, progress=progress, rules=rules
            )
        data["champion_score"] = score.to_dict()
        lines.append(describe_score(score))
    level = gfbf_env.load_bot(run.bot).observation
    if not why_not_solvable(rules) and level != "history":
        command = shlex.join(["gfbf", "exploit", str(run.bot), *_rule_flags(rules)])
        lines += ["For proven bounds on its exploitability:", f"  {printable(command)}"]
    return Report(data, "\n".join(lines))


def _rule_flags(rules: Rules) -> list[str]:
    flags = []
    for name, value in rules.changes().items():
        flag = name.removeprefix("num_").replace("_", "-")
        if isinstance(value, bool):
            flags.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            words = value if isinstance(value, list | tuple) else [value]
            flags += [f"--{flag}", ",".join(map(str, words)).lower()]
    return flags


@reporting
@with_rules()
def export(
    rule_options: dict[str, Any],
    source: Annotated[Path, typer.Argument(help="A run's folder, or a model's .zip.")],
    out: Annotated[Path, typer.Argument(help="The .onnx file to write.")],
    greedy: Annotated[
        bool, typer.Option("--greedy", help="Take the best legal action, as a DQN always does.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> Report:
    """Export a run, or a Stable-Baselines3 model, as one bot file.

    A model's .zip holds the rules that it was made for. If it played others, give them as flags.
    """
    if not force:
        refuse_existing(out, "Choose another name, or add --force")
    path = gfbf_env.export_bot(source, out, greedy=greedy, **rule_options)
    return Report({"bot": str(path)}, f"Wrote {printable(str(path))}")


COMMANDS = {"train": train, "export": export}

"""A sweep's metrics: read from its runs, averaged across seeds, and written out."""

import dataclasses
import json
import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from gfbf_env.arena.evaluation import evaluate
from gfbf_env.arena.intervals import margin
from gfbf_env.arena.reports.documents import ReportTable, span, to_csv, to_json
from gfbf_env.bots.loading import BOT_FILE
from gfbf_env.learn import folders
from gfbf_env.support.files import write_atomically
from gfbf_env.support.version import ENV_VERSION, __version__
from gfbf_env.sweeps.folders import RESULT_FILES, Job, read_score
from gfbf_env.sweeps.plans import SWEEP_FORMAT

_VERSIONS = {"env_version": ENV_VERSION, "package_version": __version__}


@dataclass(frozen=True)
class SweepRun:
    """One variant with one seed. A run that failed has an `error` and no metrics."""

    variant: str
    seed: int
    out: Path
    rules_id: str
    figures: dict[str, float]  # its metrics; release 0.1 gave them this public name
    error: str | None


@dataclass(frozen=True)
class Estimate:
    """A metric's mean across seeds, and its 95% interval, which one seed cannot give."""

    mean: float
    interval: tuple[float, float] | None
    seeds: int


@dataclass(frozen=True)
class Sweep:
    """A finished sweep. `table[variant][metric]` is over the runs that did not fail."""

    out: Path
    table: dict[str, dict[str, Estimate]]
    runs: list[SweepRun]

    @property
    def failed(self) -> list[SweepRun]:
        return [run for run in self.runs if run.error is not None]

    def to_dict(self) -> dict[str, JsonValue]:
        """Plain JSON data, with the versions."""
        own = json.loads(json.dumps(dataclasses.asdict(self), default=str))
        return {"format_version": SWEEP_FORMAT} | own | _VERSIONS


def estimate(samples: Sequence[float]) -> Estimate:
    """Student's t. Unlike a match's interval it is not padded, which would drown three seeds."""
    mean, count = statistics.fmean(samples), len(samples)
    if count < 2:
        return Estimate(mean, None, count)
    half = margin(statistics.variance(samples), count)
    return Estimate(mean, (mean - half, mean + half), count)


def collect(folder: Path, jobs: Sequence[Job], errors: Mapping[Path, str]) -> Sweep:
    """`errors` are by the run's folder."""
    runs = [_read_run(job, errors.get(job.folder)) for job in jobs]
    table: dict[str, dict[str, Estimate]] = {}
    for variant in dict.fromkeys(job.variant for job in jobs):
        own = [run.figures for run in runs if run.variant == variant]
        names = dict.fromkeys(name for figures in own for name in figures)
        table[variant] = {key: estimate([run[key] for run in own if key in run]) for key in names}
    return Sweep(folder, table, runs)


def write_results(result: Sweep) -> None:
    texts = to_json(result.to_dict()), _summary_csv(result), _runs_csv(result)
    for name, text in zip(RESULT_FILES, texts, strict=True):
        write_atomically(result.out / name, text.encode())


def summary_table(result: Sweep) -> ReportTable:
    def cell(found: Estimate | None) -> str:
        if found is None:
            return ""
        return f"{found.mean:+.3f}" + (f" ({span(found.interval)})" if found.interval else "")

    names, rows = _metric_names(result), []
    for variant, metrics in result.table.items():
        seeds = max((found.seeds for found in metrics.values()), default=0)
        rows.append([variant, str(seeds), *(cell(metrics.get(name)) for name in names)])
    note = "In brackets, the 95% interval. mean_return and win_rate are against heuristic."
    return ReportTable("Means across seeds", note, ["Variant", "Seeds", *names], rows)


def _read_run(job: Job, error: str | None) -> SweepRun:
    try:
        metrics = {} if error else _final_score(job) | _last_scores(job.folder)
    except ValueError as failure:
        metrics, error = {}, str(failure)
    return SweepRun(job.variant, job.config.seed, job.folder, job.config.rules.id, metrics, error)


def _final_score(job: Job) -> dict[str, float]:
    """Played again where the bot is still there, since nothing ties the saved score to it."""
    bot, config, saved = job.folder / BOT_FILE, job.config, read_score(job.folder)
    if saved is None:
        raise ValueError(f"its {folders.SCORE_FILE} cannot be read")
    if not bot.exists():
        return saved
    score = evaluate(bot, games=config.eval_games, seed=config.seed, rules=config.rules)
    return {name: getattr(score, name) for name in saved}


def _last_scores(run: Path) -> dict[str, float]:
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    if not (run / folders.LOG_FOLDER).is_dir():
        return {}
    logs = EventAccumulator(str(run / folders.LOG_FOLDER)).Reload()
    names = sorted(name for name in logs.Tags()["scalars"] if name.startswith("score/"))
    last = {name: logs.Scalars(name)[-1].value for name in names}
    return {name: value for name, value in last.items() if math.isfinite(value)}


def _metric_names(result: Sweep) -> list[str]:
    return list(dict.fromkeys(name for metrics in result.table.values() for name in metrics))


def _summary_csv(result: Sweep) -> str:
    stamps = {run.variant: [run.rules_id, *_VERSIONS.values()] for run in result.runs}
    rows = [
        [variant, name, found.seeds, found.mean, *(found.interval or ("", "")), *stamps[variant]]
        for variant, metrics in result.table.items()
        for name, found in metrics.items()
    ]
    header = ["variant", "figure", "seeds", "mean", "low", "high", "rules_id", *_VERSIONS]
    return to_csv(header, rows)


def _runs_csv(result: Sweep) -> str:
    names, rows = _metric_names(result), []
    for run in result.runs:
        metrics = [run.figures.get(name, "") for name in names]
        about = [run.error or "", run.out.relative_to(result.out).as_posix(), run.rules_id]
        rows.append([run.variant, run.seed, *metrics, *about, *_VERSIONS.values()])
    return to_csv(["variant", "seed", *names, "error", "folder", "rules_id", *_VERSIONS], rows)

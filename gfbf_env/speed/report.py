"""What the benchmark measures, and its result."""

import contextlib
import dataclasses
import importlib.metadata
import json
import os
import platform
import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from pydantic import JsonValue

from gfbf_env.envs.batch import BatchEnv
from gfbf_env.records.provenance import provenance
from gfbf_env.rules import RuleOptions, Rules, resolve_rules
from gfbf_env.support.checks import brief, check_choice, check_integer
from gfbf_env.support.progress import Progress, check_progress

MAX_SECONDS = 600
MEMORY_GAMES = 100_000

# A label, our workload, the peer's name, and its workload.
_COMPARISONS = {
    "batch": ("BatchEnv on one core", "batch", "Pgx Leduc", "pgx_leduc"),
    "threads": ("BatchEnv on two threads", "batch_on_two_threads", "one thread", "batch"),
    "collector": ("Collector on one core", "collector", "BatchEnv", "batch"),
    "jax": ("The JAX game on one core", "jax_game", "Pgx Leduc", "pgx_leduc"),
    "aec": ("AEC loop", "aec", "PettingZoo Leduc", "pettingzoo_leduc"),
    "training": ("Training on one core", "quick_samples", "MaskablePPO", "maskable_ppo_samples"),
    "trees": ("Config tree on one core", "searched_rounds", "Config quick", "sampled_rounds"),
    "sb3": ("Config sb3 on SB3VecEnv", "sb3_vec_env", "DummyVecEnv", "dummy_vec_env"),
    "sb3_wide": (
        "Config sb3, 4,096 games",
        "wide_sb3_vec_env",
        "DummyVecEnv",
        "wide_dummy_vec_env",
    ),
}
_COUNTED = {"training": "samples", "trees": "rounds"}
_BY_CPU_TIME = ("sb3", "sb3_wide")
MEASURES = (*_COMPARISONS, "memory", "startup")
_LIBRARIES = ("numba", "numpy", "pettingzoo", "rlcard", "pgx", "jax", "torch", "sb3-contrib")
_ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "JAX_PLATFORMS": "cpu",
}


@dataclass(frozen=True)
class Measurement:
    """One measure. A value is None if it could not be taken, and `note` says why."""

    label: str
    unit: str
    value: float | None
    peer: str | None = None
    peer_value: float | None = None
    note: str = ""

    @property
    def ratio(self) -> float | None:
        return self.value / self.peer_value if self.value and self.peer_value else None


@dataclass(frozen=True)
class SpeedReport:
    figures: dict[str, Measurement]
    processor: str
    cores: int
    libraries: dict[str, str]
    rules: Rules
    seed: int

    def to_dict(self) -> dict[str, JsonValue]:
        figures: JsonValue = {
            name: {**dataclasses.asdict(each), "ratio": each.ratio}
            for name, each in self.figures.items()
        }
        return vars(self) | {"figures": figures} | provenance(self.rules)


def measure_speed(
    *,
    only: Sequence[str] | None = None,
    seconds: float = 3.0,
    seed: int = 0,
    progress: Progress | None = None,
    **rule_options: Unpack[RuleOptions],
) -> SpeedReport:
    """Time random play and training beside the peers that are installed, `seconds` for each."""
    rules = resolve_rules(rule_options, ("only", "seconds", "seed", "progress"))
    progress = check_progress(progress)
    chosen = MEASURES if only is None else [only] if isinstance(only, str) else only
    names = [check_choice("measure", name, MEASURES) for name in chosen]
    seed = check_integer("seed", seed, 0)
    if not isinstance(seconds, int | float) or not 0 < seconds <= MAX_SECONDS:
        raise ValueError(f"seconds must be above 0 and at most {MAX_SECONDS}, not {brief(seconds)}")
    results = {}
    for done, name in enumerate(names):
        if progress:
            progress(done, len(names))
        if name in _COMPARISONS:
            results[name] = _compare(name, rules, seed, seconds)
        else:
            results[name] = _memory(rules) if name == "memory" else _startup(rules)
    return SpeedReport(results, _processor(), os.cpu_count() or 1, _libraries(), rules, seed)


def _compare(name: str, rules: Rules, seed: int, seconds: float) -> Measurement:
    label, ours, peer, theirs = _COMPARISONS[name]
    one_core = name != "threads"
    request = {"names": [ours, theirs], "rules": rules.to_dict(), "seed": seed, "seconds": seconds}
    text = json.dumps(request | {"one_core": one_core, "cpu_time": name in _BY_CPU_TIME})
    output = _python("-m", "gfbf_env.speed.timing", text, **(_ONE_THREAD if one_core else {}))
    rates = json.loads(output.splitlines()[-1])
    sides = {label: rates[ours], peer: rates[theirs]}
    notes = [f"{who} was not measured ({why})." for who, why in sides.items() if type(why) is str]
    value, peer_value = (None if type(rate) is str else rate for rate in sides.values())
    counted = _COUNTED.get(name, "moves")
    unit = f"{counted}/CPU s" if name in _BY_CPU_TIME else f"{counted}/s"
    return Measurement(label, unit, value, peer, peer_value, " ".join(notes))


def _memory(rules: Rules) -> Measurement:
    def play(games: int) -> None:
        batch = BatchEnv(games, rules=rules, seed=0, reuse_buffers=True)
        batch.reset()
        batch.step(batch.random_actions())

    play(1)  # so that the compiler's memory is not counted
    tracemalloc.start()
    try:
        play(MEMORY_GAMES)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    return Measurement(
        f"Peak memory for {MEMORY_GAMES:,} games", "bytes a game", peak / MEMORY_GAMES
    )


def _startup(rules: Rules) -> Measurement:
    program = (
        f"import gfbf_env; env = gfbf_env.env(**{rules.to_dict()!r}); env.reset(seed=0); "
        "env.step(int(env.last()[0]['action_mask'].argmax()))"
    )
    times = []
    for _ in range(4):
        start = time.perf_counter()
        _python("-c", program)
        times.append(time.perf_counter() - start)
    return Measurement("Start, import and first step", "s", statistics.median(times[1:]))


def _python(*arguments: str, **environment: str) -> str:
    done = subprocess.run(
        [sys.executable, *arguments], env=os.environ | environment, capture_output=True, text=True
    )
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2]
        raise ChildProcessError(f"a measurement ended with code {done.returncode}: {reason}")
    return done.stdout


def _processor() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _libraries() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions

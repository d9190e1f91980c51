"""What a sweep trains: a sweep file or a config, expanded into checked configs."""

import collections
import itertools
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gfbf_env.learn.common.config import RunConfig
from gfbf_env.learn.config import config_path, load_config, parse_override, preset_names
from gfbf_env.support.checks import as_integer, brief, check_integer, unknown
from gfbf_env.support.files import AnyPath, read_toml

SWEEP_FORMAT = 1
MAX_RUNS = 1000
DEFAULT_SEEDS = 3
_FILE_KEYS = ("base", "seeds", "set", "grid", "variants")
_MAX_SEED = (1 << 63) - 1
_as_json = json.JSONEncoder(separators=(",", ":"), default=str).encode

Settings = dict[str, object]


class Plan(NamedTuple):
    """Each variant, by its name, is trained once with each seed."""

    variants: dict[str, RunConfig]
    seeds: list[int]


class _Request(NamedTuple):
    seeds: object
    shared: Settings
    grid: Settings
    variants: dict[str, tuple[AnyPath, Settings]]  # the base, and the changes to it


def make_plan(
    source: AnyPath,
    seeds: int | Sequence[int] | None = None,
    vary: Mapping[str, Sequence[object]] | None = None,
    overrides: Mapping[str, object] | None = None,
) -> Plan:
    """The plan of a sweep file or a training config. The arguments win over the file."""
    request = _read(source)
    fixed, varied = _flat("overrides", overrides or {}), _flat("vary", vary or {})
    if both := sorted(fixed.keys() & varied.keys()):
        raise ValueError(f"{brief(both[0])} is both set and varied: choose one")
    axes = {key: values for key, values in request.grid.items() if key not in fixed} | varied
    if "seed" in axes:
        raise ValueError("seeds are varied by `seeds`, or --seeds")
    grid = {key: _bounded_list(values) for key, values in axes.items()}
    for key, values in grid.items():
        if not values:
            raise ValueError(f"to vary {brief(key)}, give a list of values, not {brief(axes[key])}")
    first_seed = (request.shared | fixed).get("seed")
    chosen = _seeds(request.seeds if seeds is None else seeds, first_seed)
    runs = len(chosen) * len(request.variants) * math.prod(map(len, grid.values()))
    if runs > MAX_RUNS:
        raise ValueError(f"this sweep has {runs:,} runs, and the limit is {MAX_RUNS:,}")
    return Plan(_expand(request, grid, fixed), chosen)


def parse_axes(texts: Iterable[str]) -> dict[str, list[object]]:
    """`key=a,b` or `key=[a, b]` from the command line. Values are TOML, or else bare strings."""
    axes: dict[str, list[object]] = {}
    for text in texts:
        key, equals, values = map(str.strip, text.partition("="))
        if not equals or not key:
            raise ValueError(f"--vary takes key=value,value, not {brief(text)}")
        as_toml = [parse_override(f"values={each}")[1] for each in (values, f"[{values}]")]
        words = values.removeprefix("[").removesuffix("]").split(",")
        bare = [parse_override(f"value={word}")[1] for word in words]
        axes.setdefault(key, []).extend(next((x for x in as_toml if isinstance(x, list)), bare))
    return axes


def _read(source: AnyPath) -> _Request:
    path = config_path(source)
    one_config = _Request(DEFAULT_SEEDS, {}, {}, {"": (source, {})})
    # A path that leads nowhere is left to load_config, which suggests shipped names.
    if source in preset_names() or not path.exists():
        return one_config
    settings = read_toml(path, "sweep file", SWEEP_FORMAT)
    if not settings:
        raise ValueError(f"{source} has no settings")
    if settings.keys().isdisjoint(_FILE_KEYS):
        return one_config
    try:
        return _parse_file(settings, path.parent)
    except ValueError as error:
        raise ValueError(f"sweep file {source}: {error}") from None


def _parse_file(settings: Settings, folder: Path) -> _Request:
    for key in settings:
        if key not in _FILE_KEYS:
            raise ValueError(f"{unknown('key', key, _FILE_KEYS)}. Training settings go under [set]")
    variants = {}
    for name, table in (_table("variants", settings.get("variants", {})) or {"": {}}).items():
        changes = _flat(f"variant {brief(name)}", table)
        if "seed" in changes:
            raise ValueError(f"variant {brief(name)} sets a seed: use `seeds`, which all share")
        variants[name] = _base(changes.pop("base", settings.get("base")), folder), changes
    shared, grid = (_flat(key, settings.get(key, {})) for key in ("set", "grid"))
    return _Request(settings.get("seeds", DEFAULT_SEEDS), shared, grid, variants)


def _base(base: object, folder: Path) -> AnyPath:
    if not isinstance(base, str) or not base:
        given = "it is missing" if base is None else f"not {brief(base)}"
        raise ValueError(f'`base` must name a training config, such as "quick": {given}')
    is_name = base in preset_names() or (base.isidentifier() and not (folder / base).exists())
    return base if is_name else folder / base


def _table(what: str, table: object) -> Settings:
    if not isinstance(table, Mapping) or not all(isinstance(key, str) for key in table):
        raise ValueError(f"{what} must be a table with names as keys, not {brief(table)}")
    return dict(table)


def _flat(what: str, table: object) -> Settings:
    """TOML nests `rules.x`. Flat, it changes that rule and keeps the base's others."""
    settings = _table(what, table)
    if isinstance(rules := settings.get("rules"), Mapping):
        del settings["rules"]
        settings |= {f"rules.{key}": value for key, value in rules.items()}
    return settings


def _bounded_list(values: object) -> list[object]:
    """The values of a list, range or array, or none if it is something else."""
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        return []
    listed = list(itertools.islice(values, MAX_RUNS + 1))
    if len(listed) > MAX_RUNS:
        raise ValueError(f"{brief(values)} is too long: the limit is {MAX_RUNS:,} runs")
    return [value.tolist() if hasattr(value, "tolist") else value for value in listed]


def _seeds(seeds: object, first: object) -> list[int]:
    if as_integer(seeds) is not None:
        start = 0 if first is None else check_integer("seed", first, 0, _MAX_SEED - MAX_RUNS)
        return list(range(start, start + check_integer("a count of seeds", seeds, 1, MAX_RUNS)))
    listed = [check_integer("each seed", seed, 0, _MAX_SEED) for seed in _bounded_list(seeds)]
    if not listed:
        raise ValueError(f"seeds must be a count or a list of seeds, not {brief(seeds)}")
    if first is not None:
        raise ValueError("`seed` is where a count of seeds starts, so it cannot go with a list")
    seed, times = collections.Counter(listed).most_common(1)[0]
    if times > 1:
        raise ValueError(f"seed {seed} is listed more than once")
    return listed


def _expand(
    request: _Request, grid: Mapping[str, list[object]], fixed: Settings
) -> dict[str, RunConfig]:
    configs: dict[str, RunConfig] = {}
    names: dict[str, str] = {}  # by the config's text
    for variant, (base, changes) in request.variants.items():
        if both := sorted(changes.keys() & grid.keys()):
            raise ValueError(f"variant {brief(variant)} sets {brief(both[0])}, which is varied")
        for values in itertools.product(*grid.values()):
            point = dict(zip(grid, values, strict=True))
            words = (f"{k}={v if isinstance(v, str) else _as_json(v)}" for k, v in point.items())
            name = " ".join([variant, *words]).strip() or Path(base).stem
            config = _load(name, base, request.shared | changes | point | fixed)
            if name in configs:
                raise ValueError(f"{brief(name)} is in the sweep twice")
            if (other := names.setdefault(config.to_toml(), name)) != name:
                raise ValueError(f"{brief(other)} and {brief(name)} have the same settings")
            configs[name] = config
    return configs


def _load(name: str, base: AnyPath, settings: Settings) -> RunConfig:
    try:
        config = load_config(base, settings)
    except ValueError as error:
        if name == Path(base).stem:
            raise
        raise ValueError(f"variant {brief(name)}: {error}") from None
    # Left to choose, torch would take every core for each run.
    return config.model_copy(update={"seed": 0, "threads": config.threads or 1})

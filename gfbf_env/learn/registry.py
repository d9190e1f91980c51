"""The algorithms that a config can name. Each is imported only when it is used."""

import pkgutil
from typing import NamedTuple

from gfbf_env.learn.common.config import RunConfig
from gfbf_env.learn.common.hooks import NO_HOOKS, Hooks
from gfbf_env.learn.common.trainer import Trainer


class Algorithm(NamedTuple):
    """Where an algorithm's parts are, each as "module:name"."""

    config: str  # a subclass of RunConfig, which must import without torch
    trainer: str  # called with that config, it gives a Trainer
    open_trainer: str | None = None  # the same, called with the config and a user's Hooks


def _in_folder(folder: str, config: str, *trainers: str) -> Algorithm:
    return Algorithm(
        *(f"{__package__}.{folder}.{part}" for part in (f"config:{config}", *trainers))
    )


ALGORITHMS = {
    "ppo": _in_folder("ppo", "PPOConfig", "stages:make_trainer", "open_trainer:OpenTrainer"),
    "maskable_ppo": _in_folder("maskable_ppo", "MaskablePPOConfig", "trainer:MaskablePPOTrainer"),
    "descent": _in_folder("descent", "DescentConfig", "trainer:DescentTrainer"),
    "qpg": _in_folder("qpg", "QPGConfig", "trainer:QPGTrainer"),
    "tabular": _in_folder("tabular", "TabularConfig", "trainer:TabularTrainer"),
    "tree": _in_folder("tree", "TreeConfig", "trainer:TreeTrainer"),
}
DEFAULT_ALGORITHM = "ppo"


def config_class(algorithm: str) -> type[RunConfig]:
    return pkgutil.resolve_name(ALGORITHMS[algorithm].config)


def make_trainer(config: RunConfig, hooks: Hooks = NO_HOOKS) -> Trainer:
    algorithm = ALGORITHMS[config.algorithm]
    if not hooks.for_trainer():
        return pkgutil.resolve_name(algorithm.trainer)(config)
    if algorithm.open_trainer is None:
        able = " or ".join(repr(name) for name, each in ALGORITHMS.items() if each.open_trainer)
        raise ValueError(
            f"{hooks.for_trainer()[0]} needs algorithm = {able}, not {config.algorithm!r}"
        )
    return pkgutil.resolve_name(algorithm.open_trainer)(config, hooks)

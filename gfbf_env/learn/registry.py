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
    takes_hooks: bool = False  # whether a user's Hooks may be its second argument


def _in_folder(folder: str, config: str, trainer: str, takes_hooks: bool = False) -> Algorithm:
    package = f"{__package__}.{folder}"
    return Algorithm(f"{package}.config:{config}", f"{package}.{trainer}", takes_hooks)


ALGORITHMS = {
    "ppo": _in_folder("ppo", "PPOConfig", "stages:make_trainer", takes_hooks=True),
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
    if not algorithm.takes_hooks:
        able = " or ".join(repr(name) for name, each in ALGORITHMS.items() if each.takes_hooks)
        raise ValueError(
            f"{hooks.for_trainer()[0]} needs algorithm = {able}, not {config.algorithm!r}"
        )
    return pkgutil.resolve_name(algorithm.trainer)(config, hooks)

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


def _in_folder(folder: str, config: str, trainer: str) -> Algorithm:
    package = f"{__package__}.{folder}"
    return Algorithm(f"{package}.config:{config}", f"{package}.{trainer}")


ALGORITHMS = {
    "ppo": _in_folder("ppo", "PPOConfig", "stages:make_trainer"),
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
    """Only the default algorithm takes the hooks that change what is learned."""
    make = pkgutil.resolve_name(ALGORITHMS[config.algorithm].trainer)
    if config.algorithm == DEFAULT_ALGORITHM:
        return make(config, hooks)
    for name, hook in hooks._asdict().items():
        if hook is not None and name != "callback":
            raise ValueError(f"{name} needs algorithm = 'ppo', not {config.algorithm!r}")
    return make(config)

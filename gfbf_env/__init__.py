"""Good Face Bad Face as a reinforcement-learning environment.

The names in `__all__` are the public interface. The modules behind them may change.
"""

import importlib
from typing import TYPE_CHECKING, Any

import pettingzoo

from gfbf_env.cards import Action
from gfbf_env.rules import Rules
from gfbf_env.version import ENV_VERSION, __version__

if TYPE_CHECKING:
    from gfbf_env.arena.evaluation import Evaluation, evaluate
    from gfbf_env.bots.loading import load_bot
    from gfbf_env.bots.protocol import Bot, BotError
    from gfbf_env.engine.layout import decode_observation, observation_layout
    from gfbf_env.envs.aec import env, raw_env
    from gfbf_env.envs.batch import BatchEnv, BatchStep
    from gfbf_env.learn.api import TrainingRun, export_bot, train
    from gfbf_env.speed.report import measure_speed

__all__ = [
    "Action",
    "BatchEnv",
    "BatchStep",
    "Bot",
    "BotError",
    "Evaluation",
    "Rules",
    "TrainingRun",
    "__version__",
    "decode_observation",
    "env",
    "evaluate",
    "export_bot",
    "load_bot",
    "measure_speed",
    "observation_layout",
    "raw_env",
    "train",
]

# Each is imported on first use, so that a program pays only for what it touches.
_HOMES = {
    "arena.evaluation": ("Evaluation", "evaluate"),
    "bots.loading": ("load_bot",),
    "bots.protocol": ("Bot", "BotError"),
    "engine.layout": ("decode_observation", "observation_layout"),
    "envs.aec": ("env", "raw_env"),
    "envs.batch": ("BatchEnv", "BatchStep"),
    "learn.api": ("TrainingRun", "export_bot", "train"),
    "speed.report": ("measure_speed",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(importlib.import_module(f"gfbf_env.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'gfbf_env' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)


if f"gfbf/{ENV_VERSION}" not in pettingzoo.aec_registry:
    pettingzoo.register("aec", f"gfbf/{ENV_VERSION}", entry_point="gfbf_env:env")

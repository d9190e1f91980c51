"""Good Face Bad Face as a reinforcement-learning environment.

The names in `__all__` are the public interface. The modules behind them may change.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

import gymnasium
import pettingzoo

from gfbf_env.cards import Action
from gfbf_env.rules import Rules
from gfbf_env.support.version import ENV_VERSION, __version__

if TYPE_CHECKING:
    from gfbf_env.adapters.openspiel.bridges import from_openspiel, to_openspiel
    from gfbf_env.adapters.openspiel.registration import register_openspiel
    from gfbf_env.adapters.sb3 import SB3VecEnv
    from gfbf_env.adapters.textarena import TextEnv
    from gfbf_env.arena.evaluation import Evaluation, evaluate
    from gfbf_env.arena.scorecard_result import Scorecard
    from gfbf_env.arena.scorecards import benchmark
    from gfbf_env.arena.tournament_result import Tournament
    from gfbf_env.arena.tournaments import tournament
    from gfbf_env.bots.loading import load_bot, mixture
    from gfbf_env.bots.protocol import Bot, BotError, LoadedBot
    from gfbf_env.bots.text.api import text_bot
    from gfbf_env.engine.layout import decode_observation, observation_layout
    from gfbf_env.envs.aec import env, raw_env
    from gfbf_env.envs.batch import BatchEnv, BatchStep
    from gfbf_env.exploitability.api import Exploitability, exploit
    from gfbf_env.learn.api import TrainingRun, export_bot, train
    from gfbf_env.records.record import GameRecord, load_record
    from gfbf_env.rollouts.collector import Collector
    from gfbf_env.rollouts.rollout import Rollout
    from gfbf_env.solver.solution import Solution, solve
    from gfbf_env.speed.report import measure_speed
    from gfbf_env.sweeps.api import Sweep, sweep
    from gfbf_env.ui.api import play, replay, watch

__all__ = [
    "Action",
    "BatchEnv",
    "BatchStep",
    "Bot",
    "BotError",
    "Collector",
    "Evaluation",
    "Exploitability",
    "GameRecord",
    "LoadedBot",
    "Rollout",
    "Rules",
    "SB3VecEnv",
    "Scorecard",
    "Solution",
    "Sweep",
    "TextEnv",
    "Tournament",
    "TrainingRun",
    "__version__",
    "benchmark",
    "decode_observation",
    "env",
    "evaluate",
    "exploit",
    "export_bot",
    "from_openspiel",
    "load_bot",
    "load_record",
    "measure_speed",
    "mixture",
    "observation_layout",
    "play",
    "raw_env",
    "register_openspiel",
    "replay",
    "solve",
    "sweep",
    "text_bot",
    "to_openspiel",
    "tournament",
    "train",
    "watch",
]

# Each is imported on first use, so that a program pays only for what it touches.
_HOMES = {
    "adapters.openspiel.bridges": ("from_openspiel", "to_openspiel"),
    "adapters.openspiel.registration": ("register_openspiel",),
    "adapters.sb3": ("SB3VecEnv",),
    "adapters.textarena": ("TextEnv",),
    "arena.evaluation": ("Evaluation", "evaluate"),
    "arena.scorecard_result": ("Scorecard",),
    "arena.scorecards": ("benchmark",),
    "solver.solution": ("Solution", "solve"),
    "arena.tournament_result": ("Tournament",),
    "arena.tournaments": ("tournament",),
    "bots.loading": ("load_bot", "mixture"),
    "bots.protocol": ("Bot", "BotError", "LoadedBot"),
    "bots.text.api": ("text_bot",),
    "engine.layout": ("decode_observation", "observation_layout"),
    "envs.aec": ("env", "raw_env"),
    "envs.batch": ("BatchEnv", "BatchStep"),
    "records.record": ("GameRecord", "load_record"),
    "exploitability.api": ("Exploitability", "exploit"),
    "learn.api": ("TrainingRun", "export_bot", "train"),
    "rollouts.collector": ("Collector",),
    "rollouts.rollout": ("Rollout",),
    "sweeps.api": ("Sweep", "sweep"),
    "speed.report": ("measure_speed",),
    "ui.api": ("play", "replay", "watch"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(importlib.import_module(f"gfbf_env.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'gfbf_env' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)


# Playing a bot should tell nobody. onnxruntime reads this when it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if f"gfbf/{ENV_VERSION}" not in pettingzoo.aec_registry:
    pettingzoo.register("aec", f"gfbf/{ENV_VERSION}", entry_point="gfbf_env:env")
if "gfbf/SingleAgent-v0" not in gymnasium.registry:
    gymnasium.register(
        "gfbf/SingleAgent-v0",
        entry_point="gfbf_env.adapters.single_agent:SingleAgentEnv",
        vector_entry_point="gfbf_env.adapters.vector:SingleAgentVectorEnv",
    )

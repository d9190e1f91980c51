"""Good Face Bad Face as a reinforcement-learning environment.

The names in `__all__` are the public interface. The modules behind them may change.
"""

import ast
import importlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium
import pettingzoo

from gfbf_env.support.version import ENV_VERSION

# The public names are those imported `as` themselves, which is how type checkers know an export.
if TYPE_CHECKING:
    from gfbf_env.adapters.openspiel.bridges import from_openspiel as from_openspiel
    from gfbf_env.adapters.openspiel.bridges import register_openspiel as register_openspiel
    from gfbf_env.adapters.openspiel.bridges import to_openspiel as to_openspiel
    from gfbf_env.adapters.sb3 import SB3VecEnv as SB3VecEnv
    from gfbf_env.adapters.textarena import TextEnv as TextEnv
    from gfbf_env.arena.comparison import Comparison as Comparison
    from gfbf_env.arena.comparison import compare as compare
    from gfbf_env.arena.evaluation import Evaluation as Evaluation
    from gfbf_env.arena.evaluation import evaluate as evaluate
    from gfbf_env.arena.scorecard_result import Scorecard as Scorecard
    from gfbf_env.arena.scorecards import benchmark as benchmark
    from gfbf_env.arena.tournament_result import Tournament as Tournament
    from gfbf_env.arena.tournaments import tournament as tournament
    from gfbf_env.bots.loading import load_bot as load_bot
    from gfbf_env.bots.loading import mixture as mixture
    from gfbf_env.bots.protocol import Bot as Bot
    from gfbf_env.bots.protocol import BotError as BotError
    from gfbf_env.bots.protocol import LoadedBot as LoadedBot
    from gfbf_env.bots.text.api import text_bot as text_bot
    from gfbf_env.cards import Action as Action
    from gfbf_env.engine.layout import decode_observation as decode_observation
    from gfbf_env.engine.layout import observation_layout as observation_layout
    from gfbf_env.envs.aec import env as env
    from gfbf_env.envs.aec import raw_env as raw_env
    from gfbf_env.envs.batch import BatchEnv as BatchEnv
    from gfbf_env.envs.batch import BatchStep as BatchStep
    from gfbf_env.exploitability.api import Exploitability as Exploitability
    from gfbf_env.exploitability.api import exploit as exploit
    from gfbf_env.learn.api import TrainingRun as TrainingRun
    from gfbf_env.learn.api import export_bot as export_bot
    from gfbf_env.learn.api import train as train
    from gfbf_env.records.record import GameRecord as GameRecord
    from gfbf_env.records.record import load_record as load_record
    from gfbf_env.rollouts.collector import Collector as Collector
    from gfbf_env.rollouts.rollout import Rollout as Rollout
    from gfbf_env.rollouts.whole_games import PlayedGames as PlayedGames
    from gfbf_env.rollouts.whole_games import play_games as play_games
    from gfbf_env.rules import Rules as Rules
    from gfbf_env.solver.solution import Solution as Solution
    from gfbf_env.solver.solution import solve as solve
    from gfbf_env.speed.report import measure_speed as measure_speed
    from gfbf_env.support.version import __version__ as __version__
    from gfbf_env.sweeps.api import Sweep as Sweep
    from gfbf_env.sweeps.api import sweep as sweep
    from gfbf_env.ui.api import play as play
    from gfbf_env.ui.api import replay as replay
    from gfbf_env.ui.api import watch as watch
else:
    # At run time each is imported on first use, so that a program pays only for what it touches.
    _HOMES = {
        node.names[0].name: node.module
        for node in ast.walk(ast.parse(Path(__file__).read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.names[0].asname
    }
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'gfbf_env' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
        return globals()[name]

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

"""The loop around any trainer: logs, checkpoints, a clean stop, and the exported bot."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from numbers import Real
from pathlib import Path

from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.learn import folders
from gfbf_env.learn.common.checkpoints import kept_bot, read_newest_checkpoint, write_checkpoint
from gfbf_env.learn.common.config import RunConfig
from gfbf_env.learn.common.hooks import NO_HOOKS, Callback, Hooks
from gfbf_env.learn.common.module_bot import ModuleBot
from gfbf_env.learn.common.threads import torch_threads
from gfbf_env.learn.common.trainer import Metrics, Trainer
from gfbf_env.learn.export.writer import write_bot
from gfbf_env.learn.metrics_log import MetricsLog
from gfbf_env.learn.monitoring import plot_curves, score_policy
from gfbf_env.learn.registry import make_trainer
from gfbf_env.support.checks import brief
from gfbf_env.support.files import AnyPath
from gfbf_env.support.memory import is_out_of_memory
from gfbf_env.support.progress import Progress


def run_training(
    config: RunConfig, folder: Path, progress: Progress | None, hooks: Hooks = NO_HOOKS
) -> Trainer:
    """Train to the end, from the folder's newest checkpoint if it has one."""
    with torch_threads(config.threads):
        trainer = make_trainer(config, hooks)
        _restore(trainer, folder)
        folders.write_run_config(folder, config)
        with MetricsLog(folder, trainer.moves) as logs, _stop_requests() as stops:
            saved_at = time.monotonic()
            while trainer.moves < config.moves and not stops:
                before = trainer.moves
                metrics = _update(trainer, config)
                every = config.keep_every
                if keep := bool(every and before // every < trainer.moves // every):
                    export_trainer(trainer, config, kept_bot(folder, trainer.moves))
                if hooks.callback:
                    _call_back(hooks.callback, trainer, config, metrics, folder)
                logs.add(trainer.moves, metrics)
                if keep or time.monotonic() - saved_at >= config.checkpoint_seconds:
                    logs.flush()
                    write_checkpoint(folder, trainer.moves, trainer.state_dict())
                    saved_at = time.monotonic()
                if progress:
                    progress(min(trainer.moves, config.moves), config.moves)
            logs.flush()
            write_checkpoint(folder, trainer.moves, trainer.state_dict())
    if stops:
        raise KeyboardInterrupt(
            f"Stopped at {trainer.moves:,} moves. Continue with --out {folder} --resume"
        )
    if config.scores:
        plot_curves(folder)
    return trainer


def _update(trainer: Trainer, config: RunConfig) -> Metrics:
    before, start = trainer.moves, time.perf_counter()
    metrics = trainer.update()
    metrics["speed/moves_per_second"] = (trainer.moves - before) / (time.perf_counter() - start)
    if before * config.scores // config.moves < trainer.moves * config.scores // config.moves:
        with torch_threads(1):  # its batches are too small to share
            metrics |= score_policy(trainer.policy(), config.rules, config.observation, config.seed)
    return metrics


def _call_back(
    callback: Callback, trainer: Trainer, config: RunConfig, metrics: Metrics, folder: Path
) -> None:
    bot = LoadedBot(ModuleBot(trainer.policy(), config.observation), "the policy", config.rules)
    try:
        callback(trainer.moves, metrics, bot)
        for name, value in metrics.items():
            if not (isinstance(name, str) and isinstance(value, Real)):
                raise ValueError(f"a metric is a number by name, not {brief({name: value})}")
    except Exception:
        write_checkpoint(folder, trainer.moves, trainer.state_dict())
        raise


def export_trainer(trainer: Trainer, config: RunConfig, path: AnyPath) -> None:
    training = {"config": config.to_dict(), "moves": trainer.moves}
    write_bot(trainer.policy(), path, config.rules, config.observation, training)


def export_run(folder: Path, path: AnyPath) -> None:
    """Export a run's newest checkpoint, on the CPU wherever it was trained."""
    config = folders.read_run_config(folder)
    trainer = make_trainer(config.model_copy(update={"device": "cpu"}))
    if not _restore(trainer, folder):
        raise ValueError(f"{folder} has no checkpoint yet")
    export_trainer(trainer, config, path)


def _restore(trainer: Trainer, folder: Path) -> bool:
    state = read_newest_checkpoint(folder)
    if state is None:
        return False
    try:
        trainer.load_state_dict(state)
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        if is_out_of_memory(error):
            raise
        reason = " ".join(str(error).split())[:200]
        raise ValueError(
            f"the checkpoint in {folder} does not fit its config, or the network and opponents "
            f"that train() was given: {reason}"
        ) from None
    return True


@contextlib.contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM, so that the update under way can finish and be saved."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(number)

    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)

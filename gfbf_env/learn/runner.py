"""The loop around any trainer: logs, checkpoints, a clean stop, and the exported bot."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import torch

from gfbf_env.bots.loading import BOT_FILE, load_bot
from gfbf_env.bots.onnx_file import open_model
from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.learn import folders, resuming
from gfbf_env.learn.common import checkpoints
from gfbf_env.learn.common.actors import DIVERGED
from gfbf_env.learn.common.config import RunConfig
from gfbf_env.learn.common.hooks import NO_HOOKS, Hooks
from gfbf_env.learn.common.module_bot import ModuleBot
from gfbf_env.learn.common.state import nested
from gfbf_env.learn.common.threads import torch_threads
from gfbf_env.learn.common.trainer import LearnedTable, Metrics, StateDict
from gfbf_env.learn.export.writer import bot_file
from gfbf_env.learn.metrics_log import MetricsLog
from gfbf_env.learn.monitoring import score_policy
from gfbf_env.learn.registry import make_trainer
from gfbf_env.support.files import AnyPath, write_atomically
from gfbf_env.support.progress import Progress


class NoBotError(ValueError):
    """A checkpoint is sound, and still gives no bot to export."""


class Run:
    """A trainer in its folder, from the newest checkpoint if there is one."""

    def __init__(self, config: RunConfig, folder: Path, hooks: Hooks = NO_HOOKS) -> None:
        self.config, self.folder, self._hooks = config, folder, hooks
        self.trainer = make_trainer(config, hooks)
        self.seconds = 0.0
        self._marks = resuming.hook_marks(hooks, config)
        self._first_weights = [each.clone() for each in self.trainer.policy().parameters()]
        self._saved_at = time.monotonic()

    def resume(self, same_hooks: bool) -> None:
        state = checkpoints.read_newest_checkpoint(self.folder)
        if state is None:
            return folders.refuse_trained_bots(self.folder)
        resuming.check_config(state, self.config, self.folder)
        if not same_hooks:
            resuming.check_hooks(state, self._marks, self.folder)
        return resuming.restore(self.trainer, state, self.config, self.folder)

    def train(self, progress: Progress | None) -> None:
        """Train to the end, and export the bot. Whatever fails, finished updates are saved."""
        config, trainer, start = self.config, self.trainer, time.monotonic()
        folders.write_run_config(self.folder, config)
        with MetricsLog(self.folder, trainer.moves) as logs, _stop_requests() as stops:
            while trainer.moves < config.moves and not stops:
                before, metrics = trainer.moves, self._update()
                try:
                    self._follow_update(before, metrics, logs)
                    if progress:
                        progress(min(trainer.moves, config.moves), config.moves)
                except BaseException:
                    self._close()
                    raise
            self.seconds = time.monotonic() - start
            logs.flush()
            self._close()
        if stops:
            raise KeyboardInterrupt(
                f"Stopped at {trainer.moves:,} moves. Continue with --out {self.folder} --resume"
            )

    def bot_file(self) -> bytes:
        config, moves = self.config, self.trainer.moves
        if not self._has_learned():
            raise NoBotError(
                f"after {moves:,} moves the network is still untrained, so it is not exported. "
                "It needs more moves, or larger updates"
            )
        training = {"config": config.to_dict(), "moves": moves}
        policy = self.trainer.policy()
        network = bot_file(policy, config.rules, config.observation, training, logits=True)
        return table.over_network(network) if (table := self._table()) else network

    def _table(self) -> LearnedTable | None:
        return getattr(self.trainer, "table", None)

    def _current_bot(self) -> LoadedBot:
        if self._table():
            return open_model(self.bot_file(), "the policy")
        bot = ModuleBot(self.trainer.policy(), self.config.observation)
        return LoadedBot(bot, "the policy", self.config.rules)

    def _update(self) -> Metrics:
        trainer = self.trainer
        # A user's code may fail half-way through, and leave a state that must not be saved.
        whole = self._checkpoint() if self._marks else None
        before, start = trainer.moves, time.perf_counter()
        try:
            metrics = trainer.update()
        except BaseException:
            if whole and before:
                checkpoints.write_checkpoint(self.folder, before, whole)
            raise
        for name, value in metrics.items():
            if not math.isfinite(value):
                raise ValueError(f"training diverged: {name} is {value}. Lower the learning rates")
        speed = (trainer.moves - before) / (time.perf_counter() - start)
        return metrics | {"speed/moves_per_second": speed}

    def _follow_update(self, before: int, metrics: Metrics, logs: MetricsLog) -> None:
        config, moves, every = self.config, self.trainer.moves, self.config.keep_every
        keep = bool(every and before // every < moves // every) and self._has_learned()
        try:
            if keep:
                write_atomically(checkpoints.kept_bot(self.folder, moves), self.bot_file())
            if before * config.scores // config.moves < moves * config.scores // config.moves:
                with torch_threads(1):  # its batches are too small to share
                    metrics |= score_policy(self._current_bot(), config.rules, config.seed)
            if self._hooks.callback:
                self._hooks.callback(moves, metrics, self._current_bot())
        finally:
            logs.add(moves, metrics)
        if keep or time.monotonic() - self._saved_at >= config.checkpoint_seconds:
            logs.flush()
            self._save()

    def _close(self) -> None:
        if self.trainer.moves:
            self._save()
        if self.trainer.moves >= self.config.moves:
            data, file = self.bot_file(), self.folder / BOT_FILE
            if file.exists() and file.read_bytes() != data:
                (self.folder / folders.SCORE_FILE).unlink(missing_ok=True)
                folders.set_aside(file)
            write_atomically(file, data)

    def _save(self) -> None:
        checkpoints.write_checkpoint(self.folder, self.trainer.moves, self._checkpoint())
        self._saved_at = time.monotonic()

    def _checkpoint(self) -> StateDict:
        if any(each.isnan().any() for each in self.trainer.policy().parameters()):
            raise ValueError(DIVERGED)
        return resuming.checkpoint_of(self.trainer, self.config, self._marks)

    def _has_learned(self) -> bool:
        """Some algorithms begin with a stage that leaves the network as it was."""
        if self._hooks.network is not None or self._hooks.start_from is not None or self._table():
            return True
        return not all(map(torch.equal, self.trainer.policy().parameters(), self._first_weights))


def export_run(folder: Path, path: AnyPath) -> None:
    """Export a run's newest checkpoint, on the CPU wherever it was trained."""
    folders.read_run_config(folder)  # which refuses a folder that is no run
    state = checkpoints.read_newest_checkpoint(folder)
    if state is None:
        raise ValueError(f"{folder} has no checkpoint yet")
    try:
        data = _rebuilt_bot(folder, state)
    except NoBotError:  # a finished run has it already
        file = folder / BOT_FILE
        if not file.exists() or load_bot(file).metadata["training"]["moves"] != state["moves"]:
            raise
        data = file.read_bytes()
    write_atomically(path, data)


def _rebuilt_bot(folder: Path, state: StateDict) -> bytes:
    if nested(state, "hooks").keys() & {"network", "start_from", checkpoints.UNRECORDED_HOOKS}:
        raise NoBotError(
            f"only train() can rebuild the network that the run in {folder} was given. Resume it "
            f"there for its {BOT_FILE}, or use keep_every for bots along the way"
        )
    config = resuming.saved_config(state, folder)
    run = Run(config.model_copy(update={"device": "cpu"}), folder)
    resuming.restore(run.trainer, state, config, folder)
    run.config = config
    return run.bot_file()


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

"""A run's metrics, written for TensorBoard and as CSV."""

import contextlib
import csv
import io
from collections.abc import Iterable, Sequence
from numbers import Real
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from gfbf_env.arena.reports.documents import inert
from gfbf_env.learn import folders
from gfbf_env.learn.common.trainer import Metrics
from gfbf_env.support.checks import brief
from gfbf_env.support.files import write_atomically

_HEADER = ("moves", "name", "value")


class MetricsLog(contextlib.AbstractContextManager["MetricsLog"]):
    """It goes on after `moves`, and drops what an interrupted run logged later than that."""

    def __init__(self, run: Path, moves: int) -> None:
        self._path = run / folders.METRICS_FILE
        rows = self._rows()
        if rows and not moves:  # no checkpoint is left of the run that logged them
            folders.set_aside(self._path)
        kept = [row for row in rows if int(row[0]) <= moves]
        write_atomically(self._path, _as_csv([_HEADER, *kept]))
        self._events = SummaryWriter(str(run / folders.LOG_FOLDER), purge_step=moves + 1)

    def add(self, moves: int, metrics: Metrics) -> None:
        """A callback may have added anything. What is sound is logged, before the rest is named."""
        named = {name: value for name, value in metrics.items() if isinstance(name, str)}
        sound = {name: float(value) for name, value in named.items() if isinstance(value, Real)}
        with self._path.open("ab") as file:
            file.write(_as_csv((moves, inert(name), value) for name, value in sound.items()))
        for name, value in sound.items():
            self._events.add_scalar(name, value, moves)
        if others := {name: value for name, value in metrics.items() if name not in sound}:
            raise ValueError(f"a metric is a number by name, not {brief(others)}")

    def flush(self) -> None:
        self._events.flush()

    def __exit__(self, *_: object) -> None:
        self._events.close()

    def _rows(self) -> list[list[str]]:
        if not self._path.exists():
            return []
        with self._path.open(encoding="utf-8", errors="replace", newline="") as file:
            whole = [row for row in csv.reader(file) if len(row) == len(_HEADER)]
        return [row for row in whole if row[0].isdecimal()]


def _as_csv(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()

"""A result's table, fitted to the terminal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType
from rich.table import Column, Table

from gfbf_env.support.checks import printable

if TYPE_CHECKING:
    from gfbf_env.arena.reports.documents import ReportTable

_GAP = 3  # between columns


class FittedTable:
    """A table, split into several if it is too wide, so that no number is cut."""

    def __init__(self, table: "ReportTable") -> None:
        self._table = table

    def __rich_console__(self, _: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        report = self._table

        def shown_as(text: str) -> str:
            """Spelt out before it is measured, so that the columns stay in line."""
            encoding = options.encoding
            return printable(text).encode(encoding, "backslashreplace").decode(encoding)

        header, *rows = lines = [list(map(shown_as, row)) for row in (report.header, *report.rows)]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        names = min(widths[0], options.max_width // 3)
        fitting = max(1, (options.max_width - names) // (max(widths[1:]) + _GAP))
        yield ""
        yield printable(f"{report.title}. {report.note}")
        for start in range(1, len(header), fitting):
            shown = slice(start, start + fitting)
            first = Column(header[0], max_width=names, overflow="fold")
            others = [Column(name, justify="right", overflow="fold") for name in header[shown]]
            table = Table(first, *others, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for row in rows:
                table.add_row(row[0], *row[shown])
            yield ""
            yield table

"""Tables, and the files that hold them. Whatever a bot's name holds, it stays text."""

import csv
import html
import io
import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from gfbf_env.support.checks import printable
from gfbf_env.support.version import ENV_VERSION, __version__

VERSIONS = f"{ENV_VERSION}, gfbf_env {__version__}"
STAMP_COLUMNS = ("rules_id", "env_version", "package_version", "seed")

_FORMULA_STARTS = ("=", "+", "-", "@")
GAIN, LOSS = "#3b82c4", "#e0803a"  # told apart with any colour vision
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h2 { margin: 2.2rem 0 0.2rem; font-size: 1.2rem; }
p { margin: 0.2rem 0 0.8rem; color: #4a5568; }
div { overflow-x: auto; margin-bottom: 0.8rem; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.25rem 0.8rem; text-align: right; border-bottom: 1px solid #dde2ea;
         white-space: nowrap; }
tr > :first-child { text-align: left; white-space: normal; min-width: 8rem; }
svg text { font: 13px system-ui, sans-serif; fill: #1c2330; dominant-baseline: central; }
svg text.small { font-size: 10.5px; }
"""


class ReportTable(NamedTuple):
    """A table for people, with its first column naming the rows. Nothing in it is escaped yet."""

    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    shades: Sequence[Sequence[float]] = ()  # for a heat map: -1 to 1, for each cell but the first


def span(interval: Sequence[float]) -> str:
    return f"{interval[0]:+.3f} to {interval[1]:+.3f}"


def stamp(rules_id: str, seed: int) -> list[str | int]:
    """The values of STAMP_COLUMNS."""
    return [rules_id, ENV_VERSION, __version__, seed]


def label_columns(
    bot_versions: Mapping[str, str], other_rules: Mapping[str, str] | None, **names: str
) -> dict[str, str]:
    """Each named bot's version and own rules, by CSV column. One that no row needs is left out."""
    labels = {"version": bot_versions or None, "made_for": other_rules}
    return {
        f"{column}_{label}": values.get(name, "")
        for label, values in labels.items()
        if values is not None
        for column, name in names.items()
    }


def to_json(data: Mapping[str, object]) -> str:
    return json.dumps(data, indent=2, allow_nan=False) + "\n"


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([inert(cell) for cell in row] for row in (header, *rows))
    return text.getvalue()


def inert(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, even in quotes."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def escape(text: str) -> str:
    return html.escape(printable(text))


def html_table(table: ReportTable, *plots: str) -> str:
    """A section of a page. `plots` are HTML already."""

    def cell(text: str, shade: float) -> str:
        colour = f"{GAIN if shade > 0 else LOSS}{round(190 * abs(shade)):02x}"
        return f'<td style="background: {colour}">{escape(text)}</td>'

    rows = ["".join(f"<th>{escape(text)}</th>" for text in table.header)]
    for texts, shades in zip(table.rows, table.shades or itertools.repeat(()), strict=False):
        rows.append("".join(map(cell, texts, itertools.chain([0], shades, itertools.repeat(0)))))
    lines = "".join(f"<tr>{row}</tr>\n" for row in rows)
    blocks = "".join(f"<div>{each}</div>\n" for each in (f"<table>\n{lines}</table>", *plots))
    return f"<h2>{escape(table.title)}</h2>\n<p>{escape(table.note)}</p>\n{blocks}"


def html_page(title: str, summary: str, sections: Iterable[str]) -> str:
    """A page that needs no other file, and that forbids itself scripts and requests."""
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n"
        f"<h1>{escape(title)}</h1>\n<p>{escape(summary)}</p>\n{''.join(sections)}</body>\n</html>\n"
    )

"""A tournament, for people and for spreadsheets."""

import itertools
import shlex
from pathlib import Path

import numpy as np

from gfbf_env.arena.reports import documents
from gfbf_env.arena.reports.documents import STAMP_COLUMNS, VERSIONS, ReportTable
from gfbf_env.arena.reports.plots import bar_plot
from gfbf_env.arena.text_usage import describe_usage
from gfbf_env.arena.tournament_result import Tournament, failed_game_file
from gfbf_env.bots.other_rules import describe_other_rules

FILES = ("tournament.json", "matrix.csv", "ratings.csv", "report.html")


def render(result: Tournament) -> dict[str, str]:
    texts = documents.to_json(result.to_dict()), _matrix_csv(result), _ratings_csv(result)
    return dict(zip(FILES, (*texts, _page(result)), strict=True))


def summary(result: Tournament) -> str:
    versions = result.bot_versions.items()
    champions = "".join(f"; {name} is {version}" for name, version in versions if name != version)
    notes = [*describe_other_rules(result.other_rules), *describe_usage(result.text_usage)]
    usage = "".join(f". {line}" for line in notes)
    return (
        f"{result.rules.num_players} players, {result.games:,} games a pairing, "
        f"{result.total_games:,} in all; rules {result.rules.id}, seed {result.seed}, {VERSIONS}"
        f"{champions}{usage}"
    )


def describe_dropped(result: Tournament, folder: Path = Path()) -> list[str]:
    """For each bot: why, and how to see the game that it stopped, which is in `folder`."""
    lines = {name: f"Dropped {name}: {why.rstrip('.')}." for name, why in result.dropped.items()}
    for name, record in result.failed_games.items():
        file = shlex.quote(str(folder / failed_game_file(record)))
        lines[name] += f" To see the game: gfbf replay {file}"
    return list(lines.values())


def tables(result: Tournament) -> list[ReportTable]:
    return [_ratings_table(result), _matrix_table(result)]


def _ratings(result: Tournament) -> dict[str, dict[str, float]]:
    """From the best bot down, by the columns' names in CSV."""
    rows = {}
    for name in sorted(result.bots, key=lambda name: -result.ratings[name]):
        row = rows[name] = {"rating": result.ratings[name]}
        if result.nash_ratings and result.nash_weights:
            row.update(nash_rating=result.nash_ratings[name], nash_weight=result.nash_weights[name])
        if result.rating_intervals:
            row["low"], row["high"] = result.rating_intervals[name]
    return rows


def _ratings_table(result: Tournament) -> ReportTable:
    note = "Mean return at mixed tables. Par is 0."
    columns = {"Mean return": "{rating:+.3f}", "95% interval": "{low:+.3f} to {high:+.3f}"}
    if result.nash_ratings:
        note = (
            "Bradley-Terry is on the Elo scale. The Nash rating is the mean return against the "
            "mixture of these bots that none of them beats, so the best is 0."
        )
        columns = {"Bradley-Terry": "{rating:+.0f}", "95% interval": "{low:+.0f} to {high:+.0f}"}
        if not result.rating_intervals:
            del columns["95% interval"]
            note += " Matches that an earlier release saved give no intervals: use a new folder."
        columns |= {"Nash rating": "{nash_rating:+.3f}", "Nash weight": "{nash_weight:.1%}"}
    ranked = _ratings(result).items()
    rows = [[name, *(cell.format(**row) for cell in columns.values())] for name, row in ranked]
    return ReportTable("Ratings", note, ["Bot", *columns], rows)


def _matrix_table(result: Tournament) -> ReportTable:
    def cell(i: int, j: int) -> str:
        mean, (low, high) = result.matrix[i][j], result.intervals[i][j]
        return "" if i == j else f"{mean:+.3f} ({max(mean - low, high - mean):.3f})"

    numbers = range(len(result.bots))
    rows = [[f"{i + 1}. {result.bots[i]}", *(cell(i, j) for j in numbers)] for i in numbers]
    note = (
        f"Each row's mean return against {result.rules.num_players - 1} x the column's bot. "
        "In brackets, the 95% margin."
    )
    shades = np.divide(result.matrix, np.abs(result.matrix).max() or 1).tolist()
    return ReportTable("Cross-play", note, ["Bot", *(f"v {j + 1}" for j in numbers)], rows, shades)


def _matrix_csv(result: Tournament) -> str:
    stamp, rows = documents.stamp(result.rules.id, result.seed), []
    reasons = "; ".join(f"{name}: {why}" for name, why in result.dropped.items())
    dropped = [reasons] if reasons else []
    for (i, bot), (j, against) in itertools.permutations(enumerate(result.bots), 2):
        metrics = [result.matrix[i][j], *result.intervals[i][j], result.draw_rates[i][j]]
        versions = documents.label_columns(
            result.bot_versions, result.other_rules or None, bot=bot, against=against
        )
        rows.append([bot, against, result.games, *metrics, *stamp, *versions.values(), *dropped])
    header = ["bot", "against", "games", "mean_return", "low", "high", "draw_rate"]
    return documents.to_csv([*header, *STAMP_COLUMNS, *versions, *["dropped"] * len(dropped)], rows)


def _ratings_csv(result: Tournament) -> str:
    stamp, rows = documents.stamp(result.rules.id, result.seed), []
    for name, row in _ratings(result).items():
        version = documents.label_columns(result.bot_versions, result.other_rules or None, bot=name)
        rows.append([name, result.rating_method, *row.values(), *stamp, *version.values()])
    header = ["bot", "rating_method", *row, *STAMP_COLUMNS, *version]
    if result.dropped:
        blank = [""] * (len(header) - 1)
        rows = [[*each, ""] for each in rows]
        rows += [[name, *blank, why] for name, why in result.dropped.items()]
        header.append("dropped")
    return documents.to_csv(header, rows)


def _page(result: Tournament) -> str:
    (ratings, matrix), ranked = tables(result), _ratings(result)
    in_order = {name: result.ratings[name] for name in ranked}
    plots = [bar_plot(ratings.header[1], in_order, result.rating_intervals)]
    if result.nash_ratings:
        plots.append(bar_plot("Nash rating", {name: result.nash_ratings[name] for name in ranked}))
    digests = [[name, (digest or "none")[:16]] for name, digest in result.fingerprints.items()]
    played = ReportTable("What played", repr(result.rules), ["Bot", "Fingerprint"], digests)
    sections = [f"<p>{documents.escape(line)}</p>\n" for line in describe_dropped(result)]
    sections += [
        documents.html_table(ratings, *plots),
        *map(documents.html_table, (matrix, played)),
    ]
    return documents.html_page("Good Face Bad Face tournament", summary(result), sections)

"""A tournament, for people and for spreadsheets."""

import itertools

from gfbf_env.arena.reports import documents
from gfbf_env.arena.reports.documents import STAMP_COLUMNS, VERSIONS, ReportTable, span
from gfbf_env.arena.reports.plots import bar_plot, heat_map
from gfbf_env.arena.text_usage import describe_usage
from gfbf_env.arena.tournament_result import Tournament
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


def ratings_table(result: Tournament) -> ReportTable:
    rows = [[name, *_rating_cells(result, name)] for name in _ranked(result)]
    if result.rating_intervals:
        note = "Mean return at mixed tables. Par is 0."
        return ReportTable("Ratings", note, ["Bot", "Mean return", "95% interval"], rows)
    note = (
        "Bradley-Terry is on the Elo scale. The Nash rating is the mean return against the "
        "mixture of these bots that none of them beats, so the best is 0."
    )
    return ReportTable(
        "Ratings", note, ["Bot", "Bradley-Terry", "Nash rating", "Nash weight"], rows
    )


def matrix_table(result: Tournament) -> ReportTable:
    def cell(i: int, j: int) -> str:
        mean, (low, high) = result.matrix[i][j], result.intervals[i][j]
        return "" if i == j else f"{mean:+.3f} ({max(mean - low, high - mean):.3f})"

    numbers = range(len(result.bots))
    rows = [[f"{i + 1}. {result.bots[i]}", *(cell(i, j) for j in numbers)] for i in numbers]
    note = f"{_matrix_meaning(result)} In brackets, the 95% margin."
    return ReportTable("Cross-play", note, ["Bot", *(f"v {j + 1}" for j in numbers)], rows)


def _matrix_meaning(result: Tournament) -> str:
    others = result.rules.num_players - 1
    return f"Each row's mean return against {others} x the column's bot."


def _ranked(result: Tournament) -> list[str]:
    return sorted(result.bots, key=lambda name: -result.ratings[name])


def _rating_cells(result: Tournament, name: str) -> list[str]:
    rating, (first, second) = result.ratings[name], _rating_details(result, name)
    if result.rating_intervals:
        return [f"{rating:+.3f}", span((first, second))]
    return [f"{rating:+.0f}", f"{first:+.3f}", f"{second:.1%}"]


def _rating_details(result: Tournament, name: str) -> list[float]:
    """The interval's ends, or else the Nash rating and weight."""
    if result.rating_intervals:
        return result.rating_intervals[name]
    return [each[name] for each in (result.nash_ratings, result.nash_weights) if each]


def _matrix_csv(result: Tournament) -> str:
    stamp, rows = documents.stamp(result.rules.id, result.seed), []
    for (i, bot), (j, against) in itertools.permutations(enumerate(result.bots), 2):
        metrics = [result.matrix[i][j], *result.intervals[i][j], result.draw_rates[i][j]]
        versions = documents.label_columns(
            result.bot_versions, result.other_rules or None, bot=bot, against=against
        )
        rows.append([bot, against, result.games, *metrics, *stamp, *versions.values()])
    header = ["bot", "against", "games", "mean_return", "low", "high", "draw_rate"]
    return documents.to_csv([*header, *STAMP_COLUMNS, *versions], rows)


def _ratings_csv(result: Tournament) -> str:
    stamp = documents.stamp(result.rules.id, result.seed)
    details = ["low", "high"] if result.rating_intervals else ["nash_rating", "nash_weight"]
    rows = []
    for name in _ranked(result):
        rating = [result.rating_method, result.ratings[name], *_rating_details(result, name)]
        version = documents.label_columns(result.bot_versions, result.other_rules or None, bot=name)
        rows.append([name, *rating, *stamp, *version.values()])
    header = ["bot", "rating_method", "rating", *details]
    return documents.to_csv([*header, *STAMP_COLUMNS, *version], rows)


def _page(result: Tournament) -> str:
    ratings, ranked = ratings_table(result), _ranked(result)
    in_order = {name: result.ratings[name] for name in ranked}
    plots = [bar_plot(ratings.header[1], in_order, result.rating_intervals)]
    if result.nash_ratings:
        plots.append(bar_plot("Nash rating", {name: result.nash_ratings[name] for name in ranked}))
    note = f"{_matrix_meaning(result)} Below it, the 95% interval."
    cross_play = heat_map(result.bots, result.matrix, result.intervals)
    digests = [[name, (digest or "none")[:16]] for name, digest in result.fingerprints.items()]
    sections = [
        documents.html_table(ratings, *plots),
        documents.html_section("Cross-play", note, cross_play),
        documents.html_table(
            ReportTable("What played", repr(result.rules), ["Bot", "Fingerprint"], digests)
        ),
    ]
    return documents.html_page("Good Face Bad Face tournament", summary(result), sections)

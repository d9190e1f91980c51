"""A scorecard, for people and for spreadsheets."""

from collections.abc import Callable

from gfbf_env.arena.reports import documents
from gfbf_env.arena.reports.documents import STAMP_COLUMNS, VERSIONS, ReportTable, span
from gfbf_env.arena.reports.plots import bar_plot
from gfbf_env.arena.scorecard_result import Score, Scorecard, Section
from gfbf_env.arena.text_usage import describe_usage
from gfbf_env.bots.champion import with_version
from gfbf_env.bots.other_rules import describe_other_rules
from gfbf_env.solver.two_player.bracket import describe_bracket

FILES = ("scorecard.json", "scorecard.csv", "report.html")
_LONG_STACK = 5  # sizes from here up share a row


def render(card: Scorecard) -> dict[str, str]:
    texts = documents.to_json(card.to_dict()), _csv(card), _page(card)
    return dict(zip(FILES, texts, strict=True))


def summary(card: Scorecard) -> str:
    bot = with_version(card.bot, card.bot_versions)
    first = f"{bot}: population {card.population_version}, seed {card.seed}, {VERSIONS}"
    misplaced = [
        f"With {players} players, {line}"
        for players, section in card.by_players.items()
        for line in describe_other_rules(section.other_rules)
    ]
    return ". ".join([first, *misplaced, *describe_usage(card.text_usage)])


def tables(card: Scorecard) -> list[ReportTable]:
    return [_overview(card), _opponents(card), _habits(card)]


def _by_players(
    card: Scorecard, title: str, note: str, column: Callable[[Section], dict[str, str]]
) -> ReportTable:
    columns = [column(section) for section in card.by_players.values()]
    labels = dict.fromkeys(label for each in columns for label in each)
    rows = [[label, *(each.get(label, "-") for each in columns)] for label in labels]
    return ReportTable(
        title, note, ["", *(f"{players} players" for players in card.by_players)], rows
    )


def _overview(card: Scorecard) -> ReportTable:
    def column(section: Section) -> dict[str, str]:
        score, worst = section.population, section.opponents[section.worst_opponent]
        exact = section.exploitability
        return {
            "Mean return": f"{score.mean_return:+.3f}",
            "95% interval": span(score.interval),
            "Wins": f"{score.win_rate:.1%}",
            "Cut off": f"{score.draw_rate:.1%}",
            "Worst opponent": section.worst_opponent,
            "Return against it": f"{worst.mean_return:+.3f}",
            "Exploitability": "-" if exact is None else f"{exact:.4f}",
            **({"Bracket": describe_bracket(*section.bracket)} if section.bracket else {}),
            "Games a style": f"{section.games:,}",
            "Rules": section.rules.id,
        }

    first = next(iter(card.by_players.values()))  # the only one that can have two players
    note = f"No exact exploitability: {first.exploitability_note}."
    if first.exploitability is not None:
        note = (
            f"Exploitability is exact, with the deck open (rules {first.exploitability_rules_id})."
        )
    if first.bracket:
        note += " The bracket is the proven range of the exploitability under the rules played."
    return _by_players(card, "Against the population", f"Par is 0. {note}", column)


def _opponents(card: Scorecard) -> ReportTable:
    def column(section: Section) -> dict[str, str]:
        return {name: f"{score.mean_return:+.3f}" for name, score in section.opponents.items()}

    return _by_players(card, "By opponent", "Mean return against copies of each style.", column)


def _habits(card: Scorecard) -> ReportTable:
    def column(section: Section) -> dict[str, str]:
        habits = section.habits
        shares = {
            f"Stacks of {n}": habits.stack_sizes.get(str(n), 0) for n in range(1, _LONG_STACK)
        }
        long = [share for size, share in habits.stack_sizes.items() if int(size) >= _LONG_STACK]
        shares |= {f"Stacks of {_LONG_STACK}+": sum(long), "Bad on top": habits.bad_on_top or 0}
        flips = {f"Flips, Party {party}": share for party, share in habits.flip_by_party.items()}
        cells = {label: f"{share:.1%}" if habits.stacks else "-" for label, share in shares.items()}
        return cells | {label: f"{share:.1%}" for label, share in flips.items()}

    note = "Shares of the stacks that it sent, and of the offers that it was free to pass."
    return _by_players(card, "Habits", note, column)


def _scores(section: Section) -> dict[str, Score]:
    return {"population": section.population} | section.opponents


def _csv(card: Scorecard) -> str:
    header = ["bot", "players", "against", "games", "mean_return", "low", "high"]
    header += ["win_rate", "draw_rate", "population_version", *STAMP_COLUMNS]
    rows, misplaced = [], any(section.other_rules for section in card.by_players.values())
    for players, section in card.by_players.items():
        other_rules = section.other_rules if misplaced else None
        version = documents.label_columns(card.bot_versions, other_rules, bot=card.bot)
        stamp = [card.population_version, *documents.stamp(section.rules.id, card.seed)]
        for name, score in _scores(section).items():
            games = section.games * (1 if name in section.opponents else len(section.opponents))
            metrics = [score.mean_return, *score.interval, score.win_rate, score.draw_rate]
            rows.append([card.bot, players, name, games, *metrics, *stamp, *version.values()])
    return documents.to_csv([*header, *version], rows)


def _page(card: Scorecard) -> str:
    plots = []
    for players, section in card.by_players.items():
        means = {name: score.mean_return for name, score in _scores(section).items()}
        intervals = {name: score.interval for name, score in _scores(section).items()}
        plots.append(bar_plot(f"Mean return and 95% interval, {players} players", means, intervals))
    overview, opponents, habits = tables(card)
    sections = [documents.html_table(overview), documents.html_table(habits)]
    sections.append(documents.html_table(opponents, *plots))
    return documents.html_page("Good Face Bad Face scorecard", summary(card), sections)

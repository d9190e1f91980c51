"""A record as the page gets it: one position at a time, with only the cards that it asks for."""

from collections.abc import Callable
from itertools import islice

from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.envs.aec import GoodFaceBadFaceEnv
from gfbf_env.envs.replay import replay_envs
from gfbf_env.records.record import GameRecord
from gfbf_env.render.rules_summary import summarise_rules
from gfbf_env.support.checks import check_flag, check_integer
from gfbf_env.ui.advice import action_probabilities, only_chooses, speaker
from gfbf_env.ui.caveats import rules_caveat
from gfbf_env.ui.narration import Narrator
from gfbf_env.ui.web.games import LOG_LINES, Data, log_line, table

GetBot = Callable[[], LoadedBot]


def summary(record: GameRecord) -> Data:
    names = Narrator(record.rules, record.players, None).names
    return {"moves": len(record.moves), "names": names, "lesson": summarise_rules(record.rules)}


def frame(record: GameRecord, request: Data, get_bot: GetBot | None) -> Data:
    """The table after `move` moves, as `seat` sees it: by default, whoever is to act."""
    move = check_integer("move", request.get("move"), 0, len(record.moves))
    env = next(replay_envs(record, move))
    snapshot, seat = env.snapshot(), request.get("seat")
    if seat is None:
        seat = env.possible_agents.index(env.agent_selection)
    seat = check_integer("seat", seat, 0, record.rules.num_players - 1)
    viewer = None if check_flag("reveal", request.get("reveal", False)) else seat
    narrator, start = Narrator(record.rules, record.players, viewer), max(0, move - LOG_LINES)
    events = list(islice(narrator.events(record, start), move - start))
    return {
        "table": table(narrator.view(snapshot), narrator),
        "log": [log_line(event) for event in events if event.text],
        "last": log_line(events[-1]) if events else None,
    } | _policy_rows(record, move, env, narrator, get_bot)


def _policy_rows(
    record: GameRecord,
    move: int,
    env: GoodFaceBadFaceEnv,
    narrator: Narrator,
    get_bot: GetBot | None,
) -> Data:
    to_act = env.snapshot()["to_act"]
    if get_bot is None:
        return _no_odds("Choose a bot under Ask to see its odds for each move.")
    if to_act is None:
        return _no_odds("The game is over.")
    if narrator.viewer not in (None, to_act):
        return _no_odds("Another player is to move. Show all cards to see the odds.")
    try:
        bot = get_bot()
        chances = action_probabilities(bot, env)
    except ValueError as error:  # a bot that cannot play these rules must not hide the table
        return _no_odds(str(error))
    played = record.moves[move].action if move < len(record.moves) else None
    memory = "This bot gives no probabilities, so this is one choice." if only_chooses(bot) else ""
    return {
        # Sent with the odds, so that they can never stand under another bot's name.
        "heading": f"Odds of {speaker(bot, env)} for this move",
        "odds": [each._asdict() | {"played": each.action == played} for each in chances],
        "note": f"{rules_caveat(bot, record.rules)} {memory}".strip(),
    }


def _no_odds(reason: str) -> Data:
    return {"heading": "A bot's odds", "odds": [], "note": reason}

"""A record as the page gets it: one position at a time, with only the cards that it asks for."""

from itertools import islice

from gfbf_env.bots.champion import with_version
from gfbf_env.bots.protocol import LoadedBot, renamed
from gfbf_env.envs.aec import GoodFaceBadFaceEnv
from gfbf_env.envs.replay import replay_envs
from gfbf_env.records.record import GameRecord
from gfbf_env.render.rules_summary import teach_rules
from gfbf_env.support.checks import check_flag, check_integer
from gfbf_env.ui.advice import action_probabilities, describe_stacks, lacks_answer, only_chooses
from gfbf_env.ui.narration import Narrator, spell_out
from gfbf_env.ui.seating import rules_caveat
from gfbf_env.ui.session import versions_of
from gfbf_env.ui.web.games import LOG_LINES, Data, log_line, table


def summary(record: GameRecord) -> Data:
    names = Narrator(record.rules, record.players, None).names
    return {"moves": len(record.moves), "names": names, "lesson": teach_rules(record.rules)}


def frame(record: GameRecord, request: Data) -> Data:
    move, env, narrator = _position(record, request)
    start = max(0, move - LOG_LINES)
    events = list(islice(narrator.events(record, start), move - start))
    return {
        "table": table(narrator.view(env.snapshot()), narrator),
        "log": [log_line(event) for event in events if event.told],
        "last": log_line(events[-1]) if events else None,
    }


def odds(record: GameRecord, request: Data, bot: LoadedBot, label: str) -> Data:
    """The heading comes with the odds, so that they never stand under another name or version."""
    move, env, narrator = _position(record, request)
    now, version = env.snapshot(), versions_of([bot]).get(bot.name, label)
    if now["to_act"] is None:
        raise ValueError("The game is over.")
    if narrator.viewer not in (None, now["to_act"]):
        raise ValueError("Another player is to move. Tick All cards to see the odds.")
    notes, choice = [rules_caveat(renamed(bot, label), record.rules)], "this move"
    if record.bot_versions.get(bot.name, version) != version:
        notes.append(f"Another version of {label} played this game.")
    if now["phase"] == "building":
        choice = f"the card under {spell_out(now['stack'])}" if now["stack"] else "the top card"
    if lacks_answer(bot, env):
        notes.append("It has no answer here, so it plays at random.")
    elif only_chooses(bot):
        notes.append("This bot gives no probabilities, so this is one choice.")
    elif now["phase"] == "building":
        notes.append(describe_stacks(bot, env))
    played = record.moves[move].action if move < len(record.moves) else None
    chances = action_probabilities(bot, env)
    return {
        "heading": f"Odds of {with_version(label, {label: version})} for {choice}",
        "odds": [each._asdict() | {"played": each.action == played} for each in chances],
        "note": " ".join(filter(None, notes)),
    }


def _position(record: GameRecord, request: Data) -> tuple[int, GoodFaceBadFaceEnv, Narrator]:
    """The game after `move` moves, told to `seat`: by default, whoever is to act."""
    move = check_integer("move", request.get("move"), 0, len(record.moves))
    env, seat = next(replay_envs(record, move)), request.get("seat")
    if seat is None:
        seat = env.possible_agents.index(env.agent_selection)
    seat = check_integer("seat", seat, 0, record.rules.num_players - 1)
    viewer = None if check_flag("reveal", request.get("reveal", False)) else seat
    return move, env, Narrator(record.rules, record.players, viewer)

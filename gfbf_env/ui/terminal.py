"""Playing, watching and stepping through a game in a terminal."""

import sys
from collections.abc import Iterable, Iterator

from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.envs.aec import GoodFaceBadFaceEnv
from gfbf_env.envs.replay import replay_envs
from gfbf_env.records.record import GameRecord, snapshots
from gfbf_env.render.rules_summary import teach_rules
from gfbf_env.render.view import PlayerView, acting_seat
from gfbf_env.render.words import counted
from gfbf_env.support.checks import printable
from gfbf_env.ui.advice import describe_policy
from gfbf_env.ui.answers import question
from gfbf_env.ui.narration import Event, Narrator
from gfbf_env.ui.screen import Screen
from gfbf_env.ui.session import GameSession

_QUIT = (None, "q", "quit", "exit")
_STEP_KEYS = "[Enter] next  [b] back  [a number] go to that move  [e] end  [q] quit"


def play_in_terminal(session: GameSession, adviser: LoadedBot, screen: Screen) -> None:
    """Play until the game ends or the person leaves."""
    screen.say("Good Face Bad Face", "bold")
    _show_rules(session, screen)
    screen.say()
    while True:
        screen.tell(session.play_bots())
        screen.table(session.view)
        if session.over or not _take_turn(session, adviser, screen):
            return


def narrate(events: Iterable[Event], start: PlayerView, screen: Screen) -> None:
    """Tell a whole game, with the table before each round and at the end."""
    screen.table(start)
    for event in events:
        screen.tell([event])
        if event.after["round"] != event.before["round"] or event.after["to_act"] is None:
            screen.table(event.after)


def replay_in_terminal(record: GameRecord, narrator: Narrator, bot: LoadedBot | None) -> None:
    """Step through a game on request, or tell all of it if nobody is there to ask."""
    screen, total = Screen(narrator), len(record.moves)
    if sys.stdin.isatty() and sys.stdout.isatty():
        screen.say(_STEP_KEYS, "dim")
        move: int | None = 0
        while move is not None:
            _show_move(record, move, narrator, bot, screen)
            move = _next_move(move, total, screen)
        return
    events = _with_advice(record, narrator, bot, screen) if bot else narrator.events(record)
    narrate(events, narrator.view(next(snapshots(record))), screen)


def _with_advice(
    record: GameRecord, narrator: Narrator, bot: LoadedBot, screen: Screen
) -> Iterator[Event]:
    for event, env in zip(narrator.events(record), replay_envs(record), strict=False):
        _advise(env, narrator, bot, screen)
        yield event


def _show_rules(session: GameSession, screen: Screen) -> None:
    for card, line in teach_rules(session.narrator.rules):
        screen.say(f"{f'[{card.lower()}]' if card else ' - '} {line}")


def _keys(view: PlayerView) -> str:
    hand = view["hands"][acting_seat(view)].lower()
    if view["phase"] == "building":
        example = hand[-1] + " " + hand[0] if len(hand) > 1 else hand
        moves = f'Type its cards, such as "{example}".'
    elif view["phase"] == "keeping":
        moves = f'Type the card, such as "{hand[0]}".'
    elif view["must_flip"]:
        moves = "[f] flip"
    else:
        moves = f"[f] flip  [p] {'take back' if view['phase'] == 'returned' else 'pass'}"
    return f"{moves}  [h] hint  [?] rules  [q] quit"


def _take_turn(session: GameSession, adviser: LoadedBot, screen: Screen) -> bool:
    """Ask until the person moves. Returns False if they leave instead."""
    screen.say(question(session.view, session.narrator), "bold")
    screen.say(_keys(session.view), "dim")
    while (answer := screen.ask("> ")) not in _QUIT:
        try:
            if answer in ("?", "help", "rules"):
                _show_rules(session, screen)
                screen.say(_keys(session.view), "dim")
            elif answer in ("h", "hint"):
                screen.say(session.hint(adviser))
            else:
                screen.tell(session.answer(answer or ""))
                return True
        except ValueError as error:  # an adviser's fault must not end the game either
            screen.say(printable(str(error)))
    return False


def _show_move(
    record: GameRecord, move: int, narrator: Narrator, bot: LoadedBot | None, screen: Screen
) -> None:
    if move:
        screen.tell([next(narrator.events(record, move - 1))])
    env = next(replay_envs(record, move))
    screen.table(narrator.view(env.snapshot()))
    if bot:
        _advise(env, narrator, bot, screen)


def _advise(env: GoodFaceBadFaceEnv, narrator: Narrator, bot: LoadedBot, screen: Screen) -> None:
    seat = env.snapshot()["to_act"]
    # A bot's chances in another seat would hint at that seat's cards.
    if seat is not None and narrator.viewer in (None, seat):
        screen.say(f"    {describe_policy(bot, env)}", "dim")


def _next_move(move: int, total: int, screen: Screen) -> int | None:
    while (answer := screen.ask(f"move {move} of {total}> ")) not in _QUIT:
        if answer in ("", "n", "next"):
            return move + 1 if move < total else None
        if answer in ("b", "back"):
            return max(move - 1, 0)
        if answer in ("e", "end"):
            return total
        if answer and answer.isdecimal() and len(answer) < 10 and int(answer) <= total:
            return int(answer)
        screen.say(f"The game has {counted(total, 'move')}. {_STEP_KEYS}")
    return None

"""`play`, `watch` and `replay`."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Unpack

from gfbf_env.bots.loading import load_bot
from gfbf_env.bots.protocol import BotError, BotSource, LoadedBot
from gfbf_env.records.record import GameRecord, load_record
from gfbf_env.render.words import counted
from gfbf_env.rules import RuleOptions, Rules, resolve_rules
from gfbf_env.support.checks import brief, check_flag, check_integer, printable, require_extra
from gfbf_env.support.destinations import check_target
from gfbf_env.support.files import AnyPath, write_atomically
from gfbf_env.ui.narration import Narrator
from gfbf_env.ui.seating import Guest, fill_seats, read_once, table_options
from gfbf_env.ui.session import GameSession, choose_seed
from gfbf_env.ui.terminal import Screen, narrate, play_in_terminal, replay_in_terminal
from gfbf_env.ui.web.lobby import Lobby

DEFAULT_BOT = "champion"
LOOPBACK = "127.0.0.1"
_SHARED = ("bots", "seat", "seed", "pause", "save", "overwrite")


def play(
    bots: BotSource | Sequence[BotSource] = DEFAULT_BOT,
    *,
    seat: int = 0,
    hint: BotSource = DEFAULT_BOT,
    seed: int | None = None,
    pause: float = 0.6,
    save: AnyPath | None = None,
    overwrite: bool = False,
    web: bool = False,
    host: str = LOOPBACK,
    port: int | None = None,
    **rule_options: Unpack[RuleOptions],
) -> GameRecord | None:
    """Play against a bot, or a list of them, and return the game, finished or not.

    `hint` is the bot that gives advice. With `web`, serve the web table until interrupted instead.
    """
    *opponents, guide = read_once(bots, hint)
    options = table_options(rule_options, opponents) or table_options(rule_options, [guide])
    rules = resolve_rules(options, (*_SHARED, "hint", "web", "host", "port"))
    seat = check_integer("seat", seat, 0, rules.num_players - 1)
    opponents = fill_seats(opponents, rules.num_players - 1)
    *others, adviser = _load([*opponents, guide], rules)  # so a mistake shows before the page does
    if _wants_web(web, host, port):
        if save is not None:
            raise ValueError("--save is for the terminal: the web table has a Save button")
        options = rules.changes() if "rules" in options else options
        _serve(Lobby(options, opponents, guide, seat, seed), host, port)
        return None
    session = GameSession(rules, [*others[:seat], None, *others[seat:]], seat, choose_seed(seed))
    screen = Screen(session.narrator, pause)
    with _saving(session, save, overwrite, screen):
        play_in_terminal(session, adviser, screen)
    return session.record()


def watch(
    bots: BotSource | Sequence[BotSource] = DEFAULT_BOT,
    *,
    seat: int | None = None,
    seed: int | None = None,
    pause: float = 1.0,
    save: AnyPath | None = None,
    gif: AnyPath | None = None,
    overwrite: bool = False,
    **rule_options: Unpack[RuleOptions],
) -> GameRecord:
    """Print one game between bots, and return it. Every card is shown, or only what `seat` sees."""
    guests = read_once(bots)
    rules = resolve_rules(table_options(rule_options, guests), (*_SHARED, "gif"))
    seed, gif_path = choose_seed(seed), _gif_target(gif, overwrite, save)
    session = GameSession(rules, _load(fill_seats(guests, rules.num_players), rules), seat, seed)
    screen = Screen(session.narrator, pause, pausing=not gif_path)
    with _saving(session, save, overwrite, screen):
        screen.say(f"Seed {seed}, rules {rules.id}", "dim")
        narrate(session.play_bots(), session.view, screen)
    if gif_path:
        _write_gif(session.record(), gif_path, overwrite, screen)
    return session.record()


def replay(
    record: GameRecord | AnyPath,
    *,
    seat: int | None = None,
    bot: BotSource | None = None,
    gif: AnyPath | None = None,
    overwrite: bool = False,
    web: bool = False,
    host: str = LOOPBACK,
    port: int | None = None,
) -> GameRecord:
    """Check a record and show it: in the terminal, as a `gif`, or on the `web` table.

    Every card is shown, or only what `seat` sees. `bot` says what it would do at each move.
    """
    if not isinstance(record, GameRecord | str | os.PathLike):
        raise ValueError(f"replay takes a GameRecord or the path of one, not {brief(record)}")
    source, web = None if isinstance(record, GameRecord) else record, _wants_web(web, host, port)
    game = record if isinstance(record, GameRecord) else load_record(record)
    narrator = Narrator(game.rules, game.players, seat)
    gif_path = _gif_target(gif, overwrite, source)
    if gif_path and bot is not None and not web:
        raise ValueError("a GIF does not show a bot's choices: leave out --bot or --gif")
    guest = None if bot is None else read_once([bot])[0]
    adviser = load_bot(guest, rules=game.rules) if guest else None
    screen = Screen(narrator)
    screen.say(f"Checked: {counted(len(game.moves), 'move')}, rules {game.rules.id}")
    if gif_path:
        _write_gif(game, gif_path, overwrite, screen)
    if web:
        opponents, opening = [DEFAULT_BOT] * (len(game.players) - 1), (game, narrator.viewer, guest)
        _serve(Lobby(game.rules.changes(), opponents, DEFAULT_BOT, 0, None, opening), host, port)
    elif not gif_path:
        replay_in_terminal(game, adviser, screen)
    return game


def _load(bots: Sequence[Guest], rules: Rules) -> list[LoadedBot]:
    loaded = {bot: load_bot(bot, rules=rules) for bot in dict.fromkeys(bots)}
    return [loaded[bot] for bot in bots]


@contextlib.contextmanager
def _saving(
    session: GameSession, save: AnyPath | None, overwrite: bool, screen: Screen
) -> Iterator[None]:
    """Save the game however it stops. An error that leaves it unsaved carries it as `record`."""
    path = None if save is None else check_target(save, overwrite)
    try:
        yield
    except BotError as error:
        error.record = None if path else session.record()
        raise
    finally:
        if path:
            try:
                session.record().save(path, overwrite=overwrite)
            except (ValueError, OSError) as error:
                vars(error)["record"] = session.record()
                raise
            screen.say(f"\nSaved {printable(str(path))}")


def _write_gif(record: GameRecord, path: Path, overwrite: bool, screen: Screen) -> None:
    from gfbf_env.ui.gif import make_gif

    data = make_gif(record, screen.narrator)
    write_atomically(check_target(path, overwrite), data)
    screen.say(f"Saved {printable(str(path))} ({len(data) / 1000:,.0f} KB)")


def _serve(lobby: Lobby, host: str, port: int | None) -> None:
    from gfbf_env.ui.web.server import serve

    serve(lobby, host, port)


def _wants_web(web: bool, host: str, port: int | None) -> bool:
    if check_flag("web", web):
        require_extra("web", "the web table", "starlette", "uvicorn")
    elif host != LOOPBACK or port is not None:
        raise ValueError("--host and --port are for the web table: add --web")
    return web


def _gif_target(gif: AnyPath | None, overwrite: bool, record: AnyPath | None) -> Path | None:
    if gif is None:
        return None
    require_extra("pictures", "a GIF", "PIL")
    path = check_target(gif, overwrite)
    if record is not None and path.resolve() == Path(record).resolve():
        raise ValueError(f"the GIF would replace the record, {path}. Give it another name")
    return path

"""Playing a list of games between bots, to the end."""

import contextlib
import functools
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gfbf_env.arena.fixtures import Fixtures
from gfbf_env.arena.lanes import Block, Networks
from gfbf_env.arena.workers import Job, Tick, count_threads, run_jobs
from gfbf_env.bots.cached_network import MAX_ENTRIES, cached_network
from gfbf_env.bots.protocol import BotError, LoadedBot, View
from gfbf_env.bots.text.policy import text_match, text_policy
from gfbf_env.envs.aec import GoodFaceBadFaceEnv
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.progress import Progress, check_progress

# Fixed, since they decide which generator draws each game's actions.
GAMES_AT_ONCE = 4096
GAMES_IN_A_BLOCK = 32_768
# A lone block of this many games is split between two threads, and a match as large repays the
# cost of `cached_network`. Neither depends on `threads`, since each could change a last digit.
MANY_GAMES = 2000
_ENTRIES_A_GAME = 16


def play_games(
    bots: Sequence[LoadedBot],
    lineups: Array,
    deals: Array,
    rules: Rules,
    seed: int,
    progress: Progress | None = None,
    *,
    threads: int | None = None,
    record: int = 0,
    out: Path | None = None,
) -> Fixtures:
    """Play one game for each row of `lineups` [games, players], which index `bots`.

    `deals` [games] seed the cards, and `seed` the bots' choices. The result is the same for any
    number of `threads`, all cores by default. With a bot that is not `pure`, only this one is used,
    except that a text bot has a thread for each game in flight.
    Those of the first `record` games that end are saved in `out`, even if the match is stopped.
    A BotError carries the record of the game that it stopped.
    """
    threads, progress = count_threads(threads), check_progress(progress)
    fixtures, done = Fixtures(bots, lineups, deals, rules, seed), 0
    fixtures.actions = [[] for _ in lineups[:record]]
    with_memory = np.array([bot.needs_views for bot in fixtures.bots])[fixtures.lineups].any(axis=1)

    def report(more: int) -> None:
        nonlocal done
        done += more
        if progress and more:
            progress(done, len(lineups))

    with contextlib.ExitStack() as stack:
        if out is not None:
            stack.callback(fixtures.save, out)
        stack.enter_context(text_match(bots))
        if len(batched := np.flatnonzero(~with_memory)):
            _play_in_batches(fixtures, batched, threads, report)
        _play_singly(fixtures, np.flatnonzero(with_memory).tolist(), report)
    return fixtures


def _play_in_batches(fixtures: Fixtures, games: Array, threads: int, report: Tick) -> None:
    pure, networks = all(bot.pure for bot in fixtures.bots), _networks(fixtures.bots, len(games))
    blocks = np.array_split(games, -(-len(games) // GAMES_IN_A_BLOCK))
    lanes = range(2 if len(blocks) == 1 and len(games) >= MANY_GAMES and pure else 1)
    shares: Sequence[Sequence[int]] = [[lane] for lane in lanes] if threads > 1 else [lanes]
    jobs: list[Job] = []
    for own in blocks:
        block = Block(fixtures, own, GAMES_AT_ONCE, len(lanes))
        jobs += [functools.partial(block.play, share, networks) for share in shares]
    run_jobs(jobs, threads if pure else 1, report)


def _networks(bots: Sequence[LoadedBot], games: int) -> Networks:
    """Copies of one file share a network, and all share a limit on memory."""
    files = {bot.digest: bot for bot in bots if bot.digest and games >= MANY_GAMES}
    most = min(MAX_ENTRIES, _ENTRIES_A_GAME * games, 2 * MAX_ENTRIES // (len(files) or 1))
    made = {key: cached_network(bot, 1 << most.bit_length() - 1) for key, bot in files.items()}
    return {i: own for i, bot in enumerate(bots) if (own := made.get(bot.digest or ""))}


def _play_singly(fixtures: Fixtures, games: list[int], report: Tick) -> None:
    """Only text bots are asked from several threads at once.

    Any other bot with memory may keep one game's in itself, so it plays them one by one.
    """
    texts = [text_policy(bot) for bot in fixtures.bots if bot.needs_views]
    in_flight = min([len(games), *(text.options.in_flight if text else 1 for text in texts)])
    waiting, lock = iter(games), threading.Lock()

    def take_games(tick: Tick) -> None:
        for game in waiting:
            _play_game(fixtures, game, lock, tick)

    run_jobs([take_games] * in_flight, in_flight, report)


def _play_game(fixtures: Fixtures, game: int, lock: threading.Lock, tick: Tick) -> None:
    env = GoodFaceBadFaceEnv(rules=fixtures.rules, observation=fixtures.level)
    env.reset(seed=int(fixtures.deals[game]))
    bots = [fixtures.bots[index] for index in fixtures.lineups[game]]
    generators = fixtures.generator(game).spawn(len(bots))
    actions = fixtures.actions[game] if game < len(fixtures.actions) else []
    players = []
    try:
        for seat, bot in enumerate(bots):
            players.append(bot.new_player(generators[seat]))
        while not any(env.last(observe=False)[2:4]):
            tick(0)
            seat = env.possible_agents.index(env.agent_selection)
            with contextlib.nullcontext() if text_policy(bots[seat]) else lock:
                actions.append(players[seat].act(View(env)))
            env.step(actions[-1])
    except BotError as error:
        fixtures.blame(error, game, seat)
        fixtures.attach_record(error, game, actions)
        raise
    fixtures.score(game, np.array(list(env.rewards.values())), any(env.truncations.values()))
    tick(1)

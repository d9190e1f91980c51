"""Playing a list of games between bots, to the end."""

import collections
import contextlib
import functools
import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gfbf_env.arena.failures import attach_record
from gfbf_env.arena.lanes import Fixtures, WaitingGames, play_lanes
from gfbf_env.arena.record_writer import RecordWriter
from gfbf_env.arena.workers import Job, Tick, count_threads, run_jobs
from gfbf_env.bots.cached_network import MAX_ENTRIES, CachedNetwork, cached_network
from gfbf_env.bots.champion import bot_versions, with_version
from gfbf_env.bots.mixtures import all_members, draw_members, longest_level
from gfbf_env.bots.protocol import BotError, LoadedBot, View
from gfbf_env.bots.text.policy import text_policies, text_policy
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
_MEMBERS_STREAM = 5  # apart from those of the deals, the moves and the mixed tables


class Results(NamedTuple):
    returns: Array  # float64 [games, players]
    cut_off: Array  # bool [games]
    actions: list[list[int]]  # of the first `record` games; reset(seed=deal) starts each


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
    writer: RecordWriter | None = None,
) -> Results:
    """Play one game for each row of `lineups` [games, players], which index `bots`.

    `deals` [games] seed the cards, and `seed` the bots' choices. The result is the same for any
    number of `threads`, all cores by default. With a bot that is not `pure`, only this one is used,
    except that a text bot has a thread for each game in flight.
    The first games are saved by the `writer`, if there is one. A BotError carries the record of
    the game that it stopped.
    """
    threads, progress = count_threads(threads), check_progress(progress)
    members_rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_MEMBERS_STREAM,)))
    bots, lineups = all_members(bots), draw_members(bots, lineups, members_rng)
    match = _Match(bots, lineups, deals, rules, seed, max(record, writer.games if writer else 0))
    with_memory = np.array([bot.needs_views for bot in bots])[lineups].any(axis=1)
    batched = np.flatnonzero(~with_memory)
    threads = threads if all(bot.pure for bot in bots) else 1
    jobs = match.batch_jobs(batched, threads)
    queue = collections.deque(np.flatnonzero(with_memory).tolist())
    in_flight = min(len(queue), _games_in_flight(bots))
    done = 0

    def report(more: int) -> None:
        nonlocal done
        done += more
        if progress and more:
            progress(done, len(lineups))

    standalone = writer if writer and writer.standalone else None
    with standalone.claim() if standalone else contextlib.nullcontext():
        try:
            with contextlib.ExitStack() as logs:
                for policy in text_policies(bots):
                    logs.enter_context(policy.match())
                run_jobs(jobs, threads, report)
                run_jobs(
                    [functools.partial(match.play_in_turn, queue)] * in_flight, in_flight, report
                )
        except (BotError, KeyboardInterrupt):
            match.save_finished(standalone)
            raise
        match.save_finished(writer)
    return match.results


def _games_in_flight(bots: Sequence[LoadedBot]) -> int:
    """Any other bot with memory may keep one game's in itself, so it plays them one by one."""
    texts = [text_policy(bot) for bot in bots if bot.needs_views]
    return min((text.options.in_flight if text else 1 for text in texts), default=1)


def _networks(bots: Sequence[LoadedBot], games: int) -> dict[int, CachedNetwork]:
    """By index in `bots`. Copies of one file share a network, and all share a limit on memory."""
    files = {bot.digest: bot for bot in bots if bot.digest and games >= MANY_GAMES}
    entries = max(
        1, min(MAX_ENTRIES, _ENTRIES_A_GAME * games, 2 * MAX_ENTRIES // (len(files) or 1))
    )
    made = {
        digest: cached_network(bot, 1 << entries.bit_length() - 1) for digest, bot in files.items()
    }
    return {i: own for i, bot in enumerate(bots) if (own := made.get(bot.digest or ""))}


class _Match:
    """Fills in `results`. Each call writes only the rows of its own games."""

    def __init__(
        self,
        bots: Sequence[LoadedBot],
        lineups: Array,
        deals: Array,
        rules: Rules,
        seed: int,
        record: int,
    ) -> None:
        self._bots, self._lineups, self._deals, self._seed = bots, lineups, deals, seed
        self._rules, self._level, self._versions = rules, longest_level(bots), bot_versions(bots)
        # Only text bots are asked from several threads at once.
        lock = threading.Lock()
        self._guards: list[contextlib.AbstractContextManager[object]] = [
            contextlib.nullcontext() if text_policy(bot) else lock for bot in bots
        ]
        total = len(lineups)
        actions: list[list[int]] = [[] for _ in range(min(record, total))]
        self.results = Results(np.zeros(lineups.shape), np.zeros(total, np.bool_), actions)
        self._finished = np.zeros(total, np.bool_)

    def batch_jobs(self, games: Array, threads: int) -> list[Job]:
        """Jobs that play these games, all of whose bots take batches."""
        if not len(games):
            return []
        bots, actions = self._bots, self.results.actions
        fixtures = Fixtures(
            bots,
            _networks(bots, len(games)),
            np.ascontiguousarray(self._lineups),
            self._deals,
            self._rules,
            actions,
            self._score,
            self._names,
        )
        blocks = np.array_split(games, -(-len(games) // GAMES_IN_A_BLOCK))
        splits = len(blocks) == 1 and len(games) >= MANY_GAMES and all(bot.pure for bot in bots)
        jobs: list[Job] = []
        for block in blocks:
            first, seed = block[:GAMES_AT_ONCE], int(self._generator(block[0]).integers(1 << 63))
            lanes = dict(enumerate(np.array_split(np.arange(len(first)), 2 if splits else 1)))
            waiting = WaitingGames(block[GAMES_AT_ONCE:], len(lanes))
            play = functools.partial(play_lanes, fixtures, first, seed, waiting)
            shares = [dict([lane]) for lane in lanes.items()] if threads > 1 else [lanes]
            jobs += [functools.partial(play, share) for share in shares]
        return jobs

    def play_in_turn(self, queue: collections.deque[int], tick: Tick) -> None:
        """Take one game at a time, until none is left. Several threads may share the queue."""
        while True:
            try:
                game = queue.popleft()
            except IndexError:
                return
            self._play_game(game, tick)

    def _play_game(self, game: int, tick: Tick) -> None:
        env = GoodFaceBadFaceEnv(rules=self._rules, observation=self._level)
        env.reset(seed=int(self._deals[game]))
        generators = self._generator(game).spawn(self._rules.num_players)
        seats = zip(env.agents, self._lineups[game], generators, strict=True)
        guards = dict(zip(env.agents, (self._guards[i] for i in self._lineups[game]), strict=True))
        actions = self.results.actions[game] if game < len(self.results.actions) else []
        try:
            players = {agent: self._bots[bot].new_player(rng) for agent, bot, rng in seats}
            while not any(env.last(observe=False)[2:4]):
                tick(0)
                with guards[env.agent_selection]:
                    actions.append(players[env.agent_selection].act(View(env)))
                env.step(actions[-1])
        except BotError as error:
            attach_record(error, env, self._names(game))
            raise
        self._score(game, np.array(list(env.rewards.values())), any(env.truncations.values()))
        tick(1)

    def save_finished(self, writer: RecordWriter | None) -> None:
        if writer is None:
            return
        for game in np.flatnonzero(self._finished[: writer.games]).tolist():
            actions = self.results.actions[game]
            writer.write(game, self._rules, int(self._deals[game]), actions, self._names(game))

    def _names(self, game: int) -> list[str]:
        return [with_version(self._bots[bot].name, self._versions) for bot in self._lineups[game]]

    def _score(self, games: Array | int, rewards: Array, cut_off: Array | bool) -> None:
        # float32 rewards become the fractions that they stand for.
        others = self._rules.num_players - 1
        self.results.returns[games] = np.rint(rewards.astype(np.float64) * others) / others
        self.results.cut_off[games] = cut_off
        self._finished[games] = True

    def _generator(self, game: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=(3, int(game))))

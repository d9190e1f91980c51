"""Exactly so many whole games, as arrays with a row for each turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from gfbf_env.bots.loading import load_bot
from gfbf_env.bots.mixtures import longest_level, members_of
from gfbf_env.bots.protocol import BotSource, LoadedBot, View
from gfbf_env.bots.text.policy import calls_a_model, text_match
from gfbf_env.cards import ACTIONS
from gfbf_env.compiling.jit import kernel
from gfbf_env.engine.generator import check_seed, game_word
from gfbf_env.engine.layout import SIZES, check_level, features_within
from gfbf_env.engine.trace import Concession
from gfbf_env.envs.aec import GoodFaceBadFaceEnv
from gfbf_env.envs.batch import BatchEnv
from gfbf_env.rollouts.games import Games
from gfbf_env.rules import RuleOptions, Rules, resolve_rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import check_integer
from gfbf_env.support.memory import explaining_memory

MAX_GAMES, MAX_TURNS = 2_000_000, 40_000_000
FORFEITED = -1
_GAMES_AT_ONCE = 4096
_FEWEST_TO_JUDGE_BY = 256  # games, since a few long ones say little about the rest
_TILE = 64  # rows that stay in the cache while each of their features is added up


@dataclass(frozen=True, eq=False)
class PlayedGames:
    """A row for each turn, forced ones included, by game and then in the order played."""

    game: Array  # int64 [n], from 0
    player: Array  # int64 [n]
    round: Array  # int64 [n]: how many had ended in that game
    observation: Array  # int8 [n, D]
    action_mask: Array  # int8 [n, 7]
    action: Array  # int64 [n], or -1 where a text bot forfeits
    probability: Array  # float32 [n]: of that action, or NaN if the bot plays through `new_player`
    final_return: Array  # float32 [n]: what that player got when the game ended
    rules: Rules

    def __len__(self) -> int:
        return len(self.action)

    def columns(self) -> dict[str, Array]:
        """Flat arrays for `pandas.DataFrame`: the fields, the mask and each feature, by name.

        One with several numbers has an int8 column for each: `hand_size_1` is the next seat's.
        """
        flat = ("game", "player", "round", "action", "probability", "final_return")
        columns = {name: getattr(self, name) for name in flat}
        columns |= {f"action_mask_{i}": self.action_mask[:, i] for i in range(ACTIONS)}
        names, widths = [], []
        for feature in features_within(self.observation.shape[1]):
            for index in np.ndindex(feature.shape):
                names.append("_".join(map(str, (feature.name, *index))))
                widths.append(feature.width)
        numbers = np.zeros((len(names), len(self)), np.int8)
        # Many entries are always 0, and pages that are never written take no memory.
        entries = np.flatnonzero(self.observation.max(axis=0))
        _add_up(self.observation, entries, np.arange(len(names)).repeat(widths), numbers)
        return columns | dict(zip(names, numbers, strict=True))


@explaining_memory("Play fewer games in each call, with another seed for each")
def play_games(
    bots: BotSource | Sequence[BotSource],
    games: int | None = None,
    seed: int | None = 0,
    *,
    observation: str | None = None,
    **rule_options: Unpack[RuleOptions],
) -> PlayedGames:
    """Play `games` games to their ends, with one bot in every seat or a list with one for each.

    `games` is 1,000 by default, but a text bot needs it, since its moves may cost money.
    `observation` is the level of the rows: by default "counts", or "history" if a bot needs that.
    Games that would have over 40,000,000 turns in all are refused, as soon as that shows.
    """
    rules = resolve_rules(rule_options, ("games", "seed", "observation"))
    count = check_integer("games", 1000 if games is None else games, 1, MAX_GAMES)
    seed = game_word(check_seed(seed))
    listed = isinstance(bots, list | tuple)
    sources: Any = bots if listed else [bots] * rules.num_players
    if len(sources) != rules.num_players:
        raise ValueError(
            f"bots lists {len(sources)} for {rules.num_players} seats. Give one bot, or one for "
            "each seat and that num_players"
        )
    distinct = {id(each): each for each in sources}
    loaded = {key: load_bot(each, rules=rules) for key, each in distinct.items()}
    table = [loaded[id(each)] for each in sources]
    if games is None and calls_a_model(*table):
        raise ValueError("a text bot calls its model at each move, so give the number of games")
    default = "history" if longest_level(table) == "history" else "counts"
    level = default if observation is None else check_level(observation)
    play = _one_by_one if any(bot.needs_views for bot in table) else _side_by_side
    columns, returns = play(table, count, seed, level, rules)
    game, player, rounds, rows, masks, action, probability = columns
    outcome = action, probability, returns[game, player]
    return PlayedGames(game, player, rounds, rows, masks, *outcome, rules)


def _check_size(turns: int, begun: int, games: int) -> None:
    """The games in progress will only grow, so this errs on the low side."""
    if turns * games > MAX_TURNS * min(max(begun, _FEWEST_TO_JUDGE_BY), games):
        raise ValueError(
            f"{games:,} games of these bots would have over {MAX_TURNS:,} turns, which is the "
            f"limit: the first took at least {turns // begun:,} each. Play fewer in each call, "
            "with another seed for each, or lower max_rounds if they stall"
        )


def _side_by_side(
    table: list[LoadedBot], games: int, seed: int, level: str, rules: Rules
) -> tuple[list[Array], Array]:
    """The moves are played again once every row's place is known, so each is written only once."""
    steps, lengths = _choose_moves(table, games, seed, rules)
    width, count, next_rows = len(steps[0][0]), lengths.sum(), lengths.cumsum() - lengths
    batch = BatchEnv(width, rules=rules, observation=level, seed=seed, reuse_buffers=True)
    step, returns = batch.reset(), np.zeros((games, rules.num_players), np.float32)
    actions = np.zeros(width, np.int64)
    columns: list[Array] = []
    for wanted, game, rounds, action, probability in steps:
        rows, actions[wanted] = next_rows[game], action
        seen = step.observation[wanted], step.action_mask[wanted]
        values = game, step.player[wanted], rounds, *seen, actions[wanted], probability
        columns = columns or [np.empty((count, *each.shape[1:]), each.dtype) for each in values]
        for column, each in zip(columns, values, strict=True):
            column[rows] = each
        step = batch.step(actions, where=np.bincount(wanted, minlength=width) > 0)
        ended = step.terminated | step.truncated
        next_rows[game], returns[game[ended[wanted]]] = rows + 1, step.rewards[ended]
    return columns, returns


def _choose_moves(
    table: list[LoadedBot], games: int, seed: int, rules: Rules
) -> tuple[list[tuple[Array, ...]], Array]:
    """What each step of a batch did in the wanted games, and those games' lengths.

    They are the first to begin, since the first to end would be too short on average.
    """
    bots = list(dict.fromkeys(table))
    seating = np.tile([bots.index(bot) for bot in table], (min(games, _GAMES_AT_ONCE), 1))
    batch = Games(seating, rules, "table", seed, bots=bots)
    steps: list[tuple[Array, ...]] = []
    lengths, turns = np.zeros(games, np.int64), 0
    while len(wanted := np.flatnonzero(batch.numbers < games)):
        seating[batch.numbers >= games] = -1  # no bot is asked in a later game
        game, rounds = batch.numbers[wanted], batch.rounds[wanted]
        action = batch.move(bots, {}).actions[wanted]
        steps.append((wanted, game, rounds, action, batch.probabilities[wanted, action]))
        lengths[game] += 1
        _check_size(turns := turns + len(game), min(batch.numbers.max() + 1, games), games)
    return steps, lengths


def _one_by_one(
    table: list[LoadedBot], games: int, seed: int, level: str, rules: Rules
) -> tuple[list[Array], Array]:
    """For a table with a bot that needs views of a single game."""
    env = GoodFaceBadFaceEnv(rules=rules, observation="history")
    rng, played, returns, turns = np.random.default_rng(seed), [], [], 0
    with text_match(table):
        for game in range(games):
            env.reset(seed=int(rng.integers(1 << 63)))
            seats = list(map(_Seat, table, rng.spawn(len(table))))
            rows = []
            while not any(env.last(observe=False)[2:4]):
                player, view = env.possible_agents.index(env.agent_selection), View(env)
                action, probability = seats[player].choose(view)
                seen = view.observation[: SIZES[level]], view.action_mask
                where = game, player, env.snapshot()["round"]
                taken = FORFEITED if action is Concession.FORFEIT else action
                rows.append((*where, *seen, taken, np.float32(probability)))
                env.step(action)
                _check_size(turns := turns + 1, game + 1, games)
            played.append([np.array(column) for column in zip(*rows, strict=True)])
            returns.append(list(env.rewards.values()))
    columns = [np.concatenate(each) for each in zip(*played, strict=True)]
    return columns, np.array(returns, np.float32)


class _Seat:
    """As a bot's `new_player`, but it also tells the probability of each action that it takes."""

    def __init__(self, bot: LoadedBot, rng: np.random.Generator) -> None:
        members, chances = zip(*members_of(bot), strict=True)
        self._bot, self._rng = members[rng.choice(len(members), p=chances)], rng
        self._player = self._bot.new_player(rng) if self._bot.needs_views else None
        self._state: Array | None = None

    def choose(self, view: View) -> tuple[int, float]:
        if self._player:
            return self._player.act(view), np.nan
        seen = view.observation[None], view.action_mask[None]
        (chances,), self._state = self._bot.step(*seen, self._state)
        action = self._rng.choice(ACTIONS, p=chances / chances.sum())
        return action, chances[action]


@kernel
def _add_up(observations: Array, entries: Array, number_of: Array, numbers: Array) -> None:
    """As `decode_observation`, into `numbers` [features, n]. `number_of` has each entry's."""
    for first in range(0, len(observations), _TILE):
        rows = observations[first : first + _TILE]
        for entry in entries:
            sums = numbers[number_of[entry], first:]
            for row in range(len(rows)):
                sums[row] += rows[row, np.uint64(entry)]

"""What a bot must provide, and the checks that stand between any bot and a game."""

import contextlib
import copy
import inspect
import os
import pickle
from collections.abc import Mapping
from typing import (
    TYPE_CHECKING,
    Any,
    Protocol,
    Self,
    SupportsIndex,
    TypeAlias,
    cast,
    runtime_checkable,
)

import numpy as np
from numpy.typing import ArrayLike

from gfbf_env.bots.arrays import as_int8, count_legal, probability_fault, row_and_mask, state_fault
from gfbf_env.cards import ACTIONS, Action
from gfbf_env.engine.layout import LEVELS, SIZES
from gfbf_env.engine.trace import Concession
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import as_integer, brief

if TYPE_CHECKING:
    from pettingzoo import AECEnv

    from gfbf_env.bots.scripts import Script
    from gfbf_env.envs.aec import GoodFaceBadFaceEnv
    from gfbf_env.records.record import GameRecord

MAX_STATE_SIZE = 65_536
PROMPT_KEY = "prompt_version"  # in a text bot's metadata
_LEVEL_OF_SIZE = {SIZES[level]: level for level in LEVELS}


@runtime_checkable
class Bot(Protocol):
    """A policy. An optional `observation` attribute names its level; "counts" is the default."""

    def probabilities(self, observations: Array, action_masks: Array) -> Array:
        """int8 [n, D], int8 [n, 7] -> [n, 7]. Rows sum to 1 and are zero on illegal actions."""
        ...


class StatefulBot(Protocol):
    """A policy with a state, which is zeros at the start and belongs to one seat of one game."""

    state_size: int

    def step(self, observations: Array, action_masks: Array, states: Array) -> tuple[Array, Array]:
        """The probabilities, and the next float32 states [n, state_size].

        It is called at each of a seat's turns, forced ones included.
        """
        ...


class MemoryPlayer(Protocol):
    """One seat of one game. It is asked at each of its turns, forced ones included."""

    def act(self, view: "View") -> SupportsIndex: ...


class MemoryBot(Protocol):
    """A bot with memory or search, which plays one game at a time."""

    def new_player(self, rng: np.random.Generator) -> MemoryPlayer: ...


Policy: TypeAlias = Bot | StatefulBot | MemoryBot
# All that `load_bot` takes: a shipped name, a path or an object.
BotSource: TypeAlias = str | os.PathLike[str] | Policy


class BotError(ValueError):
    """A bot cannot be loaded, or broke the protocol.

    After a failure in a match, `record` is that game, up to the move that the bot failed to make.
    """

    record: "GameRecord | None" = None
    culprit: int | None = None  # the index of the bot that failed, among those of the match


class View:
    """What one player of an AEC environment may know now: by default, the player to act.

    `information_state` and `resample` are worked out on request, and only until the game moves on.
    """

    __slots__ = ("_agent", "_env", "_position", "action_mask", "observation")

    def __init__(self, env: "AECEnv", agent: str | None = None) -> None:
        self._env = cast("GoodFaceBadFaceEnv", env.unwrapped)
        self._agent = self._env.agent_selection if agent is None else agent
        self._position = self._position_now()
        obs = self._env.observe(self._agent)
        self.observation: Array = obs["observation"]
        self.action_mask: Array = obs["action_mask"]

    @property
    def information_state(self) -> str:
        """All that the player has seen in this game."""
        return self._current_env().information_state(self._agent)

    def resample(self, seed: int | None = None) -> "GoodFaceBadFaceEnv":
        """A new environment, drawn from the games that the player cannot tell from this one."""
        return self._current_env().resample(self._agent, seed)

    def _position_now(self) -> int:
        # The state holds the round number, so no two positions of a game share one.
        return hash(self._env.state().tobytes())

    def _current_env(self) -> "GoodFaceBadFaceEnv":
        if self._position_now() != self._position:
            raise ValueError("this view's turn is over. Keep what you need from it during act()")
        return self._env


class LoadedBot:
    """Any bot, with its input cut to its own level and its output checked.

    `rules` are those it was trained under, or None. `metadata` is what its file says of it.
    A bot that `has_memory` has no `probabilities` and no `act`. It plays through `new_player`, and
    also through `step` if its `state_size` is above 0. One that is `pure` is known to keep nothing
    between calls, so it may be asked from several threads. A mixture's `members` are pairs of a bot
    and its chance. `digest` is the SHA-256 of the file that it came from, or None. `policy` is
    the object inside, which nothing checks. It is never a loaded bot.
    """

    # For a shipped bot that follows the rules in play: its name, and the rules that it has now.
    built_as: tuple[str, Rules | None] | None = None
    script: "Script | None" = None  # the .py file that made it
    members: "tuple[tuple[LoadedBot, float], ...]" = ()

    def __init__(
        self,
        policy: Policy,
        name: str,
        rules: Rules | None = None,
        metadata: Mapping[str, Any] | None = None,
        *,
        pure: bool = False,
        digest: str | None = None,
    ) -> None:
        self.state_size = _state_size(policy, name)
        self.has_memory = _has_method(policy, "new_player") or self.state_size > 0
        if not (self.has_memory or _has_method(policy, "probabilities")):
            raise BotError(
                f"{name!r} is not a bot: a bot is an object with the method probabilities("
                "observations, action_masks), step(observations, action_masks, states) or "
                f"new_player(rng), and this is {brief(policy)}"
            )
        self.pure = pure
        self.digest = digest
        self.name = name
        self.observation: str = getattr(policy, "observation", "counts")
        if not isinstance(self.observation, str) or self.observation not in LEVELS:
            raise BotError(
                f"bot {name!r} has observation = {brief(self.observation)}. "
                f"Valid: {', '.join(LEVELS)}"
            )
        self.rules = rules
        self.metadata = dict(metadata or {})
        self.policy = policy
        self._rng = np.random.default_rng()

    @property
    def needs_views(self) -> bool:
        """Whether it can only play one game at a time."""
        if self.members:
            return any(member.needs_views for member, _ in self.members)
        return self.has_memory and not self.state_size

    @property
    def skips_forced_moves(self) -> bool:
        """Whether nothing is lost by not asking it when one action is legal."""
        return self.pure and not self.has_memory

    def probabilities(self, observations: ArrayLike, action_masks: ArrayLike) -> Array:
        """[n, D], [n, 7] -> [n, 7]. A row with no legal action gets zeros.

        The arrays may have any dtype, but their values must be the environment's whole numbers.
        """
        if self.has_memory:
            raise self._cannot("gives no probabilities")
        return self.step(observations, action_masks)[0]

    def step(
        self, observations: ArrayLike, action_masks: ArrayLike, states: ArrayLike | None = None
    ) -> tuple[Array, Array]:
        """As `probabilities`, with the states [n, state_size] before this turn and after it.

        None stands for zeros, the state at the start of a game.
        """
        rows, masks = np.asarray(observations), np.asarray(action_masks)
        if rows.ndim != 2 or masks.shape != (len(rows), ACTIONS):
            raise ValueError(
                f"a bot takes arrays of shapes [n, D] and [n, {ACTIONS}], "
                f"not {rows.shape} and {masks.shape}"
            )
        if self.has_memory and not self.state_size:
            raise self._cannot("has no step()")
        size, shape = self.input_size(rows.shape[1]), (len(rows), self.state_size)
        states = np.zeros(shape, np.float32) if states is None else _as_states(states)
        if fault := state_fault(states, shape):
            raise ValueError(f"bot {self.name!r} was given {fault}")
        rows, legal = as_int8("observations", rows), as_int8("action masks", masks) != 0
        live = count_legal(legal) > 0
        if len(rows) and live.all():
            return self.ask_rows(np.array(rows[:, :size], np.int8, order="C"), legal, states)
        result = np.zeros(masks.shape)
        if live.any():
            result[live], states[live] = self.step(rows[live], legal[live], states[live])
        return result, states

    def act(self, obs: Mapping[str, ArrayLike], rng: np.random.Generator | None = None) -> int:
        """Sample an action for one PettingZoo observation."""
        row, mask = row_and_mask(obs)
        if rng is not None and not _has_method(rng, "random"):
            # A seed would give the same draw at every move, which is not the bot's policy.
            raise ValueError(
                f"rng must be a NumPy Generator, not {brief(rng)}. Make one with "
                "np.random.default_rng(seed), and give it to every call of act()"
            )
        if not mask.any():
            raise ValueError("there is no legal action: it is not this player's turn")
        chances = self.probabilities(row[None], mask[None])[0]
        return _sample(chances, self._rng if rng is None else rng)

    def new_player(self, rng: np.random.Generator | None = None) -> "Player":
        """A player for one seat of one game, for any kind of bot."""
        try:
            generator = np.random.default_rng(rng)
        except (TypeError, ValueError):
            raise ValueError(f"rng must be a NumPy Generator or a seed, not {brief(rng)}") from None
        return Player(self, generator)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)  # without the packing that a pickle needs
        return twin

    def __getstate__(self) -> dict[str, Any]:
        if self.script is None:
            return vars(self)
        with contextlib.suppress(Exception):
            return vars(self) | {"policy": self.script.dumps(self.policy)}
        # It holds a lock, say, or a session. The copy makes those again, and is given the rest.
        attributes = {}
        for name, value in getattr(self.policy, "__dict__", {}).items():
            with contextlib.suppress(Exception):
                attributes[name] = self.script.dumps(value)
        return vars(self) | {"policy": attributes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(packed := state["policy"], bytes):
            self.policy = pickle.loads(packed)
        elif self.script:
            before, made = self.script.digest, self.script.make_bot()
            if self.script.digest != before or getattr(made, "members", None):
                raise BotError(f"the bot of {self.script.name} cannot be pickled, or made again")
            self.policy = made.policy if isinstance(made, LoadedBot) else made
            for name, value in packed.items():
                vars(self.policy)[name] = pickle.loads(value)

    def __repr__(self) -> str:
        return f"<bot {self.name!r}, observation={self.observation!r}>"

    def input_size(self, entries: int) -> int:
        """How many of an observation's entries it reads."""
        size = SIZES[self.observation]
        if entries not in _LEVEL_OF_SIZE or entries < size:
            given = _LEVEL_OF_SIZE.get(entries, "no")
            raise ValueError(
                f"bot {self.name!r} needs observation={self.observation!r} ({size} entries) or a "
                f"longer level, and got {entries} entries ({given} level)"
            )
        return size

    def failure(self, error: BaseException) -> BotError:
        """The error to raise for one that the bot's own code raised."""
        return BotError(f"bot {self.name!r} raised {describe(error)}")

    def _cannot(self, lack: str) -> BotError:
        kind = "is a mixture" if self.members else "has memory or search"
        ways = "new_player(rng)"
        if self.state_size:
            kind, ways = "has a state", f"step(observations, action_masks, states) or {ways}"
        return BotError(f"bot {self.name!r} {kind}, so it {lack}: it plays through {ways}")

    def ask_rows(self, rows: Array, legal: Array, states: Array) -> tuple[Array, Array]:
        """`step` without the checks on its input, which must be copies that the bot may change."""
        shape, masks = states.shape, legal.astype(np.int8)
        try:
            if self.state_size:
                pair = cast(StatefulBot, self.policy).step(rows, masks, states)
                if not (isinstance(pair, tuple | list) and len(pair) == 2):
                    raise TypeError(f"step() gave {brief(pair)}, not (probabilities, next_states)")
                answer, states = pair[0], _as_states(pair[1])
            else:
                answer = cast(Bot, self.policy).probabilities(rows, masks)
            result = np.array(answer, np.float64, order="C")
        except (Exception, SystemExit) as error:
            raise self.failure(error) from error
        fault = probability_fault(result, np.ascontiguousarray(legal)) or state_fault(states, shape)
        if fault:
            raise BotError(f"bot {self.name!r} returned {fault}")
        return result, states


class Player:
    """A bot in one seat of one game. `act` gives a legal action, or a BotError that names it."""

    def __init__(self, bot: LoadedBot, rng: np.random.Generator) -> None:
        self._bot, self._rng = bot, rng
        self._state = np.zeros((1, bot.state_size), np.float32)
        if bot.state_size or not bot.has_memory:
            return
        try:
            self._player = cast(MemoryBot, bot.policy).new_player(rng)
        except (Exception, SystemExit) as error:
            raise bot.failure(error) from error
        if not _has_method(self._player, "act"):
            raise BotError(
                f"bot {bot.name!r} returned {brief(self._player)} from new_player(), "
                "not an object with the method act(view)"
            )

    def act(self, view: View) -> int:
        if not (hasattr(view, "observation") and hasattr(view, "action_mask")):
            raise ValueError(
                f"a player's act() takes a view of the game, not {brief(view)}. "
                "For a PettingZoo observation, call the bot's own act(obs, rng)"
            )
        bot, mask = self._bot, view.action_mask
        if not mask.any():
            raise ValueError("there is no legal action: it is not this player's turn")
        if bot.state_size or not bot.has_memory:
            chances, self._state = bot.step(view.observation[None], mask[None], self._state)
            return _sample(chances[0], self._rng)
        own = copy.copy(view)  # so that nothing it does to the arrays reaches the check below
        own.observation = view.observation[: bot.input_size(len(view.observation))].copy()
        own.action_mask = mask.copy()
        try:
            answer = self._player.act(own)
        except (Exception, SystemExit) as error:
            raise bot.failure(error) from error
        if answer is Concession.FORFEIT:
            return Concession.FORFEIT
        action = as_integer(answer)
        if action is None or not (0 <= action < ACTIONS and mask[action]):
            legal = ", ".join(f"{each.name} ({each.value})" for each in Action if mask[each])
            raise BotError(
                f"bot {bot.name!r} played {brief(answer)}, an illegal action. Legal: {legal}"
            )
        return int(action)

    def __getstate__(self) -> dict[str, Any]:
        if not (self._bot.script and hasattr(self, "_player")):
            return vars(self)
        return vars(self) | {"_player": self._bot.script.dumps(self._player)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(state.get("_player"), bytes):
            self._player = pickle.loads(state["_player"])


def renamed(bot: LoadedBot, name: str) -> LoadedBot:
    twin = copy.copy(bot)
    twin.name = name
    return twin


def _sample(chances: Array, rng: np.random.Generator) -> int:
    totals = chances.cumsum()
    return int(totals.searchsorted(rng.random() * totals[-1], side="right"))


def _as_states(states: ArrayLike) -> Array:
    with np.errstate(over="ignore"):  # the check that follows names it
        return np.array(states, np.float32, order="C")


def _state_size(policy: Any, name: str) -> int:
    """0 unless the bot plays through `step`."""
    if _has_method(policy, "new_player") or not _has_method(policy, "step"):
        return 0
    given = getattr(policy, "state_size", None)
    if _has_method(policy, "probabilities"):
        # Many agents have a `state_size` and a `step` that learns from a transition.
        try:
            inspect.signature(policy.step).bind(1, 2, 3)
        except (TypeError, ValueError):
            return 0
        if not given:
            return 0
    size = as_integer(given)
    if size is None or not 1 <= size <= MAX_STATE_SIZE:
        raise BotError(
            f"bot {name!r} has step(), so it needs a state_size from 1 to {MAX_STATE_SIZE:,}, "
            f"not {brief(given)}"
        )
    return size


def _has_method(thing: object, name: str) -> bool:
    return not isinstance(thing, type) and callable(getattr(thing, name, None))


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error)[:300]}"

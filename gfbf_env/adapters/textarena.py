"""The game with TextArena's calls, for its agents and wrappers."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, Unpack

import numpy as np

from gfbf_env.bots.loading import OpponentSource, load_bot, weighted_opponents
from gfbf_env.bots.mixtures import longest_level
from gfbf_env.bots.protocol import LoadedBot, View
from gfbf_env.bots.text.answers import BadAnswerError
from gfbf_env.bots.text.api import MAX_RETRIES
from gfbf_env.bots.text.policy import FALLBACKS, turn_in
from gfbf_env.bots.text.prompt import PROMPT_VERSION, Turn, describe_rules, tell
from gfbf_env.cards import AGENTS
from gfbf_env.engine.generator import check_seed, seed_words
from gfbf_env.engine.trace import Concession
from gfbf_env.envs.aec import GoodFaceBadFaceEnv
from gfbf_env.render.text import render_text
from gfbf_env.rules import RULE_KEYWORDS, RuleOptions, Rules, check_keywords, resolve_rules
from gfbf_env.support.checks import brief, check_choice, check_integer

GAME_ID = -1  # TextArena's sender for what the game says
_KEYWORDS = (*RULE_KEYWORDS, "rules", "opponents", "retries", "fallback")
_SEATING_STREAM = 3  # keeps the seats and the bots' choices apart from the deal


class Observation(str):
    """The whole prompt, for an agent. TextArena's wrappers iterate over it for its new messages."""

    messages: tuple[tuple[str, str], ...] = ()  # each text, and the name of its ObservationType

    def __iter__(self) -> Iterator[Any]:
        try:
            from textarena import ObservationType
        except ImportError:
            return super().__iter__()
        return ((GAME_ID, text, ObservationType[kind]) for text, kind in self.messages)

    def __getitem__(self, place: Any) -> Any:
        """SingleTurnObservationWrapper shows only the first message, so that has everything."""
        return (GAME_ID, str(self), None) if place == 0 else super().__getitem__(place)


class TextEnv:
    """The game in text, with the prompt and the parser of `text_bot`.

    Forced moves are made without asking. After a bad answer the same player is asked again,
    `retries` times, and then the `fallback` is a "forfeit" or a "random" move.
    No player sees what another wrote.

    With `opponents` (a bot, a list or a dict of weights), one seat is asked, which the seed
    decides. Each other seat draws a bot, which moves inside `reset` and `step`.
    """

    env_id = "GoodFaceBadFace-v0"

    def __init__(
        self,
        opponents: OpponentSource | None = None,
        *,
        retries: int = 2,
        fallback: str = "forfeit",
        **rule_options: Unpack[RuleOptions],
    ) -> None:
        check_keywords(rule_options, _KEYWORDS)
        self._forfeits = check_choice("fallback", fallback, FALLBACKS) == "forfeit"
        self._retries = check_integer("retries", retries, 0, MAX_RETRIES)
        self._options = rule_options
        # They are read now, and fitted to the rules once `reset` has given the player count.
        self._opponents = None if opponents is None else weighted_opponents(opponents, None)
        self._fitted: dict[Rules, list[LoadedBot]] = {}
        self._env: GoodFaceBadFaceEnv | None = None

    def reset(self, num_players: int | None = None, seed: int | None = None) -> None:
        """Deal a game. The player count may be given here, or with the rules.

        A game that ends before the first question is dealt again, with the same seats.
        """
        rules, seed = self._rules_for(num_players), check_seed(seed)
        seating = np.random.default_rng(seed_words(seed, 2, _SEATING_STREAM))
        bots = self._draw_bots(rules, seating)
        level = longest_level(list(bots.values())) if bots else "table"
        self._env = GoodFaceBadFaceEnv(rules=rules, observation=level)
        self._env.reset(seed=seed)
        self._rng, self._waiting = np.random.default_rng(seed), False
        self._told: dict[int, int] = {}  # by seat, the events that its messages have covered
        self._problems: list[str] = []
        self.state = _new_state(rules.num_players, bots)
        while True:
            self._players = {
                seat: bot.new_player(np.random.default_rng(seating.integers(1 << 63)))
                for seat, bot in bots.items()
            }
            self._play([])
            if not (bots and self.state.done):
                return
            self.state.game_info[self.state.current_player_id]["redeals"] += 1
            self._env.reset()

    def get_observation(self) -> tuple[int, str]:
        """The player to act, who is never an opponent, and their prompt."""
        turn, seat = self._turn("get_observation"), self.state.current_player_id
        rules = [] if seat in self._told else [(describe_rules(turn.known.rules), "PROMPT")]
        news = tell(turn.known.events[self._told.get(seat, 0) :], seat)
        messages = [*rules, *((line, "GAME_ACTION_DESCRIPTION") for line in news)]
        messages += [(problem, "GAME_MESSAGE") for problem in self._problems[-1:]]
        self._told[seat] = len(turn.known.events)
        text = turn.prompt()
        if self._problems:
            text += f"\n\nYour answer was refused. {turn.correction(self._problems[-1])}"
        observation = Observation(text)
        observation.messages = (*messages, (turn.question(), "GAME_BOARD"))
        return seat, observation

    def step(self, action: str) -> tuple[bool, dict[str, Any]]:
        """Take a reply. Returns whether the game is over, and `bad_answer` with a reason, if so."""
        choice = self._turn("step").choice
        if not isinstance(action, str):
            raise ValueError(f"step() takes the player's reply as text, not {brief(action)}")
        counts, info = self.state.game_info[self.state.current_player_id], {}
        self.state.logs.append((self.state.current_player_id, action))
        try:
            actions = choice.read(action).actions()
        except BadAnswerError as problem:
            self._problems.append(str(problem))
            counts["bad_answers"] += 1
            info["bad_answer"] = str(problem)
            if len(self._problems) <= self._retries:
                return False, info
            counts["fallbacks"] += 1
            counts["invalid_move"], counts["forfeits"] = True, int(self._forfeits)
            actions = choice.at_random(self._rng).actions()
            actions = [Concession.FORFEIT] if self._forfeits else actions
        counts["turn_count"] += 1
        self._problems = []
        self._play(actions)
        return self.state.done, info

    def close(self) -> tuple[dict[int, float] | None, dict[int, dict[str, Any]]]:
        """Each player's reward, or None if the game is not over, and each player's counts."""
        rewards = dict(enumerate(self._game("close").rewards.values()))
        return (rewards if self.state.done else None), self.state.game_info

    def get_board_str(self) -> str:
        """The table as the player to act sees it, or always the model if it has opponents."""
        env = self._game("get_board_str")
        viewer = AGENTS[self.state.current_player_id] if self._opponents else None
        return render_text(env._view(viewer, reveal=False))

    def _draw_bots(self, rules: Rules, rng: np.random.Generator) -> dict[int, LoadedBot]:
        """A bot for every seat but one, or for none if there are no opponents."""
        if self._opponents is None:
            return {}
        bots, weights = self._opponents
        if rules not in self._fitted:
            self._fitted[rules] = [load_bot(bot, rules=rules) for bot in bots]
        own = rng.integers(rules.num_players)
        drawn = rng.choice(len(bots), rules.num_players, p=weights / weights.sum())
        return {seat: self._fitted[rules][index] for seat, index in enumerate(drawn) if seat != own}

    def _rules_for(self, num_players: int | None) -> Rules:
        if num_players is not None and not self._options.keys() & {"rules", "num_players"}:
            return resolve_rules({**self._options, "num_players": num_players})
        rules = resolve_rules(self._options)
        if num_players not in (None, rules.num_players):
            raise ValueError(
                f"this TextEnv is for {rules.num_players} players, not {brief(num_players)}"
            )
        return rules

    def _game(self, method: str) -> GoodFaceBadFaceEnv:
        if self._env is None:
            raise RuntimeError(f"call reset() before {method}()")
        return self._env

    def _turn(self, method: str) -> Turn:
        env = self._game(method)
        if self.state.done:
            raise RuntimeError(f"the game is over: call close(), and reset() before {method}()")
        if not self._waiting:
            raise RuntimeError(f"an opponent has failed: call reset() before {method}()")
        return turn_in(env, env.agent_selection)

    def _play(self, actions: list[int]) -> None:
        """Make these moves, and then the opponents' and the forced ones, until a question."""
        env, self._waiting = self._game("step"), False  # it stays so if a bot raises
        while True:
            for action in actions:
                env.step(action)
            self.state.done = env._is_over()
            if self.state.done:
                return
            seat = AGENTS.index(env.agent_selection)
            if seat in self._players:
                actions = [self._players[seat].act(View(env))]
            elif forced := turn_in(env, AGENTS[seat]).choice.forced():
                actions = forced.actions()
            else:
                self.state.current_player_id, self._waiting = seat, True
                return


def _new_state(players: int, bots: dict[int, LoadedBot]) -> SimpleNamespace:
    """What TextArena's wrappers read."""
    roles = {seat: f"Player {seat}" for seat in range(players)}
    counts = dict.fromkeys(("turn_count", "bad_answers", "fallbacks", "forfeits"), 0)
    info: dict[int, dict[str, Any]] = {
        seat: {"role": role, "invalid_move": False, **counts, "prompt_version": PROMPT_VERSION}
        for seat, role in roles.items()
    }
    if bots:
        for seat, own in info.items():
            own |= {"bot": bots[seat].name} if seat in bots else {"redeals": 0}
    return SimpleNamespace(
        num_players=players,
        role_mapping=roles | {GAME_ID: "GAME"},
        game_info=info,
        current_player_id=min(roles.keys() - bots.keys()),
        done=False,
        logs=[],
    )

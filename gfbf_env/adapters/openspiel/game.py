"""OpenSpiel's Game and State, on the engine."""

import random
from collections.abc import Callable
from operator import methodcaller

import numpy as np
import pyspiel

from gfbf_env.adapters.openspiel.deal import FIRST_SEAT, Chances, Deal, card_chances
from gfbf_env.adapters.openspiel.observers import CurrentObserver, RecallObserver, deepest_stack
from gfbf_env.adapters.openspiel.parameters import default_parameters, rules_of
from gfbf_env.belief.recall import InfoState, InfoStateCache
from gfbf_env.belief.resampling import sample_game
from gfbf_env.cards import ACTIONS, MAX_PLAYERS, Action, refusal
from gfbf_env.engine import single
from gfbf_env.engine.layout import check_level
from gfbf_env.engine.single import HOLDER_MASK, HOLDER_SHIFT, LEGAL_MASK, PHASE_SHIFT
from gfbf_env.engine.state import DEALING, OVER
from gfbf_env.engine.trace import Trace, thaw
from gfbf_env.render.text import render_text
from gfbf_env.render.view import player_view, take_snapshot
from gfbf_env.rules import PRESETS
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import check_integer

SHORT_NAME = "python_gfbf"
_CHANCE, _TERMINAL = int(pyspiel.PlayerId.CHANCE), int(pyspiel.PlayerId.TERMINAL)
_ACTIONS_OF = [np.flatnonzero(bits >> np.arange(ACTIONS) & 1).tolist() for bits in range(128)]

Parameters = dict[str, int | bool | str]


def register_games() -> str:
    # OpenSpiel fills in defaults before we see the parameters, so a preset could not tell which
    # options were given beside it. Each is a game of its own, with its own defaults.
    for preset in PRESETS:
        name = SHORT_NAME if preset == "standard" else f"{SHORT_NAME}_{preset}"
        if name not in pyspiel.registered_names():
            kind = _game_type(name, default_parameters(preset))
            # A class: OpenSpiel lets go of it after Python has shut down, and freeing a function
            # then would abort the process.
            pyspiel.register_game(kind, type("Game", (Game,), {"_kind": kind}))
    return SHORT_NAME


def _game_type(name: str, parameters: Parameters) -> pyspiel.GameType:
    return pyspiel.GameType(
        short_name=name,
        long_name="Good Face Bad Face",
        dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
        chance_mode=pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC,
        information=pyspiel.GameType.Information.IMPERFECT_INFORMATION,
        utility=pyspiel.GameType.Utility.ZERO_SUM,
        reward_model=pyspiel.GameType.RewardModel.TERMINAL,
        max_num_players=MAX_PLAYERS,
        min_num_players=2,
        provides_information_state_string=True,
        provides_information_state_tensor=True,
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification=parameters,
    )


class Game(pyspiel.Game):
    def __init__(self, parameters: Parameters) -> None:
        rules, level = rules_of(parameters), check_level(parameters["observation"])
        # Each card is stacked and flipped, each seat passes, the owner takes back, a card is kept.
        longest_round = 2 * deepest_stack(rules) + rules.num_players + 2
        info = pyspiel.GameInfo(
            num_distinct_actions=ACTIONS,
            max_chance_outcomes=FIRST_SEAT + rules.num_players,
            num_players=rules.num_players,
            min_utility=-1 / (rules.num_players - 1),
            max_utility=1.0,
            utility_sum=0.0,
            max_game_length=rules.max_rounds * longest_round,
        )
        super().__init__(self._kind, info, parameters)
        self.rules, self._level, self._deal = rules, level, Deal(rules)

    def new_initial_state(self) -> "State":
        return State(self)

    def max_chance_nodes_in_history(self) -> int:
        rules = self.rules
        sad_deals = rules.max_rounds if "sad" in rules.wild_cards else 0
        return self._deal.length + sad_deals * rules.num_players * rules.hand_size

    def make_py_observer(
        self,
        iig_obs_type: pyspiel.IIGObservationType | Parameters | None = None,
        params: Parameters | None = None,
    ) -> CurrentObserver | RecallObserver | None:
        """None, as `make_observation` promises, for any but one player's whole view."""
        if isinstance(iig_obs_type, dict):  # C++ leaves the type out to ask for the default
            iig_obs_type, params = None, iig_obs_type
        if params:
            raise ValueError(f"observers take no parameters, and got {params}")
        wanted = iig_obs_type or pyspiel.IIGObservationType(perfect_recall=False)
        if not wanted.public_info or wanted.private_info != pyspiel.PrivateInfoType.SINGLE_PLAYER:
            return None
        observer = RecallObserver if wanted.perfect_recall else CurrentObserver
        return observer(self.rules, self._level)

    def __reduce__(self) -> tuple[Callable[[str], "Game"], tuple[str]]:
        return _load_game, (str(self),)  # OpenSpiel's own pickle drops Python attributes


class State(pyspiel.State):
    """OpenSpiel clones and serialises attribute by attribute, so they are few and plain."""

    def __init__(self, game: Game) -> None:
        super().__init__(game)
        self._dealt = b""  # the outcomes of the first deal
        self._start = b""  # the game record after it
        self._moves = bytearray()
        self._record = b""
        self._shown = b""  # the record at the last node that was not chance's
        self._unshown = 0  # the chance outcomes since
        self._status = DEALING << PHASE_SHIFT
        self._info_states = InfoStateCache()

    def current_player(self) -> int:
        phase = self._status >> PHASE_SHIFT
        if phase == OVER:
            return _TERMINAL
        return _CHANCE if phase == DEALING else self._status >> HOLDER_SHIFT & HOLDER_MASK

    def is_terminal(self) -> bool:
        return self._status >> PHASE_SHIFT == OVER

    def chance_outcomes(self) -> Chances:
        if self.current_player() != _CHANCE:
            raise ValueError("this is not a chance node")
        if not self._record:
            return self.get_game()._deal.chances(self._dealt)
        game = thaw(self._record)[0]
        return card_chances(game["seats"]["hand"][game["owner"]].tolist())

    def returns(self) -> list[float]:
        if not self.is_terminal():
            return [0.0] * self.num_players()
        game = thaw(self._record)
        return [single.payoff_of(game, seat) for seat in range(self.num_players())]

    def resample_from_infostate(self, player_id: int, sampler: Callable[[], float]) -> "State":
        """A state that the player cannot tell from this one. One number from `sampler` fixes it."""
        info_state, seed = self._info_state(player_id), int(sampler() * 2**53)
        sample, rng = self.get_game().new_initial_state(), random.Random(seed)
        if info_state is not None:
            trace, game = sample_game(info_state, seed)
            sample._replay(trace, rng)
            sample._info_states.assume(info_state, trace, game)
        for _ in range(self._unshown):
            sample.apply_action(pyspiel.sample_action(sample.chance_outcomes(), rng.random())[0])
        return sample

    def __reduce__(self) -> tuple[Callable[[Game], "State"], tuple[Game]]:
        # OpenSpiel's own pickle fails in a worker that has not registered the game.
        return methodcaller("deserialize_state", self.serialize()), (self.get_game(),)

    def __deepcopy__(self, memo: object = None) -> "State":
        return self.clone()

    __copy__ = __deepcopy__

    def __str__(self) -> str:
        dealt = self.history()[-self._unshown :] if self._unshown else []
        names = " ".join(self._action_to_string(_CHANCE, outcome) for outcome in dealt)
        if not self._record:
            return f"Dealing: {names}"
        snapshot = take_snapshot(thaw(self._shown)[0])
        table = render_text(player_view(snapshot, self.get_game().rules, None))
        return f"{table}\nSad deals: {names}" if self.is_chance_node() else table

    def _legal_actions(self, player: int) -> list[int]:
        return _ACTIONS_OF[self._status & LEGAL_MASK]

    def _action_to_string(self, player: int, action: int) -> str:
        check_integer("action", action, 0, FIRST_SEAT + self.num_players() - 1)
        return Action(action).name if action < FIRST_SEAT else f"player_{action - FIRST_SEAT}"

    def _apply_action(self, action: int) -> None:
        player = self.current_player()
        self._check(player, action)
        self._unshown += player == _CHANCE
        if self._record:
            game = thaw(self._record)
            self._moves.append(action)
            self._arrive(game, single.apply_move(game, action))
            return
        self._dealt += bytes([action])
        deal = self.get_game()._deal
        if len(self._dealt) == deal.length:
            game = deal.game(self._dealt)
            self._start = game.tobytes()
            self._arrive(game, single.status_of(game))

    def _replay(self, trace: Trace, rng: random.Random) -> None:
        for action in (*self.get_game()._deal.outcomes(thaw(trace.start), rng), *trace.moves):
            self.apply_action(action)

    def _check(self, player: int, action: int) -> None:
        if player == _TERMINAL:
            raise ValueError(f"the game is over, so action {action} cannot be played")
        if player == _CHANCE:
            possible = [outcome for outcome, _ in self.chance_outcomes()]
            if action not in possible:
                raise ValueError(f"chance cannot give {action} now. Its outcomes: {possible}")
        elif action not in self._legal_actions(player):
            raise ValueError(refusal(player, action, self._status & LEGAL_MASK))

    def _arrive(self, game: Array, status: int) -> None:
        self._record, self._status = game.tobytes(), status
        if status >> PHASE_SHIFT != DEALING:
            self._shown, self._unshown = self._record, 0

    def _observation(self, player: int, size: int) -> Array:
        """Zeros until the first deal is complete."""
        seat = check_integer("player", player, 0, self.num_players() - 1)
        row = np.zeros(size, np.int8)
        if self._shown:
            single.observe_game(thaw(self._shown), seat, row, np.zeros(ACTIONS, np.int8))
        return row

    def _info_state(self, player: int) -> InfoState | None:
        """None until the first deal is complete."""
        seat = check_integer("player", player, 0, self.num_players() - 1)
        if not self._record:
            return None
        trace = Trace(self._start, self._moves)
        return self._info_states.recall(trace, self.get_game().rules, seat)


def _load_game(game_string: str) -> Game:
    register_games()
    return pyspiel.load_game(game_string)

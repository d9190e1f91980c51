"""The real games, which wait at the start of a round for their next tree."""

import numpy as np

from gfbf_env.cards import ACTIONS
from gfbf_env.engine.batch import deal_games, seed_games
from gfbf_env.engine.generator import seed_words
from gfbf_env.engine.state import BUILDING, NOBODY, OVER, new_games
from gfbf_env.envs.saving import checked_records
from gfbf_env.learn.common.trainer import StateDict
from gfbf_env.learn.tree.config import TreeConfig
from gfbf_env.support.arrays import Array

_HABIT_SPREAD = 1.5  # of a habit's log-weights


class GamePool:
    """In `habit_share` of the games the first seat has a random habit, which leads to positions
    that good play would not reach. `habits` is zero for the others."""

    def __init__(self, config: TreeConfig) -> None:
        self._config, size, seed = config, config.games, config.seed
        self.games = new_games(config.rules, size)
        self.habits = np.zeros((size, ACTIONS), np.float32)
        self._unusual = np.zeros(size, np.bool_)
        everyone = np.ones(size, np.bool_)
        seed_games(self.games, seed_words(seed, size), everyone)
        self._deal(everyone, np.random.default_rng(seed))

    def restart(self, max_rounds: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Deal again where a game is over, or has stalled for `max_rounds`.

        Returns the ordinary games among those: their places, the first seat's payoffs, and rounds.
        """
        ended = (self.games["phase"] == OVER) | (self.games["round"] >= max_rounds)
        places = np.flatnonzero(ended & ~self._unusual)
        winners, rounds = self.games["winner"][places], self.games["round"][places]
        others = self._config.rules.num_players - 1
        payoffs = np.where(winners == 0, 1, (winners != NOBODY) / -others)
        self._deal(ended, rng)
        return places, payoffs, rounds

    def state_dict(self) -> StateDict:
        return {"records": self.games, "habits": self.habits, "unusual": self._unusual}

    def load_state_dict(self, state: StateDict) -> None:
        records = checked_records(state["records"], self.games)
        if (records["phase"] != BUILDING).any() or records["stack_size"].any():
            raise ValueError("its games in progress are not at the start of a round")
        self.games[:], self.habits[:], self._unusual[:] = records, state["habits"], state["unusual"]

    def _deal(self, chosen: Array, rng: np.random.Generator) -> None:
        scrambled = chosen & (rng.random(len(chosen)) < self._config.random_starts)
        deal_games(self.games, chosen & ~scrambled, 0.0)
        deal_games(self.games, scrambled, 1.0)
        has_habit = rng.random(chosen.sum()) < self._config.habit_share
        weights = rng.lognormal(0, _HABIT_SPREAD, (len(has_habit), ACTIONS))
        self.habits[chosen] = weights * has_habit[:, None]
        self._unusual[chosen] = has_habit | scrambled[chosen]

"""The table, with the responders that it learns against and the order in which they join."""

from typing import Any

import numpy as np

from gfbf_env.bots.loading import load_bot
from gfbf_env.learn.common.trainer import Metrics, StateDict
from gfbf_env.learn.tabular.config import TabularConfig
from gfbf_env.learn.tabular.regret_matching import improve
from gfbf_env.learn.tabular.table import Table, make_table, reset_player
from gfbf_env.learn.tabular.workspace import Settings
from gfbf_env.solver.two_player.graph import explore
from gfbf_env.solver.two_player.policy_table import BOT, INFORMED, entries_of, events_of, make_views
from gfbf_env.solver.two_player.tabulation import tabulate
from gfbf_env.support.arrays import Array

_HEURISTIC, _FIRST_EXPLOITER = INFORMED + 1, INFORMED + 2
_EXPLOITER_SWEEPS = 15
_FULL_SWEEPS = 2  # at the start, so that every position has a value
# A sweep takes each group that a responder visits this often in a game, and a sample of the rest.
_SURE_VISITS, _LEAST_CHANCE = 0.01, 0.01


class Teacher:
    def __init__(self, config: TabularConfig) -> None:
        self._config = config
        self.graph, self.games = explore(config.rules)
        self.views = make_views(self.graph, _FIRST_EXPLOITER + config.exploiters)
        self.table = make_table(self.graph, self.views)
        if config.heuristic_share:
            bot = load_bot("heuristic", rules=config.rules)
            self.table.policy[entries_of(self.views, _HEURISTIC)] = tabulate(
                self.graph,
                self.views,
                self.games,
                lambda *seen: np.log(bot.probabilities(*seen) + 1e-30),
            )

    def update(self, number: int, rng: np.random.Generator) -> tuple[int, Metrics]:
        """Returns how many times one of the bot's views learned, and the responders' returns."""
        config, table, metrics = self._config, self.table, {}
        joined = max(number + 1 - config.warm_up, 0)
        if joined:
            player = _FIRST_EXPLOITER + (joined - 1) % config.exploiters
            metrics["table/exploiter_return"] = self._exploit(table, player, rng)
        exploiters = min(joined, config.exploiters)
        shares = np.zeros(len(self.views.at))
        shares[INFORMED], shares[_HEURISTIC] = config.told_share, config.heuristic_share
        left = (1 - shares.sum()) / max(exploiters, 1)
        shares[_FIRST_EXPLOITER : _FIRST_EXPLOITER + exploiters] = left
        players = np.arange(len(shares))
        settings = Settings(
            responders=np.flatnonzero(shares[1:]),
            shares=shares[1:] / shares.sum(),
            best_response_shares=1.0 * (players[1:] >= _FIRST_EXPLOITER),
            bonuses=config.stalling_cost * (players[1:] == _HEURISTIC),
            learns=players != _HEURISTIC,
            iterations=6,
            regret_decay=0.9995,
            tremble=0.002,
            least_rate=0.0,
            peak_decay=0.999 if joined > 1 else 0.0,  # the warm-up leaves no peaks
        )
        learned = sum(self._sweep(table, settings, rng) for _ in range(config.sweeps))
        metrics["table/told_return"] = self._return_of(INFORMED)
        if config.heuristic_share:
            metrics["table/heuristic_return"] = self._return_of(_HEURISTIC)
        return learned, metrics

    def exploit(self, policy: Array, rng: np.random.Generator) -> tuple[float, Array]:
        """A new exploiter's return against the bot's [entries], and its visits to the [views].

        It takes the place of one that the table has learned against.
        """
        table = self.table._replace(policy=self.table.policy.copy())
        table.policy[entries_of(self.views, BOT)] = policy
        found = self._exploit(table, _FIRST_EXPLOITER, rng)
        met = self.views.at[BOT, ::-1].T.ravel()
        visits = np.maximum(table.visits[_FIRST_EXPLOITER - 1], 0)
        return found, np.bincount(met, visits, len(table.peaks))

    def state_dict(self, is_learning: bool) -> StateDict:
        """What cannot be computed again: the entries that matter and differ from a new table's."""
        new = make_table(self.graph, self.views)
        state: StateDict = {}
        for name, kept in self._kept(is_learning).items():
            array = getattr(self.table, name)[kept]
            changed = array != getattr(new, name)[kept]
            state |= {name: array[changed], f"{name}_changed": np.packbits(changed)}
        return state

    def load_state_dict(self, state: StateDict) -> None:
        new = make_table(self.graph, self.views)
        for name, kept in self._kept("regrets" in state).items():
            array = getattr(new, name)
            part = array[kept]
            if (bits := state.get(f"{name}_changed")) is None:  # release 0.2 kept every entry
                part = state[name].reshape(array.shape)[kept]
            else:
                changed = np.unpackbits(bits, count=part.size).view(bool)
                part[changed.reshape(part.shape)] = state[name]
            getattr(self.table, name)[kept] = part

    def _kept(self, is_learning: bool) -> dict[str, Any]:
        """Once the table has stopped learning, any exploiter starts afresh."""
        views, whole = self.views, slice(None)
        bots = {"event_values": events_of(views, BOT), "updates": whole, "peaks": whole}
        if not is_learning:
            return bots | {"policy": entries_of(views, BOT), "values": INFORMED - 1}
        learned = dict.fromkeys(("policy", "regrets"), ~entries_of(views, _HEURISTIC))
        return bots | learned | dict.fromkeys(("values", "visits", "flows"), whole)

    def _exploit(self, table: Table, player: int, rng: np.random.Generator) -> float:
        """Train this responder afresh while the bot stands still.

        It starts from the informed responder's values, which are optimistic.
        """
        reset_player(self.graph, self.views, table, player)
        table.values[player - 1] = table.values[INFORMED - 1]
        table = table._replace(
            updates=np.zeros_like(table.updates), peaks=np.zeros_like(table.peaks)
        )
        settings = Settings(
            responders=np.array([player - 1]),
            shares=np.ones(len(table.values)),
            best_response_shares=np.ones(len(table.values)),
            bonuses=np.zeros(len(table.values)),
            learns=np.arange(len(self.views.at)) == player,
            iterations=1,
            regret_decay=0.9,
            tremble=0.0,
            least_rate=0.3,
            peak_decay=0.0,
        )
        for _ in range(_EXPLOITER_SWEEPS):
            self._sweep(table, settings, rng)
        return self._return_of(player)

    def _sweep(self, table: Table, settings: Settings, rng: np.random.Generator) -> int:
        graph, views = self.graph, self.views
        visits = np.add.reduceat(table.visits[settings.responders], 2 * graph.group_starts[:-1], 1)
        chances = np.sqrt(visits.max(axis=0, initial=0) / _SURE_VISITS) + _LEAST_CHANCE
        chosen = (rng.random(len(chances)) < chances) | (self.table.updates < _FULL_SWEEPS)
        improve(graph, views, table, rng.permutation(np.flatnonzero(chosen)), settings)
        return int(np.diff(views.of_group)[:: len(views.at)][chosen].sum())

    def _return_of(self, player: int) -> float:
        return float(self.table.values[player - 1] @ self.graph.deal_chances.repeat(2) / 2)

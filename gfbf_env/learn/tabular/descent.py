"""Exploitability descent on a table (Lockhart et al.), against the bracket's kind of responder.

A responder that learns beside the bot goes stale, and the bot then fits itself to it. So its values
keep drifting up toward those of one who is told the deal, and each phase has a fresh one.
"""

import numpy as np

from gfbf_env.cards import MAX_CARDS
from gfbf_env.learn.common.trainer import Metrics, StateDict
from gfbf_env.learn.tabular.belief_games import (
    BotTable,
    Responder,
    Round,
    play_games,
    write_chances,
)
from gfbf_env.learn.tabular.config import TabularConfig
from gfbf_env.learn.tabular.lookup import look_up
from gfbf_env.solver.expansion import DRAWN, NEXT_ROUND
from gfbf_env.solver.lookup_model import lookup_over_network
from gfbf_env.solver.two_player import policy_table
from gfbf_env.solver.two_player.backups import Model, make_backup
from gfbf_env.solver.two_player.chances import Ask, branch_columns, no_chances
from gfbf_env.solver.two_player.graph import explore
from gfbf_env.solver.two_player.grid import first_inner_point, make_grid
from gfbf_env.solver.two_player.induction import solve_vertices
from gfbf_env.solver.two_player.playouts import make_yardstick, upper_bound
from gfbf_env.solver.two_player.tabulation import tabulate
from gfbf_env.solver.two_player.trials import make_trials, run_trials
from gfbf_env.solver.two_player.views import ENDS, NO_SEAT, PAYOFFS, make_views, opening_beliefs
from gfbf_env.support.arrays import Array

_LONGEST_HORIZON = 200  # the table does not count rounds, so a longer game would tell it little
_GRID_LEVEL, _MOST_POINTS = 3, 300_000
_STEPS = 25  # in a phase. In each the responder learns alone, and then both do
_DRIFT = 0.1  # of the way to the informed values, in each step
_PACE_DECAY = 0.7  # from each phase to the next
_TRIAL_SHARE = 0.08  # of a phase's rounds, in each sort of trial that judges the table
_SAVED = ("policy", "event_values", "visits")


class Descent:
    """It has no policy until `start_from` or `load_state_dict` gives it one."""

    def __init__(self, config: TabularConfig) -> None:
        self._config, self.phases = config, 0
        self._graph, self._games = explore(config.rules)
        self._views, self._trees = make_views(self._graph, self._games, config.rules)
        self._chances = no_chances(self._views, self._trees, self._games)
        self._layout = layout = policy_table.make_views(self._graph, players=1)
        start, role = np.divmod(self._views.seat, 2)
        own = layout.at[policy_table.BOT, role, start]
        self.bot = BotTable(
            policy=np.zeros(layout.first_entry[-1], np.float32),
            event_values=np.zeros(layout.first_event[-1], np.float32),
            visits=np.zeros(len(own)),
            first_entry=layout.first_entry[own],
            first_event=layout.first_event[own],
            plans=self._graph.plans,
            columns=branch_columns(self._trees),
        )
        self._judgement: tuple[float, Array] | None = None

    def start_from(self, ask: Ask) -> None:
        """This bot's stacks and stops. An owner flips on as would be best with the deck open."""
        graph, layout = self._graph, self._layout
        self.bot.policy[:] = tabulate(
            graph, layout, self._games, lambda *seen: np.log(ask(*seen) + 1e-30)
        )
        yardstick = make_yardstick(self._games, self._config.rules)
        start, other_owns = np.divmod(np.maximum(graph.outcomes - NEXT_ROUND, 0), 2)
        onward = yardstick.values[-1, yardstick.position[start]] * (1 - 2 * other_owns)
        values = np.where(
            graph.outcomes < NEXT_ROUND, PAYOFFS[graph.outcomes.clip(max=DRAWN)], onward
        )
        shifts = layout.first_event[layout.at[policy_table.BOT, 0]] - graph.first_outcome[:-1]
        places = np.arange(len(values)) + shifts.repeat(np.diff(graph.first_outcome))
        self.bot.event_values[:] = np.bincount(places, values) / np.bincount(places)

    def learn(self, rounds: int, rng: np.random.Generator) -> Metrics:
        """One phase, which is undone if it leaves the table more exploitable."""
        self._judgement, before = self._judgement or self._judge(), self.state_dict()
        self._play_phase(self._judgement[1], rounds, rng)
        judgement = self._judge()
        if judgement[0] <= self._judgement[0]:
            self._judgement = judgement
        else:
            self._restore(before)
        self.phases += 1
        return {"descent/phase": judgement[0], "descent/exploitability": self._judgement[0]}

    def over_network(self, network: bytes) -> bytes:
        parts = self._views, self._trees, self.bot, self._games, self._config.lookup_size
        keys, chances = look_up(*parts)
        return lookup_over_network(keys, chances, network) if len(keys) else network

    def state_dict(self) -> StateDict:
        arrays = {name: getattr(self.bot, name).copy() for name in _SAVED}
        return arrays | {"phases": np.array(self.phases)}

    def load_state_dict(self, state: StateDict) -> None:
        self._restore(state)
        self.phases, self._judgement = int(state["phases"]), None

    def _restore(self, state: StateDict) -> None:
        for name in _SAVED:
            getattr(self.bot, name)[:] = state[name]

    def _model(self) -> Model:
        """Against the table as it is now, with an empty grid."""
        model = Model(self._views, self._trees, self._chances, make_grid(self._views, _MOST_POINTS))
        write_chances(model, self.bot)
        return model

    def _judge(self) -> tuple[float, Array]:
        """An estimate of the table's exploitability, and each seat's informed value."""
        model, config = self._model(), self._config
        values = solve_vertices(model, min(config.rules.max_rounds, _LONGEST_HORIZON))
        trials = make_trials(model, values, config.seed)
        for on_grid in (True, False, True):
            run_trials(model, trials, 1 + int(_TRIAL_SHARE * config.phase_rounds), on_grid)
        return upper_bound(model, trials.estimates[:, -1].copy()), values[-1, ENDS:].astype(float)

    def _play_phase(self, by_seat: Array, rounds: int, rng: np.random.Generator) -> None:
        model, views = self._model(), self._views
        informed = np.where(views.seats == NO_SEAT, 0, by_seat[views.seats])
        alphas = np.zeros((first_inner_point(views) + len(model.grid.views), informed.shape[1]))
        openings, joint = np.flatnonzero(views.openings), opening_beliefs(views)
        priors = joint / np.maximum(joint.sum(axis=1, keepdims=True), 1e-300)
        level = min(_GRID_LEVEL, model.grid.finest)
        responder = Responder(alphas, informed, level, openings, views.openings[openings], priors)
        now, each = _make_round(model, rng), -(-rounds // (2 * _STEPS + 2))
        alphas[ENDS : first_inner_point(views)] = informed[views.of_seat]
        play_games(model, self.bot, responder, now, 2 * each, 0.0)
        for _ in range(_STEPS):
            view = np.append(views.of_seat, model.grid.views[: model.grid.used[0]])
            used = alphas[ENDS : ENDS + len(view)]
            used += _DRIFT * (informed[view] - used)
            for pace in (0.0, _PACE_DECAY**self.phases):
                play_games(model, self.bot, responder, now, each, pace)


def _make_round(model: Model, rng: np.random.Generator) -> Round:
    backup, decks = make_backup(model, np.float32), model.views.seats.shape[1]
    nodes = len(backup.marks)
    return Round(
        backup=backup,
        alphas=np.zeros((nodes, decks)),
        is_valued=np.zeros(nodes, np.bool_),
        beliefs=np.zeros((2, decks)),
        costs=np.zeros(nodes + MAX_CARDS),
        stops=np.zeros(MAX_CARDS + 1, np.int64),
        event_totals=np.zeros((2, model.trees.event_counts.max())),
        generator=rng.integers(1 << 64, size=1, dtype=np.uint64),
    )

import copy

import numpy as np
import numpy_update
import pytest

from gfbf_env import Rules
from gfbf_env.learn.tabular.regret_matching import improve
from gfbf_env.learn.tabular.table import make_table
from gfbf_env.learn.tabular.workspace import Settings
from gfbf_env.solver.two_player.graph import explore
from gfbf_env.solver.two_player.policy_table import make_views


@pytest.mark.parametrize(
    ("responders", "learns"),
    [([0, 1, 2], [True, True, False, True]), ([2], [False, False, False, True])],
    ids=["the bot learns", "an exploiter learns alone"],
)
def test_the_kernels_update_a_group_as_numpy_does(responders, learns):
    graph, _ = explore(Rules(2, deck=(5, 3), hand_size=3, goods_to_win=2))
    views, rng = make_views(graph, len(learns)), np.random.default_rng(0)
    table = make_table(graph, views)
    for name in ("regrets", "event_values", "values", "visits", "peaks"):
        getattr(table, name)[:] = rng.uniform(0.1, 1, getattr(table, name).shape)
    table.flows[:] = rng.uniform(0, 0.001, table.flows.shape)
    table.updates[:] = rng.integers(12, size=len(table.updates))
    settings = Settings(
        responders=np.array(responders),
        shares=np.array([0.2, 0.3, 0.5]),
        best_response_shares=np.array([0.0, 0.0, 0.8]),
        bonuses=np.array([0.0, 0.05, 0.0]),
        learns=np.array(learns),
        iterations=3,
        regret_decay=0.9,
        tremble=0.1,
        least_rate=0.3,
        peak_decay=0.8,
    )
    largest = np.diff(graph.group_starts).argmax()
    groups = np.array([largest, *rng.integers(len(table.updates), size=12), largest])
    expected, before = copy.deepcopy(table), copy.deepcopy(table)
    improve(graph, views, table, groups, settings)
    for group in groups:
        numpy_update.update(graph, views, expected, group, settings)
    for name, ours, theirs, old in zip(table._fields, table, expected, before, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4, err_msg=name)
        assert np.abs(ours - old).max() > 0.01, name

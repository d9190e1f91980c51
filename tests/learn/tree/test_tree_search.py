"""Round trees against brute force: every history of a round, one at a time, with autograd."""

import numpy as np
import pytest
import torch
from games import ALL_WILDS

from gfbf_env import Rules
from gfbf_env.cards import FIRST_CARD
from gfbf_env.engine import single
from gfbf_env.engine.layout import COUNTS_SIZE, LAST_ROUNDS
from gfbf_env.engine.state import DEALING, OVER
from gfbf_env.learn.common.all_actions import all_actions_loss
from gfbf_env.learn.tree import search
from gfbf_env.learn.tree.config import TreeConfig
from gfbf_env.learn.tree.learner import sample_decisions
from gfbf_env.learn.tree.pool import GamePool
from gfbf_env.learn.tree.search import EXPLOITER, POLICY, Exploration, TreeSearch

DISCOUNT = 0.9
WHOLE = Exploration(1e-12, [(0, 0)] * 2)
SMALL = {"deck": (5, 2), "hand_size": 2, "goods_to_win": 2}
WILD = SMALL | {"num_players": 3, "deck": (6, 2)}
RULES = {
    "two": Rules(2, **SMALL | {"hand_size": 3}),
    "three": Rules(3, **SMALL),
    "right": Rules(3, direction="right", owner_must_flip="untouched", **SMALL),
    "last_round": Rules(2, max_rounds=1, **SMALL),
    "wilds": Rules(wild_cards=("greedy", "blank"), blank_effect="swap_parties", **WILD),
}


class LinearActor:
    def __init__(self, seed):
        generator = torch.Generator().manual_seed(seed)
        self.weight = (0.2 * torch.randn(COUNTS_SIZE, 7, generator=generator)).requires_grad_()

    def log_policy(self, obs, masks):
        logits = torch.tensor(obs[..., :COUNTS_SIZE]).float() @ self.weight
        return logits.masked_fill(torch.tensor(masks) == 0, -60).log_softmax(-1)

    def act(self, turn, games):
        return self.log_policy(turn.obs[games], turn.masks[games]).exp().detach().numpy()


def worth(hand_size, party_goods, place):
    """A made-up value for a seat, `place` seats after the next owner."""
    return 0.05 * hand_size + 0.3 * party_goods - 0.1 * place


def evaluator(rules):
    def evaluate(positions):
        width = 46 if rules.wild_cards else 39
        seats = positions[:, LAST_ROUNDS:][:, : width * rules.num_players]
        seats = seats.reshape(len(positions), -1, width)
        places = np.arange(rules.num_players)
        return worth(seats[..., :8].sum(2), seats[..., 31:34].sum(2), places).astype(np.float32)

    return evaluate


def brute_force(game, seating, actors, first_round):
    """Each seat's expected value of the rest of the round."""
    record, players = game[0], len(seating)
    if record["phase"] == OVER:
        won = torch.arange(players) == int(record["winner"])
        return torch.where(won, 1, -float(won.any()) / (players - 1))
    if record["round"] != first_round:
        places = np.empty(players)
        places[(record["owner"] + np.arange(players) * record["rules"]["turn"]) % players] = range(
            players
        )
        seats = record["seats"][:players]
        return DISCOUNT * torch.tensor(worth(seats["hand_size"], seats["party"][:, 0], places))
    holder = int(record["holder"])
    if record["phase"] == DEALING:
        hand = record["seats"]["hand"][holder]
        chances = torch.tensor([0] * FIRST_CARD + list(hand / hand.sum()))
    else:
        obs, mask = np.zeros(COUNTS_SIZE, np.int8), np.zeros(7, np.int8)
        single.observe_game(game, holder, obs, mask)
        chances = actors[seating[holder]].log_policy(obs, mask).exp() * torch.tensor(mask)
    total = 0
    for action in chances.nonzero()[:, 0].tolist():
        child = game.copy()
        single.apply_move(child, action)
        total = total + chances[action] * brute_force(child, seating, actors, first_round)
    return total


class Table:
    def __init__(self, rules, count=4, first_seat=EXPLOITER):
        self.rules, self.actors = rules, [LinearActor(0), LinearActor(1)]
        self.games = GamePool(
            TreeConfig(rules=rules, games=count, habit_share=0.0, random_starts=0.5, seed=3)
        ).games
        self.seating = np.full((count, rules.num_players), POLICY, np.int8)
        self.seating[:, 0] = first_seat
        self._search = TreeSearch(rules, "counts", DISCOUNT)

    def search(self, exploration=WHOLE, seed=0, habit=0.0):
        habits = np.full((len(self.games), 7), habit, np.float32)
        evaluate = evaluator(self.rules)
        return self._search(
            self.games, self.seating, habits, self.actors, evaluate, exploration, seed
        )

    def exact(self):
        """[games, seats]"""
        return torch.stack(
            [
                brute_force(self.games[[i]], seating, self.actors, self.games["round"][i])
                for i, seating in enumerate(self.seating)
            ]
        )

    def by_seat(self, values):
        players, turn = self.rules.num_players, self.games["rules"]["turn"][0]
        seats = (self.games["owner"][:, None] + np.arange(players) * turn) % players
        return np.take_along_axis(values, seats.argsort(1), 1)

    def gradient(self, trees, actor):
        rows, own = trees.decisions_of(actor), self.actors[actor]
        masks = trees.turn.masks[rows]
        log_policy = own.log_policy(trees.turn.obs[rows], masks).T
        q_values, reach = torch.tensor(trees.q_values[rows].T), torch.tensor(trees.reach[rows])
        loss = all_actions_loss(
            log_policy, q_values, torch.tensor(masks.T), weights=reach, entropy_weight=0
        )
        return -torch.autograd.grad(loss, own.weight)[0]


@pytest.mark.parametrize("rules", RULES.values(), ids=RULES)
def test_a_whole_tree_gives_the_exact_values_and_gradients(rules):
    table = Table(rules)
    trees, exact = table.search(), table.exact()
    np.testing.assert_allclose(table.by_seat(trees.values), exact.detach(), atol=1e-5)
    weights = [actor.weight for actor in table.actors]
    against, toward = torch.autograd.grad(exact[:, 0].sum(), weights)
    assert toward.abs().max() > 0.01 and against.abs().max() > 0.01
    torch.testing.assert_close(table.gradient(trees, EXPLOITER), toward, atol=1e-5, rtol=1e-3)
    torch.testing.assert_close(table.gradient(trees, POLICY), -against, atol=1e-5, rtol=1e-3)


def test_in_self_play_each_seat_follows_its_own_return():
    table = Table(RULES["three"], first_seat=POLICY)
    found = table.gradient(table.search(), POLICY)
    table.actors = [LinearActor(0) for _ in range(3)]
    table.seating[:] = range(3)
    returns = table.exact().sum(0)
    own = [
        torch.autograd.grad(returns[seat], actor.weight, retain_graph=True)[0]
        for seat, actor in enumerate(table.actors)
    ]
    torch.testing.assert_close(found, sum(own), atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("rules", [RULES["two"], Rules(**WILD | ALL_WILDS | {"deck": (4, 2)})])
def test_pruning_trembles_and_habits_leave_the_values_unbiased(rules):
    table, found = Table(rules), []
    for seed in range(600):
        table.games["generator"] = seed  # for the cards that Sad deals
        found.append(table.search(Exploration(0.4, [(0.3, 0.5)] * 2), seed, habit=1).values)
    found = np.stack([table.by_seat(values) for values in found])
    assert found.std(0).max() > 0.02
    error = np.abs(found.mean(0) - table.exact().detach().numpy())
    assert (error <= 4 * found.std(0) / np.sqrt(len(found)) + 1e-5).all()


def test_pruning_leaves_the_gradient_unbiased():
    table, pruned = Table(RULES["two"]), Exploration(0.3, [(0, 0)] * 2)
    exact = table.gradient(table.search(), EXPLOITER)
    found = torch.stack([table.gradient(table.search(pruned, i), EXPLOITER) for i in range(400)])
    assert found.std(0).max() > 0.02
    assert (found.mean(0) - exact).norm() < 0.1 * exact.norm()


def test_the_real_games_go_on_as_the_policy_plays():
    table = Table(RULES["three"], count=1)
    exact = table.exact()[0].detach()
    table.games, table.seating = table.games.repeat(2000), table.seating.repeat(2000, 0)
    after = table.search(Exploration(0.01, [(0.5, 0.5)] * 2)).next_games
    values = [brute_force(after[[i]], table.seating[0], [], 0) for i in range(len(after))]
    np.testing.assert_allclose(np.mean(values, 0), exact, atol=0.03)


def test_the_buffers_size_changes_nothing_and_their_limit_is_named(monkeypatch):
    roomy = Table(Rules(3), count=8).search(Exploration(0.02, [(0.1, 0.1)] * 2))
    monkeypatch.setattr(search, "_FIRST_CAPACITY", 4)
    cramped = Table(Rules(3), count=8).search(Exploration(0.02, [(0.1, 0.1)] * 2))
    for name in ("q_values", "reach", "values", "next_games", "moves"):
        assert np.array_equal(getattr(roomy, name), getattr(cramped, name))

    monkeypatch.setattr(search, "MAX_NODES", 1 << 14)
    extreme = Table(Rules(2, deck=(13, 12), hand_size=12), count=8)
    assert extreme.search(Exploration(0.05, [(0.1, 0.1)] * 2)).reach.any()
    with pytest.raises(ValueError, match="over 16,384 nodes. Raise branch_reach"):
        extreme.search()


def test_sampled_decisions_keep_their_reach_on_average():
    trees = Table(RULES["three"], count=12).search()
    rows, total = trees.decisions_of(POLICY), np.zeros(len(trees.reach))
    for draw in np.arange(20_000) / 20_000:
        chosen, weights = sample_decisions(trees, rows, 10, 0.02, draw)
        assert len(chosen) <= 10
        total[chosen] += weights / 20_000
    assert len(rows) > 20 and not np.delete(total, rows).any()
    np.testing.assert_allclose(total[rows], trees.reach[rows], atol=0.02)

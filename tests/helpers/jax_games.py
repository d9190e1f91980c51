"""Batches of JAX games, played beside the engine through public names only."""

import functools
from collections import Counter

import jax
import numpy as np
from reference import CARDS

import gfbf_env
import gfbf_env.jax

GAMES = 256
NO_ACTIONS = (-1, -7, 7, 8, 32, 33, 2**31 - 1, -(2**31))


class Games:
    """Each function is compiled once, for GAMES games, and gives NumPy arrays."""

    def __init__(self, **keywords):
        self.env = env = gfbf_env.jax.make(**keywords)
        self.rng = np.random.default_rng(0)
        self._init, self._step, self._observe = (
            jax.jit(jax.vmap(function)) for function in (env.init, env.step, env.observe)
        )

    def keys(self):
        return self.rng.integers(2**32, size=(GAMES, 2), dtype=np.uint32)

    def init(self):
        return _on_host(self._init(self.keys()))

    def step(self, state, actions, keys=None):
        keys = self.keys() if keys is None else keys
        return _on_host(self._step(state, np.int32(actions), keys))

    def observe(self, state, player):
        return np.asarray(self._observe(state, np.full(GAMES, player, np.int32)))

    def views(self, state):
        """[games, players, D]"""
        return np.stack([self.observe(state, seat) for seat in range(self.env.num_players)], 1)

    def hands(self, state):
        """[games, players, kinds]"""
        seen = gfbf_env.decode_observation(self.views(state))
        return np.dstack([seen["hand_goods"], seen["hand_bads"], seen["hand_wilds"]])

    def any_of(self, masks):
        return (self.rng.random(masks.shape) + masks).argmax(1)

    def random_play(self, steps):
        state = self.init()
        for _ in range(steps):
            yield state
            state = self.step(state, self.any_of(state.legal_action_mask))


@functools.cache
def _games(rules, observation):
    return Games(rules=rules, observation=observation)


def games_of(observation="counts", **options):
    games = _games(gfbf_env.Rules(**options), observation)
    games.rng = np.random.default_rng(0)
    return games


def _on_host(state):
    return jax.tree.map(np.asarray, state)


def copies(state, game):
    return jax.tree.map(lambda field: np.repeat(field[game : game + 1], GAMES, 0), state)


def compare_with_engine(games, moves):
    """Play at least so many moves in both, a few of them illegal. Counts what came up."""
    env, met = games.env, Counter()
    settings = {"observation": env.observation, "illegal_action": "forfeit", "rules": env.rules}
    batch = gfbf_env.BatchEnv(GAMES, seed=0, auto_reset=False, **settings)
    while met["moves"] < moves:
        state = games.init()
        hands = [
            ["".join(map(str.__mul__, CARDS, h)) for h in g] for g in games.hands(state).tolist()
        ]
        owners = state.current_player.tolist()
        step = batch.reset(
            positions=[{"hands": h, "owner": o} for h, o in zip(hands, owners, strict=True)]
        )
        terminated, truncated, count = np.zeros((3, GAMES), int)
        while (live := step.player >= 0).any():
            slips = games.rng.random(GAMES) < 0.002
            actions = games.any_of((step.action_mask == 1) ^ slips[:, None])
            step = batch.step(actions)
            views = np.stack(
                [batch.observe(seat)["observation"] for seat in range(env.num_players)], 1
            )
            out_of_range = (slips | ~live) & (games.rng.random(GAMES) < 0.5)
            actions = np.where(out_of_range, games.rng.choice(NO_ACTIONS, GAMES), actions)
            state = _step_to(games, state, actions, views, met)

            terminated, truncated = terminated | step.terminated, truncated | step.truncated
            count, goes_on = count + live, step.player >= 0
            assert np.array_equal(state.observation, views[range(GAMES), state.current_player])
            assert np.array_equal(state.observation, step.observation)
            assert np.array_equal(state.current_player[goes_on], step.player[goes_on])
            assert np.array_equal(state.legal_action_mask, step.action_mask | ~goes_on[:, None])
            assert np.array_equal(state.rewards, step.rewards)
            assert np.array_equal(state.terminated, terminated)
            assert np.array_equal(state.truncated, truncated)
            assert np.array_equal(state._step_count, count)
            met.update(
                moves=live.sum(),
                wins=(step.terminated & ~slips).sum(),
                forfeits=(step.terminated & slips).sum(),
                cut_offs=step.truncated.sum(),
            )
    return met


def _step_to(games, state, actions, views, met):
    """Step so that all see these views. For Sad's shuffle, find a key with the engine's luck."""
    keys = games.keys()
    after = games.step(state, actions, keys)
    differing = np.flatnonzero((games.views(after) != views).any((1, 2)))
    for game in differing:
        assert "sad" in games.env.rules.wild_cards, f"game {game} differs"
        keys[game] = _key_that_gives(games, copies(state, game), actions[game], views[game])
        met["shuffles"] += 1
    return games.step(state, actions, keys) if len(differing) else after


def _key_that_gives(games, state, action, views):
    for _ in range(1000):
        keys = games.keys()
        found = games.views(games.step(state, np.full(GAMES, action), keys))
        if (same := (found == views).all((1, 2))).any():
            return keys[same.argmax()]
        assert (found != found[0]).any(), "the games differ, and not by luck"
    raise AssertionError("no key gives the engine's shuffle")

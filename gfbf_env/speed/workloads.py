"""The loops that are timed, ours and our peers'. Each returns a function that does a little work
and says how many moves or rounds that was. Peers are imported only here, when asked for."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pettingzoo

from gfbf_env.adapters.gym.seating import Opponents
from gfbf_env.bots.loading import OpponentSource, load_bot
from gfbf_env.envs.aec import env as aec_env
from gfbf_env.envs.batch import BatchEnv
from gfbf_env.rollouts.collector import Collector
from gfbf_env.rules import Rules

if TYPE_CHECKING:
    from gfbf_env.learn.common.trainer import Trainer
    from gfbf_env.learn.maskable_ppo.config import MaskablePPOConfig
    from gfbf_env.learn.ppo.config import PPOConfig

GAMES = 4096
_STEPS_A_CALL = 20

Work = Callable[[], int]


def batch(rules: Rules, seed: int, threads: int = 1) -> Work:
    games = BatchEnv(GAMES, rules=rules, seed=seed, threads=threads, reuse_buffers=True)
    games.reset()

    def work() -> int:
        for _ in range(_STEPS_A_CALL):
            games.step(games.random_actions())
        return _STEPS_A_CALL * GAMES

    return work


def batch_on_two_threads(rules: Rules, seed: int) -> Work:
    return batch(rules, seed, threads=2)


def collector(rules: Rules, seed: int) -> Work:
    games = Collector(GAMES, seed, observation="counts", rules=rules)
    uniform = load_bot("random")
    return lambda: len(games.collect(uniform))


def jax_game(rules: Rules, seed: int) -> Work:
    from gfbf_env.jax import make

    return _jitted_games(make(rules=rules), seed)


def pgx_leduc(_: Rules, seed: int) -> Work:
    import pgx

    return _jitted_games(pgx.make("leduc_holdem"), seed)


def _jitted_games(env: Any, seed: int) -> Work:
    """Pgx's loop. Each step returns the whole state, so that XLA cannot drop the observations."""
    import jax
    from pgx.experimental import auto_reset

    step = jax.vmap(auto_reset(env.step, env.init))

    @jax.jit
    def advance(state: Any, key: jax.Array) -> tuple[Any, jax.Array]:
        key, choosing, dealing = jax.random.split(key, 3)
        actions = jax.random.categorical(choosing, jax.numpy.log(state.legal_action_mask))
        return step(state, actions, jax.random.split(dealing, GAMES)), key

    key = jax.random.PRNGKey(seed % (1 << 31))
    state = jax.jit(jax.vmap(env.init))(jax.random.split(key, GAMES))

    def work() -> int:
        nonlocal state, key
        for _ in range(_STEPS_A_CALL):
            state, key = advance(state, key)
        jax.block_until_ready(state)
        return _STEPS_A_CALL * GAMES

    return work


def aec(rules: Rules, seed: int) -> Work:
    return _random_games(aec_env(rules=rules), seed)


def pettingzoo_leduc(_: Rules, seed: int) -> Work:
    return _random_games(pettingzoo.make("aec", "classic/leduc_holdem-v4"), seed)


def _random_games(env: pettingzoo.AECEnv, seed: int) -> Work:
    """PettingZoo's documented loop. The closing steps take time but do not count as moves."""
    env.reset(seed=seed)

    def work() -> int:
        moves = 0
        env.reset()
        for agent in env.agent_iter():
            obs, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
            else:
                env.step(env.action_space(agent).sample(obs["action_mask"]))
                moves += 1
        return moves

    return work


def training(rules: Rules, seed: int) -> Work:
    from gfbf_env.learn.registry import make_trainer

    return _updates(make_trainer(_quick(rules, seed)))


def _updates(trainer: "Trainer") -> Work:
    def work() -> int:
        before = trainer.moves
        trainer.update()
        return trainer.moves - before

    return work


def searched_rounds(rules: Rules, seed: int) -> Work:
    """The config `tree` in its costliest stage, where both networks learn."""
    from gfbf_env.learn.config import load_config
    from gfbf_env.learn.registry import make_trainer

    games = 1024
    config = load_config("tree", {"rules": rules, "seed": seed, "games": games, "cycles": 0})
    trainer = make_trainer(config)
    trainer.load_state_dict(trainer.state_dict() | {"moves": np.array(config.moves * 3 // 4)})

    def work() -> int:
        trainer.update()
        return games

    return work


def sampled_rounds(rules: Rules, seed: int) -> Work:
    from gfbf_env.learn.registry import make_trainer

    trainer = make_trainer(_quick(rules, seed))

    def work() -> int:
        before = trainer.moves
        moves_a_round = trainer.update().get("games/moves_a_round", math.inf)
        return round((trainer.moves - before) / moves_a_round)

    return work


def quick_samples(rules: Rules, seed: int) -> Work:
    """Counts the moves that are learned from, and so no forced one, nor a past version's."""
    from gfbf_env.learn.ppo.trainer import PPOTrainer

    trainer = PPOTrainer(_quick(rules, seed))

    def work() -> int:
        before = trainer.main.samples
        trainer.update()
        return trainer.main.samples - before

    return work


def maskable_ppo_samples(rules: Rules, seed: int) -> Work:
    """Against random opponents, so that the peer pays for no network but its own."""
    from gfbf_env.adapters.sb3 import SB3VecEnv
    from gfbf_env.learn.maskable_ppo.trainer import MaskablePPOTrainer

    def make_env(config: "MaskablePPOConfig", _: OpponentSource) -> SB3VecEnv:
        return SB3VecEnv(config.games, "random", rules=rules, observation=config.observation)

    return _updates(MaskablePPOTrainer(_sb3(rules, seed, like_quick()), make_env))


def like_quick() -> dict[str, object]:
    """The keys of `quick` that decide the cost of a sample."""
    shared = {"observation", "hidden", "games", "steps", "minibatch", "epochs"}
    return _quick(Rules(), 0).model_dump(include=shared)


def sb3_vec_env(rules: Rules, seed: int, **changes: int) -> Work:
    from gfbf_env.learn.maskable_ppo.trainer import MaskablePPOTrainer

    return _updates(MaskablePPOTrainer(_sb3(rules, seed, changes)))


def dummy_vec_env(rules: Rules, seed: int, **changes: int) -> Work:
    """The same training on single games. They are bare, so that the peer pays for no wrapper."""
    from stable_baselines3.common.vec_env import DummyVecEnv

    from gfbf_env.adapters.single_agent import SingleAgentEnv
    from gfbf_env.learn.maskable_ppo.trainer import MaskablePPOTrainer

    def make_env(config: "MaskablePPOConfig", bots: OpponentSource) -> DummyVecEnv:
        one = functools.partial(SingleAgentEnv, Opponents(bots, rules), rules=rules)
        return DummyVecEnv([one] * config.games)

    return _updates(MaskablePPOTrainer(_sb3(rules, seed, changes), make_env))


wide_sb3_vec_env = functools.partial(sb3_vec_env, games=GAMES, minibatch=GAMES)
wide_dummy_vec_env = functools.partial(dummy_vec_env, games=GAMES, minibatch=GAMES)


def _sb3(rules: Rules, seed: int, changes: Mapping[str, object]) -> "MaskablePPOConfig":
    from gfbf_env.learn.config import load_config

    # A move costs about the same in a short rollout, which keeps the slow side's turn to seconds.
    config = load_config("sb3", {"rules": rules, "seed": seed, "steps": 2, **changes})
    return cast("MaskablePPOConfig", config)


def _quick(rules: Rules, seed: int) -> "PPOConfig":
    from gfbf_env.learn.config import load_config

    return cast("PPOConfig", load_config("quick", {"rules": rules, "seed": seed}))

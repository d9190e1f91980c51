"""Tianshou: DQN in the first seat of a five-player game, and random players in the others.

It shows how the pieces connect, and stops long before it has learned to play.

pip install tianshou && python train/tianshou_dqn.py
"""

from typing import Any

from tianshou.algorithm import DQN, MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.algorithm.random import MARLRandomDiscreteMaskedOffPolicyAlgorithm
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.utils.net.common import Net
from tianshou.utils.torch_utils import policy_within_training_step

import gfbf_env

GAMES = 8


def make_env() -> Any:
    return PettingZooEnv(gfbf_env.env(num_players=5))


def main(iterations: int = 5) -> None:
    env = make_env()
    actions = env.action_space
    shape = env.observation_space["observation"].shape
    network = Net(state_shape=shape, action_shape=actions.n, hidden_sizes=[64, 64])
    policy = DiscreteQLearningPolicy(model=network, action_space=actions, eps_training=0.2)
    # Tianshou counts every player's moves as steps, so a payoff may be many steps away.
    learner = DQN(policy=policy, optim=AdamOptimizerFactory(lr=1e-3), n_step_return_horizon=20)
    others = [MARLRandomDiscreteMaskedOffPolicyAlgorithm(actions) for _ in env.agents[1:]]
    table = MultiAgentOffPolicyAlgorithm(algorithms=[learner, *others], env=env)

    buffer = VectorReplayBuffer(20_000, GAMES)
    collector = Collector(table, DummyVectorEnv([make_env] * GAMES), buffer, exploration_noise=True)
    for iteration in range(iterations):
        with policy_within_training_step(table.policy):
            games = collector.collect(n_episode=GAMES, reset_before_collect=True)
            for _ in range(10):
                table.update(buffer, 256)
        print(f"Iteration {iteration}: mean payoffs {games.returns.mean(axis=0).round(2)}")


if __name__ == "__main__":
    main()

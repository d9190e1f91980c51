"""PPO in self-play, in one file to copy. It uses public names only.

Plain self-play goes round in cycles, so the score swings from update to update and from seed to
seed. recurrent_ppo.py damps that with a moving average of the weights, as `gfbf train` does.

python train/ppo.py runs/my-ppo.onnx [--updates 150]
"""

import argparse

import numpy as np
import torch
from torch import Tensor, nn

import gfbf_env

GAMES, STEPS, MINIBATCH = 1024, 64, 2048
LEARNING_RATE, CLIP, ENTROPY = 2e-3, 0.2, 0.02


class Agent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        size = gfbf_env.BatchEnv(1).reset().observation.shape[1]
        self.body = nn.Sequential(nn.Linear(size, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU())
        self.actor, self.critic = nn.Linear(128, 7), nn.Linear(128, 1)

    def forward(self, obs: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """Log-probabilities [n, 7] and values [n]."""
        hidden = self.body(obs.float())
        logits = self.actor(hidden).masked_fill(masks == 0, -60.0)
        return logits.log_softmax(1), self.critic(hidden)[:, 0]

    @torch.no_grad()
    def probabilities(self, observations: np.ndarray, action_masks: np.ndarray) -> np.ndarray:
        """This method makes it a bot."""
        log_policy, _ = self(torch.tensor(observations), torch.tensor(action_masks))
        return log_policy.exp().numpy() * action_masks

    @torch.no_grad()
    def values(self, observations: np.ndarray) -> np.ndarray:
        return self.critic(self.body(torch.tensor(observations).float()))[:, 0].numpy()


def learn(agent: Agent, optimiser: torch.optim.Optimizer, rollout: gfbf_env.Rollout) -> None:
    values, later = agent.values(rollout.observation), agent.values(rollout.waiting.observation)
    estimates = rollout.advantages(values, later, discount=0.99, gae_lambda=0.9)
    returns, advantages = (
        torch.tensor(estimates + values),
        torch.tensor(estimates / estimates.std()),
    )
    obs, masks, actions, old = map(
        torch.tensor,
        (rollout.observation, rollout.action_mask, rollout.action, rollout.probability),
    )
    for rows in torch.randperm(len(rollout)).split(MINIBATCH):
        log_policy, value = agent(obs[rows], masks[rows])
        ratio = log_policy.gather(1, actions[rows, None])[:, 0].exp() / old[rows]
        clipped = ratio.clamp(1 - CLIP, 1 + CLIP)
        gain = torch.minimum(ratio * advantages[rows], clipped * advantages[rows])
        entropy = -(log_policy.exp() * log_policy).sum(1)
        loss = ((value - returns[rows]) ** 2 - gain - ENTROPY * entropy).mean()
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(agent.parameters(), 1.0)
        optimiser.step()


def train(out: str, updates: int) -> gfbf_env.Evaluation:
    torch.manual_seed(0)
    agent = Agent()
    optimiser = torch.optim.Adam(agent.parameters(), LEARNING_RATE, eps=1e-5)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.05, updates)
    collector = gfbf_env.Collector(GAMES, seed=0, random_starts=0.1)
    for _ in range(updates):
        learn(agent, optimiser, collector.collect(agent, STEPS))
        schedule.step()
    gfbf_env.export_bot(nn.Sequential(agent.body, agent.actor), out)
    return gfbf_env.evaluate(out, "heuristic", games=4000)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train a four-player bot by PPO.")
    parser.add_argument("out", help="the .onnx file to write")
    parser.add_argument("--updates", type=int, default=150)
    arguments = parser.parse_args()
    score = train(arguments.out, arguments.updates)
    print(f"Among three heuristics: {score.mean_return:+.3f}, 95% interval {score.interval}")

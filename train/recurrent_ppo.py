"""Recurrent PPO in self-play, in one file to copy. It uses public names only.

The bot sees the table and the card count, and a GRU carries what else it remembers. Each player's
decisions are cut into short sequences, which start from the state that it had when it played them.

Plain self-play goes round in cycles, with or without memory, so its last policy may be any of them.
Here a moving average of the weights damps them: the policy is pulled toward it, as toward the
magnet of magnetic mirror descent (Sokota et al., 2022), and it is the average that is exported.

python train/recurrent_ppo.py runs/my-gru.onnx [--updates 150] [--seed 0]
"""

import argparse
import copy

import numpy as np
import torch
from torch import Tensor, nn

import gfbf_env

GAMES, STEPS, LENGTH, SEQUENCES = 1024, 64, 8, 256
LEARNING_RATE, CLIP, ENTROPY = 2e-3, 0.2, 0.02
MAGNET, AVERAGING = 0.2, 0.04  # the weight of the pull, and the average's step for each update


class Agent(nn.Module):
    observation, state_size = "counts", 32

    def __init__(self) -> None:
        super().__init__()
        size = gfbf_env.BatchEnv(1, observation=self.observation).reset().observation.shape[1]
        self.body = nn.Sequential(nn.Linear(size, 128), nn.ReLU())
        self.memory = nn.GRUCell(128, self.state_size)
        # It reads the present directly, which leaves the whole state for the past.
        self.head = nn.Sequential(nn.Linear(128 + self.state_size, 64), nn.ReLU())
        self.actor, self.critic = nn.Linear(64, 7), nn.Linear(64, 1)

    def think(self, obs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The features [n, 64] that the actor and the critic read, and the next state."""
        present = self.body(obs.float())
        state = self.memory(present, state)
        return self.head(torch.cat([present, state], 1)), state

    def forward(self, obs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Logits [n, 7] and the next state, as `export_bot` takes them."""
        features, state = self.think(obs, state)
        return self.actor(features), state

    @torch.no_grad()
    def step(self, obs: np.ndarray, masks: np.ndarray, states: np.ndarray) -> tuple:
        """This method makes it a bot."""
        logits, after = self(torch.tensor(obs), torch.tensor(states))
        return masked(logits, torch.tensor(masks)).exp().numpy() * masks, after.numpy()

    @torch.no_grad()
    def values(self, obs: np.ndarray, states: np.ndarray) -> np.ndarray:
        return self.critic(self.think(torch.tensor(obs), torch.tensor(states))[0])[:, 0].numpy()


def masked(logits: Tensor, masks: Tensor) -> Tensor:
    return logits.masked_fill(masks == 0, -60.0).log_softmax(-1)


def sequences(rollout: gfbf_env.Rollout) -> np.ndarray:
    """[n, LENGTH] rows, each of one player in one game. Short ones end in -1s."""
    following = np.where(rollout.next_row < len(rollout), rollout.next_row, -1)
    following = np.append(following, -1)  # so that -1 leads to -1
    rows = np.setdiff1d(np.arange(len(rollout)), following)
    columns: list[np.ndarray] = []
    while (rows >= 0).any() or len(columns) % LENGTH:
        columns.append(rows)
        rows = following[rows]
    cut = np.stack(columns, axis=1).reshape(-1, LENGTH)
    return cut[cut[:, 0] >= 0]


def learn(
    agent: Agent, average: Agent, optimiser: torch.optim.Optimizer, rollout: gfbf_env.Rollout
) -> None:
    values = agent.values(rollout.observation, rollout.bot_state)
    later = agent.values(rollout.waiting.observation, rollout.waiting.bot_state)
    estimates = rollout.advantages(values, later, discount=0.99, gae_lambda=0.9)
    returns, advantages = map(torch.tensor, (estimates + values, estimates / estimates.std()))
    obs, masks = torch.tensor(rollout.observation), torch.tensor(rollout.action_mask)
    actions, old = torch.tensor(rollout.action), torch.tensor(rollout.probability)
    states, every = torch.tensor(rollout.bot_state), torch.tensor(sequences(rollout))
    for batch in every[torch.randperm(len(every))].split(SEQUENCES):
        state, steps = states[batch[:, 0]], []
        for column in batch.T:
            features, state = agent.think(obs[column], state)
            steps.append(features)
        features, rows = torch.stack(steps, 1)[batch >= 0], batch[batch >= 0]
        log_policy, value = masked(agent.actor(features), masks[rows]), agent.critic(features)[:, 0]
        log_magnet = masked(average(obs[rows], states[rows])[0], masks[rows])
        ratio = log_policy.gather(1, actions[rows, None])[:, 0].exp() / old[rows]
        clipped = ratio.clamp(1 - CLIP, 1 + CLIP)
        gain = torch.minimum(ratio * advantages[rows], clipped * advantages[rows])
        entropy = -(log_policy.exp() * log_policy).sum(1)
        pull = (log_policy.exp() * (log_policy - log_magnet)).sum(1)  # the KL divergence
        loss = ((value - returns[rows]) ** 2 - gain - ENTROPY * entropy + MAGNET * pull).mean()
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(agent.parameters(), 1.0)
        optimiser.step()


def train(out: str, updates: int, seed: int = 0) -> gfbf_env.Evaluation:
    torch.manual_seed(seed)
    agent = Agent()
    average = copy.deepcopy(agent).requires_grad_(False)
    optimiser = torch.optim.Adam(agent.parameters(), LEARNING_RATE, eps=1e-5)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.05, updates)
    collector = gfbf_env.Collector(GAMES, seed, random_starts=0.1)
    for update in range(1, updates + 1):
        learn(agent, average, optimiser, collector.collect(agent, STEPS))
        schedule.step()
        for mean, weight in zip(average.parameters(), agent.parameters(), strict=True):
            mean.lerp_(weight.detach(), max(AVERAGING, 1 / update))  # a plain mean at first
    gfbf_env.export_bot(average, out, observation=agent.observation, state_size=agent.state_size)
    return gfbf_env.evaluate(out, "heuristic", games=4000)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train a four-player bot by recurrent PPO.")
    parser.add_argument("out", help="the .onnx file to write")
    parser.add_argument("--updates", type=int, default=150)
    parser.add_argument("--seed", type=int, default=0)
    score = train(**vars(parser.parse_args()))
    low, high = score.interval
    print(
        f"Among three heuristics: {score.mean_return:+.3f}, 95% interval {low:+.3f} to {high:+.3f}"
    )

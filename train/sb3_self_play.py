"""Stable-Baselines3: MaskablePPO in one seat, and its own past versions in the others.

It is one file to copy. `gfbf train sb3` is the same method, with logs and checkpoints.

python train/sb3_self_play.py runs/my-sb3.onnx [--moves 4000000] [--players 4] [--seed 0]
"""

import argparse
import copy

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import LinearSchedule
from torch import nn

import gfbf_env

GAMES, STEPS, MINIBATCH = 1024, 32, 1024
POOL_EVERY = 5  # updates between additions to the pool of older versions
ENTROPY = LinearSchedule(0.1, 0.03, 1.0)  # high, since a readable policy is easy to beat


class Snapshot:
    """A frozen copy of a model's actor. `probabilities` makes it a bot."""

    def take(self, model: MaskablePPO) -> None:
        layers = nn.Sequential(model.policy.mlp_extractor.policy_net, model.policy.action_net)
        self.actor = copy.deepcopy(layers).cpu()

    @torch.no_grad()
    def probabilities(self, observations: np.ndarray, action_masks: np.ndarray) -> np.ndarray:
        logits = self.actor(torch.tensor(observations).float())
        return logits.masked_fill(torch.tensor(action_masks) == 0, -torch.inf).softmax(1).numpy()


class SelfPlay(BaseCallback):
    """Brings the opponents and the entropy bonus up to date before each rollout."""

    model: MaskablePPO

    def __init__(self, latest: Snapshot, pool: list[Snapshot], moves: int) -> None:
        super().__init__()
        self.latest, self.pool, self.moves = latest, pool, moves

    def _on_rollout_start(self) -> None:
        self.model.ent_coef = ENTROPY(1 - self.num_timesteps / self.moves)
        self.latest.take(self.model)
        additions, since = divmod(self.num_timesteps // (GAMES * STEPS), POOL_EVERY)
        if not since:
            self.pool[additions % len(self.pool)].take(self.model)  # in place of the oldest

    def _on_step(self) -> bool:
        return True


def train(out: str, moves: int, players: int = 4, seed: int = 0) -> gfbf_env.Evaluation:
    latest, pool = Snapshot(), [Snapshot(), Snapshot()]
    opponents = {latest: 0.8} | dict.fromkeys(pool, 0.1)
    model = MaskablePPO(
        "MlpPolicy",
        gfbf_env.SB3VecEnv(GAMES, opponents, num_players=players),
        learning_rate=LinearSchedule(3e-3, 1e-4, 1.0),
        n_steps=STEPS,
        batch_size=MINIBATCH,
        n_epochs=1,
        gamma=0.995,
        policy_kwargs={"net_arch": [128, 128], "activation_fn": nn.ReLU},
        seed=seed,
        device="cpu",
    )
    for snapshot in opponents:  # they may have to move as soon as the games are dealt
        snapshot.take(model)
    model.learn(moves, SelfPlay(latest, pool, moves))
    gfbf_env.export_bot(model, out)
    return gfbf_env.evaluate(out, "heuristic", games=4000, num_players=players)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train a bot with Stable-Baselines3.")
    parser.add_argument("out", help="the .onnx file to write")
    parser.add_argument("--moves", type=int, default=4_000_000, help="by the learner's seat")
    parser.add_argument("--players", type=int, default=4, help="from 2 to 5")
    parser.add_argument("--seed", type=int, default=0)
    score = train(**vars(parser.parse_args()))
    low, high = score.interval
    print(f"Among heuristics: {score.mean_return:+.3f}, 95% interval {low:+.3f} to {high:+.3f}")

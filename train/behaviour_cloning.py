"""Behaviour cloning of any bot, in one file to copy. It uses public names only.

python train/behaviour_cloning.py champion runs/clone.onnx [--games 10000] [--players 4]
"""

import argparse

import torch
from torch import Tensor, nn

import gfbf_env

EPOCHS, MINIBATCH, LEARNING_RATE = 3, 256, 2e-3


def cross_entropy(network: nn.Module, obs: Tensor, masks: Tensor, actions: Tensor) -> Tensor:
    logits = network(obs.float()).masked_fill(masks == 0, -60.0)
    return nn.functional.cross_entropy(logits, actions)


def clone(teacher: str, out: str, games: int, players: int = 4) -> float:
    """Returns the cross-entropy on a tenth of the games, which it does not learn from."""
    played = gfbf_env.play_games(teacher, games, observation="counts", num_players=players)
    chosen = (played.action_mask.sum(axis=1) > 1) & (played.action >= 0)  # not forced or forfeited
    # By game, since the turns of one game are alike.
    held_out = played.game % 10 == 0
    columns = played.observation, played.action_mask, played.action
    data, test = (
        [torch.from_numpy(column[chosen & rows]) for column in columns]
        for rows in (~held_out, held_out)
    )

    torch.manual_seed(0)
    layers = nn.Linear(data[0].shape[1], 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()
    network = nn.Sequential(*layers, nn.Linear(128, 7))
    optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE)
    batches = [
        rows for _ in range(EPOCHS) for rows in torch.randperm(len(data[0])).split(MINIBATCH)
    ]
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, len(batches))
    for rows in batches:
        optimiser.zero_grad()
        cross_entropy(network, *(column[rows] for column in data)).backward()
        optimiser.step()
        schedule.step()
    gfbf_env.export_bot(network, out, rules=played.rules)
    return cross_entropy(network, *test).item()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Fit a bot to another's moves in self-play.")
    parser.add_argument("teacher", help="a bot's name or file")
    parser.add_argument("out", help="the .onnx file to write")
    parser.add_argument("--games", type=int, default=10_000)
    parser.add_argument("--players", type=int, default=4, help="from 2 to 5")
    print(f"Held-out cross-entropy: {clone(**vars(parser.parse_args())):.3f}")

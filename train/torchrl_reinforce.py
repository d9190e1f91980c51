"""TorchRL: REINFORCE in self-play, with one network in all five seats.

It shows how the pieces connect, and stops long before it has learned to play.

pip install torchrl && python train/torchrl_reinforce.py
"""

import torch
from tensordict.nn import TensorDictModule
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor

import gfbf_env


def main(games: int = 5) -> None:
    game = gfbf_env.env(num_players=5)
    env = PettingZooWrapper(game, group_map={"players": game.possible_agents}, use_mask=True)
    seen = ("players", "observation", "observation")
    network = MLP(env.observation_spec[seen].shape[-1], len(gfbf_env.Action), num_cells=[64, 64])
    actor = ProbabilisticActor(
        TensorDictModule(lambda rows: network(rows.float()), [seen], [("players", "logits")]),
        in_keys={"logits": ("players", "logits"), "mask": ("players", "action_mask")},
        out_keys=[env.action_key],
        distribution_class=MaskedCategorical,
        default_interaction_type="random",
    )
    optimiser = torch.optim.Adam(network.parameters(), 1e-3)

    for number in range(games):
        with torch.no_grad():
            moves = env.rollout(100_000, actor)  # it stops when the game does
        payoffs = moves["next", "players", "reward"].sum(0).squeeze(-1)
        log_probs = actor.get_dist(moves).log_prob(moves[env.action_key])
        # Every player has an action on every step. "mask" marks the one whose turn it was.
        loss = -(log_probs * payoffs)[moves["players", "mask"]].mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        print(f"Game {number}: {len(moves)} moves, payoffs {payoffs.tolist()}")


if __name__ == "__main__":
    main()

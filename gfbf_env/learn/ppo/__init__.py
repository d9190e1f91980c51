"""Proximal policy optimisation (Schulman et al., 2017) with action masks, in self-play.

From config to gradient step, read:

1. config.py: the settings.
2. trainer.py: `update` seats the networks, plays a rollout with rollouts/games.py, and learns. The
   loop that calls it, logs and saves is ../runner.py.
3. learner.py: acting, advantages, and the loop over epochs and minibatches.
4. loss.py: the clipped objective.

A round is one stack's way round the table, and takes several moves. The game has 7 actions.

The rest is optional. passes.py runs the networks, sparse_passes.py is its fast path, and
own_network.py wraps a user's network. stages.py is the registry's entry, and gives a plain
`PPOTrainer` unless the config asks for a warm start or a league. exploiter.py is `gfbf exploit`'s
attack on a finished bot, and not the exploiter that trainer.py seats in self-play.
"""

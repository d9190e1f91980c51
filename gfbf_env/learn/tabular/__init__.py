"""A policy for every two-player position: a table, a network that learns it, and then descent.

The game's rounds and views are in solver/two_player/. From config to gradient step, read:

1. config.py and trainer.py: the settings, and the three stages.
2. table.py and teacher.py: the first stage's policies, and who plays.
3. workspace.py, round_values.py and regret_matching.py: its update of one group of positions.
4. examples.py and distillation.py: the network's training data, and its gradient step.
5. descent.py and belief_games.py: the last stage's phases, and its games.
6. lookup.py: from its table to the observations that a bot file looks up.
"""

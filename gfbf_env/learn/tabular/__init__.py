"""Regret matching on a table of every two-player position, and a network that learns the result.

From config to gradient step, read:

1. config.py and trainer.py: the settings, and the two stages.
2. In solver/two_player/, plans.py, graph.py and policy_table.py: a round, its starts, and views.
3. table.py and teacher.py: the policies, and who plays.
4. workspace.py, round_values.py and regret_matching.py: one group's update.
5. examples.py and distillation.py: the network's training data, and its gradient step.
"""

"""Policy gradients from each round's whole tree, with an exploiter in the loop.

From config to gradient step, read:

1. config.py and stages.py: the settings, and the schedules of self-play, attack and answer.
2. trainer.py and rounds.py: one update searches a round of every game in pool.py, and learns.
3. search.py: a batch of trees gives Q-values for each observation. growth.py expands and prunes
   them in the arrays of buffers.py, and the critic of rounds.py values their leaves.
4. learner.py and ../common/all_actions.py: the gradient step.

exploiter.py is `gfbf exploit`'s attack on a finished bot.
"""

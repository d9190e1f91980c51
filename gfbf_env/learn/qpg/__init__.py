"""Q-based policy gradients (Srinivasan et al., 2018).

Read config.py, trainer.py, then targets.py and ../common/all_actions.py.
"""

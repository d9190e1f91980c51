"""Exploitability descent (Lockhart et al., 2019).

Read config.py, trainer.py, then q_values.py and ../common/all_actions.py.
"""

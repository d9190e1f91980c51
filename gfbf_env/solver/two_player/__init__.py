"""The two-player game with a secret deal: its rounds, views and beliefs."""

"""The package's version and the environment's."""

__version__ = "0.1.0"

# Changes with the rules or the observation layout. Bots and results carry it.
ENV_VERSION = "gfbf-v0"

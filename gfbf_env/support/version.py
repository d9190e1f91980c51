"""The versions of the package, the environment and saved results."""

__version__ = "0.3.0"

# Changes with the rules or the observation layout. Bots and results carry it.
ENV_VERSION = "gfbf-v0"

# Part of a saved tournament's or scorecard's identity: the last release that changed what a seed
# plays or how it is scored. Raise it only then, since every older folder is refused afterwards.
RESULTS_VERSION = "0.1.0"

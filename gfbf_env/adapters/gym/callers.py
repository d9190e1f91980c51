"""The space that release 0.2 named in a Stable-Baselines3 model saved from a `SubprocVecEnv`."""

from gymnasium.spaces import Box as WorkerBox

__all__ = ["WorkerBox"]

"""Numba's cache and pipeline, and primitives for compiled code. Nothing here knows the game."""

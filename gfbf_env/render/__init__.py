"""Showing a game to a person."""

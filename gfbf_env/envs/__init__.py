"""Thin adapters over the engine."""

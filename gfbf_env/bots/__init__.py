"""Bots: the protocol, the shipped ones, and loading from files."""

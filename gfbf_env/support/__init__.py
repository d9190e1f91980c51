"""Files, locks, checks and progress. Nothing here knows the game."""

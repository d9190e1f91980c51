"""The compiled game: the only copy of the rules. Nothing here is public."""

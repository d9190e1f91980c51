"""The compiled game. Nothing here is public."""

"""The command `gfbf`: argument parsing and printing only."""

"""The game in OpenSpiel."""

"""The bot `champion`: the shipped network whose rules are nearest to those asked for."""

from pathlib import Path

from gfbf_env.bots.onnx_file import open_model
from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.rules import Rules

SHIPPED = Path(__file__).parent / "shipped"


def champion_name(rules: Rules) -> str:
    """The name of its file, and of the config that trains it."""
    if rules.num_players == 2 and rules.open_deck:
        return "champion-2p-open"
    if rules.num_players == 4 and {"greedy", "sad"} & set(rules.wild_cards):
        return "champion-4p-wild"
    return f"champion-{rules.num_players}p"


def make_champion(rules: Rules) -> LoadedBot:
    return open_model((SHIPPED / f"{champion_name(rules)}.onnx").read_bytes(), "champion")

"""When a bot's play may not be what its name promises."""

from gfbf_env.bots.mixtures import members_of
from gfbf_env.bots.protocol import LoadedBot, View
from gfbf_env.bots.solver import SolverBot
from gfbf_env.engine.layout import TABLE_SIZE
from gfbf_env.rules import Rules


def rules_caveat(bot: LoadedBot, rules: Rules) -> str:
    """How the bot is out of place under these rules, or ""."""
    own = [each.rules for each, _ in members_of(bot) if each.rules and each.rules != rules]
    if not own:
        return ""
    made, played = own[0].changes(), rules.changes()
    options = [name for name in made | played if made.get(name) != played.get(name)]
    listed = ", ".join(option.removeprefix("num_").replace("_", " ") for option in options)
    return f"{bot.name} was made for other rules. They differ in: {listed}."


def plays_at_random(bot: LoadedBot, view: View) -> bool:
    """Whether the bot is `solver`, and has a choice to make that its table does not hold."""
    if not isinstance(bot.policy, SolverBot) or view.action_mask.sum() < 2:
        return False
    row = view.observation[None, :TABLE_SIZE]
    return not bot.policy.table_weights(row, view.action_mask[None]).any()

"""The rules in a few lines, true to the options in play."""

from gfbf_env.render.words import BLANK_DOES
from gfbf_env.rules import Rules


def summarise_rules(rules: Rules) -> list[tuple[str, str]]:
    """Each line, with the letter of the card that it is about, or "". A text bot's prompt too."""
    most = f" (at most {rules.max_stack} cards)" if rules.max_stack else ""
    unless = "" if rules.owner_must_flip == "always" else ", unless someone has flipped from it"
    cancels = (
        "it also sends one Bad to your hand"
        if rules.good_stays
        else "it cancels one Bad instead of joining: both cards go to your hand"
    )
    stays = "stays in your Party" if rules.bad_stays else "goes with them"
    lines = [
        ("", f"Collect {rules.goods_to_win} Goods in your Party, your face-up cards, to win."),
        ("", f"Each round, one player, the owner, sends a secret stack{most} from their hand "
             "round the table."),
        ("", "When a stack reaches you, flip its top card or pass it on."),
        ("G", f"A Good joins your Party. If your Party has Bads, {cancels}. Either way, you may "
              "flip again or pass."),
        ("B", f"A Bad ends your turn. It chases all your Goods to your hand, and {stays}. With no "
              "Goods to chase it joins your Party, and a third Bad sends all three to your hand."),
        ("", f"Bluff with care: if your own stack comes back, you must flip its top card{unless}. "
             "Only that one flip is forced: after a Good, flip again or take the rest back."),
        *(_wild(name, rules) for name in rules.wild_cards),
    ]  # fmt: skip
    if "max_rounds" in rules.changes():
        lines.append(("", f"The game stops with no winner after round {rules.max_rounds:,}."))
    return lines


def teach_rules(rules: Rules) -> list[tuple[str, str]]:
    """The summary for a person, who also needs to know how play goes round and when it stops."""
    card = "a Bad or a wild card" if rules.wild_cards else "a Bad"
    lines = [
        f"After {card} the stack moves on at once, or its owner takes the rest back.",
        f"A round ends when its stack is used up or taken back. Stacks go {rules.direction}, and "
        f"the player on the owner's {rules.direction} owns next. Anyone with no cards is skipped "
        "as owner, but still gets stacks and can win.",
    ]
    if "max_rounds" not in rules.changes():
        lines.append(f"The game stops with no winner after round {rules.max_rounds}.")
    return summarise_rules(rules) + [("", line) for line in lines]


def _wild(name: str, rules: Rules) -> tuple[str, str]:
    if name == "greedy":
        place = "Party" if rules.greedy_to == "party" else "hand"
        return "R", (
            f"Greedy ends your turn. It moves a card from your Party to the owner's {place}, and "
            "goes to your hand. From your own stack, it waits in your Party instead, and makes "
            "you flip the top card of the next stack that reaches you."
        )
    if name == "sad":
        return "S", (
            "Sad ends your turn. You keep one card of your hand, give the rest to the owner, and "
            "pick up Sad. From your own stack, you keep one at random and deal out the rest."
        )
    effects = ", then ".join(BLANK_DOES[each] for each in rules.blank_effect)
    return "X", f"Blank ends your turn: {effects}. Then it goes to your hand."

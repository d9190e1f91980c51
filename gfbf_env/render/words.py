"""The words for cards and their effects."""

from gfbf_env.cards import FIRST_CARD, LETTERS, Action

YOU = "You"
CARD_NAMES = {
    card: Action(FIRST_CARD + kind).name.capitalize() for kind, card in enumerate(LETTERS)
}
BLANK_DOES = {
    "nothing": "nothing happens",
    "clear_party": "the flipper's Party goes to their hand",
    "clear_all_parties": "every Party goes to its player's hand",
    "swap_parties": "the flipper swaps Parties with the next player",
}


def does(name: str, verb: str) -> str:
    """The subject with a verb that agrees: "You pass", "Ann passes"."""
    ending = "" if name == YOU else "es" if verb.endswith("s") else "s"
    return f"{name} {verb}{ending}"


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"

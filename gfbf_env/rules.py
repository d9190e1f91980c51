"""Rule options: presets, validation and the id."""

import hashlib
import json
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypedDict

from gfbf_env.cards import MAX_CARDS, MAX_PLAYERS
from gfbf_env.support.checks import brief, check_choice, check_flag, check_integer, unknown
from gfbf_env.support.files import AnyPath, read_toml
from gfbf_env.support.version import ENV_VERSION

RULES_FORMAT = 1
MAX_ROUNDS = 1_000_000
MAX_BLANK_EFFECTS = 8
WILD_CARDS = ("greedy", "sad", "blank")
BLANK_EFFECTS = ("nothing", "clear_party", "clear_all_parties", "swap_parties")
DECKS = {2: (9, 5), 3: (10, 5), 4: (14, 6), 5: (18, 7)}

PRESETS: dict[str, dict[str, Any]] = {
    "standard": {},
    "reviews": {
        "max_stack": 5,
        "hand_size": 5,
        "bad_stays": True,
        "good_stays": True,
        "owner_must_flip": "untouched",
    },
}
# Few enough histories for exact exploitability within seconds. A name's rules never change.
_SMALL = {"goods_to_win": 2}
SMALL_GAMES: dict[str, dict[str, Any]] = {
    "tiny-2p": _SMALL | {"num_players": 2, "deck": (3, 2), "hand_size": 2, "max_rounds": 2},
    "small-2p": _SMALL | {"num_players": 2, "deck": (3, 2), "hand_size": 2, "max_rounds": 3},
    "tiny-3p": _SMALL | {"num_players": 3, "deck": (3, 1), "hand_size": 1, "max_rounds": 3},
    "small-3p": _SMALL | {"num_players": 3, "deck": (4, 2), "hand_size": 2, "max_rounds": 2},
}


@dataclass(frozen=True, init=False, kw_only=True)
class Rules:
    """A frozen, validated set of rule options. An option given beside a preset overrides it."""

    num_players: int = 4
    max_stack: int | None = None
    hand_size: int  # the default depends on the player count, as does the deck's
    bad_stays: bool = False
    good_stays: bool = False
    owner_must_flip: str = "always"
    direction: str = "left"
    wild_cards: tuple[str, ...] = ()
    blank_effect: tuple[str, ...] = ()
    greedy_to: str = "hand"
    open_deck: bool = False
    deck: tuple[int, int]
    goods_to_win: int = 4
    max_rounds: int = 200

    def __init__(
        self, /, num_players: int = 4, *, preset: str = "standard", **options: Any
    ) -> None:
        check_keywords(options, RULE_KEYWORDS)
        chosen = _DEFAULTS | PRESETS[check_choice("preset", preset, PRESETS)] | options
        for name, value in _validate(chosen | {"num_players": num_players}).items():
            object.__setattr__(self, name, value)
        self._check_playable()

    @classmethod
    def named(cls, name: str, **overrides: Any) -> "Rules":
        """A small game: "tiny-2p", "small-2p", "tiny-3p" or "small-3p"."""
        return cls(**SMALL_GAMES[check_choice("name", name, SMALL_GAMES)] | overrides)

    @classmethod
    def from_file(cls, path: AnyPath, **overrides: Any) -> "Rules":
        """Read a flat TOML file of rule keywords, in which "none" stands for None."""
        options = read_rules_file(path)
        try:
            return cls(**options | overrides)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    @property
    def id(self) -> str:
        """A short name, such as "4p-0a1b2c3d", that is the same in every release."""
        # Only what differs from the standard game counts, so a new option changes no old id.
        text = json.dumps([ENV_VERSION, self.changes()], sort_keys=True)
        return f"{self.num_players}p-{hashlib.sha256(text.encode()).hexdigest()[:8]}"

    def to_dict(self) -> dict[str, Any]:
        """Every option as plain JSON data. `Rules(**rules.to_dict()) == rules`."""
        options = {name: getattr(self, name) for name in _DEFAULTS}
        return {k: list(v) if isinstance(v, tuple) else v for k, v in options.items()}

    def changes(self) -> dict[str, Any]:
        """The player count, and the options that differ from the standard game."""
        standard = Rules(self.num_players).to_dict()
        changed = {k: v for k, v in self.to_dict().items() if v != standard[k]}
        return {"num_players": self.num_players} | changed

    def __repr__(self) -> str:
        return f"Rules({', '.join(f'{k}={v!r}' for k, v in self.changes().items())})"

    def _check_playable(self) -> None:
        goods, bads = self.deck
        needed = self.num_players * self.hand_size
        if goods + bads > MAX_CARDS:
            raise ValueError(f"a deck holds at most {MAX_CARDS} cards, not {goods + bads}")
        if goods + bads < needed:
            raise ValueError(
                f"too few cards: {self.num_players} hands of {self.hand_size} need {needed}, "
                f"and the deck has {goods + bads}. Lower hand_size or enlarge deck"
            )
        if self.num_players == 2 and len(self.wild_cards) > 1:
            listed = " and ".join(self.wild_cards)
            raise ValueError(f"two players may use only one wild card, not {listed}")
        if goods < len(self.wild_cards):
            raise ValueError(
                f"too few Goods: each of {len(self.wild_cards)} wild cards replaces one, "
                f"and the deck has {goods}"
            )
        if "blank" in self.wild_cards and not self.blank_effect:
            raise ValueError(
                f"Blank needs a blank_effect: one or a list of {', '.join(BLANK_EFFECTS)}"
            )


_DEFAULTS = {field.name: getattr(Rules, field.name, None) for field in fields(Rules)}
RULE_KEYWORDS = ("preset", *_DEFAULTS)


def check_keywords(given: Collection[str], valid: Collection[str]) -> None:
    for name in given:
        if name not in valid:
            raise ValueError(unknown("keyword", name, valid))


def resolve_rules(options: Mapping[str, Any], others: Collection[str] = ()) -> Rules:
    """The rules that a caller's keywords ask for: rule options, or `rules=` a ready `Rules`.

    `others` are the caller's own keywords, so that a misspelt one is recognised too.
    """
    check_keywords(options, (*RULE_KEYWORDS, "rules", *others))
    loose = dict(options)
    rules = loose.pop("rules", None)
    if rules is None:
        return Rules(**loose)
    if not isinstance(rules, Rules):
        raise ValueError(f"rules must be a gfbf_env.Rules, not {brief(rules)}")
    if loose:
        raise ValueError(f"give rules= or single options, not both (got {', '.join(loose)})")
    return rules


def read_rules_file(path: AnyPath) -> dict[str, Any]:
    """The keywords in a rules file, not yet checked."""
    options = read_toml(path, "rules file", RULES_FORMAT)
    if not options:
        raise ValueError(
            f"rules file {path} has no settings: is it empty or cut short? "
            'For the standard game, write preset = "standard"'
        )
    return from_toml(options)


def from_toml(options: Mapping[str, Any]) -> dict[str, Any]:
    """TOML has no null, so files write "none"."""
    return {
        k: None if isinstance(v, str) and v.lower() == "none" else v for k, v in options.items()
    }


def _validate(options: dict[str, Any]) -> dict[str, Any]:
    def integer(name: str, low: int, high: int, default: int | None = None) -> int:
        value = default if options[name] is None else options[name]
        return check_integer(name, value, low, high)

    def choice(name: str, *choices: str) -> str:
        return check_choice(name, options[name], choices)

    players = integer("num_players", 2, MAX_PLAYERS)
    wilds = _wild_cards(options["wild_cards"])
    return {
        "num_players": players,
        "max_stack": None if options["max_stack"] is None else integer("max_stack", 1, MAX_CARDS),
        "hand_size": integer("hand_size", 1, MAX_CARDS, default=6 if players == 2 else 5),
        "bad_stays": check_flag("bad_stays", options["bad_stays"]),
        "good_stays": check_flag("good_stays", options["good_stays"]),
        "owner_must_flip": choice("owner_must_flip", "always", "untouched"),
        "direction": choice("direction", "left", "right"),
        "wild_cards": wilds,
        "blank_effect": _blank_effect(options["blank_effect"], wilds),
        "greedy_to": choice("greedy_to", "hand", "party"),
        "open_deck": check_flag("open_deck", options["open_deck"]),
        "deck": DECKS[players] if options["deck"] is None else _deck(options["deck"]),
        "goods_to_win": integer("goods_to_win", 2, 4),
        "max_rounds": integer("max_rounds", 1, MAX_ROUNDS),
    }


def _names(option: str, value: Any, choices: tuple[str, ...]) -> tuple[str, ...]:
    names = () if value is None else value if isinstance(value, list | tuple) else [value]
    return tuple(check_choice(option, name, choices) for name in names)


def _wild_cards(value: Any) -> tuple[str, ...]:
    listed = list(value) if isinstance(value, set | frozenset) else value
    names = _names("wild_cards", listed, WILD_CARDS)
    if len(set(names)) < len(names):
        raise ValueError(f"there is one copy of each wild card, not {brief(names)}")
    return tuple(name for name in WILD_CARDS if name in names)


def _blank_effect(value: Any, wilds: tuple[str, ...]) -> tuple[str, ...]:
    effects = _names("blank_effect", value, BLANK_EFFECTS)
    if len(effects) > MAX_BLANK_EFFECTS:
        raise ValueError(f"Blank takes at most {MAX_BLANK_EFFECTS} effects, not {len(effects)}")
    if effects and "blank" not in wilds:
        warnings.warn("blank_effect is ignored: 'blank' is not in wild_cards", stacklevel=4)
        return ()
    return effects


def _deck(value: Any) -> tuple[int, int]:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError(f"deck must be a pair (goods, bads), not {brief(value)}")
    goods = check_integer("the deck's Goods", value[0], 0, MAX_CARDS)
    return goods, check_integer("the deck's Bads", value[1], 0, MAX_CARDS)


class VariantOptions(TypedDict, total=False):
    """`RuleOptions` without `num_players`, for a function that names that argument itself."""

    rules: Rules
    preset: str
    max_stack: int | None
    hand_size: int | None
    bad_stays: bool
    good_stays: bool
    owner_must_flip: str
    direction: str
    wild_cards: str | Collection[str] | None
    blank_effect: str | Sequence[str] | None
    greedy_to: str
    open_deck: bool
    deck: Sequence[int] | None
    goods_to_win: int
    max_rounds: int


class RuleOptions(VariantOptions, total=False):
    """Either `rules`, or any of the options that `Rules` takes."""

    num_players: int

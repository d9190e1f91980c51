"""Rule sets to test, and ways to play and compare games."""

import random
from collections import Counter

import pytest
import reference

import gfbf_env
from gfbf_env import Action
from gfbf_env.rules import BLANK_EFFECTS, WILD_CARDS

PLAYER_COUNTS = (2, 3, 4, 5)
LEVELS = ("table", "counts", "history")
ALL_WILDS = {"wild_cards": ("greedy", "sad", "blank"), "blank_effect": "swap_parties"}

VARIANTS = {
    "standard": {},
    "reviews": {"preset": "reviews"},
    "max_stack": {"max_stack": 2},
    "hand_size": {"hand_size": 3},
    "bad_stays": {"bad_stays": True},
    "good_stays": {"good_stays": True},
    "untouched": {"owner_must_flip": "untouched"},
    "right": {"direction": "right"},
    "open_deck": {"open_deck": True, "hand_size": 4},
    "small_deck": {"deck": (3, 2), "hand_size": 1, "goods_to_win": 3},
    "two_to_win": {"goods_to_win": 2},
    "short": {"max_rounds": 3},
    "greedy": {"wild_cards": ("greedy",), "owner_must_flip": "untouched"},
    "greedy_to_party": {"wild_cards": ("greedy",), "greedy_to": "party", "good_stays": True},
    "sad": {"wild_cards": ("sad",)},
    "sad_right": {"wild_cards": ("sad",), "direction": "right"},
    "blank_nothing": {"wild_cards": ("blank",), "blank_effect": "nothing"},
    "blank_clear": {"wild_cards": ("blank",), "blank_effect": "clear_party"},
    "blank_clear_all": {"wild_cards": ("blank",), "blank_effect": "clear_all_parties"},
    "blank_list": {
        "wild_cards": ("blank",),
        "blank_effect": ("swap_parties", "clear_party"),
        "direction": "right",
    },
    "all_wilds": ALL_WILDS,
}


def rule_sets(names=VARIANTS):
    """Parametrise `options` over the named variants, at every player count that allows them."""
    cases = [
        pytest.param({"num_players": players} | VARIANTS[name], id=f"{players}p-{name}")
        for name in names
        for players in PLAYER_COUNTS
        if players > 2 or len(VARIANTS[name].get("wild_cards", ())) < 2
    ]
    return pytest.mark.parametrize("options", cases)


every_rule_set = rule_sets()
main_rule_sets = rule_sets(["standard", "reviews", "short", "sad", "all_wilds"])
every_player_count = pytest.mark.parametrize("players", PLAYER_COUNTS)


def random_options(players, rng):
    wilds = rng.sample(WILD_CARDS, rng.randint(0, 1 if players == 2 else 3))
    hand_size = rng.randint(1, 25 // players)
    cards = rng.randint(players * hand_size, min(25, players * hand_size + 2))
    goods = rng.randint(max(len(wilds), cards // 2), cards)
    return {
        "num_players": players,
        "max_stack": rng.choice([None, None, 1, 3]),
        "hand_size": hand_size,
        "bad_stays": rng.random() < 0.5,
        "good_stays": rng.random() < 0.5,
        "owner_must_flip": rng.choice(["always", "untouched"]),
        "direction": rng.choice(["left", "right"]),
        "wild_cards": wilds,
        "blank_effect": rng.choices(BLANK_EFFECTS, k=rng.randint(1, 3) * ("blank" in wilds)),
        "greedy_to": rng.choice(["hand", "party"]),
        "open_deck": rng.random() < 0.5,
        "deck": (goods, cards - goods),
        "goods_to_win": rng.randint(2, 4),
        "max_rounds": rng.choice([1, 5, 30]),
    }


def started(seed=0, position=None, **keywords):
    env = gfbf_env.env(**keywords)
    env.reset(seed=seed, options=position)
    return env


def table(hands, parties=None, owner=0, **keywords):
    """A game from a chosen position. The deck is cut to fit it."""
    cards = "".join(hands) + "".join(parties or [])
    assert len(cards) % len(hands) == 0, "a deal gives everyone the same number of cards"
    wilds = [name for name, letter in reference.WILD_LETTERS.items() if letter in cards]
    fitted = {
        "num_players": len(hands),
        "deck": (len(cards) - cards.count("B"), cards.count("B")),
        "hand_size": len(cards) // len(hands),
        "wild_cards": wilds,
    }
    return started(0, {"hands": hands, "parties": parties, "owner": owner}, **fitted | keywords)


def play(env, moves):
    """Make moves written as letters: f flips, p passes, and a capital chooses that card."""
    for move in moves.replace(" ", ""):
        env.step("fpGBRSX".index(move))
    return env.snapshot()


def legal(env):
    mask = env.observe(env.agent_selection)["action_mask"]
    return [action for action, allowed in enumerate(mask.tolist()) if allowed]


def is_over(env):
    return not env.agents or env.terminations[env.agents[0]] or env.truncations[env.agents[0]]


def random_moves(env, seed=0, most=10**9):
    """Play at random, yielding before each move and once more when the game is over."""
    rng = random.Random(seed)
    for _ in range(most):
        yield
        if is_over(env):
            return
        env.step(rng.choice(legal(env)))


def finish(env, seed=0):
    for _ in random_moves(env, seed):
        pass


def features(env, seat):
    observation = env.observe(f"player_{seat}")["observation"]
    return {k: v.tolist() for k, v in gfbf_env.decode_observation(observation).items()}


def everything(env):
    """All that a caller can read from an environment, in a form that compares with ==."""
    seen = [env.observe(agent) for agent in env.possible_agents]
    return {
        "snapshot": env.snapshot(),
        "state": env.state().tobytes(),
        "seen": [(each["observation"].tobytes(), each["action_mask"].tobytes()) for each in seen],
        "agents": (list(env.agents), env.agent_selection),
        "ends": [dict(part) for part in (env.rewards, env.terminations, env.truncations)],
        "last": env.last(observe=False) if env.agents else None,
    }


def future(env, seed=0):
    """Play to the end and close every agent. Returns what happened, and the next deal."""
    rng, record = random.Random(seed), []
    for agent in env.agent_iter():
        observation, *outcome = env.last()
        record.append((agent, observation["observation"].tobytes(), outcome))
        env.step(None if is_over(env) else rng.choice(legal(env)))
    env.reset()
    return [*record, env.snapshot()]


def beside_reference(options, moves, seed=0, **keywords):
    """Play random games in the engine and the reference at once, for at least `moves` moves.

    Yields both, and the engine's snapshot, in every position. The caller compares them.
    """
    env = started(seed, **options, **keywords)
    rules, rng = reference.resolve_options(**options), random.Random(seed)
    while moves > 0:
        truth = env.snapshot()
        game = reference.Game(rules, truth["hands"], truth["owner"])
        yield env, game, truth
        while game.to_act is not None:
            action = Action(rng.choice(game.legal()))
            env.step(action)
            truth = env.snapshot()
            game.step(action, shuffle=_shuffle_that_gives(truth["hands"], game))
            moves -= 1
            yield env, game, truth
        env.reset()


def _shuffle_that_gives(hands, game):
    """The engine's luck for an owner's Sad, read from who gained what. The reference deals it."""

    def shuffle(hand):
        gained = [Counter(new) - Counter(old) for new, old in zip(hands, game.hands, strict=True)]
        piles = [list(cards.elements()) for cards in gained]
        dealt = [piles[seat].pop() for seat in game.receivers(len(hand) - 1)]
        return [*(Counter(hand) - Counter(dealt)).elements(), *dealt]

    return shuffle

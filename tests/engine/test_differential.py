"""The compiled engine against the plain reference, move by move."""

import random
from collections import Counter

import reference
from games import (
    ALL_WILDS,
    VARIANTS,
    beside_reference,
    every_player_count,
    every_rule_set,
    legal,
    random_options,
)

from gfbf_env.rules import BLANK_EFFECTS, RULE_KEYWORDS, WILD_CARDS


def compare(options, moves, seed=0):
    """Hold the engine to the reference. Returns how often each rule came into play."""
    met = Counter()
    deck = sorted(reference.full_deck(reference.resolve_options(**options)))
    for env, game, truth in beside_reference(options, moves, seed):
        expected = game.snapshot()
        assert {key: truth[key] for key in expected} == expected, options
        assert truth["pending"] == ("S" if game.phase == "keep" else "")
        assert legal(env) == game.legal(), (options, truth)
        piles = [*truth["hands"], *truth["parties"], truth["stack"], truth["pending"]]
        assert sorted("".join(piles) + truth["left_out"]) == deck
        assert list(env.rewards.values()) == game.rewards()
        won, over = game.winner is not None, game.to_act is None
        assert set(env.terminations.values()) == {won}
        assert set(env.truncations.values()) == {over and not won}
        if over:
            met += game.met
        else:
            assert env.agent_selection == f"player_{game.to_act}"
    return met


@every_rule_set
def test_each_option_plays_as_the_reference_does(options):
    met = compare(options, moves=400)
    assert met["win"] + met["cut off"] + met["no cards"] > 0


@every_player_count
def test_random_mixtures_of_options_play_as_the_reference_does(players):
    rng, met = random.Random(players), Counter()
    for seed in range(50):
        met += compare(random_options(players, rng), moves=60, seed=seed)
    assert met["win"] and met["cut off"]


def test_the_comparison_reaches_the_rare_rules():
    crowded = ALL_WILDS | {"num_players": 3, "deck": (8, 4), "hand_size": 4, "goods_to_win": 3}
    met = compare(crowded | {"good_stays": True, "greedy_to": "party"}, moves=12_000)
    met += compare({"num_players": 2, "deck": (2, 0), "hand_size": 1}, moves=10)
    rare = {
        "Good on Bads",
        "Bad on Goods",
        "Bad on both",
        "third Bad",
        "own Greedy",
        "Greedy returns",
        "Greedy on ''",
        "Greedy on 'G'",
        "Greedy on 'B'",
        "Greedy on 'GB'",
        "win by a gift",
        "own Sad",
        "Sad on a hand of 0",
        "Sad on a hand of 1",
        "Sad on a hand of 2",
        "swap_parties",
        "owner skipped",
        "no cards",
    }
    assert rare - set(met) == set()


def test_the_variants_name_every_option_wild_card_and_effect():
    variants = [reference.resolve_options(4, **variant) for variant in VARIANTS.values()]
    assert {"num_players"}.union(*VARIANTS.values()) == set(RULE_KEYWORDS)
    assert {name for each in variants for name in each["wild_cards"]} == set(WILD_CARDS)
    assert {name for each in variants for name in each["blank_effect"]} == set(BLANK_EFFECTS)

"""The JAX game against the engine, move for move, and its luck against the exact odds."""

import dataclasses
import math
import random
from collections import Counter

import numpy as np
import pytest
from games import ALL_WILDS, LEVELS, PLAYER_COUNTS, VARIANTS, every_player_count, random_options
from scipy import stats

import gfbf_env
from gfbf_env.engine.state import deck_counts
from gfbf_env.rules import MAX_ROUNDS

# Compiling takes seconds, so a few games carry every option between them.
STANDARD = {"num_players": 4}
TWO = {
    "num_players": 2,
    "wild_cards": ["greedy"],
    "open_deck": True,
    "max_rounds": 12,
    "observation": "table",
}
CROWDED = {
    "num_players": 3,
    "preset": "reviews",
    "deck": (9, 4),
    "hand_size": 4,
    "goods_to_win": 3,
    "direction": "right",
    "wild_cards": ALL_WILDS["wild_cards"],
    "blank_effect": ["swap_parties", "clear_party", "nothing"],
    "greedy_to": "party",
    "max_rounds": 10,
    "observation": "history",
}
FIVE = {
    "num_players": 5,
    "wild_cards": ["blank"],
    "blank_effect": "clear_all_parties",
    "deck": (4, 1),
    "hand_size": 1,
    "max_rounds": 9,
}
UNLIKELY = 1e-6


@pytest.mark.libraries
@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        (STANDARD, {"wins", "forfeits"}),
        (TWO, {"wins", "cut_offs"}),
        (CROWDED, {"wins", "forfeits", "cut_offs", "shuffles"}),
        (FIVE, {"cut_offs"}),
    ],
)
def test_it_plays_as_the_engine_does(jax_games, options, wanted):
    met = jax_games.compare_with_engine(jax_games.games_of(**options), moves=10_000)
    assert wanted <= set(+met)


def all_rule_sets():
    rng = random.Random(0)
    named = [
        {"num_players": PLAYER_COUNTS[place % 4] if name != "all_wilds" else 5} | variant
        for place, (name, variant) in enumerate(VARIANTS.items())
    ]
    extremes = [
        {"num_players": 2, "deck": (2, 0), "hand_size": 1},
        {"num_players": 2, "deck": (0, 25), "hand_size": 12, "max_rounds": 40},
        {"num_players": 5, "deck": (25, 0), "max_rounds": MAX_ROUNDS},
        {"num_players": 5, "deck": (12, 13), "max_rounds": 60} | ALL_WILDS,
    ]
    mixed = [random_options(players, rng) for players in PLAYER_COUNTS * 3]
    every = named + mixed
    return [each | {"observation": LEVELS[place % 3]} for place, each in enumerate(every)] + [
        each | {"observation": "history"} for each in extremes
    ]


@pytest.mark.slow
@pytest.mark.parametrize("options", all_rule_sets())
def test_a_million_moves_are_the_engines(jax_games, options):
    moves = math.ceil(1_000_000 / len(all_rule_sets()))
    met = jax_games.compare_with_engine(jax_games.Games(**options), moves)
    assert met["wins"] + met["cut_offs"] > 0


@pytest.mark.slow
@every_player_count
def test_so_are_games_in_which_owners_often_flip_sad(jax_games, players):
    rules = {"deck": (2 * players, players), "hand_size": 3, "max_rounds": 30}
    games = jax_games.Games(num_players=players, wild_cards=["sad"], **rules)
    met = jax_games.compare_with_engine(games, 80_000)
    assert met["shuffles"] > 0


@pytest.mark.libraries
def test_the_largest_counts_fit(jax):
    """All 25 cards in one hand and then in one stack, in the last of a million rounds."""
    rules = gfbf_env.Rules(5, deck=(0, 25), max_rounds=MAX_ROUNDS)
    env = gfbf_env.jax.make("history", rules=rules)
    engine = gfbf_env.BatchEnv(1, rules=rules, observation="history", auto_reset=False)
    engine.reset(positions=[{"hands": ["", "", "", "", "B" * 25], "owner": 4}])
    engine._games["round"] = MAX_ROUNDS - 1
    engine._games["past"]["owner"] = -1
    state = env.init(jax.random.key(0))
    start = {"hand": {0: 0, 1: 25 << 24}, "owner": 4, "holder": 4, "round": MAX_ROUNDS - 1}
    state = state.replace(_game=dataclasses.replace(state._game, **jax.tree.map(np.int32, start)))
    for action in [3] * 25 + [1] * 5 + [0]:
        state, step = env.step(state, action), engine.step([action])
        assert np.array_equal(state.observation, step.observation[0])
    assert state.truncated and step.truncated


def arrangements(pile):
    return math.factorial(sum(pile)) // math.prod(map(math.factorial, pile))


def fits(outcomes, chance):
    """Whether outcomes came up as often as their chances say. The rare ones are pooled."""
    found, size = Counter(outcomes), len(outcomes)
    expected = {each: size * chance(each) for each in found}
    assert min(expected.values()) > 0
    common = [each for each in found if expected[each] >= 20]
    assert len(common) >= 3
    seen, wanted = [found[each] for each in common], [expected[each] for each in common]
    rest = max(size - sum(wanted), 1e-6)
    statistic = stats.chisquare([*seen, size - sum(seen)], [*wanted, rest]).statistic
    return stats.chi2.sf(statistic, len(common)) > UNLIKELY


@pytest.mark.libraries
@pytest.mark.parametrize("options", [STANDARD, TWO, CROWDED, FIVE])
def test_every_deal_and_first_owner_is_as_likely_as_it_should_be(jax_games, options):
    games, outcomes = jax_games.games_of(**options), []
    rules = games.env.rules
    for _ in range(200):
        state = games.init()
        dealt = games.hands(state).reshape(jax_games.GAMES, -1)
        outcomes += map(tuple, np.c_[state.current_player, dealt].tolist())
    deck, dealt = deck_counts(rules), rules.num_players * rules.hand_size
    # Two players' wild card is in one of the places that are dealt.
    share = dealt / sum(deck) if rules.num_players == 2 else 1

    def chance(outcome):
        hands = np.reshape(outcome[1:], (-1, 5))
        left_out = (deck - hands.sum(0)).tolist()
        assert set(hands.sum(1)) == {rules.hand_size} and (share == 1 or not any(left_out[2:]))
        ways = math.prod(map(arrangements, [*hands.tolist(), left_out]))
        return ways / (arrangements(deck) * share * rules.num_players)

    assert fits(outcomes, chance)


@pytest.mark.libraries
def test_an_owners_sad_is_a_fair_shuffle(jax_games):
    games, flip, found = jax_games.games_of(**CROWDED), np.zeros(jax_games.GAMES), []
    for state in games.random_play(60):
        seen = gfbf_env.decode_observation(state.observation)
        on_top = (seen["phase"][:, 2] == 1) & (seen["stack_wilds"][:, 1] == 1)
        for game in np.flatnonzero(on_top & (seen["party_greedy"][:, 0] == 0)):
            pile = [seen["hand_goods"][game], seen["hand_bads"][game], *seen["hand_wilds"][game]]
            found.append((list(map(int, pile)), state, game))
    pile, state, game = max(found, key=lambda each: arrangements(each[0]))
    state = jax_games.copies(state, game)
    before, others = games.hands(state), np.arange(3) != state.current_player[0]
    gains = np.concatenate([games.hands(games.step(state, flip)) - before for _ in range(40)])

    def chance(outcome):
        return math.prod(map(arrangements, outcome)) / arrangements(pile)

    assert fits([tuple(map(tuple, each)) for each in gains[:, others].tolist()], chance)


@pytest.mark.libraries
@pytest.mark.parametrize("options", [STANDARD, CROWDED])
def test_changing_hidden_cards_changes_nothing_that_a_player_sees(jax_games, options):
    games, noticed = jax_games.games_of(**options), 0
    for state in games.random_play(80):
        # Every card that player 0 cannot see becomes a Good.
        game, own = state._game, 63
        hand = {kind: counts & own for kind, counts in game.hand.items()}
        hand[0] = hand[0] + (game.hand_sizes & ~own)
        stack = {kind: depths * (game.owner == 0) for kind, depths in game.stack.items()}
        stack[0] = np.where(game.owner == 0, stack[0], sum(game.stack.values()))
        changed = state.replace(_game=dataclasses.replace(game, hand=hand, stack=stack))
        assert np.array_equal(games.observe(changed, 0), games.observe(state, 0))
        noticed += (games.observe(changed, 1) != games.observe(state, 1)).any()
    assert noticed == 80

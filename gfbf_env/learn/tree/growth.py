"""Growing round trees level by level, with the engine's own moves."""

from typing import NamedTuple

import numpy as np

from gfbf_env.cards import ACTIONS, BAD, GOOD, GREEDY, KINDS, MAX_PLAYERS
from gfbf_env.compiling.jit import inlined, kernel
from gfbf_env.compiling.words import count_bits
from gfbf_env.engine.encode import flag, put, put_mask
from gfbf_env.engine.generator import mix, uniform
from gfbf_env.engine.layout import LAST_ROUNDS, Spot
from gfbf_env.engine.moves import apply, chance_action, legal_actions
from gfbf_env.engine.observe import observe
from gfbf_env.engine.state import BUILDING, DEALING, OVER, Game, int64, next_seat, payoff, seat_at
from gfbf_env.learn.tree.buffers import DECISION, GAME_OVER, LEAF, Buffers, RowSet
from gfbf_env.support.arrays import Array

FULL = -1
MAX_ACTORS = 3

# What the critic is shown of a position: the rounds left, and then each seat from the owner on.
_HAND_SIZE, _HAND_GOODS, _HAND_BADS = Spot(0, 8), Spot(8, 10), Spot(18, 5)
_KNOWN_GOODS, _KNOWN_BADS = Spot(23, 5), Spot(28, 3)
_PARTY_GOODS, _PARTY_BADS, _ACTOR = Spot(31, 3), Spot(34, 2), Spot(36, MAX_ACTORS)
_HAND_WILDS, _KNOWN_WILDS, _PARTY_GREEDY = Spot(39, 3), Spot(42, 3), Spot(45, 1)
_LAST_ROUNDS = Spot(0, LAST_ROUNDS)


def position_size(players: int, has_wilds: bool) -> int:
    return LAST_ROUNDS + players * (_PARTY_GREEDY.start + 1 if has_wilds else _HAND_WILDS.start)


class Batch(NamedTuple):
    """The games whose rounds are to be grown, and how."""

    games: Array  # each at the start of a round
    next_games: Array  # filled with each game at the end of its round
    seating: Array  # [games, players], the actor in each seat
    # [games, 7]: half of the first seat's real moves are drawn by these weights, unless they are 0.
    habits: Array
    trembles: Array  # [actors, 2]: elsewhere, and while building
    belief_tremble: float  # the share of the others' trembles that a seat expects
    branch_reach: float
    observation_size: int
    generator: Array
    moves: Array  # [1], counts the engine's moves


@kernel
def plant(batch: Batch, buffers: Buffers, start_rows: Array) -> int:
    """Add the roots, and give each one's row among the positions. Returns their decisions."""
    decisions = 0
    for tree in range(len(batch.games)):
        start_rows[tree] = _position_row(batch.games[tree], batch.seating[tree], buffers.positions)
        node = buffers.nodes[tree]
        node.parent, node.tree, node.on_path, node.share, node.reach = -1, tree, True, 1, 1
        for seat in range(MAX_PLAYERS):
            node.belief[seat] = 1
        buffers.games[0, decisions] = batch.games[tree]
        decisions += _settle(batch, buffers, node, buffers.games[0, decisions])
    buffers.node_count[0] = len(batch.games)
    return decisions


@kernel
def expand(batch: Batch, buffers: Buffers, level: int, first: int) -> int:
    """Add the children of the nodes from `first` on. Returns their decisions, or FULL."""
    nodes, games, children = buffers.nodes, buffers.games[level % 2], buffers.games[1 - level % 2]
    count, expanded, decisions = buffers.node_count[0], 0, 0
    for index in range(first, count):
        node = nodes[index]
        if node.kind != DECISION:
            continue
        # Each root adds a position besides its node, and each set needs a scratch row.
        if count + ACTIONS + len(batch.games) >= len(nodes):
            return FULL
        game, legal = games[expanded], legal_actions(games[expanded])
        policy, draws = buffers.probabilities[node.row], buffers.draws[node.row]
        expanded += 1

        if node.reach < batch.branch_reach:
            survives = draws[0] * batch.branch_reach < node.reach
            node.reach = batch.branch_reach if survives else 0
        sampled = taken = _draw(policy, legal, draws[1])
        if node.on_path:
            taken = _real_action(batch, node, policy, legal, sampled)
        tremble = batch.trembles[batch.seating[node.tree, node.seat], 1 * (game.phase == BUILDING)]
        even = 1 / count_bits(legal)

        for action in range(ACTIONS):
            if legal >> action & 1 == 0:
                continue
            chance = policy[action]
            trembled = chance + tremble * (even - chance)
            share = chance if node.reach > 0 else 1.0 * (action == sampled)
            on_path = node.on_path and action == taken
            if not (on_path or share > 0 or node.reach * trembled > 0):
                continue
            nodes[count] = node
            child = nodes[count]
            child.parent, child.action, child.on_path, child.share = index, action, on_path, share
            child.reach = node.reach * trembled
            if child.reach > 0:
                believed = chance + batch.belief_tremble * tremble * (even - chance)
                for seat in range(MAX_PLAYERS):
                    child.belief[seat] *= 1 if seat == node.seat else believed / trembled
            children[decisions] = game
            apply(children[decisions], action)
            batch.moves[0] += 1
            decisions += _settle(batch, buffers, child, children[decisions])
            count += 1
    buffers.node_count[0] = count
    return decisions


@inlined
def _settle(batch: Batch, buffers: Buffers, node: Game, game: Game) -> int:
    """Play the forced moves and chance's, and say what the node is. Returns 1 for a decision."""
    this_round, seating = batch.games[node.tree].round, batch.seating[node.tree]
    for seat in range(MAX_PLAYERS):
        node.value[seat] = 0
    while game.phase != OVER and game.round == this_round:
        legal = legal_actions(game)
        if game.phase == DEALING:
            apply(game, chance_action(game))
        elif legal & (legal - 1) == 0:
            apply(game, count_bits(legal - 1))
            batch.moves[0] += 1
        else:
            node.kind, node.seat = DECISION, game.holder
            node.row = _observation_row(batch, buffers, game, seating[game.holder], legal)
            return 1
    if node.on_path:
        batch.next_games[node.tree] = game
    if game.phase == OVER:
        node.kind = GAME_OVER
        for seat in range(game.rules.num_players):
            node.value[seat] = payoff(game, seat)
    else:
        node.kind, node.seat = LEAF, game.owner
        node.row = _position_row(game, seating, buffers.positions)
    return 0


@inlined
def _observation_row(batch: Batch, buffers: Buffers, game: Game, actor: int, legal: int) -> int:
    """Histories that look alike share a row, and so their probabilities and their random draws."""
    new = buffers.observations.size[0]
    entries = buffers.observations.rows[new]
    observe(game, int64(game.holder), entries[: batch.observation_size])
    entries[len(entries) - 1] = actor
    row = _intern(buffers.observations)
    if row == new:
        put_mask(buffers.masks[row], legal)
        for which in range(2):
            buffers.draws[row, which] = uniform(batch.generator, 0)
    return row


@inlined
def _position_row(game: Game, seating: Array, positions: RowSet) -> int:
    entries = positions.rows[positions.size[0]]
    put(entries, _LAST_ROUNDS, 0, max(0, LAST_ROUNDS - (game.rules.max_rounds - game.round)))
    width = _PARTY_GREEDY.start + 1 if game.rules.has_wilds else _HAND_WILDS.start
    player = int64(game.owner)
    for place in range(game.rules.num_players):
        seat, part = seat_at(game, player), entries[LAST_ROUNDS + place * width :]
        put(part, _HAND_SIZE, 0, seat.hand_size)
        put(part, _HAND_GOODS, 0, seat.hand[GOOD])
        put(part, _HAND_BADS, 0, seat.hand[BAD])
        put(part, _KNOWN_GOODS, 0, seat.known[GOOD])
        put(part, _KNOWN_BADS, 0, seat.known[BAD])
        put(part, _PARTY_GOODS, 0, seat.party[GOOD])
        put(part, _PARTY_BADS, 0, seat.party[BAD])
        for actor in range(MAX_ACTORS):
            flag(part, _ACTOR, actor, seating[player] == actor)
        if game.rules.has_wilds:
            for wild in range(KINDS - GREEDY):
                flag(part, _HAND_WILDS, wild, seat.hand[GREEDY + wild])
                flag(part, _KNOWN_WILDS, wild, seat.known[GREEDY + wild])
            flag(part, _PARTY_GREEDY, 0, seat.party[GREEDY])
        player = next_seat(game, player)
    return _intern(positions)


_MULTIPLIERS = np.random.SeedSequence(0).generate_state(64, np.uint64) | np.uint64(1)


@inlined
def _intern(known: RowSet) -> int:
    """The number of the row that equals the scratch row, which is kept if it is new."""
    new = known.size[0]
    words, total = known.words[new], np.uint64(0)
    for i in range(np.uint64(len(words))):
        total += (words[i] ^ words[i] >> np.uint64(29)) * _MULTIPLIERS[i]
    wrap = np.uint64(len(known.slots) - 1)
    slot = mix(total) & wrap
    while known.slots[slot] >= 0:
        other, differences = known.words[known.slots[slot]], np.uint64(0)
        for i in range(np.uint64(len(words))):
            differences |= words[i] ^ other[i]
        if differences == 0:
            return known.slots[slot]
        slot = (slot + np.uint64(1)) & wrap
    known.slots[slot] = new
    known.size[0] += 1
    return new


@inlined
def _real_action(batch: Batch, node: Game, policy: Array, legal: int, sampled: int) -> int:
    habit = batch.habits[node.tree]
    if node.seat == 0 and habit[0] > 0 and uniform(batch.generator, 0) < 0.5:
        return _draw(habit, legal, uniform(batch.generator, 0))
    # A shared draw would make all the games at one observation move alike.
    return sampled if node.reach == 0 else _draw(policy, legal, uniform(batch.generator, 0))


@inlined
def _draw(weights: Array, legal: int, draw: float) -> int:
    total = 0.0
    for action in range(ACTIONS):
        total += weights[action] * (legal >> action & 1)
    left, drawn = draw * total, count_bits((legal & -legal) - 1)
    for action in range(ACTIONS):
        weight = weights[action] * (legal >> action & 1)
        drawn = action if weight > 0 and left >= 0 else drawn
        left -= weight
    return drawn

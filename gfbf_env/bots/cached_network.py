"""A quicker way to play a bot file that holds a plain ReLU network, for matches of many games.

Four in five of a match's observations have come up before, so the answers are kept in a hash
table. The rest go through `SparseMLP`. Either way an answer depends on its own row alone.
"""

import numpy as np

from gfbf_env.bots.onnx_file import graph_of
from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.cards import ACTIONS
from gfbf_env.compiling.jit import inlined, threaded_kernel
from gfbf_env.compiling.words import word_at
from gfbf_env.engine.generator import mix
from gfbf_env.networks.sparse_mlp import Layer, SparseMLP, masked_softmax
from gfbf_env.support.arrays import Array

MAX_ENTRIES = 1 << 19
_ANSWER_WORDS = 4  # seven float32s and a gap. An entry is those words, and then its check
_MULTIPLIERS = np.random.SeedSequence(0).generate_state(80, np.uint64) | np.uint64(1)


class CachedNetwork:
    """Several threads may ask it at once. `entries` is a power of two."""

    def __init__(self, layers: list[Layer], entries: int) -> None:
        self._network, self._size = SparseMLP(layers), layers[0][0].shape[1]
        self._table = np.zeros((entries, _ANSWER_WORDS + 1), np.uint64)

    def probabilities(self, observations: Array, masks: Array, rows: Array) -> Array | None:
        """float32 [len(rows), 7] for these rows, or None if the network overflows."""
        answers = np.empty((len(rows), _ANSWER_WORDS), np.uint64)
        keys, missing = np.empty(len(rows), np.uint64), np.empty(len(rows), np.intp)
        count = _look_up(self._table, observations, self._size, masks, rows, keys, answers, missing)
        chances, missing = answers.view(np.float32), missing[:count]
        if count:
            new = rows[missing]
            logits = self._network(observations, new)
            if not masked_softmax(logits, masks, new):
                return None
            _keep(self._table, keys, missing, logits, chances, answers)
        return chances[:, :ACTIONS]


def cached_network(bot: LoadedBot, entries: int = MAX_ENTRIES) -> CachedNetwork | None:
    """None unless the bot is such a file."""
    from gfbf_env.networks import onnx_layers  # onnx is slow to import

    try:
        layers, activation = onnx_layers.plain_layers(graph_of(bot))
    except onnx_layers.NotPlainError:
        return None
    return CachedNetwork(layers, entries) if activation == "Relu" and not bot.has_memory else None


@threaded_kernel
def _look_up(
    table: Array,
    observations: Array,
    size: int,
    masks: Array,
    rows: Array,
    keys: Array,
    answers: Array,
    missing: Array,
) -> int:
    """Fill `keys` and `answers`. Returns the number of invalid ones, listed in `missing`."""
    for i in range(len(rows)):
        keys[i] = _key(observations[rows[i]], size, masks[rows[i]])
    count = 0
    # No branch, so that the reads from the table overlap.
    for i in range(len(rows)):
        entry = table[keys[i] & np.uint64(len(table) - 1)]
        for word in range(_ANSWER_WORDS):
            answers[i, word] = entry[word]
        missing[count] = i
        count += entry[_ANSWER_WORDS] != _check(keys[i], answers[i])
    return count


@threaded_kernel
def _keep(
    table: Array, keys: Array, missing: Array, found: Array, chances: Array, answers: Array
) -> None:
    """`chances` and `answers` are the same memory."""
    for new, i in enumerate(missing):
        for action in range(ACTIONS):
            chances[i, action] = found[new, action]
    for i in missing:
        entry = table[keys[i] & np.uint64(len(table) - 1)]
        for word in range(_ANSWER_WORDS):
            entry[word] = answers[i, word]
        entry[_ANSWER_WORDS] = _check(keys[i], answers[i])


@inlined
def _key(observation: Array, size: int, mask: Array) -> np.uint64:
    """A 64-bit hash. A match of a million games has about one chance in a million of a clash."""
    total = _spread(word_at(observation, size - 8), len(_MULTIPLIERS) - 1)
    for word in range(np.uint64(size // 8)):
        total += _spread(word_at(observation, 8 * word), word)
    legal = np.uint64(1)
    for action in range(ACTIONS):
        legal += legal + np.uint64(mask[action])
    return mix(mix(total) + legal)


@inlined
def _check(key: np.uint64, answer: Array) -> np.uint64:
    """It covers the answer too, so an entry that another thread is writing counts as missing."""
    for word in range(_ANSWER_WORDS):
        key += _spread(answer[word], word)
    return key


@inlined
def _spread(word: np.uint64, place: int) -> np.uint64:
    return (word ^ word >> np.uint64(29)) * _MULTIPLIERS[place]

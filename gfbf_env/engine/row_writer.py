"""Writing a run of features with vector instructions, 64 entries at a time.

Every entry follows from one byte of the game, and which byte is known when the code is compiled.
So a row is a fixed shuffle of about a hundred bytes, and then the same arithmetic on each entry.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gfbf_env.cards import MAX_PLAYERS
from gfbf_env.engine.layout import FEATURES
from gfbf_env.engine.state import SEAT

_WORDS = MAX_PLAYERS * SEAT.itemsize  # entries follow from the seats' records, and then some words
_SOURCE_BYTES = 128
_CHUNK = 64
_BYTE, _INDEX, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)


class Source(NamedTuple):
    """A number: (byte ^ flip) & keep, less `floor`, and at most `cap`."""

    byte: int
    flip: int = 0
    keep: int = 255
    floor: int = 0
    cap: int = 255

    def equals(self, value: int) -> "Source":
        return self._replace(flip=255 - value, floor=254)

    def exceeds(self, value: int) -> "Source":
        return self._replace(floor=value, cap=1)

    def tally(self, width: int) -> list["Source"]:
        rest = self._replace(floor=self.floor + width - 1)
        return [*map(self.exceeds, range(width - 1)), rest]


def seat_field(place: int, name: str, index: int = 0) -> Source:
    assert SEAT.fields
    return Source(place * SEAT.itemsize + SEAT.fields[name][1] + index)


def byte(word: int, place: int) -> Source:
    return Source(_WORDS + 8 * word + place)


def bit(word: int, place: int) -> Source:
    return byte(word, place // 8)._replace(keep=1 << place % 8, cap=1)


def row_writer(sources: Mapping[str, Sequence[Source]], start: int, stop: int) -> Any:
    """For compiled code, `write(row, seats, words)`, which fills row[start:stop].

    `sources` has each feature's numbers. `seats` are five records, and `words` up to six int64s.
    """
    entries: dict[int, Source] = {}
    for feature in FEATURES:
        if feature.start < stop and feature.stop > start:
            tallies = [e for each in sources[feature.name] for e in each.tally(feature.width)]
            entries.update(zip(range(feature.start, feature.stop), tallies, strict=True))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        row = context.make_array(signature.args[0])(context, builder, args[0]).data
        source = _source_bytes(builder, *args[1:])
        # The last chunk overlaps the one before it, so that all have one size.
        for first in (*range(start, stop - _CHUNK, _CHUNK), stop - _CHUNK):
            chunk = _entries(builder, source, [entries[first + i] for i in range(_CHUNK)])
            address = builder.bitcast(builder.gep(row, [_WORD(first)]), chunk.type.as_pointer())
            builder.store(chunk, address, align=1)
        return context.get_dummy_value()

    @intrinsic
    def write(_: Any, row: Any, seats: Any, words: Any) -> Any:
        return types.none(row, seats, types.UniTuple(types.int64, len(words))), generate

    return write


def _source_bytes(builder: Any, seats: Any, given: Any) -> Any:
    piece = ir.VectorType(_BYTE, SEAT.itemsize)
    pieces = [
        builder.load(builder.bitcast(seat, piece.as_pointer()), align=1)
        for seat in cgutils.unpack_tuple(builder, seats)
    ]
    words = cgutils.unpack_tuple(builder, given)
    words += [_WORD(0)] * ((_SOURCE_BYTES - _WORDS) // 8 - len(words))
    for low, high in zip(words[::2], words[1::2], strict=True):
        pair = builder.insert_element(ir.VectorType(_WORD, 2)(None), low, _INDEX(0))
        pieces.append(builder.bitcast(builder.insert_element(pair, high, _INDEX(1)), piece))

    while len(pieces) > 1:
        joined = _vector(_INDEX, range(2 * pieces[0].type.count))
        pairs = zip(pieces[::2], pieces[1::2], strict=True)
        pieces = [builder.shuffle_vector(*pair, joined) for pair in pairs]
    return pieces[0]


def _entries(builder: Any, source: Any, entries: list[Source]) -> Any:
    places, *constants = zip(*entries, strict=True)
    flip, keep, floor, cap = (_vector(_BYTE, each) for each in constants)
    values = builder.shuffle_vector(source, source, _vector(_INDEX, places))
    values = builder.and_(builder.xor(values, flip), keep)
    above = builder.icmp_unsigned(">", values, floor)
    values = builder.select(above, builder.sub(values, floor), values.type(None))
    return builder.select(builder.icmp_unsigned("<", values, cap), values, cap)


def _vector(kind: Any, values: Sequence[int]) -> Any:
    return ir.VectorType(kind, len(values))(list(values))

"""Pair entries into fragments: rows of (first mate, second mate), either of which may be NONE.

Fragments are emitted in htseq-count's order, because the last digits of fractional counts
depend on it.
"""

from typing import Any

from reads2de.core.jit import inline_kernel, kernel
from reads2de.counting.kernels import layout
from reads2de.counting.kernels.layout import DUPLICATE, EMITTED, FLAGS, NEXT, NONE, SIZE

_HASH_MULTIPLIER = -0x61C8864680B583EB  # 2**64 over the golden ratio


@inline_kernel
def _has_same_name(arena: Any, one: int, other: int) -> bool:
    end = arena[one + layout.BLOCKS_OFFSET]
    if end != arena[other + layout.BLOCKS_OFFSET]:
        return False
    word = layout.NAME
    while word < end and arena[one + word] == arena[other + word]:
        word += 1
    return word == end


@inline_kernel
def _are_mates(arena: Any, one: int, other: int) -> bool:
    return (
        ((arena[one + FLAGS] ^ arena[other + FLAGS]) & layout.SECOND != 0)
        & (arena[one + layout.LOCUS] == arena[other + layout.MATE_LOCUS])
        & (arena[one + layout.MATE_LOCUS] == arena[other + layout.LOCUS])
        & (arena[one + layout.TEMPLATE_LENGTH] == -arena[other + layout.TEMPLATE_LENGTH])
    )


@inline_kernel
def _are_duplicates(arena: Any, one: int, other: int) -> bool:
    """Return whether two entries of one name have the same mate key."""
    return (
        ((arena[one + FLAGS] ^ arena[other + FLAGS]) & layout.SECOND == 0)
        & (arena[one + layout.LOCUS] == arena[other + layout.LOCUS])
        & (arena[one + layout.MATE_LOCUS] == arena[other + layout.MATE_LOCUS])
        & (arena[one + layout.TEMPLATE_LENGTH] == arena[other + layout.TEMPLATE_LENGTH])
    )


@inline_kernel
def _emit_fragment(arena: Any, entry: int, mate: int, fragments: Any, count: int) -> int:
    second = 1 if arena[entry + FLAGS] & layout.SECOND else 0
    fragments[count, second], fragments[count, 1 - second] = entry, mate
    arena[entry + FLAGS] |= EMITTED
    if mate != NONE:
        arena[mate + FLAGS] |= EMITTED
    return count + 1


@kernel(allocates=False)
def pair_adjacent(arena: Any, used_words: int, is_final: bool, fragments: Any) -> int:
    """Pair entries within runs of one name. The last run stays pending unless `is_final`."""
    count = entry = 0
    while entry < used_words:
        end = entry + arena[entry + SIZE]
        while (
            arena[entry + FLAGS] & layout.PAIRED
            and end < used_words
            and _has_same_name(arena, entry, end)
        ):
            end += arena[end + SIZE]
        if end == used_words and not is_final:
            break
        while entry < end:
            next_entry = entry + arena[entry + SIZE]
            if not arena[entry + FLAGS] & EMITTED:
                mate = next_entry if arena[entry + FLAGS] & layout.PAIRED else end
                while mate < end and not (
                    arena[mate + FLAGS] & (EMITTED | layout.PAIRED) == layout.PAIRED
                    and _are_mates(arena, entry, mate)
                ):
                    mate += arena[mate + SIZE]
                count = _emit_fragment(arena, entry, mate if mate < end else NONE, fragments, count)
            entry = next_entry
    return count


@inline_kernel
def _compute_bucket(arena: Any, entry: int, bucket_count: int) -> int:
    """Hash the name and both loci, so that mates share a bucket."""
    key = arena[entry + layout.LOCUS] + arena[entry + layout.MATE_LOCUS]
    for word in range(layout.NAME, arena[entry + layout.BLOCKS_OFFSET]):
        key = (key ^ key >> 32 ^ arena[entry + word]) * _HASH_MULTIPLIER
    return ((key ^ key >> 32) * _HASH_MULTIPLIER >> 32) & bucket_count - 1


@kernel(allocates=False)
def pair_by_key(arena: Any, entry: int, hash_table: Any, fragments: Any, state: Any) -> int:
    """Pair the entries from `entry` on with pending ones in `hash_table`, or insert them there.

    A bucket's chain (NEXT) holds the newest entry of each key. Entries with duplicate keys form a
    circular list (DUPLICATE) in which the oldest follows the newest.
    """
    count = 0
    while entry < state[layout.ARENA_USED]:
        if not arena[entry + FLAGS] & layout.PAIRED:
            count = _emit_fragment(arena, entry, NONE, fragments, count)
            entry += arena[entry + SIZE]
            continue
        bucket = _compute_bucket(arena, entry, hash_table.size)
        previous, candidate = NONE, hash_table[bucket]
        while candidate != NONE and not (
            (_are_mates(arena, entry, candidate) or _are_duplicates(arena, entry, candidate))
            and _has_same_name(arena, entry, candidate)
        ):
            previous, candidate = candidate, arena[candidate + NEXT]
        successor = entry
        if candidate == NONE:
            arena[entry + NEXT], arena[entry + DUPLICATE] = NONE, entry
            state[layout.PENDING_COUNT] += 1
            if state[layout.PENDING_COUNT] > state[layout.PEAK_PENDING_COUNT]:
                state[layout.PEAK_PENDING_COUNT] = state[layout.PENDING_COUNT]
        elif _are_mates(arena, entry, candidate):
            oldest = arena[candidate + DUPLICATE]
            arena[candidate + DUPLICATE] = arena[oldest + DUPLICATE]
            count = _emit_fragment(arena, entry, oldest, fragments, count)
            successor = arena[candidate + NEXT] if oldest == candidate else candidate
            state[layout.PENDING_COUNT] -= oldest == candidate
        else:
            arena[entry + NEXT], arena[entry + DUPLICATE] = (
                arena[candidate + NEXT],
                arena[candidate + DUPLICATE],
            )
            arena[entry + layout.RECORD_INDEX] = arena[candidate + layout.RECORD_INDEX]
            arena[candidate + DUPLICATE] = entry
        if previous == NONE:
            hash_table[bucket] = successor
        else:
            arena[previous + NEXT] = successor
        entry += arena[entry + SIZE]
    return count


@kernel(allocates=False)
def emit_unpaired(arena: Any, used_words: int, fragments: Any) -> int:
    count = entry = 0
    while entry < used_words:
        if not arena[entry + FLAGS] & EMITTED:
            count = _emit_fragment(arena, entry, NONE, fragments, count)
        entry += arena[entry + SIZE]
    return count


@kernel(allocates=False)
def drop_emitted(arena: Any, entry: int, used_words: int) -> int:
    """Move the pending entries from `entry` on to the start of `arena`. Return their end."""
    kept_words = 0
    while entry < used_words:
        size = arena[entry + SIZE]
        if not arena[entry + FLAGS] & EMITTED:
            for word in range(size):
                arena[kept_words + word] = arena[entry + word]
            kept_words += size
        entry += size
    return kept_words

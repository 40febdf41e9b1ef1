"""Enumerate the seeds of the genome and of the annotated splice junctions."""

from typing import Any

from reads2de.core.intrinsics import find_lowest_bit, shift_pair
from reads2de.core.jit import kernel
from reads2de.quantification.builtin.kernels.layout import KEY_BITS, SEED_LENGTH
from reads2de.quantification.builtin.kernels.sequence import (
    compute_seed_key,
    make_mask,
    select_seeds,
)

PARTITION_BITS = 9  # the highest bits of a key
SUFFIX_BITS = KEY_BITS - PARTITION_BITS


@kernel(allocates=False)
def scatter_genome_seeds(
    planes: Any, length: int, first: int, end: int, position_bits: int, cursors: Any, output: Any
) -> None:
    """Write `key suffix << position_bits | position` for the seeds in partitions [first, end).

    A seed goes to `output[cursors[partition]]`, and that cursor advances. With an empty `output`,
    the cursors only count.
    """
    for word in range(length // 64 - 1):
        strong, pyrimidine = planes[2 * word], planes[2 * word + 1]
        next_strong, next_pyrimidine = planes[2 * word + 2], planes[2 * word + 3]
        offsets = select_seeds(pyrimidine, next_pyrimidine)
        while offsets:
            offset = find_lowest_bit(offsets)
            offsets &= offsets - 1
            key, is_canonical = compute_seed_key(
                shift_pair(next_strong, strong, offset),
                shift_pair(next_pyrimidine, pyrimidine, offset),
            )
            partition, start = key >> SUFFIX_BITS, 64 * word + offset
            if (first <= partition) & (partition < end):
                if output.size:
                    position = start if is_canonical else 2 * length - start - SEED_LENGTH
                    suffix = key & make_mask(SUFFIX_BITS)
                    output[cursors[partition]] = suffix << position_bits | position
                cursors[partition] += 1


@kernel(allocates=False)
def list_junction_seeds(planes: Any, length: int, exons: Any, positions: Any, output: Any) -> int:
    """Write rows of (key, position) for the seeds that span an intron, and return their count.

    `exons` has rows of (start, end, whether an intron joins it to the previous row). `positions`
    is a ring buffer of SEED_LENGTH elements.
    """
    count = base_count = strong = pyrimidine = 0
    last = SEED_LENGTH - 1
    for row in range(len(exons)):
        start, end = exons[row, 0], exons[row, 1]
        base_count *= exons[row, 2]
        position = start
        while position < end:
            if position == start + last:  # no seed that spans an intron has the exon's interior
                position = max(position, end - last)
            strong = strong >> 1 | (planes[2 * (position >> 6)] >> (position & 63) & 1) << last
            pyrimidine >>= 1
            pyrimidine |= (planes[2 * (position >> 6) + 1] >> (position & 63) & 1) << last
            positions[base_count % SEED_LENGTH] = position
            base_count += 1
            spans_intron = base_count >= SEED_LENGTH and position < start + last
            if spans_intron and select_seeds(pyrimidine, 0) & 1:
                output[count, 0], is_canonical = compute_seed_key(strong, pyrimidine)
                first_position = positions[base_count % SEED_LENGTH]
                output[count, 1] = first_position if is_canonical else 2 * length - 1 - position
                count += 1
            position += 1
    return count

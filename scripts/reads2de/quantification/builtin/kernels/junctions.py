"""Find the annotated splice sites in a range of the forward strand.

A *site* is the position that follows an exon-intron boundary. An intron has a row of (site, other
site) for each of its two boundaries, so one look-up serves extension in both directions.
"""

from typing import Any

from reads2de.core.intrinsics import count_bits, select, shift_pair
from reads2de.quantification.builtin.kernels.compiler import inline
from reads2de.quantification.builtin.kernels.layout import JUNCTION_BIN_BITS, JUNCTION_FLAG_BITS

_ROW_MASK = (1 << 32) - 1


@inline
def find_junction_row(genome: Any, first: int, last: int) -> int:
    """Return a row at or before the first site in [first, last], which spans at most one read.

    If the bins' flags exclude such a site, return the sentinel row, which is always in the cache.
    """
    entry = genome.junction_bins[first >> JUNCTION_BIN_BITS]
    next_entry = genome.junction_bins[(first >> JUNCTION_BIN_BITS) + 1]
    flags = shift_pair(next_entry >> 32, entry, 32)
    first_flag = first >> JUNCTION_FLAG_BITS & 31
    flag_count = (last >> JUNCTION_FLAG_BITS) - (first >> JUNCTION_FLAG_BITS) + 1
    row = (entry & _ROW_MASK) + count_bits(flags & (1 << first_flag) - 1)
    return select(flags >> first_flag & (1 << flag_count) - 1 != 0, row, len(genome.junctions) - 1)

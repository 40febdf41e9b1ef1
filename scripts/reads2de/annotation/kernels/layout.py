"""Constants and data structures shared by the annotation kernels and their callers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reads2de.core.arrays import IntArray

# The columns of a scanned row. A text column holds an index into the chunk's values, or ABSENT.
LINE, START, END, STRAND, UNCLOSED_QUOTE, CONTIG, TYPE, FIRST_ATTRIBUTE = range(8)
ABSENT = -1
PLUS, MINUS, NO_STRAND = range(3)

PADDING = 64  # bytes that the scanner may read past the text

# Status codes of the scanner.
OK, FASTA_SECTION, TOO_FEW_COLUMNS = range(3)

# An event is (position << POSITION_SHIFT) | (member << 1) | is_start.
POSITION_SHIFT = 26
MAX_FEATURES = 1 << (POSITION_SHIFT - 2)
MAX_POSITION = 1 << (63 - POSITION_SHIFT)


class PackedStrings(NamedTuple):
    text: NDArray[np.uint8]
    starts: IntArray


class ColumnValues(NamedTuple):
    """Per column, the values of a chunk, each followed by a newline."""

    text: NDArray[np.uint8]
    used_bytes: IntArray
    value_count: IntArray
    last_offset: IntArray
    last_length: IntArray


class Segments(NamedTuple):
    """Segment s starts at bounds[s] and has members[offsets[s]:offsets[s + 1]]."""

    bounds: IntArray
    offsets: NDArray[np.int32]
    members: NDArray[np.int32]  # 2 * feature + strand
    bins: NDArray[np.int32]  # the segment at each multiple of 1 << bin_shift
    bin_shift: int

"""Constants and data structures shared by the counting kernels and their callers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reads2de.annotation.kernels.layout import Segments
from reads2de.core.arrays import FloatArray, IntArray

# An entry is a decoded record: these words, then the read name, then two words per aligned block.
SIZE, FLAGS, QUALITY, LOCUS, MATE_LOCUS, TEMPLATE_LENGTH = range(6)
BLOCKS_OFFSET, RECORD_INDEX, NEXT, DUPLICATE, NAME = range(6, 11)
NONE = -1  # no entry; also the locus of an unaligned read
ANY_LOCUS = -2

# SAM flags, then our own.
PAIRED, UNALIGNED, MATE_UNALIGNED, REVERSE = 0x1, 0x4, 0x8, 0x10
FIRST, SECOND, SECONDARY, SUPPLEMENTARY = 0x40, 0x80, 0x100, 0x800
HAS_NH, NOT_UNIQUE, UNANNOTATED_CONTIG, EMITTED = (1 << bit for bit in range(16, 20))

# Indexes into the state array, which persists between kernel calls.
INPUT_OFFSET, ARENA_USED, RECORD_COUNT, LAYOUT, OTHER_LAYOUT_COUNT = range(5)
PENDING_COUNT, PEAK_PENDING_COUNT, STEP, MISSING_MATE_COUNT, STATE_WORDS = range(5, 10)
UNKNOWN_LAYOUT, SINGLE_END, PAIRED_END = range(3)

# Status codes of the decoder.
OK, ARENA_FULL, MALFORMED, NEITHER_MATE, INVALID_NH = range(5)
MAX_RECORD_BYTES = 1 << 28

GROUP_SIZE = 256  # fragments whose parts of the index fit in the L1 cache
MULTIPLE_MEMBERS = -2  # stands for a segment's sole member; NONE if it has no member
SEARCH_WIDTH = 16  # segment bounds per vector comparison

# Indexes into ORDERS, MODES, NONUNIQUE_MODES and STRANDEDNESS_VALUES.
NAME_ORDER, POSITION_ORDER, ANY_ORDER = range(3)
UNION, STRICT, NONEMPTY = range(3)
NONUNIQUE_NONE, NONUNIQUE_ALL, NONUNIQUE_FRACTION = range(3)
UNSTRANDED, SAME_STRAND, OPPOSITE_STRAND = range(3)


class AssignmentOptions(NamedTuple):
    strandedness: IntArray  # one code per row of the counts
    mode: int
    nonunique: int
    min_quality: int
    ignored_flags: int


class Blocks(NamedTuple):
    """The aligned blocks of one group of fragments."""

    starts: IntArray
    ends: IntArray
    strands: IntArray  # the fragment's strand, derived from the block's mate
    segments: IntArray
    members: IntArray
    run_starts: IntArray  # the first of the consecutive blocks with this member and strand


class Assignment(NamedTuple):
    """The inputs, buffers and outputs of `assign_fragments`."""

    segments: Segments
    sole_members: NDArray[np.int32]
    options: AssignmentOptions
    blocks: Blocks
    block_offsets: IntArray  # each fragment's first block
    feature_steps: IntArray  # features x (last step, number of steps)
    overlaps: IntArray  # the features that the current fragment overlaps
    counts: FloatArray  # strandedness values x features
    unassigned_counts: IntArray  # strandedness values x categories
    state: IntArray

"""Constants, coordinates and records that the kernels share.

A sequence is stored as bit planes, with one bit per base in each: STRONG (C or G), PYRIMIDINE
(C or T) and, for reads, UNKNOWN (N). A read's MISMATCH plane compares it with the diagonal that
is being extended.

A *position* addresses both strands. With the contigs concatenated to length G, [0, G) is the
forward strand and [G, 2G) its reverse complement, so the mirror of p is 2G - 1 - p. An *offset*
addresses a read, and a *diagonal* is a position minus an offset. Second mates are stored reverse
complemented. Hence every alignment runs left to right, and a first mate precedes its second mate.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reads2de.core.arrays import IntArray

STRONG, PYRIMIDINE, UNKNOWN, MISMATCH = range(4)
SEED_LENGTH = 18
KEY_BITS = 2 * SEED_LENGTH
CONTIG_SPACING = 256  # filler bases between contigs
GENOME_PADDING = 8192  # filler bases at both ends; no kernel reads farther from a contig
JUNCTION_BIN_BITS = 10  # a bin is longer than any read
JUNCTION_FLAG_BITS = JUNCTION_BIN_BITS - 5  # a bin has 32 flags

# An alignment's penalty is the read length minus its score; a matching base scores 1.
MISMATCH_PENALTY = 3
CLIP_PENALTY = 2  # plus 1 per clipped base
INDEL_PENALTY = 4  # plus 1 per inserted or deleted base
ANNOTATED_BONUS = 1  # once per read: a spliced gene wins a tie with its processed pseudogene
INFINITE_PENALTY = 1 << 20

MIN_INTRON_LENGTH = 20  # a shorter gap is a deletion
MAX_INTRON_LENGTH = 500_000  # of unannotated introns, and of the gap between mates
MAX_READ_LENGTH = 1000
MAX_SIDE_GAPS = 6  # introns and indels on each side of an anchor
MAX_BLOCKS = 2 * MAX_SIDE_GAPS + 1
MAX_NODES = 32
MAX_ALIGNMENTS = 48
MAX_CIGAR_LENGTH = 3 * MAX_BLOCKS
NONE = -1


class Genome(NamedTuple):
    planes: IntArray  # STRONG and PYRIMIDINE words of the forward strand, interleaved
    length: int  # G, including the filler
    contig_starts: IntArray  # and, last, the start that one more contig would have
    junctions: IntArray  # rows of (site, the intron's other site), sorted; then a sentinel
    junction_bins: IntArray  # flags of the bin's parts that have a site << 32 | its first row


class SeedTable(NamedTuple):
    """A hash table from the canonical form of a seed to the positions of its first base."""

    buckets: NDArray[np.uint32]  # index of each bucket's first entry
    entries: NDArray[np.uint8]  # fingerprint << position_bits | position, sorted in each bucket
    entry_bytes: int
    position_bits: int
    fingerprint_bits: int
    key_shift: int  # key >> key_shift == bucket << fingerprint_bits | fingerprint
    prefetch_queue: IntArray  # one for each thread


def compute_contig_starts(contig_lengths: dict[str, int]) -> IntArray:
    return np.cumsum([GENOME_PADDING, *(size + CONTIG_SPACING for size in contig_lengths.values())])


def _define_record(integer_fields: str, **array_fields: tuple[Any, Any]) -> np.dtype:
    fields: list[Any] = [(name, np.int64) for name in integer_fields.split()]
    return np.dtype(fields + [(name, *array) for name, array in array_fields.items()], align=True)


_SEED = _define_record("offset key is_canonical first_entry hit_count is_examined span_start")
_BLOCK = _define_record("start end diagonal")  # an ungapped part of an alignment; read offsets
# A block in the search tree of an extension. `penalty` is that of the path before `start`.
_NODE = _define_record("start end diagonal penalty parent parent_end depth is_annotated")
_ALIGNMENT = _define_record(
    "penalty start end anchor_offset anchor_position is_refined is_rescue_anchor block_count",
    blocks=(_BLOCK, (MAX_BLOCKS,)),
)
# The complete state of one read. Kernels pass a record by pointer, which is cheaper than arrays.
READ = _define_record(
    """
    length seed_count seed_level has_skipped_seeds alignment_count best_penalty
    unseen_penalty dropped_penalty junction_row selected locus_count
    contig position end is_reverse cigar_length
    """,
    # [word, side, plane]. Side 1 is the reverse complement of side 0. Offset 0 is in word 1.
    planes=(np.int64, (MAX_READ_LENGTH // 64 + 4, 2, 4)),
    examined_offsets=(np.int64, (MAX_READ_LENGTH // 64 + 1,)),  # a bit for each examined seed
    cigar=(np.int64, (MAX_CIGAR_LENGTH,)),
    seeds=(_SEED, (MAX_READ_LENGTH // 2,)),
    alignments=(_ALIGNMENT, (MAX_ALIGNMENTS + 1,)),  # the last is a temporary
    nodes=(_NODE, (2, MAX_NODES)),
)

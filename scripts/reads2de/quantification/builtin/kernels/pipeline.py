"""The first level of the search, as a software pipeline over consecutive reads.

A seed's bucket, entries and hits are dependent cache misses. Each stage prefetches what the next
one loads, and the stages of other reads run in between.
"""

from typing import Any

from reads2de.quantification.builtin.kernels.alignments import refine_alignments
from reads2de.quantification.builtin.kernels.compiler import inline
from reads2de.quantification.builtin.kernels.layout import (
    ANNOTATED_BONUS,
    INFINITE_PENALTY,
    MISMATCH_PENALTY,
    NONE,
    SEED_LENGTH,
)
from reads2de.quantification.builtin.kernels.prefetching import issue_prefetches
from reads2de.quantification.builtin.kernels.seeds import (
    RARE_HITS,
    examine_seeds,
    list_seeds,
    look_up_seeds,
    prefetch_entries,
    prefetch_junction_row,
    prefetch_next_exon,
)

RING_SIZE = 32  # reads; a power of two
_STAGE_DISTANCE = 3  # reads
_PREFETCH_INTERVAL = 2  # reads
PIPELINE_DELAY = 8 * _STAGE_DISTANCE


@inline
def get_ring_read(reads: Any, index: int) -> Any:
    return reads[index & RING_SIZE - 1]


@inline
def start_search(table: Any, read: Any) -> None:
    """Reset the state of a packed read, and list its first seed. No stage affects an empty read."""
    read.has_skipped_seeds = read.alignment_count = read.seed_level = read.junction_row = 0
    read.best_penalty = read.dropped_penalty = INFINITE_PENALTY
    read.unseen_penalty = -ANNOTATED_BONUS
    for word in range(len(read.examined_offsets)):
        read.examined_offsets[word] = 0
    list_seeds(table, read, SEED_LENGTH, 1)


@inline
def advance_pipeline(genome: Any, table: Any, reads: Any, index: int) -> None:
    """Run a stage on each read before `index`. The one at `index - PIPELINE_DELAY` is then done."""
    prefetch_entries(table, get_ring_read(reads, index - _STAGE_DISTANCE), 0)
    look_up_seeds(genome, table, get_ring_read(reads, index - 2 * _STAGE_DISTANCE), 0)
    prefetch_junction_row(genome, table, get_ring_read(reads, index - 3 * _STAGE_DISTANCE))
    prefetch_next_exon(genome, table, get_ring_read(reads, index - 4 * _STAGE_DISTANCE))
    _examine_first_seed(genome, table, get_ring_read(reads, index - 5 * _STAGE_DISTANCE))
    prefetch_entries(table, get_ring_read(reads, index - 6 * _STAGE_DISTANCE), 0)
    look_up_seeds(genome, table, get_ring_read(reads, index - 7 * _STAGE_DISTANCE), 0)
    read = get_ring_read(reads, index - PIPELINE_DELAY)
    if read.seed_count:
        examine_seeds(genome, table, read, RARE_HITS, NONE)
        refine_alignments(genome, read)
    if index % _PREFETCH_INTERVAL == 0:
        issue_prefetches(table.prefetch_queue)


@inline
def _examine_first_seed(genome: Any, table: Any, read: Any) -> None:
    """Then list as many disjoint seeds as it takes to exclude another equally good locus."""
    examine_seeds(genome, table, read, RARE_HITS, NONE)
    read.seed_count = 0
    if read.best_penalty >= read.unseen_penalty:
        count = (read.best_penalty + ANNOTATED_BONUS) // MISMATCH_PENALTY + 1
        list_seeds(table, read, SEED_LENGTH, count)
        read.seed_level = read.seed_count < count

"""Look up the aligned blocks of a group of fragments in the feature index.

Reads in name order access the index at random. Each loop does one step for all blocks of the
group, so that the cache misses overlap.
"""

from typing import Any

from reads2de.core.intrinsics import find_lowest_bit, make_lane_comparison, prefetch
from reads2de.core.jit import inline_kernel
from reads2de.counting.kernels import layout
from reads2de.counting.kernels.layout import FLAGS, NONE, SEARCH_WIDTH, Assignment, Blocks

_find_greater = make_lane_comparison(">", SEARCH_WIDTH)


@inline_kernel
def _copy_block(arena: Any, offset: int, strand: int, blocks: Blocks, block: int) -> None:
    blocks.starts[block], blocks.ends[block] = arena[offset], arena[offset + 1]
    blocks.strands[block] = strand


@inline_kernel
def append_blocks(arena: Any, entry: int, mate: int, blocks: Blocks, count: int) -> int:
    """Append the entry's blocks after the first `count`, and return the new count."""
    if entry == NONE:
        return count
    offset, end = entry + arena[entry + layout.BLOCKS_OFFSET], entry + arena[entry + layout.SIZE]
    if offset == end:
        return count
    strand = (arena[entry + FLAGS] & layout.REVERSE != 0) ^ mate
    new_count = count + (end - offset >> 1)
    # First and last block first, so that no branch depends on whether there are one or two.
    _copy_block(arena, offset, strand, blocks, count)
    _copy_block(arena, end - 2, strand, blocks, new_count - 1)
    while count + 2 < new_count:
        offset, count = offset + 2, count + 1
        _copy_block(arena, offset, strand, blocks, count)
    return new_count


@inline_kernel
def locate_blocks(count: int, job: Assignment) -> None:
    """Find each block's first segment and, if it overlaps only one, its member."""
    blocks, segments, bounds = job.blocks, job.segments, job.segments.bounds
    for block in range(count):
        segment = blocks.segments[block] = segments.bins[blocks.starts[block] >> segments.bin_shift]
        prefetch(bounds, segment + 1)
        prefetch(bounds, segment + SEARCH_WIDTH // 2)
        prefetch(bounds, segment + SEARCH_WIDTH)
    for block in range(count):
        start, segment = blocks.starts[block], blocks.segments[block]
        while bounds[segment + SEARCH_WIDTH] <= start:
            segment += SEARCH_WIDTH
        segment += find_lowest_bit(_find_greater(bounds, segment + 1, start))
        blocks.segments[block] = segment
        prefetch(job.sole_members, segment)
    run_start = previous_key = 0
    for block in range(count):
        segment = blocks.segments[block]
        member = job.sole_members[segment]
        member = member if blocks.ends[block] <= bounds[segment + 1] else layout.MULTIPLE_MEMBERS
        key = 2 * member + blocks.strands[block]
        run_start = run_start if key == previous_key else block
        blocks.members[block], blocks.run_starts[block], previous_key = member, run_start, key


@inline_kernel
def prefetch_features(count: int, job: Assignment) -> None:
    """Prefetch the members and counters that the located blocks will access."""
    blocks, offsets, members = job.blocks, job.segments.offsets, job.segments.members
    shared_segments, shared_count = blocks.starts, 0  # the starts are no longer needed
    for block in range(count):
        prefetch(job.counts, blocks.members[block] >> 1)
        shared_segments[shared_count] = blocks.segments[block]
        shared_count += blocks.members[block] == layout.MULTIPLE_MEMBERS
    for index in range(shared_count):
        prefetch(offsets, shared_segments[index])
    for index in range(shared_count):
        prefetch(members, offsets[shared_segments[index]])
    for index in range(shared_count):
        if offsets[shared_segments[index]] < members.size:
            feature = members[offsets[shared_segments[index]]] >> 1
            prefetch(job.feature_steps, 2 * feature)
            prefetch(job.counts, feature)

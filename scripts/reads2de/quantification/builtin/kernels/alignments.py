"""Maintain a read's candidate alignments, with one alignment for each locus."""

from typing import Any

from reads2de.core.intrinsics import count_bits, select
from reads2de.quantification.builtin.kernels.compiler import inline, subroutine
from reads2de.quantification.builtin.kernels.extension import (
    ALL_GAPS,
    ANNOTATED_GAPS,
    MIN_GAP_OVERHANG,
    NO_GAPS,
    extend_anchor,
)
from reads2de.quantification.builtin.kernels.junctions import find_junction_row
from reads2de.quantification.builtin.kernels.layout import (
    ANNOTATED_BONUS,
    GENOME_PADDING,
    INDEL_PENALTY,
    MAX_ALIGNMENTS,
    MISMATCH,
    MISMATCH_PENALTY,
    NONE,
)
from reads2de.quantification.builtin.kernels.sequence import (
    compare_diagonal,
    get_forward_position,
    get_span_start,
    load_read_plane,
    make_mask,
    mirror_position,
    mirror_read_plane,
)

MIN_CANDIDATE_SCORE = 14  # that of a lone seed, clipped on both sides
_MIN_BONUS_OVERHANG = 5
_MAX_REFINEMENTS = 3
MARGIN = MISMATCH_PENALTY  # a candidate this much worse than the best may be in the best pair
_END_LENGTH = 8


@inline
def is_known_anchor(read: Any, offset: int, position: int) -> bool:
    """Return whether a candidate already aligns the base at `offset` to `position`."""
    for index in range(read.alignment_count):
        alignment = read.alignments[index]
        if (alignment.start <= position) & (position < alignment.end):
            for block_index in range(alignment.block_count):
                block = alignment.blocks[block_index]
                if block.diagonal + offset == position and block.start <= offset < block.end:
                    return True
    return False


@inline
def is_same_locus(first: Any, second: Any) -> bool:
    """Return whether two alignments of one read share a diagonal."""
    if (first.start < second.end) & (second.start < first.end):
        for first_index in range(first.block_count):
            for second_index in range(second.block_count):
                if first.blocks[first_index].diagonal == second.blocks[second_index].diagonal:
                    return True
    return False


@subroutine
def add_alignment(
    genome: Any, read: Any, offset: int, position: int, max_penalty: int, is_gapped: bool
) -> None:
    """Extend the anchor in both directions, and keep the result unless it exceeds `max_penalty`."""
    length = read.length
    diagonal, forward_position = position - offset, get_forward_position(genome, position)
    if not GENOME_PADDING <= forward_position < genome.length - GENOME_PADDING:
        return
    alignment = read.alignments[read.alignment_count]
    mismatch_count = compare_diagonal(genome, read, diagonal)
    penalty, gaps = MISMATCH_PENALTY * mismatch_count, ALL_GAPS
    is_ungapped = penalty == 0
    if penalty:
        if not is_gapped:
            start = get_span_start(genome, diagonal, length)
            site = genome.junctions[find_junction_row(genome, start, start + length), 0]
            gaps = select(site <= start + length, ANNOTATED_GAPS, NO_GAPS)
        # A mismatch costs at least 1, even if it is clipped.
        if (gaps == NO_GAPS) & (mismatch_count > max_penalty):
            return
        mirror_read_plane(read, int(diagonal >= genome.length), MISMATCH)
    if penalty and not is_gapped:
        head_count = count_bits(load_read_plane(read, 0, MISMATCH, 0) & make_mask(_END_LENGTH))
        tail_count = count_bits(load_read_plane(read, 1, MISMATCH, 0) & make_mask(_END_LENGTH))
        # If both ends match the diagonal, no gap or clipping removes the mismatches between them.
        inner_penalty = penalty - MISMATCH_PENALTY * (head_count + tail_count)
        is_diverged = inner_penalty > min(read.best_penalty + MARGIN, length // 3)
        if is_diverged & (max(head_count, tail_count) <= 1):
            return
        is_ungapped = (head_count + tail_count == 0) & (penalty <= 2 * MISMATCH_PENALTY)
    if is_ungapped:
        block = alignment.blocks[0]
        block.start, block.end, block.diagonal = 0, length, diagonal
        alignment.block_count, alignment.penalty = 1, penalty
    else:
        # Both extensions include the anchor, whose mismatch must count once.
        overlap = MISMATCH_PENALTY * (load_read_plane(read, 0, MISMATCH, offset) & 1)
        limit = min(max_penalty, length - MIN_CANDIDATE_SCORE) + overlap + 1
        right_penalty, right = extend_anchor(genome, read, 0, offset, position, limit, gaps)
        if right == NONE:
            return
        left_offset, left_position = length - 1 - offset, mirror_position(genome, position)
        left_penalty, left = extend_anchor(
            genome, read, 1, left_offset, left_position, limit - right_penalty, gaps
        )
        if left == NONE:
            return
        has_bonus = _trace_blocks(genome, read, left, right, alignment)
        alignment.penalty = left_penalty + right_penalty - overlap - ANNOTATED_BONUS * has_bonus
    first, last = alignment.blocks[0], alignment.blocks[alignment.block_count - 1]
    alignment.start, alignment.end = first.diagonal + first.start, last.diagonal + last.end
    alignment.anchor_offset, alignment.anchor_position = offset, position
    is_clipped = max(first.start, length - last.end) >= MIN_GAP_OVERHANG // 2
    alignment.is_refined, alignment.is_rescue_anchor = is_gapped or not is_clipped, 0
    _insert_alignment(read, alignment)


@inline
def _trace_blocks(genome: Any, read: Any, left: int, right: int, alignment: Any) -> bool:
    """Join the paths to the nodes `left` and `right`. Return whether ANNOTATED_BONUS applies."""
    length, left_depth = read.length, read.nodes[1, left].depth
    alignment.block_count = left_depth + read.nodes[0, right].depth + 1
    start, end = length - read.nodes[1, left].end, read.nodes[0, right].end
    has_bonus = False
    for side in range(1, -1, -1):
        index = left if side else right
        block_end = read.nodes[side, index].end
        while index != NONE:
            node = read.nodes[side, index]
            if side:
                block = alignment.blocks[left_depth - node.depth]
                block.start, block.end = length - block_end, length - node.start
                block.diagonal = 2 * genome.length - length - node.diagonal
            else:
                block = alignment.blocks[left_depth + node.depth]
                block.end, block.diagonal = block_end, node.diagonal
                if node.depth:  # the left path has set the start of the anchor's block
                    block.start = node.start
            junction = length - node.start if side else node.start
            overhang = min(junction - start, end - junction)
            has_bonus |= (node.is_annotated != 0) & (overhang >= _MIN_BONUS_OVERHANG)
            index, block_end = node.parent, node.parent_end
    return has_bonus


@inline
def _insert_alignment(read: Any, alignment: Any) -> None:
    """Accept `alignment`, the element after the last candidate."""
    read.best_penalty = min(read.best_penalty, alignment.penalty)
    target = read.alignments[0]
    for index in range(read.alignment_count):
        other = read.alignments[index]
        if is_same_locus(alignment, other):
            if alignment.penalty < other.penalty:
                _copy_alignment(alignment, other)
            return
        target = other if other.penalty > target.penalty else target
    if read.alignment_count < MAX_ALIGNMENTS:
        read.alignment_count += 1
    else:
        read.dropped_penalty = min(read.dropped_penalty, target.penalty)
        _copy_alignment(alignment, target)


@subroutine
def _copy_alignment(source: Any, target: Any) -> None:
    """Copy by field, because numba assigns a record as hundreds of single bytes."""
    target.penalty, target.start, target.end = source.penalty, source.start, source.end
    target.anchor_offset, target.anchor_position = source.anchor_offset, source.anchor_position
    target.is_refined, target.is_rescue_anchor = source.is_refined, source.is_rescue_anchor
    target.block_count = source.block_count
    for index in range(source.block_count):
        block, copy = source.blocks[index], target.blocks[index]
        copy.start, copy.end, copy.diagonal = block.start, block.end, block.diagonal


@subroutine
def refine_alignments(genome: Any, read: Any) -> None:
    """Extend the best clipped candidates again, allowing indels and unannotated introns."""
    for _ in range(_MAX_REFINEMENTS):
        selected, selected_penalty = NONE, read.length
        for index in range(read.alignment_count):
            alignment = read.alignments[index]
            if (
                not alignment.is_refined
                and INDEL_PENALTY + 2 < alignment.penalty < selected_penalty
            ):
                selected, selected_penalty = index, alignment.penalty
        if selected == NONE or read.best_penalty <= INDEL_PENALTY:
            return
        alignment = read.alignments[selected]
        alignment.is_refined = 1
        max_penalty = min(selected_penalty, read.best_penalty + 2 * MISMATCH_PENALTY)
        offset, position = alignment.anchor_offset, alignment.anchor_position
        add_alignment(genome, read, offset, position, max_penalty, True)

"""Extend an anchor to one end of a read, across introns and indels.

The search is a tree whose nodes are ungapped blocks. It always runs rightwards: the left part of
a read is extended as the right part of its reverse complement (side 1).
"""

from typing import Any

import numpy as np

from reads2de.core.intrinsics import count_bits, find_lowest_bit, select
from reads2de.quantification.builtin.kernels.compiler import inline, subroutine
from reads2de.quantification.builtin.kernels.junctions import find_junction_row
from reads2de.quantification.builtin.kernels.layout import (
    CLIP_PENALTY,
    INDEL_PENALTY,
    INFINITE_PENALTY,
    MAX_INTRON_LENGTH,
    MAX_NODES,
    MAX_SIDE_GAPS,
    MIN_INTRON_LENGTH,
    MISMATCH,
    MISMATCH_PENALTY,
    NONE,
    PYRIMIDINE,
    STRONG,
    UNKNOWN,
)
from reads2de.quantification.builtin.kernels.sequence import (
    WORD_LENGTH,
    count_mismatches,
    find_mismatches,
    find_word,
    get_span_start,
    is_within_contig,
    load_genome_planes,
    load_read_plane,
    make_mask,
)

NO_GAPS, ANNOTATED_GAPS, ALL_GAPS = range(3)  # what an extension may cross
_X_DROP = 12
_MAX_UNSEEDED_INDEL = 10
_INDEL_FLANK_LENGTH = 22
_MAX_INSERTION = 24
MIN_GAP_OVERHANG = 8  # aligned bases after an indel or an unannotated intron
_INTRON_SCAN_LENGTH = 4096  # how far an overhang without a seed is searched
_LONG_INTRON_LENGTH, _LONG_INTRON_PENALTY = 20_000, 3
_NONCANONICAL_PENALTY = 16


def _build_motif_penalties() -> np.ndarray:
    """Return the penalty of an unannotated intron by the codes of its first and last two bases."""

    def encode(bases: str) -> int:
        return sum(((b in "CG") | (b in "CT") << 2) << index for index, b in enumerate(bases))

    penalties = np.full((16, 16), _NONCANONICAL_PENALTY)
    for motifs, penalty in (("GT-AG CT-AC", 5), ("GC-AG CT-GC", 8), ("AT-AC GT-AT", 11)):
        for motif in motifs.split():
            penalties[encode(motif[:2]), encode(motif[3:])] = penalty
    return penalties


_MOTIF_PENALTIES = _build_motif_penalties()


@inline
def extend_anchor(
    genome: Any, read: Any, side: int, offset: int, position: int, limit: int, gaps: int
) -> tuple[int, int]:
    """Return the least penalty of the bases from `offset` on, and the last node of that path.

    The node is NONE if no penalty is below `limit`. The MISMATCH plane must be the anchor's.
    """
    root = read.nodes[side, 0]
    root.start, root.diagonal, root.parent = offset, position - offset, NONE
    root.penalty = root.depth = root.is_annotated = 0
    penalty, stop = _walk_diagonal(genome, read, side, root, limit, True)
    best_node = select(penalty < limit, 0, NONE)
    if gaps == NO_GAPS or min(penalty, limit) <= 0:
        return penalty, best_node
    return _search_tree(genome, read, side, stop, min(penalty, limit), best_node, gaps)


@subroutine
def _search_tree(
    genome: Any, read: Any, side: int, stop: int, best_penalty: int, best_node: int, gaps: int
) -> tuple[int, int]:
    """Continue from the root, whose walk has stopped at the offset `stop`."""
    node_count, index = 1, 0
    while index < node_count:
        node = read.nodes[side, index]
        if index and node.penalty < best_penalty:
            penalty, stop = _walk_diagonal(genome, read, side, node, best_penalty, False)
            if penalty < best_penalty:
                best_penalty, best_node = penalty, index
        if node.penalty < best_penalty and node.depth < MAX_SIDE_GAPS:
            node_count = _follow_junctions(genome, read, side, index, stop, node_count)
            if gaps == ALL_GAPS and node.penalty + INDEL_PENALTY + 1 < best_penalty:
                node_count = _search_gaps(genome, read, side, index, node_count)
        index += 1
    return best_penalty, best_node


@inline
def _walk_diagonal(
    genome: Any, read: Any, side: int, node: Any, limit: int, is_root: bool
) -> tuple[int, int]:
    """Set the best `node.end`. Return its total penalty and the offset where the walk stopped."""
    length, penalty, best_penalty = read.length, node.penalty, INFINITE_PENALTY
    start = end = node.start
    while start < length:
        if is_root:
            mismatches = load_read_plane(read, side, MISMATCH, start) & make_mask(length - start)
        else:
            mismatches = find_mismatches(genome, read, side, node.diagonal, start, length)
        while mismatches:
            offset = start + find_lowest_bit(mismatches)
            mismatches &= mismatches - 1
            clipped_penalty = penalty + length - offset + CLIP_PENALTY
            is_better = (clipped_penalty < best_penalty) & (offset > node.start)
            best_penalty = select(is_better, clipped_penalty, best_penalty)
            end = select(is_better, offset, end)
            penalty += MISMATCH_PENALTY
            if (penalty >= limit) | (clipped_penalty > best_penalty + _X_DROP):
                node.end = end
                return best_penalty, offset
        start += 64
    node.end = select(penalty <= best_penalty, length, end)
    return min(penalty, best_penalty), length - 1


@inline
def _add_node(
    read: Any,
    side: int,
    index: int,
    parent_index: int,
    parent_end: int,
    diagonal: int,
    penalty: int,
) -> Any:
    parent, node = read.nodes[side, parent_index], read.nodes[side, index]
    node.start = parent_end + max(0, parent.diagonal - diagonal)
    node.diagonal, node.penalty = diagonal, parent.penalty + penalty
    node.parent, node.parent_end = parent_index, parent_end
    node.depth, node.is_annotated = parent.depth + 1, 0
    return node


@inline
def _follow_junctions(
    genome: Any, read: Any, side: int, index: int, stop: int, node_count: int
) -> int:
    """Add a child for each annotated intron that starts in the node, up to the offset `stop`."""
    start, diagonal = read.nodes[side, index].start, read.nodes[side, index].diagonal
    junctions, is_reverse = genome.junctions, diagonal >= genome.length
    first = get_span_start(genome, diagonal + start + 1, stop - start) + is_reverse
    last = first + stop - start - 1
    row = find_junction_row(genome, first, max(first, last))
    while junctions[row, 0] <= last and node_count < MAX_NODES:
        site, other_site = junctions[row, 0], junctions[row, 1]
        if (site >= first) & ((other_site < site) == is_reverse):
            end = select(is_reverse, 2 * genome.length - site, site) - diagonal
            penalty = MISMATCH_PENALTY * count_mismatches(genome, read, side, diagonal, start, end)
            target = diagonal + abs(other_site - site)
            _add_node(read, side, node_count, index, end, target, penalty).is_annotated = 1
            node_count += 1
        row += 1
    return node_count


@inline
def _find_indel_shifts(genome: Any, read: Any, side: int, diagonal: int, end: int) -> int:
    """Return bit `shift + _MAX_UNSEEDED_INDEL` for each nearby diagonal that matches from `end`."""
    genome_strong, genome_pyrimidine = load_genome_planes(genome, diagonal + end)
    strong = load_read_plane(read, side, STRONG, end)
    pyrimidine = load_read_plane(read, side, PYRIMIDINE, end)
    unknown, shifts = load_read_plane(read, side, UNKNOWN, end), 0
    for shift in range(-_MAX_UNSEEDED_INDEL, _MAX_UNSEEDED_INDEL + 1):
        inserted, deleted = max(0, -shift), max(0, shift)
        size = max(0, min(read.length - end - inserted, _INDEL_FLANK_LENGTH))
        mismatches = genome_strong >> deleted ^ strong >> inserted | unknown >> inserted
        mismatches |= genome_pyrimidine >> deleted ^ pyrimidine >> inserted
        is_match = 6 * count_bits(mismatches & (1 << size) - 1) <= size - 4
        shifts |= (
            is_match & (size >= MIN_GAP_OVERHANG) & (shift != 0)
        ) << shift + _MAX_UNSEEDED_INDEL
    return shifts


@subroutine
def _search_gaps(genome: Any, read: Any, side: int, index: int, node_count: int) -> int:
    """Add a child for each diagonal on which the read may continue after the node's end."""
    length, end, diagonal = (
        read.length,
        read.nodes[side, index].end,
        read.nodes[side, index].diagonal,
    )
    if length - end < MIN_GAP_OVERHANG // 2 or end == read.nodes[side, index].start:
        return node_count
    initial_count = node_count
    shifts = _find_indel_shifts(genome, read, side, diagonal, end)
    while shifts:
        shift = find_lowest_bit(shifts) - _MAX_UNSEEDED_INDEL
        shifts &= shifts - 1
        node_count = _add_gap(genome, read, side, index, end, shift, node_count)
    for other_index in range(read.alignment_count):
        other = read.alignments[other_index]
        block = other.blocks[other.block_count - 1 if side else 0]
        other_end = length - block.start if side else block.end
        shift = (2 * genome.length - length - block.diagonal if side else block.diagonal) - diagonal
        is_in_range = -_MAX_INSERTION <= shift <= MAX_INTRON_LENGTH and shift != 0
        if is_in_range and other_end >= end + MIN_GAP_OVERHANG:
            node_count = _add_gap(genome, read, side, index, end, shift, node_count)
    is_good = read.best_penalty - (length - end) <= CLIP_PENALTY + 2 * MISMATCH_PENALTY
    if node_count == initial_count and length - end >= WORD_LENGTH and is_good:
        origin = diagonal + end
        strong, pyrimidine = load_genome_planes(genome, origin - 5)
        # GT or CT: an intron may start at most 5 bases before the first mismatch.
        if strong & (~strong & pyrimidine) >> 1 & make_mask(6):
            scan_start, scan_end = origin + MIN_INTRON_LENGTH, origin + _INTRON_SCAN_LENGTH
            position = find_word(genome, read, side, end, scan_start, scan_end)
            if position != NONE:
                node_count = _add_gap(genome, read, side, index, end, position - origin, node_count)
    return node_count


@subroutine
def _add_gap(
    genome: Any, read: Any, side: int, index: int, end: int, shift: int, node_count: int
) -> int:
    """Add a child `shift` diagonals away, with the best breakpoint near the offset `end`."""
    node = read.nodes[side, index]
    diagonal, insertion, is_intron = node.diagonal, max(0, -shift), shift >= MIN_INTRON_LENGTH
    if node_count == MAX_NODES or not is_within_contig(
        genome, diagonal + end, diagonal + end + shift
    ):
        return node_count
    start = max(node.start + 1, end - 20)
    window_end = min(read.length, start + 63)
    before = find_mismatches(genome, read, side, diagonal, start, window_end)
    after = find_mismatches(genome, read, side, diagonal + shift, start, window_end)
    donor_strong, donor_pyrimidine = load_genome_planes(genome, diagonal + start)
    acceptor_strong, acceptor_pyrimidine = load_genome_planes(genome, diagonal + start + shift - 2)
    best_total, best_penalty, best_size = INFINITE_PENALTY, 0, NONE
    for size in range(min(end + 8, read.length - MIN_GAP_OVERHANG - insertion) - start + 1):
        penalty = INDEL_PENALTY + abs(shift)
        if is_intron:
            donor = donor_strong >> size & 3 | (donor_pyrimidine >> size & 3) << 2
            acceptor = acceptor_strong >> size & 3 | (acceptor_pyrimidine >> size & 3) << 2
            penalty = _MOTIF_PENALTIES[donor, acceptor]
            penalty += _LONG_INTRON_PENALTY * (shift > _LONG_INTRON_LENGTH)
        penalty += MISMATCH_PENALTY * count_bits(before & make_mask(size))
        total = penalty + MISMATCH_PENALTY * count_bits(after >> size + insertion)
        if total < best_total:
            best_total, best_penalty, best_size = total, penalty, size
    if best_size == NONE:
        return node_count
    penalty = best_penalty + MISMATCH_PENALTY * count_mismatches(
        genome, read, side, diagonal, node.start, start
    )
    _add_node(read, side, node_count, index, start + best_size, diagonal + shift, penalty)
    return node_count + 1

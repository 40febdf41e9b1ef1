"""Search for a fragment's best alignment, with more effort at each level until it is certain."""

from typing import Any

from reads2de.quantification.builtin.kernels.alignments import (
    MARGIN,
    add_alignment,
    is_known_anchor,
    is_same_locus,
    refine_alignments,
)
from reads2de.quantification.builtin.kernels.compiler import inline, subroutine
from reads2de.quantification.builtin.kernels.layout import (
    CLIP_PENALTY,
    CONTIG_SPACING,
    INFINITE_PENALTY,
    MAX_INTRON_LENGTH,
    MAX_READ_LENGTH,
    MISMATCH_PENALTY,
    NONE,
    SEED_LENGTH,
)
from reads2de.quantification.builtin.kernels.seeds import (
    RARE_HITS,
    examine_seed_variants,
    examine_seeds,
    list_seeds,
    load_seeds,
    sample_repeat_hits,
)
from reads2de.quantification.builtin.kernels.sequence import (
    WORD_LENGTH,
    find_word,
    is_within_contig,
)

# By level: the pipeline's seeds, then all disjoint seeds, then all seeds three times.
_MAX_SEED_HITS = (RARE_HITS, RARE_HITS, RARE_HITS, 32, 200)
_DISJOINT_LEVEL, _LAST_LEVEL = 1, len(_MAX_SEED_HITS) - 1
_POOR_PERCENT = 12  # penalty per base above which overlapping seeds are examined too
_MAX_CHANCE_SCORE = 24
_FOREIGN_PENALTY = 22  # the bound from 8 seeds of a pair; 4% of pairs with 6% mismatches fail them
_MAX_VARIANT_READ_LENGTH = 55
_MAX_FRAGMENT_LENGTH = 800  # of unspliced fragments, for mate rescue
_MIN_SCORE = 19  # per read
_MIN_SCORE_PERCENT = 66  # of the read length
_MAX_DIFFERENCE_PERCENT = 18  # penalty per aligned base, which is 6% mismatches
# Repetitive seeds are examined only to exclude loci with at most this penalty.
_MAX_SOUGHT_PENALTY = 2 * MISMATCH_PENALTY


@inline
def _get_bound(read: Any) -> int:
    """Return a lower bound on the penalty of any alignment that is not a candidate."""
    return min(read.unseen_penalty, read.dropped_penalty)


@inline
def _is_capped(read: Any) -> bool:
    return read.has_skipped_seeds != 0 or read.dropped_penalty < INFINITE_PENALTY


@inline
def _is_poor(penalty: int, length: int) -> bool:
    return 100 * (penalty - 1) > _POOR_PERCENT * length


@inline
def _has_only_chance_hits(read: Any) -> bool:
    return read.length - read.best_penalty < _MAX_CHANCE_SCORE


@subroutine
def _search_read(genome: Any, table: Any, read: Any, level: int, min_penalty: int) -> None:
    """Search for the alignments up to the best penalty or `min_penalty`, whichever is greater."""
    min_penalty = min(min_penalty, _MAX_SOUGHT_PENALTY)
    if max(read.best_penalty, min_penalty) < read.unseen_penalty:
        return
    if level > _DISJOINT_LEVEL:
        is_capped = read.has_skipped_seeds and read.unseen_penalty <= _MAX_SOUGHT_PENALTY
        is_poor = _is_poor(read.best_penalty, read.length)
        if not (is_capped or (is_poor and level == _DISJOINT_LEVEL + 1)):
            return
    seed_level = min(level, _DISJOINT_LEVEL + 1)
    if read.seed_level < seed_level:
        read.seed_level = seed_level
        list_seeds(table, read, SEED_LENGTH if level == _DISJOINT_LEVEL else 1, MAX_READ_LENGTH)
        load_seeds(genome, table, read, 0)
    examine_seeds(genome, table, read, _MAX_SEED_HITS[level], min_penalty)
    if read.best_penalty >= max(read.unseen_penalty, _MAX_SOUGHT_PENALTY):
        if level == _DISJOINT_LEVEL + 1 and read.length <= _MAX_VARIANT_READ_LENGTH:
            examine_seed_variants(genome, table, read)
        if level == _LAST_LEVEL and read.has_skipped_seeds:
            sample_repeat_hits(genome, table, read)
    refine_alignments(genome, read)


@inline
def _get_unclipped_length(alignment: Any) -> int:
    return alignment.blocks[alignment.block_count - 1].end - alignment.blocks[0].start


@inline
def _is_acceptable(length: int, score: int, unclipped_length: int, read_count: int) -> bool:
    """Return whether an alignment is long enough, and similar enough where it is not clipped."""
    differences = unclipped_length - score - CLIP_PENALTY * read_count
    is_similar = 100 * differences <= _MAX_DIFFERENCE_PERCENT * unclipped_length
    return (
        is_similar
        & (score >= _MIN_SCORE * read_count)
        & (100 * score >= _MIN_SCORE_PERCENT * length)
    )


@subroutine
def _select_single(read: Any) -> None:
    """Set `read.selected` and `read.locus_count` without regard to a mate."""
    read.selected, read.locus_count, penalty = NONE, 0, read.best_penalty
    score = read.length - penalty
    for index in range(read.alignment_count):
        alignment = read.alignments[index]
        unclipped_length = _get_unclipped_length(alignment)
        if alignment.penalty == penalty and _is_acceptable(read.length, score, unclipped_length, 1):
            if read.selected == NONE:
                read.selected, read.locus_count = index, 1
            elif not is_same_locus(alignment, read.alignments[read.selected]):
                read.locus_count += 1
    if _is_capped(read) and _get_bound(read) <= min(penalty, _MAX_SOUGHT_PENALTY):
        read.locus_count = max(read.locus_count, 2)


@inline
def align_single(genome: Any, table: Any, read: Any) -> None:
    for level in range(_DISJOINT_LEVEL, _LAST_LEVEL + 1):
        _search_read(genome, table, read, level, NONE)
        if read.best_penalty < read.unseen_penalty:
            break
    _select_single(read)


@inline
def _is_proper_pair(genome: Any, first: Any, second: Any) -> bool:
    """Return whether two alignments face each other; mates may overlap and protrude."""
    gap = second.start - first.end
    if (second.end <= first.start) | (gap > MAX_INTRON_LENGTH):
        return False
    return gap < CONTIG_SPACING // 2 or is_within_contig(genome, first.start, second.start)


@subroutine
def _select_pair(genome: Any, first: Any, second: Any) -> int:
    """Select the proper pair with the least penalty, then the least gap. Return that penalty."""
    best_penalty, best_gap, tie_count = INFINITE_PENALTY, 0, 0
    for first_index in range(first.alignment_count):
        left = first.alignments[first_index]
        for second_index in range(second.alignment_count):
            right = second.alignments[second_index]
            penalty, gap = left.penalty + right.penalty, right.start - left.end
            if penalty <= best_penalty and _is_proper_pair(genome, left, right):
                tie_count = tie_count + 1 if penalty == best_penalty else 1
                if tie_count == 1 or gap < best_gap:
                    best_penalty, best_gap = penalty, gap
                    first.selected, second.selected = first_index, second_index
    first.locus_count = tie_count
    return best_penalty


@subroutine
def _count_pair_loci(genome: Any, first: Any, second: Any, penalty: int) -> int:
    """Count the pairs that tie with the selected one, except those with a far copy of one mate."""
    best_left, best_right = first.alignments[first.selected], second.alignments[second.selected]
    max_gap, count = best_right.start - best_left.end + _MAX_FRAGMENT_LENGTH, 1
    for first_index in range(first.alignment_count):
        left = first.alignments[first_index]
        for second_index in range(second.alignment_count):
            right = second.alignments[second_index]
            if left.penalty + right.penalty == penalty and _is_proper_pair(genome, left, right):
                shared_count = is_same_locus(left, best_left) + is_same_locus(right, best_right)
                is_near = right.start - left.end <= max_gap
                count += shared_count == 0 or (shared_count == 1 and is_near)
    return count


@subroutine
def _rescue_mate(genome: Any, read: Any, mate: Any, is_downstream: bool) -> None:
    """Scan for three words of `read` next to each good alignment of `mate`."""
    if read.length < WORD_LENGTH:
        return
    max_penalty = max(mate.best_penalty, min(mate.best_penalty + MARGIN, _MAX_SOUGHT_PENALTY))
    for index in range(mate.alignment_count):
        anchor = mate.alignments[index]
        if anchor.is_rescue_anchor or anchor.penalty > min(max_penalty, mate.length // 2):
            continue
        anchor.is_rescue_anchor = 1
        start = anchor.end - mate.length if is_downstream else anchor.start - _MAX_FRAGMENT_LENGTH
        end = start + _MAX_FRAGMENT_LENGTH + mate.length
        for word in range(3):
            offset = word * (read.length - WORD_LENGTH) // 2
            position = start - 1
            for _ in range(3):  # low-complexity words match many times
                position = find_word(genome, read, 0, offset, position + 1, end)
                if position == NONE:
                    break
                if not is_known_anchor(read, offset, position):
                    add_alignment(genome, read, offset, position, INFINITE_PENALTY, False)
    refine_alignments(genome, read)


@inline
def _is_acceptable_pair(first: Any, second: Any) -> bool:
    """Apply the thresholds to the bases of the fragment, which may be shorter than the reads."""
    left, right = first.alignments[first.selected], second.alignments[second.selected]
    span = right.blocks[right.block_count - 1].diagonal + second.length - left.blocks[0].diagonal
    return _is_acceptable(
        min(first.length, span) + min(second.length, span),
        first.length + second.length - left.penalty - right.penalty,
        _get_unclipped_length(left) + _get_unclipped_length(right),
        2,
    )


@inline
def align_pair(genome: Any, table: Any, first: Any, second: Any) -> bool:
    """Select an alignment for each mate. Return whether they form a proper pair."""
    penalty = first_target = second_target = NONE
    is_capped = False
    for level in range(_LAST_LEVEL + 1):
        if level:  # the pipeline has searched at level 0
            _search_read(genome, table, first, level, first_target)
            _search_read(genome, table, second, level, second_target)
        penalty, is_capped = _select_pair(genome, first, second), False
        first_bound, second_bound = _get_bound(first), _get_bound(second)
        # An unseen alignment of a mate matters if its penalty can be as low as this target.
        first_target = penalty - min(second.best_penalty, second_bound)
        second_target = penalty - min(first.best_penalty, first_bound)
        needs_first, needs_second = first_target >= first_bound, second_target >= second_bound
        if not (needs_first or needs_second):
            break
        is_foreign = _has_only_chance_hits(first) & _has_only_chance_hits(second)
        if is_foreign and first_bound + second_bound >= _FOREIGN_PENALTY:
            break
        if level == 0 or (level == _DISJOINT_LEVEL and penalty == INFINITE_PENALTY):
            continue
        unpaired_penalty = first.best_penalty + second.best_penalty
        is_discordant = penalty == INFINITE_PENALTY or penalty > unpaired_penalty
        rescues_first = needs_first and (is_discordant or _is_capped(first))
        if rescues_first:
            _rescue_mate(genome, first, second, False)
        rescues_second = needs_second and (is_discordant or _is_capped(second))
        if rescues_second:
            _rescue_mate(genome, second, first, True)
        if rescues_first or rescues_second:
            penalty = _select_pair(genome, first, second)
        if penalty < INFINITE_PENALTY:
            # After the rescue, a pair is unseen only if both of its mates are.
            sought = min(penalty, _MAX_SOUGHT_PENALTY)
            is_capped = _is_capped(first) or _is_capped(second)
            is_capped &= sought >= first_bound + second_bound
            is_poor = level == _DISJOINT_LEVEL and _is_poor(penalty, first.length + second.length)
            if not (is_capped or is_poor):
                break
            first_target, second_target = sought - second_bound, sought - first_bound
    if penalty == INFINITE_PENALTY or not _is_acceptable_pair(first, second):
        _select_single(first)
        _select_single(second)
        return False
    if first.locus_count > 1:
        first.locus_count = _count_pair_loci(genome, first, second, penalty)
    first.locus_count = second.locus_count = max(first.locus_count, 1 + is_capped)
    return True

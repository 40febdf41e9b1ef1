"""Assign fragments to features by htseq-count's rules."""

from typing import Any

from reads2de.core.jit import inline_kernel, kernel
from reads2de.counting.categories import Category
from reads2de.counting.kernels import layout
from reads2de.counting.kernels.blocks import append_blocks, locate_blocks, prefetch_features
from reads2de.counting.kernels.layout import FLAGS, GROUP_SIZE, NONE, QUALITY, Assignment

_LAST_STEP, _STEP_COUNT = range(2)
_IGNORED, _PASSED = -1, -2


@inline_kernel
def _filter_fragment(arena: Any, first: int, second: int, job: Assignment) -> int:
    """Return the category that flags and mapping quality decide, or _IGNORED or _PASSED."""
    one, other = (second if first == NONE else first), (first if second == NONE else second)
    flags, other_flags = arena[one + FLAGS], arena[other + FLAGS]
    if one == other and flags & layout.PAIRED and arena[one + layout.MATE_LOCUS] != NONE:
        job.state[layout.MISSING_MATE_COUNT] += 1
    if flags & other_flags & layout.UNALIGNED:
        return Category.NOT_ALIGNED.value
    if (flags | other_flags) & job.options.ignored_flags:
        return _IGNORED
    # As in htseq-count, the second mate's NH tag is read only if the first mate has one.
    if flags & layout.HAS_NH and (flags | other_flags) & layout.NOT_UNIQUE:
        if job.options.nonunique == layout.NONUNIQUE_NONE:
            return Category.NOT_UNIQUE.value
        _add_unassigned(job, Category.NOT_UNIQUE.value)
    min_quality = job.options.min_quality
    if arena[one + QUALITY] < min_quality or arena[other + QUALITY] < min_quality:
        if (flags | other_flags) & layout.UNALIGNED:
            return Category.MATE_UNALIGNED.value
        return Category.LOW_QUALITY.value
    if (flags | other_flags) & layout.UNANNOTATED_CONTIG:
        return Category.NO_FEATURE.value
    return _PASSED


@inline_kernel
def _add_unassigned(job: Assignment, category: int) -> None:
    for row in range(job.unassigned_counts.shape[0]):
        job.unassigned_counts[row, category] += 1


@inline_kernel
def _matches_strand(member: int, strand: int, strandedness: int) -> bool:
    opposite = strandedness == layout.OPPOSITE_STRAND
    return (strandedness == layout.UNSTRANDED) | (member & 1 == strand ^ opposite)


@inline_kernel
def _find_overlaps(start: int, end: int, strandedness: int, job: Assignment) -> int:
    """Write the features of blocks `start:end` to `job.overlaps`, and return their number.

    Each segment that a block overlaps is a step. The intersection modes keep the features that
    occur at every step.
    """
    blocks, segments, steps, overlaps = job.blocks, job.segments, job.feature_steps, job.overlaps
    step = initial_step = job.state[layout.STEP]
    count = 0
    for block in range(start, end):
        segment = blocks.segments[block]
        while segments.bounds[segment] < blocks.ends[block]:
            has_feature = False
            for offset in range(segments.offsets[segment], segments.offsets[segment + 1]):
                member = segments.members[offset]
                if not _matches_strand(member, blocks.strands[block], strandedness):
                    continue
                feature, has_feature = member >> 1, True
                last, step_count = steps[feature, _LAST_STEP], steps[feature, _STEP_COUNT]
                overlaps[count] = feature
                count += last <= initial_step
                steps[feature, _STEP_COUNT] = step_count * (last > initial_step) + (last <= step)
                steps[feature, _LAST_STEP] = step + 1
            step += has_feature | (job.options.mode == layout.STRICT)
            segment += 1
    job.state[layout.STEP] = step
    if job.options.mode == layout.UNION:
        return count
    kept_count = 0
    for index in range(count):
        overlaps[kept_count] = overlaps[index]
        kept_count += steps[overlaps[index], _STEP_COUNT] == step - initial_step
    return kept_count


@inline_kernel
def _count_fragment(start: int, end: int, job: Assignment) -> None:
    blocks, nonunique = job.blocks, job.options.nonunique
    # Fast path: most fragments overlap the same member, or none, at every base.
    member = layout.MULTIPLE_MEMBERS
    if start < end and blocks.run_starts[end - 1] <= start:
        member = blocks.members[start]
    for row in range(job.options.strandedness.size):
        strandedness = job.options.strandedness[row]
        if member == layout.MULTIPLE_MEMBERS:
            count = _find_overlaps(start, end, strandedness, job)
        else:
            strand = blocks.strands[start]
            count = int((member != NONE) & _matches_strand(member, strand, strandedness))
            job.overlaps[0] = member >> 1
        job.unassigned_counts[row, Category.NO_FEATURE.value] += count == 0
        job.unassigned_counts[row, Category.AMBIGUOUS.value] += count > 1
        if count == 1:
            job.counts[row, job.overlaps[0]] += 1.0
        elif nonunique != layout.NONUNIQUE_NONE:
            weight = 1.0 / count if nonunique == layout.NONUNIQUE_FRACTION else 1.0
            for index in range(count):
                job.counts[row, job.overlaps[index]] += weight


@kernel(allocates=False)
def assign_fragments(arena: Any, fragments: Any, job: Assignment) -> None:
    """Add `fragments`, rows of two entries, to `job.counts` and `job.unassigned_counts`."""
    offsets = job.block_offsets
    fragment = 0
    while fragment < fragments.shape[0]:
        group_size = block_count = 0
        while fragment < fragments.shape[0] and group_size < GROUP_SIZE:
            mates = fragments[fragment, 0], fragments[fragment, 1]
            fragment += 1
            category = _filter_fragment(arena, mates[0], mates[1], job)
            if category == _PASSED:
                offsets[group_size] = block_count
                group_size += 1
                for mate in range(2):
                    block_count = append_blocks(arena, mates[mate], mate, job.blocks, block_count)
            elif category != _IGNORED:
                _add_unassigned(job, category)
        offsets[group_size] = block_count
        locate_blocks(block_count, job)
        prefetch_features(block_count, job)
        for index in range(group_size):
            _count_fragment(offsets[index], offsets[index + 1], job)

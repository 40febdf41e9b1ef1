"""Look up a read's seeds and extend their hits.

An alignment that no examined seed has found has a mismatch in each of those seeds. So d disjoint
seeds bound its penalty from below (`read.unseen_penalty`), and a search can stop as soon as its
best penalty is below that bound: all equally good loci are then known.
"""

from typing import Any

from reads2de.core.intrinsics import find_highest_bit, find_lowest_bit, load_int64, select
from reads2de.quantification.builtin.kernels.alignments import (
    MARGIN,
    add_alignment,
    is_known_anchor,
)
from reads2de.quantification.builtin.kernels.compiler import inline, subroutine
from reads2de.quantification.builtin.kernels.junctions import find_junction_row
from reads2de.quantification.builtin.kernels.layout import (
    ANNOTATED_BONUS,
    GENOME_PADDING,
    INDEL_PENALTY,
    INFINITE_PENALTY,
    JUNCTION_BIN_BITS,
    MISMATCH_PENALTY,
    PYRIMIDINE,
    SEED_LENGTH,
    STRONG,
)
from reads2de.quantification.builtin.kernels.prefetching import issue_prefetches, queue_prefetch
from reads2de.quantification.builtin.kernels.sequence import (
    compute_seed_key,
    get_span_start,
    load_read_plane,
    make_mask,
    mirror_position,
    select_seeds,
)

RARE_HITS = 8  # a seed with more hits is examined only if it raises the bound
_SMALL_BUCKET_SIZE = 15
_MAX_VARIANT_HITS = 16
_SAMPLED_HITS = 8


@inline
def _find_seed_offsets(read: Any, start: int) -> int:
    pyrimidines = load_read_plane(read, 0, PYRIMIDINE, start)
    seeds = select_seeds(pyrimidines, load_read_plane(read, 0, PYRIMIDINE, start + 64))
    return seeds & make_mask(max(0, read.length - SEED_LENGTH + 1 - start))


@inline
def _append_seed(
    table: Any, read: Any, offset: int, strong_flip: int, pyrimidine_flip: int
) -> None:
    seed = read.seeds[read.seed_count]
    read.seed_count += 1
    key, seed.is_canonical = compute_seed_key(
        load_read_plane(read, 0, STRONG, offset) ^ strong_flip,
        load_read_plane(read, 0, PYRIMIDINE, offset) ^ pyrimidine_flip,
    )
    seed.offset, seed.key, seed.is_examined = offset, key >> table.key_shift, 0
    queue_prefetch(table.prefetch_queue, table.buckets, seed.key >> table.fingerprint_bits)


@inline
def prefetch_entries(table: Any, read: Any, first_seed: int) -> None:
    for index in range(first_seed, read.seed_count):
        bucket = read.seeds[index].key >> table.fingerprint_bits
        start, end = table.buckets[bucket], table.buckets[bucket + 1]
        queue_prefetch(table.prefetch_queue, table.entries, start * table.entry_bytes)
        queue_prefetch(table.prefetch_queue, table.entries, end * table.entry_bytes + 7)


@inline
def _load_fingerprint(table: Any, entry: int) -> int:
    word = load_int64(table.entries, entry * table.entry_bytes)
    return word >> table.position_bits & (1 << table.fingerprint_bits) - 1


@inline
def _load_position(table: Any, entry: int) -> int:
    return load_int64(table.entries, entry * table.entry_bytes) & (1 << table.position_bits) - 1


@inline
def _bisect_entries(table: Any, start: int, end: int, fingerprint: int) -> int:
    """Return the first entry in [start, end) with at least `fingerprint`, or `end`."""
    # Most entries of a large bucket belong to one repeat, so the result is near an end.
    if end - start > _SMALL_BUCKET_SIZE:
        if _load_fingerprint(table, start + _SMALL_BUCKET_SIZE) >= fingerprint:
            end = start + _SMALL_BUCKET_SIZE
        elif _load_fingerprint(table, end - _SMALL_BUCKET_SIZE - 1) < fingerprint:
            start = end - _SMALL_BUCKET_SIZE
    while end - start > _SMALL_BUCKET_SIZE:
        middle = start + end >> 1
        is_less = _load_fingerprint(table, middle) < fingerprint
        start, end = select(is_less, middle + 1, start), select(is_less, end, middle)
    for level in range(4):  # a fixed loop has no branch to mispredict
        probe = start + (_SMALL_BUCKET_SIZE >> level + 1)
        is_less = _load_fingerprint(table, min(probe, end)) < fingerprint
        start = select(is_less & (probe < end), probe + 1, start)
    return start


@inline
def _load_anchor(genome: Any, table: Any, seed: Any, entry: int) -> tuple[int, int]:
    """Return the offset and the position of the base that an entry refers to."""
    position, is_canonical = _load_position(table, entry), seed.is_canonical != 0
    offset = seed.offset + select(is_canonical, 0, SEED_LENGTH - 1)
    return offset, select(is_canonical, position, mirror_position(genome, position))


@inline
def _prefetch_span(genome: Any, table: Any, start: int, length: int) -> None:
    queue_prefetch(table.prefetch_queue, genome.planes, start >> 5 & -2)
    queue_prefetch(table.prefetch_queue, genome.planes, (start + length >> 5) + 2)
    queue_prefetch(table.prefetch_queue, genome.junction_bins, start >> JUNCTION_BIN_BITS)


@inline
def _get_hit_span_start(genome: Any, table: Any, read: Any, seed: Any, entry: int) -> int:
    offset, position = _load_anchor(genome, table, seed, entry)
    return get_span_start(genome, position - offset, read.length)


@inline
def look_up_seeds(genome: Any, table: Any, read: Any, first_seed: int) -> None:
    """Set the range of entries of each seed from `first_seed` on, and prefetch rare seeds' hits."""
    for index in range(first_seed, read.seed_count):
        seed = read.seeds[index]
        if seed.is_examined:
            continue
        bucket = seed.key >> table.fingerprint_bits
        fingerprint = seed.key & (1 << table.fingerprint_bits) - 1
        end = table.buckets[bucket + 1] + 0
        start = _bisect_entries(table, table.buckets[bucket] + 0, end, fingerprint)
        has_hit = (start < end) & (_load_fingerprint(table, start) == fingerprint)
        seed.first_entry, seed.hit_count = start, has_hit
        span_start = _get_hit_span_start(genome, table, read, seed, start)
        seed.span_start = select(has_hit, span_start, GENOME_PADDING)
        _prefetch_span(genome, table, seed.span_start, read.length)
        if (start + 1 < end) & (_load_fingerprint(table, start + 1) == fingerprint):
            seed.hit_count = _bisect_entries(table, start, end, fingerprint + 1) - start
            if seed.hit_count <= RARE_HITS:
                _prefetch_hits(genome, table, read, seed, seed.hit_count)


@subroutine
def load_seeds(genome: Any, table: Any, read: Any, first_seed: int) -> None:
    """Look up newly listed seeds without the pipeline."""
    issue_prefetches(table.prefetch_queue)
    prefetch_entries(table, read, first_seed)
    issue_prefetches(table.prefetch_queue)
    look_up_seeds(genome, table, read, first_seed)
    issue_prefetches(table.prefetch_queue)


@subroutine
def _prefetch_hits(genome: Any, table: Any, read: Any, seed: Any, hit_count: int) -> None:
    for entry in range(seed.first_entry + 1, seed.first_entry + hit_count):
        start = _get_hit_span_start(genome, table, read, seed, entry)
        _prefetch_span(genome, table, start, read.length)


@inline
def prefetch_junction_row(genome: Any, table: Any, read: Any) -> None:
    """Find the splice sites near the first hit of the read's first seed."""
    start = read.seeds[0].span_start if read.seed_count else GENOME_PADDING
    read.junction_row = find_junction_row(genome, start, start + read.length)
    queue_prefetch(table.prefetch_queue, genome.junctions, 2 * read.junction_row)


@inline
def prefetch_next_exon(genome: Any, table: Any, read: Any) -> None:
    if read.junction_row < len(genome.junctions) - 1:
        other_site = genome.junctions[read.junction_row, 1]
        _prefetch_span(genome, table, other_site - read.length // 2, read.length)


@inline
def _append_new_seed(table: Any, read: Any, offset: int) -> None:
    """Append the seed at `offset`; if it has been examined, it needs no look-up."""
    if read.examined_offsets[offset >> 6] >> (offset & 63) & 1:
        seed = read.seeds[read.seed_count]
        read.seed_count += 1
        seed.offset, seed.key, seed.hit_count, seed.is_examined = offset, 0, 0, 1
    else:
        _append_seed(table, read, offset, 0, 0)


@inline
def list_seeds(table: Any, read: Any, min_distance: int, max_count: int) -> None:
    """Replace the read's seeds by up to `max_count` that start `min_distance` or more apart.

    If there are fewer, the last seed is included even if it is closer.
    """
    read.seed_count, next_offset, last_offset = 0, 0, 0
    for start in range(0, read.length - SEED_LENGTH + 1, 64):
        offsets = _find_seed_offsets(read, start)
        last_offset = start + find_highest_bit(offsets) if offsets else last_offset
        offsets &= ~make_mask(max(0, next_offset - start))
        while offsets:
            offset = start + find_lowest_bit(offsets)
            _append_new_seed(table, read, offset)
            if read.seed_count == max_count:
                return
            next_offset = offset + min_distance
            offsets &= ~make_mask(next_offset - start)
    if read.seed_count and last_offset > next_offset - min_distance:
        _append_new_seed(table, read, last_offset)


@inline
def _extend_hits(genome: Any, table: Any, read: Any, seed: Any, hit_count: int) -> None:
    seed.is_examined = hit_count == seed.hit_count
    if seed.hit_count > RARE_HITS:
        _prefetch_hits(genome, table, read, seed, hit_count)
        issue_prefetches(table.prefetch_queue)
    for entry in range(seed.first_entry, seed.first_entry + hit_count):
        offset, position = _load_anchor(genome, table, seed, entry)
        if not is_known_anchor(read, offset, position):
            max_penalty = min(read.best_penalty + MARGIN, read.length // 3)
            if seed.hit_count <= RARE_HITS and read.best_penalty > INDEL_PENALTY:
                max_penalty = INFINITE_PENALTY  # it may be one half of a gapped alignment
            add_alignment(genome, read, offset, position, max_penalty, False)


@subroutine
def examine_seeds(genome: Any, table: Any, read: Any, max_hits: int, min_penalty: int) -> None:
    """Extend the seeds with at most `max_hits` hits, disjoint ones first.

    Stop once `read.unseen_penalty` exceeds both the best penalty and `min_penalty`.
    """
    for include_overlapping in range(2):
        next_offset, bound = 0, -ANNOTATED_BONUS
        read.has_skipped_seeds = 0
        for index in range(read.seed_count):
            seed = read.seeds[index]
            if seed.hit_count > max_hits:
                read.has_skipped_seeds = 1
            elif seed.offset >= next_offset or (
                include_overlapping and seed.hit_count <= RARE_HITS
            ):
                if not seed.is_examined:
                    _extend_hits(genome, table, read, seed, seed.hit_count)
                    read.examined_offsets[seed.offset >> 6] |= 1 << (seed.offset & 63)
                if seed.offset >= next_offset:
                    next_offset, bound = seed.offset + SEED_LENGTH, bound + MISMATCH_PENALTY
                    read.unseen_penalty = max(read.unseen_penalty, bound)
                if max(read.best_penalty, min_penalty) < read.unseen_penalty:
                    return


@subroutine
def examine_seed_variants(genome: Any, table: Any, read: Any) -> None:
    """Try each substitution in the first and last seed: one error can hit all of a short read's."""
    seed_count = read.seed_count
    for index in range(0, seed_count, max(1, seed_count - 1)):
        for base in range(SEED_LENGTH):
            for flip in range(1, 4):
                offset = read.seeds[index].offset
                _append_seed(table, read, offset, (flip & 1) << base, (flip >> 1) << base)
    load_seeds(genome, table, read, seed_count)
    for index in range(seed_count, read.seed_count):
        seed = read.seeds[index]
        if seed.hit_count > _MAX_VARIANT_HITS:
            read.dropped_penalty = min(read.dropped_penalty, MISMATCH_PENALTY)
        if seed.hit_count:
            _extend_hits(genome, table, read, seed, min(seed.hit_count, _MAX_VARIANT_HITS))
    read.seed_count = seed_count


@subroutine
def sample_repeat_hits(genome: Any, table: Any, read: Any) -> None:
    """Extend a few hits of the rarest skipped seed, so that a repeat is not left unaligned."""
    rarest = read.seeds[0]
    for index in range(1, read.seed_count):
        seed = read.seeds[index]
        if not seed.is_examined and (rarest.is_examined or seed.hit_count < rarest.hit_count):
            rarest = seed
    _extend_hits(genome, table, read, rarest, min(rarest.hit_count, _SAMPLED_HITS))

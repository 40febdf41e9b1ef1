"""The counting engine: decode BAM records, pair mates, and assign fragments to features."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reads2de.annotation.index import FeatureIndex
from reads2de.annotation.kernels.layout import Segments
from reads2de.core.arrays import FloatArray, IntArray
from reads2de.core.errors import InputError
from reads2de.core.strandedness import STRANDEDNESS_VALUES
from reads2de.counting.bam import make_corruption_error, read_header
from reads2de.counting.categories import Category
from reads2de.counting.kernels import layout, mates
from reads2de.counting.kernels.assign import assign_fragments
from reads2de.counting.kernels.decode import decode_records
from reads2de.counting.options import MODES, NONUNIQUE_MODES, ORDERS, CountingOptions

INITIAL_ARENA_WORDS = 2**19  # a power of two

_DECODING_ERRORS = {
    layout.MALFORMED: "is malformed. Create or copy the file again.",
    layout.NEITHER_MATE: "is flagged as paired, but as neither the first nor the second mate.",
    layout.INVALID_NH: "has an NH tag that is not an integer.",
}


class CountResult(NamedTuple):
    counts: FloatArray  # strandedness values x features
    unassigned_counts: IntArray  # strandedness values x categories
    missing_mate_count: int
    is_paired: bool  # the layout of the first record
    other_layout_count: int  # records whose layout differs from the first one's


def count_alignments(
    chunks: Iterator[bytes | memoryview],
    label: str,
    index: FeatureIndex,
    options: CountingOptions,
    check_contigs: Callable[[list[str]], object],
) -> CountResult:
    """Count the uncompressed BAM stream `chunks`, which error messages call `label`."""
    contigs, first_chunk = read_header(chunks, label)
    check_contigs(contigs)
    counter = _Counter(label, contigs, index, options)
    remainder = b""
    for chunk in chain([first_chunk], chunks):
        remainder = counter.add_records(remainder + chunk if remainder else chunk)
    if remainder:
        raise make_corruption_error(label, "it ends within a record")
    return counter.finalize_counts()


def describe_contig_mismatch(label: str, contigs: list[str], index: FeatureIndex) -> str | None:
    """Return a message if `contigs` and the annotation have no name in common."""
    if not set(contigs).isdisjoint(index.contigs):
        return None
    return (
        f"{label} shares no contig name with the annotation, so every gene counts zero. It has "
        f"{', '.join(contigs[:3])}; the annotation has {', '.join(index.contigs[:3])}. Use an "
        "annotation of the same genome."
    )


class _Counter:
    """Decodes records into an arena, where each entry stays until its mate has been decoded."""

    def __init__(
        self, label: str, contigs: list[str], index: FeatureIndex, options: CountingOptions
    ) -> None:
        self._label, self._options = label, options
        self._contig_ranges = _build_contig_ranges(contigs, index)
        ignored_flags = layout.SECONDARY * (not options.score_secondary)
        ignored_flags |= layout.SUPPLEMENTARY * (not options.score_supplementary)
        # If either is scored, htseq-count pairs both secondary and supplementary records.
        is_scored = options.score_secondary or options.score_supplementary
        self._dropped_flags = 0 if is_scored else ignored_flags
        self._state = np.zeros(layout.STATE_WORDS, np.int64)
        if options.order == "any":
            self._state[layout.LAYOUT] = layout.PAIRED_END
        padded_bounds = np.pad(index.segments.bounds, (0, layout.SEARCH_WIDTH), "edge")
        self._assignment = layout.Assignment(
            segments=index.segments._replace(bounds=padded_bounds),
            sole_members=_find_sole_members(index.segments),
            options=layout.AssignmentOptions(
                np.array([STRANDEDNESS_VALUES.index(value) for value in options.strandedness]),
                MODES.index(options.mode),
                NONUNIQUE_MODES.index(options.nonunique),
                min(max(options.min_quality, 0), 256),
                ignored_flags,
            ),
            blocks=_allocate_blocks(0),
            block_offsets=np.empty(layout.GROUP_SIZE + 1, np.int64),
            feature_steps=np.zeros((index.feature_count, 2), np.int64),
            overlaps=np.empty(index.feature_count + 1, np.int64),
            counts=np.zeros((len(options.strandedness), index.feature_count)),
            unassigned_counts=np.zeros((len(options.strandedness), len(Category)), np.int64),
            state=self._state,
        )
        self._arena = np.empty(0, np.int64)
        self._resize_arena(INITIAL_ARENA_WORDS)

    @property
    def _used_words(self) -> int:
        return int(self._state[layout.ARENA_USED])

    def add_records(self, chunk: bytes | memoryview) -> bytes:
        """Count the complete records in `chunk`, and return the bytes after them."""
        state, order = self._state, self._options.order
        order_code = ORDERS.index(order)
        data = np.frombuffer(memoryview(chunk).toreadonly(), np.uint8)  # one kernel signature
        state[layout.INPUT_OFFSET] = 0
        while True:
            first_entry = self._used_words
            status = decode_records(
                data, self._contig_ranges, order_code, self._dropped_flags, self._arena, state
            )
            if error := _DECODING_ERRORS.get(status):
                record_number = state[layout.RECORD_COUNT] + 1
                raise InputError(f"{self._label}: record {record_number:,} {error}")
            fragments = self._fragments[: self._pair_entries(first_entry)]
            assign_fragments(self._arena, fragments, self._assignment)
            is_stalled = status == layout.ARENA_FULL and self._used_words == first_entry
            if order == "name":  # no entry is pending before the last fragment
                self._compact_arena(int(fragments[-1:].max(initial=0)), is_stalled)
            elif status == layout.ARENA_FULL:
                self._compact_arena(0, is_stalled)
            if status == layout.OK:
                return data[state[layout.INPUT_OFFSET] :].tobytes()

    def finalize_counts(self) -> CountResult:
        """Count the pending entries, and return the totals."""
        arena, state, fragments = self._arena, self._state, self._fragments
        if self._options.order == "name":
            fragments = fragments[: mates.pair_adjacent(arena, self._used_words, True, fragments)]
        else:
            fragments = fragments[: mates.emit_unpaired(arena, self._used_words, fragments)]
            record_indexes = arena[fragments.max(axis=1) + layout.RECORD_INDEX]
            fragments = fragments[np.argsort(record_indexes, kind="stable")]
        assign_fragments(arena, fragments, self._assignment)
        return CountResult(
            self._assignment.counts,
            self._assignment.unassigned_counts,
            int(state[layout.MISSING_MATE_COUNT]),
            bool(state[layout.LAYOUT] == layout.PAIRED_END),
            int(state[layout.OTHER_LAYOUT_COUNT]),
        )

    def _pair_entries(self, first_entry: int) -> int:
        arena, state, limit = self._arena, self._state, self._options.max_pending_reads
        if self._options.order == "name":
            return mates.pair_adjacent(arena, self._used_words, False, self._fragments)
        count = mates.pair_by_key(arena, first_entry, self._hash_table, self._fragments, state)
        if state[layout.PEAK_PENDING_COUNT] > limit:
            raise InputError(
                f"{self._label}: over {limit:,} reads are buffered without their mates. Sort the "
                "file by name, or with `reads2de count` raise --max-reads-in-buffer."
            )
        return count

    def _compact_arena(self, first_pending: int, is_stalled: bool) -> None:
        previous_words = self._used_words
        used_words = mates.drop_emitted(self._arena, first_pending, previous_words)
        self._state[layout.ARENA_USED] = used_words
        if 3 * used_words > len(self._arena) or (is_stalled and used_words == previous_words):
            self._resize_arena(2 * len(self._arena))
        if self._options.order != "name":
            self._hash_table.fill(layout.NONE)
            self._state[layout.PENDING_COUNT] = 0
            self._pair_entries(0)  # finds no pair: it rehashes the entries that have moved

    def _resize_arena(self, word_count: int) -> None:
        pending = self._arena[: self._used_words]
        self._arena = np.empty(word_count, np.int64)
        self._arena[: len(pending)] = pending
        self._fragments = np.empty((word_count // layout.NAME, 2), np.int64)
        self._assignment = self._assignment._replace(blocks=_allocate_blocks(word_count // 2))
        self._hash_table = np.full(word_count // 16, layout.NONE)


def _allocate_blocks(capacity: int) -> layout.Blocks:
    # Padded, because rows a power of two apart would map to the same CPU cache sets.
    return layout.Blocks(*np.empty((len(layout.Blocks._fields), capacity + 104), np.int64))


def _find_sole_members(segments: Segments) -> NDArray[np.int32]:
    sizes = np.diff(segments.offsets)
    sole_members = np.where(sizes, layout.MULTIPLE_MEMBERS, layout.NONE).astype(np.int32)
    singletons = np.flatnonzero(sizes == 1)
    sole_members[singletons] = segments.members[segments.offsets[singletons]]
    return sole_members


def _build_contig_ranges(contigs: list[str], index: FeatureIndex) -> IntArray:
    """Return each contig's first and last position in `index`, or -1 if it has no feature."""
    contig_indexes = {contig: number for number, contig in enumerate(index.contigs)}
    starts = index.contig_starts
    ranges = np.append(np.column_stack([starts[:-1], starts[1:] - 1]), [[-1, -1]], axis=0)
    return ranges[[contig_indexes.get(contig, -1) for contig in contigs]]

"""The index from a genomic position to the features that overlap it.

Contigs are concatenated, so that a position is one integer. Each contig extends to the end of its
last feature, plus one position that represents all later bases.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from reads2de.annotation.kernels import layout
from reads2de.annotation.kernels.layout import Segments
from reads2de.annotation.kernels.sweep import sweep_events
from reads2de.annotation.rows import Column
from reads2de.core.arrays import IntArray
from reads2de.core.errors import InputError

INDEX_FILE = "index.npz"
MAX_MEMBERS = 500_000_000


class Intervals(NamedTuple):
    """The intervals of features. One without a strand is indexed on both strands."""

    contig: Column
    start: IntArray
    end: IntArray
    strand: IntArray
    feature: Column

    def find_contig_ends(self) -> IntArray:
        ends = np.zeros(len(self.contig.labels), np.int64)
        np.maximum.at(ends, self.contig.codes, self.end)
        return ends


class FeatureIndex(NamedTuple):
    feature_count: int
    contigs: list[str]
    contig_starts: IntArray
    segments: Segments

    def save(self, path: Path) -> None:
        names = np.frombuffer("\n".join(self.contigs).encode(), np.uint8)
        np.savez(path, self.feature_count, names, self.contig_starts, *self.segments)

    @classmethod
    def load(cls, path: Path) -> FeatureIndex:
        with np.load(path) as arrays:
            feature_count, names, starts, bounds, offsets, members, bins, shift = arrays.values()
        segments = Segments(bounds, offsets, members, bins, int(shift))
        return cls(int(feature_count), names.tobytes().decode().split("\n"), starts, segments)


def build_index(intervals: Intervals, source: Path) -> FeatureIndex:
    feature_count = len(intervals.feature.labels)
    contig_starts = np.concatenate([[0], np.cumsum(intervals.find_contig_ends() + 1)])
    _check_limit(source, int(contig_starts[-1]), layout.MAX_POSITION, "bases of genome")
    _check_limit(source, feature_count, layout.MAX_FEATURES, "features")
    events = _build_events(intervals, contig_starts)
    depth, slot, active = np.zeros((3, 2 * feature_count), np.int32)
    bounds, offsets = np.empty((2, len(events) + 2), np.int64)
    bound_count = sweep_events(events, depth, slot, active, bounds, offsets, np.empty(0, np.int32))
    _check_limit(source, int(offsets[bound_count - 1]), MAX_MEMBERS, "overlaps between features")
    members = np.empty(offsets[bound_count - 1], np.int32)
    sweep_events(events, depth, slot, active, bounds, offsets, members)
    bounds = bounds[:bound_count].copy()

    shift = (int(contig_starts[-1]) // bound_count).bit_length()
    first_bins = -(-np.minimum(bounds, contig_starts[-1]) >> shift)
    bins = np.repeat(np.arange(bound_count - 1, dtype=np.int32), np.diff(first_bins))
    segments = Segments(bounds, offsets[:bound_count].astype(np.int32), members, bins, shift)
    return FeatureIndex(feature_count, intervals.contig.labels, contig_starts, segments)


def _build_events(intervals: Intervals, contig_starts: IntArray) -> IntArray:
    base = contig_starts[intervals.contig.codes] << layout.POSITION_SHIFT
    base |= intervals.feature.codes << 2
    starts = base + (intervals.start << layout.POSITION_SHIFT) + 1
    ends = base + (intervals.end << layout.POSITION_SHIFT)
    parts = []
    for strand, opposite in ((layout.PLUS, layout.MINUS), (layout.MINUS, layout.PLUS)):
        on_strand = intervals.strand != opposite
        parts += [starts[on_strand] | strand << 1, ends[on_strand] | strand << 1]
    events = np.concatenate(parts)
    events.sort()
    return events


def _check_limit(source: Path, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise InputError(f"{source} has {amount:,} {unit}; the limit is {limit:,}.")

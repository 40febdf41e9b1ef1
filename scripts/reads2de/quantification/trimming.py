"""Detecting 3' adapters and trimming them from reads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from reads2de.core.intrinsics import LANES, find_lowest_bit, match_lanes
from reads2de.core.jit import inline_kernel, kernel
from reads2de.quantification.batch import BASES, LENGTH, ReadBatch, Reads

# The start of each kit's adapter, as read at the 3' end of the first and of the second mate.
ADAPTERS = {
    "Illumina TruSeq": ("AGATCGGAAGAGC", "AGATCGGAAGAGC"),
    "Nextera": ("CTGTCTCTTATACACATCT", "CTGTCTCTTATACACATCT"),
    "Illumina small RNA": ("TGGAATTCTCGGGTGCCAA", "GATCGTCGGACTGTAGAAC"),
    "MGI": ("AAGTCGGAGGCCAAGCGGT", "AAGTCGGATCGTAGCCATG"),
}
MIN_READ_LENGTH = 18
_PROBE_LENGTH = 12
_MIN_OVERLAP = 5
_MIN_OVERLAP_WITH_MISMATCH = 10


@dataclass(frozen=True)
class Adapter:
    kit: str
    fraction: float  # of the first mates that contain it


def detect_adapter(batches: Sequence[ReadBatch]) -> Adapter:
    """Return the most frequent adapter, or TruSeq's if none occurs."""
    hit_counts = dict.fromkeys(ADAPTERS, 0)
    for kit, (sequence, _) in ADAPTERS.items():
        for reads, *_ in (batch.mates for batch in batches):
            starts = _locate(reads, sequence[:_PROBE_LENGTH], _PROBE_LENGTH, _PROBE_LENGTH + 1)
            hit_counts[kit] += int(np.sum(starts < reads.records[:, LENGTH]))
    kit = max(hit_counts, key=hit_counts.__getitem__)
    return Adapter(kit, hit_counts[kit] / sum(map(len, batches)))


def trim_batch(batch: ReadBatch, kit: str) -> ReadBatch:
    """Trim the reads in place, and return the fragments with MIN_READ_LENGTH bases in each mate."""
    is_kept = np.ones(len(batch), np.bool_)
    for reads, sequence in zip(batch.mates, ADAPTERS[kit], strict=False):
        lengths = _locate(reads, sequence, _MIN_OVERLAP, _MIN_OVERLAP_WITH_MISMATCH)
        reads.records[:, LENGTH] = lengths
        is_kept &= lengths >= MIN_READ_LENGTH
    if is_kept.all():
        return batch
    return replace(batch, mates=tuple(reads.select(is_kept) for reads in batch.mates))


def _locate(reads: Reads, adapter: str, min_exact: int, min_inexact: int) -> NDArray[np.int32]:
    """Return where `adapter` first starts in each read, or the read's length if it does not.

    A match may run off the 3' end. It needs an overlap of `min_exact` bases, or of `min_inexact`
    with one mismatch.
    """
    starts = np.empty(len(reads.records), np.int32)
    if min_inexact > len(adapter):
        min_inexact = np.iinfo(np.int32).max
    _search(reads, np.frombuffer(adapter.encode(), np.uint8), min_exact, min_inexact, starts)
    return starts


@inline_kernel
def _mask_low_bits(count: int) -> int:
    return -1 if count >= LANES else (1 << max(count, 0)) - 1


@kernel(allocates=False)
def _search(
    reads: Reads,
    adapter: NDArray[np.uint8],
    min_exact: int,
    min_inexact: int,
    starts: NDArray[np.int32],
) -> None:
    """Bit-parallel search: bit i of a mask stands for the start position `window` + i."""
    data, records = reads
    for row in range(len(records)):
        bases, length = records[row, BASES], records[row, LENGTH]
        starts[row] = length
        for window in range(0, length - min_exact + 1, LANES):
            remaining = length - window
            exact = _mask_low_bits(remaining - min_exact + 1)
            inexact = _mask_low_bits(remaining - min_inexact + 1)
            for index in range(len(adapter)):
                matches = match_lanes(data, bases + window + index, np.int64(adapter[index]))
                matches |= ~_mask_low_bits(remaining - index)  # beyond the read's end
                inexact &= matches | exact
                exact &= matches
                if index >= 7 and not (exact | inexact):
                    break
            if exact | inexact:
                starts[row] = window + find_lowest_bit(exact | inexact)
                break

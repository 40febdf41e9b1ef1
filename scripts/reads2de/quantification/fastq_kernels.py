"""Kernels that validate FASTQ text in place, 64 bytes at a time, and compare read names."""

import numpy as np
from numpy.typing import NDArray

from reads2de.core.intrinsics import (
    LANES,
    find_lowest_bit,
    load_int64,
    load_uint8,
    make_lane_comparison,
    match_lanes,
)
from reads2de.core.jit import inline_kernel, kernel
from reads2de.quantification.batch import (
    BASES,
    LENGTH,
    MAX_READ_LENGTH,
    NAME,
    NAME_LENGTH,
    QUALITIES,
    Reads,
)

type ByteArray = NDArray[np.uint8]

# The statuses of `parse_records`.
VALID, BAD_HEADER, LONG_HEADER, BAD_BASE, COLOR_SPACE, LONG_READ, BAD_SEPARATOR, BAD_QUALITY = (
    range(8)
)
MAX_HEADER_BYTES = 10_000
MAX_NAME_LENGTH = 250  # SAM allows 254

_LINE_FEED, _RETURN, _AT, _PLUS, _SLASH, _DELETE = b"\n\r@+/\x7f"
_A, _C, _G, _T, _N = b"ACGTN"
_ZERO, _ONE, _THREE = b"013"
_MIN_PRINTABLE, _DEFAULT_NAME = b"!r"

# Maps each byte to its base, or to 0 if it is none. Old instruments wrote a period for N.
_CANONICAL_BASES = np.zeros(256, np.uint8)
_CANONICAL_BASES[list(b"NRYKMSWBDHVXnrykmswbdhvx.")] = _N
_CANONICAL_BASES[list(b"ACGTUacgtu")] = list(b"ACGTTACGTT")

_match_lanes_below = make_lane_comparison("<", LANES)  # signed: it matches non-ASCII bytes too


@inline_kernel
def _find_line_feed(data: ByteArray, offset: int) -> int:
    while True:
        mask = match_lanes(data, offset, _LINE_FEED)
        if mask:
            return int(offset + find_lowest_bit(mask))
        offset += LANES


@inline_kernel
def _skip_printable(data: ByteArray, offset: int) -> int:
    while True:
        mask = _match_lanes_below(data, offset, _MIN_PRINTABLE) | match_lanes(data, offset, _DELETE)
        if mask:
            return int(offset + find_lowest_bit(mask))
        offset += LANES


@inline_kernel
def _skip_bases(data: ByteArray, offset: int) -> int:
    """Return the offset of the first byte that is no base, canonicalizing the bases before it."""
    while True:
        mask = match_lanes(data, offset, _A) | match_lanes(data, offset, _C)
        mask |= match_lanes(data, offset, _G) | match_lanes(data, offset, _T)
        mask = ~(mask | match_lanes(data, offset, _N))
        if mask:
            break
        offset += LANES
    offset += find_lowest_bit(mask)
    while _CANONICAL_BASES[load_uint8(data, offset)]:
        data[offset] = _CANONICAL_BASES[load_uint8(data, offset)]
        offset += 1
    return offset


@inline_kernel
def _store_record(
    reads: Reads, row: int, header: int, bases: int, qualities: int, length: int
) -> None:
    data, records = reads
    # Aligners mishandle empty reads and names, and SAM forbids a leading @.
    if length == 0:
        data[bases], data[qualities], length = _N, _MIN_PRINTABLE, 1
    name = header + 1
    while load_uint8(data, name) == _AT:
        name += 1
    name_length = _skip_printable(data, name) - name
    if name_length == 0:
        data[header], name, name_length = _DEFAULT_NAME, header, 1
    records[row, NAME], records[row, NAME_LENGTH] = name, name_length
    records[row, BASES], records[row, QUALITIES] = bases, qualities
    records[row, LENGTH] = length


@kernel(allocates=False)
def parse_records(reads: Reads, row: int, offset: int, end: int) -> tuple[int, int, int]:
    """Fill `reads.records` from `row` on with the complete records of `reads.data[offset:end]`.

    Return the status, and the row and offset of the first record that was not parsed.
    """
    data, records = reads
    data[end] = _LINE_FEED  # a sentinel that ends every scan
    while row < len(records):
        while offset < end and load_uint8(data, offset) in (_LINE_FEED, _RETURN):
            offset += 1
        if offset == end:
            break
        if load_uint8(data, offset) != _AT:
            return BAD_HEADER, row, offset
        bases = _find_line_feed(data, offset) + 1
        if bases - offset > MAX_HEADER_BYTES:
            return LONG_HEADER, row, offset
        if bases > end:
            break

        position = _skip_bases(data, bases)
        length = position - bases
        if length > MAX_READ_LENGTH:
            return LONG_READ, row, offset
        position += load_uint8(data, position) == _RETURN
        byte = load_uint8(data, position)
        if byte != _LINE_FEED:
            return COLOR_SPACE if _ZERO <= byte <= _THREE else BAD_BASE, row, offset
        if position + 1 >= end:
            break

        if load_uint8(data, position + 1) != _PLUS:
            return BAD_SEPARATOR, row, offset
        qualities = position + 3
        if load_uint8(data, position + 2) != _LINE_FEED:
            qualities = _find_line_feed(data, position + 2) + 1
            if qualities - position > MAX_HEADER_BYTES:
                return LONG_HEADER, row, offset
        if qualities > end:
            break

        position = _skip_printable(data, qualities)
        quality_count = position - qualities
        position += load_uint8(data, position) == _RETURN
        if position >= end and quality_count <= length:
            break
        if quality_count != length or load_uint8(data, position) != _LINE_FEED:
            return BAD_QUALITY, row, offset

        _store_record(reads, row, offset, bases, qualities, length)
        row, offset = row + 1, position + 1
    return VALID, row, offset


@inline_kernel
def _are_bytes_equal(left: ByteArray, start: int, right: ByteArray, other: int, size: int) -> bool:
    difference = 0
    while size >= 8:
        difference |= load_int64(left, start) ^ load_int64(right, other)
        start, other, size = start + 8, other + 8, size - 8
    difference |= (load_int64(left, start) ^ load_int64(right, other)) & ((1 << 8 * size) - 1)
    return difference == 0


@kernel(allocates=False)
def match_mate_names(first: Reads, second: Reads, matches: NDArray[np.bool_]) -> None:
    """Set `matches[row]` if the names are equal, except for a final mate number from 1 to 3."""
    for row in range(len(matches)):
        start, other = first.records[row, NAME], second.records[row, NAME]
        size = first.records[row, NAME_LENGTH] - 1
        matches[row] = False
        if second.records[row, NAME_LENGTH] - 1 == size:
            last, other_last = first.data[start + size], second.data[other + size]
            if last == other_last or (_ONE <= last <= _THREE and _ONE <= other_last <= _THREE):
                matches[row] = _are_bytes_equal(first.data, start, second.data, other, size)


@kernel(allocates=False)
def find_name(reads: Reads, row: int, name: ByteArray, size: int) -> int:
    """Return the first row from `row` on that is named `name[:size]`, or -1; `name` is padded."""
    for candidate in range(row, len(reads.records)):
        start = reads.records[candidate, NAME]
        if reads.records[candidate, NAME_LENGTH] == size and _are_bytes_equal(
            reads.data, start, name, 0, size
        ):
            return candidate
    return -1


@kernel(allocates=False)
def shorten_names(reads: Reads) -> None:
    """Remove the suffixes /1 to /3, and limit names to MAX_NAME_LENGTH."""
    data, records = reads
    for row in range(len(records)):
        size = records[row, NAME_LENGTH]
        end = records[row, NAME] + size
        if size > 2 and data[end - 2] == _SLASH and _ONE <= data[end - 1] <= _THREE:
            size -= 2
        records[row, NAME_LENGTH] = min(size, MAX_NAME_LENGTH)


@kernel(allocates=False)
def count_bytes(reads: Reads, column: int, step: int, histogram: NDArray[np.int64]) -> None:
    """Add the BASES or QUALITIES of every `step`th read to `histogram`, which has 256 bins."""
    data, records = reads
    for row in range(0, len(records), step):
        start = records[row, column]
        for offset in range(start, start + records[row, LENGTH]):
            histogram[load_uint8(data, offset)] += 1


@kernel(allocates=False)
def convert_phred64(reads: Reads) -> None:
    data, records = reads
    for row in range(len(records)):
        qualities = data[records[row, QUALITIES] :]
        for index in range(records[row, LENGTH]):
            qualities[index] = max(qualities[index] - 31, _MIN_PRINTABLE)

"""Decode BAM records into arena entries, validating every length that is read."""

from typing import Any

import numpy as np

from reads2de.core.intrinsics import load_int32, load_int64, load_uint8, load_uint16, load_uint32
from reads2de.core.jit import inline_kernel, kernel
from reads2de.counting.kernels import layout

_FIXED_BYTES = 36
_NH, _CG = (int.from_bytes(tag, "little") for tag in (b"NH", b"CG"))
_ABSENT, _INVALID = -1, -2
_ARRAY, _TEXT, _HEX, _UINT32 = b"BZHI"
_SLASH, _DOT, _UNDERSCORE, _ONE, _TWO = b"/._12"
_SIGNED = ord("a")  # the letters of signed integers are in lower case


def _build_size_table(**sizes: int) -> np.ndarray:
    return np.array([sizes.get(chr(letter), 0) for letter in range(256)], np.uint8)


_INTEGER_BYTES = _build_size_table(c=1, C=1, s=2, S=2, i=4, I=4)
_VALUE_BYTES = _INTEGER_BYTES + _build_size_table(A=1, f=4, d=8)

# Sets of CIGAR operations, a bit for each of MIDNSHP=X.
_MATCHES, _CONSUMES_REFERENCE, _CONSUMES_READ = 0b110000001, 0b110001101, 0b110010011
_SOFT_CLIP, _LAST_OPERATION = 4, 8


@inline_kernel
def _find_tag(data: Any, offset: int, end: int, tag: int) -> int:
    """Return the offset of the tag's type code, or _ABSENT, or _INVALID if a value passes `end`."""
    while offset + 4 <= end:
        type_code = load_uint8(data, offset + 2)
        next_offset = offset + 4
        if _VALUE_BYTES[type_code] == 1:
            pass  # the common case: a predicted branch lets the next tag's load start early
        elif _VALUE_BYTES[type_code]:
            next_offset += _VALUE_BYTES[type_code] - 1
        elif (type_code == _TEXT) | (type_code == _HEX):
            while next_offset <= end and load_uint8(data, next_offset - 1):
                next_offset += 1
        elif type_code == _ARRAY and offset + 8 <= end:
            next_offset += 4 + _VALUE_BYTES[load_uint8(data, offset + 3)] * load_uint32(
                data, offset + 4
            )
        else:
            return _INVALID
        if next_offset > end:
            return _INVALID
        if load_uint16(data, offset) == tag:
            return offset + 2
        offset = next_offset
    return _ABSENT if offset == end else _INVALID


@inline_kernel
def _parse_nh_flags(data: Any, offset: int) -> int:
    """Return the entry flags for an NH tag, or 0 if it is not an integer."""
    type_code = load_uint8(data, offset)
    size = np.int64(_INTEGER_BYTES[type_code])
    if size == 0:
        return 0
    value = 0
    for byte in range(size):
        value |= load_uint8(data, offset + 1 + byte) << 8 * byte
    negative = (type_code >= _SIGNED) & (value >> 8 * size - 1 != 0)
    return layout.HAS_NH | (layout.NOT_UNIQUE if value > 1 and not negative else 0)


@inline_kernel
def _write_mate_key(
    data: Any, offset: int, flags: int, strict: bool, arena: Any, entry: int
) -> None:
    """Write the fields that identify a mate. `strict` selects htseq-count's rule for `-r pos`."""
    mate_contig = load_int32(data, offset + 24)
    locus = mate_locus = layout.ANY_LOCUS
    template_length = 0
    both_aligned = (flags & (layout.UNALIGNED | layout.MATE_UNALIGNED) == 0) & (mate_contig >= 0)
    if both_aligned or strict:
        locus = load_int32(data, offset + 4) << 32 | load_uint32(data, offset + 8)
        mate_locus = mate_contig << 32 | load_uint32(data, offset + 28)
    if both_aligned and strict:
        template_length = load_int32(data, offset + 32)
    if flags & layout.UNALIGNED:
        locus = layout.NONE
    if flags & layout.MATE_UNALIGNED or mate_contig < 0:
        mate_locus = layout.NONE
    arena[entry + layout.LOCUS] = locus
    arena[entry + layout.MATE_LOCUS] = mate_locus
    arena[entry + layout.TEMPLATE_LENGTH] = template_length


@inline_kernel
def _write_blocks(
    data: Any,
    offset: int,
    cigar: int,
    operation_count: int,
    contig_ranges: Any,
    arena: Any,
    output: int,
) -> int:
    """Write the aligned blocks as positions in the index. Return their end, or _INVALID."""
    contig, position = load_int32(data, offset + 4), load_int32(data, offset + 8)
    if contig < 0 or position < 0:
        return _INVALID
    base, last = contig_ranges[contig, 0], contig_ranges[contig, 1]
    base_count = 0
    for index in range(operation_count):
        word = load_uint32(data, cigar + 4 * index)
        operation, length = word & 15, word >> 4
        if operation > _LAST_OPERATION:
            return _INVALID
        start = base + position
        arena[output] = start if start < last else last
        arena[output + 1] = start + length if start + length <= last else last + 1
        output += 2 * (_MATCHES >> operation & (length > 0))
        position += length * (_CONSUMES_REFERENCE >> operation & 1)
        base_count += length * (_CONSUMES_READ >> operation & 1)
    sequence_length = load_int32(data, offset + 20)
    return (
        output
        if base_count == sequence_length or sequence_length == 0 or operation_count == 0
        else _INVALID
    )


@inline_kernel
def _has_mate_suffix(data: Any, offset: int, name_bytes: int) -> bool:
    """Return whether the read name ends in one of "/._" and 1 or 2.

    The digit need not be the mate's number: both mates of a read "SRR9.2" must lose the same bytes.
    """
    name_end = offset + _FIXED_BYTES + name_bytes  # after the NUL
    separator, digit = load_uint8(data, name_end - 3), load_uint8(data, name_end - 2)
    is_separator = (separator == _SLASH) | (separator == _DOT) | (separator == _UNDERSCORE)
    return is_separator & ((digit == _ONE) | (digit == _TWO))


@inline_kernel
def _write_entry(
    data: Any,
    offset: int,
    end: int,
    flags: int,
    contig_ranges: Any,
    order: int,
    arena: Any,
    state: Any,
) -> int:
    """Append the record's entry. Return a status code."""
    contig, base_count = load_int32(data, offset + 4), load_int32(data, offset + 20)
    name_bytes, operation_count = load_uint8(data, offset + 12), load_uint16(data, offset + 16)
    cigar = offset + _FIXED_BYTES + name_bytes
    tags = cigar + 4 * operation_count + (base_count + 1 >> 1) + base_count
    contig_count = contig_ranges.shape[0]
    if (name_bytes == 0) | (base_count < 0) | (tags > end) | (contig >= contig_count):
        return layout.MALFORMED
    if load_int32(data, offset + 24) >= contig_count:
        return layout.MALFORMED
    if operation_count and load_uint32(data, cigar) == base_count << 4 | _SOFT_CLIP:
        cigar_tag = _find_tag(data, tags, end, _CG)  # holds a CIGAR of over 65,535 operations
        if cigar_tag >= 0 and load_uint16(data, cigar_tag) == _UINT32 << 8 | _ARRAY:
            cigar, operation_count = cigar_tag + 6, load_uint32(data, cigar_tag + 2)
    if order == layout.ANY_ORDER and name_bytes > 3 and _has_mate_suffix(data, offset, name_bytes):
        name_bytes -= 3
    entry = state[layout.ARENA_USED]
    blocks = entry + layout.NAME + (name_bytes + 7 >> 3)
    if blocks + 2 * operation_count > arena.size:
        return layout.ARENA_FULL

    tag = _find_tag(data, tags, end, _NH)
    if tag == _INVALID:
        return layout.MALFORMED
    if tag != _ABSENT:
        flags |= _parse_nh_flags(data, tag)
        if not flags & layout.HAS_NH:
            return layout.INVALID_NH
    next_offset = blocks
    if not flags & layout.UNALIGNED:
        next_offset = _write_blocks(
            data, offset, cigar, operation_count, contig_ranges, arena, blocks
        )
        if next_offset == _INVALID:
            return layout.MALFORMED
        if contig_ranges[contig, 0] < 0 and next_offset > blocks:
            flags |= layout.UNANNOTATED_CONTIG

    # The name is copied from its end, so that the first word differs most between reads.
    name_end = offset + _FIXED_BYTES + name_bytes
    for word in range(entry + layout.NAME, blocks):
        name_end -= 8
        arena[word] = load_int64(data, name_end)
    arena[blocks - 1] >>= 8 * (-name_bytes & 7)
    _write_mate_key(data, offset, flags, order == layout.POSITION_ORDER, arena, entry)
    arena[entry + layout.SIZE] = next_offset - entry
    arena[entry + layout.FLAGS] = flags
    arena[entry + layout.QUALITY] = load_uint8(data, offset + 13)
    arena[entry + layout.BLOCKS_OFFSET] = blocks - entry
    arena[entry + layout.RECORD_INDEX] = state[layout.RECORD_COUNT]
    state[layout.ARENA_USED] = next_offset
    return layout.OK


@kernel(allocates=False)
def decode_records(
    data: Any, contig_ranges: Any, order: int, dropped_flags: int, arena: Any, state: Any
) -> int:
    """Decode complete records from state[INPUT_OFFSET] on, except mates with `dropped_flags`."""
    while state[layout.INPUT_OFFSET] + 4 <= data.size:
        offset = state[layout.INPUT_OFFSET]
        end = offset + 4 + load_int32(data, offset)
        if not _FIXED_BYTES <= end - offset <= layout.MAX_RECORD_BYTES:
            return layout.MALFORMED
        if end > data.size:
            break
        flags = load_uint16(data, offset + 18)
        record_layout = layout.PAIRED_END if flags & layout.PAIRED else layout.SINGLE_END
        if state[layout.LAYOUT] == layout.UNKNOWN_LAYOUT:
            state[layout.LAYOUT] = record_layout
        if record_layout == layout.SINGLE_END or state[layout.LAYOUT] == layout.SINGLE_END:
            flags &= ~(layout.PAIRED | layout.SECOND)
        elif flags & layout.FIRST:
            flags &= ~layout.SECOND
        elif not flags & layout.SECOND:
            return layout.NEITHER_MATE
        if not (flags & layout.PAIRED and flags & dropped_flags):
            status = _write_entry(data, offset, end, flags, contig_ranges, order, arena, state)
            if status != layout.OK:
                return status
        state[layout.OTHER_LAYOUT_COUNT] += record_layout != state[layout.LAYOUT]
        state[layout.RECORD_COUNT] += 1
        state[layout.INPUT_OFFSET] = end
    return layout.OK

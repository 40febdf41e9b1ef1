"""Split GTF and GFF3 text into rows and attributes, by htseq-count's rules."""

from typing import Any

from reads2de.annotation.kernels import layout
from reads2de.core.intrinsics import LANES, find_lowest_bit, load_int64, load_uint8, match_lanes
from reads2de.core.jit import inline_kernel, kernel

TAB, NEWLINE, RETURN, SPACE = b"\t\n\r "
QUOTE, HASH, PLUS, MINUS, ZERO, SEMICOLON, EQUALS, ANGLE = b'"#+-0;=>'
_TRACK, _BROWSER = (int.from_bytes(prefix, "little") for prefix in (b"track ", b"browser "))


@inline_kernel
def _is_space(byte: int) -> bool:
    return (9 <= byte <= 13) | (28 <= byte <= SPACE)


@inline_kernel
def _skip_spaces(text: Any, offset: int, end: int) -> int:
    while offset < end and _is_space(load_uint8(text, offset)):
        offset += 1
    return offset


@inline_kernel
def _are_equal(text: Any, offset: int, other: Any, other_offset: int, length: int) -> bool:
    matched = 0
    while matched < length and load_uint8(text, offset + matched) == load_uint8(
        other, other_offset + matched
    ):
        matched += 1
    return matched == length


@inline_kernel
def _find_string(strings: layout.PackedStrings, text: Any, offset: int, end: int) -> int:
    """Return the index of text[offset:end] in `strings`, or -1."""
    for index in range(strings.starts.size - 1):
        start = strings.starts[index]
        if strings.starts[index + 1] - start == end - offset and _are_equal(
            text, offset, strings.text, start, end - offset
        ):
            return index
    return -1


@inline_kernel
def _parse_coordinate(text: Any, offset: int, end: int) -> int:
    """Return the positive integer in text[offset:end], or 0."""
    offset = _skip_spaces(text, offset, end)
    offset += load_uint8(text, offset) == PLUS
    number = 0
    while (
        offset < end
        and ZERO <= load_uint8(text, offset) <= ZERO + 9
        and number < layout.MAX_POSITION
    ):
        number = 10 * number + load_uint8(text, offset) - ZERO
        offset += 1
    return number if _skip_spaces(text, offset, end) == end else 0


@inline_kernel
def _find_line_end(text: Any, offset: int) -> int:
    while True:
        ends = match_lanes(text, offset, NEWLINE) | match_lanes(text, offset, RETURN)
        if ends:
            return offset + find_lowest_bit(ends)
        offset += LANES


@inline_kernel
def _mask_lanes(offset: int, end: int) -> int:
    return -1 if end - offset >= LANES else ~(-1 << end - offset)


@inline_kernel
def _find_tabs(text: Any, offset: int, end: int, tabs: Any) -> bool:
    count = 0
    while offset < end:
        matches = match_lanes(text, offset, TAB) & _mask_lanes(offset, end)
        while matches:
            tabs[count] = offset + find_lowest_bit(matches)
            count += 1
            if count == tabs.size:
                return True
            matches ^= 1 << find_lowest_bit(matches)
        offset += LANES
    tabs[count] = end
    return count == tabs.size - 1  # the attribute column may be missing


@inline_kernel
def _is_separator(byte: int) -> bool:
    return (byte == EQUALS) | _is_space(byte)


@inline_kernel
def _parse_attribute(
    text: Any, offset: int, end: int, keys: layout.PackedStrings, quoted: int, spans: Any
) -> None:
    offset = _skip_spaces(text, offset, end)
    for key in range(keys.starts.size - 1):
        value = offset + keys.starts[key + 1] - keys.starts[key]
        if (
            value < end
            and _is_separator(load_uint8(text, value))
            and _are_equal(text, offset, keys.text, keys.starts[key], value - offset)
        ):
            while value < end and _is_separator(load_uint8(text, value)):
                value += 1
            quotes = (
                quoted & (load_uint8(text, value) == QUOTE) & (load_uint8(text, end - 1) == QUOTE)
            )
            spans[layout.FIRST_ATTRIBUTE + key, 0] = value + quotes
            spans[layout.FIRST_ATTRIBUTE + key, 1] = end - quotes


@inline_kernel
def _find_attributes(
    text: Any, offset: int, end: int, keys: layout.PackedStrings, quoted: int, spans: Any
) -> bool:
    """Write the span of each key's last value to `spans`. Return False for an unclosed quote."""
    start, in_quotes = offset, 0
    while offset <= end:
        lane_mask = _mask_lanes(offset, end)
        # The prefix XOR of the quote mask is the mask of quoted bytes.
        enclosed = match_lanes(text, offset, QUOTE) & lane_mask & -quoted
        for power in range(6):
            enclosed ^= enclosed << (1 << power)
        enclosed ^= in_quotes
        in_quotes = enclosed >> LANES - 1
        line_end = ~lane_mask & (lane_mask << 1 | 1)
        separators = (match_lanes(text, offset, SEMICOLON) & lane_mask | line_end) & ~enclosed
        while separators:
            separator = offset + find_lowest_bit(separators)
            _parse_attribute(text, start, separator, keys, quoted, spans)
            start = separator + 1
            separators ^= 1 << find_lowest_bit(separators)
        offset += LANES
    return in_quotes == 0


@inline_kernel
def _encode_values(text: Any, spans: Any, rows: Any, row: int, values: layout.ColumnValues) -> None:
    """Append each text cell to its column's values, unless it equals the previous one."""
    for column in range(layout.CONTIG, spans.shape[0]):
        offset, length = spans[column, 0], spans[column, 1] - spans[column, 0]
        if offset < 0:
            rows[column, row] = layout.ABSENT
            continue
        if length != values.last_length[column] or not _are_equal(
            text, offset, text, values.last_offset[column], length
        ):
            used = values.used_bytes[column]
            for byte in range(length):
                values.text[column, used + byte] = load_uint8(text, offset + byte)
            values.text[column, used + length] = NEWLINE
            values.used_bytes[column] = used + length + 1
            values.value_count[column] += 1
            values.last_offset[column], values.last_length[column] = offset, length
        rows[column, row] = values.value_count[column] - 1


@inline_kernel
def _is_data_line(text: Any, offset: int, end: int) -> bool:
    """Return False for blank lines, comments, and the track and browser lines of UCSC."""
    prefix = load_int64(text, offset)
    is_directive = (prefix == _BROWSER) | (prefix & (1 << 48) - 1 == _TRACK)
    return not is_directive and prefix & 255 != HASH and _skip_spaces(text, offset, end) < end


@kernel(allocates=False)
def scan_rows(
    text: Any,
    types: layout.PackedStrings,
    keys: layout.PackedStrings,
    quoted: int,
    tabs: Any,
    spans: Any,
    rows: Any,
    values: layout.ColumnValues,
) -> tuple[int, int, int, int]:
    """Fill `rows` from the lines of `types` (none: all). `text` is padded with newlines.

    Return the status, the numbers of lines and of rows, and the offset at which the scan stopped.
    """
    status = layout.OK
    offset = line_count = count = 0
    while offset < text.size - layout.PADDING:
        end = _find_line_end(text, offset)
        if _is_data_line(text, offset, end):
            if not _find_tabs(text, offset, end, tabs):
                is_fasta = load_uint8(text, offset) == ANGLE
                status = layout.FASTA_SECTION if is_fasta else layout.TOO_FEW_COLUMNS
                break
            if types.starts.size == 1 or _find_string(types, text, tabs[1] + 1, tabs[2]) >= 0:
                for column in range(layout.FIRST_ATTRIBUTE, spans.shape[0]):
                    spans[column, 0] = -1
                # After an unclosed quote, the second attempt splits at every semicolon.
                for attempt in range(2):
                    rows[layout.UNCLOSED_QUOTE, count] = attempt
                    if _find_attributes(text, tabs[7] + 1, end, keys, quoted >> attempt, spans):
                        break
                spans[layout.CONTIG, 0], spans[layout.CONTIG, 1] = offset, tabs[0]
                spans[layout.TYPE, 0], spans[layout.TYPE, 1] = tabs[1] + 1, tabs[2]
                _encode_values(text, spans, rows, count, values)
                rows[layout.LINE, count] = line_count
                rows[layout.START, count] = _parse_coordinate(text, tabs[2] + 1, tabs[3]) - 1
                rows[layout.END, count] = _parse_coordinate(text, tabs[3] + 1, tabs[4])
                strand = load_uint8(text, _skip_spaces(text, tabs[5] + 1, tabs[6]))
                rows[layout.STRAND, count] = layout.NO_STRAND
                if (strand == PLUS) | (strand == MINUS):
                    rows[layout.STRAND, count] = layout.PLUS if strand == PLUS else layout.MINUS
                count += 1
        line_count += 1
        offset = (
            end + 1 + ((load_uint8(text, end) == RETURN) & (load_uint8(text, end + 1) == NEWLINE))
        )
    return status, line_count, count, offset

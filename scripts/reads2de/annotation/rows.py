"""Read the rows of a GTF or GFF3 file, with selected attributes, as arrays."""

import codecs
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reads2de.annotation.kernels import layout
from reads2de.annotation.kernels.scan import scan_rows
from reads2de.core.arrays import BoolArray, IntArray
from reads2de.core.compression import open_input
from reads2de.core.errors import InputError
from reads2de.core.limits import MB, Limits
from reads2de.core.threads import map_in_order

MAX_LINE_BYTES = 2**20
LIMITS = Limits("an annotation", size=16_000 * MB, line=MAX_LINE_BYTES - 1, rows=30_000_000)
CHUNK_BYTES = 2**21


class Column(NamedTuple):
    """Dictionary-encoded text: indexes into `labels`, or ABSENT for a missing value."""

    codes: NDArray[np.int32]
    labels: list[str]

    def get_labels(self, rows: IntArray) -> list[str]:
        """Return the text of `rows`, empty for a missing value."""
        labels = [*self.labels, ""]
        return [labels[code] for code in self.codes[rows].tolist()]

    def equals(self, label: str) -> BoolArray:
        return self.codes == (self.labels.index(label) if label in self.labels else -2)


class Rows(NamedTuple):
    path: Path
    line: IntArray
    start: IntArray  # zero-based
    end: IntArray  # exclusive
    strand: IntArray
    has_unclosed_quote: BoolArray
    contig: Column
    type: Column
    attributes: dict[str, Column]

    def reject_rows(self, is_invalid: BoolArray, message: str) -> None:
        """Raise an error that names the first invalid row, if there is one."""
        if is_invalid.any():
            raise InputError(f"{self.path}, line {self.line[is_invalid.argmax()]}: {message}")

    def check_coordinates(self, used: BoolArray | bool = True) -> None:
        self.reject_rows(
            used & ((self.start < 0) | (self.end <= self.start)),
            "columns 4 and 5 must be integers, with 1 <= start <= end. Correct the row.",
        )

    def check_quotes(self, used: BoolArray | bool = True) -> None:
        message = "a quotation mark in column 9 is never closed. Correct the row."
        self.reject_rows(used & self.has_unclosed_quote, message)


class _ScannedChunk(NamedTuple):
    status: int
    lines: int
    rows: IntArray
    values: list[bytes]
    last_line: bytes


def read_rows(
    path: Path, types: Sequence[str], keys: Sequence[str], quoted: bool, threads: int = 1
) -> Rows:
    """Read the rows of `types` (none: all). With `quoted`, quotes enclose a value, as in GTF."""
    keys = list(dict.fromkeys(keys))
    scanner = _Scanner(types, keys, quoted)
    numbers = [np.empty((layout.CONTIG, 0), np.int64)]
    labels: list[dict[str, int]] = [{} for _ in range(2 + len(keys))]
    codes = [[np.empty(0, np.int32)] for _ in labels]
    line, count = 1, 0
    with open_input(path, allow_pipe=True) as stream:
        LIMITS.check(path, size=path.stat().st_size)
        for chunk in map_in_order(scanner.scan, _read_line_chunks(stream, path), threads):
            chunk.rows[layout.LINE] += line
            line += chunk.lines
            count += chunk.rows.shape[1]
            _check_chunk(chunk, f"{path}, line {line}")
            LIMITS.check(path, rows=count)
            numbers.append(chunk.rows[: layout.CONTIG].copy())
            for column, label_codes in enumerate(labels):
                texts = chunk.values[column].decode().split("\n")[:-1]
                new_codes = [label_codes.setdefault(text, len(label_codes)) for text in texts]
                renumbered = np.array([*new_codes, layout.ABSENT], np.int32)
                codes[column].append(renumbered[chunk.rows[layout.CONTIG + column]])
            if chunk.status == layout.FASTA_SECTION:
                break
    contig, row_type, *attributes = (
        Column(np.concatenate(parts), list(label_codes))
        for parts, label_codes in zip(codes, labels, strict=True)
    )
    lines, start, end, strand, quotes = np.concatenate(numbers, axis=1)
    by_key = dict(zip(keys, attributes, strict=True))
    return Rows(path, lines, start, end, strand, quotes > 0, contig, row_type, by_key)


def _read_line_chunks(stream: Any, path: Path) -> Iterator[NDArray[np.uint8]]:
    total = 0
    while True:
        text = np.empty(CHUNK_BYTES + MAX_LINE_BYTES + layout.PADDING, np.uint8)
        if not (size := stream.readinto(text[:CHUNK_BYTES])):
            return
        line_end = stream.readline(MAX_LINE_BYTES)
        LIMITS.check(path, size=total + size, line=len(line_end))
        line_end += b"\n" * layout.PADDING
        text[size : size + len(line_end)] = memoryview(line_end)
        has_bom = not total and text[:3].tobytes() == codecs.BOM_UTF8
        total += size
        yield text[3 * has_bom : size + len(line_end)]


def _pack_strings(strings: Sequence[str]) -> layout.PackedStrings:
    encoded = [string.encode() for string in strings]
    starts = np.cumsum([0, *map(len, encoded)])
    return layout.PackedStrings(np.frombuffer(b"".join(encoded), np.uint8), starts)


class _Scanner(threading.local):
    """Each thread reuses its buffers, because page faults would cost more than the scan."""

    def __init__(self, types: Sequence[str], keys: Sequence[str], quoted: bool) -> None:
        self._grammar = _pack_strings(types), _pack_strings(keys), int(quoted)
        columns, size = layout.FIRST_ATTRIBUTE + len(keys), CHUNK_BYTES + MAX_LINE_BYTES
        self._rows = np.empty((columns, size // 8), np.int64)  # a row has 7 tabs and a newline
        self._texts = np.empty((columns, size), np.uint8)

    def scan(self, text: NDArray[np.uint8]) -> _ScannedChunk:
        columns = len(self._rows)
        values = layout.ColumnValues(self._texts, *np.zeros((4, columns), np.int64))
        values.last_length[:] = -1
        tabs, spans = np.empty(8, np.int64), np.empty((columns, 2), np.int64)
        status, lines, count, end_offset = scan_rows(
            text, *self._grammar, tabs, spans, self._rows, values
        )
        texts = [
            values.text[column, : values.used_bytes[column]].tobytes()
            for column in range(layout.CONTIG, columns)
        ]
        last_line = text[end_offset : end_offset + 60].tobytes().partition(b"\n")[0]
        return _ScannedChunk(status, lines, self._rows[:, :count].copy(), texts, last_line)


def _check_chunk(chunk: _ScannedChunk, location: str) -> None:
    if chunk.status == layout.TOO_FEW_COLUMNS:
        raise InputError(
            f"{location}: expected the nine tab-separated columns of GTF or GFF3, but the line "
            f"starts {repr(chunk.last_line)[1:]}. Give the provider's file, as UTF-8 text."
        )

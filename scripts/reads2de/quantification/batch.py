"""Reads as offsets into FASTQ text: the form in which they pass to a quantifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# The columns of `Reads.records`. NAME, BASES and QUALITIES are offsets into `Reads.data`.
NAME, NAME_LENGTH, BASES, QUALITIES, LENGTH = range(5)
COLUMN_COUNT = 5
MAX_READ_LENGTH = 1000
PADDING_BYTES = 128  # readable after the last record, for vector loads


class Reads(NamedTuple):
    """One mate's reads: 1 to MAX_READ_LENGTH bases of ACGTN, with Phred+33 qualities."""

    data: NDArray[np.uint8]
    records: NDArray[np.int32]  # reads x COLUMN_COUNT, C-contiguous

    def select(self, rows: slice | NDArray[np.bool_]) -> Reads:
        return Reads(self.data, np.ascontiguousarray(self.records[rows]))

    def get_text(self, row: int, column: int) -> str:
        """Return the NAME, BASES or QUALITIES of one read."""
        start, length = self.records[row, [column, NAME_LENGTH if column == NAME else LENGTH]]
        return self.data[start : start + length].tobytes().decode()

    def list_texts(self, column: int, count: int | None = None) -> list[str]:
        """Return the NAME, BASES or QUALITIES of the first `count` reads."""
        return [self.get_text(row, column) for row in range(len(self.records[:count]))]


@dataclass(frozen=True)
class ReadBatch:
    """Consecutive fragments, named by `mates[0]`. No other batch shares its buffers."""

    mates: tuple[Reads, ...]
    progress: float = 1.0  # the fraction of the input that has been read

    def __len__(self) -> int:
        return len(self.mates[0].records)

    @property
    def paired(self) -> bool:
        return len(self.mates) == 2


def make_batch(first: Sequence[str], second: Sequence[str] | None = None) -> ReadBatch:
    """Build a batch from each mate's bases, with the names r0, r1, ... and quality 40."""

    def make_reads(sequences: Sequence[str]) -> Reads:
        text, records = bytearray(), []
        for row, bases in enumerate(sequences):
            name, start = f"r{row}", len(text)
            offset = start + len(name)
            records.append((start, len(name), offset, offset + len(bases), len(bases)))
            text += f"{name}{bases}{'I' * len(bases)}".encode()
        data = np.frombuffer(text + bytes(PADDING_BYTES), np.uint8)
        return Reads(data, np.array(records, np.int32))

    return ReadBatch(tuple(make_reads(mate) for mate in (first, second) if mate is not None))

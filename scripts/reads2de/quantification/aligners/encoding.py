"""Formatting batches of reads as the text that an external program reads."""

import numpy as np
from numpy.typing import NDArray

from reads2de.core.intrinsics import load_uint8
from reads2de.core.jit import inline_kernel, kernel
from reads2de.quantification.batch import (
    BASES,
    LENGTH,
    NAME,
    NAME_LENGTH,
    QUALITIES,
    ReadBatch,
    Reads,
)

# In a template, the bytes 0 to 4 stand for these fields.
_FIELDS = ("name", "bases_1", "qualities_1", "bases_2", "qualities_2")
_FIELD_COUNT = len(_FIELDS)
_UNALIGNED = "\t*\t0\t0\t*\t*\t0\t0\t"


def encode_tabular(batch: ReadBatch) -> bytes:
    """Format a tab-separated line for each fragment, as HISAT2's --12 takes it."""
    second = "\t{bases_2}\t{qualities_2}" if batch.paired else ""
    return _encode(batch, "{name}\t{bases_1}\t{qualities_1}" + second + "\n")


def encode_sam(batch: ReadBatch) -> bytes:
    """Format unaligned SAM records."""
    flags = (77, 141) if batch.paired else (4,)
    lines = (
        f"{{name}}\t{flag}{_UNALIGNED}{{bases_{mate}}}\t{{qualities_{mate}}}\n"
        for mate, flag in enumerate(flags, 1)
    )
    return _encode(batch, "".join(lines))


def encode_fasta(batch: ReadBatch, mate: int) -> bytes:
    """Format mate 1 or 2 as FASTA."""
    return _encode(batch, f">{{name}}\n{{bases_{mate}}}\n")


def _encode(batch: ReadBatch, template: str) -> bytes:
    codes = template.format(**{name: chr(code) for code, name in enumerate(_FIELDS)}).encode()
    first, second = batch.mates[0], batch.mates[-1]
    columns = (first.records[:, NAME_LENGTH], first.records[:, LENGTH], second.records[:, LENGTH])
    capacity = len(codes) * len(batch) + 2 * sum(int(column.sum()) for column in columns)
    output = np.empty(capacity, np.uint8)
    return output[: _fill_template(first, second, np.frombuffer(codes, np.uint8), output)].tobytes()


@inline_kernel
def _copy_field(reads: Reads, row: int, column: int, output: NDArray[np.uint8]) -> int:
    start = np.int64(reads.records[row, column])
    size = int(reads.records[row, NAME_LENGTH if column == NAME else LENGTH])
    for index in range(size):
        output[index] = load_uint8(reads.data, start + index)
    return size


@kernel(allocates=False)
def _fill_template(
    first: Reads, second: Reads, template: NDArray[np.uint8], output: NDArray[np.uint8]
) -> int:
    size = 0
    for row in range(len(first.records)):
        for index in range(len(template)):
            code = template[index]
            if code >= _FIELD_COUNT:
                output[size] = code
                size += 1
            else:
                column = NAME if code == 0 else BASES if code % 2 else QUALITIES
                size += _copy_field(first if code <= 2 else second, row, column, output[size:])
    return size

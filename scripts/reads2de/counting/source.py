"""Read SAM, BAM or CRAM from a file or a pipe as an uncompressed BAM stream."""

from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

import deflate
import numpy as np

from reads2de.core.errors import InputError
from reads2de.core.threads import map_in_order
from reads2de.counting.bam import BAM_MAGIC, make_corruption_error
from reads2de.counting.samtools import CRAM_MAGIC, run_samtools_view

READ_BYTES = 2**20  # the capacity of an aligner's pipe; a larger read would block it
BATCH_BYTES = 2**22  # uncompressed

_GZIP_MAGIC = b"\x1f\x8b"
_BLOCK_START, _BLOCK_FIELD = b"\x1f\x8b\x08\x04", b"\x06\x00BC\x02\x00"
_BLOCK_HEADER_BYTES, _MAX_BLOCK_BYTES = 18, 2**16
_CRAM_EOF_MARKER, _CRAM_EOF_BYTES = b"\xe0EOF", 38  # the start position of the EOF container


class _Batch(NamedTuple):
    blocks: list[memoryview]
    size: int  # uncompressed


def read_chunks(
    stream: IO[bytes], label: str, report_progress: Callable[[int], object] | None = None
) -> Iterator[bytes]:
    """Yield the stream's bytes in chunks of READ_BYTES.

    htslib does not detect truncated SAM or CRAM, so their ends are checked here.
    """
    chunks = iter(partial(_read_fully, stream), b"")
    head, tail = next(chunks, b""), b""
    if not head:
        raise InputError(f"{label} is empty. Check the step that should have written it.")
    for chunk in chain([head], chunks):
        tail = (tail + chunk[-_CRAM_EOF_BYTES:])[-_CRAM_EOF_BYTES:]
        if report_progress:
            report_progress(len(chunk))
        yield chunk
    if head.startswith(CRAM_MAGIC):
        if _CRAM_EOF_MARKER not in tail:
            raise make_corruption_error(label, "it lacks the CRAM end-of-file marker")
    elif not head.startswith((_GZIP_MAGIC, BAM_MAGIC)) and not tail.endswith(b"\n"):
        raise make_corruption_error(label, "its last line has no newline")


def convert_to_bam(
    chunks: Iterator[bytes], label: str, threads: int = 1, genome: Path | None = None
) -> Generator[memoryview]:
    """Yield uncompressed BAM. Other formats than BAM go through samtools."""
    head = next(chunks)
    chunks = chain([head], chunks)
    inflate = partial(_inflate_batch, label=label)
    first_blocks = _split_batches([head[:_MAX_BLOCK_BYTES]], label)
    if _is_block_header(head, 0) and inflate(next(first_blocks))[:4] == BAM_MAGIC:
        yield from map_in_order(inflate, _split_batches(chunks, label), threads)
        return
    with run_samtools_view(["-u", "-@", str(threads - 1)], chunks, label, genome) as converted:
        # samtools reports a truncated input itself.
        output = iter(partial(converted.read, READ_BYTES), b"")
        yield from map(inflate, _split_batches(output, label, require_eof=False))


def _read_fully(stream: IO[bytes]) -> bytes:
    """Read READ_BYTES, or up to the end; an unbuffered pipe returns short reads."""
    parts, remaining_bytes = [], READ_BYTES
    while remaining_bytes and (part := stream.read(remaining_bytes)):
        parts.append(part)
        remaining_bytes -= len(part)
    return b"".join(parts)


def _is_block_header(data: bytes, offset: int) -> bool:
    return data.startswith(_BLOCK_START, offset) and data.startswith(_BLOCK_FIELD, offset + 10)


def _split_batches(
    chunks: Iterable[bytes], label: str, require_eof: bool = True
) -> Iterator[_Batch]:
    """Split BGZF into its blocks, and group them."""
    remainder, size = b"", None
    for chunk in chunks:
        # Copy at most one block, to complete the one that the previous chunk began.
        data, offset = (remainder + chunk[:_MAX_BLOCK_BYTES] if remainder else chunk), 0
        view = memoryview(data)
        batch, batch_size = [], 0
        while offset + _BLOCK_HEADER_BYTES <= len(data):
            end = offset + 1 + data[offset + 16] + (data[offset + 17] << 8)
            if not _is_block_header(data, offset) or end < offset + _BLOCK_HEADER_BYTES:
                raise make_corruption_error(label, "a compressed block has no valid header")
            if end > len(data):
                break
            size = int.from_bytes(data[end - 4 : end], "little")
            if size > _MAX_BLOCK_BYTES:
                raise make_corruption_error(label, "a compressed block has an impossible size")
            batch.append(view[offset:end])
            offset, batch_size = end, batch_size + size
            if remainder:
                data, view, offset, remainder = (
                    chunk,
                    memoryview(chunk),
                    offset - len(remainder),
                    b"",
                )
            if batch_size >= BATCH_BYTES:
                yield _Batch(batch, batch_size)
                batch, batch_size = [], 0
        if batch:
            yield _Batch(batch, batch_size)
        remainder = data[offset:]
    if require_eof and (remainder or size != 0):
        raise make_corruption_error(label, "it lacks the BAM end-of-file marker")


def _inflate_batch(batch: _Batch, label: str) -> memoryview:
    data, offset = np.empty(batch.size, np.uint8).data, 0
    try:
        for block in map(deflate.gzip_decompress, batch.blocks):
            data[offset : offset + len(block)] = block
            offset += len(block)
    except (deflate.DeflateError, ValueError) as error:
        raise make_corruption_error(label, "a compressed block fails its checksum") from error
    return data[:offset]

"""The header of an uncompressed BAM stream."""

from collections.abc import Iterator

from reads2de.core.errors import InputError

BAM_MAGIC = b"BAM\1"
MAX_CONTIGS = 50_000_000
MAX_NAME_BYTES = 2**16


def make_corruption_error(label: str, cause: str) -> InputError:
    return InputError(f"{label} is truncated or corrupt: {cause}. Create or copy it again.")


def read_header(chunks: Iterator[bytes | memoryview], label: str) -> tuple[list[str], memoryview]:
    """Return the contig names, and the bytes after the header in the last chunk that was read."""
    buffer, offset = b"", 0

    def read_bytes(size: int, skip: int = 0) -> bytes:
        nonlocal buffer, offset
        offset += skip
        while offset + size > len(buffer):
            if (chunk := next(chunks, None)) is None:
                raise make_corruption_error(label, "it ends within its header")
            buffer, offset = buffer[offset:] + chunk, max(0, offset - len(buffer))
        offset += size
        return buffer[offset - size : offset]

    def read_integer(limit: int = 2**32, skip: int = 0) -> int:
        value = int.from_bytes(read_bytes(4, skip), "little")
        if value > limit:
            raise make_corruption_error(label, "its header is not valid")
        return value

    text_bytes = read_integer(skip=len(BAM_MAGIC))
    contigs = [  # each name is followed by a NUL and the contig's length
        read_bytes(read_integer(MAX_NAME_BYTES) + 4)[:-5].decode(errors="replace")
        for _ in range(read_integer(MAX_CONTIGS, skip=text_bytes))
    ]
    if not contigs:
        raise InputError(
            f"{label} names no contig (@SQ) in a header. Give aligned reads, with their header."
        )
    return contigs, memoryview(buffer)[offset:]

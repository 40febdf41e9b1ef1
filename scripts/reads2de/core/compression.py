"""Open an input file, compressed or not, with size limits and uniform error messages."""

import io
import lzma
import zlib
from collections.abc import Iterator
from compression import zstd
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from isal import isal_zlib
from xopen import xopen
lazy import numpy as np

from reads2de.core.errors import InputError
from reads2de.core.limits import Limits

_CHUNK_BYTES = 1 << 19  # below every line limit, so a line within one chunk needs no check
_ISAL_ERROR: Any = isal_zlib.error  # its stub declares the class as an instance


def count_byte(chunk: bytes, byte: bytes) -> int:
    """A vectorized `bytes.count` for a single byte."""
    return int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == byte[0])) if byte in chunk else 0


class _LimitedReader(io.RawIOBase):
    """Check the size, line length and row count of a stream while it is read."""

    def __init__(self, stream: BinaryIO, label: object, limits: Limits) -> None:
        self._stream, self._label, self._limits = stream, label, limits
        self._size = self._line_bytes = self._line_feeds = self._returns = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._stream.read(min(len(buffer), _CHUNK_BYTES))
        # Lines end in a carriage return alone only in files without line feeds.
        terminator = b"\n" if b"\n" in chunk else b"\r"
        first, last = chunk.find(terminator), chunk.rfind(terminator)
        line_bytes = self._line_bytes + (len(chunk) if first < 0 else first)
        self._line_bytes = line_bytes if last < 0 else len(chunk) - last - 1
        self._size += len(chunk)
        if self._limits.rows is not None:
            self._line_feeds += count_byte(chunk, b"\n")
            self._returns += count_byte(chunk, b"\r")
        self._limits.check(self._label, size=self._size, line=line_bytes, rows=self.row_count)
        memoryview(buffer).cast("B")[: len(chunk)] = chunk
        return len(chunk)

    @property
    def row_count(self) -> int:
        return max(self._line_feeds, self._returns)


@contextmanager
def open_input(
    path: Path, label: object = None, limits: Limits | None = None, allow_pipe: bool = False
) -> Iterator[BinaryIO]:
    """Yield the decompressed bytes of `path`, which messages call `label` (default: the path).

    Decompression and UTF-8 errors inside the block become InputError. With `limits`, a read that
    exceeds their `size`, `line` or `rows` raises it too, and the stream is not seekable.
    `allow_pipe` is for callers that read the file only once.
    """
    label = label or path
    if not path.exists():
        raise InputError(f"{label} does not exist. Check the path.")
    if path.is_dir() or not (allow_pipe or path.is_file()):
        raise InputError(f"{label} is not a regular file. Give the path of a saved file.")
    try:
        with xopen(path, "rb", threads=0) as stream:
            yield io.BufferedReader(_LimitedReader(stream, label, limits)) if limits else stream
    except UnicodeDecodeError as error:
        raise InputError(
            f"{label} is not UTF-8 text (byte 0x{error.object[error.start]:02x}). Save it as "
            "UTF-8; in Excel, choose 'CSV UTF-8' or .xlsx."
        ) from None
    except (OSError, EOFError, zlib.error, _ISAL_ERROR, lzma.LZMAError, zstd.ZstdError) as error:
        if isinstance(error, PermissionError) and str(error.filename) == str(path):
            raise InputError(f"{label}: Permission denied. Check its permissions.") from None
        if isinstance(error, OSError) and error.errno is not None:
            raise  # a system call failed, possibly on another file
        raise InputError(
            f"{label} is truncated, corrupt or not compressed as its name says ({error}). "
            "Copy or download it again."
        ) from None


@contextmanager
def open_text(path: Path, label: object = None, limits: Limits | None = None) -> Iterator[TextIO]:
    """Like `open_input`, for UTF-8 text with any line ending and an optional byte-order mark."""
    with open_input(path, label, limits) as stream:
        yield io.TextIOWrapper(stream, encoding="utf-8-sig")


def check_limits(path: Path, label: object, limits: Limits) -> int:
    """Check `limits` in constant memory, before the file is loaded.

    Return the number of line endings, if `limits.rows` is set.
    """
    with open_input(path, label) as stream:
        reader, buffer = _LimitedReader(stream, label, limits), bytearray(_CHUNK_BYTES)
        while reader.readinto(buffer):
            pass
    return reader.row_count


def read_bytes(path: Path, label: object, limits: Limits) -> bytes:
    """Return the decompressed content of a file that is within `limits`."""
    check_limits(path, label, limits)
    with open_input(path, label) as stream:
        return stream.read()

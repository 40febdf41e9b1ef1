"""The files of an index: raw little-endian arrays, their metadata, and a checksum of each."""

import mmap
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

lazy import numpy as np

from reads2de.core.cache import get_file_checksum
from reads2de.core.files import read_json, write_json
from reads2de.quantification.interface import InvalidIndexError

_TITLE = "built-in aligner"
VERSION = "2"  # part of the cache key; raise it when the format or the results change
BASES_PER_BUCKET = 24  # at most, in the seed table

_ARRAY_DTYPES = {
    "planes": "<i8",
    "junctions": "<i8",
    "junction_bins": "<i8",
    "buckets": "<u4",
    "entries": "u1",
}
_METADATA_FILE = "index.json"
_CHECKSUM_FILE = "checksums.json"
_HUGE_PAGE_BYTES = 1 << 21
_MADV_POPULATE_READ = 22  # Linux 5.14; `mmap` does not define it


@contextmanager
def open_array(directory: Path, name: str) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends to an array's file.

    It writes aligned multiples of a huge page, so that the page cache can hold them as huge pages.
    """
    pending = bytearray()

    def append_array(array: np.ndarray) -> None:
        pending.extend(np.ascontiguousarray(array, _ARRAY_DTYPES[name]).data)
        size = len(pending) & -_HUGE_PAGE_BYTES
        stream.write(memoryview(pending)[:size])
        del pending[:size]

    with (directory / f"{name}.bin").open("wb") as stream:
        yield append_array
        stream.write(pending)


def map_array(directory: Path, name: str) -> np.ndarray:
    """Map an array read-only, so that all processes on a machine share its pages."""
    with (directory / f"{name}.bin").open("rb") as stream:
        data = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    # Huge pages shorten page walks, and reading in order is faster than faulting in random pages.
    if sys.platform == "linux":
        for advice in (mmap.MADV_HUGEPAGE, _MADV_POPULATE_READ):
            with suppress(OSError):  # the kernel lacks the feature
                data.madvise(advice)
    return np.frombuffer(data, _ARRAY_DTYPES[name])


def write_metadata(directory: Path, metadata: dict[str, Any]) -> None:
    """Write the metadata and then the checksums, which completes the index."""
    write_json(directory / _METADATA_FILE, {"version": VERSION, **metadata})
    write_json(directory / _CHECKSUM_FILE, _compute_checksums(directory))


def read_metadata(directory: Path) -> dict[str, Any]:
    return read_json(directory / _METADATA_FILE)


def validate_index(index: Path) -> None:
    """Verify every file, because the kernels follow the index's offsets without bounds checks."""
    try:
        is_intact = read_json(index / _CHECKSUM_FILE) == _compute_checksums(index)
    except (OSError, ValueError) as error:
        raise InvalidIndexError(_TITLE, index, f"is incomplete: {error}") from error
    if not is_intact:
        raise InvalidIndexError(_TITLE, index, "is corrupt: a file's checksum differs")
    if (version := read_metadata(index)["version"]) != VERSION:
        raise InvalidIndexError(_TITLE, index, f"has version {version}; expected {VERSION}")


def _compute_checksums(directory: Path) -> dict[str, str]:
    names = (_METADATA_FILE, *(f"{array}.bin" for array in _ARRAY_DTYPES))
    return {name: get_file_checksum(directory / name) for name in names}

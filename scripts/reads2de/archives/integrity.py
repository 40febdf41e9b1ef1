"""Verify that a downloaded file is complete and intact."""

import re
from dataclasses import dataclass
from pathlib import Path

from isal import igzip, isal_zlib

from reads2de.core.files import compute_checksum
lazy from reads2de.archives.bsd_sum import compute_bsd_sum

_GZIP_MAGIC = b"\x1f\x8b"
_WEB_PAGE = re.compile(rb"\s*(<\?xml[^>]*>\s*)?<(!doctype\s+html|html|head|body)\b", re.IGNORECASE)


@dataclass(frozen=True)
class RemoteFile:
    """A file on a server, with its published checksum and size."""

    url: str
    checksum: str | None = None  # "algorithm:value"
    size: int | None = None


def is_web_page(path: Path) -> bool:
    return _WEB_PAGE.match(_read_head(path)) is not None


def is_gzip(path: Path) -> bool:
    return _read_head(path).startswith(_GZIP_MAGIC)


def find_corruption(path: Path, remote: RemoteFile) -> str | None:
    """Return a description of the file's corruption, or None if it is intact."""
    size = path.stat().st_size
    if remote.size is not None and size != remote.size:
        return f"expected {remote.size:,} bytes, got {size:,}"
    if remote.checksum:
        actual = _format_checksum(path, remote.checksum.partition(":")[0])
        if actual != remote.checksum.lower():
            return f"expected checksum {remote.checksum}, got {actual}"
    if is_gzip(path) and (not remote.checksum or remote.checksum.startswith("sum:")):
        try:
            with igzip.open(path) as stream:
                while stream.read(1 << 22):
                    pass
        except (EOFError, igzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
            return f"its gzip stream is corrupt ({error})"
    return None


def _format_checksum(path: Path, algorithm: str) -> str:
    if algorithm == "sum":
        return "sum:{} {}".format(*compute_bsd_sum(path))
    return f"{algorithm}:{compute_checksum(path, algorithm)}"


def _read_head(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(1024)

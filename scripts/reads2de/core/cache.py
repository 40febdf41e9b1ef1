"""The cache directory, in which studies share references, indexes and results about large files."""

import logging
import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import platformdirs
lazy from filelock import FileLock

from reads2de import __version__
from reads2de.core.files import compute_checksum, compute_digest, list_files, read_json, write_json

logger = logging.getLogger(__name__)

_CHECKSUMS_FILE = ".checksums.json"
_MIN_CACHED_FILE_BYTES = 1 << 22


def get_cache_root() -> Path:
    override = os.environ.get("READS2DE_CACHE")
    return Path(override).absolute() if override else platformdirs.user_cache_path("reads2de")


def get_cached_directory(name: str, build: Callable[[Path], object]) -> Path:
    """Return the cache entry `name`. `build` fills it, under a lock, if it is absent or corrupt."""
    directory = get_cache_root() / name
    if is_cache_entry_valid(directory):
        return directory
    directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{directory}.lock"):
        if not is_cache_entry_valid(directory):
            if directory.exists():
                logger.warning("Rebuilding the cache entry %s: it fails verification.", directory)
                shutil.rmtree(directory)
            staging = Path(f"{directory}.partial")
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir()
            build(staging)
            names = [file.relative_to(staging).as_posix() for file in list_files(staging)]
            staging.rename(directory)
            checksums = {name: get_file_checksum(directory / name) for name in names}
            write_json(directory / _CHECKSUMS_FILE, checksums)
    return directory


def is_cache_entry_valid(directory: Path) -> bool:
    try:
        return verify_checksums(read_json(directory / _CHECKSUMS_FILE), directory)
    except OSError, ValueError:
        return False


def get_file_state(path: Path) -> tuple[object, ...]:
    """Return values that differ once the file is modified or replaced, whatever its mtime."""
    status = path.stat()
    return path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def get_cached_result(key: str, paths: Sequence[Path], compute: Callable[[], Any]) -> Any:
    """Return `compute()`, cached as JSON until one of `paths` changes."""
    digest = compute_digest(__version__, key, [*map(get_file_state, paths)])
    entry = get_cache_root() / "checks" / f"{digest}.json"
    with suppress(OSError, ValueError):
        return read_json(entry)
    result = compute()
    with suppress(OSError):  # an unwritable cache only costs time here
        write_json(entry, result)
    return result


def get_file_checksum(path: Path) -> str:
    """Return "sha256:HEX". A large file is read only once while it is unchanged."""
    compute = partial(compute_checksum, path)
    is_small = path.stat().st_size < _MIN_CACHED_FILE_BYTES
    return f"sha256:{compute() if is_small else get_cached_result('sha256', [path], compute)}"


def describe_files(paths: Iterable[Path]) -> list[dict[str, Any]]:
    """Return the path, size and checksum of each file, and of each file in a directory."""
    return [
        {"path": str(file), "bytes": file.stat().st_size, "checksum": get_file_checksum(file)}
        for path in paths
        for file in list_files(path)
    ]


def verify_checksums(checksums: Mapping[str, str], directory: Path = Path()) -> bool:
    """Return whether each file, named relative to `directory`, exists and has its checksum."""
    return all(
        (directory / name).is_file() and get_file_checksum(directory / name) == checksum
        for name, checksum in checksums.items()
    )

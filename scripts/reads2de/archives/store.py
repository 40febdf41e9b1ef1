"""Fetch a study's remote files, through the shared cache if their content is immutable."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from reads2de.archives.integrity import RemoteFile
from reads2de.archives.providers import locate_reference
from reads2de.archives.references import GENOME, SCHEME, parse_reference
from reads2de.archives.transfer import NotFoundError, Provenance, download
from reads2de.core.cache import get_cache_root, get_cached_directory
from reads2de.core.errors import InputError, ToolError
from reads2de.core.files import compute_digest, read_json, write_json

_CONTENT, _SOURCE = "content", "source.json"


def fetch_file(url: str, checksum: str | None, target: Path, staging: Path) -> Provenance:
    """Write or link the file or named reference to `target`. `staging` is kept on failure."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if url.startswith(SCHEME):
        entry = _get_cached_download(url, None, lambda path: _fetch_reference(url, path))
    elif checksum:
        entry = _get_cached_download(
            url, checksum, lambda path: _fetch_content(RemoteFile(url, checksum), path)
        )
    else:
        source = _fetch_content(RemoteFile(url), staging / _CONTENT)
        shutil.move(staging / _CONTENT, target)
        shutil.rmtree(staging)
        return source
    target.unlink(missing_ok=True)
    target.symlink_to(entry / _CONTENT)
    return read_json(entry / _SOURCE)


def pin_file(url: str, target: Path) -> str:
    """Fetch the current version of a file into the cache, link it, and return its checksum."""
    download_path = target.with_name(f"{target.name}.fresh")
    source = _fetch_content(RemoteFile(url), download_path)

    def move_download(path: Path) -> Provenance:
        shutil.move(download_path, path)
        return source

    target.symlink_to(_get_cached_download(url, source["checksum"], move_download) / _CONTENT)
    return source["checksum"]


def _get_cached_download(
    url: str, checksum: str | None, fetch: Callable[[Path], Provenance]
) -> Path:
    name = f"downloads/{compute_digest(url, checksum)}"

    def build(directory: Path) -> None:
        staging = get_cache_root() / f"{name}.staging"
        staging.mkdir(exist_ok=True)
        write_json(directory / _SOURCE, fetch(staging / _CONTENT))
        (staging / _CONTENT).replace(directory / _CONTENT)
        shutil.rmtree(staging)

    return get_cached_directory(name, build)


def _fetch_content(remote: RemoteFile, path: Path) -> Provenance:
    source = download(remote, path)
    if not source["bytes"]:
        raise ToolError(f"{remote.url} returned an empty file. Check the URL, or try again later.")
    return source


def _fetch_reference(url: str, path: Path) -> Provenance:
    name, _, part = url.removeprefix(SCHEME).partition("/")
    reference, is_genome = parse_reference(name), part == GENOME
    try:
        *preferred, last = locate_reference(reference, is_genome)
        for remote in preferred:
            with suppress(NotFoundError):
                return _fetch_content(remote, path)
        return _fetch_content(last, path)
    except NotFoundError as error:
        raise InputError(
            f"The reference {name} was not found: {error} Correct its species, release, build or "
            "track, or give the URLs of a genome and an annotation instead."
        ) from error

"""Replacing generated files in a directory that may also hold the user's files.

A manifest maps each generated file to its checksum. Only a file that matches its entry is ever
deleted or overwritten.
"""

import logging
import os
import shutil
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import AcquireReturnProxy, FileLock, Timeout

from reads2de.core.cache import get_file_checksum, verify_checksums
from reads2de.core.errors import ExpectedError, InputError
from reads2de.core.files import list_files, read_json, write_json

logger = logging.getLogger(__name__)

MANIFEST_NAME = ".reads2de-files.json"


def lock_directory(directory: Path) -> AcquireReturnProxy:
    """Acquire the directory's lock. A `with` block releases it; so does the process's end."""
    directory.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(directory / ".reads2de.lock").acquire(blocking=False)
    except Timeout:
        raise ExpectedError(
            f"Another run is writing to {directory.absolute()}. Wait for it, or stop it."
        ) from None


def read_manifest(manifest: Path) -> dict[str, str]:
    """Return the checksums by relative path; empty if the manifest is absent or has none."""
    try:
        entries = read_json(manifest).items()
    except OSError, ValueError, AttributeError:
        return {}
    return {name: checksum for name, checksum in entries if _is_inside_directory(name)}


def verify_manifest(manifest: Path) -> bool:
    return verify_checksums(read_manifest(manifest), manifest.parent)


@contextmanager
def replace_outputs(
    manifest: Path, inputs: Collection[Path] = (), displaced: Collection[str] = ()
) -> Iterator[Path]:
    """Yield an empty staging directory, whose files then replace those listed in `manifest`.

    Any other file that has a new file's name, or is in `displaced`, is moved to `backup/`.
    Raises InputError, changing nothing, if that file is one of `inputs`.
    """
    staging = manifest.with_suffix(".staging")
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        yield staging
        _install_files(staging, manifest, {path.resolve() for path in inputs}, displaced)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def remove_outputs(manifest: Path) -> None:
    """Delete the manifest and those of its files that are unmodified."""
    if manifest.exists():
        with replace_outputs(manifest):
            pass
        manifest.unlink()


def _is_inside_directory(name: str) -> bool:
    """Names come from files that can be edited, and must not select a file elsewhere."""
    return {"", ".", ".."}.isdisjoint(name.split("/"))


def _install_files(
    staging: Path, manifest: Path, inputs: set[Path], displaced: Collection[str]
) -> None:
    directory, previous = manifest.parent, read_manifest(manifest)
    staged = {
        file.relative_to(staging).as_posix(): get_file_checksum(file)
        for file in list_files(staging)
    }
    names = {*previous, *staged, *filter(_is_inside_directory, displaced)}
    existing = {name for name in names if os.path.lexists(directory / name)}
    input_names = {name for name in existing if (directory / name).resolve() in inputs}
    if conflicts := sorted(input_names & staged.keys()):
        raise InputError(
            f"{directory} holds the input {', '.join(conflicts)}, which the results would "
            "overwrite. Select another output directory."
        )
    backup_names = []
    # summary.json marks a complete set of results, so it is removed first and installed last.
    for name in sorted(existing - input_names, key=lambda name: (name != "summary.json", name)):
        path = directory / name
        is_regular = path.is_file() and not path.is_symlink()
        if is_regular and get_file_checksum(path) in (previous.get(name), staged.get(name)):
            path.unlink()
        elif name in staged or name in displaced:
            backup_names.append(name)
        else:
            logger.warning("%s was edited, so it is kept. It is not part of the new results.", path)
    if backup_names:
        _back_up_files(directory, backup_names)
    write_json(manifest, staged)
    for name in sorted(staged, key=lambda name: name == "summary.json"):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(directory / name)


def _back_up_files(directory: Path, names: list[str]) -> None:
    (directory / "backup").mkdir(exist_ok=True)
    unique_path = tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=directory / "backup")
    backup = directory / "backup" / Path(unique_path).name
    shutil.copymode(directory, backup)
    for name in names:
        (backup / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).rename(backup / name)
    logger.warning(
        "Moved to %s, because reads2de has no record of writing this content: %s.",
        backup,
        ", ".join(names),
    )

"""Paths as users type them in a sample sheet or config."""

from os.path import expanduser, lexists  # unlike Path's methods, these never raise
from pathlib import Path


def resolve_user_path(directory: Path, text: str) -> Path:
    """Resolve `text` against `directory`, expanding ~ and, if needed, Windows backslashes."""
    path = directory / expanduser(text)  # noqa: PTH111
    if "\\" in text and not lexists(path):
        return directory / text.replace("\\", "/")
    return path

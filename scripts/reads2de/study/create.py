"""Writing a new study's config and sample sheet."""

import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from reads2de.config.template import format_config
from reads2de.core.errors import InputError
from reads2de.core.files import write_text
from reads2de.inputs.headers import FILE_COLUMNS
from reads2de.inputs.sheet import SampleSheet, write_sheet
from reads2de.quantification.registry import QUANTIFIERS, load_quantifier
from reads2de.study.paths import WORKFLOW_DIRECTORIES
from reads2de.study.preflight.main import run_preflight


def select_default_aligner(index: str | None = None) -> str:
    """Return the aligner that the prebuilt `index` belongs to, or else the built-in one."""
    if index:
        for name in QUANTIFIERS:
            with suppress(InputError):
                load_quantifier(name).validate_index(Path(index).expanduser())
                return name
    return "builtin"


def rebase_source(directory: Path, source: str, base: Path = Path()) -> str:
    """Return a URL unchanged, and a path relative to `base` as seen from the study `directory`."""
    if not source or "://" in source:
        return source
    path = base / Path(source).expanduser()
    # The last component is not resolved: a link's own name is more informative than its target's.
    path, root = path.parent.resolve() / path.name, directory.resolve()
    return str(path.relative_to(root) if path.is_relative_to(root) else path)


def rebase_sheet_paths(directory: Path, sheet: SampleSheet, base: Path) -> pd.DataFrame:
    """Return the sheet's rows, with `rebase_source` applied to each path."""
    rows = sheet.rows.copy()
    for column in rows.columns.intersection(FILE_COLUMNS):
        rows[column] = [rebase_source(directory, cell, base) for cell in rows[column]]
    return rows


def create_study(
    directory: Path, rows: pd.DataFrame | None, values: Mapping[str, Any], check: bool = False
) -> None:
    """Write config.yaml, and samples.tsv if `rows` are given. Other content is never replaced.

    With `check`, the files are removed again if the study fails the preflight.
    """
    contents = {} if rows is None else {directory / "samples.tsv": _format_sheet(rows)}
    config = directory / "config.yaml"
    contents[config] = format_config({"samples": "samples.tsv", **values})
    conflicts = [
        path
        for path, text in contents.items()
        if path.exists() and path.read_bytes() != text.encode()
    ]
    if not config.exists():
        conflicts += [
            directory / name for name in WORKFLOW_DIRECTORIES if any(directory.glob(f"{name}/*"))
        ]
    if conflicts:
        raise InputError(
            f"Nothing was written: the study would overwrite {', '.join(map(str, conflicts))}. "
            "Select another directory; or, to change a study, edit its config.yaml and samples.tsv."
        )
    new_paths = [path for path in contents if not path.exists()]
    try:
        for path in new_paths:
            write_text(path, contents[path])
        if check:
            run_preflight(config, local=False)
    except BaseException:
        for path in new_paths:
            path.unlink(missing_ok=True)
        raise


def _format_sheet(rows: pd.DataFrame) -> str:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "samples.tsv")
        write_sheet(rows, path, "One row per sequencing run. Paths are relative to this file.")
        return path.read_text(encoding="utf-8")

"""The published example studies."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from reads2de.core.errors import InputError
from reads2de.inputs.sheet import read_sheet
from reads2de.layout import WORKFLOW_ROOT
from reads2de.study.create import create_study, select_default_aligner

EXAMPLES = WORKFLOW_ROOT / "config" / "examples"


def copy_example(name: str, directory: Path, overrides: Mapping[str, Any]) -> None:
    names = sorted(path.parent.name for path in EXAMPLES.glob("*/config.yaml"))
    if name not in names:
        raise InputError(f"There is no example {name!r}. The examples are {', '.join(names)}.")
    values = yaml.safe_load((EXAMPLES / name / "config.yaml").read_bytes())
    if "aligner" in values:
        index = overrides.get("index")
        values["aligner"] = select_default_aligner(index and str(directory / index))
    if "genome" in overrides:
        values.pop("reference", None)
    create_study(
        directory, read_sheet(EXAMPLES / name / "samples.tsv").rows, values | dict(overrides)
    )

"""Writing a config.yaml."""

import math
from collections.abc import Mapping
from typing import Any

import yaml
from pydantic_core import to_jsonable_python

from reads2de.config.model import SECTIONS, Config
from reads2de.config.sections.study import FORMAT_VERSION
from reads2de.config.validation import validate_values
from reads2de.core.errors import InputError

_HEADER = (
    "## A reads2de study. Paths are relative to this file.\n"
    "## To set a key that is shown as a comment, remove its '# '.\n"
)


def format_config(mapping: Mapping[str, Any]) -> str:
    """Return a config.yaml that sets `mapping`, and shows every other key as a comment."""
    mapping = {"format_version": FORMAT_VERSION, **mapping}
    values, errors = validate_values(mapping, Config, lambda key: None)
    if errors:
        raise InputError(*(f"config: {error}" for error in errors))
    blocks = [_HEADER]
    for section in SECTIONS:
        blocks.append(f"#### {section.__doc__}\n")
        for key, field in section.model_fields.items():
            if key in values:
                entry = f"{key}: {format_yaml_value(values[key])}"
            elif field.examples:
                entry = f"# {key}: {format_yaml_value(field.examples[0])}  # an example"
            else:
                entry = f"# {key}: {format_yaml_value(field.default)}"
            blocks.append(f"## {field.description}\n{entry}\n")
    return "\n".join(blocks)


def format_yaml_value(value: Any) -> str:
    """Return `value` as YAML on one line."""
    value = to_jsonable_python(value)
    flow_style = isinstance(value, list | dict)
    text = yaml.safe_dump(
        value, default_flow_style=flow_style, allow_unicode=True, width=math.inf, sort_keys=False
    )
    return text.removesuffix("\n...\n").rstrip("\n")

"""Reading and validating a study's config.yaml, and the keywords of `analyze`."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import yaml

from reads2de.config.migrations import migrate_config
from reads2de.config.model import Config, Settings
from reads2de.config.sections.study import FORMAT_VERSION
from reads2de.config.template import format_config
from reads2de.config.validation import is_set, validate_values
from reads2de.core.errors import InputError
from reads2de.core.formatting import quote_value
from reads2de.core.limits import CONFIG_LIMITS

__all__ = ["format_config", "inspect_config", "load_config", "parse_settings"]

_SYNTAX_HINT = (
    "Write each setting once, as 'key: value', with a space after the colon, and put single "
    "quotes around a value that contains punctuation."
)


def load_config(path: Path | None, overrides: Mapping[str, Any] | None = None) -> Config:
    """Read the config file at `path`, if any, and apply `overrides` (Snakemake's config)."""
    config, errors = inspect_config(path, overrides)
    if errors:
        raise InputError(*errors)
    return config


def parse_settings(mapping: Mapping[str, Any]) -> Settings:
    """Validate analysis keys. Paths are relative to the working directory."""
    values, errors = validate_values(mapping, Settings, lambda key: Path())
    errors += _find_missing_keys(mapping, Settings)
    if errors:
        raise InputError(*(f"settings: {error}" for error in errors))
    return Settings(**values)


def inspect_config(
    path: Path | None, overrides: Mapping[str, Any] | None = None
) -> tuple[Config, list[str]]:
    """Return the config, with defaults instead of its invalid values, and all its errors."""
    text = _read_text(path) if path else ""
    overrides = _drop_unchanged_values(overrides, text) if overrides else {}
    mapping = _parse_yaml(text, path) | overrides
    label = str(path or "config")
    version = str(mapping.get("format_version"))
    if version.isdecimal() and float(version) > FORMAT_VERSION:
        raise InputError(
            f"{label} has format_version {version}, from a later reads2de; this one reads up to "
            f"{FORMAT_VERSION}. Upgrade reads2de."
        )
    mapping = migrate_config(mapping, label)
    values, errors = validate_values(
        mapping, Config, lambda key: path.parent if path and key not in overrides else Path()
    )
    errors = [f"{label}: {error}" for error in errors + _find_missing_keys(mapping, Config)]
    if _find_missing_keys(values, Config):
        raise InputError(*errors)
    return Config(**values), errors


def _find_missing_keys(mapping: Mapping[str, Any], model: type[Settings]) -> list[str]:
    needs_control = not is_set("formula", mapping.get("formula"))
    return [
        f"{key} is not set. Add it. {field.description}"
        for key, field in model.model_fields.items()
        if (field.is_required() or (key == "control" and needs_control))
        and not is_set(key, mapping.get(key))
    ]


class _TextLoader(yaml.BaseLoader):
    """Loads every scalar as text, so that 007 and no stay labels, and rejects duplicate keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen_keys = set()
        for key, _ in node.value:
            if isinstance(key.value, str):
                if key.value in seen_keys:
                    message = f"{quote_value(key.value)} is set a second time"
                    raise yaml.MarkedYAMLError(problem=message, problem_mark=key.start_mark)
                seen_keys.add(key.value)
        return super().construct_mapping(node, deep)


def _read_text(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path} does not exist. `reads2de init` sets up a study with one.")
    CONFIG_LIMITS.check(path, size=path.stat().st_size)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    # YAML requires spaces where editors and web pages insert tabs and no-break spaces.
    return text.expandtabs(4).replace(":\xa0", ": ")


def _parse_yaml(text: str, path: Path | None) -> dict[str, Any]:
    try:
        documents = [document for document in yaml.load_all(text, _TextLoader) if document]
    except yaml.MarkedYAMLError as error:
        context_mark = error.context_mark if "scanning" in str(error.context) else None
        mark = context_mark or error.problem_mark
        location = f"{path}, line {mark.line + 1}" if mark else path
        raise InputError(f"{location}: {error.problem}. {_SYNTAX_HINT}") from None
    except yaml.YAMLError, RecursionError:
        raise InputError(f"{path} is not YAML in UTF-8 text. {_SYNTAX_HINT}") from None
    if len(documents) > 1 or not all(isinstance(document, dict) for document in documents):
        raise InputError(f"{path} is not one list of settings. {_SYNTAX_HINT}")
    return documents[0] if documents else {}


def _drop_unchanged_values(overrides: Mapping[str, Any], text: str) -> dict[str, Any]:
    """Drop the overrides that Snakemake parsed from `text`: its parser converts 007 to 7."""
    try:
        parsed = yaml.safe_load(text) or {}
    except yaml.YAMLError, ValueError, LookupError:  # Snakemake cannot have parsed it either
        parsed = {}
    if not isinstance(parsed, dict):
        parsed = {}
    return {key: value for key, value in overrides.items() if (key, value) not in parsed.items()}

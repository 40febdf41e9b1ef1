"""Options that several commands share. Those of config keys are derived from the model."""

import argparse
from collections.abc import Callable, Collection, Mapping
from typing import Any

lazy from reads2de.config.model import SECTIONS, Config, build_json_schema, get_flag, is_path_key

_METAVARS = {"integer": "N", "number": "X", "object": "KEY=VALUE"}


def add_config_options(parser: argparse.ArgumentParser, keys: Collection[str]) -> None:
    """Add an option for each of `keys`, grouped by section. The model validates the values."""
    for section in SECTIONS:
        group = parser.add_argument_group(str(section.__doc__).lower())
        for key in section.model_fields:
            if key in keys and (flag := get_flag(key)):
                group.add_argument(flag, dest=key, default=None, **_describe_option(key))


def get_config_values(args: argparse.Namespace, keys: Collection[str]) -> dict[str, Any]:
    """Return the values of those `keys` that the command line sets."""
    return {key: value for key in keys if (value := getattr(args, key, None)) is not None}


def map_paths(values: Mapping[str, Any], convert: Callable[[str], str]) -> dict[str, Any]:
    """Return `values` with `convert` applied to every path or URL."""
    return {
        key: ([*map(convert, value)] if isinstance(value, list) else convert(value))
        if is_path_key(key)
        else value
        for key, value in values.items()
    }


def add_cores_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cores", type=int, metavar="N", help="cores to use (default: all)")


def _describe_option(key: str) -> dict[str, Any]:
    schema = build_json_schema()["properties"][key]
    help_text = schema["description"].replace("%", "%%")
    if schema["type"] == "boolean":
        return {"action": "store_true", "help": help_text}
    metavar = "FILE" if is_path_key(key) else _METAVARS.get(schema["type"], "NAME")
    metavar = schema.get("x-option", {}).get("metavar", metavar)
    option = {"metavar": metavar, "required": Config.model_fields[key].is_required()}
    if isinstance(metavar, list):
        option |= {"metavar": tuple(metavar), "nargs": len(metavar)}
    if schema["type"] in ("array", "object"):
        option["action"] = "append"
        help_text += " Can be repeated."
    if default := schema.get("default"):
        help_text += f" Default: {', '.join(default) if isinstance(default, list) else default}."
    return option | {"help": help_text}

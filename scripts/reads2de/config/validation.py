"""Validation of config values key by key, so that all errors are reported together."""

import reprlib
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from reads2de.config.model import Config, Settings, build_json_schema
from reads2de.core.formatting import quote_value, suggest_match

_NULL_TOKENS = ("", "~", "null", "Null", "NULL")
_MAX_SUGGESTIONS = 200
_BOUND_PHRASES = {
    "minimum": "at least",
    "exclusiveMinimum": "above",
    "maximum": "at most",
    "exclusiveMaximum": "below",
}


def validate_values(
    mapping: Mapping[str, Any],
    model: type[Settings],
    get_base_directory: Callable[[str], Path | None],
) -> tuple[dict[str, Any], list[str]]:
    """Return the valid values of `mapping`, converted to the types of `model`, and the errors.

    Paths are resolved against `get_base_directory(key)`, unless that is None.
    """
    values, errors = {}, []
    for index, (key, value) in enumerate(mapping.items()):
        if key not in model.model_fields:
            hint = suggest_match(str(key), model.model_fields) if index < _MAX_SUGGESTIONS else ""
            errors.append(f"the key {quote_value(key)} is unknown.{hint or ' Remove it.'}")
        elif is_set(key, value):
            value = value.tolist() if hasattr(value, "tolist") else value  # numpy or pandas
            try:
                values[key] = _get_adapter(key).validate_python(
                    value, context=get_base_directory(key)
                )
            except ValidationError as error:
                errors.append(_format_error(key, value, error.errors()[0]))
    return values, errors


def is_set(key: str, value: Any) -> bool:
    null_tokens = ("",) if key == "control" else _NULL_TOKENS  # a condition may be named "null"
    return value is not None and not (isinstance(value, str) and value.strip() in null_tokens)


@cache
def _get_adapter(key: str) -> TypeAdapter[Any]:
    field = Config.model_fields[key]
    annotation: Any = field.annotation
    return TypeAdapter(Annotated[annotation, None, *field.metadata])


def _format_error(key: str, value: Any, error: ErrorDetails) -> str:
    schema = build_json_schema()["properties"][key]
    if error["type"] == "value_error":
        value, hint = error["input"], str(error["ctx"]["error"])
    elif choices := schema.get("enum"):
        hint = f"Choose from {', '.join(choices)}.{suggest_match(str(value), choices)}"
    elif schema.get("type") in ("integer", "number"):
        bounds = [
            f"{text} {schema[name]}" for name, text in _BOUND_PHRASES.items() if name in schema
        ]
        noun = "whole number" if schema["type"] == "integer" else "number"
        hint = f"Write a {noun} that is {' and '.join(bounds) or 'finite'}."
    else:
        hint = f"{error['msg']}."
    return f"{key} cannot be {reprlib.repr(value)}. {hint}"

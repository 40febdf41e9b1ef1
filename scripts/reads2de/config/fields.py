"""Field types that accept values as users type them, and the declaration of a config key."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
)

from reads2de.inputs.headers import canonicalize_headers
from reads2de.inputs.paths import resolve_user_path

BOOLEAN_TOKENS = {
    **dict.fromkeys(("true", "yes", "on", "y", "1"), True),
    **dict.fromkeys(("false", "no", "off", "n", "0"), False),
}


class Section(BaseModel):
    """A group of config keys. Its docstring is its heading in the template, manual and --help."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def declare_key(
    description: str,
    *,
    example: Any = None,
    flag: str | None = None,
    metavar: str | tuple[str, ...] | None = None,
    **constraints: Any,
) -> Any:
    """Return the metadata of a key, for use in `Annotated`.

    The template shows `example` instead of the default. `flag` and `metavar` override those of the
    command-line option; `flag=""` omits the option. `constraints` are pydantic's, such as `ge`.
    """
    overrides = {"flag": flag, "metavar": metavar}
    option: Any = {name: value for name, value in overrides.items() if value is not None}
    return Field(
        description=description,
        examples=None if example is None else [example],
        json_schema_extra={"x-option": option} if option else None,
        **constraints,
    )


def _parse_scalar(value: Any) -> str:
    if not isinstance(value, str | int | float | PurePath):
        raise ValueError("Give a single value, in quotes if it has brackets or ': '.")
    return str(value).strip()


def parse_text(value: Any) -> str:
    text = _parse_scalar(value)
    if isinstance(value, bool):
        raise ValueError("YAML parsed it as true or false; put it in quotes.")
    if "\0" in text or "\n" in text:
        raise ValueError("Write it on one line, in single quotes if it has a '\\'.")
    return text


def _parse_boolean(value: Any) -> bool:
    if (token := _parse_scalar(value).lower()) not in BOOLEAN_TOKENS:
        raise ValueError("Write true or false.")
    return BOOLEAN_TOKENS[token]


def _parse_integer(value: Any) -> float | None:
    text = _parse_scalar(value)
    if not re.fullmatch(r"\d+\.\d{3}", text):  # 1.000 is a thousand in many locales
        with suppress(ValueError):
            return float(text)
    return None  # pydantic rejects it, and the message states the bounds


def _parse_number(value: Any) -> float | None:
    text = _parse_scalar(value)
    with suppress(ValueError):
        return float(text.removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    return None


def _parse_path(value: Any, info: ValidationInfo) -> Path:
    """Resolve `value` against the base directory in `info.context`, if there is one."""
    text = parse_text(value)
    if "://" in text:
        raise ValueError("Give the path of a local file.")
    return Path(text) if info.context is None else resolve_user_path(info.context, text)


def _parse_source(value: Any, info: ValidationInfo) -> Path | str:
    text = parse_text(value)
    if re.match("https?://", text):
        return text
    if "://" in text:
        raise ValueError("Give a local path, or a URL that starts with https://.")
    return _parse_path(text, info)


def _parse_list(value: Any) -> list[Any]:
    items = value if isinstance(value, list | tuple | set) else [value]
    return [item for item in items if item != ""]


def _split_tokens(value: Any) -> Any:
    return re.findall(r"[^\s,;]+", value) if isinstance(value, str) else value


def make_mapping_parser(hint: str) -> BeforeValidator:
    """Accept a mapping, or `KEY=VALUE` strings as options give them; otherwise raise `hint`."""

    def parse_mapping(value: Any) -> Mapping[Any, Any]:
        if isinstance(value, Mapping):
            return value
        pairs = [str(item).split("=", 1) for item in _parse_list(value)]
        mapping = {pair[0].strip(): pair[1] for pair in pairs if len(pair) == 2}
        if len(mapping) < len(pairs):
            raise ValueError(hint)
        return mapping

    return BeforeValidator(parse_mapping)


def _make_text_parser(convert: Callable[[str], str]) -> BeforeValidator:
    return BeforeValidator(lambda value: convert(parse_text(value)))


# Metadata for `Annotated`: a case-insensitive name, and a list that one string can also give.
LOWERCASE = _make_text_parser(str.lower)
SPLIT_TOKENS = BeforeValidator(_split_tokens)

# Not `type` statements: those would become references in the JSON schema.
Text = Annotated[str, BeforeValidator(parse_text)]
Name = Annotated[str, LOWERCASE]
Column = Annotated[str, _make_text_parser(lambda text: canonicalize_headers([text])[0])]
Boolean = Annotated[bool, BeforeValidator(_parse_boolean)]
LocalPath = Annotated[
    Path, PlainValidator(_parse_path), WithJsonSchema({"type": "string", "format": "path"})
]
Source = Annotated[  # a local file, or an http(s) URL as text
    Path | str,
    PlainValidator(_parse_source),
    WithJsonSchema({"type": "string", "format": "path-or-url"}),
]
Item = TypeVar("Item")
ListOf = Annotated[  # a single value stands for a list of one; duplicates are dropped
    tuple[Item, ...],
    BeforeValidator(_parse_list),
    AfterValidator(lambda items: tuple(dict.fromkeys(items))),
]
Integer = Annotated[int, BeforeValidator(_parse_integer)]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_parse_number)]

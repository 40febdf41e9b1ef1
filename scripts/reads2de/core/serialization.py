"""Saving stage results as arrays plus JSON. Unlike a pickle, such a file cannot execute code."""

import dataclasses
import importlib
import json
from pathlib import Path
from typing import Any

import numpy as np
lazy import pandas as pd

from reads2de.core.files import compute_digest, write_atomically


def save_object(value: object, path: Path) -> None:
    """Save nested dataclasses of this package, containers, arrays, pandas objects and scalars."""
    arrays: dict[str, Any] = {}
    structure = json.dumps(_encode(value, arrays)).encode()
    with write_atomically(path) as temporary_path:
        np.savez(
            temporary_path, allow_pickle=False, structure=np.frombuffer(structure, "B"), **arrays
        )


def load_object(path: Path) -> Any:
    with np.load(path) as archive:
        return _decode(json.loads(archive["structure"].tobytes()), archive)


def compute_object_digest(value: object) -> str:
    """Hash a small value of a type that `save_object` accepts."""
    arrays: dict[str, Any] = {}
    return compute_digest(_encode(value, arrays), [array.tolist() for array in arrays.values()])


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    """Return a JSON scalar or a list [type tag, *arguments], adding numeric data to `arrays`."""

    def encode_all(tag: str, *items: Any) -> list[Any]:
        return [tag, *(_encode(item, arrays) for item in items)]

    match value:
        case np.generic():
            return value.item()
        case None | str() | int() | float():
            return value
        case np.ndarray() if value.dtype.hasobject:
            return encode_all("objects", *value)
        case np.ndarray():
            arrays[key := f"array_{len(arrays)}"] = value
            return ["array", key]
        case list() | tuple():
            return encode_all("list" if isinstance(value, list) else "tuple", *value)
        case dict():
            return encode_all("dict", *value.items())
        case _ if dataclasses.is_dataclass(value):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return encode_all("dataclass", type(value).__module__, type(value).__name__, fields)
        case pd.Index():
            return encode_all("index", value.to_numpy(), str(value.dtype), value.name)
        case pd.Series():
            return encode_all("series", value.to_numpy(), value.index, str(value.dtype), value.name)
        case pd.DataFrame() if value.dtypes.nunique() == 1 and value.dtypes.iloc[0].kind in "biuf":
            return encode_all("frame", value.to_numpy(), value.index, value.columns)
        case pd.DataFrame():
            columns = {name: column.reset_index(drop=True) for name, column in value.items()}
            return encode_all("columns", columns, value.index)
    raise TypeError(f"Cannot serialize a value of type {type(value).__name__}.")


def _decode(node: Any, archive: Any) -> Any:
    if not isinstance(node, list):
        return node
    tag, items = node[0], [_decode(item, archive) for item in node[1:]]
    match tag:
        case "array":
            return archive[items[0]]
        case "objects":
            return np.fromiter(items, object)
        case "list" | "tuple" | "dict":
            return {"list": list, "tuple": tuple, "dict": dict}[tag](items)
        case "dataclass" if items[0].startswith("reads2de.") and "__" not in items[0]:
            cls = getattr(importlib.import_module(items[0]), items[1])
            if isinstance(cls, type) and dataclasses.is_dataclass(cls):
                return cls(**items[2])
        case "index":
            return pd.Index(items[0], dtype=items[1], name=items[2])
        case "series":
            return pd.Series(items[0], items[1], dtype=items[2], name=items[3])
        case "frame":
            return pd.DataFrame(items[0], items[1], items[2], copy=False)
        case "columns":
            return pd.DataFrame(items[0]).set_axis(items[1])
    raise ValueError(f"Cannot deserialize an object tagged {tag!r}.")

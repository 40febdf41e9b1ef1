"""The config model. The schema, template, manual, keywords and options are derived from it."""

from functools import cache
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from reads2de.config.fields import Section, Source
from reads2de.config.sections.checks import CheckSettings
from reads2de.config.sections.counts import CountsConfig, GeneSettings
from reads2de.config.sections.design import DesignSettings
from reads2de.config.sections.reads import ReadsConfig
from reads2de.config.sections.statistics import StatisticsSettings
from reads2de.config.sections.study import DownloadConfig, StudyConfig

__all__ = [
    "SECTIONS",
    "Config",
    "Settings",
    "Source",
    "build_json_schema",
    "get_flag",
    "is_path_key",
]

# In the order of the template and the manual.
SECTIONS: tuple[type[Section], ...] = (
    StudyConfig,
    DesignSettings,
    ReadsConfig,
    CountsConfig,
    GeneSettings,
    StatisticsSettings,
    CheckSettings,
    DownloadConfig,
)
_BOUND_KEYWORDS = {
    "ge": "minimum",
    "gt": "exclusiveMinimum",
    "le": "maximum",
    "lt": "exclusiveMaximum",
}


class Settings(CheckSettings, GeneSettings, StatisticsSettings, DesignSettings):
    """The keys that determine the analysis of a count table: the keywords of `analyze`."""


class Config(DownloadConfig, CountsConfig, ReadsConfig, StudyConfig, Settings):
    """The config.yaml of a reads2de study: the analysis settings and the data sources."""


class _SchemaGenerator(GenerateJsonSchema):
    """Describes an optional key by its value's type: any key may be left out."""

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])


@cache
def build_json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema(schema_generator=_SchemaGenerator)
    for key_schema in schema["properties"].values():
        key_schema.pop("title", None)
        if key_schema.get("default") is None:
            key_schema.pop("default", None)
        # pydantic leaves the bounds of a type with a validator under its own names.
        for name, keyword in _BOUND_KEYWORDS.items():
            if name in key_schema:
                key_schema[keyword] = key_schema.pop(name)
    return {"$schema": _SchemaGenerator.schema_dialect, **schema}


def is_path_key(key: str) -> bool:
    """Return whether the values of `key` are paths or URLs."""
    schema = build_json_schema()["properties"][key]
    return schema.get("items", schema).get("format") in ("path", "path-or-url")


def get_flag(key: str) -> str:
    """Return the command-line option of `key`, or "" if it has none."""
    option = build_json_schema()["properties"][key].get("x-option", {})
    return option.get("flag", f"--{key.replace('_', '-')}")

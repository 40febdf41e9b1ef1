"""The config keys whose values are files or URLs."""

from collections.abc import Callable
from pathlib import Path

from reads2de.config.model import Settings, Source, is_path_key


def get_sources(settings: Settings, key: str) -> tuple[Source, ...]:
    """Return the files and URLs that `key` is set to; none if it takes other values."""
    value = getattr(settings, key)
    if not value or not is_path_key(key):
        return ()
    return value if isinstance(value, tuple) else (value,)


def list_analysis_sources(settings: Settings) -> list[Source]:
    return [source for key in Settings.model_fields for source in get_sources(settings, key)]


def localize_sources[Model: Settings](settings: Model, get_path: Callable[[Source], Path]) -> Model:
    """Return a copy in which `get_path` has replaced each source of an analysis key."""
    update: dict[str, object] = {}
    for key in Settings.model_fields:
        if paths := tuple(map(get_path, get_sources(settings, key))):
            update[key] = paths if isinstance(getattr(settings, key), tuple) else paths[0]
    return settings.model_copy(update=update)

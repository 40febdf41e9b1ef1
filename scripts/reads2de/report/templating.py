"""Load the report's Jinja templates, with HTML autoescaping, and its static assets."""

from base64 import b64encode
from functools import cache
from importlib.resources import files
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from jinja2 import Environment, PackageLoader, Template, select_autoescape

from reads2de.analysis.comparisons import get_method_title
from reads2de.core import number_format
from reads2de.core.strandedness import STRANDEDNESS_LABELS


def load_template(name: str) -> Template:
    return _create_environment().get_template(name)


def read_asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


@cache
def _create_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=select_autoescape(),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "decimal": number_format.format_decimal,
        "compact": number_format.format_compact,
        "count_of": number_format.format_count,
        "join_names": number_format.join_names,
        "percent": number_format.format_percent,
        "probability": number_format.format_probability,
        "signed": number_format.format_signed,
        "thousands": number_format.format_thousands,
        "method_title": get_method_title,
        "base64": lambda data: b64encode(data).decode("ascii"),
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {"file_name": get_file_name, "strandedness_labels": STRANDEDNESS_LABELS}
    return environment


def get_file_name(source: str) -> str:
    """Strip directories, and a URL's credentials and query, because reports are shared."""
    return PurePosixPath(urlsplit(source).path if "://" in source else source).name

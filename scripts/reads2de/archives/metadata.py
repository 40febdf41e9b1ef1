"""A series' samples as a table of text, and the columns that users name on the command line."""

import re
from collections import Counter

import pandas as pd

from reads2de.archives.soft import Series
from reads2de.core.errors import InputError
from reads2de.inputs.headers import HEADER_ALIASES, normalize_header

_MAX_LEVELS_SHOWN = 12
_LANE_NUMBER = re.compile(
    r"(?<![a-z])(lane|l(?=00\d)|(seq(uencing)?[ _-]?)?run|tech(nical)?[ _.-]?(rep(licate)?)?)"
    r"[ _.#-]?\d+",
    re.IGNORECASE,
)
_RESERVED = {"gsm", "title", "source", "organism", "platform", "assay", "series"}.union(
    *HEADER_ALIASES.values()
)


def build_sample_table(series: Series) -> pd.DataFrame:
    """Return one row per GSM, with every characteristic as a column."""
    spellings: dict[str, str] = {}
    rows = {}
    for accession, sample in series.samples.items():
        memberships = sample.get_values("series_id")
        row = {
            "gsm": accession,
            "title": sample.get_text("title"),
            "source": sample.get_text("source_name_ch1"),
            "organism": sample.get_text("organism_ch1"),
            "platform": sample.get_text("platform_id"),
            "assay": sample.assay,
            "series": next(
                (gse for gse in series.subseries if gse in memberships), series.accession
            ),
        }
        occurrences = Counter[str]()
        for key, value in sample.characteristics:
            # A characteristic called `batch` or `subject` must not enter the design implicitly.
            name = f"geo {key}" if normalize_header(key) in _RESERVED else key
            occurrences[_normalize_key(name)] += 1
            if (repeats := occurrences[_normalize_key(name)]) > 1:
                name = f"{name} ({repeats})"
            row[spellings.setdefault(_normalize_key(name), name)] = value
        rows[accession] = row
    return pd.DataFrame.from_dict(rows, orient="index").loc[list(rows)].fillna("")


def add_title_columns(table: pd.DataFrame, pattern: str) -> pd.DataFrame:
    """Add a column `title NAME` for each named group, empty where the title does not match."""
    example = r"'(?P<stage>\d+-cell) embryo#(?P<embryo>\d+)'"
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise InputError(f"--title-pattern is not a valid regular expression: {error}.") from error
    if not expression.groupindex:
        raise InputError(f"--title-pattern needs a named group, as in {example}.")
    matches = [expression.search(title) for title in table["title"]]
    if not any(matches):
        titles = ", ".join(map(repr, table["title"][:3]))
        raise InputError(f"--title-pattern matches no title. The first ones are {titles}.")
    columns = {
        f"title {name}": [((match and match[name]) or "").strip() for match in matches]
        for name in expression.groupindex
    }
    return table.assign(**columns)


def add_library_column(table: pd.DataFrame) -> pd.DataFrame:
    """Add `title library`, the title without its lane number, if any titles differ only in that."""
    libraries = [
        " ".join(re.sub(r"\(\W*\)|\[\W*\]", "", _LANE_NUMBER.sub("", title)).split()).strip(
            " _,.;-"
        )
        for title in table["title"]
    ]
    if len(set(libraries)) == table["title"].nunique() or "title library" in table:
        return table
    return table.assign(**{"title library": libraries})


def find_column(table: pd.DataFrame, key: str) -> str:
    """Return the column that `key` names. A group of the title pattern takes precedence."""
    names = {_normalize_key(name): name for name in table.columns}
    for candidate in (f"title {key}", key, f"geo {key}"):
        if _normalize_key(candidate) in names:
            return names[_normalize_key(candidate)]
    raise InputError(
        f"The samples have no characteristic {key!r}. They have: {', '.join(table.columns)}."
    )


def describe_levels(cells: pd.Series) -> str:
    """Format level sizes, as in `treated (3), control (3)`."""
    sizes = [f"{level or '(none)'} ({size})" for level, size in Counter(cells).items()]
    omitted_count = len(sizes) - _MAX_LEVELS_SHOWN
    return ", ".join(sizes[:_MAX_LEVELS_SHOWN]) + (
        f" and {omitted_count} more" if omitted_count > 0 else ""
    )


def _normalize_key(name: str) -> str:
    return re.sub(r"[\s_.-]+", " ", name).strip().casefold()

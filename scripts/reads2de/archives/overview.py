"""Summarize the metadata of a series from which a design can be built."""

import re
import shlex

import pandas as pd

from reads2de.archives.metadata import describe_levels
from reads2de.archives.soft import Series
from reads2de.archives.supplementary import find_result_tables

_MAX_TITLES_SHOWN = 8
_TITLE_PATTERNS = (
    r"(?i)^(?P<condition>.+?)[ _,.-]*(?:bio(?:logical)?[ _]?)?rep(?:licate)?[ _.#-]?\d+",
    r"^(?P<condition>.+?)[ _,.#-]*\d+$",
    r"^(?P<condition>.+)[ _-][^ _-]+$",
    r"^[^ _-]+[ _-](?P<condition>.+)$",
    r"^(?P<condition>[^ _-]+)[ _-]",
)


def describe_series(series: Series, table: pd.DataFrame, command: str) -> str:
    """List the characteristics that vary, and the options to add to `command`."""
    varying = [
        name
        for name in table.columns.drop(["gsm", "title", "title library"], errors="ignore")
        if table[name].nunique() > 1
    ]
    width = max(map(len, varying), default=0)
    titles = table["title"].iloc[:: -(-len(table) // _MAX_TITLES_SHOWN)]
    lines = [
        f"{series.accession}: {series.get_text('title')}",
        f"{len(table)} samples of {table['organism'].iloc[0]}",
        "",
        "Characteristics that vary, with the number of samples at each level:"
        if varying
        else "No characteristic varies, so the groups must come from the titles.",
        *(f"  {name:<{width}}  {describe_levels(table[name])}" for name in varying),
        "",
        f"Titles: {' | '.join(titles)}" + (" | ..." if len(titles) < len(table) else ""),
        *describe_result_tables(series),
        "",
        "Nothing is written until you choose the design. Next:",
    ]
    if "title library" in table:
        command += "" if " --sum-by " in command else " --sum-by library"
        lines.insert(-2, "Some titles differ only in a lane number; --sum-by library sums those.")
    if varying:
        lines.append(f"  {command} --condition KEY --control LEVEL")
    if suggestion := _suggest_title_pattern(table):
        pattern, levels = suggestion
        lines += [
            f"{'Or, with' if varying else 'With'} the groups in the titles, {levels}:",
            f"  {command} --title-pattern {shlex.quote(pattern)} --control LEVEL",
        ]
    else:
        lines.append(
            "To take the groups from the titles, give --title-pattern a regular expression that "
            "captures them as (?P<condition>...)."
        )
    lines += [
        "Add --subject KEY if individuals gave several samples, --select KEY=VALUE to use",
        "some samples only, and --from counts to start from a count table.",
    ]
    return "\n".join(lines)


def describe_result_tables(series: Series) -> list[str]:
    """Return lines that point out the authors' result tables, if the series seems to have any."""
    if not (urls := find_result_tables(series)):
        return []
    heading = "These files look like the authors' results. To compare with one, add its option:"
    return [heading, *(f"  --published-results {shlex.quote(url)}" for url in urls)]


def _suggest_title_pattern(table: pd.DataFrame) -> tuple[str, str] | None:
    """Return the first pattern that sorts all libraries into replicated groups, and the groups."""
    libraries = table.get("title library", table["gsm"])
    for pattern in _TITLE_PATTERNS:
        matches = [re.search(pattern, title) for title in table["title"]]
        levels = pd.Series([match["condition"] if match else "" for match in matches], table.index)
        sizes = libraries.groupby(levels).nunique()
        if (
            all(matches)
            and len(sizes) > 1
            and sizes.min() > 1
            and sizes.sum() == libraries.nunique()
        ):
            return pattern, describe_levels(levels)
    return None

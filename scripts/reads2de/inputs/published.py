"""Read a published table of differential expression results, or a gene list."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from reads2de.core.errors import InputError
from reads2de.core.formatting import format_values, quote_value
from reads2de.core.limits import ANNOTATION_TABLE_LIMITS
from reads2de.inputs.count_layout import is_number
from reads2de.inputs.gene_headers import GENERIC_ID_HEADER, ID_HEADER, SYMBOL_HEADER, find_headers
from reads2de.inputs.gene_tables import read_text_columns
from reads2de.inputs.table import Table, read_tables, split_cells

# These match headers in lower case, with a space for each run of punctuation. The first wins.
_STATISTIC_HEADERS = {
    "fdr": r"(fdr|adj(usted)?|corrected|bh) ?p( ?val(ue)?s?)?|p( ?val(ue)?)? ?(adj(ust(ed)?)?|fdr)"
    r"|fdr|q( ?val(ue)?s?)|false discovery rate",
    "p_value": r"p ?val(ue)?s?|^p$",
    "log2fc": r"log ?2? ?(fold( ?change)?|fc|ratio)|l2?fc",
    "fold_change": r"fold ?change|fc",
    "significant": r"^significant$",
    "direction": r"^(regulation|direction)$",
}
_DIRECTION = re.compile(r"\b(up|down)(\b|_|regulated)", re.I)
_NOT_A_STATISTIC = re.compile(r"\b(se|stderr|log ?10|ln|abs)\b")
_MISSING_NUMBER = r"(?i)|na|nan|n/a|null|none|n\.?s\.?|n\.?d\.?|#(num|name|value|div/0)[!?]|[.-]"


@dataclass(frozen=True)
class PublishedComparison:
    name: str
    names: pd.DataFrame  # the columns that may hold gene IDs or symbols, most specific first
    statistics: pd.DataFrame  # same rows; any of log2fc, p_value, fdr and significant (0 or 1)
    levels: tuple[str, str] | None = None  # condition and reference, if the table states them


def read_published_results(path: Path) -> list[PublishedComparison]:
    """Return a comparison for each worksheet, group of columns, or Cuffdiff pair of conditions."""
    tables = read_tables(path, ANNOTATION_TABLE_LIMITS)
    header_rows = [_find_header_row(table) for table in tables]
    comparisons: list[PublishedComparison] = []
    for table, header_row in zip(tables, header_rows, strict=True):
        name = table.worksheet if len(tables) > 1 else path.name
        if header_row:
            comparisons += _read_comparisons(table, header_row, name)
        elif not any(header_rows):  # otherwise this worksheet holds notes or counts
            comparisons += _read_gene_lists(table, name)
    if not comparisons:
        raise InputError(f"{path} lists no genes. Give a table of results or a list of genes.")
    return comparisons


def _classify_header(header: str) -> tuple[str, str] | None:
    """Return the statistic that `header` names, and the remaining words, such as "ko vs wt"."""
    text = re.sub(r"[\W_]+", " ", header.casefold()).strip()
    for statistic, pattern in _STATISTIC_HEADERS.items():
        remainder, count = re.subn(rf"\b(?:{pattern})\b", "", text, count=1)
        if count and len(text) < 100 and not _NOT_A_STATISTIC.search(remainder):
            return statistic, " ".join(remainder.split())
    return None


def _find_header_row(table: Table) -> int | None:
    """Return the number of the row that names the most statistics above numbers.

    A title has a single cell, and a legend of the columns has no numbers below it.
    """
    rows = [(number, split_cells(line)) for number, line in table.head[:40]]
    scores = {
        number: sum(_classify_header(cell) is not None for cell in cells)
        for index, (number, cells) in enumerate(rows)
        if (sum(map(bool, cells)) > 1 or (len(cells) == 2 and not cells[0]))
        and any(is_number(cell) for _, below in rows[index + 1 : index + 6] for cell in below[1:])
    }
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best and scores[best] else None


def _read_gene_lists(table: Table, name: str) -> Iterator[PublishedComparison]:
    """Read a column of genes, with their other names beside it, or columns headed up and down."""
    for number, line in table.head[:3]:
        if sum(bool(_DIRECTION.search(cell)) for cell in split_cells(line)) > 1:
            for header, cells in read_text_columns(table, number).items():
                if len(genes := cells[cells != ""].to_frame()):
                    yield PublishedComparison(f"{name}: {header}", genes, genes.iloc[:, :0])
            return
    yield from _read_comparisons(table, None, name)


def _read_comparisons(
    table: Table, header_row: int | None, name: str
) -> Iterator[PublishedComparison]:
    frame = read_text_columns(table, header_row)
    headers = list(frame.columns)
    groups: dict[str, dict[str, int]] = defaultdict(dict)
    statistic_columns = set()
    for index, header in enumerate(headers):
        if match := _classify_header(header):
            statistic_columns.add(index)
            groups[match[1]].setdefault(match[0], index)
            if headers.count(header) > 1:
                raise InputError(
                    f"{table.label} has more than one column {quote_value(header)}. Add the name "
                    "of its comparison to each header, or keep one comparison."
                )
    named = find_headers(headers, ID_HEADER, SYMBOL_HEADER, GENERIC_ID_HEADER)
    unnamed = [index for index in range(min(len(headers), 3)) if index not in statistic_columns]
    names = frame.iloc[:, list(dict.fromkeys(named + unnamed))]
    # Footnotes and empty rows have one cell at most.
    is_gene = names.ne("").any(axis=1) & (frame.ne("").sum(axis=1) > bool(groups))
    frame, names = frame[is_gene], names[is_gene]
    if frame.empty:
        return
    if not groups and len(headers) > len(names.columns) + 2:
        raise InputError(
            f"{table.label} has no column of fold changes or p-values; its columns are "
            f"{format_values(headers)}. Name them 'log2FC' and 'FDR', or give only the genes."
        )
    with_effect = [key for key, group in groups.items() if group.keys() & {"log2fc", "fold_change"}]
    if len(with_effect) < 2 or not all(
        groups[key].keys() & {"fdr", "p_value"} for key in with_effect
    ):
        merged = {key: index for group in reversed(groups.values()) for key, index in group.items()}
        groups, with_effect = {"": merged}, [""]
    for key in with_effect:
        statistics = _parse_statistics(frame, groups[key], table.label)
        if {"sample_1", "sample_2"} <= set(headers):  # Cuffdiff: log2(sample_2 / sample_1)
            for (first, second), part in frame.groupby(["sample_1", "sample_2"], sort=False):
                yield PublishedComparison(
                    f"{second} vs {first}",
                    names.loc[part.index],
                    statistics.loc[part.index],
                    (second, first),
                )
        else:
            yield PublishedComparison(f"{name}: {key}" if key else name, names, statistics)


def _parse_statistics(frame: pd.DataFrame, columns: dict[str, int], label: str) -> pd.DataFrame:
    statistics = pd.DataFrame(index=frame.index)
    for statistic, index in columns.items():
        cells = frame.iloc[:, index]
        if statistic == "direction":
            continue
        if statistic == "significant":
            is_yes = cells.str.fullmatch(r"(?i)yes|true|y|1|up|down")
            statistics = statistics.assign(significant=is_yes) if is_yes.any() else statistics
            continue
        # Statistics have no thousands separators, so a comma is the decimal mark.
        texts = cells.str.replace(",", ".").str.replace("\u2212", "-").str.lstrip("<> ")
        values = pd.to_numeric(texts, errors="coerce").astype(float)
        is_invalid = values.isna() & ~texts.str.fullmatch(_MISSING_NUMBER)
        if statistic in ("fdr", "p_value"):
            is_invalid |= (values < 0) | (values > 1)
        if is_invalid.any():
            row = is_invalid.idxmax()
            raise InputError(
                f"{label}, row {row}, column {quote_value(cells.name)}: {quote_value(cells[row])} "
                f"is not a valid {statistic}. Correct the cell, or leave it empty."
            )
        statistics[statistic] = values
    if "fold_change" in statistics:
        log2fc = _convert_fold_changes(statistics.pop("fold_change"))
        statistics["log2fc"] = statistics.get("log2fc", log2fc)
    if "direction" in columns and "log2fc" in statistics and not (statistics["log2fc"] < 0).any():
        is_down = frame.iloc[:, columns["direction"]].str.contains("down", case=False)
        statistics.loc[is_down, "log2fc"] *= -1
    return statistics


def _convert_fold_changes(values: pd.Series) -> pd.Series:
    """A "fold change" is a ratio, a signed ratio (-2 for a half), or already a logarithm."""
    if values.between(-1, 0, inclusive="neither").any():
        return values
    with np.errstate(divide="ignore"):
        return np.log2(values.abs()) * np.where(values < 0, -1, 1)

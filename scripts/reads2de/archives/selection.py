"""Select the samples that can be analysed together, and assign their design labels."""

import logging
import shlex
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from reads2de.archives.metadata import describe_levels, find_column
from reads2de.archives.soft import DROPLET, MICROARRAY, RNA_SEQ, SINGLE_CELL, Series
from reads2de.core.errors import InputError

logger = logging.getLogger(__name__)

_SEPARATE_HINT = "If each GEO sample is a biological replicate, add --sum-by gsm."
_ASSAY_HINTS = {
    MICROARRAY: "Microarray intensities are not read counts; analyse them with GEO2R or limma.",
    DROPLET: "Droplet libraries need a barcode-aware tool: sum its counts per donor, and give "
    "that table to `reads2de de`.",
    SINGLE_CELL: "Cells of one individual are not replicates: if each sample is one cell, "
    "add --sum-by with the characteristic that names the individual.",
}


def parse_filters(table: pd.DataFrame, filters: Sequence[str]) -> dict[str, set[str]]:
    """Parse `KEY=VALUE` options into the requested values of each column."""
    requested = defaultdict(set)
    for text in filters:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise InputError(f"{text!r} does not have the form KEY=VALUE, as in tissue=liver.")
        column = find_column(table, key)
        if value not in set(table[column]):
            levels = describe_levels(table[column])
            raise InputError(f"No sample has {column} {value!r}. The values are {levels}.")
        requested[column].add(value)
    return dict(requested)


def apply_filters(
    table: pd.DataFrame, select: Mapping[str, set[str]], drop: Mapping[str, set[str]]
) -> pd.DataFrame:
    for column, values in select.items():
        table = table[table[column].isin(values)]
    for column, values in drop.items():
        table = table[~table[column].isin(values)]
    if table.empty:
        raise InputError("No sample is left. A sample must meet --select for every key named.")
    return table


def select_rna_seq(series: Series, table: pd.DataFrame, is_summed: bool) -> pd.DataFrame:
    usable = table["assay"].isin([RNA_SEQ, SINGLE_CELL] if is_summed else [RNA_SEQ])
    others = table["assay"][~usable]
    if not usable.any():
        hints = [text for assay, text in _ASSAY_HINTS.items() if assay in set(others)]
        if set(others) != {MICROARRAY}:
            hints.append("If they are bulk RNA-seq after all, add --select assay=NAME.")
        raise InputError(
            f"{series.accession} has no bulk RNA-seq samples to analyse; they are "
            f"{describe_levels(others)}. {' '.join(hints)}"
        )
    if len(others):
        logger.warning(
            "Left out, as not bulk RNA-seq: %s. --select assay=NAME overrules this.",
            describe_levels(others),
        )
    return table[usable]


def reject_mixed_samples(
    series: Series, table: pd.DataFrame, handled_columns: Collection[str]
) -> None:
    """Reject samples of several series, species or platforms, except in `handled_columns`."""

    def format_choices(column: str) -> str:
        return " or ".join(
            f"--select {shlex.quote(f'{column}={value}')}" for value in table[column].unique()
        )

    if table["series"].nunique() > 1 and "series" not in handled_columns:
        parts = [
            f"{name} ({len(rows)} samples; {', '.join(rows['organism'].unique())})"
            for name, rows in table.groupby("series", sort=False)
        ]
        raise InputError(
            f"{series.accession} is a SuperSeries, with RNA-seq in {' and '.join(parts)}. Give one "
            f"of these accessions in its place. To analyse them together, add --batch series."
        )
    if table["organism"].nunique() > 1:
        raise InputError(
            f"{series.accession} has samples of several species: "
            f"{describe_levels(table['organism'])}. Choose one with {format_choices('organism')}."
        )
    if table["platform"].nunique() > 1 and "platform" not in handled_columns:
        raise InputError(
            f"{series.accession} was sequenced on several platforms: "
            f"{describe_levels(table['platform'])}. Add --batch platform to adjust for that, or "
            f"{format_choices('platform')}; selecting them all pools them with no adjustment."
        )
    if series.subseries:
        used = ", ".join(table["series"].unique())
        logger.info("%s is a SuperSeries; the samples used are from %s.", series.accession, used)


def reject_technical_replicates(rows: pd.DataFrame, factors: list[str]) -> None:
    """Reject GEO samples that agree in `factors` and look like repeated runs of one library.

    They are not summed unasked, because some series number their biological replicates by lane.
    """
    if "title library" in rows:
        lanes = rows[rows.duplicated(["title library", *factors], keep=False)]
        if len(lanes):
            example = lanes[lanes["title library"] == lanes["title library"].iloc[0]]
            raise InputError(
                f"{describe_samples(example)} look like lanes of one library, which are not "
                f"independent replicates. Add --sum-by library to sum {len(rows)} GEO samples into "
                f"{rows['title library'].nunique()}. {_SEPARATE_HINT}"
            )
    for column in rows.columns[rows.columns.str.contains(r"(?i)tech(?:nical)?[ _.-]?rep")]:
        if (rows.groupby(factors)[column].nunique() > 1).any():
            raise InputError(
                f"The samples differ in {column!r}, and technical replicates are not independent. "
                f"Add --sum-by with the keys that identify a library. {_SEPARATE_HINT}"
            )


def label_samples(table: pd.DataFrame, roles: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Prepend the sheet's design columns; `roles` maps each to the keys that it is joined from."""
    labels = pd.DataFrame(index=table.index)
    for role, keys in roles.items():
        cells = table[[find_column(table, key) for key in keys]]
        for column, values in cells.items():
            if len(missing := table[values == ""]):
                names = describe_samples(missing)
                raise InputError(
                    f"There is no {column!r} for {names}. Leave such samples out with "
                    f"--drop {shlex.quote(f'{column}=')}, or take the {role} from elsewhere."
                )
        if keys:
            labels[role] = ["_".join(parts) for parts in cells.to_numpy()]
            if labels[role].nunique() != len(cells.drop_duplicates()):
                raise InputError(
                    f"Joining {' and '.join(keys)} gives different groups the same {role} name. "
                    "Give the keys in another order."
                )
    for role in labels.columns.drop("sample"):
        for sample, values in labels.groupby("sample")[role]:
            if values.nunique() > 1:
                raise InputError(
                    f"--sum-by would make one sample, {sample!r}, of more than one {role}: "
                    f"{describe_levels(values)}. Add --sum-by {shlex.quote(roles[role][0])}."
                )
    return labels.join(table)


def describe_samples(table: pd.DataFrame) -> str:
    return ", ".join(f"{gsm} ({title})" for gsm, title in table["title"].items())


def check_control(rows: pd.DataFrame, control: str | None) -> None:
    conditions = rows.drop_duplicates("sample")["condition"]
    levels = describe_levels(conditions)
    if control not in set(conditions):
        cause = "--control is missing" if control is None else f"{control!r} is not a condition"
        raise InputError(f"{cause}. Give --control with one of: {levels}.")
    logger.info("Conditions: %s; the control is %s.", levels, control)

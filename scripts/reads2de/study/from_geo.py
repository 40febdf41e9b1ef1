"""Create a study's sample sheet and config from a GEO series."""

import logging
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from reads2de.archives import metadata, selection
from reads2de.archives.count_tables import find_counts
from reads2de.archives.ena import select_fastq_files
from reads2de.archives.hosts import GO_ANNOTATIONS, GO_ONTOLOGY
from reads2de.archives.overview import describe_result_tables, describe_series
from reads2de.archives.reads import describe_volume, find_runs
from reads2de.archives.references import propose_reference
from reads2de.archives.selection import describe_samples
from reads2de.archives.soft import Series, fetch_series
from reads2de.config.model import get_flag
from reads2de.config.sections.reads import ReadsConfig
from reads2de.core.errors import InputError
from reads2de.core.formatting import format_values
from reads2de.inputs.headers import DESIGN_COLUMNS
from reads2de.inputs.sheet import find_similar_levels
from reads2de.stats.formula import parse_formula
from reads2de.study.create import create_study, select_default_aligner

logger = logging.getLogger(__name__)

_ROLES = ("condition", "subject", "batch")
_GO_CODES = {
    "Homo sapiens": "HUMAN",
    "Mus musculus": "MOUSE",
    "Arabidopsis thaliana": "ARATH",
    "Saccharomyces cerevisiae": "YEAST",
}


@dataclass(frozen=True, kw_only=True)
class SeriesRequest:
    """The options of `reads2de geo`; docs/geo.md describes them."""

    accession: str
    condition: Sequence[str]
    subject: Sequence[str]
    batch: Sequence[str]
    sum_by: Sequence[str]
    select: Sequence[str]
    drop: Sequence[str]
    control: str | None
    title_pattern: str | None
    start: str | None
    counts: str | None
    go: bool
    config_values: Mapping[str, Any]


def create_geo_study(directory: Path, request: SeriesRequest, command: str) -> str | None:
    """Write the study. If `request` has no design, return an overview that extends `command`."""
    from_counts = _starts_from_counts(request)
    series = fetch_series(request.accession)
    table = _select_samples(series, request)
    roles = {"sample": request.sum_by or ["gsm"]}
    for role in _ROLES:
        roles[role] = getattr(request, role) or [role] * (f"title {role}" in table)
    if not roles["condition"] and "formula" not in request.config_values:
        return describe_series(series, table, command)

    rows = selection.label_samples(table, roles)
    model_columns = _find_model_columns(table, request)
    if not request.sum_by:
        factors = ["condition"] if roles["condition"] else list(model_columns)
        selection.reject_technical_replicates(rows, factors)
    if roles["condition"] and (request.control or "formula" not in request.config_values):
        selection.check_control(rows, request.control)
    organism = table["organism"].iloc[0]
    values: dict[str, Any] = {"organism": organism, "series": series.accession}
    if request.control:
        values["control"] = request.control
    if request.go:
        values |= get_go_sources(organism)
    if from_counts:
        rows, count_values = _locate_counts(series, rows, request.counts)
        values |= count_values
    else:
        values |= _select_alignment_defaults(directory, request.config_values, organism)
        rows = _locate_reads(series, rows)
    values |= request.config_values
    rows = rows.rename(columns={old: new for old, new in model_columns.items() if new not in rows})
    if "published_results" not in values and (lines := describe_result_tables(series)):
        logger.info("\n".join(lines))
    _write_study(directory, rows, values)
    return None


def get_go_sources(organism: str) -> dict[str, str]:
    code = _GO_CODES.get(" ".join(organism.split()[:2]))
    if code is None:
        raise InputError(
            f"--go supports {', '.join(_GO_CODES)}. For {organism}, give --go-ontology and "
            "--go-annotations instead."
        )
    return {
        "go_ontology": f"{GO_ONTOLOGY}/go-basic.obo",
        "go_annotations": f"{GO_ANNOTATIONS}/gaf/{code}-uniprot.gaf.gz",
    }


def _starts_from_counts(request: SeriesRequest) -> bool:
    if request.start == "reads" and request.counts:
        raise InputError("--counts names a count table, so it cannot go with --from reads.")
    from_counts = request.start == "counts" or bool(request.counts)
    unused = [get_flag(key) for key in ReadsConfig.model_fields if key in request.config_values]
    if from_counts and unused:
        raise InputError(f"A start from counts aligns nothing. Leave out {', '.join(unused)}.")
    return from_counts


def _select_samples(series: Series, request: SeriesRequest) -> pd.DataFrame:
    table = metadata.build_sample_table(series)
    if request.title_pattern:
        table = metadata.add_title_columns(table, request.title_pattern)
    table = metadata.add_library_column(table)
    select = selection.parse_filters(table, request.select)
    table = selection.apply_filters(table, select, selection.parse_filters(table, request.drop))
    if "assay" not in select:
        table = selection.select_rna_seq(series, table, is_summed=bool(request.sum_by))
    design_keys = [*request.batch, *request.condition]
    design_columns = [metadata.find_column(table, key) for key in design_keys]
    selection.reject_mixed_samples(
        series,
        table,
        handled_columns={*select, *design_columns, *_find_model_columns(table, request)},
    )
    return table.loc[:, (table != "").any() | table.columns.str.startswith(("title", "organism"))]


def _find_model_columns(table: pd.DataFrame, request: SeriesRequest) -> dict[str, str]:
    """Map the characteristics that the formula and the covariates name to their spelling there."""
    keys = list(request.config_values.get("covariates", ()))
    if formula := request.config_values.get("formula"):
        keys += [variable.column for term in parse_formula(formula) for variable in term]
    labelled = [role for role in _ROLES if getattr(request, role)]
    return {metadata.find_column(table, key): key for key in keys if key not in labelled}


def _select_alignment_defaults(
    directory: Path, values: Mapping[str, Any], organism: str
) -> dict[str, str]:
    defaults = {}
    if values.keys().isdisjoint({"reference", "genome", "annotation"}):
        if not (reference := propose_reference(organism)):
            raise InputError(
                f"reads2de has no reference to propose for {organism}. Add --reference, as in "
                "ensembl:SPECIES:RELEASE or ensembl-plants:SPECIES:RELEASE, or add --genome and "
                "--annotation."
            )
        logger.info("Reference: %s, for %s. --reference names another.", reference, organism)
        defaults["reference"] = reference
    index = values.get("index")  # relative to the study directory
    return defaults | {"aligner": select_default_aligner(index and str(directory / index))}


def _locate_reads(series: Series, rows: pd.DataFrame) -> pd.DataFrame:
    """Return one row per sequencing run of the samples in `rows`."""
    experiments = {gsm: series.samples[gsm].experiments for gsm in rows.index}
    runs = find_runs([name for names in experiments.values() for name in names], series.study)
    if missing := [gsm for gsm, names in experiments.items() if not any(map(runs.get, names))]:
        raise InputError(
            f"Neither ENA nor SRA lists public reads for {describe_samples(rows.loc[missing])}. "
            "They may be under controlled access, or not released yet. Try --from counts, or "
            f"leave samples out, as with --drop gsm={missing[0]}."
        )
    samples_by_run = defaultdict(list)
    for gsm, names in experiments.items():
        for run in (run for name in names for run in runs[name]):
            samples_by_run[run].append(gsm)
    if duplicates := next((gsms for gsms in samples_by_run.values() if len(gsms) > 1), None):
        raise InputError(
            f"The same reads are listed for {describe_samples(rows.loc[duplicates])}, so these are "
            f"not separate samples. Keep one, as with --drop gsm={duplicates[-1]}."
        )
    sizes = {
        run.accession: sum(file.size or 0 for file in select_fastq_files(run))
        for run in samples_by_run
    }
    logger.info("Reads: %s.", describe_volume(sizes))
    rows = rows.loc[[gsm for (gsm,) in samples_by_run.values()]]
    return _insert_source_column(rows, "run", list(sizes))


def _locate_counts(
    series: Series, rows: pd.DataFrame, requested_name: str | None
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return `rows` with a `counts_column`, and the config values of the count table."""
    source = find_counts(series, rows, requested_name)
    columns = [source.columns.get(gsm, "") for gsm in rows.index]
    logger.info("Found the counts of %d of %d samples.", sum(map(bool, columns)), len(rows))
    if unmatched := source.unmatched_columns:
        logger.warning("Columns that match no sample: %s.", format_values(unmatched, None))
    values: dict[str, Any] = {"counts": source.url, "checksums": {source.url: source.checksum}}
    if source.symbols:
        values["symbols"] = source.symbols
    return _insert_source_column(rows, "counts_column", columns), values


def _insert_source_column(rows: pd.DataFrame, column: str, cells: list[str]) -> pd.DataFrame:
    rows = rows.copy()
    rows.insert(list(rows.columns).index("gsm"), column, cells)
    return rows


def _write_study(directory: Path, rows: pd.DataFrame, values: dict[str, Any]) -> None:
    """Write the study even if its sheet has errors that only the user can fix, then raise them."""
    columns = rows.columns.intersection(DESIGN_COLUMNS)
    errors = [text for name in columns for text in find_similar_levels(name, rows[name])]
    if "counts_column" in rows and len(unmatched := rows[rows["counts_column"] == ""]):
        errors.append(
            f"no column of the table matches {describe_samples(unmatched)}. Fill in their "
            "counts_column, or delete their rows."
        )
    create_study(directory, rows.reset_index(drop=True), values, not errors)
    if errors:
        raise InputError(
            f"{directory / 'samples.tsv'} is written, but needs an edit: {' Also, '.join(errors)} "
            f"Then:\n  reads2de run {shlex.quote(str(directory))}"
        )

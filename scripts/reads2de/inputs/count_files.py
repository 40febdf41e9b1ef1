"""Read gene-level count files, one per sample, of htseq-count, STAR and other counters."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from reads2de.core.arrays import FloatArray
from reads2de.core.errors import InputError
from reads2de.core.formatting import format_values
from reads2de.core.limits import TABLE_LIMITS
from reads2de.core.strandedness import (
    STRANDEDNESS_LABELS,
    STRANDEDNESS_VALUES,
    StrandBias,
    select_strandedness,
)
from reads2de.core.threads import map_in_order
from reads2de.core.validation import ErrorCollector
from reads2de.inputs.count_body import Body, read_body
from reads2de.inputs.count_layout import Layout, infer_layout
from reads2de.inputs.count_scale import make_scale_error
from reads2de.inputs.gene_rows import GeneCounts, extract_gene_counts
from reads2de.inputs.gene_tables import read_tx2gene
from reads2de.inputs.headers import normalize_header
from reads2de.inputs.matching import NORMALIZED_UNIT
from reads2de.inputs.sheet import Run
from reads2de.inputs.table import read_tables
from reads2de.inputs.transcripts import find_estimate_columns, sum_transcript_rows

logger = logging.getLogger(__name__)

# Normalized headers, in order of preference.
_COUNT_HEADERS = (
    *("expectedcount", "numreads", "estcounts", "rawcount", "rawcounts"),
    *("readcount", "readcounts", "count", "counts", "reads"),
)
_MAX_ERRORS = 20
_THREADS = 2  # more gain little, because inferring a layout holds the GIL


@dataclass(frozen=True)
class CountFile:
    path: Path
    label: str  # its name in messages
    run: Run


def read_layouts(files: Sequence[CountFile]) -> list[Layout]:
    def read_layout(index: int) -> Layout:
        return infer_layout(read_tables(files[index].path, TABLE_LIMITS, files[index].label)[0])

    return [layout for _, layout in _map_files(read_layout, files)]


def read_gene_files(
    files: Sequence[CountFile],
    layouts: Sequence[Layout],
    samples: Sequence[str],
    tx2gene: Path | None,
) -> GeneCounts:
    """Return a column for each of `samples`: the sum of its files, joined by gene ID."""
    star_columns = _select_star_columns(files, layouts)
    mapping = read_tx2gene(tx2gene) if tx2gene else None

    def read_file(index: int, gene_column_only: bool = False) -> Body:
        layout = layouts[index]
        if find_estimate_columns(layout):
            raise InputError(
                f"{layout.label} holds transcripts, but {files[0].label} holds genes. Give the "
                "same kind of file for every sample."
            )
        column = star_columns.get(index) or _find_count_column(layout)
        text_columns = layout.find_gene_columns([column])
        if gene_column_only:
            text_columns = {"gene": text_columns["gene"]}
        elif not layout.has_header and len(layout.headers) == 3 and column == 2:
            text_columns = {"gene": 0, "symbol": 1}  # htseq-count --additional-attr gene_name
        return read_body(layout, text_columns, [column])

    def extract_counts(body: Body, label: str) -> GeneCounts:
        return extract_gene_counts(sum_transcript_rows(body, label, mapping), label)

    first_body = read_file(0)
    first = extract_counts(first_body, files[0].label)
    TABLE_LIMITS.check(files[0].label, cells=len(first.genes) * len(samples))

    def read_values(index: int) -> FloatArray:
        body, label = read_file(index, gene_column_only=True), files[index].label
        # Files of one pipeline have the same rows, which need to be examined only once.
        has_same_rows = body.texts["gene"].equals(first_body.texts["gene"])
        if has_same_rows and len(first.is_gene) == len(body.values):
            return body.values[:, 0][first.is_gene]
        counts = extract_counts(read_file(index), label)
        return _align_genes(counts, first, f"{files[0].label} and {label}")[:, 0]

    totals = np.zeros((len(samples), len(first.genes)))
    for file, values in _map_files(read_values, files):
        totals[samples.index(file.run.sample)] += values
    return replace(first, values=totals.T)


def _map_files[Result](
    function: Callable[[int], Result], files: Sequence[CountFile]
) -> Iterator[tuple[CountFile, Result]]:
    """Call `function` with each file's index, and report the errors of several files at once."""
    errors = ErrorCollector()

    def call_function(index: int) -> Result | None:
        with errors.collect_errors():
            return function(index) if len(errors) < _MAX_ERRORS else None
        return None

    results = map_in_order(call_function, range(len(files)), _THREADS)
    yield from ((f, result) for f, result in zip(files, results, strict=True) if result is not None)
    errors.raise_errors()


def _find_count_column(layout: Layout) -> int:
    headers = {index: layout.headers[index] for index in layout.find_count_columns()}
    keys = {normalize_header(header): index for index, header in headers.items()}
    if known := [keys[key] for key in _COUNT_HEADERS if key in keys]:
        return known[0]
    raw = [index for index, header in headers.items() if not NORMALIZED_UNIT.search(header)]
    if len(raw) == 1:
        return raw[0]
    if headers and not raw:
        raise make_scale_error(layout.label, f"its columns are {format_values(headers.values())}")
    raise InputError(
        f"{layout.label}: it is unclear which of {format_values(layout.headers)} holds the "
        "sample's counts. Give that column the header 'count'."
    )


def _select_star_columns(files: Sequence[CountFile], layouts: Sequence[Layout]) -> dict[int, int]:
    """Map the index of each ReadsPerGene file to the column that fits its strandedness."""
    biases = {
        index: StrandBias.from_no_feature(map(int, row[1:4]))
        for index, layout in enumerate(layouts)
        for row in layout.first_rows[:4]
        if row[0] == "N_noFeature" and all(cell.isdecimal() for cell in row[1:4])
    }
    runs = [files[index].run for index in biases]
    samples, stated = [run.sample for run in runs], [run.strandedness for run in runs]
    selected = [value for value, _ in select_strandedness([*biases.values()], samples, stated)]
    for (index, strands), value in zip(biases.items(), stated, strict=True):
        if conflict := strands.describe_conflict(value):
            if "no" not in (value, strands.infer_value()):  # the opposite strand has few reads
                raise InputError(f"{files[index].label}: {conflict}.")
            logger.warning("%s: %s.", files[index].label, conflict)
    for value in dict.fromkeys(selected):
        names = format_values(s for s, v in zip(samples, selected, strict=True) if v == value)
        logger.info("STAR's %s column is used for %s.", STRANDEDNESS_LABELS[value], names)
    return {i: 1 + STRANDEDNESS_VALUES.index(v) for i, v in zip(biases, selected, strict=True)}


def _align_genes(counts: GeneCounts, reference: GeneCounts, labels: str) -> FloatArray:
    """Return the values of `counts` in the gene order of `reference`."""
    if counts.genes.equals(reference.genes):
        return counts.values
    if differing := sorted(set(reference.genes) ^ set(counts.genes)):
        raise InputError(
            f"{labels} list different genes: {format_values(differing, 5)} are in only one. Count "
            "all samples with one annotation, and check that no file is truncated."
        )
    rows = {gene: row for row, gene in enumerate(counts.genes)}
    return counts.values[[rows[gene] for gene in reference.genes]]

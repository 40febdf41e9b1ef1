"""Select the gene rows of a count table, and give each a unique ID."""

import logging
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from reads2de.core.arrays import BoolArray, FloatArray
from reads2de.core.errors import InputError
from reads2de.core.formatting import format_values
from reads2de.inputs.count_body import Body
from reads2de.inputs.gene_headers import MISSING_VALUES

logger = logging.getLogger(__name__)

_SUMMARY_ROW = (
    r"^(?:__.*|N_(unmapped|multimapping|noFeature|ambiguous)"  # htseq-count, STAR
    r"|no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique"  # htseq-count to 0.5.3
    r"|(?i:(grand )?totals?( reads| counts?)?:?)|Sum:?)$"
)
_DATE = r"^(?:\d{4}-\d\d-\d\d|\d{1,2}-(?:Mar|Sep|Oct|Dec))$"


@dataclass(frozen=True)
class GeneCounts:
    genes: pl.Series
    annotation: pl.DataFrame  # "symbol", and any of the attributes of `CountTable`
    values: FloatArray  # genes x columns
    is_gene: BoolArray  # for each row of the body


def extract_gene_counts(body: Body, label: str) -> GeneCounts:
    """Drop the summary rows of `body`, whose texts come from `Layout.find_gene_columns`."""
    genes, values, row_numbers = body.texts["gene"], body.values, body.row_numbers
    if "Assigned" in genes[:1] and "Unassigned_NoFeatures" in genes:
        raise InputError(
            f"{label} is featureCounts' summary. Give the table beside it, without '.summary'."
        )
    is_gene = ~genes.str.contains(_SUMMARY_ROW).to_numpy()
    if len(genes) > 10 or "" in genes[-1:]:
        totals = values[:-1].sum(axis=0, where=is_gene[:-1, None])
        if is_gene[-1] and totals.any() and np.allclose(totals, values[-1], rtol=1e-9):
            logger.info("%s: row %d holds the totals, and is ignored.", label, row_numbers[-1])
            is_gene[-1] = False
    if not is_gene.all():
        genes, values, row_numbers = genes.filter(is_gene), values[is_gene], row_numbers[is_gene]
    if genes.is_empty():
        raise InputError(f"{label} holds no genes. Check that it is the table of counts.")
    if "" in genes:
        raise InputError(
            f"{label}, row {row_numbers[genes.index_of('')]}: the gene has no name. Name it, or "
            "delete the row."
        )
    if len(dates := genes.filter(genes.str.contains(_DATE))):
        logger.warning("%s: gene names were converted to dates (%s).", label, format_values(dates))
    if genes.n_unique() < len(genes):
        genes = pl.Series(_make_unique_ids(genes.to_list(), label))
    return GeneCounts(genes, _parse_annotation(body.texts).filter(is_gene), values, is_gene)


def _parse_annotation(texts: dict[str, pl.Series]) -> pl.DataFrame:
    symbols = texts.get("symbol", texts["gene"].str.extract(r"\|(.*)").fill_null(""))
    columns = texts | {"symbol": symbols.replace(MISSING_VALUES, "")}
    for name in texts.keys() & {"length", "gc_fraction"}:
        numbers = texts[name].cast(pl.Float64, strict=False)
        is_percent = name == "gc_fraction" and (numbers > 1).any()
        columns[name] = numbers.set((numbers <= 0).fill_null(True), None) / (
            100 if is_percent else 1
        )
    if "gc_fraction" in columns and (columns["gc_fraction"] > 1).any():  # a sample named GC
        del columns["gc_fraction"]
    if "contig" in texts:  # featureCounts lists the contig of each exon
        columns["contig"] = texts["contig"].str.replace(";.*", "")
    return pl.DataFrame(columns).drop("gene", "transcript", strict=False)


def _make_unique_ids(genes: list[str], label: str) -> list[str]:
    """Number the rows of a repeated ID: X, X (2), X (3)."""
    distinct = set(genes)
    repeated = format_values(gene for gene, count in Counter(genes).items() if count > 1)
    if len(distinct) <= len(genes) * 0.75 and len(genes) - len(distinct) > 2:
        raise InputError(
            f"{label} has {len(genes):,} rows but only {len(distinct):,} gene IDs; repeated are "
            f"{repeated}. Give one row for each gene, not each exon or transcript."
        )
    logger.warning(
        "%s: these gene IDs are on more than one row: %s. Each row is kept as a separate gene, "
        "and the later ones have ' (2)', ' (3)' after the ID.",
        label,
        repeated,
    )
    occurrences: Counter[str] = Counter()
    unique_ids = []
    for gene in genes:
        occurrences[gene] += 1
        unique_id = gene
        while occurrences[gene] > 1 and (unique_id := f"{gene} ({occurrences[gene]})") in distinct:
            occurrences[gene] += 1
        unique_ids.append(unique_id)
    return unique_ids

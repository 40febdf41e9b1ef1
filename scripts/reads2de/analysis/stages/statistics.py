"""The filter, normalization, dispersion and test stages."""

import logging
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from reads2de.analysis.gene_names import GeneIndex
from reads2de.core.arrays import BoolArray, FloatArray, IntArray
from reads2de.core.errors import InputError
from reads2de.core.formatting import format_values
from reads2de.inputs.counts import CountTable
from reads2de.stats import filtering
from reads2de.stats.design import Design
from reads2de.stats.gene_bias import fit_bias_offsets
from reads2de.stats.methods import load_method
from reads2de.stats.normalization import fit_size_factors, resolve_normalization
from reads2de.stats.switched import find_off_conditions
from reads2de.stats.types import Diagnostics, Dispersions, Experiment, TestOptions
lazy from reads2de.inputs.gene_properties import read_gene_properties

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class GeneSelection:
    tested: BoolArray  # by the default methods and the contrasts
    kept: BoolArray  # passes the max-count filter
    max_count_above: int


@dataclass(frozen=True)
class Normalization:
    requested_method: str
    method: str  # the one that ran
    size_factors: FloatArray
    control_rows: IntArray | None = None
    offsets: FloatArray | None = None  # tested genes x samples


@dataclass(frozen=True)
class MethodResult:
    table: pd.DataFrame  # `gene`, then the method's columns
    diagnostics: Diagnostics
    normalization: Normalization | None  # if it is from the max-count filter's genes


def filter_genes(
    table: CountTable, design: Design, *, max_count_above: int, tested_genes: str
) -> GeneSelection:
    """Select the expressed genes, and those that pass the max-count filter."""
    counts = table.counts.to_numpy()
    kept = filtering.apply_max_count_filter(counts, design, max_count_above)
    if tested_genes == "expressed":
        return GeneSelection(filtering.select_expressed_genes(counts), kept, max_count_above)
    filtering.require_max_count_genes(kept, max_count_above, "tested_genes: max-count")
    return GeneSelection(kept, kept, max_count_above)


def normalize(
    table: CountTable,
    selection: GeneSelection,
    *,
    normalization: str,
    control_genes: tuple[str, ...],
    within_lane_normalization: bool,
    gene_properties: Path | None,
) -> Normalization:
    """Estimate size factors from the tested or the control genes, and offsets if requested."""
    control_rows = _find_control_rows(table, control_genes) if control_genes else None
    result = _fit_normalization(table, selection.tested, normalization, control_rows)
    if not within_lane_normalization:
        if gene_properties:
            logger.warning("gene_properties is not used, because within_lane_normalization is off.")
        return result
    properties = _get_gene_properties(table, gene_properties)[selection.tested]
    offsets = fit_bias_offsets(
        _get_counts(table, selection.tested), result.size_factors, properties
    )
    return replace(result, offsets=offsets)


def estimate_dispersions(
    method: str,
    table: CountTable,
    selection: GeneSelection,
    normalization: Normalization,
    design: Design,
    options: TestOptions,
) -> Dispersions:
    """Estimate the dispersions that one method needs."""
    experiment = build_experiment(
        table, *_select_genes(method, table, selection, normalization), design
    )
    return load_method(method).estimate_dispersions(experiment, options)


def test_genes(
    method: str,
    table: CountTable,
    selection: GeneSelection,
    normalization: Normalization,
    dispersions: Dispersions,
    design: Design,
    options: TestOptions,
) -> MethodResult:
    """Test the genes that one method selects."""
    module = load_method(method)
    genes, normalization = _select_genes(method, table, selection, normalization)
    result = module.run_test(
        build_experiment(table, genes, normalization, design), dispersions, options
    )
    rows = np.flatnonzero(genes)[result.genes]
    frame = pd.DataFrame({"gene": table.counts.index[rows], **result.columns})
    if module.gene_selection == "max-count":
        return MethodResult(frame, result.diagnostics, normalization)
    if module.gene_selection == "expressed":
        frame["passes_max_count"] = selection.kept[rows].astype(np.int64)
    return MethodResult(frame, result.diagnostics, None)


def select_switched_genes(
    table: CountTable,
    normalization: Normalization,
    tests: dict[str, MethodResult],
    design: Design,
    *,
    fdr: float,
) -> pd.DataFrame:
    """Select the first default method's significant genes that are off in some condition."""
    method = min(tests, key=lambda name: load_method(name).gene_selection != "expressed")
    tested = tests[method].table
    tested = tested.assign(fdr=get_gene_fdr(tested))
    significant = tested[tested["fdr"] <= fdr].sort_values("p_value").drop_duplicates("gene")
    significant = significant.set_index(
        table.counts.index.get_indexer(significant["gene"])
    ).sort_index()
    experiment = Experiment(
        table.counts.to_numpy()[significant.index], normalization.size_factors, design
    )
    is_off = find_off_conditions(experiment)
    columns = {
        "gene": significant["gene"],
        "mean": experiment.normalized_means,
        "on_in": pd.array(
            [", ".join(np.array(design.levels)[~row]) for row in is_off], dtype="str"
        ),
        "p_value": significant["p_value"],
        "fdr": significant["fdr"],
    }
    # A pairwise method need not have compared every condition with the control.
    means = experiment.counts / experiment.size_factors @ design.indicators / design.replicates
    ratios = np.log2((means + 0.125) / (means[:, :1] + 0.125))
    for index, level in enumerate(design.levels[1:], 1):
        columns[f"log2fc_{level}"] = significant.get(f"log2fc_{level}", ratios[:, index])
    return pd.DataFrame(columns)[is_off.any(axis=1)].reset_index(drop=True)


def get_gene_fdr(table: pd.DataFrame) -> pd.Series:
    """Return the column that controls the FDR of a list of genes, over all comparisons."""
    return table["gene_fdr" if "gene_fdr" in table else "fdr"]


def build_experiment(
    table: CountTable, genes: BoolArray, normalization: Normalization, design: Design
) -> Experiment:
    """Return the counts of `genes`, summed within each unit of replication."""
    size_factors, offsets = design.sum_units(normalization.size_factors), normalization.offsets
    if offsets is not None:
        offsets = design.sum_units(offsets * normalization.size_factors) / size_factors
    counts = np.ascontiguousarray(design.sum_units(_get_counts(table, genes)))
    return Experiment(counts, size_factors, design.merge_units(), offsets)


def _select_genes(
    method: str, table: CountTable, selection: GeneSelection, normalization: Normalization
) -> tuple[BoolArray, Normalization]:
    """Return the genes that `method` receives, and the normalization that goes with them."""
    match load_method(method).gene_selection:
        case "expressed":
            return selection.tested, normalization
        case "all":
            return np.ones_like(selection.tested), replace(normalization, offsets=None)
    filtering.require_max_count_genes(selection.kept, selection.max_count_above, method)
    arguments = normalization.requested_method, normalization.control_rows
    return selection.kept, _fit_normalization(table, selection.kept, *arguments)


def _fit_normalization(
    table: CountTable, genes: BoolArray, name: str, control_rows: IntArray | None
) -> Normalization:
    counts = _get_counts(table, genes if control_rows is None else control_rows)
    samples = list(table.counts.columns)
    if control_rows is not None and len(empty := np.array(samples)[~counts.any(axis=0)]):
        raise InputError(
            f"control_genes have no read in {format_values(empty.tolist())}. "
            "Name more genes, or list the sample under exclude_samples."
        )
    method = resolve_normalization(counts, name)
    return Normalization(name, method, fit_size_factors(counts, method, samples), control_rows)


def _find_control_rows(table: CountTable, names: tuple[str, ...]) -> IntArray:
    index = GeneIndex(table.symbols)

    def match_wildcard(pattern: str) -> list[int]:
        pairs = enumerate(table.symbols.items())
        return [row for row, pair in pairs if any(fnmatchcase(str(name), pattern) for name in pair)]

    rows = {name: match_wildcard(name) if "*" in name else index.find_rows(name) for name in names}
    if unknown := [name for name, matches in rows.items() if not matches]:
        raise InputError(
            f"control_genes names {format_values(unknown)}, which no gene ID or symbol of the "
            f"counts matches. Its IDs look like {format_values(list(table.counts.index[:2]))}."
        )
    return np.unique(np.concatenate(list(rows.values())))


def _get_gene_properties(table: CountTable, path: Path | None) -> FloatArray:
    """Return genes x (GC fraction, log length), or whichever of the two is known."""
    attributes = (
        read_gene_properties(Path(path), table.counts.index) if path else table.gene_attributes
    )
    properties = attributes.reindex(table.counts.index, columns=["gc_fraction", "length"]).astype(
        float
    )
    properties["length"] = np.log(properties["length"].where(properties["length"] > 0))
    if properties.isna().all(axis=None):
        raise InputError(
            "within_lane_normalization needs each gene's GC content or length, and the counts have "
            "neither. Set gene_properties to a table of gene IDs, gc_fraction and length."
        )
    return np.asarray(properties.dropna(axis=1, how="all"))


def _get_counts(table: CountTable, genes: BoolArray | IntArray) -> IntArray:
    return np.ascontiguousarray(table.counts.to_numpy()[genes])

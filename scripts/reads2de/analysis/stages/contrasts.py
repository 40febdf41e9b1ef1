"""The stage that tests the design's hypotheses and clusters the significant genes."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from reads2de.analysis.clusters import MIN_CONDITIONS, build_cluster_table, describe_cluster_axes
from reads2de.analysis.stages.statistics import GeneSelection, Normalization, build_experiment
from reads2de.analysis.summary import ClusterSummary, ContrastSummary
from reads2de.core.arrays import FloatArray
from reads2de.inputs.counts import CountTable
from reads2de.stats.design import Design
from reads2de.stats.types import ContrastResult, TestOptions
lazy from reads2de.stats.distributions import compute_chi2_quantile
lazy from reads2de.stats.inference import fit_trend
lazy from reads2de.stats.mixed_model import fit_design
lazy from reads2de.stats.multiple_testing import adjust_benjamini_hochberg
lazy from reads2de.stats.shrinkage import shrink_estimates
lazy from reads2de.stats.subject_labels import reject_reused_labels
lazy from reads2de.stats.threshold import compute_threshold_p_values

_MIN_PATTERN_GENES = 20
_PATTERN_FDR = 0.05


@dataclass(frozen=True)
class ContrastResults:
    table: pd.DataFrame | None = None  # None without replicates
    summary: dict[str, ContrastSummary] = field(default_factory=dict)
    clusters: pd.DataFrame | None = None
    cluster_summary: ClusterSummary | None = None


def test_contrasts(
    table: CountTable,
    selection: GeneSelection,
    normalization: Normalization,
    design: Design,
    options: TestOptions,
    *,
    fdr: float,
    min_fold_change: float,
) -> ContrastResults:
    """Fit the model once, and test each hypothesis of the design."""
    experiment = build_experiment(table, selection.tested, normalization, design.contrast_design)
    if not experiment.design.residual_df:
        return ContrastResults()
    reject_reused_labels(experiment, design.merge_units())
    fit = fit_design(experiment, fit_trend(experiment, options.dispersion), options)
    genes = table.counts.index[selection.tested]

    tables, summary = [], {}
    for hypothesis in design.hypotheses:
        columns = _build_columns(fit.test_contrast(hypothesis.matrix), min_fold_change)
        columns["fdr"] = fit.adjust_p_values(columns["p_value"])
        keys = {"contrast": hypothesis.name, "gene": genes, "mean": experiment.normalized_means}
        tables.append(pd.DataFrame(keys | columns))
        summary[hypothesis.name] = ContrastSummary(
            kind=hypothesis.kind,
            df=len(hypothesis.matrix),
            description=hypothesis.description,
            weights=hypothesis.weights,
            significant=int((columns["fdr"] <= fdr).sum()),
        )

    clusters = None
    if len(design.levels) >= MIN_CONDITIONS:
        overall = fit.test_contrast(np.eye(experiment.design.effects.shape[1]))
        rows = fit.adjust_p_values(overall.p_values) <= fdr
        normalized_counts = experiment.counts[rows] / experiment.size_factors
        clusters = build_cluster_table(genes[rows], normalized_counts, design.merge_units())
    return ContrastResults(
        pd.concat(tables, ignore_index=True),
        summary,
        clusters,
        None if clusters is None else describe_cluster_axes(design),
    )


def _build_columns(result: ContrastResult, min_fold_change: float) -> dict[str, FloatArray]:
    p_values, df = result.plain_p_values, result.estimates.shape[1]
    # A pattern that is estimated from noise would penalize the few genes that do change.
    if (adjust_benjamini_hochberg(p_values) <= _PATTERN_FDR).sum() >= _MIN_PATTERN_GENES:
        p_values = result.p_values
    statistics = compute_chi2_quantile(df, p_values)
    log2fc = se = shrunk = np.full(len(p_values), np.nan)
    if df == 1:
        log2fc, se = result.estimates[:, 0] / np.log(2), result.standard_errors[:, 0] / np.log(2)
        statistics = np.copysign(np.sqrt(statistics), log2fc)
        shrunk = shrink_estimates(log2fc, se)
        if min_fold_change > 1:
            threshold = np.log2(min_fold_change)
            p_values = compute_threshold_p_values(log2fc, se, p_values, result.df, threshold)
    return {
        "log2fc": log2fc,
        "se": se,
        "log2fc_shrunk": shrunk,
        "statistic": statistics,
        "p_value": p_values,
    }

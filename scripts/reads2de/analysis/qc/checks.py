"""The QC checks of a finished analysis. Each returns a status and a message."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from reads2de.analysis.comparisons import CONTRASTS, get_method_title
from reads2de.analysis.qc.housekeeping import TESTED_STATUSES
from reads2de.analysis.qc.metrics import TOP_GENE_COUNT, estimate_bcv
from reads2de.analysis.view import ResultsView
from reads2de.core.number_format import format_compact, format_count, join_names

PASSED, WARNING, UNCHECKED = "passed", "warning", "unchecked"

_MIN_RELATIVE_DEPTH = 0.2  # of the median sample's counted reads
_MIN_ALIGNED_FRACTION = 0.7
_MIN_ASSIGNED_FRACTION = 0.5
_MAX_COMPOSITION_BIAS = 2.0
_MIN_P_VALUE_COUNT = 200
_MIN_P_VALUE_MEAN = 10  # the p-values of lower counts are discrete and conservative
# Relative to the median of the sample's replicates.
_MIN_RELATIVE_DETECTION = 0.5
_MIN_RELATIVE_REMAINDER = 0.25  # the fraction of reads outside the top genes
_MAX_CONTAMINATION_RATIO = 3.0
_MIN_CONTAMINATION, _MAX_CONTAMINATION = 0.1, 0.5
_CONTAMINANTS = {"mitochondrial_fraction": "mitochondrial genes", "rrna_fraction": "rRNA genes"}
_MIN_BCV, _MAX_BCV = 0.02, 1.0
_SEX_COLUMNS = ("sex", "gender")
_SEX_LABELS = {"f": "female", "female": "female", "woman": "female", "xx": "female"}
_SEX_LABELS |= {"m": "male", "male": "male", "man": "male", "xy": "male"}


@dataclass(frozen=True)
class QcResult:
    topic: str
    section: str  # ID of the report section with the details
    status: str
    text: str


def run_qc_checks(view: ResultsView) -> dict[str, QcResult]:
    """Return the results by topic. A check that returns None does not apply to the study."""
    checks = [
        ("Replicates", "samples", _check_replicates),
        ("Reads", "reads", _check_reads),
        ("Depth", "depth", _check_depth),
        ("Normalization", "depth", _check_normalization),
        ("Complexity", "complexity", _check_complexity),
        ("Contamination", "complexity", _check_contamination),
        ("Variation", "similarity", _check_variation),
        ("Sex", "samples", _check_sex),
        ("Outliers", "similarity", _check_outliers),
        ("Labels", "similarity", _check_labels),
        ("P-values", "model", _check_p_values),
        ("Housekeeping", "housekeeping", _check_housekeeping),
    ]
    return {
        topic: QcResult(topic, section, *result)
        for topic, section, check in checks
        if (result := check(view))
    }


def _check_replicates(view: ResultsView) -> tuple[str, str]:
    replicates = view.design.merge_units().replicates
    unreplicated = [view.levels[level] for level in np.flatnonzero(replicates == 1)]
    if unreplicated and view.design.formula_design and view.get_comparisons(CONTRASTS):
        return PASSED, "The formula leaves residual degrees of freedom to estimate the variance."
    if len(unreplicated) == len(view.levels):
        return WARNING, (
            "One sample per condition: differential expression cannot be separated from "
            "biological variation. Treat the genes as candidates to confirm."
        )
    if unreplicated:
        return WARNING, f"Only one replicate in {join_names(unreplicated)}."
    return PASSED, f"Every condition has at least {replicates.min()} replicates."


def _check_reads(view: ResultsView) -> tuple[str, str] | None:
    if view.read_counts is None:
        return None
    aligned = view.read_counts["aligned"] / view.read_counts["fragments"]
    assigned = view.read_counts["assigned"] / view.read_counts["aligned"]
    warnings = [
        f"Under {minimum:.0%} of {description} in {samples}."
        for fractions, minimum, description in (
            (aligned, _MIN_ALIGNED_FRACTION, "reads aligned"),
            (assigned, _MIN_ASSIGNED_FRACTION, "aligned reads were assigned to a gene"),
        )
        if (samples := join_names(fractions.index[fractions < minimum]))
    ]
    if warnings:
        return WARNING, " ".join(warnings)
    return PASSED, (
        f"In every sample, at least {int(100 * aligned.min())}% of reads aligned and "
        f"{int(100 * assigned.min())}% of those were assigned to a gene."
    )


def _check_depth(view: ResultsView) -> tuple[str, str]:
    totals, median = view.library_sizes, float(np.median(view.library_sizes))
    shallow_samples = join_names(
        f"{view.sample_names[sample]} ({format_compact(totals[sample])})"
        for sample in np.flatnonzero(totals < _MIN_RELATIVE_DEPTH * median)
    )
    if shallow_samples:
        return WARNING, (
            f"Under {_MIN_RELATIVE_DEPTH:.0%} of the median of {format_compact(median)} "
            f"counted reads: {shallow_samples}."
        )
    lowest, highest = format_compact(totals.min()), format_compact(totals.max())
    return PASSED, f"{lowest} to {highest} counted reads per sample."


def _check_normalization(view: ResultsView) -> tuple[str, str]:
    composition = view.results.size_factors / view.library_sizes
    bias = np.exp(np.abs(np.log(composition / composition.median())))
    if biased_samples := join_names(bias.index[bias > _MAX_COMPOSITION_BIAS]):
        return WARNING, (
            f"In {biased_samples} the size factor differs over twofold from the relative depth: "
            "a few genes may account for most reads."
        )
    return PASSED, f"Size factors are proportional to depth to within {bias.max():.2f}-fold."


def _check_complexity(view: ResultsView) -> tuple[str, str] | None:
    if (metrics := view.results.sample_metrics) is None:
        return None
    detected, top_fractions = metrics["genes_detected"], metrics["top_gene_fraction"]
    expected_detected = _compute_replicate_medians(detected, view)
    expected_fractions = _compute_replicate_medians(top_fractions, view)
    is_flagged = detected < _MIN_RELATIVE_DETECTION * expected_detected
    is_flagged |= 1 - top_fractions < _MIN_RELATIVE_REMAINDER * (1 - expected_fractions)
    flagged_samples = join_names(
        f"{sample} ({detected[sample]:,} genes detected against {expected_detected[sample]:,.0f}; "
        f"the top {TOP_GENE_COUNT} have {top_fractions[sample]:.1%} of reads against "
        f"{expected_fractions[sample]:.1%})"
        for sample in metrics.index[is_flagged]
    )
    if flagged_samples:
        return WARNING, (
            f"Far less complex than comparable samples, as a failed library is: {flagged_samples}."
        )
    return PASSED, f"{detected.min():,} to {detected.max():,} genes detected per sample."


def _check_contamination(view: ResultsView) -> tuple[str, str] | None:
    metrics = view.results.sample_metrics
    if metrics is None or not (columns := [name for name in _CONTAMINANTS if name in metrics]):
        return None
    warnings = []
    for column in columns:
        fractions = metrics[column]
        limits = _MAX_CONTAMINATION_RATIO * _compute_replicate_medians(fractions, view)
        flagged = fractions[fractions > limits.clip(_MIN_CONTAMINATION, _MAX_CONTAMINATION)]
        if samples := join_names(f"{name} ({value:.0%})" for name, value in flagged.items()):
            warnings.append(f"Unusually many reads are in {_CONTAMINANTS[column]} in {samples}.")
    if warnings:
        return WARNING, " ".join(warnings)
    maxima = (f"{metrics[column].max():.1%} in {_CONTAMINANTS[column]}" for column in columns)
    return PASSED, f"Of a sample's counted reads, at most {join_names(maxima)}."


def _check_variation(view: ResultsView) -> tuple[str, str]:
    design, results = view.design, view.results
    counts = design.sum_units(results.counts.to_numpy())
    size_factors = design.sum_units(results.size_factors.to_numpy())
    in_level = design.merge_units().indicators.T > 0
    estimates = [estimate_bcv(counts[:, mask], size_factors[mask]) for mask in in_level]
    bcvs = pd.Series(estimates, view.levels).dropna()
    if bcvs.empty:
        return UNCHECKED, "Estimating it requires replicates and 100 genes with 100 reads each."
    warnings = []
    if levels := join_names(bcvs.index[bcvs < _MIN_BCV]):
        warnings.append(
            f"The replicates of {levels} differ by little more than Poisson noise. If they are "
            "technical replicates, the p-values are too small: give them one sample name."
        )
    if levels := join_names(bcvs.index[bcvs > _MAX_BCV]):
        warnings.append(
            f"The replicates of {levels} differ as much as different tissues do (coefficient of "
            f"variation up to {bcvs.max():.2f}). Check the labels and the libraries."
        )
    if warnings:
        return WARNING, " ".join(warnings)
    return PASSED, (
        f"The biological coefficient of variation is {bcvs.min():.2f} to {bcvs.max():.2f}."
    )


def _check_sex(view: ResultsView) -> tuple[str, str] | None:
    columns = (
        cells.str.casefold()
        for name, cells in view.results.samples.items()
        if name.casefold() in _SEX_COLUMNS or set(cells.str.casefold()) <= {"female", "male"}
    )
    labels, metrics = next(columns, None), view.results.sample_metrics
    if labels is None or metrics is None:
        return None
    sexes = metrics.reindex(columns=["inferred_sex"]).assign(label=labels.map(_SEX_LABELS))
    sexes = sexes[sexes.isin(["female", "male"]).all(axis=1)]
    if sexes.empty:
        return UNCHECKED, (
            "No sample has both a sex in the sheet (female or male) and clear expression of XIST "
            "or Y-linked genes. The marker genes are known for human and mouse."
        )
    mismatches = join_names(
        f"{sample} is labelled {label} but appears {inferred}"
        for sample, inferred, label in sexes.itertuples()
        if inferred != label
    )
    if mismatches:
        return WARNING, f"By XIST and Y-linked genes, {mismatches}. Check your records."
    return (
        PASSED,
        f"XIST and Y-linked genes confirm the sheet for {len(sexes)} of {len(labels)} samples.",
    )


def _compute_replicate_medians(values: pd.Series, view: ResultsView) -> pd.Series:
    """Return, per sample, the median of its replicates, or of all other samples if it has none."""
    is_other = ~np.eye(len(values), dtype=bool)
    is_replicate = is_other & (view.condition[:, None] == view.condition)
    masks = np.where(is_replicate.any(axis=1, keepdims=True), is_replicate, is_other)
    return pd.Series([np.median(values.to_numpy()[mask]) for mask in masks], values.index)


def _check_outliers(view: ResultsView) -> tuple[str, str]:
    if view.replicates.max() < 3:
        return UNCHECKED, "Outlier detection requires three samples of a condition."
    if names := [view.sample_names[sample] for sample in view.similarity.outliers]:
        return WARNING, f"Unusually far from their replicates: {join_names(names, 12)}."
    return PASSED, "No sample is far from its replicates."


def _check_labels(view: ResultsView) -> tuple[str, str]:
    swaps = join_names(
        f"{view.sample_names[sample]} is labelled {view.levels[view.condition[sample]]} "
        f"but resembles {view.levels[nearest_level]}"
        for sample, nearest_level in view.similarity.swaps.items()
    )
    if swaps:
        return WARNING, f"Likely swapped: {swaps}. Check your records."
    if view.replicates.max() < 3:
        return UNCHECKED, "Detecting a swapped label requires three samples of a condition."
    if not view.similarity.distinct:
        return UNCHECKED, "The conditions are too similar overall to detect a swapped label."
    return PASSED, "No sample clusters with another condition."


def _check_p_values(view: ResultsView) -> tuple[str, str]:
    if np.count_nonzero(view.comparisons[0].mean >= _MIN_P_VALUE_MEAN) < _MIN_P_VALUE_COUNT:
        return UNCHECKED, (
            f"Under {_MIN_P_VALUE_COUNT} tested genes have a mean count of {_MIN_P_VALUE_MEAN}."
        )
    conservative_methods = join_names(
        get_method_title(method)
        for method, table in view.results.de.items()
        if (table["p_value"][table["mean"] >= _MIN_P_VALUE_MEAN].dropna() < 0.1).mean() < 0.05
    )
    if conservative_methods:
        return WARNING, (
            f"{conservative_methods} gave far fewer small p-values than expected by chance, so "
            "power may be low. A batch effect missing from the sample sheet can cause this."
        )
    return PASSED, "No deficit of small p-values, which would indicate a poor model fit."


def _check_housekeeping(view: ResultsView) -> tuple[str, str]:
    table = view.housekeeping
    tested = table[table["verdict"].isin(TESTED_STATUSES)]
    if table.empty:
        return UNCHECKED, (
            "No housekeeping genes are known for this study. List some under housekeeping in the "
            "config."
        )
    if tested.empty:
        reason = "passed the filter" if (table["gene"] != "").any() else "is in the count table"
        return UNCHECKED, (
            f"None of {join_names(table['query'].unique())} {reason}. "
            "List other genes under housekeeping in the config."
        )
    symbols = {
        status: join_names(rows["symbol"].unique()) for status, rows in tested.groupby("verdict")
    }
    if "changed" in symbols:
        return WARNING, f"{symbols['changed']} changed significantly, and twofold or more."
    if "uncertain" in symbols:
        return WARNING, f"{symbols['uncertain']} differed twofold or more, but not significantly."
    listed_count = format_count(table["query"].nunique(), "listed gene")
    text = f"{tested['query'].nunique()} of {listed_count} tested; none changed twofold."
    if "small change" in symbols:
        text += f" Significant but smaller: {symbols['small change']}."
    return PASSED, text

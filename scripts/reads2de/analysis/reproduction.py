"""Compare the results with a published table: which genes are recovered, and why others are not."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
lazy from scipy import special

from reads2de.analysis.comparisons import Comparison, get_fdr_threshold, list_comparisons
from reads2de.analysis.gene_names import GeneIndex
from reads2de.analysis.results import AnalysisResults
from reads2de.analysis.summary import Reproduction
from reads2de.core.arrays import BoolArray, FloatArray
from reads2de.core.errors import InputError
from reads2de.core.formatting import format_values
from reads2de.inputs.published import PublishedComparison, read_published_results
from reads2de.stats.multiple_testing import adjust_benjamini_hochberg

logger = logging.getLogger(__name__)

OUTCOMES = (
    "recovered",
    "not in the annotation",
    "too few reads",
    "not significant",
    "opposite direction",
)
_MAX_FILTERED_P_VALUE = 0.1  # a table with no larger value lists only the authors' calls
_MAX_OVERLAP_P_VALUE = 0.001
# Of the recovery that exceeds chance.
_MIN_REPRODUCED_FRACTION = 0.5
_MIN_PARTLY_REPRODUCED_FRACTION = 0.2


def add_reproduction(results: AnalysisResults, path: Path) -> AnalysisResults:
    """Compare each method with each published comparison in the file `path`."""
    published = read_published_results(path)
    gene_index, comparisons = GeneIndex(results.symbols), list_comparisons(results)
    totals = results.counts.sum(axis=1).to_numpy()
    tables, summaries = [], []
    for source in published:
        genes = _match_genes(source, gene_index, totals, get_fdr_threshold(results))
        if (genes["row"] < 0).all():
            logger.warning("No gene of %s matches a gene ID or symbol.", source.name)
            continue
        genes["gene"] = np.append(results.symbols.index, "")[genes["row"]]
        genes["symbol"] = np.append(results.symbols, "")[genes["row"]]
        for method in dict.fromkeys(comparison.method for comparison in comparisons):
            candidates = [comparison for comparison in comparisons if comparison.method == method]
            comparison, effect = _select_comparison(genes, candidates, source.levels)
            table, summary = _compare_genes(genes, source, comparison, effect)
            tables.append(table)
            summaries.append(summary)
    if not tables:
        raise InputError(
            f"No gene of `published_results` ({format_values(published[0].names.iloc[:3, 0])}) "
            f"matches the study's ({format_values(results.symbols.index[:3])}). Set `symbols` to "
            "a table that links the two kinds of name."
        )
    return replace(
        results,
        reproduction=pd.concat(tables, ignore_index=True),
        summary={**results.summary, "reproduction": summaries},
    )


def _match_genes(
    source: PublishedComparison, gene_index: GeneIndex, totals: FloatArray, fdr: float
) -> pd.DataFrame:
    """Return one row per published gene, with its `row` in the count table or -1."""

    def find_row(name: str) -> int:
        # Cuffdiff joins the names of overlapping genes by commas. A shared symbol stands for
        # its most highly expressed gene.
        rows = gene_index.find_rows(name) or gene_index.find_rows(name.partition(",")[0])
        return max(rows, key=totals.__getitem__, default=-1)

    columns = [cells.tolist() for _, cells in source.names.items()]
    # Row numbers must not be taken for Entrez IDs.
    numbered = [cells for cells in columns if all(map(str.isdecimal, cells[:50]))]
    columns = [c for c in columns if c not in numbered or not _is_row_numbers(c)] or columns
    matches = [np.array([find_row(name) for name in cells]) for cells in columns]
    best = max(np.sum(rows >= 0) for rows in matches)
    (rows, names), *others = [
        (rows, np.array(cells, dtype=object))
        for rows, cells in zip(matches, columns, strict=True)
        if np.sum(rows >= 0) >= 0.5 * best
    ]
    for other_rows, other_names in others:
        is_replaced = (rows < 0) & ((other_rows >= 0) | (names == ""))
        rows, names = (
            np.where(is_replaced, other_rows, rows),
            np.where(is_replaced, other_names, names),
        )
    statistics = source.statistics.reindex(columns=["log2fc", "fdr", "p_value"])
    genes = pd.DataFrame(
        {
            "published_gene": names,
            "row": rows,
            "published_log2fc": statistics["log2fc"].to_numpy(float),
            "published_fdr": statistics["fdr"].to_numpy(float),
            "published_significant": _find_significant(source.statistics, fdr),
        }
    )
    # A gene on several rows, one per probe or transcript, keeps its most significant one.
    genes = genes.sort_values(["published_significant", "published_fdr"], ascending=[False, True])
    return genes[(genes["row"] < 0) | ~genes["row"].duplicated()].reset_index(drop=True)


def _is_row_numbers(cells: list[str]) -> bool:
    return cells[:3] in (["0", "1", "2"], ["1", "2", "3"])


def _find_significant(statistics: pd.DataFrame, fdr: float) -> BoolArray:
    if "significant" in statistics:
        return statistics["significant"].to_numpy(bool)
    values = statistics.get("fdr", statistics.get("p_value"))
    if values is None:
        return np.ones(len(statistics), bool)
    if values.max() <= _MAX_FILTERED_P_VALUE:
        return values.notna().to_numpy()
    if "fdr" not in statistics:
        values = pd.Series(
            adjust_benjamini_hochberg(values.dropna().to_numpy()), values.dropna().index
        )
    return (values.reindex(statistics.index) <= fdr).to_numpy()


def _look_up(genes: pd.DataFrame, comparison: Comparison, values: FloatArray) -> FloatArray:
    """Return the value of each published gene; NaN if the comparison did not test it."""
    return pd.Series(values, comparison.rows, dtype=float).reindex(genes["row"]).to_numpy()


def _select_comparison(
    genes: pd.DataFrame, comparisons: Sequence[Comparison], levels: tuple[str, str] | None
) -> tuple[Comparison, int]:
    """Return the comparison, and its column of effects, that the published one corresponds to."""
    calls = genes[genes["published_significant"]]

    def score_effect(candidate: tuple[Comparison, int]) -> tuple[bool, float, float]:
        comparison, effect = candidate
        log2fc = _look_up(calls, comparison, comparison.effects[:, effect])
        correlation, _ = _fit_line(calls["published_log2fc"].to_numpy(), log2fc)
        is_significant = _look_up(calls, comparison, comparison.fdr) <= comparison.fdr_threshold
        has_same_levels = {comparison.conditions[effect], comparison.versus} == set(levels or ())
        return has_same_levels, abs(correlation or 0), np.nansum(np.abs(log2fc[is_significant]))

    candidates = [(item, effect) for item in comparisons for effect in range(len(item.conditions))]
    return max(candidates, key=score_effect)


def _fit_line(published: FloatArray, estimated: FloatArray) -> tuple[float | None, float | None]:
    """Return the correlation and the slope of `estimated` on `published`, over the finite pairs."""
    # Cuffdiff writes the largest float for an infinite fold change.
    is_finite = (np.abs(published) < 1e3) & np.isfinite(estimated)
    x, y = published[is_finite], estimated[is_finite]
    if len(x) < 3 or not x.std() or not y.std():
        return None, None
    correlation = float(np.corrcoef(x, y)[0, 1])
    return correlation, correlation * float(y.std() / x.std())


def _is_overlap_significant(count: int, total: int, probability: float) -> bool:
    """A one-sided binomial test."""
    return count > 0 and special.bdtrc(count - 1, total, probability) <= _MAX_OVERLAP_P_VALUE


def _compare_genes(
    genes: pd.DataFrame, source: PublishedComparison, comparison: Comparison, effect: int
) -> tuple[pd.DataFrame, Reproduction]:
    levels = comparison.conditions[effect], comparison.versus
    label = "{} vs {}".format(*levels) if comparison.is_joint else comparison.label
    log2fc = _look_up(genes, comparison, comparison.effects[:, effect])
    fdr = _look_up(genes, comparison, comparison.fdr)
    published_log2fc = genes["published_log2fc"].to_numpy()
    is_call, is_significant = (
        genes["published_significant"].to_numpy(),
        fdr <= comparison.fdr_threshold,
    )

    signs = np.nan_to_num(np.sign(published_log2fc) * np.sign(log2fc))
    signed_count, opposite_count = int(np.sum(signs[is_call] != 0)), int(np.sum(signs[is_call] < 0))
    if set(source.levels or ()) == set(levels):
        is_reversed = source.levels != levels
    else:
        is_reversed = opposite_count >= 0.75 * signed_count and _is_overlap_significant(
            opposite_count, signed_count, 0.5
        )
    if is_reversed:
        published_log2fc, signs = -published_log2fc, -signs

    conditions = [genes["row"] < 0, np.isnan(fdr), signs < 0, ~is_significant]
    reasons = np.select(conditions, [OUTCOMES[index] for index in (1, 2, 4, 3)], "recovered")
    outcomes = np.where(is_call, reasons, np.where(is_significant, "significant only here", ""))
    keys = {"published": source.name, "method": comparison.method, "comparison": label}
    table = pd.DataFrame(
        {
            **keys,
            **genes[["published_gene", "gene", "symbol"]],
            "published_log2fc": published_log2fc,
            "published_fdr": genes["published_fdr"],
            "published_significant": is_call.astype(int),
            "log2fc": log2fc,
            "fdr": fdr,
            "outcome": outcomes,
        }
    )
    counts = {outcome: int(np.sum(outcomes == outcome)) for outcome in OUTCOMES}
    call_count = sum(counts.values())
    # A random gene is significant with this probability, and half of those in a given direction.
    p_value = float(comparison.is_significant.mean()) / (2 if signed_count else 1)
    correlation, slope = _fit_line(published_log2fc[is_call], log2fc[is_call])
    summary: Reproduction = {
        "published": source.name,
        "method": comparison.method,
        "comparison": label,
        "status": _select_status(counts, p_value),
        "is_reversed": bool(is_reversed),
        "published_count": call_count,
        "outcomes": counts,
        "recovered_fraction": counts["recovered"] / call_count if call_count else None,
        "expected_fraction": p_value,
        "sign_agreement": float(np.sum(signs[is_call] > 0) / signed_count)
        if signed_count
        else None,
        "log2fc_correlation": correlation,
        "log2fc_slope": slope,
        "message": "",
    }
    summary["message"] = _format_message(summary, comparison.title)
    return table, summary


def _select_status(counts: dict[str, int], p_value: float) -> str:
    matched_count = sum(counts.values()) - counts["not in the annotation"]
    if not _is_overlap_significant(counts["recovered"], matched_count, p_value):
        return "not reproduced"
    excess = (counts["recovered"] / matched_count - p_value) / (1 - p_value)
    if excess >= _MIN_REPRODUCED_FRACTION and matched_count >= counts["not in the annotation"]:
        return "reproduced"
    return "partly reproduced" if excess >= _MIN_PARTLY_REPRODUCED_FRACTION else "not reproduced"


def _format_message(summary: Reproduction, method_title: str) -> str:
    text = f"{summary['published']} is {summary['status']}"
    if not summary["published_count"]:
        return f"{text} by {method_title}: it has no significant gene at this study's FDR."
    text += (
        f": {method_title} ({summary['comparison']}) recovers {summary['outcomes']['recovered']:,} "
        f"of its {summary['published_count']:,} significant genes "
        f"({summary['recovered_fraction']:.0%}; {summary['expected_fraction']:.0%} by chance)."
    )
    if summary["is_reversed"]:
        text += " It was published the other way round, so its signs are reversed here."
    if (agreement := summary["sign_agreement"]) is not None:
        correlation = summary["log2fc_correlation"]
        detail = (
            "" if correlation is None else f", and log2 fold changes correlate at {correlation:.2f}"
        )
        text += f" The sign agrees for {agreement:.0%} of the tested genes{detail}."
    return text

"""The pairs of conditions that a pairwise method compares, and its result table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reads2de.core.arrays import FloatArray
from reads2de.stats.design import Design
from reads2de.stats.types import PairDiagnostics, TestOptions, TestResult


@dataclass(frozen=True)
class Comparison:
    """One pair's results, gene by gene."""

    mean: FloatArray
    log2fc: FloatArray
    dispersion: FloatArray
    p_value: FloatArray
    fdr: FloatArray
    diagnostics: PairDiagnostics


def list_pairs(design: Design, options: TestOptions) -> list[tuple[int, int]]:
    """Return (condition, versus) as indices into the design's levels."""
    index = design.levels.index
    listed = [(index(condition), index(versus)) for condition, versus in options.comparisons]
    return list(dict.fromkeys(listed)) or [(level, 0) for level in range(1, len(design.levels))]


def build_pair_result(
    design: Design, options: TestOptions, comparisons: Sequence[Comparison], notes: list[str]
) -> TestResult:
    """Build a row for each gene and pair."""
    gene_count = len(comparisons[0].mean)
    names = np.array(design.levels, dtype=object)[np.array(list_pairs(design, options))]
    columns = {
        "condition": np.repeat(names[:, 0], gene_count),
        "versus": np.repeat(names[:, 1], gene_count),
    }
    for column in ("mean", "log2fc", "dispersion", "p_value", "fdr"):
        columns[column] = np.concatenate(
            [getattr(comparison, column) for comparison in comparisons]
        )
    diagnostics: list[PairDiagnostics] = [
        {"condition": condition, "versus": versus, **comparison.diagnostics}
        for (condition, versus), comparison in zip(names, comparisons, strict=True)
    ]
    rows = np.tile(np.arange(gene_count), len(comparisons))
    return TestResult(rows, columns, {"comparisons": diagnostics, "notes": notes})

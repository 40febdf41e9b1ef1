"""sSeq as published by Yu, Huber and Vitek (2013). Each pair of conditions is analysed alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from reads2de.core.arrays import FloatArray, IntArray
from reads2de.core.citations import MethodsText, build_methods_text
from reads2de.stats.design import Design
from reads2de.stats.multiple_testing import adjust_benjamini_hochberg
from reads2de.stats.normalization import fit_size_factors
from reads2de.stats.pairs import Comparison, build_pair_result, list_pairs
from reads2de.stats.references import SSEQ
from reads2de.stats.types import Dispersions, Experiment, PairDiagnostics, TestOptions, TestResult
lazy from reads2de.stats.exact import compute_two_sided_p_values

title = "sSeq 2013"
settings = frozenset({"comparisons"})
gene_selection = "max-count"

_FLAT_SLOPE = -0.05
_FALLBACK_PERCENTILE = 95.5
_MIN_DISPERSION = 1e-8  # the test needs a finite size; this one is Poisson for all purposes
_CURVE_POINTS = 100
_PRIOR_COUNT = 0.125  # keeps a fold change finite when one side has no read


@dataclass(frozen=True)
class Shrinkage:
    """Hansen's estimator, which depends on the moment estimates through these three only."""

    gene_count: int
    mean: float
    sum_of_squares: float  # about the mean

    @classmethod
    def from_moments(cls, moments: FloatArray) -> Shrinkage:
        return cls(len(moments), moments.mean(), ((moments - moments.mean()) ** 2).sum())

    def compute_distance(self, target: FloatArray) -> FloatArray:
        return self.sum_of_squares + self.gene_count * (target - self.mean) ** 2

    def compute_weight(self, target: FloatArray) -> FloatArray:
        if self.gene_count < 3 or not self.sum_of_squares:
            return np.zeros_like(target)
        return (
            (self.gene_count - 2)
            / (self.gene_count - 1)
            * self.sum_of_squares
            / self.compute_distance(target)
        )

    def compute_asd(self, target: FloatArray) -> FloatArray:
        """Return the average squared difference between shrunk and moment estimates."""
        return self.compute_weight(target) ** 2 * self.compute_distance(target) / self.gene_count

    def find_flat_target(self) -> float | None:
        """Find where the curve flattens past its steepest descent; None if it is never steep."""
        # At t standard deviations above the mean, the slope is -steepness * t / (1 + t^2)^2.
        deviation = np.sqrt(self.sum_of_squares / self.gene_count)
        steepness = 2 * deviation * self.compute_weight(np.array(self.mean)) ** 2
        roots = np.roots([1, 0, 2, steepness / _FLAT_SLOPE, 1])
        crossings = roots.real[(np.abs(roots.imag) < 1e-9) & (roots.real > 0)]
        return float(self.mean + deviation * crossings.max()) if len(crossings) else None


def describe_method(design: Design, settings: Mapping[str, Any]) -> MethodsText:
    return build_methods_text(
        t"sSeq was run as published ({SSEQ}), with its own median-of-ratios size factors."
    )


def validate_design(design: Design) -> str | None:
    return None


def estimate_dispersions(experiment: Experiment, options: TestOptions) -> Dispersions:
    """Each array has a row for each pair. A sample outside the pair has a size factor of 0."""
    design = experiment.design
    rows = [_estimate_pair(experiment.counts, design, pair) for pair in list_pairs(design, options)]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _estimate_pair(counts: IntArray, design: Design, pair: tuple[int, int]) -> Dispersions:
    members = np.isin(design.condition, pair)
    factors = np.zeros(len(members))
    names = [f"no. {position + 1}" for position in np.flatnonzero(members)]
    factors[members] = fit_size_factors(counts[:, members], "median-of-ratios", names)
    normalized = counts[:, members] / factors[members]
    mean, inverse_size = normalized.mean(axis=1), np.mean(1 / factors[members])
    has_reads = mean > 0  # a gene may have all its reads in other conditions
    moments = np.zeros(len(mean))
    excess = normalized.var(axis=1, ddof=1)[has_reads] / inverse_size - mean[has_reads]
    moments[has_reads] = np.maximum(excess / mean[has_reads] ** 2, 0)
    shrinkage = Shrinkage.from_moments(moments[has_reads])
    target = np.array(
        shrinkage.find_flat_target() or np.percentile(moments[has_reads], _FALLBACK_PERCENTILE)
    )
    weight = shrinkage.compute_weight(target)
    return {
        "size_factors": factors,
        "mean": mean,
        "moment": moments,
        "shrunk": (1 - weight) * moments + weight * target,
        "target": target,
        "shrinkage": weight,
    }


def run_test(experiment: Experiment, dispersions: Dispersions, options: TestOptions) -> TestResult:
    design = experiment.design
    comparisons = [
        _test_pair(experiment, pair, {name: rows[i] for name, rows in dispersions.items()})
        for i, pair in enumerate(list_pairs(design, options))
    ]
    notes = [
        "As published, sseq-2013 uses its own median-of-ratios size factors over the samples "
        "compared, whatever the normalization setting says."
    ]
    if design.terms:
        notes.append(f"sseq-2013 does not adjust for {', '.join(design.terms)}; sseq does.")
    return build_pair_result(design, options, comparisons, notes)


def _test_pair(experiment: Experiment, pair: tuple[int, int], estimates: Dispersions) -> Comparison:
    sides = [experiment.design.condition == level for level in pair]
    first, second = (experiment.counts[:, side].sum(axis=1, dtype=float) for side in sides)
    depth, other_depth = (estimates["size_factors"][side].sum() for side in sides)
    dispersion = np.maximum(estimates["shrunk"], _MIN_DISPERSION)
    p_values = compute_two_sided_p_values(
        first, first + second, depth / dispersion, other_depth / dispersion
    )
    targets = np.linspace(0, 2 * estimates["target"], _CURVE_POINTS)
    curve = Shrinkage.from_moments(estimates["moment"][estimates["mean"] > 0]).compute_asd(targets)
    diagnostics: PairDiagnostics = {
        "target": float(estimates["target"]),
        "shrinkage": float(estimates["shrinkage"]),
        "curve": {"target": targets.tolist(), "asd": curve.tolist()},
    }
    change = np.log2((first / depth + _PRIOR_COUNT) / (second / other_depth + _PRIOR_COUNT))
    fdr = adjust_benjamini_hochberg(p_values)
    return Comparison(estimates["mean"], change, estimates["shrunk"], p_values, fdr, diagnostics)

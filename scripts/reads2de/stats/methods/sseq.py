"""The revised sSeq: an exact test of two sums, at the variances that multide also estimates."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from reads2de.core.citations import MethodsText, build_methods_text
from reads2de.stats.design import Design
from reads2de.stats.multiple_testing import combine_p_values
from reads2de.stats.pairs import Comparison, build_pair_result, list_pairs
from reads2de.stats.references import SSEQ, describe_adjustment, describe_default_test
from reads2de.stats.types import Dispersions, Experiment, PairDiagnostics, TestOptions, TestResult
lazy from reads2de.stats.exact_contrast import ExactContrast
lazy from reads2de.stats.inference import fit_model, fit_trend

title = "sSeq"
settings = frozenset(
    {"normalization", "dispersion", "comparisons", "latent_factors", "within_lane_normalization"}
)
gene_selection = "expressed"


def describe_method(design: Design, settings: Mapping[str, Any]) -> MethodsText:
    return build_methods_text(
        t"""Pairs of conditions were compared with reads2de's revision of sSeq ({SSEQ}), a
        conditional negative binomial test{describe_adjustment(design.terms)}.
        {describe_default_test(design, settings)}"""
    )


def validate_design(design: Design) -> str | None:
    if design.is_mixed:
        return "it needs independent samples or subjects as blocks; de/contrasts.tsv has the pairs"
    return None


def estimate_dispersions(experiment: Experiment, options: TestOptions) -> Dispersions:
    return {"trend": fit_trend(experiment, options.dispersion)}


def run_test(experiment: Experiment, dispersions: Dispersions, options: TestOptions) -> TestResult:
    design = experiment.design
    fit = fit_model(experiment, dispersions["trend"], options)
    comparisons = []
    for pair in list_pairs(design, options):
        sides = design.condition == np.array(pair)[:, None]
        result = fit.test_contrast(
            design.get_pair_contrast(*(design.levels[level] for level in pair)),
            partial(ExactContrast, sides=sides),
        )
        members = sides.any(axis=0)
        diagnostics: PairDiagnostics = {
            "target": float(np.median(fit.dispersions)),
            "shrinkage": float(np.median(1 - np.minimum(design.residual_df / result.df, 1))),
        }
        comparisons.append(
            Comparison(
                (experiment.counts[:, members] / experiment.size_factors[members]).mean(axis=1),
                result.estimates[:, 0] / np.log(2),
                fit.dispersions,
                result.p_values,
                fit.adjust_p_values(result.p_values),
                diagnostics | result.diagnostics,
            )
        )
    table = build_pair_result(design, options, comparisons, _list_notes(design))
    combined = combine_p_values(np.array([comparison.p_value for comparison in comparisons]))
    table.columns["gene_fdr"] = fit.adjust_p_values(combined)[table.genes]
    return table


def _list_notes(design: Design) -> list[str]:
    if not design.residual_df:
        return [
            "No sample is left to measure the variation within a condition, so sseq takes the "
            "typical gene's difference between conditions as the noise. Its calls are the genes "
            "that differ most between these samples: confirm them with replicates."
        ]
    single = [level for level, n in zip(design.levels, design.replicates, strict=True) if n == 1]
    if not single:
        return []
    return [
        f"There is only one sample of {', '.join(single)}. sseq takes its variation to be that of "
        "the other conditions, and cannot distinguish an outlier in it from a change."
    ]

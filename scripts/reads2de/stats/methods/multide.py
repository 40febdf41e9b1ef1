"""The revised multiDE: a moderated test of any difference, which uses the genes' shared pattern."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from reads2de.core.citations import MethodsText, build_methods_text
from reads2de.stats.design import Design
from reads2de.stats.pattern_table import build_result_columns, scale_pattern
from reads2de.stats.references import MULTIDE, describe_adjustment, describe_default_test
from reads2de.stats.types import Diagnostics, Dispersions, Experiment, TestOptions, TestResult
lazy from reads2de.stats.inference import fit_trend
lazy from reads2de.stats.mixed_model import fit_design

title = "multiDE"
settings = frozenset({"normalization", "dispersion", "latent_factors", "within_lane_normalization"})
gene_selection = "expressed"


def describe_method(design: Design, settings: Mapping[str, Any]) -> MethodsText:
    if design.is_mixed:
        return build_methods_text(
            t"""Genes were tested for any difference among the conditions in a linear mixed model
            of log counts{describe_adjustment(design.terms)}, with a correlation within subjects as
            in multiDE ({MULTIDE})."""
        )
    test = t"with reads2de's revision of multiDE ({MULTIDE}), which for two conditions is "
    if len(design.levels) > 2:
        test = t"""for any difference among the conditions with reads2de's revision of multiDE
            ({MULTIDE}), which gains power from the pattern of change that genes share, in """
    return build_methods_text(
        t"Genes were tested "
        + test
        + t"""a negative binomial generalized linear model{describe_adjustment(design.terms)}.
        {describe_default_test(design, settings)}"""
    )


def validate_design(design: Design) -> str | None:
    if design.replicates.max() < 2:
        return "it needs replicates, and each condition has one sample"
    if design.residual_df < 1:
        return (
            f"it needs more replicates: after adjusting for {', '.join(design.terms)}, "
            "no sample is left to estimate the variance from"
        )
    return None


def estimate_dispersions(experiment: Experiment, options: TestOptions) -> Dispersions:
    return {"trend": fit_trend(experiment, options.dispersion)}


def run_test(experiment: Experiment, dispersions: Dispersions, options: TestOptions) -> TestResult:
    design = experiment.design
    fit = fit_design(experiment, dispersions["trend"], options)
    result = fit.test_contrast(np.eye(len(design.levels) - 1))
    columns = build_result_columns(
        experiment,
        result.p_values,
        fit.adjust_p_values(result.p_values),
        fit.dispersions,
        result.estimates,
        result.standard_errors,
    )
    u = scale_pattern(np.append(0, result.pattern), design)
    loadings = design.contrasts.T @ design.contrasts @ (u[1:] - u[0])
    columns["v"] = result.estimates @ loadings / (loadings @ (u[1:] - u[0]))
    columns["wild_count"] = result.is_outlier.astype(np.int64)
    diagnostics: Diagnostics = {"u": dict(zip(design.levels, u.tolist(), strict=True))}
    return TestResult(np.arange(len(experiment.counts)), columns, diagnostics | result.diagnostics)

"""The R package edgeR: its quasi-likelihood pipeline, with its own filter and normalization."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from reads2de.core.citations import MethodsText, build_methods_text
from reads2de.stats.design import Design
from reads2de.stats.methods import bioconductor
from reads2de.stats.references import EDGER, QUASI_LIKELIHOOD
from reads2de.stats.types import Dispersions, Experiment, TestOptions, TestResult

title = "edgeR"
settings = frozenset({"comparisons"})
gene_selection = "all"
environment = bioconductor.ENVIRONMENT

check_installation = partial(bioconductor.check_package, title)
validate_design = bioconductor.validate_design
estimate_dispersions = bioconductor.estimate_dispersions


def describe_method(design: Design, settings: Mapping[str, Any]) -> MethodsText:
    return build_methods_text(
        t"""The R package edgeR ({EDGER}) was run on the raw counts with the model
        {design.contrast_design.format_model()} and default settings: filterByExpr, TMM
        normalization, quasi-likelihood F-tests ({QUASI_LIKELIHOOD}) and Benjamini-Hochberg
        adjustment."""
    )


def run_test(experiment: Experiment, dispersions: Dispersions, options: TestOptions) -> TestResult:
    return bioconductor.run_package(title, experiment, options)

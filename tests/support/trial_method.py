"""A minimal test method: Student's t-test of log counts, the second condition against the first."""

import numpy as np
from scipy import stats

from reads2de.core.citations import Reference, build_methods_text
from reads2de.stats.multiple_testing import adjust_benjamini_hochberg
from reads2de.stats.types import TestResult

title = "Log t-test"
settings = frozenset()
gene_selection = "expressed"

_STUDENT = Reference(
    "Student 1908", "Student (1908). The probable error of a mean. Biometrika 6:1."
)


def describe_method(design, settings):
    return build_methods_text(t"Log counts were compared with the t-test ({_STUDENT}).")


def validate_design(design):
    return None if len(design.levels) == 2 else "it needs two conditions"


def estimate_dispersions(experiment, options):
    return {}


def run_test(experiment, dispersions, options):
    design = experiment.design
    expression = np.log2(experiment.counts / experiment.size_factors + 1)
    control, treated = (expression[:, design.condition == level] for level in (0, 1))
    p_values = stats.ttest_ind(treated, control, axis=1).pvalue
    columns = {
        "mean": experiment.normalized_means,
        f"log2fc_{design.levels[1]}": treated.mean(axis=1) - control.mean(axis=1),
        "p_value": p_values,
        "fdr": adjust_benjamini_hochberg(p_values),
    }
    return TestResult(np.arange(len(expression)), columns)

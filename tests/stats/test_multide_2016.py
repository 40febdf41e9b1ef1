"""Against multiDE 1.0, edgeR 3.40.2 and DESeq2 1.38.3."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from reads2de.stats import dispersion
from reads2de.stats.design import make_design
from reads2de.stats.glm import Model
from reads2de.stats.methods import multide_2016
from reads2de.stats.normalization import NORMALIZATIONS, fit_size_factors
from reads2de.stats.types import Experiment, TestOptions
from support.statistics import draw_counts, read_public, read_public_experiment

PACKAGE = {"psoriasis": ([1, -4.202, 3.202], 918, 39), "embryo": ([1, 0.943, -1.943], 3393, 961)}


def read_reference(public_data, study):
    return read_public(public_data, study, "expected_multide.tsv.gz")


@pytest.mark.parametrize("study", PACKAGE)
def test_fit_size_factors_matches_the_packages(public_data, study):
    counts = read_public_experiment(public_data, study, "total").counts
    expected = read_public(public_data, study, "expected_size_factors.tsv")
    depths = expected["edger_tmm_norm_factor"] * counts.sum(axis=0)
    expected["tmm"] = depths / np.exp(np.log(depths).mean())
    for name in NORMALIZATIONS:
        actual = fit_size_factors(counts, name, expected["sample"])
        assert_allclose(actual, expected[name.replace("-", "_")], rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("study", PACKAGE)
def test_run_test_reproduces_the_published_analysis(public_data, study):
    experiment = read_public_experiment(public_data, study, "median")
    expected, (u, nominal, bonferroni) = read_reference(public_data, study), PACKAGE[study]
    fitted = multide_2016.estimate_dispersions(experiment, TestOptions())
    assert np.median(abs(fitted["dispersion"] / expected["dispersion_edger"] - 1)) < 0.01

    result = multide_2016.run_test(experiment, fitted, TestOptions())
    p = result.columns["p_value"]
    assert_allclose(list(result.diagnostics["u"].values()), u, atol=0.01)
    assert_allclose([sum(p < 0.05), sum(p < 0.05 / len(p))], [nominal, bonferroni], rtol=0.01)
    if study == "psoriasis":
        assert_allclose(result.diagnostics["rho"], [0.515, 0.547, 0.456], atol=0.001)

    with_reference = fitted | {"dispersion": expected["dispersion_edger"].to_numpy()}
    columns = multide_2016.run_test(experiment, with_reference, TestOptions()).columns
    assert np.quantile(abs(columns["p_value"] / expected["p_value"] - 1), 0.99) < 5e-4
    for name in ("log2fc", "se"):
        actual = columns[f"{name}_{experiment.design.levels[2]}"]
        assert_allclose(actual, expected[f"{name}_3"], rtol=1e-3, atol=1e-5)


def test_deseq2_dispersions_match_without_subjects(public_data):
    experiment = read_public_experiment(public_data, "embryo", "median")
    actual = multide_2016.estimate_dispersions(experiment, TestOptions("deseq2"))["dispersion"]
    assert (
        np.median(abs(actual / read_reference(public_data, "embryo")["dispersion_deseq2"] - 1))
        < 0.03
    )


@pytest.mark.slow
def test_deseq2_dispersions_match_with_subjects_removed_but_the_test_keeps_them(public_data):
    experiment = read_public_experiment(public_data, "psoriasis", "median")
    counts = np.rint(experiment.counts / experiment.size_factors).astype(int)
    factors, model = (
        fit_size_factors(counts, "median-of-ratios", [""] * 24),
        Model.from_design(experiment.design),
    )
    profile = dispersion.compute_profile_likelihood(counts, factors, model)
    actual = dispersion.estimate_deseq2_dispersions(
        profile, (counts / factors).mean(1), model.residual_df
    )
    expected = read_reference(public_data, "psoriasis")["dispersion_deseq2"]
    assert np.median(abs(actual / expected - 1)) < 0.03
    with_subjects = multide_2016.estimate_dispersions(experiment, TestOptions("deseq2"))[
        "dispersion"
    ]
    assert np.median(with_subjects / actual) > 1.5


def test_run_test_estimates_the_pattern_from_the_top_genes():
    means = np.full((3000, 9), 200.0)
    means[:10] *= np.exp(np.outer([1, -1] * 5, np.repeat([1, 0.5, -1.5], 3)))
    design = make_design({"condition": list("aaabbbccc")}, "a")
    experiment = Experiment(draw_counts(means), np.ones(9), design)
    fitted = multide_2016.estimate_dispersions(experiment, TestOptions())
    u = multide_2016.run_test(experiment, fitted, TestOptions(pattern_genes=10)).diagnostics["u"]
    assert_allclose(list(u.values()), [1, 0.5, -1.5], atol=0.15)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"condition": "aaab"}, "'b' has one"),
        ({"condition": "aabb", "batch": "xyxy"}, "cannot adjust for batch"),
        ({"condition": "aabb", "subject": "1213"}, "exactly once"),
    ],
)
def test_validate_design_rejects_designs_outside_the_paper(columns, message):
    assert message in multide_2016.validate_design(make_design(columns, "a"))

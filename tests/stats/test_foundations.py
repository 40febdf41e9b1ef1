"""The design, the filter, size factors, the false discovery rate and the model fits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from reads2de.core.errors import InputError
from reads2de.stats.design import make_design
from reads2de.stats.distributions import compute_chi2_quantile, compute_chi2_tail
from reads2de.stats.filtering import apply_max_count_filter, select_expressed_genes
from reads2de.stats.glm import Counts, Model, WeightedModel, fit_means
from reads2de.stats.multiple_testing import adjust_benjamini_hochberg, adjust_p_values
from reads2de.stats.normalization import fit_size_factors, resolve_normalization
from support.statistics import draw_counts


def test_make_design_reports_all_errors_at_once():
    columns = {"sample": "wxyz", "condition": "aaaa", "age": ["1", "NA", "3", "4"]}
    with pytest.raises(InputError) as raised:
        make_design(columns | {"batch": ["p", "", "p", "q"]}, "b", ["age", "sex"])
    for message in (
        "'b' is not a condition",
        "only condition",
        "'NA' for sample 'x'",
        "'sex'",
        "empty",
    ):
        assert message in str(raised.value)


def test_make_design_names_only_the_confounded_column():
    columns = {"condition": "aaabbb", "batch": "xyzxyz", "dose": "111222"}
    with pytest.raises(InputError, match="confounded with 'dose':"):
        make_design(columns, "a", ["dose"])


def test_make_design_drops_terms_nested_in_subjects():
    columns = {"condition": "bbbaaa", "subject": "123123", "batch": "xxyxxy", "age": "579579"}
    design = make_design(columns, "a", ["age"])
    assert (design.levels, design.residual_df) == (("a", "b"), 2)


def test_apply_max_count_filter_requires_a_large_count_in_every_condition():
    counts = np.array([[51, 0, 0, 51], [51, 51, 50, 50], [50, 50, 50, 50], [0, 0, 0, 0]])
    design = make_design({"condition": "aabb"}, "a")
    assert apply_max_count_filter(counts, design, 50).tolist() == [1, 0, 0, 0]
    assert apply_max_count_filter(counts, design, -1).tolist() == [1, 1, 1, 0]


def test_select_expressed_genes_allows_for_depth():
    counts = np.array([[1000, 1000, 1000, 0], [3, 3, 3, 0], [8, 0, 0, 0]])
    assert select_expressed_genes(counts).tolist() == [1, 1, 0]
    with pytest.raises(InputError, match="No gene is expressed"):
        select_expressed_genes(np.ones((5, 4), dtype=int))


@pytest.mark.parametrize("df", [1, 2, 5, 12])
def test_chi2_functions_agree_with_scipy(df):
    squares = np.geomspace(0.3 * df, 1000, 50)
    assert_allclose(compute_chi2_tail(df, squares), stats.chi2.sf(squares, df))
    assert_allclose(compute_chi2_quantile(df, stats.chi2.sf(squares, df)), squares, rtol=2e-3)


def test_adjust_p_values_gains_from_abundance_and_holds_the_fdr():
    rng = np.random.default_rng(0)
    abundances = rng.lognormal(3, 2, 20_000)
    changed = (abundances > 200) & (rng.random(20_000) < 0.5)
    p_values = stats.norm.sf(rng.normal(2.5 * changed))
    called = adjust_p_values(p_values, abundances, np.ones(20_000)) <= 0.05
    assert called.sum() > 1.5 * sum(adjust_benjamini_hochberg(p_values) <= 0.05)
    assert np.mean(~changed[called]) < 0.06


def test_fit_size_factors_names_an_empty_sample():
    with pytest.raises(InputError, match="'second'"):
        fit_size_factors(np.array([[5, 0], [9, 0]]), "tmm", ["first", "second"])


def test_fit_size_factors_warns_of_the_fallback_to_tmm(caplog):
    counts = (1 - np.eye(4, dtype=int)) * [10, 20, 30, 40]
    actual = fit_size_factors(counts, "median-of-ratios", "wxyz")
    assert_allclose(actual / actual[0], [1, 2, 3, 4])
    assert resolve_normalization(counts, "median-of-ratios") == "tmm"
    assert "TMM" in caplog.text


@given(st.lists(st.floats(0, 1), min_size=1))
def test_benjamini_hochberg_agrees_with_scipy(p):
    assert_allclose(
        adjust_benjamini_hochberg(np.array(p)), stats.false_discovery_control(p), atol=1e-300
    )


def test_fit_means_with_absorbed_subjects_equals_the_dense_fit():
    columns = {"condition": "abcabcabcab", "subject": "11122233344", "age": "31415926535"}
    design = make_design(columns, "a", ["age"])
    table = draw_counts(np.full((50, 11), 20.0), dispersion=0.5)
    counts, model = (
        Counts.from_table(table, np.linspace(0.5, 2, 11), np.full(50, 0.3)),
        Model.from_design(design),
    )
    means = fit_means(model, counts)
    dense = np.hstack([np.eye(4)[design.subject], model.columns])
    assert_allclose(dense.T @ ((counts.values - means) / (1 + 0.3 * means)), 0, atol=1e-4)
    weights = counts.compute_weights(means)
    scaled = dense * np.sqrt(weights[:, :1])
    weighted = WeightedModel(model, weights)
    assert_allclose(weighted.compute_leverages()[:, 0], np.diag(scaled @ np.linalg.pinv(scaled)))
    assert_allclose(weighted.compute_log_determinant()[0], np.linalg.slogdet(scaled.T @ scaled)[1])

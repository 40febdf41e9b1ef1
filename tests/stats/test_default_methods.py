"""multide and sseq, and the inference that they share."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

from reads2de.core.errors import InputError
from reads2de.stats.design import make_design
from reads2de.stats.exact_contrast import ExactContrast
from reads2de.stats.glm import Counts, Model, fit_means
from reads2de.stats.inference import fit_model, fit_trend
from reads2de.stats.methods import multide, multide_2016, sseq, sseq_2013
from reads2de.stats.multiple_testing import adjust_benjamini_hochberg
from reads2de.stats.pattern import apply_shared_pattern, compute_leave_one_out_alignments
from reads2de.stats.types import Experiment, TestOptions
from support.statistics import make_true_log2fc, run_method, simulate_counts

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TRUE_LOG2FC = make_true_log2fc()
CHANGED = TRUE_LOG2FC != 0
DEFAULTS = pytest.mark.parametrize("method", [multide, sseq], ids=["multide", "sseq"])
DESIGNS = {
    "two replicates": ("aabb", {}),
    "unequal groups": ("aaaaaabb", {}),
    "one condition without replicates": ("aaaab", {}),
    "replicates in a third condition only": ("abcccc", {}),
    "three matched conditions": ("aaaabbbbcccc", {"subject": "wxyz" * 3}),
    "incomplete pairs": ("aaaabbbb", {"subject": "wxyzwxuv"}),
    "linked through a third condition": ("acacacbcbcbc", {"subject": "uuvvwwxxyyzz"}),
    "unbalanced batches": ("aaaaabbbbb", {"batch": "xxxxyxyyyy"}),
    "text covariate": ("aaaabbbb", {"subject": "wxyzwxyz", "site": "pppqpqqq"}),
    "numeric covariate": ("aaaaabbbbb", {"age": [20, 31, 35, 42, 50, 38, 47, 55, 61, 70]}),
}


def simulate_design(conditions, columns, **options):
    """Every column has a large effect on every gene."""
    rng, effects = np.random.default_rng(1), 0.0
    for cells in columns.values():
        is_text = isinstance(cells, str)
        terms = pd.get_dummies(list(cells)).to_numpy() if is_text else stats.zscore(cells)[:, None]
        effects = effects + rng.normal(0, 0.8, (2000, terms.shape[1])) @ terms.T
    return simulate_counts(conditions, other_effects=effects, **options)


def select_b_against_a(table):
    if "versus" in table:
        return table[table["condition"] == "b"]
    return table.rename(columns={"log2fc_b": "log2fc"})


@DEFAULTS
@pytest.mark.parametrize("name", DESIGNS)
def test_run_test_finds_and_measures_changes_at_the_nominal_fdr(name, method):
    conditions, columns = DESIGNS[name]
    counts, factors = simulate_design(conditions, columns, dispersion=0.03)
    table = select_b_against_a(run_method(method, counts, factors, conditions, **columns)[0])
    called = table["fdr"] <= 0.05
    assert called[CHANGED].mean() > 0.8
    assert called[~CHANGED].sum() / called.sum() < 0.09
    assert 0.025 < (table["p_value"][~CHANGED] < 0.05).mean() < 0.07
    assert abs(np.mean((table["log2fc"] * np.sign(TRUE_LOG2FC))[CHANGED]) - 2) < 0.1
    if method is multide:
        assert 0.85 < np.std((table["log2fc"] - TRUE_LOG2FC) / table["se_b"]) < 1.25


@DEFAULTS
@pytest.mark.parametrize(
    ("conditions", "columns"),
    [
        ("aacc", {"subject": "xyxy"}),
        ("acdefghijk" * 2, {}),
        ("aaaccc", {"dose": [1, 2, 4, 3, 5, 6]}),
    ],
)
def test_run_test_gives_valid_p_values_for_low_counts(conditions, columns, method):
    counts, factors = simulate_design(conditions, columns, dispersion=0.2, log_means=(-2, 6))
    counts, options = counts[counts.any(axis=1)], TestOptions(latent_factors=False)
    table, _ = run_method(method, counts, factors, conditions, options, **columns)
    assert 0.015 < np.mean(table["p_value"] < 0.05) < 0.062
    assert table.get("gene_fdr", table["fdr"]).min() > 0.05


@DEFAULTS
@pytest.mark.parametrize("columns", [{}, {"batch": "xyxyyxyxxy"}])
def test_run_test_removes_a_latent_factor_that_is_correlated_with_the_condition(columns, method):
    conditions = "aaaaabbbbb"
    loadings = np.random.default_rng(3).normal(0, 0.4, 2000)
    hidden = np.outer(loadings, [-3, -2, -1, 0, 1, -1, 0, 1, 2, 3])
    counts, factors = simulate_counts(conditions, dispersion=0.02, other_effects=hidden)
    results = [
        run_method(method, counts, factors, conditions, TestOptions(latent_factors=on), **columns)
        for on in (True, False)
    ]
    removed, kept = (select_b_against_a(table) for table, _ in results)
    called = removed["fdr"] <= 0.05
    assert called[CHANGED].mean() > 0.97 > 0.9 > (kept["fdr"] <= 0.05)[CHANGED].mean()
    assert called[~CHANGED].sum() / called.sum() < 0.09
    errors = [np.std(table["log2fc"] - TRUE_LOG2FC) for table in (removed, kept)]
    assert errors[0] < errors[1] / 3


def test_multide_finds_no_factor_in_independent_genes():
    _, diagnostics = run_method(multide, *simulate_counts("aaaabbbb"), "aaaabbbb")
    assert (diagnostics["latent_factors"], diagnostics["shared_noise"]) == (0, 1)


def test_multide_keeps_a_change_of_all_genes():
    changes = np.outer(np.random.default_rng(0).normal(0, 0.7, 2000), [0, 0, 1, 1])
    counts, factors = simulate_counts("aacc", dispersion=0.01, other_effects=changes)
    table, diagnostics = run_method(multide, counts, factors, "aacc")
    assert diagnostics["widespread"]
    assert (table["fdr"] <= 0.05).mean() > 0.7


def test_multide_estimates_the_pattern_and_finds_a_gene_off_it():
    conditions = "aaaabbbbcccc"
    counts, factors = simulate_counts(conditions)
    counts[-1, 8:] *= 30
    table, diagnostics = run_method(multide, counts, factors, conditions)
    u = diagnostics["u"]
    assert abs(u["c"] - u["a"]) < 0.1 * abs(u["b"] - u["a"])
    assert_allclose(
        (table["v"] * (u["b"] - u["a"]) / np.log(2))[CHANGED], TRUE_LOG2FC[CHANGED], atol=1
    )
    assert table["fdr"].iloc[-1] < 0.001
    assert_allclose(table[["log2fc_b", "log2fc_c"]].iloc[-1], [0, np.log2(30)], atol=1)


def test_apply_shared_pattern_adds_power_and_keeps_null_genes_uniform():
    rng = np.random.default_rng(0)
    effects = rng.normal(size=(20_000, 4))
    effects[:2000, 0] += rng.normal(0, 2.5, 2000)
    lengths = np.linalg.norm(effects, axis=1)
    before = special.chdtrc(4, lengths**2)
    after = apply_shared_pattern(before, effects / lengths[:, None]).p_values
    levels = [0.01, 0.1, 0.5]
    assert_allclose([np.mean(after[2000:] < level) for level in levels], levels, rtol=0.15)
    counts = [sum(adjust_benjamini_hochberg(p_values) < 0.05) for p_values in (before, after)]
    assert counts[1] > 1.25 * counts[0]


def test_compute_leave_one_out_alignments_equals_refitting():
    weighted = np.random.default_rng(0).normal(size=(25, 11))
    directions = weighted / np.linalg.norm(weighted, axis=1, keepdims=True)
    eigenvalues, axes = np.linalg.eigh(weighted.T @ weighted)
    alignments = compute_leave_one_out_alignments(directions @ axes, weighted @ axes, eigenvalues)
    patterns = [np.linalg.svd(np.delete(weighted, gene, axis=0)).Vh[0] for gene in range(25)]
    assert_allclose(alignments, (directions * patterns).sum(axis=1) ** 2, atol=1e-7)


@pytest.mark.parametrize("method", [multide, sseq, multide_2016, sseq_2013])
@pytest.mark.parametrize(
    ("conditions", "columns"),
    [("aaabbbccc", {}), ("aaabbb", {"subject": "xyzxyz"}), ("aabb", {"subject": "xyxy"})],
)
def test_run_test_ignores_the_order_of_genes_and_samples(conditions, columns, method):
    rng = np.random.default_rng(2)
    hidden = rng.normal(0, 0.2, (3000, 2)) @ rng.normal(size=(2, len(conditions)))
    counts, factors = simulate_counts(conditions, 0, 3000, 0.1, hidden, log_means=(2, 8))
    counts[::50, 0] *= 40
    genes, samples = rng.permutation(len(counts)), rng.permutation(len(conditions))
    shuffled_columns = {name: [cells[i] for i in samples] for name, cells in columns.items()}
    labels = [conditions[i] for i in samples]
    table, shuffled = (
        select_b_against_a(run_method(method, *arguments, **sheet)[0])
        for arguments, sheet in (
            ((counts, factors, conditions), columns),
            ((counts[genes][:, samples], factors[samples], labels), shuffled_columns),
        )
    )
    names = ["p_value", "fdr", "log2fc"]
    assert_allclose(shuffled[names], table[names].iloc[genes], rtol=1e-5)


def test_test_contrast_depends_only_on_the_row_space():
    hidden = np.outer(np.random.default_rng(0).normal(0, 0.2, 2000), np.arange(12) % 5)
    counts, factors = simulate_counts("aaabbbcccddd", other_effects=hidden)
    experiment = Experiment(counts, factors, make_design({"condition": "aaabbbcccddd"}, "a"))
    fit = fit_model(experiment, fit_trend(experiment, "edger"), TestOptions())
    matrix, recoding = np.array([[1.0, 0, 0], [0, 1, -1]]), np.array([[2.0, 1], [-1, 3]])
    first, second = fit.test_contrast(matrix), fit.test_contrast(recoding @ matrix)
    assert_allclose(second.p_values, first.p_values, rtol=1e-6)
    assert_allclose(second.estimates, first.estimates @ recoding.T, atol=1e-8)


@DEFAULTS
@pytest.mark.parametrize(
    ("conditions", "columns"),
    [
        ("aabb", {}),
        ("aabbcc", {}),
        ("a" * 12 + "b" * 12, {}),
        ("aabb", {"subject": "xyxy"}),
        ("aaaabbbb", {"subject": "wxyzwxyz"}),
    ],
)
def test_run_test_makes_no_discovery_from_one_outlier(conditions, columns, method):
    # A large change in another condition must not mask the outlier in a pairwise test.
    is_other = [label == "c" and method is sseq for label in conditions]
    other_effects = np.outer(np.linspace(0, 3, 2000), is_other)
    counts, factors = simulate_counts(conditions, dispersion=0.02, other_effects=other_effects)
    genes = np.arange(1976, 2000)
    counts[genes] = np.rint(np.exp(6 + other_effects[genes]) * factors)
    counts[genes, genes % len(conditions)] *= np.repeat([0, 30, 100_000], 8)
    table = select_b_against_a(run_method(method, counts, factors, conditions, **columns)[0])
    assert table["p_value"][genes].min() > 0.05
    if method is multide:
        assert (table["log2fc"][genes].abs() * table["wild_count"][genes]).max() < 0.5
    assert (table["fdr"][CHANGED] <= 0.05).mean() > 0.8


@pytest.mark.parametrize("method", [multide, sseq, multide_2016, sseq_2013])
@settings(max_examples=25)
@given(seed=st.integers(0, 10_000), size=st.integers(2, 9), genes=st.sampled_from([1, 3, 40, 250]))
def test_run_test_gives_finite_results_for_any_counts_and_design(method, seed, size, genes):
    rng = np.random.default_rng(seed)
    conditions = ["a", "b", *rng.choice(list("abc"), size - 2)]
    if method is multide_2016:
        conditions, size = conditions * 2, 2 * size
    choices = {"batch": rng.integers(3, size=size), "dose": rng.normal(size=size)}
    columns = {name: cells for name, cells in choices.items() if rng.random() < 0.3}
    means = np.exp(rng.uniform(-2, 15, (genes, 1)) + rng.normal(0, 2, (genes, size)))
    counts = rng.poisson(means) * (rng.random(means.shape) < 0.8)
    counts[0] += 1
    try:
        design = make_design({"condition": conditions, **columns}, "a", [*columns])
    except InputError:
        design = None
    assume(design and not method.validate_design(design))
    table, diagnostics = run_method(
        method, counts[counts.any(axis=1)], np.ones(size), conditions, **columns
    )
    assert np.isfinite(table.select_dtypes("number")).all(axis=None)
    assert table["p_value"].between(0, 1).all()
    json.dumps(diagnostics, allow_nan=False)


def test_multide_requires_replicates():
    assert "replicates" in multide.validate_design(make_design({"condition": "abc"}, "a"))
    assert multide.validate_design(make_design({"condition": "aab"}, "a")) is None


def test_sseq_runs_without_replicates_and_adds_a_note():
    table, diagnostics = run_method(sseq, *simulate_counts("ab", dispersion=0.01), "ab")
    called = table["fdr"] <= 0.05
    assert called[CHANGED].mean() > 0.8
    assert called[~CHANGED].sum() / called.sum() < 0.05
    assert diagnostics["comparisons"][0]["shrinkage"] == 1
    assert "confirm them with replicates" in diagnostics["notes"][0]


def test_exact_contrast_is_the_exact_test_of_the_sums_at_equal_depths():
    design = make_design({"condition": "aaabb"}, "a")
    counts = Counts.from_table(np.array([[90, 120, 105, 160, 210]]), np.ones(5), np.array([0.1]))
    functionals, sides = np.linalg.pinv(design.contrasts).T, design.condition == [[1], [0]]
    contrast = ExactContrast(Model.from_design(design), functionals, sides)
    null_means = fit_means(contrast.null_model, counts)
    score = contrast.compute_scores(np.ones(1), counts, null_means, null_means).item()
    expected = stats.betabinom(685, 2 / 0.1, 3 / 0.1)
    assert stats.norm.sf(abs(score)) == pytest.approx(
        expected.sf(370) + expected.pmf(370) / 2, rel=1e-4
    )


@pytest.mark.parametrize("method", [sseq, sseq_2013])
def test_sseq_tests_a_total_of_50_million_like_any_other(method):
    counts, factors = simulate_counts("aaabbb", gene_count=500)
    counts[:2] = np.rint(np.outer([3e6, 3e4], factors * [1, 1.1, 0.9, 4, 4.4, 3.6]))
    p_values = run_method(method, counts, factors, "aaabbb")[0]["p_value"]
    assert 0.5 < p_values[0] / p_values[1] < 2
    assert p_values[0] < 0.05


@pytest.mark.parametrize("method", [sseq, sseq_2013])
def test_sseq_compares_listed_pairs_in_their_direction(method):
    pairs = (("b", "c"), ("c", "b"))
    options = TestOptions(comparisons=pairs)
    table, diagnostics = run_method(method, *simulate_counts("aabbcc"), "aabbcc", options)
    assert [(pair["condition"], pair["versus"]) for pair in diagnostics["comparisons"]] == [*pairs]
    forward, backward = (table[table["condition"] == level] for level in "bc")
    assert (np.sign(forward["log2fc"]) == np.sign(TRUE_LOG2FC))[CHANGED].all()
    assert_allclose(forward["log2fc"], -backward["log2fc"], atol=1e-9)
    assert_allclose(forward["p_value"], backward["p_value"], rtol=1e-6)

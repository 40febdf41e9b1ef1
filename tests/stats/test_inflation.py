"""The rule that takes inflated scores as noise or as change."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reads2de import analyze
from reads2de.stats.inflation import AxisSummary, choose_inflation_rule
from reads2de.stats.methods import multide
from support.statistics import (
    make_true_log2fc,
    read_public,
    run_method,
    simulate_counts,
)

AXES = st.builds(
    AxisSummary,
    inflation=st.floats(0.2, 30),
    loading_variance=st.floats(1, 6),
    factor_variance=st.floats(0, 20),
    marginal_variance=st.floats(0.8, 10),
    tail_fraction=st.floats(0, 0.5),
    spread=st.floats(0, 2.5),
    axis_count=st.integers(1, 10),
    residual_df=st.integers(1, 1000),
    replicate_count=st.integers(1, 1000),
)


@given(AXES, st.floats(0.2, 1))
def test_choose_inflation_rule_removes_factors_unless_scores_are_inflated(axis, inflation):
    rule = choose_inflation_rule(replace(axis, inflation=inflation))
    assert (rule.change_fraction, rule.factor_weight) == (0, 1)


@given(AXES)
def test_compute_inflations_deflates_no_more_than_the_fit(axis):
    fitted = np.geomspace(0.2, 30, 20)
    inflations = choose_inflation_rule(axis).compute_inflations(fitted)
    assert (inflations >= np.minimum(fitted, 1) * (1 - 1e-9)).all()


@given(AXES)
def test_choose_inflation_rule_leaves_uncorrelated_genes_alone(axis):
    rule = choose_inflation_rule(replace(axis, spread=0))
    assert rule.inverse_df == 0
    assert rule.compute_inflations(np.array([0.5, 3])).tolist() == [1, 1]


def test_multide_keeps_a_moderate_widespread_change_in_three_pairs():
    changes = np.outer(np.random.default_rng(0).normal(0, 0.45, 2000), [0, 0, 0, 1, 1, 1])
    counts, factors = simulate_counts("aaaccc", dispersion=0.1, other_effects=changes)
    table, diagnostics = run_method(multide, counts, factors, "aaaccc", subject="xyzxyz")
    assert diagnostics["widespread"]
    assert diagnostics["shared_noise"] < 1.05
    assert (table["fdr"] <= 0.05).sum() > 100


def test_multide_removes_one_confounded_factor_among_many_samples():
    conditions, rng = "a" * 25 + "b" * 25, np.random.default_rng(0)
    scores = rng.normal(size=50) + np.repeat([0, 1], 25)
    hidden = np.outer(rng.normal(0, 0.2, 2000), scores)
    counts, factors = simulate_counts(conditions, other_effects=hidden)
    table, diagnostics = run_method(multide, counts, factors, conditions)
    called = table["fdr"] <= 0.05
    assert not diagnostics["widespread"]
    assert called[make_true_log2fc() == 0].sum() / called.sum() < 0.09


@pytest.mark.parametrize(
    ("study", "conditions", "edger_calls"),
    [
        ("tuch", ["normal", "tumor"], 552),
        ("mammary", ["basal_virgin", "basal_pregnant"], 3857),
        ("fission", ["wt_60min", "wt_120min"], 619),
    ],
)
def test_analyze_calls_at_least_as_many_genes_as_edger_in_small_studies(
    public_data, study, conditions, edger_calls
):
    sheet = read_public(public_data, study, "samples.tsv").filter(
        ["sample", "condition", "subject"]
    )
    sheet = sheet[sheet["condition"].isin(conditions)]
    counts = read_public(public_data, study, "counts.tsv.gz", index_col=0)[sheet["sample"]]
    results = analyze(counts, sheet, control=conditions[0], methods=["multide"])
    assert results.summary["methods"]["multide"]["significant"] >= edger_calls

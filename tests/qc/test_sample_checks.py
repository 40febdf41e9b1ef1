from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reads2de.analysis.qc.checks import WARNING, run_qc_checks
from reads2de.analysis.qc.similarity import compare_samples
from reads2de.analysis.view import ResultsView
from reads2de.stats.design import Design
from support.report import analyze_study, read_public_study, simulate_study


def simulate_expression(seed, condition, effect=2.0, groups=None):
    """Log expression with an effect of the condition, and a far larger one of `groups`."""
    rng = np.random.default_rng(seed)
    values = rng.normal(8, 0.2, (300, len(condition)))
    values[:60] += rng.normal(0, effect, (60, condition.max() + 1))[:, condition]
    if groups is not None:
        values += rng.normal(0, 4, (300, groups.max() + 1))[:, groups]
    return values


def get_statuses(results):
    return {
        topic: qc_result.status for topic, qc_result in run_qc_checks(ResultsView(results)).items()
    }


@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(3, 8))
def test_compare_samples_detects_swapped_pair(seed, levels, replicates):
    condition = np.repeat(np.arange(levels), replicates)
    design = Design(tuple("abcde"[:levels]), condition)
    values = simulate_expression(seed, condition)
    assert compare_samples(values, design).swaps == {}
    values[:, [0, -1]] = values[:, [-1, 0]]
    similarity = compare_samples(values, design)
    assert similarity.swaps == {0: levels - 1, len(condition) - 1: 0}
    assert similarity.outliers == {}


@given(st.integers(0, 10**6), st.sampled_from([0.0, 2.0]), st.sampled_from(["subject", "batch"]))
def test_compare_samples_ignores_subjects_and_unbalanced_batches(seed, effect, term):
    condition = np.repeat([0, 1], 5)
    groups = np.tile(np.arange(5), 2) if term == "subject" else np.array([0] * 4 + [1, 0] + [1] * 4)
    design = Design(("a", "b"), condition, {term: groups})
    similarity = compare_samples(simulate_expression(seed, condition, effect, groups), design)
    assert (similarity.swaps, similarity.outliers) == ({}, {})


@given(st.integers(0, 10**6), st.sampled_from([0.0, 2.0]))
def test_compare_samples_flags_only_the_noisy_sample(seed, effect):
    condition = np.repeat([0, 1], 3)
    values = simulate_expression(seed, condition, effect)
    values[:, 1] += np.random.default_rng(seed + 1).normal(0, 1.5, 300)
    similarity = compare_samples(values, Design(("a", "b"), condition))
    assert (similarity.swaps, list(similarity.outliers)) == ({}, [1])


@pytest.mark.slow
def test_yeast_labels_are_flagged_only_after_a_swap(public_data):
    counts, sheet = read_public_study(public_data, "yeast_snf2_48rep")
    view = ResultsView(analyze_study(counts, sheet, methods=["multide"]))
    assert run_qc_checks(view)["Labels"].status == "passed"
    flagged = sheet["bad_replicate"][list(view.similarity.outliers)]
    assert len(flagged) >= 3
    assert set(flagged) == {"yes"}

    sheet.loc[[4, 70], "condition"] = ["Snf2", "WT"]
    view = ResultsView(analyze_study(counts, sheet, methods=["multide"]))
    assert view.similarity.swaps == {4: 0, 70: 1}
    assert "WT_rep05 is labelled Snf2 but resembles WT" in run_qc_checks(view)["Labels"].text


def test_valid_study_passes_all_checks():
    assert set(get_statuses(analyze_study(*simulate_study(names={100: "ACTB"}))).values()) == {
        "passed"
    }


def test_checks_without_power_are_unchecked():
    statuses = get_statuses(analyze_study(*simulate_study(replicates=1)))
    assert (statuses["Replicates"], statuses["Outliers"], statuses["Labels"]) == (
        WARNING,
        *["unchecked"] * 2,
    )
    assert get_statuses(analyze_study(*simulate_study(fold=1)))["Labels"] == "unchecked"


def test_low_depth_and_composition_bias_are_flagged():
    counts, sheet = simulate_study()
    counts["s1"] //= 10
    counts.loc["gene100", "s2"] = 3 * counts["s2"].sum()
    qc_results = run_qc_checks(ResultsView(analyze_study(counts, sheet)))
    assert [qc_results[topic].status for topic in ("Depth", "Normalization")] == [WARNING] * 2
    assert "s1" in qc_results["Depth"].text
    assert "s2" in qc_results["Normalization"].text


def test_unmodelled_batch_fails_p_value_check():
    counts, sheet = simulate_study(fold=1)
    shift = np.random.default_rng(2).choice([0.5, 2.0], (len(counts), 1))
    counts.iloc[:, ::2] = (counts.iloc[:, ::2] * shift).astype(int)
    assert get_statuses(analyze_study(counts, sheet, latent_factors=False))["P-values"] == WARNING


def test_read_check_sums_runs_by_sample():
    unassigned_counts = dict.fromkeys(["no_feature", "ambiguous", "low_quality", "not_unique"], 0)
    aligned = np.array([90] * 7 + [30, 60])
    samples = [f"s{index}" for index in [*range(8), 0]]
    quality = pd.DataFrame(
        {"sample": samples, "fragments": 100, "aligned": aligned, **unassigned_counts}
    )
    quality = quality.assign(assigned=aligned, not_aligned=100 - aligned)
    qc_result = run_qc_checks(
        ResultsView(replace(analyze_study(*simulate_study()), quality=quality))
    )["Reads"]
    assert qc_result.text == "Under 70% of reads aligned in s7."

"""Contrasts, mixed designs and units of replication, through `analyze`."""

import numpy as np
import pandas as pd
import pytest

from reads2de import InputError, Results, analyze
from reads2de.simulate.designs import (
    GENES_PER_EFFECT,
    cross_factors,
    simulate_counts,
    simulate_factorial,
    simulate_mixed,
    simulate_time_course,
)
from reads2de.stats.profiles import cluster_profiles
from reads2de.stats.shrinkage import shrink_estimates

pytestmark = pytest.mark.slow

FACTORIAL = {"formula": "~ genotype * treatment", "methods": ["multide"]}


def select_contrast(results, name):
    return results.contrasts.query("contrast == @name").set_index("gene")


def assert_calls_match(table, effect_indexes):
    """Assert that the calls are mostly the genes of the simulated effects `effect_indexes`."""
    calls = table.index[table["fdr"] <= 0.05].str.removeprefix("g").astype(int)
    true_count = np.isin(calls // GENES_PER_EFFECT, effect_indexes).sum()
    assert true_count >= 0.85 * GENES_PER_EFFECT * len(effect_indexes)
    assert len(calls) - true_count <= 0.14 * len(calls)


def count_calls(results):
    tables = [*results.de.values(), results.contrasts]
    return max((table["fdr"] <= 0.05).sum() for table in tables)


@pytest.fixture(scope="module")
def factorial():
    interaction = {"ko_drug": 1, "ko_vehicle": -1, "wt_drug": -1, "wt_vehicle": 1}
    contrasts = {
        "interaction": interaction,
        "rescaled": {level: -weight / 2 for level, weight in interaction.items()},
    }
    return analyze(*simulate_factorial(), **FACTORIAL, contrasts=contrasts)


@pytest.mark.parametrize(
    ("name", "effect_indexes"),
    [
        ("genotype:treatment", [2]),
        ("treatment drug vs vehicle in genotype wt", [1]),
        ("genotype ko vs wt in treatment drug", [0, 2]),
    ],
)
def test_factorial_contrasts_recover_their_genes(factorial, name, effect_indexes):
    table = select_contrast(factorial, name)
    assert_calls_match(table, effect_indexes)
    first_gene = effect_indexes[0] * GENES_PER_EFFECT
    upregulated = [f"g{first_gene + offset}" for offset in range(0, GENES_PER_EFFECT, 2)]
    assert table["log2fc"][upregulated].median() == pytest.approx(2, abs=0.2)
    assert factorial.summary["contrasts"][name]["significant"] == (table["fdr"] <= 0.05).sum()


def test_equivalent_contrasts_have_equal_p_values(factorial):
    term = select_contrast(factorial, "genotype:treatment")
    for name, scale in (("interaction", 1), ("rescaled", -0.5)):
        table = select_contrast(factorial, name)
        assert np.allclose(table["p_value"], term["p_value"], rtol=1e-4, atol=0)
        assert np.allclose(table["log2fc"], scale * term["log2fc"], atol=1e-6)


def test_recoding_factors_and_reordering_samples_changes_no_p_value():
    counts, sheet = simulate_time_course()
    settings = {"formula": "~ strain * hour", "categorical": "hour", "methods": ["multide"]}
    first = analyze(counts, sheet, **settings)
    second = analyze(counts, sheet[::-1], **settings, reference_levels={"strain": "mut", "hour": 4})
    for name in ("strain", "hour", "strain:hour"):
        expected, actual = (select_contrast(results, name) for results in (first, second))
        assert np.allclose(np.log(actual["p_value"]), np.log(expected["p_value"]), 1e-3, 1e-3)
    assert select_contrast(first, "hour")["log2fc"].isna().all()


def test_spline_time_course_gives_interaction_and_clusters():
    results = analyze(*simulate_time_course(), formula="~ strain * spline(hour)", methods="multide")
    assert_calls_match(select_contrast(results, "strain:spline(hour)"), [2])
    clusters = results.clusters.set_index("gene")["cluster"]
    modes = [
        clusters.reindex([f"g{start + i}" for i in range(0, 50, 2)]).mode()[0]
        for start in (0, 1, 50, 51, 100, 101)
    ]
    assert len(set(modes)) >= 5
    points = results.summary["clusters"]["points"]
    assert points["mut_4"] == {"x": 4, "series": "mut"}


def test_numeric_term_gives_log2fc_per_unit():
    sheet = cross_factors(dose=np.linspace(0, 2e6, 9) + 0.5)
    results = analyze(simulate_counts(sheet, [sheet["dose"] / 1e6]), sheet, formula="~ dose")
    table = select_contrast(results, "dose")
    assert_calls_match(table, [0])
    assert table["log2fc"][:50:2].median() == pytest.approx(1e-6, rel=0.1)


@pytest.mark.parametrize(("min_fold_change", "expected"), [(1.5, range(40, 53)), (4, range(3))])
def test_min_fold_change_tests_against_the_threshold(min_fold_change, expected):
    sheet = cross_factors(condition="ab", replicate="pqrstu")
    is_treated = sheet["condition"] == "b"
    counts = simulate_counts(sheet, [1.6 * is_treated, *[0.4 * is_treated] * 4])
    results = analyze(counts, sheet, "a", min_fold_change=min_fold_change, methods="multide")
    assert results.summary["contrasts"]["b vs a"]["significant"] in expected


def test_mixed_design_tests_within_and_between_subjects():
    results = analyze(
        *simulate_mixed(),
        "healthy",
        comparisons=[("lesional", "nonlesional"), ("nonlesional", "healthy")],
    )
    assert results.summary["design"]["model"] == "~ condition + (1 | subject)"
    assert_calls_match(select_contrast(results, "lesional vs nonlesional"), [0])
    assert_calls_match(select_contrast(results, "nonlesional vs healthy"), [1])
    assert_calls_match(results.de["multide"].set_index("gene"), [0, 1])
    assert 0.6 < results.summary["methods"]["multide"]["subject_correlation"] < 0.85


def test_null_genotype_by_time_in_the_same_animals_has_no_calls():
    sheet = cross_factors(genotype=["wt", "ko"], animal="123", time=["t0", "t1", "t2", "t3"])
    sheet["subject"] = sheet["genotype"] + sheet["animal"]
    counts = simulate_counts(sheet, subjects=sheet["subject"])
    results = analyze(counts, sheet, formula="~ genotype * time", methods="multide")
    assert results.summary["design"]["mixed"]
    assert count_calls(results) <= 3
    assert 0.03 < (select_contrast(results, "genotype")["p_value"] < 0.05).mean() < 0.07


@pytest.mark.parametrize("settings", [{"formula": "~ genotype * time"}, {"control": "wtt0"}])
def test_subject_labels_reused_between_genotypes_are_rejected(settings):
    sheet = cross_factors(genotype=["wt", "ko"], subject="123", time=["t0", "t1", "t2"])
    sheet["condition"] = sheet["genotype"] + sheet["time"]
    counts = simulate_counts(sheet, subjects=sheet["genotype"] + sheet["subject"])
    with pytest.raises(InputError, match="same 'genotype', so the labels seem to be reused"):
        analyze(counts, sheet, **settings, methods="multide")
    counts = simulate_counts(sheet, subjects=sheet["subject"], gene_count=400)
    assert analyze(counts, sheet, **settings, methods="multide").summary["design"]["matched"]


@pytest.mark.parametrize(
    ("libraries", "is_nested"), [("xyz", True), ("xyz", False), ("xy", False)], ids=str
)
def test_samples_of_one_subject_in_one_condition_are_one_replicate(libraries, is_nested):
    sheet = cross_factors(condition="ab", subject="123", library=libraries)
    animals = sheet["condition"] + sheet["subject"]
    counts = simulate_counts(sheet, subjects=animals)
    results = analyze(counts, sheet.assign(subject=animals) if is_nested else sheet, "a")
    assert results.summary["design"]["replicates"] == {"a": 3, "b": 3}
    assert list(results.counts) == list(sheet["sample"])
    assert count_calls(results) <= 1


def test_covariate_that_separates_zero_counts_gives_finite_results():
    sheet = cross_factors(condition="ab", replicate="pqr")
    sheet["x"] = [0.445, -0.319, -0.353, 0.419, 0.36, -0.552]
    counts = simulate_counts(sheet)
    counts.iloc[:200] *= np.random.default_rng(0).random((200, 6)) < 0.5
    counts.iloc[200:600] //= 50
    results = analyze(counts, sheet, "a", covariates="x")
    for table in (*results.de.values(), results.contrasts):
        assert table["p_value"].between(0, 1).all()


def test_results_with_contrasts_round_trip(factorial, tmp_path):
    factorial.write(tmp_path)
    stored = Results.read(tmp_path)
    pd.testing.assert_frame_equal(
        stored.contrasts, factorial.contrasts, check_dtype=False, rtol=1e-3
    )
    assert len(stored.clusters) == len(factorial.clusters)


def test_shrink_estimates_lowers_the_error_and_keeps_large_effects():
    random = np.random.default_rng(0)
    effects = random.normal(0, 2, 3000) * (random.random(3000) < 0.1)
    errors = random.uniform(0.1, 1, 3000)
    estimates = random.normal(effects, errors)
    shrunk = shrink_estimates(estimates, errors)
    assert np.mean((shrunk - effects) ** 2) < 0.3 * np.mean((estimates - effects) ** 2)
    is_clear = (np.abs(effects) > 2) & (errors < 0.3)
    assert np.allclose(shrunk[is_clear], estimates[is_clear], rtol=0.05)


def test_cluster_profiles_ignores_gene_order():
    random = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], [60, 40, 20])
    log_means = np.array([[0, 1, 2, 3], [0, 3, 3, 0], [3, 2, 1, 0]])[truth]
    log_means = log_means + random.normal(0, 0.2, log_means.shape)
    order = random.permutation(len(truth))
    assert np.array_equal(cluster_profiles(log_means[order]).labels, truth[order])

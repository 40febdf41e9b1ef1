import json

import numpy as np
import pandas as pd
import pytest

from reads2de.stats.design import make_design
from reads2de.stats.methods import sseq_2013
from reads2de.stats.types import Experiment, TestOptions
from support.statistics import run_method, simulate_counts


@pytest.mark.parametrize(("study", "package_target"), [("sultan", 1.805), ("hammer", 0.779)])
def test_run_test_matches_the_reference_results(public_data, study, package_target):
    directory = public_data / "counts" / study
    counts = pd.read_table(directory / "counts.tsv.gz", index_col=0)
    expected = pd.read_table(directory / "expected_sseq.tsv.gz", index_col=0).loc[counts.index]
    design = make_design({"condition": list("AABB")}, "A")
    experiment = Experiment(counts[["A1", "A2", "B1", "B2"]].to_numpy(), np.ones(4), design)

    estimates = sseq_2013.estimate_dispersions(experiment, TestOptions())
    np.testing.assert_allclose(estimates["mean"][0], expected["mean"], rtol=1e-6)
    np.testing.assert_allclose(estimates["moment"][0], expected["dispersion_moment"], rtol=1e-6)
    assert estimates["target"][0] == pytest.approx(package_target, rel=0.01)
    np.testing.assert_allclose(estimates["shrunk"][0], expected["dispersion_shrunk"], rtol=0.01)

    estimates["shrunk"][0] = expected["dispersion_shrunk"]
    p_values = sseq_2013.run_test(experiment, estimates, TestOptions()).columns["p_value"]
    np.testing.assert_allclose(p_values, expected["p_paper_model"], rtol=1e-5)


def test_find_flat_target_matches_the_numerical_slope():
    moments = np.random.default_rng(0).exponential(0.5, 1000)
    shrinkage = sseq_2013.Shrinkage.from_moments(moments)
    target = shrinkage.find_flat_target()

    def compute_asd(value):
        weight = 998 * moments.var(ddof=1) / ((moments - value) ** 2).sum()
        return np.mean((weight * (moments - value)) ** 2)

    assert shrinkage.compute_asd(np.array(target)) == pytest.approx(compute_asd(target))
    assert (compute_asd(target + 1e-5) - compute_asd(target - 1e-5)) / 2e-5 == pytest.approx(-0.05)
    assert (compute_asd(target) - compute_asd(target - 0.02)) / 0.02 < -0.05


def test_estimate_dispersions_uses_a_percentile_for_a_flat_curve():
    counts, factors = simulate_counts("aacc", dispersion=0.005)
    experiment = Experiment(counts, factors, make_design({"condition": list("aacc")}, "a"))
    estimates = sseq_2013.estimate_dispersions(experiment, TestOptions())
    assert estimates["target"][0] == np.percentile(estimates["moment"], 95.5)


def test_run_test_uses_only_the_samples_of_a_pair():
    counts, factors = simulate_counts("aabbcc")
    counts[0] = [0, 0, 0, 0, 70, 80]
    together, diagnostics = run_method(sseq_2013, counts, factors, "aabbcc")
    alone, _ = run_method(sseq_2013, counts[1:, :4], np.ones(4), "aabb")
    pair = together[together["condition"] == "b"]
    np.testing.assert_allclose(pair["p_value"][1:], alone["p_value"])
    assert pair["p_value"][0] == pytest.approx(1)
    assert "median-of-ratios" in diagnostics["notes"][0]
    curve = diagnostics["comparisons"][0]["curve"]
    assert curve["target"][0] < diagnostics["comparisons"][0]["target"] < curve["target"][-1]
    json.dumps(diagnostics, allow_nan=False)


def test_run_test_notes_ignored_terms():
    _, diagnostics = run_method(
        sseq_2013, *simulate_counts("aabb", gene_count=100), "aabb", subject="xyxy"
    )
    assert "does not adjust for subject" in diagnostics["notes"][1]

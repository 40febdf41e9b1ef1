import numpy as np
import pandas as pd
import pytest

from reads2de import Results, analyze
from reads2de.analysis.expression import compute_tpm, stabilize_variance
from support.report import simulate_study


def test_compute_tpm_divides_by_length_and_skips_unknown_lengths():
    tpm = compute_tpm(pd.DataFrame({"a": [10, 10, 5, 5]}), pd.Series([1000, 3000, np.nan, 0]))
    assert tpm["a"].tolist() == pytest.approx([750_000, 250_000, np.nan, np.nan], nan_ok=True)


@pytest.mark.parametrize("dispersion", [0.01, 0.2])
def test_stabilize_variance_equalizes_variance_and_approaches_log2(dispersion):
    means = np.repeat([10, 100, 1000, 100_000], 500)[:, None] * np.ones(8)
    rng = np.random.default_rng(0)
    counts = rng.negative_binomial(1 / dispersion, 1 / (1 + dispersion * means))
    values = stabilize_variance(counts.astype(float))
    deviations = values.std(axis=1).reshape(4, -1).mean(axis=1)
    assert deviations.max() / deviations.min() < 1.15
    assert values[-500:] == pytest.approx(np.log2(counts[-500:]), abs=0.01)


def test_length_column_gives_tpm_and_matrices_round_trip(tmp_path):
    counts, sheet = simulate_study()
    assert analyze(counts, sheet, "control", methods=["sseq"]).tpm is None
    lengths = pd.Series(np.arange(500, 900), counts.index, name="Length")
    pd.concat([lengths, counts], axis=1).to_csv(tmp_path / "counts.csv")
    results = analyze(tmp_path / "counts.csv", sheet, "control", methods=["sseq"])
    rates = counts["s3"] / lengths
    assert results.tpm["s3"].to_numpy() == pytest.approx(1e6 * rates / rates.sum(), abs=1e-3)
    results.write(tmp_path / "results")
    stored = Results.read(tmp_path / "results")
    for name in ("tpm", "log_expression", "sample_metrics"):
        pd.testing.assert_frame_equal(getattr(stored, name), getattr(results, name))

"""Pin the result tables of two simulated studies. READS2DE_UPDATE_GOLDEN=1 rewrites them."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import reads2de

EXPECTED_DIRECTORY = Path(__file__).parent / "expected"
GENE_COUNT = 150
DESIGNS = {"unmatched": (2, False), "matched": (3, True)}


def simulate_study(condition_count, is_matched):
    rng = np.random.RandomState(condition_count)  # numpy freezes this generator's stream
    condition, subject = np.divmod(np.arange(4 * condition_count), 4)
    log_means = rng.normal(5, 1.5, (GENE_COUNT, 1)) + rng.normal(0, 0.2, len(condition))
    log_means[:25] += rng.normal(0, 1, (25, 1)) * condition
    samples = pd.DataFrame({"sample": [f"s{index}" for index in range(len(condition))]})
    samples["condition"] = [f"c{index}" for index in condition]
    if is_matched:
        log_means += rng.normal(0, 0.4, (GENE_COUNT, 4))[:, subject]
        samples["subject"] = [f"p{index}" for index in subject]
    counts = rng.negative_binomial(20, 20 / (20 + np.exp(log_means)))
    genes = pd.Index([f"g{index}" for index in range(GENE_COUNT)], name="gene")
    return pd.DataFrame(counts, genes, samples["sample"].tolist()), samples


@pytest.mark.parametrize("design", DESIGNS)
def test_analyze_matches_golden_tables(design):
    results = reads2de.analyze(*simulate_study(*DESIGNS[design]), control="c0")
    for name, table in {**results.de, "switched": results.switched}.items():
        path = EXPECTED_DIRECTORY / f"{design}-{name}.tsv"
        if os.environ.get("READS2DE_UPDATE_GOLDEN"):
            table.to_csv(path, sep="\t", index=False, float_format="%.8g")
        expected = pd.read_csv(path, sep="\t", keep_default_na=False, dtype={"symbol": str})
        # The tolerance allows for other processors' rounding in the linear algebra.
        pd.testing.assert_frame_equal(table, expected, check_dtype=False, rtol=1e-5, atol=1e-12)

"""Validation of designs and labels."""

import numpy as np
import pandas as pd
import pytest

import reads2de
from reads2de.analysis.design import build_design, get_skip_reasons
from reads2de.config.model import Settings
from reads2de.stats.methods import METHODS
from support.inputs import get_error_message

NAMES = ["1A2", "007", "a-b", "a.b", "NA", "=1+1"]
LEVELS = ["CR/PR + x"] * 3 + ["z control"] * 3


def make_samples(**columns):
    return pd.DataFrame({"sample": NAMES, "condition": LEVELS, **columns}).set_index("sample")


def simulate_counts():
    random = np.random.default_rng(3)
    means = np.repeat(random.uniform(200, 2000, (300, 1)), 6, axis=1)
    means[0, :3] *= 8
    counts = random.negative_binomial(50, 50 / (50 + means))
    return pd.DataFrame(counts, [f"g{n}" for n in range(300)], NAMES)


def get_reasons(frame, **options):
    settings = Settings(control="z control", **options)
    return get_skip_reasons(settings, build_design(frame, settings))


def test_analyze_uses_control_that_sorts_last():
    results = reads2de.analyze(
        simulate_counts(), make_samples(), "z control", methods=list(METHODS)
    )
    assert list(results.counts) == NAMES
    assert results.de.keys() == METHODS.keys()
    for table in results.de.values():
        changed_gene = table.reset_index().set_index("gene").loc["g0"]
        assert changed_gene.get("log2fc", changed_gene.get("log2fc_CR/PR + x")) == pytest.approx(
            3, abs=0.5
        )


def test_analyze_ignores_sheet_order():
    first, second = (
        reads2de.analyze(simulate_counts(), make_samples().iloc[order], "z control")
        for order in ([0, 1, 2, 3, 4, 5], [4, 1, 5, 0, 3, 2])
    )
    for name, table in first.de.items():
        pd.testing.assert_frame_equal(table, second.de[name], rtol=1e-4)


def test_analyze_logs_normalization_fallback(caplog):
    counts = simulate_counts().mask(np.arange(300)[:, None] % 6 == np.arange(6), 0)
    counts.iloc[200:] //= 200  # a table without low counts is rejected as base coverage
    results = reads2de.analyze(
        counts, make_samples(), "z control", normalization="median-of-ratios"
    )
    assert np.allclose(results.size_factors, 1, atol=0.2)
    assert "median of ratios is undefined" in caplog.text


def test_analyze_names_empty_sample():
    counts = simulate_counts().assign(**{"007": 0})
    assert "no reads at all for '007'" in get_error_message(
        reads2de.analyze, counts, make_samples(), "z control"
    )


def test_get_skip_reasons_without_replicates():
    unreplicated = make_samples().iloc[[0, 3]]
    reasons = get_reasons(unreplicated)
    assert "replicate" in reasons["multide"]
    assert reasons["sseq"] is None
    assert "multide cannot run" in get_error_message(
        get_reasons, unreplicated, methods=("multide",)
    )


def test_build_design_treats_na_as_level():
    frame = make_samples(RNA_date=["NA", "None", "NA"] * 2)
    design = build_design(frame, Settings(control="z control", covariates=("RNA_date",)))
    assert design.terms == ["RNA_date"]
    assert design.residual_df == 3


@pytest.mark.parametrize(
    ("columns", "options", "expected"),
    [
        ({"batch": LEVELS}, {}, "confounded with 'batch'"),
        ({"sex": list("MmFMFF")}, {"covariates": ("sex",)}, "'M', 'm' differ only in case"),
        ({"rin": ["7,5", "8,1", "9,0"] * 2}, {"covariates": ("rin",)}, "written as '7,5'"),
        ({"mass": ["950", "1.200", "870"] * 2}, {"covariates": ("mass",)}, "written as '1.200'"),
        ({}, {"methods": ("seq",)}, "Did you mean 'sseq'?"),
        ({}, {"comparisons": (("CR", "z control"),)}, "'CR', which is not a condition"),
        ({}, {"comparisons": (("z control", "z control"),)}, "against itself"),
    ],
)
def test_build_design_rejects_invalid_design(columns, options, expected):
    assert expected in get_error_message(get_reasons, make_samples(**columns), **options)

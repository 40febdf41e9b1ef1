"""Formulas, hypotheses and units of replication, before any count is read."""

import pytest

from reads2de.analysis.design import assign_conditions, build_design, restore_design
from reads2de.config.io import parse_settings
from reads2de.inputs.sheet import convert_sheet_frame
from reads2de.simulate.designs import cross_factors
from support.inputs import get_error_message

FACTORIAL = cross_factors(strain=["mut", "wt"], minute=[0, 15, 120], replicate="xy")
CROSSED = {"formula": "~ strain * minute", "categorical": ["minute"]}


def build(frame, **values):
    settings = parse_settings(values)
    sheet = convert_sheet_frame(frame, (), settings.control, settings.condition_column)
    return build_design(assign_conditions(sheet, settings).samples, settings)


def get_hypotheses(frame, **values):
    return {hypothesis.name: hypothesis for hypothesis in build(frame, **values).hypotheses}


def test_formula_gives_terms_and_simple_effects():
    hypotheses = get_hypotheses(FACTORIAL, **CROSSED)
    assert {name: len(h.matrix) for name, h in hypotheses.items() if h.kind == "term"} == {
        "strain": 1,
        "minute": 2,
        "strain:minute": 2,
    }
    assert len(hypotheses) == 3 + 3 + 4
    assert hypotheses["strain mut vs wt in minute 15"].weights == {"mut_15": 1, "wt_15": -1}
    assert hypotheses["minute 120 vs 0 in strain wt"].weights == {"wt_120": 1, "wt_0": -1}
    assert hypotheses["strain"].weights["mut_0"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({}, "wt_0"),
        ({"control": "mut"}, "mut_0"),
        ({"control": "mut_15"}, "mut_15"),
        ({"reference_levels": {"Minute": 120}}, "wt_120"),
    ],
)
def test_control_follows_reference_levels(values, expected):
    assert build(FACTORIAL, **CROSSED, **values).levels[0] == expected


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("~ strain + minute", {"strain": 1, "minute": 1}),
        ("~ 0 + strain:replicate", {"strain:replicate": 3}),
        ("~ strain / replicate", {"strain": 1, "strain:replicate": 2}),
        ("~ strain / line", {"strain": 1, "strain:line": 3}),
        ("~ minute + strain:minute", {"minute": 1, "strain:minute": 1}),
        ("strain + spline(minute, 2)", {"strain": 1, "spline(minute, 2)": 2}),
        ("~ `Cell type` + STRAIN", {"Cell type": 1, "STRAIN": 1}),
    ],
)
def test_term_degrees_of_freedom(formula, expected):
    frame = FACTORIAL.assign(line=list("aabbccddeeee"), **{"Cell type": list("pq" * 6)})
    hypotheses = get_hypotheses(frame, formula=formula, numeric=["minute"])
    assert {name: len(h.matrix) for name, h in hypotheses.items() if h.kind == "term"} == expected


def test_formula_without_margin_keeps_common_baseline():
    design = build(FACTORIAL, formula="~ minute + strain:minute", numeric=["minute"])
    assert not design.contrast_design.effects[FACTORIAL["minute"] == 0].any()


def test_methods_adjust_for_formula_columns_outside_the_conditions():
    frame = FACTORIAL.assign(condition=FACTORIAL["strain"])
    design = build(frame, **CROSSED)
    assert (design.levels, design.terms) == (("wt", "mut"), ["minute"])


def test_unreplicated_additive_factor_is_not_part_of_the_conditions():
    design = build(cross_factors(patient="abcd", drug=["no", "yes"]), formula="~ patient + drug")
    assert (design.levels, design.terms) == (("no", "yes"), ["patient"])
    assert [hypothesis.name for hypothesis in design.hypotheses] == ["patient", "drug"]


def test_continuous_formula_splits_conditions_at_the_median():
    design = build(cross_factors(age=[21.5, 30, 44, 52, 60, 71]), formula="~ age")
    assert dict(zip(design.levels, design.replicates, strict=True)) == {"low_age": 3, "high_age": 3}


@pytest.mark.parametrize(
    "contrasts",
    [
        {"c": {"mut_0": 1, "wt_0": "-1/2", "wt_15": -0.5}},
        ["c=mut_0:1, wt_0:-1/2,wt_15:-.5"],
    ],
)
def test_contrast_spellings(contrasts):
    hypothesis = get_hypotheses(FACTORIAL, **CROSSED, contrasts=contrasts)["c"]
    assert hypothesis.weights == {"mut_0": 1, "wt_0": -0.5, "wt_15": -0.5}


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"categorical": []}, "`categorical: [minute]`"),
        ({"numeric": ["minute"]}, "cannot be listed under `numeric`"),
        ({"numeric": ["strain"]}, "Give plain numbers"),
        ({"categorical": ["minutes"]}, "Did you mean 'minute'?"),
        ({"formula": "~ strian"}, "Did you mean 'strain'?"),
        ({"formula": "~ strain +"}, "syntax error"),
        ({"formula": "y ~ strain"}, "before the '~'"),
        ({"formula": "~ 1"}, "has no term"),
        ({"formula": "~ minute^2"}, "has a power"),
        ({"formula": "~ strain + (1|mouse)"}, "add a subject column"),
        ({"formula": "*".join("abcdefghijklmnopqrstuvwxyz")}, "exceeds"),
        ({"formula": "~ spline(strain)"}, "needs numbers"),
        ({"formula": "~ spline(minute, 3)", "categorical": []}, "more than 3 distinct values"),
        ({"formula": "~ strain * minute * replicate"}, "no variance can be estimated"),
        ({"reference_levels": {"strain": "WT"}}, "Did you mean 'wt'?"),
        ({"reference_levels": {"sex": "f"}}, "not a factor of the formula"),
        ({"contrasts": {"c": {"mut_0": 1}}}, "sum to 1"),
        ({"contrasts": {"c": {}}}, "sum to 0"),
        ({"contrasts": {"c": {"mut_0": 1, "wt0": -1}}}, "Did you mean 'wt_0'?"),
        ({"contrasts": {"c": {"mut_0": "x"}}}, "a number or a fraction"),
        ({"contrasts": {"c": {"mut_0": "nan"}}}, "contrasts cannot be"),
        ({"contrasts": {"c": "mut_0 - wt_0"}}, "{name: {a: 1, b: -1}}"),
        ({"min_fold_change": 0.5}, "at least 1"),
        (
            {"formula": "~ strain + minute", "contrasts": "c=mut_15:1,mut_0:-1,wt_15:-1,wt_0:1"},
            "fixes the contrast 'c' at zero",
        ),
    ],
)
def test_invalid_formula_settings_are_rejected(values, expected):
    assert expected in get_error_message(build, FACTORIAL, **CROSSED | values)


@pytest.mark.parametrize(
    "call", ["open('{}', 'w')", "{{open('{}', 'w')}}", "spline(open('{}','w'))"]
)
def test_formula_is_never_evaluated(tmp_path, call):
    formula = "~ strain + " + call.format(tmp_path / "marker")
    assert "The formula" in get_error_message(build, FACTORIAL, formula=formula)
    assert not (tmp_path / "marker").exists()


def test_empty_cell_is_named_with_a_model_that_works():
    frame = FACTORIAL.query("not (strain == 'mut' and minute == 15)")
    message = get_error_message(build, frame, **CROSSED)
    assert "no sample has 'strain mut with minute 15'" in message
    assert "'~ strain + minute'" in message
    assert build(frame, **CROSSED | {"formula": "~ strain + minute"}).hypotheses


@pytest.mark.parametrize(
    ("cells", "is_ambiguous"),
    [
        ([1, 3, 1, 2, 2, 2], True),
        ([0, 15, 120] * 2, True),
        ([1, 2] * 3, False),
        ([34, 51, 29, 60, 34, 47], False),
        ([0.5, 1.5, 2.5] * 2, False),
    ],
)
def test_whole_number_covariate_needs_a_declared_type(cells, is_ambiguous):
    frame = cross_factors(condition="ab", replicate="xyz").assign(lane=cells)
    values = {"control": "a", "covariates": ["lane"]}
    assert list(build(frame, **values, numeric=["lane"]).numbers) == ["lane"]
    if is_ambiguous:
        assert "--categorical" in get_error_message(build, frame, **values)
        assert list(restore_design(frame.set_index("sample"), values).numbers) == ["lane"]
    else:
        assert list(build(frame, **values).numbers) == ["lane"]


def test_lanes_confounded_with_conditions_are_rejected_as_categorical():
    frame = cross_factors(condition="ab", replicate="xyz").assign(lane=[1, 3, 1, 2, 2, 2])
    message = get_error_message(build, frame, control="a", covariates="lane", categorical="lane")
    assert "confounded with 'lane'" in message


def test_unit_that_spans_batches_gets_fractions():
    frame = cross_factors(condition="ab", subject="pqr", batch="xy").drop(index=[0, 7])
    merged = build(frame, control="a").merge_units()
    assert merged.replicates.tolist() == [3, 3]
    assert set(merged.numbers["batch 0"]) == {0, 0.5, 1}


def test_between_subject_comparison_needs_replicate_subjects():
    frame = cross_factors(genotype="ab", time=["t0", "t1", "t2"]).eval("subject = genotype")
    message = get_error_message(build, frame, formula="~ genotype + time")
    assert "at least two of them" in message

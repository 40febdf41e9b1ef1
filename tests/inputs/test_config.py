import argparse
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from reads2de.cli.options import add_config_options, get_config_values
from reads2de.config.generate import generate_files
from reads2de.config.io import format_config, load_config, parse_settings
from reads2de.config.model import Config, Settings, build_json_schema
from reads2de.layout import WORKFLOW_ROOT
from reads2de.stats.normalization import NORMALIZATIONS
from support.inputs import get_error_message, write_file

BASE = "samples: s.tsv\ncontrol: mock\n"


@pytest.fixture
def load(tmp_path):
    return lambda text, overrides=None: load_config(
        write_file(tmp_path / "c.yaml", text), overrides
    )


@pytest.mark.parametrize("label", ["007", "no", "1e3", "NA", "null", "1.10", "2024-01-05", "12:30"])
def test_load_config_keeps_labels_as_text(load, label):
    text = f"samples: s.tsv\ncontrol: {label}\nexclude_samples: [{label}]\n"
    for settings in (load(text), load(text, yaml.safe_load(text))):
        assert (settings.control, settings.exclude_samples) == (label, (label,))


@pytest.mark.parametrize(
    ("line", "key", "expected"),
    [
        ("methods: sseq", "methods", ("sseq",)),
        ("methods: multiDE, sSeq", "methods", ("multide", "sseq")),
        ("methods:\n\t- sseq\n\t- sseq", "methods", ("sseq",)),
        ("covariates: Body mass", "covariates", ("Body mass",)),
        ("covariates: [Batch]", "covariates", ("batch",)),
        ("covariates:", "covariates", ()),
        ("housekeeping: ACTB GAPDH", "housekeeping", ("ACTB", "GAPDH")),
        ("housekeeping: []", "housekeeping", ()),
        ("comparisons: [b, a]", "comparisons", (("b", "a"),)),
        ("comparisons:\n- [b, a]\n- [02, 01]", "comparisons", (("b", "a"), ("02", "01"))),
        ("normalization:\xa0TMM", "normalization", "tmm"),
        ("fdr: 1e-2", "fdr", 0.01),
        ("fdr: 10%", "fdr", 0.1),
        ("fdr: 0,1", "fdr", 0.1),
        ("max_count_above: '010'", "max_count_above", 10),
        ("trim: true", "trim", "always"),
        ("trim: off", "trim", "never"),
        ("keep_bam: Yes", "keep_bam", True),
        ("genome: ~", "genome", None),
        ("genome: https://example.org/g.fa", "genome", "https://example.org/g.fa"),
        ("genome: ~/g.fa", "genome", Path.home() / "g.fa"),
    ],
)
def test_load_config_converts_values(load, line, key, expected):
    config = load(f"\ufeff---\n{BASE}{line}\n".replace("\n", "\r\n"))
    assert getattr(config, key) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (BASE + "normalisation: tmm", "'normalisation' is unknown. Did you mean 'normalization'?"),
        (BASE + "control: drug", "line 3: 'control' is set a second time"),
        (BASE + "format_version: 2\nnew_key: 1", "Upgrade reads2de"),
        (BASE + "fdr: 5", "above 0 and below 1"),
        (BASE + "fdr: nan", "above 0 and below 1"),
        (BASE + "max_count_above: 1.000", "whole number"),
        (BASE + "dispersion: deseq", "Did you mean 'deseq2'?"),
        (BASE + "methods: []", "at least one"),
        (BASE + "comparisons: [a, b, c]", "[condition, versus]"),
        (BASE + "genome: [a, b]", "single value"),
        (BASE + "genome: ftp://example.org/g.fa", "https://"),
        (BASE + "checksums: {u: 'md5:12'}", "a colon and the checksum"),
        (BASE + "fdr:0.1\ntrim: auto", "line 3"),
        ("samples: s.tsv", "control is not set"),
        ("- a\n- b", "not one list of settings"),
        ("[" * 5000, "not YAML"),
        ("control: é".encode("cp1252"), "Save it as UTF-8"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_load_config_rejects_invalid_file(load, text, expected):
    assert expected in get_error_message(load, text)


def test_load_config_reports_all_errors(load):
    assert get_error_message(load, BASE + "fdr: x\ntrim: z\nkeep_bams: true").startswith("3 ")


def test_load_config_resolves_paths_against_their_source(load, tmp_path):
    config = load(BASE + "gene_sets: a.gmt", {"genome": "g.fa", "fdr": 0.2})
    assert (config.samples, config.gene_sets) == (tmp_path / "s.tsv", (tmp_path / "a.gmt",))
    assert (config.genome, config.fdr) == (Path("g.fa"), 0.2)


def test_load_config_rejects_boolean_label():
    assert "in quotes" in get_error_message(load_config, None, {"samples": "s", "control": False})


def test_parse_settings_rejects_workflow_keys():
    assert parse_settings({"control": 0, "fdr": None}) == Settings(control="0")
    assert "'genome' is unknown" in get_error_message(
        parse_settings, {"control": "a", "genome": "g"}
    )


@given(st.text("a0 :#'\"[]{},=-~$()é\\", min_size=1, max_size=8).map(str.strip).filter(bool))
def test_format_config_round_trips(tmp_path_factory, label):
    text = format_config({"samples": Path("s"), "control": label, "comparisons": [(label, "x")]})
    settings = load_config(write_file(tmp_path_factory.mktemp("config") / "c.yaml", text))
    assert (settings.control, settings.comparisons) == (label, ((label, "x"),))


def test_generated_files_are_current():
    for path, expected in generate_files().items():
        assert path.read_text() == expected, "Run: python -m reads2de.config.generate"


def test_template_with_every_key_enabled_matches_schema_and_model(load):
    text = (WORKFLOW_ROOT / "config" / "config.yaml").read_text().replace("\n# ", "\n")
    jsonschema.validate(yaml.safe_load(text), build_json_schema())
    assert yaml.safe_load(text).keys() == Config.model_fields.keys()
    assert load(text).methods == Settings(control="a").methods


def test_schema_states_bounds_and_normalizations():
    properties = build_json_schema()["properties"]
    assert properties["fdr"]["exclusiveMaximum"] == 1
    assert properties["star_index_bases"]["maximum"] == 18
    assert tuple(properties["normalization"]["enum"]) == tuple(NORMALIZATIONS)


def test_options_set_config_keys():
    parser = argparse.ArgumentParser()
    add_config_options(parser, Settings.model_fields)
    argv = "--control a --method sseq --compare b a --compare c a --fdr 10% --max-count-above -1"
    values = get_config_values(parser.parse_args(argv.split()), Settings.model_fields)
    assert parse_settings(values) == Settings(
        control="a",
        methods=("sseq",),
        comparisons=(("b", "a"), ("c", "a")),
        fdr=0.1,
        max_count_above=-1,
    )

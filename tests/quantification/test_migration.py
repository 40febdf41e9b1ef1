"""Studies and results that name the former default aligner, and the present default."""

import pytest

from reads2de.config.io import load_config
from reads2de.quantification.methods_text import describe_quantification
from reads2de.study.create import select_default_aligner


@pytest.mark.parametrize("index_line", ["", "index: genome.mmi\n"])
def test_load_config_replaces_minimap2_and_warns(tmp_path, caplog, index_line):
    path = tmp_path / "config.yaml"
    text = "format_version: 1\nsamples: s.tsv\ncontrol: a\naligner: minimap2\ntrim: never\n"
    path.write_text(text + index_line)
    config = load_config(path)
    assert (config.aligner, config.index, config.trim) == ("builtin", None, "never")
    assert "minimap2 has been replaced by the built-in aligner" in caplog.text
    assert ("remove `index`" in caplog.text) == bool(index_line)
    assert path.read_text() == text + index_line


def test_methods_text_of_stored_results_still_names_minimap2():
    methods = describe_quantification({"aligner": "minimap2"}, {"minimap2": "2.31"}, "g", "a", True)
    assert "with minimap2 2.31 (Li 2018)" in methods.text


@pytest.mark.slow
def test_select_default_aligner_is_builtin_unless_index_is_given(reference):
    assert select_default_aligner() == "builtin"
    assert select_default_aligner(str(reference.index("hisat2") / "genome")) == "hisat2"

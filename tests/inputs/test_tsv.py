import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from reads2de.core.tsv import escape_formula, read_tsv, unescape_formula, write_tsv

labels = st.text("aé0 '\"=+-@\t\n,.NA^$*", min_size=1, max_size=6)


@given(labels)
def test_escape_formula_round_trips(text):
    if escape_formula(text).startswith(("=", "+", "-", "@")):
        assert text.startswith("-")
        assert float(text) <= 0
    assert unescape_formula(escape_formula(text)) == text


@given(st.lists(labels, min_size=1, max_size=4, unique=True), st.floats(allow_infinity=False))
def test_write_tsv_round_trips(tmp_path_factory, names, number):
    path = tmp_path_factory.mktemp("tsv") / "table.tsv"
    frame = pd.DataFrame(number, pd.Index(names, name="gene"), names)
    write_tsv(frame, path)
    pd.testing.assert_frame_equal(read_tsv(path, text=(), index=True), frame, check_exact=True)


def test_write_tsv_does_not_escape_negative_numbers(tmp_path):
    write_tsv(pd.DataFrame({"x": ["-0.5", "-1e-3", "-1+1", "-"]}), tmp_path / "t.tsv")
    assert (tmp_path / "t.tsv").read_text().split() == ["x", "-0.5", "-1e-3", "'-1+1", "'-"]

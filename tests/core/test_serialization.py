import json

import numpy as np
import pandas as pd
import pytest

from reads2de.core.serialization import load_object, save_object
from reads2de.inputs.counts import CountTable


def test_load_object_restores_frames_and_dataclasses(tmp_path):
    genes = pd.Index(["007", "NA"], name="gene")
    table = CountTable(
        pd.DataFrame({"a": [1, 2]}, genes), pd.Series(["", "é"], genes, name="symbol")
    )
    mixed = pd.DataFrame({"gene": genes, "p": [0.1, np.nan], "text": ["x", None], "n": [1, 2]})
    frames = [mixed, mixed.iloc[:0], pd.DataFrame(index=genes)]
    save_object(
        {"table": table, "frames": frames, (1, "a"): (None, np.inf)}, tmp_path / "saved.npz"
    )
    loaded = load_object(tmp_path / "saved.npz")
    pd.testing.assert_frame_equal(loaded["table"].counts, table.counts)
    pd.testing.assert_series_equal(loaded["table"].symbols, table.symbols)
    for actual, expected in zip(loaded["frames"], frames, strict=True):
        pd.testing.assert_frame_equal(actual, expected)
    assert loaded[1, "a"] == (None, np.inf)


@pytest.mark.parametrize("target", [("subprocess", "Popen"), ("reads2de.core.files", "write_text")])
def test_load_object_calls_only_dataclasses_of_the_package(tmp_path, target):
    structure = json.dumps(["dataclass", *target, ["dict"]]).encode()
    np.savez(tmp_path / "saved.npz", structure=np.frombuffer(structure, "B"))
    with pytest.raises(ValueError, match="Cannot deserialize"):
        load_object(tmp_path / "saved.npz")

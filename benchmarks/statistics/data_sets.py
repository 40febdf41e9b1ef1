"""A data set with known truth, and the public tables that some are made from."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from reads2de.core.arrays import BoolArray, FloatArray, IntArray
from reads2de.stats.normalization import fit_size_factors

CONTROL = "c1"
PUBLIC_DATA = Path(
    os.environ.get("READS2DE_TEST_DATA", Path(__file__).resolve().parents[3] / "shared" / "data")
)
STUDIES = {"pickrell": "pickrell", "bottomly": "bottomly", "yeast": "yeast_snf2_48rep"}


@dataclass(frozen=True)
class DataSet:
    counts: IntArray  # genes x samples
    condition: IntArray  # 0 is the control
    changed: BoolArray
    subject: IntArray | None = None
    signs: FloatArray | None = None  # of a real contrast, from the held-out samples
    study: str | None = None

    @property
    def columns(self) -> dict[str, list[str]]:
        """The sample sheet, as `make_design` takes it."""
        columns = {"condition": [f"c{level + 1}" for level in self.condition]}
        if self.subject is not None:
            columns["subject"] = [f"s{subject + 1}" for subject in self.subject]
        return columns


@functools.cache
def read_study(study: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the counts of the genes with any read, and the sheet without flagged samples."""
    directory = PUBLIC_DATA / "counts" / STUDIES.get(study, study)
    sheet = pd.read_table(directory / "samples.tsv")
    if "bad_replicate" in sheet:
        sheet = sheet[sheet["bad_replicate"] == "no"]
    counts = pd.read_table(directory / "counts.tsv.gz", index_col=0)[sheet["sample"]]
    return counts[counts.any(axis=1)], sheet


@functools.cache
def read_gene_properties(study: str) -> FloatArray:
    """Return genes x (GC fraction, log length), for a study that comes with them."""
    table = pd.read_table(PUBLIC_DATA / "counts" / study / "genes.tsv.gz", index_col=0)
    table = table.reindex(read_study(study)[0].index)
    return np.column_stack([table["gc_fraction"], np.log(table["length"])])


@functools.cache
def estimate_size_factors(study: str) -> FloatArray:
    counts, sheet = read_study(study)
    expressed = counts[counts.mean(axis=1) >= 10].to_numpy()
    return fit_size_factors(expressed, "tmm", sheet["sample"])


@functools.cache
def compute_log_expression(study: str) -> FloatArray:
    return np.log(read_study(study)[0].to_numpy() / estimate_size_factors(study) + 0.5)

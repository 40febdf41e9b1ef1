from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest

from reads2de.annotation.prepare import prepare_annotation
from reads2de.inputs.sheet import read_sheet
from reads2de.quantification.collect import collect_counts
from reads2de.simulate.demo import HOUSEKEEPING, write_demo_inputs
from support.alignment import Reference

pytestmark = pytest.mark.slow


def count_study(sheet, fasta, gtf, aligner, directory):
    prepare_annotation(gtf, directory / "annotation")
    reference = Reference(None, fasta, directory / "annotation")
    runs = [
        (run, reference.quantify(run.fastq, aligner, logs=directory))
        for run in read_sheet(sheet).runs
    ]
    genes = pd.read_csv(reference.annotation / "genes.tsv", sep="\t")["gene"]
    return astuple(collect_counts(runs, genes, ()))[:3]


def test_arabidopsis_counts_match_reference(public_data, aligner, tmp_path):
    data = public_data / "reads" / "arabidopsis"
    counts, quality, versions = count_study(
        data / "samples.tsv", data / "tair10.fasta", data / "tair10.gtf", aligner, tmp_path
    )
    expected = pd.read_csv(data / "expected_counts.tsv", sep="\t", index_col=0)
    expected = expected[~expected.index.str.startswith("__")]
    assert sorted(counts.index) == sorted(expected.index)
    correlation = np.log1p(counts).corrwith(np.log1p(expected))
    assert len(correlation) == 7
    assert correlation.min(skipna=False) >= 0.99, correlation
    assert set(quality["strandedness"]) == {"no"}
    assert list(versions) == [aligner]


def test_write_demo_inputs_is_deterministic(tmp_path):
    def write_files(name, seed):
        write_demo_inputs(tmp_path / name, seed)
        return {p.name: p.read_bytes() for p in (tmp_path / name).rglob("*") if p.is_file()}

    first = write_files("a", 5)
    assert first == write_files("b", 5)
    assert first["genome.fa"] != write_files("c", 6)["genome.fa"]
    assert all(f'"{symbol}"'.encode() in first["genes.gtf"] for symbol in HOUSEKEEPING)


def test_write_demo_inputs_covers_every_run_layout(tmp_path):
    write_demo_inputs(tmp_path)
    runs = read_sheet(tmp_path / "samples.tsv").runs
    layouts = {(len(run.fastq), run.fastq[0].suffix) for run in runs}
    assert layouts == {(2, ".gz"), (1, ".gz"), (1, ".fastq")}
    assert len(runs) == len({run.sample for run in runs}) + 1

import numpy as np
import pandas as pd
import pytest

from reads2de.inputs.counts import convert_count_frame, read_counts
from support.inputs import get_error_message, make_sheet, write_file

SHEET = make_sheet(*"abcdef")
RNG = np.random.default_rng(5)
MEANS = RNG.lognormal(4.5, 2.2, (12_000, 1)) * RNG.uniform(0.7, 1.4, 6)
COUNTS = RNG.negative_binomial(20, 20 / (20 + MEANS))
PER_KILOBASE = COUNTS / RNG.lognormal(0.7, 0.6, (12_000, 1))
CPM = COUNTS / COUNTS.sum(axis=0) * 1e6
TPM = PER_KILOBASE / PER_KILOBASE.sum(axis=0) * 1e6
FPKM = PER_KILOBASE / COUNTS.sum(axis=0) * 1e6


def make_frame(values):
    return pd.DataFrame(values, [f"g{n}" for n in range(len(values))], SHEET.samples.index)


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (TPM, "adds up to a million"),
        (CPM.round(2), "adds up to a million"),
        (CPM.round(), "adds up to a million"),
        (FPKM.round(2), "scale of FPKM"),
        (FPKM.round(1), "scale of FPKM"),
        (FPKM[:5], "raw counts"),
        (TPM[TPM.min(axis=1) > 5], "raw counts"),
        (np.log2(COUNTS + 1), "as logarithms are"),
        (np.log2(CPM + 0.1), "has -3.3"),
        ((COUNTS / [0.71, 0.93, 1, 1.12, 1.27, 1.4]).round(3), "times a factor"),
        (TPM * 20, "the same total"),
    ],
)
def test_convert_count_frame_rejects_normalized_values(values, reason):
    message = get_error_message(convert_count_frame, make_frame(values), SHEET)
    assert reason in message
    assert "start from the reads" in message
    assert "NCBI's own counts" in message


@pytest.mark.parametrize(
    "values",
    [
        COUNTS + RNG.random(COUNTS.shape) * (RNG.random((12_000, 1)) < 0.6),
        COUNTS * RNG.lognormal(0, 0.05, COUNTS.shape),
    ],
    ids=["shared reads", "scaled by length"],
)
def test_convert_count_frame_rounds_estimated_counts(values):
    assert np.array_equal(convert_count_frame(make_frame(values), SHEET).counts, np.rint(values))


def test_read_counts_rejects_rounded_tpm_by_file_name(tmp_path):
    text = make_frame(FPKM.round()).to_csv()
    assert "its name says TPM" in get_error_message(
        read_counts, write_file(tmp_path / "x_TPM.csv", text), SHEET
    )
    assert len(read_counts(write_file(tmp_path / "TPM1_knockout.csv", text), SHEET).counts) == len(
        TPM
    )


def test_convert_count_frame_accepts_reads_subsampled_to_a_million():
    counts = RNG.multinomial(10**6, (COUNTS / COUNTS.sum(axis=0)).T).T
    assert np.array_equal(convert_count_frame(make_frame(counts), SHEET).counts, counts)


def test_convert_count_frame_rejects_base_coverage():
    coverage = (COUNTS * RNG.uniform(60, 100, COUNTS.shape)).round()
    assert "base coverage" in get_error_message(convert_count_frame, make_frame(coverage), SHEET)


def test_convert_count_frame_accepts_genes_that_are_off_in_one_condition():
    counts = COUNTS[COUNTS.min(axis=1) > 50]
    counts[:300, :3] = counts[300:600, 3:] = 0
    assert np.array_equal(convert_count_frame(make_frame(counts), SHEET).counts, counts)


@pytest.mark.parametrize(
    "make_copy",
    [lambda column: column, lambda column: column * 3, lambda column: np.append(column[:-1], 7)],
    ids=["identical", "scaled", "edited"],
)
def test_convert_count_frame_rejects_copied_columns(make_copy):
    counts = COUNTS.copy()
    counts[:, 4] = make_copy(counts[:, 1])
    assert "Samples 'b', 'e' have" in get_error_message(
        convert_count_frame, make_frame(counts), SHEET
    )


@pytest.mark.parametrize("gene_count", [20, 100, 12_000])
def test_convert_count_frame_accepts_technical_replicates(gene_count):
    counts = RNG.poisson(MEANS[:gene_count, :1] * [1, 1, 0.01, 0.01, 5, 5])
    assert np.array_equal(convert_count_frame(make_frame(counts), SHEET).counts, counts)

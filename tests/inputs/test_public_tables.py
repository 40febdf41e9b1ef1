"""Compare real, unedited tables with pandas, given the location of each one's counts."""

import pandas as pd
import pytest

from reads2de.cli import main
from reads2de.inputs.counts import read_counts
from reads2de.inputs.sheet import read_sheet
from support.inputs import make_sheet, write_file

pytestmark = pytest.mark.slow


def read_per_sample(directory, read):
    return pd.DataFrame(
        {path.name.split(".")[0]: read(path) for path in sorted(directory.iterdir())}
    )


def read_featurecounts(path):
    table = pd.read_table(path, skiprows=1, index_col=0).iloc[:, 5:]
    return table.rename(columns=lambda name: name.split(".")[0])


def read_geo(path):
    table = pd.read_table(path, index_col=0).drop(columns="Length").rename(index=str)
    return table.rename(columns=lambda name: name.split("_")[0])


def read_star(directory):
    return read_per_sample(
        directory, lambda path: pd.read_table(path, header=None, index_col=0)[1][4:]
    )


def read_rsem(directory):
    return read_per_sample(
        directory, lambda path: pd.read_table(path, index_col=0).expected_count.round()
    )


TABLES = {
    "featurecounts/counts.txt": read_featurecounts,
    "geo/GSE60450_Lactation-GenewiseCounts.txt": read_geo,
    "star": read_star,
    "rsem": read_rsem,
}


def assert_equal_counts(counts, expected):
    assert list(counts.index) == list(expected.index)
    assert list(counts) == list(expected)
    assert (counts.to_numpy() == expected.to_numpy()).all()


@pytest.mark.parametrize("name", TABLES)
def test_read_counts_equals_pandas_on_public_tables(public_data, name):
    path = public_data / "tables" / name
    expected = TABLES[name](path).iloc[:, ::-1]
    assert_equal_counts(read_counts(path, make_sheet(*expected)).counts, expected)


def test_read_counts_equals_pandas_on_public_workbook(public_data):
    directory = public_data / "tables" / "xlsx"
    sheet = read_sheet(directory / "metadata.xlsx", control="A549 WT")
    assert sheet.samples["condition"].tolist() == sheet.samples["Cell line"].tolist()
    table = read_counts(directory / "raw_counts.xlsx", sheet)
    expected = pd.read_excel(directory / "raw_counts.xlsx", engine="calamine", index_col=0)
    assert_equal_counts(table.counts, expected.iloc[:, 2:])
    assert table.symbols["ENSG00000227232"] == "WASH7P"


def test_read_counts_equals_pandas_on_public_r_data(public_data):
    directory = public_data / "counts" / "embryo"
    table = read_counts(
        public_data / "services/authors/cell.rda", read_sheet(directory / "samples.tsv")
    )
    assert_equal_counts(table.counts, pd.read_table(directory / "counts.tsv.gz", index_col=0))


def test_de_reads_directory_of_star_files(public_data, tmp_path):
    directory = public_data / "tables" / "star"
    expected = read_star(directory)
    text = "sample,condition\n" + "".join(f"{name},{name[0]}\n" for name in expected)
    options = {
        "counts": directory,
        "samples": write_file(tmp_path / "s.csv", text),
        "out": tmp_path / "out",
    }
    argv = [f"--{name}={value}" for name, value in options.items()]
    assert main(["de", *argv, "--control=M", "--no-report"]) == 0
    assert_equal_counts(pd.read_table(tmp_path / "out" / "counts.tsv", index_col=0), expected)

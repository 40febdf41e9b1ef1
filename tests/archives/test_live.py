"""The real services. Opt in with: READS2DE_LIVE=1 pytest tests/archives/test_live.py"""

import gzip
import os
import shutil
from pathlib import Path

import pytest
import requests

from reads2de.archives import hosts, sra
from reads2de.archives.providers import locate_reference
from reads2de.archives.reads import fetch_reads, find_runs, measure_downloads
from reads2de.archives.references import get_reference_sources, parse_reference, propose_reference
from reads2de.archives.soft import fetch_series
from reads2de.archives.store import fetch_file
from reads2de.archives.transfer import download
from reads2de.cli import main
from reads2de.config.io import load_config
from reads2de.core.errors import InputError
from reads2de.inputs.counts import read_counts
from reads2de.inputs.gene_tables import read_symbols
from reads2de.inputs.sheet import read_sheet
from reads2de.study.examples import EXAMPLES
from reads2de.study.from_geo import get_go_sources

pytestmark = [
    pytest.mark.skipif(
        os.environ.get("READS2DE_LIVE") != "1", reason="set READS2DE_LIVE=1 to use the network"
    ),
    pytest.mark.usefixtures("empty_cache"),
]

SMALL_RUN = "SRR000001"


@pytest.fixture
def fetch(tmp_path):
    def run(url, checksum=None):
        target = tmp_path / Path(url).name
        fetch_file(url, checksum, target, tmp_path / "staging")
        return target

    return run


def test_geo_and_ena_list_the_runs_of_the_embryo_example():
    series = fetch_series("GSE36552")
    rows = read_sheet(EXAMPLES / "embryo" / "samples.tsv").rows
    experiments = [series.samples[gsm].experiments[0] for gsm in rows["gsm"]]
    runs_by_experiment = find_runs(experiments, series.study)
    assert [run.accession for name in experiments for run in runs_by_experiment[name]] == list(
        rows["run"]
    )
    assert sum(measure_downloads(list(rows["run"])).values()) > 50e9


def test_geo_answers_404_for_an_unknown_series():
    with pytest.raises(InputError, match="no public series"):
        fetch_series("GSE99999999")


@pytest.mark.parametrize("name", ["psoriasis", "psoriasis-authors", "embryo-authors"])
def test_read_counts_accepts_example_tables(fetch, name):
    config = load_config(EXAMPLES / name / "config.yaml")
    path = fetch(config.counts, config.checksums.get(config.counts))
    assert len(read_counts(path, read_sheet(config.samples)).counts) > 6000


def test_ncbi_counts_and_symbols(fetch, tmp_path):
    options = ["--counts", "ncbi", "--condition", "genotype", "--control", "SETD2-proficient"]
    assert main(["geo", "GSE146540", str(tmp_path / "study"), *options]) == 0
    config = load_config(tmp_path / "study" / "config.yaml")
    assert read_symbols(fetch(config.symbols), ["60"])["60"] == "ACTB"


def test_ena_serves_reads_that_pass_their_checksums(tmp_path):
    sources = fetch_reads(SMALL_RUN, tmp_path / "reads", tmp_path / "staging")
    assert sources[0]["url"].startswith(hosts.ENA_FILES)


def test_ncbi_finds_an_experiments_runs():
    assert [run.accession for run in sra.search_runs("SRX144340")] == ["SRR490961"]


def test_sra_serves_an_archive_that_can_be_unpacked(tmp_path):
    archive = tmp_path / f"{SMALL_RUN}.sra"
    download(sra.locate_archive(SMALL_RUN), archive)
    if not shutil.which("fasterq-dump"):
        pytest.skip("the archive is intact; unpacking it needs sra-tools")
    with gzip.open(sra.dump_fastq(archive)[0]) as reads:
        assert reads.readline().startswith(f"@{SMALL_RUN}".encode())


@pytest.mark.parametrize("name", [propose_reference("Saccharomyces cerevisiae"), "sacCer3"])
def test_fetch_file_verifies_small_reference(fetch, name):
    genome, annotation = (
        gzip.decompress(fetch(url).read_bytes()) for url in get_reference_sources(name)
    )
    assert genome.startswith(b">")
    assert b"\texon\t" in annotation


@pytest.mark.parametrize("genome", [True, False], ids=["genome", "annotation"])
@pytest.mark.parametrize(
    "name",
    [
        *map(propose_reference, ["Homo sapiens", "Mus musculus", "Arabidopsis thaliana"]),
        "ensembl-grch37:homo_sapiens:115",
        "hg19:refGene",
        "hg38",
    ],
)
def test_large_references_are_where_they_should_be(name, genome):
    remote = locate_reference(parse_reference(name), genome)[0]
    assert requests.head(remote.url, allow_redirects=True, timeout=60).ok


def test_gene_ontology(fetch):
    urls = get_go_sources("Saccharomyces cerevisiae")
    assert b"[Term]" in fetch(urls["go_ontology"]).read_bytes()
    assert gzip.decompress(fetch(urls["go_annotations"]).read_bytes()).startswith(b"!gaf-version")

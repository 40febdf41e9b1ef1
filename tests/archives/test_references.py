"""Named references and other downloads, from synthetic Ensembl and UCSC directories."""

import gzip
import random
import shutil
import subprocess

import pytest

from reads2de.archives import hosts
from reads2de.archives.bsd_sum import compute_bsd_sum
from reads2de.archives.references import get_reference_sources, parse_reference, propose_reference
from reads2de.archives.store import fetch_file
from reads2de.core.errors import InputError, ToolError
from support.archives import compute_md5

HUMAN = f"{hosts.ENSEMBL}/release-115/fasta/homo_sapiens/dna"


@pytest.fixture
def fetch(empty_cache, tmp_path):
    def run(url, checksum=None, study="study"):
        target = tmp_path / study / "file"
        source = fetch_file(url, checksum, target, tmp_path / "staging")
        return gzip.decompress(target.read_bytes()), source

    return run


@pytest.mark.skipif(not shutil.which("sum"), reason="needs the program sum")
def test_bsd_sum_agrees_with_the_program(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(random.Random(1).randbytes(5_000_001))
    printed = subprocess.run(["sum", path], capture_output=True, check=True).stdout
    assert compute_bsd_sum(path) == tuple(map(int, printed.split()[:2]))


@pytest.mark.parametrize("name", ["GRCh38", "ensembl:homo_sapiens", "hg19/..", "ensembl:../x:1"])
def test_get_reference_sources_rejects_unknown_name(name):
    with pytest.raises(InputError, match="ensembl:homo_sapiens:115"):
        get_reference_sources(name)


def test_propose_reference_ignores_strain_but_not_hybrid():
    assert parse_reference(propose_reference("Oryza sativa Japonica Group")).division == "plants"
    assert propose_reference("Mus musculus") == "ensembl:mus_musculus:115"
    assert propose_reference("Mus musculus x Mus spretus") is None
    assert propose_reference("Escherichia coli") is None


def test_fetch_file_caches_ensembl_primary_assembly(archives, fetch):
    names = ("dna.toplevel", "dna_sm.primary_assembly", "dna.primary_assembly")
    files = {f"Homo_sapiens.GRCh38.{name}.fa.gz": name.encode() for name in names}
    archives.add_ensembl_directory(HUMAN, files)
    genome, _ = get_reference_sources("ensembl:homo_sapiens:115")
    content, source = fetch(genome)
    assert content == b"dna.primary_assembly"
    assert source["url"] == f"{HUMAN}/Homo_sapiens.GRCh38.dna.primary_assembly.fa.gz"
    assert source["checksum"].startswith("sha256:")
    archives.requests.clear()
    assert fetch(genome, study="second") == (content, source)
    assert not archives.requests


def test_fetch_file_does_not_cache_corrupt_reference(archives, fetch):
    name = "Homo_sapiens.GRCh38.dna.toplevel.fa.gz"
    archives.add_ensembl_directory(HUMAN, {name: b">1\nACGT\n"})
    archives.faults[f"{HUMAN}/{name}"] = ["corrupt"] * 2
    genome, _ = get_reference_sources("ensembl:homo_sapiens:115")
    with pytest.raises(ToolError, match="expected checksum sum:"):
        fetch(genome)
    assert fetch(genome)[0] == b">1\nACGT\n"


def test_fetch_file_rejects_unknown_release(archives, fetch):
    with pytest.raises(InputError, match="ensembl:homo_sapiens:999 was not found"):
        fetch(get_reference_sources("ensembl:homo_sapiens:999")[1])


@pytest.mark.parametrize("name", ["mm39.refGene.gtf.gz", "refGene.gtf.gz"])
def test_fetch_file_finds_ucsc_genes_under_either_name(archives, fetch, name):
    directory = f"{hosts.UCSC}/mm39/bigZips"
    compressed = archives.files[f"{directory}/mm39.fa.gz"] = gzip.compress(b">chr6\nAC\n")
    archives.files[f"{directory}/md5sum.txt"] = f"{compute_md5(compressed)}  mm39.fa.gz\n".encode()
    archives.files[f"{directory}/genes/{name}"] = gzip.compress(b"genes")
    genome, annotation = get_reference_sources("mm39:refGene")
    assert fetch(genome)[1]["checksum"] == f"md5:{compute_md5(compressed)}"
    assert fetch(annotation)[0] == b"genes"
    with pytest.raises(InputError, match=r"mm39:ensGene was not found.*track"):
        fetch(get_reference_sources("mm39:ensGene")[1])


def test_get_reference_sources_rejects_known_gene_track():
    with pytest.raises(InputError, match=r"protein or transcript ID\. Use hg38 "):
        get_reference_sources("hg38:knownGene")


def test_fetch_file_caches_only_files_with_checksum(archives, fetch):
    url = f"{hosts.GO_ANNOTATIONS}/gaf/HUMAN-uniprot.gaf.gz"
    old = archives.files[url] = gzip.compress(b"old")
    assert fetch(url)[0] == fetch(url, f"md5:{compute_md5(old)}")[0] == b"old"
    archives.files[url] = gzip.compress(b"new")
    assert fetch(url, study="second")[0] == b"new"
    assert fetch(url, f"md5:{compute_md5(old)}", study="third")[0] == b"old"


def test_fetch_file_rejects_empty_file(archives, fetch):
    archives.files[f"{hosts.GEO}/empty"] = b""
    with pytest.raises(ToolError, match="empty file"):
        fetch(f"{hosts.GEO}/empty")

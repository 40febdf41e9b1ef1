import gzip
import re
import shutil
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reads2de.annotation import genome as fasta
from reads2de.core.errors import InputError, ToolError
from reads2de.core.subprocesses import run_subprocess
from reads2de.layout import WORKFLOW_ROOT
from reads2de.quantification.aligners import star
from reads2de.quantification.index import ensure_index
from reads2de.quantification.registry import QUANTIFIERS, load_quantifier
from reads2de.simulate.genome import Genome
from support.alignment import UNIQUE_GENE_COUNT, Reference, skip_unless_installed

pytestmark = pytest.mark.slow


@given(
    contigs=st.dictionaries(
        st.text("chr12|._", min_size=1, max_size=8), st.text("ACGTNacgt", min_size=1), min_size=1
    ),
    width=st.integers(1, 80),
    ending=st.sampled_from(["\n", "\r\n", " \n\n"]),
    block=st.integers(30, 200),
    compressed=st.booleans(),
)
def test_read_contig_lengths_accepts_any_line_layout(
    tmp_path_factory, contigs, width, ending, block, compressed
):
    lines = []
    for name, bases in contigs.items():
        lines += [
            f">{name} a>b",
            *(bases[offset : offset + width] for offset in range(0, len(bases), width)),
        ]
    text = ending.join(lines).encode("utf-8-sig")
    path = tmp_path_factory.getbasetemp() / ("genome.fa.gz" if compressed else "genome.fa")
    path.write_bytes(gzip.compress(text) if compressed else text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fasta, "_BLOCK_BYTES", block)
        assert fasta.read_contig_lengths(path) == {
            name: len(bases) for name, bases in contigs.items()
        }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a FASTA"),
        (b"chr1\tx\texon\n>a\nAC\n", "not a FASTA"),
        (b">a\nAC\n>a 2\nAC\n", "two sequences named 'a'"),
        (gzip.compress(b">a\nACGT\n")[:-6], "truncated"),
    ],
)
def test_read_contig_lengths_rejects_invalid_fasta(tmp_path, content, message):
    (tmp_path / "genome").write_bytes(content)
    with pytest.raises(InputError, match=message):
        fasta.read_contig_lengths(tmp_path / "genome")


def test_estimate_genome_size_is_close_for_gzip(public_data):
    (path,) = (public_data / "genomes" / "yeast").glob("*.fa.gz")
    assert sum(fasta.read_contig_lengths(path).values()) == 12_157_105
    assert 1 <= fasta.estimate_genome_size(path) / 12_157_105 < 1.2


def test_ensure_index_is_keyed_by_content(reference, aligner, tmp_path):
    index = reference.index(aligner)
    assert Reference.write(reference.genome, tmp_path / "copy").index(aligner) == index
    fewer_genes = Genome(reference.genome.contigs, reference.genome.genes[1:])
    rebuilt = Reference.write(fewer_genes, tmp_path / "fewer").index(aligner) != index
    assert rebuilt == (aligner in ("builtin", "star"))
    assert load_quantifier(aligner).read_index_contigs(index) == list(reference.genome.contigs)


def test_ensure_index_rebuilds_for_changed_genome(reference, tmp_path):
    changed = Genome(reference.genome.contigs | {"extra": b"ACGT" * 50}, reference.genome.genes)
    assert Reference.write(changed, tmp_path).index("builtin") != reference.index("builtin")


def test_ensure_index_reports_and_removes_failed_build(reference, tmp_path, monkeypatch):
    skip_unless_installed("star")
    monkeypatch.setenv("READS2DE_CACHE", str(tmp_path / "cache"))
    (tmp_path / "other.fa").write_text(">other\n" + "ACGT" * 500)
    with pytest.raises(ToolError, match=r"(?s)STAR failed.*no valid exon"):
        ensure_index("star", tmp_path / "other.fa", reference.annotation, 1)
    assert not [path for path in (tmp_path / "cache" / "indexes").iterdir() if path.is_dir()]


def test_star_prefix_length_follows_genome_size_unless_set(reference):
    skip_unless_installed("star")
    assert [star.compute_prefix_length(n) for n in (50_000, 12_157_105, 3_100_000_000)] == [
        6,
        10,
        14,
    ]
    index = ensure_index("star", reference.fasta, reference.annotation, 1, star_index_bases=4)
    assert "genomeSAindexNbases\t4\n" in (index / "genomeParameters.txt").read_text()


@pytest.mark.parametrize(
    ("aligner", "name"),
    [
        ("hisat2", "genome.1.ht2"),
        ("hisat2", "genome.2.ht2"),
        ("star", "SA"),
        ("star", "SAindex"),
    ],
)
def test_validate_index_rejects_truncated_file(reference, aligner, name, tmp_path):
    index = shutil.copytree(reference.index(aligner), tmp_path / "index")
    quantifier = load_quantifier(aligner)
    quantifier.validate_index(index)
    (index / name).write_bytes((index / name).read_bytes()[:-100])
    with pytest.raises(InputError, match="truncated"):
        quantifier.validate_index(index)
    (index / name).unlink()
    with pytest.raises(InputError, match="Remove `index` from the config"):
        reference.quantify(reference.write_reads(tmp_path, 1), aligner, index=index)


def test_validate_index_rejects_older_star_format(reference, tmp_path):
    parameters = shutil.copytree(reference.index("star"), tmp_path / "i") / "genomeParameters.txt"
    parameters.write_text(parameters.read_text().replace("2.7.4a", "20201"))
    with pytest.raises(InputError, match=re.escape("its format is 20201, and STAR needs 2.7.4a")):
        star.validate_index(tmp_path / "i")


def test_hisat2_index_is_selected_by_prefix_or_file(reference, tmp_path):
    for part in reference.index("hisat2").iterdir():
        for prefix in ("mm10.v2", "hg38"):
            shutil.copy(part, tmp_path / part.name.replace("genome", prefix))
    quantifier = load_quantifier("hisat2")
    with pytest.raises(InputError, match=re.escape("several HISAT2 indexes (hg38, mm10.v2)")):
        quantifier.validate_index(tmp_path)
    quantifier.validate_index(tmp_path / "hg38.3.ht2")
    counts = reference.quantify(
        reference.write_reads(tmp_path, 5), "hisat2", index=tmp_path / "mm10.v2"
    )
    assert counts.count_by_category("no")["assigned"] == 5 * UNIQUE_GENE_COUNT


def test_star_inserts_junctions_into_prebuilt_index(reference, tmp_path):
    skip_unless_installed("star")
    shutil.copy(reference.fasta, tmp_path)
    build = "STAR --runMode genomeGenerate --genomeDir bare --genomeFastaFiles genome.fa"
    run_subprocess("STAR", [*build.split(), "--genomeSAindexNbases", "6"], tmp_path)
    reference.quantify(reference.write_reads(tmp_path, 5), "star", index=tmp_path / "bare")
    lines = (tmp_path / "logs" / "run.Log.final.out").read_text().splitlines()
    assert [int(line.split()[-1]) > 20 for line in lines if "Annotated (sjdb)" in line] == [True]


@pytest.mark.parametrize("name", list(QUANTIFIERS))
def test_external_quantifier_has_pinned_environment(name):
    if environment := load_quantifier(name).environment:
        assert f"- {name}=" in (WORKFLOW_ROOT / "envs" / environment).read_text()
    else:
        assert load_quantifier(name).is_installed()


def test_quantify_reads_accepts_annotation_without_introns(reference, aligner, tmp_path):
    genes = [replace(gene, exons=gene.exons[:1]) for gene in reference.genome.genes]
    unspliced = Reference.write(Genome(reference.genome.contigs, genes), tmp_path)
    counts = unspliced.quantify(unspliced.write_reads(tmp_path, 5, mates=1), aligner)
    assert counts.count_by_category("no")["assigned"] >= 5 * UNIQUE_GENE_COUNT - 2


def test_hisat2_uses_large_index(reference, tmp_path):
    skip_unless_installed("hisat2")
    build = ["hisat2-build", "--large-index", str(reference.fasta), "large"]
    run_subprocess("HISAT2", build, tmp_path)
    counts = reference.quantify(
        reference.write_reads(tmp_path, 5), "hisat2", index=tmp_path / "large"
    )
    assert counts.count_by_category("no")["assigned"] == 5 * UNIQUE_GENE_COUNT

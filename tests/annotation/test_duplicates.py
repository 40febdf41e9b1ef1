"""Second copies of sequence are masked or left out, and the reference record says so."""

import pytest

from reads2de.annotation import duplicates, genome
from reads2de.annotation.duplicates import find_duplicated_sequence, is_alternate_contig
from reads2de.annotation.genome import read_contigs, write_uncompressed_genome
from reads2de.annotation.prepare import prepare_annotation, read_gene_attributes
from reads2de.annotation.sequences import write_transcript_sequences
from reads2de.core.files import read_json
from reads2de.quantification.registry import QUANTIFIERS
from reads2de.study.preflight.contigs import compare_contigs
from support.alignment import Reference
from support.annotation import draw_sequence, format_rows, write_duplicated_reference


@pytest.mark.parametrize("block_bytes", [333, 1 << 22])
def test_prepare_annotation_masks_copies_and_drops_their_genes(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(genome, "_BLOCK_BYTES", block_bytes)
    genes = write_duplicated_reference(tmp_path)
    source, directory = tmp_path / "genome.fa", tmp_path / "annotation"
    prepare_annotation(tmp_path / "genes.gtf", directory, source)

    attributes = read_gene_attributes(directory)
    assert list(attributes.index) == sorted(genes)
    for gene, bases in genes.items():
        assert attributes.loc[gene, "gc_fraction"] == (bases.count("G") + bases.count("C")) / 1000
    record = read_json(directory / "reference.json")
    assert record["excluded_gene_count"] == 2
    assert record["notes"][0] == "Pseudoautosomal sequence was masked at chrY:201-3,200."

    lengths = write_uncompressed_genome(source, tmp_path / "masked.fa", directory)
    assert list(lengths) == ["chr6", "chrX", "chrY"]
    original, masked = (dict(read_contigs(p, lengths)) for p in (source, tmp_path / "masked.fa"))
    assert masked == original | {"chrY": b"N" * 3200 + original["chrY"][3200:]}


@pytest.mark.slow
@pytest.mark.parametrize("aligner", QUANTIFIERS)
def test_every_aligner_counts_genes_of_duplicated_sequence(tmp_path, aligner):
    genes = write_duplicated_reference(tmp_path)
    reference = Reference(None, tmp_path / "genome.fa", tmp_path / "annotation")
    prepare_annotation(tmp_path / "genes.gtf", reference.annotation, reference.fasta)
    records = (
        f"@{gene}:{start}\n{bases[start : start + 75]}\n+\n{'I' * 75}\n"
        for gene, bases in genes.items()
        for start in range(0, 900, 18)
    )
    (tmp_path / "reads.fastq").write_text("".join(records))
    counts = reference.quantify([tmp_path / "reads.fastq"], aligner)
    assert counts.gene_counts[0].tolist() == [50] * 4


def test_compare_contigs_warns_of_alternate_contigs_in_a_bam_file(caplog):
    compare_contigs({"chr6": 900, "chr6_cox_hap2": 90}, "a.bam", {"chr6": 100})
    assert "alternate contigs in a.bam ('chr6_cox_hap2')" in caplog.text


@pytest.mark.parametrize(
    "headers",
    [
        ("X dna:chromosome", "Y dna:chromosome"),
        ("NC_1.1 Mus musculus chromosome X, GRCm39", "NC_2.1 Mus musculus chromosome Y, GRCm39"),
        ("chrZ", "chrW"),
    ],
)
def test_find_duplicated_sequence_finds_regions_at_both_ends(tmp_path, headers):
    first, last = draw_sequence(12_000, 1), draw_sequence(11_000, 2)
    x, y = (
        f"{first}A{draw_sequence(50_000, 3)}A{last}",
        f"N{first}C{draw_sequence(9000, 4)}C{last}NN",
    )
    (tmp_path / "genome.fa").write_text(f">{headers[1]}\n{y}\n>{headers[0]}\n{x}\n")
    regions = find_duplicated_sequence(tmp_path / "genome.fa")["masked_regions"]
    assert [tuple(region.values()) for region in regions] == [
        (headers[1].split()[0], 2, 12_001),
        (headers[1].split()[0], 21_004, 32_003),
    ]


def test_find_duplicated_sequence_ignores_a_short_repeat(tmp_path):
    repeat = draw_sequence(400, 1)
    x, y = repeat + draw_sequence(20_000, 2), repeat + draw_sequence(20_000, 3)
    (tmp_path / "genome.fa").write_text(f">X\n{x}\n>Y\n{y}\n")
    assert not find_duplicated_sequence(tmp_path / "genome.fa")["masked_regions"]


def test_find_duplicated_sequence_recognizes_grch38_by_length(tmp_path, monkeypatch):
    def read_chunks(path):
        for name, length in (("NC_000023.11", 156_040_895), ("NC_000024.10", 57_227_415)):
            yield from (name, range(length))

    monkeypatch.setattr(duplicates, "read_fasta_chunks", read_chunks)
    assert find_duplicated_sequence(tmp_path)["masked_regions"] == [
        {"contig": "NC_000024.10", "start": 10_001, "end": 2_781_479},
        {"contig": "NC_000024.10", "start": 56_887_903, "end": 57_217_415},
    ]


ALTERNATE_HEADERS = """chr1_KI270762v1_alt
chr1_jh636052_fix
chr6_cox_hap2
CHR_HSCHR6_MHC_COX_CTG1 dna:chromosome chromosome:GRCh38:CHR_HSCHR6_MHC_COX_CTG1:1:9:1 HAP
CHR_MG132_PATCH
HG76_PATCH dna:scaffold scaffold:GRCh38:HG76_PATCH:1:6367528:1
HSCHR1_1_CTG3
KI270762.1 HSCHR1_1_CTG3
NT_187600.1 Homo sapiens chromosome 14 genomic contig, GRCh38.p14 alternate locus group ALT_REF_LOCI
NW_012132914.1 Homo sapiens chromosome 1 genomic patch of type FIX, GRCh38.p14 PATCHES HG1342_PATCH
HLA-A*01:01:01:02N"""
PRIMARY_HEADERS = """chr1_KI270706v1_random
chrUn_gl000211
CHR_1
chr2_hap1
scaffold_12_alt
GL000008.2 HSCHR4_RANDOM_CTG4
1 dna:chromosome chromosome:GRCh38:1:1:248956422:1 REF
NC_060938.1 Homo sapiens isolate CHM13 chromosome 14, alternate assembly T2T-CHM13v2.0
NT_187372.1 chromosome 9 unlocalized scaffold, Primary Assembly HSCHR9_UNLOCALIZED_CTG1"""


def test_is_alternate_contig_knows_each_provider():
    headers = f"{ALTERNATE_HEADERS}\n{PRIMARY_HEADERS}".splitlines()
    alternates = [header for header in headers if is_alternate_contig(header, {"chr1", "chr6"})]
    assert alternates == ALTERNATE_HEADERS.splitlines()


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("#!genome-build GRCh38.p14\n#!genome-build-accession X\n", ["GRCh38.p14", None]),
        (
            "#!genome-build ASM1v2\r\n#!annotation-source NCBI RefSeq 110\r\n",
            ["ASM1v2", "NCBI RefSeq 110"],
        ),
        (
            "##description: annotation of the human genome (GRCh38), version 44 (Ensembl 110)\n",
            ["GRCh38", "version 44 (Ensembl 110)"],
        ),
    ],
)
def test_prepare_annotation_records_assembly_and_release(tmp_path, header, expected):
    (tmp_path / "genes.gtf").write_text(header + format_rows('exon 1 9 + gene_id "a";'))
    prepare_annotation(tmp_path / "genes.gtf", tmp_path)
    record = read_json(tmp_path / "reference.json")
    assert [record["assembly"], record["release"]] == expected


def test_write_transcript_sequences_splices_and_orients(tmp_path):
    (tmp_path / "genome.fa").write_text(">2\nGGGA\n>1\nAAcc\nGGTTAC\n")
    minus, plus = 'gene_id "a"; transcript_id "t2";', 'gene_id "b"; transcript_id "t1";'
    rows = format_rows(f"exon 7 10 - {minus}", f"exon 1 3 - {minus}")
    (tmp_path / "genes.gtf").write_text(rows + format_rows(f"exon 2 4 + {plus}", contig="2"))
    prepare_annotation(tmp_path / "genes.gtf", tmp_path)
    write_transcript_sequences(tmp_path / "genome.fa", tmp_path, tmp_path / "transcripts.fa")
    assert (tmp_path / "transcripts.fa").read_text() == ">t1\nGGA\n>t2\nGTAAGTT\n"

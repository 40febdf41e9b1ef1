"""No transcribed gene or part of one is lost, and distinct loci are not merged."""

import random

import polars as pl
import pytest

from reads2de.annotation.genes import read_gene_models
from reads2de.annotation.intervals import drop_overlapping, merge_intervals
from reads2de.core.errors import InputError
from support.annotation import format_rows


@pytest.fixture
def read_models(tmp_path):
    def read_text(*texts):
        (tmp_path / "genes").write_text("".join(texts))
        return read_gene_models(tmp_path / "genes")

    return read_text


def list_exons(models):
    exons = {}
    for gene, start, end in sorted(models.exons.select("gene", "start", "end").rows()):
        exons.setdefault(gene, []).append((start + 1, end))
    return exons


CASES = {
    "noncoding exons": (
        ["snoRNA 1 90 + ID=a", "noncoding_exon 1 30 + Parent=a", "noncoding_exon 61 90 + Parent=a"],
        {"a": [(1, 30), (61, 90)]},
    ),
    "pseudogene": (
        [
            "pseudogene 1 90 + ID=a",
            "pseudogenic_transcript 1 90 + ID=t;Parent=a",
            "pseudogenic_exon 1 30 + Parent=t",
        ],
        {"a": [(1, 30)]},
    ),
    "CDS and UTRs": (
        [
            "gene 1 300 + ID=a",
            "mRNA 1 300 + ID=t;Parent=a",
            "five_prime_UTR 1 20 + Parent=t",
            "five_prime_UTR_intron 21 80 + Parent=t",
            "five_prime_UTR 81 100 + Parent=t",
            "CDS 101 200 + Parent=t",
            "three_prime_UTR 201 300 + Parent=t",
        ],
        {"a": [(1, 20), (81, 300)]},
    ),
    "implied UTRs": (
        ["mRNA 1 300 + ID=a", "CDS 51 100 + Parent=a", "CDS 201 250 + Parent=a"],
        {"a": [(1, 100), (201, 300)]},
    ),
    "UTR beside exons, CDS across an intron": (
        [
            'exon 101 200 + gene_id "a"; transcript_id "t";',
            'exon 301 400 + gene_id "a"; transcript_id "t";',
            'CDS 101 400 + gene_id "a"; transcript_id "t";',
            '3UTR 401 450 + gene_id "a"; transcript_id "t";',
        ],
        {"a": [(101, 200), (301, 450)]},
    ),
    "one isoform without exons": (
        [
            'exon 1 100 + gene_id "a"; transcript_id "t1";',
            'CDS 301 400 + gene_id "a"; transcript_id "t2";',
        ],
        {"a": [(1, 100), (301, 400)]},
    ),
    "no parts": (
        [
            "gene 1 80 + ID=a",
            "tRNA 5 76 + ID=t;Parent=a",
            "rRNA 101 200 - ID=b",
            "pseudogene 198 300 - ID=c",
            "repeat_region 401 500 + ID=d",
        ],
        {"a": [(5, 76)], "b": [(101, 200)], "c": [(198, 300)]},
    ),
    "no parts, GTF": (
        [
            'gene 1 80 + gene_id "a"; transcript_id "";',
            'gene 101 400 + gene_id "b";',
            'transcript 101 400 + gene_id "b"; transcript_id "t";',
            'exon 101 200 + gene_id "b"; transcript_id "t";',
            'exon 301 400 + gene_id "b"; transcript_id "t";',
        ],
        {"a": [(1, 80)], "b": [(101, 200), (301, 400)]},
    ),
    "miRBase": (
        ["miRNA_primary_transcript 1 80 + ID=a", "miRNA 10 31 + ID=m;Derives_from=a"],
        {"a": [(1, 80), (10, 31)]},
    ),
    "operon": (
        [
            "operon 1 300 + ID=o",
            *(f"gene {s} {s + 99} + ID={g};Parent=o" for g, s in (("a", 1), ("b", 201))),
            *(f"CDS {s} {s + 99} + Parent={g}" for g, s in (("a", 1), ("b", 201))),
        ],
        {"a": [(1, 100)], "b": [(201, 300)]},
    ),
    "transcript typed as a gene": (
        ["gene 1 90 + ID=gene:a", "pseudogene 1 90 + ID=t;Parent=gene:a", "exon 1 90 + Parent=t"],
        {"a": [(1, 90)]},
    ),
    "unlinked gene row": (
        ["gene 1 90 + ID=a_gene;locus_tag=a", "CDS 1 90 + ID=a;locus_tag=a"],
        {"a": [(1, 90)]},
    ),
    "locus around genes": (
        ["gene 1 900 + ID=IGH", "C_gene_segment 101 200 + ID=IGHM", "exon 101 200 + Parent=IGHM"],
        {"IGHM": [(101, 200)]},
    ),
    "parentless CDS": (
        [
            "mRNA 1 200 + ID=a",
            "exon 1 200 + Parent=a",
            "CDS 51 100 + ID=old",
            "CDS 251 280 + ID=old",
            "CDS 301 400 + ID=b",
            "CDS 501 600 + ID=c",
            "CDS 701 800 + note=x",
        ],
        {"a": [(1, 200)], "b": [(301, 400)], "c": [(501, 600)]},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_read_gene_models_selects_exons_in_any_row_order(read_models, case):
    rows, expected = CASES[case]
    for ordered_rows in (rows, rows[::-1]):
        assert list_exons(read_models(format_rows(*ordered_rows))) == expected


def test_read_gene_models_tallies_skipped_rows_by_type(read_models):
    rows = [*CASES["parentless CDS"][0], "intron 1 5 + Parent=a", "ARS 1 9 . ID=x"]
    assert read_models(format_rows(*rows)).skipped_rows == {"ARS": 1, "CDS": 3, "intron": 1}


def test_read_gene_models_takes_biotype_from_gene_row_or_type(read_models):
    gtf = format_rows('gene 1 9 + gene_id "a"; gene_biotype "rRNA";', 'exon 1 9 + gene_id "a";')
    assert read_models(gtf).genes["biotype"].to_list() == ["rRNA"]
    models = read_models(format_rows(*CASES["no parts"][0]))
    assert models.genes["biotype"].to_list() == ["tRNA", "rRNA", "pseudogene"]


def test_read_gene_models_splits_stringtie_locus_unless_transcripts_overlap(read_models):
    transcripts = [
        (1, 100, "A"),
        (201, 300, "B"),
        (401, 500, "C"),
        (601, 700, "A2"),
        (251, 450, ""),
    ]
    rows = [
        f'exon {start} {end} + gene_id "M.1"; transcript_id "t{start}"; gene_name "{name}";'
        for start, end, name in transcripts
    ]
    genes = read_models(format_rows(*rows)).genes
    assert genes.select("gene", "symbol").rows() == [
        ("M.1:A", "A"),
        ("M.1:A2", "A2"),
        ("M.1:B", "B,C"),
    ]


def test_read_gene_models_splits_an_id_reused_on_another_contig_but_not_a_symbol(read_models):
    reused = ["gene 11 90 + ID=g1", "CDS 11 90 + Parent=g1"]
    models = read_models(format_rows(*reused), format_rows(*reused, contig="2"))
    assert models.genes["gene"].to_list() == ["g1", "g1:2:11"]
    copy = 'exon 1 90 + gene_id "MIR1"; transcript_id "NR_1"; gene_name "MIR1";'
    models = read_models(format_rows(copy), format_rows(copy, contig="2"))
    assert models.genes["gene"].to_list() == ["MIR1"]


def test_read_gene_models_rejects_protein_ids_as_genes(read_models):
    rows = [
        f'exon {start} {start + 99} + gene_id "P{start}-{n}"; transcript_id "uc{start}.{n}";'
        for start in range(1, 12_000, 200)
        for n in (1, 2)
    ]
    with pytest.raises(InputError, match="knownGene"):
        read_models(format_rows(*rows))


@pytest.mark.parametrize(
    ("name", "gene_count", "example"),
    [
        ("sgd_chr1_chr2.gff3.gz", 606, "snR18"),  # its genes, pseudogenes and RNAs
        ("wormbase_ws199_excerpt.gff3", 2, "Gene:WBGene00000138"),
    ],
)
def test_read_gene_models_on_public_files(public_data, name, gene_count, example):
    genes = read_gene_models(public_data / "annotations" / name).genes["gene"]
    assert len(genes) == gene_count
    assert example in genes


@pytest.mark.parametrize("seed", range(10))
def test_interval_operations_agree_with_sets_of_bases(seed):
    rng = random.Random(seed)
    one, other = (
        pl.DataFrame(
            [(rng.randrange(3), s := rng.randrange(90), s + rng.randint(1, 9)) for _ in range(15)],
            schema=["group", "start", "end"],
            orient="row",
        )
        for _ in range(2)
    )

    def list_bases(rows):
        return [(group, base) for group, start, end in rows for base in range(start, end)]

    covered = set(list_bases(other.rows()))
    assert list_bases(merge_intervals(other, ["group"]).rows()) == sorted(covered)
    expected = [row for row in one.rows() if covered.isdisjoint(list_bases([row]))]
    assert sorted(drop_overlapping(one, other, ["group"]).rows()) == sorted(expected)

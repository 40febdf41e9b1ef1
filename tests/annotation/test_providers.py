"""Each provider's way of writing a gene gives the same gene."""

import codecs
import gzip
import lzma
from dataclasses import replace

import pytest

from reads2de.annotation import index, rows
from reads2de.annotation.genes import read_annotation_contigs
from reads2de.annotation.prepare import prepare_annotation, read_gene_attributes
from reads2de.core.errors import InputError
from support.annotation import format_rows


def prepare_files(directory, content, name="genes"):
    (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    prepare_annotation(directory / name, directory / "out")
    return {path.name: path.read_text() for path in (directory / "out").glob("*.*t*")}


def list_genes(files):
    return dict(line.split("\t")[:2] for line in files["genes.tsv"].splitlines()[1:])


def format_gtf_gene(first, second):
    return format_rows(
        f"exon 101 200 + {first}",
        f"CDS 150 200 + {first}",
        f"exon 301 400 + {first}",
        f"exon 101 200 + {second}",
        f"exon 501 600 + {second}",
    )


ENSEMBL = format_gtf_gene(
    'gene_id "G1"; transcript_id "T1"; gene_name "ACTB";',
    'gene_id "G1"; transcript_id "T2"; gene_name "ACTB";',
)
PROVIDERS = {
    "Ensembl GTF": "#!genome-build X\n" + format_rows('gene 101 600 + gene_id "G1";') + ENSEMBL,
    "RefSeq GTF": format_gtf_gene(
        'gene_id "G1"; transcript_id "T1"; note "a; gene b"; gene "ACTB"; ',
        'gene_id "G1"; transcript_id "T2"; gene "ACTB"; ',
    ),
    "Ensembl GFF3": format_rows(
        "biological_region 1 9 . logic_name=cpg",
        'gene 101 600 + ID=gene:G1;Name=ACTB;description=5" end [Acc:1%3B2];gene_id=G1',
        "mRNA 101 400 + ID=transcript:T1;Parent=gene:G1;Name=ACTB-201",
        "exon 101 200 + Parent=transcript:T1;Name=E1",
        "exon 301 400 + Parent=transcript:T1;Name=E2",
        "lnc_RNA 101 600 + ID=transcript:T2;Parent=gene:G1",
        "exon 101 200 + Parent=transcript:T2;Name=E1",
        "exon 501 600 + Parent=transcript:T2;Name=E3",
    ),
    "GENCODE GFF3": format_rows(
        "gene 101 600 + ID=G1;gene_id=G1;gene_name=ACTB",
        "transcript 101 400 + ID=T1;Parent=G1;gene_id=G1;gene_name=ACTB",
        "exon 101 200 + ID=exon:T1:1;Parent=T1;gene_id=G1;gene_name=ACTB",
        "exon 301 400 + ID=exon:T1:2;Parent=T1;gene_id=G1;gene_name=ACTB",
        "transcript 101 600 + ID=T2;Parent=G1;gene_id=G1;gene_name=ACTB",
        "exon 101 200 + ID=exon:T2:1;Parent=T2;gene_id=G1;gene_name=ACTB",
        "exon 501 600 + ID=exon:T2:2;Parent=T2;gene_id=G1;gene_name=ACTB",
    ),
    "RefSeq GFF3": format_rows(
        "region 1 9000 + ID=1:1..9000;Name=1",
        "gene 101 600 + ID=gene-G1;Dbxref=GeneID:60;Name=ACTB;gene=ACTB",
        "mRNA 101 400 + ID=rna-T1;Parent=gene-G1;gene=ACTB",
        "exon 101 200 + ID=exon-T1-1;Parent=rna-T1;gene=ACTB",
        "exon 301 400 + ID=exon-T1-2;Parent=rna-T1;gene=ACTB",
        "CDS 150 200 + ID=cds-P1;Parent=rna-T1;gene=ACTB",
        "primary_transcript 101 600 + ID=rna-pre;Parent=gene-G1",
        "miRNA 101 600 + ID=rna-T2;Parent=rna-pre",
        "exon 101 200 + ID=exon-T2-1;Parent=rna-T2",
        "exon 501 600 + ID=exon-T2-2;Parent=rna-T2",
    ),
    "shared exons, children first, then sequences": format_rows(
        "exon 501 600 + Parent=T2",
        "exon 101 200 + Parent=T1,T2",
        "exon 301 400 + Parent=T1",
        "CDS 150 200 + Parent=T1,T1-Protein;",
        "protein 150 200 + ID=T1-Protein;Derives_from=T1",
        "mRNA 101 400 + ID=T1;Parent=G%31",
        "mRNA 101 600 + ID=T2;Parent=G%31",
        "gene 101 600 * ID=G%31;Name=ACTB",
    )
    + "##FASTA\n>1\nACGT\n",
}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_prepare_annotation_reads_each_provider(tmp_path, provider):
    files = prepare_files(tmp_path, PROVIDERS[provider])
    assert list_genes(files) == {"G1": "ACTB"}
    assert files["transcripts.tsv"] == "transcript\tgene\nT1\tG1\nT2\tG1\n"
    assert read_gene_attributes(tmp_path / "out").loc["G1", "length"] == 300
    assert files["splice_sites.txt"] == "1\t199\t300\t+\n1\t199\t500\t+\n"
    exons = [line.split("\t") for line in files["exons.gtf"].splitlines()]
    assert [row[3] for row in exons] == ["101", "301", "101", "501"]
    assert read_annotation_contigs(tmp_path / "genes") == {"1": 600}


@pytest.mark.parametrize(
    "save",
    [
        gzip.compress,
        lambda data: codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: b"\n \t\n" + data.rstrip(),
        lambda data: data.replace(b'";', b'" ;'),
        lambda data: b'browser position 1:1-9\ntrack name="my genes" color=0,0,0\n' + data,
        lambda data: b"1\tx\tchromosome\t0\t900\t.\t.\t.\n" + data,
        lambda data: data.replace(b'"ACTB";', b'"ACTB"; note "5" end";', 1),
    ],
    ids=["gzip", "Windows", "CR", "blank lines", "spaces", "track", "8 columns", "stray quote"],
)
def test_prepare_annotation_ignores_encoding_details(tmp_path, save):
    assert prepare_files(tmp_path, save(ENSEMBL.encode())) == prepare_files(tmp_path, ENSEMBL)


def test_prepare_annotation_agrees_on_tair_gff_and_gtf(public_data, tmp_path):
    for suffix in ("gff", "gtf"):
        prepare_annotation(
            public_data / "reads" / "arabidopsis" / f"tair10.{suffix}", tmp_path / suffix
        )
    gff, gtf = (
        (tmp_path / suffix / "exons.gtf").read_text().splitlines() for suffix in ("gff", "gtf")
    )
    # The GTF was made from the rows of type exon, and lacks the one pseudogenic_exon.
    assert set(gtf) < set(gff)
    assert len(gff) == len(gtf) + 1


def test_prepare_annotation_groups_or_rejects_isoform_ids(tmp_path):
    names = ['gene_id "T1"; transcript_id "T1";', 'gene_id "T2"; transcript_id "T2";']
    files = prepare_files(
        tmp_path, format_gtf_gene(*(f'{name} gene_name "ACTB";' for name in names))
    )
    assert list_genes(files) == {"ACTB": "ACTB"}
    with pytest.raises(InputError, match="isoforms their own gene IDs"):
        prepare_files(tmp_path, format_gtf_gene(*names))


def test_prepare_annotation_uses_cds_without_exons(tmp_path):
    bacterial = format_rows(
        "gene 1 90 + ID=gene-b1;Name=thrL",
        "CDS 1 90 + ID=cds-1;Parent=gene-b1",
        "gene 201 270 - ID=gene-b2;Name=ileV",
        "tRNA 201 270 - ID=rna-b2;Parent=gene-b2",
        "exon 201 270 - Parent=rna-b2",
        "CDS 301 390 + ID=b3;locus_tag=b3",
    )
    assert list_genes(prepare_files(tmp_path, bacterial)) == {"b1": "thrL", "b2": "ileV", "b3": ""}


def test_prepare_annotation_renames_transcript_at_second_locus(tmp_path):
    attributes = 'gene_id "=G"; transcript_id "T";'
    files = prepare_files(
        tmp_path, format_rows(f"exon 1 50 + {attributes}", f"exon 201 250 - {attributes}")
    )
    assert [line.split('"')[3] for line in files["exons.gtf"].splitlines()] == ["T", "T_copy1"]
    assert files["splice_sites.txt"] == ""
    assert files["genes.tsv"].splitlines()[1].startswith("'=G")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows of type exon"),
        (">chr1\nACGT\n", "no rows of type exon"),
        (ENSEMBL + "1\t100\t200\tG1\n", r"line 6: expected the nine .* '1\\t100"),
        (ENSEMBL.replace("301", "3e2"), "line 3: columns 4 and 5"),
        (ENSEMBL.replace("301", "401"), "line 3: columns 4 and 5"),
        (ENSEMBL[:-3], "line 5: a quotation mark"),
        (ENSEMBL.replace("600", "9" * 30), "line 5: columns 4 and 5"),
        (format_rows('exon 1 9 + note "x";'), "line 1: the row names no gene"),
        (format_rows("exon 1 9 + Parent=T1"), "line 1: the row names no gene"),
        (
            format_rows("a 1 9 + ID=A;Parent=B", "b 1 9 + ID=B;Parent=A", "exon 1 9 + Parent=A"),
            "cycle",
        ),
        (gzip.compress(ENSEMBL.encode())[:-10], "truncated"),
        (lzma.compress(ENSEMBL.encode())[:30] + bytes(200), "corrupt"),
        (ENSEMBL.replace("ACTB", "é").encode("latin-1"), "not UTF-8"),
        (ENSEMBL.encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_prepare_annotation_rejects_invalid_file(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        prepare_files(tmp_path, content)


def test_prepare_annotation_enforces_limits(tmp_path, monkeypatch):
    with (tmp_path / "huge").open("wb") as stream:
        stream.truncate(rows.LIMITS.size + 1)
    with pytest.raises(InputError, match="16,000 MB"):
        read_annotation_contigs(tmp_path / "huge")
    with pytest.raises(InputError, match="1 MB a line"):
        prepare_files(tmp_path, gzip.compress(bytes(4 * 2**20), 1))
    monkeypatch.setattr(index, "MAX_MEMBERS", 2)
    with pytest.raises(InputError, match="3 overlaps between features"):
        prepare_files(tmp_path, ENSEMBL)
    monkeypatch.setattr(rows, "LIMITS", replace(rows.LIMITS, rows=4))
    with pytest.raises(InputError, match="limit of 4 rows"):
        prepare_files(tmp_path, ENSEMBL)

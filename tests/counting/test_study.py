"""Counting for the workflow, and the ways in which counting goes wrong in other pipelines."""

import gzip
import io

import numpy as np
import pysam
import pytest

from reads2de.annotation.prepare import prepare_annotation
from reads2de.core.errors import InputError
from reads2de.core.strandedness import STRANDEDNESS_VALUES
from reads2de.counting.categories import Category, convert_to_htseq_rows
from reads2de.counting.runs import count_bam_stream, count_run
from support.counting import (
    format_sam,
    parse_last_column,
    run_count,
    write_alignments,
    write_annotation,
)

PAIRS = [
    record
    for name, start in (("a", 100), ("b", 110), ("c", 120))
    for record in ((name, 99, start, start + 200), (name, 147, start + 200, start))
]


def to_table(counts):
    return np.hstack([counts.gene_counts, convert_to_htseq_rows(counts.unassigned_counts)]).tolist()


def prepare_one_gene(directory, contig="chr1", strand="+"):
    (directory / "genes.gtf").write_text(
        f'{contig}\t.\texon\t1\t900\t.\t{strand}\t.\tgene_id "g";\n'
    )
    prepare_annotation(directory / "genes.gtf", directory / "annotation")
    return directory / "annotation"


def make_sam_stream(*records):
    return io.BytesIO(format_sam(*records).encode())


def test_count_run_returns_all_strandedness_values(tmp_path):
    reads = make_sam_stream(("f1", 0, 10, 0), ("f2", 0, 20, 0), ("r", 16, 30, 0))
    counts = count_run(reads, prepare_one_gene(tmp_path))
    assert counts.gene_counts.tolist() == [[3], [2], [1]]
    assert counts.unassigned_counts[:, 0].tolist() == [0, 1, 2]


def test_count_run_pairs_position_sorted_mates(tmp_path, caplog):
    path = tmp_path / "sorted.sam"
    path.write_text(format_sam(*sorted(PAIRS, key=lambda record: record[2])))
    assert count_run(path, prepare_one_gene(tmp_path)).gene_counts.tolist() == [[3], [3], [0]]
    assert parse_last_column(run_count(path, tmp_path / "genes.gtf"))[0] == 6  # as htseq-count does
    assert "use -r pos" in caplog.text


@pytest.mark.parametrize("index", [0, 2, 6])
def test_count_run_counts_single_read_among_pairs_once(tmp_path, index):
    records = [*PAIRS[:index], ("orphan", 0, 50, 0), *PAIRS[index:]]
    assert count_run(make_sam_stream(*records), prepare_one_gene(tmp_path)).gene_counts[0, 0] == 4


def test_count_warns_of_single_read_among_pairs(tmp_path, caplog):
    prepare_one_gene(tmp_path)
    (tmp_path / "reads.sam").write_text(format_sam(*PAIRS, ("orphan", 0, 50, 0)))
    assert parse_last_column(run_count(tmp_path / "reads.sam", tmp_path / "genes.gtf"))[0] == 4
    assert "1 single reads among its pairs" in caplog.text


@pytest.mark.parametrize("counter", ["reads2de", "htseq"])
def test_count_run_rejects_disjoint_contig_names(tmp_path, counter):
    with pytest.raises(InputError, match="It has chr1; the annotation has 1"):
        count_run(make_sam_stream(*PAIRS), prepare_one_gene(tmp_path, contig="1"), counter=counter)


@pytest.mark.slow
def test_count_run_counts_unstranded_exon_on_both_strands(tmp_path):
    annotation = prepare_one_gene(tmp_path, strand=".")
    for counter in ("reads2de", "htseq"):
        counts = count_run(
            make_sam_stream(("f", 0, 10, 0), ("r", 16, 30, 0)), annotation, counter=counter
        )
        assert counts.gene_counts.tolist() == [[2], [2], [2]]


@pytest.mark.parametrize("seed", range(3))
def test_count_run_is_independent_of_record_order(tmp_path, seed):
    genes = write_annotation(tmp_path / "genes.gtf", seed)
    prepare_annotation(genes, tmp_path / "annotation")
    by_name = write_alignments(tmp_path / "names.bam", seed, "paired")
    expected = [
        parse_last_column(run_count("-s", strand, by_name, tmp_path / "annotation" / "exons.gtf"))
        for strand in STRANDEDNESS_VALUES
    ]
    pysam.sort("-o", str(tmp_path / "sorted.bam"), str(by_name))
    for path in (by_name, tmp_path / "sorted.bam"):
        assert to_table(count_run(path, tmp_path / "annotation", threads=2)) == expected
    stream = [gzip.decompress(by_name.read_bytes())]
    assert to_table(count_bam_stream(stream, tmp_path / "annotation")) == expected


@pytest.mark.slow
def test_count_run_with_htseq_matches_engine_without_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    prepare_annotation(write_annotation(tmp_path / "genes.gtf", 4), tmp_path / "annotation")
    path = write_alignments(tmp_path / "reads.bam", 4, "mixed", by_position=True)
    engine = count_run(path, tmp_path / "annotation")
    assert engine.gene_counts.sum() > 50
    htseq = count_run(path, tmp_path / "annotation", counter="htseq")
    assert htseq.gene_counts.tolist() == engine.gene_counts.tolist()
    assert htseq.unassigned_counts.tolist() == engine.unassigned_counts.tolist()
    assert engine.unassigned_counts.all()


@pytest.mark.parametrize("suffixes", [("/1", "/2"), (".1", ".2"), ("_1", "_2"), (".2", ".2")])
@pytest.mark.parametrize("length", [1, 5, 6, 8])
def test_count_run_pairs_mates_whose_names_have_a_suffix(tmp_path, suffixes, length):
    records = [(name * length + suffixes[flag > 127], flag, *rest) for name, flag, *rest in PAIRS]
    counts = count_run(make_sam_stream(*records), prepare_one_gene(tmp_path))
    assert to_table(counts)[0] == [3, 0, 0, 0, 0, 0]


@pytest.mark.slow
def test_count_run_rejects_mate_suffixes_with_htseq(tmp_path):
    records = [(f"{name}/{1 + (flag > 127)}", flag, *rest) for name, flag, *rest in PAIRS]
    with pytest.raises(InputError, match=r"takes the 3 pairs .* for 6"):
        count_run(make_sam_stream(*records), prepare_one_gene(tmp_path), counter="htseq")


def test_count_run_separates_unaligned_mates_from_low_quality(tmp_path):
    text = format_sam(("a", 73, 100, 100), ("a", 133, 100, 100), *PAIRS[2:4]).splitlines(True)
    text[2:4] = [line.replace("\t60\t", "\t0\t") for line in text[2:4]]
    counts = count_run(io.BytesIO("".join(text).encode()), prepare_one_gene(tmp_path))
    categories = [Category.MATE_UNALIGNED, Category.LOW_QUALITY]
    assert counts.unassigned_counts[0, categories].tolist() == [1, 1]
    assert to_table(counts)[0] == [0, 0, 0, 2, 0, 0]

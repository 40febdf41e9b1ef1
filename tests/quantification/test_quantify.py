import json
import re
import resource
import shutil

import numpy as np
import pysam
import pytest

from reads2de.core.errors import InputError
from reads2de.core.strandedness import STRANDEDNESS_VALUES
from reads2de.quantification.quantify import quantify_bam
from reads2de.quantification.registry import QUANTIFIERS
from reads2de.quantification.run_counts import RunCounts
from reads2de.simulate.reads import reverse_complement
from support.alignment import UNIQUE_GENE_COUNT, Reference, skip_unless_installed

pytestmark = pytest.mark.slow

PER_GENE = np.arange(30, 52)


def have_same_counts(one, other):
    return np.array_equal(one.gene_counts, other.gene_counts) and np.array_equal(
        one.unassigned_counts, other.unassigned_counts
    )


@pytest.mark.parametrize(("mates", "suffix"), [(1, ".fastq"), (2, ".fastq.gz")])
def test_quantify_reads_counts_unique_genes_and_not_duplicates(
    reference, aligner, tmp_path, mates, suffix
):
    reads = reference.write_reads(tmp_path, PER_GENE, mates, suffix, strandedness="reverse")
    counts = reference.quantify(reads, aligner)
    actual = counts.gene_counts[STRANDEDNESS_VALUES.index("no")]
    assert counts.fragment_count == PER_GENE.sum()
    assert counts.layout == ("single", "paired")[mates - 1]
    assert np.all(np.isin(PER_GENE[:UNIQUE_GENE_COUNT] - actual[:UNIQUE_GENE_COUNT], (0, 1, 2)))
    assert actual[UNIQUE_GENE_COUNT:].sum() <= 2  # HISAT2 now and then misses the second locus
    assert counts.count_by_category("no")["not_unique"] == pytest.approx(
        PER_GENE[UNIQUE_GENE_COUNT:].sum(), abs=2
    )
    assert (
        counts.count_by_category("reverse")["assigned"]
        > 20 * counts.count_by_category("yes")["assigned"]
    )


def test_counts_are_independent_of_threads_bam_and_counter(reference, aligner, tmp_path):
    reads = reference.write_reads(
        tmp_path, 150, error_rate=0.04
    )  # many pairs align badly or in part
    bam = tmp_path / "kept" / "run.bam"
    streamed = reference.quantify(reads, aligner)
    assert have_same_counts(streamed, reference.quantify(reads, aligner, threads=2, bam=bam))
    assert have_same_counts(streamed, reference.quantify(reads, aligner, counter="htseq"))

    assert sorted(path.name for path in bam.parent.iterdir()) == ["run.bam", "run.bam.bai"]
    with pysam.AlignmentFile(bam) as alignments:
        assert alignments.header["HD"]["SO"] == "coordinate"
        assert sum("N" in (read.cigarstring or "") for read in alignments.fetch("chr1")) > 100
    again = quantify_bam(bam, annotation=reference.annotation, threads=1, counter="reads2de")
    assert have_same_counts(streamed, again)
    assert again.layout == "paired"


def test_builtin_records_agree_with_the_genome_and_with_their_mates(reference, tmp_path):
    reads = reference.write_reads(tmp_path, 30, error_rate=0.06, fragment_mean=130)
    reference.quantify(reads, bam=tmp_path / "run.bam", trim="never")
    with pysam.AlignmentFile(tmp_path / "run.bam") as alignments:
        records = {(r.query_name, r.is_read1): r for r in alignments.fetch(until_eof=True)}
    assert any(read.is_unmapped and not read.mate_is_unmapped for read in records.values())
    for (name, first), read in records.items():
        mate = records[name, not first]
        assert (read.next_reference_id, read.next_reference_start, -read.template_length) == (
            (mate.reference_id, mate.reference_start, mate.template_length)
        )
        assert (read.mate_is_reverse, read.mate_is_unmapped) == (mate.is_reverse, mate.is_unmapped)
        if not read.is_unmapped:
            contig, bases = reference.genome.contigs[read.reference_name], read.query_sequence
            matches = [ord(bases[q]) == contig[r] for q, r in read.get_aligned_pairs(True)]
            assert np.mean(matches) > 0.8


def test_quantify_reads_aligns_36_base_reads(reference, aligner, tmp_path):
    counts = reference.quantify(reference.write_reads(tmp_path, mates=1, read_length=36), aligner)
    assert counts.count_by_category("no")["assigned"] > 0.9 * 50 * UNIQUE_GENE_COUNT


@pytest.mark.parametrize("name", ["hisat2", "star"])
def test_annotated_splice_site_aligns_short_overhang(reference, tmp_path, name):
    gene = reference.genome.genes[0]
    (_, end), (start, _) = gene.exons[:2]
    contig = reference.genome.contigs[gene.contig]
    bases = contig[end - 71 : end] + contig[start : start + 4]
    (tmp_path / "read.fastq").write_bytes(b"@r\n%s\n+\n%s\n" % (bases, b"I" * 75))
    reference.quantify([tmp_path / "read.fastq"], name, bam=tmp_path / "run.bam")
    with pysam.AlignmentFile(tmp_path / "run.bam") as alignments:
        assert next(alignments).cigarstring == f"71M{start - end}N4M"


def test_quantify_reads_counts_empty_reads_dots_and_unusual_names(reference, aligner, tmp_path):
    transcript = reference.genome.transcripts()[0]
    left, right = transcript[:80], reverse_complement(transcript[90:170])
    fragments = [
        (b"plain", left, right),
        (b"same", left, right),
        (b"same", left.lower(), right),
        (b"@at with a comment", left, right),
        (b"x" * 400, left, right),
        (b"dotted", left[:40] + b"." + left[41:], right),
        (b"half", left, b""),
        (b"none", b"", b""),
    ]
    reads = [tmp_path / "1.fastq", tmp_path / "2.fastq"]
    for mate, path in enumerate(reads, 1):
        records = (
            b"@%s\r\n%s\r\n+\r\n%s\r\n" % (f[0], f[mate], b"I" * len(f[mate])) for f in fragments
        )
        path.write_bytes(b"".join(records))
    counts = reference.quantify(reads, aligner)
    assert (counts.fragment_count, counts.gene_counts[0, 0]) == (8, 6)


def test_quantify_reads_accepts_shell_metacharacters_in_paths(
    reference, aligner, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    directory = type(tmp_path)("""-a b,'c' "d" $(touch x) {e} [f]* é;##idx##""")
    moved = Reference.write(reference.genome, directory)
    monkeypatch.setenv("READS2DE_CACHE", str(directory / "cache"))
    monkeypatch.setattr("tempfile.tempdir", str(directory.absolute()))
    reads = moved.write_reads(directory, 5)
    counts = moved.quantify(
        reads, aligner, bam=directory / "-x y.bam", trim="always", name="../a b"
    )
    assert counts.count_by_category("no")["assigned"] >= 5 * UNIQUE_GENE_COUNT - 2
    assert (directory / "-x y.bam.bai").is_file()
    assert (directory / "logs" / "_._a_b.reads_mqc.json").is_file()
    assert [path.name for path in tmp_path.iterdir()] == [directory.name]


def test_quantify_reads_trims_adapters_unless_disabled(reference, tmp_path):
    skip_unless_installed("hisat2")
    reads = reference.write_reads(tmp_path, fragment_mean=70, fragment_sd=25)
    trimmed = reference.quantify(reads, "hisat2")
    untrimmed = reference.quantify(reads, "hisat2", trim="never")
    assert (trimmed.read_metrics["trimmed"], untrimmed.read_metrics["trimmed"]) == (True, False)
    assert trimmed.read_metrics["adapter_share"] == pytest.approx(0.75, abs=0.06)
    assert trimmed.fragment_count == untrimmed.fragment_count == 50 * len(reference.genome.genes)
    assert trimmed.count_by_category("no")["assigned"] > 0.93 * 50 * UNIQUE_GENE_COUNT
    assert untrimmed.count_by_category("no")["assigned"] < 0.5 * 50 * UNIQUE_GENE_COUNT


def test_adapter_dimers_count_as_not_aligned(reference, aligner, tmp_path):
    reads = reference.write_reads(tmp_path, 5, mates=1, fragment_mean=2, fragment_sd=0)
    counts = reference.quantify(reads, aligner)
    assert (
        counts.count_by_category("no")["not_aligned"]
        == counts.fragment_count
        == 5 * len(reference.genome.genes)
    )


def test_quantify_reads_writes_logs_and_counts_round_trip(reference, aligner, tmp_path):
    counts = reference.quantify(reference.write_reads(tmp_path, 5), aligner)
    logs = {path.name: path.read_text() for path in (tmp_path / "logs").iterdir()}
    row = json.loads(logs.pop("run.reads_mqc.json"))["data"]["run"]
    assert (row["fragments"], row["read_length"], row["trimmed"]) == (110, 100, False)
    expected_text = {
        "hisat2": {"run.hisat2.log": "HISAT2 summary stats:"},
        "star": {"run.Log.final.out": "Number of input reads |\t110"},
    }.get(aligner, {})
    assert logs.keys() == expected_text.keys()
    assert all(text in logs[name] for name, text in expected_text.items())

    counts.save(tmp_path / "run.npz")
    loaded = RunCounts.load(tmp_path / "run.npz")
    assert have_same_counts(counts, loaded)
    assert loaded.read_metrics == counts.read_metrics
    assert list(loaded.versions) == [aligner]


def test_star_writes_bam_under_low_open_file_limit(reference, tmp_path):
    reads, index = reference.write_reads(tmp_path, 5), reference.index("star")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, limits[1]))
    try:
        counts = reference.quantify(reads, "star", index=index, threads=20, bam=tmp_path / "a.bam")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert counts.fragment_count == 110


def test_quantify_bam_counts_mixed_layout_once_per_fragment(reference, tmp_path):
    reference.quantify(reference.write_reads(tmp_path, 5), bam=tmp_path / "pairs.bam")
    shutil.rmtree(tmp_path / "logs")
    reference.quantify(reference.write_reads(tmp_path, 1, mates=1), bam=tmp_path / "orphans.bam")
    pysam.merge(*(str(tmp_path / f"{name}.bam") for name in ("both", "pairs", "orphans")))
    counts = quantify_bam(
        tmp_path / "both.bam", annotation=reference.annotation, threads=1, counter="reads2de"
    )
    assert (counts.layout, counts.fragment_count) == ("mixed", 6 * len(reference.genome.genes))


def test_quantify_bam_gives_have_same_counts_for_cram(reference, tmp_path, monkeypatch):
    monkeypatch.setenv("REF_PATH", str(tmp_path))  # htslib may look nowhere else
    bam, cram = tmp_path / "run.bam", tmp_path / "run.cram"
    counts = reference.quantify(reference.write_reads(tmp_path, 5), bam=bam)
    fasta = shutil.copy(reference.fasta, tmp_path)
    pysam.view("-C", "-T", fasta, "-o", str(cram), str(bam), catch_stdout=False)
    (tmp_path / "genome.fa").unlink()
    again = quantify_bam(
        cram, annotation=reference.annotation, threads=1, counter="reads2de", genome=reference.fasta
    )
    assert have_same_counts(counts, again)
    assert again.layout == "paired"


@pytest.mark.parametrize("aligner", list(QUANTIFIERS))
def test_mates_that_protrude_past_each_other_are_counted(reference, aligner, tmp_path):
    paths = [tmp_path / "1.fastq", tmp_path / "2.fastq"]
    fragments = [
        transcript[100:190] for transcript in reference.genome.transcripts()[:UNIQUE_GENE_COUNT]
    ]
    for path, orient in zip(paths, (bytes, reverse_complement), strict=True):
        reads = [orient(bases)[1 + n :] for n, bases in enumerate(fragments)]  # 5' trimming
        records = (b"@r%dx\n%s\n+\n%s\n" % (n, r, b"I" * len(r)) for n, r in enumerate(reads))
        path.write_bytes(b"".join(records))
    assert (
        reference.quantify(paths, aligner).count_by_category("no")["assigned"] == UNIQUE_GENE_COUNT
    )


def test_quantify_reads_logs_progress(reference, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("reads2de.quantification.progress._INTERVAL_SECONDS", 0)
    with caplog.at_level("INFO", "reads2de.progress"):
        reference.quantify(reference.write_reads(tmp_path, 400, 1, ".fastq"), sample="liver")
    first, *_, last = caplog.messages
    assert re.fullmatch(r"liver: [45]\d%, 4,096 reads at [\d,]+ per second, 0:\d\d left", first)
    assert last.startswith("liver: done, 8,800 reads at ")


def test_quantify_reads_rejects_barcode_read_unless_accepted(reference, tmp_path):
    reads = reference.write_reads(tmp_path, 5, read_length=16)
    with pytest.raises(InputError, match="looks like a barcode"):
        reference.quantify(reads)
    assert reference.quantify(reads, check_library=False).fragment_count == 110

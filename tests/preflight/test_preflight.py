import gzip
import re

import pysam
import pytest

from reads2de.cli import main
from reads2de.study.preflight import contigs
from reads2de.study.preflight.main import run_preflight
from support.inputs import format_fasta, format_fastq, format_gtf, get_error_message

REFSEQ_GFF3 = (
    "##gff-version 3\n"
    "1\tRefSeq\tgene\t1\t900\t.\t+\t.\tID=gene-A;Name=A;gene=A\n"
    "1\tRefSeq\tmRNA\t1\t900\t.\t+\t.\tID=rna-1;Parent=gene-A\n"
    "1\tRefSeq\texon\t1\t900\t.\t+\t.\tID=exon-1;Parent=rna-1\n"
)


def get_errors(study, extra=""):
    return get_error_message(run_preflight, study.write_config(extra))


def use_bams(study, lengths, seeds=None):
    names = [f"{sample}.bam" for sample in study.rows["sample"]]
    for index, name in enumerate(names):
        header = pysam.AlignmentHeader.from_references(list(lengths), list(lengths.values()))
        with pysam.AlignmentFile(study.directory / name, "wb", header=header) as output:
            for number in range(60 if seeds else 0):
                line = f"r{number}\t0\t1\t{number + seeds[index]}\t60\t9M\t*\t0\t0\t*\t*"
                output.write(pysam.AlignedSegment.fromstring(line, header))
    study.rows = study.rows[["sample", "condition"]].assign(bam=names)
    del study.config["genome"], study.config["aligner"]


def test_check_describes_valid_study(study, capsys, monkeypatch):
    study.write_config()
    monkeypatch.chdir(study.directory.parent)
    assert main(["check", study.directory.name]) == 0
    assert "Samples: mock (2), drug (2)" in capsys.readouterr().out


def test_check_reports_all_errors_at_once(study, capsys):
    study.rows["batch"] = ["x", "x", "y", "y"]
    study.rows.loc[0, "fastq_1"] = "lost.fq.gz"
    study.rows.loc[1, "fastq_2"] = "s1_R1.fq.gz"
    study.save("s2_R1.fq.gz", ">a\nACGT\n")
    study.save("genes.gtf", format_gtf({"chr1": 900}))
    study.config |= {"exclude_samples": ["s9"], "accept_samples": ["s8"], "methods": ["multid"]}
    study.write_config("fdrr: 0.1\n")
    assert main(["check", str(study.directory)]) == 2
    message = capsys.readouterr().err
    assert "9 errors" in message
    for part in ("'fdrr'", "'multid'", "'s9'", "'s8'", "'batch'", "lost.fq", "twice", "not FASTQ"):
        assert part in message


@pytest.mark.parametrize(
    ("ends", "expected"),
    [
        ({"chr1": 900, "chr2": 900}, "the annotation has 'chr1', 'chr2', but the genome"),
        ({"chr1": 900, "2": 900}, "the annotation has 'chr1', but the genome"),
        ({"NC_000001.11": 900}, "genome.fa has '1', '2'"),
        ({"1": 50_000}, "different assemblies"),
    ],
)
def test_preflight_rejects_annotation_of_another_genome(study, ends, expected):
    study.save("genes.gtf", format_gtf(ends))
    assert expected in get_errors(study)


def test_preflight_accepts_missing_contig_and_circular_gene(study, caplog):
    study.save("genes.gtf", format_gtf({"1": 2300, "2": 900, "patch": 90_000}))
    run_preflight(study.write_config())
    assert "genes on 'patch' count zero" in caplog.text


def test_preflight_reads_only_start_of_large_genome(study, monkeypatch):
    monkeypatch.setattr(contigs, "_QUICK_CHECK_BASES", 1000)
    genome = study.save("genome.fa", format_fasta({"1": 2000, "2": 1000}) + format_fasta({"2": 5}))
    run_preflight(study.write_config())
    assert "two sequences named '2'" in get_error_message(
        contigs.check_reference, genome, study.directory / "genes.gtf"
    )
    study.save("genes.gtf", format_gtf({"chr1": 900, "chr2": 900}))
    assert "names differ" in get_errors(study)


def test_preflight_accepts_gff3_and_rejects_swapped_files(study):
    study.save("genes.gtf", REFSEQ_GFF3)
    assert run_preflight(study.write_config()).analysis.methods == ["multide", "sseq"]
    study.config |= {"genome": "genes.gtf", "annotation": "genome.fa"}
    assert get_errors(study).startswith("2 errors")


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (
            format_fastq(1, [f"M1:7:FC:1:0:{n}:9" for n in range(59, -1, -1)]),
            "not synchronized: pair 1",
        ),
        (format_fastq(1, [f"M1:7:FC:1:0:{n}:9" for n in range(40)]), "unequal numbers of reads"),
        (format_fastq(0), "hold the same reads"),
        ("<html>Not found</html>\n", "not FASTQ"),
    ],
    ids=["shuffled", "short", "copied", "page"],
)
def test_preflight_rejects_wrong_second_mate_file(study, second, expected):
    study.save("s0_R2.fq.gz", second)
    message = get_errors(study)
    assert expected in message
    assert "row 2 (sample 's0')" in message


def test_preflight_rejects_truncated_gzip(study):
    compressed = gzip.compress(format_fastq(1).encode())
    (study.directory / "s0_R2.fq.gz").write_bytes(compressed[: len(compressed) // 2])
    assert "s0_R2.fq.gz is truncated" in get_errors(study)


def test_preflight_rejects_file_listed_twice(study):
    (study.directory / "link.fq.gz").symlink_to("s0_R1.fq.gz")
    study.rows.loc[0, "fastq_2"] = "s0_R1.fq.gz"
    study.rows.loc[1, "fastq_1"] = "link.fq.gz"
    message = get_errors(study)
    assert "listed twice, as both mates" in message
    assert "link.fq.gz is listed twice, here and in row 2" in message


def test_preflight_rejects_copied_fastq_unless_accepted(study):
    study.save("s1_R1.fq.gz", format_fastq(0))
    study.save("s1_R2.fq.gz", format_fastq(1))
    assert "is a copy of" in get_errors(study)
    study.config["accept_samples"] = ["s1"]
    assert len(run_preflight(study.write_config()).runs) == 4


def test_preflight_rejects_mates_in_separate_rows(study):
    study.rows = study.rows.melt(["sample", "condition"], value_name="R1").drop(columns="variable")
    assert get_errors(study).count("so they are mates") == 4


def test_preflight_rejects_unread_fastq_column(study, caplog):
    study.rows = study.rows.rename(columns={"fastq_2": "reverse"})
    assert "column 'reverse' lists FASTQ files" in get_errors(study)
    assert "s0_R2.fq.gz exists" in caplog.text


def test_preflight_compares_bam_contigs_with_annotation(study):
    use_bams(study, {"1": 2000, "2": 1000})
    assert run_preflight(study.write_config()).aligned_runs == []
    study.save("genes.gtf", format_gtf({"chr1": 900}))
    path = study.directory / "s3.bam"
    path.write_bytes(path.read_bytes()[:-28])
    message = get_errors(study)
    assert "s0.bam (like 2 more BAM files) has '1'" in message
    assert "s3.bam is truncated" in message


def test_preflight_rejects_copied_bam_unless_accepted(study):
    use_bams(study, {"1": 2000, "2": 1000}, seeds=[1, 2, 3, 2])
    assert re.match(r".*'s3'\): \S*s3.bam is a copy of \S*s1.bam in row 3", get_errors(study))
    study.config["accept_samples"] = ["s3"]
    assert len(run_preflight(study.write_config()).runs) == 4


def test_preflight_rejects_barcode_read_unless_accepted(study):
    study.save("s1_R1.fq.gz", re.sub(r"(?m)^([ACGTI]{16})[ACGTI]+$", r"\1", format_fastq(2)))
    assert "read 1 looks like a barcode" in get_errors(study)
    study.config["accept_samples"] = ["s1"]
    assert len(run_preflight(study.write_config()).runs) == 4


def test_preflight_rejects_settings_that_need_alignments_with_salmon(study):
    study.config |= {"aligner": "salmon", "keep_bam": True, "counter": "htseq"}
    assert "cannot be combined with `keep_bam: true` or `counter: htseq`" in get_errors(study)


def test_preflight_validates_accessions_without_downloading(study):
    study.rows = study.rows[["sample", "condition"]].assign(run=["SRR1", "SRR2", "ERR3", "DRR4"])
    del study.config["genome"], study.config["annotation"]
    study.config["reference"] = "ensembl:saccharomyces_cerevisiae:115"
    assert (
        sum(isinstance(source, str) for source in run_preflight(study.write_config()).sources) == 2
    )
    study.rows["run"] = ["SRR1", "SRR1", "GSM3", "DRR4"]
    study.config["reference"] = "yeast"
    message = get_errors(study)
    for part in ("SRR1 is listed twice", "accession such as", "reference 'yeast' is not known"):
        assert part in message


@pytest.mark.parametrize("key", ["genome", "annotation", "aligner"])
def test_preflight_requires_key_for_reads(study, key):
    del study.config[key]
    assert get_errors(study).startswith(f"{key} is not set")


def test_preflight_rejects_older_star_index(study):
    for name in ("Genome", "SA", "SAindex", "chrName.txt", "chrStart.txt", "chrLength.txt"):
        study.save(f"index/{name}", "1\n")
    study.save("index/genomeParameters.txt", "versionGenome\t20201\n")
    study.config |= {"aligner": "star", "index": "index"}
    message = get_error_message(run_preflight, study.write_config(), local=False)
    assert "from another version" in message
    assert "to have one built" in message


def test_preflight_reads_counts_and_gene_sets(study):
    study.config = {"samples": "samples.tsv", "control": "mock", "counts": "counts.tsv"}
    study.save("counts.tsv", "gene\ts0\ts1\ts2\ts3\ng\t90\t80\t70\t60\n")
    assert run_preflight(study.write_config()).starts_from_counts
    study.config |= {"gene_sets": ["x.gmt"], "go_ontology": "genes.gtf"}
    message = get_errors(study)
    for part in ("x.gmt does not exist", "needs both go_ontology"):
        assert part in message

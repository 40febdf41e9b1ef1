"""The counters agree on what HISAT2 and STAR really write."""

import gzip

import numpy as np
import pysam
import pytest

from reads2de.annotation.prepare import prepare_annotation
from reads2de.core.strandedness import STRANDEDNESS_VALUES
from reads2de.counting.categories import convert_to_htseq_rows
from reads2de.counting.runs import count_run
from reads2de.quantification.index import ensure_index
from support.alignment import skip_unless_installed, write_raw_alignments
from support.counting import assert_same_as_htseq, parse_last_column, run_count, sample_option_grid

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["hisat2", "star"])
def aligned(request, public_data, tmp_path_factory):
    """A directory with real Arabidopsis pairs as the aligner wrote them, and sorted by position."""
    skip_unless_installed(request.param)
    data, directory = public_data / "reads" / "arabidopsis", tmp_path_factory.mktemp(request.param)
    (directory / "genes.gtf").symlink_to(data / "tair10.gtf")
    (directory / "genome.fa").symlink_to(data / "tair10.fasta")
    prepare_annotation(data / "tair10.gtf", directory / "annotation")
    index = ensure_index(request.param, directory / "genome.fa", directory / "annotation", 1)
    fastq = [data / f"SRR446027_{mate}.fastq.gz" for mate in (1, 2)]
    write_raw_alignments(request.param, index, directory / "annotation", fastq, directory / "raw")
    pysam.sort("-o", str(directory / "sorted.bam"), str(directory / "raw"))
    return directory


@pytest.mark.parametrize("options", sample_option_grid(2, seed=4), ids=" ".join)
def test_count_matches_htseq_count(aligned, options):
    file = "sorted.bam" if "--order=pos" in options else "raw"
    assert_same_as_htseq(*options, aligned / file, aligned / "genes.gtf")


def test_count_run_matches_count_from_a_pipe_a_sorted_file_and_cram(aligned):
    expected = [
        parse_last_column(run_count("-s", value, aligned / "raw", aligned / "genes.gtf"))
        for value in STRANDEDNESS_VALUES
    ]
    assert sum(expected[0][:-5]) > 100
    cram = aligned / "sorted.cram"
    reference = ["-T", str(aligned / "genome.fa")]
    pysam.view("-C", *reference, "-o", str(cram), str(aligned / "sorted.bam"), catch_stdout=False)
    genome = aligned / "genome.fa.gz"  # not where the CRAM file says, and in plain gzip
    genome.write_bytes(gzip.compress((aligned / "genome.fa").read_bytes(), 1))
    (aligned / "genome.fa").unlink()
    with (aligned / "raw").open("rb") as pipe:
        for alignments in (pipe, aligned / "sorted.bam", cram):
            counts = count_run(alignments, aligned / "annotation", genome=genome)
            assert (
                np.hstack(
                    [counts.gene_counts, convert_to_htseq_rows(counts.unassigned_counts)]
                ).tolist()
                == expected
            )

"""Input that is truncated or corrupt is an error, never a short count."""

import gzip
import io
import os
import subprocess
import sys
from pathlib import Path

import pysam
import pytest

from reads2de.annotation.prepare import prepare_annotation
from reads2de.cli import main
from reads2de.core.errors import InputError
from reads2de.counting.runs import count_run
from support.counting import compress_bgzf, format_sam, write_alignments, write_annotation

SAM = format_sam(*((f"r{number}", 0, 1 + number, 0) for number in range(50))).encode()


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("whole")
    write_alignments(directory / "reads.bam", 0, "paired", by_position=True)
    prepare_annotation(write_annotation(directory / "genes.gtf", 0), directory / "annotation")
    (directory / "reads.sam").write_bytes(SAM)
    paths = [str(directory / name) for name in ("reads.cram", "reads.sam")]
    pysam.view("-O", "cram,no_ref", "-o", *paths, catch_stdout=False)
    return directory


def flip_bit(data, offset):
    return data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :]


CORRUPTIONS = {
    "empty": (lambda bam, cram: b"", "is empty"),
    "BAM cut in its header": (lambda bam, cram: bam[:30], "truncated"),
    "BAM cut in a block": (lambda bam, cram: bam[: len(bam) // 2], "end-of-file marker"),
    "BAM cut between blocks": (lambda bam, cram: bam[:-28], "end-of-file marker"),
    "BAM with a flipped bit": (lambda bam, cram: flip_bit(bam, len(bam) // 2), "fails its check"),
    "BAM with a wrong checksum": (
        lambda bam, cram: flip_bit(bam, len(bam) - 34),
        "fails its check",
    ),
    "BAM with text after it": (lambda bam, cram: bam + SAM, "no valid header"),
    "BAM of half a record": (
        lambda bam, cram: compress_bgzf(gzip.decompress(bam)[:-9]),
        "within a record",
    ),
    "SAM cut in a tag": (lambda bam, cram: SAM[:-1] + b"\tNH:i:1", "last line has no newline"),
    "SAM with a broken line": (lambda bam, cram: SAM + b"r\t0\tchr1\n" + SAM, "read to its end"),
    "SAM without a header": (lambda bam, cram: SAM.partition(b"\n")[2], "names no contig"),
    "gzip SAM cut": (lambda bam, cram: gzip.compress(SAM)[:-20], "read to its end"),
    "BGZF SAM cut between blocks": (lambda bam, cram: compress_bgzf(SAM)[:-28], "read to its end"),
    "CRAM cut between containers": (lambda bam, cram: cram[:-38], "end-of-file marker"),
    "FASTQ": (lambda bam, cram: b"@r\nACGT\n+\nIIII\n", "names no contig"),
    "neither mate": (lambda bam, cram: format_sam(("r", 1, 5, 9)).encode(), "record 1 is flagged"),
    "NH as text": (lambda bam, cram: SAM[:-1] + b"\tNH:Z:two\n", "record 50 has an NH tag"),
}


@pytest.mark.parametrize("case", CORRUPTIONS)
def test_count_run_rejects_corrupt_input(directory, case):
    corrupt, message = CORRUPTIONS[case]
    data = corrupt((directory / "reads.bam").read_bytes(), (directory / "reads.cram").read_bytes())
    with pytest.raises(InputError, match=message):
        count_run(io.BytesIO(data), directory / "annotation", threads=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    "case", [case for case in CORRUPTIONS if "between" in case or "tag" in case]
)
def test_count_run_with_htseq_rejects_truncation_that_htslib_accepts(directory, case):
    data = CORRUPTIONS[case][0](
        (directory / "reads.bam").read_bytes(), (directory / "reads.cram").read_bytes()
    )
    with pytest.raises(InputError):
        count_run(io.BytesIO(data), directory / "annotation", counter="htseq")


def test_count_writes_no_table_if_a_later_file_is_truncated(directory, tmp_path, capsys):
    (tmp_path / "cut.bam").write_bytes((directory / "reads.bam").read_bytes()[:-28])
    files = [directory / "reads.bam", tmp_path / "cut.bam", directory / "genes.gtf"]
    assert main(["count", "-c", str(tmp_path / "counts.tsv"), *map(str, files)]) == 2
    assert not (tmp_path / "counts.tsv").exists()
    assert "cut.bam is truncated" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-r", "pos", "--max-reads-in-buffer", "3"], "over 3 reads are buffered"),
        (
            ["-i", "Name"],
            "no attribute 'Name'. Choose another with -i; it has gene_id, exon_number",
        ),
        (["absent.bam"], "absent.bam does not exist"),
    ],
)
def test_count_names_the_cause(directory, capsys, options, message):
    assert (
        main(["count", *options, str(directory / "reads.bam"), str(directory / "genes.gtf")]) == 2
    )
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_kernels_stay_in_bounds_on_fuzzed_input():
    """Set READS2DE_FUZZ_ROUNDS for a longer run."""
    rounds = int(os.environ.get("READS2DE_FUZZ_ROUNDS", 200))
    process = subprocess.run(
        [sys.executable, "-m", "support.counting_fuzz", str(rounds)],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1"},
        cwd=Path(__file__).parent.parent,
        capture_output=True,
        text=True,
        timeout=600 + rounds,
    )
    assert process.returncode == 0, process.stderr
    assert all(int(times) > rounds / 20 for times in process.stdout.split()), process.stdout

"""`reads2de count` as a separate process."""

import os
import pty
import subprocess
import sys
import termios

import pytest

from support.counting import run_count, write_alignments, write_annotation

pytestmark = pytest.mark.slow

COUNT = [sys.executable, "-m", "reads2de", "count"]


@pytest.fixture
def files(tmp_path):
    alignments = write_alignments(tmp_path / "reads.bam", 0, "paired", reads=50)
    return alignments, write_annotation(tmp_path / "genes.gtf", 0)


def test_count_reads_pipes_without_importing_pandas_or_pysam(files):
    # As in htseq-count, quotes are removed only in a file named *.gtf.
    expected = run_count(files[0], files[1].copy(files[1].with_suffix(".txt")))
    process = subprocess.run(
        [
            "bash",
            "-c",
            '"$@" <(cat "$0")',
            files[1],
            sys.executable,
            "-X",
            "importtime",
            *COUNT[1:],
            "-",
        ],
        input=files[0].read_bytes(),
        capture_output=True,
    )
    assert process.stdout.decode() == expected
    assert not {b"pandas", b"pysam"} & set(process.stderr.split())


def test_count_shows_progress_on_terminal(files):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 200))
    subprocess.run([*COUNT, *files], stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    assert b"reads.bam:   0%" in os.read(screen, 10_000)
    os.close(screen)
    os.close(terminal)

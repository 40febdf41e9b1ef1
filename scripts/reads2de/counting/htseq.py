"""Count with htseq-count itself."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from reads2de.core.arrays import IntArray
from reads2de.core.errors import InputError
from reads2de.core.strandedness import STRANDEDNESS_VALUES
from reads2de.core.subprocesses import capture_output
from reads2de.counting.categories import HTSEQ_ROWS, Category
from reads2de.counting.samtools import run_samtools, run_samtools_view
from reads2de.counting.source import convert_to_bam, read_chunks

# The program of this interpreter's environment, regardless of PATH.
HTSEQ_COUNT = (sys.executable, "-P", "-m", "HTSeq.scripts.count")


def count_with_htseq(
    chunks: Iterator[bytes],
    label: str,
    exons: Path,
    threads: int,
    genome: Path | None,
    mates_adjacent: bool,
    count_bam: Callable[[Iterator[memoryview]], tuple[IntArray, IntArray]],
) -> tuple[IntArray, IntArray]:
    """Return htseq-count's gene counts and unassigned counts, by strandedness value.

    `count_bam` returns the same from our engine, which supplies the category that htseq-count
    lacks and detects pairs that htseq-count counts twice.
    """
    with tempfile.TemporaryDirectory(prefix="reads2de-") as directory:
        paired, single, collated = (f"{directory}/{stem}.bam" for stem in ("2", "1", "collated"))
        # htseq-count assumes that all records of a file have the first one's layout.
        split_options = ["-1", "-f", "1", "-o", paired, "-U", single]
        with run_samtools_view(split_options, chunks, label, genome) as output:
            output.read()
        with Path(paired).open("rb") as stream:
            pair_counts = count_bam(convert_to_bam(read_chunks(stream, label), label, threads))
        if not mates_adjacent:
            collate = ["collate", "-o", collated, paired, f"{directory}/part"]
            with run_samtools(collate, iter(()), label) as output:
                output.read()
            Path(collated).replace(paired)

        def count_strandedness(strandedness: str) -> list[list[int]]:
            argv = [*HTSEQ_COUNT, "-q", "-s", strandedness, paired, single, str(exons.absolute())]
            lines = capture_output("htseq-count", argv).removesuffix("\n").split("\n")
            return [list(map(int, line.split("\t")[1:])) for line in lines]

        with ThreadPoolExecutor(threads) as pool:
            table = np.array(list(pool.map(count_strandedness, STRANDEDNESS_VALUES)))

    pair_count, htseq_pair_count = sum(part[0].sum() for part in pair_counts), table[0, :, 0].sum()
    if htseq_pair_count > pair_count:
        raise InputError(
            f"htseq-count takes the {pair_count:,} pairs of {label} for {htseq_pair_count:,}, "
            "because the mates' names end in /1 and /2. Set `counter: reads2de`."
        )
    gene_counts, htseq_rows = np.split(table.sum(axis=2), [-len(HTSEQ_ROWS)], axis=1)
    unassigned_counts = pair_counts[1]
    unassigned_counts[:, list(HTSEQ_ROWS)] = htseq_rows
    unassigned_counts[:, Category.LOW_QUALITY] -= unassigned_counts[:, Category.MATE_UNALIGNED]
    return gene_counts, unassigned_counts

"""CPU time of the FASTQ reader's stages, against that of decompression alone.

python benchmarks/reads/reader.py [--pairs N | --fastq R1 [R2]]
"""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from reads2de.core.compression import open_input
from reads2de.quantification.aligners.encoding import encode_sam
from reads2de.quantification.fastq import read_batches
from reads2de.quantification.read_quality import ReadQuality
from reads2de.quantification.trimming import trim_batch
from reads2de.simulate.genome import simulate_genome
from reads2de.simulate.reads import Library, write_reads

_GENE_COUNT = 2000


def decompress_files(paths: Sequence[Path]) -> None:
    buffer = bytearray(1 << 18)
    for path in paths:
        with open_input(path) as stream:
            while stream.readinto(buffer):  # type: ignore[attr-defined]
                pass


def process_files(paths: Sequence[Path], trim: bool = False, encode: bool = False) -> int:
    quality = ReadQuality()
    for batch in read_batches(paths):
        quality.add_batch(batch)
        output = trim_batch(batch, "Illumina TruSeq") if trim else batch
        if encode:
            encode_sam(output)
    return quality.fragment_count


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start


def simulate_reads(directory: Path, pair_count: int) -> list[Path]:
    rng = np.random.default_rng(1)
    genome = simulate_genome([f"G{number}" for number in range(_GENE_COUNT)], rng)
    paths = [directory / f"reads_{mate}.fastq.gz" for mate in (1, 2)]
    counts = np.full(_GENE_COUNT, pair_count // _GENE_COUNT)
    write_reads(paths, genome.transcripts(), counts, Library(), rng)
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=1_000_000)
    parser.add_argument("--fastq", type=Path, nargs="+")
    args = parser.parse_args()
    with TemporaryDirectory() as directory:
        paths = args.fastq or simulate_reads(Path(directory), args.pairs)
        fragment_count = process_files(paths, trim=True, encode=True)  # compiles the kernels
        stages = {
            "Decompression alone": partial(decompress_files, paths),
            "With parsing, checks and read QC": partial(process_files, paths),
            "With adapter trimming too": partial(process_files, paths, trim=True),
            "With SAM output for STAR too": partial(process_files, paths, trim=True, encode=True),
        }
        print("| Stage | CPU microseconds per fragment, best of 5 |\n|---|--:|")
        for label, stage in stages.items():
            seconds = min(measure_cpu_seconds(stage) for _ in range(5))
            print(f"| {label} | {1e6 * seconds / fragment_count:.2f} |")


if __name__ == "__main__":
    main()

"""Time whole processes, from gzipped FASTQ to counts, for the built-in aligner and its peers."""

import argparse
import gzip
import os
import statistics
from itertools import product
from pathlib import Path

import numpy as np
from common import SALMON, Reference, format_table, load_into_page_cache, measure_command

from reads2de.annotation.sequences import write_transcript_sequences
from reads2de.quantification.index import ensure_index
from reads2de.simulate.reads import Library, write_reads
from reads2de.simulate.sample import simulate_sample

TOOLS = ("builtin", "kallisto", "salmon", "hisat2")
LIBRARY = Library(error_rate=0.005)
_HISAT2_SUBSAMPLING = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--genome", type=Path, required=True)
    parser.add_argument("--annotation", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="keeps reads and indexes")
    parser.add_argument("--reads", type=Path, nargs=2, help="real mates to repeat, not simulate")
    parser.add_argument("--pairs", type=int, default=5_000_000)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--only", nargs="+", choices=TOOLS, default=TOOLS)
    parser.add_argument("--kallisto", nargs="+", default=["kallisto"], help="executables to time")
    parser.add_argument("--repeats", type=int, default=1, help="rounds; 0 only prepares the inputs")
    args = parser.parse_args()

    work = args.work.absolute()
    os.environ.setdefault("READS2DE_CACHE", str(work / "cache"))
    reference = Reference.prepare(args.genome, args.annotation, work / "original")
    warm_up, _ = prepare_reads(reference, work, args.reads, 1000)
    # Build the index and compile the kernels in a job, which uses the timed jobs' cache directory.
    measure_command(reference.get_job_command("builtin", 1, warm_up), work)
    runs = {}
    for tool in args.only:
        # HISAT2 starts at once and scales linearly, so a tenth of the reads measures it.
        pair_count = args.pairs // (_HISAT2_SUBSAMPLING if tool == "hisat2" else 1)
        reads, pair_count = prepare_reads(reference, work, args.reads, pair_count)
        for executable, threads in product(
            args.kallisto if tool == "kallisto" else [tool], args.threads
        ):
            command = prepare_command(tool, executable, reference, work, reads, threads)
            runs[threads, executable] = command, reads, pair_count, []
    # The tools take turns, so that a drift in the machine's speed affects them alike.
    for _, (command, reads, _, timings) in sorted(runs.items()) * args.repeats:
        load_into_page_cache(reads)
        timings.append(measure_command(command, work)[:2])
    rows = {}
    for (threads, executable), (_, _, pair_count, timings) in runs.items():
        if timings:
            wall, cpu = 1e6 / pair_count * np.array(statistics.median_low(timings))
            row = rows.setdefault(executable, {"Tool": executable, "Pairs": f"{pair_count:,}"})
            row[f"{threads} threads"] = f"{wall:.2f} / {cpu:.2f}"
    if rows:
        print("Microseconds per pair, wall / CPU.", format_table([*rows.values()]), sep="\n\n")


def prepare_reads(
    reference: Reference, work: Path, real_reads: list[Path] | None, pair_count: int
) -> tuple[list[Path], int]:
    """Return two FASTQ files with at least `pair_count` pairs, and their exact number."""
    stem = real_reads[0].name if real_reads else "simulated"
    paths = [work / f"{stem}-{pair_count}_{mate}.fastq.gz" for mate in (1, 2)]
    if real_reads:
        real_count = gzip.decompress(real_reads[0].read_bytes()).count(b"\n") // 4
        copy_count = -(-pair_count // real_count)
        for source, path in zip(real_reads, paths, strict=True):
            if not path.exists():
                path.write_bytes(source.read_bytes() * copy_count)
        return paths, copy_count * real_count
    if not paths[1].exists():
        rng = np.random.default_rng(1)
        sample = simulate_sample(reference.read_genome(), rng)
        counts = rng.multinomial(pair_count, sample.probabilities)
        write_reads(paths, sample.sequences, counts, LIBRARY, rng)
    return paths, pair_count


def prepare_command(
    tool: str, executable: str, reference: Reference, work: Path, reads: list[Path], threads: int
) -> list:
    """Build the tool's index if it is missing, and return the command to time."""
    if tool == "builtin":
        return reference.get_job_command(tool, threads, reads)
    mates = ["-1", reads[0], "-2", reads[1]]
    if tool == "hisat2":
        index = ensure_index(tool, reference.fasta, reference.annotation, threads) / "genome"
        sites = ["--known-splicesite-infile", reference.annotation / "splice_sites.txt"]
        return [tool, "-p", threads, "-x", index, *sites, *mates, "-S", os.devnull]
    index, fasta = work / f"index-{executable.replace('/', '-')}", work / "transcripts.fa"
    if not index.exists():
        write_transcript_sequences(reference.fasta, reference.annotation, fasta)
        command = [*SALMON, "index", "-t"] if tool == "salmon" else [executable, "index"]
        measure_command([*command, fasta, "-i", index], work)
    if tool == "salmon":
        return [*SALMON, "quant", "-i", index, "-l", "A", "-p", threads, *mates, "-o", tool]
    return [executable, "quant", "-i", index, "-t", threads, "-o", tool, *reads]


if __name__ == "__main__":
    main()

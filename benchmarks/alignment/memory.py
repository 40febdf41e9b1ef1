"""Measure each aligner's peak memory and index size, beside the estimates that jobs request."""

import argparse
import os
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from accuracy import ALIGNERS
from common import Reference, format_table

from reads2de.quantification.registry import load_quantifier
from reads2de.simulate.genome import simulate_genome
from reads2de.simulate.reads import BASES, Library, write_reads

_CONTIG_LENGTH = 1_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabases", type=int, nargs="+", default=[10, 60])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--only", nargs="+", choices=ALIGNERS, default=ALIGNERS)
    args = parser.parse_args()
    rows = []
    for megabases in args.megabases:
        with tempfile.TemporaryDirectory() as temporary:
            directory, base_count = Path(temporary), megabases * _CONTIG_LENGTH
            os.environ["READS2DE_CACHE"] = str(directory / "cache")
            reference, reads = write_inputs(directory, megabases)
            for name in args.only:
                aligner = load_quantifier(name)
                index_mb = measure_peak_mb(reference.get_job_command(name, args.threads))
                run_mb = measure_peak_mb(reference.get_job_command(name, args.threads, reads))
                index_files = directory.glob(f"cache/indexes/{name}-*/*")
                disk_mb = sum(path.stat().st_size for path in index_files) / 1e6
                run_estimate = aligner.estimate_run_memory_mb(base_count, args.threads)
                row = {
                    "Indexing": f"{index_mb:.0f} / {aligner.estimate_index_memory_mb(base_count)}",
                    "Aligning": f"{run_mb:.0f} / {run_estimate}",
                    "On disk": f"{disk_mb:.0f} / {aligner.estimate_index_disk_mb(base_count)}",
                }
                rows.append({"Aligner": name, "Genome (Mb)": megabases} | row)
    print("Megabytes, measured / estimated.", format_table(rows), sep="\n\n")


def write_inputs(directory: Path, megabases: int) -> tuple[Reference, list[Path]]:
    """Write a random genome, which has no repeats that would shrink an index, and reads."""
    rng = np.random.default_rng(1)
    genome = simulate_genome([f"S{index}" for index in range(200)], rng)
    for index in range(megabases):
        genome.contigs[f"filler{index}"] = rng.choice(BASES, _CONTIG_LENGTH).tobytes()
    fasta, gtf = directory / "genome.fa", directory / "genes.gtf"
    genome.write(fasta, gtf)
    reads = [directory / "1.fastq", directory / "2.fastq"]
    write_reads(reads, genome.transcripts(), np.full(200, 500), Library(), rng)
    return Reference.prepare(fasta, gtf, directory / "annotation"), reads


def measure_peak_mb(command: list) -> float:
    """Return the peak memory of a process tree, with shared pages counted once."""
    job, peak_bytes = psutil.Popen(list(map(str, command))), 0
    while job.poll() is None:
        with suppress(psutil.Error):
            processes = [job, *job.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(p.memory_full_info().pss for p in processes))
        time.sleep(0.1)
    if job.returncode:
        raise subprocess.CalledProcessError(job.returncode, command)
    return peak_bytes / 1e6


if __name__ == "__main__":
    main()

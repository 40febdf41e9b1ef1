"""References, jobs and measurements that the alignment benchmarks share.

As a program, this runs one job: ALIGNER THREADS FASTA ANNOTATION [FASTQ...]. Without FASTQ files
it only builds the index.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reads2de.quantification.index import ensure_index
from reads2de.quantification.quantify import quantify_reads
from reads2de.quantification.run_counts import RunCounts
lazy from reads2de.annotation.prepare import prepare_annotation
lazy from reads2de.simulate.annotated import read_genome
lazy from reads2de.simulate.duplication import add_duplications
lazy from reads2de.simulate.genome import Genome

# Without the option, Salmon asks its developers' server for a newer version.
SALMON = ("salmon", "--no-version-check")


@dataclass(frozen=True)
class Reference:
    fasta: Path
    annotation: Path  # prepared

    @classmethod
    def prepare(cls, fasta: Path, gtf: Path, directory: Path) -> Reference:
        if not (directory / "genes.tsv").exists():
            prepare_annotation(gtf, directory)
        return cls(fasta.absolute(), directory)

    def read_genome(self) -> Genome:
        return read_genome(self.fasta, self.annotation)

    def add_duplications(self, directory: Path, seed: int) -> Reference:
        """Return this reference with simulated paralogs, pseudogenes and repeats."""
        fasta, gtf = directory / "genome.fa", directory / "genes.gtf"
        if not gtf.exists():
            directory.mkdir(parents=True, exist_ok=True)
            original = self.read_genome()
            genome = add_duplications(original, np.random.default_rng(seed))
            Genome(genome.contigs, genome.genes[len(original.genes) :]).write(fasta, gtf)
            gtf.write_bytes((self.annotation / "exons.gtf").read_bytes() + gtf.read_bytes())
        return Reference.prepare(fasta, gtf, directory)

    def get_job_command(self, aligner: str, threads: int, reads: Sequence[Path] = ()) -> list:
        return [sys.executable, __file__, aligner, threads, self.fasta, self.annotation, *reads]

    def quantify(
        self, aligner: str, reads: Sequence[Path], threads: int = 1, bam: Path | None = None
    ) -> RunCounts:
        """Run the workflow's alignment job with its default settings."""
        return quantify_reads(
            reads,
            aligner=aligner,
            index=ensure_index(aligner, self.fasta, self.annotation, threads),
            annotation=self.annotation,
            threads=threads,
            trim="auto",
            counter="reads2de",
            bam=bam,
            logs=self.annotation / "logs",
            name=aligner,
        )


class Measurement(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_mb: float  # resident, of the largest process


def measure_command(command: Sequence[object], directory: Path) -> Measurement:
    """Run `command` in `directory`, with its output in log.txt there."""
    with (directory / "log.txt").open("ab") as log:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), cwd=directory, stdout=log, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"{command[0]} failed; see {log.name}")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Measurement(time.perf_counter() - start, cpu_seconds, usage.ru_maxrss * 1024 / 1e6)


def load_into_page_cache(paths: Sequence[Path]) -> None:
    """Read the files, so that no measurement depends on which program reads them first."""
    for path in paths:
        with path.open("rb") as source, Path(os.devnull).open("wb") as sink:
            shutil.copyfileobj(source, sink)


def format_table(rows: Sequence[Mapping[str, object]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(str, row.values()) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


if __name__ == "__main__":
    aligner, threads, fasta, annotation, *fastq = sys.argv[1:]
    if fastq:
        Reference(Path(fasta), Path(annotation)).quantify(
            aligner, [*map(Path, fastq)], int(threads)
        )
    else:
        ensure_index(aligner, Path(fasta), Path(annotation), int(threads))

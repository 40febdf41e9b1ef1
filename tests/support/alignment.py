"""A small genome, reads of known origin from it, and mock aligners that fail."""

import os
import shutil
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from reads2de.annotation.prepare import prepare_annotation
from reads2de.inputs.sheet import Run
from reads2de.quantification.fastq import read_batches
from reads2de.quantification.index import ensure_index
from reads2de.quantification.interface import RunJob
from reads2de.quantification.quantify import quantify_reads
from reads2de.quantification.registry import load_quantifier
from reads2de.simulate.genome import Gene, Genome, simulate_genome
from reads2de.simulate.reads import Library, write_reads

UNIQUE_GENE_COUNT = 20


def skip_unless_installed(aligner):
    if not load_quantifier(aligner).is_installed():
        pytest.skip(f"{aligner} is not installed")


@dataclass(frozen=True)
class Reference:
    genome: Genome
    fasta: Path
    annotation: Path

    @classmethod
    def write(cls, genome, directory):
        directory.mkdir(parents=True, exist_ok=True)
        genome.write(directory / "genome.fa", directory / "genes.gtf")
        prepare_annotation(directory / "genes.gtf", directory / "annotation")
        return cls(genome, directory / "genome.fa", directory / "annotation")

    def index(self, aligner):
        skip_unless_installed(aligner)
        return ensure_index(aligner, self.fasta, self.annotation, 1)

    def write_reads(self, directory, per_gene=50, mates=2, suffix=".fastq.gz", **library):
        paths = [directory / f"reads_{mate + 1}{suffix}" for mate in range(mates)]
        fragments = np.broadcast_to(per_gene, len(self.genome.genes))
        rng = np.random.default_rng(7)
        write_reads(paths, self.genome.transcripts(), fragments, Library(**library), rng)
        return paths

    def quantify(self, fastq, aligner="builtin", **changes):
        options = {
            "aligner": aligner,
            "index": changes.get("index") or self.index(aligner),
            "annotation": self.annotation,
            "threads": 1,
            "trim": "auto",
            "counter": "reads2de",
            "bam": None,
            "logs": fastq[0].parent / "logs",
            "name": "run",
        }
        return quantify_reads(fastq, **options | changes)


def simulate_genome_with_duplicate():
    """About 50 kb: unique genes, then two identical ones on contigs of their own."""
    rng = np.random.default_rng(3)
    genome = simulate_genome([f"S{number}" for number in range(UNIQUE_GENE_COUNT)], rng)
    duplicate = simulate_genome(["XCOPY"], rng)
    for copy in "AB":
        genome.contigs[f"copy{copy}"] = duplicate.contigs["chr1"]
        model = duplicate.genes[0]
        genome.genes.append(Gene(f"XCOPY{copy}", "", f"copy{copy}", model.strand, model.exons))
    return genome


def make_run(sample, strandedness=None, row=2):
    fastq = (Path(f"{sample}_{row}.fastq.gz"),)
    return Run(
        sample=sample,
        row=row,
        fastq=fastq,
        bam=None,
        accession=None,
        counts=None,
        strandedness=strandedness,
    )


def install_faulty_executable(monkeypatch, directory, program, script):
    """Put first on PATH a `program` that runs `script` for an alignment; $REAL is the real one."""
    executable = directory / "bin" / program
    executable.parent.mkdir(exist_ok=True)
    executable.write_text(f'#!/bin/sh\n[ $# = 1 ] && exec "$REAL" "$@"\n{script}\n')
    executable.chmod(0o755)
    monkeypatch.setenv("REAL", shutil.which(program))
    monkeypatch.setenv("PATH", f"{executable.parent}{os.pathsep}{os.environ['PATH']}")


def write_raw_alignments(aligner, index, annotation, fastq, path):
    """Save to `path` what an external aligner streams for the first batch of reads."""

    def save_stream(stream, *_, **__):
        path.write_bytes(stream.read())

    with closing(read_batches(fastq)) as batches, pytest.MonkeyPatch.context() as patch:
        batch = next(batches)
        job = RunJob(
            directory=path.parent,
            index=index,
            annotation=annotation,
            paired=batch.paired,
            threads=1,
        )
        patch.setattr("reads2de.quantification.aligners.common.count_run", save_stream)
        load_quantifier(aligner).quantify([batch], job)

"""Measure the built-in aligner on a simulated genome with a mammal's repeats and gene density."""

import argparse
import os
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from common import Reference, format_table, measure_command
from speed import LIBRARY

from reads2de.quantification import builtin
from reads2de.quantification.index import get_index_name
from reads2de.simulate.duplication import PSEUDOGENE_SUFFIX, substitute_bases
from reads2de.simulate.genome import Gene, Genome
from reads2de.simulate.reads import reverse_complement, write_reads
from reads2de.simulate.sample import simulate_sample

_CONTIG_COUNT = 24
_BASES_PER_GENE = 3_100_000_000 // 60_000
_COMPOSITION = b"A" * 76 + b"C" * 52 + b"G" * 52 + b"T" * 76  # 41% GC, by random byte
# Interspersed repeats, as in the human genome. Columns: fraction of the copies, families, mean
# length of a copy, length of the consensus, and range of a copy's divergence from it.
_REPEAT_CLASSES = (
    (0.27, 1, 290, 290, (0.02, 0.16)),  # Alu: 10% of the genome
    (0.14, 8, 900, 6000, (0.01, 0.25)),  # L1: 16%
    (0.47, 400, 300, 2000, (0.1, 0.3)),  # LTRs, DNA transposons, old families: 18%
)
_MEAN_SPACER_LENGTH = 430
_STUDY_SAMPLES = {"a1": "control", "a2": "control", "b1": "treated", "b2": "treated"}


class GenomeSimulator:
    """Appends genes and intergenic sequence to `bases`, one contig at a time."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, self.bases, self.genes, self.transcripts = rng, bytearray(), [], []
        self.families = [
            [self.draw_unique(length) for _ in range(count)]
            for _, count, _, length, _ in _REPEAT_CLASSES
        ]
        self.thresholds = np.cumsum([fraction for fraction, *_ in _REPEAT_CLASSES])

    def draw_unique(self, length: float) -> bytes:
        return self.rng.bytes(int(length)).translate(_COMPOSITION)

    def draw_repeat(self) -> bytes:
        rng = self.rng
        index = self.thresholds.searchsorted(rng.random())
        if index == len(_REPEAT_CLASSES):  # a microsatellite
            return self.draw_unique(rng.integers(1, 6)) * int(rng.integers(8, 30))
        _, count, mean_length, length, divergence = _REPEAT_CLASSES[index]
        size = length if mean_length == length else 20 + int(rng.exponential(mean_length))
        consensus = self.families[index][rng.integers(count)][-size:]  # truncated at the 5' end
        copy = substitute_bases(consensus, rng.uniform(*divergence), rng)
        return copy if rng.random() < 0.5 else reverse_complement(copy)

    def append_background(self, length: float) -> None:
        end = len(self.bases) + max(0, int(length))
        while len(self.bases) < end:
            self.bases += self.draw_unique(self.rng.exponential(_MEAN_SPACER_LENGTH))
            self.bases += self.draw_repeat()
        del self.bases[end:]

    def append_gene(self, contig: str) -> None:
        """A fifth of the genes are processed pseudogenes, and a third have about 10 exons."""
        rng, bases, gene_id = self.rng, self.bases, f"G{len(self.genes):06}"
        draw, strand, exons = rng.random(), "+-"[rng.integers(2)], []
        if draw < 0.2 and self.transcripts:
            parent = self.transcripts[rng.integers(len(self.transcripts))]
            exons, gene_id = [(len(bases), len(bases) + len(parent))], gene_id + PSEUDOGENE_SUFFIX
            bases += substitute_bases(parent, rng.uniform(0.005, 0.2), rng)
        else:
            for _ in range(rng.integers(3, 18) if draw > 2 / 3 else rng.integers(1, 4)):
                if exons:
                    bases += b"GT" if strand == "+" else b"CT"
                    self.append_background(70 + rng.lognormal(7.3, 1.2))
                    bases += b"AG" if strand == "+" else b"AC"
                start = len(bases)
                bases += self.draw_unique(rng.lognormal(4.9, 0.5))
                exons.append((start, len(bases)))
            bases += self.draw_unique(rng.exponential(700))  # a UTR, often with repeats
            self.append_background(rng.exponential(300))
            exons[-1] = (start, len(bases))
            self.transcripts.append(b"".join(bases[start:end] for start, end in exons))
        self.genes.append(Gene(gene_id, gene_id, contig, strand, exons))

    def simulate_contig(self, name: str, length: int) -> bytes:
        """Segmental duplications make up 5% of a contig, and a satellite array 2%."""
        rng, monomer = self.rng, self.draw_unique(171)
        bases = self.bases = bytearray(substitute_bases(monomer * (length // 8550), 0.05, rng))
        for index in range(1, length // _BASES_PER_GENE + 1):
            self.append_gene(name)
            if rng.random() < 0.1:
                start = rng.integers(len(bases))
                segment = bytes(bases[start : start + _BASES_PER_GENE // 2])
                bases += substitute_bases(segment, rng.uniform(0.005, 0.1), rng)
            self.append_background(max(1000, index * _BASES_PER_GENE - len(bases)))
        return bytes(bases)


def write_inputs(work: Path, base_count: int, pair_count: int) -> None:
    rng = np.random.default_rng(1)
    simulator, names = GenomeSimulator(rng), [f"chr{n + 1}" for n in range(_CONTIG_COUNT)]
    contigs = {name: simulator.simulate_contig(name, base_count // len(names)) for name in names}
    genome = Genome(contigs, simulator.genes)
    genome.write(work / "genome.fa", work / "genes.gtf")
    sample = simulate_sample(genome, rng)
    sheet = "sample\tcondition\tfastq_1\tfastq_2\n"
    sizes = {"timed": pair_count} | dict.fromkeys(_STUDY_SAMPLES, pair_count // 10)
    for name, size in sizes.items():
        paths = [work / f"{name}_{mate}.fastq.gz" for mate in (1, 2)]
        counts = rng.multinomial(size, sample.probabilities)
        write_reads(paths, sample.sequences, counts, LIBRARY, rng)
        if name in _STUDY_SAMPLES:
            sheet += f"{name}\t{_STUDY_SAMPLES[name]}\t{paths[0].name}\t{paths[1].name}\n"
    (work / "samples.tsv").write_text(sheet, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="keeps the simulated inputs")
    parser.add_argument("--megabases", type=int, default=3100)
    parser.add_argument("--pairs", type=int, default=5_000_000)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--study", action="store_true", help="also run a study of four samples")
    args = parser.parse_args()

    work, base_count = (
        args.work.absolute() / f"{args.megabases}-{args.pairs}",
        args.megabases * 10**6,
    )
    work.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("READS2DE_CACHE", str(work / "cache"))
    if not (work / "samples.tsv").exists():
        with ProcessPoolExecutor(1) as pool:  # a child process inherits its parent's peak memory
            pool.submit(write_inputs, work, base_count, args.pairs).result()
    reference = Reference.prepare(work / "genome.fa", work / "genes.gtf", work / "annotation")
    index = Path(
        os.environ["READS2DE_CACHE"],
        get_index_name("builtin", reference.fasta, reference.annotation),
    )
    shutil.rmtree(index, ignore_errors=True)
    reads = sorted(work.glob("timed_*"))
    align = reference.get_job_command("builtin", args.threads, reads)
    run_mb = builtin.estimate_run_memory_mb(base_count, args.threads)
    steps = {
        "Index": (
            reference.get_job_command("builtin", args.threads),
            builtin.estimate_index_memory_mb(base_count),
        ),
        f"Align {args.pairs:,} pairs, first run": (align, run_mb),
        f"Align {args.pairs:,} pairs, second run": (align, run_mb),
    }
    if args.study:
        shutil.rmtree(work / "study", ignore_errors=True)
        program = [sys.executable, "-m", "reads2de"]
        inputs = ["--samples", "samples.tsv", "--genome", "genome.fa", "--annotation", "genes.gtf"]
        options = ["--control", "control", "--aligner", "builtin"]
        steps["reads2de init"] = ([*program, "init", "study", *inputs, *options], "")
        steps["reads2de run"] = ([*program, "run", "study", "--cores", args.threads], "")
    rows = []
    for step, (command, estimate) in steps.items():
        wall, cpu, peak = measure_command(command, work)
        values = {"Wall (s)": f"{wall:.1f}", "CPU (s)": f"{cpu:.1f}", "Peak (MB)": round(peak)}
        rows.append({"Step": step, **values, "Estimate (MB)": estimate})
    disk_mb = sum(path.stat().st_size for path in index.iterdir()) / 1e6
    print(format_table(rows))
    print(f"\nIndex: {disk_mb:.0f} MB, estimated {builtin.estimate_index_disk_mb(base_count)}.")


if __name__ == "__main__":
    main()

"""Compare each quantifier's counts of paralogous, overlapping and other genes with the truth."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import Reference, format_table
from numpy.typing import NDArray

from reads2de.core.arrays import FloatArray
from reads2de.core.strandedness import STRANDEDNESS_VALUES
from reads2de.core.tsv import read_tsv
from reads2de.quantification.registry import QUANTIFIERS, load_quantifier
from reads2de.simulate.annotated import simulate_abundances
from reads2de.simulate.genome import Genome
from reads2de.simulate.reads import Library, reverse_complement, write_reads

LAYOUTS = ((2, 100), (1, 50))  # (mates, read length)
_KMER_LENGTH = 32
_MIN_REPEATED_FRACTION = 0.05
_MIN_TRUE_COUNT = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--genome", type=Path, required=True)
    parser.add_argument("--annotation", type=Path, required=True)
    parser.add_argument("--fragments", type=int, default=400_000)
    args = parser.parse_args()

    with TemporaryDirectory() as temporary_directory:
        directory, rng = Path(temporary_directory), np.random.default_rng(1)
        reference = Reference.prepare(args.genome, args.annotation, directory)
        genome = reference.read_genome()
        transcripts = genome.transcripts()
        expected = rng.multinomial(args.fragments, simulate_abundances(transcripts, 150, rng))
        genes = pd.DataFrame(
            {"expected": expected, "category": classify_genes(genome)},
            index=[gene.identifier for gene in genome.genes],
        ).loc[read_tsv(directory / "genes.tsv", text=None)["gene"]]
        rows = []
        for mate_count, read_length in LAYOUTS:
            reads = [directory / f"{mate}.fastq" for mate in range(mate_count)]
            library = Library(read_length=read_length, strandedness="reverse")
            write_reads(reads, transcripts, expected, library, rng)
            for name in (name for name in QUANTIFIERS if load_quantifier(name).is_installed()):
                counts = reference.quantify(name, reads).gene_counts
                genes["actual"] = counts[STRANDEDNESS_VALUES.index("reverse")]
                row = {"Reads": f"{mate_count} x {read_length}", "`aligner`": f"`{name}`"}
                rows.append(row | score_counts(genes))
    print("Fragments counted / genes within 10% of their true count\n")
    print(format_table(rows))


def score_counts(genes: pd.DataFrame) -> dict[str, str]:
    scores = {}
    for category, group in genes[genes["expected"] >= _MIN_TRUE_COUNT].groupby("category"):
        counted = group["actual"].sum() / group["expected"].sum()
        accurate = ((group["actual"] / group["expected"] - 1).abs() <= 0.1).mean()
        scores[f"{category} ({len(group):,})"] = f"{counted:.1%} / {accurate:.1%}"
    excess = (genes["actual"] - genes["expected"]).clip(lower=0).sum() / genes["expected"].sum()
    return scores | {"Above the true count": f"{excess:.2%}"}


def classify_genes(genome: Genome) -> list[str]:
    coverage = {
        (name, strand): np.zeros(len(bases), np.int16)
        for name, bases in genome.contigs.items()
        for strand in "+-"
    }
    for gene in genome.genes:
        for start, end in gene.exons:
            coverage[gene.contig, gene.strand][start:end] += 1
    categories = []
    for gene, fraction in zip(genome.genes, compute_repeated_fractions(genome), strict=True):
        depth = max(
            coverage[gene.contig, gene.strand][start:end].max() for start, end in gene.exons
        )
        category = "Overlapping" if depth > 1 else "Single-copy"
        categories.append("With a paralog" if fraction >= _MIN_REPEATED_FRACTION else category)
    return categories


def compute_repeated_fractions(genome: Genome) -> FloatArray:
    """Return the fraction of each gene's k-mers that occur at several loci of the genome."""
    strands = [b for bases in genome.contigs.values() for b in (bases, reverse_complement(bases))]
    kmers = np.sort(np.concatenate([pack_kmers(bases) for bases in strands]))
    repeated = kmers[1:][kmers[1:] == kmers[:-1]]
    fractions = []
    for own in map(pack_kmers, genome.transcripts()):
        is_repeated = np.searchsorted(repeated, own, "right") > np.searchsorted(repeated, own)
        fractions.append(is_repeated.sum() / max(len(own), 1))
    return np.array(fractions)


def pack_kmers(bases: bytes) -> NDArray[np.uint64]:
    codes = (np.frombuffer(bases, np.uint8) >> 1 & 3).astype(np.uint64)
    kmers = np.zeros(max(0, len(codes) - _KMER_LENGTH + 1), np.uint64)
    for offset in range(_KMER_LENGTH):
        kmers = kmers << 2 | codes[offset : offset + len(kmers)]
    return kmers


if __name__ == "__main__":
    main()

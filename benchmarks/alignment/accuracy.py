"""Compare the aligners' assignment of each fragment with its simulated origin."""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pysam
from common import Reference, format_table

from reads2de.simulate.reads import Library, write_reads
from reads2de.simulate.sample import simulate_sample

LAYOUTS = ((1, 36), (1, 50), (2, 63), (2, 100), (2, 150))  # (mates, read length)
ALIGNERS = ("builtin", "hisat2", "star")
_NO_GENE, _SEVERAL_GENES = -1, -2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--genome", type=Path, required=True)
    parser.add_argument("--annotation", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="keeps the peers' results")
    parser.add_argument("--duplications", action="store_true", help="add them to the genome")
    parser.add_argument("--fragments", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=ALIGNERS, default=ALIGNERS)
    args = parser.parse_args()

    work = args.work.absolute()
    os.environ.setdefault("READS2DE_CACHE", str(work / "cache"))
    reference = Reference.prepare(args.genome, args.annotation, work / "original")
    work /= f"seed-{args.seed}"
    if args.duplications:
        reference = reference.add_duplications(work / "duplications", args.seed)
    work.mkdir(exist_ok=True)
    rng = np.random.default_rng(args.seed)
    sample = simulate_sample(reference.read_genome(), rng)
    rows = []
    for mate_count, read_length in LAYOUTS:
        name = f"{args.fragments}-{mate_count}x{read_length}"
        reads = [work / f"{name}_{mate + 1}.fastq" for mate in range(mate_count)]
        # About 8% of the fragments are shorter than 100 bases, so their reads have adapters.
        library = Library(
            read_length=read_length,
            fragment_mean=200,
            fragment_sd=70,
            error_rate=0.005,
            unknown_rate=0.0005,
        )
        counts = rng.multinomial(args.fragments, sample.probabilities)
        origins = write_reads(reads, sample.sequences, counts, library, rng)
        expected = np.array(sample.genes)[origins]
        row = {"Reads": f"{mate_count} x {read_length}"}
        for aligner in args.only:
            bam = work / f"{name}-{aligner}.bam"
            if aligner == "builtin" or not bam.exists():
                reference.quantify(aligner, reads, bam=bam)
            actual = assign_fragments(bam, reference.annotation, args.fragments)
            is_counted = actual != ""
            correct = (is_counted & (actual == expected)).sum() / (expected != "").sum()
            row[aligner] = f"{correct:.2%} / {(is_counted & (actual != expected)).mean():.3%}"
        rows.append(row)
    print("Counted for their gene, of genes' fragments / for another gene, of all fragments.\n")
    print(format_table(rows))


def assign_fragments(bam: Path, annotation: Path, fragment_count: int) -> np.ndarray:
    """Return each fragment's gene, or "", by the rules of `htseq-count -s no`."""
    exons = pd.read_csv(annotation / "exons.gtf", sep="\t", header=None, dtype={0: str})
    codes, genes = pd.factorize(exons[8].str.split('"').str[1])
    features: list[set[int]] = [set() for _ in range(fragment_count)]
    with pysam.AlignmentFile(bam) as records:
        cover = {
            contig: np.full(length, _NO_GENE, np.int32)
            for contig, length in zip(records.references, records.lengths, strict=True)
        }
        for contig, start, end, code in zip(exons[0], exons[3], exons[4], codes, strict=True):
            bases = cover[contig][start - 1 : end]
            bases[:] = np.where((bases == _NO_GENE) | (bases == code), code, _SEVERAL_GENES)
        for record in records.fetch(until_eof=True):
            if record.is_secondary or record.is_supplementary:
                continue
            overlaps = features[int(record.query_name.removeprefix("read")) - 1]
            if record.is_unmapped or record.mapping_quality < 10 or record.get_tag("NH") > 1:
                overlaps.add(_SEVERAL_GENES)
            for start, end in record.get_blocks():
                overlaps.update(cover[record.reference_name][start:end].tolist())
    unique = (overlaps - {_NO_GENE} for overlaps in features)
    return np.array([genes[min(g)] if len(g) == 1 and min(g) >= 0 else "" for g in unique])


if __name__ == "__main__":
    main()

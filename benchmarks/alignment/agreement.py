"""Measure how far the aligners' gene counts are from one another on real reads."""

import argparse
import os
from itertools import combinations
from pathlib import Path

import numpy as np
from accuracy import ALIGNERS
from common import Reference, format_table

from reads2de.quantification.run_counts import RunCounts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--genome", type=Path, required=True)
    parser.add_argument("--annotation", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="keeps the peers' results")
    parser.add_argument("--run", type=Path, nargs="+", action="append", required=True)
    args = parser.parse_args()

    work = args.work.absolute()
    os.environ.setdefault("READS2DE_CACHE", str(work / "cache"))
    reference = Reference.prepare(args.genome, args.annotation, work / "original")
    rows = []
    for reads in args.run:
        counts = {}
        for aligner in ALIGNERS:
            path = work / f"{reads[0].name}-{aligner}.npz"
            if aligner == "builtin" or not path.exists():
                reference.quantify(aligner, reads).save(path)
            counts[aligner] = RunCounts.load(path).gene_counts[0]
        row = {"Run": reads[0].name} | {name: f"{c.sum():,}" for name, c in counts.items()}
        for (first, first_counts), (second, second_counts) in combinations(counts.items(), 2):
            distance = np.abs(first_counts - second_counts).sum() / counts["star"].sum()
            row[f"{first} to {second}"] = f"{distance:.1%}"
        rows.append(row)
    print("Unstranded counts: totals, then summed absolute differences over STAR's total.\n")
    print(format_table(rows))


if __name__ == "__main__":
    main()

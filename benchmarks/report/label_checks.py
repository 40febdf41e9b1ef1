"""Measure the sensitivity and false positives of swap detection on public studies.

Usage: python benchmarks/report/label_checks.py DATA/counts
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

import reads2de
from reads2de.analysis.qc.similarity import (
    compare_samples,
    compute_log_expression,
    select_expressed_rows,
)
from reads2de.analysis.view import ResultsView
from reads2de.core.arrays import FloatArray
from reads2de.stats.design import Design

TRIAL_COUNT = 100


def load_study(directory: Path) -> tuple[ResultsView, FloatArray]:
    control = pd.read_csv(directory / "samples.tsv", sep="\t", dtype=str)["condition"][0]
    results = reads2de.analyze(
        directory / "counts.tsv.gz", directory / "samples.tsv", control, methods=["sseq"]
    )
    return ResultsView(results), compute_log_expression(results, select_expressed_rows(results))


def run_swap_trials(expression: FloatArray, design: Design, rng: np.random.Generator) -> list[str]:
    """Exchange two samples of different conditions, and of one subject if they are matched."""
    subject = np.zeros_like(design.condition) if design.subject is None else design.subject
    pairs = [
        [a, b]
        for a, b in combinations(range(len(subject)), 2)
        if design.condition[a] != design.condition[b] and subject[a] == subject[b]
    ]
    sampled_pairs = rng.permutation(pairs)[:TRIAL_COUNT]
    both_count = one_count = other_count = 0
    for pair in sampled_pairs:
        exchanged = expression.copy()
        exchanged[:, pair] = expression[:, pair[::-1]]
        flagged = set(compare_samples(exchanged, design).swaps)
        both_count += flagged >= set(pair)
        one_count += len(flagged & set(pair)) == 1
        other_count += bool(flagged - set(pair))
    return [str(len(sampled_pairs)), str(both_count), str(one_count), str(other_count)]


def count_false_positives(
    expression: FloatArray, groups: list[np.ndarray], size: int, rng: np.random.Generator
) -> int:
    """Count the random studies of `size` samples from each group in which a swap is flagged."""
    design = Design(("a", "b"), np.repeat([0, 1], size))
    flagged_count = 0
    for _ in range(TRIAL_COUNT):
        first = rng.choice(groups[0], size, replace=False)
        second = rng.choice(np.setdiff1d(groups[1], first), size, replace=False)
        flagged_count += bool(compare_samples(expression[:, [*first, *second]], design).swaps)
    return flagged_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="contains a subdirectory for each study")
    rng = np.random.default_rng(1)
    studies = {
        path.name: load_study(path) for path in sorted(parser.parse_args().directory.iterdir())
    }
    print(
        "| Study | Outliers | Swaps flagged | Swaps made | Both flagged | One | Another flagged |"
    )
    print("|---|---|--:|--:|--:|--:|--:|")
    for name, (view, expression) in studies.items():
        outliers = ", ".join(view.sample_names[sample] for sample in view.similarity.outliers)
        cells = [name, outliers or "none", str(len(view.similarity.swaps))]
        print("|", " | ".join(cells + run_swap_trials(expression, view.design, rng)), "|")
    view, expression = studies["yeast_snf2_48rep"]
    wild_type, mutant = (np.flatnonzero(view.condition == level) for level in (0, 1))
    print(f"\n| False positives in {TRIAL_COUNT} yeast subsets | 2 v 2 | 3 v 3 | 4 v 4 | 6 v 6 |")
    print("|---|--:|--:|--:|--:|")
    for label, groups in (
        ("True labels", [wild_type, mutant]),
        ("Wild type only", [wild_type, wild_type]),
    ):
        counts = [count_false_positives(expression, groups, size, rng) for size in (2, 3, 4, 6)]
        print("|", " | ".join([label, *map(str, counts)]), "|")


if __name__ == "__main__":
    main()

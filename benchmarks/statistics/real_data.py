"""Data sets made from public count tables: thinned, complete nulls and real contrasts."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from data_sets import STUDIES, DataSet, compute_log_expression, read_study
from numpy.random import Generator

from reads2de.core.arrays import FloatArray, IntArray

CHANGED_FRACTIONS = {"sparse": 0.1, "widespread": 0.5, "coexpressed": 0.1, "onesided": 0.3}
# (kind of change, replicates, conditions)
THINNED_DESIGNS = (
    *(("sparse", replicates, 2) for replicates in (2, 3, 5, 10)),
    ("sparse", 2, 3),
    ("sparse", 3, 3),
    ("sparse", 5, 4),
    ("widespread", 3, 2),
    ("widespread", 5, 3),
    ("coexpressed", 3, 2),
    ("coexpressed", 5, 2),
    ("onesided", 3, 2),
)
CONTRAST_DESIGNS = (("bottomly", 2), ("bottomly", 3), ("bottomly", 5), ("yeast", 2), ("yeast", 3))
NULL_DESIGNS = ((2, 2), (3, 2), (5, 2), (3, 3))


def select_pool(rng: Generator, study: str, sample_count: int) -> IntArray:
    """Select exchangeable samples: one strain if it has enough, otherwise the whole study."""
    labels = read_study(study)[1]["condition"].to_numpy()
    strain = "WT" if study == "yeast" else rng.choice(np.unique(labels))
    pool = np.flatnonzero(labels == strain)
    return np.arange(len(labels)) if study == "pickrell" or len(pool) < sample_count else pool


def draw_thinned(
    rng: Generator, study: str, kind: str, replicates: int, conditions: int
) -> DataSet:
    """Put real samples in random groups and thin the changed genes binomially."""
    condition = np.repeat(np.arange(conditions), replicates)
    pool = select_pool(rng, study, len(condition))
    counts = read_study(study)[0].to_numpy()[:, rng.choice(pool, len(condition), replace=False)]
    gene_count = len(counts)
    changed = rng.random(gene_count) < CHANGED_FRACTIONS.get(kind, 0)
    # Each gene is reduced in its own nonempty proper subset of the conditions.
    subsets = rng.integers(1, 2**conditions - 1, gene_count)
    log2_changes = rng.gamma(2, 0.5, gene_count)
    if kind == "coexpressed":
        correlations = _correlate_with_random_gene(rng, compute_log_expression(study)[:, pool])
        changed = np.abs(correlations) > np.quantile(np.abs(correlations[correlations != 0]), 0.9)
        subsets = np.where(correlations > 0, 1, 2**conditions - 2)
    if kind == "onesided":
        subsets[:], log2_changes[:] = 2, 1.5
    reductions = (changed * log2_changes)[:, None] * (subsets[:, None] >> condition & 1)
    return DataSet(rng.binomial(counts, 2**-reductions), condition, changed, study=study)


def draw_paired(rng: Generator, study: str, pair_count: int) -> DataSet:
    """Pair samples at random, so that the pairs remove none of their hidden differences."""
    data = draw_thinned(rng, study, "sparse", pair_count, 2)
    return replace(data, subject=np.tile(np.arange(pair_count), 2))


def _correlate_with_random_gene(rng: Generator, logs: FloatArray) -> FloatArray:
    """Correlate the expressed genes with a well-expressed one; other genes get 0."""
    means = logs.mean(axis=1)
    centered = logs - means[:, None]
    centered /= np.linalg.norm(centered, axis=1, keepdims=True) + 1e-12
    return centered @ centered[rng.choice(np.flatnonzero(means > np.log(50)))] * (means > 1)


def draw_contrast(rng: Generator, study: str, replicates: int) -> DataSet:
    """Subsample both strains. The other samples give each gene's sign, adjusted for batch."""
    counts, sheet = read_study(study)
    strain = pd.factorize(sheet["condition"])[0]
    selected = np.concatenate(
        [rng.choice(np.flatnonzero(strain == level), replicates, replace=False) for level in (0, 1)]
    )
    held_out = np.setdiff1d(np.arange(len(strain)), selected)
    batches = pd.get_dummies(sheet.get("batch", np.zeros(len(strain))))
    matrix = np.column_stack([strain, batches]).astype(float)[held_out]
    signs = np.sign(compute_log_expression(study)[:, held_out] @ np.linalg.pinv(matrix)[0])
    return DataSet(counts.to_numpy()[:, selected], strain[selected], signs != 0, signs=signs)


def list_real_scenarios() -> dict[str, Callable[[Generator], DataSet]]:
    scenarios: dict[str, Callable[[Generator], DataSet]] = {}
    for study, replicates in CONTRAST_DESIGNS:
        scenarios[f"contrast-{study}-2x{replicates}"] = functools.partial(
            draw_contrast, study=study, replicates=replicates
        )
    for kind, replicates, conditions in (*THINNED_DESIGNS, *(("null", *d) for d in NULL_DESIGNS)):
        for study in STUDIES:
            scenarios[f"{kind}-{study}-{conditions}x{replicates}"] = functools.partial(
                draw_thinned, study=study, kind=kind, replicates=replicates, conditions=conditions
            )
    for study in STUDIES:
        scenarios[f"paired-{study}-2x3"] = functools.partial(draw_paired, study=study, pair_count=3)
    return scenarios

"""The simulations of the multiDE and sSeq papers."""

import functools
from collections.abc import Callable

import numpy as np
from data_sets import DataSet, estimate_size_factors, read_study
from numpy.random import Generator
from scipy import special

from reads2de.core.arrays import FloatArray

GENE_COUNT = 10_000
UNMATCHED_PATTERNS = {
    2: (1, -2 / 3),
    3: (1, 3 / 4, -6 / 5),
    4: (1, 4 / 5, -3 / 6, -5 / 7),
    5: (1, 5 / 6, 3 / 7, -5 / 8, -8 / 9),
}
MATCHED_PATTERNS = {
    2: (1, -1),
    3: (1, 0.2, -1.2),
    4: (1, 0.4, -0.6, -0.8),
    5: (1, 0.5, 0, -0.5, -1),
}


def draw_multide_paper(rng: Generator, model: int, conditions: int, matched: bool) -> DataSet:
    """Kang et al. 2016: one pattern for all changed genes (model 1), or one each (model 21)."""
    sizes = np.full(conditions, 4) if matched else conditions + np.arange(conditions)
    condition = np.repeat(np.arange(conditions), sizes)
    changed = np.arange(GENE_COUNT) >= 9000
    effects = np.zeros((GENE_COUNT, conditions))
    if model == 1:
        pattern = (MATCHED_PATTERNS if matched else UNMATCHED_PATTERNS)[conditions]
        loadings = np.abs(rng.normal(0, 0.32, 1000)) * np.repeat([-1, 1], 500)
        effects[changed] = np.outer(loadings, pattern)
    else:
        effects[changed] = rng.uniform(-0.75, 0.75, (1000, conditions))
    means = np.exp(4 + rng.normal(0, 0.25, (GENE_COUNT, 1)) + effects)[:, condition]
    means *= rng.lognormal(0, 0.25, len(condition))
    shape = 1 / rng.gamma(5, 1 / 20, (GENE_COUNT, 1))
    if matched:
        noise = special.gammaincinv(shape, _draw_correlated_uniforms(rng, conditions))
    else:
        noise = rng.gamma(shape, size=means.shape)
    subject = np.tile(np.arange(4), conditions) if matched else None
    return DataSet(rng.poisson(means * noise / shape), condition, changed, subject)


def _draw_correlated_uniforms(rng: Generator, conditions: int) -> FloatArray:
    """A normal copula over the conditions of each of four subjects."""
    upper = np.triu(rng.uniform(0.2, 0.4, (conditions, conditions)), 1)
    root = np.linalg.cholesky(upper + upper.T + np.eye(conditions))
    return special.ndtr(root @ rng.normal(size=(GENE_COUNT, conditions, 4))).reshape(GENE_COUNT, -1)


def draw_sseq_paper(rng: Generator, kind: int, replicates: int) -> DataSet:
    """Yu et al. 2013: dispersion constant (1), a function of the mean (2), or from real data (3).

    The figures are those in the manual of the authors' package, but for the range of the size
    factors, and the wild-type yeast replicates standing in for the Bottomly table.
    """
    condition = np.repeat([0, 1], replicates)
    changed = np.arange(GENE_COUNT) >= 7000
    if kind == 3:
        base, dispersion = rng.choice(_estimate_yeast_moments(), GENE_COUNT).T[..., None]
    else:
        base = np.ceil(rng.exponential(200, (GENE_COUNT, 1)))
    means = base / np.exp(np.outer(changed * rng.normal(0, 2, GENE_COUNT), condition))
    if kind < 3:
        dispersion = np.full_like(means, 0.1) if kind == 1 else 1 / (100 + means)
    sizes = rng.uniform(0.5, 1.7, len(condition))
    counts = rng.poisson(rng.gamma(sizes / dispersion, means * dispersion))
    has_reads = counts.any(axis=1)
    return DataSet(counts[has_reads], condition, changed[has_reads])


@functools.cache
def _estimate_yeast_moments() -> FloatArray:
    """Return genes x (mean, dispersion) of the wild-type replicates."""
    counts, sheet = read_study("yeast")
    is_wild_type = (sheet["condition"] == "WT").to_numpy()
    sizes = estimate_size_factors("yeast")[is_wild_type]
    normalized = counts.to_numpy()[:, is_wild_type] / sizes
    normalized = normalized[normalized.mean(axis=1) > 5]
    mean, variance = normalized.mean(axis=1), normalized.var(axis=1, ddof=1)
    dispersion = (variance - mean * np.mean(1 / sizes)) / mean**2
    return np.column_stack([mean, np.maximum(dispersion, 1e-4)])


def list_simulations() -> dict[str, Callable[[Generator], DataSet]]:
    scenarios: dict[str, Callable[[Generator], DataSet]] = {}
    for model in (1, 21):
        for design in ("unmatched", "matched"):
            for conditions in (2, 3, 4, 5):
                scenarios[f"model{model}-{design}-D{conditions}"] = functools.partial(
                    draw_multide_paper,
                    model=model,
                    conditions=conditions,
                    matched=design == "matched",
                )
    for kind in (1, 2, 3):
        for replicates in (1, 2, 4):
            scenarios[f"sseq{kind}-n{replicates}"] = functools.partial(
                draw_sseq_paper, kind=kind, replicates=replicates
            )
    return scenarios

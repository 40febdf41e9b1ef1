"""Quasi-likelihood statistics of each gene, from negative binomial fits at the dispersion trend.

Fits are samples x genes, and results have a row for each gene. Deviances are scaled so that their
expectation is the degrees of freedom times the gene's variance relative to the trend.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from reads2de.core.arrays import BoolArray, FloatArray, IntArray
from reads2de.stats.deviance import (
    compute_absorbed_deviance,
    compute_crossing_factors,
    compute_expected_deviance,
)
from reads2de.stats.glm import (
    Counts,
    Model,
    WeightedModel,
    compute_unit_deviances,
    fit_means,
    iterate_chunks,
)
from reads2de.stats.types import Experiment

_PRIOR_COUNT = 0.125  # keeps a fold change finite when one side has no read
_ZERO_MEAN = 0.05  # a fitted mean below this is that of a group of zeros
_CANDIDATE_LEVEL = 0.1  # the fraction of typical genes that are refitted without one count


@dataclass(frozen=True)
class GeneArrays:
    """Arrays that all have a row for each gene."""

    def take(self, rows: slice | BoolArray | IntArray) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*map(np.concatenate, columns))


@dataclass(frozen=True)
class Residuals(GeneArrays):
    values: FloatArray  # genes x samples: signed root deviances, orthogonal to the model
    deviance: FloatArray
    df: FloatArray  # of the deviance; zeros contribute less
    biological_fraction: FloatArray  # of the variance at the trend; the remainder is Poisson
    block_variance: FloatArray  # between subjects or batches


@dataclass(frozen=True)
class Effects(GeneArrays):
    scores: FloatArray  # genes x k: whitened, with the likelihood ratio as their sum of squares
    estimates: FloatArray  # genes x k, natural logs
    unscaled_variances: FloatArray  # of the estimates
    score_units: FloatArray  # the change in standardized log means that adds 1 to a score


@dataclass(frozen=True)
class GeneFits:
    """The fitted means of `genes`, each without the count in sample `excluded` if that is given."""

    experiment: Experiment
    model: Model
    trend: FloatArray  # for all genes of the experiment
    genes: IntArray
    means: FloatArray
    excluded: IntArray | None = None

    def iterate_counts(self) -> Iterator[tuple[slice, Counts, FloatArray]]:
        """Yield chunks of rows, with their counts and views of their means."""
        sample_count = len(self.means)
        for rows in iterate_chunks(max(len(self.genes), 1), sample_count):
            genes = self.genes[rows]
            factors = self.experiment.get_size_factors(genes)
            counts = Counts.from_table(self.experiment.counts[genes], factors, self.trend[genes])
            if self.excluded is not None:
                present = np.arange(sample_count)[:, None] != self.excluded[rows]
                counts = replace(counts, present=present)
            yield rows, counts, self.means[:, rows]

    def take(self, rows: BoolArray) -> GeneFits:
        excluded = None if self.excluded is None else self.excluded[rows]
        return replace(self, genes=self.genes[rows], means=self.means[:, rows], excluded=excluded)


def fit_genes(
    experiment: Experiment,
    model: Model,
    trend: FloatArray,
    genes: IntArray,
    excluded: IntArray | None = None,
) -> tuple[GeneFits, Residuals]:
    means = np.empty((len(model.blocks), len(genes)))
    fits = GeneFits(experiment, model, trend, genes, means, excluded)
    crossing, parts = compute_crossing_factors(model), []
    blocks = Model.from_groups(experiment.design.blocks)
    for _, counts, chunk_means in fits.iterate_counts():
        chunk_means[:] = fitted = fit_means(model, counts)
        parts.append(_summarize_residuals(model, counts, fitted, crossing, blocks))
    return fits, Residuals.concatenate(parts)


def _summarize_residuals(
    model: Model, counts: Counts, means: FloatArray, crossing: FloatArray, blocks: Model
) -> Residuals:
    weights = counts.compute_weights(means)
    deviances = counts.compute_deviances(means)
    logs = np.log(means), np.log(counts.dispersion)
    expected = counts.apply_mask(compute_expected_deviance(*logs))
    leverages = WeightedModel(model, weights).compute_leverages()
    expected -= compute_absorbed_deviance(*logs, leverages, crossing)
    expected_deviance = np.maximum(expected.sum(axis=0), 1e-3)
    df = np.minimum(expected_deviance, model.residual_df - (counts.present is not None))

    # The deviance understates the variance of a mean if counts have heavier tails than the
    # negative binomial. Pearson's estimate, less two standard errors of their ratio, is a floor.
    pearson = (weights * (counts.values / means - 1) ** 2).sum(axis=0) / max(model.residual_df, 1)
    pearson /= 1 + 2 * np.sqrt(8 / 3 / weights.mean(axis=0) / np.maximum(df, 1e-3))
    variance = np.maximum(deviances.sum(axis=0) / expected_deviance, pearson)

    block_weights = blocks.block_sums @ weights + 1e-300
    levels = blocks.block_sums @ (weights * (logs[0] - np.log(counts.size_factors))) / block_weights
    levels -= np.average(levels, weights=block_weights, axis=0)
    return Residuals(
        model.compute_residuals(np.copysign(np.sqrt(deviances), counts.values - means)).T,
        variance * df,
        df,
        counts.dispersion * np.average(weights, weights=weights, axis=0),
        (block_weights * levels**2).sum(axis=0) / (len(levels) - 1 or np.inf),
    )


def find_outlier_candidates(fits: GeneFits, residuals: Residuals) -> tuple[IntArray, IntArray]:
    """Return the genes with a large residual, and for each the sample of its most extreme count."""
    experiment, model = fits.experiment, fits.model
    freedom = np.where(model.leverages < 1 - 1e-8, 1 - model.leverages, np.inf)
    threshold = special.chdtri(1, _CANDIDATE_LEVEL / len(freedom))
    is_candidate = (np.abs(residuals.values) > np.sqrt(threshold * freedom)).any(axis=1)
    blocks, samples = Model.from_groups(experiment.design.blocks), []
    for _, counts, _ in fits.take(is_candidate).iterate_counts():
        rates = (counts.values + 0.5) / counts.size_factors
        logs = np.log(rates)
        weights = counts.compute_weights(np.median(rates, axis=0) * counts.size_factors)
        weighted = WeightedModel(model, weights)
        squares = weights * (logs - weighted.solve(weights * logs)[0]) ** 2
        squares *= np.isfinite(freedom)[:, None] / (1 + 1e-12 - weighted.compute_leverages())
        # In a group of two, both residuals are equal. The count that is further from the gene's
        # other counts is then selected, and failing that the larger.
        centered = blocks.compute_residuals(logs)
        distances = np.abs(centered - np.median(centered, axis=0)) + 1e-6 * logs
        is_tied = squares >= (1 - 1e-4) * squares.max(axis=0)
        samples.append(np.where(is_tied, distances, -np.inf).argmax(axis=0))
    return fits.genes[is_candidate], np.concatenate(samples)


class Contrast:
    """A linear hypothesis, given as `functionals` (samples x k) of the log means."""

    def __init__(self, model: Model, functionals: FloatArray) -> None:
        # In a one-way layout, the hypothesis does not change the fit of any other group.
        self.samples = np.abs(functionals).max(axis=1) > (-1 if model.width else 1e-10)
        if not self.samples.all():
            model = Model.from_groups(np.unique_inverse(model.blocks[self.samples])[1])
        self.model = model
        self.functionals = functionals[self.samples]
        self.basis, self.scale = np.linalg.qr(self.functionals)  # functionals = basis @ scale
        self.null_model = model.constrain(self.basis)

    def compute_effects(self, fits: GeneFits, variances: FloatArray) -> Effects:
        """`variances` are the moderated ones of `fits.genes`, for subclasses' scores."""
        parts = [
            self._compute_chunk(
                variances[rows], counts.take_samples(self.samples), means[self.samples]
            )
            for rows, counts, means in fits.iterate_counts()
        ]
        return Effects.concatenate(parts)

    def compute_scores(
        self, variances: FloatArray, counts: Counts, means: FloatArray, null_means: FloatArray
    ) -> FloatArray:
        """Return genes x k: the signed root of the likelihood ratio along `basis`."""
        size, log_ratios = 1 / counts.dispersion, np.log(means / null_means)
        gains = (counts.values + size) * np.log((null_means + size) / (means + size))
        gains += counts.values * log_ratios
        explained = np.maximum(2 * counts.apply_mask(gains).sum(axis=0), 0)
        explained /= self._compute_bartlett_factor(null_means, counts.dispersion)
        if self.basis.shape[1] == 1:
            return np.copysign(np.sqrt(explained)[:, None], log_ratios.T @ self.basis)
        return np.sqrt(explained)[:, None] * self._compute_directions(counts, means, null_means)

    def _compute_chunk(self, variances: FloatArray, counts: Counts, means: FloatArray) -> Effects:
        null_means = fit_means(self.null_model, counts)
        scores = self.compute_scores(variances, counts, means, null_means)
        importance = (self.basis**2).mean(axis=1)
        units = np.sqrt(counts.dispersion + 1 / (importance @ null_means))
        if (has_zeros := means.min(axis=0) < _ZERO_MEAN).any():
            subset = counts.take(has_zeros)
            prior = _PRIOR_COUNT * subset.size_factors / subset.size_factors.mean(axis=0)
            means[:, has_zeros] = fit_means(
                self.model, replace(subset, values=subset.values + prior)
            )
        weighted = WeightedModel(self.model, counts.compute_weights(means))
        covariances = weighted.compute_covariances(self.functionals)
        estimates = np.log(means / counts.size_factors).T @ self.functionals
        return Effects(scores, estimates, covariances.diagonal(axis1=1, axis2=2).copy(), units)

    def _compute_bartlett_factor(
        self, null_means: FloatArray, dispersion: FloatArray
    ) -> FloatArray:
        """Return the expected likelihood ratio per degree of freedom, at a gene's typical mean."""
        logs = np.log((self.basis**2).mean(axis=1) @ null_means), np.log(dispersion)
        full, null = (
            multiplicities @ compute_absorbed_deviance(*logs, *np.hsplit(cells, 2))
            for cells, multiplicities in self._leverage_classes
        )
        return np.maximum((full - null) / self.basis.shape[1], 1)

    @cached_property
    def _leverage_classes(self) -> list[tuple[FloatArray, IntArray]]:
        """For both models, the distinct (leverage, crossing factor) and their sample counts."""
        tables = (
            np.column_stack([model.leverages, compute_crossing_factors(model)]).round(10)
            for model in (self.model, self.null_model)
        )
        return [np.unique(table, axis=0, return_counts=True) for table in tables]

    def _compute_directions(
        self, counts: Counts, means: FloatArray, null_means: FloatArray
    ) -> FloatArray:
        """Return unit vectors that are uniformly distributed under the null hypothesis."""
        # Signed root deviances are far closer to normal than fold changes, and always finite.
        weighted = WeightedModel(self.model, counts.compute_weights(null_means))
        distances = compute_unit_deviances(means, null_means, counts.dispersion)
        scores = np.copysign(np.sqrt(distances * weighted.weights), means - null_means)
        effects = weighted.solve(scores)[0].T @ self.basis
        variances, axes = np.linalg.eigh(weighted.compute_covariances(self.basis))
        whitened = np.matvec(axes, np.vecmat(effects, axes) / np.sqrt(variances.clip(1e-300)))
        return whitened / (np.linalg.norm(whitened, axis=1, keepdims=True) + 1e-300)

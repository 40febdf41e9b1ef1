"""Negative binomial log-linear models, fitted to many genes at once.

Arrays are samples x genes, and logarithms are natural. One factor, the blocks, is absorbed rather
than solved for, so the time of a fit is linear in the samples whatever the number of subjects.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from reads2de.core.arrays import BoolArray, FloatArray, IntArray
from reads2de.stats.design import Design, find_column_basis

_PSEUDOCOUNT = 1e-4  # times the size factor; gives a group of zeros a finite fit
_CELLS_PER_CHUNK = 50_000  # the working arrays then stay in the processor's cache
_STEP_TOLERANCE = 2e-3  # Newton's error after a step this small is about its square
_MAX_ITERATIONS = 100
_RIDGE = 1e-11  # relative; a covariate that separates the zeros makes the information singular
_MIN_MEAN = 1e-30


class Model:
    """log mean = log size factor + an effect for each block + `columns` @ coefficients."""

    def __init__(self, blocks: IntArray, columns: FloatArray) -> None:
        self.blocks = blocks
        self.columns = columns
        self.block_count = int(blocks.max()) + 1
        sample_count, self.width = columns.shape
        self.residual_df = sample_count - self.block_count - self.width
        self.block_sums = sparse.csr_array(
            (np.ones(sample_count), (blocks, np.arange(sample_count)))
        )
        # Row i * block_count + k of `column_sums @ w` sums w times column i within block k.
        sample, column = np.nonzero(columns)
        self.column_sums = sparse.csr_array(
            (columns[sample, column], (column * self.block_count + blocks[sample], sample)),
            shape=(self.width * self.block_count, sample_count),
        )
        self.products = sparse.csr_array(
            (columns.T[:, None] * columns.T).reshape(self.width**2, sample_count)
        )

    @classmethod
    def from_design(cls, design: Design) -> Model:
        return cls(design.blocks, np.hstack([design.effects, design.adjustments])).simplify()

    @classmethod
    def from_groups(cls, groups: IntArray) -> Model:
        return cls(groups, np.empty((len(groups), 0)))

    def simplify(self) -> Model:
        """Return the equivalent one-way layout, which is the fastest to fit, if there is one."""
        rows = np.column_stack([self.blocks, self.columns.round(8) + 0.0])
        groups = np.unique(rows, axis=0, return_inverse=True)[1]
        is_saturated = groups.max() + 1 == self.block_count + self.width
        return Model.from_groups(groups) if is_saturated else self

    def compute_residuals(self, values: FloatArray) -> FloatArray:
        """Return the residuals of `values` (samples x any) by ordinary least squares."""
        centered = self._center_blocks(values)
        return centered - self._basis @ (self._basis.T @ centered)

    def constrain(self, functionals: FloatArray) -> Model:
        """Return the submodel in which `functionals.T @ log means` is 0.

        `functionals` (samples x k) are orthonormal, in the model's span, and sum to 0 over the
        samples of each block or, in a one-way layout, over all samples.
        """
        blocks, basis = self.blocks, self._basis
        if not self.width:
            indicators = np.eye(self.block_count)[blocks]
            blocks, basis = np.zeros_like(blocks), indicators - indicators.mean(axis=0)
        remainder = find_column_basis(basis - functionals @ (functionals.T @ basis))
        return Model(blocks, remainder).simplify()

    @cached_property
    def leverages(self) -> FloatArray:
        """The diagonal of the unweighted hat matrix."""
        return 1 / np.bincount(self.blocks)[self.blocks] + (self._basis**2).sum(axis=1)

    @cached_property
    def _basis(self) -> FloatArray:
        return np.linalg.qr(self._center_blocks(self.columns)).Q.astype(float)

    def _center_blocks(self, values: FloatArray) -> FloatArray:
        return values - (self.block_sums @ values / np.bincount(self.blocks)[:, None])[self.blocks]


class WeightedModel:
    """A model's normal equations under each gene's own `weights`."""

    def __init__(self, model: Model, weights: FloatArray) -> None:
        self.model = model
        self.weights = weights
        width, gene_count = model.width, weights.shape[1]
        self.block_weights = model.block_sums @ weights
        sums = (model.column_sums @ weights).reshape(width, model.block_count, gene_count)
        self.centers = sums / self.block_weights
        products = (model.products @ weights).reshape(width, width, gene_count)
        absorbed = np.einsum("ikg,jkg->ijg", sums, self.centers)
        products[np.diag_indices(width)] *= 1 + _RIDGE
        self.information = (products - absorbed).transpose(2, 0, 1)  # genes x columns x columns

    def project_scores(self, scores: FloatArray) -> FloatArray:
        """Return columns x genes: the products of `scores` and the columns, net of the blocks."""
        block_scores = self.model.block_sums @ scores
        return self.model.columns.T @ scores - np.einsum("ikg,kg->ig", self.centers, block_scores)

    def solve(self, scores: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Regress `scores / weights` on the model; return fitted values and coefficients."""
        model = self.model
        effects = model.block_sums @ scores / self.block_weights
        if not model.width:
            return effects[model.blocks], np.empty((0, scores.shape[1]))
        coefficients = solve_batched(self.information, self.project_scores(scores).T).T
        effects -= np.einsum("ikg,ig->kg", self.centers, coefficients)
        return effects[model.blocks] + model.columns @ coefficients, coefficients

    def compute_leverages(self) -> FloatArray:
        model = self.model
        variances = (1 / self.block_weights)[model.blocks]
        if model.width:
            centered = model.columns - self.centers.transpose(2, 1, 0)[:, model.blocks]
            covariances = np.linalg.inv(self.information)
            variances += np.einsum("gji,gji->jg", centered @ covariances, centered)
        return self.weights * variances

    def compute_covariances(self, functionals: FloatArray) -> FloatArray:
        """Return genes x k x k: the covariance of `functionals.T @` the fitted log means."""
        block_totals = self.model.block_sums @ functionals
        products = block_totals[:, :, None] * block_totals[:, None]
        covariances = np.tensordot(1 / self.block_weights, products, axes=(0, 0))
        if self.model.width:
            net = (
                self.model.columns.T @ functionals - self.centers.transpose(2, 0, 1) @ block_totals
            )
            covariances += net.mT @ np.linalg.solve(self.information, net)
        return covariances

    def compute_log_determinant(self) -> FloatArray:
        return np.log(self.block_weights).sum(axis=0) + np.linalg.slogdet(self.information)[1]


@dataclass(frozen=True)
class Counts:
    """Counts of some genes, and all else that their likelihood depends on except the means."""

    values: FloatArray  # positive
    size_factors: FloatArray  # samples x 1, or samples x genes
    dispersion: FloatArray  # one for each gene
    present: BoolArray | None = None  # False where a count is excluded

    @classmethod
    def from_table(
        cls, counts: IntArray, size_factors: FloatArray, dispersion: FloatArray
    ) -> Counts:
        """`counts` is genes x samples; `size_factors` has that shape or one value a sample."""
        factors = np.atleast_2d(size_factors).T
        values = np.add(counts.T, _PSEUDOCOUNT * factors / factors.mean(axis=0), order="C")
        return cls(values, factors, dispersion)

    def take(self, genes: BoolArray) -> Counts:
        present = None if self.present is None else self.present.compress(genes, axis=1)
        values = self.values.compress(genes, axis=1)
        factors = self.size_factors
        factors = factors.compress(genes, axis=1) if factors.shape[1] > 1 else factors
        return Counts(values, factors, self.dispersion[genes], present)

    def take_samples(self, samples: BoolArray) -> Counts:
        present = None if self.present is None else self.present[samples]
        return Counts(self.values[samples], self.size_factors[samples], self.dispersion, present)

    def compute_deviances(self, means: FloatArray) -> FloatArray:
        return self.apply_mask(compute_unit_deviances(self.values, means, self.dispersion))

    def apply_mask(self, cells: FloatArray) -> FloatArray:
        return cells if self.present is None else cells * self.present

    def compute_weights(self, means: FloatArray) -> FloatArray:
        """Return each count's Fisher information about its log mean."""
        return self.apply_mask(means / (1 + self.dispersion * means))


def solve_batched(matrices: FloatArray, vectors: FloatArray) -> FloatArray:
    """Solve `matrices` (genes x p x p) for `vectors` (genes x p)."""
    if vectors.shape[1] == 1:
        return vectors / matrices[:, 0]
    return np.asarray(np.linalg.solve(matrices, vectors[:, :, None])[:, :, 0], dtype=float)


def iterate_chunks(row_count: int, column_count: int) -> Iterator[slice]:
    size = max(1, _CELLS_PER_CHUNK // column_count)
    return (slice(start, start + size) for start in range(0, row_count, size))


def fit_means(model: Model, counts: Counts, start: FloatArray | None = None) -> FloatArray:
    """Return the maximum-likelihood means. `start` must be means that satisfy the model."""
    means = _initialize_means(model, counts) if start is None else start
    fitted = np.empty_like(means)
    genes = np.arange(means.shape[1])
    for _ in range(_MAX_ITERATIONS):
        damping = 1 / (1 + counts.dispersion * means)
        scores = counts.apply_mask((counts.values - means) * damping)
        curvature = counts.apply_mask(means * (1 + counts.dispersion * counts.values) * damping**2)
        step, _ = WeightedModel(model, curvature).solve(scores)
        # The loss's third derivative is bounded by its second, so a step cut to log(1 + size)
        # always descends (Sun and Tran-Dinh 2019), and no line search is needed.
        size = np.abs(step).max(axis=0) + 1e-300
        step *= np.log1p(size) / size
        means = np.maximum(means * np.exp(step, out=step), _MIN_MEAN)
        active = size > _STEP_TOLERANCE
        if not active.all():
            fitted[:, genes] = means
            genes, means, counts = genes[active], means.compress(active, 1), counts.take(active)
            if not len(genes):
                break
    fitted[:, genes] = means
    return fitted


def _initialize_means(model: Model, counts: Counts) -> FloatArray:
    if not model.width:
        depths = counts.apply_mask(np.broadcast_to(counts.size_factors, counts.values.shape))
        rates = model.block_sums @ counts.apply_mask(counts.values) / (model.block_sums @ depths)
        return rates[model.blocks] * counts.size_factors
    weights = counts.compute_weights(counts.values)
    scores = weights * np.log(counts.values / counts.size_factors)
    return np.exp(WeightedModel(model, weights).solve(scores)[0]) * counts.size_factors


def compute_unit_deviances(
    values: FloatArray, means: FloatArray, dispersion: FloatArray
) -> FloatArray:
    size = 1 / dispersion
    excess = np.log((values + size) / (means + size))
    return np.maximum(2 * (values * np.log(values / means) - (values + size) * excess), 0)

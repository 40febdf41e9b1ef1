"""The default sSeq's statistic: the exact test of two conditions' sums, as a normal score."""

import numpy as np
from scipy import special

from reads2de.core.arrays import BoolArray, FloatArray
from reads2de.stats.exact import compute_log_mid_tails
from reads2de.stats.glm import Counts, Model, WeightedModel
from reads2de.stats.quasi_likelihood import Contrast

_MIN_DISPERSION = 1e-6


class ExactContrast(Contrast):
    """`sides` is 2 x samples: the members of both conditions."""

    def __init__(self, model: Model, functionals: FloatArray, sides: BoolArray) -> None:
        super().__init__(model, functionals)
        self.sides = sides[:, self.samples].astype(float)

    def compute_scores(
        self, variances: FloatArray, counts: Counts, means: FloatArray, null_means: FloatArray
    ) -> FloatArray:
        # Weighting a count by mean / variance gives both sums one variance-to-mean ratio, which
        # the exact test needs. With equal null means these are the plain sums.
        weights = counts.compute_weights(null_means)
        information = np.maximum(self.sides @ weights, 1e-30)
        members = self.sides.sum(axis=0)
        ratio = np.maximum(members @ counts.apply_mask(null_means) / information.sum(axis=0), 1)
        sums = np.rint(self.sides @ (weights * ratio * np.floor(counts.values) / null_means))
        expected = information * ratio
        sizes = expected / np.maximum(variances * ratio - 1, _MIN_DISPERSION * expected.sum(axis=0))
        is_up = sums[0] * expected[1] > sums[1] * expected[0]
        tails = compute_log_mid_tails(
            np.where(is_up, sums[0], sums[1]),
            sums.sum(axis=0),
            *np.where(is_up, sizes, sizes[::-1]),
        )
        scores = np.maximum(-special.ndtri_exp(tails), 0) * np.where(is_up, 1, -1)
        # The null means are estimates, which leaves the sums less variance than if they were known.
        covariances = WeightedModel(self.model, weights).compute_covariances(self.functionals)
        efficiency = (1 / information).sum(axis=0) / covariances[:, 0, 0]
        return (scores * np.sqrt(variances / efficiency) * np.sign(self.scale[0, 0]))[:, None]

"""The chi-squared distribution for an integer df, many times faster than scipy's general form."""

import numpy as np
from scipy import special

from reads2de.core.arrays import FloatArray

MIN_P_VALUE = 1e-300
_MAX_SERIES_DF = 30


def compute_chi2_tail(df: int, squares: FloatArray) -> FloatArray:
    if df > _MAX_SERIES_DF:
        return special.chdtrc(df, squares)
    halves = squares / 2
    tails = special.erfc(np.sqrt(halves)) if df % 2 else np.zeros_like(halves)
    if df > 1:
        order = df % 2 / 2
        term = np.exp(-halves) * halves**order / special.gamma(order + 1)
        for step in range(1, df // 2 + 1):
            tails += term
            term *= halves / (order + step)
    return tails


def compute_chi2_quantile(df: int, p_values: FloatArray) -> FloatArray:
    """Invert `compute_chi2_tail`, by interpolation against the normal quantile if `df` > 1."""
    if df == 1:
        return special.ndtri(p_values / 2) ** 2
    scores = np.linspace(-7, 37.1, 900)
    return np.interp(-special.ndtri(p_values), scores, special.chdtri(df, special.ndtr(-scores)))

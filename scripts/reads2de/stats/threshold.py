"""The test of a fold change against a threshold (after McCarthy and Smyth 2009)."""

import numpy as np
from scipy import special

from reads2de.core.arrays import FloatArray

_DF_RANGE = (2, 1e4)
_MIN_HALF_WIDTH = 1e-4  # in standard errors; a narrower integral loses its precision


def compute_threshold_p_values(
    estimates: FloatArray,
    standard_errors: FloatArray,
    p_values: FloatArray,
    df: FloatArray,
    threshold: float,
) -> FloatArray:
    """Return p-values for |effect| <= `threshold`, given the `p_values` for effect = 0.

    The tail probability is averaged over effects uniform on that interval, which is conservative
    if smaller effects are at least as common as larger ones. `estimates`, `standard_errors` and
    `threshold` share one log base; `df` is that of each gene's t statistic.
    """
    df = df.clip(*_DF_RANGE)
    statistics = -special.stdtrit(df, p_values / 2)
    # The standard error that the test implies: Wald's is too large if a group has no reads.
    is_informative = (statistics > 1) & (estimates != 0)
    errors = np.where(is_informative, np.abs(estimates) / statistics.clip(1), standard_errors)
    half_widths = np.maximum(threshold / errors, _MIN_HALF_WIDTH)
    upper, lower = (_integrate_t_cdf(df, sign * half_widths - statistics) for sign in (1, -1))
    return np.fmax((upper - lower) / half_widths, p_values).clip(max=1)


def _integrate_t_cdf(df: FloatArray, limits: FloatArray) -> FloatArray:
    """Return the integral of Student's distribution function from minus infinity to `limits`."""
    log_kernel = (1 - df) / 2 * np.log1p(limits**2 / df) - special.betaln(df / 2, 0.5)
    return limits * special.stdtr(df, limits) + np.sqrt(df) / (df - 1) * np.exp(log_kernel)

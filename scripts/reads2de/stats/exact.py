"""The exact test of two negative binomial sums that share their variance-to-mean ratio.

Given their total, the first sum is beta-binomial, with the two sums' sizes as its shapes. Its
probabilities have one turning point at most, so any tail is one or two monotone runs of terms.
"""

import math

import numpy as np

from reads2de.core.arrays import FloatArray
from reads2de.core.jit import kernel

_NEGLIGIBLE = 1e-13
_MIN_SMOOTH_RUN = 128  # below this many terms, adding them one by one is faster
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)


@kernel()
def compute_log_mid_tails(
    sums: FloatArray, totals: FloatArray, sizes: FloatArray, other_sizes: FloatArray
) -> FloatArray:
    """Return log(P(sum > observed) + P(sum = observed) / 2), given the total."""
    logs = np.empty(len(sums))
    for i in range(len(sums)):
        observed, total, a, b = sums[i], totals[i], sizes[i], other_sizes[i]
        tail = _compute_log_term(observed, total, a, b) - math.log(2)
        turning_point = max(observed, _find_turning_point(total, a, b))
        tail = np.logaddexp(
            tail, _sum_monotone_run(observed + 1, turning_point, total, a, b, math.inf)
        )
        tail = np.logaddexp(
            tail, _sum_monotone_run(turning_point + 1, total, total, a, b, math.inf)
        )
        logs[i] = min(tail - _compute_log_normalizer(total, a, b), 0.0)
    return logs


@kernel()
def compute_two_sided_p_values(
    sums: FloatArray, totals: FloatArray, sizes: FloatArray, other_sizes: FloatArray
) -> FloatArray:
    """Return the probability of all splits of the total no likelier than the observed one."""
    p_values = np.empty(len(sums))
    for i in range(len(sums)):
        total, a, b = totals[i], sizes[i], other_sizes[i]
        level = _compute_log_term(sums[i], total, a, b)
        level += 1e-10 + 1e-15 * abs(level)  # so that rounding breaks no tie
        turning_point = _find_turning_point(total, a, b)
        left = _sum_monotone_run(0.0, turning_point, total, a, b, level)
        right = _sum_monotone_run(turning_point + 1, total, total, a, b, level)
        p_values[i] = min(
            math.exp(np.logaddexp(left, right) - _compute_log_normalizer(total, a, b)), 1.0
        )
    return p_values


@kernel()
def _compute_log_pochhammer(x: float, steps: float) -> float:
    """lgamma(x + steps) - lgamma(x), without the cancellation that large x would bring."""
    end = x + steps
    if min(x, end) < 500:
        return math.lgamma(end) - math.lgamma(x)
    series = (1 / end - 1 / x) / 12 - (1 / end**3 - 1 / x**3) / 360
    return (end - 0.5) * math.log1p(steps / x) + steps * (math.log(x) - 1) + series


@kernel()
def _compute_log_term(k: float, total: float, a: float, b: float) -> float:
    return _compute_log_pochhammer(k + 1, a - 1) + _compute_log_pochhammer(total - k + 1, b - 1)


@kernel()
def _compute_log_normalizer(total: float, a: float, b: float) -> float:
    """Return the log sum of the unnormalized terms."""
    return (
        _compute_log_pochhammer(total + 1, a + b - 1)
        + math.lgamma(a)
        + math.lgamma(b)
        - math.lgamma(a + b)
    )


@kernel()
def _compute_term_ratio(k: float, total: float, a: float, b: float) -> float:
    """Term k + 1 over term k."""
    return (k + a) * (total - k) / ((k + 1) * (total - k - 1 + b))


@kernel()
def _find_turning_point(total: float, a: float, b: float) -> float:
    if a + b == 2:
        return total
    return min(max(np.ceil(((a - 1) * total - (b - 1)) / (a + b - 2)), 0.0), total)


@kernel()
def _sum_monotone_run(
    first: float, last: float, total: float, a: float, b: float, level: float
) -> float:
    """Return the log sum of the terms whose log is at most `level`, in a monotone run."""
    if first > last:
        return -math.inf
    top, bottom = _compute_log_term(first, total, a, b), _compute_log_term(last, total, a, b)
    if top < bottom:
        first, last, a, b, top, bottom = total - last, total - first, b, a, bottom, top
    if bottom > level:
        return -math.inf
    if top > level:
        above, first = first, last
        while first - above > 1:
            middle = np.floor((above + first) / 2)
            if _compute_log_term(middle, total, a, b) > level:
                above = middle
            else:
                first = middle
    return _sum_decreasing_run(first, last, total, a, b)


@kernel()
def _sum_decreasing_run(k: float, last: float, total: float, a: float, b: float) -> float:
    top = _compute_log_term(k, total, a, b)
    partial_sum, term = 0.0, 1.0
    while k <= last and term * (last - k + 1) > _NEGLIGIBLE * partial_sum:
        remaining = total - k
        slope = abs(_compute_term_ratio(k, total, a, b) - 1)
        curvature = abs(1 / (k + 1) - 1 / (k + a)) + abs(1 / (remaining + 1) - 1 / (remaining + b))
        length = np.floor(
            min(3 / slope, 1.5 / math.sqrt(curvature), k, remaining / 2, last - k + 1)
        )
        if remaining > 0 and length >= _MIN_SMOOTH_RUN:
            # Euler-Maclaurin: a smooth run sums to its integral plus an end correction.
            for i in range(len(_NODES)):
                node = k - 0.5 + length * (_NODES[i] + 1) / 2
                partial_sum += (
                    length / 2 * _WEIGHTS[i] * math.exp(_compute_log_term(node, total, a, b) - top)
                )
            partial_sum += term * (1 - 1 / _compute_term_ratio(k - 1, total, a, b)) / 24
            k += length
            term = math.exp(_compute_log_term(k, total, a, b) - top)
            partial_sum -= term * (1 - 1 / _compute_term_ratio(k - 1, total, a, b)) / 24
        else:
            for _ in range(int(min(32.0, last - k + 1))):
                partial_sum += term
                term *= _compute_term_ratio(k, total, a, b)
                k += 1
    return top + math.log(partial_sum)

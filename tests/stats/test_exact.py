import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reads2de.stats.exact import compute_log_mid_tails, compute_two_sided_p_values

shapes = st.floats(-3, 12).map(np.exp)


def compute_probabilities(total, a, b):
    """Every term of the beta-binomial, from running products in extended precision."""
    k = np.arange(total, dtype=np.longdouble)
    logs = np.concatenate([[0], np.log((k + a) * (total - k) / (k + 1) / (total - k - 1 + b))])
    terms = np.exp(logs.cumsum() - logs.cumsum().max())
    return terms / terms.sum()


def call_kernel(function, *values):
    return function(*(np.array([value], dtype=float) for value in values))[0]


@given(st.floats(0, 12), st.floats(0, 1), shapes, shapes)
def test_both_tests_equal_the_full_sum(log_total, fraction, a, b):
    total = int(np.exp(log_total)) - 1
    observed = round(fraction * total)
    terms = compute_probabilities(total, a, b)
    expected = float(terms[terms <= terms[observed] * (1 + 1e-10)].sum())
    assert call_kernel(compute_two_sided_p_values, observed, total, a, b) == pytest.approx(
        expected, rel=1e-6, abs=1e-300
    )
    tail = float(terms[observed + 1 :].sum() + terms[observed] / 2)
    actual = np.exp(call_kernel(compute_log_mid_tails, observed, total, a, b))
    assert actual == pytest.approx(tail, rel=1e-6, abs=1e-300)


@pytest.mark.parametrize("observed", [30_000_000, 49_000_000, 49_999_990])
def test_wide_tails_are_exact_at_a_total_of_50_million(observed):
    # With shapes 2 and 2, term k is proportional to (k + 1)(n - k + 1), which sums in closed form.
    total = 50_000_000

    def sum_terms(last):
        return (last + 1) * (last + 2) * (3 * total - 2 * last + 3) // 6

    expected = 2 * sum_terms(total - observed) / sum_terms(total)
    assert call_kernel(compute_two_sided_p_values, observed, total, 2, 2) == pytest.approx(
        expected, rel=1e-8, abs=0
    )


@pytest.mark.parametrize("deviations", [0.5, 3, 8])
def test_narrow_tails_are_exact_at_a_total_of_50_million(deviations):
    total, a, b = 50_000_000, 3e5, 2e5
    k = np.arange(29_500_000, 30_500_000, dtype=np.longdouble)  # 14 standard deviations each way
    logs = np.log((k - 1 + a) * (total - k + 1) / k / (total - k + b)).cumsum()
    terms = np.exp(logs - logs.max())
    index = 500_000 + int(35_000 * deviations)
    expected = float(terms[terms <= terms[index]].sum() / terms.sum())
    assert call_kernel(compute_two_sided_p_values, k[index], total, a, b) == pytest.approx(
        expected, rel=1e-7, abs=0
    )


def test_a_flat_distribution_and_an_empty_gene_give_one():
    assert call_kernel(compute_two_sided_p_values, 3, 1000, 1, 1) == pytest.approx(1)
    assert call_kernel(compute_two_sided_p_values, 0, 0, 5, 7) == pytest.approx(1)


def test_a_tail_too_small_for_a_float_keeps_its_logarithm():
    assert -1e6 < call_kernel(compute_log_mid_tails, 90_000, 100_000, 1e4, 1e4) < -1000

"""Format numbers and lists for the report's sentences and tables."""

import math
from collections.abc import Iterable


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def join_names(items: Iterable[str], max_count: int = 6) -> str:
    """Join as in "a, b and c", with at most `max_count` items, the last one "N more"."""
    names = list(items)
    if len(names) > max_count:
        names[max_count - 1 :] = [f"{len(names) - max_count + 1:,} more"]
    return " and ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)


def format_probability(value: float) -> str:
    if math.isnan(value):
        return ""
    if value < 1e-300:
        return "<1e-300"
    return f"{value:#.3g}" if value >= 0.001 else f"{value:.2e}".replace("e-0", "e-")


def format_thousands(value: float) -> str:
    return "" if math.isnan(value) else f"{value:,.0f}"


def format_decimal(value: float) -> str:
    return "" if math.isnan(value) else f"{value:,.{0 if value >= 100 else 1}f}"


def format_signed(value: float) -> str:
    return "" if math.isnan(value) else f"{value:+.2f}".replace("-", "\N{MINUS SIGN}")


def format_percent(fraction: float, digits: int = 0) -> str:
    return "" if math.isnan(fraction) else f"{fraction:.{digits}%}"


def format_compact(value: float) -> str:
    """Format to three significant digits with an SI suffix, such as 12.3M."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size * 0.9995:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}"

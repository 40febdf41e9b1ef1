"""Format values and spelling suggestions for error messages."""

import difflib
from collections.abc import Iterable


def quote_value(value: object) -> str:
    """Return `value` in quotes, truncated to 120 characters."""
    text = str(value)
    return repr(text if len(text) <= 120 else text[:117] + "...")


def format_values(values: Iterable[object], max_count: int | None = 12) -> str:
    """List the first `max_count` values (None: all), and the number of omitted ones."""
    items = list(values)
    listed = ", ".join(map(quote_value, items[:max_count]))
    omitted_count = len(items) - len(items[:max_count])
    return f"{listed} and {omitted_count} more" if omitted_count else listed


def find_closest_match(text: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the most similar choice, ignoring case, if its similarity reaches `cutoff`."""
    folded = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(text.casefold()[:200], folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def suggest_match(text: str, choices: Iterable[str]) -> str:
    """Return a sentence to append to a message, or "" if no choice is similar."""
    match = find_closest_match(text, choices)
    return "" if match is None else f" Did you mean {quote_value(match)}?"

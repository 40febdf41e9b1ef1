"""Collecting validation errors, so that all are reported at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from reads2de.core.errors import ExpectedError, InputError

_MAX_REPORTED_ERRORS = 200


class ErrorCollector(list[str]):
    @contextmanager
    def collect_errors(self, prefix: str = "") -> Iterator[None]:
        """Suppress an expected exception in the block, and append its messages."""
        try:
            yield
        except ExpectedError as error:
            self.extend(f"{prefix}{message}" for message in error.args)
        except OSError as error:
            self.append(f"{prefix}{error}")

    def raise_errors(self) -> None:
        messages = list(dict.fromkeys(self))
        if (excess_count := len(messages) - _MAX_REPORTED_ERRORS) > 0:
            messages[_MAX_REPORTED_ERRORS:] = [f"There are {excess_count:,} more."]
        if messages:
            raise InputError(*messages)

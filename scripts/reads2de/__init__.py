"""From reads or counts to differential expression results."""

from reads2de.core.errors import InputError
lazy from reads2de.api import Results, analyze

__version__ = "0.1.0"
__all__ = ["InputError", "Results", "analyze"]

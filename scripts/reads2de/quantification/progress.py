"""Periodic progress lines for one sequencing run."""

import logging
import time

_INTERVAL_SECONDS = 10

log = logging.getLogger("reads2de.progress")


class ProgressLogger:
    def __init__(self, label: str, paired: bool) -> None:
        self._label, self._unit = label, "pairs" if paired else "reads"
        self._start_time = self._last_log_time = time.monotonic()

    def log_progress(self, fragment_count: int, fraction: float) -> None:
        """Log at most one line per interval; `fraction` is of the input that has been read."""
        now = time.monotonic()
        if now - self._last_log_time < _INTERVAL_SECONDS or not fraction:
            return
        self._last_log_time = now
        minutes, seconds = divmod(round((now - self._start_time) * (1 / fraction - 1)), 60)
        log.info(
            f"{self._label}: {fraction:.0%}, {self._format_rate(fragment_count)}, "
            f"{minutes}:{seconds:02} left"
        )

    def log_completion(self, fragment_count: int) -> None:
        log.info(f"{self._label}: done, {self._format_rate(fragment_count)}")

    def _format_rate(self, fragment_count: int) -> str:
        rate = fragment_count / (time.monotonic() - self._start_time)
        return f"{fragment_count:,} {self._unit} at {rate:,.0f} per second"

"""Progress as log lines. Unlike a live bar, they stay readable when jobs share a terminal."""

import logging
import time
from datetime import timedelta

_LOG_INTERVAL_SECONDS = 15
_logger = logging.getLogger(__name__)


class Progress:
    def __init__(self, label: str, total: int) -> None:
        self._label, self._total, self._done = label, total, 0
        self._start_time = self._log_time = time.monotonic()

    def advance(self, amount: int = 1) -> None:
        self._done += amount
        now = time.monotonic()
        if now - self._log_time >= _LOG_INTERVAL_SECONDS:
            self._log_time = now
            remaining = (now - self._start_time) * max(self._total / self._done - 1, 0)
            percent = 100 * self._done / self._total
            _logger.info("%s: %.0f%%, %s left", self._label, percent, format_duration(remaining))


def format_duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))

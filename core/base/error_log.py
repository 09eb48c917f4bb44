"""The watcher's log of errors."""

from __future__ import annotations

import logging
import time

from ..errors import HeadwayError

log = logging.getLogger("headway.core.watcher")
_logged_at: dict[str, float] = {}


def log_error(error: Exception, about: str = "") -> str:
    """Log an error, at most once a minute however often it comes. Returns it in one line."""
    is_explained = isinstance(error, HeadwayError)
    words = str(error) if is_explained else f"{type(error).__name__}: {error}"
    line, now = f"{about}: {words}" if about else words, time.monotonic()
    if len(_logged_at) > 1000:
        _logged_at.clear()
    if line not in _logged_at or now - _logged_at[line] > 60:
        _logged_at[line] = now
        log.error("%s", line, exc_info=None if is_explained else error)
    return words

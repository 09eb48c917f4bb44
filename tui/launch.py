"""Opens the console on this terminal."""

from __future__ import annotations

import gc
import os
import signal
import sys

from ..core.config.home import Home
from ..core.errors import StoreError
from ..core.wiring import open_engine


def open_console(home: Home) -> int:
    _check_store(home)
    if not os.environ.get("NO_COLOR"):
        os.environ.pop("NO_COLOR", None)  # empty means unset, but not to Textual
    # Imports make many objects and no garbage; looking for some only delays the first paint.
    gc.disable()
    from .app import Console
    from .bell_and_title import RESTORE_TITLE, SAVE_TITLE

    console = Console(home)
    gc.freeze()
    gc.enable()
    sys.stdout.write(SAVE_TITLE)
    sys.stdout.flush()
    # Left to its default, it would leave the terminal in raw mode.
    signal.signal(signal.SIGTERM, lambda number, _: console.exit(return_code=128 + number))
    console.run()
    sys.stdout.write(RESTORE_TITLE)
    return console.return_code or 0


def _check_store(home: Home) -> None:
    """A store that will never open is an error. One that is locked will recover, and the console shows it."""
    try:
        open_engine(home, "console", busy_seconds=0.2).close()
    except StoreError as error:
        if not error.passing:
            raise

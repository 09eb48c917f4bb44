"""Carrying a watcher through a reinstall.

The watcher loads its code at the start, so it works on while its files are gone. When other files have taken their
place, it tries them in a process of its own, and gives way only once that has worked.
"""

from __future__ import annotations

import importlib
import os
import pkgutil
import subprocess
import time

from ..base.error_log import log
from ..base.files import signature
from ..config.home import Home
from ..system import detach
from ..text.units import duration
from .background import Repeated

TRIAL_FLAG = "--trial"
TRIAL_SECONDS = 60.0
LONGEST_PAUSE_SECONDS = 30.0
_LOADED_LATE = ("policy", "processes", "engine", "judge", "sources", "diagnosis", "sampling", "system", "text")


def load_code() -> None:
    """Import what watching a job would import only when it is needed."""
    for package in (importlib.import_module(f"{detach.CORE}.{name}") for name in _LOADED_LATE):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            try:
                importlib.import_module(module.name)
            except ImportError as error:
                # A library that one source lacks makes only that source blind.
                if (error.name or "").startswith(detach.CORE):
                    raise
    duration(1)  # no job can expire without the library behind it


class Upgrade:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._loaded = signature(__file__)
        self._files: list[object] = []
        self._try_at = self._pause = 0.0
        self._works = False
        self._checking = Repeated(self._check, 1.0)

    def is_ready(self) -> bool:
        """Whether other code is installed, and has been seen to work. It says so once."""
        self._checking.keep_going()
        if works := self._works:
            self._works = False
        return works

    def is_due(self) -> bool:
        """Whether other code is installed. It reads a file."""
        return signature(__file__) not in (self._loaded, None)

    def _check(self) -> None:
        if not self.is_due():
            return
        if (files := _all_signatures()) != self._files:
            self._files, self._try_at, self._pause = files, 0.0, 1.0  # the installer may still be at work
        elif time.monotonic() >= self._try_at:
            self._pause = min(2 * self._pause, LONGEST_PAUSE_SECONDS)
            self._try_at = time.monotonic() + self._pause
            self._works = self._try() and _all_signatures() == files

    def _try(self) -> bool:
        argv = detach.command("watcher", [TRIAL_FLAG, self._home.path, self._home.settings_folder])
        options = {"env": detach.environment(), "timeout": TRIAL_SECONDS}
        trial = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False, **options)
        if trial.returncode:
            cause = trial.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            log.error("the new install does not work, so this watcher stays: %s", cause)
        return not trial.returncode


def _all_signatures() -> list[object]:
    paths = [os.path.join(folder, name) for folder, _, names in os.walk(detach.CORE_FOLDER) for name in names]
    return [(path, found) for path in sorted(paths) if path.endswith(".py") and (found := signature(path))]

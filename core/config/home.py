"""Where Headway keeps its state and settings."""

from __future__ import annotations

import errno
import os

from ..base.private_files import make_private_folder as make_private_folder
from ..base.private_files import open_private as open_private
from ..base.record import Record


class Home(Record):
    path: str
    settings_folder: str

    @property
    def store(self) -> str:
        return os.path.join(self.path, "headway.db")

    @property
    def config(self) -> str:
        return os.path.join(self.settings_folder, "config.toml")

    @property
    def preferences(self) -> str:
        return os.path.join(self.settings_folder, "preferences.toml")

    @property
    def spools(self) -> str:
        return os.path.join(self.path, "spool")

    def spool(self, name: str | int, stream: str = "output") -> str:
        """Where `run` keeps the tail of a job's `output`, or of its sd_notify messages (`notify`)."""
        return os.path.join(self.spools, f"{name}.{stream}")

    def watcher_lock(self, name: str) -> str:
        """`name` is that of the watcher's place."""
        return os.path.join(self.path, f"watcher-{name}.lock")

    @property
    def calls(self) -> str:
        """An empty file, through whose locks a sandbox calls the watcher."""
        return os.path.join(self.path, "watcher.calls")

    @property
    def is_read_only(self) -> bool:
        """Whether a watcher has worked here, and this process may not. access(2) would miss Landlock."""
        try:
            os.close(os.open(self.calls, os.O_WRONLY | os.O_NONBLOCK | os.O_CLOEXEC))
        except OSError as error:
            return error.errno in (errno.EROFS, errno.EACCES, errno.EPERM)
        return False

    @property
    def watcher_log(self) -> str:
        return os.path.join(self.path, "watcher.log")


def locate(explicit: str | os.PathLike[str] | None = None) -> Home:
    if chosen := explicit or os.environ.get("HEADWAY_HOME"):
        path = os.path.abspath(os.path.expanduser(chosen))
        return Home(path=path, settings_folder=path)
    from .hosts import own_folder

    path = own_folder(_xdg("XDG_STATE_HOME", "~/.local/state"))
    return Home(path=path, settings_folder=_xdg("XDG_CONFIG_HOME", "~/.config"))


def _xdg(variable: str, default: str) -> str:
    base = os.environ.get(variable, "")
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser(default), "headway")

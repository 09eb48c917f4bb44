"""Where Headway keeps its state and settings."""

from __future__ import annotations

import os

from .record import Record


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

    def watcher_lock(self, namespace: str) -> str:
        return os.path.join(self.path, f"watcher-{namespace}.lock")

    @property
    def watcher_log(self) -> str:
        return os.path.join(self.path, "watcher.log")


def locate(explicit: str | os.PathLike[str] | None = None) -> Home:
    if chosen := explicit or os.environ.get("HEADWAY_HOME"):
        path = os.path.abspath(os.path.expanduser(chosen))
        return Home(path=path, settings_folder=path)
    return Home(path=_xdg("XDG_STATE_HOME", "~/.local/state"), settings_folder=_xdg("XDG_CONFIG_HOME", "~/.config"))


def open_private(path: str, flags: int) -> int:
    """Open a file that only its owner may read. Fits `open(..., opener=)`."""
    return os.open(path, flags | os.O_CLOEXEC, 0o600)


def _xdg(variable: str, default: str) -> str:
    base = os.environ.get(variable, "")
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser(default), "headway")

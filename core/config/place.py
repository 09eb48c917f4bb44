"""Which watcher a job belongs to.

A watcher inherits its starter's view of the machine, and most of that cannot be undone. So a place names that view, and
each place has a watcher of its own. It is written NAME:SETTINGS_FOLDER, where NAME is five parts joined by "-", and the
folder is empty if it is the home. Release 0.1.0 knew only the PID namespace, which is the whole name of its places.
"""

from __future__ import annotations

import os
import resource
from collections.abc import Collection

from ..base.digest import digest
from ..model import Job
from ..system import identity
from ..system.own_process import namespace_name, privileges
from ..system.sandbox import is_in_sandbox
from .home import Home

PARTS = ("processes", "files", "network", "clock", "rights")  # those that matter most to a job come first
_SANDBOX = "-sandbox"
# A hard limit at or above this is as good as none.
_AMPLE_LIMITS = {"AS": 1 << 36, "DATA": 1 << 36, "FSIZE": 1 << 36, "CPU": 1 << 30, "NOFILE": 4096, "NPROC": 1024}


def place(home: Home) -> str:
    """Equal for processes that can share a watcher."""
    folder = "" if home.settings_folder == home.path else home.settings_folder
    root = os.stat("/")
    files, clock = (namespace_name("mnt"), root.st_dev, root.st_ino), (identity.boot_id(), namespace_name("time"))
    parts = (files, namespace_name("net"), clock, (_rights(), folder, os.path.expanduser("~")))
    name = "-".join((identity.namespace(), *(digest(ascii(part).encode())[:8] for part in parts)))
    return name + (_SANDBOX if is_in_sandbox() else f":{folder}")


def is_sandbox(place: str) -> bool:
    """Its watcher delivers no notice, and it names no settings, since another watcher would run their command."""
    return name_of(place).endswith(_SANDBOX)


def place_of(job: Job) -> str:
    return job.place or job.namespace


def name_of(place: str) -> str:
    return place.partition(":")[0]


def settings_folder_of(place: str, home: Home) -> str:
    """Where a place does not say, it is that of `home`."""
    _, known, folder = place.partition(":")
    return (folder or home.path) if known else home.settings_folder


def differences(one: str, other: str) -> list[str]:
    """The PARTS in which two places are known to differ."""
    pairs = zip(PARTS, name_of(one).split("-"), name_of(other).split("-"), strict=False)
    return [part for part, ours, theirs in pairs if ours != theirs]


def responsible(place: str, running: Collection[str]) -> str:
    """Of the names of the watchers that run, the one that serves a place: its own, else the one most like it."""
    if (name := name_of(place)) in running:
        return name
    candidates = [other for other in running if "-" in other]
    return min(
        candidates, key=lambda other: (is_sandbox(other), [part in differences(name, other) for part in PARTS], other)
    )


def _rights() -> tuple[object, ...]:
    limits = [(resource.getrlimit(getattr(resource, f"RLIMIT_{n}"))[1], ample) for n, ample in _AMPLE_LIMITS.items()]
    tight = [limit if 0 <= limit < ample else None for limit, ample in limits]
    niceness = max(0, os.getpriority(os.PRIO_PROCESS, 0))
    return os.geteuid(), os.getegid(), sorted(os.getgroups()), namespace_name("user"), privileges(), tight, niceness

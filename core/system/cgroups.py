"""Control groups, of either version. Any user may read them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cache

from .procfs import read_all, read_or_empty
from .values import Blind, Limits

ROOT = "/sys/fs/cgroup"
MOST_FOLDERS = 256


def folders_of(pid: int) -> dict[str, str]:
    """By controller, where "" is version 2."""
    found = {}
    for line in os.fsdecode(read_or_empty(f"/proc/{pid}/cgroup")).splitlines():
        _, controllers, path = line.split(":", 2)
        for controller in set(controllers.split(",")) & mounts().keys():
            root, place = mounts()[controller]
            if not (below := os.path.relpath(path, root)).startswith("..") and "/.." not in path:
                found[controller] = os.path.normpath(os.path.join(place, below))
    return found


def locate(name: str) -> str:
    """The folder of a group that is given as a folder, or as the kernel names it."""
    places = [mounts()[controller][1] for controller in ("", "cpu", "memory") if controller in mounts()]
    folders = [name, *(os.path.join(place, name.lstrip("/")) for place in (ROOT, *places))]
    if found := next((one for one in folders if os.path.isfile(os.path.join(one, "cgroup.procs"))), None):
        return os.path.abspath(found)
    raise Blind(f"there is no cgroup {name}")


def members(folder: str) -> list[int]:
    """Those of the groups below it too. One in a PID namespace that cannot be seen from here is listed as 0."""
    walk = zip(os.walk(folder), range(MOST_FOLDERS), strict=False)
    return [pid for (one, _, _), _ in walk for pid in map(int, read_all(f"{one}/cgroup.procs").split()) if pid]


def limits(pid: int) -> Limits:
    folders = folders_of(pid)
    unified = folders.get("")
    memory = f"{folders['memory']}/memory.oom_control" if "memory" in folders else f"{unified}/memory.events"
    is_frozen = _value(f"{unified}/cgroup.events", b"frozen") or (
        "freezer" in folders and read_or_empty(f"{folders['freezer']}/freezer.state").startswith(b"FROZEN")
    )
    return Limits(
        frozen=bool(is_frozen),
        throttled=sum(_value(f"{one}/cpu.stat", b"nr_throttled") for one in _upwards(folders.get("cpu", unified))),
        squeezed=sum(_value(f"{one}/memory.events.local", b"high") for one in _upwards(unified)),
        killed=_value(memory, b"oom_kill"),
    )


@cache
def mounts() -> dict[str, tuple[str, str]]:
    """For each controller, the group that is mounted and where."""
    found = {}
    for line in os.fsdecode(read_all("/proc/self/mountinfo")).splitlines():
        before, _, after = line.partition(" - ")
        kind, *_, options = after.split(" ")
        for controller in {"cgroup": options.split(","), "cgroup2": [""]}.get(kind, ()):
            found.setdefault(controller, tuple(before.split(" ")[3:5]))
    return found


def _upwards(folder: str | None) -> Iterator[str]:
    """A limit may be set on any group above."""
    while folder and os.path.exists(f"{folder}/cgroup.procs"):
        yield folder
        folder = os.path.dirname(folder)


def _value(path: str, key: bytes) -> int:
    found = re.search(rb"(?m)^%b (\d+)$" % key, read_or_empty(path))
    return int(found[1]) if found else 0

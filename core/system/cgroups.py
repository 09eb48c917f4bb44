"""Control groups, of either version. Any user may read them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from functools import cache

from .mounts import read_mounts
from .procfs import read_all, read_or_empty
from .values import Blind, Limits

ROOT = "/sys/fs/cgroup"
MOST_FOLDERS = 256


def folders_of(pid: int) -> dict[str, str]:
    """By controller, where "" is version 2."""
    return parse_folders(read_or_empty(f"/proc/{pid}/cgroup"), mounts())


def parse_folders(raw: bytes, mounted: Mapping[str, tuple[str, str]]) -> dict[str, str]:
    """A group that lies outside what is mounted has no folder. One outside the reader's namespace begins with `/..`."""
    found = {}
    for controllers, path in re.findall(r"(?m)^\d+:([^:\n]*):(/.*)", os.fsdecode(raw)):
        for controller in mounted.keys() & controllers.split(","):
            root, place = mounted[controller]
            top, names = ([*filter(None, one.split("/"))] for one in (root, path))
            if names[: len(top)] == top and ".." not in names[len(top) :]:
                found[controller] = os.path.join(place, *names[len(top) :])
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
    kills = "memory.oom_control" if "memory" in folders else "memory.events"
    is_frozen = _value(unified, "cgroup.events", b"frozen") or (
        "freezer" in folders and read_or_empty(f"{folders['freezer']}/freezer.state").startswith(b"FROZEN")
    )
    return Limits(
        frozen=bool(is_frozen),
        throttled=sum(_value(one, "cpu.stat", b"nr_throttled") for one in _upwards(folders.get("cpu", unified))),
        squeezed=sum(_value(one, "memory.events.local", b"high") for one in _upwards(unified)),
        killed=_value(folders.get("memory", unified), kills, b"oom_kill"),
    )


@cache
def mounts() -> dict[str, tuple[str, str]]:
    """For each controller, the group that is mounted and where."""
    found = {}
    for mount in read_mounts():
        for controller in {"cgroup": mount.options.split(","), "cgroup2": [""]}.get(mount.kind, ()):
            found.setdefault(controller, (mount.root, mount.place))
    return found


def _upwards(folder: str | None) -> Iterator[str]:
    """A limit may be set on any group above."""
    while folder and os.path.exists(f"{folder}/cgroup.procs"):
        yield folder
        folder = os.path.dirname(folder)


def _value(folder: str | None, file: str, key: bytes) -> int:
    found = folder and re.search(rb"(?m)^%b (\d+)$" % key, read_or_empty(f"{folder}/{file}"))
    return int(found[1]) if found else 0

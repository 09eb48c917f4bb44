"""Python stacks, from `py-spy dump --nonblocking`, which reads a process's memory and never stops it."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Mapping
from typing import Any

from .threads import thread_ids
from .values import Blind

TRIES = 3  # a running process's frames change under the reader
SECONDS = 10.0
MISSING = "py-spy is not installed; it comes with Headway's extra `stacks`"
# `id` is None where py-spy cannot tell it. `frames` are the function, file and line of each, innermost first.
ThreadDump = dict[str, Any]


def program() -> str | None:
    folders = (sysconfig.get_path("scripts"), os.path.dirname(sys.executable), os.environ.get("PATH", ""))
    return shutil.which("py-spy", path=os.pathsep.join(folders))


def dump(pid: int) -> list[ThreadDump]:
    """Empty if it cannot be read."""
    if not (path := program()):
        raise Blind(MISSING)
    argv = [path, "dump", "--nonblocking", "--json", "--pid", str(pid)]
    for _ in range(TRIES):
        try:
            done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, env={}, timeout=SECONDS)
        except subprocess.TimeoutExpired:
            break
        if (threads := parse_dump(done.stdout, pid, thread_ids(pid))) is not None:
            return threads
    return []


def parse_dump(raw: bytes, pid: int, ids: Mapping[int, int]) -> list[ThreadDump] | None:
    """None if it is not of the known form. `ids` are as `thread_ids` gives them."""
    try:
        return [
            {
                "id": ids.get(one["os_thread_id"], pid if one["thread_name"] == "MainThread" else None),
                "name": one["thread_name"] if isinstance(one["thread_name"], str) else None,
                "frames": [[str(frame["name"]), str(frame["filename"]), int(frame["line"])] for frame in one["frames"]],
            }
            for one in reversed(json.loads(raw))
        ]
    except (ValueError, LookupError, TypeError, OverflowError):
        return None

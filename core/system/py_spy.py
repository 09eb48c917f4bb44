"""Python stacks, from `py-spy dump --nonblocking`, which reads a process's memory and never stops it."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import sysconfig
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
    for _ in range(TRIES):
        try:
            argv = [path, "dump", "--nonblocking", "--json", "--pid", str(pid)]
            done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, env={}, timeout=SECONDS)
            threads, ids = json.loads(done.stdout), thread_ids(pid)
        except subprocess.TimeoutExpired:
            break
        except ValueError:
            continue
        return [
            {
                "id": ids.get(one["os_thread_id"], pid if one["thread_name"] == "MainThread" else None),
                "name": one["thread_name"],
                "frames": [[frame["name"], frame["filename"], frame["line"]] for frame in one["frames"]],
            }
            for one in reversed(threads)
        ]
    return []

"""What Yama, a security module that Ubuntu turns on, lets this process read of others.

At scope 1, only a process's ancestors may read its memory and its system calls. See the kernel's admin guide.
"""

from __future__ import annotations

import re

from .identity import read_small

_CAP_SYS_PTRACE = 19


def scope() -> int:
    try:
        return int(read_small("/proc/sys/kernel/yama/ptrace_scope"))
    except (OSError, ValueError):
        return 0


def keeps_out() -> bool:
    """Each read that it refuses is logged by the kernel as an attempt to attach, so none should be tried."""
    if (level := scope()) in (0, 3):
        return level == 3
    held = re.search(rb"\nCapEff:\s*(\w+)", read_small("/proc/self/status"))
    return not (held and int(held[1], 16) >> _CAP_SYS_PTRACE & 1)


def admits_only_ancestors() -> bool:
    return scope() == 1 and keeps_out()


def why_hidden() -> str:
    remedies = {2: "ask as root", 3: "at scope 3, it does so from root too"}
    return f"Yama (ptrace_scope) hides it; {remedies.get(scope(), 'start the job with headway run, or ask as root')}"

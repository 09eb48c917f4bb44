"""Next steps that depend on the language that a process is written in."""

from __future__ import annotations

from contextlib import suppress

from ..processes.tree import Member
from ..system.interface import System
from ..system.values import OTHER, Blind
from .findings import WaitFinding

DUMPS = {
    "java": "See its threads, and any deadlock: jcmd {pid} Thread.print",
    "go": "This prints its goroutines on its stderr, and ends it: kill -QUIT {pid}",
    "node": "This opens its debugger, where `pause` and `bt` show the stack: node inspect -p {pid}",
}
UNBUFFER = "It has printed nothing; Python holds piped output back, unless it is run with python -u."


def with_hints(found: WaitFinding, system: System, member: Member, *, has_printed: bool) -> WaitFinding:
    runtime = system.runtime(member.pid)
    if (
        runtime in DUMPS
        and found.cause in ("threads", "idle", "polling", "sleeping", "working", "listening")
        and (runtime, found.cause) != ("go", "working")
    ):
        return found.but(next_step=f"{found.step} {DUMPS[runtime].format(pid=member.pid)}")
    is_active = found.cause in ("polling", "working", "sleeping")
    if runtime == "python" and is_active and not has_printed and _is_buffered(system, member):
        return found.but(next_step=f"{found.step} {UNBUFFER}")
    return found


def _is_buffered(system: System, member: Member) -> bool:
    flags = (word for word in member.command[1:3] if word.startswith("-") and not word.startswith("--"))
    if any("u" in word for word in flags) or system.variable(member.pid, "PYTHONUNBUFFERED"):
        return False
    with suppress(Blind):
        output = member.descriptors(system).get(1, OTHER)
        return output.kind in ("pipe", "file") and output.path != "/dev/null"
    return False

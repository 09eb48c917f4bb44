"""Starting one of Headway's own background processes, with nothing of its starter's."""

from __future__ import annotations

import fcntl
import os
import sys

HANDED_FD = 3
KEEPER_NAME = "headway-keeper"  # see cli/run/keeper.py; these too are no part of a job
_JOB_VARIABLES = ("HEADWAY_TAG", "NOTIFY_SOCKET")


def start_detached(module: str, words: list[str], handed: int, *, log: str = os.devnull, sign: bool = False) -> None:
    """Run a module of `core` in a session of its own, with `handed` as descriptor 3. `sign` writes its PID there.

    It is started through a shell that exits at once, so it is no child of its starter and no part of a job.
    """
    script = 'cd /; "$@" &' + (f" echo $! >&{HANDED_FD}" if sign else "")
    # dup2 onto the same number would leave close-on-exec set.
    source = fcntl.fcntl(handed, fcntl.F_DUPFD_CLOEXEC, HANDED_FD + 1)
    actions = [
        *((os.POSIX_SPAWN_CLOSE, fd) for fd in inheritable_descriptors()),
        *((os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1)),
        (os.POSIX_SPAWN_OPEN, 2, log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600),
        (os.POSIX_SPAWN_DUP2, source, HANDED_FD),
    ]
    environment = {name: value for name, value in os.environ.items() if name not in _JOB_VARIABLES}
    argv = ["sh", "-c", script, "sh", sys.executable, "-P", "-m", f"{__package__}.{module}", *words]
    try:
        os.waitpid(os.posix_spawn("/bin/sh", argv, environment, file_actions=actions, setsid=True, setsigmask=()), 0)
    except ChildProcessError:
        pass  # the starter ignores SIGCHLD, or reaps its children elsewhere
    finally:
        os.close(source)


def is_detached(command: list[str]) -> bool:
    """Whether a command line is that of a process started here."""
    return command[1:3] == ["-P", "-m"] and "".join(command[3:4]).startswith(f"{__package__}.")


def inheritable_descriptors() -> list[int]:
    """Those above stderr that a new program would get from this process."""
    found = []
    for fd in map(int, os.listdir("/dev/fd")):
        try:
            if fd > 2 and os.get_inheritable(fd):
                found.append(fd)
        except OSError:
            continue  # the listing's own
    return found

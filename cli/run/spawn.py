"""Starting the command as a shell would, and ending as it ended."""

from __future__ import annotations

import errno
import os
import signal
import sys

from ...core.system.identity import LINUX
from ...core.text.printable import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence
    from typing import NoReturn

_PR_SET_CHILD_SUBREAPER = 36


def plug_closed_streams() -> None:
    """Fill 0, 1 and 2 if they are closed, so that no file of ours takes their place. The command gets them closed."""
    while (fd := os.open(os.devnull, os.O_RDWR | os.O_CLOEXEC)) <= 2:
        pass
    os.close(fd)


def original_environment() -> dict[str, str]:
    """The environment without the LC_CTYPE that Python adds in the C locale."""
    environment = dict(os.environ)
    if LINUX and "LC_CTYPE" in environment:
        with open("/proc/self/environ", "rb") as file:
            given = [entry[9:] for entry in file.read().split(b"\0") if entry.startswith(b"LC_CTYPE=")]
        del environment["LC_CTYPE"]
        if given:
            environment["LC_CTYPE"] = os.fsdecode(given[0])
    return environment


def adopt_orphans(adopt: bool) -> None:
    """Have the command's orphans reparented to this process, where the watcher can find them."""
    if LINUX:
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(adopt), 0, 0, 0)


def start(
    command: Sequence[str], environment: Mapping[str, str], streams: Mapping[int, int], mask: Iterable[int]
) -> int:
    """`streams` maps the command's descriptors to ours. Call it before any thread is started."""
    if pid := os.fork():
        return pid
    try:
        for theirs, ours in streams.items():
            os.dup2(ours, theirs)
        become(command, environment, mask)
    finally:
        os._exit(126)


def become(command: Sequence[str], environment: Mapping[str, str], mask: Iterable[int]) -> NoReturn:
    # Python ignores the first two and handles the third, and the command must not inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    try:
        try:
            os.execvpe(command[0], list(command), environment)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            os.execve("/bin/sh", ["sh", "-c", 'exec "$0" "$@"', *command], environment)  # a script without "#!"
    except (OSError, ValueError) as error:
        missing = isinstance(error, FileNotFoundError | ValueError)
        cause = "command not found" if missing and "/" not in command[0] else getattr(error, "strerror", error)
        os.write(2, f"headway: {printable(command[0])}: {cause}\n".encode())
        os._exit(127 if missing else 126)


def exit_like(status: int) -> int:
    """Die of the same signal, so that a shell sees what it would have seen; or return the exit code."""
    if status < 0:
        import resource

        if sys.stderr:
            sys.stderr.flush()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        raise_default(-status)
    return 128 - status if status < 0 else status


def raise_default(number: int) -> None:
    """Take a signal's default action. It returns if that is to stop, once the process is continued."""
    if number not in (signal.SIGKILL, signal.SIGSTOP):
        signal.signal(number, signal.SIG_DFL)
    before = signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.raise_signal(number)
    signal.pthread_sigmask(signal.SIG_SETMASK, before)

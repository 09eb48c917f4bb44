"""Starting one of Headway's own background processes, with nothing of its starter's.

A new interpreter is given the starter's import path, so it finds the same Headway however that was imported. It leaves
the starter's session by itself, since conda's and uv's Pythons lack `posix_spawn(setsid=True)`.
"""

from __future__ import annotations

import errno
import fcntl
import os
import sys

HANDED_FD = 3
CORE = (__package__ or "").rpartition(".")[0]
KEEPER_NAME = "headway-keeper"  # a shell that a `run` of release 0.1.0 keeps beside its job, and no part of it
_PATH_VARIABLE = "HEADWAY_IMPORT_PATH"
# What belongs to the starter's job, and what makes bash print or behave differently.
_LEFT_OUT = ("HEADWAY_TAG", "NOTIFY_SOCKET", "LISTEN_", "WATCHDOG_", "BASH_ENV", "BASH_FUNC_", "BASHOPTS", "SHELLOPTS")
# The first folder comes first only for Headway itself, and the others last, so that none hides a standard module.
_BOOTSTRAP = (
    f"import os, sys; p = os.environ.pop({_PATH_VARIABLE!r}).split(':'); sys.path.insert(0, p[0]); "
    f"import {CORE}; del sys.path[0]; sys.path += [d for d in p if d not in sys.path]; "
    f"import {__name__} as m; m.run_module()"
)
CORE_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def start_detached(module: str, words: list[str], handed: int, *, log: int | None = None, sign: bool = False) -> None:
    """Run a module of `core` in a session of its own, with `handed` as descriptor 3. `sign` writes its PID there.

    It is started through a shell that exits at once, so it is no child of its starter and no part of a job. `log` is
    the descriptor for its stderr.
    """
    argv = ["sh", "-c", 'cd /; "$@" &' + (f" echo $! >&{HANDED_FD}" if sign else ""), "sh", *command(module, words)]
    copies: dict[int, int] = {}
    try:
        for target, fd in ((HANDED_FD, handed), (2, log)):
            if fd is not None:
                # dup2 onto the same number would leave close-on-exec set.
                copies[target] = fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, HANDED_FD + 1)
        actions = [
            *((os.POSIX_SPAWN_CLOSE, fd) for fd in inheritable_descriptors()),
            *((os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1, 2)),
            *((os.POSIX_SPAWN_DUP2, copy, target) for target, copy in copies.items()),
        ]
        # In a group of its own, it misses a Ctrl-C that comes before it has left the session.
        shell = os.posix_spawn("/bin/sh", argv, environment(), file_actions=actions, setpgroup=0, setsigmask=())
        os.waitpid(shell, 0)
    except ChildProcessError:
        pass  # the starter ignores SIGCHLD, or reaps its children elsewhere
    finally:
        for copy in copies.values():
            os.close(copy)


def command(module: str, words: list[str]) -> list[str]:
    """The command line that runs a module of `core`. It needs `environment()`."""
    return [_interpreter(), "-P", "-c", _BOOTSTRAP, f"{CORE}.{module}", *words]


def environment() -> dict[str, str]:
    # Not `items()`, which raises if another thread removes a variable. No program can be given an empty name.
    values = {name: os.environ.get(name) for name in os.environ if name and not name.startswith(_LEFT_OUT)}
    folders = [import_root(), *(entry for entry in sys.path if isinstance(entry, str) and os.path.isabs(entry))]
    folders += [os.path.realpath(entry) for entry in _relative_folders()]
    values[_PATH_VARIABLE] = ":".join(folder for folder in folders if ":" not in folder)
    return {name: value for name, value in values.items() if value is not None and "=" not in name}


def import_root() -> str:
    """The folder or archive that Headway was imported from. For an editable install, one that holds nothing."""
    below = os.sep + CORE.replace(".", os.sep)
    return CORE_FOLDER.removesuffix(below) if CORE_FOLDER.endswith(below) else os.devnull


def run_module() -> None:
    """The new process's side: undo what it has inherited, and run the module that its command line names."""
    import runpy
    import signal
    from contextlib import suppress

    with suppress(PermissionError):  # it leads a session already
        os.setsid()
    os.chdir("/")
    # Another thread of the starter may have opened these while it was being started.
    for fd in inheritable_descriptors():
        if fd != HANDED_FD:
            os.close(fd)
    # Python ignores these two on purpose, to get errors in their place.
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    _lift_limits()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)


def is_detached(command: list[str]) -> bool:
    """Whether a command line is that of a process started here, or by release 0.1.0, which used `-m`."""
    module = command[4:5] if command[1:3] == ["-P", "-c"] else command[3:4] if command[1:3] == ["-P", "-m"] else []
    return "".join(module).startswith(f"{CORE}.")


def inheritable_descriptors() -> list[int]:
    """Those above stderr that a new program would get from this process."""
    found = []
    for fd in map(int, os.listdir("/proc/self/fd" if sys.platform == "linux" else "/dev/fd")):
        try:
            if fd > 2 and os.get_inheritable(fd):
                found.append(fd)
        except OSError:
            continue  # the listing's own
    return found


def _relative_folders() -> list[str]:
    """The entries of `sys.path` that depend on the working folder, unless that has been deleted."""
    try:
        os.getcwd()
    except OSError:
        return []
    return [entry for entry in sys.path if isinstance(entry, str) and not os.path.isabs(entry)]


def _interpreter() -> str:
    """Where Python is embedded or frozen, `sys.executable` is the program itself, which must not be run again."""
    if os.path.basename(sys.executable or "").lower().startswith(("python", "pypy", "platform-python")):
        return sys.executable
    beside = os.path.join(sys.exec_prefix, "bin", f"python{sys.version_info.major}.{sys.version_info.minor}")
    if not os.access(beside, os.X_OK):
        raise FileNotFoundError(errno.ENOENT, "this program has no Python interpreter to start", beside)
    return beside


def _lift_limits() -> None:
    """Raise each soft limit to the hard one, and undo `nice` where that is allowed."""
    import resource
    from contextlib import suppress

    for name in ("AS", "DATA", "CPU", "FSIZE", "NOFILE", "NPROC"):
        kind = getattr(resource, f"RLIMIT_{name}")
        with suppress(ValueError, OSError):
            hard = resource.getrlimit(kind)[1]
            resource.setrlimit(kind, (hard, hard))
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, 0, 0)

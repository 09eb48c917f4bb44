"""A tiny shell that carries a job's output on when the relay cannot.

It holds the reading end of one stream and sleeps until the relay is gone, killed or not; then it becomes `cat`. So the
job, and background children that outlive it, never meet a closed pipe on Headway's account.

Being in the job's process group, it is also a witness: a signal that reached it has reached the job as well.
"""

from __future__ import annotations

import os
import signal

from ...core.detach import KEEPER_NAME

_SCRIPT = "ulimit -c 0; read -r word && exit 0; trap '' HUP INT QUIT TERM; cd /; exec cat <&3"


class Keeper:
    def __init__(self, source: int | None, destination: int | None, *, detached: bool = False) -> None:

        their_end, self._line = os.pipe()
        actions = [
            (os.POSIX_SPAWN_DUP2, their_end, 0),
            _onto(1, destination),
            _onto(2, None),
            _onto(3, source),
        ]
        environment = {**os.environ, "PATH": f"{os.defpath}:{os.environ.get('PATH', '')}"}
        options = {"file_actions": actions, "setsid": detached, "setsigmask": (), "setsigdef": [signal.SIGPIPE]}
        self.pid: int | None = None
        self._signalled = False
        try:
            self.pid = os.posix_spawn("/bin/sh", [KEEPER_NAME, "-c", _SCRIPT], environment, **options)
        except OSError:
            pass  # with no shell, or no process to spare, the job runs without this safety net
        finally:
            os.close(their_end)

    def note(self, status: int) -> None:
        """Take in what waitpid(2) said of it."""
        self._signalled = status != 0 and not os.WIFCONTINUED(status)
        if os.WIFEXITED(status) or os.WIFSIGNALED(status):
            self.pid = None

    def was_signalled(self) -> bool:
        """End it, and say whether a signal had got there first."""
        if self.pid is not None and not self._signalled:
            try:
                os.write(self._line, b"\n")
            except BrokenPipeError:
                pass
            self.note(os.waitpid(self.pid, os.WUNTRACED)[1])
        self.dismiss()
        return self._signalled

    def dismiss(self) -> None:
        if self.pid is not None:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
        self.pid = None
        self.take_over()

    def take_over(self) -> None:
        if self._line >= 0:
            os.close(self._line)
            self._line = -1


def _onto(fd: int, source: int | None) -> tuple[int | str, ...]:
    return (os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) if source is None else (os.POSIX_SPAWN_DUP2, source, fd)

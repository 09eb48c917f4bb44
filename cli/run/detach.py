"""`run --detach`: a fork leaves the caller's session and streams, and runs the job as any `run` would.

Its stdout and stderr both go to /dev/null, which makes them one log. The relay answers once, through a pipe.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress

from ...core.errors import HeadwayError, UsageError
from .fd_operations import let_go, plug_closed_streams

_ARMED, _REFUSED, _MISUSED = "+", "-", "?"


def start(run: Callable[[int], object]) -> str:
    """`run` gets the descriptor to answer on. Returns the job's tag, or raises what kept it from starting."""
    plug_closed_streams()
    answers, entrance = os.pipe()
    if not os.fork():
        try:
            os.setsid()
            let_go(0, 1, 2)
            for fd in (0, 1, 2):
                os.set_inheritable(fd, True)
            run(entrance)
        except Exception as error:
            answer(entrance, error)
        finally:
            os._exit(0)
    os.close(entrance)
    with open(answers, errors="replace") as pipe:
        line = pipe.readline().rstrip("\n")
    if line.startswith(_ARMED):
        return line[1:]
    raise (UsageError if line.startswith(_MISUSED) else HeadwayError)(line[1:] or "the job could not be started")


def answer(fd: int, outcome: str | Exception) -> None:
    """With the tag, or the error."""
    mark = _ARMED if isinstance(outcome, str) else _MISUSED if isinstance(outcome, UsageError) else _REFUSED
    with suppress(OSError):
        os.write(fd, f"{mark}{' '.join(str(outcome).splitlines())}\n".encode(errors="replace"))

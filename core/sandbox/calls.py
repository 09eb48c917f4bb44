"""How a process that can write no file, and bind no socket, reaches the watcher.

It makes two pipes, and takes a read lock on one byte of `home.calls`, whose offset holds their numbers. The kernel
tells the watcher that offset and the holder's PID, as the watcher knows it. The watcher opens the pipes through that
process's folder, and says so with a newline. Each request and answer is then one line of JSON.
"""

from __future__ import annotations

import fcntl
import json
import os
import select
import struct
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

from ..config.home import Home, open_private
from ..errors import HeadwayError, Refusal, StoreError, UsageError
from ..launcher.lock import running_watchers
from ..launcher.start import no_watcher_outside
from ..system.sandbox import open_pipe_of

LONGEST_LINE = 8 << 20
CALLING_SECONDS, ANSWER_SECONDS = 5.0, 30.0
MOST_CALLS = 256  # that are looked at in one go
_FD_BITS = 20
_LOCK = struct.Struct("hhqqi4x")  # struct flock
_ERRORS = {kind.__name__: kind for kind in (UsageError, StoreError)}


class Caller(NamedTuple):
    pid: int
    offset: int


class CallFile:
    """The watcher's side."""

    def __init__(self, home: Home) -> None:
        self._fd = open_private(home.calls, os.O_RDWR | os.O_CREAT)

    def callers(self) -> Iterator[Caller]:
        """The kernel names one lock in a range, so the ranges on both sides of it are asked for next."""
        ranges = [(0, 1 << 62)]
        for _ in range(2 * MOST_CALLS):
            if not ranges:
                return
            start, end = ranges.pop()
            asked = _LOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, start, end - start, 0)
            kind, _, offset, length, pid = _LOCK.unpack(fcntl.fcntl(self._fd, fcntl.F_GETLK, asked))
            if kind != fcntl.F_UNLCK:
                sides = ((start, offset), (offset + length if length else end, end))
                ranges += [side for side in sides if side[0] < side[1]]
                if pid > 0:
                    yield Caller(pid, offset)

    def is_wanted(self) -> bool:
        """Whether a process has asked, by `keep_watcher`, that a watcher stay for such calls."""
        try:
            fcntl.flock(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        fcntl.flock(self._fd, fcntl.LOCK_UN)
        return False


def keep_watcher(home: Home) -> None:
    """For as long as this process lives."""
    fcntl.flock(open_private(home.calls, os.O_RDONLY | os.O_CREAT), fcntl.LOCK_SH)


def accept(caller: Caller) -> tuple[BinaryIO, BinaryIO]:
    """The caller's requests, and the pipe for the answers. Raises OSError, also if another watcher has accepted."""
    requests_fd, answers_fd = ((caller.offset >> shift) % (1 << _FD_BITS) for shift in (0, _FD_BITS))
    requests = open(open_pipe_of(caller.pid, requests_fd, os.O_RDONLY), "rb")  # noqa: SIM115
    try:
        fcntl.flock(requests, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return requests, open(open_pipe_of(caller.pid, answers_fd, os.O_WRONLY), "wb")
    except OSError:
        requests.close()
        raise


def error_answer(error: HeadwayError) -> dict[str, Any]:
    facts = {name: getattr(error, name, None) for name in ("command", "rule", "passing")}
    return {"error": type(error).__name__, "words": str(error), **facts}


class Connection:
    """The sandbox's side, for any thread. It calls again after a watcher has gone."""

    def __init__(self, home: Home) -> None:
        self._home, self._lock = home, threading.Lock()
        self._pipes: tuple[BinaryIO, BinaryIO] | None = None

    def ask(self, verb: str, **arguments: Any) -> Any:
        line = json.dumps([verb, arguments]).encode() + b"\n"
        if len(line) > LONGEST_LINE:
            raise UsageError(f"a sandbox can send at most {LONGEST_LINE >> 20} MiB at once")
        with self._lock:
            # Between two requests, there is something to read only if the watcher has gone.
            if self._pipes and _is_readable(self._pipes[1], 0):
                self.close()
            requests, answers = self._pipes = self._pipes or self._call()
            try:
                requests.write(line)
                requests.flush()
                answer = json.loads(answers.readline() if _is_readable(answers, ANSWER_SECONDS) else b"")
            except (OSError, ValueError):
                self.close()
                raise StoreError("the watcher outside this sandbox did not answer; try again", passing=True) from None
        if "error" not in answer:
            return answer["value"]
        words = answer["words"]
        error = (
            Refusal(None, words) if answer["error"] == "Refusal" else _ERRORS.get(answer["error"], HeadwayError)(words)
        )
        vars(error).update({name: answer[name] for name in ("command", "rule", "passing")})
        raise error

    def close(self) -> None:
        for pipe in self._pipes or ():
            with suppress(OSError):
                pipe.close()
        self._pipes = None

    def _call(self) -> tuple[BinaryIO, BinaryIO]:
        if not running_watchers(self._home):
            raise StoreError(no_watcher_outside(self._home), passing=True)
        (their_requests, requests), (answers, their_answers) = os.pipe(), os.pipe()
        pipes = self._pipes = open(requests, "wb"), open(answers, "rb")  # noqa: SIM115
        offset = (int.from_bytes(os.urandom(2)) << _FD_BITS | their_answers) << _FD_BITS | their_requests
        try:
            with open(self._home.calls, "rb") as file:
                fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, offset)
                if _is_readable(pipes[1], CALLING_SECONDS) and pipes[1].readline():
                    return pipes
        except OSError:
            pass
        finally:
            os.close(their_requests)
            os.close(their_answers)
        self.close()
        raise StoreError(no_watcher_outside(self._home), passing=True)


def _is_readable(pipe: BinaryIO, seconds: float) -> bool:
    waiting = select.poll()
    waiting.register(pipe, select.POLLIN)
    return bool(waiting.poll(seconds * 1000))

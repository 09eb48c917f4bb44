"""Copies one stream of the command to its destination, on a thread of its own so that it blocks no other."""

from __future__ import annotations

import fcntl
import os
import select
import signal
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Event

from ...core.store.spool import DATA
from ...core.system.own_process import libc
from .fd_operations import let_go, readable, unread_bytes, wait_until_writable, write_all
from .spooler import Spooler

FLUSH_SECONDS = 0.05
NOTED_BYTES = 4096
# A larger pipe is faster, but counts against the user's quota, so only a stream that has proved busy gets one.
BUSY_BYTES, LARGE_PIPE_BYTES = 8 << 20, 1 << 20


class Pump:
    """A subclass sets `entrance`, which the command gets, and `_source`, its other end."""

    entrance: int
    _source: int

    def __init__(self, destination: int, replaces: Sequence[int], stream: str) -> None:
        self.destination, self.replaces, self.stream = destination, replaces, stream
        self.spooler = Spooler(is_log=stream != DATA)
        self.open_line = b""  # the end of what follows the last newline
        self.full_screen = False
        self.drained = Event()  # all that the command wrote before its exit has passed
        self.ended = False  # its writers have all closed it, or its reader has gone
        self.on_end: Callable[[], None] = lambda: let_go(destination)
        self._exited, self._exited_entrance = os.pipe()

    def run(self) -> None:
        """Pass output on until the stream ends, which may be long after the command's exit."""
        try:
            if self._pump(self._exited) and self._drain():
                self.spooler.close()
                self.drained.set()
                self._pump()
        except OSError:
            pass  # the destination has failed; once the source is closed, the command's next write fails in turn
        finally:
            self._close()
            self.ended = True
            self.spooler.close()
            self.drained.set()
            os.kill(os.getpid(), signal.SIGCHLD)  # wakes the main thread
            self.on_end()

    def command_started(self) -> None:
        os.close(self.entrance)

    def command_exited(self) -> None:
        os.write(self._exited_entrance, b"\n")

    def let_end(self) -> None:
        """From now on the stream ends with its last writer, as nobody is left who could open it anew."""

    def is_raw(self) -> bool:
        """Whether it is a terminal on which keys are read one by one, or not shown."""
        return False

    def make_room(self) -> None:
        """The command has exited, and the rest of its output does not pass."""

    def _pump(self, *until: int) -> bool:
        """Returns True once a descriptor in `until` is readable, and False at the stream's end."""
        raise NotImplementedError

    def _drain(self) -> bool:
        """Pass what has been written so far. Returns whether the stream goes on."""
        raise NotImplementedError

    def _close(self) -> None:
        let_go(self._source)

    def _copy_owner(self) -> None:
        """Opening /dev/stdout checks these, which matters to a command that changes its user."""
        facts = os.fstat(self.destination)
        with suppress(OSError):
            os.fchmod(self.entrance, stat.S_IMODE(facts.st_mode))
            os.fchown(self.entrance, facts.st_uid, facts.st_gid)

    def _observe(self, data: bytes) -> None:
        self.spooler.take(data)
        self.open_line = (self.open_line + data[-NOTED_BYTES:]).rpartition(b"\n")[2][-NOTED_BYTES:]


class PipePump(Pump):
    """Keeps whole each write of up to PIPE_BUF bytes, as a pipe that others write to must.

    What a pipe holds always ends where a write ended, and so does each of its pages. So a little is passed in one
    write, and more by splice(2), which moves whole pages.
    """

    def __init__(self, destination: int, replaces: Sequence[int], stream: str) -> None:
        super().__init__(destination, replaces, stream)
        self._source, self.entrance = os.pipe()
        self._copy_owner()
        mode = os.fstat(destination).st_mode
        self._is_null = stat.S_ISCHR(mode)
        self._splices = not stat.S_ISSOCK(mode) and hasattr(os, "splice") and libc() is not None
        self._copy, self._copy_entrance = os.pipe()
        self._null = os.open(os.devnull, os.O_WRONLY)
        self._passed = 0
        if self._splices and not self._is_null:
            _resize(self._source, _capacity(destination))

    def make_room(self) -> None:
        # Spliced pages are packed less tightly than writes. A caller that reads only after the exit must not hang.
        if self._splices and not self._is_null and not self.ended:
            capacity = _capacity(self.destination)
            if unread_bytes(self._source) + unread_bytes(self.destination) <= capacity:
                _resize(self.destination, 4 * capacity)

    def _pump(self, *until: int) -> bool:
        poller = select.poll()
        for fd in (self._source, *until):
            poller.register(fd, select.POLLIN)
        if not self._is_null:
            poller.register(self.destination, 0)  # reports only that its reader has gone
        while True:
            ready = dict(poller.poll(FLUSH_SECONDS * 1000 if self.spooler.held else None))
            if self.destination in ready:
                return False
            if not ready:
                self.spooler.flush()
            elif self._exited in ready:
                return True
            elif not self._pass(unread_bytes(self._source)):
                return False

    def _drain(self) -> bool:
        left = unread_bytes(self._source)
        while left > 0:
            left -= self._pass(left)
        return not readable(self._source) or unread_bytes(self._source) > 0

    def _pass(self, count: int) -> int:
        """Pass on up to `count` waiting bytes. Returns how many."""
        splices = self._splices and count > select.PIPE_BUF
        if splices and (copied := libc().tee(self._source, self._copy_entrance, count, 0)) > 0:
            self._observe_copy(copied)
            self._splice(copied)
            count = copied
        elif count:
            data = os.read(self._source, count)
            self._observe(data)
            _write_in_lines(self.destination, data)
            count = len(data)
        if self._passed < BUSY_BYTES <= self._passed + count:
            for fd in (self._source, self._copy):
                _resize(fd, LARGE_PIPE_BYTES)
        self._passed += count
        return count

    def _observe_copy(self, count: int) -> None:
        if self.spooler.held and count > self.spooler.most_held:
            # Of a flood, the spooler wants only the newest bytes.
            self.spooler.skip()
            count -= os.splice(self._copy, self._null, count - self.spooler.most_held)
        self._observe(os.read(self._copy, count))

    def _splice(self, count: int) -> None:
        while count:
            try:
                count -= os.splice(self._source, self.destination, count)
            except BlockingIOError:
                wait_until_writable(self.destination)


def _write_in_lines(fd: int, data: bytes) -> None:
    """Where the ends of the command's writes are not known, the ends of lines stand in for them."""
    start = 0
    while start < len(data):
        end = start + select.PIPE_BUF
        if end < len(data):
            end = data.rfind(b"\n", start, end) + 1 or data.find(b"\n", end) + 1 or len(data)
        write_all(fd, data[start:end])
        start = end


def _capacity(pipe: int) -> int:
    try:
        return fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ)
    except (OSError, AttributeError):
        return 0


def _resize(pipe: int, size: int) -> None:
    """Only ever enlarges."""
    with suppress(OSError, AttributeError):
        if size > _capacity(pipe):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, size)

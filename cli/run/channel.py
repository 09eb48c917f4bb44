"""One stream from the command to where it would have gone, with a thread of its own so that it blocks no other."""

from __future__ import annotations

import fcntl
import os
import select
import signal
import stat
import sys
import threading
import time
from termios import FIONREAD

from .keeper import Keeper
from .tap import HELD_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container

    from .tap import Tap

BUFFER_BYTES = 256 << 10
# A larger pipe is faster, but counts against the user's quota, so only a stream that has proved busy gets one.
BUSY_BYTES, LARGE_PIPE_BYTES = 8 << 20, 1 << 20
DRAINED_BYTES = 2 * LARGE_PIPE_BYTES  # after the command's exit; anything more is its background children's
PIECE_BYTES = 64 << 10  # for a terminal; whatever is on its way must still be shown after Ctrl-C
FLUSH_SECONDS = 0.05
NOTED_BYTES = 4096
_ALTERNATE_SCREEN = b"\x1b[?1049"


def open_channels(tap: Tap, unrelayed: Container[int]) -> list[Channel]:
    """One channel where stdout and stderr lead to the same file, which keeps their order; otherwise one each."""
    open_streams = [fd for fd in (1, 2) if os.get_inheritable(fd) and fd not in unrelayed]
    if len(open_streams) == 2 and os.path.sameopenfile(1, 2):
        return [Channel((1, 2), tap)]
    return [Channel((fd,), tap) for fd in open_streams]


class Channel:
    def __init__(self, streams: tuple[int, ...], tap: Tap) -> None:
        self.streams, self._destination, self._tap = streams, streams[-1], tap
        self.terminal = None
        if os.isatty(self._destination):
            from .terminal import Terminal

            self.terminal = Terminal(self._destination)
        source, self.entrance = (self.terminal.master, self.terminal.slave) if self.terminal else os.pipe()
        self._source = source
        self._stop, self._stop_line = os.pipe()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self.keeper: Keeper | None = None
        self.ended = False  # nothing more can pass: its writers have all closed it, or its reader has gone
        self.closed = False
        self.lost: str | None = None  # why some output could not be written
        self.open_line = b""  # the end of what follows the last newline
        self.full_screen = False
        self._stopping = self._idle = False

    def start(self) -> None:
        os.close(self.entrance)
        self.renew_keeper()
        self._thread.start()

    def renew_keeper(self) -> None:
        self.keeper = Keeper(self._source, self._destination)

    def settle(self, seconds: float) -> None:
        """Give what the command has written a moment to pass."""
        deadline = time.monotonic() + seconds
        while not self.ended and time.monotonic() < deadline and not (self._idle and not self._waiting()):
            time.sleep(0.002)

    def stop(self) -> None:
        self._stopping = True
        os.write(self._stop_line, b"\n")

    def join(self, seconds: float | None) -> None:
        self._thread.join(seconds)

    def close(self) -> None:
        """Once its thread has ended. If writers remain, a detached copier carries on for them."""
        if self.closed:
            return
        self.closed = True
        if self.keeper:
            self.keeper.dismiss()
        if self.terminal:
            self.terminal.restore()
        if not self.ended:
            Keeper(self._source, self._destination, detached=True).take_over()
        os.close(self._source)
        if self.streams == (1,):
            # The reader sees its end now, as it would have. Stderr stays open for notices.
            replace_with_null(1)

    def _run(self) -> None:
        try:
            self.ended = self._pump()
        except OSError as error:
            # The command's next write fails in turn, once the channel is closed.
            self.ended = True
            if not isinstance(error, BrokenPipeError | ConnectionResetError) and not self.terminal:
                self.lost = error.strerror
        self._tap.flush()
        if not self._stopping:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGCHLD)

    def _pump(self) -> bool:
        """Returns whether the stream has ended, rather than been left to a copier."""
        source, destination, tap, terminal = self._source, self._destination, self._tap, self.terminal
        buffer, poller = memoryview(bytearray(BUFFER_BYTES)), select.poll()
        passed = drained = 0
        poller.register(source, select.POLLIN)
        poller.register(self._stop, select.POLLIN)
        to_a_pipe = stat.S_ISFIFO(os.fstat(destination).st_mode)
        splices = to_a_pipe and hasattr(os, "splice")
        if to_a_pipe:
            poller.register(destination, 0)  # reports only that its reader has gone
        while drained < DRAINED_BYTES:
            patience = FLUSH_SECONDS if tap.held else terminal.patience if terminal else None
            stopping, self._idle = self._stopping, True
            ready = dict(poller.poll(None if patience is None else patience * 1000))
            self._idle = False
            if destination in ready:
                return True
            if source not in ready:
                if stopping:
                    return False
                tap.flush()
                if terminal:
                    terminal.tend()
                continue
            count = 0
            if tap.held:
                count = self._splice() if splices else self._rush() if terminal else 0
            if not count and not (count := self._pass(buffer)):
                return True
            if passed < BUSY_BYTES <= passed + count and not terminal:
                self._enlarge()
            passed, drained = passed + count, drained + count * stopping
        return False

    def _note_screen(self, last: bytes) -> None:
        self.open_line = (self.open_line + last).rpartition(b"\n")[2][-NOTED_BYTES:]
        if self.terminal and (switch := last.rfind(_ALTERNATE_SCREEN)) >= 0:
            self.full_screen = last[switch:].startswith(_ALTERNATE_SCREEN + b"h")

    def _pass(self, buffer: memoryview) -> int:
        """Pass on what is there. Returns how much; 0 at the stream's end."""
        try:
            data = buffer[: os.readv(self._source, [buffer])]
        except OSError:
            return 0  # a pty ends with EIO
        if not data:
            return 0
        self._tap.take(data)
        early = 0
        if self.terminal:
            early = self.terminal.written_before_new_modes(data)
            write_all(self._destination, data[:early])
            self.terminal.follow_modes()
        write_all(self._destination, data[early:])
        self._note_screen(bytes(data[-NOTED_BYTES:]))
        return len(data)

    def _rush(self) -> int:
        """A terminal spends most of a flood on its newlines, so the next piece is gathered while one is written."""
        from concurrent.futures import ThreadPoolExecutor

        more, passed = select.poll(), 0
        more.register(self._source, select.POLLIN)
        with ThreadPoolExecutor(1) as writer:
            writing = None
            while passed < BUSY_BYTES and not self._stopping:
                piece = bytearray()
                while len(piece) < PIECE_BYTES and (ready := more.poll(1)) and ready[0][1] & select.POLLIN:
                    piece += os.read(self._source, 4096)
                if writing:
                    writing.result()
                writing = writer.submit(write_all, self._destination, memoryview(piece))
                self._tap.take(memoryview(piece))
                self._note_screen(bytes(piece[-NOTED_BYTES:]))
                passed += len(piece)
                if len(piece) < PIECE_BYTES:
                    break
            if writing:
                writing.result()
        return passed

    def _splice(self) -> int:
        """In a flood, move all but the newest bytes without reading them. The tap wants only those."""
        excess = self._waiting() - HELD_BYTES
        if excess < HELD_BYTES:
            return 0
        self._tap.skip()
        try:
            return os.splice(self._source, self._destination, excess)
        except BlockingIOError:
            return 0

    def _waiting(self) -> int:
        return int.from_bytes(fcntl.ioctl(self._source, FIONREAD, bytes(4)), sys.byteorder)

    def _enlarge(self) -> None:
        try:
            fcntl.fcntl(self._source, fcntl.F_SETPIPE_SZ, LARGE_PIPE_BYTES)
        except (OSError, AttributeError):
            pass


def write_all(fd: int, data: bytes | memoryview, *, quietly: bool = False) -> None:
    while data:
        try:
            data = data[os.write(fd, data) :]
        except BlockingIOError:  # whoever shares this stream has made it non-blocking
            select.select([], [fd], [])
        except OSError:
            if not quietly:
                raise
            return


def replace_with_null(fd: int) -> None:
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, fd)
    os.close(null)

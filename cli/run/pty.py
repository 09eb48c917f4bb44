"""The pty that stands in for a terminal.

For the controlling terminal it is the command's controlling terminal too, in a session that the relay leads. So job
control works on it, and what the command writes to /dev/tty keeps its place among its output. The real terminal is
never made raw: it takes whatever modes the command sets, and goes on echoing, editing lines and raising signals.
"""

from __future__ import annotations

import fcntl
import os
import select
import signal
import struct
import termios
import time
from collections.abc import Sequence
from contextlib import suppress
from threading import Lock, RLock

from .fd_operations import let_go, readable, write_all
from .foreground import Foreground, front_group, set_front_group
from .modes import LFLAG, OFLAG, modes_of, set_modes
from .pump import Pump
from .typed_input import Keys
from .witness import Witness

PIECE_BYTES = 64 << 10  # whatever is on its way must still be shown after Ctrl-C
DRAINED_BYTES = 256 << 10  # more than a pty holds; anything beyond is from the command's background children
WRITE_SECONDS = 0.1  # how long a write that has begun is waited for
SETTLING_SECONDS = 0.2
# Nothing tells when the command sets modes or begins to read, so it is asked: often at first, and then less.
SHORTEST_REST, LONGEST_REST = 0.001, 0.2
KEY_SIGNALS = (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP)
LATE_SECONDS = 1.0  # a stop for want of the terminal is the relay's doing if the command got it this lately
_ALTERNATE_SCREEN = b"\x1b[?1049"
_NEWLINES = termios.OPOST | termios.ONLCR
_UNLESS_HUNG_UP = suppress(termios.error, OSError)


class Terminal(Pump):
    def __init__(self, destination: int, replaces: Sequence[int], stream: str, *, controlling: bool) -> None:
        super().__init__(destination, replaces, stream)
        self._source, self.entrance = os.openpty()
        self._copy_owner()
        os.set_blocking(self._source, False)
        fcntl.ioctl(self._source, termios.TIOCPKT, struct.pack("i", 1))  # to learn when the command flushes its input
        self.slave = os.open(os.ttyname(self.entrance), os.O_RDWR | os.O_NONBLOCK | os.O_NOCTTY)
        termios.tcsetattr(self.slave, termios.TCSANOW, termios.tcgetattr(destination))
        self._modes = modes_of(self.slave)  # as both terminals last had them
        self._size = _size(self.slave)
        self.copy_size()
        self._keys = Keys(self._source, self.slave, 0 in replaces) if controlling else None
        self._foreground: PtyForeground | None = None
        self._unshown = b""
        self._active_at = time.monotonic()
        self._idle = self._exited_already = self._may_end = False
        self._lock = RLock()  # for modes and keys, which the main thread also sees to

    def take_session(self) -> None:
        os.setsid()
        fcntl.ioctl(self.slave, termios.TIOCSCTTY, 0)

    def connect(self, foreground: PtyForeground, witness: Witness) -> None:
        self._foreground = foreground
        if self._keys:
            self._keys.witness = witness

    def let_end(self) -> None:
        self._may_end = True
        if self._exited_already:
            let_go(self.slave)

    def is_raw(self) -> bool:
        return ~self._modes[LFLAG] & (termios.ICANON | termios.ECHO) != 0

    def copy_size(self) -> bool:
        """Give each terminal the size that the other was given. Returns whether the pty's changed."""
        with _UNLESS_HUNG_UP:
            before, ours, real = self._size, _size(self._source), _size(self.destination)
            self._size = real if ours == before else ours
            if ours != real:
                fcntl.ioctl(self._source if ours == before else self.destination, termios.TIOCSWINSZ, self._size)
            return ours != self._size
        return False

    def copy_from_real(self) -> None:
        """The shell has handed the terminal over, as it sees fit."""
        self.copy_size()
        with _UNLESS_HUNG_UP:
            if modes_of(self.slave) == self._modes:
                self._take_real_modes()

    def discard_keys(self) -> None:
        """As the real terminal has just done, after Ctrl-C or the like."""
        if self._keys and not self._modes[LFLAG] & termios.NOFLSH:
            with _UNLESS_HUNG_UP:
                self._keys.discard()

    def settle(self) -> None:
        """Give the command's output a moment to pass, and leave its modes and unread keys on the real terminal."""
        deadline = time.monotonic() + SETTLING_SECONDS
        while not self.ended and time.monotonic() < deadline and not (self._idle and not readable(self._source)):
            time.sleep(0.002)
        self._hand_back()

    def _pump(self, *until: int) -> bool:
        while True:
            rest = min(LONGEST_REST, max(SHORTEST_REST, (time.monotonic() - self._active_at) / 4))
            keys = self._keys if until and self._foreground and self._foreground.in_front else None
            poller = select.poll()
            for fd in (self._source, *until, *([keys.real] if keys and not keys.are_waiting else ())):
                poller.register(fd, select.POLLIN)
            poller.register(self.destination, 0)  # reports only that it has hung up
            self._idle = not self._unshown
            ready = dict(poller.poll(0 if self._unshown else rest * 1000 if until or self.spooler.held else None))
            self._idle = False
            if self.destination in ready:
                return False
            if self._exited in ready:
                return True
            if self._source in ready or self._unshown:
                if self._pass() is None:
                    return False
            else:
                self.spooler.flush()
            if until:
                self._tend()

    def _drain(self) -> bool:
        passed = 0
        while passed < DRAINED_BYTES and (count := self._pass()):
            passed += count
        self._hand_back()
        self._exited_already = True
        if self._may_end:
            let_go(self.slave)
        return self._pass() is not None

    def _close(self) -> None:
        if self._keys:
            # When the relay exits, the kernel hangs up the pty's foreground group, which must not be the command's.
            with _UNLESS_HUNG_UP, open("/dev/tty", "rb", buffering=0) as own:
                set_front_group(own.fileno(), os.getpgrp())
            let_go(self._keys.real)
        let_go(self.slave, self._source)

    def _pass(self) -> int | None:
        """Show what has been written. Returns how much; None at the stream's end."""
        data, self._unshown, goes_on = self._gather()
        if data:
            self._active_at = time.monotonic()
            self._follow_modes()
            self._observe(data)
            if (switch := data.rfind(_ALTERNATE_SCREEN)) >= 0:
                self.full_screen = data.startswith(_ALTERNATE_SCREEN + b"h", switch)
            self._show(data)
        return len(data) if data or goes_on else None

    def _gather(self) -> tuple[bytes, bytes, bool]:
        """What to show now, what to keep for later, and whether the stream goes on.

        A terminal keeps each write whole, but a pty hands it over in parts. So this reads until no write is under way.
        """
        data, checked = bytearray(self._unshown), False
        while len(data) < PIECE_BYTES:
            try:
                packet = os.read(self._source, 8192)
            except BlockingIOError:
                if checked or not data:
                    return bytes(data), b"", True
                checked = not (self._is_being_written() and readable(self._source, seconds=WRITE_SECONDS))
                continue
            except OSError:
                packet = b""  # a pty ends with EIO
            if not packet:
                return bytes(data), b"", False
            if packet[0] & termios.TIOCPKT_FLUSHREAD and self._keys:
                self._flush_real(self._keys)
            data += packet[1:]
            checked = False
        end = data.rfind(b"\n") + 1 or len(data)
        return bytes(data[:end]), bytes(data[end:]), True

    def _is_being_written(self) -> bool:
        try:
            os.write(self.slave, b"")  # a terminal lets one writer in at a time
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def _show(self, data: bytes) -> None:
        """The pty has translated newlines already, and the real terminal must not do so again."""
        try:
            modes = modes_of(self.destination)
        except termios.error as error:
            raise OSError(*error.args) from None
        if modes[OFLAG] & _NEWLINES != _NEWLINES:
            return write_all(self.destination, data)
        plain = data.replace(b"\r\n", b"\n")
        if plain.count(b"\n") == len(data) - len(plain) or not self._in_front():
            return write_all(self.destination, plain)
        # Some of it was written in raw mode, which the command has left since.
        with self._lock, _UNLESS_HUNG_UP:
            set_modes(self.destination, [*modes[:OFLAG], modes[OFLAG] & ~termios.OPOST, *modes[OFLAG + 1 :]])
            try:
                write_all(self.destination, data)
            finally:
                set_modes(self.destination, modes)
        return None

    def _tend(self) -> None:
        self._follow_modes()
        if self._foreground and self._keys:
            self._foreground.tend()
            with self._lock, _UNLESS_HUNG_UP:
                if self._foreground.in_front and self._keys.are_wanted(self._modes) and self._in_front():
                    self._keys.move(self._modes)
                    self._active_at = time.monotonic()

    def _follow_modes(self) -> None:
        """Give each terminal the modes that were set on the other: by the command, or by a neighbour like a pager."""
        if self._exited_already:
            return
        with self._lock, _UNLESS_HUNG_UP:
            if (wanted := modes_of(self.slave)) == self._modes:
                # In the background, the real terminal's modes are the shell's.
                may_be_in_front = self._foreground is None or self._foreground.in_front
                if may_be_in_front and modes_of(self.destination) != wanted and self._in_front():
                    self._take_real_modes()
            elif self._in_front():
                set_modes(self.destination, wanted)
                if self._keys and (wanted[LFLAG] ^ self._modes[LFLAG]) & termios.ICANON:
                    self._keys.one_by_one = not wanted[LFLAG] & termios.ICANON
                self._modes = wanted

    def _take_real_modes(self) -> None:
        if (real := modes_of(self.destination)) != self._modes:
            set_modes(self.slave, real)
            self._modes = modes_of(self.slave)

    def _flush_real(self, keys: Keys) -> None:
        with _UNLESS_HUNG_UP:
            if keys.note_flush() and not self._exited_already and self._in_front():
                termios.tcflush(keys.real, termios.TCIFLUSH)

    def _hand_back(self) -> None:
        self._follow_modes()
        self.copy_size()
        if self._keys:
            with self._lock, _UNLESS_HUNG_UP:
                if self._keys.unread() and self._in_front():
                    self._keys.give_back()

    def _in_front(self) -> bool:
        """Asked anew before each change to the real terminal, which may be the shell's again."""
        if self._foreground:
            self._foreground.follow()
        return self._foreground is None or self._foreground.in_front


def _size(terminal: int) -> bytes:
    return fcntl.ioctl(terminal, termios.TIOCGWINSZ, bytes(8))


class PtyForeground(Foreground):
    """The command has its pty for as long as the caller's group has the real terminal; otherwise the relay has it."""

    own_signals = (signal.SIGCHLD, signal.SIGHUP, signal.SIGCONT, signal.SIGWINCH)

    def __init__(self, terminal: Terminal, witness: Witness, inner: int, *, leads: bool) -> None:
        self._terminal, self._witness, self._inner, self._leads = terminal, witness, inner, leads
        self._last_in_front = inner
        self._given_at = float("-inf")
        self._away = self._forced = self._ended = False
        self._lock = Lock()  # the terminal's thread follows too
        self.in_front = False

    def follow(self) -> None:
        with self._lock:
            if self._ended:
                return
            if (in_front := self._witness.in_front()) is None:
                self.in_front = False  # the real terminal is left alone, and the command is not moved
                return
            pty, relay = self._terminal.slave, os.getpgrp()
            if in_front and not self.in_front:
                self._terminal.copy_from_real()
            group, self.in_front = front_group(pty), in_front
            if in_front and group == relay:
                self._give()
            elif not in_front and not self._forced and group not in (relay, None):
                self._last_in_front = group
                set_front_group(pty, relay)

    def tend(self) -> None:
        """Called often, since nothing tells when a shell moves a terminal."""
        if not self.in_front:
            self.follow()
        elif not self._leads and not self._ended:
            # A nested shell takes the terminal from the script around it, which then gets no Ctrl-C or Ctrl-Z.
            self._set_away(front_group(self._terminal.slave) not in (self._inner, os.getpgrp(), None))

    def give_to_command(self) -> bool:
        self.follow()
        return self.in_front and time.monotonic() - self._given_at < LATE_SECONDS

    def deliver(self, number: int) -> bool:
        if number == signal.SIGCONT:
            self._witness.stopped = self.in_front = False  # so that `follow` takes the terminal as the shell left it
        if number == signal.SIGWINCH and self._terminal.copy_size():
            return True  # the kernel signals the command
        if number in KEY_SIGNALS and self.in_front:
            self._terminal.discard_keys()
            if (group := front_group(self._terminal.slave)) not in (self._inner, os.getpgrp(), None):
                with suppress(OSError):
                    os.killpg(group, number)
                return True
        return super().deliver(number)

    def force(self) -> None:
        self._forced = True
        self._give()

    def before_stop(self) -> None:
        self._terminal.settle()
        self.in_front = False
        self._set_away(False)

    def end(self) -> None:
        self.follow()
        self._ended = True
        self._set_away(False)

    def _give(self) -> None:
        self._given_at = time.monotonic()
        if not set_front_group(self._terminal.slave, self._last_in_front):
            set_front_group(self._terminal.slave, self._inner)

    def _set_away(self, away: bool) -> None:
        if away != self._away:
            self._away = away
            self._witness.take_terminal(away)

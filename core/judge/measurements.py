"""What sources measure. Each is plain data with no verdict, so that it can be recorded and replayed."""

from __future__ import annotations

from collections.abc import Sequence

from ..base.record import Record


class When(Record):
    """The sample in which measurements were taken."""

    mono: float
    wall: float
    step: float  # seconds since the job's last sample
    threshold: float


class Measurement(Record):
    pass


class Printed(Measurement):
    """New bytes of a stream of text."""

    source: str
    stream: str
    data: bytes
    size: int  # more than `data` holds, if a flood was passed over
    earlier: bytes = b""  # what stood before it, at a stream's first sample
    jumped: bool = False  # it does not continue the last
    mid_line: bool = False
    is_data: bool = False  # and so never quoted
    is_shared: bool = False  # others may have written it


class FileChange(Measurement):
    source: str
    name: str
    size: int
    before: int | None = None  # its size when last seen; None at first sight
    created: bool = False
    touched: bool = False  # only its times changed
    filled: bool = False  # it takes more room on the disk
    same_start: bool = False
    digest: int | None = None  # of both ends; None if it cannot be read
    is_whole: bool = True  # the ends are all of it
    text: bytes | None = None  # what is new in it; None if it is not text
    earlier: bytes = b""
    continues: bool = False  # `text` follows what was last measured
    mid_line: bool = False
    is_named: bool = False  # by the user, so it may be quoted
    is_own: bool = True  # false if it was only found in the job's working folder


class Gone(Measurement):
    """A file that the job began to write no longer has its name."""

    source: str
    name: str


class Offset(Measurement):
    name: str
    user: str  # the program and descriptor
    offset: int
    length: int
    writing: bool
    held: bool  # it was open at the last sample too
    dwells: bool  # a lasting process sleeps with it open


class Scan(Measurement):
    """Reading that moves no offset, as by pread(2)."""

    who: str
    name: str  # the largest file that it has open
    size: int
    length: int  # of all those files


class Entries(Measurement):
    """How many a watched folder holds."""

    folder: str
    count: int
    afresh: bool = False  # the changes since the last count have been measured already


class Removed(Measurement):
    """From a folder that the job works in."""

    folder: str
    count: int


class Relabelled(Measurement):
    """Files there whose mode, owner or name has changed for the first time."""

    folder: str
    count: int


class Transfer(Measurement):
    """What one TCP connection has carried since it last moved, or since its start."""

    connection: int
    peer: str
    received: int
    sent: int
    segments_in: int
    segments_out: int
    seconds: float | None  # None at first sight


class Closed(Measurement):
    connection: int


class BriefConnection(Measurement):
    """A TCP connection that was too short for its bytes to be counted, unless a Transfer shows it."""

    who: str
    connection: int


class Written(Measurement):
    """By all of the job's processes."""

    size: int  # to anything but a socket's send(2)
    to_disk: int
    from_disk: int
    writes_files: bool  # it has done so at some time


class Passed(Measurement):
    """Bytes that a lasting process has written, or read from a pipe, wherever they went."""

    words: str
    size: int


class Paced(Measurement):
    """The job's pipe or local socket keeps waking it."""

    words: str
    by_reader: bool
    size: int = 0  # what it read meanwhile, if that is counted


class Started(Measurement):
    pid: int
    program: str
    arguments: str


class CpuUse(Measurement):
    workers: Sequence[tuple[int, str, float, bool]]  # the PID, name and CPU seconds of each that ran, and if it is new
    unseen: float  # the seconds of workers that came and went
    idle: bool  # no process wants the CPU
    polls: bool = False  # commands come and go, with sleeps between them
    driver: int | None = None  # the process that starts them
    starved: str | None = None


class GpuUse(Measurement):
    card: int
    busy: int  # percent of the time, as is the next
    memory_busy: int
    is_whole_card: bool = False  # the driver does not say whose work it is


class Ran(Measurement):
    """By a process that has no timers, and so runs only to do what it was asked."""


class Elsewhere(Measurement):
    """The measurements of a process that the job waits for."""

    pid: int
    words: str
    measured: Sequence[Measurement]
    is_own: bool = False  # it does the job's own work, as its container does

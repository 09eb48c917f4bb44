"""All that is kept of a job's output, and following it as it grows."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import NamedTuple

from ..base.files import open_to_read, stat_or_none
from ..config.home import Home
from ..engine.engine import Engine
from ..model import Job, OutputFile
from ..policy.telling import is_own_notice
from ..processes.liveness import relay_runs
from ..sources.text.kept_output import live_streams
from ..store.spool import GAP, KEPT, SEGMENT_BYTES, TAIL_BYTES, ends_of
from ..text.plain_lines import plain_lines
from ..text.secrets import mask_output

FOLLOW_SECONDS = 0.1
KEEPING_SECONDS = 3.0
LAST_LINES = 100
UNFINISHED_BYTES = 4096


class NewOutput(NamedTuple):
    lines: list[str]
    unfinished: str = ""  # a line that is still being written, such as a prompt; a later batch has it whole


def whole_output(home: Home, job: Job) -> list[str]:
    """Of the job's logs, and then of `run`'s command. While the job lives, it has data too and is not masked."""
    parts = []
    for file in _files(home, job):
        if file.path in job.logs and not job.live:
            text = ends_of(home, file, edit=mask_output)
            parts.append(text and os.fsencode(f"[{file.path}, as it is now]\n") + text)
        else:
            parts.append(ends_of(home, file))
    return _lines(job, b"".join(map(_with_newline, parts)))


def why_no_output(job: Job) -> str:
    if job.unread_output:
        return f"Its output cannot be read: {job.unread_output}."
    if not job.has_spool:
        return "Headway reads the output only of a command under run, or a file named with --log."
    if job.live:
        return "It has printed nothing yet."
    return "Nothing was kept. A stdout that goes to a pipe or file of its own is kept only with run --keep-output."


def followed(engine: Engine, job: Job, lines: int | None, *, follows: bool) -> Iterator[NewOutput]:
    """What there is, or its last lines, and if it `follows`, each new batch until the job has ended."""
    home = engine.home
    with ExitStack() as stack:
        # A file that is open can be read to its end, though the job's end has removed it.
        readers = [_Reader(file, stack) for file in _files(home, job)] if job.live and follows else []
        first = [line for reader in readers for line in _lines(job, reader.begin(home))]
        yield NewOutput(_last(first, lines))
        while job.live and follows:
            time.sleep(FOLLOW_SECONDS)
            engine.check_store_is_kept()
            job = engine.store.jobs.by_id(job.id) or job
            new = [line for reader in readers for line in _lines(job, reader.read(is_last=not job.live))]
            unfinished = [line for reader in readers for line in _lines(job, reader.open_line[-UNFINISHED_BYTES:])]
            yield NewOutput(new, unfinished[-1] if unfinished else "")
    if not any(reader.is_open for reader in readers):
        yield NewOutput(_last(whole_output(home, job), lines))
    elif any(reader.may_have_missed() for reader in readers):
        yield NewOutput([*plain_lines(GAP.lstrip()), *whole_output(home, job)[-LAST_LINES:]])


def _files(home: Home, job: Job) -> list[OutputFile]:
    deadline = time.monotonic() + KEEPING_SECONDS
    while not job.live and _is_being_kept(home, job) and time.monotonic() < deadline:
        time.sleep(0.02)
    kept = [OutputFile(path=home.spool(job.spool_name, KEPT))]
    own = (live_streams(home, job.spool_name, job.output_files, with_data=True) if job.live else kept) * job.has_spool
    return [*(OutputFile(path=path) for path in job.logs if path not in job.outputs), *own]


def _is_being_kept(home: Home, job: Job) -> bool:
    """A relay lets go of its lock's name once it has masked the log."""
    return bool(job.runner_pid and relay_runs(home, job.spool_name))


def _lines(job: Job, data: bytes) -> list[str]:
    return [line for line in plain_lines(data) if not is_own_notice(line, job.tag)]


def _last(lines: list[str], count: int | None) -> list[str]:
    return lines if count is None else lines[max(0, len(lines) - count) :]


def _with_newline(data: bytes) -> bytes:
    return data + b"\n" if data and not data.endswith(b"\n") else data


class _Reader:
    """Follows one file by its descriptor, and goes on with the file that takes its name."""

    def __init__(self, file: OutputFile, stack: ExitStack) -> None:
        self._file, self._stack = file, stack
        self._fd: int | None = None
        self._offset, self.open_line = file.start, b""

    @property
    def is_open(self) -> bool:
        return self._fd is not None

    def begin(self, home: Home) -> bytes:
        self._reopen()
        if self._fd is None:
            return b""
        self._offset = os.fstat(self._fd).st_size
        return self._whole_lines(ends_of(home, self._file, self._offset), False)

    def read(self, *, is_last: bool) -> bytes:
        is_replaced = self._is_replaced()
        data = self._rest()
        if is_replaced:
            if self._has_skipped_a_spool():
                self._reopen(".1")
                data += GAP + self._rest()
            self._reopen()
            data += self._rest()
        return self._whole_lines(data, is_last)

    def may_have_missed(self) -> bool:
        """Whether a spool was full, so that its successor may have come and gone unseen."""
        return self._fd is not None and self._offset >= SEGMENT_BYTES and not os.fstat(self._fd).st_nlink

    def _is_replaced(self) -> bool:
        with suppress(OSError):
            return self._fd is None or not os.path.samestat(os.fstat(self._fd), os.stat(self._file.path))
        return False

    def _has_skipped_a_spool(self) -> bool:
        rotated = self._fd is not None and self._offset >= SEGMENT_BYTES and stat_or_none(self._file.path + ".1")
        return not os.path.samestat(rotated, os.fstat(self._fd or 0)) if rotated else False

    def _reopen(self, suffix: str = "") -> None:
        with suppress(OSError):
            fd = open_to_read(self._file.path + suffix)
            if self._fd is None:
                self._stack.callback(os.close, fd)
                self._fd = fd
            else:
                os.dup2(fd, self._fd, inheritable=False)
                os.close(fd)
                self._offset = 0

    def _rest(self) -> bytes:
        if self._fd is None:
            return b""
        size = os.fstat(self._fd).st_size
        start = max(self._offset if self._offset <= size else 0, size - 4 * TAIL_BYTES)
        data = os.pread(self._fd, size - start, start)
        gap, self._offset = GAP * (start > self._offset), start + len(data)
        return gap + data

    def _whole_lines(self, data: bytes, is_last: bool) -> bytes:
        data = self.open_line + data
        end = len(data) if is_last or len(data) - data.rfind(b"\n") > TAIL_BYTES else data.rfind(b"\n") + 1
        self.open_line = data[end:]
        return data[:end]

"""What is kept of a job's text once it has ended: both ends of its log, masked. Its data, and all else, is removed."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress

from ...base.files import stat_or_none
from ...config.home import Home, open_private
from ...model import Job, OutputFile
from ...processes.liveness import relay_runs
from ...store import Store
from ...store.spool import (
    AUTHORS,
    DATA,
    KEPT,
    LAST_BYTES,
    LOCK,
    NOTIFY,
    OUTPUT,
    REPORTS,
    STATUS,
    STDOUT,
    SWEPT,
    ends_of,
    tail_bytes,
)
from ...text.secrets import mask_output


def last_output(home: Home, job: Job, *, with_data: bool) -> bytes:
    """The end of what a command under `run` has printed. Data can be seen only while the job lives."""
    if not job.live:
        return tail_bytes(home.spool(job.spool_name, KEPT))
    streams = live_streams(home, job.spool_name, job.output_files, with_data=with_data)
    tails = [tail_bytes(file.path, LAST_BYTES, file.start if file.path in job.outputs else None) for file in streams]
    tails = [tail for tail in tails if tail]
    share = LAST_BYTES // max(1, len(tails))
    return _joined(
        [tail if len(tail) <= share else tail[-share:].partition(b"\n")[2] or tail[-share:] for tail in tails]
    )


def keep_log(home: Home, job: Job, *, by_relay: bool = False, is_recorded: bool = True, notice_bytes: int = 0) -> None:
    """Call it when the job has ended. Any number of processes may; a relay that still runs knows best."""
    if by_relay or not relay_runs(home, job.spool_name):
        # Only the relay can count: once its recorder has ended, that thread's writes pass for the job's.
        files = [_if_its_own(file, job, notice_bytes) if by_relay else file for file in job.output_files]
        _keep_log(home, job.spool_name, files, is_recorded)


def sweep(home: Home, store: Store, before: float = 0.0) -> None:
    """See to the spools of jobs that nobody saw end, and remove what was kept before that time."""
    try:
        files = os.listdir(home.spools)  # before the query, as a job is stored before it has files
    except OSError:
        return
    live = {job.spool_name for job in store.jobs.live()}
    streams = [file.partition(".") for file in files if file != SWEPT]
    for name in {name for name, _, stream in streams if stream != KEPT} - live:
        if not relay_runs(home, name):
            _keep_log(home, name, (), True)
    with suppress(OSError):  # another process sweeps too
        os.close(open_private(os.path.join(home.spools, SWEPT), os.O_WRONLY | os.O_CREAT))
        for path in (home.spool(name, KEPT) for name, _, stream in streams if stream == KEPT):
            if os.path.getmtime(path) < before:
                os.unlink(path)


def gained(file: OutputFile) -> int:
    return found.st_size - file.start if (found := stat_or_none(file.path)) else 0


def _if_its_own(file: OutputFile, job: Job, notice_bytes: int) -> OutputFile:
    """A shared file counts as the job's log only if the job and `run` have written as much as it has gained."""
    if not file.is_shared or file.is_data or not (added := gained(file)):
        return file
    from .job_writes import bytes_written

    return file.replace(is_shared=(bytes_written(job) or 0) + notice_bytes < added)


def _keep_log(home: Home, name: str, files: Sequence[OutputFile], is_recorded: bool) -> None:
    _remove(home, name, AUTHORS, DATA, NOTIFY)
    try:
        streams = live_streams(home, name, files, with_data=False)
        if masked := [ends_of(home, file, edit=mask_output) for file in streams if gained(file)]:
            with open(home.spool(name, KEPT), "xb", opener=open_private) as kept:
                kept.write(_joined(masked))
    except OSError:
        pass
    finally:
        _remove(home, name, OUTPUT, STDOUT, *((STATUS, REPORTS, LOCK) if is_recorded else ()))


def live_streams(home: Home, name: str, files: Sequence[OutputFile], *, with_data: bool) -> list[OutputFile]:
    """Where a live job's output is, with stderr last."""
    # Release 0.1.0, which named a spool by a short number, mixed data into the log.
    is_mixed = len(name) < 16
    data = [DATA, *([OUTPUT] if is_mixed else ())] if with_data else []
    spools = [[OutputFile(path=home.spool(name, stream)) for stream in part] for part in ((*data, STDOUT), [OUTPUT])]
    files = [file for file in files if with_data or not (file.is_data or file.is_shared)]
    return [*spools[0], *reversed(files), *(() if is_mixed else spools[1])]


def _joined(texts: list[bytes]) -> bytes:
    return b"".join(text if text.endswith(b"\n") else text + b"\n" for text in texts[:-1]) + b"".join(texts[-1:])


def _remove(home: Home, name: str, *streams: str) -> None:
    for path in (home.spool(name, stream) + suffix for stream in streams for suffix in ("", ".1", ".head", ".new")):
        with suppress(OSError):
            os.unlink(path)

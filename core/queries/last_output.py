"""A job's last output, for people."""

from __future__ import annotations

from ..base.files import signature
from ..config.home import Home
from ..judge.screen import Screen
from ..model import Job
from ..policy.telling import is_own_notice
from ..sources.text.kept_output import last_output
from ..sources.text.text_sources import output_files
from ..store.spool import KEPT, tail_bytes
from ..text.printable import printable


def output_tail(home: Home, job: Job, lines: int, *, with_data: bool = True) -> list[str]:
    """The last lines as a terminal would show them, from `run`'s spool or else the job's first log. Not masked."""
    data = last_output(home, job, with_data=with_data) or (tail_bytes(job.logs[0]) if job.logs else b"")
    screen = Screen(height=2 * lines + 1)
    screen.feed(data.decode(errors="replace"))
    return [printable(row) for row in screen.lines() if not is_own_notice(row, job.tag)][-lines:]


def output_version(home: Home, job: Job) -> object:
    """Changes whenever `output_tail` might, and costs much less."""
    paths = (*(file.path for file in output_files(job, home)), home.spool(job.spool_name, KEPT), *job.logs[:1])
    return job.live, [(path, signature(path)) for path in paths]

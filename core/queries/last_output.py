"""A job's last output, for people."""

from __future__ import annotations

from ..config.home import Home
from ..model import Job
from ..novelty.screen import Screen
from ..sources.text.kept_output import last_output
from ..store.spool import tail_bytes
from ..text.printable import printable


def output_tail(home: Home, job: Job, lines: int, *, with_data: bool = True) -> list[str]:
    """The last lines as a terminal would show them, from `run`'s spool or else the job's first log. Not masked."""
    data = last_output(home, job, with_data=with_data) or (tail_bytes(job.logs[0]) if job.logs else b"")
    screen = Screen(height=lines + 1)
    screen.feed(data.decode(errors="replace"))
    return [printable(row) for row in screen.lines()[-lines:]]

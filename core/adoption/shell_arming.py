"""Turns a command line into a job."""

from __future__ import annotations

import os
from contextlib import suppress

from ..base.files import stat_or_none
from ..config.settings import Settings
from ..engine.engine import Engine
from ..engine.intake import SHOWN_COMMAND
from ..model import Adoption, ArmRequest, Job
from ..system.own_process import descriptor_link
from ..system.values import Blind
from ..system.whereabouts import age, whereabouts
from ..text.arguments import shown_command, shown_line
from ..text.safe import safe
from .by_design import words_of
from .pane import capture
from .shell import Line, Shell, await_status

NO_TMUX = "it was not started by headway run, and is not inside tmux"


def note_screen(shell: Shell, line: Line) -> None:
    """Notes the rows of its tmux pane that are earlier commands'.

    They end with the line itself. Where the shell does not give that, only the last row is taken for the job's.
    """
    line.first_screen, where = [], whereabouts(shell.pid)
    with suppress(Blind):
        shown = capture(where) if "tmux_pane" in where else None
        rows, typed = shown[0] if shown else [], line.text.rpartition("\n")[2].strip()
        found = next((at for at in reversed(range(len(rows))) if typed and typed in rows[at]), None)
        is_output = _is_in_history(line) and rows and not any(one.stat.name in rows[-1] for one in line.tops())
        line.first_screen = rows[: found + 1] if found is not None else rows[:-1] if is_output else rows


def adopt(engine: Engine, settings: Settings, shell: Shell, line: Line, resting: str | None) -> Job | None:
    """None if the line has just ended."""
    if not await_status(shell, line):
        return None
    tops = [one for one in line.tops() if one.stat.foreground] or line.tops()
    where = whereabouts(shell.pid)
    where |= {name: value for one in tops[:1] for name, value in whereabouts(one.pid).items() if name == "cwd"}
    # A loop's `sleep` of the moment does not name it.
    lasting = [one for one in tops if one.stat.name != "sleep" or (age(one.stat.started) or 0) > line.seconds - 0.3]
    adoption = Adoption(
        by="shell",
        program=safe(lasting[0].stat.name.partition(" ")[0]) if lasting else line.shell_name,
        command=_command(line),
        ran_before=line.seconds,
        line=line.scope._replace(end_file=line.end_file)._asdict(),
        unread_output=None if "tmux_pane" in where else NO_TMUX,
        resting=resting,
    )
    terminal = stat_or_none(descriptor_link(shell.pid, 2)) if settings.notify["terminal"] else None
    stderr_file = [terminal.st_dev, terminal.st_ino] if terminal and terminal.st_rdev else []
    if not line.first_screen:
        line.first_screen = None  # the pane could not be read, so its first capture stands in
    request = ArmRequest(pid=shell.pid, adoption=adoption, whereabouts=where, stderr_file=stderr_file)
    try:
        return engine.arm(request, settings.classes, "adopt").job
    except Exception:
        os.unlink(line.end_file)
        raise


def _command(line: Line) -> str | None:
    """Bash gives no text, so its processes' words stand in."""
    if line.text:
        return shown_line(line.text, SHOWN_COMMAND)
    return (
        " | ".join(shown_command(words_of(one), SHOWN_COMMAND) for one in line.tops()) if _is_in_history(line) else None
    )


def _is_in_history(line: Line) -> bool:
    if line.tells_text:
        return bool(line.text)
    tops, system = line.tops(), line.tree.system
    return bool(tops) and all(system.variable(one.pid, "HEADWAY_IN_HISTORY") == "1" for one in tops)

"""A command line that has become a job: copying its screen, following it through Ctrl-Z, and recording its end."""

from __future__ import annotations

import os
import re
import signal
import time
from contextlib import suppress

from ..config.settings import Settings
from ..engine.engine import Engine
from ..engine.intake import SHOWN_COMMAND
from ..model import CLEAN_UP_SECONDS, Job
from ..notify.terminal import alert
from ..policy.adopted import SUSPENDED
from ..policy.ending import is_end_told
from ..processes.shell_line import is_awaited
from ..processes.tree import Member, Tree, tree_of
from ..sampling.job_sources import sampling_interval
from ..sources.text.kept_output import keep_log
from ..store.spool import Spool
from ..system.exit_status import ExitStatus
from ..system.interface import System
from ..system.own_process import variables_of
from ..system.values import Blind
from ..text.arguments import shown_line
from .by_design import FOR_CLIENTS, FOR_ITS_USER, Purpose
from .marks import make_file, read_mark, read_text
from .pane import Pane, capture, rows_of
from .shell import Line, Shell, await_status, is_shell, tops_of

PAGED = "it goes to a pager"
LONGEST_SCREEN = 1 << 20
HANGING_UP_SECONDS = 1.0  # for which a closed terminal's processes may take to die


class ShellJob:
    def __init__(self, engine: Engine, job: Job, system: System, line: Line | None) -> None:
        """`line` is None for a job that an earlier watcher has adopted."""
        self._engine, self.job, self._system, self._line = engine, job, system, line
        self._end_file: str | None = job.line["end_file"] if job.line else None
        self._tree = tree_of(job, system)
        self._purpose = line.purpose if line else Purpose()
        self._exit_status = ExitStatus(job.pid or 0, job.pid_started)
        self._variables = variables_of(job.pid or 0)
        spool = Spool(engine.home.spool(job.spool_name))
        self._pane = Pane(spool, line and line.first_screen) if job.tmux_pane else None
        self._copy_at, self._copied_changes, self._lost_at = 0.0, -1, None
        if self._tree:
            self._tree.include({one.pid: one.stat.started for one in (line.members() if line else ())})
        if self._pane and self._end_file:
            make_file(f"{self._end_file}.screen")

    def step(self, settings: Settings, watched: set[int], shell: Shell | None) -> None:
        tree, job = self._tree, self.job
        if tree is None:
            return
        tree.refresh(time.monotonic())
        members = [one for one in tree.living() if not (job.line and one.pid == job.pid)]
        tops, mark = tops_of(members), read_mark(shell.mark_file) if shell and job.line else None
        if self._end_file and (status := read_text(self._end_file)).endswith("\n"):
            self._line_ended(int(status), tops, settings)
        elif job.line and tree.has_lost_root():
            self._shell_has_gone(tops, settings)
        elif shell and mark and f"{shell.mark_file}.{mark.number}" != self._end_file:
            # The status is on its way, unless the shell has started anew.
            if time.time() - mark.at > HANGING_UP_SECONDS:
                self._end(None, settings)
        elif mark and not is_shell(root := tree.members[tree.root], mark.shell):
            self._follow_alone([root])  # exec
        else:
            if not job.line:
                self._meet_again(shell, tops)
            is_suspended = not job.line and tops and all(one.stat.state == "stopped" for one in tops)
            resting = SUSPENDED if is_suspended else self._purpose.of(tree, members, settings, watched - {job.pid or 0})
            if resting != job.resting and (members or job.line):
                self._change(resting=resting)
            if resting in (None, FOR_CLIENTS):
                self._copy_screen(tree)

    def close(self) -> None:
        if (
            self._line
            and self._end_file == self._line.end_file
            and not self.job.line
            and is_awaited(self._end_file or "")
        ):
            self._line.begin_anew()
        self._forget_line()
        self._exit_status.close()
        if self._pane:
            self._pane.close()

    def _line_ended(self, status: int, tops: list[Member], settings: Settings) -> None:
        changes = {}
        if self.job.line and (text := re.sub(r"^\s*\d+\*?\s+", "", read_text(f"{self._end_file}.text")).strip()):
            changes["command"] = shown_line(text, SHOWN_COMMAND)
        if stopped := [one for one in tops if one.stat.state == "stopped"]:
            self._follow_alone(stopped, resting=SUSPENDED, **changes)
            return
        if self._purpose.is_paged:
            changes["resting"] = FOR_ITS_USER  # who has left the pager, and so knows of the end
        elif (
            self._pane
            and self.job.resting in (None, FOR_CLIENTS)
            and (rows := rows_of(read_text(f"{self._end_file}.screen", LONGEST_SCREEN)))
        ):
            self._pane.add(rows, False)
        if changes:
            self._change(**changes)
        # Only the terminal's echo shows a Ctrl-C that the command answered with a status of its own.
        interrupted = self._pane is not None and time.monotonic() - self._pane.ctrl_c_at < CLEAN_UP_SECONDS
        self._end(status if self.job.line else self._own_status(status), settings, interrupted)

    def _own_status(self, of_fg: int) -> int | None:
        """Fish's `fg` succeeds, however the job ends."""
        status = self._exit_status.read()
        return of_fg if status is None and self._line and self._line.shell_name != "fish" else status

    def _shell_has_gone(self, tops: list[Member], settings: Settings) -> None:
        """A shell that exits after the command, as under `set -e`, has its status."""
        self._lost_at = self._lost_at or time.monotonic()
        if not tops:
            status = self._exit_status.read()
            # Zsh answers a hang-up by exiting with that signal's number, and fish, which has no `set -e`, with 0.
            name = self._line and self._line.shell_name
            is_hang_up = name == "fish" or (status == signal.SIGHUP and name != "bash")
            self._end(None if is_hang_up else status, settings)
        elif time.monotonic() - self._lost_at > HANGING_UP_SECONDS:
            self._follow_alone(tops)  # as under nohup

    def _follow_alone(self, tops: list[Member], **changes: object) -> None:
        """From now on the job is these processes, and not what its shell runs. A pipeline's last gives its status."""
        *others, last = tops
        companions = [[one.pid, one.stat.started] for one in others]
        unread = "its shell no longer says what in the pane is its own" if self._pane else self.job.unread_output
        self._change(
            line=None,
            pid=last.pid,
            pid_started=last.stat.started,
            companions=companions,
            unread_output=unread,
            **changes,
        )
        self._forget_line()
        self._tree = tree_of(self.job, self._system)
        self._exit_status.close()
        self._exit_status = ExitStatus(last.pid, last.stat.started)

    def _meet_again(self, shell: Shell | None, tops: list[Member]) -> None:
        """After `fg`, its shell gives its status once more, and its pane its output."""
        line = shell and shell.line
        if (
            shell
            and line
            and not line.is_taken
            and any(one.stat.foreground and one.stat.state != "stopped" for one in tops)
        ):
            line.is_taken = True
            if await_status(shell, line):
                self._line, self._end_file = line, line.end_file
                if self._pane:
                    self._pane.skip()
                    make_file(f"{self._end_file}.screen")
                    self._change(unread_output=None)

    def _copy_screen(self, tree: Tree) -> None:
        """Only a process that has run can have printed."""
        pane, now = self._pane, time.monotonic()
        if not (pane and self._end_file) or now < self._copy_at or tree.changes == self._copied_changes:
            return
        self._copy_at, self._copied_changes = now + sampling_interval(self.job), tree.changes
        try:
            shown, problem = (None, PAGED) if self._purpose.is_paged else (capture(self.job.as_dict()), None)
        except Blind as blind:
            shown, problem, self._copy_at, self._copied_changes = None, str(blind), now + 30, -1
        # Once the line has ended, the pane shows the next, which may be kept out of history.
        if shown and not read_text(self._end_file):
            pane.add(*shown)
        elif problem == PAGED:
            pane.skip()
        if problem != self.job.unread_output:
            self._change(unread_output=problem)

    def _end(self, status: int | None, settings: Settings, interrupted: bool = False) -> None:
        job = self._engine.exited(self.job.id, status, interrupted=interrupted, reading_seconds=1.0)
        self.job = job = job or self.job
        keep_log(self._engine.home, job)
        if job.stderr_file and job.tty and is_end_told(job, settings.notify["ended_after_seconds"]):
            with suppress(OSError), open(os.open(job.tty, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK), "w") as terminal:
                terminal.write(alert("Headway", f"{job.tag} {job.outcome}", self._variables))

    def _change(self, **changes: object) -> None:
        self.job = self._engine.follow_adopted(self.job.id, changes) or self.job

    def _forget_line(self) -> None:
        for suffix in ("", ".screen", ".text") if self._end_file else ():
            with suppress(OSError):
                os.unlink(f"{self._end_file}{suffix}")
        self._end_file = None

"""All the shells that have left a mark, and the jobs that their long command lines have become."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..base.error_log import log_error
from ..base.files import signature
from ..config.settings import Settings
from ..engine.engine import Engine
from ..system import identity
from ..system.current import this_system
from ..system.whereabouts import age
from . import marks
from .by_design import FOR_CLIENTS
from .shell import Line, Shell
from .shell_arming import adopt, note_screen
from .shell_job import ShellJob

SCREEN_SECONDS = 0.3  # a shorter command line costs tmux nothing


@contextmanager
def _guard(name: str) -> Iterator[None]:
    """One shell's or job's error costs no other its watch."""
    try:
        yield
    except Exception as error:
        log_error(error, name)


class Shells:
    def __init__(self, engine: Engine, folder: str) -> None:
        self._engine, self._folder, self._system = engine, folder, this_system()
        self._shells: dict[int, Shell] = {}
        self._jobs: dict[int, ShellJob] = {}
        self._listed: object = None
        self._version: int | None = None
        self._job_pids: set[int] = set()
        self._live: dict[int, int | None] = {}  # by id, the process of each job that was not adopted here
        self._has_looked = False

    def look(self, settings: Settings) -> bool:
        """Returns whether anything is left to follow."""
        self._system.new_pass()
        self._list_marks()
        for pid, shell in [*self._shells.items()]:
            if not shell.look():
                del self._shells[pid]
                self._remove_files(pid)
        lines = [(shell, shell.line) for shell in self._shells.values() if shell.line]
        if lines or self._jobs or not self._has_looked:
            self._read_jobs()
        watched = self._job_pids | self._shells.keys()
        for followed in [*self._jobs.values()]:
            with _guard(followed.job.tag):
                if followed.job.live:
                    followed.step(settings, watched, self._shells.get(followed.job.shell_pid or 0))
        for shell, line in lines:
            with _guard(f"the shell {shell.pid}"):
                if not line.is_taken:
                    self._consider(shell, line, settings, watched - {shell.pid})
        return bool(self._shells or self._jobs)

    def _consider(self, shell: Shell, line: Line, settings: Settings, watched: set[int]) -> None:
        line.tree.refresh(time.monotonic())
        after, resting = settings.shell["after_seconds"], line.purpose.of(line.tree, line.members(), settings, watched)
        if resting not in (None, FOR_CLIENTS):
            line.first_screen = None
            return
        if line.first_screen is None and line.seconds >= min(SCREEN_SECONDS, after):
            note_screen(shell, line)
        if line.seconds >= after:
            job, line.is_taken = adopt(self._engine, settings, shell, line, resting), True
            if job:
                self._jobs[job.id] = ShellJob(self._engine, job, self._system, line)

    def remove_folder(self, *, with_marks: bool) -> None:
        """Without `with_marks`, only if no shell has just left one."""
        with suppress(OSError):
            if with_marks or not any(map(str.isdecimal, os.listdir(self._folder))):
                shutil.rmtree(self._folder)

    def _remove_files(self, pid: int) -> None:
        """Of a shell that has gone. A job that it leaves removes its own."""
        has_a_job = any(followed.job.shell_pid == pid for followed in self._jobs.values())
        for name in os.listdir(self._folder):
            if name == str(pid) or (name.startswith(f"{pid}.") and not has_a_job):
                with suppress(OSError):
                    os.unlink(os.path.join(self._folder, name))

    def _list_marks(self) -> None:
        if (listed := signature(self._folder)) == self._listed:
            return
        self._listed = listed
        marks.name_watcher(self._folder, os.getpid())
        for pid in {int(name) for name in os.listdir(self._folder) if name.isdecimal()} - self._shells.keys():
            path, started = os.path.join(self._folder, str(pid)), identity.start_time(pid)
            with suppress(OSError):
                # A mark that is older than its process is that of an earlier one.
                if started and time.time() - os.path.getmtime(path) <= (age(started) or 0) + 1:
                    self._shells[pid] = Shell(path, pid, started, self._system)
                else:
                    os.unlink(path)

    def _read_jobs(self) -> None:
        """Others end jobs too, and an earlier watcher may have adopted some."""
        store = self._engine.store
        if (version := store.database.data_version()) != self._version or not self._has_looked:
            self._version, self._has_looked = version, True
            self._live = {job_id: self._live_job(job_id) for job_id in store.jobs.live_revisions()}
            self._job_pids = {pid for pid in self._live.values() if pid}
        for job_id, followed in [*self._jobs.items()]:
            if not followed.job.live or not (job_id in self._live or self._is_live(job_id)):
                self._jobs.pop(job_id).close()

    def _is_live(self, job_id: int) -> bool:
        return bool((job := self._engine.store.jobs.by_id(job_id)) and job.live)

    def _live_job(self, job_id: int) -> int | None:
        """The process of a job that another has armed."""
        if job_id in self._live:
            return self._live[job_id]
        if not (job := self._engine.store.jobs.by_id(job_id)) or job.namespace != identity.namespace():
            return None
        if not job.shell_pid:
            return job.pid
        if job_id not in self._jobs and (not job.line or os.path.dirname(job.line["end_file"]) == self._folder):
            shell = self._shells.get(job.shell_pid)
            if job.line and shell and shell.line and shell.line.end_file == job.line["end_file"]:
                shell.line.is_taken = True
            self._jobs[job_id] = ShellJob(self._engine, job, self._system, None)
        return None

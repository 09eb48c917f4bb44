"""What the console can do with a job apart from answering: read its output or stacks, copy its next step, go to it."""

from __future__ import annotations

import asyncio
import os
import re
import shlex
import subprocess
from collections.abc import Sequence

from textual.app import App

from ..core.engine.engine import Engine
from ..core.model import Diagnosis, Job
from ..core.queries.stored import Stored
from ..core.queries.text_views import last_diagnosis, stack_lines
from ..core.queries.whole_output import whole_output, why_no_output
from ..core.sampling.on_request import inspect_job
from ..core.system.whereabouts import tmux_server
from .screens.host import Host
from .screens.reader import ReaderScreen

# A next step ends with its command, if it has one. These characters mean nothing to a shell.
_COMMAND = re.compile(r": ((?:sudo )?(?:kill|headway|jcmd|node|docker|podman|nerdctl|runc|crun) [\w -]+)$", re.ASCII)
NO_STACKS = "It has no stacks. Headway takes those of Python, with the extra `stacks`; `headway doctor` says if it can."
TMUX_SECONDS = 2.0


async def show_output(app: App[None], host: Host, job: Job) -> None:
    def read(engine: Engine) -> tuple[Sequence[str], str]:
        latest = Stored(engine).job(job.id) or job
        return whole_output(engine.home, latest), why_no_output(latest)

    await app.push_screen(ReaderScreen(f"Output · {job.tag}", lambda: host.reads.run(read), is_log=True))


async def show_stacks(app: App[None], host: Host, job: Job) -> None:
    def read(engine: Engine) -> tuple[Sequence[str], str]:
        diagnosis = _diagnosis(engine, job)
        if job.live and not (diagnosis and diagnosis.stacks):
            diagnosis = inspect_job(engine, job).diagnosis
        return [*stack_lines(diagnosis, len(diagnosis.stacks), in_full=True)] if diagnosis else [], NO_STACKS

    title = f"Stacks, innermost first · {job.tag}"
    await app.push_screen(ReaderScreen(title, lambda: host.reads.run(read), is_log=False))


async def copy_step(app: App[None], host: Host, job: Job) -> str:
    diagnosis = await host.acts.run(lambda engine: _diagnosis(engine, job)) if job.live else None
    if not (step := diagnosis and diagnosis.next_step):
        return f"{job.tag} has no suggested step."
    text = found[1] if (found := _COMMAND.search(step)) else step
    app.copy_to_clipboard(text)
    if "TMUX" in os.environ:  # by default, tmux does not pass a program's request on
        await _tmux("set-buffer", "-w", "--", text)
    return f"Copied: {text}"


async def go_to_pane(job: Job) -> str | None:
    """Returns why not, if it did not."""
    if not (job.tmux_pane and job.tmux_server):
        return f"{job.tag} is not in tmux" + (f"; its terminal is {job.tty}." if job.tty else ", and has no terminal.")
    if job.tmux_server != tmux_server(os.environ.get("TMUX", "")):
        socket = shlex.quote(job.tmux_server.rpartition(",")[0])
        return f"It is in another tmux: tmux -S {socket} attach -t {job.tmux_pane}"
    return await _tmux("switch-client", "-t", job.tmux_pane)


def _diagnosis(engine: Engine, job: Job) -> Diagnosis | None:
    return (Stored(engine).look(job.id) if job.live else last_diagnosis(engine, job)).diagnosis


async def _tmux(*words: str) -> str | None:
    """Returns its error."""

    def run() -> str | None:
        try:
            done = subprocess.run(["tmux", *words], stdin=subprocess.DEVNULL, capture_output=True, timeout=TMUX_SECONDS)
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"tmux cannot be run: {error}"
        return f"tmux: {done.stderr.decode(errors='replace').strip()}" if done.returncode else None

    return await asyncio.to_thread(run)

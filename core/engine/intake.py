"""Checks what users hand in, and resolves it against this machine, before the policy sees it."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ..base.digest import digest
from ..errors import HeadwayError, UsageError
from ..model import LARGEST_NUMBER, ArmRequest, Job
from ..system import identity
from ..system.whereabouts import age, whereabouts
from ..text.printable import printable, shorten
from ..text.safe import LONGEST_TEXT, safe

LONGEST_TAG = 128
LONGEST_LABEL = 1000
MOST_PATHS = 10_000
MOST_PATTERNS = 100
SHOWN_COMMAND = 2000
_TAG_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-")


def text(value: str | None, name: str, limit: int = LONGEST_TEXT) -> str | None:
    if value is None:
        return None
    if not isinstance(value, str):
        raise UsageError(f"{name} must be text, not {type(value).__name__}")
    if len(value) > limit:
        raise UsageError(f"{name} has {len(value):,} characters; the limit is {limit:,}")
    return safe(value)


def number(value: float | None, name: str) -> float | None:
    if value is not None and (not isinstance(value, int | float) or not 0 <= value <= LARGEST_NUMBER):
        raise UsageError(f"{name} must be a number from 0 to {LARGEST_NUMBER:g}, not {value!r}")
    return value


def is_tag(tag: str) -> bool:
    return 0 < len(tag) <= LONGEST_TAG and _TAG_CHARACTERS.issuperset(tag)


def command_key(command: Sequence[str]) -> str:
    """Equal for runs of the same command, without keeping its arguments."""
    words = [os.path.basename(command[0]), *command[1:]]
    return digest(b"\0".join(map(os.fsencode, words)))[:32]


def draft_job(request: ArmRequest) -> Job:
    """The job's names, process and sources. Its tag is empty if the user chose none."""
    if request.tag is not None and not is_tag(request.tag):
        raise UsageError(
            f"a tag holds 1 to {LONGEST_TAG} letters, digits, '.', '_' and '-', unlike {shorten(request.tag, 60)!r}"
        )
    if not isinstance(request.generation, int) or not 0 <= request.generation <= LARGEST_NUMBER:
        raise UsageError(f"the generation must be a whole number, 0 or more, not {request.generation!r}")
    _check_patterns(request.fail_on, "--fail-on")
    _check_patterns(request.done_on, "--done-on")
    if request.done_on and (request.command or request.pid):
        raise UsageError("--done-on is for work that has no process here; this job ends when its process exits")
    if request.done_on and not request.logs:
        raise UsageError("--done-on needs the log to search: --log FILE")
    job = Job(tag=request.tag or "", label="", **request.options()).replace(
        boot=identity.boot_id(),
        namespace=identity.namespace(),
        spool=os.urandom(8).hex(),
        watch=paths(request.watch, "--watch"),
        logs=paths(request.logs, "--log"),
        expect=paths(request.expect, "--expect"),
        outputs=[file.path for file in request.output_files],
        output_facts={file.path: file.as_dict() for file in request.output_files},
        fail_on=list(request.fail_on),
        done_on=list(request.done_on),
        stderr_file=list(request.stderr_file),
        sandbox=request.sandboxed and request.sandboxed.as_dict(),
        cgroup=_cgroup(request.cgroup),
        container=_container(request.container),
        kind=text(request.kind, "--kind", LONGEST_LABEL),
        thread=text(request.thread, "--thread", LONGEST_LABEL),
        turn=text(request.turn, "--turn", LONGEST_LABEL),
    )
    for path in job.logs:
        if os.path.exists(path) and not os.path.isfile(path):
            raise UsageError(f"--log {path} is not a regular file; reading a pipe or device would take the job's data")
    if request.command:
        started = request.pid and identity.start_time(request.pid)
        job = _with_command(
            job, request.command, request.sandboxed.runner if request.sandboxed else os.getpid()
        ).replace(pid=request.pid, pid_started=started)
    elif request.pid is not None:
        job = _with_process(job, request.pid, is_whole=request.api != "watch")
    if adoption := request.adoption:
        told = adoption.as_dict()
        job = job.replace(adopted_by=told.pop("by"), shell_pid=job.pid if adoption.line else None, **told)
    found = whereabouts(request.pid or os.getpid()) if request.whereabouts is None else request.whereabouts
    job = job.replace(**{name: safe(value) for name, value in found.items()})
    label = (text(request.label, "the label", LONGEST_LABEL) or "").strip()
    return job.replace(label=label or job.program or job.tag or "job")


def fresh_tag(job: Job, digits: int) -> str:
    """A name from the program or label, and a random suffix."""
    stem = "".join(c if c in _TAG_CHARACTERS else "-" for c in (job.program or job.label).lower()[:20])
    stem = "-".join(filter(None, stem.split("-"))).strip("._") or "job"
    return f"{stem}-{os.urandom(digits).hex()[:digits]}"


def _with_command(job: Job, command: Sequence[str], runner: int) -> Job:
    from ..text.arguments import mask_arguments, shown_command

    return job.replace(
        runner_pid=runner,
        runner_started=identity.start_time(runner),
        program=shorten(safe(os.path.basename(next(mask_arguments(command)))), 100),
        command=shown_command(command, SHOWN_COMMAND),
        command_key=command_key(command),
    )


def _with_process(job: Job, pid: int, *, is_whole: bool) -> Job:
    """`is_whole`: the job is all that the process has done, and not only a block of it."""
    from ..text.arguments import shown_command

    if not isinstance(pid, int) or not 0 < pid < 2**31:
        raise UsageError(f"a PID is a whole number above 0, not {pid!r}")
    started = identity.start_time(pid)
    if started is None:
        raise HeadwayError(f"no process has PID {pid}")
    words = (identity.parent_and_command(pid) or (0, []))[1]
    while words and not words[-1]:
        words.pop()
    return job.replace(
        pid=pid,
        pid_started=started,
        program=printable(identity.name(pid)),
        command=shown_command(words, SHOWN_COMMAND) or None,
        ran_before=(is_whole and age(started)) or 0.0,
    )


def paths(given: Sequence[str], flag: str) -> list[str]:
    if len(given) > MOST_PATHS:
        raise UsageError(f"{flag} is given {len(given):,} times; the limit is {MOST_PATHS:,}")
    if any(not path or "\0" in path for path in given):
        raise UsageError(f"{flag} needs a path")
    return list(dict.fromkeys(os.path.abspath(os.path.expanduser(path)) for path in given))


def _cgroup(path: str | None) -> str | None:
    """It may be a folder, or a group as the kernel names it, which only the watcher's mounts resolve."""
    if path is not None and (not isinstance(path, str) or not path.strip("/") or "\0" in path):
        raise UsageError("--cgroup needs the path of a cgroup other than the root")
    return os.path.abspath(path) if path and os.path.isdir(path) else path


def _container(name: str | None) -> str | None:
    if name is not None and not (isinstance(name, str) and is_tag(name) and name[0].isalnum()):
        raise UsageError(f"--container needs a container's name or id, unlike {shorten(str(name), 60)!r}")
    return name


def _check_patterns(patterns: Sequence[str], flag: str) -> None:
    if len(patterns) > MOST_PATTERNS:
        raise UsageError(f"{flag} is given {len(patterns):,} times; the limit is {MOST_PATTERNS}")
    for pattern in patterns:
        import regex

        try:
            matches_anything = regex.search(pattern, "") and regex.search(pattern, "\0")
        except Exception as error:  # the parser also raises ValueError, OverflowError and others
            raise UsageError(f"{flag} {pattern!r} is not a valid regular expression: {error}") from None
        if matches_anything:
            raise UsageError(f"{flag} {pattern!r} matches every line")

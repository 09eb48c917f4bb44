"""Finds a running container's first process, by asking its engine's own command. Nothing is changed."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from .identity import parent_and_command, start_time
from .interface import T
from .procfs import read_or_empty
from .values import Blind

ENGINES = ("docker", "podman", "nerdctl")
RUNTIMES = ("runc", "crun")
SECONDS = 20.0
NEWEST = 50
# The flags that may stand before `run`, and take a value.
_VALUED_FLAGS = (
    *("-H", "--host", "-c", "--context", "--config", "-l", "--log-level", "--tlscacert", "--tlscert", "--tlskey"),
    *("--root", "--runroot", "--runtime", "--runtime-flag", "--storage-driver", "--storage-opt", "--cgroup-manager"),
    *("--tmpdir", "--events-backend", "--url", "--connection", "--identity"),
    *("-n", "--namespace", "-a", "--address", "--snapshotter", "--data-root"),
)


class Container(NamedTuple):
    name: str
    pid: int


class Inspected(NamedTuple):
    id: str
    pid: int
    name: str
    image: str
    command: list[str]


def by_name(name: str) -> Container:
    for engine in ENGINES:
        for one in _inspect(engine, [name]):
            return Container(name, one.pid)
    for runtime in RUNTIMES:
        if pid := _field(_json(_output(runtime, "state", name)), int, "pid"):
            return Container(name, pid)
    raise Blind(f"no container {name} was found running on this machine")


def started_by(engine: str, words: Sequence[str], since: int) -> Container:
    """That of `ENGINE run WORDS…`, which began at `since`: by its name, or else by its image, command and age."""
    words = [part for word in words for part in (word.split("=", 1) if word.startswith("--name=") else [word])]
    ids = _output(engine, "ps", "--quiet", "--no-trunc").split()[:NEWEST]
    newer = [one for one in _inspect(engine, ids) if (start_time(one.pid) or 0) >= since]
    found = [one for one in newer if ("--name", one.name) in pairwise(words)]
    found = found or [one for one in newer if _is_started_by(one, words)]
    if len(found) != 1:
        raise Blind(f"{'no' if not found else 'more than one'} container was found for {engine}; give it a --name")
    return Container(found[0].name, found[0].pid)


def is_run(command: Sequence[str]) -> bool:
    """Whether an engine's command line is that of `run`, and not `exec … npm run`."""
    words = [word for before, word in pairwise(command) if word[:1] != "-" and before not in _VALUED_FLAGS]
    return words[:1] == ["run"] or words[:2] == ["container", "run"]


def answers(engine: str) -> bool:
    return bool(_output(engine, "ps"))  # it prints at least a heading


def parse_inspected(answer: str) -> list[Inspected]:
    """Those that run. Engines differ in what they leave out, so any other field may be empty."""
    found = (
        Inspected(
            id=_field(one, str, "Id"),
            pid=_field(one, int, "State", "Pid"),
            name=_field(one, str, "Name").lstrip("/"),
            image=_field(one, str, "Config", "Image") or _field(one, str, "Image"),
            command=_field(one, list, "Config", "Cmd"),
        )
        for one in _field(_json(answer), list)
    )
    return [one for one in found if one.id and one.pid > 0]


def _is_started_by(one: Inspected, words: list[str]) -> bool:
    # Podman spells an image's name out in full.
    image = one.image.removesuffix(":latest")
    places = [at for at, word in enumerate(words) if f"/{image}".endswith("/" + word.removesuffix(":latest"))]
    return bool(image) and any(words[at + 1 :] in ([], one.command) for at in places)


def _inspect(engine: str, names: Sequence[str]) -> list[Inspected]:
    found = parse_inspected(_output(engine, "container", "inspect", *names)) if names else []
    return [one for one in found if _runs_here(one.id, one.pid)]


def _json(answer: str) -> object:
    try:
        return json.loads(answer)
    except ValueError:
        return None


def _field(value: object, kind: type[T], *keys: str) -> T:
    """What lies below those keys, or else the empty value of its kind."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, kind) else kind()


def _runs_here(container_id: str, pid: int) -> bool:
    """The PID that a remote engine gives is of another machine. Here, its cgroup or its parent bears the id."""
    parent = (found := parent_and_command(pid)) and parent_and_command(found[0])
    return container_id.encode(errors="replace") in read_or_empty(f"/proc/{pid}/cgroup") or bool(
        parent and container_id in parent[1]
    )


def _output(*argv: str) -> str:
    try:
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "timeout": SECONDS, "cwd": "/"}
        return subprocess.run(argv, **options).stdout.decode(errors="replace").strip()
    except (OSError, subprocess.TimeoutExpired):
        return ""

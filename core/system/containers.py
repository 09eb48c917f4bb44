"""Finds a running container's first process, by asking its engine's own command. Nothing is changed."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from .identity import parent_and_command, start_time
from .procfs import read_or_empty
from .values import Blind

ENGINES = ("docker", "podman", "nerdctl")
RUNTIMES = ("runc", "crun")
SECONDS = 20.0
NEWEST = 50
_VALUED_FLAGS = ("-H", "--host", "-c", "--context", "--config", "-l", "--log-level", "-n", "--namespace", "--root")


class Container(NamedTuple):
    name: str
    pid: int


def by_name(name: str) -> Container:
    for engine in ENGINES:
        for facts in _inspect(engine, [name]):
            return Container(name, facts["State"]["Pid"])
    for runtime in RUNTIMES:
        if (state := json.loads(_output(runtime, "state", name) or "{}")).get("pid"):
            return Container(name, state["pid"])
    raise Blind(f"no container {name} was found running on this machine")


def started_by(engine: str, words: Sequence[str], since: int) -> Container:
    """That of `ENGINE run WORDS…`, which began at `since`: by its name, or else by its image, command and age."""
    words = [part for word in words for part in (word.split("=", 1) if word.startswith("--name=") else [word])]
    ids = _output(engine, "ps", "--quiet", "--no-trunc").split()[:NEWEST]
    newer = [one for one in _inspect(engine, ids) if (start_time(one["State"]["Pid"]) or 0) >= since]
    names = {one["Name"].lstrip("/"): one for one in newer}
    found = [name for name in names if ("--name", name) in pairwise(words)]
    if not found:
        found = [name for name, one in names.items() if _is_started_by(one["Config"], words)]
    if len(found) != 1:
        raise Blind(f"{'no' if not found else 'more than one'} container was found for {engine}; give it a --name")
    return Container(found[0], names[found[0]]["State"]["Pid"])


def is_run(command: Sequence[str]) -> bool:
    """Whether an engine's command line is that of `run`, and not `exec … npm run`."""
    words = [word for before, word in pairwise(command) if word[:1] != "-" and before not in _VALUED_FLAGS]
    return words[:1] == ["run"] or words[:2] == ["container", "run"]


def answers(engine: str) -> bool:
    return bool(_output(engine, "ps"))  # it prints at least a heading


def _is_started_by(config: dict[str, Any], words: list[str]) -> bool:
    # Podman spells an image's name out in full.
    image = config["Image"].removesuffix(":latest")
    places = [at for at, word in enumerate(words) if f"/{image}".endswith("/" + word.removesuffix(":latest"))]
    return any(words[at + 1 :] in ([], config.get("Cmd")) for at in places)


def _inspect(engine: str, names: Sequence[str]) -> list[dict[str, Any]]:
    found = json.loads(_output(engine, "container", "inspect", *names) or "[]") if names else []
    return [one for one in found if _runs_here(one["Id"], one["State"]["Pid"])]


def _runs_here(container_id: str, pid: int) -> bool:
    """The PID that a remote engine gives is of another machine. Here, its cgroup or its parent bears the id."""
    parent = (found := parent_and_command(pid)) and parent_and_command(found[0])
    return container_id.encode() in read_or_empty(f"/proc/{pid}/cgroup") or bool(parent and container_id in parent[1])


def _output(*argv: str) -> str:
    try:
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "timeout": SECONDS, "cwd": "/"}
        return subprocess.run(argv, **options).stdout.decode(errors="replace").strip()
    except (OSError, subprocess.TimeoutExpired):
        return ""

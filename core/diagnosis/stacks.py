"""From dumps of Python threads to where a job stands in its own code."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..model import Diagnosis
from ..text.frames import is_library_file, is_own_file, place_of
from ..text.safe import safe
from .findings import Rank, WaitFinding

MOST_STACKS, MOST_FRAMES, MOST_PLACES = 16, 40, 3
Dumps = Mapping[int, Sequence[Mapping[str, Any]]]  # by process; see `py_spy.ThreadDump`
Frame = tuple[str, str, int]


def with_stacks(diagnosis: Diagnosis, dumps: Dumps, line: Sequence[int]) -> Diagnosis:
    """`line` is the waiting process and its ancestors: one that is not Python is placed by who started it."""
    pid = next((pid for pid in line if dumps.get(pid)), None)
    threads = sorted(dumps.get(pid or 0, ()), key=lambda one: _distance(one, diagnosis))
    placed = [*filter(_has_own_frame, threads)] or threads
    places = [*dict.fromkeys(filter(None, map(_place, placed)))]
    where = "; ".join(places[: MOST_PLACES if diagnosis.cause == "threads" else 1])
    if threads and diagnosis.cause == "idle" and _runs_asyncio(threads[0]):
        step = (
            "Every asyncio task awaits a queue, event, lock or future that no other task will complete. Look for a "
            "missing release() or task_done(), or a task that has died. From Python 3.14, this lists the tasks: "
        )
        diagnosis = diagnosis.replace(next_step=f"{step}python -m asyncio pstree {pid}")
    return diagnosis.replace(where=safe(where) or None, stacks=_folded(dumps, pid))


def without_housekeeping(found: WaitFinding, dumps: Dumps) -> WaitFinding:
    """A library's own thread, such as tqdm's monitor, sleeps and wakes however stuck the program is."""
    wakers = [one for one in dumps.get(found.pid, ()) if one["id"] in found.wakers]
    has_own = any(map(_has_own_frame, dumps.get(found.pid, ())))
    if not wakers or not has_own or any(map(_has_own_frame, wakers)):
        return found
    what = "waits for a lock or condition, with no timeout; only a library's background thread still wakes"
    return WaitFinding(Rank.DEADLOCK, "threads", found.pid, found.who, what, thread=found.pid)


def _has_own_frame(thread: Mapping[str, Any]) -> bool:
    return any(is_own_file(file) for _, file, _ in thread["frames"])


def _distance(thread: Mapping[str, Any], diagnosis: Diagnosis) -> tuple[bool, ...]:
    """A library's threads come last, and before them those that only wait for others."""
    files = [file for _, file, _ in thread["frames"]]
    inner = [name for name, file, _ in thread["frames"][:3] if file.endswith("/threading.py")]
    joins = any(name.endswith(("join", "_shutdown")) for name in inner)
    return (
        not _has_own_frame(thread),
        joins,
        thread["id"] != diagnosis.thread and not any(file.endswith("/subprocess.py") for file in files),
    )


def _place(thread: Mapping[str, Any]) -> str | None:
    """The innermost frame of the user's own, with the test that it is in; failing that, of a library."""
    frames: list[Frame] = thread["frames"]
    own = [frame for frame in frames if is_own_file(frame[1])]
    if not (own := own or [frame for frame in frames if is_library_file(frame[1])][:1]):
        return None
    tests = [frame for frame in own if frame[0].rpartition(".")[2].startswith("test")]
    return ", in ".join(dict.fromkeys(place_of(*frame) for frame in (own[0], *tests[-1:])))


def _runs_asyncio(thread: Mapping[str, Any]) -> bool:
    return any(file.endswith("asyncio/base_events.py") for _, file, _ in thread["frames"][:2])


def _folded(dumps: Dumps, first: int | None) -> list[dict[str, Any]]:
    """Like stacks stand once, with how many threads and which processes have them."""
    folded: dict[object, dict[str, Any]] = {}
    for pid in sorted(dumps, key=lambda pid: pid != first):
        for thread in dumps[pid]:
            frames = tuple(map(tuple, thread["frames"][:MOST_FRAMES]))
            if frames not in folded:  # masked once, however many workers have it
                named = [{"function": safe(name), "file": safe(file), "line": line} for name, file, line in frames]
                name = safe(thread["name"] or str(thread["id"] or "?"))
                folded[frames] = {"pid": pid, "thread": name, "count": 0, "pids": [], "frames": named}
            stack = folded[frames]
            stack["count"] += 1
            stack["pids"] += [] if pid in stack["pids"] else [pid]
    return [*folded.values()][:MOST_STACKS]

"""From dumps of Python threads to where a job stands in its own code."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from ..model import Diagnosis
from ..system.values import TASK, Frame
from ..text.frames import is_library_file, is_own_file, place_of
from ..text.safe import safe
from .findings import Rank, WaitFinding

MOST_STACKS, MOST_FRAMES, MOST_PLACES = 16, 40, 3
ALL_TASKS_WAIT = (
    "Every asyncio task awaits something that no other task will complete. "
    "Look for a missing release(), set() or task_done(), or a task that has died."
)
Dumps = Mapping[int, Sequence[Mapping[str, Any]]]  # by process; see `py_spy.ThreadDump`


def with_stacks(diagnosis: Diagnosis, dumps: Dumps, line: Sequence[int]) -> Diagnosis:
    """`line` is the waiting process and its ancestors: one that is not Python is placed by who started it."""
    pid = next((pid for pid in line if dumps.get(pid)), None)
    threads = sorted(_threads(dumps, pid), key=lambda one: _distance(one, diagnosis))
    placed = [*filter(_has_own_frame, threads)] or threads
    places = [*dict.fromkeys(filter(None, map(_place, placed)))][: MOST_PLACES if diagnosis.cause == "threads" else 1]
    if placed and _is_in_idle_loop(placed[0]):
        others = [one for one in placed if _has_own_frame(one) and not _is_in_idle_loop(one) and not _joins(one)]
        tasks = sorted((one for one in dumps[pid or 0] if one["name"] == TASK), key=_task_distance)
        places = [*dict.fromkeys(filter(None, (*map(_place, others), *map(_awaiting, tasks))))][:MOST_PLACES] or places
        if diagnosis.cause == "idle" and not others and diagnosis.pid in (pid, None):
            diagnosis = diagnosis.replace(next_step=ALL_TASKS_WAIT)
    return diagnosis.replace(where=safe("; ".join(places)) or None, stacks=_folded(dumps, pid))


def without_housekeeping(found: WaitFinding, dumps: Dumps) -> WaitFinding:
    """A library's own thread, such as tqdm's monitor or an allocator's, wakes however stuck the program is."""
    threads = _threads(dumps, found.pid)
    wakers = [one for one in threads if one["id"] in found.wakers or one["id"] is None]
    # A thread that is only joined may run a library's function, and still be the program's own.
    is_stuck = any(_has_own_frame(one) and not _joins(one) for one in threads)
    if not is_stuck or any(_has_own_frame(one) or _runs_a_submitted_call(one) for one in wakers):
        return found
    what = "waits for a lock or condition, with no timeout; only a library's background thread still wakes"
    return WaitFinding(Rank.DEADLOCK, "threads", found.pid, found.who, what, thread=found.pid)


def _threads(dumps: Dumps, pid: int | None) -> list[Mapping[str, Any]]:
    return [one for one in dumps.get(pid or 0, ()) if one["name"] != TASK]


def _runs_a_submitted_call(thread: Mapping[str, Any]) -> bool:
    return any(file.endswith("futures/thread.py") and name.endswith("run") for name, file, _ in thread["frames"])


def _has_own_frame(thread: Mapping[str, Any]) -> bool:
    return any(is_own_file(file) for _, file, _ in thread["frames"])


def _joins(thread: Mapping[str, Any]) -> bool:
    """Whether it waits for another thread to finish."""
    inner = [name for name, file, _ in thread["frames"][:3] if file.endswith("/threading.py")]
    return any(name.endswith(("join", "_shutdown")) for name in inner)


def _distance(thread: Mapping[str, Any], diagnosis: Diagnosis) -> tuple[bool, ...]:
    """Those that only wait for others come last."""
    runs_a_command = any(file.endswith("/subprocess.py") for _, file, _ in thread["frames"])
    return _joins(thread), thread["id"] != diagnosis.thread and not runs_a_command


def _place(thread: Mapping[str, Any]) -> str | None:
    """The innermost frame of the user's own, with the test that it is in; failing that, of a library."""
    frames: list[Frame] = thread["frames"]
    own = [frame for frame in frames if is_own_file(frame[1])]
    if not (own := own or [frame for frame in frames if is_library_file(frame[1])][:1]):
        return None
    tests = [frame for frame in own if frame[0].rpartition(".")[2].startswith("test")]
    return ", in ".join(dict.fromkeys(place_of(*frame) for frame in (own[0], *tests[-1:])))


def _is_in_idle_loop(thread: Mapping[str, Any]) -> bool:
    """In the selector, or in a loop that is not written in Python."""
    inner = [file for _, file, _ in thread["frames"][:2]]
    is_polling = len(inner) == 2 and inner[0].endswith("/selectors.py") and inner[1].endswith("asyncio/base_events.py")
    return is_polling or any(file.endswith("asyncio/runners.py") for file in inner[:1])


def _task_distance(task: Mapping[str, Any]) -> tuple[bool, bool, int]:
    """One that only sleeps, or waits for other tasks, says least; and one that differs from the rest, most."""
    _, file, _ = task["frames"][0]
    return not _has_own_frame(task), file.endswith(("asyncio/tasks.py", "asyncio/taskgroups.py")), task["count"]


def _awaiting(task: Mapping[str, Any]) -> str | None:
    if not (place := _place(task)):
        return None
    inner = [name for name, _, _ in takewhile(lambda frame: not is_own_file(frame[1]), task["frames"])]
    public = [name for name in inner if not name.startswith("_")] or inner
    return f"{place} awaits {public[-1]}" if public and _has_own_frame(task) else place


def _folded(dumps: Dumps, first: int | None) -> list[dict[str, Any]]:
    """Like stacks stand once, with how many threads and which processes have them."""
    folded: dict[object, dict[str, Any]] = {}
    for pid in sorted(dumps, key=lambda pid: pid != first):
        for thread in dumps[pid]:
            frames = tuple(map(tuple, thread["frames"][:MOST_FRAMES]))
            if frames not in folded:  # masked once, however many workers have it
                named = [{"function": safe(name), "file": safe(file), "line": line} for name, file, line in frames]
                name = safe(
                    thread["name"] or ("MainThread" if thread["id"] == pid else f"thread {thread['id'] or '?'}")
                )
                folded[frames] = {"pid": pid, "thread": name, "count": 0, "pids": [], "frames": named}
            stack = folded[frames]
            stack["count"] += thread.get("count", 1)
            stack["pids"] += [] if pid in stack["pids"] else [pid]
    return [*folded.values()][:MOST_STACKS]

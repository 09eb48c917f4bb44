"""One call of a command: its arguments, its engine and its output."""

from __future__ import annotations

import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from ..core.config.home import Home, locate
from ..core.errors import HeadwayError, UsageError
from ..core.text.printable import printable

if TYPE_CHECKING:
    from ..core.engine.engine import Engine
    from ..core.model import Job
    from ..core.policy.decision import Decision
    from ..core.queries.stored import Stored

T = TypeVar("T")
PART_ROWS, PARTS_A_WORKER, MOST_WORKERS = 1000, 5, 8


class Call:
    def __init__(self, args: Namespace) -> None:
        self.args = args
        self.json: bool = getattr(args, "json", False)
        self.warns = True  # on stderr, as it closes without an error, if jobs are not watched
        self._home: Home | None = None
        self._engine: Engine | None = None

    @property
    def home(self) -> Home:
        if self._home is None:
            self._home = locate(getattr(self.args, "home", None))
        return self._home

    @property
    def engine(self) -> Engine:
        """Opened on first use, which also starts the watcher if live jobs have none."""
        if self._engine is None:
            from ..core.wiring import open_for_command

            self._engine = open_for_command(self.home, "cli")
            self._engine.announce_work()
        return self._engine

    @property
    def stored(self) -> Stored:
        from ..core.queries.stored import Stored

        return Stored(self.engine)

    def close(self) -> None:
        if engine := self._engine:
            from ..core.queries.status import watcher_warning

            self._engine = None
            try:
                if self.warns and sys.exception() is None and (warning := watcher_warning(engine)):
                    complain(f"warning: {warning}")
            finally:
                engine.close()

    def in_parts(self, keys: Sequence[int], work: Callable[[Stored, Sequence[int]], T]) -> Iterator[T]:
        """What `work` makes of each slice of the rows' keys, in order. Many are shared out among the cores."""
        parts = [keys[at : at + PART_ROWS] for at in range(0, len(keys), PART_ROWS)]
        if (workers := min(len(parts) // PARTS_A_WORKER, usable_cores(), MOST_WORKERS)) > 1:
            from .workers import forked_map

            self.close()
            self.warns = False
            with suppress(OSError):  # as at a limit of processes
                return forked_map(lambda part: work(self.stored, part), parts, workers)
        return (work(self.stored, part) for part in parts)

    def subject(self) -> Job:
        """The job that a command which only reads is about."""
        from ..core.queries.finding import find_job

        return find_job(self.engine, self.args.tag)

    def own_tag(self) -> str:
        """The TAG argument, or that of the job that this command runs in."""
        if tag := self.args.tag or os.environ.get("HEADWAY_TAG"):
            return tag
        raise UsageError("give a TAG; outside `headway run` there is no HEADWAY_TAG to use")

    def answer(self, data: Callable[[], object], lines: Callable[[], Iterable[str]]) -> int:
        """Print the JSON or the text. Only the one that is wanted is computed."""
        if self.json:
            print_json(data())
        else:
            print_lines(lines())
        return 0

    def reply(self, decision: Decision) -> int:
        def data() -> object:
            from ..core.queries.json_views import decision_view

            return decision_view(decision, self.engine.clock())

        return self.answer(data, lambda: [decision.reply])


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def print_json(data: object) -> None:
    sys.stdout.write(json.dumps(data) + "\n")


def json_items(items: Iterable[object]) -> str:
    """For `print_json_array`."""
    return json.dumps([*items], check_circular=False)[1:-1]


def print_json_array(batches: Iterable[str]) -> int:
    """Written as they come, since a list of stored things has no bound."""
    sys.stdout.write("[")
    for number, batch in enumerate(filter(None, batches)):
        sys.stdout.write(", " * bool(number) + batch)
    sys.stdout.write("]\n")
    return 0


def print_lines(lines: Iterable[str]) -> None:
    sys.stdout.writelines(printable(line) + "\n" for line in lines)


def complain(message: object, tag: str = "") -> None:
    command = message.command if isinstance(message, HeadwayError) else None
    words = f"{tag}: {message}" if tag not in str(message) else str(message)
    sys.stderr.write(f"headway: {printable(f'{words}. Try: {command}' if command else words)}\n")

"""`map` on several cores, for the commands that read a whole store.

Each forked worker takes every nth part and pickles its results to a pipe. They are read in turn, so the order stays,
and no worker gets far ahead of a slow reader. A `multiprocessing` pool would keep all results in memory.
"""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import cycle, islice
from typing import Any, BinaryIO, NoReturn, TypeVar

from ..core.errors import HeadwayError

Part = TypeVar("Part")
Result = TypeVar("Result")


def forked_map(work: Callable[[Part], Result], parts: Sequence[Part], workers: int) -> Iterator[Result]:
    """No SQLite connection may be open, since none survives a fork. Raises OSError at once if it cannot fork."""
    with ExitStack() as stack:
        pipes: list[BinaryIO] = []
        pids: list[int] = []
        stack.callback(_reap, pids)  # last, since a worker ends once its pipe is closed
        for number in range(workers):
            reading, writing = os.pipe()
            pipes.append(stack.enter_context(open(reading, "rb")))
            with open(writing, "wb") as pipe:
                if not (pid := os.fork()):
                    _serve(work, parts[number::workers], pipe, pipes)
            pids.append(pid)
        return _results(islice(cycle(pipes), len(parts)), stack.pop_all())


def _results(pipes: Iterable[BinaryIO], closing: ExitStack) -> Iterator[Any]:
    with closing:
        for pipe in pipes:
            try:
                result = pickle.load(pipe)
            except (EOFError, pickle.UnpicklingError):
                raise HeadwayError("a process that read a part of the store was killed") from None
            if isinstance(result, Exception):
                raise result
            yield result


def _serve(work: Callable[[Part], object], parts: Sequence[Part], pipe: BinaryIO, readers: list[BinaryIO]) -> NoReturn:
    try:
        for reader in readers:
            reader.close()  # so that a worker ends with the command
        for part in parts:
            try:
                result = work(part)
            except Exception as error:
                result = error
            pickle.dump(result, pipe)
            pipe.flush()
    finally:
        os._exit(0)


def _reap(pids: Sequence[int]) -> None:
    for pid in pids:
        with suppress(ChildProcessError):  # SIGCHLD may be ignored
            os.waitpid(pid, 0)

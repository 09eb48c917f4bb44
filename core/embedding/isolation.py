"""Runs Headway's work inside a user's program where no signal handler can interrupt it and no fork can split it.

Python runs handlers on the main thread, between any two steps. There, a handler's exception would pass for Headway's
own, or be caught by an `except OSError` on the way, and a handler that calls Headway would wait for a lock that the
interrupted call holds. So the main thread only waits, and a thread that lasts for the one call does the work.
"""

from __future__ import annotations

import _imp
import _thread
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from ..config.home import Home
from ..engine.engine import Engine
from ..errors import HeadwayError, StoreError
from ..store.database import BUSY_SECONDS
from ..system.own_process import has_thread
from ..wiring import open_engine

T = TypeVar("T")

# A child that inherits an open SQLite connection can lose commits, so a fork waits until there is none.
_connected: Any = threading.RLock()
os.register_at_fork(before=_connected.acquire, after_in_parent=_connected.release, after_in_child=_connected.release)


def attempt(work: Callable[[], T]) -> T | Exception:
    """The work's result or its error. Whatever this raises is the program's own, and the work may go on behind it."""
    if threading.get_ident() != threading.main_thread().ident or sys.is_finalizing():
        return _caught(work, Exception)
    # Another thread would wait for ever for a lock that the code under a handler holds.
    if _connected._is_owned() or _holds_import_lock():
        return _caught(work, HeadwayError)
    results: list[Any] = []
    done, pid = _thread.allocate_lock(), os.getpid()

    def serve() -> None:
        try:
            results.extend((_caught(work, BaseException), _thread.get_native_id()))
        finally:
            done.release()

    done.acquire()
    try:
        # Not `threading.Thread`, whose start takes locks that the code under a handler may hold.
        _thread.start_new_thread(serve, ())
    except RuntimeError as error:
        if error.__traceback__ and error.__traceback__.tb_next:
            raise  # from a handler
        return _caught(work, HeadwayError)  # no thread is to be had: a limit, or the program's exit
    while not done.acquire(timeout=0.1):
        if os.getpid() != pid:
            return HeadwayError("the process forked during this call, which goes on in the parent")
    _await_exit(results[1])
    if isinstance(result := results[0], BaseException) and not isinstance(result, Exception):
        raise result
    return result


@contextmanager
def connect(home: Home, busy_seconds: float = BUSY_SECONDS) -> Iterator[Engine]:
    if _connected._is_owned():
        busy_seconds = 0.0  # a finalizer has interrupted this very thread, which may hold the store's lock
    if not _connected.acquire(timeout=busy_seconds):
        raise StoreError(f"another thread still waits for the store {home.store}", passing=True)
    try:
        engine = open_engine(home, "python", busy_seconds=busy_seconds)
        try:
            yield engine
        finally:
            engine.close()
    finally:
        _connected.release()


def _caught(work: Callable[[], T], own: type[BaseException]) -> Any:
    try:
        return work()
    except own as error:
        return error


def _holds_import_lock() -> bool:
    """Python does not say which thread holds it, but another one lets go in a moment."""
    for _ in range(200):
        if not _imp.lock_held():
            return False
        time.sleep(0.001)
    return True


def _await_exit(thread: int) -> None:
    """So that the program has the threads that it had before, which `fork` and `unshare` care about."""
    for _ in range(200):
        # Green threads share one id.
        if thread == _thread.get_native_id() or not has_thread(thread):
            return
        time.sleep(0.0001)

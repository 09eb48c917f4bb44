"""The detached watcher, as `launcher.start` starts it: HOME SETTINGS_FOLDER PLACE, with the lock as descriptor 3."""

import fcntl
import gc
import logging
import os
import sys
from logging.handlers import RotatingFileHandler
from typing import Any

from ..base.error_log import log, log_error
from ..config.home import Home, open_private
from ..config.place import name_of
from ..engine.engine import Engine
from ..launcher.lock import claim
from ..system import detach
from ..system.detach import HANDED_FD
from ..wiring import open_engine
from .daemon import BUSY_SECONDS, Daemon
from .legacy import start_for_old_release
from .upgrade import TRIAL_FLAG, load_code

LOG_BYTES = 256 << 10


class _Log(RotatingFileHandler):
    def _open(self) -> Any:
        return open(self.baseFilename, "a", encoding="utf-8", errors="replace", opener=open_private)


def main(path: str, settings_folder: str, here: str | None = None) -> None:
    home = Home(path=path, settings_folder=settings_folder)
    os.umask(0o077)
    os.set_inheritable(HANDED_FD, False)
    handler = _Log(home.watcher_log, maxBytes=LOG_BYTES, backupCount=1, delay=True)
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(message)s")
    if not os.path.exists(home.store):
        return None  # opening it would bring a deleted home back
    if here is None:
        return start_for_old_release(home)
    engine = _prepare(home)
    daemon = Daemon(engine, here, resident=False)
    while True:
        ending = daemon.run(HANDED_FD)
        if ending == "upgraded":
            _become_successor(home, here)
            continue
        fcntl.flock(HANDED_FD, fcntl.LOCK_UN)
        if ending in ("gone", "newer"):
            return None
        # A job that was armed a moment ago saw the lock held, and so started no watcher.
        if not daemon.has_work() or (lock := claim(home, name_of(here))) is None:
            return engine.close()
        os.dup2(lock, HANDED_FD, inheritable=False)
        os.close(lock)


def trial(path: str, settings_folder: str) -> None:
    """Do all that a watcher does before its first round. An older watcher asks for this; keep its command line."""
    home = Home(path=path, settings_folder=settings_folder)
    os.stat(home.store)
    engine = _prepare(home)
    Daemon(engine, None, resident=False)
    engine.close()


def _prepare(home: Home) -> Engine:
    load_code()
    gc.freeze()  # so that no collection walks its code again
    return open_engine(home, "watcher", starts_watcher=False, busy_seconds=BUSY_SECONDS)


def _become_successor(home: Home, here: str) -> None:
    """Run the new code in this process, so that the lock is never free. Returns only if that cannot be done."""
    try:
        argv = detach.command("watcher", [home.path, home.settings_folder, here])
        os.set_inheritable(HANDED_FD, True)
        os.execve(argv[0], argv, detach.environment())
    except OSError as error:
        os.set_inheritable(HANDED_FD, False)
        log_error(error, "starting the new install")


if __name__ == "__main__":
    if sys.argv[1] == TRIAL_FLAG:
        sys.exit(trial(*sys.argv[2:]))
    try:
        main(*sys.argv[1:])
    except Exception:
        log.exception("the watcher failed")
    # A sampler thread may hang on a dead mount, and a connection to a replaced store must not clean up after itself.
    os._exit(0)

"""The detached watcher, as `launch.ensure_watcher` starts it: HOME SETTINGS_FOLDER, with the lock as descriptor 3."""

import logging
import os
import signal
import sys
from logging.handlers import RotatingFileHandler

from ..detach import HANDED_FD
from ..engine import Engine
from ..home import Home
from .daemon import BUSY_SECONDS, Daemon, log
from .launch import ensure_watcher

LOG_BYTES = 256 << 10


def main() -> None:
    home = Home(path=sys.argv[1], settings_folder=sys.argv[2])
    os.umask(0o077)
    os.set_inheritable(HANDED_FD, False)
    # Whatever its starter ignored would stay ignored here.
    for number in (signal.SIGTERM, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    handler = RotatingFileHandler(home.watcher_log, maxBytes=LOG_BYTES, backupCount=1, delay=True)
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(message)s")
    if not os.path.exists(home.store):
        return  # opening it would bring a deleted home back
    engine = Engine(home, "watcher", busy_seconds=BUSY_SECONDS)
    daemon = Daemon(engine, HANDED_FD, resident=False)
    ending = daemon.run()
    if ending in ("idle", "upgraded"):
        os.close(HANDED_FD)
        # A job that was armed a moment ago saw the lock held, and so started no watcher.
        if ending == "upgraded" or daemon.has_work():
            ensure_watcher(home)
        engine.close()


if __name__ == "__main__":
    try:
        main()
    except Exception:
        log.exception("the watcher failed")
    # A sampler thread may hang on a dead mount, and a connection to a replaced store must not clean up after itself.
    os._exit(0)

"""`headway watch`"""

from __future__ import annotations

import logging
import os
import signal
import sys
from argparse import ArgumentParser

from ...core.errors import HeadwayError
from ...core.launcher.start import take_over
from ...core.watcher.daemon import BUSY_SECONDS, Daemon
from ...core.watcher.upgrade import load_code
from ...core.wiring import open_engine
from ..call import Call


def configure(parser: ArgumentParser) -> None:
    parser.description = (
        f"{parser.description}\nIt takes over from one that was started on demand, and stays when idle."
    )


def execute(call: Call) -> int:

    load_code()
    engine = open_engine(call.home, "watcher", starts_watcher=False, busy_seconds=BUSY_SECONDS)
    lock = take_over(call.home)
    logging.basicConfig(format="headway: %(message)s")
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    call.answer(lambda: {"home": call.home.path, "watcher_pid": os.getpid()}, lambda: [f"watching {call.home.path}"])
    sys.stdout.flush()
    ending = Daemon(engine, None, resident=True).run(lock)
    if ending in ("upgraded", "unlocked"):
        os.execv(sys.executable, sys.orig_argv)
    if ending == "newer":
        engine.check_store()
    raise HeadwayError(f"the home {call.home.path} is gone")

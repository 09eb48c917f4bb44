"""`headway mcp`"""

from __future__ import annotations

import os
import signal
import time
from argparse import ArgumentParser
from contextlib import suppress
from threading import Thread

from ...core.config.home import Home
from ...core.errors import HeadwayError
from ...core.launcher.start import ensure_watcher
from ...core.sandbox.calls import keep_watcher
from ...core.wiring import open_engine
from ..call import Call

CHECK_SECONDS = 1.0  # less than a `run` in a sandbox waits to have its end recorded


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--confined", action="store_true", help="take no path or process, which a sandbox may hide")


def execute(call: Call) -> int:
    try:
        from ..mcp_server import build_server
    except ImportError as error:
        if (error.name or "").partition(".")[0] not in ("mcp", "pydantic"):
            raise
        raise HeadwayError("the MCP server needs the MCP SDK, version 2: pip install 'headway[mcp]'") from None
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # the SDK cannot be interrupted while it reads its input
    Thread(target=_keep_watcher_up, args=(call.home,), daemon=True).start()
    build_server(call.home, confined=call.args.confined).run()
    return 0


def _keep_watcher_up(home: Home) -> None:
    """The server runs outside its client's sandbox, where the agent's commands can start none."""
    with suppress(HeadwayError, OSError):  # each tool says what is wrong with the home
        open_engine(home, "mcp").close()
        keep_watcher(home)
        while os.path.exists(home.store):
            ensure_watcher(home)
            time.sleep(CHECK_SECONDS)

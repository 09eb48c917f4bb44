"""`headway hook`

A client waits for its hook, and reads what it prints as instructions. So this prints nothing on stdout, and gives up
on a stdin that stays open or a store that stays locked.
"""

from __future__ import annotations

import json
import os
import select
import time
from argparse import ArgumentParser
from typing import Any

from ...core.agents import clients
from ...core.agents.hooks import receive_hook
from ...core.errors import UsageError
from ..call import Call

PATIENCE_SECONDS = 1.0
LARGEST_BYTES = 32 << 20


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("client", metavar="CLIENT", help=", ".join(clients.NAMES))
    parser.add_argument(
        "event", nargs="?", metavar="JSON", help="the event, for a client that passes it so (default: stdin)"
    )


def execute(call: Call) -> int:
    data = _read_input() if call.args.event is None else os.fsencode(call.args.event)
    receive_hook(call.home, clients.chosen(call.args.client), _parse(data), PATIENCE_SECONDS)
    return 0


def _read_input() -> bytes:
    """Input past the limit is read and dropped, or the client's write would fail."""
    data, deadline = bytearray(), time.monotonic() + PATIENCE_SECONDS
    while (left := deadline - time.monotonic()) > 0 and select.select([0], [], [], left)[0]:
        if not (chunk := os.read(0, 1 << 20)):
            break
        if len(data) <= LARGEST_BYTES:
            data += chunk
    if len(data) > LARGEST_BYTES:
        raise UsageError(f"the hook's input is over {LARGEST_BYTES >> 20} MiB and was ignored")
    return bytes(data)


def _parse(data: bytes) -> dict[str, Any]:
    try:
        payload = json.loads(data)
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise UsageError("a hook takes one JSON object on stdin")
    return payload

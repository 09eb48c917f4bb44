"""`headway mcp`"""

from __future__ import annotations

from argparse import ArgumentParser

from ...core.errors import HeadwayError
from ..call import Call


def configure(parser: ArgumentParser) -> None:
    """It takes no arguments."""


def execute(call: Call) -> int:
    try:
        from ..mcp_server import build_server
    except ImportError as error:
        if (error.name or "").partition(".")[0] not in ("mcp", "pydantic"):
            raise
        raise HeadwayError("the MCP server needs the MCP SDK, version 2: pip install 'headway[mcp]'") from None
    build_server(call.home).run()
    return 0

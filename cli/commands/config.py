"""`headway config`"""

from __future__ import annotations

from ...core import settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser

    from ..call import Call


def configure(parser: ArgumentParser) -> None:
    """It takes no arguments."""


def execute(call: Call) -> int:
    import tomli_w

    tables = settings.load(call.home).as_dict()
    return call.answer(
        lambda: tables, lambda: [f"# Set these in {call.home.config}", *tomli_w.dumps(tables).split("\n")[:-1]]
    )

"""`headway doctor`"""

from __future__ import annotations

from argparse import ArgumentParser
from collections.abc import Iterator

from ...core.queries.doctor import examine
from ..call import Call


def configure(parser: ArgumentParser) -> None:
    """It takes no arguments."""


def execute(call: Call) -> int:
    checks, call.warns = examine(lambda: call.engine), False
    can_watch = all(check.status != "failed" for check in checks)

    def lines() -> Iterator[str]:
        for check in checks:
            yield f"{check.status:8} {check.name:11} {check.finding}"
            if check.remedy:
                yield f"{'':20} → {check.remedy}"

    call.answer(lambda: {"can_watch": can_watch, "checks": [check.as_dict() for check in checks]}, lines)
    return 0 if can_watch else 1

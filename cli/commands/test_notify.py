"""`headway test-notify`"""

from __future__ import annotations

import sys
from argparse import ArgumentParser

from ...core.config import settings
from ...core.notify.message import Notice, trial_notice
from ...core.notify.terminal import alert
from ...core.notify.test_notice import Trial, try_channels
from ..call import Call


def configure(parser: ArgumentParser) -> None:
    parser.description = f"{parser.description} Exits 1 if one fails."


def execute(call: Call) -> int:
    notify, notice = settings.load(call.home).notify, trial_notice(call.engine.clock().wall)
    trials = [_try_terminal(notice)] if notify["terminal"] else []
    trials += try_channels(call.engine, notify, notice)
    lines = [": ".join(filter(None, (trial.channel, trial.result, trial.reason))) for trial in trials]
    if all(trial.result == "skipped" for trial in trials):
        lines.append(f"No notice went out. Set urls or command under [notify] in {call.home.config}")
    failed = any(trial.result == "failed" for trial in trials)
    call.answer(lambda: {"ok": not failed, "channels": [trial.as_dict() for trial in trials]}, lambda: lines)
    return int(failed)


def _try_terminal(notice: Notice) -> Trial:
    if not (sys.stderr and sys.stderr.isatty()):
        return Trial(channel="terminal", result="skipped", reason="stderr is not a terminal")
    print(alert(notice["title"], notice["body"]), end="", file=sys.stderr, flush=True)
    return Trial(channel="terminal", result="sent")

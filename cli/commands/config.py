"""`headway config`

Its output gets pasted into bug reports, and a notifier's token may have any shape and stand anywhere. So of a URL only
the scheme is shown, and of a command only the program.
"""

from __future__ import annotations

import re
from argparse import ArgumentParser

import tomli_w

from ...core.config import settings
from ...core.text.secrets import MASK, mask_secrets
from ..call import Call


def configure(parser: ArgumentParser) -> None:
    """It takes no arguments."""


def execute(call: Call) -> int:
    tables = settings.load(call.home).as_dict()
    notify = tables["notify"]
    tables["notify"] = {**notify, "urls": [*map(_scheme, notify["urls"])], "command": _program(notify["command"])}
    return call.answer(
        lambda: tables, lambda: [f"# Set these in {call.home.config}", *tomli_w.dumps(tables).split("\n")[:-1]]
    )


def _scheme(url: str) -> str:
    return (found[0] if (found := re.match(r"[A-Za-z][A-Za-z\d+]{0,19}://", url)) else "") + MASK


def _program(command: str | list[str]) -> str | list[str]:
    words = command.split() if isinstance(command, str) else command
    shown = [mask_secrets(word) if re.fullmatch(r"[\w./~+-]+", word) else MASK for word in words[:1]]
    if words[1:] and shown != [MASK]:
        shown.append(MASK)
    return " ".join(shown) if isinstance(command, str) else shown

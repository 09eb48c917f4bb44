"""The one cleaner that users' text passes before it is stored or shown."""

import re

# CSI; OSC, DCS and their kin up to a terminator; any other escape. No branch can cross the next ESC, so it is linear.
ESCAPE = r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|[\]PX^_][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[ -/]*+[0-~])"
_BREAKS = r"[\t\n\r\x0b\x0c\u2028\u2029]+"
_UNPRINTABLE = r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: str) -> str:
    """One line that no terminal will act on."""
    if text.isprintable():
        return text
    return re.sub(_UNPRINTABLE, "\ufffd", re.sub(_BREAKS, " ", re.sub(ESCAPE, "", text)))


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"

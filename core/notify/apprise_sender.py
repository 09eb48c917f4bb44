"""The process that sends one notice to one Apprise URL. It reads both from stdin, and says what failed on stderr."""

from __future__ import annotations

import json
import re
import sys
from urllib.parse import unquote

from ..text.secrets import MASK
from .message import Notice


def send(url: str, notice: Notice) -> str | None:
    """Returns what went wrong, or None."""
    try:
        import apprise
    except ImportError:
        return "Apprise is not installed; install Headway with its extra: pip install 'headway[notify]'"
    services = apprise.Apprise()
    if not services.add(url):
        return "Apprise does not understand this URL"
    kind = "warning" if notice["severity"] != "info" else "info"
    if notice["resolved_at"]:
        kind = "failure" if notice["outcome"] == "failed" else "success"
    # Declared as text, a label is escaped for the services that take HTML or Markdown.
    result = services.notify(notice["body"], notice["title"], notify_type=kind, body_format="text")
    if result:
        return None
    return _without(url, "; ".join(entry.message for entry in result.logs())) or "the service did not take it"


def _without(url: str, message: str) -> str:
    """Apprise's messages may quote any part of the URL, and any part after the scheme may be a token."""
    parts = re.findall(r"[^/:@?&=]{4,}", url.partition("://")[2])
    for part in sorted({*parts, *map(unquote, parts)}, key=len, reverse=True):
        message = message.replace(part, MASK)
    return " ".join(message.split())


if __name__ == "__main__":
    sys.exit(send(*json.load(sys.stdin)))

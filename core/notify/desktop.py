"""Builds the command that shows a notice as a desktop pop-up."""

from __future__ import annotations

import html
import os
import shutil
import sys

from .message import Notice

MAC = sys.platform == "darwin"
PROGRAM = "osascript" if MAC else "notify-send"
# The text arrives as arguments, so that it is never read as AppleScript.
_SCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")


def program() -> str | None:
    return shutil.which(PROGRAM)


def in_session() -> bool:
    """Whether there is surely a desktop. The program is tried anyway, as a user's service may still reach one."""
    if MAC:
        return "SSH_CONNECTION" not in os.environ
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def command(notice: Notice) -> list[str]:
    title, body = notice["title"], notice["body"]
    if MAC:
        return [PROGRAM, *(word for line in _SCRIPT for word in ("-e", line)), title, body]
    urgency = "low" if notice["resolved_at"] else "normal"
    # notify-send expands backslash escapes in the body, and the desktop then reads it as markup.
    body = html.escape(body, quote=False).replace("\\", "\\\\")
    return [PROGRAM, "--app-name=Headway", f"--urgency={urgency}", "--", title, body]

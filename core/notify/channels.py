"""Sends a notice to the desktop, a command or a URL, through a child process that is ended if it hangs."""

from __future__ import annotations

import json
import os
import pwd
import re
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any, Literal
from zlib import crc32

from ..base.record import Record
from ..config.home import Home
from ..system import detach
from ..text.printable import shorten
from ..text.safe import safe
from . import desktop
from .message import Notice

Author = Mapping[str, Any]  # arguments of Popen

SEND_SECONDS = 15.0
ERROR_BYTES = 4096


class Channel(Record):
    kind: Literal["desktop", "command", "url"]
    key: str  # the same for as long as its setting is
    name: str  # for people; holds no secret
    target: Sequence[str] = ()  # the command's words, or the URL

    @property
    def reachable(self) -> bool:
        """Whether this process can use the channel; another watcher of the home may be able to."""
        return self.kind != "desktop" or desktop.program() is not None


def configured(notify: Mapping[str, Any]) -> list[Channel]:
    """The channels of the `[notify]` settings, apart from the terminal."""
    channels = [Channel(kind="desktop", key="desktop", name="desktop")] if notify["desktop"] else []
    if command := notify["command"]:
        words = ["/bin/sh", "-c", command] if isinstance(command, str) else command
        channels.append(Channel(kind="command", key="command", name="command", target=words))
    for position, url in enumerate(dict.fromkeys(notify["urls"]), 1):
        # Any part of a URL but its scheme may be a token.
        scheme = re.match(r"\w{1,20}(?=://)", url)
        name = f"url {position} ({scheme[0]})" if scheme else f"url {position}"
        channels.append(Channel(kind="url", key=f"url-{crc32(url.encode()):08x}", name=name, target=[url]))
    return channels


def send(channel: Channel, notice: Notice, seconds: float = SEND_SECONDS, author: Author | None = None) -> str | None:
    """Deliver one notice. Returns what went wrong, safe to store, or None. A command is run as `author`."""
    if channel.kind == "desktop":
        return _run(desktop.command(notice), None, seconds)
    if channel.kind == "command":
        return _run(channel.target, notice, seconds, **author or {})
    # The URL goes by stdin, since other users can read a process's arguments.
    sender = detach.command("notify.apprise_sender", [])
    return _run(sender, [channel.target[0], notice], seconds, explains_itself=True, env=detach.environment())


def config_author(home: Home) -> Author | None:
    """For root, the user who owns `config.toml`: their command must not get root's rights, or leave root's files."""
    try:
        owner = os.stat(home.config)
    except OSError:
        return None
    if os.geteuid() or not owner.st_uid:
        return None
    try:
        user = pwd.getpwuid(owner.st_uid)
    except KeyError:
        return {"user": owner.st_uid, "group": owner.st_gid, "extra_groups": []}
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": os.getgrouplist(user.pw_name, user.pw_gid)}


def is_excused(channel: Channel) -> bool:
    """Whether a failure of this channel only means that nobody has a desktop here."""
    return channel.kind == "desktop" and not desktop.in_session()


def _run(
    argv: Sequence[str], message: object, seconds: float, *, explains_itself: bool = False, **options: Any
) -> str | None:
    try:
        # A file, unlike a pipe, does not make us wait for what the notifier leaves running in the background.
        with tempfile.TemporaryFile() as errors:
            process: subprocess.Popen[Any] = subprocess.Popen(
                argv, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=errors, start_new_session=True, **options
            )
            try:
                process.communicate(json.dumps(message).encode() + b"\n", seconds)
            except subprocess.TimeoutExpired:
                return f"timed out after {seconds:g} s"
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
            errors.seek(max(0, errors.seek(0, os.SEEK_END) - ERROR_BYTES))
            last_words = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
    except (OSError, ValueError) as error:
        return safe(f"cannot run {os.path.basename(argv[0])}: {getattr(error, 'strerror', error)}")
    if not (code := process.returncode):
        return None
    status = f"exit status {code}" if code > 0 else f"killed by signal {-code}"
    parts = [last_words] if explains_itself and last_words else [status, last_words]
    return shorten(safe(": ".join(filter(None, parts))), 300)

"""`test-notify`: one notice through every channel, now."""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

from ..base.record import Record
from ..config.home import Home
from ..engine.engine import Engine
from . import desktop
from .channels import Channel, config_author, configured, is_excused, send
from .failures import forget_failures, record_attempt
from .message import Notice


class Trial(Record):
    channel: str
    result: Literal["sent", "failed", "skipped"]
    reason: str | None = None


def try_channels(engine: Engine, notify: Mapping[str, Any], notice: Notice) -> list[Trial]:
    """All at once, so that one that hangs delays no other. What is found shows in `status`."""
    channels = configured(notify)
    forget_failures(engine.store, engine.home.settings_folder, except_of=[channel.key for channel in channels])
    with ThreadPoolExecutor(len(channels) or 1) as pool:
        trials = list(pool.map(lambda channel: _try(channel, notice, engine.home), channels))
    for channel, trial in zip(channels, trials, strict=True):
        if trial.result != "skipped":
            record_attempt(engine, channel, trial.reason)
    return trials


def _try(channel: Channel, notice: Notice, home: Home) -> Trial:
    if not channel.reachable:
        return Trial(channel=channel.name, result="skipped", reason=f"{desktop.PROGRAM} is not installed")
    error = send(channel, notice, author=config_author(home))
    if error and is_excused(channel):
        return Trial(channel=channel.name, result="skipped", reason="there is no desktop here")
    return Trial(channel=channel.name, result="failed" if error else "sent", reason=error)

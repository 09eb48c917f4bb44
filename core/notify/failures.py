"""Records in the store which channels are failing. Light enough for `status` to import."""

from __future__ import annotations

import time
from collections.abc import Container
from typing import TYPE_CHECKING

from ..clock import iso
from ..engine.engine import Engine
from ..store import Store

if TYPE_CHECKING:
    from .channels import Channel

FAILURES = "notify.failures"  # "CHANNEL_KEY SETTINGS_FOLDER": the failure
OTHERS_KEPT_SECONDS = 7 * 86400  # a settings folder may have been a temporary one


def notifier_failures(store: Store) -> list[dict[str, str]]:
    """For each channel whose last notice failed: `channel`, `error`, and `at` in ISO 8601."""
    return sorted(store.state.all(FAILURES).values(), key=lambda failure: failure["channel"])


def record_attempt(
    engine: Engine, channel: Channel, error: str | None, tag: str | None = None, folder: str | None = None
) -> None:
    """A failure is audited, and stands until the channel works again. `error` must already be safe.

    `folder` is the settings folder that names the channel, if that is not the engine's.
    """
    key = f"{channel.key} {folder or engine.home.settings_folder!a}"
    with engine.store.database:
        if error is None:
            engine.store.state.delete(FAILURES, key)
            return
        engine.store.state.put(FAILURES, key, {"channel": channel.name, "error": error, "at": iso(engine.clock().wall)})
        engine.audit_failed_notice(channel.name, error, tag)


def forget_failures(store: Store, folder: str, *, except_of: Container[str]) -> None:
    """Drop the failures of channels that are no longer in a folder's settings, and old ones of other folders."""
    gone, long_ago = [], iso(time.time() - OTHERS_KEPT_SECONDS)
    for key, failure in store.state.all(FAILURES).items():
        channel_key, _, its_folder = key.partition(" ")
        if its_folder == ascii(folder):
            if channel_key not in except_of:
                gone.append(key)
        elif not its_folder or failure["at"] < long_ago:  # release 0.1.0 named no folder
            gone.append(key)
    if gone:
        with store.database:
            for key in gone:
                store.state.delete(FAILURES, key)

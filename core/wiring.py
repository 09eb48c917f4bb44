"""Builds an engine, with the sources that it asks before it decides, and the watcher that it starts afterwards.

Each import in a function here spares the start-up of the commands that do not need it.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial

from . import clock as system_clock
from .clock import Clock, Moment
from .config.home import Home
from .engine.engine import Engine
from .engine.probe import Baselines, Probe
from .launcher.start import ensure_watcher, has_watcher
from .model import Item, Job
from .policy.unsampled import Unread
from .sources.baselines import ITEMS_KEY, at_arming
from .sources.text.kept_output import keep_log, sweep
from .store import Store
from .store.database import BUSY_SECONDS
from .store.spool import SWEPT


def open_engine(
    home: Home,
    interface: str,
    clock: Clock = system_clock.now,
    *,
    starts_watcher: bool = True,
    busy_seconds: float = BUSY_SECONDS,
    flushes: bool = True,
) -> Engine:
    """`interface` is for the audit log. Without `flushes`, the last commits may not outlive a power cut."""
    store = Store(home, busy_seconds)
    if not flushes:
        store.database.trade_flushing_for_speed()
    kind = Engine
    if interface != "watcher" and home.is_read_only:
        from .sandbox.inside import SandboxEngine as kind
    return kind(home, store, interface, clock, _probe(home), lambda: starts_watcher and ensure_watcher(home))


def open_for_command(home: Home, interface: str) -> Engine:
    """The first command after an upgrade also removes the output that release 0.1.0 kept."""
    engine = open_engine(home, interface)
    if not os.path.exists(os.path.join(home.spools, SWEPT)) and not home.is_read_only:
        sweep(home, engine.store)
    return engine


def _probe(home: Home) -> Probe:
    def unread_text(job: Job, baselines: Baselines, now: Moment, seconds: float | None) -> Unread:
        from .sources.text.text_sources import unread_text

        return unread_text(job, home, baselines, now, seconds)

    def written_items(job: Job, baselines: Baselines, mono: float | None) -> Sequence[Item]:
        from .sources.files.items import items_at_end

        return items_at_end(job, baselines.get(ITEMS_KEY), mono)

    return Probe(at_arming, unread_text, written_items, partial(keep_log, home), partial(has_watcher, home))

"""The watcher's part in notices: find the news, queue it, and start couriers. It never waits for a channel."""

from __future__ import annotations

from . import channels, courier
from .gathering import Gathering
from .health import forget_failures, record_attempt
from .outbox import Outbox
from .schedule import NEVER
from .survey import Survey

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from subprocess import Popen
    from typing import Any

    from ..clock import Moment
    from ..engine import Engine
    from ..settings import Settings
    from .channels import Channel

RETRY_SECONDS = 10.0
# Reminders are due by the wall clock, which may jump.
LONGEST_REST_SECONDS = 30.0


class NoticeService:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._outbox = Outbox(engine.store)
        self._gathering = Gathering()
        self._notify: Mapping[str, Any] = {}
        self._channels: dict[str, Channel] = {}
        self._couriers: dict[str, Popen[bytes]] = {}
        self._retry_at: dict[str, float] = {}
        self._look_at = self._rest_until = -NEVER
        self._own_writes = 0
        self._busy = False

    def tick(self, now: Moment, settings: Settings, changed: bool) -> bool:
        """Returns whether notices are still on their way."""
        if settings.notify != self._notify:
            self._configure(settings.notify)
        if self._couriers:
            self._collect_couriers(now)
        # Another service shares this connection, and `changed` may not cover what that wrote.
        before, self._own_writes = self._own_writes, self._engine.store.database.value("SELECT total_changes()")
        if changed or self._own_writes != before or now.mono >= self._look_at:
            self._look_at = -NEVER  # if this tick does not get through, the next one looks again
            if now.mono < self._rest_until:
                return True
            gathering, look_at = self._take_news(now)
            retry_at = self._start_couriers(now)
            self._look_at = min(look_at, retry_at, now.mono + LONGEST_REST_SECONDS)
            self._busy = gathering or retry_at < NEVER
        return self._busy or bool(self._couriers)

    def _configure(self, notify: Mapping[str, Any]) -> None:
        self._channels = {channel.key: channel for channel in channels.configured(notify)}
        forget_failures(self._engine.store, except_of=self._channels)
        self._notify, self._look_at = notify, -NEVER

    def _take_news(self, now: Moment) -> tuple[bool, float]:
        """Queue the news if it is ripe. Returns whether any is held back, and when to look again."""
        store, reminder_seconds = self._engine.store, self._notify["reminder_seconds"]
        survey = Survey(store, now.wall, reminder_seconds)
        # A survey reads every open incident, so with hundreds of them it is made less often.
        self._rest_until = now.mono + min(2, survey.size // 100)
        # Reminders need no gathering: what was told together comes due together.
        tags = {item["tag"] for item in survey.news if item["event"] != "reminder"}
        if (ripe_at := self._gathering.ripe_at(tags, now.mono)) > now.mono:
            return True, ripe_at
        if not survey.has_changes:
            return False, now.mono + survey.quiet_seconds
        with store.database:
            # Another watcher may have been quicker.
            survey = Survey(store, now.wall, reminder_seconds)
            self._outbox.post(survey.news, self._channels, now.wall)
            survey.mark_told()
        self._gathering.release(now.mono)
        return False, now.mono

    def _start_couriers(self, now: Moment) -> float:
        """Returns when the first channel that failed is due another try."""
        # A pop-up is no use long after the event.
        lasting = self._channels.keys() - {"desktop"}
        retry_at = NEVER
        for key in self._outbox.waiting_channels(lasting, now.wall) & self._channels.keys() - self._couriers.keys():
            channel = self._channels[key]
            if now.mono >= self._retry_at.get(key, -NEVER) and channel.reachable:
                try:
                    self._couriers[key] = courier.dispatch(self._engine.home, channel)
                except OSError as error:
                    self._retry_at[key] = now.mono + RETRY_SECONDS
                    record_attempt(self._engine, channel, f"cannot start its courier: {error.strerror}")
            if now.mono < self._retry_at.get(key, -NEVER):
                retry_at = min(retry_at, self._retry_at[key])
        return retry_at

    def _collect_couriers(self, now: Moment) -> None:
        for key, process in list(self._couriers.items()):
            if (status := process.poll()) is None:
                continue
            del self._couriers[key]
            self._look_at = -NEVER
            if status:
                self._retry_at[key] = now.mono + RETRY_SECONDS
            if status not in (0, courier.TRY_LATER) and key in self._channels:
                record_attempt(self._engine, self._channels[key], f"its courier ended with status {status}")

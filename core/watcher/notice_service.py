"""The watcher's part in notices: find the news, queue it, and start deliveries. It never waits for a channel.

News goes to the channels in the settings of its job's place, and is delivered by the watcher that serves that place.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..clock import Moment
from ..config.place import place_of, settings_folder_of
from ..config.settings import Settings
from ..engine.agents import agents_place
from ..engine.engine import Engine
from ..notify import channels
from ..notify.batching import Batch
from ..notify.channels import Channel
from ..notify.delivery import TRY_LATER, Delivery
from ..notify.failures import forget_failures, record_attempt
from ..notify.outbox import Outbox
from ..notify.pending import PendingNews
from ..policy.telling import NEVER
from .served_places import ServedPlaces

RETRY_SECONDS = 10.0
# Reminders are due by the wall clock, which may jump.
LONGEST_REST_SECONDS = 30.0
MOST_PLACES_KEPT = 10_000


class NoticeService:
    def __init__(self, engine: Engine, served: ServedPlaces | None = None) -> None:
        self._engine, self._served = engine, served or ServedPlaces(engine.home)
        self._outbox = Outbox(engine.store)
        self._batch = Batch()
        self._notify: Mapping[str, Any] = {}
        self._places: dict[int, str] = {}  # by job id
        # By place and channel key.
        self._deliveries: dict[tuple[str, str], Delivery] = {}
        self._retry_at: dict[tuple[str, str], float] = {}
        self._look_at = self._rest_until = -NEVER
        self._own_writes = 0
        self._busy = self._awaits_settings = False

    def tick(self, now: Moment, settings: Settings, changed: bool) -> bool:
        """`settings` are those of the watcher's own place. Returns whether notices are still on their way."""
        if settings.notify != self._notify:
            keys = [channel.key for channel in channels.configured(settings.notify)]
            forget_failures(self._engine.store, self._engine.home.settings_folder, except_of=keys)
            self._notify, self._look_at = settings.notify, -NEVER
        if self._deliveries:
            self._collect_deliveries(now)
        # Another service shares this connection, and `changed` may not cover what that wrote.
        before, self._own_writes = self._own_writes, self._engine.store.database.value("SELECT total_changes()")
        if changed or self._own_writes != before or self._awaits_settings or now.mono >= self._look_at:
            self._look_at = -NEVER  # if this tick does not get through, the next one looks again
            if now.mono < self._rest_until:
                return True
            self._awaits_settings = False
            is_held, look_at = self._take_news(now)
            waiting = self._outbox.waiting().items()
            retry_at = min((self._start_deliveries(place, keys, now) for place, keys in waiting), default=NEVER)
            self._look_at = min(look_at, retry_at, now.mono + LONGEST_REST_SECONDS)
            self._busy = is_held or retry_at < NEVER or self._awaits_settings
        return self._busy or bool(self._deliveries)

    def _take_news(self, now: Moment) -> tuple[bool, float]:
        """Queue the news once its batch is due. Returns whether any is held back, and when to look again."""
        store, known = self._engine.store, {}

        def settings_of(job_id: int | None) -> Mapping[str, Any] | None:
            if (place := self._place_of(job_id)) not in known:
                known[place] = self._notify_of(place)
            return known[place]

        pending = PendingNews(store, now.wall, settings_of)
        # This reads every open incident, so with hundreds of them it is done less often.
        self._rest_until = now.mono + min(2, pending.size // 100)
        # Reminders need no batching: what was told together comes due together.
        tags = {item["tag"] for item in pending.news if item["event"] != "reminder"}
        if (due_at := self._batch.due_at(tags, now.mono)) > now.mono:
            return True, due_at
        if not pending.has_changes:
            return False, now.mono + pending.quiet_seconds
        with store.database:
            # Another watcher may have been quicker. No lock file is read while the store is locked.
            pending = PendingNews(store, now.wall, lambda job_id: known.get(self._place_of(job_id)))
            news = [(self._place_of(item["job_id"]), item) for item in pending.news]
            self._outbox.post(news, now.wall)
            pending.mark_told()
        self._batch.release(now.mono)
        return False, now.mono

    def _place_of(self, job_id: int | None) -> str:
        if job_id is None:
            return agents_place(self._engine.store)
        if job_id not in self._places:
            if len(self._places) >= MOST_PLACES_KEPT:
                self._places.clear()
            job = self._engine.store.jobs.by_id(job_id)
            self._places[job_id] = str(place_of(job)) if job else ""
        return self._places[job_id]

    def _notify_of(self, place: str) -> Mapping[str, Any] | None:
        """The place's `[notify]` settings; None if another watcher serves it, or if they are still being read."""
        if not self._served.delivers_for(place):
            return None
        if self._folder_of(place) == self._engine.home.settings_folder:
            return self._notify
        settings = self._served.settings_of(place)
        self._awaits_settings |= settings is None
        return settings and settings.notify

    def _folder_of(self, place: str) -> str:
        return settings_folder_of(place, self._engine.home)

    def _start_deliveries(self, place: str, keys: set[str | None], now: Moment) -> float:
        """`keys` are the place's channels that have entries. Returns when the first that failed is due another try."""
        if (notify := self._notify_of(place)) is None:
            return NEVER
        configured = {channel.key: channel for channel in channels.configured(notify)}
        if None in keys:
            self._outbox.address(place, configured)
        for key in filter(None, keys):
            if key == "desktop" or key not in configured:  # a pop-up is no use long after the event
                self._outbox.drop_stale(place, key, now.wall)
        retry_at = NEVER
        for key in configured.keys() & self._outbox.waiting().get(place, ()):
            route, channel = (place, key), configured[key]
            if route in self._deliveries:
                continue
            if now.mono >= self._retry_at.get(route, -NEVER) and channel.reachable:
                home = self._engine.home.replace(settings_folder=self._folder_of(place))
                try:
                    self._deliveries[route] = Delivery(home, place, channel)
                except OSError as error:
                    self._fail(place, channel, f"cannot start the process that sends it: {error.strerror}", now)
            if now.mono < self._retry_at.get(route, -NEVER):
                retry_at = min(retry_at, self._retry_at[route])
        return retry_at

    def _collect_deliveries(self, now: Moment) -> None:
        for (place, key), running in list(self._deliveries.items()):
            if (status := running.poll()) is None:
                continue
            del self._deliveries[place, key]
            self._look_at = -NEVER
            if status == TRY_LATER:
                self._retry_at[place, key] = now.mono + RETRY_SECONDS
            elif status:
                self._fail(place, running.channel, f"the process that sends it ended with status {status}", now)

    def _fail(self, place: str, channel: Channel, error: str, now: Moment) -> None:
        self._retry_at[place, channel.key] = now.mono + RETRY_SECONDS
        record_attempt(self._engine, channel, error, folder=self._folder_of(place))

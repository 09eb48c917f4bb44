"""A queue in the store, which holds each piece of news as an entry until it is delivered.

Any watcher may post news, as an entry for the job's place with no channel. The watcher that serves the place knows its
settings, and makes of that one entry for each channel.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from ..store import Store
from .message import News
from .pending import STALE_SECONDS

Entry = dict[str, Any]  # place, channel, at, tries, news

OUTBOX = "notify.outbox"
SERIAL = ("notify", "last_letter")


class Outbox:
    def __init__(self, store: Store) -> None:
        self._store = store

    def post(self, news: Sequence[tuple[str, News]], wall: float) -> None:
        """Each piece of news comes with the place of its job."""
        self._add([{"place": place, "channel": None, "at": wall, "tries": 0, "news": item} for place, item in news])

    def entries(self, place: str, channel_key: str | None) -> dict[str, Entry]:
        """Oldest first."""
        return {key: one for key, one in self._all().items() if (one["place"], one["channel"]) == (place, channel_key)}

    def waiting(self) -> dict[str, set[str | None]]:
        """For each place, the channels that have entries."""
        waiting: dict[str, set[str | None]] = {}
        for entry in self._all().values():
            waiting.setdefault(entry["place"], set()).add(entry["channel"])
        return waiting

    def address(self, place: str, channel_keys: Collection[str]) -> None:
        """Turn each of the place's entries that has no channel into one for each channel."""
        with self._store.database:
            entries = self.entries(place, None)
            self._add([entry | {"channel": key} for entry in entries.values() for key in channel_keys])
            self.remove(entries)

    def drop_stale(self, place: str, channel_key: str, wall: float) -> None:
        if stale := [key for key, one in self.entries(place, channel_key).items() if wall - one["at"] >= STALE_SECONDS]:
            self.remove(stale)

    def count_try(self, entries: Mapping[str, Entry]) -> None:
        with self._store.database:
            for key, entry in entries.items():
                self._store.state.put(OUTBOX, key, entry | {"tries": entry["tries"] + 1})

    def remove(self, keys: Iterable[str]) -> None:
        with self._store.database:
            for key in keys:
                self._store.state.delete(OUTBOX, key)

    def _all(self) -> dict[str, Entry]:
        entries = self._store.state.all(OUTBOX)
        return {key: {"place": ""} | entries[key] for key in sorted(entries, key=int)}  # release 0.1.0 named no place

    def _add(self, entries: Sequence[Entry]) -> None:
        with self._store.database:
            serial = self._store.state.get(*SERIAL) or 0
            for number, entry in enumerate(entries, serial + 1):
                self._store.state.put(OUTBOX, str(number), entry)
            self._store.state.put(*SERIAL, serial + len(entries))

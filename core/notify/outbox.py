"""News that is on its way, kept in the store as letters until it is delivered.

Any watcher may post news, as a letter to the job's place with no channel. The watcher that serves the place knows its
settings, and makes of that one letter for each channel.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .pending import STALE_SECONDS

if TYPE_CHECKING:
    from ..store import Store
    from .message import News

Letter = dict[str, Any]  # place, channel, at, tries, news

OUTBOX = "notify.outbox"
SERIAL = ("notify", "last_letter")


class Outbox:
    def __init__(self, store: Store) -> None:
        self._store = store

    def post(self, news: Sequence[tuple[str, News]], wall: float) -> None:
        """Each piece of news comes with the place of its job."""
        self._add([{"place": place, "channel": None, "at": wall, "tries": 0, "news": item} for place, item in news])

    def letters(self, place: str, channel_key: str | None) -> dict[str, Letter]:
        """Oldest first."""
        return {key: one for key, one in self._all().items() if (one["place"], one["channel"]) == (place, channel_key)}

    def waiting(self) -> dict[str, set[str | None]]:
        """For each place, the channels that have letters."""
        waiting: dict[str, set[str | None]] = {}
        for letter in self._all().values():
            waiting.setdefault(letter["place"], set()).add(letter["channel"])
        return waiting

    def address(self, place: str, channel_keys: Collection[str]) -> None:
        """Turn each of the place's letters that has no channel into one for each channel."""
        with self._store.database:
            letters = self.letters(place, None)
            self._add([letter | {"channel": key} for letter in letters.values() for key in channel_keys])
            self.remove(letters)

    def drop_stale(self, place: str, channel_key: str, wall: float) -> None:
        if stale := [key for key, one in self.letters(place, channel_key).items() if wall - one["at"] >= STALE_SECONDS]:
            self.remove(stale)

    def count_try(self, letters: Mapping[str, Letter]) -> None:
        with self._store.database:
            for key, letter in letters.items():
                self._store.state.put(OUTBOX, key, letter | {"tries": letter["tries"] + 1})

    def remove(self, keys: Iterable[str]) -> None:
        with self._store.database:
            for key in keys:
                self._store.state.delete(OUTBOX, key)

    def _all(self) -> dict[str, Letter]:
        letters = self._store.state.all(OUTBOX)
        return {key: {"place": ""} | letters[key] for key in sorted(letters, key=int)}  # release 0.1.0 named no place

    def _add(self, letters: Sequence[Letter]) -> None:
        with self._store.database:
            serial = self._store.state.get(*SERIAL) or 0
            for number, letter in enumerate(letters, serial + 1):
                self._store.state.put(OUTBOX, str(number), letter)
            self._store.state.put(*SERIAL, serial + len(letters))

"""News that is on its way: one letter for each piece of news and channel, kept in the store until it is delivered."""

from __future__ import annotations

from .survey import STALE_SECONDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Mapping, Sequence
    from typing import Any

    from ..store import Store
    from .notice import News

    Letter = dict[str, Any]  # channel, at, tries, news

OUTBOX = "notify.outbox"
SERIAL = ("notify", "last_letter")


class Outbox:
    def __init__(self, store: Store) -> None:
        self._store = store

    def post(self, news: Sequence[News], channel_keys: Collection[str], wall: float) -> None:
        with self._store.database:
            serial = self._store.state.get(*SERIAL) or 0
            for item in news:
                for key in channel_keys:
                    serial += 1
                    self._store.state.put(OUTBOX, str(serial), {"channel": key, "at": wall, "tries": 0, "news": item})
            self._store.state.put(*SERIAL, serial)

    def letters(self, channel_key: str) -> dict[str, Letter]:
        """Oldest first."""
        letters = self._store.state.all(OUTBOX)
        return {key: letters[key] for key in sorted(letters, key=int) if letters[key]["channel"] == channel_key}

    def waiting_channels(self, lasting: Collection[str], wall: float) -> set[str]:
        """The channels that have letters. Old letters are dropped, except those for `lasting` channels."""
        letters = self._store.state.all(OUTBOX)
        stale = {
            key
            for key, letter in letters.items()
            if letter["channel"] not in lasting and wall - letter["at"] >= STALE_SECONDS
        }
        if stale:
            self.remove(stale)
        return {letter["channel"] for key, letter in letters.items() if key not in stale}

    def count_try(self, letters: Mapping[str, Letter]) -> None:
        with self._store.database:
            for key, letter in letters.items():
                self._store.state.put(OUTBOX, key, letter | {"tries": letter["tries"] + 1})

    def remove(self, keys: Iterable[str]) -> None:
        with self._store.database:
            for key in keys:
                self._store.state.delete(OUTBOX, key)

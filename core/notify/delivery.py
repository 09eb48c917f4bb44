"""The process that sends what the outbox holds for one place and channel, and then exits.

It outlives a watcher that is killed, and records each delivery itself, so a restart repeats nothing. A lock for each
channel and settings folder keeps deliveries of different watchers apart.
"""

from __future__ import annotations

import fcntl
import json
import os
import subprocess
import sys
import threading

from ..base.digest import digest
from ..config.home import Home, open_private
from ..engine.engine import Engine
from ..system import detach
from ..wiring import open_engine
from .channels import Channel, config_author, is_excused, send
from .failures import record_attempt
from .message import compose, first_bundle
from .outbox import Outbox

MOST_TRIES = 3
FAILED, TRY_LATER = 1, os.EX_TEMPFAIL


class Delivery:
    """A delivery under way. `home` has the settings folder of the place.

    Where the process cannot do it, as while Headway is being reinstalled, a thread of the watcher does. A URL needs a
    Python process in any case, so its entries wait for another try.
    """

    def __init__(self, home: Home, place: str, channel: Channel) -> None:
        self._orders, self.channel = (home, place, channel), channel
        self._process: subprocess.Popen[bytes] | None = None
        self._status: int | None = None
        try:
            self._process = _start(home, place, channel)
        except OSError:
            if not self._deliver_here():
                raise

    def poll(self) -> int | None:
        """The exit status, once it has ended."""
        if self._process and (status := self._process.poll()) is not None:
            self._process = None
            if status != FAILED or not self._deliver_here():
                self._status = status
        return self._status

    def _deliver_here(self) -> bool:
        def work() -> None:
            status = FAILED
            try:
                status = serve(*self._orders)
            finally:
                self._status = status

        if can := self.channel.kind != "url":
            threading.Thread(target=work, daemon=True).start()
        return can


def _start(home: Home, place: str, channel: Channel) -> subprocess.Popen[bytes]:
    reader, writer = os.pipe()
    with open(reader, "rb") as orders, open(writer, "w") as pipe:
        process = subprocess.Popen(
            detach.command("notify.delivery", []),
            env=detach.environment(),
            stdin=orders,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        json.dump([home.as_dict(), place, channel.as_dict()], pipe)
    return process


def deliver(engine: Engine, place: str, channel: Channel) -> bool:
    """Send all that waits for the channel. False if some is left for another try."""
    outbox, author = Outbox(engine.store), config_author(engine.home)
    while waiting := list(outbox.entries(place, channel.key).items()):
        entries = dict(waiting[position] for position in first_bundle([entry["news"] for _, entry in waiting]))
        notice = compose([entry["news"] for entry in entries.values()])
        tries = min(entry["tries"] for entry in entries.values()) + 1
        # Counted first: where the store cannot record a delivery, the notice must not go out over and over.
        outbox.count_try(entries)
        error = send(channel, notice, author=author) if tries <= MOST_TRIES else "its delivery was cut short each time"
        # A command that failed may have done part of its work, so only a URL is tried again.
        again = error is not None and channel.kind == "url" and tries < MOST_TRIES
        with engine.store.database:
            tag = notice["tag"] if notice["count"] == 1 else None
            record_attempt(engine, channel, None if is_excused(channel) else error, tag)
            if again:
                return False
            outbox.remove(entries)
    return True


def serve(home: Home, place: str, channel: Channel) -> int:
    # Opening the lock first also keeps a home that was deleted from being made again.
    name = f"notify-{channel.key}-{digest(os.fsencode(home.settings_folder))[:8]}.lock"
    with open(os.path.join(home.path, name), "w", opener=open_private) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        engine = open_engine(home, "watcher", starts_watcher=False)
        try:
            return 0 if deliver(engine, place, channel) else TRY_LATER
        finally:
            engine.close()


if __name__ == "__main__":
    home_fields, its_place, channel_fields = json.load(sys.stdin)
    sys.exit(serve(Home(**home_fields), its_place, Channel(**channel_fields)))

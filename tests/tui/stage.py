"""Puts jobs into a real store on a frozen clock, and drives a console on it."""

import asyncio
import os
import time

from textual import events
from textual.keys import _character_to_key

from headway.core.launcher.lock import claim
from headway.core.model import ArmRequest, Look, Observation
from headway.core.policy import progress
from headway.core.store.spool import Spool
from headway.tui.app import Console


class Stage:
    def __init__(self, engine, clock):
        self.engine, self.clock, self.home, self.store = engine, clock, engine.home, engine.store
        self._watcher_lock = claim(self.home)
        self.wait(0)

    def wait(self, seconds):
        """Let time pass, while the holder of the watcher's lock looks on."""
        self.clock.advance(seconds)
        if self._watcher_lock is not None:
            os.utime(self._watcher_lock, (self.clock.wall, self.clock.wall))

    def stop_watcher(self):
        if self._watcher_lock is not None:
            os.close(self._watcher_lock)
            self._watcher_lock = None

    def arm(self, tag, **terms):
        return self.engine.arm(ArmRequest(tag=tag, **{"whereabouts": {}} | terms)).job

    def apply(self, tag, rule):
        return self.engine._apply(self.engine.job(tag).id, [rule])

    def see(self, tag, verdict, text, source="output", **more):
        seen = Observation(source=source, verdict=verdict, text=text, **more)
        self.apply(tag, lambda job, now: progress.observe(job, seen, now))

    def look(self, tag, **found):
        self.engine.record_look(self.engine.job(tag).id, [], Look(**found), final=False, baselines=None)

    def expire(self, tag):
        job = self.apply(tag, lambda job, now: progress.expire(job, self.store.looks.get(job.id), now))
        assert job.state == "stalled"

    def stall(self, *tags, **terms):
        for tag in tags:
            self.arm(tag, **terms)
        self.wait(self.engine.job(tags[0]).timeout_seconds + 1)
        for tag in tags:
            self.expire(tag)

    def print(self, tag, text):
        spool = Spool(self.home.spool(self.engine.job(tag).spool_name))
        spool.write(text.encode())
        spool.close()

    def audited(self):
        """What the console has put on record."""
        return [entry for entry in self.store.audit.entries() if entry.actor.endswith("via console")]

    def console(self):
        return Console(self.home, self.clock, starts_watcher=False)

    def drive(self, script, size=(80, 24)):
        """Run `script(user)` against a new console."""

        async def run():
            async with self.console().run_test(size=size, notifications=True) as pilot:
                user = User(pilot)
                await user.settle()
                await script(user)

        asyncio.run(run())


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        """All the text in the window."""
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def words(self):
        """The same, with borders and line breaks taken out."""
        return " ".join(self.screen.translate(dict.fromkeys(map(ord, "│┃▐"), " ")).split())

    @property
    def dialog(self):
        return None if self.app.screen is self.app.dashboard else type(self.app.screen).__name__

    async def press(self, *keys):
        """In one burst, as over a slow connection. A word in a list is typed letter by letter."""
        for key in keys:
            for one in key[0] if isinstance(key, list) else [key]:
                typed = len(one) == 1
                self.app.post_message(events.Key(_character_to_key(one) if typed else one, one if typed else None))
        await self.settle()

    async def click(self, text, times=1):
        y, row = next((y, row) for y, row in enumerate(self.screen.splitlines()) if text in row)
        await self.pilot.click(offset=(row.index(text) + 1, y), times=times)
        await self.settle()

    async def settle(self):
        """Wait until the console shows the store as it is now."""
        app, deadline, calm = self.app, time.monotonic() + 20, 0
        while calm < 2 and app.is_running and not app._exit:
            assert time.monotonic() < deadline, self.screen
            await self.pilot.pause(0)
            await app.refresh_now()
            app.call_later(app.open_due_review)
            frame = app.frame
            read = (
                frame.query == app.dashboard.wanted() and frame.chain and (frame.output is not None or not frame.detail)
            )
            asking = self.dialog == "ConfirmScreen"
            busy = any(worker.group in ("rehearsal", "sending") and not asking for worker in app.workers)
            calm = calm + 1 if (read or frame.store_problem) and not busy else 0
        await self.pilot.pause(0)
        assert app._exception is None

    async def sees(self, text):
        deadline = time.monotonic() + 20
        while text not in self.words:
            assert time.monotonic() < deadline, f"no {text!r} in\n{self.screen}"
            await asyncio.sleep(0.01)
            await self.settle()

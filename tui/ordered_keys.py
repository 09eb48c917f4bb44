"""Keys take effect in the order in which they were typed.

Textual hands each key to the focused widget and goes on to the next. In a burst, as over a slow connection, the letters
of a note typed after `h` would reach the jobs pane before its form has opened, and `q` among them would quit.
"""

from __future__ import annotations

import asyncio
from contextlib import suppress

from textual import events
from textual.app import App

HANDLING_SECONDS = 1.0


class OrderedKeysApp(App[None]):
    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key | events.Paste) or event.is_forwarded:
            await super().on_event(event)
            return
        self.app_focus = True
        bound = self.active_bindings.get(event.key) if isinstance(event, events.Key) else None
        if bound and await self.run_action(bound.binding.action, bound.node):
            return
        await super().on_event(event)
        handled = asyncio.Event()
        if self.focused and self.focused.call_later(handled.set):
            with suppress(TimeoutError):  # the widget was removed first
                await asyncio.wait_for(handled.wait(), HANDLING_SECONDS)

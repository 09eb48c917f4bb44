"""Which channels are failing. Light enough for `status` to import."""

from __future__ import annotations

from ..clock import iso

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container

    from ..engine import Engine
    from ..store import Store
    from .channels import Channel

FAILURES = "notify.failures"


def notifier_failures(store: Store) -> list[dict[str, str]]:
    """For each channel whose last notice failed: `channel`, `error`, and `at` in ISO 8601."""
    return sorted(store.state.all(FAILURES).values(), key=lambda failure: failure["channel"])


def record_attempt(engine: Engine, channel: Channel, error: str | None, tag: str | None = None) -> None:
    """A failure is audited, and stands until the channel works again. `error` must already be safe."""
    with engine.store.database:
        if error is None:
            engine.store.state.delete(FAILURES, channel.key)
            return
        now = engine.clock()
        engine.store.state.put(FAILURES, channel.key, {"channel": channel.name, "error": error, "at": iso(now.wall)})
        engine.ledger.audit("notify", tag, f"the notifier {channel.name} failed: {error}", now)


def forget_failures(store: Store, *, except_of: Container[str]) -> None:
    """Drop the failures of channels that are no longer in the settings."""
    if gone := [key for key in store.state.all(FAILURES) if key not in except_of]:
        with store.database:
            for key in gone:
                store.state.delete(FAILURES, key)

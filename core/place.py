"""Which watcher a job belongs to."""

from __future__ import annotations

from .system import identity

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .home import Home


def place(home: Home) -> str:
    """Equal for processes that can share a watcher."""
    return identity.namespace()

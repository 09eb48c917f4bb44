"""A dict as a least-recently-used cache."""

from __future__ import annotations

from typing import Any


def remember(memory: dict[Any, Any], key: object, value: object, limit: int) -> None:
    """Set a key as the newest, and drop the oldest if there are more than `limit`."""
    memory.pop(key, None)
    memory[key] = value
    if len(memory) > limit:
        del memory[next(iter(memory))]

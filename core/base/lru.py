"""Memory with a bound."""

from __future__ import annotations

from typing import Any


def remember(memory: dict[Any, Any], key: object, value: object, limit: int) -> None:
    """Put a key last in a dict that forgets its oldest."""
    memory.pop(key, None)
    memory[key] = value
    if len(memory) > limit:
        del memory[next(iter(memory))]

"""Paths whose changes are no evidence as files."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Ignored:
    prefixes: tuple[str, ...]  # a folder's ends in a slash
    files: frozenset[str]

    def __contains__(self, path: str) -> bool:
        return path in self.files or path.startswith(self.prefixes)

    def and_below(self, prefixes: Iterable[str]) -> Ignored:
        return Ignored((*self.prefixes, *prefixes), self.files)

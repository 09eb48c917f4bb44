"""Paths whose changes are no evidence as files."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Ignored:
    prefixes: tuple[str, ...]  # a folder's ends in a slash
    texts: tuple[str, ...]  # files that are judged as text, with their rotated selves

    def __contains__(self, path: str) -> bool:
        return path.startswith(self.prefixes) or path.removesuffix(".1") in self._resolved

    def and_below(self, prefixes: Iterable[str]) -> Ignored:
        return Ignored((*self.prefixes, *prefixes), self.texts)

    @cached_property
    def _resolved(self) -> frozenset[str]:
        # On first use, by a sampler's thread, since a path may be on a dead mount.
        return frozenset(map(os.path.realpath, self.texts))

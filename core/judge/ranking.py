"""Choosing among verdicts."""

from __future__ import annotations

from collections.abc import Iterable

from ..model import Observation

RANK = {"noise": 0, "weak": 1, "progress": 2, "failure": 3}


def best_of(observations: Iterable[Observation | None]) -> Observation | None:
    """One record for a sample: the last with the best verdict, counting its equals."""
    if not (found := [seen for seen in observations if seen]):
        return None
    best = max(reversed(found), key=lambda seen: (RANK[seen.verdict], seen.computing, seen.amount is not None))
    return best.replace(count=sum(seen.count for seen in found if seen.verdict == best.verdict))

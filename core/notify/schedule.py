"""When to speak of an open incident. Pure."""

from __future__ import annotations

from ..model import Incident

NEVER = float("inf")
MOST_DOUBLINGS = 5


def reminder_due(
    incident: Incident, times_told: int, last_told_wall: float, now_wall: float, reminder_seconds: float
) -> bool:
    """Whether to tell of the incident now. The first telling is always due: a snooze holds back only reminders."""
    return reminder_wait(incident, times_told, last_told_wall, now_wall, reminder_seconds) <= 0


def reminder_wait(
    incident: Incident, times_told: int, last_told_wall: float, now_wall: float, reminder_seconds: float
) -> float:
    """Seconds until the next telling. Each gap is twice the last, up to a limit."""
    if incident.resolved_at is not None:
        return NEVER
    if not times_told:
        return 0.0
    if incident.severity == "info":
        return NEVER
    gap = reminder_seconds * 2 ** min(times_told - 1, MOST_DOUBLINGS)
    # With `abs`, a clock that is set back by a day does not silence reminders for a day.
    return max(gap - abs(now_wall - last_told_wall), (incident.snoozed_until or now_wall) - now_wall)

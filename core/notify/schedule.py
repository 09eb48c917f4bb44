"""Only for a `run` of release 0.1.0, which imports this at its first incident, perhaps after an upgrade."""

from ..model import Incident
from ..policy.telling import reminder_wait


def reminder_due(incident: Incident, times_told: int, told_at: float, wall: float, seconds: float) -> bool:
    is_due = not times_told or reminder_wait(incident, times_told, told_at, wall, seconds) <= 0
    return is_due and incident.resolved_at is None

from headway.core.model import Incident
from headway.core.policy.telling import Tellings

WARNING = Incident(id=1, job_id=None, tag="a", label="a", kind="tool", severity="warning", summary="", opened_at=0)
REVIEW = WARNING.replace(severity="review")


def test_each_event_is_told_once_and_an_escalation_restarts_the_reminders():
    tellings, resolved = Tellings(lambda _: 100), REVIEW.replace(resolved_at=300)
    steps = [(WARNING, 0), (WARNING, 60), (WARNING, 100), (REVIEW, 110), (REVIEW, 120), (REVIEW, 210), (resolved, 300)]
    events = [tellings.take(incident, wall) for incident, wall in steps]
    assert events == ["opened", None, "reminder", "escalated", None, "reminder", "resolved"]
    assert (tellings.told, tellings.quiet_seconds) == ({}, 40)


def test_an_incident_that_is_no_longer_open_is_resolved_once():
    tellings = Tellings()
    assert [tellings.take(REVIEW, wall) for wall in (0, 1e9)] == ["opened", None]
    assert [tellings.take_resolved(still_open) for still_open in ([REVIEW], [], [])] == [set(), {1}, set()]

import pytest

from headway.core.model import Incident
from headway.core.notify.schedule import reminder_due

STALL = Incident(id=1, job_id=1, tag="a", label="a", kind="no_progress", severity="review", summary="", opened_at=0)


def tellings(incident, seconds):
    told = []
    for now in range(0, seconds, 10):
        if reminder_due(incident, len(told), told[-1] if told else 0, now, 180):
            told.append(now)
    return told


def test_the_gap_doubles_up_to_a_limit():
    assert tellings(STALL, 18_000) == [0, 180, 540, 1260, 2700, 5580, 11_340, 17_100]


def test_a_snooze_holds_back_reminders_but_not_the_first_telling():
    assert tellings(STALL.replace(snoozed_until=1000), 1500) == [0, 1000, 1360]


@pytest.mark.parametrize(
    "changes,told", [({"kind": "weak_evidence", "severity": "warning"}, [0]), ({"resolved_at": 5.0}, [])]
)
def test_what_gets_no_reminder(changes, told):
    assert tellings(STALL.replace(**changes), 5000) == told


def test_a_clock_set_back_neither_silences_nor_hurries_reminders():
    assert reminder_due(STALL, 1, 100_000, 100_000 - 86_400, 180)
    assert not reminder_due(STALL, 1, 100_000, 100_000 - 2, 180)

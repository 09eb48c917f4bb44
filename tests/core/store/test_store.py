import os
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from headway.core.errors import StoreError
from headway.core.model import ArmRequest, Observation
from headway.core.policy import progress
from headway.core.queries.json_views import detail_view
from headway.core.store.evidence import KEPT_RECORDS
from headway.core.store.schema import VERSION
from headway.core.watcher.daemon import prune
from headway.core.wiring import open_engine

RELEASED = sorted(Path(__file__).with_name("released").glob("format-*.sql"))


def observe(engine, job, *observations):
    engine._apply(job.id, [lambda job, now, seen=seen: progress.observe(job, seen, now) for seen in observations])


def line(verdict, text="line"):
    return Observation(source="output", verdict=verdict, text=text)


def test_the_home_is_private(engine, home):
    engine.arm(ArmRequest())
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in Path(home.path).iterdir()}
    assert stat.S_IMODE(os.stat(home.path).st_mode) == 0o700 and set(modes.values()) == {0o600}


def test_a_change_and_its_entry_stand_or_fall_together(engine):
    engine.arm(ArmRequest(tag="job"))
    engine.store.database.rows("CREATE TRIGGER jam BEFORE INSERT ON audit BEGIN SELECT RAISE(ABORT, 'jam'); END")
    with pytest.raises(StoreError):
        engine.disarm("job", "completed")
    assert engine.job("job").live


def test_noise_is_counted_and_evidence_is_bounded(engine):
    job = engine.arm(ArmRequest()).job
    observe(engine, job, line("failure", "first"), *[line("noise")] * 50)
    assert [(record.verdict, record.count) for record in engine.store.evidence.of_job(job.id)] == [
        ("failure", 1),
        ("noise", 50),
    ]
    observe(engine, job, *(line("progress", str(number)) for number in range(500)))
    observe(engine, job, *(Observation(source="operator", verdict="weak", text=str(number)) for number in range(500)))
    kept = engine.store.evidence.of_job(job.id)
    assert len(kept) <= KEPT_RECORDS + 1
    assert [(record.verdict, record.text) for record in kept[:2]] == [("failure", "first"), ("progress", "499")]


def test_ended_jobs_go_after_thirty_days_and_their_entries_stay(engine, clock, home):
    old, live = (engine.arm(ArmRequest(tag=tag)).job for tag in ("old", "live"))
    engine.disarm("old", "failed: gone")
    Path(home.spools).mkdir()
    Path(home.spool(old.spool_name, "kept")).write_text("output")
    os.utime(home.spool(old.spool_name, "kept"), (clock.wall, clock.wall))
    clock.advance(29 * 86400)
    prune(engine)
    assert engine.store.jobs.by_id(old.id) and len(os.listdir(home.spools)) == 2
    clock.advance(2 * 86400)
    prune(engine)
    assert engine.store.jobs.by_id(old.id) is None and engine.store.jobs.by_id(live.id)
    assert engine.store.evidence.of_job(old.id) == [] and os.listdir(home.spools) == ["swept"]
    assert engine.store.audit.count("old") == 2


@pytest.mark.parametrize("statement", ["UPDATE audit SET detail = 'x'", "DELETE FROM audit"])
def test_the_audit_table_is_append_only(engine, home, statement):
    engine.arm(ArmRequest())
    with closing(sqlite3.connect(home.store)) as intruder, pytest.raises(sqlite3.IntegrityError, match="append-only"):
        intruder.execute(statement)


@pytest.mark.parametrize(
    ("statement", "broken_at"),
    [
        *(
            (f"UPDATE audit SET {column} = {column} || 'x' WHERE seq = 3", 3)
            for column in ("at", "actor", "action", "tag", "detail", "facts", "hash")
        ),
        ("UPDATE audit SET refused = 1 WHERE seq = 2", 2),
        ("DELETE FROM audit WHERE seq = 1", 1),
        ("DELETE FROM audit WHERE seq = 3", 3),
        ("DELETE FROM audit WHERE seq >= 4", 4),
    ],
)
def test_verify_names_the_first_broken_entry(engine, home, statement, broken_at):
    for _ in range(5):
        engine.arm(ArmRequest())
    assert engine.store.audit.verify().entries == 5
    with closing(sqlite3.connect(home.store)) as intruder:
        intruder.executescript(f"DROP TRIGGER audit_keeps_entries; DROP TRIGGER audit_keeps_text; {statement}")
    assert engine.store.audit.verify().broken_at == broken_at
    engine.arm(ArmRequest())
    assert engine.store.audit.verify().broken_at == broken_at and list(engine.store.audit.entries())


def test_verify_names_an_entry_that_is_no_longer_text(engine, home):
    for _ in range(5):
        engine.arm(ArmRequest())
    with closing(sqlite3.connect(home.store)) as intruder:
        intruder.executescript("DROP TRIGGER audit_keeps_text; UPDATE audit SET detail = detail || x'ff' WHERE seq = 3")
    assert engine.store.audit.verify().broken_at == 3


def test_each_format_has_a_stored_example():
    assert [dump.stem for dump in RELEASED] == [f"format-{number}" for number in range(1, VERSION + 1)]


@pytest.mark.parametrize("dump", RELEASED, ids=lambda dump: dump.stem)
def test_a_released_store_opens_whole(home, clock, dump):
    os.makedirs(home.path)
    with closing(sqlite3.connect(home.store)) as old:
        old.executescript(dump.read_text())
    engine = open_engine(home, "test", clock, starts_watcher=False)
    stalled, failed = (detail_view(engine, engine.job(tag)) for tag in ("export", "build"))
    assert (stalled["state"], stalled["class"], stalled["diagnosis"]["cause"]) == ("stalled", "marathon", "lock")
    assert [record["verdict"] for record in stalled["evidence"]] == ["progress", "progress", "weak"]
    assert [incident["kind"] for incident in stalled["incidents"]] == ["no_progress"]
    assert (failed["outcome"], failed["ending"]) == ("failed", "exit status 2")
    assert engine.heartbeat("export", "a later release answers it").job.state == "armed"
    chain = engine.store.audit.verify()
    assert (chain.entries, chain.broken_at) == (8, None)
    engine.close()

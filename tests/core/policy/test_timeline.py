import json

import pytest

from headway.core.model import ArmRequest, Look, Observation
from headway.core.policy.timeline import BITS, SLOTS, timeline


def look(engine, job, verdict=None, **usage):
    found = [Observation(source="output", verdict=verdict, text="line")] if verdict else []
    engine.record_look(job.id, found, Look(process_count=1, **usage), final=False, baselines=None)


def test_a_long_life_keeps_its_shape_in_a_bounded_size(engine, clock):
    job = engine.arm(ArmRequest(timeout_seconds=10**6)).job
    for verdict, cpu in [("progress", 400)] * 100 + [("noise", 0)] * 300:
        look(engine, job, verdict, cpu_percent=cpu, memory_bytes=200 << 20)
        clock.advance(600)
    stored = engine.job(job.tag)
    life = timeline(stored, clock())
    quarter = len(life.verdicts) // 4
    assert SLOTS / 2 <= len(life.verdicts) <= SLOTS and len(json.dumps(stored.timeline)) < 4 * SLOTS
    assert set(life.verdicts[:quarter]) == {BITS["progress"]} and set(life.verdicts[quarter + 2 : -1]) == {
        BITS["noise"]
    }
    assert life.cpu_percent[quarter - 1] == pytest.approx(400, rel=0.1) and life.cpu_percent[quarter + 2] == 0
    assert life.memory_bytes == pytest.approx([200 << 20] * len(life.verdicts), rel=0.1)


def test_a_step_of_the_clock_breaks_nothing(engine, clock):
    job = engine.arm(ArmRequest()).job
    for step in (100, -5000, 10**8):
        clock.wall += step
        look(engine, job, "progress", cpu_percent=abs(step) % 90)
        life = timeline(engine.job(job.tag), clock())
        assert 0 < len(life.verdicts) == len(life.cpu_percent) == len(life.memory_bytes) <= SLOTS

"""A diagnosis on request: the watcher's own sources, sampled a few times in a row. Nothing is stored."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

from .. import clock
from ..config.home import Home, locate
from ..engine import intake
from ..engine.engine import Engine
from ..model import ArmRequest, Job, Look, Sandboxed
from ..sources.delegated import Delegated
from ..system import identity
from ..system.current import this_system
from ..system.interface import System
from .job_sources import PATIENCE_SECONDS, JobWatch

SAMPLES = 5
JVM_SAMPLES = 10  # a thread that is blocked on a monitor shows only once a second
STEP_SECONDS = 0.15
HELPER_SECONDS = 30.0  # for py-spy, or a container's engine


def inspect_process(pid: int, system: System | None = None, *, is_sandboxed: bool = False) -> Look:
    job = intake.draft_job(ArmRequest(pid=pid, sandboxed=Sandboxed() if is_sandboxed else None))
    system = system or this_system()
    stat = system.stat(pid)
    return _inspect(job.replace(pid_started=stat and stat.started), locate(), system)


def inspect_job(engine: Engine, job: Job) -> Look:
    stored = engine.store.looks.get(job.id)
    if not job.live:
        return stored.replace(diagnosis=None)
    if stored.diagnosis and job.namespace != identity.namespace():
        return stored
    found = {key: one for key, one in engine.store.looks.baselines(job.id).items() if key == Delegated.__name__}
    fresh = _inspect(
        job.replace(watch=(), logs=(), expect=(), fail_on=(), done_on=()), engine.home, this_system(), found
    )
    fresh = fresh.replace(blind=list({pair[0]: pair for pair in (*stored.blind, *fresh.blind)}.values()))
    if fresh.diagnosis is None or stored.diagnosis is None:
        return fresh if fresh.diagnosis else stored
    # A slow poll or slow work looks like one long sleep in under a second; the watcher has seen more.
    # It has also seen what came and went, such as a worker.
    now, seen = fresh.diagnosis, stored.diagnosis
    knows_better = now.cause == "sleeping" and seen.cause in ("polling", "working", "lock")
    is_same = (now.cause, now.pid, now.holder_pid) == (seen.cause, seen.pid, seen.holder_pid) and job.open_incidents
    if knows_better or (is_same and now.cause != "working") or now.pid is None:
        return fresh.replace(diagnosis=seen.replace(where=now.where, stacks=now.stacks) if now.stacks else seen)
    return fresh.replace(diagnosis=now.replace(last_line=seen.last_line or now.last_line))


def _inspect(job: Job, home: Home, system: System, baselines: Mapping[str, Any] | None = None) -> Look:
    span = SAMPLES * STEP_SECONDS
    now = clock.now()
    job = job.replace(state="armed", timeout_seconds=span, window_seconds=span, reset_mono=now.mono - span)
    job = job.replace(strong_mono=job.reset_mono)
    watch = JobWatch(job, home, system, baselines or {}, patience=HELPER_SECONDS)
    looks = []
    for turn in range(JVM_SAMPLES):
        if turn == SAMPLES and not (watch.tree and any(one.futile_wakes for one in watch.tree.living())):
            break
        time.sleep(STEP_SECONDS if turn else 0)
        system.new_pass()
        watch.sample_now(clock.now(), seconds=PATIENCE_SECONDS + HELPER_SECONDS * bool(job.container and not turn))
        looks.append(watch.look())
        if not (watch.tree or job.container or job.cgroup):
            break
    watch.close()
    # The first sample takes all earlier output for new. After it, work at any sample means that it is working.
    working = [look for look in looks[1:] if look.diagnosis and look.diagnosis.cause == "working"]
    return watch.with_stacks(working[-1] if len(working) > 1 else looks[-1], HELPER_SECONDS)

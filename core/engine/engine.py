"""The one way to change anything.

Each method first reads what it needs of files and processes. Then, in one transaction that does no other I/O, it reads
the job, asks the policy and writes its decision.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from .. import clock as system_clock
from ..clock import Clock, Moment
from ..config import settings
from ..config.home import Home
from ..config.place import place
from ..errors import HeadwayError, Refusal, UsageError
from ..model import ArmRequest, Evidence, Job, Observation, Reading
from ..policy.decision import Decision
from ..processes.liveness import has_died, has_ended_unseen, process_runs
from ..store import Store
from ..store.database import BUSY_SECONDS
from ..store.spool import SWEPT, left_status
from . import catch_up, intake
from .agents import AgentRecords
from .ledger import Ledger, audited_state, safe

if TYPE_CHECKING:
    from ..policy.ending import Grounds

    Rule = Callable[[Job, Moment], Decision]


class Engine:
    """For one thread. Reads go through `store`. A Refusal is audited before it is raised.

    With `rehearse`, an action is decided and its Refusal raised, but nothing is written or signalled.
    """

    def __init__(
        self,
        home: Home,
        interface: str,
        clock: Clock = system_clock.now,
        *,
        starts_watcher: bool = True,
        busy_seconds: float = BUSY_SECONDS,
    ) -> None:
        self.home = home
        self.clock = clock
        self.store = Store(home, busy_seconds)
        self.ledger = Ledger(self.store, interface)
        self.agents = AgentRecords(self.store, self.ledger, clock)
        self._starts_watcher = starts_watcher
        clock()  # its first call reads the boot's id, which must not wait until the store is locked

    def close(self) -> None:
        self.store.database.close()

    def job(self, tag: str) -> Job:
        if job := self.store.jobs.by_tag(tag) if intake.is_tag(tag) else None:
            return job
        from difflib import get_close_matches

        if any(incident.tag == tag for incident in self.store.incidents.open_of_agents()):
            raise HeadwayError(f"{tag} is a coding agent's session and not a job; see headway agents")
        tags = self.store.jobs.recent_tags(1000)
        near = [known for known in tags if tag and known.startswith(tag)][:3] or get_close_matches(tag[:200], tags)
        hint = f"did you mean {' or '.join(near)}?" if near else "headway list --all shows them"
        raise HeadwayError(f"unknown tag {tag[:200]!r}; {hint}")

    def needs_watcher(self) -> bool:
        return self.store.jobs.any_live() or self.agents.watched()

    def ensure_watcher(self) -> None:
        """Start the watcher if it is needed and none runs."""
        if self._starts_watcher and self.needs_watcher():
            from ..launcher.start import ensure_watcher

            ensure_watcher(self.home)

    def sweep_after_upgrade(self) -> None:
        """Remove the output that release 0.1.0 kept. After the first time, this costs one look at a file."""
        if not os.path.exists(os.path.join(self.home.spools, SWEPT)) and os.path.isdir(self.home.spools):
            from ..sources.text.kept_output import sweep

            sweep(self.home, self.store)

    def arm(self, request: ArmRequest, thresholds: Mapping[str, float] | None = None, action: str = "arm") -> Decision:
        """With `retry_of`, the gate of the retry is passed in the same transaction."""
        from ..policy.arming import arm, hand_over
        from ..sources.baselines import at_arming

        classes = thresholds or settings.load(self.home).classes
        draft = intake.draft_job(request).replace(place=place(self.home), api=request.api)
        request = request.replace(why=intake.text(request.why, "--why"))
        earlier = self._stored(request.retry_of) if request.retry_of else None
        gate = self._retry_gate(earlier) if earlier else []
        baselines = at_arming(draft)
        if (holder := self.store.jobs.by_tag(draft.tag) if draft.tag else None) and holder.live:
            self._end_if_dead(holder)
        with self.store.database:
            draft, now = draft.replace(tag=draft.tag or self._unused_tag(draft)), self.clock()
            namesake = self.store.jobs.by_tag(draft.tag)
            earlier = earlier and self._stored(earlier.id)

            def write() -> Decision:
                given_up = earlier and self._write_all(earlier, gate, now)
                decision = self._write(None, arm(draft, request, classes, namesake, now, action), now)
                if baselines:
                    self.store.looks.save_baselines(decision.job.id, baselines)
                if given_up:
                    self._write(given_up, hand_over(given_up, decision.job), now)
                return decision

            outcome = self._unless_refused(write, action, (earlier or draft).tag, earlier or namesake, None, now)
        return self._conclude(outcome)

    def heartbeat(self, tag: str, note: str | None, *, rehearse: bool = False) -> Decision:
        from ..policy.operator import heartbeat

        note, job = intake.text(note, "the note"), self.job(tag)
        unread = [] if rehearse else self._unread(job)
        return self._act("heartbeat", job, lambda job, now: heartbeat(job, note, now), note, rehearse, unread)

    def report(
        self,
        tag: str,
        *,
        phase: str | None = None,
        count: float | None = None,
        total: float | None = None,
        failed: str | None = None,
    ) -> Decision:
        from ..policy.operator import report

        values = intake.text(phase, "--phase"), intake.number(count, "--count"), intake.number(total, "--total")
        failed = intake.text(failed, "--failed")
        return self._act("report", self.job(tag), lambda job, now: report(job, *values, failed, now), None, False)

    def take_reports(self, job: Job, read: Callable[[Job], Reading]) -> Job | None:
        """Record what is new in a report file, and end the job if its block has ended. `read` only reads memory."""
        unread, items, ending = catch_up.Unread(), (), read(job).outcome
        if ending:
            unread, items = catch_up.unread_failures(self, job), catch_up.unread_items(self, job, ends_now=False)
        with self.store.database:
            # Read again under the lock, so that no other reader can overtake this one.
            reading = read(self._stored(job.id)).replace(outcome=ending)
            after = self.apply(job.id, [*unread.rules(), *catch_up.taking(reading, items)])
            self._add_blind(job.id, unread.blind)
        self.ensure_watcher()
        return after

    def reclassify(
        self,
        tag: str,
        *,
        job_class: str | None = None,
        timeout_seconds: float | None = None,
        why: str | None = None,
        evidence_id: int | None = None,
        observed: str | None = None,
        rehearse: bool = False,
    ) -> Decision:
        from ..policy.operator import reclassify

        why, observed = intake.text(why, "--why"), intake.text(observed, "--observed")
        thresholds = settings.load(self.home).classes

        def rule(job: Job, _: Moment) -> Decision:
            cited = self._cited(job, evidence_id, 5)
            return reclassify(job, job_class, timeout_seconds, thresholds, why=why, cited=cited, observed=observed)

        return self._act("reclassify", self.job(tag), rule, why, rehearse)

    def disarm(
        self,
        tag: str,
        reason: str,
        *,
        note: str | None = None,
        evidence_id: int | None = None,
        observed: str | None = None,
        rehearse: bool = False,
    ) -> Decision:
        from ..policy.ending import disarm, is_completed

        job, words = self.job(tag), intake.text(reason, "--reason")
        unread = [] if rehearse else self._unread(job, ending=True, clean=is_completed(words or ""))
        running = process_runs(job)

        def rule(job: Job, now: Moment) -> Decision:
            return disarm(job, self._grounds(job, reason, note, evidence_id, observed), running, now)

        return self._act("disarm", job, rule, words, rehearse, unread)

    def stop(
        self,
        tag: str,
        reason: str,
        *,
        note: str | None = None,
        evidence_id: int | None = None,
        observed: str | None = None,
        force: bool = False,
        rehearse: bool = False,
    ) -> Decision:
        """The only code in Headway that signals a job, and only once the reason is on record."""
        from ..policy.ending import stop
        from ..processes.stopping import Processes, find_processes, names, signal_job

        job = self.job(tag)
        unread = [] if rehearse else self._unread(job, ending=True)
        running, baselines = process_runs(job), self.store.looks.baselines(job.id)
        found = find_processes(job, baselines) if job.live or job.stop_reason else Processes([], [])

        def rule(job: Job, _: Moment) -> Decision:
            grounds = self._grounds(job, reason, note, evidence_id, observed)
            return stop(job, grounds, running, force, found.identities, names(found.daemons))

        decision = self._act("stop", job, rule, intake.text(reason, "--reason"), rehearse, unread)
        if decision.entry and not rehearse:
            signal_job(decision.job, baselines, found, force)
        return decision

    def retry_request(self, tag: str, *, rehearse: bool = False) -> ArmRequest:
        """What to arm, with action "retry", for the items that a batch's latest generation still misses.

        It is a forecast, and writes nothing but the audit entry of a refusal.
        """
        from ..policy.arming import next_generation

        job = self.job(tag)
        while job.retried_as and (later := self.store.jobs.by_id(job.retried_as)):
            job = later
        after = job
        try:
            for rule in self._retry_gate(job):
                after = rule(after, self.clock()).job
        except Refusal as refusal:
            if rehearse:
                raise
            self.audit_refusal("retry", job.tag, refusal, None)
            self.ensure_watcher()
            raise
        return next_generation(after)

    def snooze(self, tag: str, seconds: float) -> Decision:
        from ..policy.operator import snooze

        return self._act("snooze", self.job(tag), lambda job, now: snooze(job, seconds, now), None, False)

    def audit_refusal(self, action: str, tag: str, refusal: Refusal, words: str | None) -> None:
        """For a refusal that a rehearsal raised, and that the operator was given as final."""
        job = self.job(tag)
        with self.store.database:
            self._refuse(action, tag, job, refusal, intake.text(words, "--reason"), self.clock())

    def exited(
        self,
        job_id: int,
        status: int | None,
        last_words: Sequence[Observation] = (),
        *,
        interrupted: bool = False,
        blind: Sequence[Sequence[str]] = (),
    ) -> Job | None:
        """Rule 7. `status` is negative after death by a signal, and None where it cannot be known.

        `blind` has the source and reason of what could not be read at the end. Call it outside any transaction.
        """
        if (job := self.store.jobs.by_id(job_id)) is None:
            return None
        *unread, end = self._exit_rules(job, status, last_words, interrupted)
        with self.store.database:
            self.apply(job_id, unread)  # stored first, since the end cites failure records
            if ended := self.apply(job_id, [end]):
                self._add_blind(job_id, blind)
            return ended

    def apply(self, job_id: int, rules: Sequence[Rule]) -> Job | None:
        """Apply rules that cannot refuse, such as those for evidence and time, in order."""
        with self.store.database:
            job = self.store.jobs.by_id(job_id)
            return job and self._write_all(job, rules, self.clock())

    def _end_if_dead(self, job: Job) -> None:
        """So that a job that has died frees its tag, though no watcher has seen that yet."""
        from ..launcher.start import has_watcher
        from ..sources.text.kept_output import keep_log

        if has_died(job, self.home, is_watched=has_watcher(self.home, job)) and (ended := self.exited(job.id, None)):
            keep_log(self.home, ended)

    def _unread(self, job: Job, *, ending: bool = False, clean: bool = False) -> list[Rule]:
        """Rules that record what an operator's action must not miss, though no sample has seen it yet."""
        reading = catch_up.unread_reports(self, job)
        rules, items = catch_up.unread_failures(self, job).rules(), ()
        if job.live and job.expect and (ending or (reading and reading.outcome)):
            items = catch_up.unread_items(self, job, ends_now=not job.pid or bool(process_runs(job)))
        return [*rules, *catch_up.taking(reading, items), *(catch_up.crediting(items, clean=clean) if items else ())]

    def _exit_rules(
        self, job: Job, status: int | None, last_words: Sequence[Observation] = (), interrupted: bool = False
    ) -> list[Rule]:
        """Those for what the job left behind, and last the one that ends it."""
        from ..policy.ending import awaits_exit, exited, last_word

        ends_now, status = status is not None, left_status(self.home, job) if status is None else status
        reading = catch_up.unread_reports(self, job)
        items = catch_up.unread_items(self, job, ends_now=ends_now) if awaits_exit(job, status) else ()
        # Items and the report file have just been read anew.
        words = [seen for seen in last_words if seen.item is None and seen.reading is None]
        if reading and reading.outcome:
            heard = {seen.text for seen in words}
            words += [seen for seen in catch_up.unread_failures(self, job).lines if seen.text not in heard]
        return [
            *(lambda job, now, seen=seen: last_word(job, seen, status, now) for seen in words),
            *catch_up.taking(reading and reading.replace(readings_before=None), items),
            *(catch_up.crediting(items, clean=status == 0 and not interrupted) if items else ()),
            lambda job, now: exited(job, status, now, self.store.evidence.failures(job.id), interrupted=interrupted),
        ]

    def _retry_gate(self, job: Job) -> list[Rule]:
        from ..policy.arming import give_up
        from ..processes.stopping import workers_run

        # Asked first, so that no worker can write an item after the items were read.
        running = workers_run(job, self.store.looks.baselines(job.id))
        unread = (
            self._exit_rules(job, None)
            if job.live and has_ended_unseen(job, self.home)
            else self._unread(job, ending=True)
        )
        return [*unread, lambda job, now: give_up(job, running, self.store.evidence.failures(job.id), now)]

    def _add_blind(self, job_id: int, blind: Sequence[Sequence[str]]) -> None:
        if blind:
            look = self.store.looks.get(job_id)
            pairs = dict.fromkeys((source, safe(reason)) for source, reason in (*look.blind, *blind))
            self.store.looks.save(job_id, look.replace(blind=list(pairs)))

    def _stored(self, job_id: int) -> Job:
        if job := self.store.jobs.by_id(job_id):
            return job
        raise HeadwayError("the job is no longer stored")

    def _act(
        self, action: str, job: Job, rule: Rule, words: str | None, rehearse: bool, unread: Sequence[Rule] = ()
    ) -> Decision:
        """`unread` comes first, so that the rule can cite or answer what it records."""
        if rehearse:
            return rule(job, self.clock())
        with self.store.database:
            job, now = self._stored(job.id), self.clock()

            def write() -> Decision:
                informed = self._write_all(job, unread, now)
                return self._write(informed, rule(informed, now), now)

            outcome = self._unless_refused(write, action, job.tag, job, words, now)
        return self._conclude(outcome)

    def _unless_refused(
        self, write: Callable[[], Decision], action: str, tag: str, job: Job | None, words: str | None, now: Moment
    ) -> Decision | Refusal:
        """Rule 10: a refusal takes back all that `write` had written, and leaves only its audit entry."""
        self.store.database.rows("SAVEPOINT action")
        try:
            return write()
        except Refusal as refusal:
            self.store.database.rows("ROLLBACK TO action")
            return self._refuse(action, tag, job, refusal, words, now)

    def _write_all(self, job: Job, rules: Sequence[Rule], now: Moment) -> Job:
        # What needs no audit entry is stored together with what follows it, as one revision of the job.
        pending = Decision(job=job)
        for rule in rules:
            decision = rule(pending.job, now)
            pending = decision.replace(evidence=[*pending.evidence, *decision.evidence])
            if pending.entry:
                pending = Decision(job=(job := self.ledger.write(job, pending, now)))
        return self.ledger.write(job, pending, now)

    def _write(self, before: Job | None, decision: Decision, now: Moment) -> Decision:
        return decision.replace(job=self.ledger.write(before, decision, now))

    def _conclude(self, outcome: Decision | Refusal) -> Decision:
        """After the commit, since a refusal's audit entry must not be rolled back by raising it."""
        self.ensure_watcher()
        if isinstance(outcome, Refusal):
            raise outcome
        return outcome

    def _refuse(
        self, action: str, tag: str, job: Job | None, error: Refusal, words: str | None, now: Moment
    ) -> Refusal:
        state = job and audited_state(job)
        self.ledger.audit(action, tag, str(error), now, refused=True, before=state, after=state, justification=words)
        return error

    def _cited(self, job: Job, evidence_id: int | None, rule: int) -> Evidence | None:
        if evidence_id is None:
            return None
        if not isinstance(evidence_id, int):
            raise UsageError(f"an evidence id is a whole number, not {evidence_id!r}")
        record = self.store.evidence.by_id(evidence_id) if abs(evidence_id) < 2**63 else None
        if record is None or record.job_id != job.id:
            raise Refusal(rule, f"{job.tag} has no evidence record {evidence_id}; headway show {job.tag} lists them")
        return record

    def _grounds(
        self, job: Job, reason: str, note: str | None, evidence_id: int | None, observed: str | None
    ) -> Grounds:
        from ..policy.ending import Grounds

        return Grounds(
            reason=intake.text(reason, "--reason") or "",
            note=intake.text(note, "--note"),
            observed=intake.text(observed, "--observed"),
            cited=self._cited(job, evidence_id, 6) if job.live else None,
            failures=self.store.evidence.failures(job.id),
        )

    def _unused_tag(self, draft: Job) -> str:
        digits = 4
        while self.store.jobs.by_tag(tag := intake.fresh_tag(draft, digits)):
            digits += 1
        return tag

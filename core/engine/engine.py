"""The methods by which jobs change: one for each thing that can happen to a job.

Each first reads what it needs of files and processes. Then, in one transaction that does no other I/O, it reads the
job, asks the policy and writes its decision.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from ..clock import Clock, Moment
from ..config import settings
from ..config.home import Home
from ..config.place import place
from ..errors import HeadwayError, Refusal, StoreError, UsageError
from ..model import ArmRequest, Diagnosis, Evidence, Item, Job, Look, Observation, Reading
from ..policy import adopted, arming, ending, operator, progress, timeline, unsampled
from ..policy.decision import Decision, Rule
from ..policy.ending import Grounds
from ..processes.job_processes import JobProcesses
from ..processes.liveness import has_died, has_ended_unseen
from ..store import Store
from ..store.spool import REPORTS, left_status
from ..text.safe import safe
from . import intake
from .ledger import Ledger, audited_state
from .probe import Probe

if TYPE_CHECKING:
    from .agents import AgentRecords

    class Given(TypedDict, total=False):
        note: str | None
        evidence_id: int | None
        observed: str | None


SEARCH_SECONDS = 1.0  # at a job's end, for `--fail-on` in what the watcher has not read


class Engine:
    """For one thread; `wiring.open_engine` makes one. A Refusal is audited before it is raised.

    `on_work` is called after each action while there is something to watch. With `rehearse`, an action is decided and
    its Refusal raised, but nothing is written or signalled.
    """

    def __init__(
        self, home: Home, store: Store, interface: str, clock: Clock, probe: Probe, on_work: Callable[[], object]
    ) -> None:
        self.home, self.store, self.clock = home, store, clock
        self.ledger = Ledger(store, interface)
        self._probe, self._on_work = probe, on_work
        clock()  # its first call reads the boot's id, which must not wait until the store is locked

    @cached_property
    def agents(self) -> AgentRecords:
        from .agents import AgentRecords

        return AgentRecords(self.store, self.ledger, self.clock)

    def close(self) -> None:
        self.store.database.close()

    def job(self, tag: str) -> Job:
        if job := self.store.jobs.by_tag(tag) if intake.is_tag(tag) else None:
            return job
        from difflib import get_close_matches

        if any(incident.tag == tag for incident in self.store.incidents.open_of_agents()):
            raise HeadwayError(f"{tag} is a coding agent's session and not a job; see headway show {tag}")
        tags = self.store.jobs.recent_tags(1000)
        near = [known for known in tags if tag and known.startswith(tag)][:3] or get_close_matches(tag[:200], tags)
        hint = f"did you mean {' or '.join(near)}?" if near else "headway list --all shows them"
        raise HeadwayError(f"unknown tag {tag[:200]!r}; {hint}")

    def needs_watcher(self) -> bool:
        return self.store.jobs.any_live() or self.agents.watched()

    def announce_work(self) -> None:
        if self.needs_watcher():
            self._on_work()

    def check_store_is_kept(self) -> None:
        """For whoever waits on the store: raise a StoreError if it will show no more changes."""
        if self.store.database.is_gone():
            raise StoreError(f"the store {self.home.store} was deleted")

    def check_store(self, *, by_writing: bool = False) -> None:
        """Raise a StoreError if the store is gone or of a later release; `by_writing`, also if it is locked."""
        self.check_store_is_kept()
        self.store.database.check_version()
        if by_writing:
            with self.store.database:
                pass

    def arm(self, request: ArmRequest, thresholds: Mapping[str, float] | None = None, action: str = "arm") -> Decision:
        """With `retry_of`, the gate of the retry is passed in the same transaction."""
        classes = thresholds or settings.load(self.home).classes
        outer = self.store.jobs.by_tag(tag) if intake.is_tag(tag := os.environ.get("HEADWAY_TAG", "")) else None
        draft = intake.draft_job(request).replace(place=place(self.home), api=request.api, within=outer and outer.id)
        request = request.replace(why=intake.text(request.why, "--why"))
        earlier = self._stored(request.retry_of) if request.retry_of else None
        gate = self._retry_gate(earlier) if earlier else []
        baselines = self._probe.baselines_at_arming(draft)
        if (holder := self.store.jobs.by_tag(draft.tag) if draft.tag else None) and holder.live:
            self._end_if_dead(holder)
        with self.store.database:
            draft, now = draft.replace(tag=draft.tag or self._unused_tag(draft)), self.clock()
            namesake = self.store.jobs.by_tag(draft.tag)
            earlier = earlier and self._stored(earlier.id)

            def write() -> Decision:
                given_up = earlier and self._write_all(earlier, gate, now)
                decision = self._write(None, arming.arm(draft, request, classes, namesake, now, action), now)
                if baselines:
                    self.store.looks.save_baselines(decision.job.id, baselines)
                if given_up:
                    self._write(given_up, arming.hand_over(given_up, decision.job), now)
                return decision

            outcome = self._unless_refused(write, action, (earlier or draft).tag, earlier or namesake, None, now)
        return self._conclude(outcome)

    def heartbeat(self, tag: str, note: str | None, *, rehearse: bool = False) -> Decision:
        note, job = intake.text(note, "the note"), self.job(tag)
        unread = [] if rehearse else self._unread(job)
        return self._act("heartbeat", job, lambda job, now: operator.heartbeat(job, note, now), note, rehearse, unread)

    def report(
        self,
        tag: str,
        *,
        phase: str | None = None,
        count: float | None = None,
        total: float | None = None,
        failed: str | None = None,
    ) -> Decision:
        values = intake.text(phase, "--phase"), intake.number(count, "--count"), intake.number(total, "--total")
        failed = intake.text(failed, "--failed")
        return self._act(
            "report", self.job(tag), lambda job, now: operator.report(job, *values, failed, now), None, False
        )

    def take_reports(self, job: Job, read: Callable[[Job], Reading]) -> Job | None:
        """Record what is new in a report file, and end the job if its block has ended. `read` only reads memory."""
        outcome = read(job).outcome
        unread = self._unread_failures(job) if outcome else unsampled.Unread()
        items = self._unread_items(job, ends_now=False) if outcome else ()
        with self.store.database:
            # Read again under the lock, so that no other reader can overtake this one.
            reading = read(self._stored(job.id)).replace(outcome=outcome)
            after = self._apply(job.id, [*unread.rules(), *unsampled.taking(reading, items)])
            self._add_blind(job.id, unread.blind)
        self.announce_work()
        return after

    def reclassify(
        self,
        tag: str,
        *,
        job_class: str | None = None,
        timeout_seconds: float | str | None = None,
        why: str | None = None,
        evidence_id: int | None = None,
        observed: str | None = None,
        heartbeat: str | None = None,
        rehearse: bool = False,
    ) -> Decision:
        """With `heartbeat`, one with that note follows in the same transaction, and the note can be the evidence."""
        why, observed, job = intake.text(why, "--why"), intake.text(observed, "--observed"), self.job(tag)
        note, thresholds = intake.text(heartbeat, "the note"), settings.load(self.home).classes

        def rule(job: Job, _: Moment) -> Decision:
            cited = self._cited(job, evidence_id, 5)
            account = observed or (None if cited else note)
            return operator.reclassify(
                job, job_class, timeout_seconds, thresholds, why=why, cited=cited, observed=account
            )

        if note is None:
            return self._act("reclassify", job, rule, why, rehearse)
        action, first = operator.before_heartbeat(job, note, rule, self.clock())
        first += [] if rehearse else self._unread(job)
        words = why if action == "reclassify" else note
        return self._act(action, job, lambda job, now: operator.heartbeat(job, note, now), words, rehearse, first)

    def disarm(self, tag: str, reason: str, *, rehearse: bool = False, **given: Unpack[Given]) -> Decision:
        job, words = self.job(tag), intake.text(reason, "--reason")
        unread = [] if rehearse else self._unread(job, ends=True, clean=ending.is_completed(words or ""))
        running = JobProcesses(job).alive()

        def rule(job: Job, now: Moment) -> Decision:
            return ending.disarm(job, self._grounds(job, reason, **given), running, now)

        return self._act("disarm", job, rule, words, rehearse, unread)

    def stop(
        self, tag: str, reason: str, *, force: bool = False, rehearse: bool = False, **given: Unpack[Given]
    ) -> Decision:
        return self._stop(self.job(tag), reason, given, force=force, rehearse=rehearse)

    def give_up(self, job_id: int, flag: str, announce: Callable[[], object], *, force: bool = False) -> bool:
        """Stop a job on the instruction that `flag` gave ahead. `announce` is called just before it is signalled."""

        def amend(job: Job, stopping: Decision) -> Decision:
            return ending.give_up(job, self.store.looks.get(job.id), stopping)

        reason = f"cancelled: its review stayed open, and it was started with {flag}"
        return bool(self._stop(self._stored(job_id), reason, {}, force=force, amend=amend, announce=announce).entry)

    def _stop(
        self,
        job: Job,
        reason: str,
        given: Given,
        *,
        force: bool,
        rehearse: bool = False,
        amend: Callable[[Job, Decision], Decision] = lambda _, stopping: stopping,
        announce: Callable[[], object] = lambda: None,
    ) -> Decision:
        """The only code in Headway that signals a job, and only once the reason is on record."""
        from ..processes.members import Processes, names

        unread = [] if rehearse else self._unread(job, ends=True)
        running, baselines = JobProcesses(job).alive(), self.store.looks.baselines(job.id)
        found = JobProcesses(job, baselines).members() if job.live or job.stop_reason else Processes([], [])

        def rule(job: Job, _: Moment) -> Decision:
            grounds = self._grounds(job, reason, **given)
            return amend(job, ending.stop(job, grounds, running, force, found.identities, names(found.daemons)))

        decision = self._act("stop", job, rule, intake.text(reason, "--reason"), rehearse, unread)
        if decision.entry and not rehearse:
            try:
                announce()
            finally:
                JobProcesses(decision.job, baselines).signal(found, force)
        return decision

    def retry_request(self, tag: str, *, rehearse: bool = False) -> ArmRequest:
        """What to arm, with action "retry", for the items that a batch's latest generation still misses.

        It is a forecast, and writes nothing but the audit entry of a refusal.
        """
        job = self.job(tag)
        while job.retried_as and (later := self.store.jobs.by_id(job.retried_as)):
            job = later
        try:
            after = self._forecast(job, self._retry_gate(job))
        except Refusal as refusal:
            if rehearse:
                raise
            self.audit_refusal("retry", job.tag, refusal, None)
            self.announce_work()
            raise
        return arming.next_generation(after)

    def snooze(self, tag: str, seconds: float, *, rehearse: bool = False) -> Decision:
        return self._act("snooze", self.job(tag), lambda job, now: operator.snooze(job, seconds, now), None, rehearse)

    def audit_refusal(self, action: str, tag: str, refusal: Refusal, words: str | None) -> None:
        """For a refusal that a rehearsal raised, and that the operator was given as final."""
        job = self.job(tag)
        with self.store.database:
            self._refuse(action, tag, job, refusal, intake.text(words, "--reason"), self.clock())

    def record_look(
        self, job_id: int, found: Sequence[Observation], look: Look, *, final: bool, baselines: Mapping[str, Any] | None
    ) -> Job | None:
        """What a sample of all its sources has found. After a `final` one that found no progress, the job expires."""
        with_look = (*progress.WAIT_RULES, progress.expire) if final else progress.WAIT_RULES
        rules = [*unsampled.observing(found), *(lambda job, now, rule=rule: rule(job, look, now) for rule in with_look)]
        rules.append(lambda job, now: Decision(job=timeline.with_usage(job, look, now)))
        with self.store.database:
            job = self._apply(job_id, rules)
            if job and job.live:
                self.store.looks.save(job.id, look)
                if look.diagnosis and job.open_incidents:
                    self._keep_diagnosis(job, look.diagnosis)
                if baselines is not None:
                    self.store.looks.save_baselines(job.id, baselines)
        return job

    def observe(self, job_id: int, found: Sequence[Observation]) -> Job | None:
        """What a job's runner has found in files that only it may read."""
        return self._apply(job_id, unsampled.observing(found))

    def follow_adopted(self, job_id: int, changes: Mapping[str, Any]) -> Job | None:
        """`changes` are fields of the job, as its adopter has come to know them."""
        return self._apply(job_id, [lambda job, now: adopted.follow(job, changes, now)])

    def drop_baselines(self, job_id: int) -> None:
        """Its sources start afresh, since what they stored cannot be read."""
        with self.store.database:
            self.store.looks.save_baselines(job_id, {})

    def audit_failed_notice(self, channel: str, error: str, tag: str | None) -> None:
        with self.store.database:
            self.ledger.audit("notify", tag, f"the notifier {channel} failed: {error}", self.clock())

    def excuse(self, job_id: int, seconds: float) -> Job | None:
        """Rule 2: the machine stood still for that long, or has been rebooted."""
        return self._apply(job_id, [lambda job, now: progress.excuse(job, seconds, now)])

    def exited(
        self,
        job_id: int,
        status: int | None,
        last_words: Sequence[Observation] = (),
        *,
        interrupted: bool = False,
        reading_seconds: float | None = None,
        items: Sequence[Item] = (),
    ) -> Job | None:
        """Rule 7. `status` is negative after death by a signal, and None where it cannot be known.

        `reading_seconds` has its last words read here, within that time. `items` are those that only
        the caller can see. Call it outside any transaction.
        """
        if (job := self.store.jobs.by_id(job_id)) is None:
            return None
        text = self._unread_text(job, reading_seconds) if reading_seconds and job.live else unsampled.Unread()
        *unread, end = self._exit_rules(job, status, [*last_words, *text.lines], interrupted, items)
        with self.store.database:
            self._apply(job_id, unread)  # stored first, since the end cites failure records
            if ended := self._apply(job_id, [end]):
                self._add_blind(job_id, text.blind)
            return ended

    def forget_ended(self, before: float, limit: int) -> bool:
        """Remove up to `limit` jobs that ended before that time. Returns whether more may be left."""
        with self.store.database:
            self.store.incidents.delete_agents_resolved_before(before)
            deleted = self.store.jobs.delete_ended_before(before, limit)
            if deleted:
                self.store.incidents.delete_lone_diagnoses()
            return len(deleted) == limit

    def _keep_diagnosis(self, job: Job, diagnosis: Diagnosis) -> None:
        """Each incident keeps the one that it opened with, and takes the stacks that follow it."""
        for incident in self.store.incidents.open_of_job(job.id):
            kept = self.store.incidents.diagnosis(incident.id)
            if kept is None or (diagnosis.stacks and not kept.stacks and diagnosis.pid == kept.pid):
                self.store.incidents.save_diagnosis(incident.id, diagnosis)

    def _apply(self, job_id: int, rules: Sequence[Rule]) -> Job | None:
        """Apply rules that cannot refuse, such as those for evidence and time, in order."""
        with self.store.database:
            job = self.store.jobs.by_id(job_id)
            return job and self._write_all(job, rules, self.clock())

    def _end_if_dead(self, job: Job) -> None:
        """So that a job that has died frees its tag, though no watcher has seen that yet."""
        is_dead = has_died(job, self.home, is_watched=self._probe.has_watcher(job))
        if is_dead and (ended := self.exited(job.id, None)):
            self._probe.keep_log(ended)

    def _unread(self, job: Job, *, ends: bool = False, clean: bool = False) -> list[Rule]:
        """Rules that record what has been written since the last sample, so that an action can cite or answer it."""
        reading = self._unread_reports(job)
        rules, items = self._unread_failures(job).rules(), ()
        if job.live and job.expect and (ends or (reading and reading.outcome)):
            items = self._unread_items(job, ends_now=not job.pid or bool(JobProcesses(job).alive()))
        return [*rules, *unsampled.taking(reading, items), *unsampled.crediting(items, clean=clean)]

    def _unread_text(self, job: Job, seconds: float | None) -> unsampled.Unread:
        return self._probe.unread_text(job, self.store.looks.baselines(job.id), self.clock(), seconds)

    def _unread_failures(self, job: Job) -> unsampled.Unread:
        return self._unread_text(job, None) if job.live and job.fail_on else unsampled.Unread()

    def _unread_items(self, job: Job, *, ends_now: bool) -> Sequence[Item]:
        if job.stop_reason or job.sandbox or not job.missing:
            return ()
        mono = self.clock().mono if ends_now else None
        return self._probe.written_items(job, self.store.looks.baselines(job.id), mono)

    def _unread_reports(self, job: Job) -> Reading | None:
        if not (job.api and job.live):
            return None
        from ..store.report_file import read

        try:
            return read(self.home.spool(job.spool_name, REPORTS), job)
        except OSError:
            return None

    def _exit_rules(
        self,
        job: Job,
        status: int | None,
        words: Sequence[Observation] = (),
        interrupted: bool = False,
        items: Sequence[Item] = (),
    ) -> list[Rule]:
        """Those for what the job left behind, and last the one that ends it."""
        # Only a runner sees the end as it comes; the kernel's word is fetched some time later.
        ends_now = status is not None and bool(job.runner_pid or not job.pid)
        status = left_status(self.home, job) if status is None else status
        reading, failures = self._unread_reports(job), self.store.evidence.failures
        items = (items or self._unread_items(job, ends_now=ends_now)) if ending.awaits_exit(job, status) else ()
        if reading and reading.outcome:
            heard = {seen.text for seen in words}
            words = [*words, *(seen for seen in self._unread_failures(job).lines if seen.text not in heard)]
        return [
            *unsampled.before_exit(words, reading, items, status, interrupted),
            lambda job, now: ending.exited(job, status, now, failures(job.id), interrupted=interrupted),
        ]

    def _retry_gate(self, job: Job) -> list[Rule]:
        # Asked first, so that no worker can write an item after the items were read.
        running = JobProcesses(job, self.store.looks.baselines(job.id)).any_alive()
        unread = (
            self._exit_rules(job, None)
            if job.live and has_ended_unseen(job, self.home)
            else self._unread(job, ends=True)
        )
        return [*unread, lambda job, now: arming.give_up(job, running, self.store.evidence.failures(job.id), now)]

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
            return rule(self._forecast(job, unread), self.clock())
        with self.store.database:
            job, now = self._stored(job.id), self.clock()

            def write() -> Decision:
                informed = self._write_all(job, unread, now)
                return self._write(informed, rule(informed, now), now)

            outcome = self._unless_refused(write, action, job.tag, job, words, now)
        return self._conclude(outcome)

    def _forecast(self, job: Job, rules: Iterable[Rule]) -> Job:
        for rule in rules:
            job = rule(job, self.clock()).job
        return job

    def _unless_refused(
        self, write: Callable[[], Decision], action: str, tag: str, job: Job | None, words: str | None, now: Moment
    ) -> Decision | Refusal:
        """Rule 10: a refusal takes back all that `write` had written, and leaves only its audit entry."""
        self.store.database.rows("SAVEPOINT action")
        try:
            outcome = write()
        except Refusal as refusal:
            self.store.database.rows("ROLLBACK TO action")
            outcome = self._refuse(action, tag, job, refusal, words, now)
        self.store.database.rows("RELEASE action")  # each that stays slows every later write of its transaction
        return outcome

    def _write_all(self, job: Job, rules: Sequence[Rule], now: Moment) -> Job:
        # What needs no audit entry is stored together with what follows it, as one revision of the job.
        pending = Decision(job=job)
        for rule in rules:
            decision = rule(pending.job, now)
            self._pass_outwards(decision, now)
            pending = decision.replace(evidence=[*pending.evidence, *decision.evidence])
            if pending.entry:
                pending = Decision(job=(job := self.ledger.write(job, pending, now)))
        return self.ledger.write(job, pending, now)

    def _write(self, before: Job | None, decision: Decision, now: Moment) -> Decision:
        self._pass_outwards(decision, now)
        return decision.replace(job=self.ledger.write(before, decision, now))

    def _pass_outwards(self, decision: Decision, now: Moment) -> None:
        if decision.job.within and (outer := self.store.jobs.by_id(decision.job.within)):
            self._write(outer, progress.for_outer_job(decision, outer, now), now)

    def _conclude(self, outcome: Decision | Refusal) -> Decision:
        """After the commit, since a refusal's audit entry must not be rolled back by raising it."""
        self.announce_work()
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
        return operator.citable(job, evidence_id, record, rule)

    def _grounds(
        self,
        job: Job,
        reason: str,
        note: str | None = None,
        evidence_id: int | None = None,
        observed: str | None = None,
    ) -> Grounds:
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

"""The one way to change anything. Each method is one transaction: read the job, ask the policy, write its decision."""

from __future__ import annotations

from . import catch_up, intake, settings
from . import clock as system_clock
from .errors import HeadwayError, Refusal, UsageError
from .ledger import Ledger, audited_state
from .liveness import has_ended_unseen, process_runs
from .place import place
from .policy.decision import Decision
from .store import Store
from .store.database import BUSY_SECONDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from .clock import Clock, Moment
    from .home import Home
    from .model import ArmRequest, Evidence, Job, Observation
    from .policy.ending import Grounds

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
        self._starts_watcher = starts_watcher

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
        if self.store.jobs.any_live():
            return True
        from .agents.sessions import watching_agents

        return watching_agents(self.store)

    def ensure_watcher(self) -> None:
        """Start the watcher if it is needed and none runs."""
        if self._starts_watcher and self.needs_watcher():
            from .watcher.launch import ensure_watcher

            ensure_watcher(self.home)

    def arm(self, request: ArmRequest, thresholds: Mapping[str, float] | None = None, action: str = "arm") -> Decision:
        from .policy.arming import arm
        from .sources.baselines import at_arming

        thresholds = thresholds or settings.load(self.home).classes
        draft = intake.draft_job(request).replace(place=place(self.home))
        request = request.replace(why=intake.text(request.why, "--why"))
        baselines = at_arming(draft)
        with self.store.database:
            draft, now = draft.replace(tag=draft.tag or self._unused_tag(draft)), self.clock()
            namesake = self.store.jobs.by_tag(draft.tag)
            try:
                outcome = self._write(None, arm(draft, request, thresholds, namesake, now, action), now)
                if baselines:
                    self.store.looks.save_baselines(outcome.job.id, baselines)
                if request.retry_of:
                    later = outcome.job.id
                    self.apply(request.retry_of, [lambda job, _: Decision(job=job.replace(retried_as=later))])
            except Refusal as refusal:
                outcome = self._refuse(action, draft.tag, namesake, refusal, None, now)
        return self._conclude(outcome)

    def heartbeat(self, tag: str, note: str | None, *, rehearse: bool = False) -> Decision:
        from .policy.review import heartbeat

        note = intake.text(note, "the note")
        if not rehearse:
            catch_up.read_failures(self, self.job(tag))
        return self._act("heartbeat", tag, lambda job, now: heartbeat(job, note, now), note, rehearse)

    def report(
        self,
        tag: str,
        *,
        phase: str | None = None,
        count: float | None = None,
        total: float | None = None,
        failed: str | None = None,
    ) -> Decision:
        from .policy.review import report

        values = intake.text(phase, "--phase"), intake.number(count, "--count"), intake.number(total, "--total")
        failed = intake.text(failed, "--failed")
        return self._act("report", tag, lambda job, now: report(job, *values, failed, now), None, False)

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
        from .policy.review import reclassify

        why, observed = intake.text(why, "--why"), intake.text(observed, "--observed")
        thresholds = settings.load(self.home).classes

        def rule(job: Job, _: Moment) -> Decision:
            cited = self._cited(job, evidence_id, 5)
            return reclassify(job, job_class, timeout_seconds, thresholds, why=why, cited=cited, observed=observed)

        return self._act("reclassify", tag, rule, why, rehearse)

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
        from .policy.ending import disarm

        def rule(job: Job, now: Moment) -> Decision:
            return disarm(job, self._grounds(job, reason, note, evidence_id, observed), process_runs(job), now)

        if not rehearse:
            self._catch_up(tag, clean_end=reason.strip().lower().startswith("completed"))
        return self._act("disarm", tag, rule, intake.text(reason, "--reason"), rehearse)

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
        from .policy.ending import stop
        from .stopping import signal_job

        def rule(job: Job, _: Moment) -> Decision:
            return stop(job, self._grounds(job, reason, note, evidence_id, observed), process_runs(job), force)

        if not rehearse:
            self._catch_up(tag, clean_end=False)
        decision = self._act("stop", tag, rule, intake.text(reason, "--reason"), rehearse)
        if decision.entry and not rehearse:
            signal_job(decision.job, self.store.looks.baselines(decision.job.id), force)
        return decision

    def retry_request(self, tag: str, *, rehearse: bool = False) -> ArmRequest:
        """What to arm, with action "retry", for the items that a batch's latest generation still misses."""
        from .policy.arming import give_up, next_generation
        from .stopping import workers_run

        job = self.job(tag)
        while job.retried_as and (later := self.store.jobs.by_id(job.retried_as)):
            job = later
        if job.live and not rehearse:
            catch_up.credit_items(self, job, clean_end=False)
            if has_ended_unseen(job):
                self.exited(job.id, None)

        def rule(job: Job, now: Moment) -> Decision:
            running = workers_run(job, self.store.looks.baselines(job.id))
            return give_up(job, running, self.store.evidence.failures(job.id), now)

        return next_generation(self._act("retry", job.tag, rule, None, rehearse).job)

    def snooze(self, tag: str, seconds: float) -> Decision:
        from .policy.review import snooze

        return self._act("snooze", tag, lambda job, now: snooze(job, seconds, now), None, False)

    def snooze_agent(self, tag: str, seconds: float) -> str | None:
        """The reply; None if no coding agent of that tag has an open incident."""
        from .policy.review import snoozing

        with self.store.database:
            now = self.clock()
            until, detail = snoozing(seconds, now)
            incidents = [one for one in self.store.incidents.open_of_agents() if one.tag == tag]
            if not incidents:
                return None
            for incident in incidents:
                self.store.incidents.save(incident.replace(snoozed_until=until))
            self.ledger.audit("snooze", tag, detail, now)
        return f"{tag}: {detail}"

    def audit_refusal(self, action: str, tag: str, refusal: Refusal, words: str | None) -> None:
        """For a refusal that a rehearsal raised, and that the operator was given as final."""
        with self.store.database:
            self._refuse(action, tag, self.job(tag), refusal, intake.text(words, "--reason"), self.clock())

    def attach(self, job_id: int, pid: int, started: int | None) -> Job | None:
        """Name the process that `run` has just started."""
        return self.apply(job_id, [lambda job, _: Decision(job=job.replace(pid=pid, pid_started=started))])

    def exited(
        self,
        job_id: int,
        status: int | None,
        last_words: Sequence[Observation] = (),
        *,
        interrupted: bool = False,
        items_seen: object = None,
    ) -> Job | None:
        """Rule 7. `status` is negative after death by a signal, and None where it cannot be known."""
        from .policy.ending import exited
        from .sources.spool import left_status

        status = left_status(self.home, job_id) if status is None else status
        if job := self.store.jobs.by_id(job_id):
            killed = status is not None and not 0 <= status < 128
            catch_up.credit_items(self, job, clean_end=status == 0, killed=killed, last_seen=items_seen)
        return self.apply(job_id, [lambda job, now: exited(job, status, now, last_words, interrupted=interrupted)])

    def apply(self, job_id: int, rules: Sequence[Rule]) -> Job | None:
        """Apply rules that cannot refuse, such as those for evidence and time, in order."""
        with self.store.database:
            job, now = self.store.jobs.by_id(job_id), self.clock()
            if job is None:
                return None
            # What needs no audit entry is stored together with what follows it, as one revision of the job.
            pending = Decision(job=job)
            for rule in rules:
                decision = rule(pending.job, now)
                pending = decision.replace(evidence=[*pending.evidence, *decision.evidence])
                if pending.entry:
                    pending = Decision(job=(job := self.ledger.write(job, pending, now)))
            return self.ledger.write(job, pending, now)

    def _catch_up(self, tag: str, *, clean_end: bool) -> None:
        job = self.job(tag)
        catch_up.read_failures(self, job)
        catch_up.credit_items(self, job, clean_end=clean_end)

    def _act(self, action: str, tag: str, rule: Rule, words: str | None, rehearse: bool) -> Decision:
        if rehearse:
            return rule(self.job(tag), self.clock())
        with self.store.database:
            job, now = self.job(tag), self.clock()
            try:
                outcome = self._write(job, rule(job, now), now)
            except Refusal as refusal:
                outcome = self._refuse(action, tag, job, refusal, words, now)
        return self._conclude(outcome)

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
        from .policy.ending import Grounds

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

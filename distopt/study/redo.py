"""Bringing stored runs up to date from their kept directories, with no design solved again.

The driver itself reads directories again, before anything is stored. A trial with a step to redo
becomes pending, and keeps its old result aside until the new one is there.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from distopt.core import steps
from distopt.core.ledger import Attempt
from distopt.core.problem import Problem
from distopt.core.steps import Review, Stepwise
from distopt.core.text import counted, duration
from distopt.core.trials import (
    CANCELLED,
    SUPERSEDED,
    UNUSABLE,
    Outcome,
    Record,
    Verdict,
    outcome_of,
    unusable,
)
from distopt.errors import InputError, listed
from distopt.study.kept import READ, by_step, kept, review
from distopt.study.study import Study

CARRY_OVER = "`carry_over=True` (--carry-over)"
SUPERSEDE = "`supersede=True` (--supersede)"


@dataclass
class Redo:
    """One look at the kept directories, once the study has taken on today's version."""

    study: Study
    simulator: Stepwise
    problem: Problem
    notify: Callable[[str], None]
    parts: Sequence[str]  # Of the simulator, whose change can touch a result.
    before: int  # The version that the study had.
    waiting: Collection[int]  # Trials that were waiting for a step when it was last stopped.
    read: set[int] = field(default_factory=set)  # The trials that were read again.
    _outdated: set[int] = field(default_factory=set)  # Those whose results a change has touched.

    def run(self, then: Problem, *, first: bool, carry_over: bool, supersede: bool) -> None:
        """`first` says that the first step has changed, and that its results were carried over."""
        study, changed = self.study, self._changed_steps(first=first)
        if carry_over and changed:
            self._carry(changed)
        elif not carry_over:  # What was carried over does not outlive its step's next change.
            study.carry(_without(study.checkpoint.carried, changed))
        own = self._own()
        touched = "version" in self.parts or any(map(steps.is_later, self.parts))
        self._outdated = {r.trial.id for r in own if touched or r.trial.id in self.waiting}
        if study.version != self.before and not first:
            same = [r for r in own if r.version == self.before and r.trial.id not in self._outdated]
            study.finish(replace(record, version=study.version) for record in same)
        other_outputs, other_problem = then.measured != self.problem.measured, then != self.problem
        reviews = {
            record.trial.id: review(study, self.simulator, record.trial)
            for record in own
            if record.trial.id in self._outdated
            or self._may_give_more(record, other_outputs, other_problem)
        }
        if (self._outdated or other_outputs) and not (carry_over or supersede):
            self._refuse_if_nothing_is_read(reviews)
        self._without_directory(reviews, carry_over=carry_over, supersede=supersede)
        for trial_id, found in reviews.items():
            if not found.gone:
                self._follow(study.records[trial_id], found)
        if other_outputs or steps.READING in map(steps.own_name, self.parts):
            self._read_unfinished()
        self._announce()

    def _own(self) -> list[Record]:
        return [
            record
            for record in self.study.own_records
            if record.excluded != SUPERSEDED and record.outcome.reason != CANCELLED
        ]

    def _changed_steps(self, *, first: bool) -> set[int]:
        names = {
            steps.step_of(part) for part in self.parts if steps.own_name(part) != steps.READING
        }
        later = {i for i, name in enumerate(self.simulator.steps) if i and name in names}
        return later | ({0} if first else set())

    def _carry(self, changed: set[int]) -> None:
        """Note that the work of the stored runs holds, though the `changed` steps are others."""
        study, last = self.study, len(self.simulator.steps) - 1
        if 0 in changed and steps.ORDER in self.parts:
            study.carry({})  # Nothing shows which of the new steps the old ones stood for.
            return
        found = [(record, review(study, self.simulator, record.trial)) for record in self._own()]
        gone = any(seen.gone and r.outcome.verdict != Verdict.FAILED for r, seen in found)
        # If the flag was needed for something else, a mended last step is still redone.
        redone = {last} & changed if last and (gone or len(changed) > 1) else set()
        carried = dict(study.checkpoint.carried)
        if changed != redone:
            carried = {key: version or self.before for key, version in carried.items()}
            # Work that runs of several versions share is that of the latest of them.
            for record, seen in sorted(found, key=lambda pair: -(pair[0].version or 0)):
                # A later step that has failed is worth running again, now that it is mended.
                failed = record.outcome.verdict == Verdict.FAILED and len(seen.keys) > 1
                for key in seen.keys[:-1] if failed and not seen.unreadable else seen.keys:
                    if _position(key) in changed or "version" in self.parts:
                        carried.setdefault(key, record.version)
        study.carry(_without(carried, redone))

    def _may_give_more(self, record: Record, other_outputs: bool, other_problem: bool) -> bool:
        """Whether a run of an unchanged simulator may come to something else for this problem."""
        if _stopped_early(record.outcome):
            return other_problem or bool(record.trial.label)
        if record.outcome.verdict == Verdict.OK:
            return not _has_all(record.outcome, self.problem)
        return other_outputs

    def _refuse_if_nothing_is_read(self, reviews: dict[int, Review]) -> None:
        """A pattern or a name that no run can be read with is a slip, and must not cost runs."""
        example = None
        for record in self._own():
            if record.outcome.verdict != Verdict.OK:
                continue
            found = reviews.get(record.trial.id, Review(record.outcome))
            if found.gone:
                continue
            if not found.outcome or self._usable(found.outcome).verdict != Verdict.FAILED:
                return
            if record.trial.id in reviews:
                example = example or (record.trial.id, self._usable(found.outcome).reason)
        if example:
            raise InputError(
                f"None of the runs in {self.study.directory} can be read as the study now asks. "
                f"Trial {example[0]}: {example[1].removeprefix(UNUSABLE).rstrip('.')}. Mend the "
                f"pattern or the name. If only new runs will give it, go on with {CARRY_OVER}."
            )

    def _without_directory(
        self, reviews: dict[int, Review], *, carry_over: bool, supersede: bool
    ) -> None:
        """Only the user can say whether results hold that a change has touched."""
        study, outdated, lacking = self.study, {}, {}
        for trial_id, found in reviews.items():
            outcome = (record := study.records[trial_id]).outcome
            if not found.gone:
                continue
            if outcome.verdict == Verdict.FAILED:
                study.reopen([record.trial] if trial_id in self.waiting else [])
            elif _stopped_early(outcome) and self.simulator.may_go_on(record.trial, outcome):
                self._set_aside(record)  # Its costly step has never run.
            elif trial_id in self._outdated:
                outdated[trial_id] = found.gone
            elif outcome.verdict == Verdict.OK:
                lacking[trial_id] = found.gone
        if lacking:
            self.notify(f"{_cannot_be_redone(lacking)} They are left out for lack of an output.")
        if not outdated:
            return
        if supersede:
            self.notify(f"{_cannot_be_redone(outdated)} They leave the front.")
            study.finish(replace(study.records[i], excluded=SUPERSEDED) for i in outdated)
        elif carry_over:
            self.notify(f"{_cannot_be_redone(outdated)} They keep their results and versions.")
        else:
            change = f"the simulator differs in {listed(self.parts)}"
            raise InputError(
                f"The study in {study.directory} has runs to bring up to date"
                f"{f', since {change}' if self.parts else ''}. {_cannot_be_redone(outdated)} "
                f"Put the directories back. Or keep those results as they are with {CARRY_OVER}, "
                f"or take them off the front with {SUPERSEDE}; the other runs are then redone."
            )

    def _follow(self, record: Record, found: Review) -> None:
        study, trial, old = self.study, record.trial, record.outcome
        if not found.outcome:
            self._set_aside(record)
            return
        new = self._usable(found.outcome)
        if old.verdict == Verdict.OK and new.verdict == Verdict.FAILED:
            if trial.id not in self._outdated:
                return  # What it gave still holds, and it lacks only the new output.
            if found.outcome.verdict == Verdict.OK:
                new = found.outcome
        if new.verdict == Verdict.FAILED and not found.unreadable:
            if trial.id in self.waiting:
                study.set_aside(record)
                return
            if old.verdict == Verdict.FAILED:  # Today's steps would fail in the same place.
                study.finish([replace(record, version=new.version or study.version)])
                return
        self.read.add(trial.id)
        study.keep_outputs(record)
        self._store(record, new)

    def _set_aside(self, record: Record) -> None:
        """A design outside today's problem is redone only to keep a result that it has."""
        trial = record.trial
        has_result = record.outcome.verdict == Verdict.OK or self.study.had_outputs(trial.id)
        if has_result or trial.label or not self.problem.space.objections([trial.x])[0]:
            self.study.set_aside(record)

    def _read_unfinished(self) -> None:
        """Runs that a bad pattern made look like a broken set-up may have their results."""
        study = self.study
        for trial in [t for t in study.pending.values() if t.id not in study.waiting]:
            if (place := kept(study, trial)) and place.attempt.verdict == Verdict.FAILED:
                found, attempt = self.simulator.review(trial, place), place.attempt
                if found.outcome and found.unreadable:
                    self.read.add(trial.id)
                    times = attempt.started, attempt.finished, attempt.seconds
                    self._store(
                        Record(trial, found.outcome, "run", *times), self._usable(found.outcome)
                    )

    def _store(self, record: Record, outcome: Outcome) -> None:
        study, trial, version = self.study, record.trial, outcome.version or self.study.version
        place, when = kept(study, trial), record.finished or 0.0
        assert place
        reading = Attempt(trial.id, max(study.attempts[trial.id]) + 1, when, when, 0.0, step=READ)
        study.record_attempt(
            replace(
                reading,
                verdict=outcome.verdict,
                reason=outcome.reason,
                version=version,
                host=place.attempt.host,
                directory=place.attempt.directory,
            )
        )
        if "version" not in study.versions[-1].fingerprint:
            study.record_use(outcome.used)
        plain = Outcome(outcome.verdict, outcome.outputs, outcome.reason, inputs=outcome.inputs)
        study.finish([replace(record, outcome=plain, version=version)])

    def _usable(self, outcome: Outcome) -> Outcome:
        """As a worker would have returned it."""
        try:
            return outcome_of(outcome, self.problem)
        except (InputError, OverflowError) as error:
            bad = unusable(error)
            return replace(outcome, verdict=bad.verdict, outputs=bad.outputs, reason=bad.reason)

    def _announce(self) -> None:
        if self.read:
            self.notify(f"{counted(len(self.read), 'kept run')} read again.")
        for step, trials in by_step(self.study, self.simulator, self.study.waiting).items():
            seconds = sum(self.study.waiting[trial_id].seconds or 0 for trial_id in trials)
            start = f"from the step {step!r}" if step else "from the start"
            self.notify(
                f"{counted(len(trials), 'run')} to be redone {start}, at no cost in budget. "
                f"All their steps took {duration(seconds)}."
            )


def _without(carried: dict[str, int | None], positions: set[int]) -> dict[str, int | None]:
    return {key: v for key, v in carried.items() if _position(key) not in positions}


def _position(key: str) -> int:
    return int(key.split()[0])


def _stopped_early(outcome: Outcome) -> bool:
    """Whether an early step's outputs broke a constraint."""
    return outcome.verdict == Verdict.INFEASIBLE and bool(outcome.outputs)


def _has_all(outcome: Outcome, problem: Problem) -> bool:
    return all(isinstance(outcome.outputs.get(name), int | float) for name in problem.measured)


def _cannot_be_redone(reasons: dict[int, str]) -> str:
    ids: dict[str, list[str]] = {}
    for trial_id, reason in reasons.items():
        ids.setdefault(reason, []).append(str(trial_id))
    common = Counter(reasons.values()).most_common(3)
    causes = "; ".join(f"for {listed(ids[reason])}, {reason}" for reason, _ in common)
    return f"{counted(len(reasons), 'run')} cannot be read or redone: {causes}."

"""What each request does to a study. A running driver then follows the `Effect`."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import UnionType

from distopt.core.problem import Problem
from distopt.core.text import counted
from distopt.core.trials import (
    CANCELLED,
    SUPERSEDED,
    Outcome,
    Record,
    Status,
    Trial,
    Verdict,
    judge,
)
from distopt.core.variables import Design
from distopt.errors import InputError, listed
from distopt.study import exclusion, inbox
from distopt.study.study import Study

ADDED = "added"  # The label of a design that was added without one.


@dataclass
class Effect:
    notes: list[str] = field(default_factory=list)
    added: list[Trial] = field(default_factory=list)
    cancelled: list[Record] = field(default_factory=list)
    amended: list[Record] = field(default_factory=list)
    stop: inbox.Stop | None = None


def apply(
    study: Study,
    path: Path,
    request: inbox.Request,
    problem: Problem,
    as_read: Callable[[Design], Design] = dict,
) -> Effect:
    """Change the study, unless it has had this request already."""
    if not study.record_request(path.name):
        return Effect()
    match request:
        case inbox.Set(options):
            study.steer(options)
            return Effect([f"`{name}` is now {value}." for name, value in options.items()])
        case inbox.Add():
            return _add(study, request, problem, as_read)
        case inbox.Cancel(ids):
            return _cancel(study, ids)
        case inbox.Exclude(ids, undo):
            return _exclude(study, ids, undo=undo)
        case inbox.Stop():
            return Effect(stop=request)


def apply_without_driver(directory: Path, kinds: type | UnionType = inbox.Request) -> None:
    """Take up the waiting requests of these kinds, under the problem that the study has stored."""
    with Study.open(directory, lambda message: None) as study:
        assert study.definition is not None
        problem = Problem.rebuild(study.definition.problem)
        for path, request in inbox.waiting(directory).items():
            if isinstance(request, kinds):
                apply(study, path, request, problem)
                study.commit()
                path.unlink()


def _add(
    study: Study, request: inbox.Add, problem: Problem, as_read: Callable[[Design], Design]
) -> Effect:
    key = problem.space.shown

    def waits_its_turn(trial: Trial) -> bool:
        return trial.id in study.pending and not trial.label

    # A run that lacks an output of today's problem cannot stand for the design.
    records = [record for record in study.records.values() if not record.excluded]
    judged = zip(records, judge(problem, records), strict=True)
    standing = [record.trial for record, (status, _) in judged if status != Status.EXCLUDED]
    known = {key(trial.x): trial for trial in [*standing, *study.pending.values()]}
    repeats = Counter(
        key(t.x) for t in [*(r.trial for r in study.records.values()), *study.pending.values()]
    )
    effect, next_id = Effect(), study.next_id
    for design, label in zip(request.designs, request.labels, strict=True):
        try:
            x = as_read(problem.space.canonical(design))
        except InputError as error:  # The problem has changed since the request was made.
            effect.notes.append(f"A design was not added: {error}")
            continue
        if problem.noisy or not (earlier := known.get(key(x))):
            known[key(x)] = Trial(next_id + len(effect.added), x, repeats[key(x)], label)
            effect.added.append(known[key(x)])
            repeats[key(x)] += 1
        elif earlier.id >= next_id:
            if label != ADDED:
                known[key(x)] = effect.added[earlier.id - next_id] = replace(earlier, label=label)
        elif label == earlier.label or (label == ADDED and not waits_its_turn(earlier)):
            effect.notes.append(f"Trial {earlier.id} has that design.")
        else:
            known[key(x)] = replace(earlier, label=label)
            effect.notes.append(
                f"Trial {earlier.id} has that design, and is now labelled {label!r}."
            )
            study.label(earlier.id, label)
            if earlier.id in study.records:
                effect.amended.append(study.records[earlier.id])
    study.add_pending(effect.added)
    if effect.added:
        effect.notes.append(f"Added {named([trial.id for trial in effect.added])}.")
    return effect


def _cancel(study: Study, ids: list[int]) -> Effect:
    effect, now = Effect(), study.clock
    for trial in (study.pending[i] for i in dict.fromkeys(ids) if i in study.pending):
        started = now
        for attempt in list(study.attempts[trial.id].values()):
            if attempt.verdict is None:
                started = now if attempt.unstarted else attempt.started
                ending = {"finished": now, "seconds": now - started, "reason": CANCELLED}
                study.record_attempt(replace(attempt, verdict=Verdict.FAILED, **ending))  # type: ignore[arg-type]
        outcome = Outcome(Verdict.FAILED, reason=CANCELLED)
        effect.cancelled.append(
            Record(trial, outcome, "run", started, now, now - started, study.version)
        )
    if late := [i for i in ids if i not in study.pending]:
        effect.notes.append(f"It was too late to cancel {named(late)}.")
    if effect.cancelled:
        effect.notes.append(f"Cancelled {named([r.trial.id for r in effect.cancelled])}.")
    study.finish(effect.cancelled)
    return effect


def _exclude(study: Study, ids: list[int], *, undo: bool) -> Effect:
    for record in filter(None, map(study.waiting.get, ids)):  # It shows once they are redone.
        study.set_aside(exclusion.with_choice(record, excluded=not undo))
    records = (study.records[i] for i in dict.fromkeys(ids) if i in study.records)
    amended = [
        exclusion.with_choice(record, excluded=not undo)
        for record in records
        if record.excluded != SUPERSEDED and exclusion.by_user(record) == undo
    ]
    if not amended:
        return Effect()
    study.finish(amended)
    study.restart_method()
    note = f"{'Restored' if undo else 'Excluded'} {named([r.trial.id for r in amended])}."
    return Effect([note], amended=amended)


def named(ids: list[int]) -> str:
    return (
        f"trial {ids[0]}"
        if len(ids) == 1
        else f"{counted(len(ids), 'trial')}: {listed(list(map(str, ids)))}"
    )

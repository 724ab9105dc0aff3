"""What happens to a stored study when its problem, simulator or method has changed."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from distopt.core.ledger import Attempt
from distopt.core.problem import Problem
from distopt.core.steps import is_later
from distopt.core.text import counted
from distopt.core.trials import CANCELLED, SUPERSEDED, Outcome, Record, Verdict, worked
from distopt.core.variables import rebuild
from distopt.errors import InputError, SetupError, listed
from distopt.study import redo
from distopt.study.differences import Differences, Today
from distopt.study.redo import CARRY_OVER, SUPERSEDE
from distopt.study.study import Definition, Study
from distopt.study.variables import adapt_trials, conflicts, in_python

_TIMED_OUT = re.compile(r"timed out after (\S+) s(?: \(step (\S+)\))?$")
_ROUNDING = 1e-5  # Of the seconds in that reason.


def reconcile(
    study: Study,
    today: Today,
    notify: Callable[[str], None],
    *,
    carry_over: bool = False,
    supersede: bool = False,
) -> int:
    """Take on today's problem, method and simulator, or refuse.

    Results are raw facts, so another problem only judges them anew. Only the user can say whether
    they hold for another simulator. Returns how many kept runs were read again.
    """
    waiting = set(study.waiting)
    study.finish(list(study.waiting.values()))  # Each is looked at anew below.
    definition, own = today.definition, study.own_records
    stored = study.definition or definition
    differences = Differences.of(study, today, decided=carry_over or supersede)
    simulator = differences.first
    same_problem = stored.problem == definition.problem
    then = today.problem if same_problem else Problem.rebuild(stored.problem)
    changes = _problem_changes(then.describe(), definition.problem)
    changes += method_changes(stored, definition) + differences.all

    if found := [] if same_problem else conflicts(study, then, today.problem):
        if not supersede:
            raise InputError(
                f"The study in {study.directory} holds results, and its variables have changed. "
                f"{listed([str(conflict) for conflict in found], ' ')} "
                f"Or take the results off the front with {SUPERSEDE}, or use a new directory."
            )
        simulator = simulator or [found[0].cause]
    # Until a design has worked, failures are provisional, and a change may be the repair.
    unproven = not any(worked(record.outcome, then) for record in own if not record.excluded)
    unproven = unproven and not any(map(study.had_outputs, list(study.attempts)))
    all_failed = all(r.outcome.verdict == Verdict.FAILED or r.excluded == SUPERSEDED for r in own)
    repair = unproven and not study.jobs and (study.checkpoint.setup_failures or all_failed)
    if simulator and not (carry_over or supersede or repair):
        jobs = f" and {counted(len(study.jobs), 'job')} in a queue" * bool(study.jobs)
        message = (
            f"The study in {study.directory} holds {len(own)} results{jobs}, and has changed "
            f"since: {simulator[0]}. If they still hold, keep them with {CARRY_OVER}. If not, take "
            f"them off the front with {SUPERSEDE}, or use a new directory."
        )
        if "version" not in today.fingerprint:
            message += " With a `version` as well, you decide from then on what counts as a change."
        raise InputError(message)

    notes = []  # They wait until nothing can be refused any more.
    later = then.measured != today.problem.measured or any(map(is_later, differences.parts))
    later = later and bool(today.stepwise)
    dropped = then.variables.keys() - today.problem.variables.keys()
    if study.jobs and (dropped or (simulator and (later or not carry_over))):
        notes.append(f"Cancelling {counted(len(study.jobs), 'job')} from before the change.")
        for attempt in list(study.jobs.values()):
            study.interrupt(attempt)
    going = list(study.jobs.values())
    if simulator and supersede:
        notes.append(f"The earlier results leave the front, since {simulator[0]}.")
        study.supersede()
    elif differences.parts and own and not (simulator or carry_over):
        notes.append(f"The study has changed: {listed(changes, '; ')}.")
    elif changes and own:
        notes.append(f"Keeping the earlier results, though {listed(changes, '; ')}.")
    elif supersede and not waiting:
        notes.append("Nothing is superseded, since the simulator has not changed.")
    if not same_problem:
        adapt_trials(study, then, today.problem)
    if changes:
        study.amend(changes)
    before, read = study.version, set[int]()
    if simulator or differences.all or not study.versions:
        used = differences.used(first=bool(simulator))
        study.begin_version(today.fingerprint, used, inherited=differences.used(first=False))
    study.interrupt_attempts()
    _settle_held_back(study, adopt=bool(simulator) and carry_over)
    if simulator and (supersede or not carry_over):
        study.carry({})
    elif today.stepwise and study.definition:
        parts = differences.parts
        look = redo.Redo(study, today.stepwise, today.problem, notes.append, parts, before, waiting)
        look.run(then, first=bool(simulator), carry_over=carry_over, supersede=supersede)
        read = look.read
    if stored != definition or read or study.waiting.keys() - waiting:
        study.restart_method()
    if unproven and (changes or study.checkpoint.provisional):
        retry_failed(study, today.problem, lambda record: record.trial.id not in read)
    for attempt in going:
        # A void job goes on, and then its directory is taken up with today's later steps.
        study.record_attempt(replace(attempt, void=attempt.void or later))
        if attempt.trial_id not in study.pending:
            study.interrupt(attempt)
    study.define(definition)
    for note in notes:
        notify(note)
    return len(read)


def nothing_to_compare(study: Study, changes: list[str]) -> InputError:
    return InputError(
        f"The study in {study.directory} is finished, so nothing would run, though "
        f"{listed(changes, '; ')}. To compare the two, give this one a directory of its own "
        "(--out). To go on with it, raise the budget."
    )


def retry_failed(
    study: Study, problem: Problem, chosen: Callable[[Record], bool] = lambda record: True
) -> None:
    """Reopen those of the `chosen` failed trials that today's problem allows."""
    failed = (r for r in study.own_records if r.outcome.verdict == Verdict.FAILED)
    final = (r for r in failed if not r.excluded and r.outcome.reason != CANCELLED)
    trials = [record.trial for record in final if chosen(record)]
    objections = problem.space.objections([trial.x for trial in trials])
    study.reopen(
        [trial for trial, why in zip(trials, objections, strict=True) if trial.label or not why]
    )


def timed_out_before(record: Record, timeouts: Mapping[str, float | None]) -> bool:
    """Whether it was stopped sooner than today's timeout would, so that its failure is void."""
    found = _TIMED_OUT.match(record.outcome.reason)
    if not found or (step := found[2] or "") not in timeouts:
        return False
    return float(found[1]) * (1 + _ROUNDING) < (timeouts[step] or math.inf)


def held_back(attempt: Attempt, outcome: Outcome) -> Attempt:
    """An attempt during which the simulator changed. Its outputs wait for the user's word."""
    if outcome.verdict in (Verdict.OK, Verdict.INFEASIBLE):
        return replace(attempt, outputs=outcome.outputs, version=None)
    return replace(attempt, void=True, version=None)


def changed_in_mid_run(names: list[str]) -> SetupError:
    return SetupError(
        f"The simulator changed while the study ran: it differs in {listed(names)}. Results "
        "that this may have touched are held back. Undo the change and run the same command, or "
        f"keep all results with {CARRY_OVER} if they still hold. If the nodes differ in this, or "
        "it is no input, set a `version`."
    )


def _settle_held_back(study: Study, *, adopt: bool) -> None:
    """Held-back outputs become results if the user has accepted the change, and else are void."""
    for trial in list(study.pending.values()):
        for attempt in list(study.attempts[trial.id].values()):
            outputs = None if attempt.version or attempt.void else attempt.outputs
            if outputs is None or attempt.verdict is None:
                continue
            if adopt:
                outcome = Outcome(attempt.verdict, outputs, attempt.reason)
                times = attempt.started, attempt.finished, attempt.seconds
                study.finish([Record(trial, outcome, "run", *times, study.version)])
                study.record_attempt(replace(attempt, outputs=None, version=study.version))
            else:
                study.record_attempt(replace(attempt, void=True))
    study.clear_conflicts()


def method_changes(old: Definition, new: Definition) -> list[str]:
    changes = (
        _changes("method option", old.options, new.options) if old.method == new.method else []
    )
    for key in ("method", "seed", "batch"):
        changes += _changes("the", {key: getattr(old, key)}, {key: getattr(new, key)})
    return changes


def _problem_changes(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    changes = []
    for section, what in (
        ("variables", "the variable"),
        ("objectives", "the objective"),
        ("constraints", "the constraint on"),
        ("reference", "the reference for"),
    ):
        found = _changes(what, old[section], new[section])
        if not found and section != "reference" and list(old[section]) != list(new[section]):
            found = [f"the {section} are in another order"]
        changes += found
    changes += _changes("the formula", old.get("formulas", {}), new.get("formulas", {}))
    for key in ("rules", "noisy", "missing", "genuine"):
        changes += _changes("the setting", {key: old.get(key, [])}, {key: new.get(key, [])})
    return changes


def _changes(what: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    changes = []
    for name in {**old, **new}:
        if name not in old or name not in new:
            changes.append(f"{what} {name} was {'added' if name in new else 'removed'}")
        elif isinstance(new[name], dict) and old[name].keys() == new[name].keys():
            changes += _changes(f"{what} {name}:", old[name], new[name])
        elif isinstance(new[name], dict):
            before, after = (in_python(rebuild(one[name])) for one in (old, new))
            changes.append(f"{what} {name} was {before} and is now {after}")
        elif old[name] != new[name]:
            changes.append(f"{what} {name} was {old[name]!r} and is now {new[name]!r}")
    return changes

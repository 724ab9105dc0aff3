"""How far a design has come through a program's steps, whether they run now or ran earlier."""

import json
import math
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from distopt.core import steps
from distopt.core.problem import Problem
from distopt.core.steps import Kept, Review
from distopt.core.trials import OWN, Outcome, Trial, Verdict, in_either_precision, outcome_of
from distopt.errors import InputError
from distopt.simulators.program import journal
from distopt.simulators.program.case import Case
from distopt.simulators.program.fingerprint import inputs_of
from distopt.simulators.program.journal import Entry, Gone, Journal

# How format 1 began the reason of a run that did not end well by itself.
_NOT_FINISHED = ("exit code", "crashed", "killed", "timed out", "the worker", "the run read")
_SLACK_SECONDS = 60


@dataclass
class Progress:
    """`outcome` is None until the steps have come to an end."""

    cases: list[Case]
    problem: Problem | None
    journal: Journal
    done: int = 0  # How many steps have worked.
    outcome: Outcome | None = None
    outputs: dict[str, Any] = field(default_factory=dict)
    versions: list[int] = field(default_factory=list)  # Of the work that was carried over.
    cut_short: bool = False  # The next step was stopped at a mark that no longer counts.
    whole: bool = False  # It has had a whole result, which an early step is not to take from it.
    _used: dict[str, str] = field(default_factory=dict)
    _inputs: list[str] = field(default_factory=list)

    def take(self, entry: Entry, outcome: Outcome) -> None:
        """The next step has ended so."""
        case = self.cases[self.done]
        self._inputs.append(entry.inputs)
        self._used |= {} if case.version else case.named(outcome.used)
        if outcome.verdict == Verdict.OK:
            self.done += 1
            self.outputs |= outcome.outputs
            if self.done == len(self.cases):
                outcome = Outcome(Verdict.OK, self.outputs)
            elif not self.whole and (broken := self._broken_limits()):
                outcome = Outcome(Verdict.INFEASIBLE, self._final_outputs(), broken)
            else:
                return
        named = case.name and outcome.reason
        self.outcome = replace(
            outcome,
            reason=f"{outcome.reason} (step {case.name})" if named else outcome.reason,
            used=self._used,
            step=case.name,
            inputs=" ".join(self._inputs),
            version=min(self.versions, default=None),
        )

    def read_again(self, kept: Kept, *, retry: bool = False) -> None:
        """Take each step in the journal that still holds. With `retry`, none that has failed."""
        self.whole = kept.whole
        for case, entry in zip(self.cases, self.journal.entries, strict=False):
            current = _is_current(case, entry, self.journal.trial, kept)
            if not (current or entry.key in kept.carried):
                return
            if entry.failure:
                outcome = Outcome(Verdict.FAILED, reason=entry.failure)
            else:
                with self.journal.view(entry, case.reading.files) as view:
                    outcome = case.read_again(entry, self.journal.directory, view, self.outputs)
                self.cut_short = entry.code is None and outcome.verdict != Verdict.INFEASIBLE
            if self.cut_short or (retry and self._has_failed(case, outcome)):
                return
            if not current and (version := kept.carried[entry.key]):
                self.versions.append(version)
            known = {name for name in entry.used if kept.used.get(case.name_of(name)) == OWN}
            used = {name: part for name, part in entry.used.items() if name not in known}
            self.take(entry, replace(outcome, used=used if current and not entry.version else {}))
            if self.outcome:
                return

    def _has_failed(self, case: Case, outcome: Outcome) -> bool:
        if self.problem and case.last and outcome.verdict == Verdict.OK:
            try:
                outcome_of(self.outputs | dict(outcome.outputs), self.problem)
            except (InputError, OverflowError):
                return True
        return outcome.verdict == Verdict.FAILED

    def _final_outputs(self) -> dict[str, Any]:
        to_come = {name for case in self.cases[self.done :] for name in case.reading.patterns}
        return {name: value for name, value in self.outputs.items() if name not in to_come}

    def _broken_limits(self) -> str:
        final = self._final_outputs()
        return broken_limits(self.problem, self.journal.trial, final) if self.problem else ""


def broken_limits(problem: Problem, trial: Trial, outputs: Mapping[str, Any]) -> str:
    """The constraints that some of a run's outputs already break. A user's own design runs on."""
    if trial.label or not outputs:
        return ""
    missing = in_either_precision(problem.missing)
    values: dict[str, Any] = {
        name: value
        for name, value in outputs.items()
        if isinstance(value, int | float) and math.isfinite(value) and value not in missing
    }
    values |= problem.derived.values([trial.x], [values])[0]
    return "; ".join(
        f"{limit.output} is not {limit.relation} {limit.bound:g}"
        for limit in problem.limits
        if values.get(limit.output) is not None and limit.excess(values[limit.output]) > 0
    )


def review(cases: list[Case], problem: Problem | None, trial: Trial, kept: Kept) -> Review:
    keys: list[str] = []
    try:
        progress = Progress(cases, problem, journal_of(kept, trial))
        entries = progress.journal.entries
        keys = [entry.key for entry in entries]
        progress.read_again(kept)
        if outcome := progress.outcome:
            last = entries[min(progress.done, len(entries) - 1)]
            return Review(outcome, unreadable=last.code == 0 and not last.failure, keys=keys)
        if progress.done:
            progress.journal.check(progress.done)
        elif not progress.cut_short:
            raise Gone("it was run with another first step")
    except Gone as error:
        return Review(gone=str(error), keys=keys)
    except OSError as error:
        return Review(gone=f"its directory cannot be read: {error.strerror}", keys=keys)
    return Review(step=progress.done, keys=keys)


def journal_of(kept: Kept, trial: Trial) -> Journal:
    directory, attempt = kept.directory, kept.attempt
    if not directory.is_dir() or (directory / "remote.log").exists():
        elsewhere = attempt.host not in ("", os.uname().nodename)
        raise Gone(f"its directory is on {attempt.host}" if elsewhere else "its directory is gone")
    early = not attempt.host and steps.unrecorded(attempt.version) in kept.carried
    if early and not (directory / journal.NAME).exists():
        return _of_format_1(kept, trial)
    return Journal.read(directory, trial)


def _is_current(case: Case, entry: Entry, trial: Trial, kept: Kept) -> bool:
    """Whether today's step would do the same work."""
    if case.declared and entry.version:
        return case.declared == entry.version and (entry.step == case.name or not case.position)
    if entry.inputs != inputs_of(case, trial):
        return False
    today = {name: kept.used.get(case.name_of(name)) for name in entry.used}
    if case.observer:
        today |= case.observer.inspect([name for name, part in today.items() if part is None])
    return all(today[name] in (part, OWN, None) for name, part in entry.used.items())


def _of_format_1(kept: Kept, trial: Trial) -> Journal:
    """The journal of a run that kept none, as far as its attempt and its files' times show."""
    directory, attempt = kept.directory, kept.attempt
    # Another study has had the same place, or Dakota's parameters leave the outputs' order open.
    if directory.with_name(f"{directory.name}-1").exists() or (directory / "params.in").exists():
        raise Gone("an earlier distopt ran it, and did not note what it was given")
    with suppress(FileNotFoundError, ValueError):
        if not journal.is_design(json.loads((directory / "parameters.json").read_bytes()), trial):
            raise Gone("its directory holds another design")
    files = journal.stamps(directory, digests=False)
    logs = [files[name].modified for name in journal.LOGS if name in files]
    if not logs:
        raise Gone("its logs have been deleted since")
    ended = min(logs) + 1e9 * ((attempt.seconds or 0) + _SLACK_SECONDS)
    for name, stamp in files.items():
        if stamp.modified > ended:
            raise Gone(f"its {name} has changed since")
    entry = Entry("", steps.unrecorded(attempt.version), files=files)
    unreadable = attempt.verdict == Verdict.FAILED and not attempt.reason.startswith(_NOT_FINISHED)
    if attempt.verdict == Verdict.OK or unreadable:
        entry.code = 0
    elif attempt.verdict != Verdict.INFEASIBLE:
        entry.failure = attempt.reason or "interrupted"
    return Journal(directory, trial, [entry])

"""What the rows of a filled sheet do to a study."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from distopt.core.problem import Problem
from distopt.core.text import counted
from distopt.core.trials import Outcome, Record, Trial, Verdict
from distopt.core.variables import Design
from distopt.errors import InputError, listed
from distopt.laboratory import ids
from distopt.laboratory.digits import Display, differences, is_far_outside, same_output
from distopt.laboratory.sheets import FilledSheet, Row
from distopt.study.study import Study

TOLD = "told"  # The source of a result that was asked for.


@dataclass
class Told:
    """What a sheet did, as the numbers of trials. `notes` name all that was not as asked."""

    stored: list[int] = field(default_factory=list)
    corrected: list[int] = field(default_factory=list)
    unchanged: list[int] = field(default_factory=list)
    waiting: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        parts = [f"Stored {counted(len(self.stored), 'new result')}"]
        if self.corrected:
            parts.append(f"corrected {len(self.corrected):,}")
        if self.unchanged:
            parts.append(f"had {len(self.unchanged):,} already")
        waiting = listed(list(map(str, self.waiting)))
        return ", ".join(parts) + (f". Still waiting for trial {waiting}." if waiting else ".")


class Telling:
    """`apply` changes the study in memory. If it raises, the study must not be committed."""

    def __init__(self, study: Study, problem: Problem, sheet: FilledSheet, origin: str) -> None:
        self._study, self._problem, self._sheet, self._origin = study, problem, sheet, origin
        self._told = Told(notes=sheet.remarked())
        self._faults: list[str] = []
        self._corrections: list[str] = []
        self._replaced: list[Design] = []
        self._seen: dict[int, Row] = {}  # The row that gave each trial's result.

    def apply(self) -> Told:
        study, told, rows = self._study, self._told, self._sheet.rows
        known = [(row, trial) for row in rows if row.id and (trial := self._trial(row))]
        displays = {
            name: Display(
                v, [(t.x.get(name), r.values[name]) for r, t in known if name in r.values]
            )
            for name, v in self._problem.variables.items()
        }
        for row, trial in known:
            if row.outcome and (x := self._as_made(row, trial, displays)) is not None:
                self._store(row, trial.id, x)
        if own := [row for row in rows if row.outcome and not row.id]:
            self._own_rows(own, {trial.id for _, trial in known})
        if self._faults:
            faults = listed(self._faults, "\n  ")
            raise InputError(f"Nothing of {self._sheet.sheet.name} was stored:\n  {faults}")
        if self._replaced:
            study.record_replaced(self._replaced)
        if self._corrections:
            study.amend(self._corrections)
            study.restart_method()
        changed = [study.records[i].trial for i in (*told.stored, *told.corrected)]
        objections = self._problem.space.objections([trial.x for trial in changed])
        told.notes += [
            f"Trial {trial.id} is kept, but cannot be on the front: {why}."
            for trial, why in zip(changed, objections, strict=True)
            if why
        ]
        told.waiting = sorted(study.pending)
        return told

    def _trial(self, row: Row) -> Trial | None:
        study = self._study
        number, letters = ids.parsed(row.id) or (-1, "")
        trial = (
            study.records[number].trial if number in study.records else study.pending.get(number)
        )
        if trial and letters in ("", ids.letters(number, study.checkpoint.tag)):
            return trial
        if letters and not study.checkpoint.issued:
            raise InputError(
                f"{self._sheet.sheet.name} has the id {row.id!r}, but the study in "
                f"{study.directory} has written no sheet. Name the study file that did. If that "
                "study is gone, clear the ids to store the rows as runs of your own."
            )
        cause = "from another study's sheet, or mistyped" if letters else "no id of this study"
        self._fault(row, f"{row.id[:80]!r} is {cause}. For a run of your own, leave the id blank.")
        return None

    def _as_made(self, row: Row, trial: Trial, displays: dict[str, Display]) -> Design | None:
        edited = {n: v for n, v in row.values.items() if not displays[n].shows(trial.x.get(n), v)}
        inactive = self._problem.space.conditions.inactive(trial.x | edited)
        if not (edited := {name: v for name, v in edited.items() if name not in inactive}):
            return trial.x
        change = listed(differences(trial.x, trial.x | edited), "; ")
        if ids.parsed(row.id) == (trial.id, ""):
            self._fault(
                row,
                f"trial {trial.id} has another design ({change}). If it was made so, give its "
                f"whole id, {self._id(trial.id)}. For a run of your own, leave the id blank.",
            )
        elif any(
            is_far_outside(self._problem.variables[name], value) for name, value in edited.items()
        ):
            self._fault(
                row,
                f"{change}, which is far outside the bounds. Check the unit and the decimal mark. "
                "If it was made so, leave the id blank.",
            )
        elif inactive != self._problem.space.conditions.inactive(trial.x):
            shown = zip(self._problem.variables, self._problem.space.shown(trial.x), strict=True)
            kept = {name: value for name, value in shown if value is not None}
            return self._whole(row, row.values | kept | edited)
        else:
            return trial.x | edited
        return None

    def _whole(self, row: Row, values: Design) -> Design | None:
        try:
            return self._problem.space.canonical(values)
        except InputError as error:
            self._fault(row, str(error))
            return None

    def _store(self, row: Row, number: int, x: Design) -> None:
        """Take a row as the result of a trial, which may have one already."""
        assert row.outcome
        study, told = self._study, self._told
        first, record = self._seen.setdefault(number, row), study.records.get(number)
        if record is None:
            trial = study.pending[number]
            if change := listed(differences(trial.x, x), "; "):
                told.notes.append(f"Trial {number} is stored as it was made: {change}.")
                self._replaced.append(trial.x)
            study.finish([Record(replace(trial, x=x), row.outcome, TOLD, version=study.version)])
            told.stored.append(number)
            return
        outcome = self._merged(record.outcome, row.outcome)
        changes = differences(record.trial.x, x) + _changes(record.outcome, outcome)
        if first is not row and changes:
            self._fault(
                row,
                f"{first.place} gives another result for trial {number}. Keep the right row. For "
                "a repeat, leave the id blank and declare the problem noisy.",
            )
        elif first is not row:
            told.notes.append(f"Trial {number} stands twice, in {first.place} and {row.place}.")
        elif not changes:
            told.unchanged.append(number)
        elif record.version is None:
            self._fault(row, f"trial {number} came from {record.origin}. Correct it there.")
        elif x != record.trial.x and not self._holds(number, {}, row.outcome):
            self._fault(
                row,
                f"both the design and the result differ from those of trial {number}. For a "
                "further run, leave the id blank. To correct both, tell one and then the other.",
            )
        else:
            self._correct(record, x, outcome, listed(changes, "; "))

    def _correct(self, record: Record, x: Design, outcome: Outcome, change: str) -> None:
        trial, source = record.trial, record.source if record.imported else TOLD
        if x != trial.x:
            self._replaced.append(trial.x)
        self._study.finish(
            [replace(record, trial=replace(trial, x=x), outcome=outcome, source=source)]
        )
        self._corrections.append(f"trial {trial.id} was corrected: {change}")
        still = f" It is still {record.excluded}." if record.excluded else ""
        self._told.notes.append(f"Corrected trial {trial.id}: {change}.{still}")
        self._told.corrected.append(trial.id)

    def _merged(self, stored: Outcome, told: Outcome) -> Outcome:
        """The told outcome, with the digits and the notes that only the stored one has."""
        old = stored.outputs
        notes = {name: v for name, v in old.items() if name not in self._problem.measured}
        values = {
            name: old[name] if name in old and same_output(old[name], value) else value
            for name, value in told.outputs.items()
        }
        return replace(told, outputs=notes | values)

    def _own_rows(self, rows: list[Row], on_sheet: set[int]) -> None:
        """Rows without an id are known again by their content. The new ones cost no budget."""
        study, noisy = self._study, self._problem.noisy
        of_design: dict[Hashable, list[int]] = defaultdict(list)
        of_outputs: dict[Hashable, list[int]] = defaultdict(list)
        for record in study.records.values():
            of_design[self._key(record.trial.x)].append(record.trial.id)
            if record.origin:
                of_outputs[self._outputs_key(record.outcome)].append(record.trial.id)
        for trial in study.pending.values():
            of_design[self._key(trial.x)].append(trial.id)

        def candidates(numbers: list[int]) -> list[int]:
            return [i for i in numbers if not (noisy and (i in on_sheet or i in self._seen))]

        new = []
        for row in rows:
            assert row.outcome
            if (x := self._whole(row, row.values)) is None:
                continue
            same_design = candidates(of_design[self._key(x)])
            same_outputs = candidates(of_outputs[self._outputs_key(row.outcome)])
            same = (
                i for i in same_design + same_outputs if self._holds(i, row.values, row.outcome)
            )
            if (number := next(same, None)) is None:
                new.append((row, x, same_outputs if row.outcome.verdict == Verdict.OK else []))
            elif study.records[number].version is None:
                self._told.unchanged.append(number)
            else:
                self._store(row, number, study.records[number].trial.x)
        first, added = study.next_id, list[str]()
        for row, x, same_outputs in new:
            same_design, number = of_design[self._key(x)], first + len(added)
            if self._is_further_run(row, x, candidates(same_design), same_outputs):
                self._add(row, Trial(number, x, len(same_design), row.label))
                same_design.append(number)
                added.append(f"{self._id(number)} ({row.place})")
        if added:
            self._told.notes.append(f"Your own runs have these ids: {listed(added, most=30)}.")

    def _is_further_run(
        self, row: Row, x: Design, same_design: list[int], same_outputs: list[int]
    ) -> bool:
        """False if the row belongs to a trial that the study has, or may do so."""
        study, records = self._study, self._study.records
        if waiting := [i for i in same_design if i in study.pending]:
            self._store(row, waiting[0], x)
            return False
        standing = [i for i in same_design if not records[i].excluded]
        if standing and not self._problem.noisy:
            if records[number := standing[0]].origin:
                self._store(row, number, x)
            else:
                self._fault(
                    row,
                    f"trial {number} has this design and another result. To correct it, give its "
                    f"id, {self._id(number)}. To keep both, declare the problem noisy.",
                )
            return False
        for number in (*standing, *same_outputs):
            record = records[number]
            gone = number not in self._seen and not record.excluded
            if gone and self._origin and record.origin == self._origin:
                self._fault(
                    row,
                    f"it may be a correction of trial {number}, which was in this file. If so, "
                    f"give its id, {self._id(number)}. If not, save the file under another name.",
                )
                return False
        return True

    def _add(self, row: Row, trial: Trial) -> None:
        assert row.outcome
        origin, version = self._origin or TOLD, self._study.version
        self._study.finish([Record(trial, row.outcome, "imported", version=version, origin=origin)])
        self._seen[trial.id] = row
        self._told.stored.append(trial.id)

    def _holds(self, number: int, x: Design, told: Outcome) -> bool:
        """Whether a trial has this design and this result, but for rounding and notes."""
        if not (record := self._study.records.get(number)):
            return False
        stored, variables = record.outcome, self._problem.variables
        return (
            stored.verdict == told.verdict
            and all(
                same_output(stored.outputs.get(name), told.outputs.get(name))
                for name in self._problem.measured
                if name in stored.outputs
            )
            and all(
                record.trial.x.get(name) == value
                or Display(variables[name]).shows(record.trial.x.get(name), value)
                for name, value in x.items()
                if name not in self._problem.space.conditions.inactive(record.trial.x)
            )
        )

    def _key(self, x: Design) -> Hashable:
        return self._problem.space.shown(x)

    def _outputs_key(self, outcome: Outcome) -> Hashable:
        values = map(outcome.outputs.get, self._problem.measured)
        return tuple(f"{v:.6g}" if isinstance(v, int | float) else None for v in values)

    def _id(self, number: int) -> str:
        return ids.written(number, self._study.checkpoint.tag)

    def _fault(self, row: Row, cause: str) -> None:
        self._faults.append(f"{row.place}: {cause}")


def _changes(stored: Outcome, told: Outcome) -> list[str]:
    before, after = ({"its status": o.verdict.value} for o in (stored, told))
    status = differences(before, after)
    reason = [] if status else differences({"reason": stored.reason}, {"reason": told.reason})
    return status + reason + differences(stored.outputs, told.outputs)

"""Every trial's status, judged by today's problem and by the study's other results.

The statuses depend on the set of records, and not on how many came at once or in which order.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from distopt.core.arrays import Floats
from distopt.core.imports import Misscaling, Scales, disagreement
from distopt.core.placeholders import Placeholders
from distopt.core.problem import Problem
from distopt.core.trials import OFF_GRID, WORKED, Record, Status, is_incomplete, judge

Judged = tuple[Status, str]  # A status, and the reason unless it is feasible.


class Statuses:
    """`of_rows` has the status of each of `records`. A new record can change an earlier one's.

    With a `reach`, designs are judged as if there were no rules, no fixed values and no grid, and
    as if each bound were that many ranges further out.
    """

    def __init__(
        self, problem: Problem, records: Sequence[Record] = (), reach: float | None = None
    ) -> None:
        self.problem, self._reach = problem, reach
        self.records: list[Record] = []
        self.of_rows: list[Judged] = []
        self._alone: list[Judged] = []  # Each record's status without regard to the others.
        self._x: list[Floats] = []
        self._keys: list[bytes] = []
        self._designs: dict[bytes, list[int]] = defaultdict(list)  # The rows of each design.
        self._witnesses: dict[bytes, list[int]] = {}  # Those that its imports are compared with.
        self._scales, self._misscaled = Scales(problem), dict[str, Misscaling]()
        self._placeholders = Placeholders(problem)
        self._verdict = self._placeholders.verdict
        self.extend(records)

    def extend(self, records: Sequence[Record]) -> bool:
        """Judge more records. True if that changed the status of an earlier one."""
        start = len(self.records)
        alone, x = self._judge_alone(records)
        self.records += records
        self._alone += alone
        self.of_rows += alone
        self._x += list(x)
        self._keys += self.problem.space.identities([record.trial.x for record in records], x)
        new = range(start, len(self.records))
        worked = [(row, self._values(row)) for row in new if self._alone[row][0] in WORKED]
        for row, values in worked:
            self._scales.add(self.records[row], self._x[row], values)
        misscaled, self._misscaled = self._misscaled, self._scales.misscaled
        if misscaled != self._misscaled:
            # Values in a wrong unit are no evidence of what is usual, so start again.
            self._placeholders = Placeholders(self.problem)
            rows = (row for row, (status, _) in enumerate(self._alone) if status in WORKED)
            worked = [(row, self._values(row)) for row in rows]
        for row, values in worked:
            if not self._misscaling(self.records[row]):
                self._placeholders.add(self.records[row].trial, self._x[row], values)
        verdict, self._verdict = self._verdict, self._placeholders.verdict

        affected = set(new)
        for row in new if not self.problem.noisy else ():
            if self._alone[row][0] not in (Status.EXCLUDED, Status.FAILED):
                self._designs[self._keys[row]].append(row)
        for key in set(self._keys[start:]):
            affected.update(self._designs.get(key, ()))
        if verdict != self._verdict or misscaled != self._misscaled:
            affected.update(range(start))
        revised = False
        self._witnesses.clear()
        for row in affected:
            before, self.of_rows[row] = self.of_rows[row], self._judge(row)
            revised |= row < start and before[0] != self.of_rows[row][0]
        return revised

    def preview(self, record: Record) -> Judged:
        """The status that a run of the study's own would have if it were the next record."""
        (alone,), (x,) = self._judge_alone([record])
        if alone[0] not in WORKED:
            return alone
        values = [record.outcome.outputs[name] for name in self.problem.measured]
        placeholders = self._placeholders.copy()
        placeholders.add(record.trial, x, values)
        reason = placeholders.reason(values)
        return (Status.INFEASIBLE, reason) if reason else alone

    def withdrawn(self, start: int = 0) -> list[bytes]:
        """The design of each retracted, contradicted or incomplete record from row `start` on."""
        return [
            self._keys[row]
            for row in range(start, len(self.records))
            if self.of_rows[row][0] == Status.EXCLUDED
            and (
                self.records[row].excluded
                or self._alone[row][0] in WORKED
                or is_incomplete(*self._alone[row])
            )
        ]

    def is_excluded_alone(self, row: int) -> bool:
        """Whether it is excluded whatever the other results are."""
        return self._alone[row][0] == Status.EXCLUDED

    def overruled(self) -> list[Judged]:
        """The statuses that the other results decided: placeholders and contradicted imports."""
        return [now for now, alone in zip(self.of_rows, self._alone, strict=True) if now != alone]

    def _judge_alone(self, records: Sequence[Record]) -> tuple[list[Judged], Floats]:
        space, designs = self.problem.space, [record.trial.x for record in records]
        numbers = space.numbers(designs)
        judged = judge(self.problem, records)
        x = np.fmax(space.to_unit(numbers), -9).clip(max=9)
        retracted = [record.excluded for record in records]
        if self._reach is None:
            objections = space.objections(designs, numbers)
        else:
            near = (np.abs(x - 0.5) <= 0.5 + self._reach).all(axis=1)
            near &= ~np.isnan(space.fixed_numbers(designs)).any(axis=1)
            objections = ["" if is_near else "out of reach" for is_near in near]
            retracted = ["" if why.endswith(OFF_GRID) else why for why in retracted]
        for row, objection in enumerate(objections):
            if reason := retracted[row] or objection:
                judged[row] = Status.EXCLUDED, reason
        return judged, x

    def _judge(self, row: int) -> Judged:
        record, alone = self.records[row], self._alone[row]
        if alone[0] not in WORKED:
            return alone
        if reason := self._misscaling(record):
            return Status.EXCLUDED, reason
        if reason := self._placeholders.reason(self._values(row)):
            return Status.INFEASIBLE, reason
        if record.imported and (reason := self._contradiction(row)):
            return Status.EXCLUDED, reason
        return alone

    def _misscaling(self, record: Record) -> str:
        found = self._misscaled.get(record.origin) if record.imported else None
        return found.reason if found and found.covers(record) else ""

    def _contradiction(self, row: int) -> str:
        """How another result of the same design contradicts an imported one."""
        key, record = self._keys[row], self.records[row]
        if len(self._designs.get(key, ())) < 2:
            return ""
        if key not in self._witnesses:
            self._witnesses[key] = self._choose_witnesses(self._designs[key])
        for other in self._witnesses[key]:
            witness = self.records[other]
            own = f"the study's own trial {witness.trial.id} of this design"
            if self._alone[other][0] not in WORKED:
                return f"{own} gave no result"
            if difference := disagreement(self.problem, record, witness):
                if not witness.imported:
                    return f"{difference} in {own}"
                return (
                    f"{difference} in another imported result of this design; add the variable "
                    "that differed, or declare the problem noisy"
                )
        return ""

    def _choose_witnesses(self, rows: list[int]) -> list[int]:
        """Of a design's rows: the study's first own run, or else the extremes of each output."""
        rows = sorted(rows, key=lambda row: self.records[row].trial.id)
        believed = [
            row
            for row in rows
            if self._alone[row][0] in WORKED
            and not self._misscaling(self.records[row])
            and not self._placeholders.reason(self._values(row))
        ]
        without_result = [row for row in rows if self._alone[row][0] not in WORKED]
        for row in believed + without_result:
            if not self.records[row].imported:
                return [row]
        values = np.array([self._values(row) for row in believed])
        return [believed[i] for i in np.union1d(values.argmin(axis=0), values.argmax(axis=0))]

    def _values(self, row: int) -> list[float]:
        outputs = self.records[row].outcome.outputs
        return [outputs[name] for name in self.problem.measured]

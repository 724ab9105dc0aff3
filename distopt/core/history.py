"""Finished trials as the arrays that methods learn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from distopt.core import pareto
from distopt.core.arrays import Bools, Floats, Ints
from distopt.core.partial import usable_outputs
from distopt.core.problem import Problem
from distopt.core.sources import TRUTH, source_of, superseded_statuses
from distopt.core.statuses import Judged, Statuses
from distopt.core.trials import WORKED, Record, Status, is_incomplete, with_formulas


@dataclass(frozen=True)
class History:
    """The trials in the order told. Never write to the arrays.

    Stored state must name ids and not rows: after a resume the order is that of the ids, and a
    row leaves when later results show that it must be excluded.
    """

    problem: Problem
    ids: Ints  # (n,)
    x: Floats  # (n, d) in the unit cube
    y: Floats  # (n, m) objectives, all to be minimised; NaN where the run gave none
    c: Floats  # (n, k) excess over each of `problem.limits`, met if <= 0; NaN likewise
    crashed: Bools  # (n,) the status is `failed`, which may not be the design's fault
    # Only the history of a method that learns from runs outside the problem has rows that are not
    # `allowed`. They are never feasible, and may lie beyond the cube.
    allowed: Bools = field(default_factory=lambda: np.empty(0, dtype=bool))  # (n,) all by default
    fixed: Floats = field(default_factory=lambda: np.empty((0, 0)))  # As `Space.fixed_numbers`.
    # (n, r) the raw outputs `problem.measured`, which models learn from; NaN where a run has none
    outputs: Floats = field(default_factory=lambda: np.empty((0, 0)))
    # (n,) as in `core.sources`. Rows of any but the truth are not `allowed`.
    source: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    seconds: Floats = field(default_factory=lambda: np.empty(0))  # (n,) NaN where unknown
    # (n,) an output was never recorded, which is not the design's fault. Not `allowed` either.
    incomplete: Bools = field(default_factory=lambda: np.empty(0, dtype=bool))

    def __post_init__(self) -> None:
        if len(self.allowed) < len(self.ids):
            object.__setattr__(self, "allowed", np.ones(len(self.ids), dtype=bool))
            object.__setattr__(self, "fixed", np.empty((len(self.ids), 0)))
        if len(self.outputs) < len(self.ids):
            object.__setattr__(self, "outputs", np.empty((len(self.ids), 0)))
        if len(self.source) < len(self.ids):
            object.__setattr__(self, "source", np.full(len(self.ids), TRUTH))
            object.__setattr__(self, "seconds", np.full(len(self.ids), np.nan))
        if len(self.incomplete) < len(self.ids):
            object.__setattr__(self, "incomplete", np.zeros(len(self.ids), dtype=bool))

    @classmethod
    def of(
        cls,
        problem: Problem,
        records: Sequence[Record],
        known: Sequence[Judged] = (),
        outside: Mapping[int, Status] | None = None,
        *,
        every_source: bool = False,
        with_incomplete: bool = False,
    ) -> Self:
        """The history of the records that are not excluded. `known` are their statuses.

        `outside` adds excluded ones by their ids, with the statuses that they would otherwise have.
        `every_source` adds the runs at cheaper levels, and the superseded ones.
        `with_incomplete` adds those that are excluded only for lack of an output.
        """
        numbers = problem.space.numbers([record.trial.x for record in records])
        known = known or Statuses(problem, records).of_rows
        judged = [status for status, _ in known]
        incomplete = np.array([with_incomplete and is_incomplete(*j) for j in known], dtype=bool)
        allowed = np.array([status != Status.EXCLUDED for status in judged], dtype=bool)
        source = np.array([source_of(problem, record) for record in records], dtype=np.int64)
        allowed &= source == TRUTH
        if every_source and (source < 0).any():
            outside = {**(outside or {}), **superseded_statuses(problem, records)}
        if outside:
            judged = [outside.get(r.trial.id, s) for r, s in zip(records, judged, strict=True)]
        rows = [row for row, s in enumerate(judged) if s != Status.EXCLUDED or incomplete[row]]
        rows = [row for row in rows if every_source or source[row] == TRUTH]
        kept = [(records[row], judged[row]) for row in rows]
        y = np.full((len(kept), len(problem.objectives)), np.nan)
        c = np.full((len(kept), len(problem.limits)), np.nan)
        raw = np.full((len(kept), len(problem.measured)), np.nan)
        values = with_formulas(problem, [record for record, _ in kept])
        for row, ((record, status), outputs) in enumerate(zip(kept, values, strict=True)):
            if status in (*WORKED, Status.APPROXIMATE):
                y[row] = [outputs[name] for name in problem.objectives]
                c[row] = [limit.excess(outputs[limit.output]) for limit in problem.limits]
                raw[row] = [outputs[name] for name in problem.measured]
            elif record.outcome.outputs:
                raw[row] = usable_outputs(problem, record)
        return cls(
            problem,
            np.array([record.trial.id for record, _ in kept], dtype=np.int64),
            problem.space.to_unit(numbers[rows]),
            y * problem.signs,
            c,
            np.array([status == Status.FAILED for _, status in kept], dtype=bool),
            allowed[rows],
            problem.space.fixed_numbers([record.trial.x for record, _ in kept]),
            raw,
            source[rows],
            np.array([record.seconds for record, _ in kept], dtype=float),
            incomplete[rows],
        )

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        return type(self)(self.problem, *(column[rows] for column in self.columns().values()))

    def columns(self) -> dict[str, Any]:
        return {column.name: getattr(self, column.name) for column in fields(self)[1:]}

    @property
    def inside(self) -> Self:
        """The rows that today's problem allows."""
        return self if self.allowed.all() else self[self.allowed]

    @cached_property
    def worked(self) -> Bools:
        """(n,) the run gave outputs: it is `feasible` or `violated`."""
        return np.asarray(~np.isnan(self.y[:, 0]))

    @cached_property
    def failed(self) -> Bools:
        """(n,) the run did not work: it is `infeasible` or `failed`."""
        return np.asarray(~self.worked & ~self.incomplete)

    @cached_property
    def feasible(self) -> Bools:
        return np.asarray(self.worked & self.allowed & (self.c <= 0).all(axis=1))

    @cached_property
    def feasible_y(self) -> Floats:
        """(n, m) the objectives, NaN unless feasible."""
        return np.where(self.feasible[:, None], self.y, np.nan)

    @cached_property
    def front(self) -> Ints:
        """The rows that are feasible and not dominated."""
        return np.flatnonzero(pareto.nondominated(self.feasible_y))

    @cached_property
    def given_reference(self) -> Floats:
        """(m,) the user's reference point, to be minimised; NaN where none was given."""
        problem = self.problem
        given = [problem.reference.get(name, np.nan) for name in problem.objectives]
        return np.asarray(problem.signs * given)

    @cached_property
    def reference(self) -> Floats:
        """(m,) the given reference, filled in by inference; NaN while nothing is feasible."""
        given = self.given_reference
        if not np.isnan(given).any():
            return given
        wanted = ~(self.feasible_y >= given).any(axis=1) & self.feasible
        inferred = pareto.infer_reference(
            self.feasible_y[wanted if wanted.any() else self.feasible]
        )
        return np.where(np.isnan(given), inferred, given)

    @cached_property
    def hypervolume(self) -> float:
        return pareto.hypervolume(self.y[self.front], self.reference)


class GrowingHistory:
    """A history that grows at a constant cost per row. Those handed out share its memory."""

    def __init__(self, problem: Problem) -> None:
        self._buffer = self.current = History.of(problem, [])

    def extend(self, more: History) -> None:
        start, end = len(self.current), len(self.current) + len(more)
        if end > len(self._buffer):
            columns = self._buffer.columns().values()
            grown = (np.resize(column, (2 * end, *column.shape[1:])) for column in columns)
            self._buffer = History(more.problem, *grown)
        for name, column in more.columns().items():
            getattr(self._buffer, name)[start:end] = column
        self.current = self._buffer[:end]

"""The answer of a study: its trials and its front, in the user's units."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from distopt import pareto
from distopt.arrays import Floats
from distopt.history import History, statuses
from distopt.ledger import Ledger
from distopt.problem import RESERVED, Problem
from distopt.trials import Record, Status


class Result:
    """`trials` and `front` are pyarrow tables. `ledger` is None for an ask/tell study."""

    def __init__(
        self,
        problem: Problem,
        records: Sequence[Record],
        *,
        stopped: str = "",
        directory: Path | None = None,
        ledger: Ledger | None = None,
    ) -> None:
        self.problem = problem
        self.records = sorted(records, key=lambda record: record.trial.id)
        self.stopped = stopped
        self.directory = directory
        self.ledger = ledger

    @cached_property
    def history(self) -> History:
        return History.of(self.problem, self.records)

    @cached_property
    def trials(self) -> pa.Table:
        """Every finished trial: id, status, reason, variables, outputs and timings."""
        records, problem = self.records, self.problem
        judged = statuses(problem, records)
        columns = {
            "id": pa.array([record.trial.id for record in records], pa.int64()),
            "status": pa.array([status.value for status, _ in judged], pa.string()),
            "reason": pa.array([reason or None for _, reason in judged], pa.string()),
        }
        for name in problem.variables:
            columns[name] = _column([record.trial.x.get(name) for record in records])
        seen = dict.fromkeys(name for record in records for name in record.outcome.outputs)
        for name in dict.fromkeys(problem.outputs) | seen:
            title = name
            while title in columns or title in RESERVED or (title != name and title in seen):
                title = f"output_{title}"
            columns[title] = _column([record.outcome.outputs.get(name) for record in records])
        columns["trial_source"] = pa.array([record.source for record in records], pa.string())
        for name in ("started", "finished", "seconds"):
            columns[f"trial_{name}"] = pa.array([getattr(r, name) for r in records], pa.float64())
        return pa.table(columns)

    @cached_property
    def front(self) -> pa.Table:
        """The feasible trials that no other dominates, best in the first objective first."""
        history = self.history
        rows = history.front[np.argsort(history.y[history.front, 0], kind="stable")]
        return self.trials.take(np.searchsorted(self.trials["id"].to_numpy(), history.ids[rows]))

    @property
    def reference(self) -> dict[str, float] | None:
        """The reference point, given or inferred. None until there is a way to infer it."""
        point = self.history.reference * self.problem.signs
        if np.isnan(point).any():
            return None
        return dict(zip(self.problem.objectives, point.tolist(), strict=True))

    @property
    def hypervolume(self) -> float:
        return self.history.hypervolume

    @cached_property
    def hypervolume_history(self) -> Floats:
        """The hypervolume after each row of `trials`, all against the one `reference`."""
        y = np.full((len(self.records), len(self.problem.objectives)), np.nan)
        y[np.isin(self.trials["id"].to_numpy(), self.history.ids)] = self.history.feasible_y
        return pareto.hypervolume_curve(y, self.history.reference)

    @cached_property
    def counts(self) -> dict[str, int]:
        """The number of trials with each status."""
        found = Counter(self.trials["status"].to_pylist())
        return {status.value: found[status.value] for status in Status}

    def summary(self) -> str:
        """The study in a few sentences."""
        counts = ", ".join(f"{count} {status}" for status, count in self.counts.items() if count)
        lines = [f"{len(self.records)} trials" + (f": {counts}." if counts else ".")]
        if hits := sum(record.source == "cache" for record in self.records):
            lines.append(f"{hits} came from the cache.")
        if self.reference is None or not len(self.front):
            lines.append("No feasible design has been found.")
        else:
            point = ", ".join(f"{name} = {value:.6g}" for name, value in self.reference.items())
            given = len(self.problem.reference) == len(self.reference)
            lines.append(
                f"{len(self.front)} on the front; hypervolume {self.hypervolume:.6g} against the "
                f"{'' if given else 'inferred '}reference {point}."
            )
            if self.hypervolume == 0:
                lines.append("No design beats the reference in every objective.")
        if self.stopped == "exhausted":
            lines.append("The design space is exhausted: every design has been tried.")
        return " ".join(lines)

    def __repr__(self) -> str:
        return f"<Result: {self.summary()}>"


def _column(values: list[Any]) -> pa.Array:
    """Typed where the values agree, and otherwise text."""
    kinds = {type(value) for value in values if value is not None}
    if kinds in ({bool}, {str}) or (kinds == {int} and all(abs(v or 0) < 2**63 for v in values)):
        return pa.array(values)
    if kinds <= {int, float}:
        return pa.array([None if value is None else float(value) for value in values], pa.float64())
    return pa.array([v if isinstance(v, str | None) else json.dumps(v) for v in values])

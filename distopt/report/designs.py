"""The table of designs that a page's explorer sorts, filters and links to its plots."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from distopt.analysis.plots.front import numbers
from distopt.core import pareto
from distopt.core.arrays import Floats, stream
from distopt.core.ledger import Attempt
from distopt.core.problem import RESERVED
from distopt.core.variables import Choice, Fixed, Real
from distopt.report.columns import Column, column_of
from distopt.result import Result
from distopt.study.kept import READ

MOST_BYTES = 7_000_000
MOST_EXTRA_OUTPUTS = 40
_BYTES_A_CELL, _BYTES_AN_ATTEMPT = 19, 160
_TITLES = {"trial_label": "label", "trial_version": "version", "trial_runs": "runs"}
_TOLD_APART = 60  # To tell more rows than this apart takes digits that no reader wants.


@dataclass(frozen=True)
class Part:
    """The rows of one study that a table holds."""

    name: str
    result: Result
    rows: list[dict[str, Any]]

    @cached_property
    def attempts(self) -> dict[int, list[Attempt]]:
        """By trial. Reading a run's files again is no attempt."""
        found: dict[int, list[Attempt]] = defaultdict(list)
        for attempt in self.result.ledger.attempts if self.result.ledger else ():
            found[attempt.trial_id] += [attempt] * (attempt.step != READ)
        return found


def part_of(
    name: str, result: Result, table: pa.Table, needed: Sequence[int], share: float = 1.0
) -> Part:
    """The trials of `table`, or else the `needed` ids, the best and a sample of the rest.

    In a noisy study, the row that stands for a feasible design has its estimates.
    """
    ids = table["id"].to_numpy()
    worth = pareto.ranks(result.feasible_y)[np.searchsorted(result.trials["id"], ids)]
    order = np.lexsort([stream(0, "table").random(len(ids)), worth, ~np.isin(ids, needed)])
    tries = len(result.ledger.attempts) / max(1, len(result.records)) if result.ledger else 0
    cells = len(_roles([result])) + len(_beside(result))
    width = _BYTES_AN_ATTEMPT * tries + _BYTES_A_CELL * cells
    kept = np.sort(order[: max(50, int(share * MOST_BYTES / width))])
    feasible = result.feasible.to_pylist() if result.problem.noisy else []
    estimates = {row["id"]: row for row in feasible}
    rows = [estimates.get(row["id"], row) for row in table.take(kept).to_pylist()]
    return Part(name, result, rows)


def table_of(parts: Sequence[Part], reference: Floats) -> dict[str, Any]:
    """`reference` (m,) is what the user gave, to be minimised, with NaN where none was given."""
    results, problem = [part.result for part in parts], parts[0].result.problem
    rows = [row for part in parts for row in part.rows]
    studies = [i for i, part in enumerate(parts) for _ in part.rows]
    feasible = [set(result.feasible["id"].to_pylist()) for result in results]
    candidates = [i for i, row in enumerate(rows) if row["id"] in feasible[studies[i]]]
    y = np.array([[rows[i][name] for name in problem.objectives] for i in candidates], dtype=float)
    ranks = pareto.ranks(y.reshape(-1, len(problem.objectives)) * problem.signs)
    best = np.array(candidates, dtype=int)[np.argsort(ranks, kind="stable")].tolist()
    apart = [best[: max(10, min(_TOLD_APART, (ranks == 0).sum()))], range(len(rows))[:10]]

    columns = []
    if len(parts) > 1:
        names = [part.name for part in parts]
        columns.append(column_of("study", "study", [names[i] for i in studies]) | {"name": ""})
    for name, role in _roles(results).items():
        declared = [result.problem.variables.get(name) for result in results]
        choices = [c for v in declared if isinstance(v, Choice) for c in v.choices]
        values = [row.get(name) for row in rows]
        if role == "directory":  # Places outside the study stay off the page.
            values = [None if str(value).startswith("/") else value for value in values]
        column = column_of(name, role, values, list(dict.fromkeys(choices)), apart)
        columns.append(column | _scale(name, results) | _deviations(name, parts))
        if role == "about":
            columns[-1]["title"] = _TITLES[name]
    if max(tries := [len(part.attempts[row["id"]]) for part in parts for row in part.rows]) > 1:
        columns.append(column_of("trial_attempts", "about", tries) | {"title": "attempts"})
    return {
        "columns": columns,
        "studies": studies,
        "candidates": candidates,
        "reference": reference,
    }


def row_of(parts: Sequence[Part], study: int, trial_id: int) -> int:
    ids = [row["id"] for row in parts[study].rows]
    return sum(len(part.rows) for part in parts[:study]) + ids.index(trial_id)


def _roles(results: Sequence[Result]) -> dict[str, str]:
    """The columns that any of the studies has, in their order."""
    problems = [result.problem for result in results]
    present = [name for result in results for name in result.feasible.column_names]
    ours = {*RESERVED, *_TITLES, "trial_directory"}
    ours |= {name for result in results for name in _beside(result).values()}
    mixed = any(result.trials["trial_version"].unique().drop_null()[1:] for result in results)
    roles = {"id": "id", "status": "status"} | dict.fromkeys(problems[0].objectives, "objective")
    for name in (name for problem in problems for name in problem.variables):
        kinds = [problem.variables.get(name) for problem in problems]
        varies = any(isinstance(kind, Real | Choice) for kind in kinds)
        roles.setdefault(name, "variable" if varies else "fixed")
    for name in (name for problem in problems for name in problem.constraints):
        roles.setdefault(name, "constraint")
    extra = [name for name in dict.fromkeys(present) if name not in ours and name not in roles]
    roles |= dict.fromkeys(extra[:MOST_EXTRA_OUTPUTS], "output")
    for name in _TITLES:
        if name in present and (mixed or name != "trial_version"):
            roles.setdefault(name, "about")
    if "trial_directory" in present:
        roles.setdefault("trial_directory", "directory")
    return roles | {"reason": "reason"}


def _scale(name: str, results: Sequence[Result]) -> Column:
    """What a value is measured against: the front, its bounds, and each study's constraint."""
    problems = [result.problem for result in results]
    declared = [problem.variables.get(name) for problem in problems]
    remarks = [
        "fixed" if type(variable) is Fixed else problem.constraints.get(name, "")
        for problem, variable in zip(problems, declared, strict=True)
    ]
    if goal := problems[0].objectives.get(name):
        values = np.concatenate([numbers(result.front, name) for result in results])
        ends = [values.min(), values.max()] if len(values) and np.ptp(values) else None
        return {"goal": goal, "ends": ends and ends[:: 1 if goal == "max" else -1]}
    if reals := [variable for variable in declared if isinstance(variable, Real)]:
        ends = [min(real.low for real in reals), max(real.high for real in reals)]
        return {"ends": ends, "log": all(real.log for real in reals)}
    return {"remarks": remarks}


def _beside(result: Result) -> dict[str, str]:
    """The column of each estimate's standard deviation."""
    names = result.output_columns if result.problem.noisy else []
    return dict(zip(names[::2], names[1::2], strict=True))


def _deviations(name: str, parts: Sequence[Part]) -> Column:
    titles = [_beside(part.result).get(name, "") for part in parts]
    values = [row.get(t) for part, t in zip(parts, titles, strict=True) for row in part.rows]
    return {"std": values} if any(titles) else {}

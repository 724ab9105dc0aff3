"""A study's trials and front in the user's units, and the merging of several studies."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from distopt.analysis import accounting as costs
from distopt.analysis.caveats import caveats
from distopt.analysis.columns import columns_of
from distopt.analysis.failures import Failure, failures
from distopt.analysis.standing import Standing, standing
from distopt.core import pareto
from distopt.core.arrays import Floats, Ints
from distopt.core.history import History
from distopt.core.ledger import Ledger
from distopt.core.problem import Problem
from distopt.core.statuses import Statuses
from distopt.core.text import counted
from distopt.core.trials import Record, Status, Trial
from distopt.errors import InputError
from distopt.study.study import Study

# Arrow, the models and the plots are imported on use, so that reading a study stays quick.
if TYPE_CHECKING:
    import pyarrow as pa

    from distopt.analysis.estimates import Estimates
    from distopt.analysis.outlook import Outlook
    from distopt.analysis.pick import Weights, Where
    from distopt.analysis.plots.gallery import Gallery
    from distopt.analysis.predict import Models
    from distopt.models.surrogate import Surrogate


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
        state: Mapping[str, Any] | None = None,
    ) -> None:
        self.problem = problem
        self.records = sorted(records, key=lambda record: record.trial.id)
        self.stopped = stopped
        self.directory = directory
        self.ledger = ledger
        self.state = state or {}  # The method's state after its last proposal.

    @classmethod
    def of(cls, study: Study) -> "Result":
        assert study.definition is not None
        return cls(
            Problem.rebuild(study.definition.problem),
            list(study.records.values()),
            stopped=study.driver_runs[-1].stopped if study.driver_runs else "",
            directory=study.directory,
            ledger=study.ledger,
            state=study.checkpoint.state,
        )

    @cached_property
    def history(self) -> History:
        return History.of(self.problem, self.records, self._statuses.of_rows)

    @cached_property
    def trials(self) -> "pa.Table":
        """Every finished trial: id, status, reason, variables, outputs and timings."""
        from distopt.analysis.table import trials_table

        return trials_table(self._columns(range(len(self.records))))

    @cached_property
    def feasible(self) -> "pa.Table":
        """The feasible trials. If the problem is noisy: each design once, with estimates."""
        from distopt.analysis.derived import with_derived

        ids = self.judged.ids[self.judged.feasible]
        table = self.trials.take(np.searchsorted(self._ids, ids))
        if self.problem.noisy:
            return with_derived(self._estimates.written_into(table), self.problem)
        return table

    @cached_property
    def front(self) -> "pa.Table":
        """The rows of `feasible` that no other dominates, best in the first objective first."""
        feasible = np.flatnonzero(self.judged.feasible)
        return self.feasible.take(np.searchsorted(feasible, self._front_order))

    def front_rows(self) -> list[dict[str, Any]]:
        """The front as a list of dicts. It avoids the time that importing Arrow takes."""
        if self.problem.noisy:
            return list(self.front.to_pylist())
        rows = np.searchsorted(self._ids, self.judged.ids[self._front_order])
        columns = self._columns(rows.tolist())
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    @property
    def output_columns(self) -> list[str]:
        """The objectives and constraints in `front`; if noisy, each followed by its `_std`."""
        problem = self.problem
        enforced = [name for name in problem.constraints if name not in problem.outputs]
        if not problem.noisy:
            return problem.outputs + enforced
        names = self.feasible.column_names
        return [names[names.index(name) + i] for name in problem.outputs for i in (0, 1)]

    @property
    def judged(self) -> History:
        """The values that the front is made from: `history`, or its estimates if that is noisy."""
        return self._estimates.history if self.problem.noisy else self.history

    @property
    def reference(self) -> dict[str, float] | None:
        """The reference point, given or inferred. None until there is a way to infer it."""
        point = self.judged.reference * self.problem.signs
        if np.isnan(point).any():
            return None
        return dict(zip(self.problem.objectives, point.tolist(), strict=True))

    @property
    def hypervolume(self) -> float:
        return self.judged.hypervolume

    @cached_property
    def hypervolume_history(self) -> Floats:
        """The hypervolume after each row of `trials`, all against the one `reference`."""
        return pareto.hypervolume_curve(self.feasible_y, self.judged.reference)

    @cached_property
    def feasible_y(self) -> Floats:
        """(trials, m) the objectives, to be minimised; NaN unless the trial is in `feasible`."""
        y = np.full((len(self.records), len(self.problem.objectives)), np.nan)
        y[np.isin(self._ids, self.judged.ids)] = self.judged.feasible_y
        return y

    @cached_property
    def counts(self) -> dict[str, int]:
        """The number of trials with each status."""
        found = Counter(status for status, _ in self._statuses.of_rows)
        possible = [s for s in Status if s != Status.APPROXIMATE or self.problem.space.fidelity]
        return {status.value: found[status] for status in possible}

    @cached_property
    def failures(self) -> list[Failure]:
        """The trials that were not feasible, grouped by reason, the commonest first."""
        return failures(self._ids, self._statuses.of_rows)

    @cached_property
    def caveats(self) -> list[str]:
        """Sentences on placeholders, wild values, contradicted imports, versions and noise."""
        return caveats(self._statuses, self.history)

    def summary(self) -> str:
        """The study in a few sentences."""
        counts = ", ".join(f"{count} {status}" for status, count in self.counts.items() if count)
        lines = [counted(len(self.records), "trial") + (f": {counts}." if counts else ".")]
        if hits := sum(record.source == "cache" for record in self.records):
            lines.append(f"{hits} came from the cache.")
        if self.reference is None or not len(self.judged.front):
            lucky = " that holds up on average" if self.counts[Status.FEASIBLE] else ""
            lines.append(f"No feasible design{lucky} has been found.")
        else:
            point = ", ".join(f"{name} = {value:.6g}" for name, value in self.reference.items())
            given = len(self.problem.reference) == len(self.reference)
            lines.append(
                f"{len(self.judged.front)} on the front; hypervolume {self.hypervolume:.6g} "
                f"against the {'' if given else 'inferred '}reference {point}."
            )
            if self.problem.noisy:
                lines.append("The front shows estimates, since the outputs are noisy.")
            if self.hypervolume == 0:
                lines.append("No design beats the reference in every objective.")
        if self.stopped == "exhausted":
            lines.append("The design space is exhausted: every design has been tried.")
        return " ".join([*lines, *self.caveats])

    def pick(
        self,
        *,
        where: "Where" = None,
        weights: "Weights" = None,
        best: str | None = None,
    ) -> dict[str, Any]:
        """One row of `feasible`: by default the knee of the front.

        Args:
            where: limits such as "mass <= 10". The objectives that they leave free are made best.
            weights: how much each objective matters, in any scale.
            best: the one objective that matters.
        """
        return dict(self.shortlist(1, where=where, weights=weights, best=best).to_pylist()[0])

    def shortlist(
        self,
        count: int = 5,
        *,
        where: "Where" = None,
        weights: "Weights" = None,
        best: str | None = None,
    ) -> "pa.Table":
        """What `pick` gives, and then designs spread over the front, up to `count` in all."""
        from distopt.analysis.pick import pick

        picked = pick(self.feasible, self.judged, count, where=where, weights=weights, best=best)
        return picked.designs

    def predict(self, designs: Any) -> "pa.Table":
        """For a dict, a list of them or a table: each output, its `_std`, and `p_feasible`."""
        from distopt.analysis.derived import with_derived
        from distopt.analysis.predict import predictions

        return with_derived(predictions(self.models, self.surrogate, designs), self.problem)

    @cached_property
    def accounting(self) -> costs.Accounting | None:
        """Where the time went. None for an ask/tell study."""
        return costs.of(self.records, self.ledger) if self.ledger else None

    @cached_property
    def standing(self) -> Standing | None:
        """Whether the study runs, and how far it has come. None for an ask/tell study."""
        if not self.ledger:
            return None
        return standing(self.problem.space, self.records, self.ledger, self.stopped)

    @cached_property
    def outlook(self) -> "Outlook":
        """Whether more budget is likely to help, and the evidence."""
        from distopt.analysis.outlook import outlook

        return outlook(self.judged, self.history.ids, self.stopped, lambda: self.models.quick)

    def figures(self) -> dict[str, Any]:
        """The report's plots by name, as plotly figures. Those without data are left out."""
        from plotly.graph_objects import Figure

        return {name: Figure(figure) for name, figure in self.gallery.all().items()}

    @cached_property
    def gallery(self) -> "Gallery":
        """The plots as plain data, with the analyses behind them."""
        from distopt.analysis.plots.gallery import Gallery

        return Gallery(
            trials=self.trials,
            feasible=self.feasible,
            front=self.front,
            feasible_y=self.feasible_y,
            records=self.records,
            judged=self.judged,
            models=self.models,
            ledger=self.ledger,
        )

    @cached_property
    def models(self) -> "Models":
        from distopt.analysis.predict import Models

        return Models(self.history)

    @cached_property
    def surrogate(self) -> "Surrogate":
        """The models behind `predict`."""
        from distopt.analysis.predict import guided

        own = self.models.thorough(np.searchsorted(self.history.ids, self.front["id"].to_numpy()))
        statuses = self._statuses.of_rows
        return guided(own, History.of(self.problem, self.records, statuses, every_source=True))

    @cached_property
    def _ids(self) -> list[int]:
        return [record.trial.id for record in self.records]

    @cached_property
    def _statuses(self) -> Statuses:
        return Statuses(self.problem, self.records)

    @property
    def _front_order(self) -> Ints:
        rows = self.judged.front
        return rows[np.argsort(self.judged.y[rows, 0], kind="stable")]

    def _columns(self, rows: Sequence[int]) -> dict[str, list[Any]]:
        attempts = self.ledger.attempts if self.ledger else []
        return columns_of(self.problem, self.records, self._statuses.of_rows, rows, attempts)

    @cached_property
    def _estimates(self) -> "Estimates":
        from distopt.analysis.estimates import Estimates

        return Estimates.of(self.models)

    def __repr__(self) -> str:
        return f"<Result: {self.summary()}>"

    def _repr_html_(self) -> str:
        from distopt.analysis.plots.notebook import as_html

        shortlist = self.shortlist(10).to_pylist() if len(self.front) else []
        names = ["id", *self.output_columns, *self.problem.variables]
        return as_html(self.summary(), shortlist, names, len(self.front))


def load(directory: str | os.PathLike[str]) -> Result:
    """The result of the study in `directory`, as far as it has come."""
    return Result.of(Study.read(directory))


def merge(results: Iterable[Result] | Mapping[str, Result]) -> Result:
    """All trials of several runs as one result, judged by the problem of the first.

    Trials are numbered anew, and `trial_source` names their run: its key, or "run 1", "run 2", ...
    Unless the problem is noisy, a design that worked in an earlier run is left out of later ones.
    """
    if isinstance(results, Result) or not isinstance(results, Iterable):
        raise InputError(f"Give a list or a dict of results to merge, not {results!r}.")
    if not isinstance(results, Mapping):
        results = {f"run {number}": result for number, result in enumerate(results, 1)}
    runs = list(results.values())
    if not runs:
        raise InputError("There is nothing to merge. Give at least one result.")
    _check_alike(runs, "objectives", "variables")
    problem = runs[0].problem
    records: list[Record] = []
    known: set[frozenset[tuple[str, object]]] = set()
    for name, result in results.items():
        worked = set(result.history.ids[result.history.worked].tolist())
        for record in result.records:
            design = frozenset(problem.space.effective(record.trial.x).items())
            if problem.noisy or design not in known:
                trial = Trial(len(records), record.trial.x, record.trial.replicate)
                origin = f"{record.origin or 'the imports'} of {name}" if record.imported else ""
                records.append(replace(record, trial=trial, source=str(name), origin=origin))
            if record.trial.id in worked:
                known.add(design)
    return Result(problem, records)


def count_dominated(result: Result, by: Result) -> int:
    """How many designs on the front of `result` are dominated by one on the front of `by`."""
    _check_alike([result, by], "objectives")
    mine, theirs = (run.judged.y[run.judged.front] for run in (result, by))
    order = [list(by.problem.objectives).index(name) for name in result.problem.objectives]
    return int((pareto.dominators(mine, theirs[:, order]) > 0).sum())


def _check_alike(results: list[Result], *parts: str) -> None:
    for result in results:
        if not isinstance(result, Result):
            raise InputError(f"{result!r} is not a result. Use `distopt.load` for a directory.")
        for part in parts:
            first, other = (getattr(run.problem, part) for run in (results[0], result))
            if part == "variables":  # Bounds may differ: what lies outside is excluded.
                first, other = sorted(first), sorted(other)
            if first != other:
                raise InputError(f"The runs must have the same {part}, not {first} and {other}.")

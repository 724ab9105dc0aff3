"""A generator by the `gest-api` standard, for libEnsemble, Xopt and their like."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from gest_api import vocs as kinds
from gest_api.generator import Generator

from distopt import methods
from distopt.core.problem import Problem
from distopt.core.trials import Outcome, Record, Trial, Verdict, outcome_of
from distopt.core.variables import Choice, Design, Integer, Real, Variable
from distopt.errors import InputError, whole_number
from distopt.methods.base import Method
from distopt.optimizer import Optimizer
from distopt.result import Result


@dataclass(eq=False)
class DistoptGenerator(Generator):  # type: ignore[misc]
    """Suggests designs for a VOCS. A result with NaN or None for an output is infeasible.

    `rules`, `reference` and `noisy` are as in `Problem`, and the rest as in `Optimizer`.
    """

    returns_id = True
    # Xopt dumps the fields under this name.
    name: ClassVar[str] = "distopt"

    vocs: kinds.VOCS
    _: KW_ONLY
    method: str | Method[Any] | dict[str, Any] = "bayes"
    seed: int = 0
    initial: int | None = None
    rules: Sequence[str] = ()
    reference: Mapping[str, float] | None = None
    noisy: bool = False

    def __post_init__(self) -> None:
        super().__init__(self.vocs)
        problem = problem_of(self.vocs)
        problem = problem.replace(rules=self.rules, reference=self.reference, noisy=self.noisy)
        method = methods.from_table(self.method) if isinstance(self.method, dict) else self.method
        self.optimizer = Optimizer(problem, method, self.seed, initial=self.initial)
        if isinstance(method, Method):
            self.method = methods.as_table(method)
        self._open: dict[int, Trial] = {}
        self._spare: list[Trial] = []
        self._suggested = 0

    def _validate_vocs(self, vocs: kinds.VOCS) -> None:
        if not isinstance(vocs, kinds.VOCS):
            raise InputError(f"`vocs` must be a gest_api.vocs.VOCS, not {vocs!r}.")

    def suggest(self, num_points: int | None = None) -> list[dict[str, Any]]:
        """Exactly `num_points` designs, by default one, chosen with the open ones in mind."""
        count = 1 if num_points is None else whole_number(num_points, "`num_points`", 0)
        ready = self._ready(count)
        if num_points is not None and ready < count:
            cause = self.optimizer.stopped or "waiting for results"
            raise InputError(f"Only {ready} of {count} designs can be suggested: {cause}.")
        trials, self._spare = self._spare[:count], self._spare[count:]
        constants = {name: constant.value for name, constant in self.vocs.constants.items()}
        numbered = dict(enumerate(trials, self._suggested))
        self._open |= numbered
        self._suggested += len(trials)
        return [{**trial.x, **constants, "_id": number} for number, trial in numbered.items()]

    def ingest(self, results: list[dict[str, Any]]) -> None:
        """Results without an `_id` may be of any design. If one is wrong, none is taken."""
        waiting, checked = dict(self._open), []
        for result in results:
            x, outcome = self._read(result)
            number = result.get("_id")
            if number is None or number != number:  # A table fills a missing id with NaN.
                number = next((n for n, trial in waiting.items() if trial.x == x), None)
            elif number not in waiting:
                raise InputError(
                    f"The _id {number!r} was not suggested, or has its result already."
                )
            checked.append((waiting.pop(number) if number is not None else None, x, outcome))
        self._open = waiting
        for trial, x, outcome in checked:
            if trial is None:
                self.optimizer.add_all([(x, outcome)])
            else:  # What was run counts, should it differ from what was suggested.
                self.optimizer.record([Record(Trial(trial.id, x, trial.replicate), outcome)])

    def result(self) -> Result:
        return self.optimizer.result()

    # Xopt calls these beside the standard's.

    def generate(self, n_candidates: int) -> list[dict[str, Any]]:
        """As `suggest`, but fewer designs will do, or none while results are due."""
        ready = self._ready(n_candidates)
        return self.suggest(ready if ready or self._open else n_candidates)

    def add_data(self, table: Any) -> None:
        """Learn from a DataFrame of earlier results, whose ids are another generator's."""
        if table is not None:
            self.ingest([row | {"_id": None} for row in table.to_dict(orient="records")])

    def _replace_data(self, table: Any) -> None:
        old = self.optimizer
        self.optimizer = Optimizer(old.problem, old.method, self.seed, initial=self.initial)
        running, self._open, self._spare = self._open, {}, []
        self.add_data(table)
        self._open = {n: self.optimizer.add_pending(trial.x) for n, trial in running.items()}

    data = property(fset=_replace_data)

    @classmethod
    def model_validate(cls, dump: dict[str, Any]) -> Self:
        return cls(**dump | {"vocs": kinds.VOCS.model_validate(dump["vocs"])})

    def _ready(self, count: int) -> int:
        """How many of `count` designs can be suggested now."""
        self._spare += self.optimizer.ask(max(0, count - len(self._spare)))
        return min(count, len(self._spare))

    def _read(self, result: Mapping[str, Any]) -> tuple[Design, Outcome]:
        problem = self.optimizer.problem
        x = problem.space.canonical({n: result[n] for n in problem.variables if n in result})
        if result.get("xopt_error") in (True,):
            return x, Outcome(Verdict.FAILED, reason="the evaluation raised an error")
        return x, outcome_of({n: result[n] for n in self.vocs.output_names if n in result}, problem)


def problem_of(vocs: kinds.VOCS) -> Problem:
    goals = {}
    for name, objective in vocs.objectives.items():
        if not isinstance(objective, kinds.MinimizeObjective | kinds.MaximizeObjective):
            raise InputError(f"The objective {name!r} must be MINIMIZE or MAXIMIZE.")
        goals[name] = "min" if isinstance(objective, kinds.MinimizeObjective) else "max"
    variables = {name: _variable(name, variable) for name, variable in vocs.variables.items()}
    return Problem(variables, goals, {name: _limit(c) for name, c in vocs.constraints.items()})


def _limit(constraint: Any) -> str:
    if isinstance(constraint, kinds.BoundsConstraint):
        return ">= {!r}, <= {!r}".format(*constraint.range)
    return (
        f"{'<' if isinstance(constraint, kinds.LessThanConstraint) else '>'} {constraint.value!r}"
    )


def _variable(name: str, variable: Any) -> Variable:
    dtype = np.dtype(variable.dtype or float)
    if isinstance(variable, kinds.ContextualVariable) or dtype.shape:
        raise InputError(f"The variable {name!r} must be one number or choice that can be set.")
    if isinstance(variable, kinds.ContinuousVariable):
        return (Integer if dtype.kind in "iu" else Real)(*variable.domain)
    if any(isinstance(v, bool) or not isinstance(v, int | float) for v in variable.values):
        return Choice(sorted(variable.values, key=str))
    values = sorted(variable.values)
    # Evenly spaced numbers keep their order, which the models can use.
    if len(values) > 2:
        low, high, step = values[0], values[-1], (values[-1] - values[0]) / (len(values) - 1)
        grid = Real(low, high, step=float(f"{step:.12g}"))
        levels = [round(low + i * (grid.step or 0), grid.decimals) for i in range(grid.levels)]
        if levels == values:
            whole = all(isinstance(value, int) for value in values)
            return Integer(low, high, step=int(step)) if whole else grid
    return Choice(values)

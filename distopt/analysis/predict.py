"""The models of a study's results, and their predictions in the user's units."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from distopt.analysis.columns import unused
from distopt.analysis.table import column
from distopt.core.arrays import Floats, Ints, stream
from distopt.core.history import History
from distopt.core.problem import Problem
from distopt.core.space import Space
from distopt.core.threads import one_thread
from distopt.core.variables import Real
from distopt.errors import DistoptError, InputError
from distopt.models.guided import LEAST_RESULTS, Guided
from distopt.models.surrogate import Prediction, Surrogate, as_failed

THOROUGH = 800  # The most trials behind a prediction that is given to the user.
MARGIN = 0.1  # How far beyond its bounds a variable may lie, as a share of its range.
_FEWEST_BEYOND = 3  # Wild runs, from which to predict others.


@dataclass(frozen=True)
class Models:
    """Surrogates of the stored trials. They do not depend on the method that chose those."""

    history: History

    @cached_property
    def quick(self) -> Surrogate:
        """From a few hundred trials, for work that needs many predictions."""
        # With noise the observed front is biased, so it must not choose the training rows.
        unbiased = np.empty(0, dtype=np.int64) if self.history.problem.noisy else None
        with one_thread():
            return Surrogate.fit(self.history, stream(0, "models"), front=unbiased)

    @cached_property
    def beyond_jump(self) -> Surrogate | None:
        """Of the wild runs alone, if they fill a region: their values may well be real."""
        quick = self.quick
        if len(quick.wild) < _FEWEST_BEYOND:
            return None
        others = np.flatnonzero(quick.history.worked)
        with one_thread():
            beyond = Surrogate.fit(as_failed(self.history, others), stream(2, "models"))
        return beyond if beyond.failure and beyond.failure.explained > 0.5 else None

    def thorough(self, around: Ints) -> Surrogate:
        """With the same hyperparameters and more trials, most of them near the rows `around`."""
        quick = self.quick
        if len(quick.rows) == quick.history.worked.sum():
            return quick
        rng = stream(1, "models")
        with one_thread():
            return Surrogate.fit(
                self.history, rng, quick.warm, active=THOROUGH, tune=False, front=around
            )


def guided(own: Surrogate, everything: History) -> Surrogate:
    """The models of the true runs, with cheaper levels and superseded runs where those help."""
    if len(own.rows) < LEAST_RESULTS or not everything.source.any():
        return own
    with one_thread():
        return Guided.fit(everything, stream(3, "models"), own).surrogate()


def outputs_of(problem: Problem, y: Floats, c: Floats) -> Floats:
    """(q, outputs) in the user's units, from a history's or a prediction's `y` and `c`."""
    signs = np.array([1.0 if limit.relation[0] == "<" else -1.0 for limit in problem.limits])
    bounds = np.array([limit.bound for limit in problem.limits])
    return np.hstack([y * problem.signs, bounds + signs * c])[:, _columns(problem)]


def spreads_of(problem: Problem, prediction: Prediction) -> Floats:
    """(q, outputs) the standard deviations."""
    return np.hstack([prediction.std, prediction.constraint_std])[:, _columns(problem)]


def predictions(models: Models, surrogate: Surrogate, designs: Any) -> pa.Table:
    """`surrogate` is the one of the `models` to ask."""
    problem = surrogate.history.problem
    space = problem.space
    checked = [space.canonical(design) for design in _listed(designs, problem)]
    wide, numbers = _widened(problem), space.numbers(checked)
    for design, objection in zip(checked, wide.space.objections(checked), strict=True):
        if objection:
            raise InputError(
                f"The design {design!r} cannot be predicted: {objection}. Predictions reach at "
                f"most {MARGIN:.0%} of a variable's range beyond its bounds."
            )
    if not len(surrogate.history):
        raise DistoptError("Nothing can be predicted yet: the study has no finished trial.")
    unruled = Space(space.declared, conditions=space.conditions)
    beyond = np.array([bool(why) for why in unruled.objections(checked)], dtype=bool)
    x, given = space.to_unit(numbers), list(map(space.effective, checked))
    with one_thread():
        prediction = surrogate.predict(x, given)
        if models.beyond_jump:
            prediction = _likelier(prediction, models.beyond_jump.predict(x, given))
        if beyond.any():
            far = _refitted(surrogate, wide).predict(
                wide.space.to_unit(numbers[beyond]), list(compress(given, beyond))
            )
            for values, replacements in zip(
                vars(prediction).values(), vars(far).values(), strict=True
            ):
                values[beyond] = replacements
    mean = outputs_of(problem, prediction.mean, prediction.constraint_mean)
    shown = [dict(zip(space.declared, space.shown(x), strict=True)) for x in checked]
    columns = {name: column([design[name] for design in shown]) for name in space.names}
    for name, means, stds in zip(
        problem.outputs, mean.T, spreads_of(problem, prediction).T, strict=True
    ):
        columns[name] = means
        columns[unused(f"{name}_std", [*columns, *problem.outputs])] = stds
    legal = np.ones(len(checked), dtype=bool)
    for rule in space.rules:
        legal &= rule.holds(space.columns(numbers))
    columns[unused("p_feasible", columns)] = prediction.feasible * legal
    columns[unused("extrapolated", columns)] = beyond
    return pa.table(columns)


def _likelier(one: Prediction, other: Prediction) -> Prediction:
    """For each design, `one`, unless it is likelier to lie on the `other` side of a jump."""
    there = (other.works > one.works)[:, None]
    return Prediction(
        np.where(there, other.mean, one.mean),
        np.where(there, other.std, one.std),
        np.where(there, other.constraint_mean, one.constraint_mean),
        np.where(there, other.constraint_std, one.constraint_std),
        np.minimum(one.works + other.works, 1),
        np.minimum(one.feasible + other.feasible, 1),
    )


def _widened(problem: Problem) -> Problem:
    """The problem with its bounds moved out by `MARGIN`, and without its rules and grids."""
    wide = copy.copy(problem)
    wide.variables, conditions = dict(problem.variables), problem.space.conditions
    for name, v in problem.variables.items():
        if isinstance(v, Real) and v.step and name in conditions.parents:
            continue  # Off its grid, it would not say which variables are active.
        if isinstance(v, Real) and v.log:
            factor = (v.high / v.low) ** MARGIN
            wide.variables[name] = Real(
                v.low / factor, v.high * factor, log=True, default=v.default
            )
        elif isinstance(v, Real) and not v.periodic:
            margin = MARGIN * (v.high - v.low)
            # An output may well follow a power of a positive variable, so stay clear of zero.
            low = max(v.low - margin, v.low / 2) if v.low > 0 else v.low - margin
            wide.variables[name] = Real(low, v.high + margin, default=v.default)
    wide.space = Space(wide.variables, conditions=conditions)
    return wide


def _refitted(surrogate: Surrogate, wide: Problem) -> Surrogate:
    """The models within wider bounds. Their transforms of the inputs end at the bounds."""
    history = surrogate.history
    numbers = history.problem.space.from_unit(history.x, rounded=False)
    return Models(replace(history, problem=wide, x=wide.space.to_unit(numbers))).thorough(
        history.front
    )


def _columns(problem: Problem) -> list[int]:
    """Where each output first stands among the objectives and the limits."""
    names = [*problem.objectives, *(limit.output for limit in problem.limits)]
    return [names.index(name) for name in problem.outputs]


def _listed(designs: Any, problem: Problem) -> Iterable[Any]:
    if hasattr(designs, "__arrow_c_stream__"):
        table = pa.table(designs)
        stated = [name for name in problem.variables if name in table.column_names]
        optional = (*problem.space.defaults, *problem.space.conditions.of)
        if missing := [name for name in problem.variables if name not in (*stated, *optional)]:
            raise InputError(f"The table of designs lacks a column for each of {missing}.")
        return list(table.select(stated).to_pylist())
    if isinstance(designs, Mapping):
        return [designs]
    if isinstance(designs, str) or not isinstance(designs, Iterable):
        raise InputError(f"Give a design as a dict, a list of them or a table, not {designs!r}.")
    return designs

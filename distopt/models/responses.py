"""What is modelled: the simulator's raw outputs, and never a formula."""

import math
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from distopt.core.arrays import Floats
from distopt.core.history import History
from distopt.core.problem import Limit, Problem
from distopt.models.gp.warp import Warp


@dataclass(frozen=True)
class Response:
    """An output or a formula, turned so that less is better, and measured from its `limit`."""

    name: str
    sign: float = 1.0
    limit: Limit | None = None

    def of(self, raw: Floats) -> Floats:
        if not self.limit:
            return self.sign * raw
        excess = self.sign * (raw - self.limit.bound)
        return excess if "=" in self.limit.relation else np.where(excess, excess, math.ulp(0.0))

    def raw(self, values: Floats) -> Floats:
        return self.sign * values + (self.limit.bound if self.limit else 0.0)

    def values(self, history: History) -> Floats:
        """(n,) a raw output's values, NaN where a run has none."""
        return self.of(history.outputs[:, history.problem.measured.index(self.name)])


def goals(problem: Problem) -> list[Response]:
    """The objectives and then the limits, as in a history's `y` and `c`."""
    objectives = map(Response, problem.objectives, problem.signs.tolist())
    limits = (Response(c.output, 1.0 if c.relation[0] == "<" else -1.0, c) for c in problem.limits)
    return [*objectives, *limits]


def modelled(problem: Problem) -> list[Response]:
    """The goals that are raw outputs, and then the raw outputs that only formulas use.

    An output with several goals has a model for each, warped to suit that goal.
    """
    direct = [goal for goal in goals(problem) if goal.name not in problem.formulas]
    return direct + [Response(name) for name in problem.measured if name not in problem.outputs]


def response_values(history: History) -> Floats:
    """(r, n) the values of each of `modelled`."""
    values = [response.values(history) for response in modelled(history.problem)]
    return np.array(values).reshape(len(values), len(history))


def formula_inputs(problem: Problem) -> list[str]:
    """The raw outputs that goals use through formulas, which may turn them either way."""
    return problem.derived.measured([name for name in problem.outputs if name in problem.formulas])


class Model(Protocol):
    """The model of one response. Its methods are those of `Output`, and take `Space.features`."""

    @property
    def warp(self) -> Warp: ...
    @property
    def parameters(self) -> Floats: ...
    @property
    def symmetric(self) -> bool: ...
    @property
    def interpolates(self) -> bool: ...
    def condition(self, x: Floats, y: Floats) -> Self: ...
    def with_pending(self, x: Floats) -> Self: ...
    def latent(self, x: Floats) -> tuple[Floats, Floats]: ...
    def median(self, x: Floats) -> Floats: ...
    def predict(self, x: Floats) -> tuple[Floats, Floats]: ...
    def predict_below(self, x: Floats, top: float) -> tuple[Floats, Floats]: ...
    def margin(self, x: Floats, level: float = 0.0) -> Floats: ...
    def noise(self, y: Floats) -> Floats: ...
    def leave_one_out(self, y: Floats) -> tuple[Floats, Floats]: ...

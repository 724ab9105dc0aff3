"""Letting a method learn from runs that lie outside today's bounds, rules or fixed values."""

import copy
import math
from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from distopt.core.arrays import Floats
from distopt.core.history import History
from distopt.core.space import Space
from distopt.core.variables import Choice, Real, Variable, is_number
from distopt.methods.base import Method, Proposal, Request, State
from distopt.methods.sobol import topped_up

_TAG = "outside"  # In a state or a warm start, the coordinates that it was made for.


@dataclass(frozen=True)
class WithOutside(Method[Any]):
    """Runs `method` in a `WiderSpace`. It changes nothing while every row is allowed."""

    name: ClassVar[str] = "with outside runs"
    method: Method[Any]

    def wants_fit(self, history: History, fitted: int, state: State) -> bool:
        return self.method.wants_fit(history, fitted, state)

    def fit(
        self, history: History, warm: State, state: State, rng: np.random.Generator
    ) -> tuple[Any, State]:
        history, tag = _widened(history, {})
        model, warm = self.method.fit(history, _valid(warm, tag), _valid(state, tag), rng)
        return model, {**warm, **tag}

    def propose(self, request: Request[Any]) -> Proposal:
        history, tag = _widened(request.history, request.scratch)
        fit, state = request.fit, _valid(request.state, tag)
        fit = fit if fit and fit.warm.get(_TAG) == tag.get(_TAG) else None
        wider = replace(request, history=history, fit=fit, state=state)
        if not isinstance(space := history.problem.space, WiderSpace):
            return self.method.propose(wider)
        own = request.space.dimension
        cheap = {source: space.with_pinned(x) for source, x in request.pending_cheap.items()}
        pending, taken = space.with_pinned(request.pending), _Shortened(request.taken, own)
        proposal = self.method.propose(
            replace(wider, pending=pending, pending_cheap=cheap, taken=taken)
        )
        # Only the problem's own space can tell whether it is exhausted.
        whole = topped_up(request, proposal.x[:, :own], {**proposal.state, **tag})
        return replace(whole, sources=proposal.sources)


class WiderSpace(Space):
    """A space for models, in which only the designs of `space` can be proposed.

    Each of `extra` is a fixed variable that had other values in some runs. It gets a last column,
    which every point is moved to today's value in. `shifts` move the origin of a variable's feature
    below its least value in any run, so that a model can take the logarithm.
    """

    def __init__(
        self, space: Space, extra: dict[str, tuple[Variable, float]], shifts: dict[str, float]
    ) -> None:
        axes = {name: axis for name, (axis, _) in extra.items()}
        super().__init__(space.variables | axes, conditions=space.conditions)
        self.rules, self.ruled, self.roundings = space.rules, space.ruled, space.roundings
        self._own = space.dimension
        self._values = np.array([value for _, value in extra.values()])
        self.pinned = self.snap(np.zeros((1, self.dimension)))[0, self._own :]
        self.bounded[self._own :] = False
        self._shifts = np.array([shifts.get(name, 0.0) for name in self.names]) / self._width
        for name, shift in shifts.items():
            axis = space.variables[name]
            assert isinstance(axis, Real)
            self.variables[name] = Real(
                axis.low - shift, axis.high - shift, step=axis.step, default=axis.default
            )

    def with_pinned(self, x: Floats) -> Floats:
        """Points of the problem's own space, as points of this one."""
        return np.hstack([x, np.tile(self.pinned, (len(x), 1))])

    def from_unit(self, x: Floats, *, rounded: bool = True) -> Floats:
        numbers = super().from_unit(x, rounded=rounded)
        numbers[..., self._own :] = self._values
        return numbers

    def features(self, x: Floats) -> tuple[Floats, list[int]]:
        return super().features(x + self._shifts)


@dataclass(frozen=True)
class _Shortened(Container[bytes]):
    """The keys of the taken designs, looked up by those of a wider space."""

    keys: Container[bytes]
    dimension: int

    def __contains__(self, key: Any) -> bool:
        return key[: 8 * self.dimension] in self.keys


def _valid(state: State, tag: State) -> State:
    """The state, unless it was made for other coordinates."""
    return state if state.get(_TAG) == tag.get(_TAG) else {}


def _widened(history: History, scratch: dict[str, Any]) -> tuple[History, State]:
    """The history in a wider space if it needs one, and what tells that space from others."""
    if history.allowed.all():
        return history, {}
    space = history.problem.space
    extra, columns = {}, []
    [todays] = space.fixed_numbers([space.fixed]).tolist()
    for name, today, values in zip(space.fixed, todays, history.fixed.T, strict=True):
        if len(levels := np.union1d(values, today)) == 1:
            continue
        axis: Variable
        if is_number(space.declared[name]):
            axis = Real(levels[0], levels[-1])
        else:
            axis = Choice(range(len(levels)), ordered=False)
            today = float(np.searchsorted(levels, today))
            values = np.searchsorted(levels, values)
        extra[name] = axis, today
        columns.append(Space({name: axis}).to_unit(values[:, None]))
    shifts = {}
    least = space.to_numbers(history.x.min(axis=0))
    for (name, axis), value in zip(space.variables.items(), least.tolist(), strict=True):
        if isinstance(axis, Real) and not (axis.log or axis.periodic) and value < axis.low > 0:
            below, step = axis.low - value, axis.step
            shift = math.ceil(below / step - 1e-9) * step if step else below
            if shift and name not in space.conditions.parents:
                shifts[name] = shift
    if not (extra or shifts):
        return history, {}
    tag = repr((extra, shifts))
    if scratch.get(_TAG, ("",))[0] != tag:
        scratch.clear()
        problem = copy.copy(history.problem)
        problem.space = WiderSpace(space, extra, shifts)
        scratch[_TAG] = tag, problem
    x = np.hstack([history.x, *columns])
    return replace(history, problem=scratch[_TAG][1], x=x), {_TAG: tag}

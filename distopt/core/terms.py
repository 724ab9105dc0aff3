"""The parts of an arithmetic expression: their values on whole arrays, and their exact slopes."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from distopt.core.functions import OPERATORS, Function

Columns = Mapping[str, Any]
# A coefficient for each variable, and the constant under "".
Linear = dict[str, float]

TINY = float(np.finfo(float).tiny)
# The tolerance of a comparison, relative to the size of its terms. It forgives 0.1 + 0.2 <= 0.3.
ROUNDING = 1e-14


class Term(ABC):
    @abstractmethod
    def value(self, columns: Columns) -> Any: ...

    def pull(self, columns: Columns, weight: Any, slopes: dict[str, Any]) -> None:
        """Add `weight` times this term's slope in each variable to `slopes`."""

    def linear(self) -> Linear | None:
        """Its coefficients, or None unless it is plainly linear."""
        return None


@dataclass(frozen=True)
class Constant(Term):
    number: float

    def value(self, columns: Columns) -> Any:
        return np.float64(self.number)

    def linear(self) -> Linear:
        return {"": self.number}


@dataclass(frozen=True)
class Name(Term):
    name: str

    def value(self, columns: Columns) -> Any:
        return np.asarray(columns[self.name], dtype=float)

    def pull(self, columns: Columns, weight: Any, slopes: dict[str, Any]) -> None:
        slopes[self.name] = slopes.get(self.name, 0.0) + weight

    def linear(self) -> Linear:
        return {self.name: 1.0}


@dataclass(frozen=True)
class Flat(Term):
    """A function with no slope, such as whether a choice has some value."""

    function: Callable[[Columns], Any]

    def value(self, columns: Columns) -> Any:
        return self.function(columns)


@dataclass(frozen=True)
class Sum(Term):
    """Terms with their signs. It is flat, so that a long sum is not a deep one."""

    parts: Sequence[tuple[float, Term]]

    def value(self, columns: Columns) -> Any:
        total: Any = 0.0
        for sign, term in self.parts:
            total = total + term.value(columns) if sign > 0 else total - term.value(columns)
        return total

    def value_and_size(self, columns: Columns) -> tuple[Any, Any]:
        """The sum, and that of the terms' magnitudes, on which its rounding error depends."""
        total: Any = 0.0
        size: Any = 0.0
        for sign, term in self.parts:
            value = term.value(columns)
            total, size = total + value if sign > 0 else total - value, size + np.abs(value)
        return total, size

    def pull(self, columns: Columns, weight: Any, slopes: dict[str, Any]) -> None:
        for sign, term in self.parts:
            term.pull(columns, weight if sign > 0 else -weight, slopes)

    def linear(self) -> Linear | None:
        total: Linear = {}
        for sign, term in self.parts:
            if (part := term.linear()) is None:
                return None
            for name, coefficient in part.items():
                total[name] = total.get(name, 0.0) + sign * coefficient
        return total


@dataclass(frozen=True)
class Call(Term):
    function: Function
    arguments: Sequence[Term]

    def value(self, columns: Columns) -> Any:
        return self.function.array(*[argument.value(columns) for argument in self.arguments])

    def pull(self, columns: Columns, weight: Any, slopes: dict[str, Any]) -> None:
        values = [argument.value(columns) for argument in self.arguments]
        own = self.function.slopes(self.function.array(*values), *values)
        for argument, slope in zip(self.arguments, own, strict=True):
            if not isinstance(argument, Constant):
                argument.pull(columns, weight * slope, slopes)

    def linear(self) -> Linear | None:
        if self.function not in (OPERATORS["*"], OPERATORS["/"]):
            return None
        a, b = (argument.linear() for argument in self.arguments)
        if self.function is OPERATORS["*"] and a and list(a) == [""]:
            a, b = b, a
        if a is None or b is None or list(b) != [""] or not b[""]:
            return None
        return {name: float(self.function.array(c, b[""])) for name, c in a.items()}


class StrictCall(Call):
    """NaN wherever Python would raise, so that `min(1 / 0, 3)` is undefined and not 3."""

    def value(self, columns: Columns) -> Any:
        values = [argument.value(columns) for argument in self.arguments]
        result = self.function.array(*values)
        defined = functools.reduce(np.logical_and, map(np.isfinite, [result, *values]))
        return np.where(defined, result, np.nan)


@dataclass(frozen=True)
class Extreme(Term):
    """The least or the greatest of several terms, as `join` picks it."""

    join: Any
    terms: Sequence[Term]

    def value(self, columns: Columns) -> Any:
        return functools.reduce(self.join, [term.value(columns) for term in self.terms])

    def pull(self, columns: Columns, weight: Any, slopes: dict[str, Any]) -> None:
        values = [term.value(columns) for term in self.terms]
        result, open_ = functools.reduce(self.join, values), np.True_
        for term, value in zip(self.terms, values, strict=True):
            chosen = open_ & (value == result)
            term.pull(columns, np.where(chosen, weight, 0.0), slopes)
            open_ = open_ & ~chosen


@dataclass(frozen=True)
class Branch(Term):
    """The value of the first case whose condition, a residual, is at most 0; else `otherwise`."""

    cases: Sequence[tuple[Term, Term]]
    otherwise: Term

    def value(self, columns: Columns) -> Any:
        result = self.otherwise.value(columns)
        for condition, term in reversed(self.cases):
            residual = condition.value(columns)
            result = np.where(residual <= 0, term.value(columns), result)
            result = np.where(np.isnan(residual), np.nan, result)
        return result

    def pull(self, columns: Columns, weight: Any, slopes: dict[str, Any]) -> None:
        open_ = np.True_
        for condition, term in [*self.cases, (Constant(0), self.otherwise)]:
            chosen = open_ & (condition.value(columns) <= 0)
            # A case that is not chosen may be undefined, and must not spoil the sum.
            own: dict[str, Any] = {}
            term.pull(columns, weight, own)
            for name, slope in own.items():
                slopes[name] = slopes.get(name, 0.0) + np.where(chosen, slope, 0.0)
            open_ = open_ & ~chosen


@dataclass(frozen=True)
class Below(Term):
    """The residual of `difference < 0`, or of `difference <= 0`."""

    difference: Sum
    strict: bool

    def value(self, columns: Columns) -> Any:
        gap, size = self.difference.value_and_size(columns)
        return gap + ROUNDING * size + TINY if self.strict else gap - ROUNDING * size

    def pull(self, columns: Columns, weight: Any, slopes: dict[str, Any]) -> None:
        self.difference.pull(columns, weight, slopes)

    def linear(self) -> Linear | None:
        return self.difference.linear()


@dataclass(frozen=True)
class Equal(Term):
    """The residual of `difference == 0`. The magnitudes of `scales` add to the tolerance."""

    difference: Sum
    relative: float
    scales: Sequence[Term]

    def value(self, columns: Columns) -> Any:
        gap, size = self.difference.value_and_size(columns)
        size = size + sum(np.abs(scale.value(columns)) for scale in self.scales)
        met = (np.abs(gap) <= self.relative * size) & np.isfinite(gap)
        return np.where(met, -TINY, np.abs(gap))

    def pull(self, columns: Columns, weight: Any, slopes: dict[str, Any]) -> None:
        self.difference.pull(columns, weight * np.sign(self.difference.value(columns)), slopes)


@dataclass(frozen=True)
class Assumed(Term):
    """A comparison's residual, or `instead` where it needs one of `names` that has no value.

    NaN shows that it needed one, unless it `is_text`.
    """

    term: Term
    names: Sequence[str]
    instead: float
    is_text: bool = False

    def value(self, columns: Columns) -> Any:
        value = self.term.value(columns)
        return np.where(self._is_open(columns, value), self.instead, value)

    def pull(self, columns: Columns, weight: Any, slopes: dict[str, Any]) -> None:
        is_open = self._is_open(columns, self.term.value(columns))
        self.term.pull(columns, np.where(is_open, 0.0, weight), slopes)

    def _is_open(self, columns: Columns, value: Any) -> Any:
        given = (np.asarray(columns[name]) for name in self.names)
        absent = (np.equal(c, np.array(None)) if c.dtype == object else c != c for c in given)
        return functools.reduce(np.logical_or, absent) & (self.is_text | np.isnan(value))


def signed_sum(*parts: tuple[float, Term]) -> Sum:
    """The sum of the parts, with those that are sums opened up."""
    return Sum(
        [
            (sign * inner_sign, inner)
            for sign, term in parts
            for inner_sign, inner in (term.parts if isinstance(term, Sum) else [(1.0, term)])
        ]
    )

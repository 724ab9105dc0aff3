"""Finding the values, such as -999 or 1e30, that a solver writes when it has no result.

The verdict depends on the set of results and not on their order. It is drawn from summaries of
bounded size, so a new result costs the same in a study of any length.
"""

import bisect
import copy
import itertools
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from distopt.core.arrays import Floats
from distopt.core.problem import Problem
from distopt.core.sample import Sample
from distopt.core.text import exact
from distopt.core.trials import Trial, in_either_precision
from distopt.core.variables import Design, Real

_HUGE, _HUGE_GAP = 1e15, 1e10  # A huge value is absurd if it is this many times the ordinary ones.
_UNPHYSICAL = 1e90  # Absurd whatever the other values are.
_VANISHING = 1e-12  # This share of the least other value is zero, or memory that was never set.
_ENDS = 10  # How many of an output's lowest and highest values are kept.
_MOST_LEVELS = 100  # Of a variable that an output may be a table of.
_FAR, _FAR_IF_STEPPED = 3.0, 100.0  # The gap to the other values, in multiples of their range.
_ODDS = 1e5  # Against so wide a gap arising by chance.


def _both_signs(values: list[float]) -> frozenset[float]:
    return in_either_precision([*values, *(-value for value in values)])


# Fill values are real only if the output has another value within the factor that follows each.
_NINES = (
    _both_signs([float(f"0.{'9' * n}e{power}") for n in range(3, 8) for power in range(3, 16)])
    | {sign * (10.0**digits - 1) for sign in (1, -1) for digits in range(8, 16)}
    | in_either_precision([-99.0, -99.9, -99.99, -99.999, -999.25])
)
_INTEGER_LIMITS = _both_signs([2.0**15 - 1, 2.0**16 - 1, 2.0**31 - 1, 2.0**32 - 1]) | {
    -(2.0**15),
    -(2.0**31),
}
_ROUND = _both_signs(
    [float(f"1e{power}") for power in range(6, 90)]
    + [float(f"0.{'9' * nines}e{power}") for nines in range(2, 8) for power in range(16, 90)]
    # The limits of 32-bit floats as programs print them, and netCDF's fill value.
    + [3.4e38, 3.40282e38, 3.402823e38, 3.4028235e38, 1.7e38, 1.70141e38, 9.96921e36]
)
_FILL_VALUES = (
    dict.fromkeys(_ROUND, 1000.0) | dict.fromkeys(_INTEGER_LIMITS, 3.0) | dict.fromkeys(_NINES, 1.5)
)


@dataclass(frozen=True)
class _Verdict:
    values: frozenset[float] = frozenset()
    absurd: float = math.inf  # Every value of at least this size is a placeholder too.

    def __contains__(self, value: float) -> bool:
        return value in self.values or abs(value) >= self.absurd


class _Output:
    """What is known of one output's values."""

    def __init__(self, problem: Problem, name: str) -> None:
        self._problem, self._name = problem, name
        self._genuine = in_either_precision([v for v in problem.genuine if not isinstance(v, str)])
        # The lowest and highest distinct values. Huge ones are apart, so as not to crowd them out.
        self._ends: tuple[list[float], list[float]] = [], []
        self._shared: dict[float, Design] = {}  # For each of those, what its designs agree on.
        self._octaves: dict[tuple[bool, int], tuple[float, float]] = {}  # Least and greatest.
        self._fills: set[float] = set()
        # For each discrete variable that may alone decide the output, the value at each level.
        self._tables: dict[str, dict[object, float]] = {
            name: {} for name, v in problem.space.variables.items() if 0 < v.levels <= _MOST_LEVELS
        }
        self._count = 0
        self._verdict: _Verdict | None = None

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._ends, twin._fills = (self._ends[0][:], self._ends[1][:]), set(self._fills)
        twin._shared, twin._octaves = dict(self._shared), dict(self._octaves)
        twin._tables = {name: dict(table) for name, table in self._tables.items()}
        return twin

    def add(self, value: float, design: Design) -> None:
        self._count += 1
        if (
            value in _FILL_VALUES
            and value not in self._fills
            and not self._is_corner(value, design)
        ):
            self._fills.add(value)
            self._verdict = None
        if value and value not in _NINES:
            octave = value < 0, math.frexp(value)[1]
            low, high = self._octaves.get(octave, (math.inf, -math.inf))
            if not low <= value <= high:
                self._octaves[octave], self._verdict = (min(low, value), max(high, value)), None
        for name, table in list(self._tables.items()):
            if table.setdefault(design.get(name), value) != value:
                del self._tables[name]
                self._verdict = None
            elif self._fills:
                self._verdict = None
        ends = self._ends[abs(value) >= _HUGE]
        if (shared := self._shared.get(value)) is not None:
            kept = {name: level for name, level in shared.items() if design.get(name) == level}
            if len(kept) < len(shared):
                self._shared[value], self._verdict = kept, None
        elif len(ends) < 2 * _ENDS or not ends[_ENDS - 1] < value < ends[_ENDS]:
            bisect.insort(ends, value)
            self._shared[value] = {name: design.get(name) for name in self._problem.space.variables}
            if len(ends) > 2 * _ENDS:
                del self._shared[ends.pop(_ENDS)]
            self._verdict = None

    @property
    def verdict(self) -> _Verdict:
        if self._name in self._problem.genuine:
            return _Verdict()
        if self._verdict is None:
            fills = frozenset(filter(self._is_lone_fill, self._fills)) - self._genuine
            plain = _Verdict(fills, self._absurd())
            rest = [v for v in sorted(self._shared) if v not in plain and v not in self._genuine]
            remote = [*self._remote(rest), *self._remote(rest[::-1])]
            self._verdict = _Verdict(fills.union(remote), plain.absurd)
        return self._verdict

    def rejects(self, value: float) -> bool:
        return value in self.verdict and value not in self._genuine

    def _is_corner(self, value: float, design: Design) -> bool:
        """Whether a round value may come from a round bound, as 1 / x does from x = 1e-6."""
        if value not in _ROUND or abs(value) >= 1e9:
            return False
        return any(
            isinstance(v, Real) and not v.levels and design.get(name) in (v.low, v.high)
            for name, v in self._problem.space.variables.items()
        )

    def _is_lone_fill(self, value: float) -> bool:
        """Whether no other value of the output is of this fill value's size."""
        others = {end for ends in self._octaves.values() for end in ends} - {value}
        if abs(value) < _HUGE:
            if value in _ROUND and not others:
                return False
            if value > 0 and any(map(self._is_confirmed, self._tables.values())):
                return False  # A price list may well hold 999.
        factor = _FILL_VALUES[value]
        return not any(1 / factor <= other / value <= factor for other in others)

    def _is_confirmed(self, table: dict[object, float]) -> bool:
        return self._count >= len(table) + 3 and len(set(table.values())) > 1

    def _absurd(self) -> float:
        """The least size beyond a gap of many decades above the ordinary values."""
        if not self._ends[1]:
            return _UNPHYSICAL
        sizes = sorted(abs(end) for ends in self._octaves.values() for end in ends)
        measured = [abs(value) for value in self._shared if value and value not in _FILL_VALUES]
        for below, above in itertools.pairwise(sizes):
            if above >= max(_HUGE, _HUGE_GAP * below):
                ordinary = sum(size <= below for size in measured)
                # A few small values do not make absurd an output that is usually huge.
                if ordinary >= min(len(measured) - ordinary, _ENDS // 2):
                    return min(above, _UNPHYSICAL)
        return _UNPHYSICAL

    def _remote(self, values: list[float]) -> list[float]:
        """The first of the sorted `values`, where they are suspect and far from all the rest."""
        suspects = len(list(itertools.takewhile(self._is_suspect, values[:3])))
        for count in range(suspects, 0, -1):
            # A second placeholder at the other end would hide this one, by widening the range.
            for rest in (values[count:], values[count:-1]):
                if self._is_far(values[count - 1], rest):
                    return values[:count]
                if not self._is_suspect(values[-1]):
                    break
        return []

    def _is_suspect(self, value: float) -> bool:
        """Whether it is a customary code, or recurs at designs that give no reason to agree."""
        shared, variables = self._shared[value], self._problem.space.variables
        if value == 0:
            limits = self._problem.limits
            return not shared and not any(
                lim.output == self._name and not lim.bound for lim in limits
            )
        if self._recurs(value):
            # Designs that agree in a variable give one value if the output depends on no other.
            if any(name in self._tables for name in shared):
                return False
            if all(variables[name].levels for name in shared):
                return True
            # Such a variable, often at its bound, explains nothing if it also gave another value.
            others = (design for other, design in self._shared.items() if other != value)
            if any(shared.items() <= design.items() for design in others):
                return True
        return value in _NINES or value == -1

    def _recurs(self, value: float) -> bool:
        return len(self._shared[value]) < len(self._problem.space.variables)

    def _is_far(self, value: float, rest: list[float]) -> bool:
        """`rest` are the other values, the nearest first."""
        if len(rest) < 3:
            return False
        low, high = sorted([rest[0], rest[-1]])
        if value in (1, 100) and 0 <= low <= high < value:
            return False  # A share or a percentage at its limit.
        if value == -1 and low <= 0 and not self._recurs(value):
            return False
        gap = abs(rest[0] - value)
        if 2 * sum(map(self._recurs, rest)) >= len(rest):
            return gap > _FAR_IF_STEPPED * (high - low)
        if value < 0 < low and len(rest) >= _ENDS and self._recurs(value):
            # For a positive quantity, a long upper tail says nothing of how low it can go.
            return value == -1 or gap > _FAR * (rest[_ENDS // 2] - low)
        if abs(value) < _VANISHING * low and len(rest) >= _ENDS and self._recurs(value):
            # If the output could shrink to zero, its least values would not all keep so far off.
            return bool((1 - low / rest[_ENDS - 1]) ** (_ENDS - 1) < 1 / _ODDS)
        # Of n + 1 evenly scattered values, one is r ranges from the rest with odds (1 + r)^(n - 1).
        return bool(gap > max(_FAR, _ODDS ** (1 / (len(rest) - 1))) * (high - low))


class Placeholders:
    """Takes in results that have every output, and says which of them hold a placeholder."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._outputs = [_Output(problem, name) for name in problem.measured]
        self._sample = Sample(128)  # Of the results that are not all zero.
        self._zeros_seen = False
        self._zeros_at_origin = True  # Every design that gave all zeros has a variable at 0.
        self._zeros_rejected: bool | None = None

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._outputs = [output.copy() for output in self._outputs]
        twin._sample = Sample(self._sample.size, self._sample.rows[:])
        return twin

    def add(self, trial: Trial, x: Floats, values: list[float]) -> None:
        if len(values) > 1 and not any(values):
            at_origin = self._zeros_at_origin and 0 in trial.x.values()
            if (True, at_origin) != (self._zeros_seen, self._zeros_at_origin):
                self._zeros_seen, self._zeros_at_origin = True, at_origin
                self._zeros_rejected = None
            return
        for output, value in zip(self._outputs, values, strict=True):
            output.add(value, trial.x)
        if self._sample.add(trial.id, x, values):
            self._zeros_rejected = None

    @property
    def verdict(self) -> object:
        """While this stays equal, so does every `reason`."""
        return self._rejects_zeros(), [output.verdict for output in self._outputs]

    def reason(self, values: list[float]) -> str:
        """Why these outputs are no result, or "" if they are one."""
        if not any(values) and self._rejects_zeros():
            return _reason("0 for every output", "0")
        for name, output, value in zip(self._problem.measured, self._outputs, values, strict=True):
            if output.rejects(value):
                varies = abs(value) >= output.verdict.absurd and value not in _FILL_VALUES
                return _reason(f"{name} = {exact(value)}", repr(name) if varies else exact(value))
        return ""

    def _rejects_zeros(self) -> bool:
        if self._zeros_rejected is None:
            confirmed = {*self._problem.genuine}
            confirmed_zeros = 0 in confirmed or confirmed >= {*self._problem.measured}
            self._zeros_rejected = self._zeros_seen and not (confirmed_zeros or self._can_vanish())
        return self._zeros_rejected

    def _can_vanish(self) -> bool:
        """Whether the other results make it believable that all outputs are zero at once."""
        if len(self._sample.rows) < 3:
            return self._zeros_at_origin
        sizes = np.abs(self._sample.values)
        if (sizes <= 0.2 * np.median(sizes, axis=0)).all(axis=1).any():
            return True  # One result comes close to it.
        if (np.isin(sizes, (0, 1)).sum(axis=0) >= 2).all():
            return True  # Each output is a count, or has a plateau at zero.
        # With no material there is neither mass nor stiffness; a trade-off does not end at zero.
        objectives = len(self._problem.derived.measured(list(self._problem.objectives)))
        ranks = sizes[:, :objectives].argsort(axis=0).argsort(axis=0)
        ranks = ranks - ranks.mean(axis=0)
        return self._zeros_at_origin and bool((ranks.T @ ranks >= 0).all())


def _reason(what: str, confirmation: str) -> str:
    return (
        f"{what} looks like a placeholder for no result; if it is real, set "
        f"genuine = [{confirmation}]"
    )

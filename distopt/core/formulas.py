"""Formulas: columns that are computed from a run's design and raw outputs, and never stored."""

import graphlib
import keyword
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from distopt.core.expressions import Expression
from distopt.core.functions import CONSTANTS
from distopt.core.variables import Design, Fixed, Variable, is_text
from distopt.errors import InputError

Outputs = Mapping[str, Any]


class Formula(Expression):
    """Any name in it that is not in `variables` is an output or another formula."""

    kind = "formula"
    example = "max(lift_case, gust_case) / 250"
    strict = True

    def __init__(self, text: str, variables: Mapping[str, Variable | Fixed | None]) -> None:
        words = re.findall(r"[^\W\d]\w*", text) if isinstance(text, str) else []
        free = [word for word in words if word not in CONSTANTS and not keyword.iskeyword(word)]
        super().__init__(text, {**dict.fromkeys(free), **variables})
        self.inputs = [name for name in dict.fromkeys([*words, *self.names]) if name in self.names]


class Formulas:
    """A problem's formulas, `parsed` in an order in which they can be computed.

    `needs` has, for each, the raw outputs that it depends on. `exact` are those that need none, and
    so are known before a design is run.
    """

    def __init__(
        self,
        texts: Mapping[str, str],
        variables: Mapping[str, Variable | Fixed],
        outputs: Sequence[str],
    ) -> None:
        self._variables = variables
        known = {**dict.fromkeys([*outputs, *texts]), **variables}
        parsed = {}
        for name, text in texts.items():
            try:
                parsed[name] = Formula(text, known)
            except InputError as error:
                raise InputError(f"Formula {name!r}: {error}") from None
        self.parsed = {name: parsed[name] for name in _in_order(parsed)}
        self.needs: dict[str, list[str]] = {}
        for name, formula in self.parsed.items():
            self.needs[name] = self.measured([n for n in formula.inputs if n not in variables])
        self.exact = [name for name in texts if not self.needs[name]]

    def measured(self, names: Sequence[str]) -> list[str]:
        """The raw outputs behind these outputs and formulas, in order of first mention."""
        return list(dict.fromkeys(raw for name in names for raw in self.needs.get(name, [name])))

    def values(
        self,
        designs: Sequence[Design],
        outputs: Sequence[Outputs],
        missing: frozenset[float] = frozenset(),
    ) -> list[dict[str, float | None]]:
        """For each run, every formula's value.

        It is None where undefined, or where an output that it needs is absent, is no finite number
        or is among the `missing` values, even if the arithmetic would pass over that output.
        """

        def column(name: str) -> Any:
            if name in self._variables:
                return self.variable(name, designs)
            numbers = (_number(found.get(name)) for found in outputs)
            return np.array([math.nan if number in missing else number for number in numbers])

        columns = self.computed(list(self.parsed), column, len(designs))
        found: list[dict[str, float | None]] = [{} for _ in designs]
        for name in self.parsed:
            for row, number in zip(found, columns[name].tolist(), strict=True):
                row[name] = None if math.isnan(number) else number + 0.0
        return found

    def computed(
        self, names: Sequence[str], column: Callable[[str], Any], count: int
    ) -> dict[str, Any]:
        """These formulas and all that they use, for `count` designs; NaN where undefined.

        `column` gives a variable or a raw output as an array (count,), or as samples (s, count).
        """
        wanted = set(names)
        for name in reversed(self.parsed):
            wanted.update(self.parsed[name].inputs if name in wanted else ())
        columns = {name: column(name) for name in wanted - self.parsed.keys()}
        for name in filter(wanted.__contains__, self.parsed):
            value = self.parsed[name].value(columns) + np.zeros(count)
            for raw in self.needs[name]:
                value = np.where(np.isnan(columns[raw]), np.nan, value)
            columns[name] = value
        return columns

    def variable(self, name: str, designs: Sequence[Design]) -> Any:
        """A variable's values as the array that formulas take."""
        values = [design.get(name) for design in designs]
        if is_text(self._variables[name]):
            return np.array(values, dtype=object)
        return np.array([_number(value) for value in values])


def _number(value: object) -> float:
    return float(value) if isinstance(value, int | float) and abs(value) < 1e308 else math.nan


def _in_order(formulas: Mapping[str, Formula]) -> list[str]:
    uses = {name: [n for n in f.inputs if n in formulas] for name, f in formulas.items()}
    try:
        return list(graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        if len(cycle) == 2:
            raise InputError(
                f"The formula {cycle[0]!r} uses its own name. If that is an output of the "
                f"simulator, give the formula another name, such as '{cycle[0]}_scaled'."
            ) from None
        raise InputError(
            f"The formulas depend on each other in a circle: {' uses '.join(cycle)}. Write one of "
            "them with variables and outputs alone."
        ) from None

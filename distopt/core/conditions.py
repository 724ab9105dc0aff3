"""Conditional variables: which of them are active in a design."""

import functools
import graphlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from distopt.core.arrays import Bools
from distopt.core.expressions import Expression
from distopt.core.rules import Condition
from distopt.core.terms import Columns
from distopt.core.variables import Fixed, Variable, is_text
from distopt.errors import InputError


class Conditions:
    """`of` has each conditional variable's `when`, after those of the variables that it names.

    `parents` are all the variables that are named. Some are `fixed`, and the rest are `varied`.
    """

    def __init__(
        self, declared: Mapping[str, Variable | Fixed], formulas: Mapping[str, Expression] | None
    ) -> None:
        parsed: dict[str, Condition] = {}
        for name, variable in declared.items():
            if variable.when is not None:
                try:
                    parsed[name] = Condition(variable.when, declared, formulas)
                except InputError as error:
                    raise InputError(f"Variable {name!r}: {error}") from None
        self.of = {name: parsed[name] for name in _in_order(parsed)}
        named = set().union(*(condition.names for condition in parsed.values()))
        self.parents = {name: variable for name, variable in declared.items() if name in named}
        self.fixed = {
            name: np.array(variable.value, dtype=object)
            for name, variable in self.parents.items()
            if isinstance(variable, Fixed) and not variable.when
        }
        self.varied = [name for name in self.parents if name not in self.fixed]

    def __bool__(self) -> bool:
        return bool(self.of)

    def behind(self, names: set[str]) -> set[str]:
        """These variables, and all that decide whether they are active."""
        names = set(names)
        for name in reversed(self.of):
            names |= self.of[name].names if name in names else set()
        return names

    def active(self, parents: Columns) -> dict[str, Bools]:
        """For each conditional variable, (q,) where it is active, given the parents' values."""
        parents, by_text = dict(parents), dict[str, Bools]()
        for name, condition in self.of.items():
            if condition.text not in by_text:
                by_text[condition.text] = condition.holds(parents)
            if name in parents:
                parents[name] = np.where(by_text[condition.text], parents[name], None)
        return {name: by_text[condition.text] for name, condition in self.of.items()}

    def inactive(self, design: Mapping[str, Any]) -> frozenset[str]:
        """The variables that are inactive in a design, whether or not it has values for them."""
        return _inactive(self, *map(design.get, self.parents)) if self.of else frozenset()


@functools.lru_cache(maxsize=4096)
def _inactive(conditions: Conditions, *values: Any) -> frozenset[str]:
    # An imported row may hold text where a number belongs.
    parents = {
        name: np.array([None if isinstance(v, str) and not is_text(kind) else v], dtype=object)
        for (name, kind), v in zip(conditions.parents.items(), values, strict=True)
    }
    return frozenset(name for name, is_on in conditions.active(parents).items() if not is_on.all())


def _in_order(conditions: Mapping[str, Condition]) -> list[str]:
    uses = {name: sorted(c.names & conditions.keys()) for name, c in conditions.items()}
    try:
        return list(graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as error:
        cycle = " depends on ".join(map(repr, error.args[1][::-1]))
        raise InputError(
            f"Whether a variable is active cannot depend on itself, but {cycle}. Change a `when`."
        ) from None

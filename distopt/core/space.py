"""The design space as a unit cube: one column a variable, whatever its kind.

A variable with L values splits its column into L cells, so a uniform point is a uniform design.
A periodic column has period 1, and an inactive variable rests in the middle of its column. Methods
see only this cube.
"""

import copy
import math
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

import numpy as np

from distopt.core.arrays import Bools, Floats
from distopt.core.conditions import Conditions
from distopt.core.expressions import Expression
from distopt.core.features import Features
from distopt.core.rounding import Rounding
from distopt.core.rules import Rule
from distopt.core.terms import Columns
from distopt.core.variables import (
    Choice,
    Design,
    Fidelity,
    Fixed,
    Real,
    Variable,
    is_number,
    options_of,
)
from distopt.errors import InputError, near_miss

# Points are rounded to one part in this, which is fine enough to meet an equality.
_RESOLUTION = 2.0**40
# Continuous values that agree to one part in this are one design, as two repairs of a point are.
_SAMENESS = 2.0**24


class Space:
    """Maps designs to the cube and back, for whole arrays at once.

    `levels` (0 where continuous), `periodic`, `categorical` (unordered), `bounded` (neither of
    those) and `listed` (any choice) describe the columns, shape (d,). `roundings` limit variables
    to the values that a solver's input files can hold. Of the `declared` variables, those in
    `fixed` are part of every design but have no column, and `variables` are the rest. A `fidelity`
    is fixed at its true level.

    A design holds what the simulator gets, so an inactive variable has its default or is left out.
    """

    def __init__(
        self,
        declared: Mapping[str, Variable | Fixed],
        rules: Sequence[str] = (),
        roundings: Mapping[str, Rounding] | None = None,
        formulas: Mapping[str, Expression] | None = None,
        conditions: Conditions | None = None,
    ) -> None:
        self.declared = dict(declared)
        self.conditions = conditions or Conditions(declared, formulas)
        self.fixed = {
            n: v.value for n, v in declared.items() if isinstance(v, Fixed) and not v.when
        }
        self.variables = variables = {
            name: Choice([v.value], when=v.when) if isinstance(v, Fixed) else v
            for name, v in declared.items()
            if name not in self.fixed
        }
        self.names = list(variables)
        fidelities = ((n, v) for n, v in declared.items() if isinstance(v, Fidelity))
        self.fidelity: Fidelity | None
        self.fidelity_name, self.fidelity = next(fidelities, ("", None))
        self.roundings = {self.names.index(name): r for name, r in (roundings or {}).items()}
        parsed = [Rule(text, self.declared, formulas) for text in rules]
        for rule in parsed:
            if not rule.names and not rule.holds({}):
                raise InputError(f"The fixed values break the rule {rule.text!r}. Change either.")
        self.rules = [rule for rule in parsed if rule.names]
        ruled = self.conditions.behind(set().union(*(rule.names for rule in self.rules)))
        self.ruled = {name: i for i, name in enumerate(self.names) if name in ruled}
        self.dimension = len(variables)
        self.listed = np.array([isinstance(v, Choice) for v in variables.values()])
        self.categorical = np.array(
            [isinstance(v, Choice) and not v.is_ordered for v in variables.values()]
        )
        self.embedding = Features(list(variables.values()))
        self._place = {name: i for i, name in enumerate(variables)}
        self.levels = np.array([v.levels for v in variables.values()], dtype=np.int64)
        self._sameness = np.where(self.levels > 0, _RESOLUTION, _SAMENESS)
        # A choice is its index here; any upper bound will do, since `levels` limits it.
        axes = [
            Real(0, v.levels, step=1) if isinstance(v, Choice) else v for v in variables.values()
        ]
        self.periodic = np.array([axis.periodic for axis in axes])
        self.bounded = ~(self.periodic | self.categorical)
        self._log = np.array([axis.log for axis in axes])
        self._any_log = any(axis.log for axis in axes)
        self._low = np.array([axis.low for axis in axes], dtype=float)
        self._high = np.array([axis.high for axis in axes], dtype=float)
        self._stepped = np.flatnonzero(self.levels)
        step = np.array([axis.step or 0.0 for axis in axes], dtype=float)
        self._step = step[self._stepped]
        self._tens = np.array([10.0 ** min(axes[i].decimals, 290) for i in self._stepped])
        last = np.where(self.levels > 0, self._low + (self.levels - 1) * step, self._high)
        first = np.where(
            self._log, np.maximum(self._low - step / 2, self._low / 2), self._low - step / 2
        )
        self._origin = self._scaled(first)
        self._width = self._scaled(last + step / 2) - self._origin
        self._rest = self._on_grid(self.to_numbers(np.full(self.dimension, 0.5)))

    @property
    def size(self) -> float:
        """How many designs there are before rules and conditions. It may be infinite."""
        return math.prod(map(int, self.levels)) if self.levels.all() else math.inf

    def rounded(self, roundings: Mapping[str, Rounding]) -> Self:
        """The same space, with only the values that these roundings give."""
        space = copy.copy(self)
        space.roundings = {self.names.index(name): r for name, r in roundings.items()}
        return space

    @cached_property
    def defaults(self) -> Design:
        """The values of a design that does not state them, the fixed ones included."""
        given = {name: v for name, v in self.declared.items() if v.default is not None}
        return {name: variable.canonical(variable.default) for name, variable in given.items()}

    def source(self, design: Mapping[str, Any]) -> int:
        """How many levels of the fidelity below the true one a design is run at."""
        if not self.fidelity or (level := design.get(self.fidelity_name)) is None:
            return 0
        return self.fidelity.levels[::-1].index(level) if level in self.fidelity.levels else 0

    def at_source(self, design: Design, source: int) -> Design:
        """The design at that many levels below the true one."""
        if not self.fidelity:
            return design
        return design | {self.fidelity_name: self.fidelity.levels[-1 - source]}

    def completed(self, design: Design) -> Design:
        """A canonical design with `defaults` for the variables that it lacks."""
        whole = self.effective(self.defaults | design)
        return {name: whole[name] for name in self.declared if name in whole}

    def effective(self, design: Design) -> Design:
        """The design with each inactive variable at its default, or else left out."""
        if not (inactive := self.conditions.inactive(design)):
            return design
        whole = design | {name: self._idle[name] for name in self._idle if name in inactive}
        return {name: v for name, v in whole.items() if name not in inactive or v is not None}

    @cached_property
    def _idle(self) -> Design:
        """What the simulator gets for each conditional variable while it is inactive, or None."""
        return {
            name: None if self.variables[name].default is None else self.defaults[name]
            for name in self.conditions.of
        }

    def shown(self, design: Mapping[str, Any]) -> tuple[Any, ...]:
        """The values of the `declared` variables, None where inactive. Equal for equal designs."""
        if not (inactive := self.conditions.inactive(design)):
            return tuple(map(design.get, self.declared))
        return tuple(None if name in inactive else design.get(name) for name in self.declared)

    def lacking(self, design: Design) -> list[str]:
        """The active variables for which a design has no value, and that have no default."""
        whole = self.defaults | design
        inactive = self.conditions.inactive(whole)
        return [name for name in self.declared if name not in whole and name not in inactive]

    def canonical(self, design: Mapping[str, Any]) -> Design:
        """A user's design, checked, completed and in canonical form. It may be out of bounds."""
        if not isinstance(design, Mapping):
            raise InputError(f"A design must be a dict of name to value, not {design!r}.")
        for name in design.keys() - self.declared.keys():
            raise InputError(f"There is no variable {name!r}. {near_miss(name, self.declared)}")
        checked, faults = {}, {}
        for name, variable in self.declared.items():
            value = design.get(name)
            # A table shows an inactive variable as None, and a data frame as NaN.
            if name not in design or (variable.when and (value is None or value != value)):
                continue
            try:
                checked[name] = variable.canonical(value)
            except InputError as error:
                faults[name] = f"Variable {name!r}: {error}"
        for name in self.lacking(checked):
            faults.setdefault(name, f"The design {dict(design)!r} lacks the variable {name!r}.")
        inactive = self.conditions.inactive(self.defaults | checked)
        for name in (name for name in self.declared if name in faults and name not in inactive):
            raise InputError(faults[name])
        return self.completed(checked)

    def typed(self, settings: Sequence[str]) -> Design:
        """The values that texts such as "width=2.5" give to variables."""
        design: Design = {}
        for setting in settings:
            name, equals, text = (part.strip() for part in setting.partition("="))
            if not equals or name not in self.declared:
                hint = near_miss(name, self.declared)
                raise InputError(f"--set takes a variable's NAME=VALUE, not {setting!r}. {hint}")
            variable, design[name] = self.declared[name], text
            if not is_number(variable):
                options = options_of(variable)
                options = (
                    (True, False)
                    if isinstance(options[0], bool) and isinstance(variable, Fixed)
                    else options
                )
                design[name] = {str(option): option for option in options}.get(text, text)
            else:
                with suppress(ValueError):
                    design[name] = float(text)
        return design

    def numbers(self, designs: Sequence[Mapping[str, Any]]) -> Floats:
        """(q, d) in the user's units, with choices as indices and NaN for what is not known."""
        columns: list[Sequence[float]] = []
        rows = [tuple(map(design.get, self.names)) for design in designs]
        by_variable = zip(*rows, strict=True) if rows else [()] * self.dimension
        for variable, values in zip(self.variables.values(), by_variable, strict=True):
            if isinstance(variable, Choice):
                index: dict[Any, int] = {choice: i for i, choice in enumerate(variable.choices)}
                columns.append([index.get(value, math.nan) for value in values])
            elif {float, int}.issuperset(map(type, values)):
                columns.append(values)
            else:
                columns.append([v if isinstance(v, int | float) else math.nan for v in values])
        numbers = np.array(columns, dtype=float).T
        for row, design in enumerate(designs if self.conditions else ()):
            resting = [self._place[name] for name in self.conditions.inactive(design)]
            numbers[row, resting] = self._rest[resting]
        return numbers

    def fixed_numbers(self, designs: Sequence[Mapping[str, Any]]) -> Floats:
        """(q, f) the fixed variables' values, with codes for texts and NaN if unknown."""
        numbers = np.full((len(designs), len(self.fixed)), np.nan)
        for column, name in enumerate(self.fixed):
            numeric = is_number(self.declared[name])
            for row, value in enumerate(self._fixed_values(name, designs)):
                if isinstance(value, int | float):
                    numbers[row, column] = value
                elif isinstance(value, str) and not numeric:
                    numbers[row, column] = zlib.crc32(ascii(value).encode())
        return numbers

    def _fixed_values(self, name: str, designs: Sequence[Mapping[str, Any]]) -> list[Any]:
        """A fidelity's cheaper levels count as its true one, since the problem allows them."""
        value, is_fidelity = self.fixed[name], name == self.fidelity_name
        return [value if is_fidelity and self.source(x) else x.get(name) for x in designs]

    def encode(self, designs: Sequence[Mapping[str, Any]]) -> Floats:
        """(q, d) points of the cube for canonical designs. Values off the grid stay off it."""
        return self.to_unit(self.numbers(designs))

    def decode(self, x: Floats) -> list[Design]:
        """The designs nearest to the points (q, d)."""
        rows = (self.from_unit(x) + 0.0).tolist()  # Adding zero turns -0.0 into 0.0.
        designs = [dict(zip(self.names, row, strict=True)) for row in rows]
        for name, variable in self.variables.items():
            for design in designs if type(variable) is not Real else ():
                design[name] = variable.typed(design[name])
        if self.fixed:
            order = dict.fromkeys(self.declared) | self.fixed
            designs = [order | design for design in designs]
        return list(map(self.effective, designs)) if self.conditions else designs

    def objections(
        self, designs: Sequence[Mapping[str, Any]], numbers: Floats | None = None
    ) -> list[str]:
        """For each design, why it is not in this space, or "" if it is."""
        numbers = self.numbers(designs) if numbers is None else numbers
        slack = 1e-12 * (self._high - self._low)
        inside = (numbers >= self._low - slack) & (numbers <= self._high + slack)
        reasons = [""] * len(designs)
        columns = self.columns(np.where(inside, numbers, self._low))
        for rule in self.rules:
            for row in np.flatnonzero(~rule.holds(columns)):
                reasons[row] = f"breaks the rule {rule.text!r}"
        for row, column in zip(*np.nonzero(~inside), strict=True):
            name = self.names[column]
            limits = "choices" if self.listed[column] else "bounds"
            reasons[row] = f"{name} = {designs[row].get(name)!r} is outside its {limits}"
        for name, value in self.fixed.items():
            allowed = (
                "one of its levels" if name == self.fidelity_name else f"its fixed value {value!r}"
            )
            for i, given in enumerate(self._fixed_values(name, designs)):
                if given != value:
                    reasons[i] = f"{name} = {given!r} is not {allowed}"
        return reasons

    def to_unit(self, numbers: Floats) -> Floats:
        return (self._scaled(numbers) - self._origin) / self._width

    def to_numbers(self, x: Floats) -> Floats:
        """The inverse of `to_unit`, also for points outside the cube."""
        numbers = self._origin + x * self._width
        if self._any_log:
            numbers[..., self._log] = np.exp(numbers[..., self._log])
        return numbers

    def from_unit(self, x: Floats, *, rounded: bool = True) -> Floats:
        """(q, d) in the user's units: wrapped, within bounds and, if `rounded`, of a design."""
        numbers = self.each_from_unit(x, rounded=rounded)
        if rounded and self.conditions:
            return np.where(self.active(numbers), numbers, self._rest)
        return numbers

    def each_from_unit(self, x: Floats, *, rounded: bool = True) -> Floats:
        """As `from_unit`, for each column by itself, as if every variable were active."""
        if rounded:
            x = np.rint(x * _RESOLUTION) / _RESOLUTION
        x = self.confine(x)
        numbers = np.minimum(np.maximum(self.to_numbers(x), self._low), self._high)
        numbers = np.where(x <= 0, self._low, np.where(x >= 1, self._high, numbers))
        if not rounded:
            return numbers
        numbers = self._on_grid(numbers)
        for column, rounding in self.roundings.items():
            numbers[..., column] = rounding(numbers[..., column])
        return numbers

    def _on_grid(self, numbers: Floats) -> Floats:
        if len(self._stepped):
            low, top = self._low[self._stepped], self.levels[self._stepped] - 1
            level = np.minimum(np.rint((numbers[..., self._stepped] - low) / self._step), top)
            numbers[..., self._stepped] = (
                np.rint((low + level * self._step) * self._tens) / self._tens
            )
        return numbers

    def active(self, numbers: Floats) -> Bools:
        """(q, d) which variables are active in the designs with these `numbers`."""
        active, conditions = np.ones(numbers.shape, dtype=bool), self.conditions
        parents = conditions.fixed | self._named(numbers, conditions.varied)
        for name, is_active in conditions.active(parents).items():
            active[..., self._place[name]] = is_active
        return active

    def active_at(self, x: Floats) -> Bools:
        """(q, d) which variables are active in the designs nearest to the points (q, d)."""
        return self.active(self.each_from_unit(x))

    def spacing(self, numbers: Floats) -> Floats:
        """(q, d) the distance between a continuous variable's rounded values, or else 0."""
        spacing = np.zeros_like(numbers)
        for column, rounding in self.roundings.items():
            if not self.levels[column]:
                spacing[:, column] = rounding.spacing(numbers[:, column])
        return spacing

    def stretch(self, numbers: Floats) -> Floats:
        """(q, d) or (1, d) how far each value moves for a unit move in the cube."""
        return self._width * (np.where(self._log, numbers, 1.0) if self._any_log else [[1.0]])

    def confine(self, x: Floats) -> Floats:
        """The points wrapped or clipped into the cube, and not rounded."""
        if self.periodic.any():
            x = np.where(self.periodic, x % 1.0, x)
        return x.clip(0.0, 1.0)

    def snap(self, x: Floats) -> Floats:
        """The points (q, d) moved to the nearest designs."""
        return self.to_unit(self.from_unit(x))

    def keys(self, x: Floats) -> list[bytes]:
        """One key for each point (q, d), equal for equal designs."""
        whole = np.rint(x * self._sameness).astype(np.int64, order="C")
        keys: list[bytes] = whole.view(f"V{8 * self.dimension}").ravel().tolist()
        return keys

    def identities(self, designs: Sequence[Mapping[str, Any]], x: Floats) -> list[bytes]:
        """The `keys` of designs at the points `x`, told apart where a fixed value differs."""
        keys = self.keys(x)
        for row, design in enumerate(designs if self.fixed else ()):
            if others := {n: design.get(n) for n, v in self.fixed.items() if design.get(n) != v}:
                keys[row] += repr(others).encode()
        return keys

    def columns(self, numbers: Floats, active: Bools | None = None) -> Columns:
        """The variables that rules name, as arrays of the values that the simulator gets."""
        columns = self._named(numbers, self.ruled)
        if conditional := [name for name in self.conditions.of if name in columns]:
            active = self.active(numbers) if active is None else active
            for name in conditional:
                idle = self._idle[name]
                idle = math.nan if idle is None and columns[name].dtype != object else idle
                columns[name] = np.where(active[..., self._place[name]], columns[name], idle)
        return columns

    def _named(self, numbers: Floats, names: Iterable[str]) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        for name in names:
            column, variable = numbers[..., self._place[name]], self.variables[name]
            if isinstance(variable, Choice):
                chosen = np.minimum(np.rint(column).astype(int), variable.levels - 1)
                column = np.array(variable.choices, dtype=object)[chosen]
            columns[name] = column
        return columns

    def legal(self, x: Floats) -> Bools:
        """(q,) whether the design nearest to each point meets every rule."""
        legal = np.ones(len(x), dtype=bool)
        if self.rules:
            columns = self.columns(self.from_unit(x))
            for rule in self.rules:
                legal &= rule.holds(columns)
        return legal

    @property
    def lattice(self) -> tuple[Floats, Floats]:
        """For a finite space, each column's least value and step (d,). A choice is its index."""
        return self._low, self._step

    def grid(self) -> Floats:
        """(size, d) every design of a finite space, before rules."""
        level = np.indices(tuple(self.levels)).reshape(self.dimension, -1).T
        return self.snap(self.to_unit(self._low + level * self._step))

    def features(self, x: Floats) -> tuple[Floats, list[int]]:
        """Coordinates (q, f) in which Euclidean distance makes sense, and each one's variable."""
        active = self.active_at(x) if self.conditions else None
        return self.embedding(x, active), self.embedding.groups.tolist()

    def _scaled(self, numbers: Floats) -> Floats:
        scaled = np.array(numbers, dtype=float)
        if self._any_log:
            scaled[..., self._log] = np.log(np.maximum(scaled[..., self._log], 1e-300))
        return scaled

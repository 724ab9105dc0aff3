"""The kinds of design variable: what each declares, and which values it accepts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np

from distopt.errors import InputError, finite_number, near_miss, whole_number

Value = float | int | str | bool
Design = dict[str, Any]

MAX_CHOICES = 1000
MAX_LEVELS = 10**11
MAX_FIDELITIES = 10


@dataclass(frozen=True)
class Real:
    """A number from `low` to `high`.

    `log` searches it on a logarithmic scale, `step` keeps it on the grid `low + k * step`, and
    `periodic` makes `low` and `high` one design, as for an angle. `default` is the value of runs,
    imported rows and given designs that lack the variable. `when` is a condition on other
    variables, written like a rule. Where it does not hold the variable is inactive, and the
    simulator gets its `default` or else nothing.
    """

    low: float
    high: float
    _: KW_ONLY
    log: bool = False
    step: float | None = None
    periodic: bool = False
    default: float | None = None
    when: str | None = None

    def __post_init__(self) -> None:
        optional = [name for name in ("step", "default") if getattr(self, name) is not None]
        for name in ("low", "high", *optional):
            object.__setattr__(self, name, self._number(getattr(self, name), f"`{name}`"))
        span = self.high - self.low
        if not 0 < span < math.inf:
            raise InputError(
                f"The lower bound {self.low} must be below the upper bound {self.high}. "
                "Swap them if they are reversed; write a constant as Fixed(value), or in a study "
                "file as `name = value`."
            )
        if self.log and (self.low <= 0 or self.periodic):
            cause = "cannot be periodic" if self.periodic else f"must be above 0, not {self.low}"
            raise InputError(f"A variable on a log scale {cause}.")
        if self.step is None:
            return
        if not span / MAX_LEVELS <= self.step <= span * (1 + 1e-9):
            raise InputError(
                f"The step {self.step} must be positive, at most the range {span}, and give at "
                f"most {MAX_LEVELS:.0e} values."
            )
        if self.periodic and not math.isclose(span / self.step, round(span / self.step)):
            raise InputError(f"The step {self.step} must divide the period {span}.")

    def _number(self, value: object, what: str) -> float:
        return finite_number(value, what)

    @property
    def levels(self) -> int:
        """How many values there are, or 0 for a continuous variable."""
        if self.step is None:
            return 0
        return math.floor((self.high - self.low) / self.step * (1 + 1e-13) + 1e-9) + (
            not self.periodic
        )

    @property
    def decimals(self) -> int:
        """Decimal places that write every grid value exactly."""
        written = (Decimal(repr(number)).as_tuple() for number in (self.low, self.step or 1))
        return max(0, *(-int(number.exponent) for number in written))

    def canonical(self, value: object) -> Value:
        """`value` wrapped and rid of rounding error. One truly off the grid stays where it is."""
        number = finite_number(value, "The value")
        if self.periodic and not self.low <= number < self.high:
            number = self.low + (number - self.low) % (self.high - self.low)
        if self.step is not None and self.on_grid(number):
            level = round((number - self.low) / self.step)
            index = level % self.levels if self.periodic else level
            number = round(self.low + index * self.step, self.decimals)
        return self.typed(number)

    def on_grid(self, number: float) -> bool:
        if self.step is None:
            return True
        level = (number - self.low) / self.step
        return abs(level - round(level)) < 1e-9

    def typed(self, number: float) -> Value:
        return float(number) + 0.0  # Adding zero turns -0.0 into 0.0.


@dataclass(frozen=True)
class Integer(Real):
    """A whole number from `low` to `high`, both included."""

    _: KW_ONLY
    step: int = 1

    def _number(self, value: object, what: str) -> int:
        whole = isinstance(value, float) and value.is_integer()
        return whole_number(int(value) if whole else value, what)  # type: ignore[call-overload]

    def typed(self, number: float) -> Value:
        return int(number) if float(number).is_integer() else number


@dataclass(frozen=True)
class Choice:
    """One of several options: texts, numbers or booleans. `default` and `when` are as for `Real`.

    Numbers are sorted, and their order is used unless `ordered` is False. Other options are
    unordered, unless it is True.
    """

    choices: Sequence[Value]
    _: KW_ONLY
    default: Value | None = None
    ordered: bool | None = None
    when: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.choices, list | tuple | range | np.ndarray):
            raise InputError(f"Choices must be a list, such as ['a', 'b'], not {self.choices!r}.")
        if not 1 <= len(self.choices) <= MAX_CHOICES:
            raise InputError(f"Give 1 to {MAX_CHOICES} choices, not {len(self.choices)}.")
        choices = tuple(_value(choice, "A choice") for choice in self.choices)
        if not len(choices) == len(set(choices)) == len(set(map(str, choices))):
            raise InputError(f"The choices {list(choices)!r} hold the same one twice.")
        if not isinstance(self.ordered, bool | None):
            raise InputError(f"`ordered` must be True or False, not {self.ordered!r}.")
        object.__setattr__(self, "choices", choices)
        if self.is_numeric and self.ordered is not False:
            object.__setattr__(self, "choices", tuple(sorted(choices)))
        if self.default is not None:
            try:
                object.__setattr__(self, "default", self.canonical(self.default))
            except InputError as error:
                raise InputError(f"The default {error}") from None

    @property
    def levels(self) -> int:
        return len(self.choices)

    @property
    def is_numeric(self) -> bool:
        return not any(isinstance(choice, str | bool) for choice in self.choices)

    @property
    def is_ordered(self) -> bool:
        """Whether the search uses the order. That of two options says nothing."""
        return self.levels > 2 and (self.is_numeric if self.ordered is None else self.ordered)

    def canonical(self, value: object) -> Value:
        if value not in self.choices:
            hint = near_miss(value, map(str, self.choices))
            raise InputError(f"{value!r} is not among the choices. {hint}")
        return self.choices[self.choices.index(value)]

    def typed(self, number: float) -> Value:
        return self.choices[int(number)]


@dataclass(frozen=True)
class Fixed:
    """A number, text or boolean that is never varied. With `when`, only some designs have it."""

    value: Value
    _: KW_ONLY
    when: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", _value(self.value, "A fixed value"))

    @property
    def default(self) -> Value:
        return self.value

    def canonical(self, value: object) -> Value:
        """`value` rid of rounding error. Another value stays, as one outside the bounds does."""
        if isinstance(self.value, str | bool):
            return self.value if value == self.value else _value(value, "The value")
        number = finite_number(value, "The value")
        if math.isclose(number, self.value, rel_tol=1e-14):
            return self.value
        return int(number) if isinstance(self.value, int) and number.is_integer() else number


@dataclass(frozen=True)
class Fidelity(Fixed):
    """How well a run is simulated, such as a mesh size: the cheapest first, and the truth last.

    To the problem it is fixed at the last level, and runs at the others only guide the search.
    `costs` are in any one unit. Without them, the runs' durations are used.
    """

    value: Value = field(init=False, repr=False)
    when: None = field(default=None, init=False, repr=False)
    levels: Sequence[Value]
    _: KW_ONLY
    costs: Sequence[float] | None = None

    def __post_init__(self) -> None:
        listed = isinstance(self.levels, list | tuple | range | np.ndarray)
        if not (listed and 2 <= len(self.levels) <= MAX_FIDELITIES):
            raise InputError(
                f"A fidelity takes a list of 2 to {MAX_FIDELITIES} levels with the true one last, "
                f"such as [8, 4, 2], not {self.levels!r}."
            )
        levels = Choice(self.levels, ordered=False).choices
        if len({isinstance(level, str) for level in levels}) > 1:
            raise InputError(f"The levels {list(levels)!r} must be all numbers or all texts.")
        object.__setattr__(self, "levels", levels)
        object.__setattr__(self, "value", levels[-1])
        if self.costs is not None:
            object.__setattr__(self, "costs", self._checked_costs())

    @property
    def shares(self) -> list[float] | None:
        """The costs as shares of the true level's, from that level down."""
        return [cost / self.costs[-1] for cost in self.costs[::-1]] if self.costs else None

    def _checked_costs(self) -> tuple[float, ...]:
        given = self.costs
        if not isinstance(given, list | tuple | np.ndarray) or len(given) != len(self.levels):
            raise InputError(f"Give a cost for each of {list(self.levels)!r}, not {given!r}.")
        costs = tuple(finite_number(cost, "A cost") for cost in given)
        if not (np.diff([0, *costs]) > 0).all():
            raise InputError(
                f"The costs {list(costs)} must be positive and rise from each level to the next. "
                "List the cheapest level first, and the true one last."
            )
        return costs

    def canonical(self, value: object) -> Value:
        if value in self.levels:
            return self.levels[self.levels.index(value)]
        return super().canonical(value)


Variable = Real | Choice  # What is varied.
_KINDS: dict[str, type[Variable | Fixed]] = {
    "integer": Integer,
    "real": Real,
    "choice": Choice,
    "fidelity": Fidelity,
    "fixed": Fixed,
}


def options_of(variable: Variable | Fixed | None) -> Sequence[Value]:
    """A choice's options, a fidelity's levels, or a fixed variable's one value."""
    if isinstance(variable, Fidelity):
        return variable.levels
    if isinstance(variable, Fixed):
        return (variable.value,)
    return variable.choices if isinstance(variable, Choice) else ()


def is_text(variable: Variable | Fixed | None) -> bool:
    return any(isinstance(option, str) for option in options_of(variable))


def is_number(variable: Variable | Fixed) -> bool:
    """Whether its values are any numbers, and not options from a list."""
    if isinstance(variable, Fixed):
        return not isinstance(variable.value, str | bool)
    return isinstance(variable, Real)


def describe(variable: Variable | Fixed) -> dict[str, Any]:
    """A variable as JSON data."""
    kind = next(name for name, kind in _KINDS.items() if isinstance(variable, kind))
    fields = asdict(variable)
    if isinstance(variable, Choice):
        fields["choices"] = list(variable.choices)
    if isinstance(variable, Fidelity):
        fields = {"levels": list(variable.levels), "costs": variable.costs and [*variable.costs]}
    unset = [key for key in ("default", "ordered", "when") if fields.get(key) is None]
    return {"kind": kind, **{key: value for key, value in fields.items() if key not in unset}}


def rebuild(description: Mapping[str, Any]) -> Variable | Fixed:
    fields = dict(description)
    return _KINDS[fields.pop("kind")](**fields)


def _value(given: Any, what: str) -> Value:
    value: Value = given.item() if isinstance(given, np.generic) else given
    if not isinstance(value, str | bool):
        finite_number(value, f"{what} that is not text or a boolean")
    return value

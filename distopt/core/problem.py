"""What is to be optimised: variables, formulas, objectives, constraints and rules."""

import keyword
import math
import re
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from distopt import region
from distopt.core.arrays import Floats, stream
from distopt.core.formulas import Formulas
from distopt.core.space import Space
from distopt.core.text import exact
from distopt.core.variables import Choice, Fidelity, Fixed, Real, Variable, describe, rebuild
from distopt.errors import InputError, finite_number, near_miss

MAX_OBJECTIVES = 10
MAX_VARIABLES = 1000
MAX_CONDITIONS = 200
MAX_FORMULAS = 200
# Columns of the table of trials that are not the user's.
RESERVED = (
    "id",
    "status",
    "reason",
    "trial_source",
    "trial_version",
    "trial_started",
    "trial_finished",
    "trial_seconds",
)
_LIMIT = re.compile(r"\s*(<=|>=|<|>)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")


@dataclass(frozen=True)
class Limit:
    """One side of a constraint on an output."""

    output: str
    relation: str
    bound: float

    def excess(self, value: float) -> float:
        """At most 0 where the limit is met."""
        excess = value - self.bound if self.relation[0] == "<" else self.bound - value
        return math.ulp(0.0) if excess == 0 and "=" not in self.relation else excess


class Problem:
    """A multi-objective problem.

    `objectives` maps one to ten outputs to "min" or "max". `constraints` maps outputs to limits
    such as "<= 250" or ">= 1, <= 5". `rules` are conditions on the variables; a design that
    breaks one is never simulated. `reference` gives the worst objective values of interest; those
    left out are inferred. `noisy` declares that one design can give different outputs.
    `missing` lists output values that mean "no result", such as -999. `genuine` lists values that
    look like such placeholders but are real, and names outputs all of whose values are real.
    `formulas` maps names to arithmetic on variables, outputs and other formulas.

    The attribute `outputs` names what methods model: the objectives, and the constraints that are
    not enforced as rules. `measured` names the raw outputs that the simulator must give for them.
    """

    def __init__(
        self,
        variables: Mapping[str, Variable | Fixed],
        objectives: Mapping[str, str],
        constraints: Mapping[str, str] | None = None,
        rules: Sequence[str] | None = None,
        reference: Mapping[str, float] | None = None,
        *,
        formulas: Mapping[str, str] | None = None,
        noisy: bool = False,
        missing: Sequence[float] | None = None,
        genuine: Sequence[float | str] | None = None,
    ) -> None:
        self.variables: dict[str, Variable | Fixed] = _named(
            variables, "variables", 1, MAX_VARIABLES
        )
        self.objectives: dict[str, str] = _named(objectives, "objectives", 1, MAX_OBJECTIVES)
        self.constraints: dict[str, str] = _named(constraints, "constraints", 0, MAX_CONDITIONS)
        self.reference: dict[str, float] = _named(reference, "reference", 0, MAX_OBJECTIVES)
        self.formulas: dict[str, str] = _named(formulas, "formulas", 0, MAX_FORMULAS)
        self.rules = [rules] if isinstance(rules, str) else list(rules or ())
        self.noisy = bool(noisy)
        self.missing = [finite_number(v, "A value in `missing`") for v in _listed(missing)]
        self.genuine = [
            v if isinstance(v, str) else finite_number(v, "A value in `genuine`")
            for v in _listed(genuine)
        ]
        named = list(self.objectives | self.constraints)
        self._check(named)
        self.derived = Formulas(self.formulas, self.variables, named)
        limits = [limit for item in self.constraints.items() for limit in _limits(*item)]
        self.limits = [limit for limit in limits if limit.output not in self.derived.exact]
        self.outputs = [n for n in named if n in self.objectives or n not in self.derived.exact]
        self.measured = self.derived.measured(self.outputs)
        self._check_genuine()
        self.signs: Floats = np.array([1.0 if v == "min" else -1.0 for v in objectives.values()])
        enforced = [limit for limit in limits if limit.output in self.derived.exact]
        texts = self.rules + [self._as_rule(limit) for limit in enforced]
        self.space = Space(self.variables, texts, formulas=self.derived.parsed)
        rng = stream(0, "rules")
        if self.space.rules and not any(len(region.sample(self.space, n, rng)) for n in (1, 200)):
            raise InputError(
                f"No design within the bounds and on the grid was found to meet the rules "
                f"{textwrap.shorten(str(texts), 500)}. Loosen a rule or widen a bound."
            )
        if self.formulas and self.space.conditions:
            self._check_defined(rng)

    def _check_defined(self, rng: np.random.Generator) -> None:
        """Refuse a formula for want of which every run in some branch would be infeasible."""
        designs = self.space.decode(region.sample(self.space, 200, rng))
        known = {name: value for design in designs for name, value in design.items()}
        outputs = [dict(zip(self.measured, rng.random(len(self.measured)), strict=True))] * 200
        as_run, whole = (
            self.derived.values(rows, outputs[: len(designs)])
            for rows in (designs, [known | design for design in designs])
        )
        for design, values, otherwise in zip(designs, as_run, whole, strict=True):
            for name in self.outputs:
                if values.get(name) is None and otherwise.get(name) is not None:
                    raise InputError(
                        f"The formula {name!r} needs a variable that is inactive in the design "
                        f"{design!r}. Give that variable a `default`, or write a case for it, as "
                        "in \"tip if shape == 'tapered' else 0\"."
                    )

    def _as_rule(self, limit: Limit) -> str:
        plain = limit.output.isidentifier() and not keyword.iskeyword(limit.output)
        left = limit.output if plain else f"({self.formulas[limit.output]})"
        return f"{left} {limit.relation} {exact(limit.bound)}"

    def _check(self, outputs: list[str]) -> None:
        for name, variable in self.variables.items():
            if not isinstance(variable, Real | Choice | Fixed):
                raise InputError(
                    f"Variable {name!r} must be a Real, an Integer or a Choice, such as "
                    f"Real(0, 1), or a constant such as Fixed(400), not {variable!r}."
                )
        if all(isinstance(variable, Fixed) for variable in self.variables.values()):
            raise InputError("Every variable is fixed. Give at least one a range or choices.")
        fidelities = [name for name, v in self.variables.items() if isinstance(v, Fidelity)]
        if len(fidelities) > 1:
            raise InputError(
                f"There can be one fidelity, not {fidelities}. Give one the levels 'coarse' and "
                "'fine', say, and let the simulator choose its settings by that."
            )
        for name, direction in self.objectives.items():
            if direction not in ("min", "max"):
                raise InputError(f"Objective {name!r} must be 'min' or 'max', not {direction!r}.")
        # A user's own `trial_version` keeps its name, and the table's column gives way.
        reserved = [name for name in RESERVED if name != "trial_version"]
        columns = dict.fromkeys(outputs, "an output") | dict.fromkeys(self.formulas, "a formula")
        for name, count in Counter([*self.variables, *columns, *reserved]).items():
            if count > 1:
                use = (
                    "a column of every study"
                    if name in reserved
                    else f"a variable and {columns[name]}"
                )
                raise InputError(f"The name {name!r} clashes: it is {use}. Rename it.")
        for name, value in self.reference.items():
            if name not in self.objectives:
                hint = near_miss(name, self.objectives)
                raise InputError(f"The reference names {name!r}, which is no objective. {hint}")
            self.reference[name] = finite_number(value, f"The reference for {name!r}")
        if len(self.rules) > MAX_CONDITIONS:
            raise InputError(f"There are {len(self.rules)} rules; the limit is {MAX_CONDITIONS}.")

    def _check_genuine(self) -> None:
        for real in self.genuine:
            if real in self.missing:
                raise InputError(f"{real:g} is both `missing` and `genuine`. Remove it from one.")
            if isinstance(real, str) and real not in self.measured:
                raise InputError(
                    "`genuine` takes numbers, and the simulator's outputs that the objectives and "
                    f"constraints use, not {real!r}. {near_miss(real, self.measured)}"
                )

    def describe(self) -> dict[str, Any]:
        """The problem as JSON data."""
        optional = {"missing": self.missing, "genuine": self.genuine, "formulas": self.formulas}
        return {
            "variables": {name: describe(v) for name, v in self.variables.items()},
            "objectives": self.objectives,
            "constraints": self.constraints,
            "rules": self.rules,
            "reference": self.reference,
            "noisy": self.noisy,
            **{name: values for name, values in optional.items() if values},
        }

    @classmethod
    def rebuild(cls, description: Mapping[str, Any]) -> Self:
        variables = {name: rebuild(v) for name, v in description["variables"].items()}
        return cls(**{**description, "variables": variables})

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed, as in `problem.replace(reference=None)`."""
        return type(self)(**{**self.describe(), "variables": self.variables, **changes})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Problem) and self.describe() == other.describe()

    def __hash__(self) -> int:
        return hash(frozenset(self.variables))

    def __repr__(self) -> str:
        fields = {**self.describe(), "variables": self.variables}
        return f"Problem({', '.join(f'{k}={v!r}' for k, v in fields.items() if v)})"


def _named(given: object, what: str, least: int, most: int) -> dict[str, Any]:
    given = {} if given is None else given
    if not isinstance(given, Mapping):
        raise InputError(f"`{what}` must be a dict with names as keys, not {given!r}.")
    if not least <= len(given) <= most:
        raise InputError(f"`{what}` must have {least} to {most} entries, not {len(given)}.")
    for name in given:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"A name in `{what}` must be text that is not blank, not {name!r}.")
    return dict(given)


def _listed(given: object) -> list[Any]:
    """A list of values, or one value by itself, as a list."""
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple | set | np.ndarray) else [given]


def _limits(output: str, text: object) -> list[Limit]:
    limits = []
    for part in str(text).split(","):
        if not (match := _LIMIT.fullmatch(part)):
            raise InputError(
                f"The constraint on {output!r} must be like '<= 250', '>= 0.5' or '>= 1, <= 5', "
                f"not {text!r}."
            )
        limits.append(Limit(output, match[1], float(match[2])))
    floors = [limit.bound for limit in limits if limit.relation[0] == ">"]
    ceilings = [limit.bound for limit in limits if limit.relation[0] == "<"]
    if floors and ceilings and max(floors) > min(ceilings):
        raise InputError(f"No value of {output!r} can meet the constraint {text!r}.")
    return limits

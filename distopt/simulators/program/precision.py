"""Which designs a program's templates can write exactly, found by filling in some on trial."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from distopt import region
from distopt.core.arrays import Floats, stream
from distopt.core.rounding import DecimalGrid, Rounding
from distopt.core.space import Space
from distopt.core.variables import Choice, Design, Real, Variable
from distopt.simulators.program.formats import DEFAULT, Format, FormatError
from distopt.simulators.program.tracing import ITSELF, Linear, Written

# A format must leave a continuous variable this many values, and no wider gap in its range.
_FEWEST_VALUES = 10
_WIDEST_GAP = 0.25
_DIGITS = 15  # Every decimal number of this many digits is a float of its own.
_TRIAL_DESIGNS = 64
_FEWEST_DESIGNS = 8
_TRIAL_NUMBERS = 20_000
# More multiples of one variable than this are coordinates or the like, and not other units.
_MOST_UNITS = 4
_REMEDY = "Give it more digits, or an exponent as in `:12.5e`, or leave the format out."


class Site(NamedTuple):
    """A placeholder: its template, its line, and its count among the template's placeholders."""

    title: str
    line: int
    number: int

    @property
    def where(self) -> str:
        return f"{self.title}, line {self.line}" if self.line else self.title


class _Use(NamedTuple):
    """A linear function of one variable, written in some format."""

    linear: Linear
    format: Format

    def exact(self, value: float) -> float:
        return value if self.linear == ITSELF else self.linear[0] * value + self.linear[1]

    def read(self, value: float) -> float:
        return self.format.read(self.exact(value))


Numbers = list[tuple[Site, Written]]


def roundings(space: Space, written: Callable[[Design], Numbers]) -> dict[str, Rounding]:
    """How to round each variable so that the solver reads it exactly. Refuses a coarse format.

    `written` fills in a design, and gives the numbers that the templates rounded.
    """
    designs, logs, refused = _filled_on_trial(space, written)
    uses = _linear_uses(logs, space.variables)
    found = {}
    for name, places in uses.items():
        variable = space.variables[name]
        if isinstance(variable, Choice) or variable.levels:
            _check_levels(name, variable, places)
        if isinstance(variable, Real):
            found[name] = _rounding(name, variable, places)
    # A value near 0 may fit its field only once it is rounded. Any other fault shows again.
    for design in refused:
        written(as_read(design, found))
    _check_spread(logs)
    # A variable that only reaches the solver in computed numbers could be lost in their rounding.
    design, log = max(zip(designs, logs, strict=True), key=lambda p: len(p[1]), default=({}, []))
    for name in sorted({n for _, w in log for n in w.names if n not in uses} & {*space.names}):
        own = [w for _, w in log if name in w.names]
        if all(w.format is not DEFAULT for w in own):
            values = _values(space.variables[name], 24)
            _check_spread([written(design | {name: value}) for value in values], name)
    return found


def as_read(design: Design, found: Mapping[str, Rounding]) -> Design:
    return {name: found[name].of_value(v) if name in found else v for name, v in design.items()}


def check_rules(space: Space, rounded: Space) -> None:
    """Refuse formats whose rounded designs can hardly ever meet the rules."""
    if any(column in space.ruled.values() for column in rounded.roundings):
        counts = [len(region.sample(s, 40, stream(0, "formats"))) for s in (space, rounded)]
        if counts[1] < min(counts[0], _FEWEST_VALUES):
            names = [name for name, column in space.ruled.items() if column in rounded.roundings]
            raise FormatError(
                f"With {', '.join(names)} rounded as the templates write them, only {counts[1]} "
                "design(s) were found to meet the rules. Leave the formats out, or compute one "
                "variable of an equality in its placeholder."
            )


def _filled_on_trial(
    space: Space, written: Callable[[Design], Numbers]
) -> tuple[list[Design], list[Numbers], list[Design]]:
    """Some designs and their numbers, fewer for a long deck; and designs that did not fit."""
    designs, refused = [], []
    logs: list[Numbers] = []
    for design in _trial_designs(space):
        if len(logs) >= _FEWEST_DESIGNS and sum(map(len, logs)) > _TRIAL_NUMBERS:
            break
        try:
            logs.append(written(design))
            designs.append(design)
        except FormatError:
            refused.append(design)
    return designs, _pooled(_without_counts(logs)), refused


def _trial_designs(space: Space) -> list[Design]:
    """Designs at the bounds, which hold the widest values, and then random ones."""
    rng = stream(0, "formats")
    corners = np.array([[0.0], [1 - 1e-9], [0.37]]).repeat(space.dimension, axis=1)
    corners = np.vstack([corners, rng.random((3, space.dimension)).round()])
    x, legal = region.repair(space, corners, rng)
    return space.decode(np.vstack([x[legal], region.sample(space, _TRIAL_DESIGNS, rng)]))


def _without_counts(logs: Sequence[Numbers]) -> list[Numbers]:
    """Drop such as `int(length / 10)`, which is arithmetic if the length is written as well."""
    shown = {name for log in logs for _, w in log if not w.format.explicit for name in w.names}
    return [[(s, w) for s, w in log if not (w.is_count and w.names <= shown)] for log in logs]


def _pooled(logs: Sequence[Numbers]) -> list[Numbers]:
    """Count a variable's many multiples, such as a profile's points, as one placeholder."""
    multiples: dict[frozenset[str], dict[Linear, Site]] = defaultdict(dict)
    for site, w in (entry for log in logs for entry in log):
        if w.linear and w.linear != ITSELF:
            multiples[w.names].setdefault(w.linear, site)
    pools = {n: min(sites.values()) for n, sites in multiples.items() if len(sites) > _MOST_UNITS}
    return [
        [(pools.get(w.names, s) if w.linear in multiples[w.names] else s, w) for s, w in log]
        for log in logs
    ]


def _linear_uses(
    logs: Sequence[Numbers], variables: Mapping[str, Variable]
) -> dict[str, dict[_Use, Site]]:
    """Where each variable is written by itself, or in other units."""
    by_site: dict[tuple[str, Site], dict[_Use, None]] = defaultdict(dict)
    for site, w in (entry for log in logs for entry in log):
        if w.linear and not _is_noise(w) and (name := min(w.names)) in variables:
            by_site[name, site][_Use(w.linear, w.format)] = None
    uses: dict[str, dict[_Use, Site]] = defaultdict(dict)
    for (name, site), found in by_site.items():
        # A loop that writes many multiples of a variable computes things, such as a mesh.
        one_multiple = len({use.linear for use in found}) == 1
        for use in found:
            if one_multiple or use.linear == ITSELF:
                uses[name].setdefault(use, site)
    return dict(uses)


def _is_noise(w: Written) -> bool:
    """Whether it is a zero with rounding error, such as `radius * cos(pi / 2)`."""
    return w.linear is not None and abs(w.linear[0]) < 5e-16 and abs(w.value) < 1e-9


def _values(variable: Variable, count: int) -> list[float]:
    """Up to `count` values, evenly spread over a variable's range."""
    x = np.linspace(0, 1 - 1e-13, count)[:, None]
    return list(dict.fromkeys(design["x"] for design in _axis(variable).decode(x)))


def _axis(variable: Variable) -> Space:
    return Space({"x": replace(variable, when=None)})


def _check_levels(name: str, variable: Variable, uses: Mapping[_Use, Site]) -> None:
    """Refuse a format that changes a choice or a step's value, or makes two of them alike."""
    if isinstance(variable, Choice):
        values = [float(c) for c in variable.choices if not isinstance(c, str | bool)]
        slack = 0.0
    else:
        step, spread = variable.step or 0, _values(variable, 200)
        values = sorted({*spread, *(v + step for v in spread if v + step < spread[-1] - step / 2)})
        values = list(dict.fromkeys(float(variable.canonical(value)) for value in values))
        slack = step / 100
    for use, site in uses.items():
        seen: dict[float, float] = {}
        for value in values if use.format is not DEFAULT else ():
            read = use.read(value)
            lead = f"{site.where}: {use.format.label} writes"
            if seen.setdefault(read, value) != value:
                raise FormatError(
                    f"{lead} {read:.15g} both for {name} = {seen[read]:.15g} and for "
                    f"{value:.15g}. {_REMEDY}"
                )
            if use.linear == ITSELF and abs(read - value) > slack + 1e-13 * abs(value):
                raise FormatError(f"{lead} {name} = {value:.15g} as {read:.15g}. {_REMEDY}")


def _rounding(name: str, variable: Real, uses: Mapping[_Use, Site]) -> Rounding:
    """The finest rounding that is exact for the variable itself, and in its coarsest other unit."""
    direct = [_grid(variable, _Use(ITSELF, DEFAULT))]
    scaled: dict[_Use, DecimalGrid] = {}
    for use, site in uses.items():
        if use.format is DEFAULT or (variable.levels and use.linear != ITSELF):
            continue
        try:
            grid = _grid(variable, use)
        except FormatError as error:
            raise FormatError(f"{site.where}: {error}") from None
        if not variable.levels:
            _check_resolution(name, variable, use, site, grid)
        if use.linear == ITSELF:
            direct.append(grid)
        else:
            scaled[use] = grid
    own = DecimalGrid(direct[0].first, np.min([grid.places for grid in direct], axis=0))
    if scaled:
        values = np.array(_values(variable, 500))
        use = max(scaled, key=lambda use: np.log(scaled[use].spacing(values)).mean())
        both = Rounding(variable, [scaled[use], own])
        read, exact = np.array([(use.read(v), use.exact(v)) for v in both(values).tolist()]).T
        if np.allclose(read, exact, rtol=1e-12, atol=1e-12 * abs(use.linear[1])):
            return both
        if use.format.explicit and len(direct) == 1:
            raise FormatError(
                f"{uses[use].where}: {use.format.label} cuts digits off {name}, so that the solver "
                "would get another design than the stored one. Use a format, such as `:.0f`."
            )
    return Rounding(variable, [own])


def _grid(variable: Real, use: _Use) -> DecimalGrid:
    """The decimal places that a format keeps, for each sign and decade of the range."""
    low, high = sorted(map(use.exact, (variable.low, variable.high)))
    top = _decade(max(-low, high))
    first = top - _DIGITS if low <= 0 <= high else _decade(min(abs(low), abs(high)))
    rows = [
        _places(use.format, sign, range(first, top + 1), _decade(sign * end))
        for sign, end in ((1, high), (-1, low))
        if sign * end > 0
    ]
    return DecimalGrid(first, np.array([rows[0], rows[-1]], dtype=float), *use.linear)


def _places(form: Format, sign: int, decades: range, highest: int) -> list[int]:
    places: list[int] = []
    for decade in (min(decade, highest) for decade in reversed(decades)):
        try:
            # Whether it rounds or cuts these digits, the last that it keeps is not a zero.
            read = form.read(sign * float(f"7.77777777777777e{decade}"))
        except FormatError:
            if not places:
                raise
            read = 0.0
        if read:
            kept = -int(Decimal(repr(read)).normalize().as_tuple().exponent)
            places.append(min(kept, _DIGITS - 1 - decade))
        else:
            places.append(places[-1] if places else -decade - 2)
    return places[::-1]


def _decade(size: float) -> int:
    return math.floor(math.log10(size))


def _check_resolution(name: str, variable: Real, use: _Use, site: Site, grid: DecimalGrid) -> None:
    values = np.array(_values(variable, 500))
    x: Floats = _axis(variable).to_unit(np.unique(grid.nearest(values))[:, None])[:, 0]
    x = x[np.abs(x - 0.5) <= 0.5 + 1e-9]
    lead = f"{site.where}: {use.format.label}"
    span = f"{name} from {variable.low:g} to {variable.high:g}"
    if variable.log and not use.linear[1] and not grid.nearest(values[:1])[0]:
        raise FormatError(f"{lead} writes 0 at the low end of {span}. {_REMEDY}")
    if len(x) < _FEWEST_VALUES or np.diff([0, *x, 1]).max() > _WIDEST_GAP:
        raise FormatError(
            f"{lead} cannot tell designs apart: it leaves {len(x)} value(s) of {span}. {_REMEDY} "
            "If so few are meant, give the variable a `step`."
        )


def _check_spread(logs: Iterable[Numbers], varied: str | None = None) -> None:
    """Refuse a placeholder that writes the same for much of the designs, though its value differs.

    If only the variable `varied` differs among the designs, its placeholders are judged together.
    """
    reads: dict[Site | None, dict[tuple[str, ...], tuple[float, ...]]] = defaultdict(dict)
    examples: dict[Site | None, tuple[Site, Written]] = {}
    for log in logs:
        groups: dict[Site | None, list[Written]] = defaultdict(list)
        for site, w in log:
            if varied in w.names if varied else not (w.linear == ITSELF or _is_noise(w)):
                groups[None if varied else site].append(w)
                examples.setdefault(None if varied else site, (site, w))
        for key, group in groups.items():
            exact = tuple(f"{w.value:.11e}" for w in group)
            reads[key][exact] = tuple(w.format.read(w.value) for w in group)
    for key, by_value in reads.items():
        read, alike = Counter(by_value.values()).most_common(1)[0]
        # Evenly spread values need no allowance for chance.
        most = 1 + len(by_value) / _FEWEST_VALUES if varied else 3 + _WIDEST_GAP * len(by_value)
        if alike > 1 and (alike == len(by_value) or alike > most):
            site, w = examples[key]
            raise FormatError(
                f"{site.where}: {w.format.label} cannot tell designs apart: it writes "
                f"{read[0]:.15g} for {alike} of {len(by_value)} different values of "
                f"{varied or ', '.join(sorted(w.names))}. {_REMEDY}"
            )

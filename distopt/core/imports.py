"""Finding imported results that contradict the study's own runs, or each other."""

import math
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from distopt.core.arrays import Bools, Floats
from distopt.core.problem import Problem
from distopt.core.sample import Sample, distances, kriging
from distopt.core.text import shown
from distopt.core.trials import Record

_TOLERANCE = 0.02  # Two results of one design may differ by this share, as between two machines.
_LEAST_FACTOR = 1.3
_APART = 10.0  # The least ratio between two groups of values in one file.
_FAR_WORSE = 50.0
_ROUNDING = 1e-14  # This share of the imports' usual size is 0 but for rounding.
_FEWEST = 6  # Results, own and imported, from which a scale is judged.
# Conversions: powers of ten, inch, minute, hour, pound, foot, g, radian, psi and ksi.
_UNITS = np.log(
    [*10.0 ** np.arange(1, 13), 25.4, 39.37, 60, 3600, 2.2046, 3.2808, 9.81, 57.3, 145.04, 6894.8]
)
_THOUSANDS = np.log([1e3, 1e6, 1e9])


@dataclass(frozen=True)
class Misscaling:
    """The imports of one origin whose `output` is in another unit: those of a size in `sizes`."""

    output: str
    sizes: tuple[float, float]
    reason: str

    def covers(self, record: Record) -> bool:
        return bool(self.sizes[0] <= abs(record.outcome.outputs[self.output]) <= self.sizes[1])


class Scales:
    """Compares each origin's outputs with the study's own, to find those in another unit."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._own = Sample()
        self._imported: dict[str, Sample] = defaultdict(Sample)
        self._stale: set[str] = set()
        self._found: dict[str, Misscaling | None] = {}

    def add(self, record: Record, x: Floats, values: list[float]) -> None:
        if not record.imported:
            if self._own.add(record.trial.id, x, values):
                self._stale.update(self._imported)
        elif self._imported[record.origin].add(record.trial.id, x, values):
            self._stale.add(record.origin)

    @property
    def misscaled(self) -> dict[str, Misscaling]:
        """The origins whose scale contradicts the study."""
        while self._stale and self._own.rows:
            origin = self._stale.pop()
            self._found[origin] = self._examine(origin)
        return {origin: found for origin, found in self._found.items() if found}

    def _examine(self, origin: str) -> Misscaling | None:
        own, imported = self._own, self._imported[origin]
        x = self._problem.space.features(np.vstack([own.x, imported.x]))[0]
        is_import = np.arange(len(x)) >= len(own.rows)
        signs = dict(zip(self._problem.objectives, self._problem.signs, strict=True))
        columns = np.vstack([own.values, imported.values]).T
        for name, values in zip(self._problem.measured, columns, strict=True):
            sizes, sign = np.abs(values), signs.get(name, 0.0)
            for low, high in [*_odd_part(sizes[is_import], sizes[~is_import]), (0.0, math.inf)]:
                part = is_import & (low <= sizes) & (sizes <= high)
                rows = part | ~is_import
                factor = _factor(x[rows], values[rows], part[rows], sign)
                # A part must contradict the rest of its file as well.
                if factor and (
                    rows.all() or _differs(x[is_import], sizes[is_import], part[is_import], factor)
                ):
                    reason = (
                        f"{name} in {origin or 'the imported results'} is about "
                        f"{shown(float(f'{factor:.2g}'))} times what the study's own runs give for "
                        "such designs; if its unit differs, convert it and import it again"
                    )
                    return Misscaling(name, (low, high), reason)
        return None


def _differs(x: Floats, sizes: Floats, part: Bools, factor: float) -> bool:
    """Whether a part of the imports differs from the others by about this factor, a unit's."""
    if np.abs(_UNITS - abs(math.log(abs(factor)))).min() > 0.15:  # They are wild, if anything.
        return False
    x, part, logs = x[sizes > 0], part[sizes > 0], np.log(sizes[sizes > 0])
    shift = kriging(x, logs, np.column_stack([np.ones(len(x)), part])).coefficients[1]
    return bool(abs(shift - math.log(abs(factor))) < abs(shift) / 4)


def _odd_part(imported: Floats, own: Floats) -> list[tuple[float, float]]:
    """If the imported sizes fall in two groups, of which one is like the own: the other's range.

    A file that was put together from two sources can have two units in one column.
    """
    sizes = np.unique(imported[imported > 0])
    if len(sizes) < 4:
        return []
    cut = np.diff(np.log(sizes)).argmax() + 1
    lower, upper = sizes[:cut], sizes[cut:]
    if not _APART < upper[0] / lower[-1] < 1e12:  # A wider gap is a placeholder's.
        return []
    middle = 2.0 ** round(np.log2([lower[-1], upper[0]]).mean())
    like = [own.min() / 3 <= np.median(part) <= 3 * own.max() for part in (lower, upper)]
    if like == [True, False] and len(upper) > 1:
        return [(middle, math.inf)]
    # An output that comes close to zero has tiny values of its own.
    if like == [False, True] and len(lower) > 1 and own.min() > np.median(own) / _APART:
        return [(math.ulp(0), middle)]
    return []


def _factor(x: Floats, values: Floats, is_import: Bools, sign: float) -> float | None:
    """The factor between imported and own values that their designs do not explain, if any.

    The logarithm of the values is modelled as one function of the design, plus a shift for the
    imported ones. Results from another region, or of better designs, need no shift.
    `sign` is 1 for an output to be minimised, -1 for one to be maximised, and otherwise 0.
    """
    kept = np.abs(values) > _ROUNDING * np.median(np.abs(values[is_import]))
    logs = np.log(np.abs(np.where(kept, values, 1.0)))
    for group in (kept & is_import, kept & ~is_import):
        if not group.any():
            return None
        deviation = np.abs(logs - np.median(logs[group]))  # Placeholders must not take part.
        kept &= ~group | (deviation <= 1 + 6 * np.median(deviation[group]))
    x, logs, is_import, negative = x[kept], logs[kept], is_import[kept], values[kept] < 0
    if len(x) < _FEWEST:
        return None
    fit = kriging(x, logs, np.column_stack([np.ones(len(x)), is_import]))
    shift, error = fit.coefficients[1], fit.errors[1]
    if (negative == is_import).all() or (negative != is_import).all():
        if abs(shift) + 3 * error < 0.5 and _mingle(x, is_import):
            return -1.0  # As a program that only minimises stores an output to be maximised.
        return None
    # A shift within the scatter of single results is what choosing the best of them gives.
    scatter = 1.5 * max(np.median(np.abs(fit.residuals[g])) for g in (is_import, ~is_import))
    if abs(shift) < math.log(_LEAST_FACTOR) + max(6 * error, 4 * scatter):
        return None
    units = _UNITS if is_import.sum() > 2 else _THOUSANDS  # A lone optimum might match any.
    precise = error < 0.04 * abs(shift) and len(set(negative)) == 1
    tolerance = min(0.02 + 2 * error, 0.03 * abs(shift))
    is_unit = precise and np.abs(units - abs(shift)).min() < tolerance
    if _mingle(x, is_import):
        proven = is_unit or abs(shift) > 8 * scatter
    else:
        # Between separate regions the output may really jump, though hardly by a unit's factor.
        proven = is_unit and abs(shift) > 2 and _adjoin(x, is_import)
    # Designs that were chosen for being good are not all far worse than any of the study's own.
    # Those of a wide sample may be, once the study has closed in on an optimum.
    chosen = x[is_import].var(axis=0).sum() < x[~is_import].var(axis=0).sum()
    badness = np.where(negative, -sign, sign) * logs
    if not proven and chosen and (~is_import).sum() >= _FEWEST and len(set(negative)) == 1:
        proven = badness[is_import].min() - badness[~is_import].max() > math.log(_FAR_WORSE)
    return float(np.exp(shift.clip(-700, 700))) if proven else None


def _adjoin(x: Floats, is_import: Bools) -> bool:
    """False if one group is a cluster far from the other: it may sit in a narrow optimum."""
    apart = distances(x)
    gap = apart[is_import][:, ~is_import].min()
    groups = [group for group in (is_import, ~is_import) if group.sum() > 2]
    return all(gap <= 2 * apart[group][:, group].max() for group in groups)


def _mingle(x: Floats, is_import: Bools) -> bool:
    """Whether imported and own designs lie among each other."""
    neighbours = np.argsort(distances(x), axis=1, kind="stable")[:, 1:3]
    fewer = min(is_import.sum(), (~is_import).sum())
    for group in (is_import, ~is_import):
        near = np.unique(neighbours[group])
        if (~group[near]).sum() < max(4, fewer / 3):
            return False
    return True


def disagreement(problem: Problem, one: Record, other: Record) -> str:
    """The first output in which two results of a design clearly differ, with both its values."""
    for name in problem.measured:
        a, b = one.outcome.outputs[name], other.outcome.outputs[name]
        rounding = max(_rounding(record, name) for record in (one, other))
        if abs(a - b) > _TOLERANCE * max(abs(a), abs(b)) + rounding:
            return f"{name} is {shown(a)}, but {shown(b)}"
    return ""


def _rounding(record: Record, name: str) -> float:
    """How far an imported value may have been rounded: half a unit of its last decimal."""
    value = record.outcome.outputs[name]
    if not record.imported:
        return 0.0
    last_place = 10.0 ** int(Decimal(repr(float(value))).as_tuple().exponent)
    return min(last_place / 2, 0.05 * abs(value)) if value else 1e-12

"""Finding runs whose numbers mean nothing: penalty constants, blow-ups and outliers.

A value is wild if it is far worse than the runs around it, and the data are likelier with it drawn
from a broad distribution than from a Gaussian process. Lone values are judged by leave-one-out
evidence, much as in relevance pursuit (Ament et al., 2024). Wild values in a region vouch for each
other, so the worst k values are also judged together, for every k.

A value that is far better than the rest may be a narrow optimum. It is wild only if another run of
the same design contradicts it.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from distopt.core import tuning
from distopt.core.arrays import Bools, Floats, Ints
from distopt.core.history import History
from distopt.core.space import Space
from distopt.models.gp.warp import Warp
from distopt.models.inputs import feature_groups, log_inputs, log_spans
from distopt.models.numerics import squared_distances
from distopt.models.responses import formula_inputs, goals

_FEWEST = 4  # Ordinary values, by which to judge the others.
_NEIGHBOURS = 3
_LARGEST = 1e100  # In spreads of the ordinary values, so that squares do not overflow.
_LOG_SQRT_2PI_E = 0.5 * np.log(2 * np.pi * np.e)


class Screened(NamedTuple):
    """An output to be searched for wildly large `values` (n,), which are NaN where unknown."""

    values: Floats
    valued: Bools  # (n,) the runs that are good in other ways, and so are harder to convict
    eligible: Bools  # (n,) those that may be convicted


def wild_runs(history: History, sample: Ints, front: Ints) -> Ints:
    """The rows with a wild output. Rows outside the `sample` are judged by its range alone."""
    problem, on_front = history.problem, np.isin(np.arange(len(history)), front)

    def convicted(outputs: Iterable[Screened]) -> Ints:
        sampled = [Screened._make(column[sample] for column in output) for output in outputs]
        return sample[wild_in(history[sample], sampled)]

    screened = [Screened(y, on_front, history.worked) for y in history.y.T]
    # A constraint that is met is no reason to give a run up.
    screened += [Screened(c, np.zeros_like(on_front), c > 0) for c in history.c.T]
    pairs = list(zip(goals(problem), screened, strict=True))
    outputs = [output for goal, output in pairs if goal.name not in problem.formulas]
    if len(sample) and (names := formula_inputs(problem)):
        # Smooth outputs can make a formula look wild, and a formula can hide a wild output.
        suspects = convicted(output for goal, output in pairs if goal.name in problem.formulas)
        raw = history.outputs[:, list(map(problem.measured.index, names))].T
        for y in (*raw, *-raw):
            height = y / 2 - np.median(y[sample] / 2)
            eligible = height / tuning.BLOWN_UP > np.median(np.abs(height[sample]))
            eligible[suspects] = True
            outputs.append(Screened(y, on_front, eligible & history.worked))
    found = convicted(outputs)
    if len(found):
        values = np.column_stack([output.values for output in outputs]) / 2
        usual = values[np.setdiff1d(sample, found)]
        low, high = usual.min(axis=0), usual.max(axis=0)
        beyond = (values - low) / tuning.WILD_RATIO > high - low
        beyond &= np.column_stack([output.eligible for output in outputs])
        beyond[sample] = beyond[front] = False
        found = np.union1d(found, np.flatnonzero(beyond.any(axis=1)))
    return np.union1d(found, far_better(history).contradicted)


class FarBetter(NamedTuple):
    contradicted: Ints  # Another run of the design gave an ordinary value.
    unrepeated: Ints


def far_better(history: History) -> FarBetter:
    """In a noisy study, the rows with an objective far better than is usual."""
    rows = np.flatnonzero(history.worked & history.problem.noisy)
    if len(rows) <= _FEWEST:
        return FarBetter(rows[:0], rows[:0])
    y = history.y[rows] / 2
    good, poor = np.quantile(y, [0.25, 0.9], axis=0)
    lead = (good - y) / tuning.WILD_RATIO
    far = (lead > poor - good) & (poor > good)
    contradicted, unrepeated = [], []
    for row in np.flatnonzero(far.any(axis=1)):
        repeats = (np.abs(history.x - history.x[rows[row]]) < 1e-9).all(axis=1)
        if repeats.sum() == 1:
            unrepeated.append(row)
        elif (far[row] & (lead[repeats[rows]] < lead[row] / tuning.WILD_RATIO)).any():
            contradicted.append(row)
    return FarBetter(rows[contradicted], rows[unrepeated])


def wild_in(history: History, outputs: Sequence[Screened]) -> Bools:
    """(n,) which of these runs have a wild value in one of the `outputs`."""
    wild = np.zeros(len(history), dtype=bool)
    if len(history) <= _FEWEST:
        return wild
    space = history.problem.space
    x, spans = space.features(history.x)[0], log_spans(space)
    scales = [x, log_inputs(x, spans)] if spans.any() else [x]
    distances = np.sqrt(squared_distances(x, x))
    np.fill_diagonal(distances, np.inf)
    for values, valued, eligible in outputs:
        rows = np.flatnonzero(~wild & ~np.isnan(values))
        rows = rows[np.argsort(values[rows], kind="stable")]
        heights, pairs = _heights(values[rows], valued[rows]), np.ix_(rows, rows)
        if heights is not None:
            suspects = _suspects(heights, distances[pairs], valued[rows], eligible[rows])
            if suspects.lone.any() or len(suspects.cuts) or suspects.sure < len(rows):
                verdicts = [_convicted(heights, _factor(space, u[rows]), suspects) for u in scales]
                found = min(verdicts, key=lambda verdict: verdict[0])[1]
                wild[rows] = found & (not _is_an_option(history[rows], found))
    return wild


def _is_an_option(history: History, found: Bools) -> bool:
    """Whether these are just the runs with certain options of a choice, such as a dear material."""
    for options in history.x.T[history.problem.space.categorical]:
        theirs = np.unique(options[found])
        if found.sum() >= 2 * len(theirs) and not np.isin(options[~found], theirs).any():
            return True
    return False


class _Suspects(NamedTuple):
    sure: int  # From this place on, the sorted values lie beyond a gap too wide to doubt.
    cuts: Ints  # From each of these earlier places on, they may all be wild.
    lone: Bools  # (n,)


def _heights(ordered: Floats, on_front: Bools) -> Floats | None:
    """How far each value lies above the least, in units of a small but ordinary such distance."""
    heights = ordered / 2 - ordered[:1] / 2
    above = heights[heights > 0]
    if len(above) < _FEWEST:
        return None
    # What two designs on the front reach is ordinary, however many runs crowd at the least value.
    unit = heights[on_front][:-1].max(initial=above[len(above) // 3])
    return np.asarray(np.minimum(heights, min(float(unit) * _LARGEST, 1e308)) / unit)


def _suspects(heights: Floats, distances: Floats, on_front: Bools, eligible: Bools) -> _Suspects:
    """The values that are far enough out to matter. `heights` (n,) are sorted."""
    # Runs crowd around an optimum, so each counts by the room around it.
    room = np.cumsum(distances.min(axis=1) + 1e-9)
    ordinary = max(np.searchsorted(room, tuning.ORDINARY_SHARE * room[-1]) + 1, _FEWEST)
    typical = heights[min(ordinary, len(heights)) - 1]
    # A run on the front is good in another objective, which may well have a high price.
    ratio = np.where(on_front, tuning.WILD_RATIO**3, tuning.WILD_RATIO)
    cuts = np.arange(ordinary, len(heights))
    below = heights[cuts - 1]
    cuts = cuts[(heights[cuts] > 2 * max(typical, 1)) & (heights[-1] > tuning.WILD_RATIO * below)]
    cuts = cuts[heights[cuts - 1] > 0]
    spared = ~eligible | (on_front & (heights <= ratio * heights[cuts - 1, None]))
    cuts = cuts[~(spared & (np.arange(len(heights)) >= cuts[:, None])).any(axis=1)]
    nearest = np.argpartition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
    around = np.maximum(np.median(heights[nearest], axis=1), 1.0)
    # A distant crowd of runs says nothing of what is usual here.
    reach = np.take_along_axis(distances, nearest, axis=1).mean(axis=1)
    around = np.where(
        reach > 5 * np.median(reach[nearest], axis=1), np.maximum(around, typical), around
    )
    # If the values below a gap span many decades themselves, the gap must be wider.
    below = np.maximum(heights[cuts - 1], 1.0)
    gaps = heights[cuts] / below > tuning.SURE_GAP * np.maximum(below / max(typical, 1.0), 2)
    sure = int(cuts[gaps].min(initial=len(heights)))
    return _Suspects(sure, cuts[cuts < sure], eligible & (heights > ratio * around))


def _factor(space: Space, x: Floats) -> Floats:
    """The inverse Cholesky factor of a regressor's prior at the features `x`."""
    # They load SciPy, which reading a study without suspects can do without.
    from distopt.models.gp.cholesky import inverse_cholesky
    from distopt.models.gp.evidence import Prior

    prior = Prior(feature_groups(space))
    return inverse_cholesky(prior.unpack(prior.mean)[0](x, x), tuning.SCREENING_NUGGET)


def _convicted(heights: Floats, factor: Floats, suspects: _Suspects) -> tuple[float, Bools]:
    """The least negative log likelihood of the sorted `heights`, and the wild ones (n,) in it."""
    n = len(heights)
    warps = [Warp(), Warp(-0.3, 0.1, 0.5), Warp(-1.0, 0.1), Warp(-0.1, 0.1), Warp(-0.01, 0.01)]
    versions = np.column_stack([warp(heights) - warp(np.ones(1)) for warp in warps])
    log_slopes = np.column_stack([warp.log_slope(heights) for warp in warps])
    # A wild value is as likely in any decade.
    as_wild = np.log(np.maximum(heights, 1.0)) + tuning.WILD_COST - _LOG_SQRT_2PI_E

    # The leading rows of a Cholesky factor are the factor of the leading values alone.
    whitened, sizes = factor @ versions, np.append(suspects.sure, suspects.cuts)
    rest = np.cumsum(-np.log(factor.diagonal())[:, None] - log_slopes - as_wild[:, None], axis=0)
    misfits = _misfit(np.cumsum(whitened**2, axis=0)[sizes - 1], sizes[:, None]) + rest[sizes - 1]
    size = sizes[misfits.min(axis=1).argmin()]

    # Among those left, remove the least likely in turn, and stop where the total was best.
    precision = factor[:size, :size].T @ factor[:size, :size]
    kept, rest = np.ones(size, dtype=bool), rest[size - 1]
    best, least = kept.copy(), misfits.min()
    for count in range(size - 1, max(size // 2, _FEWEST - 1), -1):
        rows = np.flatnonzero(kept & suspects.lone[:size])
        if not len(rows):
            break
        values = versions[:size] * kept[:, None]
        weights, own = precision @ values, precision.diagonal()[rows, None]
        squares = (weights * values).sum(axis=0)
        squares = np.maximum(squares - weights[rows] ** 2 / own, 1e-12 * np.abs(squares))
        rests = rest + np.log(own) / 2 + log_slopes[rows] + as_wild[rows, None]
        totals = (_misfit(squares, count) + rests).min(axis=1)
        row, rest = rows[totals.argmin()], rests[totals.argmin()]
        precision = precision - np.outer(precision[row], precision[row] / precision[row, row])
        kept[row] = False
        if totals.min() < least:
            best, least = kept.copy(), totals.min()
    return float(least), np.append(~best, np.ones(n - size, dtype=bool))


def _misfit(squares: Floats, count: Ints | int) -> Floats:
    """The part of a negative log likelihood that depends on the scale, at its best."""
    return np.asarray(count / 2 * np.log(np.maximum(squares, 1e-300) / count))

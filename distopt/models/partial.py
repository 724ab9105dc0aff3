"""Which of the runs that lack an output are fit to teach the others (our own heuristics).

One whose output was never recorded is as good as any, unless a value is wild. One that failed to
give an output may have diverged, so its other values must agree with what the sound runs predict.
"""

from collections.abc import Callable, Sequence

import numpy as np

from distopt.core import tuning
from distopt.core.arrays import Floats, Ints
from distopt.core.history import History
from distopt.models.outliers import Screened, wild_in
from distopt.models.responses import Model, response_values


def partial_rows(history: History) -> Ints:
    return np.flatnonzero(~history.worked & ~np.isnan(history.outputs).all(axis=1))


def taught(
    history: History, rows: Ints, partial: Ints, fit: Callable[[Sequence[Ints]], tuple[Model, ...]]
) -> tuple[tuple[Model, ...], tuple[Ints, ...]]:
    """The models and each one's rows: the complete `rows`, and the credible ones of `partial`."""
    values = response_values(history)

    def having(among: Ints) -> tuple[Ints, ...]:
        return tuple(among[~np.isnan(y[among])] for y in values)

    sound = np.union1d(rows, partial[history.incomplete[partial]])
    if len(sound) > len(rows):
        eligible = history.incomplete[sound]
        sides = [Screened(y, ~eligible, eligible) for y in (*values[:, sound], *-values[:, sound])]
        sound = sound[~(wild_in(history[sound], sides) & eligible)]
    models, doubtful = fit(having(sound)), partial[~history.incomplete[partial]]
    if len(doubtful) and len(rows):
        x = history.problem.space.features(history.x[doubtful])[0]
        known = zip(models, values, strict=True)
        odd = np.any([_is_odd(model, x, y[doubtful], y[rows]) for model, y in known], axis=0)
        # Where many are rubbish, the rest are probably rubbish that happens to look right.
        if odd.mean() <= tuning.MOST_ODD:
            sound = np.union1d(sound, doubtful[~odd])
            models = fit(having(sound))
    return models, having(sound)


def _is_odd(model: Model, x: Floats, y: Floats, usual: Floats) -> Floats:
    """(q,) whether each of `y` is far from its prediction. NaN is not."""
    mean, std = model.latent(x)
    noise = model.noise(y) * np.exp(model.warp.log_slope(y))
    allowed = tuning.ODD_DEVIATIONS * np.hypot(std, noise)
    allowed += tuning.ODD_SHARE * np.ptp(model.warp(usual))
    return np.asarray(np.abs(model.warp(y) - mean) > allowed)

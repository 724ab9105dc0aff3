"""The acquisition's term for the time that a design would take, under a time limit."""

from collections.abc import Callable

import numpy as np

from distopt.core import tuning
from distopt.core.arrays import Floats
from distopt.methods.bayes.context import Context

_SPARE = 0.02  # Of the time left, so that a design still fits once it has been chosen.


def duration(context: Context) -> Callable[[Floats, Floats], Floats]:
    """Improvement per second (Snoek, Larochelle and Adams, 2012), among designs that can finish.

    The power of the seconds falls as the time runs out, since the best designs may be slow (Lee,
    Perrone, Archambeau and Seeger, 2020). It is 0 if the budget will run out first.
    """
    request = context.request
    limit = request and request.time_limit
    if not (request and limit and limit.durations.regressor):
        return lambda x, features: np.zeros(len(x))
    durations, workers = limit.durations, len(request.pending) + request.count
    usual = durations.log_seconds(context.incumbents[-256:]).mean()
    runs_left = workers * max(limit.seconds_left, 0) / np.exp(usual)
    power = (
        tuning.DURATION_POWER
        * (runs_left / (runs_left + len(context.history))) ** tuning.DURATION_COOLING
    )
    if request.remaining and request.remaining < runs_left:
        power = 0

    def score(x: Floats, features: Floats) -> Floats:
        logs = durations.log_seconds(x)
        fits = durations.margin * np.exp(logs) <= (1 - _SPARE) * limit.seconds_left
        return np.where(fits, power * (usual - logs), -np.inf)

    return score

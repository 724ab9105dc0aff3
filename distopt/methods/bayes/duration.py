"""Minding how long designs take, under a time limit: an acquisition term, and a quick start."""

from typing import Any

import numpy as np

from distopt import region
from distopt.core import tuning
from distopt.core.arrays import Floats
from distopt.methods.base import Request
from distopt.methods.bayes.acquisition import Score
from distopt.methods.bayes.context import Context
from distopt.methods.sobol import space_filling
from distopt.models.durations import Durations

_SPARE = 0.02  # Of the time left, so that a design still fits once it has been chosen.


def duration(context: Context) -> Score:
    """Improvement over a power of the seconds, among designs that can finish.

    The power falls to 0 as the time runs out, since the best designs may be slow. This is the cost
    cooling of Lee, Perrone, Archambeau and Seeger (2020).
    """
    request = context.request
    limit = request and request.time_limit
    if not (request and limit and limit.durations.regressor):
        return lambda x, features: np.zeros(len(x))
    durations = limit.durations
    usual = durations.log_seconds(context.incumbents[-256:]).mean()
    power = tuning.DURATION_POWER * _haste(request, np.exp(usual))

    def score(x: Floats, features: Floats) -> Floats:
        logs = durations.log_seconds(x)
        fits = durations.margin * np.exp(logs) <= (1 - _SPARE) * limit.seconds_left
        return np.where(fits, power * (usual - logs), -np.inf)

    return score


def initial_designs(request: Request[Any], count: int) -> Floats:
    """Space-filling designs (count, d), or under a time limit the quickest of some random ones.

    A wrong guess at which are quick does little harm here, so any evidence is enough.
    """
    x = request.pending[:0]
    guess = Durations.fit(request.history, evidence=0) if request.time_limit else None
    if guess and guess.regressor and _haste(request, np.exp(guess.regressor.centre)):
        drawn = region.sample(request.space, count * tuning.QUICKEST_OF, request.rng)
        x = drawn[np.argsort(guess.log_seconds(drawn))[:count]]
        x = x[request.is_new(x)]
    return x if len(x) == count else space_filling(request, count)


def _haste(request: Request[Any], seconds: float) -> float:
    """The share of the runs still to come if each takes `seconds`; 0 if the budget ends first."""
    assert request.time_limit
    workers = len(request.pending) + request.count
    left = workers * max(request.time_limit.seconds_left, 0) / seconds
    ample = request.remaining and request.remaining < left
    return 0.0 if ample else left / (left + len(request.history))

"""Simulated costs: how long each trial is to take."""

from collections.abc import Callable

from distopt.errors import finite_number
from distopt.trials import Trial

# The seconds that a trial takes if it gives outputs, and if it does not.
Costs = Callable[[Trial], tuple[float, float]]


def costs_of(sim_time: object, seed: int) -> Costs:
    seconds = finite_number(sim_time, "`sim_time`")
    return lambda trial: (seconds, seconds)

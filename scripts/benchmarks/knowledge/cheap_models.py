"""Problems that have a cheap model beside the true one."""

import runpy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module, resources

import numpy as np
from benchmarks.knowledge import arm
from benchmarks.optimizers import suite
from benchmarks.optimizers.sources import _reals, _wrap
from scipy.integrate import solve_ivp

import distopt as do
from distopt.studyfile import load_study

SHARE = 1 / 20  # What a cheap run costs.


@dataclass(frozen=True)
class Pair:
    problem: do.Problem
    true: Callable
    cheap: Callable


def _arm():
    return Pair(arm.PROBLEM, *(partial(arm.simulate, along=n, across=n // 7) for n in (56, 14)))


def _reactor():
    """The example, and the same with a tolerance of 3% in place of 1e-7."""
    folder = resources.files("distopt.problems") / "examples" / "reactor"

    def with_tolerance(**tolerances):
        simulate = runpy.run_path(str(folder / "model.py"))["simulate"]
        simulate.__globals__["solve_ivp"] = lambda *a, **k: solve_ivp(*a, **k | tolerances)

        def outputs(x):
            try:
                return simulate(x)
            except (do.Infeasible, OverflowError):  # The loose tolerance can diverge.
                return None

        return outputs

    problem = load_study(folder / "study.toml").problem.replace(reference=None)
    return Pair(problem, with_tolerance(), with_tolerance(rtol=0.03, atol=0.03))


def _botorch(module, name, true, cheap, **options):
    """The function's last inputs are its fidelity, which is `true` or `cheap`."""
    import torch

    source = getattr(import_module(f"botorch.test_functions.{module}"), name)(**options)

    def at(level):
        def evaluate(x):
            return source(torch.tensor(np.append(x, level)[None]))[0].numpy(), []

        variables = _reals(*source.bounds[:, : -len(level)])
        return _wrap(variables, evaluate, source.num_objectives)

    return Pair(*at(true), at(cheap)[1])


def distorted(pair, how, size=0.0):
    """The true model with a cheap one that is the true one at a moved design, times a ripple.

    It is moved by `size` of each range. If `how` is "scrambled", its variables are also rotated and
    reflected, so that the cheap model says nothing.
    """
    space, rng = pair.problem.space, np.random.default_rng(0)
    shift, wave = size * rng.choice([-1, 1], space.dimension), rng.normal(size=space.dimension)

    def cheap(design):
        x = space.encode([design])
        x = (np.roll(x, 1) + 0.5) % 1 if how == "scrambled" else x
        outputs = pair.true(space.decode(x + shift * (1 - np.abs(2 * x - 1) ** 4))[0])
        factor = 1.1 + 0.02 * np.sin(x[0] @ wave)
        return outputs and {name: factor * value for name, value in outputs.items()}

    return replace(pair, cheap=cheap)


def _for_tuning(name):
    benchmark = suite.find(name)
    return distorted(Pair(benchmark.problem, benchmark.simulate, None), "moved", 0.02)


_SEVERAL = "multi_objective_multi_fidelity"
JUDGED = {
    "arm": _arm,
    "reactor": _reactor,
    "hartmann": partial(_botorch, "multi_fidelity", "AugmentedHartmann", [1], [0]),
    "rosenbrock": partial(_botorch, "multi_fidelity", "AugmentedRosenbrock", [1, 1], [0, 0], dim=8),
    "wing": partial(_botorch, "multi_fidelity", "WingWeightMultiFidelity", [0], [2]),
    "borehole": partial(_botorch, "multi_fidelity", "BoreholeMultiFidelity", [0], [2]),
    "park": partial(_botorch, _SEVERAL, "MOMFPark", [1], [0.5]),
}
TUNING = {
    name: partial(_for_tuning, name)
    for name in ("sharp-ridge-5", "sector-10", "biobj-f02-5", "constrained-f32-5", "welded-beam")
}


@cache
def find(name):
    return (JUDGED | TUNING)[name]()

"""Longer runs of `bayes`: with random failures, and on a front that must keep filling in."""

from functools import partial

import numpy as np
from benchmarks.optimizers import own, sources
from benchmarks.optimizers.session import Session, shares
from benchmarks.optimizers.tables import markdown

from distopt import problems
from distopt.problems.benchmark import Benchmark
from distopt.runtime.curves import evaluations_to, hypervolumes, median_curve, quartiles

FAILING_SHARE = 0.1
ANSWERS = {"crashes": RuntimeError("The licence server is down."), "nones": None}
BUDGETS = (50, 100, 200, 500, 1000, 2000, 5000)
CORNER = np.array([1.1, 1.1])
BEST = CORNER.prod() - np.pi / 4  # DTLZ2's front is a quarter of the unit circle.


def _failing(answer, seed, number, design, outputs):
    return answer if np.random.default_rng([seed, 4, number]).random() < FAILING_SHARE else outputs


def _shares(benchmark, seed, budget, **options):
    return shares(benchmark, Session(benchmark, seed, budget, **options).run(own.run))


def _spread(values, digits):
    return "{1:.{n}f} ({0:.{n}f} to {2:.{n}f})".format(*quartiles(values), n=digits)


def random_failures(names, seeds, answers):
    """The share of the best hypervolume at each problem's budget, as medians and quartiles."""
    rows = []
    for name in names:
        benchmark = problems.get(name)
        run = partial(_shares, benchmark, budget=benchmark.budget)
        finals = [[run(seed)[-1] for seed in seeds]] + [
            [run(seed, spoil=partial(_failing, ANSWERS[answer], seed))[-1] for seed in seeds]
            for answer in answers
        ]
        rows.append([name, benchmark.budget, *(_spread(values, 3) for values in finals)])
    return markdown(["problem", "runs", "clean", *answers], rows)


def _dtlz2(method, seed, budget, reference=None):
    """The share of the best hypervolume (budget,) in two objectives and six variables."""
    problem, simulate = sources.pymoo("dtlz2", n_var=6, n_obj=2)
    benchmark = Benchmark("dtlz2", "", problem.replace(reference=reference), simulate, BEST, budget)
    trace = Session(benchmark, seed, budget).run(partial(own.run, method=method))
    return hypervolumes(trace["y"], CORNER) / BEST


def filling(seeds, budget):
    """The share of DTLZ2's hypervolume that is still missing, as the median over seeds."""
    budgets, rows = [n for n in BUDGETS if n <= budget], []
    for method in ("bayes", "nsga2"):
        curve = median_curve([_dtlz2(method, seed, budget) for seed in seeds])
        rows.append([method, *(f"{1 - curve[n - 1]:.3%}" for n in budgets)])
    return markdown(["method", *budgets], rows)


def far_reference(seeds, budget=80, levels=(0.8, 0.9, 0.95)):
    """The evaluations to each share of DTLZ2's hypervolume, whose objectives are never negative."""
    rows = []
    for label, reference in (("none", None), ("(-1, -1)", {"y1": -1, "y2": -1})):
        curves = [_dtlz2("bayes", seed, budget, reference) for seed in seeds]
        needed = ([evaluations_to(curve, level) for curve in curves] for level in levels)
        rows.append([label, *(_spread(values, 0) for values in needed)])
    return markdown(["reference", *(f"{level:.0%}" for level in levels)], rows)

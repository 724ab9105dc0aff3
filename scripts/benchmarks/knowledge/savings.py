"""The evaluations that a variant takes to get as far as a baseline does in its whole budget."""

import argparse
import statistics
from functools import partial
from pathlib import Path

import numpy as np
from benchmarks.optimizers import quality
from benchmarks.optimizers.cli import SCRATCH, seed_range
from benchmarks.optimizers.session import Session
from benchmarks.optimizers.tables import markdown
from scipy.stats import gmean

from distopt.runtime.curves import evaluations_to, hypervolumes, quartiles
from distopt.runtime.store import TraceStore


def parser(description, problems):
    found = argparse.ArgumentParser(description=description)
    found.add_argument("--problems", nargs="+", default=list(problems))
    found.add_argument("--seeds", type=seed_range, default="0-9")
    found.add_argument("--label", default="latest", help="under which the variants' runs are kept")
    found.add_argument("--store", type=Path, default=SCRATCH)
    return found


class Race(Session):
    """A session that ends once its quality reaches `goal`. `reference` is for the hypervolume."""

    def __init__(self, benchmark, seed, reference, goal, spoil=None):
        super().__init__(benchmark, seed, benchmark.budget, spoil=spoil)
        self._reference, self._goal = reference, goal

    def _has_the_share(self):
        return _curve(np.array(self._y), self._reference)[-1] >= self._goal


def _curve(y, reference):
    if reference is None:
        return np.maximum.accumulate(np.where(np.isnan(y[:, 0]), -np.inf, -y[:, 0]))
    return hypervolumes(y, reference)


def _goal(curves):
    """The median final quality, less a tolerance so that no race is run for the last digits."""
    final = statistics.median_low(curve[-1] for curve in curves)
    start = statistics.median_low(c[np.isfinite(c)][:10].max(initial=-np.inf) for c in curves)
    return final - quality.TOLERANCE * (final - start) if np.isfinite(final) else -1e308


def report(args, find, case, arms):
    """Print medians and quartiles. The first of the `arms` is the baseline.

    Each takes a benchmark, and a function that makes its `Race`. A miss counts as infinite in a
    quartile, and as one more than the budget in a ratio.
    """
    store, rows, ratios = TraceStore(args.store), [], []
    for name in args.problems:
        benchmark, goal, needed = find(name), np.inf, []
        several = len(benchmark.problem.objectives) > 1
        reference = np.array(quality.sampled_reference(benchmark)) if several else None
        for arm, run in arms.items():
            key = f"{args.label if needed else 'baselines'}/{name}.{case}.{arm}"
            race = partial(Race, reference=reference, goal=goal)
            store.complete(
                {(key, s): partial(run, benchmark, partial(race, seed=s)) for s in args.seeds}
            )
            curves = [_curve(store.load(key)[seed]["y"], reference) for seed in args.seeds]
            goal = goal if needed else _goal(curves)
            needed.append(quartiles(evaluations_to(curve, goal) for curve in curves))
        cells = [f"{median:g} ({low:g} to {high:g})" for low, median, high in needed]
        rows.append([name, len(benchmark.problem.variables), *cells])
        medians = np.minimum([median for _, median, _ in needed], benchmark.budget + 1)
        ratios.append(medians / medians[0])
    rows.append(["ratio", "", *(f"{ratio:.2f}" for ratio in gmean(ratios))])
    print(markdown([case, "variables", *arms], rows), flush=True)

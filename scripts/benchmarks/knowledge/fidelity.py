"""What a cheap level or a superseded study saves: python -m benchmarks.knowledge.fidelity.

Each run is timed to the quality that `bayes` reaches without either in six seeds of ten.
"""

import argparse
import statistics
import warnings
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from benchmarks.knowledge import cheap_models
from benchmarks.optimizers import quality
from benchmarks.optimizers.cli import SCRATCH, seed_range
from benchmarks.optimizers.session import minimised
from benchmarks.optimizers.tables import markdown
from scipy.stats import gmean

import distopt as do
from distopt.core.trials import SUPERSEDED
from distopt.problems.benchmark import Benchmark
from distopt.runtime.curves import hypervolumes, quartiles
from distopt.runtime.store import TraceStore

BUDGET = 50
OVERRUN = 1.6  # So that a loss can be measured too.


@cache
def _reference(name):
    pair = cheap_models.find(name)
    return np.array(quality.sampled_reference(Benchmark(name, "", pair.problem, pair.true, 0, 0)))


def _quality(name, y):
    if y.shape[1] > 1:
        return hypervolumes(y, _reference(name))
    return np.maximum.accumulate(np.nan_to_num(-y[:, 0], nan=-np.inf))


def _drive(name, optimizer, pair, most, goal=np.inf):
    """The cost so far and the objectives, NaN unless feasible, after each true run."""
    spent, costs, y = 0.0, [], []
    while spent <= most - 1:
        [trial] = optimizer.ask()
        x = {key: trial.x[key] for key in pair.problem.variables}
        is_cheap = trial.x.get("level") == "cheap"
        optimizer.tell(trial, outputs := (pair.cheap if is_cheap else pair.true)(x))
        spent += cheap_models.SHARE if is_cheap else 1
        if not is_cheap:
            problem = pair.problem
            met = outputs and all(c.excess(outputs[c.output]) <= 0 for c in problem.limits)
            y.append(minimised(problem, outputs) if met else problem.signs * np.nan)
            costs.append(spent)
            if _quality(name, np.array(y))[-1] >= goal:
                break
    return {"cost": np.array(costs), "y": np.array(y)}


def single(name, seed):
    pair = cheap_models.find(name)
    return _drive(name, do.Optimizer(pair.problem, seed=seed, budget=BUDGET), pair, BUDGET)


def two_levels(name, seed, goal, distortion=()):
    pair = cheap_models.find(name)
    pair = cheap_models.distorted(pair, *distortion) if distortion else pair
    level = do.Fidelity(["cheap", "true"], costs=[cheap_models.SHARE, 1])
    problem = pair.problem.replace(variables=pair.problem.variables | {"level": level})
    optimizer = do.Optimizer(problem, seed=seed, budget=int(OVERRUN * BUDGET))
    return _drive(name, optimizer, pair, OVERRUN * BUDGET, goal)


def superseded(name, seed, goal):
    """The earlier study had the same budget, and the cheap model as its simulator."""
    pair = cheap_models.find(name)
    earlier = do.Optimizer(pair.problem, seed=seed + 100, budget=BUDGET)
    _drive(name, earlier, replace(pair, true=pair.cheap), BUDGET)
    optimizer = do.Optimizer(pair.problem, seed=seed, budget=2 * BUDGET)
    optimizer.restore([replace(r, excluded=SUPERSEDED, version=1) for r in earlier.records], [])
    return _drive(name, optimizer, pair, BUDGET, goal)


def botorch(name, seed, goal):
    from benchmarks.knowledge import fidelity_peer

    with warnings.catch_warnings(action="ignore"):
        return fidelity_peer.run(cheap_models.find(name), seed)


KINDS = {
    "cheap": two_levels,
    "useless": partial(two_levels, distortion=("scrambled",)),
    "misleading": partial(two_levels, distortion=("moved", 0.3)),
    "superseded": superseded,
    "botorch": botorch,
}


def _goal(name, traces):
    curves = [_quality(name, trace["y"]) for trace in traces]
    final = statistics.median_low(curve[-1] for curve in curves)
    start = statistics.median_low(curve[np.isfinite(curve)][:10][-1] for curve in curves)
    return final - quality.TOLERANCE * (final - start)


def _costs(name, traces, goal):
    """The quartiles of the cost to the goal. A miss counts as what it spent, and is counted."""
    reached = [np.flatnonzero(_quality(name, trace["y"]) >= goal) for trace in traces]
    costs = [
        t["cost"][rows[0] if len(rows) else -1] for t, rows in zip(traces, reached, strict=True)
    ]
    return quartiles(costs), sum(not len(rows) for rows in reached)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", choices=[[], *KINDS])
    parser.add_argument("--problems", nargs="+", default=list(cheap_models.JUDGED))
    parser.add_argument("--seeds", type=seed_range, default="0-9")
    parser.add_argument("--label", default="fidelity", help="under which runs are kept")
    parser.add_argument("--store", type=Path, default=SCRATCH)
    args = parser.parse_args()
    store, rows, ratios = TraceStore(args.store), [], []

    def traces(key, run, seeds):
        store.complete({(key, seed): partial(run, seed) for seed in seeds})
        return [store.load(key)[seed] for seed in seeds]

    for name in args.problems:
        plain = traces(f"single/{name}", partial(single, name), range(10))
        goal = _goal(name, plain)
        found = [_costs(name, plain, goal)]
        for kind in args.kinds:
            run = partial(KINDS[kind], name, goal=goal)
            found.append(_costs(name, traces(f"{args.label}/{name}.{kind}", run, args.seeds), goal))
        cells = [f"{m:.1f} ({a:.0f} to {b:.0f}; {missed} missed)" for (a, m, b), missed in found]
        rows.append([name, *(cell.replace("; 0 missed", "") for cell in cells)])
        ratios.append([costs[1] / found[0][0][1] for costs, _ in found])
    rows.append(["ratio", *(f"{ratio:.2f}" for ratio in gmean(ratios))])
    print(markdown(["problem", "alone", *args.kinds], rows))


if __name__ == "__main__":
    main()

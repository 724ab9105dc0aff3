"""The time that learning durations saves: python -m benchmarks.knowledge.durations.

One worker runs `bayes` on the virtual clock. Without a time limit its designs do not depend on the
durations, so that plain run is made once and timed under each layout. The limited run gets the
time that the plain one takes for `RUNS` runs. Both are timed to its median final quality.
"""

import argparse
import math
import statistics
from functools import cache, partial
from pathlib import Path

import numpy as np
from benchmarks.optimizers import public, quality
from benchmarks.optimizers.cli import SCRATCH, seed_range
from benchmarks.optimizers.sources import coco, pymoo
from benchmarks.optimizers.tables import markdown
from scipy import stats

import distopt as do
from distopt.core import pareto
from distopt.execution.in_memory import run_in_memory
from distopt.problems.benchmark import Benchmark
from distopt.runtime.curves import hypervolumes, quartiles
from distopt.runtime.store import TraceStore
from distopt.runtime.traces import Trace
from distopt.simulators.python.function import Function

RUNS = 45
QUICKEST, RANGE, DECIDING = 600.0, 10, 3  # Seconds, the slowest over that, and variables.
LAYOUTS = ("quick", "across", "slow")  # Where the good designs lie.
# These were fixed before the term was tuned, which was on the others.
JUDGED = {
    "step-ellipsoid-10": partial(coco, "bbob", 7, 10),
    "cigar-10": partial(coco, "bbob", 12, 10),
    "g7-10": partial(pymoo, "g7"),
    "biobj-f04-10": partial(coco, "bbob-biobj", 4, 10),
    "zdt2-12": partial(pymoo, "zdt2", n_var=12),
    "dtlz7-10": partial(pymoo, "dtlz7", n_var=10, n_obj=3),
}
TUNED_ON = ("sector-10", "sharp-ridge-5", "constrained-f20-10", "biobj-f02-5", "biobj-f28-10")


@cache
def find(name):
    return (JUDGED | {name: public.SOURCES[name] for name in TUNED_ON})[name]()


def landscape(plain, layout, seed):
    """Seconds as a function of points (q, d). Over the cube, they are about log-uniform.

    They rise with a signed sum of variables that the seed picks, as with the cells of a mesh. The
    signs put the front of the `plain` run on the quick or the slow side in each, or are random.
    """
    rng = np.random.default_rng(seed)
    front = plain["x"][pareto.nondominated(plain["y"])]
    columns = rng.choice(front.shape[1], DECIDING, replace=False)
    toward = np.where(front[:, columns].sum(axis=0) > len(front) / 2, 1, -1)
    signs = {"quick": -toward, "slow": toward, "across": rng.choice([-1, 1], DECIDING)}[layout]
    share = stats.norm(0, math.sqrt(DECIDING / 12)).cdf
    return lambda x: QUICKEST * RANGE ** share((x[:, columns] - 0.5) @ signs)


def _study(name, seed, budget, seconds, time_limit=math.inf):
    problem, simulate = find(name)
    result = run_in_memory(
        do.Optimizer(problem, seed=seed, budget=budget),
        Function(simulate),
        workers=1,
        batch=None,
        costs=lambda trial: (seconds(problem.space.encode([trial.x]))[0],) * 2,
        time_limit=time_limit,
    )
    trace = Trace.of(result)
    return {"x": trace.x, "y": trace.y, "cut_off": len(result.ledger.attempts) - len(trace)}


def plain_run(name, seed):
    return _study(name, seed, 2 * RUNS, lambda x: [QUICKEST])


def limited_run(name, plain, layout, seed):
    seconds = landscape(plain, layout, seed)
    return _study(name, seed, RANGE * RUNS, seconds, seconds(plain["x"][:RUNS]).sum())


@cache
def _reference(name):
    return np.array(quality.sampled_reference(Benchmark(name, "", *find(name), 0, 0)))


def _quality(name, y):
    if y.shape[1] > 1:
        return hypervolumes(y, _reference(name))
    return np.maximum.accumulate(np.nan_to_num(-y[:, 0], nan=-np.inf))


def times(name, layout, plain, limited):
    """For each side, each seed's time to the goal as a share of the limit. Runs are by seed.

    A limited run that misses takes forever. A plain one is credited with the goal as it ends.
    """
    goal = statistics.median_low(_quality(name, run["y"])[-1] for run in limited.values())
    ours, theirs = [], []
    for seed, run in limited.items():
        seconds = landscape(plain[seed], layout, seed)
        limit = seconds(plain[seed]["x"][:RUNS]).sum()
        for found, trace, missed in ((ours, run, math.inf), (theirs, plain[seed], None)):
            ends = np.cumsum(seconds(trace["x"])) / limit
            found.append(min(ends[_quality(name, trace["y"]) >= goal], default=missed or ends[-1]))
    return ours, theirs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", default=list(JUDGED))
    parser.add_argument("--seeds", type=seed_range, default="0-9")
    parser.add_argument("--label", default="durations", help="under which runs are kept")
    parser.add_argument("--store", type=Path, default=SCRATCH)
    args = parser.parse_args()
    store, rows, ratios, cut_off = TraceStore(args.store), [], [], []

    def traces(key, run):
        store.complete({(key, seed): partial(run, seed) for seed in args.seeds})
        return {seed: store.load(key)[seed] for seed in args.seeds}

    for name in args.problems:
        plain, found = traces(f"unlimited/{name}", partial(plain_run, name)), []
        for layout in LAYOUTS:
            limited = traces(
                f"{args.label}/{name}.{layout}",
                lambda seed: limited_run(name, plain[seed], layout, seed),  # noqa: B023
            )
            ours, theirs = times(name, layout, plain, limited)
            found.append(quartiles(ours)[1] / quartiles(theirs)[1])
            cut_off += [run["cut_off"] for run in limited.values()]
        rows.append([name, *(f"{ratio:.2f}" for ratio in found)])
        ratios.append(found)
    rows.append(["geometric mean", *(f"{ratio:.2f}" for ratio in stats.gmean(ratios))])
    print(markdown(["problem", *LAYOUTS], rows))
    print(f"\nAll: {stats.gmean(ratios, axis=None):.2f}. ", end="")
    print(f"{sum(cut_off)} of {len(cut_off)} studies had a run cut off at the limit.")


if __name__ == "__main__":
    main()

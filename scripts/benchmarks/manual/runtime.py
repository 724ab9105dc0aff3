"""The figures of docs/runtime.md."""

import math
import os
import tempfile

import numpy as np
from benchmarks.manual.experiment import print_table
from benchmarks.manual.poster import BUDGETS

import distopt as do
from distopt.actors.connection import stop_embedded
from distopt.runtime import sweep
from distopt.runtime.curves import LazyHypervolumes, evaluations_to, quartiles


def _optimize(name, **options):
    benchmark = do.problems.get(name)
    with tempfile.TemporaryDirectory(prefix="distopt-") as directory:
        return do.optimize(
            benchmark.problem, benchmark.simulate, directory=directory, progress=False, **options
        )


def quiet_sweep(target, **axes):
    with tempfile.TemporaryDirectory(prefix="distopt-") as directory:
        return sweep(target, directory=directory, jobs=0, progress=False, **axes)


def _both_schedules(name, budget, seed):
    """The time to 95%, in mean simulation times, and the evaluations, without and with batches."""
    benchmark, mean, level = do.problems.get(name), 600.0, 0.95
    axes = {"batches": [None, 16], "workers": 16, "sim_times": f"lognormal:{mean},sigma=1"}
    found = quiet_sweep(
        benchmark, methods="bayes", seeds=[seed], budget=budget, levels=level, **axes
    )
    (free,), (batched,) = found.seed_runs.values()
    order = batched.ends.argsort()
    curve = LazyHypervolumes(batched.trace.y[order], found.normaliser.reference)
    count = evaluations_to(curve, level * benchmark.best_hypervolume)
    return {
        "async": [free.seconds(level) / mean, free.evaluations(level)],
        "batch": [batched.seconds(level) / mean, batched.evaluations(level)],
        "mid_round": batched.ends[order[count - 1]] / mean if count < math.inf else math.inf,
    }


def schedules(setup):
    """Asynchronous runs against batches of 16, on 16 workers with log-normal costs."""
    cases = [(name, 1200 if name == "osy" else 600) for name in BUDGETS]
    found = setup.traces("schedules", _both_schedules, cases[:1] if setup.quick else cases, 10)
    rows, ratios = [], []
    for (name, _), runs in found.items():
        if not runs:
            continue
        cells, medians = [], []
        for schedule in ("async", "batch"):
            times, counts = np.transpose([run[schedule] for run in runs])
            low, median, high = quartiles(times)
            misses = f", {np.isinf(times).sum()} missed" if np.isinf(times).any() else ""
            cells += [f"{median:.1f} ({low:.1f} to {high:.1f}){misses}", f"{np.median(counts):.0f}"]
            medians.append(median)
        mid_round = np.median([run["mid_round"] for run in runs])
        ratios.append([medians[1] / medians[0], mid_round / medians[0]])
        rows.append([name, *cells, *(f"{ratio:.2f}" for ratio in ratios[-1])])
    if rows:
        means = np.exp(np.log(ratios).mean(axis=0))
        rows.append(["geometric mean", "", "", "", "", *(f"{mean:.2f}" for mean in means)])
    header = ["problem", "asynchronous", "evaluations", "batches", "evaluations", "ratio"]
    print_table("Time to 95%, in mean simulation times", [*header, "mid-round"], rows)


def _accounting(clock, workers, mean, sigma, budget, seed):
    options = {"workers": workers, "budget": budget, "clock": clock, "seed": seed}
    try:
        result = _optimize("srn", sim_time=f"lognormal:{mean},sigma={sigma}", **options)
    finally:
        stop_embedded()  # A pool's process runs no exit handlers.
    figures = result.accounting.as_dict() | {"load": os.getloadavg()[0]}
    return {name: figures[name] for name in ("wall_seconds", "held_seconds", "busy", "load")}


def clocks(setup):
    """One study on Ray and on the virtual clock, and a very wide one on the virtual clock."""
    study, wide = (16, 2, 1, 1200), (1024, 600, 0, 10_000)
    if setup.quick:
        study, wide = (2, 0.1, 1, 14), (16, 600, 0, 40)
    both = setup.traces("clocks", _accounting, [("real", *study), ("virtual", *study)], 4)
    rows = [
        [
            *(seed, f"{real['load']:.1f}"),
            *(f"{run['wall_seconds']:.1f}" for run in (real, virtual)),
            f"{virtual['wall_seconds'] / real['wall_seconds'] - 1:+.1%}",
            *(f"{run['busy']:.1%}" for run in (real, virtual)),
        ]
        for seed, (real, virtual) in enumerate(zip(*both.values(), strict=False))
    ]
    header = ["seed", "load average", "Ray, s", "virtual, s", "error", "busy on Ray", "virtual"]
    print_table("The virtual clock against Ray", header, rows)
    (runs,) = setup.traces("clocks", _accounting, [("virtual", *wide)], 1).values()
    for run in runs:
        each = 1e3 * run["held_seconds"] / (wide[-1] - wide[0])
        print(f"\n{wide[0]:,} workers: {run['busy']:.1%} busy; each waits {each:.1f} ms a design")

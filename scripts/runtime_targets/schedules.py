"""With log-normal costs and 16 workers, asynchronous runs reach 95% sooner than batches."""

import math
import statistics
import tempfile

from reproduce.jobs import by_seed, print_table

import distopt as do
from distopt.runtime import sweep
from distopt.runtime.courses import quartiles
from runtime_targets.studies import SIX, verdict

SEEDS = 10
WORKERS, MEAN, LEVEL = 16, 600.0, 0.95


def cases(quick):
    if quick:
        return [("bnh", 80)]
    return [(name, 1200 if name == "osy" else 600) for name in SIX]


def run(name, budget, seed):
    benchmark = do.problems.get(name)
    with tempfile.TemporaryDirectory(prefix="distopt-") as directory:
        comparison = sweep(
            benchmark,
            methods="bayes",
            batches=[None, WORKERS],
            workers=WORKERS,
            sim_times=f"lognormal:{MEAN},sigma=1",
            seeds=[seed],
            budget=budget,
            levels=LEVEL,
            directory=directory,
            jobs=0,
            progress=False,
        )
    found = {}
    for cell, (course,) in comparison.courses.items():
        # The moment at which the deciding results were in, though their round may go on.
        order = course.ends.argsort()
        goal = LEVEL * benchmark.best_hypervolume
        enough = (
            k
            for k in range(max(0, len(order) - 2 * WORKERS), len(order))
            if comparison.yardstick.hypervolume(course.trace.y[order[: k + 1]]) >= goal
        )
        stored = next((course.ends[order[k]] for k in enough), math.inf)
        figures = [course.seconds(LEVEL) / MEAN, course.evaluations(LEVEL)]
        found["batch" if cell.batch else "async"] = figures + [stored / MEAN] * bool(cell.batch)
    return found


def show(results):
    rows, ratios = [], []
    for case in dict.fromkeys(job[:-1] for job in results):
        runs = by_seed(results, *case)

        def spread(schedule, column, runs=runs):
            return quartiles([found[schedule][column] for found in runs])

        free = spread("async", 0)[1]
        ratios.append([spread("batch", column)[1] / free for column in (0, 2)])
        rows.append([case[0], len(runs)])
        for schedule in ("async", "batch"):
            misses = sum(math.isinf(found[schedule][0]) for found in runs)
            time = "{1:.1f} ({0:.1f} to {2:.1f})".format(*spread(schedule, 0))
            rows[-1] += [time, f"{spread(schedule, 1)[1]:.0f}", misses]
        rows[-1] += [f"{ratio:.2f}" for ratio in ratios[-1]]
    if rows:
        whole, early = (
            math.exp(statistics.fmean(math.log(r) if r else -math.inf for r in column))
            for column in zip(*ratios, strict=True)
        )
        means = f"{whole:.2f}, {verdict(3 <= whole < math.inf)}", f"{early:.2f}"
        rows.append(["geometric mean", *[""] * 7, *means])
    header = ["problem", "seeds", "async time", "evaluations", "misses"]
    header += ["batch time", "evaluations", "misses", "ratio (target 3)", "ratio, mid-round"]
    print_table("Time to 95%, in mean simulation times: median and quartiles", header, rows)

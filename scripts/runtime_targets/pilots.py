"""Estimates from a pilot, against what the study really goes on to find."""

import statistics
import tempfile

from reproduce.jobs import by_seed, print_table

import distopt as do
from distopt.runtime import sweep
from runtime_targets.studies import optimize

SEEDS = 2
WORKERS, COST = 4, "lognormal:10m,sigma=0.5,infeasible=0.3"
PILOTS = {"bnh": 20, "srn": 30, "osy": 100, "cex": 40, "fff": 40, "cir": 40, "panel": 50}


def cases(quick):
    return [("bnh", 20, 4)] if quick else [(name, size, size) for name, size in PILOTS.items()]


def run(name, size, more, seed):
    benchmark = do.problems.get(name)
    seed += 100 * list(PILOTS).index(name)  # Or all problems would draw the same durations.
    options = {"workers": WORKERS, "sim_time": COST, "clock": "virtual", "seed": seed}
    # Without its initial region, a pilot of `osy` has next to nothing that is feasible.
    initial = benchmark.initial_designs(seed)[: size // 2]
    pilot = optimize(name, budget=size, initial=initial, **options)
    with tempfile.TemporaryDirectory(prefix="distopt-") as directory:
        plan = sweep(
            pilot, workers=WORKERS, budget=more, directory=directory, jobs=0, progress=False
        )
    estimate = plan.outlook.to_pylist()[-1]
    real = optimize(name, budget=more, initial=pilot, **options | {"seed": seed + 1000})
    best, ends = benchmark.best_hypervolume, ("_low", "", "_high")
    return {
        "pilot": pilot.hypervolume / best,
        "estimate": [estimate[f"hypervolume{end}"] / best for end in ends],
        "real": real.hypervolume / best,
        "time_ratio": estimate["seconds"] / real.accounting.wall_seconds,
    }


def show(results):
    rows = []
    for case in dict.fromkeys(job[:-1] for job in results):
        runs = by_seed(results, *case)
        columns = [[found[key] for found in runs] for key in ("pilot", "real", "time_ratio")]
        columns.insert(1, [found["estimate"][1] for found in runs])
        rows.append([*case, *(", ".join(f"{v:.2f}" for v in column) for column in columns)])
    header = [
        "problem",
        "pilot",
        "more",
        "share now",
        "estimated",
        "real",
        "time, estimated / real",
    ]
    print_table("Estimates from a pilot, seed by seed", header, rows)
    if runs := list(results.values()):
        errors = sorted(abs(found["estimate"][1] - found["real"]) for found in runs)
        gains = [found["real"] - found["pilot"] for found in runs]
        inside = sum(
            found["estimate"][0] <= found["real"] <= found["estimate"][2] for found in runs
        )
        late = statistics.median(abs(found["time_ratio"] - 1) for found in runs)
        print(
            f"\nMedian error {statistics.median(errors):.3f} of the best hypervolume (largest "
            f"{errors[-1]:.3f}), beside a median real gain of {statistics.median(gains):.3f}. "
            f"{inside} of {len(runs)} lay between the quartiles. Median error in time {late:.0%}."
        )

"""On real Ray, 16 workers with log-normal costs of 2 s stay busy under `bayes`."""

import os

from reproduce.jobs import print_table

from runtime_targets.studies import optimize, own_ray, verdict

SEEDS = 2


def cases(quick):
    return [("srn", 2, "lognormal:0.1", 14) if quick else ("srn", 16, "lognormal:2,sigma=1", 1200)]


def run(name, workers, cost, budget, seed):
    with own_ray():
        result = optimize(name, workers=workers, sim_time=cost, budget=budget, seed=seed)
    return result.accounting.as_dict() | {"load": os.getloadavg()[0]}


def show(results):
    rows = [
        [
            *case,
            f"{found['load']:.1f}",
            f"{found['utilisation']:.1%}",
            f"{found['busy']:.1%}",
            verdict(found["busy"] >= 0.95),
        ]
        for case, found in results.items()
    ]
    header = ["problem", "workers", "cost", "trials", "seed", "load average", "of ready workers"]
    header += ["busy", "at least 95%"]
    print_table("Workers on Ray, from the first dispatch to the last", header, rows)

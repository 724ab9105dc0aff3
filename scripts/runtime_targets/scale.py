"""On the virtual clock, 1,024 workers with 10-minute simulations stay busy under `bayes`."""

import sys
import time
from contextlib import ExitStack
from unittest import mock

from reproduce.jobs import print_table

import distopt as do
from distopt.methods import sobol
from runtime_targets.studies import optimize, verdict

SEEDS = 1


def cases(quick):
    return [("srn", 16, "10m", 40) if quick else ("srn", 1024, "10m", 10_000)]


def run(name, workers, cost, budget, seed):
    space_filling, unguided = sobol.space_filling, []

    def counting(request, *arguments):
        x = space_filling(request, *arguments)
        unguided.append(len(x) * bool(len(request.history)))
        return x

    do.Bayes()
    began = time.process_time()
    with ExitStack() as patches:
        for module in [m for n, m in sys.modules.items() if n.startswith("distopt.methods.")]:
            if getattr(module, "space_filling", None) is space_filling:
                patches.enter_context(mock.patch.object(module, "space_filling", counting))
        result = optimize(
            name, workers=workers, sim_time=cost, budget=budget, seed=seed, clock="virtual"
        )
    shares = result.hypervolume_history / do.problems.get(name).best_hypervolume
    return result.accounting.as_dict() | {
        "cpu_seconds": time.process_time() - began,
        "space_filling_later": sum(unguided),
        "hypervolume": result.hypervolume,
        "shares": [shares[workers - 1], shares[-1]],
        "counts": result.counts,
    }


def show(results):
    rows = []
    for (name, workers, cost, budget, seed), found in results.items():
        met = found["busy"] >= 0.95 and not found["space_filling_later"]
        rows.append(
            [
                *(name, workers, cost, budget, seed),
                f"{found['wall_seconds'] / 60:.1f}",
                f"{1e3 * found['held_seconds'] / (budget - workers):.1f}",
                found["space_filling_later"],
                f"{found['hypervolume']:.6g}",
                "{:.4f} to {:.4f}".format(*found["shares"]),
                f"{found['cpu_seconds']:.0f}",
                f"{found['busy']:.1%}",
                verdict(met),
            ]
        )
    header = ["problem", "workers", "cost", "trials", "seed", "virtual min", "ms a proposal"]
    header += ["later designs that fill space", "hypervolume", "share, first wave to end", "CPU s"]
    print_table("Many workers on the virtual clock", [*header, "busy", "at least 95%"], rows)

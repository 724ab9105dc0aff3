"""How well a study's outlook and a pilot's estimate hold, on problems that neither was fitted to.

Measuring afresh needs COCO and SBArchOpt, as the optimisers' benchmark does.
"""

from functools import partial
from zlib import crc32

import numpy as np
from benchmarks.knowledge.durations import JUDGED
from benchmarks.manual.experiment import print_table
from benchmarks.manual.runtime import quiet_sweep
from benchmarks.optimizers.public import FAILING
from benchmarks.optimizers.sources import architecture, coco, pymoo

import distopt as do
from distopt.analysis import outlook as outlooks
from distopt.core import pareto
from distopt.costs import costs_of
from distopt.execution.in_memory import run_in_memory
from distopt.simulators.python.function import Function

PROBLEMS = {
    "kursawe": partial(pymoo, "kursawe"),
    "tnk": partial(pymoo, "tnk", hidden=True),
    "truss": partial(pymoo, "truss2d", hidden=True),
    "g4": partial(pymoo, "g4", hidden=True),
    "tfaily-2": partial(architecture, FAILING, "Tfaily02"),
    "rastrigin-3": partial(coco, "bbob", 15, 3),
    **JUDGED,
}
SIZES, PILOT_SIZES = (20, 40, 80), (20, 40)
WORKERS, COST, EMULATORS = 4, "lognormal:10m,sigma=0.5,infeasible=0.3", 3


def _doubled(name, size, seed):
    """A study of `size` trials: what was forecast of as many again, and what they brought."""
    problem, simulate = PROBLEMS[name]()
    seed += crc32(f"{name} {size}".encode())  # Or all studies would draw the same durations.

    def study(seed, earlier=()):
        optimizer, costs = do.Optimizer(problem, seed=seed, budget=size), costs_of(COST, seed)
        options = {"workers": WORKERS, "batch": None, "costs": costs, "earlier": earlier}
        return run_in_memory(optimizer, Function(simulate), **options)

    pilot, found = study(seed), {"objectives": len(problem.objectives)}
    if (said := pilot.outlook).gain is None:
        return found
    whole = study(seed + 1, pilot.records)
    reference = outlooks._reference(pilot.judged)
    before, after = (pareto.hypervolume(r.history.feasible_y, reference) for r in (pilot, whole))
    found["outlook"] = [said.low, said.gain, said.high, after / before - 1]
    if size in PILOT_SIZES and pilot.history.worked.sum() >= 5:
        plan = quiet_sweep(pilot, workers=WORKERS, budget=size, seeds=EMULATORS)
        estimate = plan.outlook.to_pylist()[-1]
        volumes = [estimate[f"hypervolume{end}"] for end in ("_low", "", "_high")]
        volumes.append(plan.normaliser.hypervolume(whole.history.feasible_y))
        found["pilot"] = (np.array(volumes) - plan.normaliser.floor) / before
        found["time_ratio"] = estimate["seconds"] / whole.accounting.wall_seconds
    return found


def _studies(setup, kind):
    cases = [("kursawe", 20)] if setup.quick else [(n, size) for size in SIZES for n in PROBLEMS]
    found = setup.traces("forecasts", _doubled, cases, 2)
    return [run for runs in found.values() for run in runs if kind in run]


def _coverage(title, runs, kind):
    """Gains under a thousandth of the hypervolume count as none."""
    rows = []
    for label in ("several", "one"):
        if own := [run[kind] for run in runs if (run["objectives"] == 1) == (label == "one")]:
            low, gain, high, real = np.transpose(own).clip(1e-3)
            counts = (real < low).sum(), ((low <= real) & (real <= high)).sum(), (real > high).sum()
            ratios = "{:.2f} ({:.2f} to {:.2f})".format(
                *np.quantile(real / gain, [0.5, 0.25, 0.75])
            )
            rows.append([label, len(own), *counts, ratios, f"{np.median(high / low):.0f}"])
    header = ["objectives", "studies", "below", "within", "above", "real / forecast", "high / low"]
    print_table(title, header, rows)


def outlook(setup):
    runs = _studies(setup, "outlook")
    _coverage("The outlook's range", runs, "outlook")
    _, gain, _, real = np.transpose([run["outlook"] for run in runs])
    verdicts = np.digitize(gain, [outlooks.MUCH, outlooks.LITTLE])
    rows = [
        [words, len(own), "{:.1%} ({:.1%} to {:.1%})".format(*np.quantile(own, [0.5, 0.25, 0.75]))]
        for place, words in enumerate(("likely to help", "helps a little", "unlikely to help"))
        if len(own := real[verdicts == place])
    ]
    print_table("What followed each verdict", ["verdict", "studies", "gain that followed"], rows)


def pilots(setup):
    runs = _studies(setup, "pilot")
    _coverage("A pilot's range", runs, "pilot")
    print(f"\nMedian error in time: {np.median([abs(r['time_ratio'] - 1) for r in runs]):.0%}.")

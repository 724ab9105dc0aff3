"""Stock sizes as a `Choice`, against an index: python -m benchmarks.knowledge.catalogues.

`labels` gives each size a random number for a name, so that the order misleads. It is to be
compared with `unordered`.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from benchmarks.knowledge.stock_sizes import JUDGED, TUNING
from benchmarks.optimizers.cli import SCRATCH, seed_range
from benchmarks.optimizers.tables import markdown
from scipy.stats import gmean

import distopt as do
from distopt.runtime.curves import quartiles
from distopt.runtime.store import TraceStore

BUDGET = 50


def _labels(choice, rng):
    sizes = rng.permutation(choice.choices).tolist()
    return do.Choice(range(choice.levels)), sizes.__getitem__


# Each arm turns a catalogue into a variable, and the function from its values to sizes.
ARMS = {
    "index": lambda choice, rng: (do.Integer(0, choice.levels - 1), choice.choices.__getitem__),
    "choice": lambda choice, rng: (choice, float),
    "unordered": lambda choice, rng: (replace(choice, ordered=False), float),
    "labels": _labels,
}


def run(name, arm, seed):
    model, declared = (JUDGED | TUNING)[name]
    rng = np.random.default_rng(seed)
    pairs = [ARMS[arm](v, rng) if isinstance(v, do.Choice) else (v, float) for v in declared]
    variables = {f"x{i}": variable for i, (variable, _) in enumerate(pairs)}

    def simulate(x):
        cost, *ratios = model(*(size(x[n]) for n, (_, size) in zip(variables, pairs, strict=True)))
        return {"cost": cost} | {f"ratio{i}": ratio for i, ratio in enumerate(ratios)}

    ratios = model(*(v.choices[0] if isinstance(v, do.Choice) else v.low for v in declared))[1:]
    limits = [f"ratio{i}" for i in range(len(ratios))]
    problem = do.Problem(variables, {"cost": "min"}, dict.fromkeys(limits, "<= 1"))
    optimizer = do.Optimizer(problem, seed=seed, budget=BUDGET)
    for _ in range(BUDGET):
        for trial in optimizer.ask():
            optimizer.tell(trial, simulate(trial.x))
    return {"y": optimizer.history.feasible_y[:, 0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", default=list(JUDGED))
    parser.add_argument("--arms", nargs="+", default=list(ARMS), help="the first is the baseline")
    parser.add_argument("--seeds", type=seed_range, default="0-9")
    parser.add_argument("--store", type=Path, default=SCRATCH)
    args = parser.parse_args()
    store, rows, medians = TraceStore(args.store), [], []
    for name in args.problems:
        found = []
        for arm in args.arms:
            key = f"catalogues/{name}.{arm}"
            store.complete({(key, seed): partial(run, name, arm, seed) for seed in args.seeds})
            traces = map(store.load(key).get, args.seeds)
            found.append(quartiles(np.nanmin(trace["y"], initial=np.inf) for trace in traces))
        rows.append([name, *(f"{m:.5g} ({low:.5g} to {high:.5g})" for low, m, high in found)])
        medians.append([median / found[0][1] for _, median, _ in found])
    rows.append(["ratio", *(f"{ratio:.3f}" for ratio in gmean(medians))])
    print(markdown(["problem", *args.arms], rows))


if __name__ == "__main__":
    main()

"""`when`, beside Optuna and SBArchOpt: python -m benchmarks.knowledge.conditional.

It needs `sb-arch-opt[arch_sbo]` and `optuna`. It makes the missing runs of the methods that are
named, and compares all stored runs. Each cell is the evaluations that the median curve of
`distopt` takes to reach a method's final median, over those that the method took.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from benchmarks.knowledge import conditional_peers as peers
from benchmarks.knowledge.hierarchies import JUDGED
from benchmarks.optimizers import quality
from benchmarks.optimizers.cli import SCRATCH, seed_range
from benchmarks.optimizers.session import Session
from benchmarks.optimizers.tables import markdown
from scipy.stats import gmean

from distopt.optimizer import Optimizer
from distopt.runtime.store import TraceStore

SLOW_PROPOSALS = 20  # ArchSBO takes several seconds for each.


def own(session, case, conditional):
    problem = case.conditional if conditional else session.problem
    optimizer = Optimizer(problem, seed=session.seed, budget=session.planned)
    while trials := optimizer.ask():
        optimizer.tell(trials[0], session.evaluate(trials[0].x))


METHODS = {
    "distopt": partial(own, conditional=True),
    "without-when": partial(own, conditional=False),
    "optuna-tpe": partial(peers.optuna, sampler="tpe", by_run=True),
    "optuna-gp": partial(peers.optuna, sampler="gp", by_run=True),
    "optuna-gp-flat": partial(peers.optuna, sampler="gp", by_run=False),
    "arch-sbo": peers.arch_sbo,
}


def run(method, case, seed):
    budget = case.initial + SLOW_PROPOSALS if method == "arch-sbo" else case.flat.budget
    with warnings.catch_warnings(action="ignore"):
        return {"y": Session(case.flat, seed, budget).run(partial(METHODS[method], case=case))["y"]}


def report(store, problems):
    others = [m for m in list(METHODS)[1:] if any(store.load(f"{m}/{name}") for name in problems)]
    rows, ratios = [], []
    for name in problems:
        flat = JUDGED[name].flat
        several = len(flat.problem.objectives) > 1
        reference = np.array(quality.sampled_reference(flat)) if several else None

        def curve(trace, reference=reference):
            """It starts before the first evaluation, so that the initial design counts."""
            return np.append(-np.inf, quality.running(trace["y"], reference))

        curves = {
            method: [curve(trace) for trace in traces.values()]
            for method in METHODS
            if (traces := store.load(f"{method}/{name}"))
        }
        ours = curves.pop("distopt")
        matches = [
            quality.against_best_peer(ours, {m: curves[m]}) if m in curves else None for m in others
        ]
        rivals = {method: found for method, found in curves.items() if method != "without-when"}
        best = quality.against_best_peer(ours, rivals)
        cells = [f"{m.ours:g} / {m.theirs:g} ({len(curves[m.peer])})" if m else "" for m in matches]
        rows.append([name, *cells, best.peer, f"{best.ratio:.2f}"])
        ratios.append([m.ratio if m else np.nan for m in (*matches, best)])
    *means, overall = (f"{ratio:.2f}" for ratio in gmean(ratios, nan_policy="omit"))
    rows.append(["ratio", *means, "", overall])
    return markdown(["problem", *(f"{m} (seeds)" for m in others), "best peer", "ratio"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", help=", ".join(METHODS))
    parser.add_argument("--problems", nargs="+", default=list(JUDGED))
    parser.add_argument("--seeds", type=seed_range, default="0-9")
    parser.add_argument("--store", type=Path, default=SCRATCH / "conditional")
    args = parser.parse_args()
    store = TraceStore(args.store)
    store.complete(
        {
            (f"{method}/{name}", seed): partial(run, method, JUDGED[name], seed)
            for method in args.methods
            for seed in args.seeds
            for name in args.problems
        }
    )
    print(report(store, args.problems))


if __name__ == "__main__":
    main()

"""Evaluations to 80, 85, 90 and 95% of the best hypervolume on the poster's six problems."""

import itertools

import numpy as np
from benchmarks.manual import poster_runs
from benchmarks.manual.experiment import print_table

import distopt as do
from distopt.runtime.curves import evaluations_to

LEVELS = (0.80, 0.85, 0.90, 0.95)
BUDGETS = {"bnh": 150, "srn": 200, "osy": 750, "cex": 300, "fff": 300, "cir": 300}
GENETIC_BUDGET = 10_000
METHODS = ("adaptive-1", "adaptive-5", "nsga2", "bayes", "pymoo", "adasamp")
# adasamp takes seconds for a proposal, so it gets few problems, evaluations and seeds.
ADASAMP = {"bnh": (35, 2), "srn": (50, 1), "cir": (100, 1)}
PUBLISHED = {
    "bnh": ("16 ± 3", "19 ± 3", "25 ± 5", "38 ± 5"),
    "srn": ("29 ± 23", "32 ± 23", "39 ± 23", "62 ± 16"),
    "osy": ("335 ± 121", "556 ± 172", "710 ± 112", "over 750"),
    "cex": ("58 ± 42", "68 ± 42", "85 ± 37", "136 ± 38"),
    "fff": ("46 ± 25", "54 ± 28", "71 ± 26", "117 ± 21"),
    "cir": ("74 ± 13", "86 ± 14", "108 ± 17", "182 ± 15"),
}


def runs_of(setup, methods):
    """The traces by problem and method."""
    runs = {}
    for problem, method in itertools.product(BUDGETS, methods):
        budget = GENETIC_BUDGET if method in ("nsga2", "pymoo") else BUDGETS[problem]
        seeds = 3 if method in ("adaptive-5", "bayes") else 10
        if method == "adasamp":
            if problem not in ADASAMP:
                continue
            budget, seeds = ADASAMP[problem]
        if setup.quick:
            budget = do.problems.get(problem).initial_size + (2 if method == "adasamp" else 10)
        case = problem, method, budget
        runs[problem, method] = setup.traces("poster", poster_runs.run, [case], seeds)[case]
    return runs


def evaluations(curves, level):
    """Mean and deviation if every run got there, and otherwise the median and the misses."""
    counts = np.array([evaluations_to(curve, level) for curve in curves])
    if not (misses := np.isinf(counts).sum()):
        return f"{counts.mean():.0f} ± {counts.std():.0f}"
    median = np.median(counts)
    words = f"median {median:.0f}" if median < np.inf else f"over {max(map(len, curves))}"
    return f"{words} ({misses} short)"


def proposal_seconds(runs, problem):
    initial = do.problems.get(problem).initial_size
    proposals = sum(len(run["share"]) - initial for run in runs)
    return sum(run["cpu_seconds"][-1] for run in runs) / max(proposals, 1)


def poster(setup):
    runs, rows = runs_of(setup, METHODS), []
    for problem in BUDGETS:
        rows.append([problem, "poster", 50, *PUBLISHED[problem], "", ""])
        for method in METHODS:
            if found := runs.get((problem, method)):
                curves = [run["share"] for run in found]
                final = np.median([curve[-1] for curve in curves])
                cells = [evaluations(curves, level) for level in LEVELS]
                cost = float(f"{1e3 * proposal_seconds(found, problem):.3g}")
                rows.append(["", method, len(found), *cells, f"{final:.2f}", f"{cost:g}"])
    header = ["problem", "method", "seeds", *(f"{v:.0%}" for v in LEVELS), "at the end", "ms"]
    print_table("Evaluations to a share of the best hypervolume", header, rows)
    if setup.figures:
        from benchmarks.manual import figures

        figures.poster(runs, setup.figures)

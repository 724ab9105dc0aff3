"""Evaluations to 80, 85, 90 and 95% of the best hypervolume on the poster's six problems."""

import numpy as np

import distopt as do
from reproduce import jobs, poster_runs, timing, truncation

LEVELS = (0.80, 0.85, 0.90, 0.95)
BUDGETS = {"bnh": 150, "srn": 200, "osy": 750, "cex": 300, "fff": 300, "cir": 300}
GENETIC_BUDGET = 10_000
METHODS = ("adaptive-1", "adaptive-5", "nsga2", "bayes", "pymoo", "adasamp")
# adasamp takes seconds for a proposal, so it gets this share of the seeds, and only enough
# evaluations to tell whether `adaptive` needs a fifth more.
ADASAMP_BUDGETS = {"bnh": 35, "srn": 50, "cir": 100}
ADASAMP_SEEDS = {"bnh": 0.2, "srn": 0.1, "cir": 0.1}
PUBLISHED = {
    "bnh": ("16 ± 3", "19 ± 3", "25 ± 5", "38 ± 5"),
    "srn": ("29 ± 23", "32 ± 23", "39 ± 23", "62 ± 16"),
    "osy": ("335 ± 121", "556 ± 172", "710 ± 112", "over 750"),
    "cex": ("58 ± 42", "68 ± 42", "85 ± 37", "136 ± 38"),
    "fff": ("46 ± 25", "54 ± 28", "71 ± 26", "117 ± 21"),
    "cir": ("74 ± 13", "86 ± 14", "108 ± 17", "182 ± 15"),
}


def budget(problem, method, quick):
    if quick:
        return do.problems.get(problem).initial_size + (2 if method == "adasamp" else 10)
    if method == "adasamp":
        return ADASAMP_BUDGETS.get(problem)
    return GENETIC_BUDGET if method in ("nsga2", "pymoo") else BUDGETS[problem]


def reached(run, level):
    """Evaluations and CPU seconds up to that share of the best hypervolume; infinite for a miss."""
    return next(((n, cpu) for n, cpu, share in run["steps"] if share >= level), (np.inf, np.inf))


def evaluations(runs, level):
    """Mean and deviation if every run got there, and otherwise the median and the misses."""
    counts = np.array([reached(run, level)[0] for run in runs])
    if not (misses := np.isinf(counts).sum()):
        return f"{counts.mean():.0f} ± {counts.std():.0f}"
    median = np.median(counts)
    cap = max(run["steps"][-1][0] for run in runs)
    return f"{f'median {median:.0f}' if median < np.inf else f'over {cap}'} ({misses} missed)"


def per_proposal(runs, problem):
    ends = np.array([run["steps"][-1] for run in runs])
    return ends[:, 1].sum() / max((ends[:, 0] - do.problems.get(problem).initial_size).sum(), 1)


def print_evaluations(runs):
    rows = []
    for problem in BUDGETS:
        rows.append([problem, "poster", 50, *PUBLISHED[problem], "", ""])
        for method in METHODS:
            if found := runs[problem, method]:
                final = np.median([run["steps"][-1][2] for run in found])
                cells = [evaluations(found, level) for level in LEVELS]
                cost = f"{1e3 * per_proposal(found, problem):.3g}"
                rows.append(["", method, len(found), *cells, f"{final:.2f}", cost])
    header = ["problem", "method", "seeds", *(f"{v:.0%}" for v in LEVELS), "at the end", "ms"]
    jobs.print_table("Evaluations to a share of the best hypervolume", header, rows)


def print_against_adasamp(runs):
    def outcome(run):
        count, _, share = run["steps"][-1]
        return str(count) if share >= LEVELS[-1] else f"{share:.2f} at {count}"

    rows = []
    for problem in ADASAMP_SEEDS:
        theirs = runs[problem, "adasamp"]
        ours = runs[problem, "adaptive-1"][: len(theirs)]
        if theirs and len(ours) == len(theirs):
            shown = [", ".join(map(outcome, side)) for side in (ours, theirs)]
            ms = [1e3 * per_proposal(side, problem) for side in (ours, theirs)]
            rows.append([problem, *shown, *(f"{t:.0f}" for t in (*ms, ms[1] / ms[0]))])
    header = ["problem", "adaptive", "adasamp", "adaptive ms", "adasamp ms", "times faster"]
    jobs.print_table("Evaluations to 95%, seed by seed, against adasamp-pareto", header, rows)


def main():
    parts = (*METHODS, "truncation", "growth")
    options = jobs.arguments(__doc__, parts, [p for p in parts if p not in ("pymoo", "adasamp")])
    wanted = [
        (problem, method, budget(problem, method, options.quick), seed)
        for seed in range(options.seeds)
        for problem in BUDGETS
        for method in METHODS
        if method in options.parts
        and (method != "adasamp" or seed < ADASAMP_SEEDS.get(problem, 0) * options.seeds)
    ]
    results = jobs.complete(options.results / "poster.jsonl", poster_runs.run, wanted, options.jobs)
    runs = {
        (p, m): jobs.by_seed(results, p, m, budget(p, m, options.quick))
        for p in BUDGETS
        for m in METHODS
    }
    print_evaluations(runs)
    print_against_adasamp(runs)
    cases = truncation.cases(options.quick) if "truncation" in options.parts else []
    errors = jobs.complete(
        options.results / "truncation.jsonl", truncation.run, cases, options.jobs
    )
    truncation.print_errors(errors)
    cases = timing.cases(options.parts, options.quick)
    timing.print_times(jobs.complete(options.results / "timing.jsonl", timing.run, cases, 1))
    if options.figures:
        from reproduce import figures

        figures.poster(runs, options.figures)

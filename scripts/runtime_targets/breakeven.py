"""The poster's break-even simulation times against NSGA-II, on one worker."""

import math

from reproduce import poster
from reproduce.jobs import print_table

import distopt as do
from distopt.runtime import Effort, break_even
from distopt.runtime.breakeven import brief
from distopt.runtime.courses import quartiles
from distopt.runtime.views import with_range
from runtime_targets.studies import SIX, verdict

POPULATION = 50
# Heese and Bortz, arXiv:2008.12005: mean seconds for adaptive-1 against nsgaii.
PUBLISHED = {
    "bnh": (0.13, 0.16, 0.22, 0.30),
    "srn": (0.26, 0.25, 0.24, 0.34),
    "osy": (1.49, 2.91, 2.83, None),
    "cex": (0.65, 0.52, 0.45, 0.50),
    "fff": (1.09, 0.97, 1.00, 2.41),
    "cir": (0.46, 0.44, 0.42, 0.48),
}


def effort(run, level, problem, batch):
    """On one worker each evaluation is a round. A batch is finished before it counts."""
    count, seconds = poster.reached(run, level)
    if math.isinf(count):
        return Effort(*run["steps"][-1][:2], reached=False)
    initial = do.problems.get(problem).initial_size
    return Effort(initial + batch * math.ceil(max(0, count - initial) / batch), seconds)


def compare(ours, theirs, problem, level):
    """The break-even of the medians, and it in words with the quartiles over seeds."""
    a = {seed: effort(run, level, problem, 1) for seed, run in ours.items()}
    b = {seed: effort(run, level, problem, POPULATION) for seed, run in theirs.items()}
    answer = break_even(Effort.median([*a.values()]), Effort.median([*b.values()]))
    words = str(answer).removeprefix("above ")
    if answer.verdict == "above" and (both := a.keys() & b.keys()):
        low, _, high = quartiles([break_even(a[seed], b[seed]).threshold for seed in both])
        words = with_range(words, *(brief(t) if t < math.inf else "?" for t in (low, high)))
    return answer, words


def show(results):
    rows = []
    for problem in SIX:
        published = PUBLISHED[problem]
        rows.append([problem, "poster", 50, *(f"{t:.2f} s" if t else "" for t in published), ""])
        runs = {
            method: {job[-1]: run for job, run in results.items() if job[:2] == (problem, method)}
            for method in ("adaptive-1", "bayes", "nsga2")
        }
        for method in ("adaptive-1", "bayes"):
            if not (runs[method] and runs["nsga2"]):
                continue
            found = [compare(runs[method], runs["nsga2"], problem, v) for v in poster.LEVELS]
            judged = 2 if problem == "osy" else 3
            factor = published[judged] / (found[judged][0].threshold or math.ulp(0))
            target = f"{factor:,.0f}, {verdict(factor >= 100)}" if method == "bayes" else ""
            rows.append(["", method, len(runs[method]), *(words for _, words in found), target])
    header = ["problem", "method", "seeds", *(f"{level:.0%}" for level in poster.LEVELS)]
    title = "Break-even against nsga2 (the poster's hardware and problem definitions differ)"
    print_table(title, [*header, "times below the poster (target 100)"], rows)

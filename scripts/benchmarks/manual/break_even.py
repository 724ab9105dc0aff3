"""The poster's break-even simulation times against NSGA-II, on one worker."""

import math

from benchmarks.manual import poster
from benchmarks.manual.experiment import print_table
from benchmarks.manual.poster_runs import POPULATION

import distopt as do
from distopt.runtime import Effort, break_even
from distopt.runtime.breakeven import brief
from distopt.runtime.curves import evaluations_to, quartiles
from distopt.runtime.views import with_range

LEVEL = 0.9  # The highest for which the poster has a time on every problem.
METHODS = ("adaptive-1", "bayes")
# Heese and Bortz, arXiv:2008.12005: mean seconds for adaptive-1 against nsgaii.
PUBLISHED = {"bnh": 0.22, "srn": 0.24, "osy": 2.83, "cex": 0.45, "fff": 1.00, "cir": 0.42}


def effort(run, problem, batch):
    """On one worker each evaluation is a round. A batch is finished before it counts."""
    count, seconds = evaluations_to(run["share"], LEVEL), run["cpu_seconds"]
    if count == math.inf:
        return Effort(len(seconds), seconds[-1], reached=False)
    initial = do.problems.get(problem).initial_size
    return Effort(initial + batch * math.ceil(max(0, count - initial) / batch), seconds[count - 1])


def compare(ours, theirs, problem):
    """The break-even time of the medians, with the quartiles over seeds."""
    a = [effort(run, problem, 1) for run in ours]
    b = [effort(run, problem, POPULATION) for run in theirs[: len(ours)]]
    answer = break_even(Effort.median(a), Effort.median(b))
    words = str(answer).removeprefix("above ")
    if answer.verdict != "above":
        return words
    low, _, high = quartiles(each.threshold for each in map(break_even, a, b))
    return with_range(words, *(brief(t) if t < math.inf else "?" for t in (low, high)))


def break_even_times(setup):
    runs = poster.runs_of(setup, (*METHODS, "nsga2"))
    rows = [
        [
            name,
            f"{seconds:.2f} s",
            *(compare(runs[name, m], runs[name, "nsga2"], name) for m in METHODS),
        ]
        for name, seconds in PUBLISHED.items()
        if all(runs[name, method] for method in (*METHODS, "nsga2"))
    ]
    print_table(f"Break-even against nsga2, to {LEVEL:.0%}", ["problem", "poster", *METHODS], rows)

"""CPU time of the three methods as a study grows, and of NSGA-II beside pymoo's."""

import time

import numpy as np

import distopt as do
from reproduce import jobs

GENERATIONS = 30


def _objectives(x):
    """ZDT1, with each variable's best value moved so that no two are alike."""
    g = 1 + 9 * np.abs(x - np.linspace(0.2, 0.8, x.shape[1]))[:, 1:].mean(axis=1)
    return np.column_stack([x[:, 0], g - np.sqrt(x[:, 0] * g)])


def _optimizer(method, variables):
    names = {f"x{i}": do.Real(0, 1) for i in range(variables)}
    return do.Optimizer(do.Problem(names, {"f": "min", "g": "min"}), method)


def _round(optimizer, count, crashes=False):
    """CPU seconds to ask for and tell `count` trials, without the simulation."""
    start = time.process_time()
    trials = optimizer.ask(count)
    asked = time.process_time()
    answers = _answers(np.array([list(trial.x.values()) for trial in trials]), crashes)
    simulated = time.process_time()
    for trial, answer in zip(trials, answers, strict=True):
        optimizer.tell(trial, answer)
    return time.process_time() - simulated + asked - start


def _answers(x, crashes):
    results = zip(x, _objectives(x).tolist(), strict=True)
    return [None if crashes and v[0] + v[1] > 1.3 else {"f": f, "g": g} for v, (f, g) in results]


def proposal_seconds(method, variables, observations, rounds):
    """The mean over `rounds` single proposals and their fits, after random earlier results."""
    optimizer = _optimizer(method, variables)
    x = np.random.default_rng(0).random((observations, variables))
    for row, answer in zip(x.tolist(), _answers(x, True), strict=True):
        optimizer.add(dict(zip(optimizer.problem.variables, row, strict=True)), answer)
    _round(optimizer, 1, True)
    return np.mean([_round(optimizer, 1, True) for _ in range(rounds)])


def generation_seconds(population, variables):
    """Ours and pymoo's, in alternate generations so that both meet the same machine."""
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.core.problem import Problem
    from pymoo.core.termination import NoTermination

    ours = _optimizer(do.NSGA2(population=population), variables)
    shape = Problem(n_var=variables, n_obj=2, xl=0, xu=1)
    theirs = NSGA2(population).setup(shape, termination=NoTermination(), seed=0)
    seconds = []
    for _ in range(GENERATIONS):
        start = time.process_time()
        children = theirs.ask()
        asked = time.process_time()
        values, none = _objectives(children.get("X")), np.empty((len(children), 0))
        simulated = time.process_time()
        theirs.tell(infills=children.set(F=values, G=none, H=none))
        spent = time.process_time() - simulated + asked - start
        seconds.append([_round(ours, population), spent])
    return np.mean(seconds[2:], axis=0).tolist()


def run(what, *sizes):
    return generation_seconds(*sizes) if what == "generation" else proposal_seconds(what, *sizes)


def cases(parts, quick):
    found = []
    if "growth" in parts:
        sizes = (
            [(3, 20, 2)] if quick else [(6, 100, 20), (6, 1000, 20), (6, 10_000, 20), (60, 100, 20)]
        )
        found += [
            (method, *size) for method in ("adaptive", "guided-ga", "nsga2") for size in sizes
        ]
    if "pymoo" in parts:
        sizes = [(10, 3)] if quick else [(50, 2), (100, 10), (1000, 10), (100, 100)]
        found += [("generation", *size) for size in sizes]
    return found


def print_times(results):
    growth = {job: seconds for job, seconds in results.items() if job[0] != "generation"}
    methods = list(dict.fromkeys(job[0] for job in growth))
    rows = [
        [*size[:2], *(f"{1e3 * growth.get((m, *size), np.nan):.2g}" for m in methods)]
        for size in sorted({job[1:] for job in growth})
    ]
    jobs.print_table("CPU ms for one proposal", ["variables", "results so far", *methods], rows)
    rows = [
        [*job[1:], *(f"{1e3 * t:.1f}" for t in seconds)]
        for job, seconds in sorted(results.items())
        if job[0] == "generation"
    ]
    jobs.print_table("CPU ms for a generation", ["population", "variables", "nsga2", "pymoo"], rows)

"""One run of one method on one of the poster's problems."""

import warnings
from functools import cache, partial

import numpy as np
from benchmarks.optimizers.session import Session, shares

import distopt as do

POPULATION = 50
# name: (method, designs a round)
OWN = {
    "adaptive-1": ("adaptive", 1),
    "adaptive-5": ("adaptive", 5),
    "bayes": ("bayes", 1),
    "nsga2": (do.NSGA2(population=POPULATION), POPULATION),
}


def in_rounds(session, method, batch, designs):
    initial = session.initial()
    optimizer = do.Optimizer(session.problem, method, session.seed, initial=len(initial))
    for x, outputs in initial:
        designs.append(x)
        optimizer.add(x, outputs)
    while trials := optimizer.ask(batch):
        for trial in trials:
            designs.append(trial.x)
            optimizer.tell(trial, session.evaluate(trial.x))


def pymoo_nsga2(session):
    """pymoo's NSGA-II as it comes, with each failure as a broken constraint."""
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.core.problem import Problem
    from pymoo.core.termination import NoTermination

    variables = session.problem.variables
    low, high = np.array([(v.low, v.high) for v in variables.values()]).T
    designs, results = zip(*session.initial(), strict=True)
    shape = Problem(n_var=len(low), n_obj=len(session.reference), n_ieq_constr=1, xl=low, xu=high)
    algorithm = NSGA2(POPULATION, sampling=np.array([list(x.values()) for x in designs]))
    algorithm.setup(shape, termination=NoTermination(), seed=session.seed)
    generation = algorithm.ask()
    while True:
        values = [session.reference if r is None else list(r.values()) for r in results]
        failed = [[1.0 if r is None else -1.0] for r in results]
        generation.set(F=np.array(values), G=np.array(failed), H=np.empty((len(results), 0)))
        algorithm.tell(infills=generation)
        generation = algorithm.ask()
        points = generation.get("X").tolist()
        results = [session.evaluate(dict(zip(variables, x, strict=True))) for x in points]


def adasamp(session):
    from benchmarks.optimizers.peers import adasamp_peer

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        adasamp_peer.run(session, weights=(1, 0.01, 0.3), gamma=100, eps=10)


def _runner(method, designs):
    if method in OWN:
        return partial(in_rounds, method=OWN[method][0], batch=OWN[method][1], designs=designs)
    return {"pymoo": pymoo_nsga2, "adasamp": adasamp}[method]


@cache
def _warm_up(method):
    """Pay for imports before anything is timed."""
    Session(do.problems.get("bnh"), 0, 11).run(_runner(method, []))


def run(problem, method, budget, seed):
    """The share of the best hypervolume, and the method's CPU time, after each evaluation.

    The run ends at 95% or at `budget`. Stored runs may have NaN for the time where nothing was
    gained, except at their end.
    """
    _warm_up(method)
    benchmark, designs = do.problems.get(problem), []
    trace = Session(benchmark, seed, budget, stop_share=0.95).run(_runner(method, designs))
    share = np.floor(shares(benchmark, trace) * 1e4) / 1e4
    result = {"share": share, "cpu_seconds": trace["seconds"].cumsum().round(4)}
    if (problem, method, seed) == ("cir", "adaptive-1", 0):  # The figure shows these designs.
        result["designs"] = np.round([list(x.values()) for x in designs], 3)
        result["feasible"] = ~np.isnan(trace["y"][:, 0])
    return result

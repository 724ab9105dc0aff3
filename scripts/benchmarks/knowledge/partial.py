"""Runs that lack an output, against the same runs with no outputs at all."""

from dataclasses import replace
from functools import partial

import numpy as np
from benchmarks.knowledge import composites, savings

import distopt as do

BUDGET, EARLIER = 40, 50


def _find(name):
    return replace(composites.find(name), budget=BUDGET)


def _run(benchmark, race, spoil=None, earlier=lambda seed: ()):
    def method(session):
        optimizer = do.Optimizer(benchmark.problem, seed=session.seed, budget=BUDGET)
        for x, outputs in earlier(session.seed):
            optimizer.add(x, outputs)
        while True:
            (trial,) = optimizer.ask()
            optimizer.tell(trial, session.evaluate(trial.x))

    def spoilt(number, x, outputs):
        rng = np.random.default_rng([session.seed, number])
        return spoil(x, outputs, rng) if spoil and outputs else outputs

    session = race(benchmark, spoil=spoilt)
    return session.run(method)


def at_random(benchmark, race, shown):
    """In half of the runs, one output is NaN, and not always the same."""

    def spoil(x, outputs, rng):
        lost = rng.choice(benchmark.problem.measured)
        return outputs if rng.random() < 0.5 else shown(outputs, lost, rng)

    return _run(benchmark, race, spoil)


def in_a_region(benchmark, race, shown):
    """In half of the space, the last output is NaN."""
    problem = benchmark.problem

    def spoil(x, outputs, rng):
        inside = problem.space.encode([x])[0, :2].sum() > 1
        return shown(outputs, problem.measured[-1], rng) if inside else outputs

    return _run(benchmark, race, spoil)


def after_earlier(benchmark, race):
    """The study starts with random designs that lack the last third of the outputs."""
    measured = benchmark.problem.measured

    def earlier(seed):
        for x in replace(benchmark, initial_size=EARLIER).initial_designs(seed + 100):
            if outputs := benchmark.simulate(x):
                yield x, {name: outputs[name] for name in measured[: 2 * len(measured) // 3]}

    return _run(benchmark, race, earlier=earlier)


def _nothing(outputs, lost, rng):
    return None


def _the_rest(outputs, lost, rng):
    return outputs | {lost: np.nan}


def _rubbish(outputs, lost, rng):
    """The others are off by about a third, which is wrong but not wild."""
    return {name: y * rng.lognormal(0, 0.3) for name, y in outputs.items()} | {lost: np.nan}


CASES = {
    "random": {
        "discarded": partial(at_random, shown=_nothing),
        "kept": partial(at_random, shown=_the_rest),
    },
    "earlier": {"discarded": _run, "kept": after_earlier},
    "region": {
        "discarded": partial(in_a_region, shown=_nothing),
        "kept": partial(in_a_region, shown=_the_rest),
        "diverged": partial(in_a_region, shown=_rubbish),
    },
}

if __name__ == "__main__":
    parser = savings.parser(__doc__, composites.JUDGED)
    parser.add_argument("cases", nargs="+", choices=CASES)
    args = parser.parse_args()
    for case in args.cases:
        savings.report(args, _find, case, CASES[case])

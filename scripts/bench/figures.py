"""Stored runs as curves, and the comparison with the best peer."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from bench import store, suite
from bench.measures import evaluations_to, median_curve, share_at
from bench.plan import FIRST_TUNING_SEED, LEVEL
from bench.runs import PEERS
from bench.session import shares


@cache
def traces(problem, method="distopt", setting="plain", tuning=False):
    """By seed: the reported seeds, or with `tuning` the others."""
    found = store.load(problem, method, setting)
    return {seed: t for seed, t in found.items() if (seed >= FIRST_TUNING_SEED) == tuning}


@cache
def curves(problem, method="distopt", setting="plain", tuning=False):
    benchmark = suite.find(problem)[1]
    found = traces(problem, method, setting, tuning)
    return {seed: shares(benchmark, trace) for seed, trace in found.items()}


def counts(problem, method="distopt", setting="plain", level=LEVEL):
    return np.array([evaluations_to(c, level) for c in curves(problem, method, setting).values()])


def final_share(benchmark, method, setting="plain", tuning=False):
    """The median share at the problem's budget."""
    found = curves(benchmark.name, method, setting, tuning).values()
    return np.median([share_at(curve, benchmark.budget) for curve in found])


@dataclass(frozen=True)
class Race:
    """Evaluations after the initial design until a median curve has 99% of the peer's last share.

    Where distopt never gets there, `ours` is infinite and `ran` says how far it went.
    """

    peer: str
    level: float
    theirs: float
    ours: float
    ran: int

    @property
    def ratio(self):
        """A lower bound where distopt missed."""
        return min(self.ours, self.ran) / self.theirs


def race(benchmark, setting="plain", same_seeds=False):
    """distopt against the peer with the highest median share at the budget, or None if unrun."""
    name, start = benchmark.name, benchmark.initial_size
    peers = [peer for peer in PEERS if curves(name, peer)]
    if not peers:
        return None
    peer = max(peers, key=lambda peer: final_share(benchmark, peer))
    theirs, ours = curves(name, peer), curves(name, "distopt", setting)
    ours = [curve for seed, curve in ours.items() if seed in theirs or not same_seeds]
    if not ours:
        return None
    level = 0.99 * final_share(benchmark, peer)
    theirs, ours = median_curve(theirs.values()), median_curve(ours)
    needed = (max(evaluations_to(curve, level) - start, 1) for curve in (theirs, ours))
    return Race(peer, level, *needed, len(ours) - start)

"""The quality of a run after each evaluation, and the evaluations that it takes to reach one.

Quality is the hypervolume or, with one objective, the best feasible value with its sign changed.
It is measured after the run, so that no method sees the reference point.
"""

import json
import math
from dataclasses import dataclass, replace
from functools import cache

import moocore
import numpy as np
from benchmarks.optimizers import suite
from benchmarks.optimizers.runs import RESULTS
from benchmarks.optimizers.session import minimised

from distopt import problems
from distopt.runtime.curves import evaluations_to, hypervolumes, median_curve

REFERENCES = RESULTS / "references.json"
# Differences below this share of the gain over the initial design do not count, so that two runs
# that have converged do not race for the last digits.
TOLERANCE = 1e-3


def sampled_reference(benchmark, wanted=100, most=5000):
    """A reference point from uniform random designs, drawn until `wanted` are feasible.

    In each objective it lies a tenth of their front's range past that front's worst value, and at
    least at their median.
    """
    problem, feasible = benchmark.problem, []
    for x in replace(benchmark, initial_size=most).initial_designs(seed=2**20):
        outputs = benchmark.simulate(x)
        if outputs and all(limit.excess(outputs[limit.output]) <= 0 for limit in problem.limits):
            feasible.append(minimised(problem, outputs))
        if len(feasible) == wanted:
            break
    front = moocore.filter_dominated(np.array(feasible))
    past = front.max(axis=0) + 0.1 * np.ptp(front, axis=0)
    return np.maximum(past, np.median(feasible, axis=0)).tolist()


@cache
def reference(name):
    """A built-in problem has its own. The others' are sampled once, and kept in `REFERENCES`."""
    if name in suite.BUILT_IN:
        problem = problems.get(name).problem
        return minimised(problem, problem.reference)
    kept = json.loads(REFERENCES.read_text())
    if name not in kept:
        kept[name] = sampled_reference(suite.find(name))
        lines = (f"{json.dumps(key)}: {json.dumps(kept[key])}" for key in sorted(kept))
        REFERENCES.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return np.array(kept[name])


def running(y, reference):
    """The quality (n,) after each of the results `y` (n, m). One objective needs no `reference`."""
    if y.shape[1] == 1:
        return np.maximum.accumulate(np.where(np.isnan(y[:, 0]), -np.inf, -y[:, 0]))
    return hypervolumes(y, reference)


def curve(name, trace):
    """Entry k is the quality k evaluations after the initial design."""
    y = trace["y"].astype(float)
    return running(y, reference(name) if y.shape[1] > 1 else None)[trace["initial"] - 1 :]


def _tolerance(quality):
    known = quality[np.isfinite(quality)]
    return TOLERANCE * (known[-1] - known[0]) if len(known) else 0.0


def _needed(quality, level):
    """Evaluations after the initial design, at least 1, and infinite for a miss."""
    return max(evaluations_to(quality, level) - 1, 1)


@dataclass(frozen=True)
class Match:
    """The evaluations that two median curves take to reach the best peer's final quality."""

    peer: str
    theirs: float
    ours: float  # infinite for a miss
    ran: int

    @property
    def ratio(self):
        """For a miss, a lower bound."""
        return min(self.ours, self.ran + 1) / self.theirs


def against_best_peer(ours, peers):
    """`ours` holds curves, and `peers` holds curves by name. Of equal peers the quicker is best."""
    ours, matches = median_curve(ours), []
    for peer, curves in peers.items():
        theirs = median_curve(curves)
        level = theirs[-1] - _tolerance(theirs)
        match = Match(peer, _needed(theirs, level), _needed(ours, level), len(ours) - 1)
        matches.append((theirs[-1], -match.theirs, match))
    return max(matches, key=lambda entry: entry[:2])[-1]


def log_saving(new, old):
    """The log of how many times fewer evaluations the curve `new` needs than `old`.

    After k evaluations, the run that is ahead passed the other's present quality after some j, and
    has saved a factor of k / j. This is averaged over the second half of the run. No level is ever
    missed, and exchanging the runs changes only the sign.
    """
    new, old = (quality[: min(len(new), len(old))] for quality in (new, old))
    tolerance = _tolerance(np.maximum(new, old))

    def lead(ahead, behind, k):
        passed = _needed(ahead, np.nextafter(behind[k] + tolerance, np.inf))
        return math.log(k / min(passed, k))

    steps = range(len(new) // 2, len(new))
    return np.mean([lead(new, old, k) - lead(old, new, k) for k in steps])

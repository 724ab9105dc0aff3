"""What each part of `bayes` is worth on the tuning problems.

For each problem and seed, one run lacks a random half of the parts and another lacks the other
half. A regression of their savings gives every part's worth from all the runs, which needs far
fewer than leaving out one part at a time.
"""

from contextlib import ExitStack
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
from benchmarks.optimizers import quality
from benchmarks.optimizers.runs import Run, stored_name
from benchmarks.optimizers.tables import markdown

from distopt.core import tuning
from distopt.core.arrays import stream
from distopt.methods.bayes import Bayes
from distopt.models.feasibility.polytope import Polytope
from distopt.models.gp import output
from distopt.models.gp.warp import Warp
from distopt.models.inputs import log_spans

SIDES = ("ablation", "ablation-complement")
# The part, and the attribute to set so as to do without it.
PARTS = {
    "quadratic trend": (tuning, "TREND", (1e-3,) * 4),
    "output warps": (output, "plausible_warps", lambda *_, **__: [Warp()]),
    "inputs on a log scale": (output, "log_spans", lambda space: 0 * log_spans(space)),
    "screening for wild values": (tuning, "WILD_RATIO", 1e30),
    "polytope classifier": (Polytope, "fit", lambda *_: None),
    "greedier improvement": (tuning, "OPTIMISM", 1.0),
    "steeper penalty on risk": (tuning, "RISK_POWER", 0),
    "centring": (tuning, "CENTRING", 0.0),
    "exploration": (Bayes, "explorers", ()),
}


def kept_parts(problem, seed):
    """Which of `PARTS` the first run of a pair has."""
    return stream(seed, problem).random(len(PARTS)) < 0.5


@dataclass(frozen=True)
class Ablated:
    problem: str
    seed: int
    side: int

    def __call__(self):
        with ExitStack() as stack:
            for part, kept in zip(PARTS.values(), kept_parts(self.problem, self.seed), strict=True):
                if kept == self.side:
                    stack.enter_context(patch.object(*part))
            return Run("distopt", self.problem, "serial", self.seed)()


def runs(problems, seeds):
    return {
        (stored_name(label, problem, "serial"), seed): Ablated(problem, seed, side)
        for seed in seeds
        for problem in problems
        for side, label in enumerate(SIDES)
    }


def report(store, problems):
    """From all the pairs in the store."""
    signs, savings = [], []
    for problem in problems:
        first, second = (store.load(stored_name(label, problem, "serial")) for label in SIDES)
        for seed in first.keys() & second.keys():
            signs.append(2.0 * kept_parts(problem, seed) - 1)
            curves = (quality.curve(problem, side[seed]) for side in (first, second))
            savings.append(quality.log_saving(*curves))
    signs, spare = np.array(signs), len(savings) - len(PARTS)
    if spare < 1:
        raise SystemExit(f"It takes more than {len(PARTS)} pairs of runs. Give more seeds.")
    worth = np.linalg.lstsq(signs, savings)[0]
    variance = np.square(savings - signs @ worth).sum() / spare
    margins = 1.96 * np.sqrt(variance * np.linalg.pinv(signs.T @ signs).diagonal())
    rows = [
        [part, "{:.2f} ({:.2f} to {:.2f})".format(*np.exp([mean, mean - margin, mean + margin]))]
        for part, mean, margin in zip(PARTS, worth, margins, strict=True)
    ]
    return f"{len(savings)} pairs\n\n{markdown(['part', 'saving'], rows)}"

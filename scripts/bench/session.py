"""One run of one method on one problem: it counts, times and records every evaluation."""

import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import moocore
import numpy as np


class Finished(Exception):
    """Raised by `Session.evaluate` to end a method's loop."""


@dataclass(frozen=True)
class Trace:
    """Noise-free objectives (n, m), all minimised and NaN where the design did not count as
    feasible, and the CPU seconds (n,) that the method spent before each evaluation."""

    objectives: np.ndarray
    seconds: np.ndarray


def minimised(problem, values):
    """The objectives of a mapping as a vector in which less is better."""
    return np.array(
        [values[name] * (1 if way == "min" else -1) for name, way in problem.objectives.items()],
        dtype=float,
    )


class Score:
    """The share of the best known hypervolume, updated one evaluation at a time."""

    def __init__(self, benchmark):
        self.reference = minimised(benchmark.problem, benchmark.problem.reference)
        self.best = benchmark.best_hypervolume
        self.front = np.empty((0, len(self.reference)))
        self.share = 0.0

    def add(self, y):
        if (y < self.reference).all() and not (self.front <= y).all(axis=1).any():
            self.front = np.vstack([self.front[~(y <= self.front).all(axis=1)], y])
            self.share = moocore.hypervolume(self.front, ref=self.reference) / self.best
        return self.share


def shares(benchmark, trace):
    """The share of the best known hypervolume (n,) after each evaluation."""
    score = Score(benchmark)
    return np.array([score.add(y) for y in trace.objectives])


class Session:
    """What a method gets: the problem, the initial results and a way to evaluate designs.

    It ends at `budget` evaluations, `stop_share` of the best hypervolume or `cpu_limit` seconds.
    A method may know the problem's `planned` budget, but not when the run really ends.
    `failure_rate` is the chance that any evaluation fails for no reason.
    """

    def __init__(
        self, benchmark, seed, budget, stop_share=np.inf, failure_rate=0.0, cpu_limit=np.inf
    ):
        self.problem, self.seed = benchmark.problem, seed
        self.planned = benchmark.budget
        self._benchmark, self._budget = benchmark, budget
        self._stop_share, self._failure_rate = stop_share, failure_rate
        self._deadline = time.process_time() + cpu_limit
        self._score = Score(benchmark)
        self.reference = self._score.reference
        self._rng = np.random.default_rng([seed, 1])
        self._objectives, self._seconds = [], []
        self._clock = time.process_time()

    def run(self, method):
        with suppress(Finished):
            method(self)
        return Trace(np.array(self._objectives), np.array(self._seconds))

    def initial(self):
        """Evaluate the seed's initial designs, which all methods share: (design, outputs) pairs."""
        return [(x, self.evaluate(x)) for x in self._benchmark.initial_designs(self.seed)]

    def evaluate(self, x):
        self._seconds.append(time.process_time() - self._clock)
        outputs = self._benchmark.simulate(x)
        if self._rng.random() < self._failure_rate:
            outputs = None
        feasible = outputs is not None and all(outputs[c] <= 0 for c in self.problem.constraints)
        y = minimised(self.problem, outputs) if feasible else np.full_like(self.reference, np.nan)
        self._objectives.append(y)
        spent = len(self._objectives) >= self._budget or time.process_time() > self._deadline
        if self._score.add(y) >= self._stop_share or spent:
            raise Finished
        if outputs is not None and self.problem.noisy:
            for name in self.problem.objectives:
                outputs[name] += self._rng.normal(0, self._benchmark.noise)
        self._clock = time.process_time()
        return outputs

    @contextmanager
    def untimed(self):
        """Leave out work that belongs to the wrapper of a peer and not to the peer."""
        start = time.process_time()
        yield
        self._clock += time.process_time() - start

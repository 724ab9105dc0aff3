"""Telling crashes that are chance from those that the design caused (our own heuristic)."""

import numpy as np

from distopt.core import tuning
from distopt.core.arrays import Ints
from distopt.core.history import History
from distopt.models.numerics import squared_distances

_NEIGHBOURS = 4
_LATEST = 1024  # The runs among which neighbours are sought.
_SAMPLE = 128  # The latest crashes, which show whether crashes cluster.


def telling_runs(history: History, rows: Ints) -> Ints:
    """Those of the `rows` that say something about their designs.

    If the simulator declares designs infeasible, and its crashes are scattered evenly, a crash is
    no evidence of a boundary. It counts only if most of the runs nearest to it crashed too.
    """
    crashed = history.crashed[rows]
    if not crashed.any() or (history.failed & ~history.crashed).sum() < tuning.LEAST_DECLARED:
        return rows
    latest = np.arange(len(history))[-_LATEST:]
    sample = latest[history.crashed[latest]][-_SAMPLE:]
    if not len(sample) or len(latest) <= _NEIGHBOURS:
        return rows
    judged, space = np.append(sample, rows[crashed]), history.problem.space
    squares = squared_distances(*(space.features(history.x[r])[0] for r in (judged, latest)))
    squares[judged[:, None] == latest] = np.inf
    nearest = latest[np.argpartition(squares, _NEIGHBOURS - 1, axis=1)[:, :_NEIGHBOURS]]
    shares = history.crashed[nearest].mean(axis=1)
    if shares[: len(sample)].mean() > history.crashed[latest].mean() + tuning.CRASH_CLUSTERING:
        return rows
    telling = ~crashed
    telling[crashed] = shares[len(sample) :] >= 0.5
    return rows[telling]

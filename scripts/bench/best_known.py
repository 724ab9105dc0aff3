"""Best known hypervolumes of the wider suite, from a long search that sees the constraints."""

import moocore
import numpy as np

from bench.cube import Cube

GENERATIONS = 1000
CHILDREN = 1000


def _evaluate(case, cube, points):
    outputs = case.simulate.model(cube.columns(points))
    feasible = np.all([outputs[name] <= 0 for name in case.simulate.constraints], axis=0)
    values = np.column_stack([outputs[name] for name in case.problem.objectives])
    return points[feasible], values[feasible]


def _survivors(values, rng):
    """The front, thinned on a grid when it is large; with one objective, the best hundred."""
    if values.shape[1] == 1:
        return np.argsort(values[:, 0])[:100]
    kept = rng.permutation(np.flatnonzero(moocore.is_nondominated(values)))
    scaled = (values[kept] - values[kept].min(axis=0)) / (np.ptp(values[kept], axis=0) + 1e-300)
    order = np.argsort(scaled.sum(axis=1))
    kept, scaled, cells = kept[order], scaled[order], 2000.0
    while len(kept) > 1500:
        keys = np.floor(scaled * cells) @ rng.random(values.shape[1])
        first = np.sort(np.unique(keys, return_index=True)[1])
        kept, scaled, cells = kept[first], scaled[first], cells * 0.7
    return kept


def search(case, seed=0):
    """Differential evolution on an archive. Returns the front and the box's feasible share."""
    rng, cube = np.random.default_rng(seed), Cube(case.problem)
    points, values = _evaluate(case, cube, rng.random((100_000, cube.size)))
    share = len(points) / 100_000
    for _ in range(GENERATIONS):
        kept = _survivors(values, rng)
        base, a, b = points[rng.choice(kept, (3, CHILDREN))]
        scale, spread = 10 ** rng.uniform([[[-2]], [[-3.5]]], 0, (2, CHILDREN, 1))
        mutated = rng.random(base.shape) < rng.uniform(0, 1, (CHILDREN, 1)) ** 2
        children = base + scale * (a - b) + spread * mutated * rng.normal(size=base.shape)
        new_points, new_values = _evaluate(case, cube, np.clip(children, 0, 1))
        points = np.vstack([points[kept], new_points])
        values = np.vstack([values[kept], new_values])
    return values[_survivors(values, rng)], share

"""Ways to make candidates from good designs. They give points that are not yet snapped."""

import numpy as np

from distopt.core import tuning
from distopt.core.arrays import Floats
from distopt.core.space import Space


class Moves:
    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self._space, self._rng = space, rng
        self.cells = np.where(space.levels > 0, 1 / space.levels.clip(1), 0.0)

    def around(self, incumbents: Floats, count: int) -> Floats:
        """(count, d) mutations of the incumbents, and blends and crossovers of nearby pairs."""
        rng, space = self._rng, self._space
        first = incumbents[rng.integers(len(incumbents), size=count)]
        others = incumbents[rng.integers(len(incumbents), size=(3, count))]
        distance = np.abs(others - first).sum(axis=2)
        second = others[np.where(distance > 0, distance, np.inf).argmin(axis=0), np.arange(count)]
        direction = np.where(space.periodic, (second - first + 0.5) % 1 - 0.5, second - first)
        kind, crossed = rng.random((count, 1)), rng.random(first.shape) < 0.5
        blend = np.where(space.categorical, crossed, rng.uniform(-0.5, 1, (count, 1)))
        recombined = kind < tuning.RECOMBINED_SHARE
        mixed = first + direction * np.where(kind < tuning.BLEND_SHARE, blend, crossed * recombined)
        unmutated = (
            recombined
            & (rng.random((count, 1)) < tuning.UNMUTATED_SHARE)
            & direction.any(axis=1, keepdims=True)
        )
        return np.where(unmutated, mixed, self.mutated(mixed, tuning.MUTATION_STEP))

    def children(self, ranked: Floats, count: int, step: float) -> Floats:
        """(count, d) mutations of the points, favouring the earlier ones. Empty if they are."""
        if not len(ranked):
            return ranked
        return self.mutated(ranked[(len(ranked) * self._rng.random(count) ** 2).astype(int)], step)

    def mutated(self, x: Floats, step: float) -> Floats:
        """Each point moved in one to all of its variables, by about `step` or onto a bound."""
        rng, (count, d) = self._rng, x.shape
        moved = rng.random(x.shape) < d ** -rng.random((count, 1))
        moved[np.arange(count), rng.integers(d, size=count)] = True
        move = step * np.exp(rng.uniform(-2, 1, (count, 1))) * rng.normal(size=x.shape)
        # About one of the moved variables may change its level, however short the step.
        jumps, to_bound = rng.random((2, *x.shape)) * moved.sum(axis=1, keepdims=True)
        move = np.where((jumps < 1) & (np.abs(move) < self.cells), np.sign(move) * self.cells, move)
        redrawn = np.where(jumps < 1, rng.random(x.shape), x)
        # The order of a choice may mean nothing, so it too is drawn afresh now and then.
        afresh = self._space.categorical | (self._space.listed & (jumps < tuning.REDRAWN_SHARE))
        there = np.where(afresh, redrawn, x + move)
        on_bound = (to_bound < tuning.TO_BOUND_PROBABILITY) & self._space.bounded
        return np.where(moved, np.where(on_bound, np.rint(x), there), x)

    def one_redrawn(self, incumbents: Floats, count: int) -> Floats:
        """(count, d) incumbents with one variable drawn afresh or put on either bound."""
        rng = self._rng
        x = incumbents[rng.integers(len(incumbents), size=count)]
        column, value = rng.integers(x.shape[1], size=count), rng.random(count)
        to_bound = self._space.bounded[column] & (rng.random(count) < 0.5)
        x[np.arange(count), column] = np.where(to_bound, np.rint(value), value)
        return x

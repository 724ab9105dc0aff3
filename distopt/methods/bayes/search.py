"""Finding the design with the best score, by scoring a few arrays of candidates."""

from typing import Any

import numpy as np

from distopt import region
from distopt.arrays import Floats
from distopt.methods.base import Request
from distopt.methods.bayes.acquisition import Acquisition
from distopt.models.kernel import squared_distances

_UNIFORM = 64
_NEAR = 192
_CHILDREN = 96
_STEPS = (0.15, 0.06, 0.02)
_PARENTS = 6
_LEADS = 24


class Search:
    """`leads` are good candidates that were passed over. The next search takes them up."""

    def __init__(self, request: Request[Any], score: Acquisition, leads: Floats | None) -> None:
        self._request, self._space, self._rng = request, request.space, request.rng
        self._score = score
        self.leads = np.empty((0, self._space.dimension)) if leads is None else leads

    def best(self, chosen: Floats) -> Floats:
        """The best new design (1, d) after those `chosen`, or none if no candidate was new."""
        uniform = region.sample(self._space, _UNIFORM, self._rng)
        near = self._legal(self._around(self._score.anchors, _NEAR))
        x = np.vstack([uniform, self.leads, near])
        scores = self._score(x)
        for step in _STEPS:
            parents = x[self._distinct(x, scores, _PARENTS, step)]
            parents = parents[(len(parents) * self._rng.random(_CHILDREN) ** 2).astype(int)]
            children = self._legal(self._mutated(parents, step))
            x, scores = np.vstack([x, children]), np.append(scores, self._score(children))
        self.leads = x[self._distinct(x, scores, _LEADS, 0.05)]
        if len(uniform) and (self._request.first_id + len(chosen)) % 2:
            x, scores = np.vstack([x, uniform]), np.append(scores, self._score.curiosity(uniform))
        ranked = x[np.argsort(-scores)]
        for top in (ranked[:4], ranked):
            new = top[self._request.is_new(np.vstack([chosen, top]))[len(chosen) :]]
            if len(new):
                break
        return new[:1]

    def _around(self, anchors: Floats, count: int) -> Floats:
        """Mutations of the anchors, and mixtures of pairs of them."""
        rng, space = self._rng, self._space
        first = anchors[rng.integers(len(anchors), size=count)]
        others = anchors[rng.integers(len(anchors), size=(3, count))]
        distance = np.abs(others - first).sum(axis=2)
        second = others[np.where(distance > 0, distance, np.inf).argmin(axis=0), np.arange(count)]
        way = np.where(space.periodic, (second - first + 0.5) % 1 - 0.5, second - first)
        kind = rng.random((count, 1))
        crossed = rng.random(first.shape) < 0.5
        along = np.where(space.categorical, crossed, rng.uniform(-0.5, 1, (count, 1)))
        mixed = first + way * np.where(kind < 0.35, along, crossed * (kind < 0.5))
        still = (kind < 0.5) & (rng.random((count, 1)) < 0.6) & way.any(axis=1, keepdims=True)
        return np.where(still, mixed, self._mutated(mixed, 0.2))

    def _mutated(self, x: Floats, step: float) -> Floats:
        """Each point moved in some of its variables, by about `step` or much less."""
        rng, space = self._rng, self._space
        count, d = x.shape
        moved = rng.random(x.shape) < d ** -rng.random((count, 1))
        moved[np.arange(count), rng.integers(d, size=count)] = True
        move = step * np.exp(rng.uniform(-2, 1, (count, 1))) * rng.normal(size=x.shape)
        cell = np.where(space.levels > 0, 1 / space.levels.clip(1), 0.0)
        few = moved.sum(axis=1, keepdims=True)
        jumps = rng.random(x.shape) * few < 1
        move = np.where(jumps & (np.abs(move) < cell), np.sign(move) * cell, move)
        there = np.where(space.categorical, np.where(jumps, rng.random(x.shape), x), x + move)
        to_bound = (rng.random(x.shape) * few < 0.1) & ~space.periodic & ~space.categorical
        return np.where(moved, np.where(to_bound, np.rint(x), there), x)

    def _legal(self, x: Floats) -> Floats:
        x, legal = region.repair(self._space, x, self._rng)
        return x[legal]

    def _distinct(self, x: Floats, scores: Floats, count: int, radius: float) -> Any:
        """The rows of up to `count` good candidates that have no better one within `radius`."""
        top = np.argsort(-scores)[:96]
        close = squared_distances(x[top], x[top]) < radius**2
        return top[~np.tril(close, -1).any(axis=1)][:count]

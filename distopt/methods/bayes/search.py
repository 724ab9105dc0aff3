"""Finding the design with the best score, by scoring a few arrays of candidates."""

from typing import Any

import numpy as np

from distopt import region
from distopt.arrays import Floats, Ints
from distopt.methods.base import Request
from distopt.methods.bayes.acquisition import Acquisition
from distopt.methods.bayes.emptiness import Visited
from distopt.models.kernel import squared_distances

_UNIFORM = 40
_NEAR = 160
_CHILDREN = 64
_STEPS = (0.08,)
_POLLS = (0.03,)
_PARENTS = 6
_LEADS = 24
_PROBES = 128
_SWAP = 0.0
_TURN = 3
_AXES = 32  # The most variables that one climb polls.
_THOROUGH = 8  # Later designs of one request build on the leads of these, with a short search.


class Search:
    """`leads` are good candidates that were passed over. The next search takes them up."""

    def __init__(self, request: Request[Any], score: Acquisition, leads: Floats | None) -> None:
        self._request, self._space, self._rng = request, request.space, request.rng
        self._score = score
        self._cells = np.where(self._space.levels > 0, 1 / self._space.levels.clip(1), 0.0)
        self.leads = np.empty((0, self._space.dimension)) if leads is None else leads
        self._x, self._scores = self.leads[:0], np.empty(0)

    def expect(self, x: Floats) -> None:
        self._score.expect(x)

    def best(self, chosen: Floats) -> Floats:
        """The best new design (1, d) after those `chosen`, or none if no candidate was new."""
        space, rng, thorough = self._space, self._rng, len(chosen) < _THOROUGH
        self._x, self._scores = self.leads[:0], np.empty(0)
        fewer = 1 if thorough else 3
        uniform = region.sample(space, _UNIFORM // fewer, rng)
        self._try(np.vstack([uniform, self.leads, self._around(_NEAR // fewer)]))
        for step in _STEPS if thorough else _STEPS[-1:]:
            parents = self._x[self._distinct(_PARENTS, step)]
            picks = (len(parents) * rng.random(_CHILDREN if len(parents) else 0) ** 2).astype(int)
            self._try(self._mutated(parents[picks], step))
        for step in _POLLS if thorough else ():
            self._climb(step)
        self.leads = self._x[self._distinct(_LEADS, 0.05)]
        x, scores = self._x, self._scores
        turn = (self._request.first_id + len(chosen)) % _TURN
        if turn and scores.max(initial=-np.inf) < self._score.most_curiosity:
            probes = region.sample(space, _PROBES // fewer, rng)
            x, scores = np.vstack([x, probes]), np.append(scores, self._score.curiosity(probes))
        return _best_new(self._request, x, scores, chosen)

    def _try(self, x: Floats) -> Floats:
        """Add the designs nearest to `x` (q, d) to the candidates, and give their scores (q,)."""
        x, legal = region.repair(self._space, x, self._rng)
        scores = np.where(legal, self._score(x), -np.inf)
        self._x, self._scores = np.vstack([self._x, x]), np.append(self._scores, scores)
        return scores

    def _climb(self, step: float) -> None:
        """Poll the best candidates' neighbours along the axes, then search the lines uphill."""
        space = self._space
        axes = self._rng.permutation(np.flatnonzero(~space.categorical))[:_AXES]
        rows = self._distinct(max(3, _AXES // max(len(axes), 4)), 0.1)
        if not (len(axes) and len(rows)):
            return
        starts, moves = self._x[rows], np.diag(np.maximum(step, self._cells))[axes]
        polls = starts + np.stack([moves, -moves])[:, :, None, :]
        polled = self._try(polls.reshape(-1, space.dimension)).reshape(polls.shape[:3])
        up, down = (polled - self._scores[rows]).clip(-5).swapaxes(1, 2)  # each (starts, axes)
        slope = (up - down) / 2
        newton = slope / np.maximum(-(up + down), np.abs(slope) / 4 + 1e-12)
        slope *= np.maximum(up, down) > 0
        steepest = 2 * slope / (np.abs(slope).max(axis=1, keepdims=True) + 1e-300)
        lines = np.multiply.outer(2.0 ** np.arange(-3, 2), np.stack([newton, steepest]) @ moves)
        self._try((starts + lines).reshape(-1, space.dimension))

    def _around(self, count: int) -> Floats:
        """Mutations of the anchors, and mixtures of pairs of them."""
        rng, space, anchors = self._rng, self._space, self._score.anchors
        first = anchors[rng.integers(len(anchors), size=count)]
        others = anchors[rng.integers(len(anchors), size=(3, count))]
        distance = np.abs(others - first).sum(axis=2)
        second = others[np.where(distance > 0, distance, np.inf).argmin(axis=0), np.arange(count)]
        way = np.where(space.periodic, (second - first + 0.5) % 1 - 0.5, second - first)
        kind = rng.random((count, 1))
        crossed = rng.random(first.shape) < 0.5
        along = np.where(space.categorical, crossed, rng.uniform(-0.5, 1, (count, 1)))
        mixed = first + way * np.where(kind < 0.35, along, crossed * (kind < 0.5))
        if _SWAP:
            mixed = np.where(kind > 1 - _SWAP, self._shuffled(first), mixed)
            kind = np.where(kind > 1 - _SWAP, 0, kind)
        still = (kind < 0.5) & (rng.random((count, 1)) < 0.6) & way.any(axis=1, keepdims=True)
        return np.where(still, mixed, self._mutated(mixed, 0.2))

    def _shuffled(self, x: Floats) -> Floats:
        """Each point with two variables of one kind swapped, or one copied to the other."""
        kinds = list(self._space.variables.values())
        kinds = np.array([kinds.index(kind) for kind in kinds])
        rows, i = np.arange(len(x)), self._rng.integers(len(kinds), size=len(x))
        alike = (kinds == kinds[i, None]) & (np.arange(len(kinds)) != i[:, None])
        j = np.where(alike.any(axis=1), (alike * self._rng.random(x.shape)).argmax(axis=1), i)
        out = x.copy()
        out[rows, j] = np.where(self._rng.random(len(x)) < 0.5, x[rows, i], x[rows, j])
        out[rows, i] = x[rows, j]
        return out

    def _mutated(self, x: Floats, step: float) -> Floats:
        """Each point moved in some of its variables, by about `step` or much less."""
        rng, space = self._rng, self._space
        count, d = x.shape
        moved = rng.random(x.shape) < d ** -rng.random((count, 1))
        moved[np.arange(count), rng.integers(d, size=count)] = True
        move = step * np.exp(rng.uniform(-2, 1, (count, 1))) * rng.normal(size=x.shape)
        few = moved.sum(axis=1, keepdims=True)
        jumps = rng.random(x.shape) * few < 1
        move = np.where(jumps & (np.abs(move) < self._cells), np.sign(move) * self._cells, move)
        there = np.where(space.categorical, np.where(jumps, rng.random(x.shape), x), x + move)
        to_bound = (rng.random(x.shape) * few < 0.1) & ~space.periodic & ~space.categorical
        return np.where(moved, np.where(to_bound, np.rint(x), there), x)

    def _distinct(self, count: int, radius: float) -> Ints:
        """The rows of up to `count` good candidates that have no better one within `radius`."""
        top = np.argsort(-self._scores)[: min(96, np.isfinite(self._scores).sum())]
        close = squared_distances(self._x[top], self._x[top]) < radius**2
        return top[~np.tril(close, -1).any(axis=1)][:count]


class BlindSearch:
    """Until a run has worked: the emptiest place in every other turn, and otherwise no wish."""

    def __init__(self, request: Request[Any], visited: Visited) -> None:
        self._request, self._visited = request, visited

    def expect(self, x: Floats) -> None:
        self._visited.add_pending(x)

    def best(self, chosen: Floats) -> Floats:
        request = self._request
        if (request.first_id + len(chosen)) % 2:
            return chosen[:0]
        probes = region.sample(request.space, _PROBES, request.rng)
        return _best_new(request, probes, self._visited.log_emptiness(probes), chosen)


def _best_new(request: Request[Any], x: Floats, scores: Floats, chosen: Floats) -> Floats:
    ranked = x[np.argsort(-scores)[: np.isfinite(scores).sum()]]
    for top in (ranked[:4], ranked):
        new = top[request.is_new(np.vstack([chosen, top]))[len(chosen) :]]
        if len(new):
            break
    return new[:1]

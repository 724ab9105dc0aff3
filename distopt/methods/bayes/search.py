"""Maximising the acquisition without gradients, by scoring arrays of candidates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from distopt import region
from distopt.core import tuning
from distopt.core.arrays import Floats, Ints
from distopt.methods.base import Request
from distopt.methods.bayes.acquisition import Acquisition
from distopt.methods.bayes.branches import branch_moves
from distopt.methods.bayes.context import Context
from distopt.methods.bayes.exploration import Explorer
from distopt.methods.bayes.moves import Moves
from distopt.methods.bayes.visited import Visited
from distopt.models.numerics import squared_distances

_LEAST_SPACING = 1e-5


class Search:
    """A population of candidates, refined by mutation, coordinate polls and line searches.

    `warm_starts` are good candidates that were passed over, from which the next search begins.
    """

    def __init__(
        self,
        request: Request[Any],
        context: Context,
        acquisition: Acquisition,
        explorers: Sequence[Explorer],
    ) -> None:
        self._request, self._space, self._rng = request, request.space, request.rng
        self._context, self._score, self._explorers = context, acquisition, explorers
        self._visited, self._moves = context.visited, Moves(self._space, self._rng)
        self._x, self._scores = request.pending[:0], np.empty(0)
        self.warm_starts: Floats = self._x

    def add_pending(self, x: Floats) -> None:
        self._context.add_pending(x)

    def best(self, chosen: Floats) -> Floats:
        """The best new design (1, d) after those `chosen`, or none if no candidate was new."""
        moves, incumbents, starts = self._moves, self._context.incumbents, self.warm_starts
        self._x, self._scores = self._x[:0], self._scores[:0]
        local, exploring = tuning.LOCAL_CANDIDATES, tuning.EXPLORATION_CANDIDATES
        if len(chosen) < tuning.FULL_SEARCHES:
            uniform = region.sample(self._space, tuning.UNIFORM_CANDIDATES, self._rng)
            switched = branch_moves(self._context, tuning.BRANCH_CANDIDATES)
            self._try(np.vstack([starts, moves.around(incumbents, local), uniform, switched]))
            self._refine()
        else:
            local, exploring = local // 3, exploring // 3
            children = moves.children(starts, tuning.CHILDREN, tuning.REFINEMENT_STEPS[0])
            self._try(np.vstack([starts, moves.around(incumbents, local), children]))
        self.warm_starts = self._x[self._distinct(tuning.WARM_STARTS, tuning.WARM_START_SPACING)]
        turn = self._request.first_id + len(chosen)
        for explorer in self._explorers:
            x, scores = explorer(self._context, turn, exploring, self._scores.max())
            self._add(x, scores + self._score.term("duration", x))
        if self._space.rules and not self._request.history.problem.noisy:
            self._drop_near_repeats()
        return _best_new(self._request, self._x, self._scores, chosen)

    def _drop_near_repeats(self) -> None:
        """Repairs send many candidates to one vertex of the rules, differing only by rounding."""
        cells = self._moves.cells
        least = (cells[cells > 0] / 2).min(initial=_LEAST_SPACING)
        self._scores[self._visited.spacing(self._x) < least] = -np.inf

    def _refine(self) -> None:
        constrained = self._request.history.problem.limits
        enough = tuning.ENOUGH_PROGRESS_CONSTRAINED if constrained else tuning.ENOUGH_PROGRESS
        for step in tuning.REFINEMENT_STEPS:
            before = self._scores.max()
            if before == -np.inf:
                return
            self._climb(self._distinct(tuning.REFINED_CANDIDATES, step), step)
            if self._scores.max() < before + enough:
                return

    def _climb(self, rows: Ints, step: float) -> None:
        """Mutate these candidates, poll their neighbours along the axes, and search uphill."""
        space = self._space
        children = self._moves.children(self._x[rows], tuning.CHILDREN, step)
        axes = self._rng.permutation(np.flatnonzero(~space.categorical))[: tuning.POLLED_VARIABLES]
        if not len(axes):
            self._try(children)
            return
        rows = rows[: 3 if len(axes) > 3 else 5]
        starts, moves = self._x[rows], np.eye(space.dimension)[axes]
        # Between close designs, as along a boundary, the score's ridges are as narrow as the gaps.
        steps = tuning.POLL_STEP * step * (3 * self._visited.spacing(starts)).clip(1e-4, 1)
        sizes = np.maximum(steps[:, None], self._moves.cells)
        polls = starts + np.stack([moves, -moves])[:, :, None, :] * sizes
        polled = self._try(np.vstack([children, polls.reshape(-1, space.dimension)]))
        polled = polled[len(children) :].reshape(polls.shape[:3])
        up, down = (polled - self._scores[rows]).clip(-5).swapaxes(1, 2)  # each (starts, axes)
        slope = (up - down) / 2
        newton = slope / np.maximum(-(up + down), np.abs(slope) / 4 + 1e-12)
        slope *= np.maximum(up, down) > 0
        steepest = 2 * slope / (np.abs(slope).max(axis=1, keepdims=True) + 1e-300)
        strides = tuning.LINE_SEARCH_GROWTH ** np.arange(-2, 4)
        lines = np.multiply.outer(strides, np.stack([newton, steepest]) @ moves * sizes)
        self._try((starts + lines).reshape(-1, space.dimension))

    def _try(self, x: Floats) -> Floats:
        """Add the designs nearest to `x` (q, d) to the candidates, and give their scores (q,)."""
        x, legal = region.repair(self._space, x, self._rng)
        scores = np.where(legal, self._score(x), -np.inf)
        self._add(x, scores)
        return scores

    def _add(self, x: Floats, scores: Floats) -> None:
        self._x, self._scores = np.concatenate([self._x, x]), np.concatenate([self._scores, scores])

    def _distinct(self, count: int, radius: float) -> Ints:
        """The rows of up to `count` good candidates that have no better one within `radius`."""
        top = _ranked(self._scores)[: 40 + 2 * count]
        close = squared_distances(self._x[top], self._x[top]) < radius**2
        return top[close.argmax(axis=0) == np.arange(len(top))][:count] if len(top) else top


class ModelFreeSearch:
    """Until a run has worked, it tries the middle of an empty region and a far corner in turn."""

    def __init__(self, request: Request[Any]) -> None:
        self._request, self._visited = request, Visited(request.history)

    def add_pending(self, x: Floats) -> None:
        self._visited.add_pending(x)

    def best(self, chosen: Floats) -> Floats:
        request = self._request
        space = request.space
        x = region.sample(space, tuning.EXPLORATION_CANDIDATES, request.rng)
        if (request.first_id + len(chosen)) % 2:
            outer = np.where(space.bounded, 3 * x - 1, x)
            outer, legal = region.repair(space, outer, request.rng)
            return _best_new(request, outer[legal], self._visited.spacing(outer[legal]), chosen)
        return _best_new(request, x, self._visited.log_emptiness(x, edge=2), chosen)


def _ranked(scores: Floats) -> Ints:
    return np.argsort(-scores)[: np.count_nonzero(scores > -np.inf)]


def _best_new(request: Request[Any], x: Floats, scores: Floats, chosen: Floats) -> Floats:
    ranked = _ranked(scores)
    for top in (x[ranked[:4]], x[ranked]):
        new = top[request.is_new(np.vstack([chosen, top]))[len(chosen) :]]
        if len(new):
            break
    return new[:1]

"""The default method: Bayesian optimisation by expected hypervolume improvement."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from distopt import region
from distopt.core import tuning
from distopt.core.arrays import Floats
from distopt.core.history import History
from distopt.errors import whole_number
from distopt.methods.base import EXHAUSTED, Method, Proposal, Request, State
from distopt.methods.bayes.acquisition import (
    Acquisition,
    Term,
    centring,
    expected_improvement,
    feasibility,
    pending_distance,
)
from distopt.methods.bayes.branches import covering, other_branches
from distopt.methods.bayes.context import Context
from distopt.methods.bayes.duration import duration, initial_designs
from distopt.methods.bayes.exploration import Explorer, coordinate_perturbation, empty_regions
from distopt.methods.bayes.search import ModelFreeSearch, Search
from distopt.methods.bayes.sources import WithSources
from distopt.methods.sobol import initial_size, space_filling
from distopt.models import symmetry
from distopt.models.outliers import far_better
from distopt.models.surrogate import Surrogate

_EFFORT = 2
_WARM_STARTS = "leads"  # Their key in the state, which stored studies fix.
_LATEST_ROWS = 1024  # Among which doubtful results are sought.
_SYMMETRY_ROWS = 250  # The first trials, among which one to reverse is sought.


@dataclass(frozen=True)
class Bayes(Method[Surrogate]):
    """`effort`, from 1 up, is how often and how thoroughly the models are fitted.

    `active` is the most trials that one model learns from; time grows with its square.

    Its parts are the class attributes `model`, `terms`, `explorers` and `search`, which a subclass
    can replace. Its constants are in `distopt.core.tuning`.
    """

    name: ClassVar[str] = "bayes"
    takes_incomplete: ClassVar[bool] = True
    model: ClassVar[type[Surrogate]] = Surrogate
    terms: ClassVar[tuple[Term, ...]] = (
        pending_distance,
        centring,
        feasibility,
        expected_improvement,
        duration,
    )
    explorers: ClassVar[tuple[Explorer, ...]] = (
        empty_regions,
        coordinate_perturbation,
        other_branches,
    )
    search: ClassVar[type[Search]] = Search

    active: int = tuning.ACTIVE_ROWS
    effort: int = _EFFORT

    def __post_init__(self) -> None:
        whole_number(self.active, "`active`", 24)
        whole_number(self.effort, "`effort`", 1)

    def options(self) -> dict[str, str]:
        """The default `effort` is left out, as it is in studies that were stored without one."""
        options = super().options()
        if self.effort == _EFFORT:
            del options["effort"]
        return options

    def with_sources(self) -> WithSources:
        return WithSources(self)

    def wants_fit(self, history: History, fitted: int, state: State) -> bool:
        whole = fitted - int(history.incomplete[:fitted].sum())  # Some outputs have no more rows.
        enough = min(tuning.REFIT_GROWTH / self.effort**2 * whole, tuning.REFIT_ROWS)
        return len(history) - fitted >= enough and bool(history.worked.any())

    def fit(
        self, history: History, warm: State, state: State, rng: np.random.Generator
    ) -> tuple[Surrogate, State]:
        if self.effort > 1:  # From a warm start, the regressors keep to the warps that they had.
            warm = {key: value for key, value in warm.items() if key != "outputs"}
        surrogate = self.model.fit(history, rng, warm, active=self.active)
        return surrogate, surrogate.warm

    def propose(self, request: Request[Surrogate]) -> Proposal:
        history, state = request.history, request.state
        size = initial_size(request)
        missing = size - len(history) - len(request.pending) if len(history) else request.count
        x = request.pending[:0]
        if missing > 0:
            x = initial_designs(request, min(missing, request.count))
            x = covering(request, x, size - len(history) - len(request.pending))
        elif len(doubtful := _doubtful_design(request)):
            x = doubtful
        elif not state.get("reversed") and _is_long(request):
            x = _reversed_design(request)
            state = {**state, "reversed": bool(len(x))}
        running = np.vstack([request.pending, x])
        search: Search | ModelFreeSearch
        if len(x) < request.count and history.worked.any():
            search = self._search(request)
        else:
            search = ModelFreeSearch(request)
        while len(x) < request.count:
            search.add_pending(running)
            running = search.best(x)
            running = running if len(running) else space_filling(request, 1, x)
            if not len(running):
                return Proposal(x, state, stop=EXHAUSTED)
            x = np.vstack([x, running])
        if isinstance(search, Search):
            state = {**state, _WARM_STARTS: search.warm_starts}
        return Proposal(x, state)

    def _search(self, request: Request[Surrogate]) -> Search:
        context = Context(self.surrogate(request), request.rng, request)
        search = self.search(request, context, Acquisition(self.terms, context), self.explorers)
        search.warm_starts = request.state.get(_WARM_STARTS, search.warm_starts)
        return search

    def surrogate(self, request: Request[Surrogate]) -> Surrogate:
        """The latest fit, brought up to date with the results that it has not seen."""
        fit, history, rng = request.fit, request.history, request.rng
        source, surrogate = request.scratch.get("surrogate", (None, None))
        if fit is not None and fit is not source:
            surrogate = fit.model
        if surrogate is None:
            surrogate = self.model.fit(history, rng, active=self.active, tune=False)
        current: Surrogate = surrogate.updated(history, rng, self.active)
        request.scratch["surrogate"] = fit, current
        return current


def _doubtful_design(request: Request[Surrogate]) -> Floats:
    """A design (1, d) whose one noisy result seems too good to be true, or none."""
    history = request.history[-_LATEST_ROWS:]
    x = history.x[far_better(history).unrepeated]
    if not len(x):
        return x
    running = np.abs(x[:, None] - request.pending).max(axis=2).min(axis=1, initial=1.0) < 1e-9
    return np.asarray(x[~running & region.holds(request.space, x)][:1])


def _is_long(request: Request[Surrogate]) -> bool:
    """Whether the study has enough runs to spare one for a test of symmetry."""
    return max(len(request.history), request.remaining or 0) >= tuning.SYMMETRY_RUNS


def _reversed_design(request: Request[Surrogate]) -> Floats:
    """The one design (1, d) that tests the outputs for symmetry, or none if there is no such."""
    history, space = request.history[:_SYMMETRY_ROWS], request.space
    x = history.x[history.worked & (not history.problem.noisy)]
    x = x[symmetry.tests_symmetry(space, x)][:, symmetry.reversal(space)]
    if len(x):
        x = x[region.holds(space, x) & request.is_new(x)]
    return x[:1]

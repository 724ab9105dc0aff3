"""The default method: Gaussian processes, and the design that promises most hypervolume."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from distopt.errors import whole_number
from distopt.history import History
from distopt.methods.base import EXHAUSTED, Method, Proposal, Request, State
from distopt.methods.bayes.acquisition import Acquisition
from distopt.methods.bayes.search import Search
from distopt.methods.sobol import space_filling
from distopt.models.surrogate import ACTIVE, Surrogate

_GROWTH = 0.12  # Hyperparameters are fitted again once the history has grown by this share,
_MOST_UNFITTED = 250  # or by this many rows.


@dataclass(frozen=True)
class Bayes(Method[Surrogate]):
    """`active` is the most trials that one model learns from; time grows with its square."""

    name: ClassVar[str] = "bayes"
    active: int = ACTIVE

    def __post_init__(self) -> None:
        whole_number(self.active, "`active`", 24)

    def wants_fit(self, history: History, fitted: int, state: State) -> bool:
        grown = len(history) - fitted >= min(_GROWTH * fitted, _MOST_UNFITTED)
        return grown and bool(history.worked.any())

    def fit(
        self, history: History, warm: State, state: State, rng: np.random.Generator
    ) -> tuple[Surrogate, State]:
        surrogate = Surrogate.fit(history, rng, warm, active=self.active)
        return surrogate, surrogate.warm

    def propose(self, request: Request[Surrogate]) -> Proposal:
        history, space = request.history, request.space
        initial = request.initial or max(10, min(space.dimension + 1, 50))
        missing = initial - len(history) - len(request.pending)
        blind = request.count if not history.worked.any() else min(missing, request.count)
        x = space_filling(request, blind) if blind > 0 else np.empty((0, space.dimension))
        state = request.state
        if len(x) < request.count and history.worked.any():
            surrogate = self._surrogate(request)
            acquisition = Acquisition(surrogate, np.vstack([request.pending, x]), request.rng)
            search = Search(request, acquisition, state.get("leads"))
            while len(x) < request.count:
                best = search.best(x)
                best = best if len(best) else space_filling(request, 1, x)
                if not len(best):
                    break
                x = np.vstack([x, best])
                if len(x) < request.count:
                    acquisition.expect(best)
            state = {"leads": search.leads}
        return Proposal(x, state, stop=EXHAUSTED if len(x) < request.count else "")

    def _surrogate(self, request: Request[Surrogate]) -> Surrogate:
        """The latest fit, brought up to date with the results that it has not seen."""
        fit, history, rng = request.fit, request.history, request.rng
        source, surrogate = request.scratch.get("surrogate", (None, None))
        if fit is not None and fit is not source:
            surrogate = fit.model
        if surrogate is None:
            surrogate = Surrogate.fit(history, rng, active=self.active, tune=False)
        current: Surrogate = surrogate.updated(history, rng, self.active)
        request.scratch["surrogate"] = fit, current
        return current

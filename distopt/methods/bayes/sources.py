"""`bayes` with cheaper levels and superseded runs: which design to run, and at which level."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from distopt import region
from distopt.core import tuning
from distopt.core.arrays import Floats
from distopt.core.history import History
from distopt.core.sources import TRUTH, by_trust
from distopt.methods.base import Fit, Method, Proposal, Request, State
from distopt.methods.bayes.acquisition import Acquisition
from distopt.methods.bayes.context import Context
from distopt.methods.sobol import initial_size, space_filling
from distopt.models.guided import Guided, of_source
from distopt.models.surrogate import Surrogate

if TYPE_CHECKING:
    from distopt.methods.bayes import Bayes


@dataclass(frozen=True)
class WithSources(Method[Any]):
    """Without a fidelity or superseded runs, it is `bayes` itself."""

    name: ClassVar[str] = "with other sources"
    bayes: "Bayes"

    def wants_fit(self, history: History, fitted: int, state: State) -> bool:
        if not history.source.any():
            return self.bayes.wants_fit(history, fitted, state)
        return any(
            self.bayes.wants_fit(history[own], int(own[:fitted].sum()), state)
            for own in (history.source == source for source in np.unique(history.source[fitted:]))
        )

    def fit(
        self, history: History, warm: State, state: State, rng: np.random.Generator
    ) -> tuple[Any, State]:
        if not history.source.any():
            return self.bayes.fit(history, warm, state, rng)
        fits = {
            source: self.bayes.fit(of_source(history, source), warm.get(str(source), {}), {}, rng)
            for source in by_trust(history.source)
        }
        warm = {str(source): start for source, (_, start) in fits.items()}
        return {source: model for source, (model, _) in fits.items()}, warm

    def propose(self, request: Request[Any]) -> Proposal:
        if len(request.shares) == 1 and not request.history.source.any():
            return self.bayes.propose(request)
        return _Round(self.bayes, request).proposal()


class _Round:
    """One proposal. Each level offers its best design, and the most gain for its cost wins."""

    def __init__(self, bayes: "Bayes", request: Request[Any]) -> None:
        self._bayes, self._request, self._shares = bayes, request, request.shares
        history, self._levels = request.history, range(len(request.shares) - 1, 0, -1)
        sources = by_trust([*np.unique(history.source), *self._levels])
        self._own = {source: self._request_for(source) for source in sources}
        self._chosen = dict.fromkeys([TRUTH, *self._levels], request.pending[:0])
        self._guided = Guided({s: bayes.surrogate(own) for s, own in self._own.items()})
        self._searches: dict[int, _LevelSearch] = {}

    def _request_for(self, source: int) -> Request[Surrogate]:
        """As if this source were the only one."""
        request, history = self._request, of_source(self._request.history, source)
        scratch = request.scratch.setdefault(f"source {source}", {})
        if scratch.setdefault("whole fit", None) is not request.fit:
            models = request.fit.model if request.fit else {}
            model = (models if isinstance(models, dict) else {TRUTH: models}).get(source)
            scratch["whole fit"], scratch["fit"] = request.fit, model and Fit(model, 0, {})
        request = replace(request, history=history, scratch=scratch, fit=scratch.get("fit"))
        if source == TRUTH:
            return request
        pending = request.pending_cheap.get(source, request.pending[:0])
        taken = request.space.keys(np.vstack([history.x, pending]))
        return replace(request, pending=pending, taken=set(taken), time_limit=None)

    def proposal(self) -> Proposal:
        request, x, sources = self._request, self._request.pending[:0], list[int]()
        while len(x) < request.count and (choice := self._next()):
            source, design = choice
            self._chosen[source] = np.vstack([self._chosen[source], design])
            x, sources = np.vstack([x, design]), [*sources, source]
            for level, search in self._searches.items():
                if level >= source:
                    search.add_pending(design)
        state = {**request.state, **{s.key: s.warm_starts for s in self._searches.values()}}
        if len(x) == request.count:
            return Proposal(x, state, sources=sources)
        truth = self._own[TRUTH]
        starting = self._runs(TRUTH) < initial_size(truth)  # An unbroken sequence fills space best.
        taken = _Either(truth.taken, set(request.space.keys(self._chosen[TRUTH])))
        rest = self._bayes.propose(
            replace(
                truth,
                count=request.count - len(x),
                first_id=self._runs(TRUTH) if starting else request.first_id + len(x),
                pending=self._running(TRUTH),
                state=state,
                taken=taken,
            )
        )
        return replace(rest, x=np.vstack([x, rest.x]), sources=sources)

    def _next(self) -> tuple[int, Floats] | None:
        """A level and a design (1, d), or None to leave the choice to `bayes` alone."""
        levels = [level for level in self._levels if self._can_afford(level)]
        if len(self._shares) > 1 and self._shares[-1] == 1 and not self._runs(TRUTH):
            return self._filling(TRUTH)  # Its duration is what the others' costs are shares of.
        for level in levels:
            if len(twin := self._twin(level)):
                return level, twin
        if levels and levels[0] == self._levels[0] and self._lacks_initial_design(levels[0]):
            return self._filling(levels[0])
        if not self._guided.guides:
            return None
        offers = {TRUTH: self._search(TRUTH)}
        offers |= {level: self._search(level) for level in levels if level in self._guided.guides}
        worth = {
            level: search.gain(self._chosen[level])
            - tuning.CHEAP_PREFERENCE * np.log(self._shares[level])
            for level, search in offers.items()
        }
        level = max(worth, key=worth.__getitem__)
        return (level, offers[level].design) if worth[level] > -np.inf else None

    def _running(self, level: int) -> Floats:
        return np.vstack([self._own[level].pending, self._chosen[level]])

    def _runs(self, level: int) -> int:
        return len(self._own[level].history) + len(self._running(level))

    def _can_afford(self, level: int) -> bool:
        """Cheaper levels get a bounded part of the spending, and the last run is a true one."""
        spent = sum(self._shares[other] * self._runs(other) for other in self._levels)
        now = sum(self._shares[other] * len(x) for other, x in self._chosen.items())
        left = (self._request.remaining or np.inf) - now - self._shares[level]
        start = self._shares[-1] * initial_size(self._request) + tuning.CHEAP_ALLOWANCE
        allowance = tuning.CHEAP_PER_TRUE * self._runs(TRUTH)
        allowance += min(start, tuning.CHEAP_PER_TRUE * left)
        return bool(spent + self._shares[level] <= allowance and left >= 1)

    def _lacks_initial_design(self, level: int) -> bool:
        """While none of its results are in, more of it is still the best use of a free worker."""
        own = self._own[level]
        waiting = len(own.history) < initial_size(own) and not self._guided.guides
        return self._runs(level) < initial_size(own) or waiting

    def _filling(self, level: int) -> tuple[int, Floats] | None:
        own = replace(self._own[level], first_id=self._runs(level) - len(self._chosen[level]))
        design = space_filling(own, 1, self._chosen[level])
        return (level, design) if len(design) else None

    def _twin(self, level: int) -> Floats:
        """One of the first true designs (1, d) that the level lacks. Pairs show how they relate."""
        own, truth = self._own[level], self._own[TRUTH].history
        x = truth.x[truth.worked & truth.allowed][: tuning.TWINS]
        known = set(own.space.keys(self._chosen[level]))
        new = [key not in own.taken and key not in known for key in own.space.keys(x)]
        x = x[new]
        return x[region.holds(own.space, x)][:1]

    def _search(self, level: int) -> "_LevelSearch":
        if level not in self._searches:
            # Now and then a true run ignores the others' failures, which may be theirs alone.
            runs = self._runs(TRUTH)
            warned = level != TRUTH or runs < tuning.FIRST_UNWARNED_RUN or runs & (runs - 1) != 0
            surrogate = self._guided.for_run_at(level, warned=warned)
            search = _LevelSearch(self._bayes, self._own[level], surrogate, f"leads {level}")
            search.add_pending(np.vstack([self._running(other) for other in range(level + 1)]))
            self._searches[level] = search
        return self._searches[level]


class _LevelSearch:
    """The best design for a run at one level, kept until something new is pending."""

    def __init__(
        self, bayes: "Bayes", request: Request[Surrogate], surrogate: Surrogate, key: str
    ) -> None:
        context = Context(surrogate, request.rng, request)
        self._score = Acquisition(bayes.terms, context)
        self._search = bayes.search(request, context, self._score, bayes.explorers)
        history = replace(surrogate.history, allowed=surrogate.history.worked)
        starts = request.state.get(key, request.pending[:0])
        promising = request.rng.permutation(history.x[history.front])[: tuning.WARM_STARTS]
        self._search.warm_starts = np.vstack([starts, promising])
        self.key, self.design, self._stale = key, request.pending[:0], True

    @property
    def warm_starts(self) -> Floats:
        return self._search.warm_starts

    def add_pending(self, x: Floats) -> None:
        self._search.add_pending(x)
        self._stale = True

    def gain(self, chosen: Floats) -> float:
        """The score of `design`, which is found anew if need be."""
        if self._stale:
            self.design, self._stale = self._search.best(chosen), False
        return float(self._score(self.design)[0]) if len(self.design) else -np.inf


@dataclass(frozen=True)
class _Either:
    first: Any
    second: Any

    def __contains__(self, key: object) -> bool:
        return key in self.first or key in self.second

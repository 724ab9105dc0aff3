"""What a method is: a slow, pure `fit` and a quick `propose`."""

import dataclasses
import functools
from abc import ABC, abstractmethod
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np

from distopt.core.arrays import Bools, Floats, Ints, stream
from distopt.core.history import History
from distopt.core.problem import Problem
from distopt.core.space import Space
from distopt.core.threads import one_thread

if TYPE_CHECKING:
    from distopt.models.durations import TimeLimit

Model = TypeVar("Model")
# JSON data and NumPy arrays, nested in dicts and lists. It is stored, so nothing else may be in it.
State = Mapping[str, Any]


@dataclass(frozen=True)
class Fit(Generic[Model]):
    """A model of the first `size` rows of the history, and the next fit's starting point."""

    model: Model
    size: int
    warm: State


@dataclass(frozen=True)
class Request(Generic[Model]):
    """Everything that a proposal may depend on."""

    history: History
    count: int  # How many designs are wanted. They get the ids `first_id`, `first_id + 1`, ...
    first_id: int
    pending: Floats  # (p, d) designs that are being simulated
    pending_ids: Ints  # (p,)
    fit: Fit[Model] | None  # The latest to finish; in an asynchronous run it lags the history.
    state: State  # From the last proposal; empty at first.
    # For work that can be redone, such as factorisations. It may be emptied at any time, and is
    # before each synchronous round, so that a resumed study repeats to the last bit.
    scratch: dict[str, Any]
    seed: int
    initial: int | None  # The size of the initial design, if the user set it.
    remaining: int | None  # Trials left in the budget, `count` included, if there is a budget.
    taken: Container[bytes]
    time_limit: "TimeLimit | None" = None  # Never in batches, whose designs must repeat.
    # With a fidelity, each level's cost as a share of the true one's, by source (`core.sources`),
    shares: Floats = field(default_factory=lambda: np.ones(1))
    # and the designs (p, d) that are being simulated at each cheaper level.
    pending_cheap: Mapping[int, Floats] = field(default_factory=dict)

    @property
    def space(self) -> Space:
        return self.history.problem.space

    @functools.cached_property
    def rng(self) -> np.random.Generator:
        return stream(self.seed, "propose", self.first_id)

    def is_new(self, x: Floats) -> Bools:
        """(q,) which snapped points are neither finished, nor pending, nor earlier in `x`.

        A noisy problem allows repeats, so there all are.
        """
        if self.history.problem.noisy:
            return np.ones(len(x), dtype=bool)
        first: dict[bytes, int] = {}
        keys = enumerate(self.space.keys(x))
        return np.array(
            [first.setdefault(k, i) == i and k not in self.taken for i, k in keys], bool
        )


@dataclass(frozen=True)
class Proposal:
    """Up to `count` snapped designs (q, d) that are new and meet the rules.

    No designs means "wait for a result or a fit", unless `stop` says why no more will come.
    """

    x: Floats
    state: State = field(default_factory=dict)
    stop: str = ""
    sources: Sequence[int] = ()  # Of the first designs; any others are for the true level.


EXHAUSTED = "exhausted"


class Method(ABC, Generic[Model]):
    """An immutable set of options, usually a frozen dataclass. All progress lives in the study."""

    name: ClassVar[str]
    # False if proposals ignore results, so that they can be made far ahead.
    learns: ClassVar[bool] = True
    # True if its history is to have the runs that are `incomplete`.
    takes_incomplete: ClassVar[bool] = False

    def check(self, problem: Problem) -> None:
        """Raise `InputError` if these options do not suit the problem."""

    def options(self) -> dict[str, str]:
        """The options as text, by which a resumed study notices a change."""
        fields: Any = dataclasses.fields(self) if dataclasses.is_dataclass(self) else ()
        values: dict[str, Any] = {f.name: getattr(self, f.name) for f in fields if f.compare}
        return {name: getattr(v, "__qualname__", None) or repr(v) for name, v in values.items()}

    def with_sources(self) -> "Method[Any] | None":
        """The form of this method that learns from cheaper levels and superseded runs, if any."""
        return None

    def wants_fit(self, history: History, fitted: int, state: State) -> bool:
        """Whether to fit again, the last fit having seen `fitted` rows, which is fewer than now."""
        return False

    def fit(
        self, history: History, warm: State, state: State, rng: np.random.Generator
    ) -> tuple[Model, State]:
        """An immutable model, and the `warm` of the next fit. It may run in another process."""
        raise NotImplementedError(f"{type(self).__name__} wants a fit but does not define `fit`.")

    @abstractmethod
    def propose(self, request: Request[Model]) -> Proposal: ...


@dataclass(frozen=True)
class FitJob:
    """One fit's inputs but for the history. A resumed study redoes its last fit from these."""

    size: int
    warm: State
    state: State

    def run(self, method: Method[Model], history: History, seed: int) -> Fit[Model]:
        with one_thread():
            rng = stream(seed, "fit", self.size)
            model, warm = method.fit(history[: self.size], self.warm, self.state, rng)
        return Fit(model, self.size, warm)

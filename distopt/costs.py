"""Simulated costs: how long each trial is to take, the same on the real and the virtual clock."""

import inspect
import math
import os
import re
import statistics
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from distopt.core.arrays import stream
from distopt.core.problem import Problem
from distopt.core.rules import Rule
from distopt.core.sources import TRUTH
from distopt.core.text import duration, seconds_of
from distopt.core.trials import Trial, Verdict
from distopt.core.variables import Design
from distopt.errors import InputError, finite_number, near_miss
from distopt.result import Result, load

# The seconds that a trial takes if it gives outputs, and if it does not.
Costs = Callable[[Trial], tuple[float, float]]
_Draw = Callable[[Design, float], float]

MAX_SECONDS = 1e9
_MAX_SIGMA = 5
_MAX_SPEC = 12_000
_OPTION = re.compile(r",\s*(\w+)\s*=\s*([^,=()]+)$")
_NORMAL = statistics.NormalDist()


@dataclass(frozen=True)
class Cost(ABC):
    """`infeasible` scales the duration of a run that gives no outputs. Times may be like "10m"."""

    infeasible: float = field(default=1.0, kw_only=True)

    def __post_init__(self) -> None:
        self._check("infeasible", 0, 1000)

    @abstractmethod
    def _draw(self, problem: Problem | None, worked: bool) -> _Draw:
        """A function from the design and a uniform random number to seconds."""

    @abstractmethod
    def _words(self) -> str: ...

    def bind(self, seed: int, problem: Problem | None = None) -> Costs:
        """Durations that depend on the seed, the trial's id and its design, and nothing else.

        A cheaper level of a fidelity with `costs` takes its share of the true level's duration.
        """
        worked, failed = self._draw(problem, True), self._draw(problem, False)
        space = problem.space if problem else None

        def costs(trial: Trial) -> tuple[float, float]:
            block, place = divmod(trial.id, 1024)
            if block not in uniforms:
                uniforms[block] = stream(seed, "cost", block).random(1024).clip(1e-16).tolist()
            u, x, share = uniforms[block][place], trial.x, 1.0
            if space and space.fidelity and space.fidelity.shares:
                x, share = space.at_source(x, TRUTH), space.fidelity.shares[space.source(x)]
            return share * worked(x, u), share * self.infeasible * failed(x, u)

        uniforms: dict[int, list[float]] = {}
        return costs

    def __str__(self) -> str:
        if self.infeasible == 1:
            return self._words()
        return f"{self._words()}, infeasible x{self.infeasible:g}"

    def _check(self, name: str, least: float, most: float) -> None:
        value = finite_number(getattr(self, name), f"`{name}` of `sim_time`")
        if not least <= value <= most:
            raise InputError(f"`{name}` of `sim_time` must be {least} to {most}, not {value:g}.")
        object.__setattr__(self, name, value)

    def _times(self, *names: str) -> None:
        for name in names:
            object.__setattr__(self, name, _seconds(getattr(self, name), "`sim_time`"))


@dataclass(frozen=True)
class Constant(Cost):
    seconds: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._times("seconds")

    def _draw(self, problem: Problem | None, worked: bool) -> _Draw:
        return lambda x, u: self.seconds

    def _words(self) -> str:
        return _exact(self.seconds)


@dataclass(frozen=True)
class LogNormal(Cost):
    """`mean` is the average duration, and `sigma` the standard deviation of its logarithm."""

    mean: float
    sigma: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._times("mean")
        self._check("sigma", 0, _MAX_SIGMA)

    def _draw(self, problem: Problem | None, worked: bool) -> _Draw:
        median = self.mean * math.exp(-(self.sigma**2) / 2)
        return lambda x, u: median * math.exp(self.sigma * _NORMAL.inv_cdf(u))

    def _words(self) -> str:
        return f"{_exact(self.mean)} (log-normal, sigma {self.sigma:g})"


@dataclass(frozen=True)
class Uniform(Cost):
    low: float
    high: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._times("low", "high")
        if self.low > self.high:
            raise InputError(f"`sim_time` goes from {self._words()}. Give the shorter time first.")

    def _draw(self, problem: Problem | None, worked: bool) -> _Draw:
        return lambda x, u: self.low + u * (self.high - self.low)

    def _words(self) -> str:
        return f"{_exact(self.low)} to {_exact(self.high)}"


@dataclass(frozen=True)
class Stragglers(Cost):
    """Runs take the `usual` time, except for a `share` that take `factor` times as long."""

    usual: float
    share: float = 0.05
    factor: float = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._times("usual")
        self._check("share", 0, 1)
        self._check("factor", 1, 10**6)

    def _draw(self, problem: Problem | None, worked: bool) -> _Draw:
        return lambda x, u: self.usual * (self.factor if u > 1 - self.share else 1)

    def _words(self) -> str:
        return f"{_exact(self.usual)} ({100 * self.share:g}% take x{self.factor:g})"


@dataclass(frozen=True)
class Formula(Cost):
    """Seconds from the design: a function of it, or arithmetic as in rules, like "9 * ribs"."""

    function: str | Callable[[Design], float]

    def _draw(self, problem: Problem | None, worked: bool) -> _Draw:
        function = self.function if callable(self.function) else self._parsed(problem)

        def draw(x: Design, u: float) -> float:
            try:
                seconds = function(dict(x))
            except Exception as error:
                raise InputError(f"`sim_time` raised {error!r} for the design {x}.") from error
            return _seconds(seconds, f"`sim_time` of the design {x}")

        return draw

    def _parsed(self, problem: Problem | None) -> Callable[[Design], float]:
        try:
            rule = Rule(f"({self.function}) == 0", problem.variables if problem else {})
        except InputError as error:
            cause = str(error).partition(" is wrong: ")[2].partition(" Write it like")[0] or error
            shown = str(self.function)[:200]
            raise InputError(f"The `sim_time` formula {shown!r} is wrong: {cause}") from None
        # An inactive variable without a default adds no time.
        return lambda x: float(rule.gap(dict.fromkeys(rule.names, 0) | x))

    def _words(self) -> str:
        if isinstance(self.function, str):
            return f"{self.function} s"
        return f"{getattr(self.function, '__name__', type(self.function).__name__)}(x)"


@dataclass(frozen=True)
class Recorded(Cost):
    """Draws from durations of runs that `worked`, and from those that `failed` to give outputs."""

    worked: Sequence[float]
    failed: Sequence[float] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("worked", "failed"):
            seconds = sorted(_seconds(value, "A duration") for value in getattr(self, name))
            object.__setattr__(self, name, tuple(seconds))
        if not (self.worked or self.failed):
            raise InputError("`sim_time` has no recorded durations. Give a time, such as '10m'.")

    @classmethod
    def of(cls, study: Result | str | os.PathLike[str], *, infeasible: float = 1.0) -> Self:
        """The durations of a study's trials, at the true level of any fidelity."""
        result = study if isinstance(study, Result) else load(study)
        pools: dict[bool, list[float]] = {True: [], False: []}
        for record in result.records:
            if record.seconds is not None and not result.problem.space.source(record.trial.x):
                pools[record.outcome.verdict == Verdict.OK].append(record.seconds)
        return cls(pools[True], pools[False], infeasible=infeasible)

    def _draw(self, problem: Problem | None, worked: bool) -> _Draw:
        pool = (self.worked if worked else self.failed) or self.worked or self.failed
        return lambda x, u: pool[int(u * len(pool))]

    def _words(self) -> str:
        return f"{duration(statistics.fmean([*self.worked, *self.failed]))} (as recorded)"


_KINDS: dict[str, Callable[..., Cost]] = {
    "constant": Constant,
    "lognormal": LogNormal,
    "uniform": Uniform,
    "stragglers": Stragglers,
    "formula": Formula,
    "recorded": Recorded.of,
}
_FORMS = (
    "600, 10m, lognormal:10m,sigma=1, uniform:5m,15m, stragglers:10m,share=0.05,factor=10, "
    "formula:60*ribs or recorded:DIR, each with an optional ,infeasible=0.1"
)


def costs_of(sim_time: object, seed: int, problem: Problem | None = None) -> Costs:
    """Each trial's duration. A formula in text needs the `problem`."""
    return cost_of(sim_time).bind(seed, problem)


def cost_of(sim_time: Any, base: Path = Path()) -> Cost:
    """What a `sim_time` stands for. A recorded study's directory is relative to `base`."""
    if isinstance(sim_time, Cost):
        return sim_time
    if isinstance(sim_time, str):
        return _parse(sim_time, base)
    if isinstance(sim_time, Result | os.PathLike):
        return Recorded.of(sim_time)
    return Formula(sim_time) if callable(sim_time) else Constant(sim_time)


def _parse(spec: str, base: Path) -> Cost:
    if len(spec) > _MAX_SPEC:
        raise InputError(f"`sim_time` has {len(spec)} characters; the limit is {_MAX_SPEC}.")
    wrong = InputError(f"`sim_time` cannot be {spec[:200]!r}. Write it like {_FORMS}.")
    written, colon, rest = spec.partition(":")
    kind = re.sub(r"[-_ ]", "", written.casefold()) if colon else "constant"
    if kind not in _KINDS:
        raise InputError(f"{wrong} {near_miss(kind, _KINDS) if kind.isalpha() else ''}".strip())
    rest, options = (rest if colon else spec).strip(), {}
    while found := _OPTION.search(rest):
        rest, options[found[1].casefold()] = rest[: found.start()], found[2].strip()
    whole = {"formula": rest.strip(), "recorded": base / os.path.expanduser(rest.strip())}  # noqa: PTH111
    values = [whole[kind]] if kind in whole else rest.split(",")
    try:
        # Only times go by position, so that the decimal comma of "1,5m" is never a second value.
        if len(values) != 1 + (kind == "uniform"):
            raise wrong
        numbers = {name: float(text) for name, text in options.items()}
        inspect.signature(_KINDS[kind]).bind(*values, **numbers)
        for value in values if kind not in whole else ():
            seconds_of(value, "")
    except (TypeError, ValueError):
        raise wrong from None
    return _KINDS[kind](*values, **numbers)


def _seconds(value: object, what: str) -> float:
    seconds = seconds_of(value, what)
    if not 0 <= seconds <= MAX_SECONDS:
        raise InputError(f"{what} must be 0 to {MAX_SECONDS:g} seconds, not {seconds:g}.")
    return seconds


def _exact(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds and seconds % size == 0:
            return f"{seconds / size:g} {unit}"
    return f"{seconds:g} s"

"""The options of `adaptive`, checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from distopt.errors import InputError, finite_number, whole_number
from distopt.methods.checks import check_estimator, one_of, positive


@dataclass(frozen=True, kw_only=True)
class Settings:
    weights: Sequence[float] | None = None
    gamma: float = 100.0
    epsilon: float = 40.0
    cutoff: float | None = None
    regressor: Any = "gp"
    degree: int = 2
    classifier: Any = "svm"
    initial_design: str = "random"
    initial_region: Mapping[str, Sequence[float]] = field(default_factory=dict)
    polish: bool = True

    def __post_init__(self) -> None:
        if self.weights is not None:
            weights = _numbers(self.weights, 3, "`weights` (optimisation, constraint, exploration)")
            if min(weights) < 0 or not any(weights):
                raise InputError(f"`weights` must be at least 0 and not all 0, not {weights}.")
            object.__setattr__(self, "weights", weights)
        if not isinstance(self.initial_region, Mapping):
            raise InputError(
                f"`initial_region` must be a dict of name to (low, high), not "
                f"{self.initial_region!r}."
            )
        region = {
            name: _numbers(bounds, 2, f"The initial region of {name!r} (low, high)")
            for name, bounds in self.initial_region.items()
        }
        object.__setattr__(self, "initial_region", region)
        for name in ("gamma", "epsilon", *(() if self.cutoff is None else ("cutoff",))):
            positive(getattr(self, name), f"`{name}`")
            object.__setattr__(self, name, float(getattr(self, name)))
        check_estimator(self.regressor, ("gp", "ridge"), "`regressor`")
        check_estimator(self.classifier, ("svm",), "`classifier`")
        whole_number(self.degree, "`degree`", 1)
        one_of(self.initial_design, ("random", "factorial"), "`initial_design`")
        if not isinstance(self.polish, bool):
            raise InputError(f"`polish` must be True or False, not {self.polish!r}.")


def _numbers(given: Any, count: int, what: str) -> tuple[float, ...]:
    if isinstance(given, str) or not hasattr(given, "__len__") or len(given) != count:
        raise InputError(f"{what} must be {count} numbers, not {given!r}.")
    return tuple(finite_number(value, f"Each of {what}") for value in given)

"""Built-in problems, for trying distopt and for comparing methods."""

from distopt.errors import InputError
from distopt.problems import binary, panel
from distopt.problems.benchmark import Benchmark
from distopt.problems.panel import Material, Panel

__all__ = ["Benchmark", "Material", "Panel", "get", "names"]

_BENCHMARKS = {benchmark.name: benchmark for benchmark in (*binary.BENCHMARKS, panel.BENCHMARK)}


def names() -> list[str]:
    """The names that `get` accepts."""
    return list(_BENCHMARKS)


def get(name: str) -> Benchmark:
    """The built-in problem of that name, in any letter case."""
    if name.lower() not in _BENCHMARKS:
        raise InputError(
            f"There is no built-in problem {name!r}. Choose from {', '.join(names())}."
        )
    return _BENCHMARKS[name.lower()]

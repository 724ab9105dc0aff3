"""SBArchOpt's hierarchical problems, with the conditions under which their variables are active.

`JUDGED` was fixed before anything was tuned, and nothing was tuned on it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module

from benchmarks.optimizers.sources import architecture
from benchmarks.optimizers.suite import PROPOSALS

from distopt.core.variables import Choice
from distopt.problems.benchmark import Benchmark


@dataclass(frozen=True)
class Hierarchy:
    module: str
    name: str
    when: dict  # A condition names only variables that have none, or that come earlier here.

    def source(self):
        return getattr(import_module(f"sb_arch_opt.problems.{self.module}"), self.name)()

    @cached_property
    def flat(self):
        """The benchmark without its conditions. Its simulator needs only the active variables."""
        problem, simulate = architecture(self.module, self.name)
        idle = {n: 0 if isinstance(v, Choice) else v.low for n, v in problem.variables.items()}
        initial = max(10, len(idle) + 1)
        return Benchmark(
            self.name, "", problem, lambda x: simulate(idle | x), 0, initial + PROPOSALS, initial
        )

    @property
    def initial(self):
        return self.flat.initial_size

    @property
    def conditional(self):
        variables = self.flat.problem.variables
        return self.flat.problem.replace(
            variables={n: replace(v, when=self.when.get(n)) for n, v in variables.items()}
        )

    def design(self, value):
        """The active variables, each with its `value(name, variable)`."""
        variables = self.flat.problem.variables
        x = {name: value(name, v) for name, v in variables.items() if name not in self.when}
        for name, condition in self.when.items():
            if eval(condition, dict.fromkeys(variables) | x):
                x[name] = value(name, variables[name])
        return x


def _guidance():
    """Up to three sensors and computers, each with a type, and the links between them."""
    when = {"x4": "x1 >= 2", "x5": "x1 == 3", "x7": "x2 >= 2", "x8": "x2 == 3"}
    return when | {f"x{9 + k}": f"x1 > {k // 3} and x2 > {k % 3}" for k in range(1, 9)}


JUDGED = {
    "jenatton": Hierarchy(
        "hierarchical",
        "Jenatton",
        {"x2": "x1 == 0", "x3": "x1 == 1", "x4": "x2 == 0", "x5": "x2 == 1"}
        | {"x6": "x3 == 0", "x7": "x3 == 1", "x8": "x1 == 0", "x9": "x1 == 1"},
    ),
    "network": Hierarchy("hierarchical", "NeuralNetwork", {"x7": "x1 >= 2", "x8": "x1 == 3"}),
    "branin": Hierarchy(
        "hierarchical",
        "HierBranin",
        {
            "x4": "x1 == 0 or (x1 == 1 and x2 == 0 and x3 == 0)",
            "x5": "x1 == 0 and x4 == 0 and (x3 == 0 or (x3 == 2 and x2 != 1))",
        },
    ),
    "beam": Hierarchy(
        "hierarchical",
        "HierCantileveredBeam",
        {
            "x3": "x1 == 0 or (x1 == 1 and x2 == 0)",
            "x4": "x1 == 0 and ((x3 == 0 and x2 != 0) or (x3 == 2 and x2 == 0))",
            "x5": "x1 == 0 and x2 == 0 and x3 == 0",
        },
    ),
    "goldstein": Hierarchy(
        "hierarchical",
        "MOHierarchicalGoldstein",
        {"x3": "x10 in [1, 3]", "x4": "x10 in [2, 3]", "x5": "x11 == 1"}
        | {"x6": "x10 in [0, 2]", "x7": "x10 in [0, 1]"},
    ),
    "rosenbrock": Hierarchy(
        "hierarchical",
        "HierarchicalRosenbrock",
        dict.fromkeys(["x3", "x4"], "x12 == 0 or x13 == 0")
        | dict.fromkeys(["x5", "x6", "x11"], "x13 == 1")
        | dict.fromkeys(["x7", "x8"], "x12 == 1 or x13 == 1"),
    ),
    "guidance": Hierarchy("gnc", "GNCNoAct", _guidance()),
}

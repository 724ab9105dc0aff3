"""Find the Pareto front of a slow, failure-prone simulation in few runs."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from distopt import problems as problems
    from distopt.analysis.screening import audit as audit
    from distopt.api import optimize as optimize
    from distopt.compare import count_dominated as count_dominated
    from distopt.compare import merge as merge
    from distopt.errors import DistoptError as DistoptError
    from distopt.errors import Infeasible as Infeasible
    from distopt.errors import InputError as InputError
    from distopt.errors import OutageError as OutageError
    from distopt.errors import SetupError as SetupError
    from distopt.methods.adaptive import Adaptive as Adaptive
    from distopt.methods.bayes import Bayes as Bayes
    from distopt.methods.guided_ga import GuidedGA as GuidedGA
    from distopt.methods.nsga2 import NSGA2 as NSGA2
    from distopt.methods.sobol import Sobol as Sobol
    from distopt.optimizer import Optimizer as Optimizer
    from distopt.problem import Problem as Problem
    from distopt.report.write import write_report as write_report
    from distopt.result import Result as Result
    from distopt.simulators.program import Program as Program
    from distopt.stopping import FeasibleFound as FeasibleFound
    from distopt.stopping import HypervolumeConstant as HypervolumeConstant
    from distopt.stopping import HypervolumeReached as HypervolumeReached
    from distopt.stopping import TargetReached as TargetReached
    from distopt.store.reader import load as load
    from distopt.trials import Trial as Trial
    from distopt.variables import Choice as Choice
    from distopt.variables import Integer as Integer
    from distopt.variables import Real as Real

# Loaded on first use, so that commands and simulator actors start quickly.
_HOMES = {
    "Adaptive": "methods.adaptive",
    "Bayes": "methods.bayes",
    "Choice": "variables",
    "DistoptError": "errors",
    "FeasibleFound": "stopping",
    "GuidedGA": "methods.guided_ga",
    "HypervolumeConstant": "stopping",
    "HypervolumeReached": "stopping",
    "Infeasible": "errors",
    "InputError": "errors",
    "Integer": "variables",
    "NSGA2": "methods.nsga2",
    "Optimizer": "optimizer",
    "OutageError": "errors",
    "Problem": "problem",
    "Program": "simulators.program",
    "Real": "variables",
    "Result": "result",
    "SetupError": "errors",
    "Sobol": "methods.sobol",
    "TargetReached": "stopping",
    "Trial": "trials",
    "audit": "analysis.screening",
    "count_dominated": "compare",
    "load": "store.reader",
    "merge": "compare",
    "optimize": "api",
    "write_report": "report.write",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "problems":
        return importlib.import_module("distopt.problems")
    if name not in _HOMES:
        raise AttributeError(f"module 'distopt' has no attribute {name!r}")
    return getattr(importlib.import_module(f"distopt.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "problems"]

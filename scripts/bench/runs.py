"""What a run is: a method, a setting, a problem and a seed."""

import warnings
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np

from bench import suite
from bench.session import Session

# name: (module, function, options). A name with a colon is a set-up that was tried beside it.
METHODS = {
    "distopt": ("own", "run", {}),
    "sobol": ("own", "run", {"method": "sobol"}),
    "optuna-gp": ("peers.optuna_peer", "gp", {"clip": True}),
    "optuna-gp:unclipped": ("peers.optuna_peer", "gp", {}),
    "optuna-gp:exact": ("peers.optuna_peer", "gp", {"exact": True}),
    "optuna-gp:reference": ("peers.optuna_peer", "gp", {"stand_in": "reference"}),
    "optuna-tpe": ("peers.optuna_peer", "tpe", {}),
    "optuna-tpe:univariate": ("peers.optuna_peer", "tpe", {"multivariate": False}),
    "botorch": ("peers.botorch_peer", "run", {"power": 4}),
    "botorch:plain": ("peers.botorch_peer", "run", {"power": 1}),
    "pymoo": ("peers.pymoo_peer", "run", {}),
    "pymoo:20": ("peers.pymoo_peer", "run", {"population": 20}),
    "pymoo:50": ("peers.pymoo_peer", "run", {"population": 50}),
    "adasamp": ("peers.adasamp_peer", "run", {}),
}
PEERS = ("botorch", "optuna-gp", "optuna-tpe", "adasamp", "pymoo")
CPU_LIMITS = {"adasamp": 180}
SETTINGS = {
    "plain": "default settings",
    "no-reference": "distopt is given no reference point",
    "parallel": "distopt has 8 designs in flight",
    "values": "constraints come as numbers",
    "flaky": "10% of evaluations fail at random",
}
OPTIONS = {"no-reference": {"reference": False}, "parallel": {"in_flight": 8}}


@dataclass(frozen=True)
class Run:
    """It ends after `budget` evaluations, by default the problem's own, or at `stop_share`."""

    method: str
    setting: str
    problem: str
    seed: int
    budget: int | None = None
    stop_share: float = np.inf

    def trace(self):
        benchmark = suite.find(self.problem)[1]
        if self.setting == "values":
            benchmark = benchmark.with_constraint_values()
        module, function, options = METHODS[self.method]
        options = options | OPTIONS.get(self.setting, {})
        method = partial(getattr(import_module(f"bench.{module}"), function), **options)
        session = Session(
            benchmark,
            self.seed,
            self.budget or benchmark.budget,
            self.stop_share,
            failure_rate=0.1 if self.setting == "flaky" else 0.0,
            cpu_limit=CPU_LIMITS.get(self.method, np.inf),
        )
        with warnings.catch_warnings():
            if module != "own":
                warnings.simplefilter("ignore")
            return session.run(method)

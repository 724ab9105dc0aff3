"""Effective runtime: which method, which schedule, and how long, for given costs and workers."""

from distopt.analysis.accounting import effective_runtime
from distopt.runtime.breakeven import BreakEven, Effort, break_even
from distopt.runtime.comparison import Comparison
from distopt.runtime.sweeping import sweep

__all__ = ["BreakEven", "Comparison", "Effort", "break_even", "effective_runtime", "sweep"]

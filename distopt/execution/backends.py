"""Putting together where simulations run, where fits run, and the clock that times both."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from distopt.execution.clock import Clock, VirtualClock
from distopt.execution.executors.base import Executor
from distopt.execution.executors.inline import InlineExecutor
from distopt.execution.executors.queue.executor import QueueExecutor
from distopt.execution.executors.virtual import VirtualExecutor
from distopt.execution.fitters import Fitter, InlineFitter, VirtualFitter
from distopt.execution.options import Options
from distopt.optimizer import Optimizer
from distopt.simulators.base import Simulator


@dataclass(frozen=True)
class Backend:
    executor: Executor
    fitter: Fitter
    clock: Clock

    def close(self) -> None:
        try:
            self.executor.close()
        finally:
            self.fitter.close()


def inline_backend(simulator: Simulator, optimizer: Optimizer, cpus: float) -> Backend:
    clock = Clock()
    executor = InlineExecutor(simulator, optimizer.problem, clock, cpus)
    return Backend(executor, InlineFitter(optimizer, clock), clock)


def queue_backend(
    simulator: Simulator, optimizer: Optimizer, directory: Path, options: Options
) -> Backend:
    clock = Clock()
    executor = QueueExecutor(simulator, optimizer.problem, directory, options, clock)
    return Backend(executor, InlineFitter(optimizer, clock), clock)


def virtual_backend(
    simulator: Simulator,
    optimizer: Optimizer,
    workers: int,
    cpu_clock: Callable[[], float] = time.thread_time,
) -> Backend:
    clock = VirtualClock(cpu_clock)
    executor = VirtualExecutor(simulator, optimizer.problem, clock, workers)
    return Backend(executor, VirtualFitter(optimizer, clock), clock)

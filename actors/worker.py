"""The actor that holds the user's code and does one task at a time."""

import os
import signal
from typing import Any, Protocol

import ray
from threadpoolctl import threadpool_limits

from distopt.actors.bundle import CodeBundle
from distopt.actors.confinement import confine
from distopt.errors import SetupError
from distopt.execution.executors.evaluate import explain
from distopt.simulators.process import adopt_children

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Work(Protocol):
    def start(self, cpus: float) -> None: ...
    def run(self, task: Any) -> Any: ...


class Worker:
    def start(self, bundle: CodeBundle, cpus: float) -> tuple[str, str]:
        """This actor's node, and why the work cannot be set up, or ""."""
        node = str(ray.get_runtime_context().get_node_id())
        # Ray itself leaves a simulation's grandchildren running when the driver is killed.
        adopt_children()
        # Ray's handler raises SystemExit within the simulator, whose design would get the blame.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        confine(cpus)
        try:
            self._work: Work = bundle.unpack()
            if cpus >= 2:  # Ray's setting is for the CPUs held, which on one machine are none.
                os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(int(cpus))))
                threadpool_limits(int(cpus))
            self._work.start(cpus)
        except SetupError as error:
            return node, str(error)
        except Exception as error:
            return node, f"The simulator cannot be loaded on a worker. {explain(error)}"
        return node, ""

    def run(self, task: Any) -> Any:
        return self._work.run(task)

"""Where actors can run: what the nodes offer, against what a simulation needs."""

import math
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from distopt.errors import InputError
from distopt.execution.executors.needs import Needs


class Placement:
    """On the embedded Ray workers hold no CPU, so that there can be more of them than cores."""

    def __init__(self, needs: Needs, *, embedded: bool) -> None:
        self._needs = needs
        self._each = needs.each()
        self._held = {k: v for k, v in self._each.items() if k != "CPU" or not embedded}
        self.nodes: dict[str, dict[str, float]] = {}
        self.look()

    def look(self) -> None:
        self.nodes = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}

    @property
    def possible(self) -> bool:
        return self._slots(self._each) > 0

    @property
    def capacity(self) -> float:
        """How many workers the nodes can hold."""
        return self._slots(self._held)

    @property
    def wanted(self) -> int:
        workers = self._needs.workers
        # One that cannot be placed yet tells an autoscaler what is needed.
        return max(1, int(self._slots(self._each))) if workers == "all" else int(workers)

    def options(self) -> dict[str, Any]:
        custom = dict(self._held)
        return {
            "num_cpus": custom.pop("CPU", 0),
            "num_gpus": custom.pop("GPU", 0),
            "memory": custom.pop("memory", None),
            "resources": custom,
            "max_restarts": 0,
            "enable_task_events": False,
        }

    def refusal(self, remedy: str) -> InputError:
        most = {name: max(n.get(name, 0) for n in self.nodes.values()) for name in self._each}
        return InputError(
            f"No node can run a simulation that needs {_amounts(self._each)}: the most that any "
            f"has is {_amounts(most)}. Ask for less, or {remedy}."
        )

    def _slots(self, each: dict[str, float]) -> float:
        return sum(
            min(((node.get(k, 0) + 1e-9) // amount for k, amount in each.items()), default=math.inf)
            for node in self.nodes.values()
        )


def beside_driver() -> dict[str, Any]:
    """Options for a helper actor, which takes no slot and keeps no worker node alive."""
    node = ray.get_runtime_context().get_node_id()
    return {"num_cpus": 0, "scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=True)}


def _amounts(resources: dict[str, float]) -> str:
    return ", ".join(
        f"{amount / 1e9:.3g} GB of memory" if name == "memory" else f"{amount:g} {name}"
        for name, amount in resources.items()
    )

"""A pool of worker actors that follows the nodes, and replaces the actors that die."""

import heapq
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import ray

from distopt.actors.bundle import CodeBundle
from distopt.actors.internals import nodes_are_coming
from distopt.actors.placement import Placement
from distopt.actors.worker import Worker
from distopt.core.trials import Outcome, Verdict
from distopt.errors import SetupError
from distopt.execution.clock import Clock
from distopt.execution.executors.base import Notice
from distopt.execution.executors.needs import Needs

POLL_SECONDS = 0.2
_LOOK_SECONDS = 1.0
_SHORTAGE_SECONDS = 15.0
_DEATHS_AT_START = 5


@dataclass(frozen=True)
class Done:
    """A task has ended: with a `value`, with the `death` of its worker, or `overdue` and killed."""

    task: Any
    worker: int
    span: tuple[float, float]
    value: Any = None
    death: Outcome | None = None
    overdue: bool = False


@dataclass(eq=False)
class _Slot:
    number: int
    actor: Any
    node: str | None = None  # Known once it is ready.
    task: Any = None
    since: float = 0.0
    deadline: float = math.inf


class ActorPool:
    """Only actors that have started get tasks, so one that cannot be placed holds nothing up."""

    def __init__(self, bundle: CodeBundle, needs: Needs, clock: Clock, *, embedded: bool) -> None:
        self._needs = needs
        self._now = clock.now
        self._placement = Placement(needs, embedded=embedded)
        if embedded and not self._placement.possible:
            raise self._placement.refusal("join a cluster that has it with `address`")
        self._bundle = ray.put(bundle)
        self._actors = ray.remote(Worker).options(**self._placement.options())
        self._calls: dict[ray.ObjectRef[Any], _Slot] = {}
        self._idle: list[_Slot] = []
        self._events: list[Done | Notice] = []
        self._spare_numbers: list[int] = []
        self._wanted = self._placement.wanted
        self._needed = self._bad_starts = 0
        self._start_after = self._looked_at = self._unplaceable_since = 0.0
        self._told_capacity: float | None = None
        self._ever_ready = False
        self.ready = 0  # Workers that have started, busy or not.

    @property
    def has_room(self) -> bool:
        return bool(self._idle)

    def need(self, tasks: int) -> None:
        """No more than this many tasks are left, those under way included."""
        self._needed = tasks
        self._resize()

    def send(self, task: object, timeout: float = math.inf) -> None:
        slot = self._idle.pop()
        slot.task, slot.since, slot.deadline = task, self._now(), self._now() + timeout
        self._calls[slot.actor.run.remote(task)] = slot

    def cancel(self, chosen: Callable[[Any], bool]) -> list[Any]:
        """Kill the workers that have the chosen tasks, and give those tasks."""
        busy = {call: slot for call, slot in self._calls.items() if slot.node and chosen(slot.task)}
        for call in busy:
            self._dismiss(self._calls.pop(call))
        return [slot.task for slot in busy.values()]

    def resize(self, workers: int | Literal["all"]) -> None:
        self._needs.workers = workers
        self._wanted = self._placement.wanted
        self._resize()

    def wait(self, until: float, *, only_first: bool = False) -> list[Done | Notice]:
        """What has happened, once a call returns or the clock reaches `until`."""
        soonest = min((slot.deadline for slot in self._calls.values()), default=until)
        self._collect(max(0.0, min(until, soonest) - self._now()), only_first=only_first)
        if soonest <= self._now():
            self._end_overdue()
        if self._now() >= self._looked_at + _LOOK_SECONDS:
            self._look()
        events, self._events = self._events, []
        return events

    def close(self) -> None:
        for slot in [*self._calls.values(), *self._idle]:
            ray.kill(slot.actor)
        self._calls, self._idle = {}, []

    def _collect(self, timeout: float, *, only_first: bool = False) -> None:
        if not self._calls:
            time.sleep(timeout)
            return
        done, rest = ray.wait(list(self._calls), timeout=timeout)
        if done and rest and not only_first:
            done += ray.wait(rest, num_returns=len(rest), timeout=0)[0]
        for call in done:
            self._answered(call)

    def _answered(self, call: "ray.ObjectRef[Any]") -> None:
        slot = self._calls.pop(call)
        try:
            answer = ray.get(call)
        except ray.exceptions.RayTaskError as error:
            self._dismiss(slot)
            raise error.cause from None
        except ray.exceptions.RayError as error:
            death = self._death(slot, error)
            self._dismiss(slot)
            if slot.node is not None:
                self._end(slot, death=death)
            elif death.verdict == Verdict.DIED:
                cause = f"Workers die while setting up the simulator: {error}"
                self._bad_start(cause, _DEATHS_AT_START)
            return
        if slot.node is not None:
            self._end(slot, value=answer)
        elif answer[1]:
            self._dismiss(slot)
            self._bad_start(answer[1], 1)
            return
        else:
            slot.node, self._ever_ready, self._bad_starts = answer[0], True, 0
            self.ready += 1
        self._idle.append(slot)
        if self._needs.workers != "all" and self.ready > self._wanted:
            self._dismiss(self._idle.pop())

    def _end(self, slot: _Slot, **ending: Any) -> None:
        self._events.append(Done(slot.task, slot.number, (slot.since, self._now()), **ending))
        slot.task, slot.deadline = None, math.inf

    def _death(self, slot: _Slot, error: Exception) -> Outcome:
        self._placement.look()
        node_lost = (
            isinstance(error, ray.exceptions.ActorUnavailableError | ray.exceptions.ObjectLostError)
            or getattr(error, "preempted", False)
            or "node has died" in str(error)
            or (slot.node is not None and slot.node not in self._placement.nodes)
        )
        if node_lost:
            return Outcome(Verdict.LOST, reason="the worker's node was lost", log=str(error))
        memory = isinstance(error, ray.exceptions.OutOfMemoryError)
        reason = "the worker ran out of memory" if memory else "the worker crashed or was killed"
        return Outcome(Verdict.DIED, reason=reason, log=str(error)[-2000:])

    def _bad_start(self, cause: str, tolerated: int) -> None:
        self._bad_starts += 1
        starting = any(slot.node is None for slot in self._calls.values())
        # Once the set-up has worked, a failure may be a passing one, such as a busy licence.
        limit = max(tolerated, _DEATHS_AT_START + 2) if self._ever_ready else tolerated
        placed = len(self._calls) < self._placement.capacity
        if not self.ready and self._bad_starts >= limit and not (starting and placed):
            raise SetupError(cause)
        if self.ready:
            self._events.append(Notice(f"A worker could not start, and is tried again. {cause}"))
        self._start_after = self._now() + min(2.0 ** min(self._bad_starts, 10), 600)

    def _end_overdue(self) -> None:
        self._collect(0)
        for call, slot in list(self._calls.items()):
            if slot.deadline <= self._now() and not ray.wait([call], timeout=0)[0]:
                del self._calls[call]
                self._end(slot, overdue=True)
                self._dismiss(slot)

    def _resize(self) -> None:
        target = min(self._wanted, self._needed)
        while (size := len(self._calls) + len(self._idle)) < target:
            if self._now() < self._start_after:
                break
            number = heapq.heappop(self._spare_numbers) if self._spare_numbers else size
            actor = self._actors.remote()
            self._calls[actor.start.remote(self._bundle, self._needs.cpus)] = _Slot(number, actor)
        # Workers with nothing left to do give back their cores and licence seats.
        most = self._needed if self._needs.workers == "all" else target
        while self.ready > most and self._idle:
            self._dismiss(self._idle.pop())
        if self.ready >= most and len(self._calls) + len(self._idle) > self.ready:
            for call, slot in list(self._calls.items()):
                if slot.node is None:
                    self._dismiss(self._calls.pop(call))

    def _dismiss(self, slot: _Slot) -> None:
        ray.kill(slot.actor)
        self.ready -= slot.node is not None
        heapq.heappush(self._spare_numbers, slot.number)

    def _look(self) -> None:
        """Follow the nodes as they come and go."""
        placement, now = self._placement, self._now()
        placement.look()
        self._looked_at, self._wanted = now, placement.wanted
        for slot in [slot for slot in self._idle if slot.node not in placement.nodes]:
            self._idle.remove(slot)
            self._dismiss(slot)
        self._resize()
        if not (placement.possible or self._ever_ready):
            if nodes_are_coming():
                self._unplaceable_since = now
            elif now - self._unplaceable_since > self._needs.wait_for_nodes:
                raise placement.refusal("raise `wait_for_nodes` if such a node is yet to join")
        capacity = min(placement.capacity, self._wanted)
        if capacity < min(self._wanted, self._needed) and capacity != self._told_capacity:
            text = f"The nodes have room for {capacity:g} of {self._wanted} workers."
            self._events.append(Notice(f"{text} More will start if nodes join."))
            self._told_capacity = capacity
        elif not self.ready and self._told_capacity is None and now > _SHORTAGE_SECONDS:
            text = "No worker is ready yet: set-up is slow, or other jobs hold the resources."
            if not self._ever_ready:
                self._events.append(Notice(text))
            self._told_capacity = capacity

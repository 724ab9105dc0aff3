"""The trials that were not feasible, grouped by why."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from distopt.core.text import without_numbers
from distopt.core.trials import Status

_BETWEEN_LIMITS = re.compile(r"(?<=\d); ")


@dataclass(frozen=True)
class Failure:
    status: str
    reason: str  # With "#" for numbers, where those differ.
    ids: list[int] = field(repr=False)

    @property
    def count(self) -> int:
        return len(self.ids)

    @property
    def example(self) -> int:
        return self.ids[0]


def failures(ids: Sequence[int], statuses: Sequence[tuple[Status, str]]) -> list[Failure]:
    """The commonest first. Messages that differ only in their numbers are one reason.

    A trial that breaks several constraints counts under each.
    """
    groups: dict[tuple[str, str], list[tuple[int, str]]] = defaultdict(list)
    for trial_id, (status, reason) in zip(ids, statuses, strict=True):
        if status == Status.VIOLATED:
            for broken in _BETWEEN_LIMITS.split(reason):
                groups[status.value, broken].append((trial_id, broken))
        elif status not in (Status.FEASIBLE, Status.APPROXIMATE):
            reason = reason or "no reason given"
            groups[status.value, without_numbers(reason)].append((trial_id, reason))
    found = []
    for (kind, masked), group in groups.items():
        members, reasons = zip(*group, strict=True)
        found.append(Failure(kind, reasons[0] if len(set(reasons)) == 1 else masked, [*members]))
    return sorted(found, key=lambda failure: -failure.count)

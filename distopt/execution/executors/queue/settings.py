"""What the option `queue` says."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from distopt.core.text import seconds_of
from distopt.errors import InputError, near_miss, whole_number

# PSI/J's names for the schedulers, and the variable in which each tells a job its id.
SCHEDULERS = {
    "slurm": "SLURM_JOB_ID",
    "pbs": "PBS_JOBID",
    "pbs_classic": "PBS_JOBID",
    "lsf": "LSB_JOBID",
    "cobalt": "COBALT_JOBID",
}
# With these options of sbatch, a job could not be followed.
_RESERVED = ("job-name", "array", "wait", "wrap", "clusters", "test-only", "quiet")


@dataclass(frozen=True)
class Queue:
    scheduler: str
    partition: str | None = None
    account: str | None = None
    nodes: int = 1
    time: float | None = None  # The limit of each job, in seconds.
    options: Mapping[str, str | float | bool] = field(default_factory=dict)  # The scheduler's own.
    poll: float = 10.0
    # How long a file written on a node may take to show here. NFS caches a folder for 60 s.
    file_delay: float = 60.0


def queue_of(value: object, what: str) -> Queue:
    if isinstance(value, Queue):
        return value
    if not isinstance(value, Mapping):
        raise InputError(
            f'{what} must be a table such as {{ scheduler = "slurm" }}, not {value!r}.'
        )
    known = [entry.name for entry in fields(Queue)]
    for key in value.keys() - set(known):
        hint = near_miss(key, known)
        raise InputError(f"{what} has no key {key!r}. {hint} The scheduler's own go in `options`.")
    given: dict[str, Any] = {key: item for key, item in value.items() if item is not None}
    if str(scheduler := given.get("scheduler")) not in SCHEDULERS:
        hint = near_miss(scheduler, SCHEDULERS)
        raise InputError(f"{what} needs a known `scheduler`, not {scheduler!r}. {hint}")
    try:
        return Queue(**{key: _checked(key, item) for key, item in given.items()})
    except InputError as error:
        raise InputError(f"{what} has a mistake: {error}") from None


def _checked(key: str, value: object) -> Any:
    if key == "nodes":
        return whole_number(value, "`nodes`", 1)
    if key == "options":
        return _options(value)
    if key in ("time", "poll", "file_delay"):
        if (seconds := seconds_of(value, f"`{key}`")) <= 0:
            raise InputError(f"`{key}` must be above 0 seconds, not {value!r}.")
        return seconds
    if not isinstance(value, str) or not re.fullmatch(r"[\w@+:,./-]+", value, re.ASCII):
        raise InputError(f"`{key}` must be a name, without spaces or quotes, not {value!r}.")
    return value


def _options(value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f'`options` must be a table such as {{ qos = "long" }}, not {value!r}.')
    for name, item in value.items():
        if not re.fullmatch(r"[A-Za-z][\w-]*", str(name)):
            raise InputError(f"An option is named without its dashes, like 'qos', not {name!r}.")
        if name in _RESERVED:
            raise InputError(f"With the option {name!r}, a job cannot be followed. Leave it out.")
        if not isinstance(item, str | int | float) or not str(item).isprintable():
            raise InputError(f"The option {name!r} takes one line of text, not {item!r}.")
    return {name: item for name, item in value.items() if item is not False}

"""The options of a run, declared once: for `optimize`, the study file and the command line.

This module imports nothing heavy, since every command loads it.
"""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from distopt.core.text import seconds_of
from distopt.errors import InputError, finite_number, whole_number
from distopt.execution.executors.queue.settings import Queue, queue_of

if TYPE_CHECKING:
    from distopt.methods.base import Method
    from distopt.stopping import StopRule

Check = Callable[[Any, str], Any]  # From a value and its name in messages, to the value to use.

MAX_WORKERS = MAX_BATCH = 100_000


@dataclass(frozen=True)
class Declaration:
    help: str
    check: Check = lambda value, what: value
    table: Literal["run", "simulator", None] = "run"  # Where a study file may set it.
    metavar: str | None = None  # Its value in the command's help. None if it has no flag.
    type: type = str  # As which the command reads it.
    key: str = ""  # Its name in the file and the command, if that is another.


def _option(default: Any, *declaration: Any, **keywords: Any) -> Any:
    return field(default=default, metadata={"": Declaration(*declaration, **keywords)})


def _count(least: int, most: int | None = None) -> Check:
    def check(value: object, what: str) -> int:
        count = whole_number(value, what, least)
        if most is not None and count > most:
            raise InputError(f"{what} must be at most {most}, not {count}.")
        return count

    return check


def _workers(value: object, what: str) -> int | str:
    if isinstance(value, str) and value != "all":
        raise InputError(f'{what} must be a whole number or "all", not {value!r}.')
    return "all" if value == "all" else _count(0, MAX_WORKERS)(value, what)


def _duration(value: object, what: str) -> float:
    if (seconds := seconds_of(value, what)) <= 0:
        raise InputError(f"{what} must be above 0 seconds, not {seconds}.")
    return seconds


def _wait(value: object, what: str) -> float:
    return _amount(seconds_of(value, what), what)


def _amount(value: object, what: str) -> float:
    if (amount := finite_number(value, what)) < 0:
        raise InputError(f"{what} must be 0 or more, not {value}.")
    return amount


def _units(value: object, what: str) -> float:
    """Ray hands out a share of one unit, or whole units."""
    if (amount := _amount(value, what)) > 1 and amount % 1:
        raise InputError(f"{what} must be whole if it is above 1, not {amount}.")
    return amount


def _bytes(value: object, what: str) -> int:
    from pydantic import ByteSize, TypeAdapter, ValidationError

    try:
        return int(TypeAdapter(ByteSize).validate_python(value))
    except ValidationError:
        raise InputError(f"{what} must be bytes, or like '4GB', not {value!r}.") from None


def _resources(value: object, what: str) -> dict[str, float]:
    if not isinstance(value, Mapping):
        raise InputError(f"{what} must be like {{'licence': 1}}, not {value!r}.")
    for name in {"CPU", "GPU", "memory"} & value.keys():
        raise InputError(f"{what} cannot hold {name}: ask with `cpus`, `gpus` or `memory`.")
    return {name: _units(amount, f"{what} {name!r}") for name, amount in value.items()}


def _path(value: object, what: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{what} must be a path, not {value!r}.")
    return Path(value).expanduser()


def _cache_name(value: object, what: str) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"\w[\w.-]{0,99}", value):
        raise InputError(
            f"{what} must be a name of up to 100 letters, digits, '.', '-' and '_', not {value!r}. "
            "To choose where it is kept, set DISTOPT_CACHE_DIR."
        )
    return value


def _function(value: object, what: str) -> object:
    if not callable(value):
        raise InputError(f"{what} takes functions, not {value!r}.")
    return value


def _stop_rules(value: object, what: str) -> list[object]:
    """Functions, or tables of the built-in rules by name."""
    from distopt.stopping import named

    rules: list[object] = []
    for given in value if isinstance(value, list | tuple) else [value]:
        if callable(given):
            rules.append(given)
        elif not isinstance(given, Mapping):
            raise InputError(
                f"{what} takes functions, or rules by name such as "
                f"{{ hypervolume_constant = 20 }}, not {given!r}."
            )
        for name, arguments in given.items() if isinstance(given, Mapping) else ():
            try:
                rules.append(named(name, arguments))
            except InputError as error:
                raise InputError(f"{what} has a mistake in `{name}`: {error}") from None
    return rules


def _clock(value: object, what: str) -> object:
    if value not in ("real", "virtual"):
        raise InputError(f"{what} must be 'real' or 'virtual', not {value!r}.")
    return value


@dataclass(kw_only=True)
class Options:
    budget: int = _option(
        MISSING,
        "Trials over the study's whole life. Imported results do not count.",
        _count(1),
        metavar="N",
        type=int,
    )
    workers: int | Literal["all"] = _option(
        1, "Simulations at once; 0 for none on Ray, 'all' to fill the nodes.", _workers, metavar="N"
    )
    batch: int | None = _option(
        None,
        "Run synchronous rounds of this size, which repeat exactly for a seed.",
        _count(1, MAX_BATCH),
        metavar="N",
        type=int,
    )
    method: "str | Method[Any]" = _option(
        "bayes", "bayes, adaptive, guided-ga, nsga2 or sobol.", metavar="M"
    )
    seed: int = _option(0, "The seed of every random choice.", _count(0), metavar="S", type=int)
    directory: str | os.PathLike[str] | None = _option(
        None, "Where the study is kept; by default under runs/.", _path, metavar="DIR", key="out"
    )
    initial: Any = _option(
        None,
        "Earlier results, or designs to run first. In Python and the study file also the size of "
        "the initial design, or a list of designs.",
        metavar="FILE",
        type=Path,
    )
    earlier: Any = _option(None, "Earlier results, where `initial` is taken.", table=None)
    timeout: float | str | None = _option(
        None, "Kill a simulation after this, as failed.", _duration, "simulator", metavar="TIME"
    )
    retries: int = _option(
        0, "Further attempts at a design that failed.", _count(0), metavar="N", type=int
    )
    time_limit: float | str | None = _option(
        None, "End this call within a time such as 90m or 12h.", _duration, metavar="TIME"
    )
    stop: "StopRule | Sequence[StopRule] | Mapping[str, Any] | None" = _option(
        None, "Stopping rules: functions of the history, or built-in ones by name.", _stop_rules
    )
    callback: Callable[[dict[str, Any]], object] | None = _option(
        None, "Called with each finished trial as a dict, once it is stored.", _function, None
    )
    progress: bool = _option(True, "Show progress on standard error.", table=None)
    address: str | None = _option(
        None,
        "A `ray start` cluster's HOST:PORT or 'auto'; 'slurm' for this job's nodes.",
        metavar="ADDR",
    )
    wait_for_nodes: float = _option(
        15, "Wait this long for a node that fits to join.", _wait, metavar="TIME"
    )
    queue: Mapping[str, Any] | Queue | None = _option(
        None, "Submit a job for each simulation: {'scheduler': 'slurm'}.", queue_of, "simulator"
    )
    cpus: float = _option(1, "The cores that each simulation holds.", _amount, "simulator")
    gpus: float = _option(0, "The GPUs that each simulation holds.", _units, "simulator")
    memory: int | str | None = _option(None, "The memory that each holds.", _bytes, "simulator")
    resources: Mapping[str, float] | None = _option(
        None, "The custom resources that each holds.", _resources, "simulator"
    )
    cache: str | None = _option(
        None, "Share results with the studies that give this name.", _cache_name, metavar="NAME"
    )
    version: str | None = _option(
        None,
        "Stands for all that the simulator depends on, in deciding if it has changed.",
        lambda value, what: str(value),
        "simulator",
    )
    carry_over: bool = _option(
        False,
        "Keep the results, which still hold although the simulator has changed.",
        table=None,
        metavar="",
        type=bool,
    )
    supersede: bool = _option(
        False,
        "Take the results off the front for good, since the simulator has changed.",
        table=None,
        metavar="",
        type=bool,
    )
    retry_failed: bool = _option(
        False, "Run the stored failed trials again.", table=None, metavar="", type=bool
    )
    sim_time: Any = _option(None, "Give each run a simulated duration.", metavar="SPEC")
    clock: Literal["real", "virtual"] = _option(
        "real", "'virtual' simulates the workers and the waiting, in this process.", _clock, None
    )

    def __post_init__(self) -> None:
        for entry in fields(self):
            if (value := getattr(self, entry.name)) is not entry.default:
                setattr(self, entry.name, checked(entry.name, value))
        if self.carry_over and self.supersede:
            raise InputError("Give `carry_over` or `supersede`, not both: do the results hold?")
        if self.clock == "virtual" and self.workers == "all":
            raise InputError("On the virtual clock, `workers` must be a number.")
        if self.address is not None and (self.workers == 0 or self.clock == "virtual"):
            raise InputError("`address` needs workers on Ray, not workers=0 or the virtual clock.")
        if self.queue is not None:
            self._suit(checked("queue", self.queue))

    def _suit(self, queue: Queue) -> None:
        if self.workers in (0, "all"):
            raise InputError(
                f"With a `queue`, `workers` is the number of jobs at once, not {self.workers!r}."
            )
        if self.address is not None or self.resources or self.clock == "virtual":
            raise InputError("A `queue` goes without `address`, `resources` and the virtual clock.")
        self.cpus = max(self.cpus, queue.nodes)


DECLARATIONS: dict[str, Declaration] = {entry.name: entry.metadata[""] for entry in fields(Options)}


def checked(name: str, value: object) -> Any:
    return DECLARATIONS[name].check(value, f"`{name}`")

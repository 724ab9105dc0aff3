"""Running one design outside any study, to see that the set-up works."""

import math
import shlex
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from distopt import region
from distopt.core.arrays import stream
from distopt.core.problem import Problem
from distopt.core.text import printable
from distopt.core.trials import Outcome, Record, Trial, Verdict, judge, with_formulas
from distopt.core.variables import Design
from distopt.errors import InputError
from distopt.execution.clock import Clock
from distopt.execution.executors.base import Finished, Notice
from distopt.execution.executors.evaluate import evaluate, start
from distopt.execution.executors.queue.executor import QueueExecutor
from distopt.execution.options import Options
from distopt.simulators.base import Job, Simulator
from distopt.simulators.program import diagnosis
from distopt.simulators.program.chain import Chain
from distopt.simulators.program.journal import Gone, Journal, log_name
from distopt.simulators.python.function import Function
from distopt.tables import read_results

_LINES_SHOWN = 60


def dry_run(
    problem: Problem, simulator: Any, options: Mapping[str, Any], settings: Sequence[str]
) -> dict[str, Any]:
    """All that there is to see of one run, as JSON data. `settings` are NAME=VALUE."""
    earlier = []
    if isinstance(source := options.get("initial"), Path):
        imported = read_results(source, problem)
        earlier = [f"{len(imported.results):,} rows of {source} can be imported.", *imported.notes]
    simulator = simulator if isinstance(simulator, Simulator) else Function(simulator)
    # A job's node sees the study's place, but not this node's temporary files.
    if place := options.get("queue") and Path(options["directory"]).absolute().parent:
        place.mkdir(parents=True, exist_ok=True)
    root = Path(tempfile.mkdtemp(prefix=".check-" if place else "distopt-check-", dir=place))
    try:
        simulator = simulator.prepare(problem, root)
        trial = Trial(0, _design(problem, simulator, settings))
        if isinstance(simulator, Chain):
            simulator.keep = "all"
        job = Job(trial, timeout=options.get("timeout"))
        if options.get("queue"):
            outcome, seconds = _submitted(simulator, problem, job, root, options)
        else:
            start(simulator, options.get("cpus", 1))
            outcome, seconds = evaluate(simulator, problem, job)
    finally:
        with suppress(OSError):
            root.rmdir()
    status, reason = str(outcome.verdict), outcome.reason
    records = [Record(trial, outcome)]
    if outcome.verdict == Verdict.OK:
        [(status, reason)] = judge(problem, records)
    [values] = with_formulas(problem, records)
    seen: dict[str, Any] = {
        "status": status if status not in (Verdict.DIED, Verdict.LOST) else "failed",
        "reason": reason,
        "seconds": seconds,
        "design": trial.x,
        "outputs": outcome.outputs,
        "formulas": {name: values[name] for name in problem.formulas},
        "earlier": earlier,
        "log": outcome.log,
        "directory": None,
        "command": None,
        "decks": {},
        "in_no_template": [],
        "mentions": {},
    }
    if isinstance(simulator, Chain) and (directory := next(root.glob("*/[0-9]*"), None)):
        _add_steps(seen, simulator, trial, directory)
    return seen


def _submitted(
    simulator: Simulator, problem: Problem, job: Job, root: Path, given: Mapping[str, Any]
) -> tuple[Outcome, float]:
    """The answer of a job in the queue, which is cancelled if this is interrupted."""
    options = Options(**{**given, "budget": 1, "workers": 1})
    options.cpus, options.gpus = simulator.configure(options.cpus, options.gpus, None)
    with closing(QueueExecutor(simulator, problem, root, options, Clock())) as executor:
        job = replace(job, handle=executor.new_handle(0), timeout=job.timeout or simulator.timeout)
        executor.keep([job.handle])
        executor.submit(job)
        print("Waiting for its job. With --here, it runs on this node.", file=sys.stderr)
        try:
            while True:
                for event in executor.wait(math.inf):
                    if isinstance(event, Finished):
                        return event.outcome, event.seconds
                    if isinstance(event, Notice):
                        print(printable(event.text), file=sys.stderr)
        finally:
            executor.keep(())


def _add_steps(seen: dict[str, Any], chain: Chain, trial: Trial, directory: Path) -> None:
    """What each step was given, what it said, and where it mentions the outputs."""
    commands, logs = [], []
    for case in chain.cases:
        words, files = case.deck.filled(case, trial)
        commands.append(shlex.join(words))
        logs.append(diagnosis.log_of(directory, partial(log_name, case.name)))
        templated = any(other.deck.templates for other in chain.cases)
        for name in case.deck.templates if templated else [case.parameters]:
            before, after = case.files.get(name), files[name]
            seen["decks"][name] = _excerpt(
                before.content if before else b"", after.content if after else b""
            )
    with suppress(Gone):
        journal = Journal.read(directory, trial)
        for case, entry in zip(chain.cases, journal.entries, strict=False):
            with journal.view(entry, case.reading.files) as view:
                for name, lines in case.mentions(view).items():
                    seen["mentions"][name] = seen["mentions"].get(name, []) + lines
    seen["directory"], seen["command"] = str(directory), "\n".join(commands)
    seen["log"] = seen["log"] or "\n".join(filter(None, logs))
    if chain.deck.used & trial.x.keys():
        seen["in_no_template"] = [name for name in trial.x if name not in chain.deck.used]


def _design(problem: Problem, simulator: Simulator, settings: Sequence[str]) -> Design:
    """A legal design near the middle of the box, with the user's own values put in.

    The middle itself has round values, which would hide a reader that cuts long numbers short.
    """
    space, rng = simulator.restrict(problem).space, stream(0, "check")
    start = 0.5 + rng.uniform(0.01, 0.04, (1, space.dimension)) * (space.levels == 0)
    near, legal = region.repair(space, start, rng)
    design = space.decode(near if legal[0] else region.sample(space, 200, rng))[0]
    for other in space.decode(region.sample(space, 200, rng)) if space.conditions else ():
        design = other | design  # The settings may make further variables active.
    design = simulator.as_read(space.canonical(design | space.typed(settings)))
    if objection := space.objections([design])[0]:
        raise InputError(f"The design {design!r} cannot be run: {objection}.")
    return design


def _excerpt(template: bytes, filled: bytes) -> str:
    """A short deck whole; of a long one, the lines that were filled in."""
    lines = filled.splitlines()
    if len(lines) > _LINES_SHOWN:
        unchanged = set(template.splitlines())
        lines = [b"%d: %s" % pair for pair in enumerate(lines, 1) if pair[1] not in unchanged]
        lines = [*lines[:_LINES_SHOWN], b"..."]
    return "\n".join(line[:300].decode(errors="replace") for line in lines)

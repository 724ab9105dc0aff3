"""Commands that steer a study, whether or not it is running."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from distopt.cli.designs import DesignFile, DesignValues, given_designs
from distopt.cli.output import Directory, workers_of
from distopt.core.text import counted, printable

if TYPE_CHECKING:
    from distopt.execution.control import Control


def set_options(
    directory: Directory,
    budget: Annotated[int | None, typer.Option(help="Trials in all.", metavar="N")] = None,
    workers: Annotated[str | None, typer.Option(help="A number, or 'all'.", metavar="N")] = None,
) -> None:
    """Change the budget or the number of workers, without losing a run."""
    control = _control(directory)
    _report(control, control.set(budget=budget, workers=workers_of(workers)), "Set.")


def add(
    directory: Directory,
    file: DesignFile = None,
    values: DesignValues = None,
    label: Annotated[
        str | None, typer.Option(help="Such as 'baseline', which may lie outside the bounds.")
    ] = None,
) -> None:
    """Run designs of your own next."""
    from distopt.study.requests import named
    from distopt.study.study import Study

    control = _control(directory)
    designs, labels = given_designs(file, values, control.problem)
    first = Study.read(control.directory).next_id
    done = control.add(designs, [own or label for own in labels])
    study = Study.read(control.directory)
    trials = [*(record.trial for record in study.records.values()), *study.pending.values()]
    ids = sorted(trial.id for trial in trials if trial.label and trial.id >= first)
    sentences = [f"Added {named(ids)}."] if ids else []
    if (known := len(designs) - len(ids)) > 0:
        sentences.append(f"Left out {counted(known, 'design')} that the study has already.")
    _report(control, done, " ".join(sentences))


def cancel(
    directory: Directory, ids: Annotated[list[int], typer.Argument(metavar="ID...")]
) -> None:
    """End runs for good. They count as failed."""
    control = _control(directory)
    _report(control, control.cancel(ids), "Cancelled.")


def stop(
    directory: Directory,
    now: Annotated[bool, typer.Option("--now", help="End the running simulations too.")] = False,
) -> None:
    """Start nothing more, and let the running simulations finish."""
    from distopt.execution import jobs

    control = _control(directory)
    if control.running:
        when = "now" if now else "once its running simulations have finished"
        _report(control, control.stop(now=now), f"The study stops {when}.")
    elif jobs.any_left(control.directory):
        control.stop(now=now)
        fate = "Its jobs are cancelled." if now else "Its jobs go on; --now cancels them."
        print(f"The study is not running. {fate}", file=sys.stderr)
    else:
        print("The study is not running.", file=sys.stderr)


def exclude(
    directory: Directory,
    trials: Annotated[
        list[str], typer.Argument(metavar="ID...", help="Or the name of an imported file.")
    ],
    undo: Annotated[bool, typer.Option("--undo", help="Restore them.")] = False,
) -> None:
    """Retract trials, or an import, from the front and the models. Nothing is deleted."""
    control = _control(directory)
    done = control.exclude([int(word) if word.isdecimal() else word for word in trials], undo=undo)
    _report(control, done, "Restored." if undo else "Excluded.")


def _control(directory: Path) -> "Control":
    from distopt.execution.control import Control

    return Control(directory)


def _report(control: "Control", done: bool, message: str) -> None:
    from distopt.study.study import Study

    if not (done or control.running) and Study.read(control.directory).by_hand:
        from distopt.laboratory.laboratory import take_requests

        take_requests(control.directory)
    elif not done and control.running:
        message = "The driver is busy, and will take up the request as soon as it can."
    elif not done:
        message = "The study is not running. The request waits for its next run."
    print(printable(message), file=sys.stderr)

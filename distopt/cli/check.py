"""The command that tries a study's set-up on one design."""

from typing import Annotated, Any

import typer

from distopt.cli.output import AsJson, output_to_stderr, print_json
from distopt.cli.target import TargetName, find_target
from distopt.core.text import duration, printable
from distopt.errors import DistoptError

_OUTPUTS_SHOWN = 40


def check(
    target: TargetName,
    values: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="In place of the value that is chosen."),
    ] = None,
    here: Annotated[bool, typer.Option("--here", help="Submit no job to a `queue`.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run one design, and show what the solver was given, said and gave back."""
    from distopt.studyfile.dry_run import dry_run

    with output_to_stderr():
        study = find_target(target)
        options = study.options | ({"queue": None} if here else {})
        try:
            seen = dry_run(study.problem, study.simulator, options, values or [])
        except KeyboardInterrupt:
            raise SystemExit("Interrupted.") from None
    if as_json:
        print_json(seen)
    else:
        print(printable("\n\n".join(_sections(seen))))
    if seen["status"] in ("failed", "broken"):
        message = seen["reason"].rstrip(".") + "."
        if seen["status"] == "failed":
            message += " If the design is to blame, try another with --set NAME=VALUE."
        raise DistoptError(message)


def _sections(seen: dict[str, Any]) -> list[str]:
    outputs = [f"{name} = {value!r}"[:200] for name, value in seen["outputs"].items()]
    if len(outputs) > _OUTPUTS_SHOWN:
        outputs[_OUTPUTS_SHOWN:] = [f"... and {len(outputs) - _OUTPUTS_SHOWN} more"]
    parts = {
        "Earlier results": "\n".join(seen["earlier"]),
        "Design": "\n".join(f"{name} = {value!r}" for name, value in seen["design"].items()),
        "Directory": seen["directory"],
        "Command": seen["command"],
        **{f"Filled in {name}": text for name, text in seen["decks"].items()},
        "In no template, and so only in the parameters file": ", ".join(seen["in_no_template"]),
        "Solver's output": seen["log"],
        **{
            f"Lines that mention {name}": "\n".join(lines)
            for name, lines in seen["mentions"].items()
        },
        "Outputs read": "\n".join(outputs),
        "Formulas": "\n".join(
            f"{name} has no value" if value is None else f"{name} = {value!r}"
            for name, value in seen["formulas"].items()
        ),
    }
    sections = [
        "\n".join([f"{title}:", *(f"  {line}".rstrip() for line in text.splitlines())])
        for title, text in parts.items()
        if text
    ]
    why = f" ({seen['reason']})" if seen["status"] in ("violated", "infeasible") else ""
    return [*sections, f"Status: {seen['status']}{why}, after {duration(seen['seconds'])}."]

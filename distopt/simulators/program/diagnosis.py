"""What the end of a solver's run says: a bad design, a killed process or a broken set-up."""

import contextlib
import re
import signal
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path

from distopt.core.trials import Outcome, Verdict
from distopt.simulators.program.readers import STDERR, STDOUT, Unreadable
from distopt.simulators.program.readers.files import around, mapped

TAIL_BYTES = 8000

# Sent by a person, a batch system or the kernel's memory killer, and not by the solver itself.
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
_COMPLAINT = re.compile(r"error|fatal|fail|abort|exception|diverg|cannot|unable", re.IGNORECASE)
# A line that opens with the word, but is not one such as "error norm = 1e-6".
_ERROR = re.compile(
    r"^[^\w\n]*(?:error|fatal)\b(?![\w ]{0,20}[=:]?\s*[-+]?\d[-+\d.eE]*\s*$)",
    re.IGNORECASE | re.MULTILINE,
)
# With these a solver gives up. It, or the script around it, may exit with 0 all the same.
_GAVE_UP = (
    b"*ERROR ",  # CalculiX
    b"*ERROR:",
    b"FOAM FATAL",
    b"Fortran runtime error",
    b"forrtl: severe",
    b"Program received signal",  # gfortran
    b"Segmentation fault",
    b"- Error Exit -",  # SU2
    b"simulation(s) aborted",  # ngspice
    b"MPI_ABORT was invoked",
    b"ERROR STOP",  # Fortran
    b" FATAL MESSAGE ",  # Nastran
    b"Abaqus/Analysis exited with error",
)
# A shell says this of a program that a signal ended, and goes on with the script.
_SIGNALLED = re.compile(
    r"(?m)^(.*: line \d+: +\d+ )?(?:Killed|Aborted|Floating point exception|Bus error"
    r"|Illegal instruction)(?(1).*|(?: \(core dumped\))?)$"
)
# These say only that something went wrong, which an earlier line names.
_AFTERMATH = re.compile("Error Exit|aborted|MPI_ABORT|Segmentation")
# Shells and the dynamic loader exit with 126 or 127 when they cannot start something.
_NOT_STARTED = re.compile(
    r"(?m)^.*(not found|No such file|Permission denied|shared librar|symbol).*"
)
_INTERPRETER_GAVE_UP = re.compile(
    r"((ModuleNotFound|Import|Syntax|Indentation|Tab)Error: |\S*python[\d.]*: (can't open|No mod)"
    r"|\S*sh: 0: [Cc]an|\S+: \d+: Syntax error).*"
)
_ABSENT = re.compile("No module|No such file|not found")
_LIST_IT = " If that is a file of yours, list it under `files`."
_NEVER_WORKS = re.compile(
    r"mpi\w+ (was unable to (find|launch)|has detected an attempt to run as root).*"
    r"|There are not enough slots available.*|srun: error: .* are mutually exclusive.*"
)
_WRITE_REFUSED = (
    b"No space left on device",
    b"Disk quota exceeded",
    b"File size limit exceeded",
    b": File too large",
    b"] File too large",
)


def tail(path: Path) -> str:
    try:
        with path.open("rb") as file:
            cut = file.seek(max(0, path.stat().st_size - TAIL_BYTES))
            end = file.read(TAIL_BYTES).decode(errors="replace").strip()
            return f"...{end}" if cut else end
    except OSError:
        return ""


def log_of(directory: Path, renamed: Callable[[str], str] = str) -> str:
    """The end of each of the solver's two streams."""
    ends = {renamed(name): tail(directory / renamed(name)) for name in (STDOUT, STDERR)}
    return "\n".join(f"--- {name} ---\n{end}" for name, end in ends.items() if end)


def of_exit(code: int, directory: Path) -> Outcome:
    """What a status other than 0 means."""
    errors = tail(directory / STDERR).replace(f"{directory}/", "")
    broken = _NOT_STARTED.search(errors) if code in (126, 127) else None
    broken = broken or _INTERPRETER_GAVE_UP.match(errors.rpartition("\n")[2])
    if broken := broken or _NEVER_WORKS.search(errors):
        cause = broken[0].strip()[:300].rstrip(".")
        advice = _LIST_IT if _ABSENT.search(cause) else ""
        return Outcome(Verdict.BROKEN, reason=f"The solver cannot run: {cause}.{advice}")
    # A shell reports its child's signal as 128 more.
    if (number := -code if code < 0 else code - 128) in (*_FROM_OUTSIDE, signal.SIGXFSZ):
        return Outcome(Verdict.DIED, reason=f"killed by {signal.Signals(number).name}")
    if code < 0:
        how, cause = f"crashed: {signal.strsignal(-code)}", _named_error(directory)
    else:
        how, cause = f"exit code {code}", _cause(errors, directory)
    return Outcome(Verdict.FAILED, reason=f"{how}: {cause}" if cause else how)


def refused_write(directory: Path) -> str:
    """The system's words for a write that found no room, if the solver passed them on."""
    mark, message = _first(directory, _WRITE_REFUSED)
    # The limit on watched files has the same error number as a full disk.
    return "" if "inotify" in message else mark.decode().lstrip(":] ")


def explained(error: Unreadable, directory: Path) -> str:
    """Why a solver that exited with 0 left no results."""
    if message := gave_up(directory):
        return message
    cause = _first_error(directory)
    return f"{error}, after: {cause}" if cause else str(error)


def gave_up(directory: Path) -> str:
    """The message with which a well-known solver gave up, if one did."""
    mark, message = _first(directory, _GAVE_UP)
    if not mark and (signalled := _SIGNALLED.search(tail(directory / STDERR))):
        return _first_error(directory) or _one_line(signalled[0])
    return (_AFTERMATH.search(mark.decode()) and _first_error(directory)) or message


def _named_error(directory: Path) -> str:
    """The message that names an error, if there is one. Later ones tend to be its effects."""
    return gave_up(directory) or _first_error(directory)


def _cause(errors: str, directory: Path) -> str:
    """The line that best explains an exit code. `errors` is the end of standard error."""
    said = _lines(errors)
    if "Traceback" in errors:
        return gave_up(directory) or _one_line(said[-1])
    complaints = list(filter(_COMPLAINT.search, _lines(tail(directory / STDOUT)) + said))
    return _named_error(directory) or _one_line("".join((complaints or said)[-1:]))


def _first(directory: Path, marks: tuple[bytes, ...]) -> tuple[bytes, str]:
    """The first of `marks` in the two streams, and the message that it is in."""
    for name in (STDERR, STDOUT):
        with contextlib.suppress(Unreadable), mapped(directory / name) as text:
            if found := [(at, mark) for mark in marks if (at := text.find(mark)) >= 0]:
                at, mark = min(found)
                rest = text[at : at + 1000].decode(errors="replace")
                return mark, _message(around(text, at)[0] + rest)
    return b"", ""


def _first_error(directory: Path) -> str:
    for name in (STDERR, STDOUT):
        if error := _ERROR.search(end := tail(directory / name)):
            return _message(end[end.rfind("\n", 0, error.end()) + 1 :])
    return ""


def _message(text: str) -> str:
    """The first line, and those that go on from it: after a colon, or indented further."""
    first, *others = text.splitlines()
    introduces = first.rstrip().endswith(":") or "FOAM FATAL" in first
    indent = first[: len(first) - len(first.lstrip())] + " "
    more = takewhile(lambda line: line.strip() and (introduces or line.startswith(indent)), others)
    return _one_line(" ".join([first, *[line for line in more if "---" not in line][:2]]))


def _one_line(text: str) -> str:
    return " ".join(text.split())[:300]


def _lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if any(map(str.isalpha, line))]

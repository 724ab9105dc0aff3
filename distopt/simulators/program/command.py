"""A solver's command line and the environment that it runs in."""

import math
import os
import re
import shlex
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from distopt.errors import InputError, SetupError
from distopt.simulators.program.snapshot import PathLike

_SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish"}
_SHELL_SYNTAX = re.compile(r"\|\|?|&&?|;|<|[12&]?>[>&]?\S*")
_SCRIPTS = {".py", ".sh", ".bash", ".csh", ".jl", ".m", ".r", ".pl", ".rb", ".tcl", ".js", ".jar"}
_MPI_LAUNCHER = re.compile(r"^[^#\n]*\b(mpirun|mpiexec|srun|orterun|aprun|jsrun)\b", re.MULTILINE)
_THREAD_SETTINGS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "JULIA_NUM_THREADS",
)
# Left to itself, each of several launchers on a node pins its ranks to the same first cores.
NO_PINNING = {
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "I_MPI_PIN": "off",
}


def words_of(command: str | Sequence[PathLike], delimiters: tuple[str, str]) -> list[str]:
    """The program and its arguments, from a list of them or from one line."""
    if isinstance(command, str):
        start, end = map(re.escape, delimiters)
        joined = re.sub(f"{start}.*?{end}", lambda m: m[0].replace(" ", "\0"), command)
        try:
            command = [word.replace("\0", " ") for word in shlex.split(joined)]
        except ValueError as error:
            raise InputError(f"The command {command!r} cannot be read: {error}.") from None
    usable = isinstance(command, Sequence) and all(
        isinstance(word, str | os.PathLike | int | float) for word in command
    )
    if not usable or not command or not command[0] or "\0" in "".join(map(str, command)):
        raise InputError(f"`command` must be a list like ['python3', 'solve.py'], not {command!r}.")
    words = list(map(str, command))
    for word in filter(_SHELL_SYNTAX.fullmatch, words):
        raise InputError(
            f"The command holds {word!r}, but no shell runs it. Output is kept in stdout.log, and "
            "`stdin` names a file to feed in. For more, put the steps in a script."
        )
    return [os.path.expanduser(word) if word[:2] == "~/" else word for word in words]  # noqa: PTH111


def shell_code(words: Sequence[str]) -> list[int]:
    """The positions of the arguments that a shell would run as code, as in `sh -c CODE`."""
    shells = [i for i, word in enumerate(words) if Path(word).name in _SHELLS]
    return [
        i + 1
        for i, word in enumerate(words[:-1])
        if shells and i > shells[0] and re.fullmatch(r"-[a-z]*c[a-z]*", word)
    ]


def programs_in(words: Sequence[str], base: Path) -> dict[int, Path]:
    """The scripts and programs that the command names by path, by their position in it."""
    found = {}
    for position, word in enumerate(words):
        path = base / word
        if os.path.isfile(path):  # noqa: PTH113  It forgives a name that is too long.
            runnable = path.suffix.lower() in _SCRIPTS or os.access(path, os.X_OK)
            if runnable if position else ("/" in word or not shutil.which(word)):
                found[position] = path
    return found


def uses_mpi(words: Sequence[str], files: Collection[bytes]) -> bool:
    """Whether the command, or a script among the `files` that it names, starts MPI ranks."""
    scripts = (file[: 2**20].decode(errors="replace") for file in files if b"\0" not in file)
    return any(map(_MPI_LAUNCHER.search, [" ".join(words), *scripts]))


def cores(cpus: float) -> int:
    return max(1, math.floor(cpus))


def environment(cpus: float, mpi: bool, extra: Mapping[str, str]) -> dict[str, str]:
    """This process's environment less Ray's settings and token, with threads to suit `cpus`."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    threads = dict.fromkeys(_THREAD_SETTINGS, "1" if mpi else str(cores(cpus)))
    return {**NO_PINNING, **inherited, **threads, "DISTOPT_CPUS": str(cores(cpus)), **extra}


def require_installed(program: str, environment: Mapping[str, str]) -> None:
    if shutil.which(program, path=environment.get("PATH")):
        return
    if Path(program).is_absolute() and Path(program).is_file():
        raise SetupError(f"{program} is not executable. Run: chmod +x {shlex.quote(program)}")
    split = "Give each argument as its own entry of `command`. " if " " in program else ""
    raise SetupError(
        f"The program {program!r} was not found on {os.uname().nodename}. {split}Install it, put "
        "it on the PATH or give its full path."
    )

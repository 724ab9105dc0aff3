"""The problems by group. The set-aside ones are loaded only when their group is asked for."""

from importlib import import_module

from distopt import problems

SIX = ("bnh", "srn", "osy", "cex", "fff", "cir")
MODULES = {"tuning": "suite_tuning", "crashes": "suite_crashes", "set-aside": "suite_set_aside"}
GROUPS = ("six", "panel", *MODULES)


def group(name):
    if name in MODULES:
        return import_module(f"bench.{MODULES[name]}").CASES
    return [problems.get(member) for member in (SIX if name == "six" else [name])]


def find(name):
    """The group of the problem with this name, and the problem."""
    for title in GROUPS:
        for benchmark in group(title):
            if benchmark.name == name:
                return title, benchmark
    raise SystemExit(f"There is no problem {name!r}. Name a problem or one of {GROUPS}.")


def select(names):
    """The problems that these names of problems and groups stand for."""
    return [b for name in names for b in (group(name) if name in GROUPS else [find(name)[1]])]

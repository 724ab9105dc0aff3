"""What the parts share."""

import tempfile
from contextlib import contextmanager

import distopt as do

SIX = ("bnh", "srn", "osy", "cex", "fff", "cir")


def optimize(name, **options):
    benchmark = do.problems.get(name)
    with tempfile.TemporaryDirectory(prefix="distopt-") as directory:
        return do.optimize(
            benchmark.problem, benchmark.simulate, directory=directory, progress=False, **options
        )


@contextmanager
def own_ray():
    """A pool's process never runs its exit handlers, so Ray is stopped here."""
    from distopt.actors.connection import connected, stop_embedded

    try:
        with connected(None):
            yield
    finally:
        stop_embedded()


def verdict(met):
    return "met" if met else "MISSED"

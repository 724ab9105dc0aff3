"""Formulas of outputs, against the same problems with the formulas hidden in the simulator."""

from dataclasses import replace

from benchmarks.knowledge import composites, savings
from benchmarks.optimizers import own


def computed(benchmark, race):
    return race(benchmark).run(own.run)


def black_box(benchmark, race):
    return computed(replace(benchmark, problem=benchmark.problem.replace(formulas=None)), race)


if __name__ == "__main__":
    args = savings.parser(__doc__, composites.JUDGED).parse_args()
    savings.report(
        args, composites.find, "formulas", {"black-box": black_box, "computed": computed}
    )

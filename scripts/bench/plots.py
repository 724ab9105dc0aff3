"""Median curves for the benchmarks page."""

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from bench import suite
from bench.figures import curves
from bench.measures import median_curve
from bench.report import PAGE
from bench.runs import PEERS

COLOURS = dict(
    zip(
        ("distopt", *PEERS),
        ("black", "#D55E00", "#0072B2", "#56B4E9", "#009E73", "#CC79A7"),
        strict=True,
    )
)


def _draw(axes, benchmark):
    for method, colour in COLOURS.items():
        if found := curves(benchmark.name, method):
            curve = median_curve(found.values())
            width = 2 if method == "distopt" else 1.2
            axes.plot(np.arange(1, len(curve) + 1), curve, color=colour, lw=width, label=method)
    axes.set(title=benchmark.name, xlim=(benchmark.initial_size, benchmark.budget), ylim=(0, 1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)


def write():
    for group in ("set-aside", "six"):
        benchmarks = suite.group(group)
        rows = -(-len(benchmarks) // 3)
        figure = Figure(figsize=(9, 0.6 + 2.3 * rows), layout="constrained")
        for place, benchmark in enumerate(benchmarks, 1):
            _draw(figure.add_subplot(rows, 3, place), benchmark)
        figure.legend(
            *figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=6
        )
        figure.supxlabel("evaluations")
        figure.supylabel("median share of the best hypervolume")
        file = PAGE.parent / "images" / f"benchmark-{group}.svg"
        file.parent.mkdir(exist_ok=True)
        with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "distopt"}):
            figure.savefig(file, metadata={"Date": None})

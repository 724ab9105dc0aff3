"""Small studies of every shape that a report has to show, run on the virtual clock."""

import math

import distopt as do

BRACKET = do.Problem(
    variables={
        "thickness": do.Real(0.5, 4.0),
        "height": do.Real(20, 80),
        "ribs": do.Integer(2, 12),
        "alloy": do.Choice(["2024", "7075", "Ti-6Al-4V"]),
    },
    objectives={"mass": "min", "stiffness": "max"},
    constraints={"stress": "<= 250"},
)
HOSTILE = [
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(2)>",
    '<a href="x">"it\'s"</a><br>',
    "=cmd()|'/C calc'!A0",
    "質量 Ж مرحبا",
    "%{x} $a$ &amp; {{7*7}}",
    "\x1b[31m<!--",
]


def bracket(x):
    density, modulus = {"2024": (2.78, 73), "7075": (2.81, 72), "Ti-6Al-4V": (4.43, 114)}[
        x["alloy"]
    ]
    t, h, ribs = x["thickness"], x["height"], x["ribs"]
    if h / t > 55:
        raise do.Infeasible(f"the web buckles at step {int(900 * t / h)}")
    if t * ribs > 38:
        raise RuntimeError(f"mesh has {int(7 * t * ribs)} inverted elements")
    return {
        "mass": density * t * (h + 6 * ribs) / 250,
        "stiffness": modulus
        * (t * h) ** 0.5
        * (1 - math.exp(-t * h / 70))
        * ribs
        / (ribs + 2)
        / 10,
        "stress": 21000 / (t * h * (1 + ribs / 12)),
    }


def sphere(objectives, variables):
    """DTLZ2, which fails in a corner."""
    names = [f"f{i + 1}" for i in range(objectives)]
    problem = do.Problem(
        {f"x{i + 1}": do.Real(0, 1) for i in range(variables)}, dict.fromkeys(names, "min")
    )

    def simulate(x):
        x = list(x.values())
        if x[0] + x[-1] > 1.6:
            return None
        radius, values = 1 + sum((v - 0.5) ** 2 for v in x[objectives - 1 :]), []
        for angle in x[: objectives - 1]:
            values.append(radius * math.sin(angle * math.pi / 2))
            radius *= math.cos(angle * math.pi / 2)
        return dict(zip(names, [*values, radius], strict=True))

    return problem, simulate


def hostile(objectives=3):
    """Every name, choice and message is text that something might take for code."""
    script, image, link, formula, foreign, template, escape = HOSTILE
    problem = do.Problem(
        {script: do.Real(0, 1), formula: do.Choice(HOSTILE)},
        dict.fromkeys([link, foreign, template][:objectives], "min"),
        {image: "<= 0.9"},
    )

    def simulate(x):
        a, index = x[script], HOSTILE.index(x[formula])
        if index < 2 and a > 0.3:
            raise RuntimeError(" ".join(HOSTILE))
        if a < 0.1:
            raise do.Infeasible(formula)
        return {
            link: a,
            foreign: 1 - a + index / 9,
            template: (a - index / 7) ** 2,
            image: a,
            escape: script,
        }

    return problem, simulate


def run(problem, simulate, budget, directory=None, method="sobol", **options):
    options = {"workers": 8, "sim_time": 60, "progress": False, "version": "1"} | options
    return do.optimize(
        problem,
        simulate,
        budget=budget,
        directory=directory,
        method=method,
        clock="virtual",
        **options,
    )

"""Problems whose objectives or constraints are formulas of the simulator's outputs.

`JUDGED` was fixed before any constant was tuned, which was done on `TUNING`. Every constraint is
"<= 0", and every simulator also gives the formulas' values, so that it serves the black box too.
"""

import runpy
import shutil
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np

import distopt as do
from distopt.problems.benchmark import Benchmark

PROPOSALS = 60  # evaluations after the initial design
EXAMPLES = Path(do.problems.__file__).parent / "examples"


def _numbered(prefix, values):
    return {f"{prefix}{i}": value for i, value in enumerate(values)}


def _largest(term, count):
    return f"max({', '.join(term.format(i) for i in range(count))})"


def _squares(name, targets):
    return " + ".join(f"({name}{i} - {float(t)!r}) ** 2" for i, t in enumerate(targets))


STAGE = """
r1{n} supply b{n} {high}
r2{n} b{n} 0 {low}
q{n} c{n} b{n} e{n} generic
rc{n} supply c{n} {collector}
re{n} e{n} p{n} 22
rp{n} p{n} 0 {emitter}
cp{n} p{n} 0 100u
"""
CORNER = """
set temp = {celsius}
alter vcc dc = {volts}
op
let power_{name} = -{volts} * i(vcc) * 1000
print power_{name}
ac dec 1 10k 10meg
let gain_{name} = vdb(c2)[0]
let high_{name} = vdb(c2)[3]
print gain_{name} high_{name}
"""


def amplifier():
    """Two of the example's stages in ngspice, cold and hot: 30 dB, flat to 10 MHz, at low power."""
    ranges = {"collector": (300, 5e3), "emitter": (100, 2e3), "high": (3e4, 1e5), "low": (1e4, 3e4)}
    variables = {f"{r}{n}": do.Real(*ends, log=True) for n in (1, 2) for r, ends in ranges.items()}
    corners = {"cold": (-20, 5.25), "hot": (85, 4.75)}
    errors = [f"abs({output}_{name} - 30)" for output in ("gain", "high") for name in corners]
    formulas = {"error": f"max({', '.join(errors)})", "power": "max(power_cold, power_hot)"}

    def simulate(x):
        deck = "amplifier\n.include transistor.lib\nvcc supply 0 dc 5\nvin source 0 dc 0 ac 1\n"
        deck += "rs source in 50\ncin in b1 10u\ncc c1 b2 10u\ncl c2 0 5p"
        for n in (1, 2):
            deck += STAGE.format(n=n, **{r: x[f"{r}{n}"] for r in ranges})
        runs = (CORNER.format(name=name, celsius=c, volts=v) for name, (c, v) in corners.items())
        with tempfile.TemporaryDirectory() as folder:
            shutil.copy(EXAMPLES / "amplifier" / "transistor.lib", folder)
            Path(folder, "deck.cir").write_text(f"{deck}.control{''.join(runs)}quit\n.endc\n.end\n")
            log = subprocess.check_output(["ngspice", "--batch", "deck.cir"], cwd=folder, text=True)
        pairs = (line.split(" = ") for line in log.splitlines() if line.count(" = ") == 1)
        return {name: float(value) for name, value in pairs if name.endswith(tuple(corners))}

    return do.Problem(variables, {"error": "min", "power": "min"}, formulas=formulas), simulate


def reactor():
    """The example's reactor: a short batch, with a given yield and peak temperature."""
    variables = {
        "jacket": do.Real(300, 360),
        "feed_time": do.Real(0.2, 6, log=True),
        "hold_time": do.Real(0, 4),
        "excess": do.Real(1.0, 1.6),
    }
    formulas = {
        "miss": "abs(product_yield - 0.85) / 0.01 + abs(peak_temperature - 345)",
        "hours": "feed_time + hold_time",
    }
    problem = do.Problem(variables, {"miss": "min", "hours": "min"}, formulas=formulas)
    return problem, runpy.run_path(str(EXAMPLES / "reactor" / "model.py"))["simulate"]


def truss():
    """The ten-bar truss under its two usual load cases: mass against the worst of 20 stresses."""
    nodes = 360.0 * np.array([[2, 1], [2, 0], [1, 1], [1, 0], [0, 1], [0, 0]])
    bars = [(4, 2), (2, 0), (5, 3), (3, 1), (2, 3), (0, 1), (4, 3), (5, 2), (2, 1), (3, 0)]
    lengths, cosines = np.empty(10), np.zeros((10, 6, 2))
    for i, (a, b) in enumerate(bars):
        lengths[i] = np.linalg.norm(along := nodes[b] - nodes[a])
        cosines[i, b], cosines[i, a] = along / lengths[i], -along / lengths[i]
    cosines, loads = cosines[:, :4].reshape(10, 8), np.zeros((8, 2))
    loads[1::2] = [[0, 50], [-100, -150], [0, 50], [-100, -150]]
    formulas = {
        "mass": " + ".join(f"{0.1 * length:.4f} * a{i}" for i, length in enumerate(lengths)),
        "stress": _largest("abs(s{})", 20),
    }

    def simulate(x):
        stiffness = cosines.T * (np.array(list(x.values())) / lengths) @ cosines
        stresses = cosines @ np.linalg.solve(stiffness, loads) / lengths[:, None]
        return _numbered("s", stresses.ravel().tolist())

    variables = _numbered("a", [do.Real(1, 20)] * 10)
    return do.Problem(variables, {"mass": "min", "stress": "min"}, formulas=formulas), simulate


def pollutant():
    """Two spills in a channel, fitted to 12 readings (Bliznyuk et al., 2008)."""
    place, time = np.meshgrid([0, 1, 2.5], [15, 30, 45, 60])

    def simulate(x):
        def spill(at, since):
            spread = 4 * x["diffusion"] * np.maximum(time - since, 1e-9)
            level = x["mass"] / np.sqrt(np.pi * spread) * np.exp(-((place - at) ** 2) / spread)
            return level * (time > since)

        return _numbered("c", (spill(0, 0) + spill(x["place"], x["time"])).ravel().tolist())

    ranges = {"mass": (7, 13), "diffusion": (0.02, 0.12), "place": (0.01, 3), "time": (30.01, 30.3)}
    readings = simulate({"mass": 10, "diffusion": 0.07, "place": 1.505, "time": 30.1525})
    variables = {name: do.Real(*ends) for name, ends in ranges.items()}
    formulas = {"misfit": _squares("c", readings.values())}
    return do.Problem(variables, {"misfit": "min"}, formulas=formulas), simulate


def worst_of_pymoo(name, *, as_objective):
    """A problem's first objective, and the worst of its constraints."""
    from pymoo.problems import get_problem

    source = get_problem(name)

    def simulate(x):
        f, g = source.evaluate(np.array(list(x.values())))
        return {"f": float(f[0]), **_numbered("g", g.tolist())}

    problem = do.Problem(
        _numbered("x", map(do.Real, source.xl.tolist(), source.xu.tolist())),
        {"f": "min", "worst": "min"} if as_objective else {"f": "min"},
        {} if as_objective else {"worst": "<= 0"},
        formulas={"worst": _largest("g{}", source.n_ieq_constr)},
    )
    return problem, simulate


def random_fields(dimension, objectives, formulas, constraints=()):
    """Smooth random outputs `f0`, `f1` and so on, of about unit size."""
    rng = np.random.default_rng([dimension, len(str(formulas))])
    waves = rng.normal(size=(8, 24, dimension)) * 2.5 / np.sqrt(dimension)
    phases, centres = rng.uniform(0, 2 * np.pi, (8, 24)), rng.random((8, dimension))

    def simulate(x):
        u = np.array(list(x.values()))
        bowls = 6 * ((u - centres) ** 2).mean(axis=1) - 1
        return _numbered("f", (np.cos(waves @ u + phases).sum(axis=1) / 4 + bowls).tolist())

    variables = _numbered("x", [do.Real(0, 1)] * dimension)
    limits = dict.fromkeys(constraints, "<= 0")
    problem = do.Problem(variables, dict.fromkeys(objectives, "min"), limits, formulas=formulas)
    return problem, simulate


JUDGED = {
    "amplifier": amplifier,
    "reactor": reactor,
    "truss": truss,
    "pollutant": pollutant,
    "car-side": partial(worst_of_pymoo, "carside", as_objective=True),
    "g7": partial(worst_of_pymoo, "g7", as_objective=False),
}
TUNING = {
    "target": partial(random_fields, 8, ["f0", "a"], {"a": "abs(f1 - 0.5)"}),
    "minimax": partial(random_fields, 8, ["a"], {"a": _largest("f{}", 4)}),
    "band": partial(random_fields, 6, ["f0"], {"a": "abs(f1 - 0.3) - 0.03"}, ["a"]),
    "fit": partial(random_fields, 6, ["a"], {"a": _squares("f", [0.2] * 6)}),
    "cost": partial(
        random_fields, 7, ["a", "b"], {"a": "x0 + x1 * x2 + x3", "b": "max(f0, f1, f2)"}
    ),
    "limits": partial(random_fields, 7, ["f0", "f1"], {"a": "max(f2, f3, f4) - 0.3"}, ["a"]),
}


@cache
def find(name):
    problem, solve = (JUDGED | TUNING)[name]()

    def simulate(x):
        try:
            outputs = solve(x)
        except do.Infeasible:
            return None
        return outputs | problem.derived.values([x], [outputs])[0]

    initial = max(10, len(problem.variables) + 1)
    return Benchmark(name, "", problem, simulate, np.nan, initial + PROPOSALS, initial)

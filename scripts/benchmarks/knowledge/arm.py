"""A steel arm in CalculiX, in plane stress: the lightest outline for a given stress and sag."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

import distopt as do

LENGTH, THICKNESS, LOAD = 400.0, 10.0, 3000.0  # mm, mm, N
STATIONS = 8
PROBLEM = do.Problem(
    variables={f"height{i}": do.Real(15, 90) for i in range(STATIONS)},
    objectives={"mass": "min"},
    constraints={"stress": "<= 180", "sag": "<= 2.2"},
)


def _deck(heights, along, across):
    def node(i, j):
        return 1 + i * (across + 1) + j

    x = np.linspace(0, LENGTH, along + 1)
    outline = np.interp(x, np.linspace(0, LENGTH, STATIONS), heights)
    lines = ["*NODE"]
    for i, j in np.ndindex(along + 1, across + 1):
        lines.append(f"{node(i, j)}, {x[i]:.6f}, {outline[i] * (j / across - 0.5):.6f}")
    lines.append("*ELEMENT, TYPE=CPS4, ELSET=ARM")
    for number, (i, j) in enumerate(np.ndindex(along, across), 1):
        corners = node(i, j), node(i + 1, j), node(i + 1, j + 1), node(i, j + 1)
        lines.append(", ".join(map(str, (number, *corners))))
    for name, i in (("ROOT", 0), ("TIP", along)):
        lines += [f"*NSET, NSET={name}", *(f"{node(i, j)}," for j in range(across + 1))]
    lines += [
        *("*MATERIAL, NAME=STEEL", "*ELASTIC", "210000., 0.3"),
        *("*SOLID SECTION, ELSET=ARM, MATERIAL=STEEL", str(THICKNESS)),
        *("*BOUNDARY", "ROOT, 1, 1", f"{node(0, across // 2)}, 2, 2"),
        *("*STEP", "*STATIC", "*CLOAD", f"TIP, 2, {-LOAD / (across + 1):.6f}"),
        *("*NODE PRINT, NSET=TIP", "U", "*EL PRINT, ELSET=ARM", "S", "*END STEP", ""),
    ]
    return "\n".join(lines)


def simulate(x, along, across):
    """With that many elements along and across the arm."""
    heights = [x[name] for name in PROBLEM.variables]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "arm.inp").write_text(_deck(heights, along, across))
        subprocess.run(["ccx", "arm"], cwd=folder, check=True, capture_output=True)
        rows = [line.split() for line in Path(folder, "arm.dat").read_text().splitlines()]
    numbers = [row for row in rows if row and row[0].isdigit()]
    return {
        "mass": 7.85e-6 * THICKNESS * np.trapezoid(heights, dx=LENGTH / (STATIONS - 1)),
        "stress": max(abs(float(row[2])) for row in numbers if len(row) == 8),
        "sag": -np.mean([float(row[2]) for row in numbers if len(row) == 4]),
    }

"""A stand-in for your solver: it reads a deck, prints a little, and writes results.json."""

import json
import sys
from pathlib import Path

# Young's modulus in MPa, and density in kg/mm^3.
ALLOYS = {"2024": (73_100, 2.78e-6), "7075": (71_700, 2.81e-6)}

lines = Path(sys.argv[1]).read_text().splitlines()
deck = dict(line.split() for line in lines if line.strip() and not line.startswith("*"))
modulus, density = ALLOYS[deck.pop("ALLOY")]
length, load, height, width, wall = (
    float(deck[card]) for card in ("LENGTH", "LOAD", "HEIGHT", "WIDTH", "WALL")
)

inner_width, inner_height = width - 2 * wall, height - 2 * wall
area = width * height - inner_width * inner_height
inertia = (width * height**3 - inner_width * inner_height**3) / 12
stress = load * length * height / (2 * inertia)
print(f"area {area:.1f} mm^2, second moment {inertia:.0f} mm^4")

# The flange in compression is a long plate, supported along both edges.
if stress > 3.6 * modulus * (wall / width) ** 2:
    sys.exit("WALL BUCKLES")

results = {
    "mass": density * area * length,
    "stiffness": 3 * modulus * inertia / length**3,
    "stress": stress,
}
Path("results.json").write_text(json.dumps(results))

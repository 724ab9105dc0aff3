"""Engineering problems whose sizes come from catalogues. Each has a cost and some limits.

`JUDGED` was fixed before anything was tuned, and nothing was tuned on it.
"""

import math

import numpy as np

from distopt import Choice, Integer, Real

ANGLES = [  # in square inches
    *(1.62, 1.8, 1.99, 2.13, 2.38, 2.62, 2.63, 2.88, 2.93, 3.09, 3.13, 3.38, 3.47, 3.55, 3.63),
    *(3.84, 3.87, 3.88, 4.18, 4.22, 4.49, 4.59, 4.8, 4.97, 5.12, 5.74, 7.22, 7.97, 11.5, 13.5),
    *(13.9, 14.2, 15.5, 16.0, 16.9, 18.8, 19.9, 22.0, 22.9, 26.5, 30.0, 33.5),
]
WIRES = [  # in inches
    *(0.063, 0.072, 0.08, 0.092, 0.105, 0.12, 0.135, 0.148, 0.162, 0.177, 0.192, 0.207, 0.225),
    *(0.244, 0.263, 0.283, 0.307, 0.331, 0.362, 0.394, 0.4375, 0.5),
]
PLATES = [0.25, 0.3125, 0.375, 0.4375, 0.5, 0.625, 0.75, 0.875, 1, 1.125, 1.25, 1.5, 1.75, 2, 2.5]
REBARS = [6.0, 6.16, 6.32, 6.6, 7.0, 7.11, 7.2, 7.8, 7.9, 8.0, 8.4]
PIPE_PRICES = dict(  # by the diameter in inches
    zip(
        [1, 2, 3, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24],
        [2, 5, 8, 11, 16, 23, 32, 50, 60, 90, 130, 170, 300, 550],
        strict=True,
    )
)


def _truss(areas, nodes, bars, loads):
    """Stresses and deflections of a plane aluminium truss, whose last two nodes are pinned."""
    nodes, strains = np.array(nodes, dtype=float), np.zeros((len(bars), len(nodes), 2))
    lengths = np.array([math.dist(nodes[a], nodes[b]) for a, b in bars])
    for strain, (a, b), length in zip(strains, bars, lengths, strict=True):
        strain[[a, b]] = np.outer([-1, 1], nodes[b] - nodes[a]) / length**2
    strains, volumes = strains[:, :-2].reshape(len(bars), -1), lengths * areas
    moves = np.linalg.solve(1e4 * strains.T * volumes @ strains, loads)
    return 0.1 * volumes.sum(), abs(1e4 * strains @ moves).max(), abs(moves).max()


def ten_bars(*areas):
    """Rajeev and Krishnamoorthy (1992)."""
    nodes = [(720, 360), (720, 0), (360, 360), (360, 0), (0, 360), (0, 0)]
    bars = [(4, 2), (2, 0), (5, 3), (3, 1), (2, 3), (0, 1), (4, 3), (5, 2), (2, 1), (3, 0)]
    mass, stress, sag = _truss(areas, nodes, bars, [0, 0, 0, -100, 0, 0, 0, -100])
    return mass, stress / 25, sag / 2


def six_bars(*areas):
    nodes = [(600, 0), (300, 250), (300, 0), (0, 300), (0, 0)]
    bars = [(3, 1), (1, 0), (4, 2), (2, 0), (1, 2), (3, 2)]
    mass, stress, sag = _truss(areas, nodes, bars, [0, -30, 0, 0, 0, -40])
    return mass, stress / 25, sag / 2


def pipes(*inches):
    """The two-loop water network of Alperovits and Shamir (1977), by Hazen and Williams."""
    flow = np.array([1120, 370, 650, 0, 530, 200, 270, 0]) / 3600
    loops = np.array([[0, 1, -1, -1, 0, 0, 1, 0], [0, 0, 0, -1, 1, 1, 0, 1]])
    resistance = 10.67 * 1000 / (130**1.852 * (0.0254 * np.array(inches)) ** 4.87)
    for _ in range(60):
        slope = resistance * (abs(flow) + 1e-9) ** 0.852
        flow = (
            flow - np.linalg.solve(1.852 * loops * slope @ loops.T, loops @ (slope * flow)) @ loops
        )
    loss = slope * flow
    paths = [[0], [0, 1], [0, 2], [0, 1, 6], [0, 2, 4], [0, 2, 4, 5]]
    allowed = 210 - 30 - np.array([150, 160, 155, 150, 165, 160])
    worst = max(loss[path].sum() / most for path, most in zip(paths, allowed, strict=True))
    return sum(PIPE_PRICES[size] for size in inches), worst


def spring(wire, coil, turns):
    """The volume of a compression spring (Sandgren, 1990)."""
    index = max(coil / wire, 1.1)
    stress = 8000 * ((4 * index - 1) / (4 * index - 4) + 0.615 / index) * coil / (math.pi * wire**3)
    stiffness = 11.5e6 * wire**4 / (8 * turns * coil**3)
    length = 1000 / stiffness + 1.05 * (turns + 2) * wire
    volume = math.pi**2 * coil * wire**2 * (turns + 2) / 4
    return volume, stress / 189e3, length / 14, 1.25 * stiffness / 700


def vessel(shell, head, radius):
    """A pressure vessel (Sandgren, 1990), as long as its volume needs."""
    length = (1_296_000 - 4 / 3 * math.pi * radius**3) / (math.pi * radius**2)
    cost = 0.6224 * shell * radius * length + 1.7781 * head * radius**2
    cost += (3.1661 * length + 19.84 * radius) * shell**2
    return cost, 0.0193 * radius / shell, 0.00954 * radius / head


def cantilever(*sizes):
    """A beam of five segments (Thanedar and Vanderplaats, 1995): widths, and then heights."""
    width, height = np.reshape(sizes, (2, 5))
    stress = 6 * 50e3 * np.arange(500, 0, -100) / (width * height**2)
    sag = 50e3 * 100**3 / (3 * 2e7) * ([61, 37, 19, 7, 1] @ (12 / (width * height**3)))
    return 100 * width @ height, stress.max() / 14e3, sag / 2.7, (height / width).max() / 20


def concrete(steel, depth, width):
    """A reinforced concrete beam (Amir and Hasegawa, 1989)."""
    strength = (180 + 7.375 * steel**2 / width) / (steel * depth)
    return 29.4 * steel + 0.6 * depth * width, depth / width / 4, strength


def bracket(weld, seam, height, width):
    """A welded beam (Ragsdell and Phillips, 1976)."""
    arm = math.hypot(seam, weld + height) / 2
    direct = 6000 / (2**0.5 * weld * seam)
    polar = 2**1.5 * weld * seam * (seam**2 / 12 + (weld + height) ** 2 / 4)
    twist = 6000 * (14 + seam / 2) * arm / polar
    shear = (direct**2 + twist**2 + direct * twist * seam / arm) ** 0.5
    cost = 1.10471 * weld**2 * seam + 0.04811 * height * width * (14 + seam)
    return cost, shear / 13600, max(504e3 / (width * height**2) / 30e3, weld / width)


# A model gives the cost, and then ratios that must be at most 1.
JUDGED = {
    "ten-bars": (ten_bars, [Choice(ANGLES)] * 10),
    "pipes": (pipes, [Choice(list(PIPE_PRICES))] * 8),
    "spring": (spring, [Choice(WIRES), Real(0.6, 3), Integer(1, 40)]),
    "vessel": (vessel, [Choice(PLATES), Choice(PLATES), Real(40, 65)]),
    "cantilever": (
        cantilever,
        [Choice([1.6, 2, 2.4, 2.6, 2.8, 3.1, 3.5, 4, 5])] * 5
        + [Choice([30, 32, 35, 38, 40, 45, 50, 55, 60, 65])] * 5,
    ),
    "concrete": (concrete, [Choice(REBARS), Integer(28, 40), Real(5, 10)]),
}
TUNING = {
    "six-bars": (six_bars, [Choice([round(0.8 * 1.14**k, 2) for k in range(27)])] * 6),
    "bracket": (
        bracket,
        [
            Choice([0.125, 0.1875, 0.25, 0.375, 0.5, 0.75]),
            Real(1, 10),
            Choice([3, 4, 5, 6, 8, 10]),
            Choice([0.125, 0.1875, 0.25, 0.3125, 0.375, 0.5, 0.75, 1]),
        ],
    ),
}

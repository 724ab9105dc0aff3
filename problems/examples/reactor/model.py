"""A cooled semi-batch reactor. B is fed to A to make P; more B turns P into an impurity, Q.

Both reactions give off heat. Fed too fast, or so cold that B builds up before it reacts, the
mixture runs away and boils, and the batch has no result. The figures are plausible, not measured.
"""

import math

from scipy.integrate import solve_ivp

import distopt as do

CHARGE = 4.0  # kmol of A, in 1 m^3
FEED_VOLUME = 0.5  # m^3
FEED_TEMPERATURE = 300.0  # K
HEAT_CAPACITY = 2000.0  # kJ / (m^3 K)
COOLING = 9000.0  # kJ / (h K)
BOILING_POINT = 385.0  # K
# For each reaction: the rate constant at 330 K in m^3 / (kmol h), its activation temperature in
# K, and the heat given off in kJ / kmol.
MAIN = (1.2, 8000.0, 110_000.0)
SIDE = (0.012, 11_000.0, 90_000.0)


def rate_constant(reaction: tuple[float, float, float], temperature: float) -> float:
    return reaction[0] * math.exp(reaction[1] * (1 / 330 - 1 / temperature))


def balances(time: float, state: list[float], x: dict[str, float], flow: float) -> list[float]:
    """The rates of change of the amounts of A, B and P, the volume and the temperature."""
    a, b, p, volume, temperature = state
    main = rate_constant(MAIN, temperature) * a * b / volume
    side = rate_constant(SIDE, temperature) * p * b / volume
    heat = (
        MAIN[2] * main
        + SIDE[2] * side
        - COOLING * (temperature - x["jacket"])
        - HEAT_CAPACITY * flow * (temperature - FEED_TEMPERATURE)
    )
    fed = flow / FEED_VOLUME * x["excess"] * CHARGE
    return [-main, fed - main - side, main - side, flow, heat / (HEAT_CAPACITY * volume)]


def boils(time: float, state: list[float], x: dict[str, float], flow: float) -> float:
    return state[4] - BOILING_POINT


boils.terminal = True  # type: ignore[attr-defined]


def simulate(x: dict[str, float]) -> dict[str, float]:
    state = [CHARGE, 0.0, 0.0, 1.0, x["jacket"]]
    peak = x["jacket"]
    for hours, flow in ((x["feed_time"], FEED_VOLUME / x["feed_time"]), (x["hold_time"], 0.0)):
        stage = solve_ivp(
            balances, (0, hours), state, "LSODA", events=boils, args=(x, flow), rtol=1e-7, atol=1e-9
        )
        if stage.status == 1:
            raise do.Infeasible("thermal runaway")
        if not stage.success:
            raise do.Infeasible(stage.message)
        state, peak = stage.y[:, -1], max(peak, stage.y[4].max())
    return {
        "product_yield": state[2] / CHARGE,
        "batch_time": x["feed_time"] + x["hold_time"],
        "impurity": (CHARGE - state[0] - state[2]) / CHARGE,
        "peak_temperature": peak,
    }

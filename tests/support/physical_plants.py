"""Plants written from first principles, which no model family holds exactly. They are simulated without the engine.

Each function draws a plant's parameters and returns its rates, its measurement, a guess of its steady state and its
transport delay in seconds. The rates take the states and the valve's position, from 0 to 1.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm
from scipy.optimize import approx_fprime, fsolve

from tests.support.random_plants import DISTURBANCES, Log, draw_load, draw_train, spoiled

SUBSTEPS = 3


def _around(rng, *values):
    return [value * np.exp(rng.uniform(-0.4, 0.4)) for value in values]


def _root(value):
    return np.sqrt(np.maximum(value, 1e-9))


def _upstream(inlet, cells):
    return np.concatenate([[inlet], cells[:-1]])


def steam_exchanger(rng):
    """Condensing steam heats a wall, and the wall a stream in six cells. The valve is of equal percentage."""
    stay, film, wall, delay = _around(rng, 5.0, 0.03, 40.0, 8.0)

    def rates(x, valve):
        heat = film * (x[6] - x[:6])
        return np.append(
            (_upstream(20, x[:6]) - x[:6]) / stay + heat, (45 * 20 ** (valve - 0.5) - 4 * heat.sum()) / wall
        )

    return rates, lambda x: x[5], np.full(7, 60.0), delay


def counterflow_cooler(rng):
    hot, cold, film, delay = _around(rng, 8.0, 6.0, 0.06, 5.0)

    def rates(x, valve):
        heat, water = film * (x[:5] - x[5:]), x[5:][::-1]
        coolant = ((_upstream(15, water) - water) * 2 * valve / cold)[::-1]
        return np.append((_upstream(90, x[:5]) - x[:5]) / hot - heat, coolant + heat)

    return rates, lambda x: x[4], np.full(10, 50.0), delay


def heated_bar(rng):
    """Conduction along ten cells, measured at the third or the fourth."""
    diffusion, loss = _around(rng, 0.08, 0.002)
    sensor = rng.integers(2, 4)

    def rates(x, valve):
        flux = -np.diff(x) * diffusion
        return np.append(1.5 * valve, flux) - np.append(flux, 0) - loss * (x - 20)

    return rates, lambda x: x[sensor], np.full(10, 60.0), 0.0


def kiln(rng):
    """An element radiates to the charge, which loses heat through a thick lining."""
    element, charge, lining, delay = _around(rng, 150.0, 2500.0, 12000.0, 30.0)

    def rates(x, valve):
        radiated, lost = 1.2e-9 * (x[0] ** 4 - x[1] ** 4), 2.0 * (x[1] - x[2])
        return np.array(
            [(900 * valve - radiated) / (3 * element), (radiated - lost) / charge, (lost - x[2] + 300) / lining]
        )

    return rates, lambda x: x[1] - 273, np.array([1050.0, 970, 750]), delay


def cooled_reactor(rng):
    stay, jacket, heat, delay = _around(rng, 80.0, 25.0, 25.0, 5.0)

    def rates(x, valve):
        reaction, passed = x[0] * np.exp(4500 * (1 / 320 - 1 / x[1])) / stay, (x[1] - x[2]) * 2.5 / stay
        cooling = (2 * valve * (285 - x[2]) + x[1] - x[2]) / jacket
        return np.array([(1 - x[0]) / stay - reaction, (335 - x[1]) / stay + heat * reaction - passed, cooling])

    return rates, lambda x: x[1], np.array([0.5, 317, 300]), delay


def neutraliser(rng):
    """A buffered stream and a base, through a mixer and a tank."""
    tank, mixer, buffer, delay = _around(rng, 90.0, 8.0, 0.25, 10.0)

    def rates(x, valve):
        return np.array([(2 * valve - 0.9 - x[0]) / mixer, (x[0] - x[1]) / tank])

    return rates, lambda x: 7 + np.arcsinh(x[1] / buffer), np.zeros(2), delay


def two_tanks(rng):
    upper, lower, delay = _around(rng, 2.0, 3.0, 3.0)

    def rates(x, valve):
        passed = 0.1 * _root(x[0])
        return np.array([(0.2 * valve - passed) / upper, (passed - 0.1 * _root(x[1])) / lower])

    return rates, lambda x: 40 * x[1], np.ones(2), delay


def conical_tank(rng):
    area, delay = _around(rng, 6.0, 12.0)
    return lambda x, valve: (0.2 * valve - 0.1 * _root(x)) / (area * x**2), lambda x: 50 * x[0], np.ones(1), delay


def gas_vessel(rng):
    """A header and a vessel between a supply valve and a fixed outlet."""
    header, vessel, delay = _around(rng, 3.0, 25.0, 1.5)

    def rates(x, valve):
        inflow, passed = valve * _root(100 - x[0] ** 2) / 4, _root(x[0] ** 2 - x[1] ** 2) / 3
        return np.array([(inflow - passed) / header * 2, (passed - x[1] / 5) / vessel * 2])

    return rates, lambda x: x[1], np.array([6.0, 5.0]), delay


def flow_line(rng):
    inertia, line, delay = _around(rng, 3.0, 1.0, 1.0)

    def rates(x, valve):
        return (1 + line - x**2 * (line + 30 ** (1 - 2 * valve))) / (2 * inertia)

    return rates, lambda x: 60 * x[0], np.ones(1), delay


def fan_drive(rng):
    armature, inertia, delay = _around(rng, 0.03, 0.8, 0.02)

    def rates(x, valve):
        return np.array([(4 * valve - x[1] - x[0]) / armature, (x[0] - 0.1 - 0.9 * x[1] ** 2) / inertia])

    return rates, lambda x: 1500 * x[1], np.ones(2), delay


def surge_level(rng):
    """A wide drum with a pumped outlet, which all but integrates."""
    area, pipe, delay = _around(rng, 30.0, 10.0, 6.0)

    def rates(x, valve):
        return np.array([(2 * valve * _root(1 + (x[1] - 1) * 0.4) - x[0]) / pipe, (1 - x[0]) / area])

    return rates, lambda x: 50 * x[1], np.ones(2), delay


def binary_column(rng):
    """Eight stages with constant relative volatility. The valve sets the reflux, and a tray's temperature is read."""
    holdup, drum, delay = _around(rng, 20.0, 60.0, 10.0)
    holdups, boilup = np.r_[drum, np.full(6, holdup), drum], 2.5

    def rates(x, valve):
        vapour, reflux = 2.2 * x[1:] / (1 + 1.2 * x[1:]), 2 + 0.6 * (valve - 0.5)
        down = (reflux + (np.arange(7) >= 3)) * x[:-1] - boilup * vapour
        balance = np.append(0, down) - np.append(down, 0)
        balance[[0, 3, 7]] += [-(boilup - reflux) * x[0], 0.5, -(reflux + 1 - boilup) * x[7]]
        return balance / holdups

    return rates, lambda x: 110 - 30 * x[2], np.linspace(0.85, 0.15, 8), delay


def mixing_tee(rng):
    """Hot water joins a fixed cold flow, and passes a pipe whose wall takes up heat."""
    stay, wall, delay = _around(rng, 2.0, 40.0, 10.0)

    def rates(x, valve):
        mixed, passed = (15 + 80 * 2 * valve) / (1 + 2 * valve), 0.15 * (x[:3] - x[3]) / stay
        return np.append((_upstream(mixed, x[:3]) - x[:3]) * (0.5 + valve) / stay - passed, passed.sum() * 4 / wall)

    return rates, lambda x: x[2], np.full(4, 47.0), delay


def room(rng):
    radiator, air, walls, delay = _around(rng, 500.0, 900.0, 9000.0, 60.0)

    def rates(x, valve):
        given, stored = 0.35 * np.maximum(x[0] - x[1], 0) ** 1.3, 2 * (x[1] - x[2])
        water = 2 * valve * (70 - x[0]) - given
        return np.array([water / radiator, (given - stored - 0.6 * x[1]) / air / 2, (stored - 0.6 * x[2]) / walls])

    return rates, lambda x: x[1], np.array([45.0, 21, 16]), delay


def tubular_reactor(rng):
    """A second-order reaction in six cells. The valve sets the flow, and the outlet is analysed."""
    stay, speed, delay = _around(rng, 15.0, 0.03, 20.0)

    def rates(x, valve):
        return (_upstream(1.0, x) - x) * 2 * valve / stay - speed * x**2

    return rates, lambda x: 100 * x[-1], np.linspace(0.8, 0.3, 6), delay


def dryer(rng):
    heater, stay, delay = _around(rng, 60.0, 70.0, 45.0)

    def rates(x, valve):
        drying = np.exp((x[0] - 100) / 45) * x[1:] / (2 * stay)
        return np.append((20 + 160 * valve - x[0]) / heater, (_upstream(30.0, x[1:]) - x[1:]) / stay - drying)

    return rates, lambda x: x[3], np.array([100.0, 20, 13, 9]), delay


def aerated_tank(rng):
    """Dissolved oxygen, taken up at Monod's rate."""
    blower, transfer, delay = _around(rng, 20.0, 0.004, 15.0)

    def rates(x, valve):
        return np.array([(2 * valve - x[0]) / blower, transfer * (x[0] ** 0.8 * (9 - x[1]) - 7 * x[1] / (0.5 + x[1]))])

    return rates, lambda x: x[1], np.array([1.0, 3.0]), delay


def recycle_blender(rng):
    tank, loop, share, delay = _around(rng, 30.0, 60.0, 0.35, 8.0)

    def rates(x, valve):
        dosed = (valve / (1 + valve) * 30 * (1 - share) + share * x[3] - x[0]) / tank
        return np.append(dosed, (x[:3] - x[1:]) * 3 / loop)

    return rates, lambda x: x[0], np.full(4, 10.0), delay


def steam_drum(rng):
    """The level shrinks when cold feed water enters, before it rises."""
    bubbles, area, shrink, delay = _around(rng, 20.0, 60.0, 0.25, 4.0)

    def rates(x, valve):
        return np.array([(2 * valve - 1 - 0.35 * x[0]) / area, (2 * valve - 1 - x[1]) / bubbles])

    return rates, lambda x: 50 + 30 * (x[0] - shrink * x[1]), np.zeros(2), delay


DEVELOPMENT = (steam_exchanger, heated_bar, kiln, cooled_reactor, neutraliser, two_tanks, gas_vessel, flow_line)
DEVELOPMENT += (fan_drive, surge_level)
HELD_OUT = (counterflow_cooler, conical_tank, binary_column, mixing_tee, room, tubular_reactor, dryer, aerated_tank)
HELD_OUT += (recycle_blender, steam_drum)
TESTS = ("one step", "one step", "unsettled", "step train", "step train", "setpoint moves", "setpoint moves")


class PhysicalPlant:
    """With a valve that lags and a sensor in a well. The controller's output is in per cent, and rests at 50."""

    def __init__(self, draw, rng):
        self.kind = draw.__name__
        self._process, self._measure, guess, delay = draw(rng)
        rest = fsolve(lambda x: self._process(x, 0.5), guess)
        slowest = -1 / np.linalg.eigvals(np.atleast_2d(approx_fprime(rest, self._process, 1e-6, 0.5))).real.max()
        self._lags = np.minimum(slowest * rng.uniform(0.01, 0.06, 2), rng.uniform(5, 60, 2))
        self.rest = np.r_[rest, 0.5, self._measure(rest)]
        self._a = approx_fprime(self.rest, self._rates, 1e-6, 50.0)
        self._b = np.eye(len(self.rest))[-2] / (100 * self._lags[0])
        self.gain = float(-np.linalg.solve(self._a, self._b)[-1])
        self.settling = delay + self._time_to(0.95, slowest)
        self.dt = float(f"{self.settling / rng.uniform(60, 200):.1g}")
        self._late = round(delay / self.dt * SUBSTEPS)
        self.lag = self._time_to(0.63, slowest)

    def _rates(self, x, command):
        lagged = np.array([command / 100 - x[-2], self._measure(x[:-2]) - x[-1]]) / self._lags
        return np.concatenate([self._process(x[:-2], x[-2]), lagged])

    def _time_to(self, share, slowest):
        step, final = expm(self._a * slowest / 30), -np.linalg.solve(self._a, self._b)
        left, count = final, 0
        while left[-1] / final[-1] > 1 - share:
            left, count = step @ left, count + 1
        return count * slowest / 30

    def gain_at(self, command):
        rest = self.rest
        for each in np.linspace(50, command, 20):
            rest = fsolve(self._rates, rest, (each,))
        return float(-np.linalg.solve(approx_fprime(rest, self._rates, 1e-6, command), self._b)[-1])

    def respond(self, frequencies):
        """The linearisation at rest, with the half sample that holding the output adds."""
        resolvents = 1j * frequencies[:, None, None] * np.eye(len(self._a)) - self._a
        delay = self.dt * (self._late / SUBSTEPS + 0.5)
        return np.linalg.solve(resolvents, self._b[None, :, None])[:, -1, 0] * np.exp(-1j * frequencies * delay)

    def stepper(self, finer=1):
        """By exponential Euler steps, which stiff rates do not upset near rest. Far from it they must be `finer`."""
        count, state, queue = len(self.rest), self.rest, [50.0] * self._late
        hold = expm(np.block([[self._a, np.eye(count)], [np.zeros((count, 2 * count))]]) * self.dt / SUBSTEPS / finer)

        def step(command):
            nonlocal state
            for _ in range(SUBSTEPS):
                queue.append(min(max(command, 0), 100))
                arrived = queue.pop(0)
                for _ in range(finer):
                    state = state + hold[:count, count:] @ self._rates(state, arrived)
            return state[-1] - self.rest[-1]

        return step


@dataclass(frozen=True, eq=False)
class PhysicalLog(Log):
    def write(self, path):
        level = self.plant.rest[-1]
        columns = {"OP [%]": 50 + self.inputs[:, 0], "PV": level + self.outputs[:, 0]}
        columns |= {} if self.setpoint is None else {"SP": level + self.setpoint}
        table = np.column_stack([self.plant.dt * np.arange(len(self.inputs)), *columns.values()])
        lines = [",".join("" if np.isnan(value) else f"{value:.8g}" for value in row) for row in table]
        path.write_text("\n".join([",".join(["time (s)", *columns]), *lines, ""]))
        return path


def draw_physical_log(seed, plants=DEVELOPMENT, test=None, disturbance=None):
    """A test of 3 to 8 % of the valve's travel. Inputs and outputs are deviations from rest."""
    rng = np.random.default_rng(seed)
    plant = PhysicalPlant(plants[seed % len(plants)], rng)
    test, disturbance = test or str(rng.choice(TESTS)), disturbance or str(rng.choice(DISTURBANCES))
    move, span = rng.choice([-1, 1]) * rng.uniform(3, 8), plant.settling / plant.dt
    before, size = round(span * rng.uniform(0.2, 1)), abs(move * plant.gain)
    rows = {"one step": before + round(1.6 * span), "unsettled": before + round(0.6 * span)}.get(test, round(8 * span))
    noise = rng.uniform(0.003, 0.02)
    errors = size * (draw_load(disturbance, rows, span, rng) + noise * rng.normal(size=rows))
    step, setpoint = plant.stepper(), None
    if test in ("setpoint moves", "regulating"):
        setpoint = size * draw_train(rows, 1.6 * span, rng) * (test == "setpoint moves")
        response, summed, table = 0.0, 0.0, []
        for target, error in zip(setpoint, errors, strict=True):
            summed += (target - response - error) * plant.dt / plant.lag
            table.append((0.6 / plant.gain * (target - response - error + summed), response + error))
            response = step(50 + table[-1][0])
        inputs, outputs = np.transpose(table)
    else:
        inputs = move * (draw_train(rows, span, rng) if test == "step train" else np.arange(rows) >= before)
        outputs = np.array([0.0, *map(step, 50 + inputs[:-1])]) + errors
    outputs = spoiled(outputs[:, None], disturbance, [size], noise, rng)
    return PhysicalLog(plant, test, disturbance, inputs[:, None], outputs, setpoint)

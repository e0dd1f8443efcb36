"""Flow, pressure, temperature and level loops with sound and sticking valves, simulated without the engine.

The controller scans once a second. A historian then samples, averages or compresses what it saw.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import lfilter, sawtooth

from plantfit.data.log import Log
from tests.support.control_loops import loop_log

SERVICES = ("flow", "pressure", "temperature", "level")
FRICTIONS = ("Choudhury", "Kano", "He", "Karnopp", "LuGre")
LOADS = ("sine", "square", "triangle", "sawtooth", "pulses", "steps", "wander", "two sines")
TROUBLES = (
    *LOADS,
    "saturation",
    "tight",
    "tight at a limit",
    "dead band",
    "coarse sensor",
    "curved valve",
    "downstream",
)
HISTORIANS = ("sampled", "sampled", "sampled", "averaged", "compressed", "by exception")
SUBSTEPS = 8  # of the physical valves


def choudhury(band, jump):
    position, last, stuck_at, way, moving = 0.0, 0.0, 0.0, 1.0, False

    def move(op):
        nonlocal position, last, stuck_at, way, moving
        if moving and (op - last) * way <= 0:
            moving, stuck_at = False, last
        if not moving and ((op - stuck_at) * way > jump or (stuck_at - op) * way > band):
            moving, way = True, math.copysign(1, op - stuck_at)
        position, last = op - way * (band - jump) / 2 if moving else position, op
        return position

    return move


def kano(band, jump):
    position, last, change, stuck_at, way, stopped = 0.0, 0.0, 0.0, 0.0, 1.0, True

    def move(op):
        nonlocal position, last, change, stuck_at, way, stopped
        if (op - last) * change <= 0 and not stopped:
            stuck_at, stopped = last, True
        if stopped and -way * (op - stuck_at) > band:
            way, stopped = -way, False
        elif stopped and way * (op - stuck_at) > jump:
            stopped = False
        position = position if stopped else op - way * (band - jump) / 2
        change, last = op - last, op
        return position

    return move


def he(band, jump):
    position, static, sliding = 0.0, (band + jump) / 2, (band - jump) / 2

    def move(op):
        nonlocal position
        if abs(op - position) > static:
            position = op - math.copysign(sliding, op - position)
        return position

    return move


def karnopp(band, jump):
    """A damped stem on a spring, behind an actuator's lag. Forces are in percent of the stroke."""
    position, speed, force, static, sliding = 0.0, 0.0, 0.0, (band + jump) / 2, (band - jump) / 2

    def move(op):
        nonlocal position, speed, force
        for _ in range(SUBSTEPS):
            force += (op - force) / SUBSTEPS
            pull = force - position
            if speed or abs(pull) > static:
                way = math.copysign(1, speed or pull)
                speed += (4 * (pull - way * sliding) - 3.6 * speed) / SUBSTEPS
                speed *= speed * way > 0.02 * jump / SUBSTEPS or abs(pull) > static
                position += speed / SUBSTEPS
        return position

    return move


def lugre(band, jump):
    """Bristles that bend before they slide, with Stribeck's fall in friction. Each substep is implicit."""
    position, speed, bend, static, sliding = 0.0, 0.0, 0.0, (band + jump) / 2, max((band - jump) / 2, 0.05 * band)
    step, stiffness = 1 / SUBSTEPS, 60.0

    def move(op):
        nonlocal position, speed, bend
        for _ in range(SUBSTEPS):
            friction = sliding + (static - sliding) * math.exp(-((speed / (0.03 * band)) ** 2))
            kept = 1 / (1 + step * stiffness * abs(speed) / friction)
            pull = op - position - stiffness * bend * kept
            speed = (speed + 4 * step * pull) / (1 + 3.6 * step + 4 * step**2 * (1 + stiffness * kept))
            bend, position = (bend + step * speed) * kept, position + step * speed
        return position

    return move


VALVES = dict(zip(FRICTIONS, (choudhury, kano, he, karnopp, lugre), strict=True))


@dataclass(frozen=True)
class Loop:
    """A level's gain is its slope times its lag."""

    gain: float
    lag: float
    second_lag: float
    dead_time: int
    integrates: bool = False
    kp: float = 0.0
    ti: float = math.inf
    lowest: float = -50.0  # of the output, from where it starts
    gap: float = 0.0  # the error that the controller ignores
    resolution: float = 0.0  # of the sensor

    def response(self, frequencies):
        back, first, second = np.exp(-1j * frequencies), math.exp(-1 / self.lag), math.exp(-1 / self.second_lag)
        slow = (1 - first) / (1 - (1 if self.integrates else first) * back)
        return self.gain * back ** (self.dead_time + 1) * slow * (1 - second) / (1 - second * back)

    def ultimate(self):
        """The factor on the gain that makes it unstable, and the period at which it then swings."""
        w = np.geomspace(1e-3, 3, 2000)
        loop = self.response(w) * self.kp * (1 + 1 / (self.ti * -np.expm1(-1j * w)))
        at = np.flatnonzero((loop.imag[:-1] < 0) & (loop.imag[1:] >= 0) & (loop.real[1:] < 0))[0]
        return 1 / abs(loop[at]), 2 * np.pi / w[at]

    def run(self, setpoint, load, errors, valve=float):
        """The output, the measurement and the stem. The load acts at the plant's input, and errors at the sensor."""
        first, second = 1 - math.exp(-1 / self.lag), 1 - math.exp(-1 / self.second_lag)
        queue, inner, plant, summed, rows = [0.0] * self.dead_time, 0.0, 0.0, 0.0, []
        for target, upset, error in zip(setpoint.tolist(), load.tolist(), errors.tolist(), strict=True):
            pv = round((plant + error) / self.resolution) * self.resolution if self.resolution else plant + error
            push = self.kp * (target - pv) * (abs(target - pv) >= self.gap)
            op = min(max(push + summed + push / self.ti, self.lowest), 50.0)
            summed += (op - summed) / (self.ti + 1)  # which cannot wind up
            rows.append((op, pv, stem := valve(op)))
            queue.append(stem + upset)
            inner += second * (queue.pop(0) - inner)
            plant += first * (self.gain * inner - (0 if self.integrates else plant))
        return np.array(rows).T


def draw_loop(service, rng):
    """With ordinary PI settings, from brisk to sluggish. Also gives the time in which it answers a load."""
    lag, second, dead = {
        "flow": ((1, 6), (0.3, 1), (1, 3)),
        "pressure": ((8, 30), (1, 3), (1, 4)),
        "temperature": ((30, 80), (4, 12), (3, 12)),
        "level": ((30, 150), (1, 5), (1, 4)),
    }[service]
    gain = rng.choice([-1, 1]) * 2 ** rng.uniform(-1, 1.3)
    loop = Loop(gain, rng.uniform(*lag), rng.uniform(*second), round(rng.uniform(*dead)), service == "level")
    answer = (loop.dead_time + loop.second_lag + 0.5) * 2.5 * 4 ** rng.uniform() + 0.1 * loop.lag
    ti = (4 * answer if loop.integrates else min(loop.lag, 4 * answer)) * rng.uniform(0.6, 1.2)
    return replace(loop, kp=loop.lag / (gain * answer), ti=ti), answer + ti / 2


def load_of(shape, period, rows, rng):
    """Of about unit amplitude. One periodic load in three does not keep exact time."""
    drift = np.cumsum(rng.normal(0, 0.15 / np.sqrt(period), rows)) * (rng.integers(3) == 0)
    phase = 2 * np.pi * (np.arange(rows) / period + rng.uniform()) + drift
    if shape == "steps":
        return rng.uniform(-1.5, 1.5, rows)[np.cumsum(rng.uniform(size=rows) < 1 / period)]
    if shape == "wander":
        return lfilter([np.sqrt(8 / period)], [1, 4 / period - 1], rng.normal(size=rows))
    return {
        "sine": np.sin(phase),
        "square": np.sign(np.sin(phase)),
        "triangle": sawtooth(phase, 0.5),
        "sawtooth": sawtooth(phase),
        "pulses": 2.0 * (np.sin(phase) > 0.7),
        "two sines": np.sin(phase) + 0.5 * np.sin(rng.uniform(1.5, 4) * phase),
    }[shape]


def _upstream(scans, rng):
    """The measurement of another loop, whose valve sticks, with unit amplitude."""
    loop, answer = draw_loop(str(rng.choice(SERVICES)), rng)
    load = 2 + 0.2 * load_of("wander", 40 * answer, scans, rng)
    pv = loop.run(0 * load, load, 0 * load, choudhury(3.0, rng.uniform(1, 3)))[1]
    return pv / (1.4 * pv.std())


def swinging_door(values, deviation):
    """As a historian gives it back: straight lines between the points that it kept."""
    kept, low, high, own = [0], -math.inf, math.inf, values.tolist()
    for row in range(1, len(own)):
        if not low <= (own[row] - own[kept[-1]]) / (row - kept[-1]) <= high:
            kept.append(row - 1)
            low, high = -math.inf, math.inf
        rise, run = own[row] - own[kept[-1]], row - kept[-1]
        low, high = max(low, (rise - deviation) / run), min(high, (rise + deviation) / run)
    kept.append(len(own) - 1)
    return np.interp(np.arange(len(own)), kept, values[kept])


def by_exception(values, deviation):
    held = [values[0]]
    for value in values[1:].tolist():
        held.append(value if abs(value - held[-1]) > deviation else held[-1])
    return np.array(held)


def recorded(signals, historian, every, rng):
    """The output, the measurement and the setpoint, at every so many scans."""
    blocks = np.array(signals)[:, : len(signals[0]) // every * every].reshape(3, -1, every)
    op, pv, sp = blocks.mean(axis=2) if historian == "averaged" else blocks[:, :, 0]
    if thin := {"compressed": swinging_door, "by exception": by_exception}.get(historian):
        op, pv = thin(op, op.std() * rng.uniform(0.02, 0.2)), thin(pv, (pv - sp).std() * rng.uniform(0.1, 0.6))
    return loop_log(op, pv, sp, float(every))


@dataclass(frozen=True)
class Case:
    log: Log
    service: str
    historian: str
    band: float  # zero for a sound valve
    cycles: bool  # whether a sticking stem turns back at least eight times, and moves the measurement beyond its noise


def valve_loop(seed, kind, service=None, historian=None):
    """`kind` is one of `FRICTIONS`, or one of a sound valve's `TROUBLES`. A quarter of the loops have setpoint steps,
    small or far beyond the friction. A quarter are the slave of a master that wanders or cycles. A quarter lack the
    setpoint's column."""
    rng = np.random.default_rng(seed)
    service, historian = service or str(rng.choice(SERVICES)), historian or str(rng.choice(HISTORIANS))
    loop, answer = draw_loop(service, rng)
    scans = int(np.clip(answer * rng.uniform(60, 150), 1200, 15_000))
    size = abs(loop.gain) * min(answer / loop.lag, 3 if loop.integrates else 1) / 2  # the error from a unit load
    noise, period = size * 0.01 * 10 ** rng.uniform(), min(answer * 3 * 6 ** rng.uniform(), scans / 6)
    errors = noise * lfilter([1], [1, -rng.choice([0, 0, 0.6])], rng.normal(size=scans))
    load = load_of("wander", 40 * answer, scans, rng) * rng.choice([0, 0.03, 0.1, 0.3])
    setpoint, valve, band = np.zeros(scans), float, 0.0
    if (moves := rng.integers(8)) < 2:
        setpoint = 4 * size * rng.uniform(-1, 1, 5)[np.arange(scans) * 5 // scans] * (1, 6)[moves]
    elif moves == 2:
        setpoint = lfilter([1 / answer], [1, 1 / answer - 1], size * load_of("wander", 20 * answer, scans, rng))
    elif moves == 3:
        setpoint = 3 * size * 4 ** rng.uniform() * load_of("sine", period * rng.uniform(0.5, 1), scans, rng)
    if kind in FRICTIONS:
        band = rng.uniform(1, 5)
        valve, load = VALVES[kind](band, band * rng.uniform(0.15, 1)), load + band * rng.uniform(0.5, 1.5)
    elif kind in LOADS:
        load += load_of(kind, period, scans, rng) * 12 ** rng.uniform()
    elif kind == "downstream":
        load += _upstream(scans, rng) * 4 ** rng.uniform()
    elif kind.startswith("tight"):
        limited = kind != "tight"
        factor = loop.ultimate()[0] * (rng.uniform(1.02, 1.3) if limited else rng.uniform(0.85, 0.99))
        loop = replace(loop, kp=loop.kp * factor, lowest=-rng.uniform(2, 8) if limited else -50.0)
    else:
        load += load_of(str(rng.choice(LOADS)), period, scans, rng) * 3
        bend = rng.uniform(0.03, 0.1)
        valve = (lambda op: math.expm1(bend * op) / bend) if kind == "curved valve" else float
        changes = {
            "saturation": {"lowest": -1.5},
            "dead band": {"gap": size / 2},
            "coarse sensor": {"resolution": size},
        }
        loop = replace(loop, **changes.get(kind, {}))
    op, pv, stem = loop.run(setpoint, load, errors, valve)
    every = math.ceil(scans / rng.uniform(700, 3000)) * (3 if historian == "averaged" else 1)
    log = recorded([each[scans // 10 :] for each in (op, pv, setpoint)], historian, every, rng)
    if rng.integers(4) == 0:
        log = replace(log, channels=log.channels[1:])
    slips = np.diff(by_exception(stem[scans // 10 :], 0.1 * band))
    turns = np.count_nonzero(np.diff(np.sign(slips[slips != 0])))
    return Case(log, service, historian, band, bool(band and turns >= 8 and (pv - errors).std() > errors.std()))

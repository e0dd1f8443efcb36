"""Logs of plants over their whole range, with fresh inputs of other kinds on which to try a model."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from plantfit.data.examples.plants import random_steps
from tests.support.physical_plants import DEVELOPMENT, PhysicalPlant, surge_level
from tests.support.plants import dataset, lag
from tests.support.random_plants import draw_load

WARMUP = 20


@dataclass(frozen=True, eq=False)
class Trial:
    kind: str
    logged: tuple  # inputs and measured outputs
    fresh: dict  # by the kind of input: inputs and true outputs
    gains: dict | None = None  # the true local ones, by the input's value

    @property
    def data(self):
        return dataset(self.logged)

    def errors(self, model):
        """Of the free run on each fresh input, as a share of the logged output's standard deviation."""
        found = {}
        for name, record in self.fresh.items():
            (segment,) = dataset(record).segments
            misses = (model.simulate(segment, WARMUP) - segment.outputs)[WARMUP:]
            shares = misses / self.logged[1].std(axis=0)
            found[name] = float(np.nan_to_num(np.sqrt(np.mean(shares**2)), nan=np.inf))
        return found


def whole_range(seed, plants=DEVELOPMENT, disturbance="white"):
    """Steps to random levels between 20 and 80 % of the valve's travel, for 25 settling times.
    The fresh records have the mean of the log's disturbance, which no log can tell from the plant's level."""
    rng, settling = np.random.default_rng(seed), [each for each in plants if each is not surge_level]
    plant = PhysicalPlant(settling[seed % len(settling)], rng)
    span = round(plant.settling / plant.dt)

    def record(commands, level=0.0):
        commands, step = np.r_[np.full(WARMUP, 50.0), commands], plant.stepper(finer=2)
        return commands, level + np.array([0.0, *map(step, commands[:-1])])

    inputs, outputs = record(random_steps(rng, 25 * span, 20, 80, (span // 8, 3 * span // 2)))
    low, high = np.quantile(inputs, [0.05, 0.95])
    errors = rng.uniform(0.003, 0.02) * rng.normal(size=len(outputs)) + draw_load(disturbance, len(outputs), span, rng)
    fresh = {
        "holds": np.repeat(rng.permutation(np.linspace(low, high, 5)), 3 * span),
        "ramps": np.interp(np.arange(12 * span), span * np.array([0, 2, 7, 12]), [50, high, low, high]),
        "switching": np.repeat(np.resize([low, high], 60), rng.integers(2, span // 6, 60)),
    }
    logged = inputs, outputs + outputs.std() * errors
    records = {name: record(each, outputs.std() * errors.mean()) for name, each in fresh.items()}
    return Trial(plant.kind, logged, records, {each: plant.gain_at(each) for each in np.linspace(low, high, 7)[1::2]})


def overflowing_tanks(seed):
    """Two tanks in series that overflow, with a little noise in the flows, logged briefly under a slow pump."""
    rng = np.random.default_rng(seed)
    drains = rng.uniform(0.15, 0.24, 2)

    def record(noise):
        lines = np.arange(1, 16)[:, None]
        pump = np.cos(2 * np.pi * lines * np.arange(1024) / 1024 + rng.uniform(0, 7, lines.shape)).sum(axis=0)
        pump, upper, lower, levels = np.clip(2.8 + pump / pump.std(), 0, None), 5.0, 5.0, []
        for flow, upset in zip(pump, lfilter([0.2], [1, -0.9], rng.normal(0, noise, 1024)), strict=True):
            levels.append(lower)
            passed = drains[0] * upper**0.5
            upper += drains[0] * 0.87 * flow - passed
            lower = np.clip(
                lower + (passed + max(upper - 10, 0) * 0.6 + upset) * drains[1] / drains[0] - drains[1] * lower**0.5,
                0.01,
                10,
            )
            upper = np.clip(upper, 0.01, 10)
        return pump, np.array(levels) + rng.normal(0, noise, 1024)

    return Trial("overflowing_tanks", record(0.02), {"alike": record(0.0), "another": record(0.0)})


def square_roots(seed, rows=5000):
    """20 inputs and 8 outputs without noise. Each output is the lagged square roots of two inputs."""
    rng = np.random.default_rng(seed)
    paths = [
        [(at, rng.uniform(0.5, 2), rng.uniform(8, 40), rng.integers(1, 10)) for at in rng.choice(20, 2, replace=False)]
        for _ in range(8)
    ]

    def record():
        inputs = np.column_stack([random_steps(rng, rows, 0.05, 2, (30, 200)) for _ in range(20)])
        outputs = [sum(gain * lag(inputs[:, at] ** 0.5, *times) for at, gain, *times in each) for each in paths]
        return inputs, np.column_stack(outputs)

    return Trial("square_roots", record(), {"alike": record()})

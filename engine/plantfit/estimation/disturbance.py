"""The noise model: an autoregressive disturbance under white sensor noise.

    error = d + sensor noise,    D(1/q) d = driving noise

D(1/q) error is then a moving average, whose covariance is a narrow band. One banded Cholesky factor gives the exact
likelihood and turns errors into independent innovations (Ansley 1979). A spike is a row of huge sensor noise, and a
load step one of huge driving noise, so those heavy tails cost a row each and bend nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Literal

import numpy as np
import scipy

from plantfit.common.arrays import Array
from plantfit.common.phrases import counted, listed
from plantfit.common.work import charge
from plantfit.data.observations import Observations

Colour = Literal["white", "coloured", "wandering"]
COLOURS = {
    "auto": "Automatic",
    "white": "White (sensor noise only)",
    "coloured": "Coloured (slow noise that returns)",
    "wandering": "Wandering (drift and load changes)",
}
SPIKE_VARIANCE = 1e8
FACTOR_WORK = 1.5e-8  # for each entry of the band
NEVER_RETURNS = 5.0  # a reflection that stands for a time constant of more than 10,000 rows
STEADY_WAVE = 0.05  # the damping below which a wave keeps its phase for many periods
# Each coordinate's bounds, and the change in it that makes a real difference.
RATIO, REFLECTION, GROWTH = (-28.0, 12.0, 3.0), (-7.0, 7.0, 1.0), (-3.0, 7.0, 1.0)


@dataclass(frozen=True)
class Disturbance:
    wandering: bool = False  # D has the factor 1 − 1/q
    reflections: tuple[float, ...] = ()  # the partial autocorrelations of the rest of D, each as its artanh
    log_ratio: float = 0.0  # of the driving noise's variance to the sensor's
    spikes: tuple[int, ...] = ()  # among the observations that it was estimated on
    load_steps: tuple[int, ...] = ()
    log_growth: float | None = None  # of what the sensor's deviation gains from the lowest reading to the highest
    drifting: bool = False  # it also has a steady slope

    @property
    def colour(self) -> Colour:
        return "wandering" if self.wandering else "coloured" if self.reflections else "white"

    @property
    def dynamic(self) -> bool:
        return self.wandering or bool(self.reflections)

    @property
    def coordinates(self) -> list[float]:
        growth = [] if self.log_growth is None else [self.log_growth]
        return [self.log_ratio, *self.reflections, *growth] if self.dynamic else growth

    @property
    def ranges(self) -> list[tuple[float, float, float]]:
        """Each coordinate's lower bound, upper bound and scale."""
        return [RATIO] * self.dynamic + [REFLECTION] * len(self.reflections) + [GROWTH] * (self.log_growth is not None)

    def at(self, coordinates: Sequence[float]) -> "Disturbance":
        return Disturbance(
            self.wandering,
            tuple(coordinates[1 : 1 + len(self.reflections)]),
            coordinates[0] if self.dynamic else 0.0,
            self.spikes,
            self.load_steps,
            None if self.log_growth is None else coordinates[-1],
            self.drifting,
        )

    @cached_property
    def polynomial(self) -> Array:
        """D, by Levinson's recursion."""
        coefficients = np.ones(1)
        for correlation in np.tanh(self.reflections):
            coefficients = np.append(coefficients, 0)
            coefficients = coefficients - correlation * coefficients[::-1]
        return np.convolve(coefficients, [1.0, -1.0]) if self.wandering else coefficients

    @property
    def sensor_share(self) -> float:
        """Of the two noises' variance."""
        return float(1 / (1 + np.exp(self.log_ratio))) if self.dynamic else 1.0

    @property
    def periodic(self) -> bool:
        poles = np.roots(self.polynomial)
        return any(0 < 1 - abs(pole) < STEADY_WAVE * np.angle(pole) < 3 * STEADY_WAVE for pole in poles)

    @property
    def size(self) -> float:
        """The parameters that it is charged for. An outlier has a place and a size. A drift already pays with a row."""
        return len(self.coordinates) + self.drifting / 2 + 2 * (len(self.spikes) + len(self.load_steps))

    @property
    def without_outliers(self) -> "Disturbance":
        return replace(self, spikes=(), load_steps=())

    @property
    def fitted_kind(self) -> "Disturbance":
        """As it is kept with a run."""
        return Disturbance(*(getattr(self, each.name) for each in fields(Disturbance)))

    def describe(self) -> str:
        outliers = ((self.spikes, "spike"), (self.load_steps, "load step"))
        extras = [counted(len(rows), noun) for rows, noun in outliers if rows]
        extras += ["a steady drift"] * self.drifting
        extras += [] if self.log_growth is None else ["noise that grows with the signal"]
        slow = len(self.reflections) == 1 and self.reflections[0] > NEVER_RETURNS
        return ("wandering" if slow else self.colour) + (f", with {listed(extras)}" if extras else "")


@dataclass(frozen=True)
class Assumed(Disturbance):
    """One that is not fitted, for errors that are mostly the model's own. Their rows are not independent, so each
    counts with this `weight`."""

    weight: float = 1.0

    @property
    def coordinates(self) -> list[float]:
        return []

    @property
    def ranges(self) -> list[tuple[float, float, float]]:
        return []

    def at(self, coordinates: Sequence[float]) -> "Disturbance":
        return self


def first_reflection(frequency: float) -> float:
    """Of a wave of so many radians a row."""
    return float(np.arctanh(np.clip(np.cos(frequency), -0.999999, 0.999999)))


class Whitener:
    """The filter from one output's errors to their innovations. `unstable` are discrete poles of the plant: whatever
    disturbs it grows through them too."""

    def __init__(self, disturbance: Disturbance, seen: Observations, unstable: Sequence[float] = ()) -> None:
        polynomial = disturbance.polynomial
        for pole in unstable:
            polynomial = np.convolve(polynomial, [1.0, -pole])
        self._polynomial, order, count = polynomial, len(polynomial) - 1, len(seen)
        share = 1 / (1 + np.exp(disturbance.log_ratio)) if order else 1.0
        self._sensor = np.full(count, share)
        if disturbance.log_growth is not None:
            growth = np.exp(disturbance.log_growth)
            self._sensor *= np.square((1 + growth * seen.heights) / (1 + growth / 2))
        self._spikes = np.array(disturbance.spikes, int)
        self._sensor[self._spikes] = SPIKE_VARIANCE
        sources: dict[int, int] = {}
        for row in disturbance.spikes:  # each takes the place of the last sound row, or at a start of the next one
            sources[row] = sources.get(row - 1, row - 1) if seen.place[row] else min(row + 1, count - 1)
        self._stand_ins = [sources[row] for row in disturbance.spikes]
        kept = seen.place >= order  # a segment's start is as free as a load step
        kept[list(disturbance.load_steps)] = False
        self._free = np.flatnonzero(~kept)
        charge(FACTOR_WORK * (count + 2000) * (order + 1))
        band = np.zeros((order + 1, count), order="F")
        for apart in range(order + 1):
            band[apart] = np.convolve(self._sensor, polynomial[apart:] * polynomial[: order + 1 - apart])[:count]
            band[apart, self._free] = band[apart, self._free[self._free >= apart] - apart] = 0
        band[0] += (1 - share) * seen.waits
        band[0, self._free] += 1
        factor, failed = scipy.linalg.lapack.dpbtrf(band, lower=1)
        if failed:  # rounding has made a very smooth disturbance's covariance singular
            band[0] *= 1 + 1e-7
            factor = scipy.linalg.lapack.dpbtrf(band, lower=1)[0]
        self._scale = 1 / factor[0, :, None]
        self._factor = factor * self._scale.T  # with a unit diagonal, which spares the solver its divisions
        self.count = max(int(kept.sum()) - len(self._spikes), 1)
        self._ramp: Array | None = None
        self.drift_energy = np.inf  # of a whitened ramp over the whole log, if the disturbance has one
        self.log_determinant = float(2 * np.log(factor[0]).sum() - len(self._spikes) * np.log(SPIKE_VARIANCE))
        if disturbance.drifting:  # the slope is as free as a start, and costs a row too
            ramp = self(seen.rows[:, None] / (np.ptp(seen.rows) + 1.0))
            energy = float(np.square(ramp).sum()) + 1e-300
            self._ramp, self.count = ramp / np.sqrt(energy), max(self.count - 1, 1)
            self.log_determinant += float(np.log(energy))
            self.drift_energy = energy

    def _solve(self, columns: Array, trans: str = "N") -> Array:
        """In place."""
        return scipy.linalg.lapack.dtbtrs(self._factor, columns, uplo="L", trans=trans, diag="U", overwrite_b=True)[0]

    def __call__(self, columns: Array) -> Array:
        """Whitens each column of an array with one row for each observation."""
        if len(self._spikes):  # however large a spike is, nothing of it may remain
            columns = columns.copy("F")
            columns[self._spikes] = columns[self._stand_ins]
        if len(self._polynomial) == 1 or not columns.size:  # LAPACK must not be given an empty array
            return columns * self._scale
        # The columns are filtered end to end: what one leaves in the next falls on its start, which is free.
        filtered = np.convolve(columns.ravel("F"), self._polynomial)[: columns.size].reshape(columns.shape, order="F")
        filtered[self._free] = 0
        whitened = self._solve(filtered)
        whitened *= self._scale
        return whitened if self._ramp is None else whitened - ((whitened.T @ self._ramp) * self._ramp.T).T

    def gradients(self, innovations: Array) -> tuple[Array, Array]:
        """The likelihood's gradient in each row's error, and in each row's driving noise."""
        by_drive = self._solve(innovations[:, None] * self._scale, "T")[:, 0]
        return np.convolve(by_drive[::-1], self._polynomial)[: len(by_drive)][::-1], by_drive

    def sensor_noise(self, innovations: Array) -> Array:
        """Its likeliest value in each row. The rest of the errors is the disturbance itself."""
        return self.gradients(innovations)[0] * self._sensor

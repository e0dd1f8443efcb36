"""The exact Gaussian likelihood of a simulation under each output's disturbance, and the score built on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import scipy

from plantfit.common.arrays import Array
from plantfit.common.work import charge
from plantfit.data.observations import Observations
from plantfit.estimation.band import BandFilter
from plantfit.estimation.disturbance import Assumed, Disturbance, Whitener
from plantfit.estimation.predictor import Prediction, Predictor, Simulation

MEAN_OVER_SPREAD = 1.5  # how far off a wandering disturbance's mean may be: about that of a random walk
EVALUATION_WORK, COLUMN_WORK = 2e-4, 1.5e-8  # of one output's likelihood, and of whitening an entry of a column

_whitener = lru_cache(8)(Whitener)


def _stacked(*blocks: Array) -> Array:
    """One under another, with each column in one piece, as the filters leave them."""
    return np.concatenate(blocks, out=np.empty((sum(map(len, blocks)), blocks[0].shape[1]), order="F"))


class OutputFit:
    """One output's prediction with its best coefficients.

    A sensor's rounding is noise that no model can remove, though it leaves many rows equal. Its variance is therefore
    added to the innovations' as the whitener passes it, so that no disturbance can profit from ties.
    """

    def __init__(self, predictor: Predictor, seen: Observations, prediction: Prediction, noise: Disturbance) -> None:
        noise = replace(noise, drifting=False) if prediction.owns_drift and noise.drifting else noise
        noise = replace(noise, reflections=(), drifting=False) if prediction.from_rest else noise
        self.seen, self.prediction, self.disturbance = seen, prediction, noise
        self._level_spread = predictor.level_spread
        charge(EVALUATION_WORK + len(seen) * COLUMN_WORK * (6 + prediction.columns.shape[1]))
        band, errors = predictor.band, seen.values - prediction.response
        self.filter = BandFilter(band, seen) if band else _whitener(noise, seen, prediction.unstable)
        stacked = np.empty((len(seen), 2 + prediction.columns.shape[1]), order="F")
        stacked[:, 0], stacked[:, 1], stacked[:, 2:] = seen.rounding_noise, errors, prediction.columns
        whitened, self._anchor, count = self.filter(stacked), 0.0, self.filter.count
        if noise.dynamic and not predictor.has_level:
            self._anchor = float(np.sqrt(whitened[:, 1] @ whitened[:, 1] / count) / (errors.std() + 1e-300))
            whitened = _stacked(whitened, self._anchored(stacked))
        self.rounding, self.columns = whitened[:, 0], whitened[:, 2:]
        floor = float(self.rounding @ self.rounding)
        self._solve(whitened[:, 1:].T @ whitened[:, 1:], floor)
        self._misses = whitened[:, 1] - self.columns @ self.coefficients
        self.residuals = np.concatenate([self._misses, -self.prior_weights * self.coefficients, [np.sqrt(floor)]])
        self.weight = noise.weight if isinstance(noise, Assumed) else 1.0
        self.variance = float(self.residuals @ self.residuals) / (count * self.weight)
        if isinstance(self.filter, Whitener):  # a drift that the rows cannot show earns nothing by being free
            self.log_determinant += float(np.log1p(self.variance / self.filter.drift_energy))
        # A row that is left out counts as if drawn from the output's range, whose variance is one.
        self.deviance = self.weight * (count * float(np.log(self.variance)) + self.log_determinant)

    def _solve(self, gram: Array, floor: float) -> None:
        """Sets the coefficients, and integrates the nuisances out. A coefficient of a forbidden sign is zero."""
        moments, count, nuisances = gram[1:, 0], len(gram) - 1, self.prediction.nuisances
        self.coefficients = self.prior_weights = np.zeros(count)
        self._free, self.log_determinant = np.ones(count, bool), self.filter.log_determinant
        if not count:
            return
        matrix, solve = gram[1:, 1:] + np.diag(1e-12 * gram.diagonal()[1:] + 1e-20), scipy.linalg.lapack.dposv
        variance = (max(gram[0, 0] - moments @ solve(matrix, moments)[1], 0) + floor) / self.filter.count
        self.prior_weights = np.sqrt(variance) * (np.arange(count) < nuisances)
        matrix += np.diag(self.prior_weights**2)
        self._factor, self.coefficients, _ = solve(matrix, moments)
        signs = self.prediction.signs
        while signs is not None and (wrong := signs * self.coefficients < 0).any():
            self._free &= ~wrong
            kept = np.where(np.outer(self._free, self._free), matrix, np.eye(count))
            self._factor, self.coefficients, _ = solve(kept, moments * self._free)
        self.log_determinant += float(np.log(self._factor.diagonal()[:nuisances] ** 2 / variance).sum())

    def _anchored(self, columns: Array) -> Array:
        """The whitener leaves a disturbance's start free, and a wandering one's level, so that they could explain any
        start or level of the model. These rows hold both to the size of the errors."""
        mean = columns.mean(axis=0, keepdims=True)
        level = self.disturbance.wandering * mean
        held = mean / self._level_spread if self._level_spread else level / MEAN_OVER_SPREAD
        return self._anchor * np.vstack([columns[self.seen.firsts] - level, held])

    def whiten(self, columns: Array) -> Array:
        """From changes of the prediction to those of the `residuals`, but for their sign, with the coefficients
        held."""
        charge(columns.size * COLUMN_WORK * self.disturbance.dynamic)
        parts = [self.filter(columns), *([self._anchored(columns)] if self._anchor else [])]
        return _stacked(*parts, np.zeros((len(self.coefficients) + 1, columns.shape[1])))

    @cached_property
    def regressors(self) -> Array:
        """The same for each coefficient, with its prior."""
        return _stacked(self.columns, np.diag(self.prior_weights), np.zeros((1, len(self.coefficients))))

    def projected(self, whitened: Array) -> Array:
        """Less what the coefficients would take up (Kaufman 1975)."""
        if not len(self.coefficients) or not whitened.size:
            return whitened
        moments = (self.regressors.T @ whitened) * self._free[:, None]
        return whitened - (scipy.linalg.lapack.dpotrs(self._factor, moments)[0].T @ self.regressors.T).T

    def relative_to(self, other: "OutputFit") -> Array:
        """The residuals, scaled so that their sum of squares changes from the other's as the deviance does."""
        growth = (self.log_determinant - other.log_determinant) / (2 * self.filter.count)
        return self.residuals * np.exp(growth) / np.sqrt(other.variance)

    @property
    def innovations(self) -> Array:
        """One for each observation."""
        return self._misses[: len(self.seen)]

    @property
    def rows_per_observation(self) -> float:
        """How many innovations are worth one independent observation: their autocorrelation, summed until it ends."""
        series = self.innovations
        sums = np.fft.irfft(np.square(np.abs(np.fft.rfft(series, 2 * len(series)))))[: len(series)]
        return float(max(2 * (sums * np.minimum.accumulate(sums > 0)).sum() / (sums[0] + 1e-300) - 1, 1))

    @cached_property
    def errors(self) -> Array:
        return self.seen.values - self.prediction.at(self.coefficients)

    @property
    def nuisances(self) -> Array:
        return self.prediction.columns[:, : self.prediction.nuisances]

    @cached_property
    def response(self) -> Array:
        """The prediction without its nuisances."""
        return self.seen.values - self.errors - self.nuisances @ self.coefficients[: self.prediction.nuisances]

    @property
    def disturbance_course(self) -> Array:
        """The errors without the sensor's noise."""
        if not isinstance(self.filter, Whitener):
            return np.zeros(len(self.seen))
        course, sound = self.errors - self.filter.sensor_noise(self.innovations), np.ones(len(self.seen), bool)
        sound[list(self.disturbance.spikes)] = False
        return np.interp(self.seen.rows, self.seen.rows[sound], course[sound])


@dataclass(frozen=True, eq=False)
class Estimate:
    predictor: Predictor
    simulation: Simulation
    outputs: tuple[OutputFit, ...]
    cost: float  # −2 log posterior, but for a constant

    @property
    def point(self) -> Array:
        return self.simulation.point

    @property
    def disturbances(self) -> tuple[Disturbance, ...]:
        return tuple(output.disturbance for output in self.outputs)

    @property
    def charge(self) -> float:
        """What one parameter must gain in the cost to pay for itself (Schwarz 1978)."""
        return float(np.log(sum(map(len, self.predictor.seen))))

    @cached_property
    def score(self) -> float:
        """The Bayesian information criterion, by which any two estimates on the same rows compare. Lower is better."""
        size = self.predictor.size + sum(each.size for each in self.disturbances)
        return self.cost + size * self.charge + self.simulation.penalty

    def under(self, disturbances: Sequence[Disturbance]) -> "Estimate":
        return evaluate(self.predictor, self.simulation, disturbances)


def evaluate(predictor: Predictor, simulation: Simulation, disturbances: Sequence[Disturbance]) -> Estimate:
    outputs = tuple(
        OutputFit(predictor, *parts) for parts in zip(predictor.seen, simulation.outputs, disturbances, strict=True)
    )
    distances, precisions = predictor.prior(simulation.point)
    prior = np.square(distances * precisions).sum() + np.square(predictor.restraints(simulation.point)[0]).sum()
    cost = predictor.weight * sum(each.deviance for each in outputs) + float(prior)
    return Estimate(predictor, simulation, outputs, cost if np.isfinite(cost) else np.inf)


def estimate_at(
    predictor: Predictor, point: Array, disturbances: Sequence[Disturbance] = (), near: Simulation | None = None
) -> Estimate | None:
    """None if the model diverges. Disturbances are white unless they are given."""
    simulation = predictor.simulate(point, near)
    return (
        evaluate(predictor, simulation, disturbances or [Disturbance()] * len(predictor.seen)) if simulation else None
    )

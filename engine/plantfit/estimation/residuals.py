"""An estimate's residuals, regressed on terms that its model lacks."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plantfit.common.arrays import Array
from plantfit.estimation.least_squares import model_jacobians
from plantfit.estimation.likelihood import Estimate, OutputFit
from plantfit.models.transfer import Transfer

BAND_RATIO = 3.0  # between the time constants of neighbouring bands
BAND_EDGE, FLAT = 0.02, 0.7  # of an input's power a little lower down: beyond a band, and inside it
FEWEST_LINES = 60  # below an edge; the spectrum of a few steps has dips of its own
USUAL_MISFIT = 0.1  # of the response, for each further term


class Misfit(NamedTuple):
    """What further terms would explain of the innovations, by a score test."""

    significant: bool
    size: float  # what they would add to the prediction, as a share of the response


@dataclass(frozen=True, eq=False)
class Residuals:
    """One output of an estimate, ready to be regressed on further terms."""

    estimate: Estimate
    output: int
    jacobian: Array

    @staticmethod
    def of(estimate: Estimate) -> list["Residuals"]:
        return [Residuals(estimate, at, each) for at, each in enumerate(model_jacobians(estimate))]

    @property
    def fit(self) -> OutputFit:
        return self.estimate.outputs[self.output]

    @cached_property
    def _used(self) -> Array:
        return basis_of(np.nan_to_num(self.jacobian), np.linalg.norm(np.nan_to_num(self.jacobian), axis=0))

    @cached_property
    def innovations(self) -> Array:
        """Of unit variance."""
        return self.fit.relative_to(self.fit)

    def whitened(self, terms: Array) -> Array:
        return self.fit.whiten(terms) / np.sqrt(self.fit.variance)

    def fresh(self, terms: Array) -> Array:
        """Whitened, and less what the model's parameters would take up."""
        left = self.fit.projected(self.whitened(terms))
        return left - self._used @ (self._used.T @ left)

    def through(self, source: int, signal: Array) -> Array | None:
        return self.estimate.predictor.through(self.estimate, self.output, source, signal)

    def lagged(self, signal: Array, term: Transfer) -> Array:
        """On the observed rows. A held signal is half a row late, which is made up for."""
        inputs, rows = self.estimate.predictor.inputs, self.fit.seen.rows
        if not len(term.poles):
            return signal[rows]
        between = (signal + np.where(np.append(inputs.age[1:], 0) > 0, np.roll(signal, -1), signal)) / 2
        return inputs.response(term, between, rows)

    @cached_property
    def linear(self) -> bool:
        return self.through(0, self.estimate.predictor.inputs.values[:, 0]) is not None

    @cached_property
    def responses(self) -> dict[int, Array]:
        """On every row, to each input that acts. A model that is no sum of such parts has its whole under each
        input."""
        values = self.estimate.predictor.inputs.values
        if not self.linear:
            whole = np.interp(np.arange(len(values)), self.fit.seen.rows, self.fit.response)
            return dict.fromkeys(range(values.shape[1]), whole)
        parts = {source: self.through(source, signal) for source, signal in enumerate(values.T)}
        return {source: part for source, part in parts.items() if part is not None and np.ptp(part) > 0}

    @property
    def strongest(self) -> int:
        return max(self.responses, key=lambda source: self.responses[source].std())

    @cached_property
    def lags(self) -> list[Transfer]:
        """From none to a third of the log."""
        longest = self.estimate.predictor.inputs.longest / 3
        times = longest / BAND_RATIO ** np.arange(int(np.log(max(longest, 1)) / np.log(BAND_RATIO)), -1, -1)
        return [Transfer(1.0), *(Transfer(1.0, (1.0, time)) for time in times.tolist())]

    @cached_property
    def banded(self) -> dict[int, Array]:
        """Each response split into bands that sum to it, from the fastest."""
        split: dict[int, Array] = {}
        for part in self.responses.values():
            if id(part) not in split:
                lagged = np.column_stack([self.lagged(part, lag) for lag in self.lags])
                split[id(part)] = -np.diff(lagged - part[0], append=0)
        return {source: split[id(part)] for source, part in self.responses.items()}

    def band_edge(self, source: int) -> float:
        """The frequency at which an input's flat spectrum ends, as a multisine's does; what lies beyond is the noise of
        its measurement. Infinite if there is no such edge."""
        signal = self.estimate.predictor.inputs.values[:, source]
        power = np.square(np.abs(np.fft.rfft((signal - signal.mean()) * np.hanning(len(signal)))))
        lines, sums = np.geomspace(FEWEST_LINES, max(len(power) / 1.5, FEWEST_LINES), 200), np.r_[0, np.cumsum(power)]
        above, below, lower = (
            np.diff(np.interp(np.outer(lines, ends), np.arange(len(sums)), sums))[:, 0] / (lines * np.ptp(ends))
            for ends in ((1.0, 1.4), (0.6, 0.85), (0.3, 0.45))
        )
        edges = lines[(above < BAND_EDGE * below) & (below > FLAT * lower)]
        return float(2 * np.pi * edges[0] / len(signal)) if len(edges) and len(signal) > 8 * FEWEST_LINES else np.inf

    def misfit(self, terms: Array) -> Misfit:
        """Significant about once in 10,000 times by chance."""
        basis = basis_of(self.fresh(terms), np.linalg.norm(self.whitened(terms), axis=0))
        count = basis.shape[1]
        left = self.fit.filter.count - self._used.shape[1] - len(self.fit.coefficients) - count
        if not count or left < count:
            return Misfit(False, 0.0)
        shares = self.innovations @ basis
        explained, total = float(shares @ shares), float(self.innovations @ self.innovations)
        statistic = self.fit.weight * explained / ((total - explained) / left + 1e-300)
        significant = statistic > count + 4 * np.sqrt(2 * count * (1 + count / left)) + 6
        # Terms that the rows hardly show must not count at any size that chance gives them.
        unit = terms / (terms.std(axis=0) + 1e-12) * USUAL_MISFIT * self.fit.response.std()
        fresh = self.fresh(unit)
        added = unit @ np.linalg.solve(fresh.T @ fresh + np.eye(unit.shape[1]), self.innovations @ fresh)
        known = np.column_stack([self.fit.response, np.ones(len(added))])
        size = (added - known @ np.linalg.lstsq(known, added)[0]).std()
        return Misfit(bool(significant), float(min(size, self.fit.errors.std()) / (self.fit.response.std() + 1e-300)))


def basis_of(columns: Array, sizes: Array) -> Array:
    """Orthonormal, of the directions that have kept a share of their size."""
    if not columns.size:
        return columns
    left, values, _ = np.linalg.svd(columns / (sizes + 1e-12), full_matrices=False)
    return left[:, values > 1e-5]

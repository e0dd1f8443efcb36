"""Each input's dead time, from how the error of a flexible linear model grows as that input is delayed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plantfit.common.arrays import Array, Indices
from plantfit.common.stopping import checkpoint
from plantfit.data.dataset import Segment
from plantfit.data.diagnostics.evidence import longest_segments
from plantfit.models import banded

MOST_ROWS = 10_000
LONGEST_LAG = 2000
# A later lag is as good as the best while rows * log(error ratio) stays below this: about three standard deviations.
TOLERANCE = 9.0
# Leaving a lag out must be proven harmless; a lag far beyond the first must be proven useful.
CLEAR_GAIN = 25.0
SHORT_LAG, EARLY_SHARE = 4, 12  # a longer lag is tried earlier by 1/12 of itself


@dataclass(frozen=True, eq=False)
class DeadTime:
    first_lag: int  # 0 is direct feedthrough, 1 no dead time
    lags: Indices  # the lags tried
    error: Array  # the RMS error with each as the input's first, relative to the best

    @property
    def samples(self) -> int:
        return max(self.first_lag - 1, 0)

    def at_stride(self, stride: int) -> "DeadTime":
        """In rows of the log, when it was found on every `stride`th row."""
        lags = np.where(self.lags > 1, (self.lags - 1) * stride + 1, self.lags)
        return DeadTime(self.first_lag, lags, self.error).settled(self.first_lag, stride)

    def settled(self, first_lag: int, stride: int) -> "DeadTime":
        return DeadTime((first_lag - 1) * stride + 1 if first_lag > 1 else first_lag, self.lags, self.error)


def early_lags(first_lags: tuple[int, ...]) -> tuple[int, ...]:
    """A slow start passes for dead time. Lags a little too early cost a state; too late, they cannot be made up for."""
    return tuple(1 if lag <= SHORT_LAG else lag - max(2, lag // EARLY_SHARE) for lag in first_lags)


def smoothed(values: Array, time_constant: float) -> Array:
    """A first-order low-pass of one signal, starting at its first value."""
    pole = np.exp(-1 / time_constant)
    forcing = (1 - pole) * (values - values[0])
    return banded.solve(np.full((len(values), 1, 1), pole), ((0, 1),), forcing[:, None])[:, 0] + values[0]


def delayed(values: Array, lag: int) -> Array:
    return values[np.maximum(np.arange(len(values)) - lag, 0)]


def _bank(values: Array, lags: int, time_constants: Sequence[float]) -> Array:
    """A few columns that can stand for a long past."""
    checkpoint()
    return np.column_stack(
        [delayed(values, lag) for lag in range(lags)] + [smoothed(values, t) for t in time_constants]
    )


class _Scan:
    def __init__(self, segments: Sequence[Segment]) -> None:
        segments = longest_segments(segments, MOST_ROWS, len(segments))
        self.longest = min(len(segments[0]) // 5, LONGEST_LAG)
        constants = [t for t in (2.0, 6.0, 20.0, 70.0, 250.0) if t < len(segments[0]) / 6]
        lengths = [len(segment) for segment in segments]
        self._begins = np.repeat(np.cumsum([0, *lengths[:-1]]), lengths)
        self._rows = np.flatnonzero(np.arange(sum(lengths)) - self._begins >= 4)
        inputs = range(segments[0].inputs.shape[1])
        self.banks = [np.vstack([_bank(s.inputs[:, i], 2, constants) for s in segments]) for i in inputs]
        self.squares = [np.vstack([_bank(s.inputs[:, i] ** 2, 2, constants) for s in segments]) for i in inputs]
        past = np.vstack([np.hstack([_bank(y, 4, constants) for y in s.outputs.T]) for s in segments])
        self.past = np.column_stack([self.at(past, 1), np.ones(len(self._rows))])
        self.targets = np.vstack([segment.outputs for segment in segments])[self._rows]
        self.possible = len(self._rows) > 2 * (self.past.shape[1] + sum(bank.shape[1] for bank in self.banks))

    def at(self, bank: Array, lag: int) -> Array:
        return bank[np.maximum(self._rows - lag, self._begins[self._rows])]

    def settle(self, index: int, current: list[int]) -> DeadTime:
        """An input that acts alike in both directions shows only through its square, which then stands in for it."""
        found, loss = self._best_lag(self.banks[index], index, current)
        by_square, square_loss = self._best_lag(self.squares[index], index, current)
        if square_loss > loss - CLEAR_GAIN:
            return found
        self.banks[index] = self.squares[index]
        return by_square

    def _best_lag(self, signals: Array, index: int, current: list[int]) -> tuple[DeadTime, float]:
        others = [
            self.at(bank, lag) for i, (bank, lag) in enumerate(zip(self.banks, current, strict=True)) if i != index
        ]
        basis = np.linalg.qr(np.column_stack([self.past, *others]))[0]
        targets = self.targets - basis @ (basis.T @ self.targets)
        losses: dict[int, float] = {}

        def try_lags(lags: Indices) -> None:
            for lag in set(lags.tolist()) - set(losses):
                checkpoint()
                columns = self.at(signals, lag)
                columns -= basis @ (basis.T @ columns)
                fitted = columns @ np.linalg.lstsq(columns.T @ columns, columns.T @ targets, rcond=1e-12)[0]
                losses[lag] = len(targets) * float(np.log(np.square(targets - fitted).mean(axis=0) + 1e-14).sum())

        try_lags(np.r_[np.arange(min(self.longest, 48) + 1), np.geomspace(1, self.longest, 120).astype(int)])
        for reach in (0.04, 0.01):
            best = min(losses, key=losses.__getitem__)
            try_lags(np.linspace(best * (1 - reach) - 3, best * (1 + reach) + 3, 25).astype(int).clip(0, self.longest))
        lags = np.array(sorted(losses))
        excess = np.array([losses[lag] for lag in lags]) - min(losses.values())
        chosen = int(excess.argmin())
        if excess[:4].min() < CLEAR_GAIN:
            chosen = int(excess[:4].argmin())
        if excess.max() < CLEAR_GAIN:
            chosen = 1  # the input shows no effect at all
        else:
            # The bank can stand for a sample or two of delay by itself.
            chosen += int(np.cumprod(excess[chosen + 1 : chosen + 3] - excess[chosen] < TOLERANCE).sum())
        return DeadTime(int(lags[chosen]), lags, np.exp(excess / (2 * targets.size))), min(losses.values())


def estimate_dead_times(segments: Sequence[Segment]) -> tuple[DeadTime, ...]:
    """From scaled segments. A record too short to tell gives no dead time."""
    scan = _Scan(segments)
    found = [DeadTime(1, np.array([1]), np.ones(1))] * len(scan.banks)
    if scan.possible:
        for _ in range(1 if len(found) == 1 else 2):
            for index in range(len(found)):
                found[index] = scan.settle(index, [dead_time.first_lag for dead_time in found])
    return tuple(found)


def inputs_matter(segments: Sequence[Segment], first_lags: Sequence[int]) -> bool:
    """Do the inputs, or their magnitudes, predict any output better than its own past does, beyond chance?"""
    scan = _Scan(segments)
    if not scan.possible:
        return True

    def log_errors(columns: Array) -> Array:
        checkpoint()
        basis = np.linalg.qr(columns)[0]
        return np.log(np.square(scan.targets - basis @ (basis.T @ scan.targets)).mean(axis=0) + 1e-14)

    plain = np.hstack([scan.at(bank, lag) for bank, lag in zip(scan.banks, first_lags, strict=True)])
    for columns in (plain, np.hstack([plain, np.abs(plain)])):
        gain = len(columns) * (log_errors(scan.past) - log_errors(np.hstack([scan.past, columns]))).max()
        # By chance the gain is chi-squared, and each input's lag was the best of many.
        if gain > columns.shape[1] + 5 * np.sqrt(2 * columns.shape[1]) + 10 * len(first_lags):
            return True
    return False

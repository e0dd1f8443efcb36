"""Running dynamics over data without a Python loop over time: Newton's method on the whole trajectory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plantfit.common.arrays import Array, Indices, Mask
from plantfit.common.stopping import checkpoint
from plantfit.common.work import charge, pass_work
from plantfit.models import banded
from plantfit.models.dynamics import Dynamics

WINDOW = 4096  # rows solved at once: small enough for the cache, and for Newton to converge
NEWTON_ITERATIONS = 24
MOST_CHANNELS = 40  # Newton's work grows with their square, and with more a loop over the rows is quicker
TOLERANCE = 1e-13
DIVERGED = 1e6  # standard deviations


class Piece(NamedTuple):
    """One run from a fresh start, in scaled units."""

    tapped: Array  # (rows, input taps)
    inputs: Array
    outputs: Array
    warmup: int  # leading rows whose measured outputs correct the state


@dataclass(frozen=True, eq=False)
class Batch:
    """Pieces end to end, each behind `depth` lead rows that hold its starting z."""

    tapped: Array
    measured: Array
    corrected: Mask
    lead: Mask
    firsts: Array  # each piece's first [y, u, 1]
    piece: Indices  # which piece each row belongs to
    rows: tuple[slice, ...]  # where each piece's own rows are

    def __len__(self) -> int:
        return len(self.lead)


def stack(dynamics: Dynamics, pieces: Sequence[Piece]) -> Batch:
    depth = dynamics.depth
    lengths = np.array([depth + len(piece.tapped) for piece in pieces])
    ends = np.cumsum(lengths)
    chunk = banded.chunk_length(depth)
    total = -(-ends[-1] // chunk) * chunk  # padded with lead rows
    tapped, measured = np.zeros((total, len(dynamics.input_taps))), np.zeros((total, dynamics.n_outputs))
    corrected, lead = np.zeros(total, bool), np.ones(total, bool)
    rows = tuple(slice(end - length + depth, end) for end, length in zip(ends, lengths, strict=True))
    for place, piece in zip(rows, pieces, strict=True):
        tapped[place], measured[place], lead[place] = piece.tapped, np.nan_to_num(piece.outputs), False
        corrected[place][: piece.warmup] = True
    firsts = np.array([[*piece.outputs[0], *piece.inputs[0], 1.0] for piece in pieces])
    lengths[-1] += total - ends[-1]
    return Batch(tapped, measured, corrected, lead, firsts, np.repeat(np.arange(len(pieces)), lengths), rows)


class Linearized(NamedTuple):
    regressors: Array
    z: Array
    jacobians: Array  # of z in the feedback taps
    predicted: Array  # the outputs before any correction


class Trajectory:
    """One set of weights on one batch. `z` and `predicted` are valid once `solve` has returned True."""

    def __init__(self, dynamics: Dynamics, weights: Array, batch: Batch, guess: Array | None = None) -> None:
        self.dynamics, self.weights, self.batch = dynamics, weights, batch
        self.gain, start = dynamics.warmup_matrices(weights)
        self._starts = batch.firsts @ start.T
        # `depth` rows of zeros come first, so that taps never index before the array.
        self._padded = np.zeros((dynamics.depth + len(batch), dynamics.channels))
        self.z = self._padded[dynamics.depth :]
        depth, channels = dynamics.depth, dynamics.channels
        self._past = sliding_window_view(self._padded.ravel(), depth * channels)[::channels]
        self._fed_back = np.array([(depth - lag) * channels + channel for channel, lag in dynamics.feedback], int)
        self._cold = guess is None
        if guess is not None:
            self.z[:] = guess
        self.predicted = np.full((len(batch), dynamics.n_outputs), np.nan)

    def _regressors(self, start: int, stop: int) -> Array:
        return np.concatenate([self._past[start:stop, self._fed_back], self.batch.tapped[start:stop]], axis=1)

    def _settle(self, start: int, z: Array) -> Array:
        """Apply corrections and starts to freshly computed rows, in place; returns the uncorrected outputs."""
        batch, rows = self.batch, slice(start, start + len(z))
        predicted = z[:, -self.dynamics.n_outputs :].copy()
        if (corrected := batch.corrected[rows]).any():
            z[corrected] += (batch.measured[rows][corrected] - predicted[corrected]) @ self.gain.T
        if (lead := batch.lead[rows]).any():
            z[lead] = self._starts[batch.piece[rows][lead]]
        return predicted

    def linearize(self, start: int, stop: int) -> Linearized:
        dynamics = self.dynamics
        charge(dynamics.map.overhead * pass_work(stop - start, dynamics.size, dynamics.channels, dynamics.depth))
        r = self._regressors(start, stop)
        if dynamics.map.is_linear:
            z, jacobians = dynamics.evaluate(self.weights, r), dynamics.linearize(self.weights, r[:1])[1]
            jacobians = np.repeat(jacobians[:, :, : len(dynamics.feedback)], len(r), axis=0)
        else:
            z, jacobians = dynamics.linearize(self.weights, r)
            jacobians = jacobians[:, :, : len(dynamics.feedback)]
        predicted = self._settle(start, z)
        corrected = self.batch.corrected[start:stop]
        jacobians[corrected] -= self.gain @ jacobians[corrected, -self.dynamics.n_outputs :]
        jacobians[self.batch.lead[start:stop]] = 0
        return Linearized(r, z, jacobians, predicted)

    def _newton(self, start: int, stop: int, tolerance: float) -> int:
        """Returns the row up to which the trajectory is solved; errors only travel forwards, so that row only rises."""
        for iteration in range(NEWTON_ITERATIONS):
            checkpoint()
            local = self.linearize(start, stop)
            gap = local.z - self.z[start:stop]
            unsolved = ~(np.abs(gap) <= tolerance * (1 + np.abs(local.z))).ravel()
            solved = int(unsolved.argmax()) // gap.shape[1] if unsolved.any() else stop - start
            self.predicted[start : start + solved] = local.predicted[:solved]
            start += solved
            if start == stop:
                break
            rows = self.z[start:stop]
            change = banded.solve(local.jacobians[solved:], self.dynamics.feedback, gap[solved:])
            rows += change
            if tolerance > TOLERANCE and np.abs(change).max() < 0.3 * np.sqrt(tolerance):
                # The next change would be about this one squared.
                self.predicted[start:stop] = rows[:, -self.dynamics.n_outputs :]
                return stop
            if not np.abs(rows).max() < 1e3:
                # Far iterates say nothing; keep them finite, and let only the leading rows be large.
                bound = DIVERGED if iteration % 2 else 1e3
                np.clip(np.nan_to_num(rows, copy=False), -bound, bound, out=rows)
        return start

    def _loop(self, start: int, stop: int) -> int:
        """Row by row; returns the row at which the run diverged, or `stop`."""
        charge(self.dynamics.map.overhead * 3e-5 * (stop - start))
        for row in range(start, stop):
            if not row % 256:
                checkpoint()
            z = self.dynamics.evaluate(self.weights, self._regressors(row, row + 1))
            predicted = self._settle(row, z)
            if not np.abs(z).max() < DIVERGED:
                return row
            self.z[row], self.predicted[row] = z[0], predicted[0]
        return stop

    def solve(self, *, patient: bool = True, tolerance: float = TOLERANCE) -> bool:
        """False if the run diverges or, unless `patient`, if Newton cannot follow it. Unsolved outputs stay NaN."""
        start, window = 0, WINDOW
        with np.errstate(all="ignore"):
            if self.dynamics.channels > MOST_CHANNELS:
                return self._loop(0, len(self.batch)) == len(self.batch)
            while start < len(self.batch):
                stop = min(start + window, len(self.batch))
                if self._cold:
                    self.z[start:stop] = 0
                    self.z[start:stop, -self.dynamics.n_outputs :] = self.batch.measured[start:stop]
                start = self._newton(start, stop, tolerance)
                if start == stop:
                    window = min(2 * window, WINDOW)
                    continue
                if not patient:
                    return False
                window, stop = max(window // 4, 64), min(start + 64, len(self.batch))
                if (start := self._loop(start, stop)) < stop:
                    return False
        return True


def run_population(dynamics: Dynamics, population: Array, batch: Batch) -> Array:
    """Predicted outputs (candidates, rows, outputs). Candidates and pieces advance together, a row at a time."""
    depth, outputs = dynamics.depth, dynamics.n_outputs
    gain, start = dynamics.warmup_matrices(population)
    begins, ends = np.array([[rows.start, rows.stop] for rows in batch.rows]).T
    recent = np.empty((len(population), len(begins), depth, dynamics.channels))
    recent[:] = (batch.firsts @ start.mT)[..., None, :]
    channel, lag = np.array(dynamics.feedback, dtype=int).reshape(-1, 2).T
    r = np.empty((len(population), len(begins), len(lag) + len(dynamics.input_taps)))
    predicted = np.zeros((len(population), len(batch), outputs))
    for step in range(int((ends - begins).max())):
        checkpoint()
        running = begins + step < ends
        rows = np.minimum(begins + step, ends - 1)
        r[..., : len(lag)] = recent[:, :, (step - lag) % depth, channel]
        r[..., len(lag) :] = batch.tapped[rows]
        z = dynamics.evaluate(population, r)
        predicted[:, rows[running]] = z[:, running, -outputs:]
        if (corrected := batch.corrected[rows]).any():
            z += ((batch.measured[rows] - z[..., -outputs:]) * corrected[:, None]) @ gain.mT
        recent[:, :, step % depth] = z
    return predicted

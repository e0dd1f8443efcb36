"""The shape of a loop's wave, which needs no model and no setpoint.

While a valve sticks, the measurement rests or creeps on, and the output travels until the valve slips. Each half wave
is therefore flat, or peaks late. A load that a sound valve works against peaks early, and a linear loop draws a sine.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy

from plantfit.common.arrays import Array
from plantfit.data.diagnostics.loop import robust_deviation

POINTS = 24  # to which each half wave is stretched
FEWEST_HALVES = 6  # three cycles, the fewest whose scatter gives a standard error
SQUARE = 1 / 3  # the flatness of a square wave, which no valve's wave exceeds
SLIGHT = 0.05  # a harmonic that the curvature of a sound plant may give
MARKED = 1 / 9  # and one that it may pass on from another loop's cycle: that of a triangle
LIKELY, SURE = 2.0, 3.0  # standard errors
TRAVELS = 0.3  # a triangle travels half its swing in the middle half of its time
CROSSED = 0.3  # of the amplitude, by which the wave must pass its middle


@dataclass(frozen=True)
class Shape:
    """The first two are harmonics of the usual half wave, as shares of its fundamental. A sine has none."""

    flatness: float  # 1/3 for a square wave, and -1/9 for a triangle
    lateness: float  # negative if it peaks early
    doubt: float  # the standard error of each
    travel: float  # of the output, one way, during the middle of a half wave, as a share of its swing
    swing: float  # of the output, in its unit
    unsteadiness: float  # how much the output's swings vary, over how much their durations do

    def _departs(self, least: float, errors: float) -> bool:
        """From a sine, by so much and so many standard errors, in the way of a sticking valve."""
        size = np.hypot(max(self.flatness, 0), max(self.lateness, 0))
        possible = max(-self.lateness, self.flatness - SQUARE) < self.doubt + SLIGHT / 2
        return bool(possible and size > max(least, errors * self.doubt) and self.travel > TRAVELS)

    @property
    def hints_at_sticking(self) -> bool:
        return self._departs(SLIGHT, LIKELY)

    @property
    def shows_sticking(self) -> bool:
        """A valve slips after a set travel, however long that takes. A load keeps its time instead."""
        return self._departs(SLIGHT, SURE) and self.unsteadiness < 1

    @property
    def proves_sticking(self) -> bool:
        """Without the support of a fit."""
        return self.shows_sticking and self._departs(MARKED, SURE)


def _crossings(wave: Array) -> Array:
    """Of zero, in rows, by a wave of about unit amplitude."""
    clear = np.flatnonzero(np.abs(wave) > CROSSED)
    found = []
    for turn in np.flatnonzero(np.diff(np.sign(wave[clear]))).tolist():
        flank = wave[clear[turn] : clear[turn + 1] + 1] * np.sign(wave[clear[turn]])
        found.append(clear[turn] - 0.5 + np.clip(0.5 + flank / np.abs(np.diff(flank)).max(), 0, 1).sum())
    return np.array(found)


def shape_of(op: Array, errors: Array, period: float) -> Shape | None:
    """`period` is in rows, and need only be rough. None if there are too few half waves."""
    filters, span = scipy.ndimage, int(1.3 * period)
    smooth, op = (filters.gaussian_filter1d(each, period / 60) for each in (errors, op))
    high, low = (
        filters.uniform_filter1d(end(smooth, span), span)
        for end in (filters.maximum_filter1d, filters.minimum_filter1d)
    )
    middle = (high + low) / 2
    crossings = _crossings(2 * (smooth - middle) / np.maximum(high - low, 1e-9 * np.ptp(smooth) + 1e-200))
    if len(crossings) <= FEWEST_HALVES:
        return None
    phases = (np.arange(POINTS) + 0.5) / POINTS
    rows = np.array([start + phases * (stop - start) for start, stop in pairwise(crossings)])
    halves, outputs = (np.interp(rows, np.arange(len(op)), each) for each in (errors - middle, op))
    first, second, third = (halves @ np.sin(np.pi * np.outer(phases, [1, 2, 3]))).T
    shares = np.array([third, -second]) / np.where(first, first, np.inf)
    usual = np.median(shares, axis=1)
    swings = np.ptp(np.hstack([outputs[:-1], outputs[1:]]), axis=1)
    moved = np.sign(first) * (outputs[:, -POINTS // 4 - 1] - outputs[:, POINTS // 4])
    periods = crossings[2:] - crossings[:-2]
    return Shape(
        float(usual[0]),
        float(usual[1]),
        1.25 * robust_deviation(shares - usual[:, None]) / np.sqrt(len(first)),
        float(abs(np.median(moved)) / (np.median(swings) + 1e-200)),
        float(np.median(swings)),
        float(swings.std() * periods.mean() / (swings.mean() * periods.std() + 1e-200)),
    )

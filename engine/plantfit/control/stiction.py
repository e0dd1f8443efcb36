"""Whether a valve sticks, from the fit of a valve with friction and from the shape of the wave.

The fitted valve stays until the controller's output is `static` away from it, and then slips to within `sliding` of
it. Such a valve can mimic much, so it is blamed only if it beats each innocent explanation: a sound valve ahead of as
simple a plant, any linear plant under any stationary load, and a load of any shape that repeats by the clock.
It is cleared only if one of those beats it. Where neither wins, the log cannot tell.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plantfit.common.arrays import Array
from plantfit.control.oscillation import harmonics, strongest_period
from plantfit.control.record import sensor_noise
from plantfit.control.sketch import SMOOTHINGS, Measurement, Sketch, blocks, longest_delay, measured_rows, stride_for
from plantfit.control.wave import Shape, shape_of
from plantfit.data.stretches import runs

MOST_BLOCKS, FEWEST_BLOCKS, FEWEST_POINTS = 800, 100, 16  # more blocks only cost time; fewer fit any valve
LAGS, HARMONICS = 12, 12  # of the linear plant, and of the repeating load
FLUKES = 3  # blocks whose gain is not counted: a valve can be found to fit any one upset
CLEAR, FAINT = 40.0, 15.0  # of twice the log likelihood ratio; without friction, the search gains up to about 30
LEAST_SHARE = 0.1  # of the error, for the valve to explain: in a long record any slight misfit is significant
GREAT_SHARE = 0.25  # which no search finds in a sound loop that keeps no clock; losing by it overrules the shape
FEWEST_TURNS = 3  # of a valve that is blamed, as a few setpoint steps up and down make
SET_TRAVEL = 0.5  # of unsteadiness: a wandering load's swings vary about as much as their durations
AHEAD = 0.5  # the sine of twice the output's lead: 15 to 75 degrees, for either sign of the gain
FEWEST_STOPS = 3  # at zero, that show a drive
PLAINLY = 2.0  # the ratio of errors by which the valve or the repeating load plainly beats the other
SHOWS_A_SLIP = 6  # rows in a period: with fewer, the harmonics alias
SHOWS_A_SHAPE = 8  # true points in a period: compression draws any wave with fewer as a triangle or a trapezoid
WIDE_TRAVEL, NO_FLOW = 25.0, 0.1  # percent of the output, and the share of its setpoint that the measurement reaches


@dataclass(frozen=True)
class Stiction:
    band: float  # how far the output must turn back before the valve moves, in its unit
    jump: float  # how far the valve then slips; zero for backlash, and NaN if only the wave's shape tells
    finding: Literal["fit", "shape", "shut", "ahead", "unclear", "unseen", "sound"]  # unseen: no sign, but not cleared
    strength: float = 0.0  # the logarithm of a sound valve's error over this one's

    @property
    def found(self) -> bool:
        return self.finding in ("fit", "shape", "shut")


def valve_courses(op: Array, valves: Array) -> Array:
    """(valves, rows). A valve is its static and its sliding friction, and whether it goes on once it moves."""
    static, sliding, goes_on = valves.T
    position, way, courses = np.full(len(valves), op[0]), np.zeros(len(valves)), np.empty((len(op), len(valves)))
    for row, value in enumerate(op):
        pull = value - position
        moves = (np.abs(pull) > static) | (pull * way > sliding)
        side = np.sign(pull)
        position = courses[row] = np.where(moves, value - side * sliding, position)
        way = side * moves * goes_on
    return courses.T


def _innovations(target: Array, lagged: list[Array], present: Array, lags: int) -> tuple[Array, int]:
    """Their squares, and their degrees of freedom. The same block's output is left out: it reacts to the target."""
    terms = np.hstack([*(sliding_window_view(each, lags + 1)[:, :-1] for each in lagged), present[lags:]])
    terms = terms / (np.linalg.norm(terms, axis=0) + 1e-200)
    weights = np.linalg.solve(terms.T @ terms + 1e-9 * np.eye(len(terms.T)), terms.T @ target[lags:])
    return (target[lags:] - terms @ weights) ** 2 + 1e-200, len(terms) - len(weights)


@dataclass(frozen=True, eq=False)
class _Evidence:
    op: Array
    sp: Array
    measured: Measurement
    oscillation: float | None  # its period in blocks

    @cached_property
    def period(self) -> float:
        """In blocks. An uneven cycle is no regular oscillation, but still has a usual length."""
        return strongest_period(blocks(self.measured.pv - self.sp, self.measured.stride), 3, self.oscillation)

    @property
    def delay(self) -> int:
        return longest_delay(len(self.measured.changes), self.oscillation)

    @cached_property
    def shape(self) -> Shape | None:
        return shape_of(self.op, self.measured.pv - self.sp, self.period * self.measured.stride)

    @cached_property
    def valve(self) -> tuple[float, float, Array, Sketch]:
        """The best one's band, jump and course, and the plant behind it."""
        # Two steps a block time a slip well enough, and keep the loop over rows short.
        steps = 2 if self.measured.stride > 3 else self.measured.stride
        op, swing = blocks(self.op, self.measured.stride // steps), float(np.ptp(np.quantile(self.op, [0.01, 0.99])))

        def best_of(
            bands: Array, shares: Array, lags: int, noises: Sequence[float]
        ) -> tuple[float, float, Array, Sketch]:
            tried = np.array(list(product(bands, shares, (0, 1))))
            band, share, goes_on = tried.T
            valves = np.column_stack([band * (1 + share) / 2, band * (1 - share) / 2, goes_on])
            courses = blocks(valve_courses(op, valves), steps)
            best, sketch = self.measured.search(courses, self.delay, lags, noises)
            return float(band[best]), float(share[best]), courses[best], sketch

        band, share, *_ = best_of(
            np.geomspace(swing / 30, 1.05 * swing, 28), np.array([0, 0.25, 0.5, 1]), 5, (0.0, 0.8)
        )
        shares = np.unique(np.clip(share + np.array([-0.2, -0.1, 0, 0.1, 0.25]), 0, 1))
        band, share, course, sketch = best_of(band * np.geomspace(1 / 1.13, 1.13, 9), shares, 9, SMOOTHINGS)
        return band, band * share, course, self.measured.refined(course, sketch, self.delay)

    @cached_property
    def _phasors(self) -> list[complex]:
        """Of the output, the measurement and the setpoint, at the oscillation's period."""
        turning = np.exp(-2j * np.pi * np.arange(len(self.op)) / (self.period * self.measured.stride))
        return [2 * np.mean((each - each.mean()) * turning) for each in (self.op, self.measured.pv, self.sp)]

    @property
    def _ahead(self) -> bool:
        """Whether the output runs ahead of the measurement. At a fixed setpoint a PI controller's can only lag, though
        a historian that holds its value may delay it by so much that it seems to lead."""
        if not self.oscillation or self.measured.sign or np.ptp(self.sp) or len(measured_rows(self.op)) < len(self.op):
            return False
        op, pv, _ = np.angle(self._phasors)
        return bool(np.sin(2 * (op - pv)) > AHEAD)

    @property
    def _led(self) -> bool:
        """Whether the wave comes by the setpoint, logged or not. No load is then needed to explain it."""
        _, pv, sp = self._phasors
        logged = self.oscillation and np.ptp(self.sp) and abs(sp) > max(self.sp.std(), abs(sp - pv) / 2)
        return bool(logged) or self._ahead

    @property
    def _orders(self) -> int:
        return 0 if self._led else int(min(self.period / 2, HARMONICS, len(self.measured.points[0]) / 8))

    @cached_property
    def over_sound_valve(self) -> float:
        """That one may have twice the dead time, or friction would gain by standing in for a delay."""
        sound = self.measured.linear(self.op, 2 * self.delay)
        return min(len(self.measured.points[0]), len(self.measured.changes)) * float(
            np.log(sound.error / self.valve[3].error)
        )

    @cached_property
    def over_linear_plant(self) -> tuple[float, float]:
        """Of a long regression on the past, with and without a repeating load. The valve is added to it as the sketch
        has it, and then through any plant."""
        measured, pv, target = self.measured, self.measured.pv, self.measured.changes
        known = [self.op]
        if pv.min() < 0 < pv.max():
            # It may be a speed, whose squares friction turns with it, through no fault of any actuator.
            moving = np.abs(pv) > 3 * sensor_noise([pv])
            known += [self.op * moving, np.sign(pv) * moving]
        *past, moves = np.diff(blocks(np.array([*known, self.sp]), measured.stride))
        present = np.column_stack([np.ones(len(target)), moves])
        lags = int(np.clip(len(target) // 20, 4, max(self.valve[3].dead_time + 4, LAGS)))
        left = target - np.diff(self.valve[3].response(self.valve[2]))
        loads = (harmonics(np.arange(len(target)), self.period, orders) for orders in (0, self._orders))
        rivals = [_innovations(target, [target, *past], np.hstack([present, load]), lags) for load in loads]

        def evidence(squares: Array, freedom: int) -> float:
            usual = ((np.argsort(rival - squares)[:-FLUKES], rival / spare) for rival, spare in rivals)
            return min(freedom * float(np.log(freedom * rival[at].sum() / squares[at].sum())) for at, rival in usual)

        free = _innovations(target, [target, *past, np.diff(self.valve[2])], present, lags)
        return evidence(*_innovations(left, [left, *past], present, lags)), evidence(*free)

    @cached_property
    def against_clock(self) -> float:
        """The valve's error over that of a load which repeats exactly, or of a mere drift if the setpoint leads."""
        time = self.measured.points[0]
        error = self.measured.error_of(harmonics(time, self.period, self._orders).T) / (len(time) - 2 * self._orders)
        return self.valve[3].error / len(time) / (error + 1e-200)

    @property
    def _count(self) -> int:
        """Of the independent points."""
        return min(len(self.measured.points[0]), len(self.measured.changes))

    @cached_property
    def _drawn(self) -> float:
        """The true points in a period."""
        return len(measured_rows(self.measured.pv)) / len(self.measured.changes) * self.period

    @property
    def _turns(self) -> int:
        """Of the fitted valve. One that hardly moves fits any calm loop, whose output only cancels the load."""
        slips = np.diff(self.valve[2])
        return int(np.count_nonzero(np.diff(np.sign(slips[np.abs(slips) > 1e-9 * self.valve[0]]))))

    @property
    def _travel_is_set(self) -> bool:
        """Whether the output turns after the same travel each time. Otherwise uneven waves may be a load's."""
        return bool(self.shape and self.shape.unsteadiness < SET_TRAVEL)

    def _fit_shows_friction(self) -> bool:
        shape, simple, (fixed, free) = self.shape, self.over_sound_valve, self.over_linear_plant
        # Few points may fit any plant. The output still shows whether it turns after a set travel.
        few = self._count < len(self.measured.changes) and fixed > -LEAST_SHARE * len(self.measured.changes)
        if few and shape and shape.unsteadiness < 1 and free > CLEAR and self.against_clock < 1 / PLAINLY:
            return True
        # Most loops of a unit are calm. In one that is, the valve must beat any linear plant by more than faintly.
        worked = self.oscillation or self._travel_is_set or (np.ptp(self.sp) and self.against_clock < 1 / PLAINLY)
        if not worked and max(fixed, free) < (FAINT + CLEAR) / 2:
            return False
        # The wave's shape adds to the fit: with it, fainter evidence will do.
        needed = FAINT if shape and shape.shows_sticking else max(CLEAR, LEAST_SHARE * self._count)
        # A smooth load could absorb a slow loop's few slips, but is far-fetched where the valve explains that much.
        great = simple > max(CLEAR, GREAT_SHARE * self._count) and fixed > -FAINT
        return great or (simple > needed and max(fixed, free) > FAINT) or (fixed > needed and simple > 0)

    def stiction(self) -> Stiction:
        (band, jump, *_), shape = self.valve, self.shape
        strength = self.over_sound_valve / self._count
        if self.against_clock < 1 and (self.oscillation or np.inf) * self.measured.stride >= SHOWS_A_SLIP:
            if self._turns >= FEWEST_TURNS and self._fit_shows_friction():
                return Stiction(band, jump, "fit", strength)
            drawn = self._drawn >= SHOWS_A_SHAPE and (self.oscillation or self._travel_is_set)
            share = self.over_linear_plant[0] / len(self.measured.changes)
            if shape and shape.proves_sticking and drawn and min(strength, share) >= -GREAT_SHARE:
                return Stiction(shape.swing, np.nan, "shape", strength)
        simple, linear = self.over_sound_valve, max(self.over_linear_plant)
        hinted = (simple > CLEAR and linear > -FAINT) or min(simple, linear) > FAINT
        hinted = (hinted and self.against_clock < PLAINLY) or bool(shape and shape.hints_at_sticking)
        compressed = self._count < len(self.measured.changes) and self._drawn < SHOWS_A_SHAPE
        if self._ahead or hinted or compressed:
            return Stiction(band, jump, "ahead" if self._ahead else "unclear", strength)
        cleared = simple < -FAINT or linear < -CLEAR or self.against_clock > PLAINLY
        return Stiction(band, jump, "sound" if cleared else "unseen", strength)


def _stays_shut(op: Array, pv: Array, sp: Array) -> bool:
    """Whether the output winds on through half the record while nothing flows. There is then no wave to read."""
    op, pv, sp = (each[len(each) // 2 :] for each in (op, pv, sp))
    return bool(
        abs(op[-1] - op[0]) > max(WIDE_TRAVEL, 0.9 * np.abs(np.diff(op)).sum()) and (abs(pv) < NO_FLOW * sp).all()
    )


def _is_a_drive(pv: Array, sp: Array, stride: int) -> bool:
    """Whether it is told to run both ways, and keeps coming to rest at zero. The friction is then the load's own."""
    rests = runs(np.abs(pv) <= 4 * sensor_noise([pv]))
    return bool(sp.min() < 0 < sp.max() and np.sum(np.diff(rests) > 2 * stride + 4) >= FEWEST_STOPS)


def judge_valve(op: Array, pv: Array, sp: Array, sign: int, period: float | None) -> Stiction | None:
    """`sign` is that of the plant's gain, or zero, and `period` that of an oscillation, in rows. None if the record is
    too short, the output does not move, or there is no valve."""
    if _stays_shut(op, pv, sp):
        return Stiction(float(np.ptp(op)), np.nan, "shut")
    stride = stride_for(len(pv), period)
    op, pv, sp = (each[-min(len(each) // stride, MOST_BLOCKS) * stride :] for each in (op, pv, sp))
    measured = Measurement(pv, stride, sign)
    if len(pv) < FEWEST_BLOCKS * stride or len(measured.points[0]) < FEWEST_POINTS:
        return None
    if not np.ptp(np.quantile(op, [0.01, 0.99])) or _is_a_drive(pv, sp, stride):
        return None
    return _Evidence(op, sp, measured, period and period / stride).stiction()

"""One output's process model as the estimator sees it. The gains enter linearly, so only lags, zeros and dead times are
searched for. Times are in samples, and signals are scaled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice
from typing import Literal

import numpy as np

from plantfit.common.arrays import Array
from plantfit.common.work import charge
from plantfit.data.observations import Observations
from plantfit.estimation.disturbance import Disturbance
from plantfit.estimation.least_squares import refined
from plantfit.estimation.likelihood import COLUMN_WORK, Estimate, evaluate
from plantfit.estimation.predictor import Prediction, Predictor, Simulation, level_column, nudges, start_columns
from plantfit.models.responses import Inputs
from plantfit.models.transfer import Transfer

Behaviour = Literal["stable", "integrating", "unstable"]
SHORTEST_LAG = 0.05
LONGEST_LAG_IN_RECORDS = 30
RESPONSE_WORK = 2e-4  # of simulating a path, beside its rows
LONGEST_DEAD_TIME = 3000
# The charge for a further input's gain, lag and dead time. The user has named it as a cause, so it need only be
# significant, however long the log: three parameters gain this much by chance once in fifty.
FURTHER_PATH = 10.0
FREE_MOTIONS = 2  # of the slowest poles, for a log that does not begin at rest


@dataclass(frozen=True)
class Pathway:
    """How one input acts. The lags are a polynomial, which serves real and complex poles alike, and has no trouble
    where two lags are equal."""

    input: int
    behaviour: Behaviour
    dead_time: float
    lags: tuple[float, ...]  # the logarithms of a1, of a2 / a1, and of the odds of a3 / (a1 a2)
    zero: float | None = None  # over a1
    growth: float = 0.0  # the logarithm of the unstable pole's time constant

    @cached_property
    def transfer(self) -> Transfer:
        """With a gain of one."""
        polynomial = np.exp(np.cumsum([0, *self.lags[:2]]))
        if len(self.lags) == 3:
            polynomial = np.append(polynomial, polynomial[1] * polynomial[2] / (1 + np.exp(-self.lags[2])))
        zero = (self.zero or 0) * polynomial[1] if self.lags else 0.0
        factor = {"stable": [1.0], "integrating": [0.0, 1.0], "unstable": [1.0, -np.exp(self.growth)]}[self.behaviour]
        return Transfer(1.0, tuple(np.convolve(polynomial, factor).tolist()), float(zero), self.dead_time)

    @property
    def coordinates(self) -> list[float]:
        """The zero as an angle, so that a gain can pass through nothing on its way to the other sign."""
        zero = [] if self.zero is None else [math.atan(self.zero)]
        growth = [self.growth] if self.behaviour == "unstable" else []
        return [self.dead_time, *self.lags, *zero, *growth]

    def at(self, point: Sequence[float]) -> "Pathway":
        count = len(self.lags)
        zero = None if self.zero is None else math.tan(point[1 + count])
        return Pathway(
            self.input,
            self.behaviour,
            point[0],
            tuple(point[1 : 1 + count]),
            zero,
            point[-1] if self.behaviour == "unstable" else 0.0,
        )


@dataclass(frozen=True)
class PathRule:
    """What is known of one path beforehand."""

    absent: bool = False
    required: bool = False
    sign: int = 0
    gain: float | None = None  # as if it settles; `OutputProblem.known_gain` allows for an integrator
    dead_time: float | None = None
    behaviours: tuple[Behaviour, ...] = ("stable", "integrating")
    action: int = 0  # the sign with which a controller in the log has worked

    def sign_of(self, behaviour: Behaviour) -> int:
        """Of the gain. An unstable plant moves away from its steady state, so its gain is against the controller."""
        return self.sign or (-self.action if behaviour == "unstable" else self.action)


@dataclass(frozen=True)
class Form:
    paths: tuple[Pathway, ...] = ()
    at_rest: bool = True  # each segment begins in a steady state
    shared: bool = False  # all paths have the lags and the dead time of the first

    @property
    def integrating(self) -> bool:
        return any(path.behaviour == "integrating" for path in self.paths)

    def path(self, source: int) -> Pathway:
        return next(path for path in self.paths if path.input == source)

    def with_path(self, path: Pathway) -> "Form":
        """In place of its input's present one."""
        return Form(tuple(sorted((path, *self.without(path.input).paths), key=lambda each: each.input)), self.at_rest)

    def without(self, source: int) -> "Form":
        return replace(self, paths=tuple(path for path in self.paths if path.input != source))


def form_of(estimate: Estimate) -> Form:
    return estimate.simulation.details


class OutputProblem:
    """One output's rows and what is known of its paths, for any form."""

    def __init__(self, inputs: Inputs, seen: Observations, rules: Sequence[PathRule], dt: float) -> None:
        self.inputs, self.seen, self.rules, self._dt = inputs, seen, rules, dt
        self.longest_dead_time = min(inputs.longest // 3, LONGEST_DEAD_TIME)
        self.column, self._level = lru_cache(64)(self._column), level_column(seen)
        self._age, self._cached_starts = inputs.age[seen.rows], lru_cache(4)(self._starts)

    def _column(self, path: Pathway) -> Array:
        """The response with a gain of one, from its value at the start of the log."""
        signal = self.inputs.values[:, path.input]
        charge(RESPONSE_WORK + len(signal) * COLUMN_WORK)
        return self.inputs.response(path.transfer, signal - signal[0], self.seen.rows)

    def known_gain(self, path: Pathway) -> float | None:
        gain = self.rules[path.input].gain
        return gain * self._dt if gain is not None and path.behaviour == "integrating" else gain

    def limits(self, path: Pathway) -> list[tuple[float, float]]:
        known = self.rules[path.input].dead_time
        lag = math.log(SHORTEST_LAG), math.log(LONGEST_LAG_IN_RECORDS * self.inputs.longest)
        limits = [(0.0, self.longest_dead_time) if known is None else (known, known)]
        limits += [lag, lag, (-12.0, 3.0)][: len(path.lags)]
        limits += [] if path.zero is None else [(-np.pi, np.pi)]
        return [*limits, (0.0, lag[1])] if path.behaviour == "unstable" else limits

    def penalty(self, form: Form) -> float:
        """For having been picked from among many: of many inputs fewer act, and one seems to by chance; of many dead
        times one suits a sharp response. A runaway that is slower than the log is long cannot be told from an
        integrator."""
        total = -max(len(form.paths) - 1, 0) * max(3 * math.log(len(self.seen)) - FURTHER_PATH, 0) * (not form.shared)
        for path in form.paths:
            known = len(self.rules[path.input].behaviours) == 1
            if path.behaviour == "unstable" and path.growth > math.log(self.inputs.longest) and not known:
                return math.inf
            lag = math.exp(path.lags[0]) if path.behaviour == "stable" else path.dead_time
            total += 4 * math.log(len(self.rules)) + 2 * math.log1p(path.dead_time / (lag + 1)) * (not form.shared)
        return total

    def _starts(self, poles: tuple[complex, ...]) -> Array:
        motions = [
            (np.exp(pole * self._age).imag if pole.imag < 0 else np.exp(pole * self._age).real) for pole in poles
        ]
        return start_columns(self.seen, np.reshape(motions, (len(poles), len(self._age))).T)

    def free_motions(self, form: Form) -> Array:
        stable = [] if form.at_rest else [pole for path in form.paths for pole in path.transfer.poles if pole.real < 0]
        slowest = sorted(stable, key=lambda pole: -pole.real)[:FREE_MOTIONS]
        return self._cached_starts(tuple(pole if pole.imag else pole.real for pole in slowest))

    def prediction(self, form: Form) -> Prediction:
        """Its columns are the level and the starts, and the paths whose gains are not known."""
        nuisances = [self._level, self.free_motions(form)]
        known = [(path, self.known_gain(path)) for path in form.paths]
        free = [path for path, gain in known if gain is None]
        columns = np.vstack([*(each.T for each in nuisances), *map(self.column, free)]).T
        signs = [self.rules[path.input].sign_of(path.behaviour) for path in free]
        return Prediction(
            sum((gain * self.column(path) for path, gain in known if gain is not None), 0.0),
            columns,
            sum(each.shape[1] for each in nuisances),
            np.pad(signs, (columns.shape[1] - len(signs), 0)) if any(signs) else None,
            tuple(math.exp(math.exp(-path.growth)) for path in form.paths if path.behaviour == "unstable"),
            from_rest=self.inputs.move_at_once,
        )

    def transfers(self, form: Form, coefficients: Array) -> dict[int, Transfer]:
        """By input."""
        known = [self.known_gain(path) for path in form.paths]
        fitted = iter(coefficients[len(coefficients) - known.count(None) :].tolist())
        return {
            path.input: replace(path.transfer, gain=next(fitted) if gain is None else gain)
            for path, gain in zip(form.paths, known, strict=True)
        }

    def transfers_of(self, estimate: Estimate) -> dict[int, Transfer]:
        return self.transfers(form_of(estimate), estimate.outputs[0].coefficients)

    def estimate(self, form: Form, noise: Disturbance, only: int | None = None) -> Estimate:
        """With the best gains that the rules allow. The level of an integrating output is anywhere, as if it
        wandered."""
        if form.integrating and not noise.wandering:
            ratio = noise.log_ratio if noise.dynamic else -8.0
            noise = replace(noise, wandering=True, reflections=(), log_ratio=ratio, drifting=True)
        predictor = FormPredictor(self, form, only)
        return evaluate(predictor, predictor.simulate(predictor.start), [noise])

    def fitted(self, form: Form, noise: Disturbance, steps: int = 25) -> Estimate:
        return refined(self.estimate(form, noise), steps)


class FormPredictor(Predictor):
    """Its coordinates are those of every path, or `only` of one input's."""

    def __init__(self, problem: OutputProblem, form: Form, only: int | None) -> None:
        self._problem, self._form, self.seen, self.inputs = problem, form, [problem.seen], problem.inputs
        distinct = form.paths[:1] if form.shared else form.paths
        self.moving = [path for path in distinct if only in (None, path.input)]
        self.lower, self.upper = np.reshape([each for path in self.moving for each in problem.limits(path)], (-1, 2)).T
        self.start = np.clip([value for path in self.moving for value in path.coordinates], self.lower, self.upper)
        # An integrator brings its wandering level along; a lag too slow to see must not come cheaper. But an output
        # that settles after one input is expected to do so after all, so there it pays for the lag that it spares.
        summing = sum(path.behaviour == "integrating" for path in form.paths)
        spared = -bool(summing) if summing == len(form.paths) else summing
        self.size = sum(len(path.coordinates) for path in distinct) + len(form.paths) + spared

    def form_at(self, point: Array) -> Form:
        values, form = iter(point.tolist()), self._form
        if form.shared:
            return replace(form, paths=tuple(path.at(point.tolist()) for path in form.paths))
        moved = {path.input: path.at(list(islice(values, len(path.coordinates)))) for path in self.moving}
        return Form(tuple(moved.get(path.input, path) for path in form.paths), form.at_rest)

    def simulate(self, point: Array, near: Simulation | None = None) -> Simulation:
        form = self.form_at(point)
        return Simulation(point, [self._problem.prediction(form)], form, self._problem.penalty(form))

    def jacobian(self, simulation: Simulation, coefficients: Sequence[Array]) -> list[Array]:
        """A coordinate changes only its own path, and perhaps the free motions."""
        problem, form, (values,) = self._problem, simulation.details, coefficients
        motions, transfers = problem.free_motions(form), problem.transfers(form, values)
        jacobian = np.zeros((len(problem.seen), len(simulation.point)), order="F")
        for at, nudge in enumerate(nudges(simulation.point, self.upper)):
            moved = self.form_at(simulation.point + nudge) if self.lower[at] < self.upper[at] else form
            for before, after in zip(form.paths, moved.paths, strict=True):
                if after != before:
                    jacobian[:, at] += transfers[before.input].gain * (problem.column(after) - problem.column(before))
            if (changed := problem.free_motions(moved)) is not motions:
                jacobian[:, at] += (changed - motions) @ values[1 : 1 + motions.shape[1]]
            jacobian[:, at] /= nudge[at]
        return [jacobian]

    def scales(self, simulation: Simulation) -> Array:
        """A dead time matters as it compares with the lags."""
        paths = [simulation.details.path(path.input) for path in self.moving]
        lags = [min(math.exp(path.lags[0]), self.inputs.longest / 10) if path.lags else 0.0 for path in paths]
        return np.array(
            [
                scale
                for path, lag in zip(paths, lags, strict=True)
                for scale in (1 + (lag + path.dead_time) / 5, *[1.0] * (len(path.coordinates) - 1))
            ]
        )

    def through(self, estimate: Estimate, output: int, source: int, signal: Array) -> Array:
        transfer = self._problem.transfers_of(estimate).get(source)
        return (
            self.inputs.response(transfer, signal - signal[0], np.arange(len(signal)))
            if transfer
            else np.zeros(len(signal))
        )

"""Which of many signals explain an output: a quick ranking, made before any model is fitted.

Each candidate passes a bank of lags and dead times and is read where the output was measured. Signals are added while
one pays for itself by BIC, first under dynamics that all share and then each under its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from plantfit.common.arrays import Array, Indices, Mask
from plantfit.common.errors import UserError
from plantfit.common.stopping import checkpoint
from plantfit.data import stretches
from plantfit.data.calculation import filtered
from plantfit.data.log import Log
from plantfit.data.preparation.clocks import cadence
from plantfit.data.preparation.entry import DataEntry
from plantfit.data.preparation.preparing import excluded
from plantfit.data.preparation.recipe import Recipe
from plantfit.data.preparation.resample import known
from plantfit.data.preparation.seldom import without_repeats
from plantfit.data.preparation.treatment import trace_of

MOST_CANDIDATES = 500
FEWEST_MEASUREMENTS, MOST_MEASUREMENTS = 20, 800
MOST_ROWS = 50_000
LAGS, DEAD_TIMES = 9, 8
AUTOCORRELATIONS = (0.0, 0.6, 0.9, 0.99)  # of the error, from one measurement to the next
COVERAGE = 0.8  # of the measurements, at which a candidate must have a value
NO_WORSE = 4.0  # in BIC: a difference that chance explains
ALIKE = 0.95  # the correlation from which one signal can stand in for another


class Candidate(NamedTuple):
    key: str
    kept: bool
    worth: float  # the share by which the error grows without it, if it is kept; else by which it would shrink with it
    twin: str = ""  # the kept signal that it can stand in for
    obstacle: str = ""  # why it could not be tried


@dataclass(frozen=True)
class Screening:
    candidates: tuple[Candidate, ...]  # the kept ones first, the most valuable first
    measurements: int
    explained: float  # the share of the output's variance

    @property
    def kept(self) -> tuple[str, ...]:
        return tuple(each.key for each in self.candidates if each.kept)

    def alternatives(self, key: str) -> list[str]:
        return [each.key for each in self.candidates if each.twin == key]


class _Choice(NamedTuple):
    score: float
    kernels: dict[int, int]  # of each chosen signal


def _unexplained(chosen: Array, others: Array) -> Array:
    basis = np.linalg.qr(chosen)[0]
    return others - basis @ (basis.T @ others)


class _Problem:
    """`bank` is (measurements, kernels, signals). Differences between neighbours take a slow disturbance out."""

    def __init__(self, bank: Array, values: Array, follows: Mask, autocorrelation: float) -> None:
        scale, carried = np.where(follows, 1, np.sqrt(1 - autocorrelation**2)), autocorrelation * follows

        def whitened(columns: Array) -> Array:
            return (scale * columns.T - carried * np.roll(columns, 1, axis=0).T).T

        self.bank, self.values, self.level = whitened(bank), whitened(values), whitened(np.ones(len(values)))
        self._charge, self._floor = float(np.log(len(values))), 1e-10 * float(np.square(values - values.mean()).sum())
        self._base = self._charge * bool(autocorrelation) - 2 * float(np.log(scale).sum())
        self._signal = self._charge + 2 * np.log(bank.shape[2])  # among many, one will seem to act by chance
        self._kernel = 2 * np.log(bank.shape[1])

    def columns(self, kernels: dict[int, int]) -> Array:
        return np.column_stack([self.level, *(self.bank[:, kernel, at] for at, kernel in kernels.items())])

    def squares(self, kernels: dict[int, int]) -> float:
        return float(np.square(_unexplained(self.columns(kernels), self.values)).sum()) + self._floor

    def judged(self, kernels: dict[int, int]) -> _Choice:
        penalty = self._signal * len(kernels) + self._kernel * len(set(kernels.values()))
        return _Choice(len(self.values) * np.log(self.squares(kernels)) + penalty + self._base, kernels)

    def gains(self, kernels: dict[int, int], trials: Array) -> Array:
        """The squares that each further column would remove."""
        basis, flat = np.linalg.qr(self.columns(kernels))[0], trials.reshape(len(trials), -1)
        whole = np.einsum("ij,ij->j", flat, flat)
        energy = whole - np.square(basis.T @ flat).sum(axis=0)
        shared = (self.values - basis @ (basis.T @ self.values)) @ flat
        return (shared**2 / np.where(energy > 1e-8 * whole, energy, np.inf)).reshape(trials.shape[1:])

    def pruned(self, choice: _Choice) -> _Choice:
        while choice.kernels:
            best = min((self.judged(_without(choice.kernels, at)) for at in choice.kernels), key=_score)
            if best.score >= choice.score:
                break
            choice = best
        return choice

    def under(self, kernel: int) -> _Choice:
        """It goes on past the best, since two signals may pay only together, as a difference does."""
        checkpoint()
        best = latest = self.judged({})
        while len(latest.kernels) < min(len(best.kernels) + 3, len(self.values) // 4):
            gains = self.gains(latest.kernels, self.bank[:, kernel])
            if not gains.any():
                break
            latest = self.judged(latest.kernels | {int(gains.argmax()): kernel})
            best = min(best, latest, key=_score)
        return best

    def shared(self) -> _Choice:
        return self.pruned(min(map(self.under, range(self.bank.shape[1])), key=_score))

    def refined(self, choice: _Choice) -> _Choice:
        """Each signal in turn may give way to another, or take other dynamics; and one more may join."""
        while True:
            before = choice.score
            for at in [-1, *choice.kernels]:
                checkpoint()
                rest = _without(choice.kernels, at)
                gains = self.gains(rest, self.bank)
                gains[:, list(rest)] = 0
                if gains.any() and len(rest) < len(self.values) // 4:
                    kernels = {int(gains.max(axis=1).argmax()), *rest.values()}
                    trials = (self.judged(rest | {int(gains[kernel].argmax()): kernel}) for kernel in kernels)
                    choice = min(choice, *trials, key=_score)
            choice = self.pruned(choice)
            if choice.score > before - 0.1:
                return choice


def _score(choice: _Choice) -> float:
    return choice.score


def _without(kernels: dict[int, int], signal: int) -> dict[int, int]:
    return {at: kernel for at, kernel in kernels.items() if at != signal}


def _measurements(entry: DataEntry, output: str, keys: Sequence[str], experiment: int) -> tuple[Array, Array]:
    """Neither excluded rows nor test rows have a say."""
    log, recipe = entry.logs[experiment], replace(entry.recipe, inputs=(), outputs=(output,))
    channel = without_repeats(recipe.channel_in(log, output), [recipe.channel_in(log, key) for key in keys])
    trace = trace_of(channel, recipe.treatment(output), False, stretches.NOTHING)
    spans = [span for span in entry.split if span.experiment == experiment]
    cuts = [excluded(log, recipe, experiment), *(np.array([[s.start, s.stop]]) for s in spans if s.role == "test")]
    usable = stretches.within(trace.time, stretches.outside(stretches.union(cuts)))
    if entry.split:
        usable &= stretches.within(trace.time, stretches.union(np.array([[s.start, s.stop]]) for s in spans))
    return trace.time[usable], trace.values[usable]


def _responses(
    log: Log, recipe: Recipe, key: str, at: Array, dt: float, kernels: tuple[Array, Array]
) -> tuple[Array, Mask]:
    """(measurements, kernels), and at which measurements the signal has a value."""
    (lags, dead_times), (start, end) = kernels, stretches.extent(log)
    trace = trace_of(recipe.channel_in(log, key), recipe.treatment(key), True, stretches.NOTHING)
    if len(trace.time) < 2 or not len(at):
        return np.zeros((len(at), len(lags) * len(dead_times))), np.zeros(len(at), bool)
    # The mean over each step, from the running area, so that a faster signal does not alias.
    grid, level = np.arange(start - dt, at[-1] + dt, dt), trace.values - trace.values[0]
    time = np.append(trace.time, max(end, trace.time[-1]) + 2 * dt)
    means = np.diff(np.interp(grid, time, np.append(0, np.cumsum(level * np.diff(time))))) / dt
    moments = at[:, None] - dead_times
    columns = [np.interp(moments, grid[1:], filtered(means, lag, dt)) for lag in lags]
    covered = known(trace, stretches.NOTHING, recipe.longest_hole, log.rows, end)
    return np.hstack(columns) + trace.values[0], stretches.within(at, covered)


def _kernels(logs: Sequence[Log], times: Sequence[Array]) -> tuple[float, tuple[Array, Array]]:
    """The step, and lags and dead times from that step up to a share of the record."""
    length = max(float(np.ptp(time)) for time in times if len(time))
    longest = max(float(np.ptp(stretches.extent(log))) for log in logs)
    dt = max(max(cadence(max((c.time for c in log.channels), key=len)).step for log in logs), longest / MOST_ROWS)
    lags = np.geomspace(dt, max(length / 20, 8 * dt), LAGS)
    return dt, (lags, np.append(0, np.geomspace(dt, max(length / 100, 8 * dt), DEAD_TIMES - 1)))


def best_shared(bank: Array, values: Array, follows: Mask) -> tuple[int, list[int]]:
    """Of a bank of (measurements, kernels, signals): one kernel, and the signals that pay for themselves under it."""
    problems = (_Problem(bank, values, follows, autocorrelation) for autocorrelation in AUTOCORRELATIONS)
    kernels = min((problem.shared() for problem in problems), key=_score).kernels
    return next(iter(kernels.values()), 0), sorted(kernels)


def _ranked(
    keys: Sequence[str], recipe: Recipe, bank: Array, values: Array, follows: Mask
) -> tuple[list[Candidate], float]:
    found = []
    for autocorrelation in AUTOCORRELATIONS:
        problem = _Problem(bank, values, follows, autocorrelation)
        found.append((problem.refined(problem.shared()), autocorrelation))
    choice, autocorrelation = min(found, key=lambda each: each[0].score)
    problem = _Problem(bank, values, follows, autocorrelation)
    # Between a formula and a tag that it reads the log often cannot decide, but whoever wrote it knew the plant.
    for at, key in enumerate(keys):
        for tag in (keys.index(name) for name in recipe.behind([key])[1] if name in keys):
            if tag in choice.kernels and at not in choice.kernels:
                swapped = problem.judged(_without(choice.kernels, tag) | {at: choice.kernels[tag]})
                choice = swapped if swapped.score < choice.score + NO_WORSE else choice
    kernels = choice.kernels
    squares, gains = problem.squares(kernels), problem.gains(kernels, problem.bank).max(axis=0)
    candidates = []
    for at, key in enumerate(keys):
        if at in kernels:
            candidates.append(Candidate(key, True, np.sqrt(problem.squares(_without(kernels, at)) / squares) - 1))
            continue
        likeness = {other: abs(np.corrcoef(bank[:, k, other], bank[:, k, at])[0, 1]) for other, k in kernels.items()}
        twin = max(likeness, key=likeness.__getitem__, default=at)
        worth = 1 - np.sqrt(max(1 - gains[at] / squares, 0))
        candidates.append(Candidate(key, False, worth, keys[twin] if likeness.get(twin, 0) > ALIKE else ""))
    plain = _Problem(bank, values, follows, 0.0)
    return candidates, 1 - plain.squares(kernels) / plain.squares({})


def candidates_for(entry: DataEntry, output: str) -> list[str]:
    """Every signal that every log has, but for outputs, setpoints, text and what would give the output away."""
    recipe, log = entry.recipe, entry.logs[0]
    needed, tags = recipe.behind([output])
    hidden = {output, *recipe.outputs, *(formula.name for formula in needed), *(tags if len(tags) == 1 else ())}
    return [
        key
        for key in recipe.keys(log)
        if key not in recipe.setpoints
        and hidden.isdisjoint([key, *(name for formula in recipe.behind([key])[0] for name in formula.reads)])
        and all(recipe.is_in(each, key) for each in entry.logs)
        and not recipe.channel_in(log, key).states
    ]


def screen(entry: DataEntry, output: str, keys: Sequence[str]) -> Screening:
    if not 0 < len(keys) <= MOST_CANDIDATES:
        raise UserError(f"Inputs can be found among 1 to {MOST_CANDIDATES} signals, and there are {len(keys):,}.")
    name, logs = entry.recipe.name_of(output), entry.logs
    points = [_measurements(entry, output, keys, at) for at in range(len(logs))]
    every = -(-sum(len(time) for time, _ in points) // MOST_MEASUREMENTS) or 1
    times, values = [time[::every] for time, _ in points], np.concatenate([each[::every] for _, each in points])
    if len(values) < FEWEST_MEASUREMENTS or not np.ptp(values):
        raise UserError(f"Finding inputs needs {FEWEST_MEASUREMENTS} measurements of {name}, and not all alike.")
    dt, kernels = _kernels(logs, times)
    columns, aside, complete = {}, [], np.ones(len(values), bool)
    for key in keys:
        parts = [_responses(log, entry.recipe, key, at, dt, kernels) for log, at in zip(logs, times, strict=True)]
        lagged, covered = map(np.concatenate, zip(*parts, strict=True))
        if covered.mean() < COVERAGE:
            aside.append(Candidate(key, False, 0.0, obstacle="Too many gaps"))
        elif lagged.std(axis=0).min() <= 1e-12 * np.abs(lagged).max():
            aside.append(Candidate(key, False, 0.0, obstacle="Never moves"))
        else:
            columns[key] = (lagged - lagged.mean(axis=0)) / lagged.std(axis=0)
            complete = complete & covered if (complete & covered).mean() >= COVERAGE else complete
    if not columns:
        raise UserError(f"No other signal moves while {name} is measured.")
    experiment: Indices = np.repeat(np.arange(len(logs)), list(map(len, times)))[complete]
    bank = np.stack([each[complete] for each in columns.values()], axis=-1)
    ranked, explained = _ranked(
        list(columns), entry.recipe, bank, values[complete], np.diff(experiment, prepend=-1) == 0
    )
    ranked.sort(key=lambda each: (not each.kept, not each.twin, -each.worth))
    return Screening((*ranked, *aside), int(complete.sum()), explained)

"""The search for a model of many weights from end to end: linear starts, growth, and a last fit to all rows."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np

from plantfit.common.work import jacobian_work, pass_work, work_done
from plantfit.data.dataset import Segment
from plantfit.estimation.disturbance import Disturbance
from plantfit.families.registry import family_of
from plantfit.families.state_space.observer import typical_jacobian
from plantfit.families.state_space.refinement import refine_rate
from plantfit.models.model import Interface, Member
from plantfit.search.candidate import Candidate, FittedRows, at_start, fitted, member_of, optimised
from plantfit.search.premises import Premises
from plantfit.search.race import Race
from plantfit.search.result import Diagnosis
from plantfit.search.starts import LinearForm, linear_starts, open_race
from plantfit.training.dead_time import early_lags, estimate_dead_times, inputs_matter
from plantfit.training.objectives import simulation
from plantfit.training.records import windows
from plantfit.training.sample_rate import coarsen, oversampling

LINEAR_SHARE, FREE_RUN_SHARE, RACE_SHARE = 0.15, 0.55, 0.8  # of the work, by which each stage has ended
ROWS, ROWS_BY_WORK = (
    1100,
    0.35,
)  # for a second of work, and the power: more work buys more rows and more candidates alike
LONGEST_STRIDE = 4096
FINISHING_SHARE = 0.3
FINISHING_STEPS = 6  # that the last fit must be able to afford
OBSERVER_ROWS = 50_000  # an integrator's drift shows only over long runs


def step_work(member: Member, rows: int) -> float:
    """Of one step of a fit."""
    dynamics = member.dynamics
    jacobian = jacobian_work(rows, dynamics.size, dynamics.n_outputs, dynamics.channels, dynamics.depth)
    return jacobian + 5 * dynamics.map.overhead * pass_work(rows, dynamics.size, dynamics.channels, dynamics.depth)


class Search:
    """A long log is searched on windows from all over it, and an oversampled one on every so many rows. It keeps to its
    work by the meter that it runs under."""

    def __init__(
        self, segments: list[Segment], premises: Premises, on_result: Callable[[], None] = lambda: None
    ) -> None:
        self._segments, self._premises = segments, premises
        rows = int(ROWS * premises.work**ROWS_BY_WORK / np.sqrt(segments[0].outputs.shape[1]))
        self._stride = stride = max(min(oversampling(segments, LONGEST_STRIDE), sum(map(len, segments)) // rows), 1)
        self._coarse = (
            [coarsen(each, stride, [1] * each.inputs.shape[1]) for each in segments] if stride > 1 else segments
        )
        dead_times = estimate_dead_times(self._coarse)
        scanned = tuple(max(each.first_lag, 1) for each in dead_times)
        given = tuple(1 + max(lag - 1, 0) // stride for lag in premises.first_lags) or scanned
        lags = dict.fromkeys((early_lags(scanned), scanned, given))
        self._readings = [LinearForm(*each) for each in product(lags, premises.integrators)]
        matter = inputs_matter(self._coarse, scanned)
        self.diagnosis = Diagnosis(tuple(each.at_stride(stride) for each in dead_times), inputs_matter=matter)
        few = self._rows(stride, rows, max(map(max, lags)))
        self.race = Race(few, premises, on_result)

    def _rows(self, stride: int, most: int, history: int) -> FittedRows:
        chosen = windows(self._coarse if stride > 1 else self._segments, most, history)
        return FittedRows.of(chosen, history, self._premises.memory / stride, self._premises.colour)

    def run(self, interface: Interface | None) -> None:
        """Without an interface, only state-space networks are tried."""
        race, premises = self.race, self._premises
        linear = linear_starts(race, self._readings, LINEAR_SHARE * premises.work)
        if linear:
            orders = tuple((each.member.dynamics.states, each.error) for each in linear)
            order = min(linear, key=lambda each: each.score).member.dynamics.states
            self.diagnosis = replace(self.diagnosis, orders=orders, order=order)
            open_race(race, linear, interface, thinned=self._stride > 1)
        if race.free_run:
            race.grow(FREE_RUN_SHARE * premises.work)
            leaders, race.free_run = dict.fromkeys([race.leader, race.best]), False
            for each in leaders:
                race.enter(each.member, each.disturbances)
        race.grow(RACE_SHARE * premises.work)
        race.drop_idle_feedthrough()

    def at_full_rate(self, member: Member) -> Member:
        if (stride := self._stride) == 1:
            return member
        jacobian = typical_jacobian(member, simulation(member.dynamics, self.race.rows.segments))
        taps = tuple((source, max(lag - 1, 0) * stride + min(lag, 1)) for source, lag in member.dynamics.input_taps)
        return refine_rate(member, jacobian, stride, taps)

    def _misfit_passed_for_disturbance(self, best: Candidate) -> Member | None:
        """What a model misses looks like a disturbance, and a fit under that serves the quick changes at the cost of
        the slow ones. Returns a fit to the free run if that is closer over all horizons together. Under a real
        disturbance it is not, since a stable model learns one only at the cost of its quicker response."""
        if not any(each.dynamic for each in best.disturbances) or any(each.periodic for each in best.disturbances):
            return None
        race, size = self.race, best.member.dynamics.map.size
        # Large, slow errors count as few observations, so that the prior would keep them large. At first all count.
        first = at_start(best.member, race.rows, [Disturbance(spikes=each.spikes) for each in best.disturbances])
        work = (1 - RACE_SHARE) * self._premises.work / 3
        refitted = fitted(member_of(optimised(first, work)), race.rows, work, free_run=True) if first else None
        no_larger = [each for each in race.candidates if each.member.dynamics.map.size <= size]
        other = min([*no_larger, *filter(None, [refitted])], key=lambda each: each.error_ratio(best))
        return other.member if other.clearly_closer_than(best) and self._premises.colour == "auto" else None

    def _refitted(self, member: Member, stride: int, fewest_rows: int, *, free_run: bool) -> Member:
        """On as many rows as suit the work that the search has needed."""
        work = min(self._premises.work - work_done(), FINISHING_SHARE * work_done())
        work = max(work, (1 - RACE_SHARE) * min(self._premises.work, work_done()) / 2)
        affordable = int(work / FINISHING_STEPS / step_work(member, 10_000) * 10_000)
        rows = self._rows(stride, max(affordable, fewest_rows), member.dynamics.history)
        if work < FINISHING_STEPS / 3 * step_work(member, len(rows)):
            return member
        first = at_start(member, rows, free_run=free_run)
        return member_of(optimised(first, work)) if first else member

    def finished(self) -> Member:
        """The best candidate, fitted to all rows at the log's own rate. A short stretch of an oversampled log holds too
        few moves, and would undo what the thinned rows taught; so that fit is to all rows or to none."""
        best = self.race.best
        free = self._misfit_passed_for_disturbance(best)
        free_run = free is not None
        member = self.at_full_rate(
            self._refitted(free or best.member, self._stride, 2 * len(self.race.rows), free_run=free_run)
        )
        return (
            self._refitted(member, 1, sum(map(len, self._segments)), free_run=free_run) if self._stride > 1 else member
        )


def with_warmup(member: Member, segments: list[Segment], *, hurried: bool = False) -> Member:
    return family_of(member).with_warmup(
        member, windows(segments, OBSERVER_ROWS, member.dynamics.history), hurried=hurried
    )

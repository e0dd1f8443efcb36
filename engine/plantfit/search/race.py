"""The search itself: the best candidate grows first, until growing no longer pays or the work is spent."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from plantfit.common.work import work_done
from plantfit.estimation.disturbance import Disturbance
from plantfit.models.model import Member
from plantfit.search.candidate import CLEARLY, Candidate, FittedRows, at_start, fitted
from plantfit.search.growth import KINDS, larger_networks
from plantfit.search.premises import Premises

FIT_SHARE = 0.1  # of the work, that one candidate may take
LENIENCE = 0.6  # of the score's charge for a parameter, when the next to grow is chosen
WORTH = 0.004  # the share of the free run's error that a parameter must remove, when the score does not lead
PLAINLY = 0.85  # of the errors without feedthrough
PATIENCE = 1, 10  # the fewest and the most fits that go by without progress before growth ends
IDLE_WORK, IDLE_SHARE = 1.2, 0.03  # between those, it ends after this much work and this share of all


class Race:
    """Among candidates on the same rows.

    What a poor model misses passes for a disturbance, and hides what a further part would gain. So unless the
    disturbance is plainly real, the first candidates are fitted to the free run, and grown for as long as that gets
    closer. The later ones are fitted under their disturbances, and grown by the score, which also picks the best.
    """

    def __init__(self, rows: FittedRows, premises: Premises, on_result: Callable[[], None]) -> None:
        self.rows, self.premises, self.candidates, self.tried = rows, premises, list[Candidate](), 0
        self.free_run = False  # what new candidates are fitted to
        self._on_result = on_result
        self._untried: dict[tuple[Candidate, bool], list[Member]] = {}

    @property
    def best(self) -> Candidate:
        return min(self.candidates, key=lambda each: each.score)

    def enter(self, member: Member, known: Sequence[Disturbance] = ()) -> Candidate | None:
        """Fits it, unless it is too large. `known` are the disturbances of a like model."""
        premises = self.premises
        if member.dynamics.map.size > premises.most_weights:
            return None
        self.tried += 1
        candidate = fitted(member, self.rows, FIT_SHARE * premises.work, known, free_run=self.free_run)
        if candidate is None or candidate.determined > premises.most_determined:
            return None
        self.candidates.append(candidate)
        self._on_result()
        return candidate

    def drop_idle_feedthrough(self) -> None:
        """Feedthrough makes an algebraic loop wherever the model is in one, and an FMU cannot have it. So it stays only
        if it shows plainly."""
        strict = [each for each in self.candidates if min(each.member.dynamics.first_lags) > 0]
        if strict and self.best.error_ratio(min(strict, key=lambda each: each.score)) > PLAINLY:
            self.candidates = strict

    def _ways(self, parent: Candidate) -> list[Member]:
        if (key := (parent, self.free_run)) not in self._untried:
            self._untried[key] = []
            with suppress(np.linalg.LinAlgError):  # its sensitivities have overflowed
                if estimate := at_start(parent.member, self.rows, parent.disturbances, free_run=self.free_run):
                    self._untried[key] = larger_networks(estimate, self.premises.controlled)
        return self._untried[key]

    def bend(self, linear: Candidate) -> Candidate | None:
        """Gives a linear model its first unit."""
        for member in [each for each in self._ways(linear) if not each.dynamics.map.is_linear]:
            self._ways(linear).remove(member)
            return self.enter(member, linear.disturbances)
        return None

    def _promise(self, candidate: Candidate) -> float:
        """Lower is better. A parameter is charged less than by the score, which finds the parts that pay only
        together."""
        if self.free_run:
            return float(np.log(candidate.error)) + WORTH * candidate.determined
        return candidate.cost + LENIENCE * candidate.charge * candidate.determined

    @property
    def leader(self) -> Candidate:
        return min(self.candidates, key=self._promise) if self.free_run else self.best

    def _next_parent(self) -> Candidate | None:
        """A candidate's second way to grow ranks with the next one's first."""
        left = {each: len(self._untried.get((each, self.free_run), range(KINDS))) for each in self.candidates}
        waiting = sorted(filter(left.get, left), key=self._promise)
        return min(waiting, key=lambda each: waiting.index(each) - left[each], default=None)

    def grow(self, work: float) -> None:
        """Until the meter shows `work`, at the latest."""
        idle, since, mark = 0, work_done(), self.leader
        while work_done() < work and (parent := self._next_parent()):
            if ways := self._ways(parent):
                idle, leads = idle + 1, self.enter(ways.pop(0), parent.disturbances) is self.leader
                if leads and self.leader.error_ratio(mark) < CLEARLY:
                    idle, since, mark = 0, work_done(), self.leader
            long = work_done() - since > IDLE_WORK + IDLE_SHARE * self.premises.work
            if idle >= (min if long else max)(PATIENCE):
                return

"""Fitting one candidate of the search, together with its disturbances, and scoring it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from plantfit.common.errors import UserError
from plantfit.common.work import work_done
from plantfit.data.dataset import Segment
from plantfit.estimation.disturbance import Assumed, Disturbance
from plantfit.estimation.estimator import assumed_disturbance, errors_of, with_best_disturbances
from plantfit.estimation.least_squares import normal_equations, refined, refinements
from plantfit.estimation.likelihood import Estimate, estimate_at
from plantfit.models.model import Member
from plantfit.search.predictor import StablePredictor
from plantfit.training.records import training_warmup

STEPS = 40  # for a candidate; one that is grown goes on learning in its successors
SLOW_STEPS, SLOW_GAIN = 4, 0.02  # a fit ends when so many steps have made no more than this share of its gain
CLEARLY, FAR = 0.98, 0.25  # of another model's errors
IDLE_SHARE = 0.05  # by which a weight counts that the rows leave open, so that a tie goes to the smaller model
CHANGED = 50.0  # in the cost: a fit that gains this much may leave errors of another kind


@dataclass(frozen=True, eq=False)
class FittedRows:
    """What candidates are fitted to and scored on."""

    segments: Sequence[Segment]
    warmup: int  # the same for all candidates, so that their scores are of the same observations
    memory: float  # the longest time constant that is expected, in rows
    colour: str

    @staticmethod
    def of(segments: Sequence[Segment], history: int, memory: float, colour: str) -> "FittedRows":
        warmup = max(training_warmup(segments), history)
        return FittedRows([each for each in segments if len(each) > 2 * warmup] or segments, warmup, memory, colour)

    def __len__(self) -> int:
        return sum(map(len, self.segments))


@dataclass(frozen=True, eq=False)
class Candidate:
    member: Member
    cost: float  # −2 log likelihood, and the charge for its disturbances
    determined: float  # how many of its weights the rows have determined, and not the prior
    charge: float  # for each of those
    disturbances: tuple[Disturbance, ...]
    error: float  # in free run, as a share of the outputs' standard deviation
    misfit: float  # the same without what is slow enough to be drift
    innovations: float  # the same one step ahead

    @property
    def score(self) -> float:
        """The Bayesian information criterion. Lower is better."""
        return self.cost + self.determined * self.charge

    def error_ratio(self, other: "Candidate") -> float:
        """The geometric mean over the three horizons. The middle one counts twice: it is what a controller sees."""
        ratios = self.error / other.error, self.misfit / other.misfit, self.innovations / other.innovations
        return float(np.exp(np.average(np.log(ratios), weights=(1, 2, 1))))

    def clearly_closer_than(self, other: "Candidate") -> bool:
        """Slow errors alone may be those of a disturbance, so they must then be far smaller."""
        return self.error_ratio(other) < CLEARLY and (
            self.misfit < CLEARLY * other.misfit or self.error < FAR * other.error
        )


def _with_disturbances(estimate: Estimate, colour: str, known: Sequence[Disturbance]) -> Estimate:
    """Those of a like model need only tuning. A poor model's errors must not pass for load steps."""
    if not known:
        return with_best_disturbances(estimate, [colour] * len(estimate.outputs), load_steps=False)
    return estimate.under(
        [refined(errors_of(estimate, at).under([each]), 3).disturbances[0] for at, each in enumerate(known)]
    )


def at_start(
    member: Member, rows: FittedRows, known: Sequence[Disturbance] = (), *, free_run: bool = False
) -> Estimate | None:
    """Under the disturbances that suit its errors; `known` are those of a like model on the same rows. For a fit to the
    `free_run` it is under white noise, with so many rows counted as one observation as its errors need to become
    independent. None if it diverges."""
    predictor = StablePredictor(member, rows.segments, rows.warmup, rows.memory)
    white = [Assumed(spikes=each.spikes) for each in predictor.seen]
    if (estimate := estimate_at(predictor, predictor.start, white if free_run else known)) is None:
        return None
    if free_run:
        weights = (1 / each.rows_per_observation for each in estimate.outputs)
        return estimate.under([replace(each, weight=weight) for each, weight in zip(white, weights, strict=True)])
    return estimate if known else _with_disturbances(estimate, rows.colour, ())


def optimised(estimate: Estimate, work: float = np.inf) -> Estimate:
    """The last estimate on the way whose linear part is stable."""
    costs, limit = [estimate.cost], work_done() + work
    for step in islice(refinements(estimate), STEPS):
        costs.append(step.cost)
        estimate = estimate if step.simulation.penalty else step
        slow = len(costs) > 2 * SLOW_STEPS and costs[-1 - SLOW_STEPS] - step.cost < 1 + SLOW_GAIN * (
            costs[0] - step.cost
        )
        if slow or work_done() > limit:
            break
    return estimate


def member_of(estimate: Estimate) -> Member:
    assert isinstance(estimate.predictor, StablePredictor)
    return estimate.predictor.member(estimate.point)


def _determined(estimate: Estimate) -> float:
    """The effective number of parameters (MacKay 1992)."""
    precisions = estimate.predictor.prior(estimate.point)[1]
    left_open = precisions**2 @ np.linalg.inv(normal_equations(estimate)[0]).diagonal()
    return float(len(precisions) - (1 - IDLE_SHARE) * left_open)


def _typical(variances: Sequence[float]) -> float:
    """The outputs' standard deviation, by the geometric mean, so that each counts as it does in the likelihood."""
    return float(np.exp(np.log(np.add(variances, 1e-300)).mean() / 2))


def candidate_of(estimate: Estimate, determined: float) -> Candidate:
    outputs, quick = estimate.outputs, estimate.under([assumed_disturbance(each.seen) for each in estimate.outputs])
    return Candidate(
        member_of(estimate),
        sum(each.deviance + each.disturbance.size * estimate.charge for each in outputs),
        determined,
        estimate.charge,
        estimate.disturbances,
        _typical([np.square(each.errors).mean() for each in outputs]),
        _typical([np.square(each.innovations).mean() for each in quick.outputs]),
        _typical([each.variance for each in outputs]),
    )


def fitted(
    member: Member, rows: FittedRows, work: float, known: Sequence[Disturbance] = (), *, free_run: bool = False
) -> Candidate | None:
    """However it is fitted, it is scored under the disturbances that suit its errors. None if it diverges, or the rows
    are too few for it."""
    with suppress(UserError, np.linalg.LinAlgError):
        first = at_start(member, rows, known, free_run=free_run)
        if first and not (best := optimised(first, work)).simulation.penalty:
            changed = first.cost - best.cost > CHANGED * best.outputs[0].weight
            best = best.under(known or [Disturbance()] * len(best.outputs)) if free_run else best
            best = _with_disturbances(best, rows.colour, () if changed or not known else best.disturbances)
            return candidate_of(best, _determined(best))
    return None


def judged(member: Member, determined: float, rows: FittedRows, likely: Sequence[Disturbance]) -> Candidate | None:
    """As it is. `likely` are disturbances to try among the others. None if it diverges, or the rows are too few for
    it."""
    with suppress(UserError, np.linalg.LinAlgError):
        if estimate := at_start(member, rows, likely):
            return replace(candidate_of(_with_disturbances(estimate, rows.colour, ()), determined), member=member)
    return None

"""The transfer-function family."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from plantfit.common.arrays import Array
from plantfit.common.errors import UserError
from plantfit.common.options import option
from plantfit.common.phrases import counted
from plantfit.common.stopping import Stopped, stop_requested, unstoppable
from plantfit.common.work import metered, work_done
from plantfit.data.dataset import Segment
from plantfit.data.diagnostics.evidence import longest_segments
from plantfit.data.diagnostics.loop import Loop, find_loops
from plantfit.estimation.estimator import HOPELESS
from plantfit.estimation.findings import Finding, Kind
from plantfit.estimation.least_squares import refined
from plantfit.estimation.likelihood import Estimate
from plantfit.estimation.posterior import posterior
from plantfit.estimation.review import Review, review
from plantfit.estimation.uncertainty import Uncertainty
from plantfit.families.family import Request, SelfFitting
from plantfit.families.knowledge import known_pairs
from plantfit.families.listing import Listing, parameter_table, rational_text
from plantfit.families.rational.friction import sliding, standstills
from plantfit.families.rational.predictor import RationalPredictor
from plantfit.families.rational.realisation import RationalMap
from plantfit.families.state_space.observer import STEPS, tune_observer
from plantfit.models.dynamics import StateSpace
from plantfit.models.model import Interface, Member, Model
from plantfit.training.dead_time import estimate_dead_times
from plantfit.training.history import STOPPED, Progress, Recorder, Trained

MOST_ROWS, MOST_SEGMENTS, MOST_POLES, MOST_STATES, MOST_INPUTS = 16_384, 6, 30, 60, 6
ROUGH_ROWS, ROWS_PER_WORK = 5000, 800
TRIED_ORDERS = (1, 0), (2, 0), (2, 1), (3, 0), (3, 2), (4, 2), (5, 4), (6, 4), (8, 6), (10, 8)  # poles and zeros
IDLE_ORDERS = 4  # enough to get from a rigid body to two masses
LEAST_FRICTION, MOST_FRICTION = 0.02, 2.0  # of the input's standard deviation; more would never let the drive move
VAGUE = 2.0  # how open a pole's logarithm is before the log is seen, as far as a linearisation can follow


def _weights(estimate: Estimate) -> Array:
    """One output's, as `RationalMap` holds them."""
    predictor = estimate.predictor
    assert isinstance(predictor, RationalPredictor)
    return np.r_[estimate.point, predictor.shares(estimate).ravel(), predictor.level(estimate)]


def _directions(estimate: Estimate) -> Array:
    """In those weights. The level matters to no gain or time."""
    count, shares = len(estimate.point), len(_weights(estimate)) - len(estimate.point) - 1
    directions = posterior(estimate, VAGUE * estimate.predictor.scales(estimate.simulation)).directions()
    return np.hstack([directions[:, :count], directions[:, -shares:], np.zeros((len(directions), 1))])


def _rational(member: Member) -> RationalMap:
    assert isinstance(member.dynamics.map, RationalMap)
    return member.dynamics.map


def _friction(estimate: Estimate) -> float:
    """Zero unless it is plausible."""
    assert isinstance(estimate.predictor, RationalPredictor)
    friction = estimate.predictor.friction(estimate)
    return friction if LEAST_FRICTION < friction < MOST_FRICTION else 0.0


@dataclass(frozen=True, eq=False)
class _Rows:
    """What every structure is fitted to. Signals are scaled."""

    request: Request
    interface: Interface
    segments: list[Segment]
    loops: tuple[Loop, ...]
    dead_times: list[int]  # a guess for each input
    standstills: list[float]  # each output's zero
    sliding: list[list[Segment]]  # for each output that may be a speed, the stretches in which it moves

    @property
    def few(self) -> "_Rows":
        """Enough to compare structures on."""
        moving = [longest_segments(each, ROUGH_ROWS) for each in self.sliding]
        return replace(self, segments=longest_segments(self.segments, ROUGH_ROWS), sliding=moving)

    @staticmethod
    def of(request: Request, interface: Interface, whole: list[Segment]) -> "_Rows":
        segments = longest_segments(
            whole, int(np.clip(ROWS_PER_WORK * request.work, ROUGH_ROWS, MOST_ROWS)), MOST_SEGMENTS
        )
        zeros = standstills(interface)
        moving = [longest_segments(sliding(segments, *each), MOST_ROWS, 2 * MOST_SEGMENTS) for each in enumerate(zeros)]
        guesses = [each.samples for each in estimate_dead_times(segments)]
        return _Rows(request, interface, segments, find_loops(whole), guesses, zeros, moving)


@dataclass(frozen=True)
class TransferFunction(SelfFitting):
    kind, label, maps, takes_a_band = "transfer-function", "Transfer function", (RationalMap,), True
    poles: int = option(
        2,
        "Poles",
        "Two for each resonance, and one for each lag or integrator.",
        limits=(0, MOST_POLES),
        zero_means="find poles and zeros",
    )
    zeros: int = option(
        0,
        "Zeros",
        "Two for each antiresonance. Fewer than the poles.",
        limits=(0, MOST_POLES - 1),
        when=lambda settings: settings.model.poles > 0,
    )
    pole_at_zero: bool = option(False, "One pole is an integrator", "As from a motor's command to its position.")
    delayed: bool = option(True, "Fit dead times", "Without this, only those that you know are used.")

    def _dead_times(
        self, request: Request, interface: Interface, output: int, rows: int
    ) -> Iterator[tuple[float, float]]:
        known = known_pairs(request.knowledge, interface)
        for source in range(len(interface.inputs)):
            dead = told.dead_time if (told := known.get((output, source))) else None
            yield (0.0, rows / 3 * self.delayed) if dead is None else (dead / interface.dt,) * 2

    def _member(self, found: Sequence[Estimate]) -> Member:
        count, inputs = self.poles - self.pole_at_zero, len(found[0].point) - self.poles + self.pole_at_zero
        delays = tuple(tuple(int(dead) for dead in each_output.point[count:]) for each_output in found)
        taps = tuple(
            (source, delay + late)
            for each_output in delays
            for source, delay in enumerate(each_output)
            for late in (1, 2)
        )
        # Each output's states are in its own size, so one pace serves them all.
        paces = [float(np.clip(np.exp(-each_output.point[:count:2].max(initial=0)), 1e-3, 1)) for each_output in found]
        rates = (*np.repeat(paces, count).tolist(), *(paces if self.pole_at_zero else ()))
        rational = RationalMap(
            count * len(found) + len(taps),
            len(rates) + len(found),
            self.poles,
            self.zeros,
            self.pole_at_zero,
            delays,
            rates,
        )
        dynamics = StateSpace(rational, inputs, len(found), taps, rates, tuple(range(len(found) * self.pole_at_zero)))
        joined = np.concatenate([_weights(each) for each in found])
        return Member(dynamics, np.pad(joined, (0, dynamics.size - len(joined))))

    def _estimate(self, rows: _Rows, output: int, *, friction: bool, rough: bool = False) -> Estimate:
        """After Stop it is the best so far."""
        predictor = self._predictor(rows.few if rough else rows, output, friction=friction)
        colour = "white" if predictor.band else "wandering" if self.pole_at_zero else self.disturbance
        guesses = np.clip(rows.dead_times, predictor.lower[predictor.count :], predictor.upper[predictor.count :])
        fed_back = any(loop.output == output for loop in rows.loops)
        estimates = predictor.estimates(guesses.tolist(), colour, fed_back=fed_back, rough=rough)
        with unstoppable():
            best = next(estimates)
        with suppress(Stopped):
            for estimate in estimates:
                best = estimate
        return predictor.sorted(best)

    def _predictor(self, rows: _Rows, output: int, *, friction: bool, sliding: bool = False) -> RationalPredictor:
        """With `friction` or `sliding`, on the rows in which the output moves."""
        interface, moving = rows.interface, rows.sliding[output]
        if self.zeros >= self.poles:
            raise UserError("A transfer function needs fewer zeros than poles. Add a pole.")
        if self.poles * len(interface.outputs) > MOST_STATES or len(interface.inputs) > MOST_INPUTS:
            raise UserError(
                f"Transfer functions may have {MOST_INPUTS} inputs, and {MOST_STATES} poles over all outputs. "
                "Fit fewer signals at a time."
            )
        segments = moving if friction or sliding else rows.segments
        if not (segments := [each for each in segments if len(each) >= 8 * self.poles + 10]):
            raise UserError(f"Too few rows for {counted(self.poles, 'pole')}. Use fewer, or a longer training range.")
        return RationalPredictor(
            segments,
            output,
            (self.poles, self.zeros),
            list(self._dead_times(rows.request, interface, output, len(segments[0]))),
            rows.request.settings.training.band(interface.dt),
            integrating=self.pole_at_zero,
            standstill=rows.standstills[output] if friction else None,
        )

    def _has_friction(self, rows: _Rows, output: int) -> bool:
        """Whether an integrating output is a speed that is held back decisively, whichever way it runs."""
        if not self.pole_at_zero or not rows.sliding[output]:
            return False
        structure = self if self.poles else TWO_MASSES
        with suppress(UserError):  # it never slides for long
            held = structure._estimate(rows, output, friction=True, rough=True)
            free = structure._predictor(rows.few, output, friction=False, sliding=True).at(
                held.point, *held.disturbances
            )
            return _friction(held) > 0 and held.score < refined(free, 5).score - HOPELESS
        return False

    def _of_best_order(self, rows: _Rows, frictions: Sequence[bool], orders: Sequence[tuple[int, int]]) -> Self:
        """By the score, rising until several orders in a row have not paid or the work is spent."""
        scores: dict[Self, float] = {}
        for poles, zeros in orders:
            structure = replace(self, poles=poles, zeros=zeros)
            try:
                found = [structure._estimate(rows, at, friction=each, rough=True) for at, each in enumerate(frictions)]
            except (UserError, Stopped):
                if not scores:
                    raise
                break
            scores[structure] = sum(each.score for each in found)
            idle = len(scores) - 1 - int(np.argmin(list(scores.values())))
            if idle >= min(IDLE_ORDERS, len(orders) // 2) or work_done() > rows.request.work / 2 or stop_requested():
                break
        return min(scores, key=scores.__getitem__)

    def train(self, request: Request, recorder: Recorder, orders: Sequence[tuple[int, int]] = TRIED_ORDERS) -> Trained:
        interface, uncertainty, reviewed = Interface.of(request.training), None, Review()
        whole, band = request.fitted_segments(interface), request.settings.training.band(interface.dt)
        recorder.begin(self.label)
        rows, found = _Rows.of(request, interface, whole), list[Estimate]()
        with np.errstate(all="ignore"), metered():
            frictions = [self._has_friction(rows, at) for at in range(len(interface.outputs))]
            structure = self if self.poles else self._of_best_order(rows, frictions, orders)
            for output, friction in enumerate(frictions):
                fraction = output / len(frictions)
                request.report(Progress(fraction, self.label, recorder.seconds, recorder.history(), None))
                found.append(structure._estimate(rows, output, friction=friction))
            with unstoppable():
                member = self.with_warmup(structure._member(found), whole, hurried=True)
            with suppress(Stopped):
                reviewed = Review.joined(review(each).of_output(at) for at, each in enumerate(found))
                reviewed = reviewed.in_units(interface)
                root = scipy.linalg.block_diag(*map(_directions, found))
                root = np.pad(root, ((0, 0), (0, member.dynamics.size - root.shape[1])))
                uncertainty = Uncertainty((root,), errors=reviewed.errors)
                member = self.with_warmup(member, whole)
        held_back = tuple(
            Finding(Kind.FRICTION, "warning", at, (0,), (_friction(each) * interface.input_scaling.deviation[0],))
            for at, each in enumerate(found)
            if _friction(each)
        )
        return Trained(
            Model(request.covered(interface), (member,)),
            recorder.history(),
            STOPPED if stop_requested() else "The fit converged.",
            stop_requested(),
            recorder.seconds,
            request.refitted,
            () if band else tuple(each.disturbances[0].fitted_kind for each in found),
            uncertainty,
            rows.loops,
            findings=held_back + ((band.finding(interface.dt),) if band else reviewed.findings),
        )

    @classmethod
    def of(cls, interface: Interface, member: Member) -> Self:
        rational = _rational(member)
        return cls(poles=rational.poles, zeros=rational.zeros, pole_at_zero=rational.integrating)

    @classmethod
    def title(cls, member: Member) -> str:
        rational = _rational(member)
        return f"{cls.label}, {counted(rational.poles, 'pole')}, {counted(rational.zeros, 'zero')}"

    @classmethod
    def listing(cls, interface: Interface, member: Member) -> Listing:
        rational, equations, dt = _rational(member), [], interface.dt
        for output, parts in enumerate(rational.parts(member.weights)):
            chain = rational.chain(parts)
            for source, signal in enumerate(interface.inputs):
                units = interface.gain_units[output, source]
                above: Array = chain.numerator(parts.shares[source]) * units / (dt if rational.integrating else 1)
                zeros = np.array(sorted(np.roots(above[::-1]), key=abs), complex)
                text = rational_text(
                    above[0],
                    zeros / dt,
                    chain.poles() / dt,
                    parts.dead_times[source] * dt,
                    integrating=rational.integrating,
                )
                equations.append(f"{interface.outputs[output].name} / {signal.name} = {text}")
        explanation = "G(s) in engineering units, with s in 1/s. An output is the sum of its pairs."
        return Listing(cls.title(member), explanation, equations, [parameter_table(member)])

    @classmethod
    def fault(cls, member: Member) -> str:
        rational, dynamics = _rational(member), member.dynamics
        sound = (
            0 <= rational.zeros < rational.poles <= MOST_POLES
            and [len(each) for each in rational.delays] == [dynamics.n_inputs] * dynamics.n_outputs
            and len(rational.rates) == rational.poles * dynamics.n_outputs == dynamics.states
            and len(dynamics.input_taps) == 2 * dynamics.n_inputs * dynamics.n_outputs
            and len(dynamics.integrators) == rational.integrating * dynamics.n_outputs
        )
        return "" if sound else "a transfer function's parts do not fit its signals"

    @classmethod
    def with_warmup(cls, member: Member, segments: Sequence[Segment], *, hurried: bool = False) -> Member:
        return tune_observer(member, segments, 0 if hurried else STEPS)


# From current to speed: the rigid body, an antiresonance with its resonance, and the current loop's lag.
TWO_MASSES = TransferFunction(poles=4, zeros=2, pole_at_zero=True)

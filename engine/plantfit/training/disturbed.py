"""Any model's weights as the estimator sees them: to train it under disturbances, and to say how sure it is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from plantfit.common.arrays import Array
from plantfit.data.dataset import Segment
from plantfit.data.diagnostics.evidence import longest_segments
from plantfit.data.observations import observations
from plantfit.estimation.band import Band
from plantfit.estimation.estimator import with_best_disturbances
from plantfit.estimation.least_squares import normal_equations
from plantfit.estimation.likelihood import Estimate, estimate_at
from plantfit.estimation.posterior import Posterior, posterior
from plantfit.estimation.predictor import Prediction, Predictor, Simulation
from plantfit.models import banded
from plantfit.models.model import Member
from plantfit.models.responses import Inputs
from plantfit.optimizers.problem import NormalEquations, Optimizer, Start, Step
from plantfit.training.objectives import simulation
from plantfit.training.poles import stays_bounded

JACOBIAN_ENTRIES = 20_000_000  # which are held at once; a longer record is cut to fit
MOST_ROWS, FEWEST_ROWS, FEWEST_OBSERVATIONS = 20_000, 500, 10
UNCERTAINTY_ROWS = 5000  # from which the intervals of a model with many weights are worked out
FIRST_SPREAD = 0.05  # of evolution's first population around a trained model


class MemberPredictor(Predictor):
    """Its coordinates are the member's weights, and each segment starts from the member's own warm-up."""

    has_level = False

    def __init__(
        self,
        member: Member,
        segments: Sequence[Segment],
        rows: int | None = MOST_ROWS,
        band: Band | None = None,
        warmup: int = 0,
    ) -> None:
        """On at most so many rows, or on all."""
        self.dynamics, self.band = dynamics, _ = member.dynamics, band
        if rows:
            affordable = JACOBIAN_ENTRIES // (dynamics.size * dynamics.n_outputs)
            segments = longest_segments(segments, max(min(rows, affordable), FEWEST_ROWS), len(segments))
        self.run = simulation(dynamics, segments, warmup=warmup or int(np.clip(len(segments[0]) // 40, 5, 50)))
        in_batch = self.run.by_row(np.arange(len(self.run.batch), dtype=float)[:, None])[:, 0].astype(int)
        measured = (observations(segments, output) for output in range(dynamics.n_outputs))
        self.seen, self.inputs = [each.where(in_batch[each.rows] > 0) for each in measured], Inputs(segments)
        self._rows = [in_batch[each.rows] for each in self.seen]
        self.lower, self.upper = np.full(dynamics.size, -np.inf), np.full(dynamics.size, np.inf)
        self._impulses: dict[tuple[bytes, int], Array] = {}

    def simulate(self, point: Array, near: Simulation | None = None) -> Simulation | None:
        if (trajectory := self.run.trajectory(point)) is None:
            return None
        predicted = [trajectory.predicted[rows, at] for at, rows in enumerate(self._rows)]
        sums = bool(self.dynamics.integrators)
        return Simulation(
            point, [Prediction(each, np.empty((len(each), 0)), owns_drift=sums) for each in predicted], trajectory
        )

    def jacobian(self, simulation: Simulation, coefficients: Sequence[Array]) -> list[Array]:
        return self.sensitivities(simulation)

    def sensitivities(self, simulation: Simulation, added: Array | None = None) -> list[Array]:
        """Of each output to all weights, and then to a little of each signal in `added` in each channel."""
        width = self.dynamics.size + (0 if added is None else self.dynamics.channels * added.shape[1])
        jacobians = [np.empty((len(rows), width), order="F") for rows in self._rows]  # as the whitener wants them
        for span, block in self.run.jacobian_blocks(simulation.details, added):
            for at, (jacobian, rows) in enumerate(zip(jacobians, self._rows, strict=True)):
                inside = slice(*np.searchsorted(rows, [span.start, span.stop]))
                jacobian[inside] = block[at :: len(jacobians)][rows[inside] - span.start]
        return jacobians

    def _impulse_response(self, weights: Array, source: int) -> Array:
        dynamics, fed, rows = self.dynamics, len(self.dynamics.feedback), self.inputs.longest
        if (key := (weights.tobytes(), source)) not in self._impulses:
            jacobian = dynamics.linearize(weights, np.zeros((1, fed + len(dynamics.input_taps))))[1][0]
            pulses = np.array([(np.arange(rows) == lag) * (at == source) for at, lag in dynamics.input_taps])
            feedback = np.broadcast_to(jacobian[:, :fed], (rows, dynamics.channels, fed))
            self._impulses[key] = banded.solve(feedback, dynamics.feedback, pulses.T @ jacobian[:, fed:].T)
        return self._impulses[key][:, -dynamics.n_outputs :]

    def through(self, estimate: Estimate, output: int, source: int, signal: Array) -> Array | None:
        if not self.dynamics.map.is_linear:
            return None
        return self.inputs.convolved(self._impulse_response(estimate.point, source)[:, output], signal)


class _AsProblem:
    """The likelihood under fixed disturbances, for the papers' optimisers. Its cost is the innovations' variance."""

    def __init__(self, estimate: Estimate, penalised: Array) -> None:
        self._latest, self.penalised = estimate, penalised
        self.count = sum(each.filter.count for each in estimate.outputs)
        self._offset = sum(each.log_determinant for each in estimate.outputs)

    def at(self, weights: Array) -> Estimate | None:
        latest = self._latest
        if np.array_equal(weights, latest.point):
            return latest
        self._latest = (found := estimate_at(latest.predictor, weights, latest.disturbances)) or latest
        return found

    def cost(self, weights: Array) -> float:
        return float(np.exp((found.cost - self._offset) / self.count)) if (found := self.at(weights)) else np.inf

    def population_cost(self, population: Array) -> Array:
        return np.array([self.cost(weights) for weights in population])

    def gradient(self, weights: Array) -> tuple[float, Array]:
        local = self.normal_equations(weights)
        return local.cost, 2 * local.slope

    def normal_equations(self, weights: Array) -> NormalEquations:
        if (estimate := self.at(weights)) is None:
            return NormalEquations(np.zeros((len(weights), len(weights))), np.zeros(len(weights)), np.inf)
        (hessian, gradient), cost = normal_equations(estimate), self.cost(weights)
        return NormalEquations(hessian * cost / self.count, gradient * cost / self.count, cost)


@dataclass(frozen=True, eq=False)
class Disturbed:
    """A member, with the disturbances that suit it."""

    member: Member
    estimate: Estimate

    @cached_property
    def posterior(self) -> Posterior:
        """Weights that training shrinks are expected to be of their usual size."""
        weights, shrunk = self.member.weights, self.member.dynamics.penalised() > 0
        usual = float(np.square(weights[shrunk]).mean()) if shrunk.any() else 1.0
        return posterior(self.estimate, np.sqrt(np.where(shrunk, usual + 0.01, 100.0) + weights**2))

    @cached_property
    def score(self) -> float:
        """With a charge for each weight that the rows determine."""
        return self.estimate.score + self.posterior.determined * self.estimate.charge


def under_disturbances(member: Member, predictor: MemberPredictor, colour: str = "auto") -> Disturbed | None:
    """With the weights as they are. None if the member diverges, or an output is hardly measured."""
    with np.errstate(all="ignore"):
        if min(map(len, predictor.seen)) < FEWEST_OBSERVATIONS or not (first := estimate_at(predictor, member.weights)):
            return None
        return Disturbed(member, with_best_disturbances(first, [colour] * len(predictor.seen)))


def trained_under_disturbances(
    member: Member,
    predictor: MemberPredictor,
    colour: str,
    optimizer: Optimizer,
    steps: int,
    on_step: Callable[[Step], None] = lambda step: None,
) -> Disturbed | None:
    """Weights and disturbances in turn. None if the member diverges, or an output is hardly measured."""
    dynamics, colours, decay = member.dynamics, [colour] * len(predictor.seen), None
    with np.errstate(all="ignore"):
        if min(map(len, predictor.seen)) < FEWEST_OBSERVATIONS or not (best := estimate_at(predictor, member.weights)):
            return None
        for turn, count in enumerate((steps // 2, steps // 4, steps // 4)):
            # A poor model's errors must not pass for load steps.
            best = with_best_disturbances(best, colours, load_steps=turn > 0)
            problem, spread = _AsProblem(best, dynamics.penalised()), FIRST_SPREAD * (np.abs(best.point) + 0.1)
            start = Start(best.point, best.point, spread, None, decay, dynamics.linear_weights())
            for step in islice(optimizer(problem, start), count):
                on_step(step)
                if stays_bounded(Member(dynamics, step.weights), len(predictor.inputs.values)):
                    best, decay = problem.at(step.weights) or best, step.decay
        return Disturbed(Member(dynamics, best.point), with_best_disturbances(best, colours))

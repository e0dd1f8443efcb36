"""The warm-up of a state-space model: how measured outputs set its hidden state."""

from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np
import scipy  # which loads linalg on first use, after the window has opened

from plantfit.common.arrays import Array
from plantfit.data.dataset import Segment
from plantfit.data.diagnostics.evidence import longest_segments
from plantfit.families.state_space.drift import without_drift
from plantfit.models.dynamics import Dynamics, StateSpace
from plantfit.models.model import Member, default_warmup
from plantfit.models.trajectory import Piece
from plantfit.optimizers.levenberg_marquardt import LmOptions, levenberg_marquardt
from plantfit.optimizers.problem import NormalEquations, Start
from plantfit.training.objectives import FreeRun, simulation
from plantfit.training.poles import jacobian_at_centre, radius_of

WARMUPS = (50, 20, 10, 50, 20, 10, 20, 5)  # users choose their own, so it must work after any
TRIAL_ROWS = 3500  # of the short runs together
NOISE_LEVELS = (10.0, 0.1, 1e-3, 1e-5, 1e-7)  # sensor variances that a first guess is made for
FREE_RUN_ROWS = 5000
STEPS = 10
HALVINGS, ASTRAY = 5, 10.0  # of a gain; and the error, in standard deviations, at which a corrected run is lost


def kalman_gain(jacobian: Array, rates: Array, noise: float) -> Array:
    """For disturbances about as large as the states' own movement. Zero where there is no such filter."""
    a, c = jacobian[: len(rates)], jacobian[len(rates) :]
    try:
        covariance = scipy.linalg.solve_discrete_are(a.T, c.T, np.diag(np.square(rates)), noise * np.eye(len(c)))
    except (np.linalg.LinAlgError, ValueError):
        return np.zeros_like(c.T)
    return a @ covariance @ c.T @ np.linalg.inv(c @ covariance @ c.T + noise * np.eye(len(c)))


def _first_taps(dynamics: Dynamics, tapped: Array) -> Array:
    """A column for each input, which is zero if the model does not read it."""
    sources = [source for source, _ in dynamics.input_taps]
    columns = np.zeros((len(tapped), dynamics.n_inputs))
    for at in set(sources):
        columns[:, at] = tapped[:, sources.index(at)]
    return columns


def plain_observer(member: Member, problem: FreeRun, noise: float = 0.1) -> Array | None:
    """The weights with an observer worked out from the model's own run, or None if that run diverges."""
    dynamics, batch = member.dynamics, problem.batch
    assert isinstance(dynamics, StateSpace)
    if (trajectory := problem.trajectory(member.weights)) is None:
        return None
    rows = np.flatnonzero(problem.scored)
    samples = np.column_stack(
        [trajectory.predicted[rows], _first_taps(dynamics, batch.tapped[rows]), np.ones(len(rows))]
    )
    gram = samples.T @ samples + 1e-7 * len(rows) * np.eye(samples.shape[1])
    start = np.linalg.solve(gram, samples.T @ trajectory.z[rows - 1, : dynamics.states]).T
    weights, rates = member.weights.copy(), np.array(dynamics.rates)
    rates[dynamics.states - len(dynamics.integrating) :] *= 0.01  # what moves an integrator is in the other states
    dynamics.observer(weights)[:] = np.hstack([kalman_gain(problem.typical_jacobian(trajectory), rates, noise), start])
    return weights


def is_stable_observer(dynamics: Dynamics, weights: Array, jacobian: Array) -> bool:
    """Whether an error in the state stays small through a warm-up of any length."""
    corrected = jacobian - dynamics.warmup_matrices(weights)[0] @ jacobian[-dynamics.n_outputs :]
    return bool(np.isfinite(corrected).all()) and radius_of(dynamics, corrected) < 1 + 1e-9


def _free_run(dynamics: Dynamics, segments: Sequence[Segment]) -> FreeRun:
    return simulation(dynamics, longest_segments(segments, FREE_RUN_ROWS, len(segments)))


def typical_jacobian(member: Member, free_run: FreeRun) -> Array:
    trajectory = free_run.trajectory(member.weights)
    return free_run.typical_jacobian(trajectory) if trajectory else jacobian_at_centre(member)


class _ObserverProblem:
    """Only the warm-up's weights are free, and only as far as the observer is stable."""

    def __init__(self, problem: FreeRun, member: Member, jacobian: Array) -> None:
        self._problem, self._fixed = problem, member.weights[: member.dynamics.map.size]
        self._dynamics, self._slopes = member.dynamics, jacobian
        self.count, self.penalised = problem.count, np.ones(len(member.weights) - len(self._fixed))

    def whole(self, weights: Array) -> Array:
        return np.r_[self._fixed, weights]

    def cost(self, weights: Array) -> float:
        whole = self.whole(weights)
        return self._problem.cost(whole) if is_stable_observer(self._dynamics, whole, self._slopes) else np.inf

    def population_cost(self, population: Array) -> Array:
        return np.array([self.cost(weights) for weights in population])

    def gradient(self, weights: Array) -> tuple[float, Array]:
        cost, gradient = self._problem.gradient(self.whole(weights))
        return cost, gradient[len(self._fixed) :]

    def normal_equations(self, weights: Array) -> NormalEquations:
        local, free = self._problem.normal_equations(self.whole(weights)), slice(len(self._fixed), None)
        return NormalEquations(local.curvature[free, free], local.slope[free], local.cost)


def warmup_trials(dynamics: Dynamics, segments: Sequence[Segment]) -> FreeRun:
    """Short runs from all over the record, and one long corrected run, which must stay stable too."""
    pieces, scored, total = [], [], sum(map(len, segments))
    # Long enough for an error in the slowest state to show.
    rates = dynamics.rates[: dynamics.states - len(dynamics.integrating)] if isinstance(dynamics, StateSpace) else (1,)
    run = int(np.clip(1 / min(rates, default=1), 60, 200))
    trials = TRIAL_ROWS / (run + np.mean(WARMUPS))
    # Rounded as a running total, or each of many short experiments would get none.
    counts = np.diff(np.round(trials * np.cumsum([0, *map(len, segments)]) / total)).astype(int)
    warmups, longest = cycle(WARMUPS), max(segments, key=len)
    for segment, count in zip(segments, counts, strict=True):
        tapped = dynamics.tapped_inputs(segment.inputs)
        begins = np.linspace(0, max(len(segment) - run, 0), count, endpoint=False)
        short = (min(warmup, max(len(segment) // 2, 1)) for warmup in warmups)
        plans = [(int(begin), warmup, warmup + run) for begin, warmup in zip(begins, short, strict=False)]
        if segment is longest:
            # Logs tend to begin alike, often at rest, which is seldom so elsewhere in them.
            plans += [(0, warmup, warmup + 3 * run) for warmup in sorted(set(WARMUPS))] + [(0, 600, 600)]
            plans.append((0, default_warmup(dynamics.history, len(segment)), 1500))
        for begin, warmup, length in plans:
            rows = slice(begin, begin + length)
            pieces.append(Piece(tapped[rows], segment.inputs[rows], segment.outputs[rows], warmup))
            scored.append(np.arange(len(tapped[rows])) >= (warmup if warmup < length else 3))
    return FreeRun(dynamics, pieces, scored)


def _bounded(member: Member, segments: Sequence[Segment]) -> Member:
    """A gain that suits a nonlinear model on average may be too high somewhere in the log. It is then turned down."""
    dynamics, weights = member.dynamics, member.weights.copy()
    assert isinstance(dynamics, StateSpace)
    for _ in range(0 if dynamics.map.is_linear else HALVINGS):
        with np.errstate(all="ignore"):
            runs = (Member(dynamics, weights).run(each, len(each)) for each in segments)
            if all(np.abs(each.predicted - each.batch.measured)[~each.batch.lead].max() < ASTRAY for each in runs):
                return Member(dynamics, weights)
        dynamics.observer(weights)[:, : dynamics.n_outputs] /= 2
    return member


def tune_observer(member: Member, segments: Sequence[Segment], steps: int = STEPS) -> Member:
    """Training sees one warm-up for each segment, so it fits the observer to those alone. This fits it to any."""
    dynamics = member.dynamics
    if not isinstance(dynamics, StateSpace):
        return member
    free_run, observer = _free_run(dynamics, segments), slice(dynamics.map.size, None)
    jacobian = typical_jacobian(member, free_run)
    problem, starts = _ObserverProblem(warmup_trials(dynamics, segments), member, jacobian), [member.weights[observer]]
    guesses = [plain_observer(member, free_run, noise) for noise in NOISE_LEVELS]
    starts += [guess[observer] for guess in guesses if guess is not None]
    for guess in starts[1:2]:  # without a gain, a stable model at least forgets its start
        uncorrected = guess.reshape(dynamics.states, -1).copy()
        uncorrected[:, : dynamics.n_outputs] = 0
        starts += [uncorrected.ravel(), 0 * guess]
    weights = min(starts, key=problem.cost)
    if not is_stable_observer(
        dynamics, problem.whole(weights), jacobian
    ):  # no run succeeded; a Kalman filter is stable
        weights = weights.copy()
        weights.reshape(dynamics.states, -1)[:, : dynamics.n_outputs] = kalman_gain(
            jacobian, np.array(dynamics.rates), 0.1
        )
    options = LmOptions(regularisation="fixed", decay=1e-3 / (1 + float(weights @ weights)))
    for step in islice(levenberg_marquardt(problem, Start.at(weights), options), steps):
        weights = step.weights
    tuned = _bounded(Member(dynamics, problem.whole(weights)), segments)
    return without_drift(tuned, segments) if steps else tuned

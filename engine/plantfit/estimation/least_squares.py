"""Levenberg-Marquardt within bounds and a trust region (Moré 1978), on a model and its disturbances together."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from plantfit.common.arrays import Array
from plantfit.common.stopping import checkpoint
from plantfit.common.work import charge
from plantfit.estimation.likelihood import Estimate, OutputFit, estimate_at, evaluate
from plantfit.estimation.predictor import nudges

SETTLED = 0.03  # a gain in the cost that moves no parameter by a fifth of its standard deviation
DAMPINGS = np.geomspace(1e-4, 1e18, 67)[:, None]
STEP_WORK, STEP_SIZE = 2e-4, 35  # of solving for a step, and the coordinates that double it
MOST_FAILURES = 6  # each shrinks the trust region fourfold


def _difference(moved: OutputFit, output: OutputFit, nudge: float) -> Array:
    return (moved.relative_to(output) - output.relative_to(output)) / nudge


def disturbance_jacobian(estimate: Estimate, at: int) -> Array:
    """Of one output's scaled residuals, in its disturbance's coordinates."""
    output = estimate.outputs[at]
    noise, columns = output.disturbance, [np.empty((len(output.residuals), 0))]
    point = np.array(noise.coordinates)
    for nudge in nudges(point, np.array([upper for _, upper, _ in noise.ranges])):
        moved = OutputFit(estimate.predictor, output.seen, output.prediction, noise.at((point + nudge).tolist()))
        columns.append(_difference(moved, output, nudge.sum())[:, None])
    return np.hstack(columns)


def model_jacobians(estimate: Estimate) -> list[Array]:
    """Of each output's scaled residuals, in the model's coordinates. The coefficients follow."""
    predictor, outputs = estimate.predictor, estimate.outputs
    if any(each.prediction.unstable for each in outputs):  # the whitener then depends on the model too
        steps = nudges(estimate.point, predictor.upper)
        moved = [estimate_at(predictor, estimate.point + step, estimate.disturbances) or estimate for step in steps]
        return [
            np.column_stack(
                [_difference(each.outputs[at], output, step.sum()) for each, step in zip(moved, steps, strict=True)]
            )
            if moved
            else np.empty((len(output.residuals), 0))
            for at, output in enumerate(outputs)
        ]
    if not len(estimate.point):
        return [np.empty((len(output.residuals), 0)) for output in outputs]
    jacobians = predictor.jacobian(estimate.simulation, [each.coefficients for each in outputs])
    return [
        output.projected(output.whiten(jacobian)) / -np.sqrt(output.variance)
        for output, jacobian in zip(outputs, jacobians, strict=True)
    ]


def normal_equations(estimate: Estimate, *, disturbances: bool = False) -> tuple[Array, Array]:
    """Half the cost's Gauss-Newton Hessian and half its gradient: in the model's coordinates, and then in each output's
    disturbance's if those are wanted."""
    count = first = len(estimate.point)
    size = count + disturbances * sum(len(each.coordinates) for each in estimate.disturbances)
    hessian, gradient = np.zeros((size, size)), np.zeros(size)
    for at, (output, jacobian) in enumerate(zip(estimate.outputs, model_jacobians(estimate), strict=True)):
        checkpoint()
        jacobian = np.hstack([jacobian, disturbance_jacobian(estimate, at)]) if disturbances else jacobian
        places = np.r_[:count, first : (first := first + jacobian.shape[1] - count)]
        hessian[np.ix_(places, places)] += estimate.predictor.weight * (jacobian.T @ jacobian)
        gradient[places] += estimate.predictor.weight * (output.relative_to(output) @ jacobian)
    distances, precisions = estimate.predictor.prior(estimate.point)
    hessian[range(count), range(count)] += precisions**2
    gradient[:count] += precisions**2 * distances
    excess, jacobian = estimate.predictor.restraints(estimate.point)
    hessian[:count, :count] += jacobian.T @ jacobian
    gradient[:count] += excess @ jacobian
    return hessian, gradient


def _step(hessian: Array, gradient: Array, radius: float, down: Array, up: Array) -> Array:
    """The least damped one that moves no coordinate beyond the radius. A coordinate that would cross its bound stops
    there, and the others are solved for again."""
    change = np.zeros(len(gradient))
    charge(STEP_WORK * (1 + (len(gradient) / STEP_SIZE) ** 2))
    free = ~((down >= 0) & (gradient >= 0)) & ~((up <= 0) & (gradient <= 0))
    while free.any():
        values, vectors = np.linalg.eigh(hessian[free][:, free])
        pull = (gradient + hessian @ (change * ~free))[free] @ vectors
        steps = -(pull / (np.maximum(values, 0) + DAMPINGS)) @ vectors.T
        change[free] = steps[min(int((np.abs(steps).max(axis=1) > radius).sum()), len(steps) - 1)]
        if not (beyond := free & ((change < down) | (change > up))).any():
            break
        change, free = np.clip(change, down, up), free & ~beyond
    return change


def _moved(estimate: Estimate, point: Array) -> Estimate | None:
    count, noises = len(estimate.point), estimate.disturbances
    if len(point) > count:
        values = iter(point[count:].tolist())
        noises = tuple(each.at(list(islice(values, len(each.coordinates)))) for each in noises)
    if not count:
        return evaluate(estimate.predictor, estimate.simulation, noises)
    return estimate_at(estimate.predictor, point[:count], noises, estimate.simulation)


def refinements(estimate: Estimate, *, disturbances: bool = False, settled: float = SETTLED) -> Iterator[Estimate]:
    """Ever better estimates, until a step promises to gain less than `settled`."""
    predictor, radius = estimate.predictor, estimate.predictor.longest_step / 2
    noises = estimate.disturbances if disturbances else ()
    low, high, noise_scales = np.reshape([each for noise in noises for each in noise.ranges], (-1, 3)).T
    lower, upper = np.concatenate([predictor.lower, low]), np.concatenate([predictor.upper, high])
    while len(lower):
        hessian, gradient = normal_equations(estimate, disturbances=disturbances)
        if not np.isfinite(hessian.sum() + gradient.sum()):
            return
        noises = estimate.disturbances if disturbances else ()
        point = np.concatenate([estimate.point, *(each.coordinates for each in noises)])
        scales = np.concatenate([predictor.scales(estimate.simulation), noise_scales])
        hessian, gradient = hessian * np.outer(scales, scales), gradient * scales
        for _ in range(MOST_FAILURES):
            change = _step(hessian, gradient, radius, (lower - point) / scales, (upper - point) / scales)
            if (promised := -change @ (2 * gradient + hessian @ change)) < settled:
                return
            trial = _moved(estimate, np.clip(point + change * scales, lower, upper))
            if trial and trial.cost < estimate.cost:
                break
            radius = float(np.abs(change).max()) / 4
        else:
            return
        gain, length = estimate.cost - trial.cost, float(np.abs(change).max())
        radius = length / 2 if gain < promised / 4 else min(max(radius, 3 * length), predictor.longest_step)
        yield (estimate := trial)
        if gain < settled:
            return


def refined(estimate: Estimate, steps: int = 25, *, disturbances: bool = True, settled: float = SETTLED) -> Estimate:
    return [estimate, *islice(refinements(estimate, disturbances=disturbances, settled=settled), steps)][-1]

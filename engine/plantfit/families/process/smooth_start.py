"""A start for all of an output's paths at once, from step responses that are only assumed to be smooth and to settle
(Pillonetto and others 2014). Those are linear in their parameters, so they have no local minima, and no input can stand
in for one that is still missing."""

from functools import cache
from itertools import pairwise, product

import numpy as np

from plantfit.common.arrays import Array
from plantfit.common.work import charge
from plantfit.estimation.likelihood import COLUMN_WORK, Estimate
from plantfit.families.process.predictor import FURTHER_PATH, Form, OutputProblem, Pathway

KNOTS, SETTLING_SHARE = 18, 0.12  # of a step response, and of the log, by which it has settled
RISE = 0.15  # the prior deviation of a scaled step response's change from knot to knot
OBSERVATIONS_PER_RISE = 4
FAINT = 0.005  # of what the strongest input explains; less may be its misfit, and is left to the search
LAG_TRIALS, DEAD_TIMES = 24, (0.0, 0.1, 0.25, 0.5, 1.0, 2.0)  # the latter as shares of the lag
SECOND_LAGS, ZEROS = (0.15, 0.35, 0.7), (None, -0.5, 1.2, 2.5)  # as in `Pathway`
SHAPE_TIMES = np.linspace(0, 12, 241)


@cache
def _shapes() -> list[tuple[Pathway, Array]]:
    """With a lag of one, and their step responses."""
    paths = [Pathway(0, "stable", 0.0, (0.0,))]
    paths += [Pathway(0, "stable", 0.0, (0.0, np.log(lag)), zero) for lag, zero in product(SECOND_LAGS, ZEROS)]
    return [(each, each.transfer.step(SHAPE_TIMES)) for each in paths]


def _trial_paths(knots: Array) -> tuple[list[Pathway], Array]:
    """And how far each one's step response rises between the knots."""
    paths, steps = [], []
    for (shape, step), lag, share in product(_shapes(), np.geomspace(1, knots[-1] / 2, LAG_TRIALS), DEAD_TIMES):
        paths.append(Pathway(0, "stable", share * lag, (np.log(lag), *shape.lags[1:]), shape.zero))
        steps.append(np.interp(knots / lag - share, SHAPE_TIMES, step))
    return paths, np.diff(steps)


def _ramps(problem: OutputProblem, source: int, knots: Array) -> Array:
    """The responses to an input, if a step made the output rise by one between two neighbouring knots."""
    inputs, rows = problem.inputs, problem.seen.rows
    signal = inputs.values[:, source]
    sums = np.r_[0, np.cumsum(inputs.changes(signal))]
    late = [sums[np.maximum(rows - knot, inputs.starts[rows])] for knot in knots.astype(int)]
    rises = np.column_stack([sooner - later for sooner, later in pairwise(late)]) / np.diff(knots)
    return rises + (signal[inputs.starts[rows]] - signal[0])[:, None]


def smooth_start(problem: OutputProblem, bare: Estimate) -> Form | None:
    """From an estimate without paths. Each input that acts gets the simple path that is nearest to its smooth response.
    None if the log is too short for that, or has only one input to choose."""
    rules, (output,) = problem.rules, bare.outputs
    sources = [at for at, rule in enumerate(rules) if not rule.absent and "stable" in rule.behaviours]
    knots = np.unique(np.r_[0, np.geomspace(1, max(SETTLING_SHARE * problem.inputs.longest, 4), KNOTS).round()])
    if len(sources) < 2 or len(problem.seen) < OBSERVATIONS_PER_RISE * len(sources) * len(knots):
        return None
    columns = output.projected(output.whiten(np.hstack([_ramps(problem, at, knots) for at in sources])))
    charge(5 * columns.size * COLUMN_WORK)
    gram, moments, variance = columns.T @ columns, output.residuals @ columns, output.variance
    for _ in range(2):  # the first pass finds the noise
        covariance = np.linalg.inv(gram / variance + np.eye(len(gram)) / RISE**2)
        rises = covariance @ moments / variance
        variance = np.square(output.residuals - columns @ rises).sum() / output.filter.count
    (trials, trial_rises), found = _trial_paths(knots), {}
    charges = bare.charge * np.array([len(each.coordinates) - 2 for each in trials])
    for source, own in zip(sources, np.arange(len(rises)).reshape(len(sources), -1), strict=True):
        # What the rows alone say of this input, with the others free to follow.
        precision, rule = np.linalg.inv(covariance[np.ix_(own, own)]), rules[source]
        pull = trial_rises @ precision @ rises[own]
        energy = ((trial_rises @ (precision - np.eye(len(own)) / RISE**2)) * trial_rises).sum(axis=1)
        worth = np.square(pull) / (energy + 1) * (pull * rule.sign_of("stable") >= 0) - charges
        best = trials[worth.argmax()]
        found[Pathway(source, "stable", rule.dead_time or best.dead_time, best.lags, best.zero)] = worth.max()
    least = max(FURTHER_PATH + 4 * np.log(len(rules)), FAINT * max(found.values()))
    paths = tuple(path for path, worth in found.items() if worth > least or rules[path.input].required)
    return Form(paths) if paths else None

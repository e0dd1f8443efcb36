"""The error that a model has because the plant is not of its form, at each frequency.

Misfit is no disturbance: what the inputs can explain of the residuals belongs to the model. The residuals are regressed
on the model's own response, band by band, and on terms that bend it. The coefficients have a normal prior whose size
the log decides (stochastic embedding; Goodwin, Gevers and Ninness 1992), so an error that shows where the inputs had
power is also expected where they had none.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plantfit.common.arrays import Array
from plantfit.estimation.residuals import BAND_RATIO, Residuals, basis_of
from plantfit.estimation.resonance import missed_resonance
from plantfit.estimation.uncertainty import DRAWS, PairError
from plantfit.models.transfer import Transfer

SIZES = np.geomspace(0.0005, 1.0, 23)  # that the prior of a relative error may have
# How likely each is beforehand. A model that was chosen by its score is seldom off by more than a tenth.
USUAL_ERROR = -0.5 * np.square(np.log(np.maximum(SIZES / 0.07, 1)) / 0.7)
# Two levels of an input cannot show a curve. Over a test's range, a process gain usually changes by a few per cent.
USUAL_BEND = np.maximum(-0.5 * np.square(np.log(SIZES / 0.035) / 0.6), np.where(SIZES < 0.035, -2.5, -np.inf))
TILTS = 0.4, 1.0, 2.5  # the error in each band over that in the next faster one: it may lie at either end
SHOWN = 4.0  # the response's energy above a frequency, over the noise's variance: two standard deviations
FOLLOWED = 0.3  # the relative error up to which a model still follows the plant


def _drawn(
    residuals: Residuals,
    fresh: Array,
    fitted: Array,
    log_prior: Array,
    rng: np.random.Generator,
    shapes: Array | None = None,
) -> Array:
    """Coefficients of the `fitted` terms, (draws, terms). Their prior deviations are one of the sizes times one of the
    rows of `shapes`, each as likely as the evidence of the `fresh` terms makes it."""
    shapes = np.ones((1, fresh.shape[1])) if shapes is None else shapes

    def solved(terms: Array, shape: Array, sizes: Array) -> tuple[Array, Array, Array]:
        energies, vectors = np.linalg.eigh(terms.T @ terms * np.outer(shape, shape))
        vectors = vectors * shape[:, None]
        return residuals.innovations @ terms @ vectors, np.maximum(energies, 0) + sizes[:, None] ** -2, vectors

    evidence = np.concatenate(
        [
            log_prior + (moments**2 / precisions - np.log(precisions * SIZES[:, None] ** 2)).sum(axis=1) / 2
            for moments, precisions, _ in (solved(fresh, shape, SIZES) for shape in shapes)
        ]
    )
    chances, drawn = np.cumsum(np.exp(evidence - evidence.max())), []
    picks = np.searchsorted(chances, (np.arange(DRAWS) + 0.5) / DRAWS * chances[-1])
    for at, shape in enumerate(shapes):
        moments, precisions, vectors = solved(fitted, shape, SIZES[picks[picks // len(SIZES) == at] % len(SIZES)])
        drawn.append((moments / precisions + rng.normal(size=precisions.shape) / np.sqrt(precisions)) @ vectors.T)
    return rng.permutation(np.vstack(drawn))


def _position(signal: Array) -> Array:
    """From −1 at its lowest to 1 at its highest."""
    return (2 * signal - signal.max() - signal.min()) / (np.ptp(signal) or 1.0)


def _bend(position: Array, power: int) -> tuple[Array, Array]:
    """A power of it, less the straight line that the model has already fitted; and that curve's slope."""
    centred, curve = position - position.mean(), position**power / power
    line = centred @ curve / (centred @ centred + 1e-300)
    return curve - curve.mean() - line * centred, position ** (power - 1) - line


class Bends(NamedTuple):
    """For each source, the relative change of its response at the operating points that the log has visited."""

    fast: dict[int, Array]  # at all frequencies, as from a valve's curve
    slow: dict[int, Array]  # only of the steady state, as where a tank's outflow follows its level
    largest: float  # of the changes of any gain, as the log shows them


def bends(residuals: Residuals, rng: np.random.Generator) -> Bends:
    values, rows = residuals.estimate.predictor.inputs.values, residuals.fit.seen.rows
    terms, slopes = [], []
    for source, part in residuals.responses.items() if residuals.linear else ():
        moved, reach = _position(values[:, source]), np.ptp(values[:, source]) / 2
        # The response to an input's steps lags behind it, and so shows a slow bend even between two levels.
        for position, power in ((moved, 2), (moved, 3), (_position(part), 2)):
            curve, slope = _bend(position, power)
            share = 1 / (power - 1) ** 2  # each further power is smaller
            terms.append(residuals.through(source, share * reach * curve)[rows])  # type: ignore[index]
            slopes.append(share * slope)
    if not terms:
        return Bends({}, {}, 0.0)
    fresh = residuals.fresh(np.column_stack(terms))
    coefficients = _drawn(residuals, fresh, fresh, USUAL_BEND, rng).reshape(DRAWS, -1, 3)
    visited = np.array(slopes).T[rng.integers(0, len(values), DRAWS)].reshape(DRAWS, -1, 3)
    changes, sources = coefficients * visited, list(residuals.responses)
    shown = np.quantile(np.abs((coefficients.mean(axis=0) * visited).sum(axis=2)), 0.95, axis=0)
    strengths = np.array([part.std() for part in residuals.responses.values()])
    return Bends(
        dict(zip(sources, changes[:, :, :2].sum(axis=2).T, strict=True)),
        dict(zip(sources, changes[:, :, 2].T, strict=True)),
        float((shown * strengths).max() / strengths.max()),
    )


def _shown_up_to(residuals: Residuals, response: Array) -> float:
    """The frequency above which the response drowns in the noise."""
    inputs, seen = residuals.estimate.predictor.inputs, residuals.fit.seen
    # Tapered changes, so that neither end of the log passes for a move.
    changes = np.diff(response, prepend=response[0]) * (inputs.age > 0)
    changes *= np.sin(np.pi / 2 * np.minimum(np.arange(len(changes))[::-1] / (0.05 * len(changes)), 1)) ** 2
    frequencies = 2 * np.pi * np.fft.rfftfreq(len(changes))[1:]
    energies = 2 * np.square(np.abs(np.fft.rfft(changes)[1:]) / (2 * np.sin(frequencies / 2))) / len(changes)
    above = np.cumsum(energies[::-1])[::-1] * len(seen) / len(changes)
    return float(frequencies[max((above > SHOWN * residuals.fit.variance).sum() - 1, 0)])


def _followed_up_to(error: PairError) -> float:
    """From where the model follows the plant best."""
    frequencies = np.geomspace(1 / error.transfers[-1].time_constant, np.pi, 200)
    drawn = error.frequency_responses(frequencies)
    best = np.square(np.abs(drawn)).mean(axis=0).argmin()
    beyond = (np.abs(drawn.mean(axis=0)) > FOLLOWED) & (np.arange(len(frequencies)) >= best)
    return float(frequencies[beyond.argmax() if beyond.any() else -1])


def _response_lag(residuals: Residuals, source: int) -> int:
    """Which of the lags best turns the input into its response."""
    signal, part = residuals.estimate.predictor.inputs.values[:, source], residuals.responses[source]
    lagged = [residuals.lagged(signal, lag) for lag in residuals.lags]
    return int(np.argmax(np.nan_to_num(np.abs(np.corrcoef(part[residuals.fit.seen.rows], lagged)[0, 1:]))))


def _rows(terms: Sequence[Transfer]) -> Array:
    return np.array([each.as_row() for each in terms])


def pair_errors(residuals: Residuals, bent: Bends, rng: np.random.Generator, *, misfit: bool) -> list[PairError]:
    """Of each input that acts. Only with a `misfit` is a resonance looked for, in the strongest response."""
    distinct = {id(each): each for each in residuals.banded.values()}
    if not distinct:
        return []
    terms, errors = np.hstack(list(distinct.values())), []
    resonant, ringing = missed_resonance(residuals, terms) if misfit else ([], np.empty((len(terms), 0)))
    # The parameters' own scatter is counted elsewhere, so the error is fitted with them held.
    whitened, others = residuals.whitened(terms), residuals.whitened(np.hstack([ringing, residuals.fit.nuisances]))
    fresh, fitted = (
        columns - (basis := basis_of(taken, np.linalg.norm(taken, axis=0))) @ (basis.T @ columns)
        for columns, taken in ((residuals.fresh(terms), residuals.fresh(ringing)), (whitened, others))
    )
    shapes = np.power.outer(TILTS, np.tile(np.arange(len(residuals.lags)), len(distinct)))
    bands = _drawn(residuals, fresh, fitted, USUAL_ERROR, rng, shapes / shapes.max(axis=1, keepdims=True))
    rung = np.linalg.lstsq(others, np.column_stack([residuals.innovations, whitened]))[0][: len(resonant)]
    rung = rung[:, 0] - bands @ rung[:, 1:].T
    by_part = dict(zip(distinct, np.hsplit(bands, len(distinct)), strict=True))
    for source, part in residuals.responses.items():
        weights, functions = np.diff(by_part[id(residuals.banded[source])], prepend=0), residuals.lags
        if resonant and part is residuals.responses[residuals.strongest]:
            weights[:, 0] -= rung.sum(axis=1)
            weights, functions = np.hstack([rung, weights]), [*resonant, *functions]
        error = PairError(residuals.output, source, _rows(functions), weights, True, _shown_up_to(residuals, part))
        error = replace(error, bandwidth=min(error.bandwidth, _followed_up_to(error), residuals.band_edge(source)))
        if source in bent.fast:
            weights[:, -len(residuals.lags)] += bent.fast[source]
            weights[:, _response_lag(residuals, source) - len(residuals.lags)] += bent.slow[source]
        errors.append(error)
    return errors


def unseen_effect(residuals: Residuals, source: int, rng: np.random.Generator) -> PairError:
    """What the log allows of an input whose effect the model leaves out, or all but: no effect shown is not an effect
    of zero. It may be as quick as the output's strongest response, or slower."""
    inputs = residuals.estimate.predictor.inputs
    usual = inputs.longest / 30
    if residuals.responses:
        usual = max(residuals.lags[_response_lag(residuals, residuals.strongest)].time_constant, 1.0)
    lags = [
        Transfer(1.0, (1.0, time)) for time in (usual, max(min(BAND_RATIO * usual, inputs.longest / 3), 1.5 * usual))
    ]
    fresh = residuals.fresh(np.column_stack([residuals.lagged(inputs.values[:, source], lag) for lag in lags]))
    weights = _drawn(residuals, fresh, fresh, np.where(SIZES[-1] == SIZES, 0, -np.inf), rng)
    shown = _shown_up_to(residuals, residuals.responses[source]) if source in residuals.responses else 0.0
    return PairError(residuals.output, source, _rows(lags), weights, False, shown)

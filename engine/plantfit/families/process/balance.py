"""Keeping to a balance: the gains from one input to several outputs have a known sum. Each gain gives way as far as the
log leaves it open, and so does each of its draws (Matheron's rule)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from plantfit.common.arrays import Array
from plantfit.estimation.findings import Finding, Kind
from plantfit.estimation.review import Review
from plantfit.estimation.uncertainty import DRAWS, PairError
from plantfit.families.knowledge import Balance
from plantfit.families.process.identification import OutputJob, OutputModel
from plantfit.families.process.predictor import Behaviour
from plantfit.models.transfer import Transfer

CONTRADICTED = 2.0  # times the half-width of the sum's interval


def _error(found: OutputModel, source: int) -> PairError | None:
    return next((each for each in found.review.errors if each.input == source), None)


def _gains(found: OutputModel, source: int, output: int) -> Array:
    """The fitted one, and then its draws, in an order that is independent of other outputs'."""
    transfer, error = found.transfers.get(source, Transfer(0.0)), _error(found, source)
    drawn = np.resize([each.gain for each in found.draws.get(source, [transfer])], DRAWS)
    drawn = error.applied(drawn, error.weights.sum(axis=1)) if error else drawn
    return np.r_[transfer.gain, np.random.default_rng(output).permutation(drawn)]


def _half_width(gains: Array) -> Array:
    return np.ptp(np.quantile(gains[..., 1:], [0.025, 0.975], axis=-1), axis=0) / 2


def _spread_as(error: PairError, gains: Array) -> PairError:
    """For a model whose own gain is held at the first of these."""
    wanted, weights = gains[1:] / gains[0] - 1 if error.relative else gains[1:] - gains[0], error.weights.copy()
    weights[:, -1] += wanted - weights.sum(axis=1)
    return replace(error, weights=weights)


def balanced(
    found: Sequence[OutputModel],
    jobs: Sequence[OutputJob],
    balances: Sequence[Balance],
    units: Array,
    identify: Callable[[Sequence[OutputJob]], Sequence[OutputModel]],
) -> list[OutputModel]:
    """The outputs are fitted again with their gains held, so that their times follow. `units` turn a scaled gain into
    engineering units, by output and input."""
    held: dict[int, dict[int, Array]] = {}  # by output and input: scaled gains, as `_gains` gives them
    doubts: list[Finding] = []
    for source in {each.input for each in balances}:
        stated = [each for each in balances if each.input == source]
        sums = np.array([[output in each.outputs for output in range(len(found))] for each in stated], float)
        integrating = [source in each.transfers and each.transfers[source].integrating for each in found]
        per_second = np.where(integrating, jobs[0].dt, 1.0)[:, None]
        gains = np.array([_gains(each, source, at) for at, each in enumerate(found)]) / per_second * units[:, [source]]
        excess, variances = sums @ gains - [[each.total] for each in stated], _half_width(gains) ** 2
        gains -= (sums * variances).T @ np.linalg.pinv(sums * variances @ sums.T) @ excess
        for output in np.flatnonzero(sums.any(axis=0) & (variances > 0)).tolist():
            held.setdefault(output, {})[source] = gains[output] / units[output, source]
        for each, over in zip(stated, excess, strict=True):
            if abs(over[0]) > CONTRADICTED * _half_width(over):
                figures = float(over[0] + each.total), each.total
                doubts += [Finding(Kind.UNBALANCED, "warning", each.outputs[0], (source,), figures)]

    def holding(job: OutputJob, gains: Mapping[int, Array]) -> OutputJob:
        rules = list(job.rules)
        for source, drawn in gains.items():
            sums = source in found[job.output].transfers and found[job.output].transfers[source].integrating
            behaviour: Behaviour = "integrating" if sums else "stable"
            rules[source] = replace(rules[source], required=True, gain=float(drawn[0]), behaviours=(behaviour,))
        return replace(job, rules=tuple(rules))

    result = list(found)
    for output, again in zip(held, identify([holding(jobs[at], gains) for at, gains in held.items()]), strict=True):
        before = (_error(found[output], source) for source in held[output])
        errors = tuple(_spread_as(each, held[output][each.input]) for each in before if each)
        findings = tuple(each for each in doubts if each.output == output)
        result[output] = replace(again, review=Review.joined([again.review, Review(findings, errors)]))
    return result

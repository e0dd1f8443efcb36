"""What an estimate's residuals say about it. Every family's findings and model errors come from here."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from plantfit.common.arrays import Array
from plantfit.common.stopping import checkpoint
from plantfit.data.diagnostics.faults import count_moves
from plantfit.data.stretches import runs
from plantfit.estimation.estimator import HOPELESS, tempered
from plantfit.estimation.findings import Finding, Kind, Severity
from plantfit.estimation.likelihood import Estimate
from plantfit.estimation.model_error import bends, pair_errors, unseen_effect
from plantfit.estimation.residuals import Misfit, Residuals
from plantfit.estimation.uncertainty import DRAWS, PairError
from plantfit.models.model import Interface
from plantfit.models.transfer import Transfer

NEGLIGIBLE_MISFIT = 0.005  # of the response: less is no reason to look further, however many rows show it
SERIOUS_MISFIT = 0.1  # of the response, from which a model loses the green tick
SERIOUS_BEND = 0.2  # likewise, of the gain
HIDDEN_EFFECT = 0.5  # of the output's standard deviation, for an input that moves by its own
TIMED = Kind.ONLY_STEP, Kind.RESONANCE  # their first figure is a time
FAINT = 0.1  # of an output's strongest response: a fainter one may be of quite the wrong shape
REPEATS = 0.85  # the correlation from which an input counts as periodic
BEGUN = 0.02  # of a step response
IDLE_INPUTS = 3  # that are tried for an effect which no straight line shows


@dataclass(frozen=True, eq=False)
class Review:
    findings: tuple[Finding, ...] = ()
    errors: tuple[PairError, ...] = ()

    def has(self, *kinds: Kind) -> bool:
        return any(each.kind in kinds for each in self.findings)

    @property
    def misses_much(self) -> bool:
        return any(each.kind == Kind.MORE_DYNAMICS and each.severity == "warning" for each in self.findings)

    def of_output(self, output: int) -> "Review":
        """For an estimate of that output alone."""
        findings = tuple(replace(each, output=output) for each in self.findings)
        return Review(findings, tuple(replace(each, output=output) for each in self.errors))

    def in_units(self, interface: Interface, stride: int = 1) -> "Review":
        """From scaled signals and samples to engineering units and seconds."""
        units, dt = interface.gain_units, interface.dt * stride
        findings = (
            replace(each, figures=(each.figures[0] * dt, *each.figures[1:])) if each.kind in TIMED else each
            for each in self.findings
        )
        return Review(tuple(findings), tuple(each.scaled(units[each.output, each.input], dt) for each in self.errors))

    @staticmethod
    def joined(reviews: Iterable["Review"]) -> "Review":
        parts = list(reviews)
        return Review(sum((each.findings for each in parts), ()), sum((each.errors for each in parts), ()))


def _linear_terms(residuals: Residuals) -> list[Array]:
    """The response in bands, and a little later. Under feedback, an earlier one would foretell the noise."""
    rows = residuals.fit.seen.rows
    shifted = [part[np.maximum(rows - delay, 0)] for part in residuals.responses.values() for delay in (2, 6)]
    return [*residuals.banded.values(), *shifted]


def _nonlinear_terms(residuals: Residuals, idle: list[int]) -> list[Array]:
    """Products of the inputs and the response, from which a nonlinearity would drive the plant or bend the sensor."""
    values, seen = residuals.estimate.predictor.inputs.values, residuals.fit.seen
    response = sum(residuals.responses.values(), np.zeros(len(values)))
    response = (response - response.mean()) / (response.std() or 1.0)
    terms = [response[seen.rows] ** 2, response[seen.rows] ** 3]
    direction = np.sign(np.diff(response, prepend=response[0]))  # on which friction and backlash depend
    for source in residuals.responses:
        moved = values[:, source]
        drives = moved**2, moved**3, np.abs(moved), moved * response, response**2, response**3, direction
        terms += [part[seen.rows] for each in drives if (part := residuals.through(source, each)) is not None]
    # An input that acts alike in both directions, or only together with another, has no linear path.
    for source, lag in product(idle[:IDLE_INPUTS], residuals.lags[2::2]):
        terms += [residuals.lagged(values[:, source] * other, lag) for other in (values[:, source], response)]
    return terms


def _only_step(residuals: Residuals) -> Iterator[Finding]:
    """One move cannot be told from a load change that happened to follow it, and the likelihood does not know that. A
    steady drift is no such danger, since it shows before the move too."""
    values, fit = residuals.estimate.predictor.inputs.values[:, list(residuals.responses)], residuals.fit
    if sum(count_moves(each) for each in values.T if np.ptp(each)) != 1:
        return
    rows, move = fit.seen.rows, int(np.abs(np.diff(values, axis=0)).sum(axis=1).argmax())
    course = fit.disturbance_course
    course = course - np.polynomial.Polynomial.fit(rows, course, 1)(rows)
    after = rows >= move
    masking = (
        np.ptp(course[after]) / (np.ptp(np.r_[fit.response[0], fit.response[after]]) + 1e-300) if after.any() else 0
    )
    yield Finding(Kind.ONLY_STEP, "remark", residuals.output, figures=(float(rows[-1] - move), float(masking)))


def _repetition(signal: Array) -> tuple[int, float]:
    """After how many rows a signal repeats itself or its mirror image, and with which sign; zero rows if it does
    not."""
    centred, count = signal - signal.mean(), len(signal)
    sums = np.fft.irfft(np.square(np.abs(np.fft.rfft(centred, 2 * count))))[: count // 3 + 1]
    likeness = sums / (count - np.arange(len(sums))) / (centred.var() + 1e-300)
    again = (np.abs(likeness) > REPEATS) & np.maximum.accumulate(np.abs(likeness) < 1 / 2)
    if not again.any():
        return 0, 0.0
    first, stop = runs(again)[0]
    return (rows := int(first + np.abs(likeness[first:stop]).argmax())), float(np.sign(likeness[rows]))


def _aliases(residuals: Residuals) -> Iterator[Finding]:
    """Under a periodic input, a long dead time can stand for a response that comes early, and even has the other
    sign."""
    values, fit = residuals.estimate.predictor.inputs.values, residuals.fit
    for source, part in residuals.responses.items() if residuals.linear else ():
        period, sign = _repetition(values[:, source])
        step = residuals.through(source, np.minimum(np.arange(len(values)), 1.0)) if period else None
        if step is None or np.ptp(step[: period // 2 + 1]) > BEGUN * np.ptp(step[: 4 * period]):
            continue
        ahead = part.mean() + sign * (np.r_[part[period:], part[-2 * period : -period]] - part.mean())
        # Only a log that begins at rest can tell the two apart, and only at its start.
        change = ((ahead - part) * (np.arange(len(part)) < 2 * period))[fit.seen.rows]
        others = residuals.innovations - residuals.fresh(change[:, None])[:, 0]
        excused = any(fit.seen.rows[at] < 2 * period for at in fit.disturbance.spikes + fit.disturbance.load_steps)
        if excused or others @ others < residuals.innovations @ residuals.innovations + HOPELESS:
            yield Finding(Kind.ALIASED, "objection", residuals.output, (source,))


def _output_review(residuals: Residuals, absent: Collection[int]) -> Review:
    checkpoint()
    rng, output, values = np.random.default_rng(0), residuals.output, residuals.estimate.predictor.inputs.values
    idle = [at for at in range(values.shape[1]) if at not in residuals.responses and at not in absent]
    bent, findings = bends(residuals, rng), [*_only_step(residuals), *_aliases(residuals)]
    linear = residuals.misfit(np.column_stack(_linear_terms(residuals))) if residuals.responses else Misfit(False, 0.0)
    if linear.significant and linear.size > NEGLIGIBLE_MISFIT:
        severity: Severity = "warning" if linear.size > SERIOUS_MISFIT else "remark"
        findings.append(Finding(Kind.MORE_DYNAMICS, severity, output, (), (linear.size,)))
    sizes = {source: part.std() for source, part in residuals.responses.items()}
    faint = [source for source, size in sizes.items() if size < FAINT * max(sizes.values())]
    errors = [each for each in pair_errors(residuals, bent, rng, misfit=linear.significant) if each.input not in faint]
    for pole in {pole for each in errors for term in each.transfers for pole in term.poles if pole.imag > 0}:
        findings.append(Finding(Kind.RESONANCE, "warning", output, figures=(2 * np.pi / abs(pole),)))
    unseen = [unseen_effect(residuals, source, rng) for source in idle + faint]
    large = (each.input for each in unseen if np.quantile(np.abs(each.weights.sum(axis=1)), 0.95) > HIDDEN_EFFECT)
    if hidden := tuple(source for source in large if source in idle):
        findings.append(Finding(Kind.HIDDEN_EFFECT, "warning" if errors else "remark", output, hidden))
    if residuals.linear and (errors or idle):
        curved = residuals.misfit(np.column_stack(_nonlinear_terms(residuals, idle)))
        if not curved.significant and residuals.fit.disturbance.load_steps:
            other = Residuals.of(tempered(residuals.estimate))[output]  # a nonlinearity may have passed for them
            curved = other.misfit(np.column_stack(_nonlinear_terms(other, idle)))
        if curved.significant and curved.size > NEGLIGIBLE_MISFIT:
            serious = curved.size > SERIOUS_MISFIT or bent.largest > SERIOUS_BEND
            figures = bent.largest, curved.size
            findings.append(Finding(Kind.CURVED, "warning" if serious else "remark", output, (), figures))
    return Review(tuple(findings), (*errors, *unseen))


def review(estimate: Estimate, absent: Collection[int] = ()) -> Review:
    """`absent` are inputs that are known not to act. A fit in a band makes no claim on the rest of its residuals."""
    if band := estimate.predictor.band:
        none = np.array([Transfer(1.0).as_row()]), np.zeros((DRAWS, 1))
        pairs = np.ndindex(len(estimate.outputs), estimate.predictor.inputs.values.shape[1])
        return Review(
            (), tuple(PairError(output, source, *none, True, 2 * np.pi * band.high) for output, source in pairs)
        )
    with np.errstate(all="ignore"):
        return Review.joined(_output_review(each, absent) for each in Residuals.of(estimate))

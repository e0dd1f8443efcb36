"""Whether a model can be relied on, and for what. It speaks of the model as delivered, on the rows that it names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from plantfit.analysis.intervals import Interval
from plantfit.analysis.scores import Response, error_text, errors_of, horizon_label, last_value, percent_text
from plantfit.analysis.wording import sentences
from plantfit.common.arrays import Array
from plantfit.common.phrases import listed
from plantfit.data.observations import observations
from plantfit.estimation.disturbance import Disturbance
from plantfit.estimation.findings import MISFITS, Finding, Kind
from plantfit.estimation.least_squares import refined
from plantfit.estimation.noise_search import errors_under, with_outliers
from plantfit.estimation.predictor import start_columns
from plantfit.models.model import Model

USABLE = 0.8  # of the error of the mean, and of the last value
OFF_RESPONSE = 0.2  # by which a response must surely differ from the model's to count against it
SURELY = 3.0  # standard deviations
ANY_SHARE = 30.0  # the prior deviation of the judged rows' response over the model's
FADING = np.array([12.0, 40.0, 120.0])  # time constants in a segment
FEWEST_JUDGED = 20  # samples; fewer cannot separate a response from a disturbance
QUIET = 0.1  # of an output's standard deviation on the training rows
CLEARLY_BETTER = 0.9  # of the linear baseline's error


@dataclass(frozen=True)
class Verdict:
    kind: Literal["nonlinear", "linear", "none"]
    headline: str
    reasons: str
    warnings: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()  # all that it rests on

    @property
    def against(self) -> tuple[str, ...]:
        """All that it says against the model."""
        return (f"{self.headline}. {self.reasons}", *self.warnings) if self.kind == "none" else self.warnings

    @property
    def word(self) -> str:
        return "usable" if self.trusted else "not usable" if self.kind == "none" else "doubtful"

    @property
    def trusted(self) -> bool:
        """Whether it earns the green tick."""
        return self.kind != "none" and not self.warnings


def errors_text(model: Model, rmse: Array) -> str:
    return ", ".join(f"{error_text(e, s.unit)} in {s.bare}" for s, e in zip(model.interface.outputs, rmse, strict=True))


@dataclass(frozen=True, eq=False)
class Evidence:
    """A model on the rows that it is judged on."""

    model: Model
    responses: Sequence[Response]
    baseline: Sequence[Response]  # the linear baseline's, on the same rows; empty if there is none
    horizon: int | None
    rows: str  # which data that is, such as "Validation data"
    doubts: tuple[Finding, ...] = ()  # what was found without them
    disturbances: tuple[Disturbance, ...] = ()  # by output, if they were fitted
    earned: bool = False  # its nonlinearity has paid for itself under those
    uses: str = ""  # what it is good for, if it is usable

    @cached_property
    def rmse(self) -> Array:
        return errors_of(self.responses).rmse

    @cached_property
    def spread(self) -> Array:
        return np.vstack([each.segment.outputs[each.warmup :] for each in self.responses]).std(axis=0)

    @cached_property
    def linear_rmse(self) -> Array:
        return errors_of(self.baseline).rmse if self.baseline else np.full(len(self.rmse), np.inf)

    @property
    def scale(self) -> Array:
        return self.model.interface.output_scaling.deviation

    def share_of(self, other: Array) -> float:
        with np.errstate(all="ignore"):
            return float(np.linalg.norm(self.rmse / self.scale) / np.linalg.norm(other / self.scale))

    def disturbance(self, output: int) -> Disturbance | None:
        """The one that was fitted, unless a serious misfit shows that the errors are the model's."""
        misfit = any(
            each.kind in MISFITS and each.severity != "remark" and each.concerns(output) for each in self.doubts
        )
        return self.disturbances[output] if self.disturbances and not misfit else None

    def response_share(self, output: int, disturbance: Disturbance) -> Interval:
        """How much of the response that the model expects these rows show, whatever disturbs them."""
        segments = [each.segment.rows(each.warmup, len(each.segment)) for each in self.responses]
        seen = observations(segments, output).scaled(self.scale[output])
        if self.horizon or len(seen) < FEWEST_JUDGED:
            return Interval(1.0, 1.0, 1.0)
        expected = np.concatenate([each.outputs[each.warmup :, output] for each in self.responses])[seen.rows]
        columns = ANY_SHARE * np.column_stack([(expected - expected.mean()) / self.scale[output], np.ones(len(seen))])
        # A warm-up takes the disturbance into the state, from where it fades.
        fading = np.exp(-np.outer(seen.place, FADING / (seen.place.max() + 1)))
        columns = np.hstack([columns, start_columns(seen, fading)])
        errors = errors_under(seen, seen.values - seen.values.mean(), disturbance.without_outliers, columns)
        (fit,) = with_outliers(refined(errors)).outputs
        share, variance = fit.coefficients[0], fit.variance * np.linalg.inv(fit.regressors.T @ fit.regressors)[0, 0]
        return Interval(*(ANY_SHARE * (share + SURELY * np.sqrt(variance) * np.array([0, -1, 1]))).tolist())

    def findings(self) -> Iterator[Finding]:
        last = errors_of([last_value(each.segment, self.horizon, each.warmup) for each in self.responses]).rmse
        # Nothing beats a constant on rows that stand still; there, a small error is all that can be asked.
        quiet = np.maximum(self.spread, self.rmse) < QUIET * self.scale
        for output, usable in enumerate((self.rmse < USABLE * np.minimum(self.spread, last)) | quiet):
            if any(each.kind == Kind.FRICTION and each.concerns(output) for each in self.doubts):
                continue  # it claims no simulation, and its fit has been reviewed with the friction in place
            disturbance = self.disturbance(output)
            close = usable and self.rmse[output] < OFF_RESPONSE / 2 * self.spread[output]
            if disturbance and not close and (disturbance != Disturbance() or not usable):
                # No model can predict a disturbance or the noise, so it is the response that must be right.
                share = self.response_share(output, disturbance)
                usable = share.high > 1 - USABLE / 2 and (disturbance != Disturbance() or share.low > 0)
                if share.high < 1 - OFF_RESPONSE or share.low > 1 + OFF_RESPONSE:
                    yield Finding(Kind.OTHER_RESPONSE, "warning", output, figures=(share.value,))
            if not usable:
                yield Finding(Kind.NO_BETTER_THAN_CONSTANT, "objection", output)

    def describe(self) -> str:
        """The errors, and the rows that they are of."""
        model, rmse = self.model, f"The RMS error is {errors_text(self.model, self.rmse)}"
        rows = f"{errors_of(self.responses).rows:,} samples of {self.rows[0].lower()}{self.rows[1:]}"
        rows = f"Checked by {horizon_label(self.horizon)} on {rows}."
        disturbed = [
            f"{signal.name} ({disturbance.describe()})"
            for output, signal in enumerate(model.interface.outputs)
            if (disturbance := self.disturbance(output)) and disturbance != Disturbance()
        ]
        if not np.isfinite(self.rmse).all():
            return rows
        if disturbed:
            return f"{rmse}. That includes unmeasured disturbances of {listed(disturbed)}. {rows}"
        if (self.spread < QUIET * self.scale).all():
            return f"{rmse}, but the outputs barely move in this data, so that says little. {rows}"
        relative = self.share_of(self.spread)
        linear = float(np.linalg.norm(self.linear_rmse / self.scale) / np.linalg.norm(self.spread / self.scale))
        baseline = f" (a linear ARX model: {percent_text(linear)})" if np.isfinite(linear) else ""
        return f"{rmse}, a relative error of {percent_text(relative)}{baseline}. {rows}"


def judge(evidence: Evidence) -> Verdict:
    """An objection condemns the output that it concerns. The model is usable as long as one output is."""
    interface, diverges = evidence.model.interface, not np.isfinite(evidence.rmse).all()
    findings = (*evidence.doubts, *([Finding(Kind.DIVERGES, "objection")] if diverges else evidence.findings()))
    objections = [each for each in findings if each.severity == "objection"]
    warnings = sentences((each for each in findings if each.severity == "warning"), interface)
    condemned = [s.name for at, s in enumerate(interface.outputs) if any(each.concerns(at) for each in objections)]
    if diverges:
        return Verdict("none", "No usable model: it diverges", evidence.describe(), warnings, findings)
    if len(condemned) == len(interface.outputs):
        reasons = f"{sentences(objections, interface)[0]} {evidence.describe()}"
        return Verdict("none", "There is no usable model", reasons, warnings, findings)
    warnings, reasons = sentences(objections, interface) + warnings, f"{evidence.uses} {evidence.describe()}".strip()
    but = f", but not for {listed(condemned)}" if condemned else ", with reservations" if warnings else ""
    if not interface.inputs:
        return Verdict("nonlinear", f"The model is usable{but}", reasons, warnings, findings)
    if evidence.model.is_linear:
        return Verdict("linear", f"This linear model is usable{but}", reasons, warnings, findings)
    headline = f"This nonlinear model is usable{but}"
    if evidence.share_of(evidence.linear_rmse) > CLEARLY_BETTER and not evidence.earned:
        return Verdict(
            "linear", headline, f"{reasons} On those samples a linear model does as well.", warnings, findings
        )
    return Verdict("nonlinear", headline, reasons, warnings, findings)

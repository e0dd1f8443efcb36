"""A run: a fit, and all that is known about it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from plantfit.analysis.doubts import Doubts, doubts_about
from plantfit.analysis.equilibrium import SteadyState, typical_state
from plantfit.analysis.horizon import Judging, judging_horizon
from plantfit.analysis.intervals import Interval
from plantfit.analysis.physics import OperatingPoint
from plantfit.analysis.plausible import acting_inputs
from plantfit.analysis.scores import Response, Score
from plantfit.analysis.verdict import Evidence, Verdict, errors_text, judge
from plantfit.common.errors import UserError
from plantfit.data.preparation.recipe import Recipe
from plantfit.data.preparation.split import Split
from plantfit.estimation.findings import Finding, Kind
from plantfit.families.registry import family_of
from plantfit.models.model import Model
from plantfit.models.parameters import Parameter
from plantfit.runs.fit import Fit
from plantfit.runs.settings import FitSettings


@dataclass(frozen=True, eq=False)
class Run:
    """A fit, with the recipe and split that it used: the data entry's own may have changed since."""

    id: str
    name: str
    data_id: str
    recipe: Recipe
    split: Split
    settings: FitSettings
    fit: Fit
    scores: tuple[Score, ...]
    created: str  # ISO 8601
    note: str = ""
    baseline: Model | None = None  # missing if the fit was stopped, or the rows are too few
    verdict: Verdict | None = None  # on its own rows that say most about new data

    @property
    def model(self) -> Model:
        return self.fit.model

    @property
    def judging(self) -> Judging:
        return judging_horizon(
            self.model, max((each.simulated for each in self.scores if each.role == "training"), default=0)
        )

    @cached_property
    def _typical_point(self) -> OperatingPoint:
        return OperatingPoint(self.model, typical_state(self.model), self.fit.uncertainty)

    @cached_property
    def doubts(self) -> Doubts:
        return doubts_about(self.fit, self.settings.knowledge, self.operating_point)

    @property
    def inputs_used(self) -> list[str]:
        return [self.model.interface.inputs[at].name for at in acting_inputs(self.model)]

    @property
    def parameters(self) -> dict[Parameter, Interval]:
        """Those that mean something to an engineer."""
        first, *others = self.model.members
        named = {} if others else family_of(first).named_parameters(first, self.fit.uncertainty)
        return {
            each: Interval.of_draws(value, draws, 2 * self.model.interface.dt if each.unit == "s" else 0.0)
            for each, (value, draws) in named.items()
        }

    def operating_point(self, state: SteadyState | None = None) -> OperatingPoint:
        return OperatingPoint(self.model, state, self.fit.uncertainty) if state else self._typical_point

    def judged_on(
        self, responses: Sequence[Response], baseline: Sequence[Response], horizon: int | None, rows: str
    ) -> Verdict:
        fit, doubts, uses = self.fit, self.doubts.findings, ""
        if fit.search and not fit.search.diagnosis.inputs_matter:
            doubts += (Finding(Kind.INPUTS_TELL_NOTHING, "objection"),)
        with suppress(UserError):  # no steady state, as the doubts say
            uses = self.operating_point().uses(simulates=all(each.kind != Kind.FRICTION for each in doubts))
        earned = bool(fit.search and fit.disturbances)
        return judge(Evidence(self.model, responses, baseline, horizon, rows, doubts, fit.disturbances, earned, uses))

    @property
    def before_refit(self) -> str:
        """The last independent word on a model that its validation rows went on to train; empty for any other."""
        search = self.fit.search
        if not self.fit.refitted or search is None or search.held_out_rmse is None:
            return ""
        return (
            "Before the final fit, its RMS error on the validation data was "
            f"{errors_text(self.model, search.held_out_rmse)}."
        )

"""What a project file holds. Any change here, or to a type or an option that it names, needs a new migration."""

from functools import cache
from typing import Any

from plantfit.analysis.scores import Score
from plantfit.analysis.verdict import Verdict
from plantfit.analysis.what_if import Move, Scenario
from plantfit.common.codec import Codec, all_fields, same_plain
from plantfit.data.diagnostics.loop import Loop
from plantfit.estimation.disturbance import Disturbance
from plantfit.estimation.findings import Finding
from plantfit.estimation.uncertainty import PairError, Uncertainty
from plantfit.families.family import SignalLags
from plantfit.families.knowledge import Known
from plantfit.families.stored import model_form
from plantfit.optimizers.back_propagation import BackPropagationOptions
from plantfit.optimizers.conjugate_gradients import CgOptions
from plantfit.optimizers.differential_evolution import EvolutionOptions
from plantfit.optimizers.levenberg_marquardt import LmOptions
from plantfit.project.data_form import DATA
from plantfit.project.project import Project, Workspace
from plantfit.project.tuning_form import TUNINGS
from plantfit.runs.fit import Fit
from plantfit.runs.run import Run
from plantfit.runs.settings import FitSettings, structures
from plantfit.search.options import SearchOptions
from plantfit.search.result import Diagnosis, Entry, SearchResult
from plantfit.studies.comparison import Comparison, Published, Trial
from plantfit.studies.plan import Case, CompareOptions, Method, Plan
from plantfit.training.dead_time import DeadTime
from plantfit.training.history import History
from plantfit.training.settings import TrainingOptions

RUNS = {
    Run: "id name data_id recipe split settings fit scores created note baseline verdict",
    FitSettings: "model search training evolution lm cg bp knowledge",
    Known: "output input gain behaviour value dead_time partners total",
    Fit: "model history reason cut_short seconds refitted search imported disturbances uncertainty loops findings",
    Finding: "kind severity output inputs figures names",
    Disturbance: "wandering memory=reflections shocks=log_ratio spikes load_steps log_growth drifting",
    Uncertainty: "roots draws errors",
    PairError: "output input terms weights relative bandwidth",
    Loop: "input output sign excited on_off",
    History: "stages one_step stage evaluations seconds training validation",
    Score: "role horizon output rows rmse fit_percent simulated",
    Verdict: "kind headline reasons warnings findings",
    SearchResult: "leaderboard tried diagnosis held_out_rmse",
    Entry: "number model training_error validation_error chosen lm",
    Diagnosis: "dead_times orders order integrating span inputs_matter",
    DeadTime: "first_lag lags error",
}
COMPARISONS = {
    Comparison: "id name data_id recipe split outputs plan created trials published note",
    Plan: "methods cases seeds horizon lead_in",
    Method: "key title settings",
    Case: "output_lag input_lag counts",
    Trial: "case method seed fit rmse problem",
    Published: "case method training test",
}
OPTIONS = (
    SignalLags,
    SearchOptions,
    TrainingOptions,
    EvolutionOptions,
    LmOptions,
    CgOptions,
    BackPropagationOptions,
    CompareOptions,
)


@cache
def _codec(offered: tuple[Any, ...]) -> Codec:
    whole = {
        Project: "data runs workspace comparisons tunings scenarios",
        Scenario: "id name data_id inputs levels moves duration steady experiment until",
        Move: "input time value ramp",
        Workspace: "page data_id run_id settings comparison_id compare",
    }
    return Codec({**whole, **DATA, **RUNS, **COMPARISONS, **TUNINGS, **model_form(), **all_fields(*OPTIONS, *offered)})


def codec() -> Codec:
    offered: tuple[Any, ...] = tuple(structures().values())
    return _codec(offered)


def same(first: Any, second: Any) -> bool:
    """Would they be stored alike?"""
    return first is second or same_plain(codec().to_plain(first), codec().to_plain(second))

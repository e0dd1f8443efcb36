"""The linear model that every run is measured against."""

from dataclasses import replace

import numpy as np

from plantfit.analysis.scores import errors_of, respond
from plantfit.common.errors import UserError
from plantfit.common.stopping import checkpoint
from plantfit.data.dataset import Dataset, sampled
from plantfit.data.preparation.entry import DataEntry
from plantfit.data.preparation.seldom import seldom_outputs
from plantfit.data.preparation.split import Role, select
from plantfit.families.family import SignalLags, signal_lags
from plantfit.families.linear import LinearArx
from plantfit.families.registry import transfers_of
from plantfit.models.local import slots
from plantfit.models.model import Model
from plantfit.runs.fit import Fit, fit
from plantfit.runs.settings import FitSettings
from plantfit.training.settings import TrainingOptions

BASELINE_ROWS = 8000
HIGHEST_BASELINE_ORDER = 8
TRAINED_WEIGHTS = 80  # a larger baseline is a plain least-squares fit
STARTS = 4  # in each segment, when the order is chosen


def _restarted(data: Dataset) -> Dataset:
    """With further starts inside each segment: spare lags can fit the noise of one start, and fail from any other."""
    return data.with_segments([s.rows(len(s) * at // STARTS, len(s)) for s in data.segments for at in range(STARTS)])


def _first_lags(result: Fit, training: Dataset) -> tuple[SignalLags, ...]:
    """A process model or a search has found the dead times, and which inputs act."""
    model, interface = result.model, result.model.interface
    if result.search or transfers_of(model) is not None:
        return signal_lags(interface.inputs, model.members[0].dynamics.input_taps)
    return signal_lags(
        interface.inputs, LinearArx().input_taps(interface, list(map(interface.scale, training.segments)), 1)
    )


def fit_baseline(entry: DataEntry, result: Fit, horizon: int | None) -> Model | None:
    """The best of two low-order ARX models and one of the fit's own order, on the rows that trained the fit.
    None if there are too few rows for any.
    """
    data = entry.dataset
    if seldom_outputs(data.segments) or not data.inputs:
        return None  # it would be fitted to the lines between the measurements, or have nothing to respond to
    fitted_on: tuple[Role, ...] = ("training", "validation") if result.refitted else ("training",)
    # Each role apart, as they are scored.
    training, validation = (
        data.with_segments(
            sampled([segment for role in roles for segment in select(data, entry.spans, role).segments], BASELINE_ROWS)
        )
        for roles in (fitted_on, () if result.refitted else ("validation",))
    )
    order = max(len(slots(member.dynamics)) for member in result.model.members) // len(data.outputs)
    options = TrainingOptions("lm", "one-step" if horizon else "simulation", iterations=30)
    best, least, firsts = None, np.inf, _first_lags(result, training)
    signals = len(data.outputs) * len(data.inputs + data.outputs)
    for lags in (1, 2, int(np.clip(order, 4, HIGHEST_BASELINE_ORDER))):
        if best is not None and lags * signals > TRAINED_WEIGHTS:
            break
        input_lags = tuple(replace(each, count=lags if each.count else 0) for each in firsts)
        structure = LinearArx(output_lags=lags, input_lags=lags, signal_lags=input_lags)
        quick = replace(options, objective="one-step", iterations=1) if signals > TRAINED_WEIGHTS else options
        try:
            model = fit(training, validation, FitSettings(structure, training=quick)).model
        except UserError:
            continue
        checkpoint()  # a stopped fit returns what it has, which must not be kept
        if responses := respond(model, _restarted(validation), horizon) or respond(
            model, _restarted(training), horizon
        ):
            error = float(np.linalg.norm(errors_of(responses).rmse / model.interface.output_scaling.deviation))
            if best is None or error < least:
                best, least = model, error
    return best

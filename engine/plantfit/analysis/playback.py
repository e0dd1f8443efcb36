"""A model's free run on a log, given at the log's own rows."""

from dataclasses import dataclass, replace

import numpy as np

from plantfit.analysis.equilibrium import instability
from plantfit.analysis.starting_totals import start_warning
from plantfit.common.arrays import Array, Mask
from plantfit.common.errors import UserError
from plantfit.data import stretches
from plantfit.data.calculation import filtered
from plantfit.data.dataset import Dataset, Segment, Signal
from plantfit.data.log import Log
from plantfit.data.preparation.clocks import SAME_RATE, cadence
from plantfit.data.preparation.preparing import excluded, log_key, replay
from plantfit.data.preparation.recipe import Recipe
from plantfit.data.preparation.seldom import without_repeats
from plantfit.data.preparation.treatment import trace_of
from plantfit.data.times import duration_text
from plantfit.families.equations.variables import simulate_variables, variables_of
from plantfit.models.model import Model, default_warmup
from plantfit.models.region import extrapolation

SETTLING_ROWS = 2000  # the longest run-up before a stretch that has no measured outputs to start from


@dataclass(frozen=True, eq=False)
class Playback:
    time: Array
    outputs: Array  # a column for each of the signals; NaN where the inputs are unknown
    signals: tuple[Signal, ...]  # the model's outputs, and then its states and intermediates if they were asked for
    notes: tuple[str, ...]
    warnings: tuple[str, ...]  # why the outputs may be wrong
    rmse: dict[str, float]  # after the warm-up, of each output that the log has measurements of


def _with_measured_outputs(log: Log, recipe: Recipe) -> tuple[Log, Recipe]:
    """Calculated outputs become signals of the log, so that they can be hidden like any other."""
    names = [name for name in recipe.outputs if recipe.formula(name)]
    added = [recipe.channel_in(log, name) for name in names if recipe.is_in(log, name)]
    raw = (channel for channel in log.channels if all(channel.name != each.name for each in added))
    formulas = tuple(formula for formula in recipe.formulas if formula.name not in names)
    return replace(log, channels=(*raw, *added)), replace(recipe, formulas=formulas)


def _errors(log: Log, recipe: Recipe, time: Array, outputs: Array, after: float, dt: float) -> dict[str, float]:
    """At the measurements themselves. Spikes that training removed do not count, and its filter applies here too."""
    inputs, found = [recipe.channel_in(log, name) for name in recipe.inputs], {}
    for name, simulated in zip(recipe.outputs, outputs.T, strict=True):
        if recipe.is_in(log, name):
            channel = without_repeats(recipe.channel_in(log, name), inputs)
            trace = trace_of(channel, recipe.treatment(name), False, stretches.NOTHING)
            measured = trace.values
            if recipe.smoothing and len(measured):
                measured = filtered(measured, recipe.smoothing, trace.clock.step or dt)
            errors = (np.interp(trace.time, time, simulated) - measured)[trace.time > after]
            if np.isfinite(errors).any():
                found[recipe.name_of(name)] = float(np.sqrt(np.nanmean(np.square(errors))))
    return found


def _outputs_until(log: Log, recipe: Recipe, last: float) -> Log:
    """Later outputs are gone before any preparation, so that no filter or filled hole can pass them on."""
    outputs = {recipe.channel_in(log, name) for name in recipe.outputs if recipe.is_in(log, name)}
    channels = (
        replace(c, values=np.where(c.time <= last, c.values, np.nan)) if c in outputs else c for c in log.channels
    )
    return replace(log, channels=tuple(channels))


def _measured_start(first: Segment) -> Array:
    """The outputs that the run starts from; no rows unless each output has a value."""
    finite = np.isfinite(first.outputs)
    if not finite.any(axis=0).all():
        return first.outputs[:0]
    # Outputs on other clocks, or with holes, do not all begin and end on the same row.
    count = max(len(first) - int(finite[::-1].argmax(axis=0).max()), 1)
    columns = zip(first.outputs.T, finite.T, strict=True)
    return np.column_stack([np.interp(first.time[:count], first.time[ok], values[ok]) for values, ok in columns])


def _run(model: Model, data: Dataset, start: Array, key: int, states: bool) -> list[tuple[Array, Array]]:
    """Times and outputs of each segment, with one row more, since the log's last rows may lie after the grid's.

    It is all one run. Before each later segment, that segment's first inputs act for as long as the gap lasted.
    """
    blocks, places, row, previous = [], [], 0, None
    for segment in data.segments:
        if previous is None:
            lead = 0 if len(start) else SETTLING_ROWS
        else:
            lead = int(np.clip(round((segment.time[0] - previous) / data.dt) - 2, 0, SETTLING_ROWS))
        blocks.append(np.pad(segment.inputs, ((lead, 1), (0, 0)), mode="edge"))
        places.append(slice(row + lead, row + len(blocks[-1])))
        row, previous = row + len(blocks[-1]), segment.time[-1]
    measured = np.tile(model.interface.output_scaling.mean, (row, 1))
    measured[: len(start)] = start
    whole = Segment(data.segments[0].time[0] + np.arange(row) * data.dt, np.vstack(blocks), measured, log_key=key)
    outputs = model.simulate(whole, max(len(start), 1))
    variables = simulate_variables(model, whole, max(len(start), 1)) if states else outputs[:, :0]
    results = []
    for segment, place in zip(data.segments, places, strict=True):
        if (lost := np.isnan(outputs[place][:-1]).any(axis=1)).any():
            raise UserError(
                f"The model diverges at {segment.calendar.text(segment.time[lost.argmax()])}. "
                "Train it on the simulation objective, with data that covers these inputs."
            )
        results.append(
            (np.append(segment.time, segment.time[-1] + data.dt), np.hstack([outputs[place], variables[place]]))
        )
    return results


def _notes(data: Dataset, step: float, started: bool, unknown: Mask, ruled_out: Mask) -> tuple[str, ...]:
    steps = data.built_in.steps() + data.preparation
    notes = (
        (
            abs(step / data.dt - 1) > SAME_RATE,
            f"The model steps every {duration_text(data.dt)}; its outputs are interpolated to the log's rows.",
        ),
        (not started, "No measured outputs to start from: the model first settles on the log's first inputs."),
        (
            len(data.segments) > 1,
            f"Gaps in the inputs: {len(data.segments) - 1:,}. The model runs through each on the first inputs after "
            "it, so the rows that follow are uncertain until the plant's transient has passed.",
        ),
        (unknown.any(), f"Rows without inputs, whose outputs are left empty: {unknown.sum():,}."),
        (ruled_out.any(), f"Rows of a kind that a rule excluded from training: {ruled_out.sum():,}."),
        (steps, "As in training: " + " ".join(steps)),
    )
    return tuple(text for applies, text in notes if applies)


def play(model: Model, recipe: Recipe, log: Log, warmup: int | None = None, *, states: bool = False) -> Playback:
    """Measured outputs are read in the log's first `warmup` rows only."""
    time, dt = stretches.all_times(log), model.interface.dt
    log, recipe = _with_measured_outputs(log, recipe)
    if warmup is None:
        steps = default_warmup(model.history, int((time[-1] - time[0]) / dt) + 1)
        warmup = int(np.searchsorted(time, time[0] + (steps - 0.5) * dt))
    warmup = min(max(warmup, 1), len(time))
    whole_log, log = log, _outputs_until(log, recipe, time[warmup - 1])
    # Every row gets an answer, so nothing is excluded; rows that training would have left out are counted instead.
    kept = tuple(replace(treatment, remove_frozen=False) for treatment in recipe.treatments)
    whole = replace(recipe, rules=(), exclusions=(), treatments=kept)
    data = replay([log], whole, dt, outputs_optional=True)
    data.check_units(model.interface.inputs + model.interface.outputs, log.name)
    data.check_tags(model.interface.built_in, log.name)
    start = _measured_start(data.segments[0])
    if not len(start) and not recipe.inputs:
        raise UserError(f"This model has no input, so {log.name} must give each output's value in its first rows.")
    signals = model.interface.outputs + variables_of(model) * states
    columns = np.full((len(time), len(signals)), np.nan)
    outputs = columns[:, : len(recipe.outputs)]
    stretches_run = _run(model, data, start, log_key(whole_log, recipe), states)
    for steps_at, values in stretches_run:
        rows = slice(*np.searchsorted(time, steps_at[[0, -1]] - 1e-3 * dt))
        columns[rows] = np.column_stack([np.interp(time[rows], steps_at, column) for column in values.T])
    for at, name in enumerate(recipe.outputs):
        outputs[:, at] += recipe.treatment(name).drift * (time - time[0])
        if recipe.is_in(log, name):
            measured_at, measured = stretches.points(recipe.channel_in(log, name))
            outputs[np.searchsorted(time, measured_at), at] = measured
    rules = tuple(rule for rule in recipe.rules if recipe.is_in(log, rule.channel))
    ruled_out = ~stretches.within(time, stretches.outside(excluded(log, replace(whole, rules=rules), 0)))
    notes = _notes(data, cadence(time).step, len(start) > 0, np.isnan(outputs).any(axis=1), ruled_out)
    if any(recipe.treatment(name).drift for name in recipe.outputs):
        notes += ("The drift is added back to the outputs.",)
    simulated = np.vstack([values[:-1, : len(recipe.outputs)] for _, values in stretches_run])
    simulated[: len(start)] = model.interface.output_scaling.mean  # those rows are measurements
    rmse = _errors(whole_log, recipe, time, outputs, time[warmup - 1], dt)
    warnings = (
        start_warning(model.interface, np.array([rmse.get(each.name, np.nan) for each in model.interface.outputs])),
        extrapolation(model.interface, data.stacked()[0], simulated),
        instability(model),
    )
    return Playback(time, columns, signals, notes, tuple(filter(None, warnings)), rmse)

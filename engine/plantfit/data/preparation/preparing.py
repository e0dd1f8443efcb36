"""Turning raw logs into a data set by a recipe, and replaying that on other logs."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from plantfit.common.arrays import Array
from plantfit.common.errors import UserError
from plantfit.common.stopping import checkpoint
from plantfit.data import stretches
from plantfit.data.calculation import Tag
from plantfit.data.dataset import Dataset, Outage, Segment, end_to_end
from plantfit.data.diagnostics import faults
from plantfit.data.log import Channel, Log
from plantfit.data.preparation.clocks import ON_CHANGE, SHORT_HOLE, cadence, common_step, scan_step
from plantfit.data.preparation.conditioning import low_pass
from plantfit.data.preparation.recipe import Recipe
from plantfit.data.preparation.resample import Grid, Trace, grid_over, known, rows_with_points, sample, silences
from plantfit.data.preparation.seldom import step_between, without_repeats
from plantfit.data.preparation.treatment import Treatment, trace_of
from plantfit.data.times import Calendar


def _channels(log: Log, recipe: Recipe) -> list[Channel]:
    """The inputs, and then the outputs where they were measured."""
    inputs, outputs = ([recipe.channel_in(log, name) for name in names] for names in (recipe.inputs, recipe.outputs))
    if len({*inputs, *outputs}) < len(inputs + outputs):
        raise UserError("A signal is named twice. Each one can be an input or an output, once.")
    return inputs + [
        without_repeats(channel, inputs) if recipe.treatment(name).between == "auto" else channel
        for name, channel in zip(recipe.outputs, outputs, strict=True)
    ]


def suggested_sample_time(logs: Sequence[Log], recipe: Recipe) -> float:
    """The step of the fastest output, in the log where that is longest: no output is then invented throughout.
    If even that one is measured seldom, it is the step of the inputs."""
    if given := max(log.settings.sample_time for log in logs):
        return given  # asked for at import
    fastest = []
    for log in logs:
        channels, split = _channels(log, recipe), len(recipe.inputs)
        steps = [] if split else [common_step([stretches.points(each)[0] for each in channels])]
        for time, values in map(stretches.points, channels[split:]):
            clock = cadence(time)
            step = clock.step if clock.regular_share >= ON_CHANGE else scan_step(time, clock)
            between = step_between(clock.step, values, channels[:split])
            steps.append(between if between < clock.step else step)
        fastest.append(min((step for step in steps if step), default=log.sample_time))
    return next(step for step in fastest if step > 0.98 * max(fastest))


def excluded(log: Log, recipe: Recipe, experiment: int) -> Array:
    """The stretches of this log that are left out by hand, by a rule or as frozen."""
    cuts = [np.array([[cut.start, cut.stop]]) for cut in recipe.exclusions if cut.experiment == experiment]
    cuts += [rule.stretches(recipe.channel_in(log, rule.channel)) for rule in recipe.rules]
    for name in recipe.inputs + recipe.outputs:
        if recipe.treatment(name).remove_frozen:
            time, values = stretches.points(recipe.channel_in(log, name))
            cuts.append(stretches.lasting(time, faults.frozen(values)))
    return stretches.union(cuts)


def _marked_bad(channel: Channel, trace: Trace, longest: float) -> Array:
    """Where a signal that is logged on change was reported missing. In a mostly empty column, a blank is no report."""
    missing = ~np.isfinite(channel.values)
    if trace.clock.even or missing.sum() >= 0.3 * len(missing) or cadence(channel.time).even:
        return stretches.NOTHING
    bad = stretches.lasting(channel.time, missing)
    return bad[np.diff(bad)[:, 0] > longest]


def _setpoints(log: Log, recipe: Recipe, outputs: list[Trace], grid: Grid) -> Array | None:
    """Each belongs to the output that follows it most closely."""
    found = np.full((len(grid.time), len(outputs)), np.nan)
    for name in recipe.setpoints:
        if recipe.is_in(log, name):
            trace = trace_of(recipe.channel_in(log, name), Treatment(name, between="hold"), False, stretches.NOTHING)
            values = sample(trace, grid)
            distances = [np.median(np.abs(sample(output, grid) - values)) for output in outputs]
            found[:, int(np.nan_to_num(distances, nan=np.inf).argmin())] = values
    return None if np.isnan(found).all() else found


def _from_before(segment: Segment, earlier: list[float | None], dt: float) -> Segment:
    """With a row of rest in front, if the inputs are known to have had other values then."""
    if all(value is None for value in earlier):
        return segment
    first = segment.rows(0, 1)
    inputs = [now if value is None else value for now, value in zip(first.inputs[0], earlier, strict=True)]
    return end_to_end([replace(first, time=first.time - dt, inputs=np.array([inputs])), segment])


def _with_waits(covered: Array, output: Trace, dt: float) -> Array:
    """The wait for a slow output's first value, and after its last, is no gap: other outputs are measured then."""
    if not len(covered) or output.clock.step < 1.5 * dt:
        return covered
    widened = covered.copy()
    widened[0, 0] -= output.clock.step
    widened[-1, 1] += output.clock.step
    return widened


def log_key(log: Log, recipe: Recipe) -> int:
    """A checksum of the log's outputs, whatever the rest of the recipe does with them."""
    channels = [recipe.channel_in(log, name) for name in recipe.outputs if recipe.is_in(log, name)]
    return zlib.crc32(b"".join(stretches.points(each)[1].tobytes() for each in channels))


def _segments(
    log: Log,
    recipe: Recipe,
    experiment: int,
    dt: float,
    outputs_optional: bool,
    outages: list[Outage],
) -> list[Segment]:
    names, split = recipe.inputs + recipe.outputs, len(recipe.inputs)
    channels = _channels(log, recipe)
    cuts, (start, end) = excluded(log, recipe, experiment), stretches.extent(log)
    traces = [trace_of(c, recipe.treatment(names[at]), at < split, cuts) for at, c in enumerate(channels)]
    densest = max(len(trace.time) for trace in traces)
    if outputs_optional:  # the rows of the log set the pace, whether they hold outputs or not
        densest = log.rows
    coverage = []
    for at, (channel, trace) in enumerate(zip(channels, traces, strict=True)):
        if not np.isfinite(channel.values).any() and (at < split or not outputs_optional):
            raise UserError(f"'{channel.name}' has no values in {log.name}. Choose another signal.")
        bad = _marked_bad(channel, trace, recipe.longest_hole or SHORT_HOLE * dt)
        valued = known(trace, cuts, recipe.longest_hole, densest, end)
        if at >= split and not recipe.longest_hole and not outputs_optional:
            silent = silences(trace, traces[:split])
            outages += [Outage(recipe.name_of(names[at]), begin, stop, experiment) for begin, stop in silent.tolist()]
            bad = stretches.union([bad, silent])
        coverage.append(stretches.intersection([valued, stretches.outside(bad)]))
    needed = [np.array([[start, end]])] * (not split) + coverage[:split]
    if not outputs_optional:
        needed.append(stretches.union(coverage[split:]))
        # Only equations fit a log without inputs, and they read each output just where it was measured.
        needed += [_with_waits(*each, dt) for each in zip(coverage[split:], traces[split:], strict=True) if split]
    covered = stretches.intersection([stretches.outside(cuts), *needed])
    # Without an input, only an output that is measured throughout may lend its stamps to the rows.
    lasting = [each for each in traces if len(each.time) and len(covered) and np.ptp(each.time) > np.ptp(covered) - dt]
    grid = grid_over(covered, traces if split else lasting, dt)
    if not len(grid.time):
        return []
    values = np.empty((len(grid.time), len(names)))
    for at, trace in enumerate(traces):
        checkpoint()
        values[:, at] = sample(trace, grid)
        if outputs_optional and at >= split:
            values[~stretches.within(grid.time, coverage[at] + [-1e-6 * dt, 1e-6 * dt]), at] = np.nan
        if drift := recipe.treatment(names[at]).drift:
            values[:, at] -= drift * (grid.time - start)
    measured = np.column_stack([rows_with_points(trace, grid) for trace in traces[split:]])
    setpoints, segments = _setpoints(log, recipe, traces[split:], grid), []
    fresh = None if measured.all() else measured
    whole = Segment(grid.time, values[:, :split], values[:, split:], experiment, fresh, setpoints, Calendar.of(log))
    whole = replace(whole, log_key=log_key(log, recipe))
    for first, stop in pairwise(np.cumsum([0, *grid.lengths])):
        segment = whole.rows(first, stop)
        if first == 0 and grid.time[0] < start + dt and not outputs_optional:
            segment = _from_before(segment, [recipe.treatment(name).before for name in recipe.inputs], dt)
        if recipe.smoothing:
            inputs, outputs = (low_pass(side, recipe.smoothing, dt) for side in (segment.inputs, segment.outputs))
            segment = replace(segment, inputs=inputs, outputs=outputs)
        segments.append(segment)
    return segments


def _with_every_output(log: Log, recipe: Recipe) -> Log:
    absent = [name for name in recipe.outputs if not recipe.is_in(log, name)]
    return replace(log, channels=(*log.channels, *(Channel(name, "", np.empty(0), np.empty(0)) for name in absent)))


def _check_no_peeking(recipe: Recipe) -> None:
    """An input that is calculated from an output would hand a simulation its own answer."""
    for name in filter(recipe.formula, recipe.inputs):
        needed, tags = recipe.behind([name])
        read = {*tags, *(each.name for each in needed)} - set(recipe.inputs)
        for output in recipe.outputs:
            sources = recipe.behind([output])[1]
            if output in read or (len(sources) == 1 and sources[0] in read):
                raise UserError(
                    f"The input '{name}' is calculated from the output '{output}', so the model would be told what "
                    "it is to predict. Use the other signals of that formula as inputs instead."
                )


def _tag(logs: Sequence[Log], recipe: Recipe, key: str, segments: Sequence[Segment]) -> Tag:
    parts = []
    for segment in segments:
        time, values = stretches.points(recipe.channel_in(logs[segment.experiment], key))
        first, stop = np.searchsorted(time, segment.time[[0, -1]], "right")
        parts.append(values[max(first - 1, 0) : max(stop, 1)])
    values, signal = np.concatenate(parts), recipe.signal(logs[0], key)
    mean, low, high = float(values.mean()), float(values.min()), float(values.max())
    return Tag(signal.name, signal.unit, mean, float(values.std()) if high > low else abs(mean) or 1.0, low, high)


def prepare(logs: Sequence[Log], recipe: Recipe, *, outputs_optional: bool = False) -> Dataset:
    """With `outputs_optional`, rows without outputs stay in, holding NaN: a free run does not need them."""
    if not recipe.outputs:
        raise UserError("Mark the signal to be modelled as an output, and those that move it as inputs.")
    _check_no_peeking(recipe)
    if outputs_optional:
        lacking = {name for name in recipe.outputs if not all(recipe.is_in(log, name) for log in logs)}
        recipe = replace(recipe, formulas=tuple(each for each in recipe.formulas if each.name not in lacking))
        logs = [_with_every_output(log, recipe) for log in logs]
    tags = recipe.behind(recipe.inputs)[1]
    names, split = recipe.inputs + recipe.outputs, len(recipe.inputs)
    signals = tuple(recipe.signal(logs[0], name) for name in names)
    if len({signal.name for signal in signals}) < len(names):
        raise UserError("A signal is named twice. Each one can be an input or an output, once.")
    for name in (*names, *tags):
        if len(units := {recipe.channel_in(log, name).unit for log in logs} - {""}) > 1:
            raise UserError(f"The logs give '{name}' in {' and '.join(sorted(units))}. Export them in one unit.")
    dt = recipe.sample_time or suggested_sample_time(logs, recipe)
    outages: list[Outage] = []
    segments = [s for at, log in enumerate(logs) for s in _segments(log, recipe, at, dt, outputs_optional, outages)]
    if not segments and (recipe.rules or recipe.exclusions):
        raise UserError("The exclusions leave no rows. Remove or narrow one of them.")
    if not segments:
        raise UserError("The chosen signals never have values at the same time. Choose other signals.")
    built_in = recipe.built_in(tuple(_tag(logs, recipe, key, segments) for key in tags))
    return Dataset(
        signals[:split], signals[split:], dt, tuple(segments), recipe.carried_steps(), tuple(outages), built_in
    )


def replay(logs: Sequence[Log], recipe: Recipe, dt: float, *, outputs_optional: bool = False) -> Dataset:
    """Prepare other logs for a model that was trained through `recipe` at the sample time `dt`."""
    treatments = tuple(replace(each, before=None) for each in recipe.treatments)  # like exclusions, of one log alone
    recipe = replace(recipe, sample_time=dt, exclusions=(), treatments=treatments)
    return prepare(logs, recipe, outputs_optional=outputs_optional)

"""What the Data page shows of a prepared data set, worked out away from the window."""

from dataclasses import dataclass

import numpy as np

from plantfit.common.arrays import Array
from plantfit.common.stopping import checkpoint
from plantfit.data import stretches
from plantfit.data.dataset import Dataset
from plantfit.data.diagnostics import faults
from plantfit.data.log import Channel, Log
from plantfit.data.preparation.outline import Outline
from plantfit.data.preparation.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Faults:
    spikes: tuple[Array, Array]  # times and values
    frozen: Array  # (start, stop) rows


def find_faults(channel: Channel) -> Faults:
    checkpoint()
    time, values = stretches.points(channel)
    if channel.states:
        return Faults((time[:0], values[:0]), stretches.NOTHING)
    spikes = faults.outliers(values)
    return Faults((time[spikes], values[spikes]), stretches.lasting(time, faults.frozen(values)))


def prepared_channels(data: Dataset, experiment: int) -> list[Channel]:
    """Inputs, then outputs, with the segments end to end."""
    segments = [segment for segment in data.segments if segment.experiment == experiment]
    if not segments:
        return []

    def joined(parts: list[Array]) -> Array:
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    time = joined([segment.time for segment in segments])
    columns = [*joined([s.inputs for s in segments]).T, *joined([s.outputs for s in segments]).T]
    return [Channel(s.name, s.unit, time, v) for s, v in zip(data.inputs + data.outputs, columns, strict=True)]


def prepared_outline(channel: Channel, data: Dataset, experiment: int) -> Outline:
    checkpoint()
    lengths = [len(segment) for segment in data.segments if segment.experiment == experiment]
    return Outline.of(channel.time, channel.values, np.cumsum(lengths)[:-1])


def chosen_channels(log: Log, recipe: Recipe) -> dict[str, Channel]:
    """By their names in the recipe, outputs first; those that the log lacks are left out."""
    return {name: recipe.channel_in(log, name) for name in recipe.outputs + recipe.inputs if recipe.is_in(log, name)}

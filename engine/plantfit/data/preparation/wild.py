"""Wild values in an input. One that the plant really got is a free experiment, and a false one biases every gain from
that input towards zero; the outputs tell which it was."""

from dataclasses import replace

import numpy as np

from plantfit.common.arrays import Array
from plantfit.data.dataset import Dataset
from plantfit.data.diagnostics import faults
from plantfit.data.diagnostics.evidence import MOST_ROWS, longest_segments, regress
from plantfit.data.preparation.conditioning import low_pass
from plantfit.data.preparation.entry import DataEntry

LAGS = 0.1, 1.0, 4.0, 16.0, 64.0  # rows
DECISIVE = 25.0  # in −2 log likelihood


def _tamed(values: Array) -> Array:
    rows, sound = np.arange(len(values)), ~faults.outliers(values)
    return np.interp(rows, rows[sound], values[sound])


def false_readings(data: Dataset) -> list[int]:
    """The inputs without whose wild values the outputs' changes are explained decisively better."""
    segments = longest_segments(data.segments, 10 * MOST_ROWS)
    changes = np.vstack([np.diff(each.outputs, axis=0) for each in segments])

    def deviance(signals: list[Array]) -> float:
        lagged = [np.hstack([low_pass(each[:, None], lag, 1) for lag in LAGS]) for each in signals]
        left = regress(np.vstack([np.diff(each, axis=0) for each in lagged]), changes)[1]
        return float(len(left) * np.log(left.var(axis=0) + 1e-300).sum())

    found = []
    for source in range(len(data.inputs)):
        logged = [each.inputs[:, source] for each in segments]
        tamed = list(map(_tamed, logged))
        if not all(map(np.array_equal, logged, tamed)) and deviance(tamed) < deviance(logged) - DECISIVE:
            found.append(source)
    return found


def without_spikes(entry: DataEntry, sources: list[int]) -> DataEntry:
    recipe = entry.recipe
    for source in sources:
        recipe = recipe.treating(recipe.inputs[source], remove_spikes=True)
    return entry if recipe == entry.recipe else replace(entry, recipe=recipe, split=entry.spans)

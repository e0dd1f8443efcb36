"""Wild values in an input. One that the plant really got is a free experiment, and a false one biases every gain from
that input towards zero; the outputs tell which it was."""

from dataclasses import replace

import numpy as np

from plantfit.common.arrays import Array
from plantfit.data.dataset import Dataset
from plantfit.data.diagnostics import faults
from plantfit.data.diagnostics.evidence import longest_segments, regress
from plantfit.data.preparation.conditioning import low_pass
from plantfit.data.preparation.entry import DataEntry

LAGS = 0.1, 1.0, 4.0, 16.0, 64.0  # rows
MOST_VALUES = 400_000  # of all inputs together
DECISIVE = 25.0  # in −2 log likelihood


def _tamed(values: Array) -> Array:
    rows, sound = np.arange(len(values)), ~faults.outliers(values)
    return np.interp(rows, rows[sound], values[sound])


def false_readings(data: Dataset) -> list[int]:
    """The inputs without whose wild values the outputs' changes are explained decisively better."""
    segments = longest_segments(data.segments, MOST_VALUES // max(len(data.inputs), 1))
    changes = np.vstack([np.diff(each.outputs, axis=0) for each in segments])

    def lagged(source: int, *, tamed: bool = False) -> Array:
        signals = (_tamed(each.inputs[:, source]) if tamed else each.inputs[:, source] for each in segments)
        return np.vstack(
            [np.diff(np.hstack([low_pass(each[:, None], lag, 1) for lag in LAGS]), axis=0) for each in signals]
        )

    def deviance(banks: list[Array]) -> float:
        return float(len(changes) * np.log(regress(np.hstack(banks), changes)[1].var(axis=0) + 1e-300).sum())

    sources = range(len(data.inputs))
    suspects = [at for at in sources if any(faults.outliers(each.inputs[:, at]).any() for each in segments)]
    banks = [lagged(at) for at in sources] if suspects else []
    bar = deviance(banks) - DECISIVE if suspects else 0.0
    return [at for at in suspects if deviance([*banks[:at], lagged(at, tamed=True), *banks[at + 1 :]]) < bar]


def without_spikes(entry: DataEntry, sources: list[int]) -> DataEntry:
    recipe = entry.recipe
    for source in sources:
        recipe = recipe.treating(recipe.inputs[source], remove_spikes=True)
    return entry if recipe == entry.recipe else replace(entry, recipe=recipe, split=entry.spans)

"""What a signal's shape gives away: commands, spikes and frozen sensors. Values here are all finite."""

import numpy as np

from plantfit.common.arrays import Array, Mask
from plantfit.data.stretches import runs

FROZEN_SAMPLES, LONGEST_BURST = 20, 8
FEWEST_MOVES = 3  # to fit a model on some and check it on another


def is_stepwise(values: Array) -> bool:
    """Flat most of the time, and then a jump: a command. A coarsely quantised sensor creeps instead."""
    changes = np.diff(values)
    jumps = np.abs(changes[changes != 0])
    return 0 < 2 * len(jumps) < len(changes) and bool(np.median(jumps) > 0.08 * np.ptp(values))


def is_smooth(values: Array) -> bool:
    """Moves at nearly every sample, by little of its range."""
    changes = np.abs(np.diff(values))
    return len(changes) > 10 and bool(np.mean(changes > 0) > 0.5 and np.quantile(changes, 0.98) < 0.3 * np.ptp(values))


def spikes(values: Array) -> Mask:
    """One or two samples that leave the signal and come back, by far more than it moves there or usually."""
    from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d

    if len(values) < 20:
        return np.zeros(len(values), dtype=bool)
    middle = median_filter(values, 5, mode="mirror")
    excess, span = np.abs(values - middle), np.ptp(middle)
    if is_stepwise(middle) and np.mean(excess == 0) > 0.9:
        # A command may pulse; only a value far outside its range is suspect.
        return np.abs(values - (middle.min() + span / 2)) > 1.5 * span
    changes = np.abs(np.diff(values))
    if not span or not changes.any():
        return np.zeros(len(values), dtype=bool)
    usual = max(6 * np.quantile(changes, 0.85), 4 * changes[changes > 0].min(), 0.03 * span)
    nearby = maximum_filter1d(middle, 7) - minimum_filter1d(middle, 7)
    # Among rough neighbours a sample is no spike: the signal is ringing.
    roughness = median_filter(np.append(changes, changes[-1]), 15, mode="mirror")
    return (excess > usual) & (excess > 2 * nearby) & (excess > 8 * roughness)


def outliers(values: Array) -> Mask:
    """Spikes, and short bursts that lie further outside all the rest of the signal than that is wide."""
    from scipy.ndimage import median_filter

    middle = median_filter(values, 2 * LONGEST_BURST + 1, mode="mirror")
    span = np.ptp(middle) + 6 * np.quantile(np.abs(values - middle), 0.9) if len(values) > 10 * LONGEST_BURST else 0
    found = spikes(values)
    for start, stop in runs(np.abs(values - (middle.min() + middle.max()) / 2) > 1.5 * span) if span else ():
        found[start:stop] |= start > 0 and stop < len(values)  # at either end it may be a step
    return found


def frozen(values: Array) -> Mask:
    """Repeats of one value in a signal that was lively just before. At its limits it is saturated, not frozen."""
    found = np.zeros(len(values), dtype=bool)
    changes = np.abs(np.diff(values))
    flats = runs(changes == 0)
    long = flats[np.diff(flats)[:, 0] >= FROZEN_SAMPLES]
    if not len(long):
        return found
    low, high, resolution = values.min(), values.max(), changes[changes > 0].min(initial=np.inf)
    for start, stop in long:
        before = changes[max(start - 12, 0) : start]
        if len(before) < 12 or np.count_nonzero(before) < 9 or not low < values[start] < high:
            continue
        if np.median(before) < 2.5 * resolution and stop - start < 5 * FROZEN_SAMPLES:
            continue  # a coarse sensor rests on one value for a while by chance
        # A noiseless signal may really come to rest: by ever smaller steps, or at the end of a ramp.
        abrupt = before[-4:].mean() > 0.3 * before.mean()
        noisy = np.count_nonzero(np.diff(np.sign(np.diff(values[start - 12 : start + 1])))) >= 2
        if abrupt and (noisy or changes[stop : stop + 1].sum() > 3 * before.max()):
            found[start + 1 : stop + 1] = True
    return found


def count_moves(values: Array) -> int:
    """How often it jumps, or sets out for another sixth of its range. Noise at a border is no move."""
    position = 6 * (values - values.min()) / np.ptp(values)
    clear = np.flatnonzero(np.abs(position - np.rint(position)) < 0.3)
    steps = np.diff(np.rint(position[clear]))
    at, direction = clear[1:][steps != 0], np.sign(steps[steps != 0])
    journeys = 1 + int(np.count_nonzero((np.diff(direction) != 0) | (np.diff(at) > len(values) / 50)))
    return max(journeys, len(runs(np.abs(np.diff(position)) > 1)))

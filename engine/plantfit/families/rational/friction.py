"""A drive's dry friction, as a load that follows the direction of the measured speed."""

from collections.abc import Sequence

import numpy as np

from plantfit.data.dataset import Segment
from plantfit.data.diagnostics.loop import robust_deviation
from plantfit.data.stretches import runs
from plantfit.models.model import Interface

EACH_WAY = 0.1  # of the rows, at least
AT_REST, STUCK_ROWS = 0.02, 8  # of the speed's standard deviation, beyond its noise; and for how long


def standstills(interface: Interface) -> list[float]:
    """Each output's zero, scaled."""
    return [float(each) for each in -interface.output_scaling.mean / interface.output_scaling.deviation]


def sliding(segments: Sequence[Segment], output: int, zero: float) -> list[Segment]:
    """The stretches between standstills, in which friction takes up whatever torque there is. None unless the scaled
    output, whose standstill is at `zero`, runs both ways."""
    speeds = [each.outputs[:, output] - zero for each in segments]
    still = AT_REST + 3 * robust_deviation(np.diff(np.concatenate(speeds), 3)) / np.sqrt(20)
    if min(np.mean(way * np.concatenate(speeds) > still) for way in (1, -1)) < EACH_WAY:
        return []
    stretches = []
    for segment, speed in zip(segments, speeds, strict=True):
        moving = np.ones(len(speed), bool)
        for start, stop in runs(np.abs(speed) < still):
            moving[start:stop] = stop - start < STUCK_ROWS
        stretches += [segment.rows(*edges) for edges in runs(moving)]
    return stretches

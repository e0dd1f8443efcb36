"""What is done to one signal, and the usable points that result."""

from dataclasses import dataclass
from typing import Literal

from plantfit.common.arrays import Array
from plantfit.common.stopping import checkpoint
from plantfit.data import stretches
from plantfit.data.diagnostics import faults
from plantfit.data.log import Channel
from plantfit.data.preparation.clocks import cadence
from plantfit.data.preparation.resample import Trace


@dataclass(frozen=True)
class Treatment:
    """What is done to one signal."""

    channel: str
    name: str = ""  # empty keeps the log's
    unit: str = ""  # a label only: the values are not converted
    between: Literal["auto", "hold", "line"] = "auto"  # its course from one point to the next
    remove_spikes: bool = False
    remove_frozen: bool = False
    drift: float = 0.0  # subtracted per second since the start of the log
    before: float | None = None  # an input's value before the log began, if it was stepped at the first row


def trace_of(channel: Channel, treatment: Treatment, is_input: bool, cuts: Array) -> Trace:
    checkpoint()
    time, values = stretches.points(channel)
    clock, coded = cadence(time), bool(channel.states)
    if treatment.remove_spikes:
        sound = ~faults.outliers(values)
        time, values = time[sound], values[sound]
    held = coded or treatment.between == "hold"
    if treatment.between == "auto" and is_input:
        held = coded or not (clock.even and faults.is_smooth(values))
    if len(cuts) and not held:  # a command that was set inside a cut still stands after it
        kept = stretches.within(time, stretches.outside(cuts))
        time, values = time[kept], values[kept]
    return Trace(time, values, clock, channel.time, is_input, held, coded)

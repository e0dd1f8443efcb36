"""What the engineer knows about how one input acts on one output."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plantfit.common.errors import UserError
from plantfit.common.options import Options, option
from plantfit.data.dataset import Dataset
from plantfit.models.model import Interface

GAINS = {"any": "Unknown", "positive": "Positive", "negative": "Negative", "zero": "No effect"}
BEHAVIOURS = {"any": "Unknown", "stable": "Settles", "integrating": "Integrates", "unstable": "Unstable"}
LARGEST_GAIN = 1e30  # beyond any pair of units, and still far from overflow when errors are squared
LONGEST_DEAD_TIME = 1e9  # seconds, as for every other length of time


@dataclass(frozen=True)
class Known(Options):
    output: str
    input: str
    gain: str = option("any", "Gain", "Its sign, or that the input has no effect on this output.", choices=GAINS)
    behaviour: str = option("any", "Behaviour", "What the output does after a step.", choices=BEHAVIOURS)
    value: float | None = None  # of the gain, in engineering units; per second if it integrates
    dead_time: float | None = None  # seconds
    partners: tuple[str, ...] = ()  # further outputs, whose gains from this input add up with this one
    total: float | None = None  # to this

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(each and not 1 / LARGEST_GAIN <= abs(each) <= LARGEST_GAIN for each in (self.value, self.total)):
            raise UserError(
                f"A known gain must be a number: zero, or from {1 / LARGEST_GAIN:g} to {LARGEST_GAIN:g} in size."
            )
        if not 0 <= (self.dead_time or 0) <= LONGEST_DEAD_TIME:
            raise UserError(f"A known dead time must be zero or more seconds, up to {LONGEST_DEAD_TIME:g}.")
        if len({self.output, *self.partners}) <= len(self.partners):
            raise UserError("A balance names each output only once.")
        if self.value is not None and self.gain != "any" and np.sign(self.value) != self.sign:
            raise UserError(f"A gain of {self.value:g} from {self.input} to {self.output} is not {self.gain}.")

    @property
    def absent(self) -> bool:
        return self.gain == "zero" or self.value == 0

    @property
    def sign(self) -> int:
        return {"positive": 1, "negative": -1}.get(self.gain, 0)

    @property
    def acts(self) -> bool:
        """Whether it says that the input has an effect."""
        return not self.absent and self != Known(self.output, self.input, partners=self.partners, total=self.total)

    def describe(self) -> str:
        facts = [GAINS[self.gain].lower()] if self.gain != "any" else []
        facts += [f"gain {self.value:g}"] if self.value is not None else []
        facts += [BEHAVIOURS[self.behaviour].lower()] if self.behaviour != "any" else []
        facts += [f"dead time {self.dead_time:g} s"] if self.dead_time is not None else []
        if self.partners or self.total is not None:
            total = "?" if self.total is None else f"{self.total:g}"
            facts.append(f"{' + '.join((self.output, *self.partners))} = {total}")
        return ", ".join(facts)


class Balance(NamedTuple):
    input: int
    outputs: tuple[int, ...]
    total: float  # of their gains, in engineering units


def known_pairs(knowledge: Sequence[Known], interface: Interface | Dataset) -> dict[tuple[int, int], Known]:
    """By output and input. What is known of signals that are not in use waits for them."""
    outputs, inputs = (
        {signal.name: at for at, signal in enumerate(side)} for side in (interface.outputs, interface.inputs)
    )
    return {
        (outputs[each.output], inputs[each.input]): each
        for each in knowledge
        if each.output in outputs and each.input in inputs
    }


def known_balances(knowledge: Sequence[Known], interface: Interface) -> dict[Known, Balance]:
    """Those whose signals are all in use."""
    places = {signal.name: at for at, signal in enumerate(interface.outputs)}
    return {
        each: Balance(source, (output, *(places[name] for name in each.partners)), each.total)
        for (output, source), each in known_pairs(knowledge, interface).items()
        if each.total is not None and places.keys() >= set(each.partners)
    }

"""What a fit or its judging has found out about a model. `analysis/wording.py` puts each kind into words."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

Severity = Literal["remark", "warning", "objection"]  # a warning takes the green tick away; an objection, the model


class Kind(StrEnum):
    """Beside each, what its figures or names are."""

    CURVED = "curved"  # by what share the gain differs from its average, and the share of the response that is missed
    MORE_DYNAMICS = "more dynamics"  # the share of the response that the model misses
    RESONANCE = "resonance"  # its period in seconds
    CONTRADICTED = "contradicted"  # by the measured frequency response, at so many Hz
    FRICTION = "friction"  # how much of the input it takes up; the model leaves it out
    HIDDEN_EFFECT = "hidden effect"
    MAY_INTEGRATE = "may integrate"
    ONLY_STEP = "only step"  # seconds logged after it; how far the disturbance went, over how far the response did
    MASKED_STEP = "masked step"  # that share; the size of a better test's steps, and seconds to hold each
    UNSETTLED = "unsettled"  # seconds logged after the step, and seconds to settle
    ALIASED = "aliased"
    BAND = "band"  # its ends in Hz
    RUNNING_TOTAL = "running total"  # the inputs' names
    INCOMPLETE = "incomplete"
    INACCURATE = "inaccurate"
    ON_BOUND = "on bound"  # the bound; the parameter's name and the side
    INSEPARABLE = "inseparable"  # how many of the names are parameters; the rest are determined combinations
    UNDETERMINED = "undetermined"  # the parameters' names
    NO_STEADY_STATE = "no steady state"
    NOT_EXCITED = "not excited"
    AMBIGUOUS = "ambiguous"
    AGAINST_CONTROLLER = "against controller"
    AGAINST_KNOWLEDGE = "against knowledge"  # the input, the output, and what is known of them
    UNBALANCED = "unbalanced"  # the sum of the gains by the log, and as stated
    NO_EFFECT = "no effect"
    NO_SIGN = "no sign"  # that size and time
    LOOSE_GAIN = "loose gain"  # likewise
    UNHELD = "unheld"
    INPUTS_TELL_NOTHING = "inputs tell nothing"
    DIVERGES = "diverges"
    NO_BETTER_THAN_CONSTANT = "no better than a constant"
    OTHER_RESPONSE = "other response"  # the judged rows' response over the model's
    TEXT = "text"  # a sentence from a project file of version 2


STRAIGHT = 8.0  # times its lags and dead time: for that long, any slow response rises as straight as an integrator's
MISFITS = Kind.CURVED, Kind.MORE_DYNAMICS, Kind.RESONANCE, Kind.CONTRADICTED, Kind.INCOMPLETE


@dataclass(frozen=True)
class Finding:
    kind: Kind
    severity: Severity = "warning"
    output: int | None = None  # None if it concerns the whole model
    inputs: tuple[int, ...] = ()  # none if it concerns all
    figures: tuple[float, ...] = ()
    names: tuple[str, ...] = ()

    def concerns(self, output: int, source: int | None = None) -> bool:
        return self.output in (None, output) and (source is None or not self.inputs or source in self.inputs)

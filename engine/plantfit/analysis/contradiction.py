"""A check of a linear model against the frequency response that its log shows. A fitted disturbance can take up a whole
resonance, and the residuals then look white."""

from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

from plantfit.analysis.equilibrium import typical_state
from plantfit.analysis.physics import OperatingPoint
from plantfit.analysis.spectra import measured_response
from plantfit.common.errors import UserError
from plantfit.data.dataset import Dataset
from plantfit.estimation.findings import Finding, Kind
from plantfit.training.history import Trained

AnyTrained = TypeVar("AnyTrained", bound=Trained)
RADII = 3.0  # of the measured response's 95 % circle, since hundreds of frequencies are compared
CONTRADICTS = 2.0  # times the model's response: sound models stay under 1, and rigid ones of a flexible axis pass 3


def with_contradictions(trained: AnyTrained, data: Dataset) -> AnyTrained:
    """None are looked for in a model whose own findings name a resonance, friction, or a band outside which it makes no
    claim. Nor does a single step measure a frequency response."""
    model, found = trained.model, list[Finding]()
    named = any(
        each.kind in (Kind.RESONANCE, Kind.FRICTION, Kind.BAND, Kind.ONLY_STEP, Kind.CONTRADICTED)
        for each in trained.findings
    )
    if named or not model.is_linear or not any(each.dynamic for each in trained.disturbances):
        return trained
    with suppress(UserError), np.errstate(all="ignore"):  # too many inputs, too few rows, or a setpoint that stands
        measured = measured_response(data)
        modelled = OperatingPoint(model, typical_state(model)).linear.frequency_response(measured.frequencies)
        # Of an output's inputs, a faint one is judged against the strongest.
        spread = model.interface.input_scaling.deviation
        excess = (np.abs(measured.response - modelled) - RADII * measured.radius) * spread
        errors = np.nan_to_num(excess.max(axis=2) / (np.abs(modelled) * spread).max(axis=2), posinf=0)
        for output in np.flatnonzero(errors.max(axis=0) > CONTRADICTS).tolist():
            hertz = float(measured.frequencies[errors[:, output].argmax()] / (2 * np.pi))
            found.append(Finding(Kind.CONTRADICTED, "objection", output, figures=(hertz,)))
    return replace(trained, findings=(*trained.findings, *found))

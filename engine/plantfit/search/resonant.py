"""A transfer function for a drive with a flexible shaft."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from plantfit.analysis.contradiction import with_contradictions
from plantfit.analysis.spectra import measured_response
from plantfit.common.errors import UserError
from plantfit.common.stopping import Stopped
from plantfit.data.dataset import Dataset
from plantfit.estimation.findings import Kind
from plantfit.families.family import Request
from plantfit.families.process.family import ProcessFit
from plantfit.families.rational.family import TransferFunction
from plantfit.families.rational.friction import sliding, standstills
from plantfit.search.premises import misses_much, obeys
from plantfit.training.history import Recorder, Trained

ORDERS = (4, 2), (3, 2), (6, 4)
STUCK_SHARE = 0.1  # of the rows
LOWEST_POINTS = 10
SHARE = 0.3  # of the effort


def _is_a_drive(process: ProcessFit, data: Dataset) -> bool:
    """It integrates, by the process model or where the log first shows a phase; or friction, which hides that, holds it
    at rest."""
    moving = sum(map(len, sliding(process.segments, 0, standstills(process.trained.model.interface)[0])))
    stuck = 0 < moving < (1 - STUCK_SHARE) * sum(map(len, process.segments))
    if stuck or any(each.integrating for each in process.outputs[0].transfers.values()):
        return True
    with suppress(UserError), np.errstate(all="ignore"):
        measured = measured_response(data)
        lowest = measured.response[measured.radius < np.abs(measured.response) / 10][:LOWEST_POINTS]
        return bool(2 * np.sum(np.abs(lowest.imag) > np.abs(lowest.real)) > LOWEST_POINTS)
    return False


def with_resonances(process: ProcessFit, request: Request, recorder: Recorder, most_weights: float) -> Trained | None:
    """None unless the process model has missed a drive's resonance, and a transfer function misses nothing serious."""
    simple, kinds = process.trained, {Kind.RESONANCE, Kind.CONTRADICTED}
    if len(process.outputs) > 1 or not any(each.kind in kinds for each in simple.findings):
        return None
    if not _is_a_drive(process, request.training):
        return None
    structure, brief = TransferFunction(poles=0, pole_at_zero=True), replace(request, work=SHARE * request.work)
    with suppress(UserError, Stopped), request.within_budget(recorder):
        trained = with_contradictions(structure.train(brief, recorder, ORDERS), request.training)
        allowed = trained.model.size <= most_weights and obeys(trained.model, request, simple.loops)
        return trained if allowed and not misses_much(trained) and not trained.cut_short else None
    return None

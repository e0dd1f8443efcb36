"""A transfer function for a drive with a flexible shaft."""

from contextlib import suppress
from dataclasses import replace

from plantfit.analysis.contradiction import with_contradictions
from plantfit.common.errors import UserError
from plantfit.common.stopping import Stopped
from plantfit.estimation.findings import Kind
from plantfit.families.family import Request
from plantfit.families.process.family import ProcessFit
from plantfit.families.rational.family import TransferFunction
from plantfit.families.rational.friction import sliding, standstills
from plantfit.search.premises import misses_much, obeys
from plantfit.training.history import Recorder, Trained

ORDERS = (4, 2), (3, 2), (6, 4)
STUCK_SHARE = 0.1  # of the rows
SHARE = 0.4  # of the effort


def with_resonances(process: ProcessFit, request: Request, recorder: Recorder, most_weights: float) -> Trained | None:
    """None unless the process model has missed a drive's resonance, and a transfer function misses nothing serious."""
    simple, (found, *others) = process.trained, process.outputs
    kinds = {each.kind for each in simple.findings if each.severity != "remark"}
    if others or not kinds & {Kind.RESONANCE, Kind.CONTRADICTED}:
        return None
    moving = sum(map(len, sliding(process.segments, 0, standstills(simple.model.interface)[0])))
    stuck = 0 < moving < (1 - STUCK_SHARE) * sum(map(len, process.segments))
    if not stuck and not any(each.integrating for each in found.transfers.values()):  # friction can hide an integrator
        return None
    structure, brief = TransferFunction(poles=0, pole_at_zero=True), replace(request, work=SHARE * request.work)
    with suppress(UserError, Stopped), request.within_budget(recorder):
        trained = with_contradictions(structure.train(brief, recorder, ORDERS), request.training)
        allowed = trained.model.size <= most_weights and obeys(trained.model, request, simple.loops)
        return trained if allowed and not misses_much(trained) and not trained.cut_short else None
    return None

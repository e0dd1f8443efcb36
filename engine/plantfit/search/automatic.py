"""Automatic: a process model, unless the log shows that it is not enough and another model then does better."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from plantfit.analysis.contradiction import with_contradictions
from plantfit.common.errors import UserError
from plantfit.common.stopping import Stopped, also_stop_when, stop_requested, unstoppable
from plantfit.common.work import metered
from plantfit.families.family import Request
from plantfit.families.process.family import ProcessFit, fit_process
from plantfit.models.model import Model
from plantfit.search.options import SearchOptions
from plantfit.search.premises import is_rich, outgrown, why_no_other
from plantfit.search.resonant import with_resonances
from plantfit.search.result import SearchResult
from plantfit.search.rivals import Rivals
from plantfit.training.history import STOPPED, TIME_RAN_OUT, Progress, Recorder, Trained
from plantfit.training.records import gather


def _process_model(request: Request, colour: str, recorder: Recorder, *, brief: bool) -> ProcessFit:
    with request.within_budget(recorder):
        process = fit_process(request, colour, recorder, brief=brief)
    trained = process.trained
    return process if trained.cut_short else replace(process, trained=with_contradictions(trained, request.training))


def _in_full(brief: ProcessFit, request: Request, colour: str, recorder: Recorder) -> ProcessFit:
    """The brief model is shown meanwhile, and stays if Stop or the clock leaves no other."""
    request.report(Progress(0.1, "Process model", recorder.seconds, recorder.history(), brief.trained.model))
    try:
        return _process_model(request, colour, recorder, brief=False)
    except Stopped:
        return replace(brief, trained=replace(brief.trained, reason=TIME_RAN_OUT, cut_short=True))


def _searched(rivals: Rivals, simple: Trained, recorder: Recorder, budget: float) -> Trained:
    """The best of the process model and its rivals."""
    with metered(), np.errstate(all="ignore"):
        try:
            with also_stop_when(lambda: recorder.seconds > budget), suppress(UserError):
                rivals.run()
        except Stopped:
            simple = replace(simple, reason=TIME_RAN_OUT, cut_short=True)
        with unstoppable():
            if not (winner := rivals.winner()):
                return simple
            if doubts := rivals.imitations(winner.member):
                return replace(simple, findings=simple.findings + doubts)
    model, uncertainty = Model(simple.model.interface, (winner.member,)), rivals.uncertainties.get(winner.member)
    return replace(simple, model=model, disturbances=winner.disturbances, uncertainty=uncertainty, findings=())


def automatic(request: Request, options: SearchOptions, colour: str) -> tuple[Trained, SearchResult]:
    """A rich log gets a brief process model first, and a full one only if that may be the answer."""
    recorder, most, brief = Recorder(), options.max_weights or np.inf, is_rich(request.training)
    process = _process_model(request, colour, recorder, brief=brief)
    unfinished = brief and not (process.complete or process.trained.cut_short)
    if unfinished and (why_no_other(process, request) or not outgrown(process)):
        process, unfinished = _in_full(process, request, colour, recorder), False
    best, rivals = process.trained, Rivals(process, request, options, colour, recorder)
    reason = best.reason if best.cut_short else why_no_other(process, request)
    if not best.cut_short and (resonant := with_resonances(process, request, recorder, most)):
        best, reason = resonant, "A transfer function holds a resonance that a process model cannot."
        rivals.board.tried += 1
    elif not reason:
        best = _searched(rivals, best, recorder, request.settings.training.budget or np.inf)
        reason = best.reason if best.cut_short else ""
        if unfinished and best is process.trained:
            best = (process := _in_full(process, request, colour, recorder)).trained
    if best.model.size > most:
        raise UserError(f"The smallest model of these signals has {best.model.size} parameters. Allow that many.")
    with unstoppable():
        result = rivals.board.final(
            process.trained.model, best.model, gather(best.model.interface, request.training, request.validation)
        )
    reason = STOPPED if stop_requested() else reason or f"The search tried {result.tried} models."
    best = replace(best, reason=reason, seconds=recorder.seconds, history=recorder.history())
    return replace(best, cut_short=best.cut_short or stop_requested()), result

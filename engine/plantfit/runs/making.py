"""Making a run from a data entry."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import takewhile

import numpy as np

from plantfit.analysis.contradiction import with_contradictions
from plantfit.analysis.horizon import PREDICTED_ROWS
from plantfit.analysis.scores import IMPORTED_LABEL, respond, respond_to, role_label, score_split
from plantfit.analysis.verdict import Verdict
from plantfit.common.errors import UserError
from plantfit.common.ids import new_id
from plantfit.common.phrases import listed
from plantfit.common.stopping import Stopped, checkpoint, unstoppable
from plantfit.common.threads import one_thread
from plantfit.data.dataset import Dataset, sampled
from plantfit.data.diagnostics.loop import find_loops
from plantfit.data.preparation.entry import DataEntry
from plantfit.data.preparation.split import ROLES, Role, least_seen_group, select
from plantfit.data.preparation.totals import with_totals
from plantfit.data.preparation.wild import false_readings, without_spikes
from plantfit.estimation.findings import Finding, Kind
from plantfit.estimation.review import Review, review
from plantfit.estimation.uncertainty import Uncertainty
from plantfit.families.registry import family_of, model_title, transfers_of
from plantfit.models.model import Model
from plantfit.runs.baseline import fit_baseline
from plantfit.runs.fit import Fit, fit
from plantfit.runs.run import Run
from plantfit.runs.settings import FitSettings
from plantfit.search.result import Entry
from plantfit.training.disturbed import UNCERTAINTY_ROWS, MemberPredictor, under_disturbances
from plantfit.training.history import Recorder, Report

UNCERTAIN_MEMBERS = 3


def _verdict_on_its_data(run: Run, entry: DataEntry, horizon: int | None) -> Verdict | None:
    groups = {role: select(entry.dataset, run.split, role).segments for role in ROLES}
    outlasting = {role: [s for s in group if len(s) > run.model.history + 1] for role, group in groups.items()}
    role = least_seen_group(outlasting)
    segments = sampled(outlasting[role], PREDICTED_ROWS) if horizon else outlasting[role]
    if not (responses := respond(run.model, entry.dataset.with_segments(segments), horizon)):
        return None
    baseline = [respond_to(run.baseline, each.segment, horizon, each.warmup) for each in responses if run.baseline]
    return run.judged_on(
        responses, baseline, horizon, IMPORTED_LABEL if run.fit.imported else role_label(role, run.fit.refitted)
    )


def _fitted_rows(entry: DataEntry, result: Fit) -> Dataset:
    roles: tuple[Role, ...] = ("training", "validation") if result.refitted else ("training",)
    return select(entry.dataset, entry.spans, *roles)


def _with_uncertainty(entry: DataEntry, settings: FitSettings, result: Fit) -> Fit:
    """For a fit whose own method has given none, from the rows that trained it."""
    if result.uncertainty or result.imported or transfers_of(result.model) is not None:
        return result
    segments = [result.model.interface.scale(each) for each in _fitted_rows(entry, result).segments]
    band = settings.training.band(result.model.interface.dt) if settings.model.takes_a_band else None
    with one_thread():
        members = result.model.members[:UNCERTAIN_MEMBERS]
        tried = (under_disturbances(each, MemberPredictor(each, segments, UNCERTAINTY_ROWS, band)) for each in members)
        found = list(filter(None, takewhile(bool, tried)))
        roots = tuple(takewhile(lambda root: np.isfinite(root).all(), (each.posterior.directions() for each in found)))
        # An average's members differ from it by more than its error of form.
        single = len(result.model.members) == len(found) == 1
        reviewed = review(found[0].estimate).in_units(result.model.interface) if single else Review()
    return replace(
        result,
        uncertainty=Uncertainty(roots, errors=reviewed.errors) if roots else None,
        loops=result.loops or find_loops(segments),
        findings=result.findings + reviewed.findings,
    )


def _open_under_relays(result: Fit) -> Fit:
    """Under on/off control, all slow movement of the input answers the load. So unless there is no load, the log leaves
    the plant's slow response open."""
    if not result.uncertainty:
        return result
    loaded = [at for at, each in enumerate(result.disturbances) if each.dynamic]
    relays = {(loop.output, loop.input) for loop in result.loops if loop.on_off and loop.output in loaded}
    errors = tuple(
        each.open_when_slow() if (each.output, each.input) in relays else each for each in result.uncertainty.errors
    )
    return replace(result, uncertainty=replace(result.uncertainty, errors=errors))


def run_of(entry: DataEntry, settings: FitSettings, result: Fit) -> Run:
    created, split = datetime.now().astimezone().isoformat(timespec="seconds"), entry.spans
    with unstoppable():
        scores = score_split(result.model, entry.dataset, split)
    run = Run(new_id(), model_title(result.model), entry.id, entry.recipe, split, settings, result, scores, created)
    with suppress(Stopped):  # Validate makes up for what Stop does not wait for
        checkpoint()
        with suppress(UserError):  # too few rows
            checked = _open_under_relays(_with_uncertainty(entry, settings, result))
            run = replace(run, fit=with_contradictions(checked, _fitted_rows(entry, result)))
        horizon = run.judging.horizon
        run = replace(run, baseline=fit_baseline(entry, result, horizon))
        run = replace(run, verdict=_verdict_on_its_data(run, entry, horizon))
    return run


def _fitted(entry: DataEntry, settings: FitSettings, report: Report, start: Model | None = None) -> Fit:
    training, validation = (select(entry.dataset, entry.spans, role) for role in ("training", "validation"))
    return fit(training, validation, settings, report, start)


def _new_run(given: DataEntry, settings: FitSettings, report: Report) -> Run:
    wild = false_readings(select(given.dataset, given.spans, "training", "validation"))
    entry = tamed = without_spikes(given, wild)
    if sources := settings.model.totalled(select(entry.dataset, entry.spans, "training", "validation")):
        entry = with_totals(entry, sources)
    result = _fitted(entry, settings, lambda progress: report(replace(progress, entry=entry)))
    if entry is not tamed:
        totalled = Finding(Kind.RUNNING_TOTAL, names=tuple(given.dataset.inputs[at].name for at in sources))
        result = replace(result, findings=(*result.findings, totalled))
    if tamed is not given:
        names = listed([given.dataset.inputs[at].name for at in wild])
        result = replace(
            result, reason=f"{result.reason} Wild values of {names} were left out: no output answers them."
        )
    return run_of(entry, settings, result)


def train_run(
    entry: DataEntry, settings: FitSettings, report: Report = lambda progress: None, resume: Run | None = None
) -> Run:
    """`resume` is a run on the same signals whose one model is trained further."""
    if resume is None:
        return _new_run(entry, settings, report)
    result = _fitted(entry, settings, report, resume.model)
    result = replace(result, reason=f"It continued from run {resume.id}. {result.reason}", refitted=resume.fit.refitted)
    return run_of(entry, replace(settings, model=resume.settings.model), result)


def can_resume(run: Run, entry: DataEntry) -> bool:
    """On the same rows only: otherwise its held-out scores would be of rows that it has already learnt."""
    single = len(run.model.members) == 1 and run.settings.model.uses_optimizers
    return single and (run.data_id, run.recipe, run.split) == (entry.id, entry.recipe, entry.spans)


def keep_candidate(entry: DataEntry, settings: FitSettings, candidate: Entry) -> Run:
    """A line of the search's leaderboard as a run of its own, with the settings that would train it further."""
    interface, (member,) = candidate.model.interface, candidate.model.members
    segments = [interface.scale(segment) for segment in select(entry.dataset, entry.spans, "training").segments]
    family, training = family_of(member), replace(settings.training, optimizer="lm", budget=0.0)
    by_hand = replace(settings, model=family.of(interface, member), training=training, lm=candidate.lm)
    model = Model(interface, (family.with_warmup(member, segments),))
    return run_of(
        entry,
        by_hand,
        Fit(model, Recorder().history(), "It was kept from a search.", False, 0.0, settings.search.refit),
    )

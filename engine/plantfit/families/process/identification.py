"""From scaled segments to each output's process model, with its disturbance, its draws and what it leaves
unexplained."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from plantfit.common.errors import UserError
from plantfit.common.stopping import Stopped, unstoppable
from plantfit.common.work import metered
from plantfit.data.dataset import Segment
from plantfit.data.diagnostics.evidence import longest_segments
from plantfit.data.diagnostics.loop import Loop
from plantfit.data.observations import observations
from plantfit.estimation.disturbance import Disturbance
from plantfit.estimation.estimator import steady_drift, tempered
from plantfit.estimation.findings import STRAIGHT, Finding, Kind
from plantfit.estimation.likelihood import Estimate
from plantfit.estimation.review import Review, review
from plantfit.families.knowledge import Known, known_pairs
from plantfit.families.process.draws import draws
from plantfit.families.process.predictor import Behaviour, OutputProblem, PathRule, Pathway, form_of
from plantfit.families.process.selection import SIGNIFICANT, FormSearch
from plantfit.models.model import Interface
from plantfit.models.responses import Inputs
from plantfit.models.transfer import Transfer
from plantfit.training.sample_rate import coarsen, oversampling

MOST_ROWS, WINDOW_ROWS = 20_000, 4000
FEWEST_OBSERVATIONS = 10
AFFORDABLE_OVERRUN = 4  # times the work, beyond which there is no second search
SEARCHED_OBSERVATIONS = 300  # with fewer, no input would pay for itself while the others are still missing


@dataclass(frozen=True, eq=False)
class OutputJob:
    segments: Sequence[Segment]
    output: int
    rules: tuple[PathRule, ...]
    dt: float
    colour: str
    fed_back: bool  # a controller acts on this output, so only a fitted disturbance keeps the estimate unbiased
    work: float  # after which no further form is tried


@dataclass(frozen=True, eq=False)
class OutputModel:
    """In samples, and scaled."""

    transfers: dict[int, Transfer]  # by input
    level: float
    drift: float
    disturbance: Disturbance
    draws: dict[int, list[Transfer]] = field(default_factory=dict)
    review: Review = field(default_factory=Review)
    work: float = 0.0  # that it took

    @property
    def falls_short(self) -> bool:
        return self.review.has(Kind.MORE_DYNAMICS, Kind.CURVED, Kind.HIDDEN_EFFECT)


def working_rows(segments: Sequence[Segment], most: int) -> tuple[list[Segment], int]:
    """A long record is thinned as far as it is oversampled, and then cut to the stretches in which the inputs move
    most. Also gives the stride."""
    rows, stride = sum(map(len, segments)), 1
    if rows > most and all(each.measured is None for each in segments):
        stride = oversampling(segments, rows // WINDOW_ROWS)
        segments = [coarsen(each, stride, [1] * each.inputs.shape[1]) for each in segments] if stride > 1 else segments
    observed = sum(len(each) if each.measured is None else int(each.measured.any(axis=1).sum()) for each in segments)
    if observed <= most:
        return list(segments), stride
    pieces = [each.rows(at, at + WINDOW_ROWS) for each in segments for at in range(0, len(each), WINDOW_ROWS)]

    def liveliness(piece: Segment) -> float:
        targets = 0.0 if piece.setpoints is None else np.nan_to_num(piece.setpoints).var(axis=0).sum()
        return float(piece.inputs.var(axis=0).sum() + 10 * targets)

    return longest_segments(sorted(pieces, key=liveliness)[-most // WINDOW_ROWS - 1 :], most), stride


def _output_model(problem: OutputProblem, estimate: Estimate) -> OutputModel:
    """Its level is where the disturbance is in the middle of the log, once the start has died away."""
    form, (output,), transfers = form_of(estimate), estimate.outputs, problem.transfers_of(estimate)
    acting = {source: each for source, each in transfers.items() if each.gain}
    if form.integrating:
        at_first = sum(
            each.gain * problem.inputs.values[0, source] for source, each in acting.items() if each.integrating
        )
        return OutputModel(acting, 0.0, steady_drift(estimate) - at_first, output.disturbance.fitted_kind)
    level = output.nuisances[0, 0] * output.coefficients[0]
    level += np.median(output.errors) if output.disturbance.wandering or not output.prediction.unstable else 0.0
    level -= sum(each.gain * problem.inputs.values[0, source] for source, each in transfers.items())
    return OutputModel(acting, float(level), 0.0, output.disturbance.fitted_kind)


def _reviewed(problem: OutputProblem, search: FormSearch, output: int) -> Review:
    best = search.best
    found = review(best, [at for at, rule in enumerate(problem.rules) if rule.absent])

    def may_settle(path: Pathway) -> bool:
        brief = problem.inputs.longest < STRAIGHT * (path.transfer.time_constant + path.dead_time)
        return (brief and "stable" in problem.rules[path.input].behaviours) or any(
            form_of(rival).path(path.input).behaviour != "integrating" and rival.cost < best.cost - SIGNIFICANT
            for rival in search.rivals.get(path.input, ())
        )

    summing = (path for path in form_of(best).paths if path.behaviour == "integrating")
    doubtful = tuple(Finding(Kind.MAY_INTEGRATE, inputs=(path.input,)) for path in summing if may_settle(path))
    # A gain that the user has given is the user's word.
    errors = tuple(each for each in found.errors if problem.rules[each.input].gain is None)
    return Review(found.findings + doubtful, errors).of_output(output)


def identify_output(job: OutputJob) -> OutputModel:
    """Stop gives the best model so far, without intervals."""
    seen = observations(job.segments, job.output)
    if len(seen) < FEWEST_OBSERVATIONS:
        raise UserError(f"Too few rows: a process model needs {FEWEST_OBSERVATIONS} measurements of each output.")
    problem = OutputProblem(Inputs(job.segments), seen, job.rules, job.dt)
    search = FormSearch(problem, job.colour, job.work)
    with metered() as meter, np.errstate(all="ignore"):
        try:
            search.run()
            reviewed = _reviewed(problem, search, job.output)
            if (
                reviewed.misses_much
                and job.colour == "auto"
                and meter.seconds < AFFORDABLE_OVERRUN * job.work
                and not (job.fed_back or search.best.outputs[0].prediction.unstable)
            ):
                first = tempered(search.best, len(seen) / SEARCHED_OBSERVATIONS)
                again = FormSearch(problem, job.colour, meter.seconds + job.work / 3, first.disturbances[0])
                again.run(form_of(first))
                again.best = tempered(again.best)
                search, reviewed = again, _reviewed(problem, again, job.output)
            others = draws(problem, search)
            return replace(_output_model(problem, search.best), draws=others, review=reviewed, work=meter.seconds)
        except Stopped:
            if not form_of(search.best).paths:
                raise
    with unstoppable():
        return _output_model(problem, search.best)


def rules_for(
    output: int,
    interface: Interface,
    knowledge: Sequence[Known],
    loops: Sequence[Loop],
    stepwise: Sequence[bool],
    dt: float,
) -> tuple[PathRule, ...]:
    """Only a controller can have held an unstable plant in place."""
    known, rules = known_pairs(knowledge, interface), []
    for source in range(len(interface.inputs)):
        told = known.get((output, source), Known("", ""))
        controlled = any((loop.output, loop.input) == (output, source) for loop in loops)
        controlled |= stepwise == [False]  # a historian's compression can hide the controller's law
        possible: tuple[Behaviour, ...] = ("stable", "integrating", "unstable")
        rules.append(
            PathRule(
                told.absent,
                told.acts,
                told.sign,
                None if told.value is None else told.value / interface.gain_units[output, source],
                None if told.dead_time is None else told.dead_time / dt,
                tuple(each for each in possible if each == told.behaviour) or possible[: 2 + controlled],
                next((loop.sign for loop in loops if (loop.output, loop.input) == (output, source)), 0),
            )
        )
    return tuple(rules)

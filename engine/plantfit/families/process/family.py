"""The process family."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plantfit.common.arrays import Array
from plantfit.common.parallel import Lost, Workers
from plantfit.common.phrases import counted
from plantfit.common.stopping import Stopped, stop_requested, unstoppable
from plantfit.data.dataset import Segment
from plantfit.data.diagnostics.loop import find_loops, moved_by_hand
from plantfit.estimation.review import Review
from plantfit.estimation.uncertainty import Uncertainty
from plantfit.families.family import Request, SelfFitting
from plantfit.families.knowledge import known_balances
from plantfit.families.listing import Listing, parameter_table, rational_text
from plantfit.families.process.balance import balanced
from plantfit.families.process.identification import (
    MOST_ROWS,
    WINDOW_ROWS,
    OutputJob,
    OutputModel,
    identify_output,
    rules_for,
    working_rows,
)
from plantfit.families.process.realisation import Pair, ProcessMap, realise
from plantfit.families.state_space.observer import tune_observer
from plantfit.models.model import Interface, Member, Model
from plantfit.models.parameters import Parameter
from plantfit.models.transfer import Transfer
from plantfit.training.history import STOPPED, Progress, Recorder, Trained

EFFORT_SHARE = 0.25  # for trying forms; the rest is for the intervals, and for Automatic's other models
LEAST_WORK = 4.0  # which is enough for any ordinary step test
BRIEF_WORK = 0.6
TRIED_STATES = 12
PARALLEL_VALUES = 20_000  # of all outputs; fewer are fitted before worker processes could start


@dataclass(frozen=True, eq=False)
class ProcessFit:
    trained: Trained
    outputs: Sequence[OutputModel]
    segments: list[Segment]  # scaled, as it used them
    stride: int
    complete: bool  # neither the rows nor the work have cut it short

    @property
    def work(self) -> float:
        return sum(each.work for each in self.outputs)


def transfer_text(transfer: Transfer) -> str:
    zeros = np.array([-1 / transfer.zero] if transfer.zero else [], complex)
    return rational_text(transfer.gain, zeros, transfer.poles, transfer.dead_time, integrating=transfer.integrating)


def _process(member: Member) -> ProcessMap:
    assert isinstance(member.dynamics.map, ProcessMap)
    return member.dynamics.map


def _assembled(interface: Interface, found: Sequence[OutputModel], stride: int) -> tuple[Member, Uncertainty | None]:
    units, dt = interface.gain_units, interface.dt * stride
    keys = [(output, source) for output, output_model in enumerate(found) for source in output_model.transfers]
    transfers = {key: found[key[0]].transfers[key[1]].scaled(units[key], dt) for key in keys}
    member = realise(
        interface, transfers, np.array([output_model.drift / stride + output_model.level for output_model in found])
    )
    if not keys or any(source not in found[output].draws for output, source in keys):
        return member, None
    rows = [[each.scaled(units[key], dt).as_row() for each in found[key[0]].draws[key[1]]] for key in keys]
    errors = Review.joined(output_model.review for output_model in found).in_units(interface, stride).errors
    return member, Uncertainty(draws=np.array(rows).swapaxes(0, 1).copy(), errors=errors)


def _believed(found: OutputModel, job: OutputJob, *, law_shows: bool) -> OutputModel:
    """An unstable pole must explain most to be believed, and all unless a controller's law shows."""
    doubted = found.review.misses_much if law_shows else found.falls_short
    if doubted and not all(each.stable for each in found.transfers.values()):
        rules = tuple(replace(each, behaviours=each.behaviours[:2]) for each in job.rules)
        return identify_output(replace(job, rules=rules))
    return found


def fit_process(request: Request, colour: str, recorder: Recorder, *, brief: bool = False) -> ProcessFit:
    """On the training rows and, if allowed, the validation rows: the likelihood needs none held out. A `brief` fit
    takes few rows and tries few forms."""
    interface = Interface.of(request.training)
    whole = request.fitted_segments(interface)
    interface, loops = request.covered(interface), find_loops(whole)
    segments, stride = working_rows(whole, WINDOW_ROWS if brief else MOST_ROWS)
    work = BRIEF_WORK if brief else max(EFFORT_SHARE * request.work, LEAST_WORK)
    dt, count = interface.dt * stride, len(interface.outputs)
    stepwise = [moved_by_hand(segments, at) for at in range(len(interface.inputs))]
    jobs = [
        OutputJob(
            segments,
            at,
            rules_for(at, interface, request.knowledge, loops, stepwise, dt),
            dt,
            colour,
            any(loop.output == at for loop in loops),
            work / count,
        )
        for at in range(count)
    ]
    recorder.begin("Process model")
    request.report(Progress(0.0, "Process model", recorder.seconds, recorder.history(), None))
    with Workers(request.workers if count > 1 and count * sum(map(len, segments)) > PARALLEL_VALUES else 1) as workers:

        def identified(wanted: Sequence[OutputJob]) -> list[OutputModel]:
            found: dict[int, OutputModel] = {}
            try:
                for at, result in workers.map(identify_output, wanted):
                    found[at] = identify_output(wanted[at]) if isinstance(result, Lost) else result
                    found[at] = _believed(found[at], wanted[at], law_shows=any(each.sign for each in loops))
                    fraction = len(found) / (count + 1)
                    request.report(Progress(fraction, "Process model", recorder.seconds, recorder.history(), None))
            except Stopped:
                if len(found) < len(wanted):
                    raise
            return [found[at] for at in range(len(wanted))]

        outputs = identified(jobs)
        if balances := list(known_balances(request.knowledge, interface).values()):
            with suppress(Stopped):
                outputs = balanced(outputs, jobs, balances, interface.gain_units, identified)
    stopped = stop_requested()
    with unstoppable():
        member, uncertainty = _assembled(interface, outputs, stride)
    with suppress(Stopped):
        member = Process.with_warmup(member, whole)
    trained = Trained(
        Model(interface, (member,)),
        recorder.history(),
        STOPPED if stopped else "It is the simplest process model that the log supports.",
        stopped,
        recorder.seconds,
        request.refitted,
        tuple(result.disturbance for result in outputs),
        uncertainty,
        loops,
        Review.joined(result.review for result in outputs).in_units(interface, stride).findings,
    )
    complete = sum(map(len, segments)) == sum(map(len, whole)) and all(each.work < work / count for each in outputs)
    return ProcessFit(trained, outputs, segments, stride, complete)


@dataclass(frozen=True)
class Process(SelfFitting):
    kind, label, maps, parts = "process", "Process model", (ProcessMap,), (Pair,)

    def train(self, request: Request, recorder: Recorder) -> Trained:
        return fit_process(request, self.disturbance, recorder).trained

    @classmethod
    def of(cls, interface: Interface, member: Member) -> Self:
        return cls()

    @classmethod
    def title(cls, member: Member) -> str:
        pairs = [
            pair for pair, path in zip(_process(member).pairs, cls.transfers(member).values(), strict=True) if path.gain
        ]
        if len(pairs) != 1:
            return (
                f"Process model, {counted(len(pairs), 'input-output pair')}"
                if pairs
                else "Process model without any effect"
            )
        (pair,), (transfer,) = pairs, cls.transfers(member).values()
        parts = ["integrator"] if pair.integrating else [] if transfer.stable else ["unstable pole"]
        parts += [counted(lags, "lag")] if (lags := pair.lags - (not transfer.stable)) else []
        parts += [
            word
            for word, has in (("oscillation", pair.oscillating), ("zero", pair.zero), ("dead time", transfer.dead_time))
            if has
        ]
        return f"Process model: {', '.join(parts)}"

    @classmethod
    def listing(cls, interface: Interface, member: Member) -> Listing:
        equations = [
            f"{interface.outputs[output].name} / {interface.inputs[source].name} = {transfer_text(transfer)}"
            for (output, source), transfer in cls.transfers(member).items()
            if transfer.gain
        ]
        explanation = "In engineering units, with s in 1/s. An output is the sum of its pairs; any other pair is zero."
        return Listing(cls.title(member), explanation, equations, [parameter_table(member)])

    @classmethod
    def fault(cls, member: Member) -> str:
        process, dynamics = _process(member), member.dynamics
        inside = all(
            0 <= p.output < dynamics.n_outputs and 0 <= p.input < dynamics.n_inputs and 0 <= p.order <= 4
            for p in process.pairs
        )
        return "" if inside and process.pairs and process.dt > 0 else "a process model's pairs do not fit its signals"

    @classmethod
    def transfers(cls, member: Member) -> dict[tuple[int, int], Transfer]:
        return _process(member).transfers(member.weights)

    @classmethod
    def named_parameters(cls, member: Member, uncertainty: Uncertainty | None) -> dict[Parameter, tuple[float, Array]]:
        process, named = _process(member), dict[Parameter, tuple[float, Array]]()
        for at, (pair, transfer) in enumerate(zip(process.pairs, cls.transfers(member).values(), strict=True)):
            rows = np.empty(0) if uncertainty is None or uncertainty.draws is None else uncertainty.draws[:, at]
            parameters = pair.parameters(process.dt)
            drawn = np.array([pair.values(Transfer.of_row(row)) for row in rows]).reshape(-1, len(parameters))
            if len(drawn) and uncertainty and (error := uncertainty.error_of(pair.output, pair.input)):
                drawn[:, 0] = error.applied(drawn[:, 0], error.weights.sum(axis=1))
            named |= (
                dict(zip(parameters, zip(pair.values(transfer), drawn.T, strict=True), strict=True))
                if transfer.gain
                else {}
            )
        return named

    @classmethod
    def with_warmup(cls, member: Member, segments: Sequence[Segment], *, hurried: bool = False) -> Member:
        """The Kalman observer stays if the model cannot run free, or has too many states to try others on."""
        if member.dynamics.states > TRIED_STATES or not all(
            transfer.stable for transfer in cls.transfers(member).values()
        ):
            return member
        with np.errstate(all="ignore"):
            return tune_observer(member, segments, 0)

"""What the process model says about going further: whether the log could support another model, and of what kind."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plantfit.analysis.doubts import against_controllers, contradictions
from plantfit.analysis.equilibrium import typical_state
from plantfit.analysis.physics import Curves, OperatingPoint
from plantfit.common.arrays import Array
from plantfit.common.errors import UserError
from plantfit.data.dataset import Dataset
from plantfit.data.diagnostics.faults import count_moves
from plantfit.data.diagnostics.loop import STEPWISE, Loop, moved_by_hand
from plantfit.data.observations import observations
from plantfit.data.preparation.seldom import seldom_outputs
from plantfit.estimation.disturbance import Disturbance
from plantfit.estimation.findings import MISFITS, Kind
from plantfit.families.family import Request
from plantfit.families.knowledge import known_pairs
from plantfit.families.process.family import Process, ProcessFit
from plantfit.models.model import Model
from plantfit.training.history import Trained

FEWEST_ROWS, FEWEST_MOVES = 30, 4  # for anything more than a process model
LONG_ROWS, MANY_PAIRS = 2000, 30
STEP_TEST_MOVES = 40  # of each input, at most
STEP_TEST_INPUTS = 2  # with more, it is a test for an MPC, which wants a linear model unless most outputs have none
PLAIN = 0.02  # of the response, that a curve would add
MUCH_MISSED, MANY_LEVELS = 0.04, 12  # of the response, and moves: less is left to the intervals
# However fast a log is sampled, it shows a new situation only about once in a time constant.
PARAMETERS_PER_RESPONSE, FEW_PARAMETERS = 2, 40
FOLLOWED = 1.0  # of the response time, for the usual wait between measurements
LONGER_MEMORY = 4  # times the process model's slowest time constant, which changes with the operating point
SHORTEST_MEMORY = 50  # rows: a process model may have left a slow part of the response to the disturbance
UNSETTLED_SHARE = 0.3  # of the record: an output with a longer time constant may integrate


@dataclass(frozen=True, eq=False)
class Premises:
    """What is known of the plant before the search, and what the search may do."""

    work: float
    integrators: Sequence[tuple[int, ...]]  # the sets of integrating outputs to try
    first_lags: tuple[int, ...] = ()  # of each input, by another model
    memory: float = np.inf  # the longest time constant that is expected, in rows
    closed_loop: bool = False
    controlled: tuple[int, ...] = ()  # inputs that answer an output in the same sample, and so must not act in it
    disturbances: tuple[Disturbance, ...] = ()  # by that model
    most_determined: float = np.inf  # parameters that the log can support
    colour: str = "auto"
    most_weights: float = np.inf


def obeys(model: Model, request: Request, loops: Sequence[Loop]) -> bool:
    """Whether it keeps to what is known, all over the training region, and the log's controllers could work on it."""
    known = known_pairs(request.knowledge, model.interface)
    if not known and not any(each.sign for each in loops):
        return True
    try:
        states = [typical := typical_state(model)]
        states += [at for sweep in Curves.of(model, typical).sweeps for group in sweep for at in group] if known else []
    except UserError:
        return False
    return not any(against_controllers(OperatingPoint(model, typical), loops)) and not any(
        any(contradictions(OperatingPoint(model, state), request.knowledge)) for state in states
    )


def _inputs(process: ProcessFit) -> Array:
    return np.vstack([each.inputs for each in process.segments])


def is_step_test(process: ProcessFit) -> bool:
    """A few steps, of an input by hand or of a setpoint. Any other input is a measured disturbance."""
    segments = process.segments

    def stepped(loop: Loop) -> bool:
        setpoints = [each.setpoints[:, loop.output] for each in segments if each.setpoints is not None]
        if not setpoints or np.isnan(setpoints[0]).all():
            return bool(loop.sign or loop.on_off)  # a law shows only between steps
        return bool(np.mean(np.concatenate([np.diff(each) for each in setpoints]) == 0) > STEPWISE)

    loops = list(filter(stepped, process.trained.loops))
    controlled = {loop.input for loop in loops}
    inputs, outputs = (np.vstack([getattr(each, side) for each in segments]) for side in ("inputs", "outputs"))
    moved = [outputs[:, loop.output] for loop in loops]
    moved += [each for at, each in enumerate(inputs.T) if at not in controlled and moved_by_hand(segments, at)]
    return 2 * len(moved) > inputs.shape[1] and max(map(count_moves, moved)) <= STEP_TEST_MOVES


def is_rich(data: Dataset) -> bool:
    """Whether a process model would take a while, and may be only a first step: the inputs move often, or are many."""
    inputs = np.vstack([each.inputs for each in data.segments])
    moves = [count_moves(each) if np.ptp(each) else 0 for each in inputs.T]
    often = np.median(moves) > STEP_TEST_MOVES if len(moves) > STEP_TEST_INPUTS else max(moves) > MANY_LEVELS
    return len(inputs) > LONG_ROWS and bool(often or len(moves) * len(data.outputs) > MANY_PAIRS)


def misses_much(trained: Trained) -> bool:
    return any(each.kind in MISFITS and each.severity != "remark" for each in trained.findings)


def outgrown(process: ProcessFit) -> bool:
    """Whether the plant is plainly of another kind, so that further forms and rows would not mend the process model."""
    return any(
        each.kind in MISFITS and (each.severity != "remark" or (each.kind == Kind.CURVED and each.figures[-1] > PLAIN))
        for each in process.trained.findings
    )


def _measured_too_seldom(process: ProcessFit) -> bool:
    """For lines between the measurements to follow the response. A historian's compression keeps enough."""
    return any(
        np.median(np.diff(observations(process.segments, at).rows))
        > FOLLOWED
        * max((abs(each.time_constant) + each.dead_time for each in process.outputs[at].transfers.values()), default=0)
        for at in seldom_outputs(process.segments)
    )


def _outgrows_a_step_test(process: ProcessFit) -> bool:
    """A process model misses too much of it, or a good part of one that has visited many levels."""
    misfits = [each for each in process.trained.findings if each.kind in MISFITS]
    serious, inputs = [each for each in misfits if each.severity != "remark"], _inputs(process)
    if inputs.shape[1] > STEP_TEST_INPUTS:
        return 2 * len({each.output for each in serious if each.kind == Kind.CURVED}) > len(process.outputs)
    missed = any(each.figures[-1] > MUCH_MISSED for each in misfits if each.kind == Kind.CURVED)
    return bool(serious) or (missed and max(map(count_moves, inputs.T)) > MANY_LEVELS and not process.trained.loops)


def why_no_other(process: ProcessFit, request: Request) -> str:
    """Empty if other models are to be tried."""
    interface, (member,) = process.trained.model.interface, process.trained.model.members
    against = any(each.kind == Kind.CONTRADICTED for each in process.trained.findings)
    if not against and not any(
        found.falls_short or (found.disturbance.dynamic and not is_step_test(process)) for found in process.outputs
    ):
        return "The log shows nothing that a process model does not explain."
    if is_step_test(process) and not (_outgrows_a_step_test(process) or against):
        return "A step test supports a process model, whose intervals allow for what it leaves out."
    if any(found.review.has(Kind.ALIASED) for found in process.outputs):
        return "No model could tell when the response to a periodic input begins."
    if _measured_too_seldom(process):
        return "The output is measured too seldom for any other model."
    if any(loop.on_off or not loop.excited for loop in process.trained.loops) or not all(
        found.stable for found in Process.transfers(member).values()
    ):
        return "Only a process model is safe under this feedback."
    if sum(map(count_moves, _inputs(process).T)) < FEWEST_MOVES or max(map(len, process.segments)) < FEWEST_ROWS:
        return "The log has too few moves to support more than a process model."
    if any(
        each.absent or each.value or each.dead_time is not None or each.total is not None
        for each in known_pairs(request.knowledge, interface).values()
    ):
        return "Only a process model can keep to all that is known."
    return ""


def _integrators(process: ProcessFit) -> list[tuple[int, ...]]:
    """The outputs that integrate for as long as the log lasts; also those too slow to tell; and only those beyond
    doubt. Where the process model may have missed an input, its integrator may stand in for that."""

    def slower_than(share: float) -> set[int]:
        slow = share * max(map(len, process.segments))
        return {
            at
            for at, found in enumerate(process.outputs)
            if any(each.integrating or each.time_constant > slow for each in found.transfers.values())
        }

    possible = slower_than(UNSETTLED_SHARE)
    likely = {at for at in slower_than(1) if not process.outputs[at].review.has(Kind.HIDDEN_EFFECT)}
    sure = {at for at in likely & slower_than(np.inf) if not process.outputs[at].review.has(Kind.MAY_INTEGRATE)}
    return list(dict.fromkeys(tuple(sorted(each)) for each in (likely, possible, sure)))


def _acts_at_once(process: ProcessFit, loop: Loop) -> bool:
    """A controller moves its output against a change of the measurement in the same sample, which a model must not take
    for the plant's doing. A plant's own feedthrough, such as a battery's resistance, goes the way of its gain."""
    transfer = process.outputs[loop.output].transfers.get(loop.input)
    together = sum(
        np.diff(each.inputs[:, loop.input]) @ np.diff(each.outputs[:, loop.output]) for each in process.segments
    )
    return bool(transfer and transfer.gain * together > 0)


def premises_from(process: ProcessFit, work: float) -> Premises:
    transfers = [each for found in process.outputs for each in found.transfers.values()]
    decays = [np.inf if each.integrating else 1 / np.abs(each.poles.real).min(initial=1) for each in transfers]
    memory = max(LONGER_MEMORY * max(decays, default=np.inf), SHORTEST_MEMORY) * process.stride
    loops = process.trained.loops
    controlled = tuple(each.input for each in loops if not _acts_at_once(process, each))
    lags = process.trained.model.members[0].dynamics.first_lags
    quickest = min((max(each.time_constant, 1) for each in transfers), default=1)
    supported = max(PARAMETERS_PER_RESPONSE * sum(map(len, process.segments)) / quickest, FEW_PARAMETERS)
    disturbances = tuple(each.without_outliers for each in process.trained.disturbances)
    return Premises(work, _integrators(process), lags, memory, bool(loops), controlled, disturbances, supported)

"""What speaks against a model apart from its errors: its intervals, the controllers in the log, and what is known."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from plantfit.analysis.equilibrium import typical_state
from plantfit.analysis.physics import NEGLIGIBLE, OperatingPoint
from plantfit.analysis.wording import sentence, sentences
from plantfit.common.errors import UserError
from plantfit.data.diagnostics.loop import Loop
from plantfit.estimation.findings import STRAIGHT, Finding, Kind, Severity
from plantfit.families.knowledge import Known, known_balances, known_pairs
from plantfit.models.model import Interface
from plantfit.training.history import Trained

CLOSE_ENOUGH = 0.02  # to a known gain
SETTLED = 0.1  # of the final change, that may be still to come when a log ends
BLURRED, MASKED = 0.25, 0.75  # how far disturbances may move an output after its only step, over how far the step did


class Doubts(NamedTuple):
    findings: tuple[Finding, ...]
    interface: Interface

    @property
    def objection(self) -> str:
        """The first reason why some output's model is not usable."""
        return next((sentence(each, self.interface) for each in self.findings if each.severity == "objection"), "")

    @property
    def warnings(self) -> tuple[str, ...]:
        return sentences((each for each in self.findings if each.severity == "warning"), self.interface)

    def about(self, output: int, source: int) -> "Doubts":
        """An objection to one pair holds for its whole output, whose other gains were fitted along with it."""
        kept = (
            each for each in self.findings if each.concerns(output, None if each.severity == "objection" else source)
        )
        return self._replace(findings=tuple(kept))


def _effects(point: OperatingPoint) -> dict[tuple[int, int], float]:
    """Each pair's gain as a share of its output's largest, each input moving by its own standard deviation."""
    sizes = np.zeros(point.state.gain.shape)
    for pair, gain in point.gains.items():
        sizes[pair] = abs(gain.value) * point.model.interface.input_scaling.deviation[pair[1]]
    return {pair: float(sizes[pair] / (sizes[pair[0]].max() + 1e-300)) for pair in point.gains}


def contradictions(point: OperatingPoint, knowledge: Sequence[Known]) -> Iterator[Finding]:
    effects, dt = _effects(point), point.model.interface.dt
    for pair, known in known_pairs(knowledge, point.model.interface).items():
        gain, transfer = point.gains[pair].value, (point.transfers or {}).get(pair)
        stable = (transfer or point.state).stable
        behaviour = "integrating" if point.integrates(*pair) else "stable" if stable else "unstable"
        dead_time = transfer.dead_time if transfer else point.dead_times[pair[1]]
        if (
            effects[pair] > NEGLIGIBLE
            if known.absent
            else known.sign * gain < 0
            or abs(gain - (known.value or gain)) > CLOSE_ENOUGH * abs(gain)
            or (gain and known.behaviour not in ("any", behaviour))
            or (gain and known.dead_time is not None and abs(dead_time - known.dead_time) > dt)
        ):
            yield Finding(Kind.AGAINST_KNOWLEDGE, "objection", names=(known.input, known.output, known.describe()))
    for known, balance in known_balances(knowledge, point.model.interface).items():
        gains = np.array([point.gains[output, balance.input].value for output in balance.outputs])
        if abs(gains.sum() - balance.total) > CLOSE_ENOUGH * np.abs(gains).max():
            yield Finding(Kind.AGAINST_KNOWLEDGE, "objection", names=(known.input, known.output, known.describe()))


def against_controllers(point: OperatingPoint, loops: Sequence[Loop]) -> Iterator[Finding]:
    for loop in loops:
        runaways = sum(mode.pole.real > 0 and not mode.pole.imag for mode in point.modes)
        transfer = (point.transfers or {}).get((loop.output, loop.input))
        turned = not transfer.stable if transfer else runaways % 2  # an unstable plant leaves its steady state
        if point.gains[loop.output, loop.input].value * loop.sign * (-1 if turned else 1) < 0:
            yield Finding(Kind.AGAINST_CONTROLLER, "objection", loop.output, (loop.input,))


def _of_loops(point: OperatingPoint, loops: Sequence[Loop]) -> Iterator[Finding]:
    yield from (
        Finding(Kind.NOT_EXCITED, "objection", each.output, (each.input,)) for each in loops if not each.excited
    )
    yield from against_controllers(point, loops)
    if not point.state.stable and not loops:
        yield Finding(Kind.UNHELD)


def _may_integrate(point: OperatingPoint, output: int, source: int) -> bool:
    """Whether the log puts no upper limit on the time constant, as with a level."""
    lag = point.figures[output, source].time_constant
    return bool(lag and lag.high == np.inf and not point.integrates(output, source))


def _test(point: OperatingPoint, output: int, source: int) -> tuple[float, float]:
    """The size of steps that would say more than the log's, and how long to hold them; zero if that is not known."""
    scaling, gain = point.model.interface.input_scaling, point.gains[output, source]
    settles = point.state.stable and not point.integrates(output, source) and gain.has_sign
    settles = settles and not _may_integrate(point, output, source)
    return float(scaling.high[source] - scaling.low[source]), settles * point.settling_time(output, source)


def _shows_a_response(point: OperatingPoint, output: int, source: int) -> bool:
    """A gain has no sign if the output responds and then goes back, or if the log leaves open where it would settle."""
    if not point.plausible or not point.state.stable:
        return False
    samples = np.unique(np.geomspace(1, point.samples, 20).round())
    low, high = np.quantile(point.plausible.steps(output, source, samples), [0.025, 0.975], axis=0)
    return bool((np.abs(low + high) > 2 * (high - low)).any())


def _of_gains(point: OperatingPoint) -> Iterator[Finding]:
    effects = _effects(point)
    for output in range(len(point.model.interface.outputs)):
        acting = {source: gain for (at, source), gain in point.gains.items() if at == output and gain.value}
        if not acting:
            yield Finding(Kind.NO_EFFECT, "objection", output)
        elif (
            point.model.is_linear
            and all(gain.estimated and not gain.has_sign for gain in acting.values())
            and not any(_shows_a_response(point, output, source) for source in acting)
        ):
            strongest = max(acting, key=lambda source: effects[output, source])
            yield Finding(Kind.NO_SIGN, "objection", output, (strongest,), _test(point, output, strongest))
        else:
            for source, gain in acting.items():
                if gain.estimated and not gain.determined and effects[output, source] > NEGLIGIBLE:
                    kind = Kind.MAY_INTEGRATE if _may_integrate(point, output, source) else Kind.LOOSE_GAIN
                    yield Finding(kind, "warning", output, (source,), _test(point, output, source))


def _of_the_only_step(point: OperatingPoint, step: Finding) -> Iterator[Finding]:
    """Before a response has settled, its gain rests on the model's form: a slower lag may yet have been to come."""
    assert step.output is not None
    effects, (seconds, masking) = _effects(point), step.figures
    pair = max((each for each in effects if each[0] == step.output), key=lambda each: effects[each])
    if masking > BLURRED:
        severity: Severity = "objection" if masking > MASKED else "warning"
        yield Finding(Kind.MASKED_STEP, severity, step.output, pair[1:], (masking, *_test(point, *pair)))
    if point.state.stable and not point.integrates(*pair) and point.settling_time(*pair, SETTLED) > seconds:
        yield Finding(Kind.UNSETTLED, "warning", step.output, figures=(seconds, point.settling_time(*pair)))
    elif point.integrates(*pair) and seconds < STRAIGHT * sum(each.value for each in point.figures[pair][1:3] if each):
        yield Finding(Kind.MAY_INTEGRATE, "warning", step.output, pair[1:])


def doubts_about(
    trained: Trained, knowledge: Sequence[Known], known: Callable[[], OperatingPoint] | None = None
) -> Doubts:
    """`known` gives the model at its typical state, if the caller keeps that."""
    if not trained.model.interface.inputs:  # it has no gains to doubt, and need not come to rest
        return Doubts(trained.findings, trained.model.interface)
    try:
        point = known() if known else OperatingPoint(trained.model, typical_state(trained.model), trained.uncertainty)
    except UserError:
        return Doubts((Finding(Kind.NO_STEADY_STATE), *trained.findings), trained.model.interface)
    steps = (each for each in trained.findings if each.kind == Kind.ONLY_STEP)
    found = [*trained.findings, *(finding for step in steps for finding in _of_the_only_step(point, step))]
    found += [*_of_loops(point, trained.loops), *_of_gains(point), *contradictions(point, knowledge)]
    return Doubts(tuple(found), trained.model.interface)

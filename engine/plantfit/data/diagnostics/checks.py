"""Before any fit: can this data answer the question? Each finding names its cause and its remedy."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from plantfit.common.arrays import Array, Indices
from plantfit.common.stopping import checkpoint
from plantfit.data.dataset import Dataset
from plantfit.data.diagnostics import evidence, faults
from plantfit.data.diagnostics.loop import Loop, find_loop
from plantfit.data.observations import observations
from plantfit.data.preparation.seldom import seldom_outputs
from plantfit.data.stretches import runs
from plantfit.data.times import duration_text, rough_duration

FEWEST_ROWS = 60
FEWEST_RESULTS = 20  # of an output that is measured seldom
SHORT_SEGMENT = 30
OVERSAMPLED = 300  # samples in a time constant


class Concern(StrEnum):
    STILL = "still"
    FEW_MOVES = "few moves"
    OUTAGE = "outage"
    SELDOM = "seldom"
    TWO_LEVELS = "two levels"
    SATURATION = "saturation"
    TOGETHER = "together"
    FEEDBACK = "feedback"
    SLOW = "slow"
    FAST = "fast"
    SPIKES = "spikes"
    FROZEN = "frozen"
    SHORT = "short"
    PIECES = "pieces"


@dataclass(frozen=True)
class Finding:
    kind: Concern
    title: str
    advice: str
    serious: bool = False  # no model from this data can be relied on; otherwise it limits what a model can say
    needs_test: bool = False  # only a better experiment mends it
    sample_time: float = 0.0  # one that would mend it
    signal: str = ""  # the one to clean

    def __str__(self) -> str:
        return f"{self.title}. {self.advice}"


def _constant(values: Array) -> bool:
    return bool(np.ptp(values) <= 1e-12 * np.abs(values).max())


def _levels(values: Array) -> tuple[float, float] | None:
    """The two levels, if there are only two. Noise on them and samples on the way between are allowed for."""
    high = values > (values.min() + values.max()) / 2
    low_level, high_level = float(np.median(values[~high])), float(np.median(values[high]))
    near = np.abs(values - np.where(high, high_level, low_level)) < 0.06 * (high_level - low_level)
    return (low_level, high_level) if min(near[high].mean(), near[~high].mean()) > 0.95 else None


def _excitation(name: str, values: Array) -> Iterator[Finding]:
    noise_only = np.diff(values).std() > 1.2 * values.std() and values.std() < 0.005 * abs(values.mean())
    if noise_only and not _levels(values):
        advice = f"It only flickers around {values.mean():.4g}. Leave it out, or run a test in which it moves."
        yield Finding(Concern.STILL, f"{name} barely moves", advice, serious=True, needs_test=True)
    elif (moves := faults.count_moves(values)) < faults.FEWEST_MOVES:
        advice = (
            "That can give a simple model at this operating point, but leaves nothing to check it on. More steps would."
        )
        title = f"{name} moves only {'once' if moves == 1 else 'twice'}"
        yield Finding(Concern.FEW_MOVES, title, advice, needs_test=True)
    elif levels := _levels(values):
        advice = (
            f"The data cannot show how the plant behaves between {levels[0]:.4g} and {levels[1]:.4g}. "
            "That is fine for an on/off input; otherwise run a test with more levels."
        )
        yield Finding(Concern.TWO_LEVELS, f"{name} has only two levels", advice)


def _saturation(name: str, values: Array) -> Iterator[Finding]:
    for side, limit in (("lower", values.min()), ("upper", values.max())):
        stays = runs(values == limit)
        stays = stays[(np.diff(stays)[:, 0] >= 3) & (stays[:, 0] > 0)]  # a log may well begin at rest
        rows, distance = int(np.diff(stays).sum()), np.abs(values - limit)
        # A limit piles samples up on one value; a signal that merely settles there also lingers next to it.
        arrival, distance = distance[stays[:, 0] - 1], distance[distance > 0]
        beside = np.count_nonzero(distance <= max(0.02 * np.ptp(values), distance.min()))
        if rows > 0.02 * len(values) and rows > 2 * beside and np.median(arrival) > 5e-4 * np.ptp(values):
            advice = (
                f"It sits at {limit:.4g} in {rows / len(values):.0%} of the rows. If that is the sensor's range "
                "rather than the plant's limit, exclude those rows with a rule."
            )
            yield Finding(Concern.SATURATION, f"{name} saturates at its {side} limit", advice)


def _together(names: list[str], inputs: Array) -> Iterator[Finding]:
    named: set[int] = set()
    scaled = (inputs - inputs.mean(axis=0)) / inputs.std(axis=0)
    for at in range(len(names) if 1 < len(names) < len(inputs) / 5 else 0):
        others = np.delete(np.arange(len(names)), at)
        weights, rest = evidence.regress(scaled[:, others], scaled[:, at])
        if at not in named and rest.var() < 0.05:
            partners = others[np.abs(weights) > 0.2 * np.abs(weights).max()]
            named.update(partners)
            title = f"{names[at]} moves together with {' and '.join(names[other] for other in partners)}"
            advice = "Leave one out, or run a test that moves them independently: their effects cannot be told apart."
            yield Finding(Concern.TOGETHER, title, advice, serious=True, needs_test=True)


def _feedback_advice(loop: Loop) -> str:
    if loop.on_off:
        return (
            "An on/off controller is in the loop. Its cycle shows the plant well enough for tuning, but not its gain. "
            "For that, hold the input in manual until the output settles."
        )
    if loop.excited and not loop.sign:
        return (
            "A controller seems to be in the loop, or the roles are swapped. A model can then be trusted only if the "
            "setpoint moved, or the input was moved by hand. If the log has the setpoint, give it that role."
        )
    if loop.excited:
        return (
            "A controller is in the loop. Its setpoint moved, or the input was moved by hand, so a process model can "
            "tell the plant from the controller. Automatic tries that model first."
        )
    return (
        "Log a few setpoint changes, or steps in manual. A controller is in the loop and its setpoint never moves, so "
        "the log shows the controller and not the plant."
    )


def _feedback(data: Dataset, source: int, outputs: list[int]) -> Iterator[Finding]:
    if (loop := find_loop(data.segments, source)) and loop.output in outputs:
        title = f"{data.inputs[source].name} reacts to {data.outputs[loop.output].name}"
        yield Finding(
            Concern.FEEDBACK, title, _feedback_advice(loop), serious=not loop.excited, needs_test=not loop.excited
        )


def _sampling(data: Dataset, outputs: list[int]) -> Iterator[Finding]:
    paces = evidence.paces(data)
    for at in outputs:
        if paces[at].samples < 0.4 and paces[at].explained > 0.9:
            advice = (
                f"It follows the inputs within one sample of {duration_text(data.dt, 4)}, so the data shows its "
                "gain but not its dynamics. If those matter, use a shorter sample time or log faster."
            )
            yield Finding(Concern.SLOW, f"Sampling is too slow for {data.outputs[at].name}", advice)
    fastest = min(paces[at].samples for at in outputs)
    if OVERSAMPLED < fastest < np.inf and all(paces[at].explained > 0.8 for at in outputs):
        better = float(f"{fastest / 30:.1g}") * data.dt
        advice = (
            f"The plant takes about {rough_duration(float(f'{fastest * data.dt:.2g}'))} to respond, which is "
            f"hundreds of samples. A sample time of {duration_text(better, 4)} fits faster and is less troubled by "
            "noise."
        )
        yield Finding(Concern.FAST, "Sampling is much faster than the plant", advice, sample_time=better)


def _sensor_faults(name: str, values: Array, borders: Indices, *, may_rest: bool = False) -> Iterator[Finding]:
    spikes = faults.outliers(values)
    spikes[np.clip(np.add.outer(borders, range(-2, 2)), 0, len(values) - 1)] = False  # neighbours from elsewhere
    if count := len(runs(spikes)):
        advice = f"Remove them ({count:,} found) unless they are real: they bias the fit."
        yield Finding(Concern.SPIKES, f"{name} has spikes", advice, signal=name)
    if not may_rest and (count := int(faults.frozen(values).sum())):
        advice = f"It repeats one value in {count:,} rows. Exclude them unless the plant really stood still."
        yield Finding(Concern.FROZEN, f"{name} freezes", advice, signal=name)


def _seldom(data: Dataset, output: int) -> Finding:
    name, count = data.outputs[output].name, len(observations(data.segments, output))
    title = f"{name} is measured in only {count:,} of {data.samples:,} rows"
    if count < FEWEST_RESULTS:
        advice = f"A model needs at least {FEWEST_RESULTS} measurements, and several for each input. Use a longer log."
        return Finding(Concern.SELDOM, title, advice, serious=True)
    advice = "Use a process model or equations, which fit those rows alone. Others fit the lines between them."
    return Finding(Concern.SELDOM, title, advice)


def _findings(data: Dataset) -> Iterator[Finding]:
    if data.samples < FEWEST_ROWS and data.inputs:  # without any, the model is equations, which need fewer
        advice = f"A dynamic model needs at least {FEWEST_ROWS}, and usually hundreds. Use a longer log."
        yield Finding(Concern.SHORT, f"Too few rows: {data.samples}", advice, serious=True, needs_test=True)
        return
    if sum(len(segment) for segment in data.segments if len(segment) < SHORT_SEGMENT) > data.samples / 2:
        advice = "Fill longer gaps, or exclude less. Most pieces are too short to show the dynamics."
        yield Finding(Concern.PIECES, f"The data falls into {len(data.segments):,} pieces", advice, serious=True)
        return
    for name, start, stop, experiment in data.outages:
        advice = "The inputs moved meanwhile, so this is taken as a gap in the log."
        text = data.calendar(experiment).text
        yield Finding(Concern.OUTAGE, f"{name} has no point from {text(start)} to {text(stop)}", advice)
    seldom = seldom_outputs(data.segments)
    yield from (_seldom(data, at) for at in seldom if data.inputs)
    inputs, outputs = data.stacked()
    borders = np.cumsum([len(segment) for segment in data.segments])[:-1]
    for signal, values in zip(data.inputs + data.outputs, [*inputs.T, *outputs.T], strict=True):
        if _constant(values):
            advice = f"It stays at {values[0]:.6g}. "
            advice += "If it had another value just before the log, give that value. " if signal in data.inputs else ""
            advice += "Otherwise leave it out" if signal in data.inputs else "Leave it out"
            advice += ", or run a test in which it moves."
            yield Finding(Concern.STILL, f"{signal.name} never moves", advice, serious=True, needs_test=True)
    moving, answering = ([at for at, v in enumerate(both.T) if not _constant(v)] for both in (inputs, outputs))
    answering = [at for at in answering if at not in seldom]  # the lines between their points would mislead the rest
    for at in moving:
        checkpoint()
        name, values = data.inputs[at].name, np.ascontiguousarray(inputs[:, at])
        yield from _excitation(name, values)
        between = values[(values > values.min()) & (values < values.max())]
        if np.count_nonzero(np.diff(between)) > max(0.7 * len(between), 0.2 * len(values)):  # steps may rest anywhere
            yield from _saturation(name, values)
        # An input may step in its first rows, as it does from the value that it had before the log.
        yield from _sensor_faults(name, values, np.append(0, borders), may_rest=True)
        if answering:
            yield from _feedback(data, at, answering)
    yield from _together([data.inputs[at].name for at in moving], inputs[:, moving])
    for at in answering if data.inputs else ():  # a batch comes to rest, and may be sampled too seldom to show spikes
        checkpoint()
        yield from _saturation(data.outputs[at].name, outputs[:, at])
        yield from _sensor_faults(data.outputs[at].name, outputs[:, at], borders)
    if moving and answering:
        yield from _sampling(data, answering)


def check_data(data: Dataset) -> list[Finding]:
    """The serious ones first. Good data has none. `str(finding)` gives it in sentences."""
    return sorted(_findings(data), key=lambda finding: not finding.serious)

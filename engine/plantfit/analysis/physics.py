"""What a model says about the plant: at one operating point, and along its steady-state curves."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plantfit.analysis.equilibrium import SteadyState, integrating_outputs, sweep, typical_state, values_text
from plantfit.analysis.intervals import DETERMINED, Interval
from plantfit.analysis.linear import Linearization
from plantfit.analysis.modes import Mode, find_modes, response_samples, time_constants
from plantfit.analysis.plausible import Plausible, plausible_plants
from plantfit.analysis.scores import Response
from plantfit.analysis.tuning import FirstOrder, first_order, integrator
from plantfit.analysis.what_if import Move, from_steady_state
from plantfit.common.arrays import Array
from plantfit.common.errors import UserError
from plantfit.common.phrases import listed
from plantfit.data.dataset import Dataset, Segment, gain_unit, require_an_input
from plantfit.estimation.uncertainty import Uncertainty
from plantfit.families.registry import transfers_of
from plantfit.models.model import Interface, Model
from plantfit.models.region import outside
from plantfit.models.transfer import Transfer

NEGLIGIBLE = 0.02  # of an output's strongest response, each input moving by its own standard deviation
SIGN_CHANGE = 0.05  # of an output's largest gain, on the same footing: smaller gains have no sign worth a warning
ALL_BUT_INTEGRATING = 20_000  # samples in a time constant
CURVE_POINTS, BAND_POINTS, LISTED_PAIRS = 41, 80, 12
MEASURED_POINTS = 1500  # drawn behind a single steady-state curve; a grid of them shares twice as many
GRADES = {"A": 0.15, "B": 0.3, "C": DETERMINED}  # and D for a gain that is not determined
DEFAULT_STEP = 10.0  # per cent of an input's training range


class PairFigures(NamedTuple):
    """How one input acts on one output. An integrator's gain is per second."""

    gain: Interval
    time_constant: Interval | None  # from the end of the dead time to 63 % of the change
    dead_time: Interval | None
    remark: str


@dataclass(frozen=True, eq=False)
class OperatingPoint:
    """Each property is computed when first read; `complete` reads the slow ones, for a worker."""

    model: Model
    state: SteadyState
    uncertainty: Uncertainty | None = None

    def complete(self) -> "OperatingPoint":
        _ = self.figures, self.step_bands, self.bode
        return self

    @cached_property
    def transfers(self) -> dict[tuple[int, int], Transfer] | None:
        return transfers_of(self.model)

    @cached_property
    def plausible(self) -> Plausible | None:
        return plausible_plants(self.linear, self.uncertainty)

    @cached_property
    def gains(self) -> dict[tuple[int, int], Interval]:
        """By output and input, as are `figures` and `step_bands`."""
        found, endless = (
            {},
            self.transfers is None
            and np.sum(np.abs(self.linear.poles - 1) < 1e-9)
            > sum(len(each.dynamics.integrators) for each in self.model.members),
        )
        for output, source in np.ndindex(self.state.gain.shape):
            gain = float(self.state.gain[output, source])
            if self.transfers is not None:
                gain = self.transfers.get((output, source), Transfer(0.0)).gain
            found[output, source] = Interval.of_draws(
                float(gain), self.plausible.gains(output, source) if self.plausible else np.empty(0)
            )
        # With a hidden integrator, such as a battery's charge, there is no final change to speak of.
        return (
            {pair: Interval(interval.value, -np.inf, np.inf) for pair, interval in found.items()} if endless else found
        )

    def integrates(self, output: int, source: int) -> bool:
        transfer = (self.transfers or {}).get((output, source))
        return transfer.integrating if transfer else bool(self.linear.integrating[output])

    def settling_time(self, output: int, source: int, share: float = 0.02) -> float:
        """Seconds from a step until no more than this share of a stable response is still to come."""
        gain, dt = self.gains[output, source].value, self.model.interface.dt
        time = np.arange(self.samples) * dt
        step = self.linear_step[:, output, source]
        return float(time[np.abs(step - gain) > share * max(abs(gain), np.abs(step).max() / 2)].max(initial=0))

    def bandwidth(self, output: int, source: int) -> float:
        """The frequency in rad/s up to which the log shows this pair, and the model follows it."""
        error = self.uncertainty and self.uncertainty.error_of(output, source)
        return error.bandwidth if error else np.inf

    def grade(self, output: int, source: int) -> str:
        """By half the width of the gain's interval, as a share of the gain."""
        gain = self.gains[output, source]
        if not (gain.estimated and gain.value):
            return "–"
        return next(
            (grade for grade, most in GRADES.items() if gain.high - gain.low <= 2 * most * abs(gain.value)), "D"
        )

    def uses(self, *, simulates: bool = True) -> str:
        """What the model is good for."""
        interface, acting = self.model.interface, [pair for pair, gain in self.gains.items() if gain.value]
        if len(self.gains) > 1:
            grades = Counter(self.grade(*pair) for pair in acting)
            widths = {grade: f"known to ±{100 * most:.0f} %" for grade, most in GRADES.items()} | {
                "D": "not determined"
            }
            if not (counts := [(grades[grade], width) for grade, width in widths.items() if grades[grade]]):
                return ""
            (count, width), *rest = counts
            first = f"{count} {'process gain is' if count == 1 else 'process gains are'} {width}"
            gains = listed([first, *(f"{count} {width}" for count, width in rest)])
            return f"{gains}." + " It is good for simulation within the logged ranges." * simulates
        gain, scaling, (signal,) = self.gains[0, 0], interface.input_scaling, interface.inputs
        doubt = (gain.high - gain.low) / 2 / (abs(gain.value) or np.nan)
        good_for = [f"its gain (±{max(100 * doubt, 0.1):.2g} %)"] if gain.determined else []
        if np.isfinite(bandwidth := self.bandwidth(0, 0)):
            good_for.append(f"tuning up to {float(f'{bandwidth / (2 * np.pi):.2g}'):g} Hz")
        if simulates:
            logged = f"from {scaling.low[0]:.4g} to {scaling.high[0]:.4g} {signal.unit}"
            good_for.append(f"simulation with {signal.bare} {logged}")
        return f"It is good for {', for '.join(good_for).strip()}." if good_for else ""

    def _figures(self, output: int, source: int) -> PairFigures:
        gain = self.gains[output, source]
        if self.transfers is None:
            summary = self.tuning[output][source]
            lag, dead, remark = summary.time_constant, summary.dead_time, summary.remark
        elif not gain.value:
            return PairFigures(gain, None, None, "no effect shown" if gain.high > gain.low else "no effect")
        else:
            transfer = self.transfers[output, source]
            lag, dead, remark = transfer.time_constant or None, transfer.dead_time, transfer.shape
        if dead is None:
            return PairFigures(gain, None, None, remark)
        drawn = self.plausible.times(output, source, self.samples) if self.plausible else np.empty((0, 2))
        small = max(2 * self.model.interface.dt, 0.3 * min(abs(lag or 0), 10 * dead + 10 * self.model.interface.dt))
        time_constant = (
            None if lag is None else Interval.of_draws(lag, drawn[:, 0], max(self.model.interface.dt, dead / 2))
        )
        return PairFigures(gain, time_constant, Interval.of_draws(dead, drawn[:, 1], small), remark)

    @cached_property
    def figures(self) -> dict[tuple[int, int], PairFigures]:
        return {pair: self._figures(*pair) for pair in self.gains}

    @cached_property
    def step_bands(self) -> dict[tuple[int, int], tuple[Array, Array, Array]]:
        """Seconds after a unit step, and how far below and above the model's response the plant's may lie."""
        if not self.plausible:
            return {}
        samples, bands = np.unique(np.linspace(0, self.samples - 1, BAND_POINTS).round()), {}
        for output, source in self.gains:
            drawn = (
                self.plausible.steps(output, source, samples) - self.linear_step[samples.astype(int), output, source]
            )
            below, above = np.quantile(drawn, [0.025, 0.975], axis=0)
            bands[output, source] = samples * self.model.interface.dt, np.minimum(below, 0), np.maximum(above, 0)
        return bands

    @cached_property
    def linear(self) -> Linearization:
        return Linearization(self.model, self.state)

    @cached_property
    def modes(self) -> tuple[Mode, ...]:
        return find_modes(self.linear)

    @property
    def time_constants(self) -> list[float]:
        return time_constants(self.modes)

    @property
    def dead_times(self) -> Array:
        """For each input, until it first acts on any output."""
        if self.transfers is None:
            return self.linear.dead_samples.astype(float) * self.model.interface.dt
        acting = [(source, transfer.dead_time) for (_, source), transfer in self.transfers.items() if transfer.gain]
        return np.array(
            [
                min((dead for source, dead in acting if source == at), default=0.0)
                for at in range(len(self.state.inputs))
            ]
        )

    @cached_property
    def samples(self) -> int:
        """How long a step response must be to show the whole of it."""
        return response_samples(self.linear, [mode.pole * self.model.interface.dt for mode in self.modes])

    @cached_property
    def linear_step(self) -> Array:
        return self.linear.step(self.samples)

    @cached_property
    def bode(self) -> tuple[Array, Array, Array]:
        """Frequencies in rad/s up to the Nyquist frequency, magnitude and phase."""
        highest = np.pi / self.model.interface.dt
        lowest = min(highest / 100, 0.3 / (self.samples * self.model.interface.dt))
        peaks = [abs(mode.pole) for mode in self.modes if mode.period and abs(mode.pole) < highest]
        frequencies = np.union1d(np.geomspace(lowest, 0.999 * highest, 300), peaks)
        return frequencies, *self.linear.bode(frequencies)

    @cached_property
    def tuning(self) -> list[list[FirstOrder]]:
        """By output, then input."""
        reach = np.abs(self.linear_step).max(axis=0) * self.model.interface.input_scaling.deviation

        def summary(output: int, index: int) -> FirstOrder:
            gain, transfer = float(self.state.gain[output, index]), (self.transfers or {}).get((output, index))
            if transfer and transfer.gain and transfer.stable and len(transfer.denominator) == 2:
                return FirstOrder(transfer.gain, transfer.time_constant or None, transfer.dead_time, transfer.shape)
            if not self.state.stable:
                return FirstOrder(gain, remark="unstable")
            if reach[output, index] <= NEGLIGIBLE * reach[output].max():
                return FirstOrder(gain, remark="next to no effect")
            step = self.linear_step[:, output, index]
            if self.linear.integrating[output]:
                return integrator(step, gain, self.model.interface.dt) if gain else FirstOrder(gain, remark="no drift")
            if abs(gain) <= NEGLIGIBLE * np.abs(step).max():
                return FirstOrder(gain, remark="only a passing effect")
            return first_order(step, gain, self.model.interface.dt)

        return [[summary(output, index) for index in range(reach.shape[1])] for output in range(len(reach))]

    def step_sizes(self, percent: float) -> Array:
        scaling = self.model.interface.input_scaling
        return percent / 100 * (scaling.high - scaling.low)

    def step_responses(self, sizes: Array) -> list[Response]:
        """The whole model's, for each input in turn, with the step at time zero."""
        lead = max(self.samples // 20, 1)
        time: Array = np.arange(-lead, self.samples, dtype=float) * self.model.interface.dt
        planned = [self.state.inputs + np.outer(time >= 0, change) for change in np.diag(sizes)]
        if not self.model.is_linear:
            return [from_steady_state(self.model, self.state, time, inputs) for inputs in planned]
        rest = self.state.outputs + np.outer(time - time[0] + self.model.interface.dt, self.state.drift)
        moved = np.pad(self.linear_step * sizes, ((lead, 0), (0, 0), (0, 0)))
        return [
            Response(Segment(time, inputs, np.nan * rest), rest + moved[:, :, at], 0)
            for at, inputs in enumerate(planned)
        ]

    def warnings(self, *, under_control: bool = False) -> list[str]:
        interface, state, found = self.model.interface, self.state, []
        beyond = np.r_[outside(state.inputs, interface.input_scaling), outside(state.outputs, interface.output_scaling)]
        if beyond.any():
            names = ", ".join(
                s.name for s, out in zip(interface.inputs + interface.outputs, beyond, strict=True) if out
            )
            found.append(f"This operating point is outside the training region ({names}): the model extrapolates.")
        if not state.stable and not under_control:
            found.append("This steady state is unstable: without feedback the model runs away from it.")
        if self.modes and abs(self.modes[0].time_constant) > ALL_BUT_INTEGRATING * interface.dt:
            found.append(
                "The model is nearly integrating, so its gain and slowest time constant mean little. "
                "If the plant integrates, fit a state-space model with integrating outputs."
            )
        if state.rivals:
            others = "; ".join(
                values_text(interface.outputs, rival.outputs) + (" (unstable)" if not rival.stable else "")
                for rival in state.rivals[:3]
            )
            found.append(f"The steady state is not unique: the same inputs also give {others}.")
        return found

    def describe(self) -> str:
        interface = self.model.interface
        return values_text(interface.inputs + interface.outputs, np.r_[self.state.inputs, self.state.outputs])

    def tuning_rows(self) -> list[tuple[str, ...]]:
        """Under `TUNING_HEADINGS`. Pairs without any effect are left out of a large table."""
        interface, rows = self.model.interface, list[tuple[str, ...]]()
        for (output, source), figures in self.figures.items():
            seen, moved = interface.outputs[output], interface.inputs[source]
            times = (each.as_time() if each else "–" for each in (figures.time_constant, figures.dead_time))
            if figures.gain.value or len(self.figures) <= LISTED_PAIRS:
                rows.append(
                    (
                        seen.bare,
                        moved.bare,
                        figures.gain.text(gain_unit(seen, moved, self.integrates(output, source))),
                        *times,
                        figures.remark,
                        self.grade(output, source),
                    )
                )
        return rows

    def mode_rows(self) -> list[tuple[str, ...]]:
        """Under `MODE_HEADINGS`, slowest first. None if the log leaves a time constant open."""
        lags = [figures.time_constant for figures in self.figures.values() if figures.time_constant]
        if not any(mode.period for mode in self.modes) and any(each.estimated and not each.determined for each in lags):
            return []
        rows: list[tuple[str, ...]] = [("Integrator", "–", "–", "–", "–")] if self.linear.integrating.any() else []
        for mode in sorted(self.modes, key=lambda mode: abs(mode.pole)):
            kind = "Oscillation" if mode.period else "Two lags" if mode.pole.imag else "Lag"
            frequency, damping = f"{abs(mode.pole) / (2 * np.pi):.3g} Hz", f"{mode.damping:.2g}" if mode.period else "–"
            growing = ", growing" if mode.time_constant < 0 else ""
            rows.append((kind + growing, frequency, damping, seconds(mode.period), seconds(abs(mode.time_constant))))
        return rows

    @property
    def interval_note(self) -> str:
        if self.plausible:
            return (
                "In brackets: 95 % intervals. They allow for what this kind of model leaves out, over the logged range."
            )
        return "This run has no intervals: it was stopped, imported or saved without them, or it cannot run free."

    def facts(self, between: str = "; ") -> list[tuple[str, str]]:
        """What the table of pairs does not show, each with its name."""
        interface = self.model.interface
        drift = [
            f"{output.name} drifts by {rate:.4g} {output.unit}".strip() + " per second"
            for output, rate, integrating in zip(
                interface.outputs, self.state.drift, self.linear.integrating, strict=True
            )
            if integrating
        ]
        return [("Integrating", between.join(drift))] if drift else []


TUNING_HEADINGS = ("Output", "Input", "Gain", "Time constant", "Dead time", "Shape", "Grade")
MODE_HEADINGS = ("Mode", "Natural frequency", "Damping", "Period", "Time constant")


def seconds(value: float | None) -> str:
    return "–" if value is None else f"{float(f'{value:.3g}'):g} s"


@dataclass(frozen=True, eq=False)
class Curves:
    """For each input, the steady states at each of its values, the other inputs being held at `around`."""

    model: Model
    around: SteadyState
    sweeps: list[list[list[SteadyState]]]

    @staticmethod
    def of(model: Model, around: SteadyState) -> "Curves":
        count = CURVE_POINTS if not model.is_linear or len(around.inputs) < 3 else 2
        return Curves(model, around, [sweep(model, around, at, count) for at in range(len(around.inputs))])

    def warnings(self) -> list[str]:
        interface, found = self.model.interface, self._sign_changes()
        for index, groups in enumerate(self.sweeps):
            values = np.linspace(interface.input_scaling.low[index], interface.input_scaling.high[index], len(groups))
            for text, affected in (
                ("has more than one steady state", [len(group) > 1 for group in groups]),
                (
                    "has no stable steady state near the training data",
                    [not any(state.stable for state in group) for group in groups],
                ),
            ):
                if any(affected) and (self.around.stable or not self.model.is_linear):  # or it has been said
                    found.append(f"The model {text} {_where(interface, index, values[affected])}.")
        return found

    def _sign_changes(self) -> list[str]:
        interface, integrating = self.model.interface, integrating_outputs(self.model)
        # Between two stable branches the unstable one always slopes the other way; that is reported as such.
        states = [
            (index, state)
            for index, groups in enumerate(self.sweeps)
            for group in groups
            for state in group
            if (state.stable or len(group) == 1)
            and not outside(state.outputs, interface.output_scaling)[~integrating].any()
        ]
        if not states:
            return []
        gains = np.array([state.gain for _, state in states]) * interface.input_scaling.deviation
        floor = SIGN_CHANGE * np.quantile(np.abs(gains), 0.9, axis=0).max(axis=1, keepdims=True)
        found = []
        for output, source in np.argwhere((gains.max(axis=0) > floor) & (gains.min(axis=0) < -floor)):
            pair = gains[:, output, source]
            sign = -1 if np.median(pair) > 0 else 1  # the rarer one
            index, state = states[(sign * pair).argmax()]
            where = _where(interface, index, state.inputs[index : index + 1])
            found.append(
                f"The gain from {interface.inputs[source].name} to {interface.outputs[output].name} changes sign: "
                f"it is {'negative' if sign < 0 else 'positive'} {where}. "
                "A controller tuned for one sign is unstable with the other."
            )
        return found


def measured_points(data: Dataset) -> tuple[Array, Array]:
    """Inputs and outputs of rows spread evenly over the data."""
    inputs, outputs = data.stacked()
    count = MEASURED_POINTS * 2 // max(inputs.shape[1] * outputs.shape[1], 2)
    rows = np.unique(np.linspace(0, len(inputs) - 1, count).astype(int))
    return inputs[rows], outputs[rows]


def first_scenario(model: Model) -> tuple[Array, Move, float]:
    """Something to see before anything is typed: starting inputs, a step, and a duration that shows it settle."""
    require_an_input(model.interface.inputs, "A step or a ramp")
    scaling, dt = model.interface.input_scaling, model.interface.dt
    try:
        point = OperatingPoint(model, typical_state(model))
        inputs, samples = point.state.inputs, max(point.samples, 20)
    except UserError:
        inputs, samples = scaling.mean, 100 + model.history
    duration, span = float(f"{2 * samples * dt:.1g}"), scaling.high[0] - scaling.low[0]
    target = round(float(inputs[0] + span * DEFAULT_STEP / 100), 2 - int(np.floor(np.log10(span))))
    return inputs, Move(0, duration / 5, target), duration


def _where(interface: Interface, index: int, values: Array) -> str:
    source = interface.inputs[index]
    span = f"at {source.bare} = {values[0]:.5g}"
    if len(values) > 1:
        span = f"for {source.bare} between {values.min():.5g} and {values.max():.5g}"
    return f"{span} {source.unit}".strip()

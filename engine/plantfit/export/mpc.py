"""What a linear MPC is built from: unit-step coefficients, a table of the pairs, and a minimal linear model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice, product

import numpy as np

from plantfit.analysis.physics import BAND_POINTS, TUNING_HEADINGS, OperatingPoint
from plantfit.common.arrays import Array
from plantfit.common.errors import UserError
from plantfit.common.phrases import counted, listed
from plantfit.export.job import Files
from plantfit.export.linear_model import linear_script, minimal
from plantfit.export.options import MOST_COEFFICIENTS, ExportOptions
from plantfit.export.tables import csv_bytes
from plantfit.export.text import markdown

USUAL_COEFFICIENTS = 120
MOST_SAMPLES = 200_000  # of the model, that the coefficients may span
SETTLED = 0.02  # of the gain
ROUNDING = 1e-9  # of a step response
SHOWN_SQUARES, TRIED_SQUARES = 3, 500


@dataclass(frozen=True, eq=False)
class Square:
    """The gains between as many inputs as outputs, each signal in its own standard deviations."""

    outputs: tuple[int, ...]
    inputs: tuple[int, ...]
    gains: Array
    doubts: Array  # the longer side of each gain's interval

    @cached_property
    def condition(self) -> float:
        with np.errstate(all="ignore"):
            return float(np.nan_to_num(np.linalg.cond(self.gains), nan=np.inf, posinf=np.inf))

    @property
    def singular(self) -> bool:
        return self.condition > 1e12

    @property
    def relative_gains(self) -> Array:
        return np.asarray(self.gains * np.linalg.inv(self.gains).T)

    @property
    def may_be_singular(self) -> bool:
        """No matrix within the intervals is singular if the spectral radius of |G⁻¹| Δ is below one."""
        if self.singular or not np.isfinite(self.doubts).all():
            return True
        return bool(np.abs(np.linalg.eigvals(np.abs(np.linalg.inv(self.gains)) @ self.doubts)).max() >= 1)


def squares(point: OperatingPoint, disturbances: Sequence[int] = ()) -> list[Square]:
    """The best conditioned first. Each choice among the inputs that can be moved is given."""
    shape, intervals = point.state.gain.shape, point.gains.values()
    gains = np.reshape([each.value for each in intervals], shape) / point.model.interface.gain_units
    sides = [max(each.high - each.value, each.value - each.low) if each.estimated else 0.0 for each in intervals]
    signals = range(shape[0]), [at for at in range(shape[1]) if at not in disturbances]
    doubts, size = np.reshape(sides, shape) / point.model.interface.gain_units, min(map(len, signals))
    choices = islice(product(*(combinations(each, size) for each in signals)), TRIED_SQUARES if size > 1 else 0)
    found = [
        Square(rows, columns, gains[np.ix_(rows, columns)], doubts[np.ix_(rows, columns)]) for rows, columns in choices
    ]
    return sorted(found, key=lambda each: each.condition)


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [map(markdown, headings), ["---"] * len(headings), *(map(markdown, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


@dataclass(frozen=True, eq=False)
class MpcModel:
    point: OperatingPoint
    options: ExportOptions
    doubts: tuple[str, ...] = ()  # what the run's verdict says against it
    disturbances: tuple[int, ...] = ()  # the inputs that are measured, and cannot be moved

    @cached_property
    def time(self) -> Array:
        """Of each coefficient. The first is one sample after the step."""
        dt, count = self.point.model.interface.dt, self.options.coefficients
        settling = self.point.samples * dt
        step = self.options.sample_time or dt * np.ceil(self.point.samples / (count or USUAL_COEFFICIENTS))
        count = count or int(min(np.ceil(settling / step), MOST_COEFFICIENTS))
        if step * count > MOST_SAMPLES * dt:
            raise UserError(f"The coefficients would span {step * count:.3g} s; the model settles in {settling:.3g} s.")
        return np.asarray(step * np.arange(1, count + 1), float)

    @cached_property
    def steps(self) -> dict[tuple[int, int], tuple[Array, Array, Array]]:
        """By output and input: the coefficients, and the ends of their 95 % intervals or NaN."""
        point, rows, found = self.point, self.time / self.point.model.interface.dt, {}
        with np.errstate(all="ignore"):
            sampled = point.linear.step(int(rows[-1]) + 2)
            knots = np.unique(np.linspace(0, len(sampled) - 1, BAND_POINTS).round())
            for pair in point.gains:
                linear, exact = sampled[:, pair[0], pair[1]], (point.transfers or {}).get(pair)
                step = exact.step(self.time) if exact else np.interp(rows, np.arange(len(linear)), linear)
                if not np.abs(step).max() < 1e12 * point.model.interface.gain_units[pair]:
                    raise UserError("The model's step response runs away, so it has no coefficients of this length.")
                ends = np.full((2, len(knots)), np.nan)
                if point.plausible:
                    errors = point.plausible.steps(*pair, knots) - linear[knots.astype(int)]
                    ends = np.quantile(errors, [0.025, 0.975], 0)
                below, above = (np.interp(rows, knots, end) for end in ends)
                found[pair] = step, step + np.minimum(below, 0), step + np.maximum(above, 0)
        return found

    def _names(self, square: Square) -> str:
        interface = self.point.model.interface
        sides = (interface.inputs, square.inputs), (interface.outputs, square.outputs)
        return " to ".join(", ".join(signals[at].name for at in chosen) for signals, chosen in sides)

    @cached_property
    def _squares(self) -> list[Square]:
        return squares(self.point, self.disturbances)[:SHOWN_SQUARES]

    @cached_property
    def _feedthrough(self) -> list[str]:
        interface, at_once = self.point.model.interface, self.point.linear.step(1)[0]
        return [
            f"{interface.inputs[source].name} to {interface.outputs[output].name} ({at_once[output, source]:.3g})"
            for (output, source), (step, _, _) in self.steps.items()
            if abs(at_once[output, source]) > ROUNDING * np.abs(step).max()
        ]

    def cautions(self) -> Iterator[str]:
        point = self.point
        yield from (*self.doubts, *point.warnings(), *point.model.interface.preparation_warnings)
        for square in (each for each in self._squares if each.may_be_singular):
            how = "are singular" if square.singular else "may be singular within their intervals"
            yield f"The gains from {self._names(square)} {how}: an MPC could not set these outputs independently."
        if direct := self._feedthrough:
            yield (
                f"The model has direct feedthrough from {listed(direct)}: the output moves in the very sample of a "
                "step. The first coefficient includes that move, and the linear model has it in D. Most MPCs take no "
                "feedthrough from a manipulated input; for them, delay that input by one sample."
            )
        left = [
            abs(step[-1] - point.gains[pair].value) / np.abs(step).max()
            for pair, (step, _, _) in self.steps.items()
            if point.state.stable and step.any() and not point.linear.integrating[pair[0]]
        ]
        if max(left, default=0) > SETTLED:
            yield "A response has not settled by the last coefficient. Use more of them, or a longer sample time."

    def _readme(self, stem: str, states: int) -> Iterator[str]:
        point, interface = self.point, self.point.model.interface
        yield f"# {markdown(self.options.name)} for an MPC"
        yield f"At {markdown(point.describe())}. {point.interval_note}"
        yield from (f"**{markdown(text)}**" for text in self.cautions())
        if names := [interface.inputs[at].name for at in self.disturbances]:
            yield f"Measured disturbances, for feedforward only: {markdown(listed(names))}."
        yield _table(TUNING_HEADINGS, point.tuning_rows())
        for square in (each for each in self._squares if not each.singular):
            yield f"## Relative gains: {markdown(self._names(square))}"
            rows = [
                (interface.outputs[at].name, *(f"{round(value, 2) + 0:g}" for value in row))
                for at, row in zip(square.outputs, square.relative_gains, strict=True)
            ]
            yield _table(("Output", *(interface.inputs[at].name for at in square.inputs)), rows)
            yield f"The condition number is {square.condition:.3g}, with signals scaled by their deviations in the log."
        yield "## Files"
        yield (
            f"- `{stem}_steps.csv` has {counted(len(self.time), 'coefficient')} of each response to a unit step, every "
            f"{self.time[0]:g} s, in engineering units. The first is one sample after the step.\n"
            f"- `{stem}_intervals.csv` has their 95 % intervals, if the run has any.\n"
            f"- `{stem}_pairs.csv` has each gain, time constant and dead time. An integrator's gain is per second.\n"
            f"- `{stem}_linear.py` and `{stem}_linear.m` hold the linear model for python-control and for MATLAB, with "
            f"{counted(states, 'state')} besides the inputs' delays, at the model's own {interface.dt:g} s."
        )

    def _pairs(self) -> bytes:
        interface, rows = self.point.model.interface, []
        for (output, source), figures in self.point.figures.items():
            ends = [
                (e.value, e.low, e.high) if e else (np.nan,) * 3
                for e in (figures.gain, figures.time_constant, figures.dead_time)
            ]
            names = interface.outputs[output].label, interface.inputs[source].label
            rows.append([*names, *np.ravel(ends).tolist(), int(self.point.integrates(output, source))])
        headings = [name + end for name in ("gain", "time_constant_s", "dead_time_s") for end in ("", "_low", "_high")]
        return csv_bytes(["output", "input", *headings, "integrating"], rows)

    def files(self) -> Files:
        interface, linear, stem = self.point.model.interface, self.point.linear, f"{self.options.name}_mpc"
        names = [
            f"{interface.inputs[source].name} to {interface.outputs[output].name}" for output, source in self.steps
        ]
        steps = np.column_stack([self.time, *(step[0] for step in self.steps.values())])
        ends = np.column_stack([self.time, *(end for step in self.steps.values() for end in step[1:])])
        headings = [f"{name}, {end}" for name in names for end in ("low", "high")]
        system = minimal(linear, self.point.samples)
        return {
            f"README_{stem}.md": "\n\n".join(self._readme(stem, len(system.a))) + "\n",
            f"{stem}_steps.csv": csv_bytes(["time_s", *names], steps).decode(),
            f"{stem}_intervals.csv": csv_bytes(["time_s", *headings], ends).decode(),
            f"{stem}_pairs.csv": self._pairs().decode(),
            **{f"{stem}_linear{suffix}": linear_script(linear, system, suffix) for suffix in (".py", ".m")},
        }

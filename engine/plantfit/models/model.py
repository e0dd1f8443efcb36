"""A finished model: structure, weights, scaling, sample time and signals. It speaks engineering units."""

from dataclasses import dataclass, field, replace

import numpy as np

from plantfit.common.arrays import Array
from plantfit.common.errors import UserError
from plantfit.common.stopping import checkpoint
from plantfit.data.calculation import BuiltIn
from plantfit.data.dataset import Dataset, Segment, Signal
from plantfit.models.dynamics import Dynamics
from plantfit.models.trajectory import Piece, Trajectory, stack


@dataclass(frozen=True, eq=False)
class Scaling:
    """Statistics of the training rows, one entry for each signal. `low` to `high` is the region they covered."""

    mean: Array
    deviation: Array
    low: Array
    high: Array

    @staticmethod
    def of(values: Array, signals: tuple[Signal, ...]) -> "Scaling":
        low, high = values.min(axis=0), values.max(axis=0)
        for signal, lowest, highest in zip(signals, low, high, strict=True):
            if highest - lowest <= 1e-13 * abs(highest) + 1e-150:
                raise UserError(
                    f"'{signal.name}' stays at {highest:g} on every training row, so nothing can be learnt from it. "
                    "If it had another value just before the log, give that value (Data page, or --before). "
                    "Otherwise leave it out, or train on a range in which it moves."
                )
        return Scaling(values.mean(axis=0), values.std(axis=0), low, high)

    def covering(self, values: Array) -> "Scaling":
        known = np.vstack([self.low, self.high, values])
        return replace(self, low=known.min(axis=0), high=known.max(axis=0))

    def scale(self, values: Array) -> Array:
        return (values - self.mean) / self.deviation

    def restore(self, scaled: Array) -> Array:
        return scaled * self.deviation + self.mean


@dataclass(frozen=True, eq=False)
class Interface:
    """Everything about a model but its dynamics."""

    inputs: tuple[Signal, ...]
    outputs: tuple[Signal, ...]
    dt: float
    input_scaling: Scaling
    output_scaling: Scaling
    preparation: tuple[str, ...] = ()  # as in the data set that trained it
    built_in: BuiltIn = field(default_factory=BuiltIn)

    @staticmethod
    def of(training: Dataset) -> "Interface":
        if training.samples < 2:
            raise UserError("The training range holds too few rows. Widen it, or use a longer log.")
        inputs, outputs = training.stacked()
        scalings = Scaling.of(inputs, training.inputs), Scaling.of(outputs, training.outputs)
        return Interface(
            training.inputs, training.outputs, training.dt, *scalings, training.preparation, training.built_in
        )

    @property
    def gain_units(self) -> Array:
        """What turns a gain between scaled signals into engineering units, by output and input."""
        return self.output_scaling.deviation[:, None] / self.input_scaling.deviation

    @property
    def preparation_warnings(self) -> list[str]:
        return [
            *(f"Exports do this themselves, but a linear model does not: {step}" for step in self.built_in.steps()),
            *(f"Whoever uses the model must do the same: {step}" for step in self.preparation),
        ]

    def covering(self, more: Dataset) -> "Interface":
        """The same scaling, with the region widened to further rows that trained the model."""
        if not more.samples:
            return self
        inputs, outputs = more.stacked()
        inputs_seen, outputs_seen = self.input_scaling.covering(inputs), self.output_scaling.covering(outputs)
        return replace(self, input_scaling=inputs_seen, output_scaling=outputs_seen)

    def scale(self, segment: Segment) -> Segment:
        inputs, outputs = self.input_scaling.scale(segment.inputs), self.output_scaling.scale(segment.outputs)
        setpoints = None if segment.setpoints is None else self.output_scaling.scale(segment.setpoints)
        return replace(segment, inputs=inputs, outputs=outputs, setpoints=setpoints)


@dataclass(frozen=True, eq=False)
class Member:
    dynamics: Dynamics
    weights: Array

    def run(self, scaled: Segment, warmup: int) -> Trajectory:
        piece = Piece(self.dynamics.tapped_inputs(scaled.inputs), scaled.inputs, scaled.outputs, warmup)
        trajectory = Trajectory(self.dynamics, self.weights, stack(self.dynamics, [piece]))
        trajectory.solve()
        return trajectory

    def predict(self, scaled: Segment, horizon: int, warmup: int) -> Array:
        dynamics, count = self.dynamics, len(scaled)
        free = self.run(scaled.rows(0, warmup + horizon), warmup)
        predicted = np.empty_like(scaled.outputs)
        predicted[: warmup + horizon] = free.predicted[free.batch.rows[0]]
        if count <= warmup + horizon:
            return predicted
        # Every later row has a run of its own, from the corrected trajectory; all of them advance together.
        corrected = self.run(scaled, count)
        origins = np.arange(warmup + 1, count - horizon + 1) + dynamics.depth
        recent = [corrected.z[origins - lag] for lag in range(1, dynamics.depth + 1)]
        with np.errstate(all="ignore"):
            for step in range(horizon):
                checkpoint()
                past = [recent[lag - 1][:, channel] for channel, lag in dynamics.feedback]
                r = np.column_stack([*past, corrected.batch.tapped[origins + step]])
                recent = [dynamics.evaluate(self.weights, r), *recent[:-1]]
        predicted[warmup + horizon :] = recent[0][:, -dynamics.n_outputs :]
        predicted[warmup + horizon :][np.isnan(corrected.predicted[origins - 1]).any(axis=1)] = np.nan
        return predicted


@dataclass(frozen=True, eq=False)
class Model:
    """The mean of its members' outputs; most models have one member. Each member runs on a state of its own."""

    interface: Interface
    members: tuple[Member, ...]

    @property
    def history(self) -> int:
        return max(member.dynamics.history for member in self.members)

    @property
    def size(self) -> int:
        return sum(member.dynamics.map.size for member in self.members)

    @property
    def is_linear(self) -> bool:
        return all(member.dynamics.map.is_linear for member in self.members)

    def on(self, segment: Segment) -> "Model":
        """With the values of the segment's experiment, where parameters differ between experiments."""
        where = segment.log_key, segment.time[0]
        members = (Member(each.dynamics, each.dynamics.map.weights_on(each.weights, *where)) for each in self.members)
        return Model(self.interface, tuple(members))

    def simulate_members(self, segment: Segment, warmup: int) -> Array:
        """Each member's free run, (members, samples, outputs). NaN from where a run diverges."""
        scaled = self._start(segment, warmup)
        runs = [member.run(scaled, warmup) for member in self.on(segment).members]
        return self._restore(np.array([run.predicted[run.batch.rows[0]] for run in runs]), segment, warmup)

    def simulate(self, segment: Segment, warmup: int) -> Array:
        """Free run. Only the first `warmup` measured outputs are read, and they are returned as they are."""
        return self.simulate_members(segment, warmup).mean(axis=0)

    def predict(self, segment: Segment, horizon: int, warmup: int) -> Array:
        """Each row from the outputs measured up to `horizon` rows before it, and never fewer than the warm-up's."""
        scaled = self.interface.scale(segment)
        predictions = [member.predict(scaled, horizon, warmup) for member in self.on(segment).members]
        return self._restore(np.mean(predictions, axis=0), segment, warmup)

    def _start(self, segment: Segment, warmup: int) -> Segment:
        """The scaled segment, with every measurement after the warm-up hidden."""
        outputs = np.tile(self.interface.output_scaling.mean, (len(segment), 1))
        outputs[:warmup] = segment.outputs[:warmup]
        if not np.isfinite(outputs).all():
            raise UserError(f"The outputs are missing in some of the first {warmup} rows. Use a shorter warm-up.")
        return self.interface.scale(Segment(segment.time, segment.inputs, outputs))

    def _restore(self, scaled: Array, segment: Segment, warmup: int) -> Array:
        outputs = self.interface.output_scaling.restore(scaled)
        outputs[..., :warmup, :] = segment.outputs[:warmup]
        return outputs


def default_warmup(history: int, samples: int) -> int:
    """Long enough to fill every lag and settle a state, short enough to leave most of the rows scored."""
    return max(history, min(50, samples // 10))

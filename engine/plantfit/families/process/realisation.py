"""Transfer functions as the map of a state-space recurrence, whose weights are their parameters in engineering
units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np
import scipy

from plantfit.common.arrays import Array
from plantfit.data.dataset import gain_unit
from plantfit.families.state_space.observer import kalman_gain
from plantfit.models.dynamics import StateSpace
from plantfit.models.matrix_map import MatrixMap
from plantfit.models.model import Interface, Member
from plantfit.models.parameters import Parameter, numbered
from plantfit.models.transfer import Transfer
from plantfit.training.poles import jacobian_at_centre


@dataclass(frozen=True)
class Pair:
    """The form of one input's effect on one output."""

    output: int
    input: int
    name: str  # of both
    unit: str  # of the gain
    scale: float  # from that gain to the scaled one
    lags: int  # a negative one is an unstable pole
    oscillating: bool
    zero: bool
    integrating: bool
    delay: int  # the whole samples in the dead time

    @property
    def order(self) -> int:
        return self.lags + 2 * self.oscillating

    def parameters(self, dt: float) -> tuple[Parameter, ...]:
        lags = ["time constant"] if self.lags == 1 else [f"time constant {at + 1}" for at in range(self.lags)]
        named = [Parameter("gain", self.unit), *(Parameter(name, "s") for name in lags)]
        named += [Parameter("natural period", "s", low=0), Parameter("damping", low=0)] if self.oscillating else []
        named += [Parameter("zero", "s")] if self.zero else []
        named.append(Parameter("dead time", "s", self.delay * dt, (self.delay + 1) * dt))
        return tuple(replace(each, name=f"{each.name}, {self.name}") for each in named)

    def transfer(self, values: Sequence[float]) -> Transfer:
        denominator = np.array([0.0, 1.0] if self.integrating else [1.0])
        for lag in values[1 : 1 + self.lags]:
            denominator = np.convolve(denominator, [1.0, lag])
        if self.oscillating:
            time, damping = values[1 + self.lags] / (2 * np.pi), values[2 + self.lags]
            denominator = np.convolve(denominator, [1.0, 2 * damping * time, time**2])
        return Transfer(values[0], tuple(denominator.tolist()), values[-2] if self.zero else 0.0, values[-1])

    def values(self, transfer: Transfer) -> list[float]:
        """Of any transfer function, as far as it can be put in this form: a lag that it lacks is zero."""
        poles = list(transfer.poles)
        swing = []
        if self.oscillating:
            pair = [pole for pole in poles if pole.imag][:2] or poles[:2]
            poles = [pole for pole in poles if pole not in pair]
            times = [-1 / pole for pole in pair] + [0.0, 0.0]
            time = float(np.sqrt(abs(times[0] * times[1])))
            swing = [2 * np.pi * time, float(np.real(times[0] + times[1]) / (2 * time)) if time else np.inf]
        lags = [float((-1 / pole).real) for pole in poles] + [0.0] * self.lags
        if self.lags == 1 < len(poles) and not (self.oscillating or self.zero):
            lags = [transfer.time_constant]  # so that it has the same interval as among the gains and times
        return [transfer.gain, *lags[: self.lags], *swing, *([transfer.zero] if self.zero else []), transfer.dead_time]


def _sampled(transfer: Transfer, fraction: float) -> tuple[Array, Array, Array]:
    """For a transfer function in samples: the step of [states, summed level] from themselves and from the input's two
    taps, and the states' weights in the output. Each state is about as large as the input."""
    polynomial = np.array(transfer.denominator[transfer.integrating :])
    order = len(polynomial) - 1
    time = abs(polynomial[-1]) ** (1 / order) if order else 1.0
    system = np.zeros((order + 2, order + 2))  # the states, their response's integral, and the held input
    sensor = np.array([transfer.gain, transfer.gain * transfer.zero / time, 0.0, 0.0])[:order]
    if order:
        system[: order - 1, 1:order] = np.eye(order - 1) / time
        system[order - 1, [*range(order), -1]] = (
            np.r_[-polynomial[:-1] / time ** np.arange(order), 1] * time ** (order - 1) / polynomial[-1]
        )
    system[order, :order] = sensor
    if order < 2:  # the input reaches the rate at once
        direct = transfer.gain * transfer.zero / polynomial[1] if order else transfer.gain
        system[order, :order], system[order, -1] = transfer.gain - direct, direct
    early, late = scipy.linalg.expm(system * fraction)[:-1], scipy.linalg.expm(system * (1 - fraction))[:-1]
    return late[:, :-1] @ early[:, :-1], np.column_stack([late[:, -1], late[:, :-1] @ early[:, -1]]), sensor


@dataclass(frozen=True)
class ProcessMap(MatrixMap):
    """Its weights are each pair's parameters, then each output's level, or drift if it integrates, with the inputs at
    their means. Those last are scaled."""

    pairs: tuple[Pair, ...]
    dt: float
    rates: tuple[float, ...]  # those of the recurrence around it
    kind = "process"

    @cached_property
    def outputs(self) -> int:
        return self.n_out - len(self.rates)

    @cached_property
    def integrating(self) -> tuple[int, ...]:
        return tuple(sorted({pair.output for pair in self.pairs if pair.integrating}))

    def parameters(self) -> tuple[Parameter, ...]:
        return (
            *(each for pair in self.pairs for each in pair.parameters(self.dt)),
            *numbered("scaled level", self.outputs),
        )

    def transfers(self, weights: Array) -> dict[tuple[int, int], Transfer]:
        values = iter(weights.tolist())
        return {
            (pair.output, pair.input): pair.transfer(list(islice(values, len(pair.parameters(self.dt)))))
            for pair in self.pairs
        }

    def matrix(self, weights: Array) -> Array:
        return _matrix(self, weights.tobytes())

    def nudges(self, weights: Array) -> Array:
        return 1e-6 * (np.abs(weights) + 1e-3 * self.dt)


@lru_cache(maxsize=16)
def _matrix(process: ProcessMap, packed: bytes) -> Array:
    weights, states = np.frombuffer(packed), len(process.rates)
    hidden = states - len(process.integrating)
    matrix, first = np.zeros((process.n_out, process.n_in + 1)), 0
    for at, (pair, transfer) in enumerate(zip(process.pairs, process.transfers(weights).values(), strict=True)):
        in_samples = transfer.scaled(pair.scale, 1 / process.dt)
        step, taps, sensor = _sampled(in_samples, in_samples.dead_time - pair.delay)
        indices = np.arange(first, first + pair.order)
        columns, following = np.r_[indices, hidden + 2 * at, hidden + 2 * at + 1], np.hstack([step[:, :-1], taps])
        matrix[np.ix_(indices, columns)] = following[:-1] - np.eye(pair.order, pair.order + 2)
        matrix[states + pair.output, columns] = following[-1] if pair.integrating else sensor @ following[:-1]
        if pair.integrating:
            matrix[hidden + process.integrating.index(pair.output), columns] = following[-1]
        first += pair.order
    matrix[states:, -1] = weights[-process.outputs :]
    matrix[hidden:states, -1] = weights[-process.outputs :][list(process.integrating)]
    matrix[:states] /= np.array(process.rates)[:, None]
    return matrix


def _pair(interface: Interface, output: int, source: int, transfer: Transfer) -> Pair:
    seen, moved = interface.outputs[output], interface.inputs[source]
    swings = int((transfer.poles.imag != 0).sum())
    scale = float(1 / interface.gain_units[output, source])
    unit = gain_unit(seen, moved, transfer.integrating)
    return Pair(
        output,
        source,
        f"{moved.name} to {seen.name}",
        unit,
        scale,
        len(transfer.poles) - swings,
        swings > 0,
        bool(transfer.zero),
        transfer.integrating,
        int(transfer.dead_time / interface.dt),
    )


def realise(interface: Interface, transfers: Mapping[tuple[int, int], Transfer], levels: Array) -> Member:
    """From transfer functions in engineering units, by output and input. It starts at rest, with a Kalman observer."""
    transfers = transfers or {(0, 0): Transfer(0.0, (1.0, interface.dt))}  # a recurrence must read an input
    pairs = tuple(_pair(interface, *key, transfer) for key, transfer in transfers.items())
    integrating, outputs, inputs = (
        tuple(sorted({p.output for p in pairs if p.integrating})),
        len(levels),
        len(interface.inputs),
    )
    rates = [
        float(min(np.abs(transfer.poles).prod() ** (1 / pair.order) * interface.dt, 1))
        for pair, transfer in zip(pairs, transfers.values(), strict=True)
        for _ in range(pair.order)
    ]
    hidden = len(rates)
    for output in integrating:
        summed = [transfers[output, p.input].gain * p.scale for p in pairs if p.integrating and p.output == output]
        rates.append(float(np.clip(np.linalg.norm(summed) * interface.dt, 1e-6, 1)))
    taps = tuple((pair.input, pair.delay + late) for pair in pairs for late in (1, 2))
    process = ProcessMap(hidden + len(taps), len(rates) + outputs, pairs, interface.dt, tuple(rates))
    dynamics = StateSpace(process, inputs, outputs, taps, tuple(rates), integrating)
    weights = np.zeros(dynamics.size)
    values = [
        value for pair, transfer in zip(pairs, transfers.values(), strict=True) for value in pair.values(transfer)
    ]
    weights[: process.size] = [*values, *levels]
    observer, firsts = dynamics.observer(weights), np.cumsum([0, *(pair.order for pair in pairs)])
    for pair, first in zip(pairs, firsts, strict=False):
        if pair.order:
            observer[first, 2 * outputs + pair.input] = 1
        if pair.output in integrating and not pair.integrating:
            observer[dynamics.integrators[pair.output], 2 * outputs + pair.input] = (
                -transfers[pair.output, pair.input].gain * pair.scale
            )
    for output, state in dynamics.integrators.items():
        observer[state, outputs + output] = 1
    observer[:, :outputs] = kalman_gain(jacobian_at_centre(Member(dynamics, weights)), np.array(rates), 0.01)
    return Member(dynamics, weights)

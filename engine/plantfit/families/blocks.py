"""Hammerstein and Wiener models: linear dynamics, with a static curve before them, after them, or both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plantfit.common.arrays import Array
from plantfit.common.options import option
from plantfit.common.phrases import counted
from plantfit.data.dataset import Segment, Signal
from plantfit.families.family import LaggedFamily, check_size, signal_lags
from plantfit.families.listing import Curve, Listing, TextTable, network_listing
from plantfit.families.state_space.observer import STEPS, tune_observer
from plantfit.families.state_space.start import linear_state_space
from plantfit.models.dynamics import Dynamics, StateSpace, first_lags
from plantfit.models.formula_map import FormulaMap
from plantfit.models.graph import Expr, Function, argument, concat, constant
from plantfit.models.model import Interface, Member, Scaling
from plantfit.models.network import Network
from plantfit.models.parameters import Parameter, numbered
from plantfit.optimizers.problem import Start

SHAPES = {"none": "None", "curve": "Fitted curve", "saturation": "Saturation", "dead-zone": "Dead zone"}
INPUT_SHAPES = SHAPES | {"backlash": "Backlash"}
KNOTS, LISTED_POINTS, PLOTTED_POINTS = 6, 13, 200
# At rest, backlash creeps to just beyond an edge of its gap. So the model has a steady state, and its gain there is the
# one with the slack taken up.
CREEP, BEYOND = 1e-6, 1e-7


@dataclass(frozen=True)
class Bend:
    """One signal's static curve, scaled. Its weights are a curve's changes of slope, two edges, or half a gap."""

    shape: str
    low: float  # of the signal's range
    high: float

    @property
    def start(self) -> Array:
        middle, reach = (self.low + self.high) / 2, (self.high - self.low) / 2
        edges = {"saturation": 0.7, "dead-zone": 0.1}
        if self.shape in edges:
            return middle + edges[self.shape] * reach * np.array([-1.0, 1.0])
        return np.array([0.05 * reach]) if self.shape == "backlash" else np.zeros(KNOTS * (self.shape == "curve"))

    def of(self, weights: Expr, x: Expr, before: Expr) -> Expr:
        """`before` is what came out a sample ago."""
        if self.shape == "backlash":
            half = abs(weights[0])
            return (before + (x - half - BEYOND - before) * CREEP).clip(x - half, x + half)
        if self.shape != "curve":
            held = x.clip(weights[0], weights[1])
            return held if self.shape == "saturation" else x - held
        knots = np.linspace(self.low, self.high, KNOTS + 2)[1:-1]
        outwards, width = np.where(knots < knots.mean(), -1.0, 1.0), (knots[1] - knots[0]) / 4
        beyond = (x - knots) * outwards
        return x + (weights * (beyond + (beyond * beyond + width**2).sqrt()) * 0.5).sums()


@dataclass(frozen=True)
class BlockMap(FormulaMap):
    """Its weights are the linear part's, as a network without units has them, then each bend's. With backlash, the
    last states are what each input was a sample ago, behind its gap."""

    before: tuple[Bend, ...]  # for each input
    after: tuple[Bend, ...]  # for each output
    kind, overhead = "blocks", 4.0

    @property
    def backlash_states(self) -> int:
        return len(self.before) * (self.before[0].shape == "backlash")

    @property
    def network(self) -> Network:
        return Network(self.n_in - self.backlash_states, self.n_out - self.backlash_states, 0)

    def parameters(self) -> tuple[Parameter, ...]:
        bends = sum(len(each.start) for each in self.before + self.after)
        return numbered("linear weight", self.network.size) + numbered("curve weight", bends)

    def penalised(self) -> Array:
        bends = (np.full(len(each.start), float(each.shape == "curve")) for each in self.before + self.after)
        return np.concatenate([np.zeros(self.network.size), *bends])

    def bend_weights(self, index: int) -> slice:
        """`index` counts the inputs' bends, then the outputs'."""
        ends = np.cumsum([self.network.size, *(len(each.start) for each in self.before + self.after)]).tolist()
        return slice(ends[index], ends[index + 1])

    def bent(self, index: int, parameters: Expr, x: Expr, before: Expr) -> Expr:
        bend = (self.before + self.after)[index]
        return x if bend.shape == "none" else bend.of(parameters[self.bend_weights(index)], x, before)

    def formula(self, parameters: Expr, x: Expr) -> Expr:
        linear, count = self.network, len(self.before)
        states, backlash_states = linear.n_in - count, range(self.backlash_states)
        inputs = [self.bent(at, parameters, x[self.n_in - count + at], x[states + at]) for at in range(count)]
        seen = concat([x[:states], *inputs, constant(np.ones(1))])
        values = (parameters[: linear.size] * seen[np.tile(np.arange(seen.size), linear.n_out)]).sums(linear.n_out)
        outputs = [values[states + at] for at in range(len(self.after))]
        return concat(
            [
                values[:states],
                *(inputs[at] - x[states + at] for at in backlash_states),
                *(self.bent(count + at, parameters, each, each) for at, each in enumerate(outputs)),
            ]
        )


def with_bends(linear: Member, interface: Interface, before: str, after: str) -> Member:
    """From a linear state-space model without integrators."""

    def bends(shape: str, scaling: Scaling) -> tuple[Bend, ...]:
        ends = zip(scaling.scale(scaling.low).tolist(), scaling.scale(scaling.high).tolist(), strict=True)
        return tuple(Bend(shape, *side) for side in ends)

    dynamics, old, backlash_states = (
        linear.dynamics,
        linear.dynamics.map,
        len(interface.inputs) * (before == "backlash"),
    )
    assert isinstance(dynamics, StateSpace)
    sides = bends(before, interface.input_scaling), bends(after, interface.output_scaling)
    blocks = BlockMap(old.n_in + backlash_states, old.n_out + backlash_states, *sides)
    observer = np.eye(backlash_states, dynamics.observer(linear.weights).shape[1], 2 * len(interface.outputs))
    weights = [linear.weights[: old.size], *(each.start for side in sides for each in side), linear.weights[old.size :]]
    rates = dynamics.rates + (1.0,) * backlash_states
    return Member(replace(dynamics, map=blocks, rates=rates), np.concatenate([*weights, observer.ravel()]))


def _blocks(member: Member) -> BlockMap:
    assert isinstance(member.dynamics.map, BlockMap)
    return member.dynamics.map


def curves(interface: Interface, member: Member, points: int) -> list[tuple[Signal, Array, Array]]:
    """Each bent signal, with what goes into its curve and what comes out, in its own units."""
    blocks, x, found = _blocks(member), argument("x", 1), []
    sides = ((interface.inputs, interface.input_scaling), (interface.outputs, interface.output_scaling))
    signals = [
        (signal, scaling.mean[at], scaling.deviation[at]) for group, scaling in sides for at, signal in enumerate(group)
    ]
    for at, (bend, (signal, mean, deviation)) in enumerate(zip(blocks.before + blocks.after, signals, strict=True)):
        given = np.linspace(bend.low, bend.high, points)
        if bend.shape == "backlash":  # up, then down
            half, (low, high) = abs(member.weights[blocks.bend_weights(at)][0]), given[[0, -1]]
            given = np.array([low, low + 2 * half, high, high - 2 * half, low])
            bent = np.array([low + half, low + half, high - half, high - half, low + half])
        elif bend.shape != "none":
            bent = Function((x,), {"bent": blocks.bent(at, constant(member.weights), x, x)})(given[:, None])[0][:, 0]
        else:
            continue
        found.append((signal, mean + deviation * given, mean + deviation * bent))
    return found


@dataclass(frozen=True)
class HammersteinWiener(LaggedFamily):
    kind, label, maps, parts = "hammerstein-wiener", "Hammerstein-Wiener", (BlockMap,), (Bend,)
    states: int = option(
        2, "States", "The order of the plant: how many stores of energy or mass it has.", limits=(1, 60)
    )
    input_shape: str = option(
        "curve",
        "At the inputs",
        "A static curve before the dynamics, such as a valve's (Hammerstein).",
        choices=INPUT_SHAPES,
    )
    output_shape: str = option(
        "none", "At the outputs", "A static curve after the dynamics, such as a sensor's (Wiener).", choices=SHAPES
    )

    def start(
        self, interface: Interface, segments: Sequence[Segment], rng: np.random.Generator, *, stable: bool
    ) -> tuple[Dynamics, Start]:
        firsts = first_lags(self.input_taps(interface, segments, 1), len(interface.inputs))
        linear = linear_state_space(segments, tuple(enumerate(firsts)), self.states)
        member = with_bends(linear, interface, self.input_shape, self.output_shape)
        check_size(member.dynamics, "states")
        return member.dynamics, Start(member.weights, member.weights, 0.02 + 0.3 * member.dynamics.penalised())

    @classmethod
    def search_starts(cls, interface: Interface, segments: Sequence[Segment], linear: Member) -> list[Member]:
        shapes = () if linear.dynamics.integrators else (("curve", "none"), ("none", "curve"), ("backlash", "none"))
        # Between two levels of an input, any curve or backlash is only a gain.
        two_levels = all(len(np.unique(each)) <= 2 for each in np.vstack([part.inputs for part in segments]).T)
        return [with_bends(linear, interface, *each) for each in shapes if each[0] == "none" or not two_levels]

    @classmethod
    def of(cls, interface: Interface, member: Member) -> Self:
        blocks, dynamics = _blocks(member), member.dynamics
        lags = signal_lags(interface.inputs, dynamics.input_taps)
        return cls(
            signal_lags=lags,
            states=dynamics.states - blocks.backlash_states,
            input_shape=blocks.before[0].shape,
            output_shape=blocks.after[0].shape,
        )

    @classmethod
    def title(cls, member: Member) -> str:
        blocks = _blocks(member)
        names = [
            name
            for name, bends in (("Hammerstein", blocks.before), ("Wiener", blocks.after))
            if bends[0].shape != "none"
        ]
        states = counted(member.dynamics.states - blocks.backlash_states, "state")
        return f"{'-'.join(names) or 'Linear'} model{' with backlash' * bool(blocks.backlash_states)}, {states}"

    @classmethod
    def listing(cls, interface: Interface, member: Member) -> Listing:
        blocks, dynamics = _blocks(member), member.dynamics
        assert isinstance(dynamics, StateSpace)
        rates = dynamics.rates[: dynamics.states - blocks.backlash_states]
        linear = Member(replace(dynamics, map=blocks.network, rates=rates), member.weights)
        written = network_listing(interface, linear, cls.title(member))
        tables = [
            TextTable(
                f"Curve of {signal.label}",
                ("In", "Out"),
                [(f"{a:.5g}", f"{b:.5g}") for a, b in zip(given, bent, strict=True)],
            )
            for signal, given, bent in curves(interface, member, LISTED_POINTS)
        ]
        explanation = (
            "The linear part, which sees each input after its curve, and whose outputs go into theirs. "
            f"{written.explanation}"
        )
        drawn = tuple(
            Curve(f"{signal.name} after its curve", signal.unit, signal.label, given, bent)
            for signal, given, bent in curves(interface, member, PLOTTED_POINTS)
        )
        return replace(written, explanation=explanation, weights=[*tables, *written.weights], curves=drawn)

    @classmethod
    def tuning_warning(cls, member: Member) -> str:
        advice = (
            "The settings are for moves that take up the backlash. Smaller ones are sluggish, and the loop may cycle."
        )
        return advice if _blocks(member).backlash_states else ""

    @classmethod
    def fault(cls, member: Member) -> str:
        blocks, dynamics = _blocks(member), member.dynamics
        fitting = (len(blocks.before), len(blocks.after)) == (dynamics.n_inputs, dynamics.n_outputs)
        return (
            ""
            if fitting
            and len({each.shape for each in blocks.before}) == 1
            and blocks.before[0].shape in INPUT_SHAPES
            and all(each.shape in SHAPES for each in blocks.after)
            else "a model's curves do not fit its signals"
        )

    @classmethod
    def with_warmup(cls, member: Member, segments: Sequence[Segment], *, hurried: bool = False) -> Member:
        return tune_observer(member, segments, 0 if hurried else STEPS)

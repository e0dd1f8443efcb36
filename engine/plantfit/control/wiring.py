"""Loops whose plant holds other controllers: a cascade's master, and one of several loops that interact."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, islice, permutations

import numpy as np

from plantfit.analysis.equilibrium import SteadyState
from plantfit.analysis.physics import OperatingPoint
from plantfit.common.arrays import Array
from plantfit.common.errors import UserError
from plantfit.common.phrases import listed
from plantfit.control.cascades import setpoint_scale
from plantfit.control.interaction import Interaction, relative_gains
from plantfit.control.options import TuneOptions
from plantfit.control.pid import Pid
from plantfit.control.plant import Pair, Responses, UncertainPlant, equally_uncertain, held, plant_at, resonances
from plantfit.control.process import ControlledProcess
from plantfit.control.record import LoopRecord, LoopTags, named_loops
from plantfit.data.dataset import Signal
from plantfit.data.preparation.entry import DataEntry

MOST_LOOPS = 4  # tuned together: every choice of them must be stable by itself
TRIED_PAIRINGS = 5000  # all of four loops among six signals a side, nearly
POINTS_A_DECADE = 40  # fewer than for one loop, since each point costs a singular value


def _delayed(plant: UncertainPlant, interval: float) -> UncertainPlant:
    """To another loop, a measurement that is held for `interval` is late by half of it."""
    late = max(interval - plant.scan, 0) / 2

    def shifted(plants: Responses) -> Responses:
        return replace(plants, responses=plants.responses * np.exp(-1j * plants.frequencies * late))

    return UncertainPlant(lambda at: shifted(plant.at(at)), shifted(plant.nominal), shifted(plant.draws), plant.scan)


def around(inner: UncertainPlant, outer: UncertainPlant, slave: Pid) -> UncertainPlant:
    """From the slave's setpoint to the master's measurement. Both plants start at the slave's output."""

    def closed(first: Responses, second: Responses) -> Responses:
        count, scan = min(len(first), len(second)), inner.scan
        first, second = first.take(np.arange(count)), second.take(np.arange(count))
        responses = second.loops(slave.on_setpoint(), scan) / (1 + first.loops(slave, scan))
        return Responses(second.frequencies, responses, np.maximum(second.poles - first.poles, 0))

    return UncertainPlant(
        lambda at: closed(inner.at(at), outer.at(at)),
        closed(inner.nominal, outer.nominal),
        closed(inner.draws, outer.draws),
        outer.scan,
    )


@dataclass(frozen=True, eq=False)
class Master(ControlledProcess):
    """Its `pair` runs from the slave's output to its own measurement, but it moves the slave's setpoint."""

    slave: ControlledProcess = field(kw_only=True)
    slave_pid: Pid = field(kw_only=True)
    slave_options: TuneOptions = field(kw_only=True)

    @property
    def op(self) -> Signal:
        return self.slave.pv

    @property
    def per_input(self) -> float:
        return abs(self.point.gains[self.slave.pair].value)

    @cached_property
    def logged_op(self) -> tuple[Signal, float]:
        """The master's output as its faceplate has it, and how far one unit of that moves the slave's setpoint."""
        log, cascade = self.entry.logs[0], self.cascade
        if not cascade or (scale := setpoint_scale(log, cascade)) == 1 or scale <= 0:
            return self.op, 1.0
        return next(Signal(each.name, each.unit) for each in log.channels if each.name == cascade.master.input), scale

    @property
    def op_at_rest(self) -> float:
        return float(self.point.state.outputs[self.slave.pair[0]])

    @property
    def logged_range(self) -> tuple[float, float]:
        scaling = self.run.model.interface.output_scaling
        return float(scaling.low[self.slave.pair[0]]), float(scaling.high[self.slave.pair[0]])

    def limits(self, options: TuneOptions) -> tuple[float, float] | None:
        """A master's output spans the slave's PV range."""
        ranges = (options.op_low, options.op_high), (self.slave_options.pv_low, self.slave_options.pv_high)
        return next((each for each in ranges if each[1] > each[0]), None)

    def _plant_at(self, point: OperatingPoint, frequencies: Array) -> UncertainPlant:
        scan = plant_at(point, self.pair, self.scan, frequencies[:2], self.interval).scan
        inner, outer = (plant_at(point, pair, scan, frequencies) for pair in (self.slave.pair, self.pair))
        return held(around(_delayed(inner, self.slave.interval), outer, self.slave_pid), self.interval)

    @cached_property
    def plant(self) -> UncertainPlant:
        return self._plant_at(self.point, plant_at(self.point, self.pair, self.scan, None, self.interval).frequencies)

    @cached_property
    def across_range(self) -> list[tuple[SteadyState, UncertainPlant]]:
        points = [OperatingPoint(self.run.model, state) for state, _ in self.slave.across_range]
        return [(at.state, equally_uncertain(self._plant_at(at, self.plant.frequencies), self.plant)) for at in points]

    def tags_in(self, entry: DataEntry) -> LoopTags:
        """The log's master may work in per cent, so the slave's setpoint stands for its output."""
        if not (setpoint := self.slave.tags_in(entry).setpoint):
            raise UserError("Add the slave's SP to the export: the log does not hold it.")
        return replace(super().tags_in(entry), input=setpoint)

    @property
    def sticking(self) -> None:
        """The valve is the slave's."""

    @cached_property
    def record(self) -> LoopRecord | None:
        return None


@dataclass(frozen=True, eq=False)
class AmongOthers(ControlledProcess):
    """One of several loops, with the others closed."""

    closed: UncertainPlant = field(kw_only=True)
    alone: ControlledProcess = field(kw_only=True)

    @cached_property
    def plant(self) -> UncertainPlant:
        return self.closed

    @cached_property
    def across_range(self) -> list[tuple[SteadyState, UncertainPlant]]:
        return []

    def __post_init__(self) -> None:
        """What the log shows of the loop is slow to find, and is the same."""
        vars(self).update({name: getattr(self.alone, name) for name in ("assessment", "cascade", "noise", "point")})

    @cached_property
    def record(self) -> LoopRecord | None:
        return None


def interaction_of(processes: Sequence[ControlledProcess], options: Sequence[TuneOptions]) -> Interaction:
    """Outputs count by their spans if all are given, and otherwise by their standard deviations in the log."""
    point, interface = processes[0].point, processes[0].run.model.interface
    if any(each.plant.nominal.poles[0] >= 1 for each in processes):
        raise UserError("Tune these loops one by one. The process is open-loop unstable, so it cannot run in manual.")
    scan = max(each.plant.scan for each in processes)
    lowest, highest = min(each.plant.frequencies[0] for each in processes), 0.999 * np.pi / scan
    peaks = [abs(pole) for each in processes for pole in resonances(point, each.pair) if abs(pole) < highest]
    slow = np.geomspace(lowest, 1e3 * lowest, 12, endpoint=False)
    grid = np.geomspace(1e3 * lowest, highest, int(POINTS_A_DECADE * np.log10(highest / lowest / 1e3)))
    grid = np.unique(np.concatenate([slow, grid, peaks]))
    outputs, inputs = np.transpose([each.pair for each in processes])
    paths = [
        [_delayed(plant_at(point, (each.pair[0], int(source)), scan, grid), each.interval) for source in inputs]
        for each in processes
    ]
    spans = np.array([each.pv_high - each.pv_low for each in options])
    scales = spans if (spans > 0).all() else interface.output_scaling.deviation[outputs]
    return Interaction(paths, scales, interface.input_scaling.deviation[inputs])


def steady_gains(point: OperatingPoint, outputs: Sequence[int], inputs: Sequence[int]) -> Array:
    """An integrating output counts by its rates."""
    gains = np.array([[point.gains[row, at].value for at in inputs] for row in outputs])
    rates = np.array([[point.integrates(row, at) for at in inputs] for row in outputs]) & (gains != 0)
    return np.asarray(gains * (rates | ~rates.any(axis=1, keepdims=True)))


def relative_gains_of(point: OperatingPoint, pairs: Sequence[Pair]) -> Array:
    """Of these loops' outputs and inputs, in their order."""
    outputs, inputs = zip(*pairs, strict=True)
    return relative_gains(
        steady_gains(point, outputs, inputs) / point.model.interface.gain_units[np.ix_(outputs, inputs)]
    )


def best_pairing(point: OperatingPoint, outputs: Sequence[int], inputs: Sequence[int], count: int) -> list[Pair]:
    """That whose relative gains are positive and nearest to one; empty if none has only positive ones."""
    choices = (
        list(zip(rows, columns, strict=True))
        for rows in combinations(outputs, count)
        for columns in permutations(inputs, count)
    )
    found = [(np.diag(relative_gains_of(point, pairs)), pairs) for pairs in islice(choices, TRIED_PAIRINGS)]
    positive = [(float(np.abs(np.log(gains)).sum()), pairs) for gains, pairs in found if (gains > 0).all()]
    return min(positive, default=(0.0, []))[1]


def pairing_text(point: OperatingPoint, pairs: Sequence[Pair]) -> str:
    interface = point.model.interface
    return listed([f"{interface.outputs[row].name} with {interface.inputs[at].name}" for row, at in pairs])


def paired_loops(process: ControlledProcess) -> list[Pair]:
    """The model's loops side by side: those that tags or feedback show or else, if it is square, the best pairing."""
    recipe, run = process.entry.recipe, process.run
    count = len(recipe.outputs)
    if count < 2 or len(process.manipulated) < 2 or process.cascade:
        return []
    tagged = {
        (recipe.outputs.index(each.output), recipe.inputs.index(each.input))
        for each in named_loops(process.entry.logs[0])
        if each.output in recipe.outputs and each.input in recipe.inputs
    }
    shown = tagged or {(each.output, each.input) for each in run.fit.loops}
    known = sorted(pair for pair in shown if pair[1] in process.manipulated)
    if len(known) > 1 and all(len(set(side)) == len(known) for side in zip(*known, strict=True)):
        return known
    square = count == len(process.manipulated) <= MOST_LOOPS
    return best_pairing(process.point, range(count), process.manipulated, count) if square else []

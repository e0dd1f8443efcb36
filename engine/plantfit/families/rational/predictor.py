"""One output's transfer functions, which share their poles. The numerators and each segment's start enter linearly, so
only poles and dead times are searched for. Times are in samples, and signals are scaled."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from plantfit.common.arrays import Array
from plantfit.data.dataset import Segment
from plantfit.data.observations import observations
from plantfit.estimation.band import Band
from plantfit.estimation.disturbance import Disturbance
from plantfit.estimation.estimator import improvements, steady_drift, tempered
from plantfit.estimation.least_squares import refined
from plantfit.estimation.likelihood import Estimate, evaluate
from plantfit.estimation.noise_search import best_of
from plantfit.estimation.predictor import Prediction, Predictor, Simulation, level_column, start_columns
from plantfit.estimation.review import review
from plantfit.families.rational.chain import Chain
from plantfit.families.state_space.subspace import subspace_model
from plantfit.models.responses import Inputs
from plantfit.training.dead_time import delayed
from plantfit.training.sample_rate import coarsen

FASTEST, DAMPINGS = 0.05, (1e-4, 300.0)  # the bounds of a time constant in samples, and of a damping
STRIDES, ROWS_PER_POLE = (1, 3, 9, 27, 81), 30  # of the subspace estimates that a fit starts from
FIRST_STEPS, STEPS, POLISHED = 5, 40, 2
SCANNED_TIMES, SCANNED_DAMPINGS = 30, (0.03, 0.3)  # where a missed resonance is looked for


def _shape_of(poles: np.ndarray) -> Array:
    """From poles in the s plane: the fastest pairs first."""
    real = sorted(-1 / poles[poles.imag == 0].real)
    single = [real.pop()] if len(real) % 2 else []
    pairs = [(1 / abs(pole), -pole.real / abs(pole)) for pole in poles[poles.imag > 0]]
    pairs += [(np.sqrt(a * b), (a + b) / (2 * np.sqrt(a * b))) for a, b in zip(real[::2], real[1::2], strict=True)]
    return np.r_[np.ravel(sorted(pairs)), single]


class RationalPredictor(Predictor):
    """Its coordinates are the logarithms of the chain's shape, and then each input's dead time."""

    def __init__(
        self,
        segments: Sequence[Segment],
        output: int,
        orders: tuple[int, int],
        dead_times: Sequence[tuple[float, float]],
        band: Band | None,
        *,
        integrating: bool,
        standstill: float | None = None,
    ) -> None:
        """`orders` are the numbers of poles and of zeros, and `dead_times` each one's bounds. With a `standstill`, the
        output is a speed, and the side of that value on which it lies drives the plant too."""
        speeds = np.concatenate([each.outputs[:, output] for each in segments])
        self._direction = None if standstill is None else np.sign(speeds - standstill)
        self._segments, self._output, self.band, self._integrating = segments, output, band, integrating
        self.count, self._zeros = orders[0] - integrating, orders[1]  # `count` poles are fitted
        self.seen, self.inputs = [observations(segments, output)], Inputs(segments)
        self._firsts = np.unique(self.inputs.starts)[1:]
        times = np.log([FASTEST, 10 * self.inputs.longest])
        shape = [np.log(DAMPINGS) if at % 2 else times for at in range(self.count)]
        self.lower, self.upper = np.transpose([*shape, *dead_times])
        self.size = len(self.lower) + len(dead_times) * (self._zeros + 1)

    def chain(self, point: Array) -> Chain:
        return Chain(np.exp(point[: self.count]).tolist(), integrating=self._integrating)

    def _response(self, point: Array, signal: Array, dead_time: float) -> Array:
        """On every row: the last states under this signal, from rest."""
        chain = self.chain(point)
        rest, whole = 0.0 if self._integrating else self._rest(point), chain.held(1)[1] @ chain.b
        late, parts = chain.held(1 - dead_time % 1)[1] @ chain.b, []
        for values in np.split(signal, self._firsts):
            moves = values if self._integrating else values - values[0]
            taps = (delayed(moves, int(dead_time) + lag) for lag in (1, 2))
            forcing = np.column_stack(list(taps)) @ np.array([late, whole - late])
            parts.append(chain.run(forcing)[:, -self._zeros - 1 :] + rest * values[0])
        return np.vstack(parts)

    def _of_input(self, point: Array, source: int, signal: Array) -> Array:
        return self._response(point, signal - signal[0], point[self.count + source])

    def simulate(self, point: Array, near: Simulation | None = None) -> Simulation:
        """Its columns are the level, the starts and the friction, and each input's part of the numerator."""
        (seen,), chain, inputs = self.seen, self.chain(point), self.inputs
        motions = chain.run(np.outer(np.arange(inputs.longest) == 0, chain.b))[inputs.age]
        # No disturbance takes up an integrator's drift in a band, so there it is one of the starts.
        motions = np.column_stack([motions, inputs.age]) if self._integrating and self.band else motions
        nuisances = [level_column(seen), *([] if inputs.move_at_once else [start_columns(seen, motions[seen.rows])])]
        if self._direction is not None:
            nuisances.append(self._response(point, self._direction, 0.0)[seen.rows])
        forced = (self._of_input(point, at, each)[seen.rows] for at, each in enumerate(inputs.values.T))
        columns, count = np.column_stack([*nuisances, *forced]), sum(each.shape[1] for each in nuisances)
        return Simulation(point, [Prediction(0.0, columns, count, from_rest=inputs.move_at_once)])

    def friction(self, estimate: Estimate) -> float:
        """How much of the first input it takes up."""
        (output,), chain = estimate.outputs, self.chain(estimate.point)
        shares = output.coefficients[: output.prediction.nuisances][-self._zeros - 1 :]
        against = -chain.numerator(shares)[0] / abs(chain.numerator(self.shares(estimate)[0])[0])
        return 0.0 if self._direction is None else float(against)

    def scales(self, simulation: Simulation) -> Array:
        return np.r_[np.ones(self.count), 1 + simulation.point[self.count :] / 5]

    def shares(self, estimate: Estimate) -> Array:
        """Of the last states in the output: (inputs, zeros + 1)."""
        (output,) = estimate.outputs
        return output.coefficients[output.prediction.nuisances :].reshape(-1, self._zeros + 1)

    def through(self, estimate: Estimate, output: int, source: int, signal: Array) -> Array:
        return np.dot(self._of_input(estimate.point, source, signal), self.shares(estimate)[source])

    def level(self, estimate: Estimate) -> float:
        """With the inputs at their means; of an integrator, its drift."""
        (output,) = estimate.outputs
        if self._integrating:
            rates = [self.chain(estimate.point).numerator(each)[0] for each in self.shares(estimate)]
            return steady_drift(estimate) - float(rates @ self.inputs.values[0])
        at_start = output.nuisances[0, 0] * output.coefficients[0] + np.median(output.errors)
        return float(at_start - self.shares(estimate) @ self._rest(estimate.point) @ self.inputs.values[0])

    def _rest(self, point: Array) -> Array:
        chain = self.chain(point)
        return np.asarray(-np.linalg.solve(chain.a, chain.b)[-self._zeros - 1 :], float)

    def at(self, point: Array, noise: Disturbance) -> Estimate:
        return evaluate(self, self.simulate(np.clip(point, self.lower, self.upper)), [noise])

    def _shapes(self, dead_times: Sequence[float]) -> Iterator[Array]:
        """Logarithms to start from: lags spread over the record, and subspace estimates at several rates."""
        yield np.log(_shape_of(-np.geomspace(10 / self.inputs.longest, 0.5, self.count + 2)[1:-1].astype(complex)))
        segments = [self.band.filtered(each) if self.band else each for each in self._segments]
        for stride in STRIDES if self.count else ():
            if self.inputs.longest < stride * ROWS_PER_POLE * self.count:
                break
            coarse = [coarsen(each, stride, [int(dead) + 1 for dead in dead_times]) for each in segments]
            outputs = [each.outputs[:, [self._output]] for each in coarse]
            outputs = [np.diff(each, axis=0, prepend=each[:1]) if self._integrating else each for each in outputs]
            with suppress(np.linalg.LinAlgError, ValueError):
                a = subspace_model([(s.inputs, y) for s, y in zip(coarse, outputs, strict=True)], self.count).a
                poles = np.linalg.eigvals(a).astype(complex)
                yield np.log(_shape_of(np.log(np.where(poles.imag, poles, np.abs(poles) + 1e-9)) / stride))

    def _relocated(self, best: Estimate) -> Estimate:
        """With the pair of poles that matters least in its best other place: it may have missed a resonance."""
        band = self.band or Band(0, 0.5)
        speeds = 2 * np.pi * np.geomspace(max(band.low, 3 / self.inputs.longest), band.high, SCANNED_TIMES)

        def moved(at: int, speed: float, damping: float) -> Estimate:
            point = best.point.copy()
            point[at : at + 2] = np.log([1 / speed, damping])
            return self.at(point, best.disturbances[0])

        spare = min(range(0, self.count - 1, 2), key=lambda at: moved(at, 1 / FASTEST, 1.0).cost)
        return best_of(*(moved(spare, speed, damping) for speed in speeds for damping in SCANNED_DAMPINGS))

    def estimates(self, dead_times: Sequence[float], colour: str, *, fed_back: bool, rough: bool) -> Iterator[Estimate]:
        """Ever better ones, from a guess of the dead times. Under feedback, only a fitted disturbance is unbiased.
        A `rough` one will do to compare structures."""
        noise = Disturbance(colour != "white", log_ratio=-4.0, drifting=colour != "white")
        choices = dict.fromkeys([tuple(dead_times), tuple(self.lower[self.count :])])
        starts = [self.at(np.r_[shape, dead], noise) for dead in choices for shape in self._shapes(dead)]
        yield (best := best_of(*starts))
        for kept, steps in ((2 * POLISHED, FIRST_STEPS), (1, 2 * FIRST_STEPS) if rough else (POLISHED, STEPS)):
            starts = sorted(starts, key=lambda each: each.cost)[:kept]
            yield (best := best_of(*(starts := [refined(each, steps, disturbances=False) for each in starts])))
        for _ in range(self.count // 2):
            if (other := refined(self._relocated(best), STEPS, disturbances=False)).cost > best.cost - best.charge:
                break
            yield (best := other)
        if rough:
            yield refined(best, FIRST_STEPS)
        elif colour != "white":
            plain = best
            for best in improvements([plain], colour, STEPS):
                yield best
            if colour != "coloured" and not fed_back and review(best).misses_much:
                yield tempered(plain.under(best.disturbances))

    def sorted(self, estimate: Estimate) -> Estimate:
        """The same model, with its chain in the order that is shown."""
        shape = np.log(_shape_of(self.chain(estimate.point).poles()))
        return self.at(np.r_[shape, estimate.point[self.count :]], estimate.disturbances[0])

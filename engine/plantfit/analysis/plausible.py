"""The other plants that the log allows, at one operating point. Every interval is read from their spread."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from statistics import NormalDist

import numpy as np

from plantfit.analysis.equilibrium import followed
from plantfit.analysis.linear import Linearization
from plantfit.analysis.tuning import LATE, first_order, integrator
from plantfit.common.arrays import Array
from plantfit.common.stopping import checkpoint
from plantfit.estimation.uncertainty import PairError, Uncertainty
from plantfit.families.registry import transfers_of
from plantfit.models.model import Member, Model
from plantfit.models.responses import filtered
from plantfit.models.transfer import Transfer

NUDGE = 1e-3  # of a direction, for finite differences
DRAWS = 120


@dataclass(frozen=True, eq=False)
class Plausible(ABC):
    """Each answer is for one pair, with the draws along its first axis."""

    linear: Linearization

    @cached_property
    def _step(self) -> Callable[[Linearization, int], Array]:
        return cache(Linearization.step)

    @abstractmethod
    def gains(self, output: int, source: int) -> Array: ...

    @abstractmethod
    def times(self, output: int, source: int, samples: int) -> Array:
        """Time constant and dead time. The response settles within `samples`."""

    @abstractmethod
    def steps(self, output: int, source: int, samples: Array) -> Array:
        """The response to a unit step, so many whole samples after it."""

    @abstractmethod
    def frequency_responses(self, output: int, source: int, frequencies: Array) -> np.ndarray:
        """Of the sampled plant, at frequencies in rad/s."""


@dataclass(frozen=True, eq=False)
class _Drawn(Plausible):
    rows: dict[tuple[int, int], Array]

    def _transfers(self, output: int, source: int, count: int | None = None) -> list[Transfer]:
        rows = self.rows.get((output, source))
        return (
            [Transfer(0.0)]
            if rows is None
            else [Transfer.of_row(row) for row in rows[:: max(len(rows) // (count or len(rows)), 1)]]
        )

    def gains(self, output: int, source: int) -> Array:
        return self.rows.get((output, source), np.zeros((1, 1)))[:, 0]

    def times(self, output: int, source: int, samples: int) -> Array:
        checkpoint()
        drawn = np.array([(each.time_constant, each.dead_time) for each in self._transfers(output, source)])
        return np.maximum(drawn, 0) if np.median(drawn[:, 0]) >= 0 else drawn

    def steps(self, output: int, source: int, samples: Array) -> Array:
        time = samples * self.linear.model.interface.dt
        return np.array([each.step(time) for each in self._transfers(output, source, DRAWS)])

    def frequency_responses(self, output: int, source: int, frequencies: Array) -> np.ndarray:
        hold = np.exp(-0.5j * frequencies * self.linear.model.interface.dt)
        return hold * np.array(
            [each.frequency_response(frequencies) for each in self._transfers(output, source, DRAWS)]
        )


@dataclass(frozen=True, eq=False)
class _Propagated(Plausible):
    """By the delta method. An average is as uncertain as its members are, and as they differ from it."""

    roots: tuple[Array, ...]

    @cached_property
    def _members(self) -> list[tuple[Linearization, list[Linearization]]]:
        """Each one alone, and nudged in each of its directions."""
        model, state, found = self.linear.model, self.linear.state, []
        for member, z, root in zip(model.members, state.z, self.roots, strict=False):
            nudged = [
                Model(model.interface, (Member(member.dynamics, member.weights + NUDGE * change),))
                for change in (0 * root[0], *root)
            ]
            states = [followed(each, replace(state, z=(z,))) for each in nudged]
            if all(states):
                nominal, *others = (Linearization(each, at) for each, at in zip(nudged, states, strict=True) if at)
                found.append((nominal, others))
        return found

    def _spread(self, quantity: Callable[[Linearization], np.ndarray]) -> np.ndarray:
        """Changes whose squares sum to the variance."""
        whole, changes = quantity(self.linear), []
        for nominal, others in self._members:
            checkpoint()
            base = quantity(nominal)
            changes += [base - whole, *((quantity(each) - base) / NUDGE for each in others)]
        return np.array(changes) / np.sqrt(len(self._members)) if changes else np.nan * whole[None]

    @staticmethod
    def _normal(centre: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """Draws with exactly the normal quantiles in each entry."""
        quantiles = np.array([NormalDist().inv_cdf((at + 0.5) / DRAWS) for at in range(DRAWS)])
        return np.asarray(centre + np.multiply.outer(quantiles, np.linalg.norm(changes, axis=0)))

    @cached_property
    def _gain_changes(self) -> np.ndarray:
        return self._spread(lambda linear: linear.state.gain)

    def gains(self, output: int, source: int) -> Array:
        return self._normal(self.linear.state.gain[output, source], self._gain_changes[:, output, source])

    def times(self, output: int, source: int, samples: int) -> Array:
        dt = self.linear.model.interface.dt

        def quantity(linear: Linearization) -> Array:
            summary = integrator if linear.integrating[output] else first_order
            found = summary(
                self._step(linear, samples)[:, output, source], linear.state.gain[output, source] or np.nan, dt
            )
            return np.array([found.time_constant, found.dead_time], float)

        whole_samples = [[0.0, dt / 4]]  # lags cannot place a dead time more finely
        with np.errstate(all="ignore"):
            return np.maximum(
                self._normal(quantity(self.linear), np.vstack([self._spread(quantity), whole_samples])), 0
            )

    def steps(self, output: int, source: int, samples: Array) -> Array:
        rows = samples.astype(int)

        def quantity(linear: Linearization) -> Array:
            return self._step(linear, int(rows.max()) + 1)[rows, output, source]

        return self._normal(quantity(self.linear), self._spread(quantity))

    def frequency_responses(self, output: int, source: int, frequencies: Array) -> np.ndarray:
        def quantity(linear: Linearization) -> np.ndarray:
            return linear.frequency_response(frequencies)[:, output, source]

        changes = self._spread(quantity)
        return np.asarray(quantity(self.linear) + np.random.default_rng(0).normal(size=(DRAWS, len(changes))) @ changes)


@dataclass(frozen=True, eq=False)
class _WithModelError(Plausible):
    """The scatter of the parameters, and beside it the error of the model's form."""

    parametric: Plausible
    uncertainty: Uncertainty

    def gains(self, output: int, source: int) -> Array:
        drawn, error = self.parametric.gains(output, source), self.uncertainty.error_of(output, source)
        if error is None:
            return drawn
        # What an integrating output could hide is a rate.
        rates = not error.relative and self.linear.integrating[output]
        return error.applied(
            drawn, error.weights @ [1 / each.time_constant if rates else 1 for each in error.transfers]
        )

    def times(self, output: int, source: int, samples: int) -> Array:
        """The error moves the time at which the response has come 63 % of its way."""
        drawn, error = self.parametric.times(output, source, samples), self.uncertainty.error_of(output, source)
        gain = self.linear.state.gain[output, source]
        if not (error and error.relative and self.linear.state.stable and gain) or self.linear.integrating[output]:
            return drawn
        step = self._step(self.linear, samples)[:, output, source]
        at = max(int((step / gain >= LATE).argmax()), 1)
        ahead = error.weights @ (self._lagged(error, step[: at + 1] / gain)[:, -1] - step[at] / gain)
        sooner = ahead * self.linear.model.interface.dt * gain / (step[at] - step[at - 1] + 1e-300)
        lags = drawn[:, 0] * np.exp(np.clip(-sooner[: len(drawn)] / (np.median(drawn[:, 0]) + 1e-300), -3, 3))
        return np.column_stack([lags, drawn[:, 1]])

    def _lagged(self, error: PairError, signal: Array) -> Array:
        """Through each of the error's terms."""
        terms = (each.scaled(1.0, 1 / self.linear.model.interface.dt) for each in error.transfers)
        return np.array([filtered(each, signal) if len(each.poles) else signal for each in terms])

    def steps(self, output: int, source: int, samples: Array) -> Array:
        drawn, error = self.parametric.steps(output, source, samples), self.uncertainty.error_of(output, source)
        if error is None:
            return drawn
        rows = samples.astype(int)
        step = (
            self._step(self.linear, int(rows.max()) + 1)[:, output, source]
            if error.relative
            else np.ones(rows.max() + 1)
        )
        return drawn + error.weights[: len(drawn) if len(drawn) > 1 else DRAWS] @ self._lagged(error, step)[:, rows]

    def frequency_responses(self, output: int, source: int, frequencies: Array) -> np.ndarray:
        drawn = self.parametric.frequency_responses(output, source, frequencies)
        error = self.uncertainty.error_of(output, source)
        return error.applied(drawn, error.frequency_responses(frequencies)) if error else drawn


def plausible_plants(linear: Linearization, uncertainty: Uncertainty | None) -> Plausible | None:
    parametric: Plausible
    if uncertainty and uncertainty.draws is not None and (transfers := transfers_of(linear.model)):
        parametric = _Drawn(linear, dict(zip(transfers, uncertainty.draws.swapaxes(0, 1), strict=True)))
    elif uncertainty and uncertainty.roots:
        parametric = _Propagated(linear, uncertainty.roots)
    else:
        return None
    return _WithModelError(linear, parametric, uncertainty)


def acting_inputs(model: Model) -> list[int]:
    if (transfers := transfers_of(model)) is None:
        return sorted({source for member in model.members for source, _ in member.dynamics.input_taps})
    return sorted({source for (_, source), transfer in transfers.items() if transfer.gain})

"""The dynamics around a static map. NARX and state-space models are the same recurrence, in scaled units:

    r[t] = z at the feedback taps, then u at the input taps
    z[t] = step(r[t]), whose last channels are the outputs

While measurements are available (the warm-up), z[t] is corrected by `gain @ (measured - predicted)`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from plantfit.common.arrays import Array, Mask
from plantfit.models.banded import Taps
from plantfit.models.graph import Expr, concat
from plantfit.models.network import Network
from plantfit.models.parameters import Parameter, numbered
from plantfit.models.static_map import StaticMap


def first_lags(taps: Sequence[tuple[int, int]], inputs: int) -> tuple[int, ...]:
    """For each input; 1 for one that is not read."""
    return tuple(min((lag for source, lag in taps if source == at), default=1) for at in range(inputs))


@dataclass(frozen=True)
class Dynamics(ABC):
    map: StaticMap
    n_inputs: int
    n_outputs: int
    input_taps: Taps
    kind: ClassVar[str]  # its name in files

    @property
    @abstractmethod
    def feedback(self) -> Taps: ...

    @property
    def channels(self) -> int:
        return self.map.n_out

    @property
    def states(self) -> int:
        """The channels of z that no sensor measures."""
        return 0

    @property
    def integrators(self) -> dict[int, int]:
        """For each integrating output, the channel that holds its level."""
        return {}

    @property
    def size(self) -> int:
        """The number of weights: the map's, then those of the warm-up."""
        return self.map.size

    @cached_property
    def depth(self) -> int:
        """How many rows back the feedback reaches."""
        return max((lag for _, lag in self.feedback), default=1)

    @cached_property
    def history(self) -> int:
        """How many rows must pass before every tap holds real data."""
        return max([self.depth, *(lag for _, lag in self.input_taps)])

    @property
    def first_lags(self) -> tuple[int, ...]:
        return first_lags(self.input_taps, self.n_inputs)

    def penalised(self) -> Array:
        return np.pad(self.map.penalised(), (0, self.size - self.map.size))

    def parameters(self) -> tuple[Parameter, ...]:
        return self.map.parameters() + numbered("warm-up weight", self.size - self.map.size)

    def linear_weights(self) -> Mask:
        return np.pad(self.map.linear_weights(), (0, self.size - self.map.size))

    def tapped_inputs(self, inputs: Array) -> Array:
        """(samples, input taps). Before the first row each input is taken to have held its first value."""
        rows = np.arange(len(inputs))
        columns = [inputs[np.maximum(rows - lag, 0), index] for index, lag in self.input_taps]
        return np.column_stack(columns) if columns else inputs[:, :0]

    def regressors(self, inputs: Array, outputs: Array) -> Array:
        """r for every row, from measured outputs. Only dynamics without hidden states have them."""
        rows = np.arange(len(inputs))
        past = [outputs[np.maximum(rows - lag, 0), index] for index, lag in self.feedback]
        return np.column_stack([*past, self.tapped_inputs(inputs)])

    @abstractmethod
    def warmup_matrices(self, weights: Array) -> tuple[Array, Array]:
        """The correction gain, and the matrix that turns the first row's [y, u, 1] into the z before it."""

    def evaluate(self, weights: Array, r: Array) -> Array:
        """For one weight vector, or for a population with `r` as (candidates, samples, taps)."""
        return self.map.evaluate(weights, r)

    def linearize(self, weights: Array, r: Array) -> tuple[Array, Array]:
        return self.map.linearize(weights, r)

    def jacobian_sums(self, weights: Array, r: Array, pulls: Array, out: Array) -> None:
        self.map.jacobian_sums(weights, r, pulls, out)

    def weight_gradient(self, weights: Array, r: Array, pull: Array) -> Array:
        return self.map.weight_gradient(weights, r, pull)

    def describe(self, weights: Array, r: Expr) -> Expr:
        return self.map.describe(weights, r)


@dataclass(frozen=True)
class Narx(Dynamics):
    """z is the outputs themselves, so measurements simply replace it."""

    output_taps: Taps
    kind = "narx"

    @property
    def feedback(self) -> Taps:
        return self.output_taps

    def warmup_matrices(self, weights: Array) -> tuple[Array, Array]:
        return np.eye(self.n_outputs), np.eye(self.n_outputs, self.n_outputs + self.n_inputs + 1)


@dataclass(frozen=True)
class StateSpace(Dynamics):
    """z[t] is the next state, then the outputs. The map gives each state's change, in units of its `rate`.

    Each output in `integrating` owns one of the last states. That state is added to the output and hidden from the
    map, so that nothing depends on its level.
    """

    rates: tuple[float, ...]
    integrating: tuple[int, ...] = ()
    kind = "state-space"

    @property
    def states(self) -> int:
        return len(self.rates)

    @property
    def integrators(self) -> dict[int, int]:
        return {output: state for state, output in enumerate(self.integrating, self.states - len(self.integrating))}

    @cached_property
    def feedback(self) -> Taps:
        return tuple((state, 1) for state in range(self.states))

    @property
    def size(self) -> int:
        return self.map.size + self.states * (2 * self.n_outputs + self.n_inputs + 1)

    @cached_property
    def visible(self) -> np.ndarray:
        """The taps that the map sees."""
        return np.r_[: self.states - len(self.integrating), self.states : self.states + len(self.input_taps)]

    @cached_property
    def _carry(self) -> Array:
        carry = np.zeros((self.channels, self.states + len(self.input_taps)))
        carry[: self.states, : self.states] = np.eye(self.states)
        for output, state in self.integrators.items():
            carry[self.states + output, state] = 1
        return carry

    @cached_property
    def _scale(self) -> Array:
        return np.r_[self.rates, np.ones(self.n_outputs)]

    def penalised(self) -> Array:
        """An integrating output may differ from its state by about one step's change. More would fit a free run as
        well, but a short warm-up could no longer read the other states from the output's slope."""
        strength = super().penalised()
        for output, state in self.integrators.items():
            strength[: self.map.size][self.map.readout_weights(self.states + output)] = 100 / self.rates[state] ** 2
        return strength

    def observer(self, weights: Array) -> Array:
        """A view of the warm-up's weights: for each state its gain, then its start from [y, u, 1]."""
        return weights[..., self.map.size :].reshape(*weights.shape[:-1], self.states, -1)

    def warmup_matrices(self, weights: Array) -> tuple[Array, Array]:
        observer = self.observer(weights)
        padded = np.concatenate([observer, np.zeros((*weights.shape[:-1], self.n_outputs, observer.shape[-1]))], -2)
        return padded[..., : self.n_outputs], padded[..., self.n_outputs :]

    def _seen(self, r: Array) -> Array:
        return r[..., self.visible] if self.integrating else r

    def evaluate(self, weights: Array, r: Array) -> Array:
        return super().evaluate(weights[..., : self.map.size], self._seen(r)) * self._scale + r @ self._carry.T

    def linearize(self, weights: Array, r: Array) -> tuple[Array, Array]:
        if isinstance(self.map, Network) and self.map.linear_term and not (self.map.sigmoid_output or self.integrating):
            # The rates and the carry go into the last layer, which spares three passes over every Jacobian.
            folded = weights[: self.map.size].copy()
            layers = self.map.layers(folded)
            layers.output[:] *= self._scale[:, None]
            layers.linear[:], layers.bias[:] = (
                layers.linear * self._scale[:, None] + self._carry,
                layers.bias * self._scale,
            )
            return self.map.linearize(folded, r)
        values, jacobians = self.map.linearize(weights[: self.map.size], self._seen(r))
        jacobians *= self._scale[:, None]
        if self.integrating:
            jacobians = np.insert(jacobians, [self.states - len(self.integrating)] * len(self.integrating), 0, axis=2)
        jacobians += self._carry
        return values * self._scale + r @ self._carry.T, jacobians

    def jacobian_sums(self, weights: Array, r: Array, pulls: Array, out: Array) -> None:
        super().jacobian_sums(weights[: self.map.size], self._seen(r), pulls * self._scale[:, None], out)

    def weight_gradient(self, weights: Array, r: Array, pull: Array) -> Array:
        return self.map.weight_gradient(weights[: self.map.size], self._seen(r), pull * self._scale)

    def describe(self, weights: Array, r: Expr) -> Expr:
        change = self.map.describe(weights[: self.map.size], r[self.visible]) * self._scale
        outputs = change[self.states :]
        if self.integrating:
            outputs += r.times(self._carry[self.states :])
        return concat([r[: self.states] + change[: self.states], outputs])

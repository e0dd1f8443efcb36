"""One hidden layer with an optional linear term beside it. With no hidden units it is the linear model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plantfit.common.arrays import Array, Mask
from plantfit.models.banded import weighted_sums
from plantfit.models.graph import Expr, constant
from plantfit.models.parameters import Parameter
from plantfit.models.static_map import CACHE_BLOCK, StaticMap

# A sigmoid output unit spans this many standard deviations either side of the mean.
SIGMOID_OUTPUT_REACH = 5.0


class Layers(NamedTuple):
    """Views into a weight vector, or into a population of them."""

    hidden: Array  # (units, n_in)
    hidden_bias: Array  # (units,)
    output: Array  # (n_out, units)
    linear: Array  # (n_out, n_in); no columns when the linear term is off
    bias: Array  # (n_out,)


@dataclass(frozen=True)
class Network(StaticMap):
    units: int
    activation: str = "tanh"  # or "sigmoid"
    linear_term: bool = True
    sigmoid_output: bool = False
    linear_only: int = 0  # how many of the last regressors reach only the linear term
    kind, json_version = "network", 1

    @property
    def is_linear(self) -> bool:
        return not self.units and not self.sigmoid_output

    @property
    def network(self) -> "Network":
        return self

    @property
    def _readout_width(self) -> int:
        return self.units + self.n_in * self.linear_term + 1

    @property
    def _hidden_size(self) -> int:
        return self.units * (self.n_in + 1)

    @property
    def size(self) -> int:
        return self._hidden_size + self.n_out * self._readout_width

    def _matrices(self, weights: Array) -> tuple[Array, Array]:
        lead = weights.shape[:-1]
        first = weights[..., : self._hidden_size].reshape(*lead, self.units, self.n_in + 1)
        return first, weights[..., self._hidden_size :].reshape(*lead, self.n_out, self._readout_width)

    def layers(self, weights: Array) -> Layers:
        first, readout = self._matrices(weights)
        output, linear = readout[..., : self.units], readout[..., self.units : -1]
        return Layers(first[..., :-1], first[..., -1], output, linear, readout[..., -1])

    def penalised(self) -> Array:
        strength = np.ones(self.size)
        layers = self.layers(strength)
        layers.linear[:] = layers.bias[:] = 0
        return strength

    def parameters(self) -> tuple[Parameter, ...]:
        regressors, units = [f"r{at + 1}" for at in range(self.n_in)], [f"h{at + 1}" for at in range(self.units)]
        unseen = regressors[self.n_in - self.linear_only :]
        summed = [*units, *(regressors if self.linear_term else ()), "bias"]
        return (
            *(Parameter(f"{name} in {unit}", fixed=name in unseen) for unit in units for name in (*regressors, "bias")),
            *(Parameter(f"{name} in value {at + 1}") for at in range(self.n_out) for name in summed),
        )

    def linear_weights(self) -> Mask:
        return np.arange(self.size) >= self._hidden_size

    def readout_weights(self, value: int) -> Mask:
        first = self._hidden_size + value * self._readout_width
        return np.isin(np.arange(self.size), range(first, first + self._readout_width - 1))

    def _forward(self, layers: Layers, x: Array) -> tuple[Array, Array]:
        hidden = x @ layers.hidden.mT
        hidden += layers.hidden_bias[..., None, :]
        hidden = np.tanh(hidden, out=hidden) if self.activation == "tanh" else 0.5 + 0.5 * np.tanh(0.5 * hidden)
        values = hidden @ layers.output.mT
        values += layers.bias[..., None, :]
        if self.linear_term:
            values += x @ layers.linear.mT
        return hidden, SIGMOID_OUTPUT_REACH * np.tanh(0.5 * values) if self.sigmoid_output else values

    def _hidden_slope(self, hidden: Array) -> Array:
        return 1 - hidden * hidden if self.activation == "tanh" else hidden * (1 - hidden)

    def _output_slope(self, values: Array) -> Array:
        return 0.5 * (SIGMOID_OUTPUT_REACH - values * values / SIGMOID_OUTPUT_REACH)

    def evaluate(self, weights: Array, x: Array) -> Array:
        return self._forward(self.layers(weights), x)[1]

    def linearize(self, weights: Array, x: Array) -> tuple[Array, Array]:
        layers = self.layers(weights)
        hidden, values = self._forward(layers, x)
        # The linear term is one more path, whose slope is one: a single product is far quicker than a sum beside it.
        paths, slopes = np.zeros((self.units + 1, self.n_out, self.n_in)), np.ones((len(x), self.units + 1))
        paths[:-1], slopes[:, :-1] = layers.output.T[:, :, None] * layers.hidden[:, None, :], self._hidden_slope(hidden)
        paths[-1, :, : layers.linear.shape[1]] = layers.linear
        jacobians = (slopes @ paths.reshape(len(paths), -1)).reshape(len(x), self.n_out, self.n_in)
        if self.sigmoid_output:
            jacobians *= self._output_slope(values)[:, :, None]
        return values, jacobians

    def _features(self, hidden: Array, x: Array) -> tuple[Array, Array]:
        """What the first layer and the readout each multiply their weights by."""
        both = np.hstack([hidden, x, np.ones((len(x), 1))])
        return both[:, self.units :], both if self.linear_term else np.delete(both, np.s_[self.units : -1], axis=1)

    def fill_jacobian(self, weights: Array, x: Array, out: Array) -> None:
        layers = self.layers(weights)
        hidden, values = self._forward(layers, x)
        into_first, into_readout = self._features(hidden, x)
        gain = self._output_slope(values) if self.sigmoid_output else np.ones((1, self.n_out))
        first, readout = self._matrices(out)
        back = self._hidden_slope(hidden)[:, None, :] * (gain[:, :, None] * layers.output)
        np.einsum("nou,ni->noui", back, into_first, out=first)
        for output in range(self.n_out):
            np.multiply(into_readout, gain[:, output, None], out=readout[:, output, output])

    def weight_gradient(self, weights: Array, x: Array, pull: Array) -> Array:
        layers = self.layers(weights)
        hidden, values = self._forward(layers, x)
        into_first, into_readout = self._features(hidden, x)
        if self.sigmoid_output:
            pull = pull * self._output_slope(values)
        back = (pull @ layers.output) * self._hidden_slope(hidden)
        return np.concatenate([(back.T @ into_first).ravel(), (pull.T @ into_readout).ravel()])

    def jacobian_sums(self, weights: Array, x: Array, pulls: Array, out: Array) -> None:
        """Without forming the Jacobian, most of which is zeros and repeats."""
        layers, (chunks, length, _, _) = self.layers(weights), pulls.shape
        hidden, values = self._forward(layers, x)
        into_first, into_readout = self._features(hidden, x)
        if self.sigmoid_output:
            pulls = pulls * self._output_slope(values).reshape(chunks, length, -1, 1)
        weighted_sums(pulls, into_readout, out[..., self._hidden_size :])
        if not self.units:
            return
        derivatives, first = self._hidden_slope(hidden), out[..., : self._hidden_size]
        if self.n_out == 1:  # nothing repeats, so one large product beats many small ones
            jacobian = (derivatives * layers.output).T.copy()[:, None] * into_first.T.copy()
            np.matmul(pulls[:, :, 0].mT, jacobian.reshape(-1, chunks, length).transpose(1, 2, 0), out=first)
        else:
            back = layers.output.T.copy() @ pulls
            back *= derivatives.reshape(chunks, length, -1, 1)
            weighted_sums(back, into_first, first)

    def _as_tanh(self, weights: Array) -> Array:
        """The same function with tanh units: sigmoid(a) = (1 + tanh(a / 2)) / 2."""
        if self.activation == "tanh":
            return weights
        weights = weights.copy()
        layers = self.layers(weights)
        for part in (layers.hidden, layers.hidden_bias, layers.output):
            part *= 0.5
        layers.bias[:] += layers.output.sum(axis=-1)
        return weights

    def population_errors(self, population: Array, x: Array, targets: Array) -> Array:
        count = len(population)
        first, readout = self._matrices(self._as_tanh(population).astype(np.float32))
        stacked = first.reshape(count * self.units, self.n_in + 1).copy()
        output = readout[:, :, : self.units].copy()
        direct = readout[:, :, self.units :].reshape(count * self.n_out, -1)
        columns = np.vstack([x.T, np.ones(len(x)), targets.T], dtype=np.float32)
        seen, wanted = columns[: self.n_in + 1], columns[self.n_in + 1 :]
        # One product adds the linear term and the bias and, with a linear output, takes the target away.
        minus = -np.tile(np.eye(self.n_out, dtype=np.float32), (count, 1)) * (not self.sigmoid_output)
        direct = np.hstack([direct, minus])
        hidden, total = np.empty((count, self.units, CACHE_BLOCK), np.float32), np.zeros(count)
        for begin in range(0, len(x), 4 * CACHE_BLOCK):
            rows = slice(begin, begin + 4 * CACHE_BLOCK)
            values = (direct @ columns[-direct.shape[1] :, rows]).reshape(count, self.n_out, -1)
            bends = np.empty_like(values)
            for start in range(0, values.shape[2], CACHE_BLOCK):
                block = seen[:, rows][:, start : start + CACHE_BLOCK]
                active = hidden.ravel()[: len(stacked) * block.shape[1]].reshape(len(stacked), block.shape[1])
                np.tanh(np.matmul(stacked, block, out=active), out=active)
                by_candidate = active.reshape(count, self.units, block.shape[1])
                np.matmul(output, by_candidate, out=bends[:, :, start : start + CACHE_BLOCK])
            values += bends
            if self.sigmoid_output:
                values = SIGMOID_OUTPUT_REACH * np.tanh(0.5 * values) - wanted[:, rows]
            flat = values.reshape(count, -1)
            total += np.vecdot(flat, flat)
        return total

    def describe(self, weights: Array, x: Expr) -> Expr:
        layers = self.layers(self._as_tanh(weights))
        values = constant(layers.bias)
        if self.linear_term:
            values += x.times(layers.linear)
        if self.units:
            values += (x.times(layers.hidden) + layers.hidden_bias).apply("tanh").times(layers.output)
        return (values * 0.5).apply("tanh") * SIGMOID_OUTPUT_REACH if self.sigmoid_output else values

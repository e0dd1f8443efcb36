"""A model's linear approximation at a steady state, in engineering units."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy  # which loads linalg on first use, after the window has opened

from plantfit.analysis.equilibrium import SteadyState, integrating_outputs
from plantfit.common.arrays import Array, Indices, Mask
from plantfit.families.registry import transfers_of
from plantfit.models import banded
from plantfit.models.dynamics import Dynamics, first_lags
from plantfit.models.local import companion, held
from plantfit.models.model import Model

FAINT_RESPONSE = 0.1  # of the pulse response just after; a second-order lag starts above this
FAINT_TAP = 0.05  # of an input's strongest tap: fainter leading taps are still dead time


class Part(NamedTuple):
    """One member, linearised."""

    dynamics: Dynamics
    jacobian: Array  # (channels, taps), scaled

    def by_input(self) -> Array:
        """(input taps, inputs): which input each tap reads."""
        return np.eye(self.dynamics.n_inputs)[[index for index, _ in self.dynamics.input_taps]]

    def lags(self) -> Indices:
        return np.array([lag for _, lag in self.dynamics.input_taps])

    def acting_lags(self, index: int) -> Indices:
        """The lags through which an input really acts."""
        strength = np.linalg.norm(self.jacobian[:, len(self.dynamics.feedback) :], axis=0)
        of_input = self.by_input()[:, index] > 0
        return self.lags()[of_input & (strength >= FAINT_TAP * strength[of_input].max(initial=0))]


class Matrices(NamedTuple):
    """x[k+1] = a x[k] + b v[k] and y[k] = c x[k] + d v[k], where v is each input, `delay` samples late."""

    a: Array
    b: Array
    c: Array
    d: Array
    delay: Indices


@dataclass(frozen=True, eq=False)
class Linearization:
    """Its inputs and outputs are deviations from the steady state."""

    model: Model
    state: SteadyState

    @cached_property
    def parts(self) -> list[Part]:
        inputs = self.model.interface.input_scaling.scale(self.state.inputs)[None]
        return [
            Part(m.dynamics, m.dynamics.linearize(m.weights, held(m.dynamics, z[None], inputs))[1][0])
            for m, z in zip(self.model.members, self.state.z, strict=True)
        ]

    @cached_property
    def integrating(self) -> Mask:
        return integrating_outputs(self.model)

    @cached_property
    def dead_samples(self) -> Indices:
        """For each input, its first acting lag less the one sample that any sampled plant takes."""
        firsts = [
            min((lag for part in self.parts for lag in part.acting_lags(index)), default=1)
            for index in range(len(self.state.inputs))
        ]
        if any(part.dynamics.states for part in self.parts):
            firsts = [self._first_response(index, int(first)) for index, first in enumerate(firsts)]
        return np.maximum(np.array(firsts) - 1, 0)

    def _first_response(self, index: int, lag: int) -> int:
        """Hidden states can hold a few samples of dead time that no tap shows."""
        reach = 3 + lag // 10
        step = self.step(lag + 2 * reach + 1)[:, :, index] / self.model.interface.gain_units[:, index]
        pulse = np.linalg.norm(np.diff(step, axis=0, prepend=0), axis=1)
        faint = [pulse[at] < FAINT_RESPONSE * pulse[at + 1 : at + reach + 1].max() for at in range(lag, lag + reach)]
        return lag + int(np.cumprod(faint).sum())

    @cached_property
    def poles(self) -> np.ndarray:
        """In the z plane; dead time adds none."""
        return np.concatenate([np.linalg.eigvals(companion(*part).a) for part in self.parts]).astype(complex)

    def step(self, samples: int) -> Array:
        """(samples, outputs, inputs): the response to a unit step in each input at sample 0."""
        total = np.zeros((samples, *self.model.interface.gain_units.shape))
        if (transfers := transfers_of(self.model)) is not None:  # each pair alone is far quicker than all their states
            for (output, source), transfer in transfers.items():
                total[:, output, source] = transfer.step(np.arange(samples, dtype=float) * self.model.interface.dt)
            return total
        for part in self.parts:
            dynamics, fed = part.dynamics, len(part.dynamics.feedback)
            jacobian = np.broadcast_to(part.jacobian[:, :fed], (samples, dynamics.channels, fed))
            reached = np.arange(samples)[:, None] >= part.lags()
            for index, of_input in enumerate(part.by_input().T):
                forcing = (reached * of_input) @ part.jacobian[:, fed:].T
                total[:, :, index] += banded.solve(jacobian, dynamics.feedback, forcing)[:, -dynamics.n_outputs :]
        return total * self.model.interface.gain_units / len(self.parts)

    def frequency_response(self, frequencies: Array) -> np.ndarray:
        """(frequencies, outputs, inputs), complex, at frequencies in rad/s."""
        total = np.zeros((len(frequencies), *self.model.interface.gain_units.shape), complex)
        for part in self.parts:
            dynamics, fed = part.dynamics, len(part.dynamics.feedback)
            lags = [lag for _, lag in dynamics.feedback + dynamics.input_taps]
            lagged = part.jacobian * np.exp(-1j * self.model.interface.dt * np.outer(frequencies, lags))[:, None]
            identity = np.eye(dynamics.channels)
            loop = identity - lagged[..., :fed] @ identity[[channel for channel, _ in dynamics.feedback]]
            total += np.linalg.solve(loop, lagged[..., fed:] @ part.by_input())[:, -dynamics.n_outputs :]
        return total * self.model.interface.gain_units / len(self.parts)

    def bode(self, frequencies: Array) -> tuple[Array, Array]:
        """Magnitude, and phase in degrees. Dead time is left out while unwrapping, so that no turn is skipped."""
        response = self.frequency_response(frequencies)
        late = self.model.interface.dt * frequencies[:, None, None] * self.dead_samples
        phase = np.unwrap(np.angle(response * np.exp(1j * late)), axis=0)
        return np.abs(response), np.degrees(phase - late)

    def matrices(self) -> Matrices:
        """The states are the members' companions, then the past inputs that remain once the pure delay is taken out."""
        interface, inputs = self.model.interface, len(self.state.inputs)
        taps = [tap for part in self.parts for tap in part.dynamics.input_taps]
        delay = np.maximum(np.array(first_lags(taps, inputs), int) - 1, 0)
        past = sorted({(index, age) for index, lag in taps for age in range(1, lag - delay[index] + 1)})
        # Columns: the past inputs, then the present ones.
        column = {slot: at for at, slot in enumerate([*past, *((index, 0) for index in range(inputs))])}
        pick = np.eye(len(column))
        tapped = pick[[column[index, lag - delay[index]] for index, lag in taps]]
        companions = [companion(*part) for part in self.parts]
        members = scipy.linalg.block_diag(*(each.a for each in companions))
        shift = pick[[column[index, age - 1] for index, age in past]]
        driven = scipy.linalg.block_diag(*(each.b for each in companions)) @ tapped
        following = np.block([[members, driven], [np.zeros((len(past), len(members))), shift]])
        outputs = np.hstack([*(each.c for each in companions), np.hstack([each.d for each in companions]) @ tapped])
        outputs *= interface.output_scaling.deviation[:, None] / len(companions)
        size, per_unit = len(following), 1 / interface.input_scaling.deviation
        b, d = following[:, size:] * per_unit, outputs[:, size:] * per_unit
        return Matrices(following[:, :size], b, outputs[:, :size], d, delay)

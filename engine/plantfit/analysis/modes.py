"""The poles that shape a linear model's response, apart from those that cancel, barely matter or only delay."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy  # which loads linalg on first use, after the window has opened

from plantfit.analysis.linear import Linearization, Part
from plantfit.common.arrays import Array
from plantfit.models.local import companion

STEP_SHARE = 0.05  # a mode matters if it makes this much of a step response
IMPULSE_SHARE = 0.25  # or this much of an impulse response, where fast modes show
WEAK_PAIR = 0.3  # a weaker input's modes are measured against this share of its output's strongest response
INTEGRATOR = 1e-9  # distance from one
SAME_MODE = 0.35  # members' poles in the s plane, this close relative to their size, are one mode of their average
REPEATED = 0.9  # a complex pair damped better than this is two equal lags
LONGEST_RESPONSE = 100_000  # samples


@dataclass(frozen=True)
class Mode:
    """A real pole, or a complex pair."""

    pole: complex  # in the s plane, 1/s

    @property
    def time_constant(self) -> float:
        """Seconds to die away by a factor of e; negative if it grows."""
        return -1 / self.pole.real

    @property
    def damping(self) -> float:
        return -self.pole.real / abs(self.pole)

    @property
    def period(self) -> float | None:
        return 2 * np.pi / self.pole.imag if self.pole.imag and abs(self.damping) < REPEATED else None


class _Candidate(NamedTuple):
    member: int
    pole: complex  # in the s plane, per sample
    step: Array  # its largest contribution for each (output, input), scaled
    impulse: Array


def _candidates(linear: Linearization, member: int, part: Part) -> list[_Candidate]:
    system, lags, depth = companion(*part), part.lags(), part.dynamics.depth
    if not len(system.a):
        return []
    poles, left, right = scipy.linalg.eig(system.a, left=True)
    # Modes are measured from the sample at which the input's own taps stop shaping the response.
    acting = [part.acting_lags(index) for index in range(part.dynamics.n_inputs)]
    begin = np.array([max(used.min(), used.max() - depth + 1) if len(used) else 0 for used in acting])
    powers = np.maximum(part.by_input() @ begin - 1 - lags, -depth)
    found = []
    for pole, w, v in zip(poles, left.T.conj(), right.T, strict=True):
        if pole.imag < 0 or abs(pole) < 1e-3 or abs(pole - 1) < INTEGRATOR:
            continue
        residue = np.outer(system.c @ v, (w @ system.b * pole**powers) @ part.by_input()) / (w @ v)
        residue[linear.integrating] *= pole - 1  # such an output is judged by its rate
        s = complex(np.log(pole))
        times = np.unique(np.round(np.linspace(0, 3, 13) / abs(s))) if s.real < 0 else np.zeros(1)
        shape = (2 if pole.imag else 1) * pole ** times[:, None, None] / len(linear.parts)
        step, impulse = (np.abs((shape * each).real).max(axis=0) for each in (residue / (pole - 1), residue))
        found.append(_Candidate(member, s, step, impulse))
    return found


def response_samples(linear: Linearization, poles: list[complex]) -> int:
    """Long enough for the slowest of these poles (per sample) to settle, or for an unstable one to show."""
    rates = [pole.real for pole in poles if pole.real]
    settling = 3 / max(rates) if rates and max(rates) > 0 else max((-6 / rate for rate in rates), default=0)
    settling = max(settling, 30 if linear.integrating.any() else 5)
    return linear.model.history + int(min(settling, LONGEST_RESPONSE)) + 2


def _yardstick(peaks: Array) -> Array:
    return np.maximum(peaks, WEAK_PAIR * peaks.max(axis=1, keepdims=True)) + 1e-300


def _alike(one: complex, other: complex) -> bool:
    return abs(one - other) < 0.5 * max(abs(one), abs(other))


def find_modes(linear: Linearization) -> tuple[Mode, ...]:
    """Growing modes first, then the slowest. Every growing mode is kept, however little it is excited."""
    candidates = [found for member, part in enumerate(linear.parts) for found in _candidates(linear, member, part)]
    step = (
        linear.step(min(response_samples(linear, [each.pole for each in candidates]), 20_000))
        / linear.model.interface.gain_units
    )
    step[:, linear.integrating] = np.diff(step[:, linear.integrating], axis=0, prepend=0)
    step_size = _yardstick(np.abs(step).max(axis=0))
    impulse_size = _yardstick(np.abs(np.diff(step, axis=0, prepend=0)).max(axis=0))
    groups: list[list[_Candidate]] = []
    for each in sorted(candidates, key=lambda each: -(each.step / step_size).max()):
        open_groups = [group for group in groups if all(other.member != each.member for other in group)]
        nearest = min(open_groups, key=lambda group: abs(group[0].pole - each.pole), default=None)
        if nearest and abs(nearest[0].pole - each.pole) < SAME_MODE * max(abs(each.pole), abs(nearest[0].pole)):
            nearest.append(each)
        else:
            groups.append([each])
    kept, strongest, common = [], [], []
    for group in groups:
        pole = complex(np.median([each.pole.real for each in group]), np.median([each.pole.imag for each in group]))
        in_step = (sum(each.step for each in group) / step_size).max() >= STEP_SHARE
        in_impulse = (sum(each.impulse for each in group) / impulse_size).max() >= IMPULSE_SHARE
        # A pole that is gone within a sample, or that flips sign with each one, belongs to the sampling.
        lasting, smooth = pole.real > -1, pole.imag < np.pi / 2
        if (
            pole.real > 0
            or (in_step and (lasting or (smooth and pole.real > -2)))
            or (in_impulse and lasting and smooth)
        ):
            kept.append(pole)
            common += [pole] if 2 * len(group) > len(linear.parts) else []
        elif in_step:
            strongest.append(pole)
    # Where a few members put a common mode somewhat elsewhere, that is no further mode.
    kept = [
        pole for pole in kept if pole in common or pole.real > 0 or not any(_alike(pole, shared) for shared in common)
    ]
    poles = [pole for pole in kept or strongest[:1] if pole.real]
    return tuple(Mode(pole / linear.model.interface.dt) for pole in sorted(poles, key=lambda pole: -pole.real))


def time_constants(modes: tuple[Mode, ...]) -> list[float]:
    """Of the stable modes, slowest first. An oscillation counts once, by its envelope."""
    return [
        mode.time_constant
        for mode in modes
        if mode.time_constant > 0
        for _ in range(2 if mode.pole.imag and mode.period is None else 1)
    ]

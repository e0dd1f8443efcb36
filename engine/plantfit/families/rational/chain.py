"""A denominator as a chain of sections, in samples. Each state is the input through the sections before it, so the last
m + 1 states span every numerator of degree m, and stay apart however far the poles do."""

from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np
import scipy

from plantfit.common.arrays import Array
from plantfit.common.work import charge, pass_work
from plantfit.models import banded


class Chain:
    def __init__(self, shape: Sequence[float], *, integrating: bool) -> None:
        """`shape` holds each pair of poles as 1/ω and a damping, then any single pole as a time constant."""
        pairs = [np.array([1.0, 2 * damping * time, time**2]) for time, damping in zip(shape[::2], shape[1::2])]  # noqa: B905
        single = [np.array([1.0, shape[-1]])] if len(shape) % 2 else []
        self.sections = ([np.array([0.0, 1.0])] if integrating else []) + single + pairs  # in rising powers of s
        self.order = len(shape) + integrating
        system, at = np.zeros((self.order, self.order + 1)), 0  # the last column is the input's
        for section in self.sections:
            if len(section) == 2:
                system[at, [at, at - 1]] = -section[0] / section[1], 1 / section[1]
            else:  # its scaled rate, then itself
                speed = section[2] ** -0.5
                system[at, [at, at + 1, at - 1]] = -section[1] / section[2], -speed, speed
                system[at + 1, at] = speed
            at += len(section) - 1
        self.a, self.b = system[:, :-1], system[:, -1]

    def held(self, time: float) -> tuple[Array, Array]:
        """exp(a · time), and its integral from zero."""
        both = np.eye(2 * self.order, k=self.order)
        both[: self.order, : self.order] = self.a
        left, right = np.hsplit(scipy.linalg.expm(both * time)[: self.order], 2)
        return left, right

    def run(self, forcing: Array) -> Array:
        """The states on every row, from rest, with each row's forcing added to them."""
        charge(pass_work(len(forcing), 0, self.order, 1) / 2)
        steps = np.broadcast_to(self._step, (len(forcing), self.order, self.order))
        return banded.solve(steps, tuple((state, 1) for state in range(self.order)), forcing)

    @cached_property
    def _step(self) -> Array:
        return self.held(1)[0]

    def poles(self) -> np.ndarray:
        """Slowest first, without the integrator's."""
        poles = np.array([pole for each in self.sections if each[0] for pole in np.roots(each[::-1])], complex)
        return poles[np.argsort(np.abs(poles), kind="stable")]

    def numerator(self, shares: Array) -> Array:
        """In rising powers of s, of the last states summed with these shares."""
        numerators: list[Array] = []
        for at, section in enumerate(self.sections):
            after = reduce(np.convolve, self.sections[at + 1 :], np.ones(1))
            numerators += [np.r_[0, section[2] ** 0.5 * after], after] if len(section) == 3 else [after]
        return shares @ np.array([np.pad(each, (0, len(shares) - len(each))) for each in numerators[-len(shares) :]])

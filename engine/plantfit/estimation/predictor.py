"""What a family tells the estimator about one structure on one record."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from plantfit.common.arrays import Array
from plantfit.data.observations import Observations
from plantfit.estimation.band import Band
from plantfit.models.responses import Inputs

if TYPE_CHECKING:
    from plantfit.estimation.likelihood import Estimate

NUDGE = 1e-5  # of a coordinate, for finite differences
LEVEL_DEVIATION = 2.0  # an output at rest lies about this many of its standard deviations from its mean, at most
MOST_FREE_STARTS = 40  # segments; any shorter ones are taken to begin at rest


@dataclass(frozen=True, eq=False)
class Prediction:
    """One output on its observed rows: `response`, plus a linear combination of `columns`. The estimator solves for
    their coefficients, so that only the other parameters are searched for (variable projection)."""

    response: Array | float
    columns: Array  # (observations, coefficients)
    nuisances: int = 0  # the first so many, such as a level or a start, have a standard normal prior and no charge
    signs: Array | None = None  # of the coefficients, where they are known; otherwise zero
    unstable: tuple[float, ...] = ()  # the plant's discrete poles outside the unit circle
    owns_drift: bool = False  # the model's own drift must be right, so the disturbance gets none
    from_rest: bool = False  # nor any other motion at its start: without a baseline, that would pass for the response

    def at(self, coefficients: Array) -> Array:
        return self.response + self.columns @ coefficients


@dataclass(frozen=True, eq=False)
class Simulation:
    point: Array
    outputs: Sequence[Prediction]
    details: Any = None  # whatever the predictor wants back, such as the states
    penalty: float = 0.0  # a further charge in the score; if it is infinite, a fit may pass here but not end here


class Predictor(ABC):
    """A structure's coordinates are bounded, and of about unit scale unless `scales` says otherwise."""

    seen: Sequence[Observations]  # for each output
    inputs: Inputs
    lower: Array
    upper: Array
    size: float = 0.0  # the parameters that the score charges for
    longest_step = 3.0  # in any coordinate's scale
    weight = 1.0  # of each observation against the prior
    band: Band | None = None  # the frequencies that count, in place of a disturbance
    has_level = True  # otherwise the model's own level must be right, whatever the disturbance
    level_spread = 0.0  # if set, the errors' mean is then held to this share of their spread

    @abstractmethod
    def simulate(self, point: Array, near: Simulation | None = None) -> Simulation | None:
        """None if the model diverges. `near` is the last simulation whose Jacobian was taken."""

    def jacobian(self, simulation: Simulation, coefficients: Sequence[Array]) -> list[Array]:
        """For each output, the derivatives of its prediction in the coordinates, with the coefficients held."""
        jacobians = [np.zeros((len(seen), len(simulation.point)), order="F") for seen in self.seen]
        before = [output.at(values) for output, values in zip(simulation.outputs, coefficients, strict=True)]
        for at, nudge in enumerate(nudges(simulation.point, self.upper)):
            if self.lower[at] < self.upper[at] and (moved := self.simulate(simulation.point + nudge, simulation)):
                for jacobian, output, values, base in zip(jacobians, moved.outputs, coefficients, before, strict=True):
                    jacobian[:, at] = (output.at(values) - base) / nudge[at]
        return jacobians

    def scales(self, simulation: Simulation) -> Array:
        """For each coordinate, a change that makes a real difference."""
        return np.ones(len(simulation.point))

    def prior(self, point: Array) -> tuple[Array, Array]:
        """Each coordinate's distance from its prior mean, and the inverse of its prior deviation."""
        return np.zeros(len(point)), np.zeros(len(point))

    def restraints(self, point: Array) -> tuple[Array, Array]:
        """Further residuals that keep a fit from where it must not go, and their Jacobian."""
        return np.empty(0), np.empty((0, len(point)))

    def through(self, estimate: "Estimate", output: int, source: int, signal: Array) -> Array | None:
        """For a linear model: the output's response on every row, if this signal took the place of that input and
        the others were zero. None if the model is not of that kind."""
        return None


def nudges(point: Array, upper: Array) -> Array:
    """One small step a row, each in one coordinate and away from its upper bound."""
    return np.diag(np.where(point + NUDGE > upper, -NUDGE, NUDGE))


def level_column(seen: Observations) -> Array:
    return np.full((len(seen), 1), LEVEL_DEVIATION)


def start_columns(seen: Observations, motions: Array) -> Array:
    """A linear model's free motions, once for each segment. Each is scaled so that a start lies within the output's
    range: otherwise a spare slow pole could explain a drift, from a state that the plant never reached."""
    motions, lengths = np.asfortranarray(motions), np.diff(seen.firsts, append=len(seen))
    motions = motions / (np.abs(motions).max(axis=0) + 1e-300)
    longest = np.argsort(-lengths, kind="stable")[:MOST_FREE_STARTS]
    columns = np.zeros((len(longest), motions.shape[1], len(seen)))
    for own, first, length in zip(columns, seen.firsts[longest], lengths[longest], strict=True):
        own[:, first : first + length] = motions[first : first + length].T
    return columns.reshape(len(longest) * motions.shape[1], len(seen)).T


class Errors(Predictor):
    """One output's errors under a model that is held fixed, for a disturbance alone to explain."""

    def __init__(self, seen: Observations, held: Prediction, nuisances: Array) -> None:
        self.seen, self.lower, self.upper = [seen], np.empty(0), np.empty(0)
        prediction = replace(held, columns=nuisances, nuisances=nuisances.shape[1], signs=None)
        self._simulation = Simulation(self.lower, [prediction])

    def simulate(self, point: Array, near: Simulation | None = None) -> Simulation:
        return self._simulation

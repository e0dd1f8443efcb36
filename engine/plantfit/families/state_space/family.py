"""The state-space family."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plantfit.common.errors import UserError
from plantfit.common.options import option
from plantfit.common.phrases import counted, listed
from plantfit.data.dataset import Segment
from plantfit.families.family import LaggedFamily, check_size, signal_lags
from plantfit.families.network_family import NetworkFamily, hidden_units, network_of
from plantfit.families.network_start import with_units
from plantfit.families.state_space.observer import STEPS, tune_observer
from plantfit.families.state_space.start import linear_state_space, start_near
from plantfit.models.dynamics import Dynamics, first_lags
from plantfit.models.model import Interface, Member
from plantfit.optimizers.problem import Start

EVOLUTION_REACH = 0.02  # of the readout around the linear model


def input_affine(linear: Member) -> Member:
    """Any hidden units that it gets will see only the states."""
    network = replace(network_of(linear), linear_only=len(linear.dynamics.input_taps))
    return replace(linear, dynamics=replace(linear.dynamics, map=network))


@dataclass(frozen=True)
class StateSpaceNetwork(LaggedFamily, NetworkFamily):
    kind, label = "state-space", "State-space network"
    searched = False  # the search grows its own
    states: int = option(
        2, "States", "The order of the plant: how many stores of energy or mass it has.", limits=(1, 60)
    )
    hidden: int = hidden_units()
    integrating: bool = option(
        False,
        "Integrating outputs",
        "For outputs, such as a position, that keep moving under a constant input and whose level affects nothing.",
        advanced=True,
    )
    integrating_outputs: tuple[str, ...] = option(
        (),
        "Which outputs",
        "The outputs that integrate.",
        names_outputs=True,
        zero_means="all",
        advanced=True,
        when=lambda settings: settings.model.integrating,
    )
    input_affine: bool = option(
        False,
        "Inputs act linearly",
        "The hidden units see only the states. Under feedback, a log cannot show a nonlinearity of the input.",
        advanced=True,
    )

    def _integrating(self, interface: Interface) -> tuple[int, ...]:
        names = [signal.name for signal in interface.outputs]
        if not self.integrating:
            return ()
        if unknown := set(self.integrating_outputs) - set(names):
            raise UserError(f"{listed(sorted(unknown))} cannot integrate: the outputs are {listed(names)}.")
        return tuple(at for at, name in enumerate(names) if name in (self.integrating_outputs or names))

    def start(
        self, interface: Interface, segments: Sequence[Segment], rng: np.random.Generator, *, stable: bool
    ) -> tuple[Dynamics, Start]:
        firsts = first_lags(self.input_taps(interface, segments, 1), len(interface.inputs))
        integrating = self._integrating(interface)
        linear = linear_state_space(
            segments, tuple(enumerate(firsts)), max(self.states - len(integrating), 1), integrating
        )
        member = with_units(input_affine(linear) if self.input_affine else linear, self.hidden, rng)
        check_size(member.dynamics, "states or hidden units")
        return member.dynamics, start_near(member, EVOLUTION_REACH)

    @classmethod
    def owns(cls, dynamics: Dynamics) -> bool:
        return super().owns(dynamics) and dynamics.states > 0

    @classmethod
    def of(cls, interface: Interface, member: Member) -> Self:
        dynamics, network = member.dynamics, network_of(member)
        return cls(
            signal_lags=signal_lags(interface.inputs, dynamics.input_taps),
            states=dynamics.states,
            hidden=network.units,
            integrating=bool(dynamics.integrators),
            integrating_outputs=tuple(interface.outputs[at].name for at in dynamics.integrators),
            input_affine=bool(network.linear_only),
        )

    @classmethod
    def title(cls, member: Member) -> str:
        dynamics, units = member.dynamics, network_of(member).units
        states = counted(dynamics.states, "state") + (", integrating" if dynamics.integrators else "")
        return (
            f"State-space network, {states}, {counted(units, 'neuron')}" if units else f"Linear state space, {states}"
        )

    @classmethod
    def with_warmup(cls, member: Member, segments: Sequence[Segment], *, hurried: bool = False) -> Member:
        return tune_observer(member, segments, 0 if hurried else STEPS)

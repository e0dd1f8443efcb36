"""The families that PlantFit has, and what any model's own family says of it."""

from collections import Counter

from plantfit.families.anfis.family import Anfis
from plantfit.families.blocks import HammersteinWiener
from plantfit.families.equations.family import Equations
from plantfit.families.family import Family
from plantfit.families.linear import LinearArx
from plantfit.families.listing import Listing
from plantfit.families.narx import NarxNetwork
from plantfit.families.process.family import Process
from plantfit.families.rational.family import TransferFunction
from plantfit.families.sparse.family import SparseEquations
from plantfit.families.state_space.family import StateSpaceNetwork
from plantfit.models.model import Interface, Member, Model
from plantfit.models.transfer import Transfer

FAMILIES: dict[str, type[Family]] = {
    family.kind: family
    for family in (
        Process,
        TransferFunction,
        Equations,
        LinearArx,
        NarxNetwork,
        Anfis,
        StateSpaceNetwork,
        HammersteinWiener,
        SparseEquations,
    )
}


def family_of(member: Member) -> type[Family]:
    for family in FAMILIES.values():
        if family.owns(member.dynamics):
            return family
    raise LookupError("the family of a member")


def member_title(member: Member) -> str:
    return family_of(member).title(member)


def model_title(model: Model) -> str:
    titles = Counter(map(member_title, model.members))
    if len(model.members) == 1:
        return next(iter(titles))
    return (
        f"Average of {len(model.members)}: {next(iter(titles))}"
        if len(titles) == 1
        else f"Average of {len(model.members)} models, {model.size:,} weights"
    )


def listing(interface: Interface, member: Member) -> Listing:
    return family_of(member).listing(interface, member)


def as_equations(model: Model) -> str:
    """For the editor; empty if the model has no such form."""
    first, *others = model.members
    return "" if others else family_of(first).as_equations(model.interface, first)


def transfers_of(model: Model) -> dict[tuple[int, int], Transfer] | None:
    """By output and input, if the model is made of transfer functions."""
    first = model.members[0]
    return family_of(first).transfers(first) if len(model.members) == 1 else None

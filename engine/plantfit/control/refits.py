"""The model that a structure needs and the present one is not: of a cascade, of several loops, or of a resonance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from plantfit.common.phrases import listed
from plantfit.control.cascades import find_cascades
from plantfit.control.record import LoopTags, named_loops
from plantfit.control.wiring import MOST_LOOPS
from plantfit.data.preparation.entry import DataEntry
from plantfit.data.preparation.recipe import Recipe
from plantfit.estimation.findings import Kind
from plantfit.families.rational.family import MOST_POLES, TWO_MASSES, TransferFunction
from plantfit.runs.making import train_run
from plantfit.runs.run import Run
from plantfit.runs.settings import FitSettings, structure_of


@dataclass(frozen=True)
class Refit:
    title: str
    reason: str
    entry: DataEntry  # with the roles that the model needs
    settings: FitSettings

    def run(self) -> Run:
        return train_run(self.entry, self.settings)


def _of_loops(title: str, reason: str, entry: DataEntry, inputs: Sequence[str], loops: Sequence[LoopTags]) -> Refit:
    """Signals that the engineer has marked as measured disturbances stay inputs."""
    recipe = replace(
        entry.recipe,
        inputs=tuple(dict.fromkeys([*inputs, *entry.recipe.disturbances])),
        outputs=tuple(each.output for each in loops),
        setpoints=tuple(each.setpoint for each in loops if each.setpoint),
    )
    return Refit(title, reason, replace(entry, recipe=recipe, split=()), FitSettings(structure_of("process")))


def structure_refit(entry: DataEntry, modelled: Recipe, pvs: Sequence[str]) -> Refit | None:
    """For the structure that the log shows, unless a model with the `modelled` roles holds it. Among the many loops of
    a unit, only a cascade with one of these `pvs` counts."""
    few = len(loops := named_loops(entry.logs[0])) <= MOST_LOOPS
    cascades = find_cascades(entry.logs[0], loops) if few or pvs else []
    for master, slave in (each for each in cascades if not each.is_modelled_by(modelled)):
        if few or {master.output, slave.output} & {*pvs}:
            reason = f"Tune these loops as a cascade: {master.name} sets the setpoint of {slave.name}."
            return _of_loops("Fit the cascade", reason, entry, [slave.input], [slave, master])
    if few and len(loops) > 1 and not cascades and sum(each.output in modelled.outputs for each in loops) < 2:
        reason = f"Tune these loops together if they interact: {listed([each.name for each in loops])}."
        return _of_loops("Fit the loops together", reason, entry, [each.input for each in loops], loops)
    return None


def axis_fit(entry: DataEntry) -> Refit:
    reason = "Fit a two-mass model. A process model cannot hold a drive's resonance, which may make the loop unstable."
    return Refit("Fit a motion axis", reason, entry, FitSettings(TWO_MASSES))


def first_fits(entry: DataEntry) -> list[Refit]:
    """For data that has roles, such as a test in open loop, and no model yet."""
    reason = "Fit a model to the whole log. For a drive's speed, choose the motion axis, which has a resonance."
    process = Refit("Fit a process model", reason, entry, FitSettings(structure_of("process")))
    return [process, axis_fit(entry)] if entry.recipe.inputs and entry.recipe.outputs else []


def resonance_refit(run: Run, entry: DataEntry, *, axis: bool) -> Refit | None:
    """Of two masses for an `axis` that was fitted as less, or else with a resonance that the log shows and the run
    lacks."""
    before = run.settings.model if isinstance(run.settings.model, TransferFunction) else TransferFunction()
    if axis and before.poles < TWO_MASSES.poles:
        return axis_fit(entry)
    if not (periods := [each.figures[0] for each in run.doubts.findings if each.kind == Kind.RESONANCE]):
        return None
    poles, integrates = min(max(before.poles + 2, TWO_MASSES.poles), MOST_POLES), run.operating_point().integrates(0, 0)
    model = TransferFunction(poles=poles, zeros=min(before.zeros + 2, poles - 1), pole_at_zero=integrates)
    reason = f"Fit a model with the resonance at about {1 / periods[0]:.3g} Hz, which this one lacks."
    return Refit("Fit the resonance", reason, entry, FitSettings(model))

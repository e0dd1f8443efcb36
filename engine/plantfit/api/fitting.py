"""From logs and keywords to a fitted model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from plantfit.api.fit_data import entry_from
from plantfit.api.keywords import DataOptions, File, flag_of, like, one_of, refuse_unknown, several
from plantfit.api.logs import Data
from plantfit.api.model import Model, data_findings
from plantfit.api.notes import note, noting
from plantfit.api.progress import Listener, showing
from plantfit.common.errors import UserError
from plantfit.common.files import check_writable
from plantfit.common.parallel import on_scheduler
from plantfit.data.dataset import Signal
from plantfit.data.preparation.entry import DataEntry
from plantfit.families.equations.family import Equations
from plantfit.families.equations.language import read_equations
from plantfit.families.knowledge import GAINS, Known
from plantfit.families.narx import NarxNetwork
from plantfit.project.project import Project
from plantfit.project.storage import load_project
from plantfit.runs.making import train_run
from plantfit.runs.settings import GROUPS, FitSettings, structure_of, structures
from plantfit.studies.presets import PRESETS
from plantfit.training.history import Progress, Report


def fit_keywords() -> list[str]:
    options = (name for _, name, *_ in FitSettings().offered())
    return [*DataOptions.names(), "model", "equations", "preset", "project", "scheduler", *options]


def _given(keywords: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The options of the model and its training, by group."""
    given: dict[str, dict[str, Any]] = {group: {} for group in GROUPS}
    for group, name, spec, default in FitSettings().offered():
        if keywords.get(name) is not None:
            given[group][name] = like(name, one_of(name, keywords[name], spec.choices), default)
    return given


def _settings(keywords: Mapping[str, Any]) -> FitSettings:
    given, (chosen, equations, preset) = _given(keywords), map(keywords.get, ("model", "equations", "preset"))
    if "dead_time" in given["model"]:
        given["model"].setdefault("find_dead_time", False)
    if "integrating_outputs" in given["model"]:
        given["model"].setdefault("integrating", True)
    base = PRESETS[one_of("preset", preset, PRESETS)].settings if preset else FitSettings()
    kind = one_of("model", chosen or (Equations.kind if equations else base.model.kind), structures())
    if (kind == Equations.kind) != bool(equations):
        raise UserError("--model equations needs --equations FILE, and no other model takes one.")
    if equations:
        is_text = isinstance(equations, str) and "=" in equations
        given["model"]["equations"] = equations if is_text else read_equations(Path(equations))
    by_hand = [
        (group, name) for group in given for name in given[group] if group != "search" and not base.applies(group, name)
    ]
    if by_hand and base.is_automatic and not (chosen or equations):
        kind = NarxNetwork.kind  # the search would ignore such options
    model = structure_of(kind, **(vars(base.model) if preset else {}) | given.pop("model"))
    return replace(base, model=model, **{group: replace(getattr(base, group), **given[group]) for group in given})


def _knowledge(options: DataOptions, entry: DataEntry) -> tuple[Known, ...]:
    def spelled(name: str, signals: Sequence[Signal], keys: Sequence[str], role: str) -> str:
        for signal, key in zip(signals, keys, strict=True):
            if name in (signal.name, signal.label, key):
                return signal.name
        raise UserError(f"--known-gain takes an output, then an input, and '{name}' is not an {role} of this fit.")

    def outputs_in(text: str) -> list[str]:
        """One output, or a sum of several."""
        whole = text in (*options.outputs, *(name for each in data.outputs for name in (each.name, each.label)))
        names = [text] if whole else text.split(" + ")
        return [spelled(name.strip(), data.outputs, options.outputs, "output") for name in names]

    found, data = dict[tuple[str, str], Known](), entry.dataset
    inputs = entry.recipe.inputs if options.find_inputs else options.inputs
    for output, source, fact in options.known_gain:
        first, *partners = outputs_in(output)
        pair = first, spelled(source, data.inputs, inputs, "input")
        known = found.get(pair, Known(*pair))
        if known.partners if partners else known.gain != "any" or known.value is not None:
            raise UserError(f"--known-gain is given twice for {source} to {output}.")
        try:
            if partners:
                found[pair] = replace(known, partners=tuple(partners), total=0.0 if fact == "zero" else float(fact))
            else:
                found[pair] = replace(known, gain=fact) if fact in GAINS else replace(known, value=float(fact))
        except ValueError:
            allowed = "A sum of gains is" if partners else "A known gain is positive, negative,"
            raise UserError(f"{allowed} zero or a number, not '{fact}'.") from None
    return tuple(found.values())


@dataclass(frozen=True, eq=False)
class Fitting:
    """A fit that is ready to begin. From here on, a stop keeps the best model so far."""

    entry: DataEntry
    settings: FitSettings
    unused: list[str]  # flags that were given, and do not apply
    project: Path | None
    scheduler: str

    @staticmethod
    def of(logs: Sequence[Data], keywords: Mapping[str, Any]) -> "Fitting":
        refuse_unknown(keywords, fit_keywords())
        settings, path = _settings(keywords), Path(keywords["project"]) if keywords.get("project") else None
        options = DataOptions.of({name: keywords.get(name) for name in DataOptions.names()})
        project = load_project(path) if path and path.exists() else Project()
        if path:
            check_writable(path)
        entry = entry_from(
            logs, options, project, Equations.kind if keywords.get("equations") else keywords.get("model")
        )
        settings = replace(settings, knowledge=_knowledge(options, entry))
        given = _given(keywords)
        unused = [flag_of(name) for group in given for name in given[group] if not settings.applies(group, name)]
        return Fitting(entry, settings, unused, path, keywords.get("scheduler") or "")

    def run(self, report: Report) -> Model:
        findings = data_findings(self.entry)
        remarks = [*(f"{setpoint} is taken as a setpoint." for setpoint in self.entry.recipe.setpoints), *findings]
        if self.unused:
            remarks.append(f"Without effect on this model and optimizer: {', '.join(self.unused)}.")

        def begun(progress: Progress) -> None:
            note(*remarks)  # only now: a refusal would say the same again
            remarks.clear()
            report(progress)

        with on_scheduler(self.scheduler):
            run = train_run(self.entry, self.settings, begun)
        note(*remarks)
        model = Model(Project().with_data(self.entry).with_run(run), run, findings)
        if self.project:
            model.save(self.project)
        note(run.fit.reason)
        if any(score.rmse == float("inf") for score in run.scores) and not run.fit.loops:
            note("The model diverges in free run. Train on the simulation objective, or use fewer lags or units.")
        return model


def fit(
    logs: Data | Sequence[Data],
    inputs: str | Sequence[str] = (),
    outputs: str | Sequence[str] = (),
    *,
    model: str | None = None,
    equations: File | None = None,
    project: File | None = None,
    progress: bool | Listener | None = None,
    **keywords: Any,
) -> Model:
    """Fit a model to one log, or to a list of experiments on one plant.

    Without `model`, Automatic chooses the kind. `equations` is their text, or a file that holds it. With `project`,
    logs that the project holds are prepared as they are there, and the run is added to it. Every other flag of
    `plantfit fit` is a keyword too, such as `effort="quick"`, `seed=3`, `dt=0.5` or `exclude=[(600, 900)]`.

    A log that gives no usable model is no error: see the model's `usable` and `warnings`.
    """
    named = {"inputs": inputs, "outputs": outputs, "model": model, "equations": equations, "project": project}
    with noting() as notes, showing(progress) as show:
        fitted = Fitting.of(several(logs), keywords | named).run(lambda now: show(now.fraction, now.message))
    return replace(fitted, notes=notes)

"""What is done to raw logs to make a data set of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from plantfit.common.errors import UserError
from plantfit.common.options import Options, option
from plantfit.data.calculation import MOST_FORMULAS, BuiltIn, Calculated, Tag
from plantfit.data.dataset import Signal
from plantfit.data.log import Channel, Log
from plantfit.data.names import find_channel, matches
from plantfit.data.preparation.calculated import calculated_channel
from plantfit.data.preparation.clocks import SHORT_HOLE
from plantfit.data.preparation.rules import Exclusion, Rule
from plantfit.data.preparation.treatment import Treatment
from plantfit.data.times import Calendar, duration_text

SECONDS: dict[str, Any] = {"unit": "s", "limits": (0, 1e9)}


@dataclass(frozen=True)
class Recipe(Options):
    inputs: tuple[str, ...] = ()  # channel names, as the log spells them
    outputs: tuple[str, ...] = ()
    sample_time: float = option(
        0.0,
        "Sample time",
        "The model's step. Commands are held and faster signals are averaged, with no shift between them.",
        zero_means="suggested",
        **SECONDS,
    )
    longest_hole: float = option(
        0.0,
        "Fill gaps up to",
        f"A longer gap splits the data, and nothing is carried across it. Automatic is {SHORT_HOLE} samples, or more "
        "for a signal that is logged on change.",
        zero_means="automatic",
        **SECONDS,
    )
    smoothing: float = option(
        0.0,
        "Low-pass filter",
        "The time constant of a first-order filter on every input and output alike. Exports apply it "
        "themselves. A fit does not need it to cope with noise.",
        zero_means="none",
        **SECONDS,
    )
    treatments: tuple[Treatment, ...] = ()
    rules: tuple[Rule, ...] = ()
    exclusions: tuple[Exclusion, ...] = ()
    setpoints: tuple[str, ...] = ()  # of controllers whose measurements are among the outputs
    formulas: tuple[Calculated, ...] = ()  # each may read the log's signals, and the formulas before it
    lab_delay: float = option(
        0.0,
        "Maximum lab delay",
        "Exports then correct their bias from each new laboratory result, which may be up to this old when it comes. "
        "They take two more inputs for each output: the latest result, and its age.",
        zero_means="no bias correction",
        **SECONDS,
    )
    bias_share: float = option(
        0.3,
        "Bias update gain",
        "The share of an export's error that each laboratory result removes. Less is calmer under a noisy laboratory.",
        limits=(0.01, 1),
    )
    disturbances: tuple[str, ...] = ()  # inputs that are measured, and that no controller can move

    def treatment(self, channel: str) -> Treatment:
        return next((each for each in self.treatments if each.channel == channel), Treatment(channel))

    def treating(self, channel: str, **changes: Any) -> "Recipe":
        changed = replace(self.treatment(channel), **changes)
        others = tuple(each for each in self.treatments if each.channel != channel)
        return replace(self, treatments=others if changed == Treatment(channel) else (*others, changed))

    def name_of(self, channel: str) -> str:
        """What models call this channel."""
        return self.treatment(channel).name or channel

    @property
    def measured_disturbances(self) -> tuple[str, ...]:
        return tuple(name for name in self.inputs if name in self.disturbances)

    @property
    def disturbance_positions(self) -> tuple[int, ...]:
        return tuple(map(self.inputs.index, self.measured_disturbances))

    def formula(self, name: str) -> Calculated | None:
        return next((each for each in self.formulas if each.name == name), None)

    def keys(self, log: Log) -> list[str]:
        """What it calls each of the log's signals, which may lack the unit, and then its calculated signals."""
        treated, read = (
            (each.channel for each in self.treatments),
            (name for each in self.formulas for name in each.reads),
        )
        mentioned = (*treated, *read, *self.setpoints, *self.inputs, *self.outputs)
        known = {
            self.channel_in(log, name): name for name in mentioned if not self.formula(name) and self.is_in(log, name)
        }
        raw = (known.get(channel, channel.name) for channel in log.channels)
        return [*(key for key in raw if not self.formula(key)), *(each.name for each in self.formulas)]

    def key_of(self, log: Log, name: str) -> str:
        """What it calls the signal that a user means by this name."""
        keys = self.keys(log)
        if named := [key for key in keys if self.name_of(key) == name] or [key for key in keys if key == name]:
            return named[0]
        channel = find_channel(log, name)
        return next((key for key in keys if not self.formula(key) and self.channel_in(log, key) is channel), name)

    def calculating(self, log: Log, new: Calculated, replacing: str = "") -> "Recipe":
        """With one more formula, or another in place of the one named `replacing`."""
        others = [key for key in self.keys(log) if key != replacing]
        if not new.name or "`" in new.name:
            raise UserError("Give the calculated signal a name, without backticks.")
        if new.name in (*others, *map(self.name_of, others)) or matches(log, new.name):
            raise UserError(f"Another signal is already named '{new.name}'. Choose a different name.")
        if len(self.formulas) >= MOST_FORMULAS and not replacing:
            raise UserError(f"There can be at most {MOST_FORMULAS} calculated signals.")
        at = next((at for at, each in enumerate(self.formulas) if each.name == replacing), len(self.formulas))
        later = {each.name for each in self.formulas[at:]}

        def earlier(name: str) -> str:
            if name == new.name or (key := self.key_of(log, name)) in later:
                raise UserError(f"'{new.name}' can read only the calculated signals before it, and so not '{name}'.")
            if not self.formula(key) and self.channel_in(log, key).states:
                raise UserError(f"'{name}' is text, and a formula needs numbers. A rule can exclude rows by its state.")
            return key

        keys = {name: earlier(name) for name in new.reads}
        return replace(self, formulas=(*self.formulas[:at], new.renamed(keys.__getitem__), *self.formulas[at + 1 :]))

    def without_formula(self, name: str) -> "Recipe":
        if readers := [each.name for each in self.formulas if name in each.reads]:
            raise UserError(f"'{readers[0]}' is calculated from '{name}'. Change or remove that one first.")
        inputs, outputs, setpoints = (
            tuple(key for key in keys if key != name) for keys in (self.inputs, self.outputs, self.setpoints)
        )
        return replace(
            self,
            inputs=inputs,
            outputs=outputs,
            setpoints=setpoints,
            formulas=tuple(each for each in self.formulas if each.name != name),
            treatments=tuple(each for each in self.treatments if each.channel != name),
            rules=tuple(rule for rule in self.rules if rule.channel != name),
        )

    def behind(self, names: Sequence[str]) -> tuple[list[Calculated], list[str]]:
        """The formulas that these signals need, in their order, and the raw signals that those read."""
        wanted, needed = set(names), []
        for formula in reversed(self.formulas):
            if formula.name in wanted:
                wanted.update(formula.reads)
                needed.append(formula)
        tags = (name for formula in needed[::-1] for name in formula.reads if not self.formula(name))
        return needed[::-1], list(dict.fromkeys(tags))

    def is_in(self, log: Log, channel: str) -> bool:
        if self.formula(channel):
            return all(self.is_in(log, tag) for tag in self.behind([channel])[1])
        return bool(matches(log, channel) or matches(log, self.name_of(channel)))

    def channel_in(self, log: Log, channel: str) -> Channel:
        """Another log may already use the new name."""
        if self.formula(channel):
            needed, tags = self.behind([channel])
            found = {tag: self.channel_in(log, tag) for tag in tags}
            for formula in needed:
                sources = {name: (found[name], self.treatment(name)) for name in formula.reads}
                is_output = formula in self.behind(self.outputs)[0] and formula not in self.behind(self.inputs)[0]
                found[formula.name] = calculated_channel(log, formula, sources, is_output=is_output)
            return found[channel]
        renamed = not matches(log, channel) and matches(log, self.name_of(channel))
        return find_channel(log, self.name_of(channel) if renamed else channel)

    def signal(self, log: Log, channel: str) -> Signal:
        return Signal(self.name_of(channel), self.treatment(channel).unit or self.channel_in(log, channel).unit)

    def _as_named(self, formulas: Sequence[Calculated]) -> tuple[Calculated, ...]:
        return tuple(replace(each.renamed(self.name_of), name=self.name_of(each.name)) for each in formulas)

    def built_in(self, tags: tuple[Tag, ...] = ()) -> BuiltIn:
        share = self.bias_share if self.lab_delay else 0.0
        return BuiltIn(tags, self._as_named(self.behind(self.inputs)[0]), self.smoothing, self.lab_delay, share)

    def carried_steps(self) -> tuple[str, ...]:
        """The steps that no export can take off its user."""
        sentences = [
            f"A drift of {each.drift * 3600:.6g} per hour since the start of the log is subtracted from "
            f"{self.name_of(each.channel)}."
            for each in map(self.treatment, self.inputs + self.outputs)
            if each.drift
        ]
        sentences += [
            f"The model gives {each.name}, which is {each.formula}; a measurement of it must be calculated so too."
            for each in self._as_named(self.behind(self.outputs)[0])
        ]
        return tuple(sentences)

    def steps(self, logs: Sequence[Log] = ()) -> list[str]:
        """What it does, a sentence for each step. With its logs, moments are dates where those have them."""
        steps = [
            f"{role}: {', '.join(map(self.name_of, names)) or 'none'}."
            for role, names in (("Inputs", self.inputs), ("Outputs", self.outputs))
        ]
        for treatment in map(self.treatment, self.inputs + self.outputs):
            name = self.name_of(treatment.channel)
            sentences = (
                (treatment.name, f"{name} is the log's {treatment.channel}."),
                (treatment.unit, f"{name} is in {treatment.unit}."),
                (treatment.between == "hold", f"{name} is held between its points."),
                (treatment.between == "line", f"{name} is interpolated between its points."),
                (treatment.before is not None, f"Before the log, {name} was {treatment.before or 0:g}."),
                (treatment.remove_spikes, f"Spikes are removed from {name}."),
                (treatment.remove_frozen, f"Stretches in which {name} is frozen are excluded."),
            )
            steps += [sentence for applies, sentence in sentences if applies]
        steps += [f"{self.name_of(name)} is a measured disturbance." for name in self.measured_disturbances]
        steps += [f"{self.name_of(name)} is a setpoint." for name in self.setpoints]
        steps += [f"Rows are excluded {rule.describe(self.name_of(rule.channel))}." for rule in self.rules]
        for cut in self.exclusions:
            when = cut.describe(Calendar.of(logs[cut.experiment]) if logs else Calendar())
            steps.append(f"Experiment {cut.experiment + 1} is excluded {when}.")
        step = duration_text(self.sample_time) if self.sample_time else "the suggested one"
        hole = duration_text(self.longest_hole) if self.longest_hole else f"{SHORT_HOLE} samples"
        steps.append(f"The sample time is {step}. On other clocks, commands are held and measurements anti-aliased.")
        steps.append(f"Holes of up to {hole} are filled; longer gaps split the data.")
        return [*steps, *self.built_in().steps(), *self.carried_steps()]

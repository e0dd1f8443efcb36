"""The loop as it is: how it spends its time, whether it oscillates, and whether the valve or the tuning is to blame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from plantfit.common.errors import UserError
from plantfit.common.parallel import Lost, Workers, available_workers
from plantfit.common.stopping import checkpoint
from plantfit.control.margins import margins
from plantfit.control.moves import InformativeStretch, informative_stretches
from plantfit.control.oscillation import Oscillation, find_oscillation, harmonics, uneven_cycle, without_responses
from plantfit.control.pid import Pid, duration, figure
from plantfit.control.plant import UncertainPlant, plant_of_transfer
from plantfit.control.present import Law, present_law
from plantfit.control.record import FEWEST_ROWS, LoopRecord, LoopTags, loop_record, named_loops, tags_of
from plantfit.control.sketch import Measurement, longest_delay, stride_for
from plantfit.control.stiction import FEWEST_POINTS, Stiction, judge_valve
from plantfit.data.log import Log
from plantfit.data.preparation.entry import DataEntry
from plantfit.data.preparation.tags import NEEDED, tag_groups

Cause = Literal["valve", "tuning", "outside", "unknown", "none"]
OSCILLATION_ROWS, STICTION_ROWS = 20_000, 3000  # the latest that are read, so that a unit takes seconds
STICTION_CYCLES = 25  # that are read, even if they take more rows
FEW_MOVES = 0.02  # of the rows; a cascade moves the setpoint in all of them
RINGING_MS = 2.5  # above the usual range of 1.2 to 2, where a step response swings several times
STEADY_WAVE = 0.9  # of persistence: noise that rings in a tight loop loses its phase sooner
AT_A_LIMIT = 0.02  # of the time: an unstable loop draws a steady wave too, between its limits
MUCH_OF_THE_TIME = 0.2  # in manual or saturated: more than a start-up or a test explains
MORE_GAIN = (2.0, 8.0)  # the factors that are tried, to see whether a loop rings for lack of gain
BACKLASH = 0.2  # of a valve's dead band: a smaller jump is within the fit's error
BANDS_A_STEP = 5  # so that friction takes no more than a fifth of a test's step
LOOPS_A_PROCESS, MOST_PROCESSES = 30, 4  # fewer loops do not pay for its start, and each has libraries of its own
FINDINGS: dict[Cause, str] = {
    "valve": "Sticking valve",
    "tuning": "Tuned too tightly",
    "outside": "Disturbed from outside",
    "unknown": "Oscillates",
    "none": "No oscillation",
}


def percent(share: float) -> str:
    return f"{100 * share:.0f} %"


@dataclass(frozen=True, eq=False)
class Assessment:
    """One loop's diagnosis. Each property is computed when first read; `complete` reads them all, for a worker."""

    entry: DataEntry
    record: LoopRecord

    @staticmethod
    def of(entry: DataEntry, tags: LoopTags) -> "Assessment":
        return Assessment(entry, loop_record(entry, tags))

    @property
    def name(self) -> str:
        return self.record.tags.name or self.record.tags.output

    def complete(self) -> "Assessment":
        _ = self.finding, self.stretches, self.controller
        return self

    @cached_property
    def law(self) -> Law | None:
        return present_law(self.record)

    @property
    def controller(self) -> Pid | None:
        return self.law.pid if self.law and self.law.resolved else None

    @property
    def settings(self) -> str:
        if self.law:
            return (
                self.law.pid.describe() if self.law.resolved else "not estimated, since the log is sampled too slowly"
            )
        return "cannot be estimated from this log"

    @cached_property
    def stretches(self) -> list[InformativeStretch]:
        return informative_stretches(self.record)

    @cached_property
    def output_cycle(self) -> Oscillation | None:
        """A wave that the output shows too, however uneven."""
        if not (spell := self.record.in_automatic(OSCILLATION_ROWS)):
            return None
        piece, rows = spell
        op, sp, errors = piece.op[rows], piece.sp[rows], (piece.sp - piece.pv)[rows]
        if np.ptp(sp):  # the output's travel with the setpoint would hide its cycle
            op, errors = op - np.polyfit(sp - sp.mean(), op, 1)[0] * sp, without_responses(errors, sp)
        return uneven_cycle(op, errors, self.record.dt)

    @cached_property
    def oscillation(self) -> Oscillation | None:
        if not (spell := self.record.in_automatic(OSCILLATION_ROWS)):
            return None
        piece, rows = spell
        errors, dt = (piece.sp - piece.pv)[rows], self.record.dt
        if not len(moves := np.flatnonzero(np.diff(piece.sp[rows]))):
            return find_oscillation(errors, dt) or self.output_cycle
        wave = find_oscillation(errors, dt) or find_oscillation(without_responses(errors, piece.sp[rows]), dt)
        wave = wave or self.output_cycle
        # Regular setpoint steps leave a wave of their own. The loop's must show between two of them.
        longest_hold = dt * np.diff([0, *moves, len(errors)]).max()
        return None if wave and len(moves) < FEW_MOVES * len(errors) and longest_hold < 2 * wave.period else wave

    @property
    def _period(self) -> float | None:
        """In rows."""
        return self.oscillation.period / self.record.dt if self.oscillation else None

    @property
    def _sign(self) -> int:
        """Of the plant's gain, if a working controller shows it."""
        return int(np.sign(self.law.pid.kp)) if self.law else 0

    @property
    def on_off(self) -> bool:
        return any(piece.on_off for piece in self.record.pieces)

    @cached_property
    def stiction(self) -> Stiction | None:
        spell = self.record.in_automatic(max(STICTION_ROWS, int(STICTION_CYCLES * (self._period or 0))))
        if not spell or self.on_off:
            return None
        piece, rows = spell
        return judge_valve(piece.op[rows], piece.pv[rows], piece.sp[rows], self._sign, self._period)

    @property
    def sticky(self) -> bool | None:
        """None if the log cannot tell: a loop at rest does not work its valve."""
        if self.stiction is None or self.stiction.found:
            return True if self.stiction else None
        return False if self.stiction.finding == "sound" and (self.oscillation or self.stretches) else None

    def _plant(self, wave_is_load: bool) -> UncertainPlant | None:
        """A sketch from the strongest stretch. If a steady wave is left to the load, only the moves show the plant."""
        if not (self._period and self.controller and self.stretches):
            return None
        best = self.stretches[0]
        for piece in (each for each in self.record.pieces if each.segment.experiment == best.experiment):
            rows = np.flatnonzero((piece.segment.time >= best.start) & (piece.segment.time <= best.stop))
            if len(rows := rows[:OSCILLATION_ROWS]) >= FEWEST_ROWS:
                measured = Measurement(piece.pv[rows], stride := stride_for(len(rows), self._period), self._sign)
                if len(measured.points[0]) < FEWEST_POINTS:
                    return None
                load = harmonics(measured.points[0], period := self._period / stride, int(wave_is_load)).T
                sketch = measured.linear(piece.op[rows], 2 * longest_delay(len(measured.changes), period), load)
                return (
                    plant_of_transfer(sketch.transfer(stride * self.record.dt), self.record.dt) if sketch.gain else None
                )
        return None

    @cached_property
    def rings(self) -> bool | None:
        """Whether the present settings make a model of the plant ring at the period seen; None without a model."""
        if not ((plant := self._plant(wave_is_load=True)) and self.controller and self.oscillation):
            return None
        found = margins(plant, self.controller)
        return found.ms > RINGING_MS and 2 / 3 < found.peak_period / self.oscillation.period < 3 / 2

    @cached_property
    def integral_rules(self) -> bool:
        """Whether the integral action is over twice the proportional at the period seen."""
        return bool(self.law and self.oscillation and 4 * np.pi * self.law.pid.ti < self.oscillation.period)

    @cached_property
    def _lacks_gain(self) -> bool:
        """As a level does whose integral action adds a second integrator to its own."""
        if not (self.rings and (pid := self.controller) and (plant := self._plant(wave_is_load=False))):
            return False
        present, *stronger = (margins(plant, replace(pid, kp=factor * pid.kp)).ms for factor in (1.0, *MORE_GAIN))
        return min(stronger) < present

    @cached_property
    def cause(self) -> Cause:
        if self.sticky:
            return "valve"
        if not self.oscillation:
            return "none"
        if self.rings is not None:
            return "tuning" if self.rings else "outside"
        if not self.stiction or self.stiction.finding not in ("unseen", "sound"):
            return "unknown"
        steady = self.oscillation.persistence > STEADY_WAVE and self.record.share("limited") < AT_A_LIMIT
        return "outside" if steady else "tuning"

    @property
    def finding(self) -> str:
        if self.on_off:
            return "On/off control"
        if self.cause == "none":
            for name, text in (("manual", "in manual"), ("limited", "saturated")):
                if (share := self.record.share(name)) > MUCH_OF_THE_TIME:
                    return f"{'Mostly' if share > 0.5 else 'Often'} {text}"
        text = FINDINGS[self.cause]
        if self.cause == "tuning" and (self._lacks_gain or self.integral_rules):
            text = "Gain too low" if self._lacks_gain else "Too much integral action"
        return f"Perhaps {text.lower()}" if self.cause in ("tuning", "outside") and self.rings is None else text

    def _valve_advice(self, valve: Stiction) -> str:
        name, band = self.record.tags.input, figure(valve.band, 2)
        if valve.finding == "shut":
            return f"Have the valve and the line checked: {name} travels by {band} and nothing flows."
        if valve.finding == "shape":
            evidence = f"The waveform is that of stiction: {name} travels by about {band} before the valve slips."
        else:
            slips = valve.jump > BACKLASH * valve.band
            play = (
                f"and it then jumps by about {figure(valve.jump, 2)} (stiction)" if slips else "with no jump (backlash)"
            )
            evidence = f"{name} must reverse by about {band} before the valve moves, {play}."
        return f"Have the valve serviced. {evidence} Retuning will not cure that, and a model from this log is biased."

    @property
    def manual_test(self) -> str:
        """What tells an oscillation that the loop makes from one that it is given."""
        test = "Put the loop in manual for a few periods: an oscillation that goes on comes from outside."
        cure = " If it stops, lengthen the integral time: on a level, less gain would make it worse."
        return test + cure * self.integral_rules

    @property
    def advice(self) -> str:
        if self.cause == "valve" and self.stiction:
            return self._valve_advice(self.stiction)
        if self.on_off:
            return "Use a PID controller if the cycle matters. An on/off loop cycles by design."
        if self.cause in ("tuning", "outside") and self.rings is None:
            valve = "Friction is not ruled out, and" if self.sticky is None else "The valve does not seem to stick, but"
            return f"{self.manual_test} {valve} only a model could confirm the cause."
        if self.cause == "unknown" and self.stiction and self.stiction.finding == "ahead":
            op, pv = self.record.tags.input, self.record.tags.output
            return f"Add the setpoint to the log, or check that {op} and {pv} are not swapped: {op} runs ahead of {pv}."
        cure = "Lengthen the integral time." if self.integral_rules else "Retune the loop."
        if self._lacks_gain:
            cure = "Raise the gain, or lengthen the integral time; less gain would make it worse."
        return {
            "tuning": f"{cure} The present settings cause the oscillation.",
            "outside": "Look upstream for the same period. The tuning does not cause this oscillation.",
            "unknown": f"{self.manual_test} The log cannot tell whether the valve sticks.",
            "none": "The valve shows no sign of sticking."
            if self.sticky is False
            else "To check the valve, make small steps in manual, up and down. The log cannot tell whether it sticks.",
        }[self.cause]

    @property
    def test_advice(self) -> str:
        return self.test_advice_within(*self.record.output_range)

    def test_advice_within(self, low: float, high: float) -> str:
        """The test in manual that would give a model, for an output with these limits."""
        if not (self.sticky and self.stiction):
            return "Run a step test: change the SP a few times, or step the OP in manual."
        step = float(f"{BANDS_A_STEP * self.stiction.band:.2g}")
        if self.stiction.finding == "shut" or step > high - low:
            return f"No step between {figure(low)} and {figure(high)} is large enough to give a model despite that."
        start = float(np.clip(self.record.pieces[-1].op[-1] - step / 2, low, high - step))
        return (
            f"Until then, a model needs steps in manual of at least {figure(step, 2)}, such as between {figure(start)} "
            f"and {figure(start + step)}."
        )

    def facts(self) -> list[tuple[str, str]]:
        wave = self.oscillation
        return [
            ("In manual", f"{percent(self.record.share('manual'))} of the time"),
            ("Saturated", f"{percent(self.record.share('limited'))} of the time"),
            (
                "Oscillation",
                f"period {duration(wave.period)}, amplitude {figure(wave.amplitude, 2)}" if wave else "none",
            ),
            ("Present settings", self.settings),
        ]


def _evidence(record: LoopRecord) -> dict[str, object]:
    """For a worker process, which needs neither to be sent the whole export nor to send the record back."""
    found = vars(Assessment(DataEntry("", "", ()), record).complete())
    return {name: value for name, value in found.items() if name not in ("entry", "record")}


def assess_all(
    entry: DataEntry, loops: Sequence[LoopTags] | None = None, report: Callable[[float], object] = lambda share: None
) -> tuple[list[Assessment], list[str]]:
    """These loops, or else all that the entry shows; and why any was left out."""
    loops, found, problems = loops_in(entry) if loops is None else loops, list[Assessment](), []
    for tags in loops:
        checkpoint()
        try:
            found.append(Assessment.of(entry, tags))
        except UserError as error:
            problems.append(f"{tags.name or tags.output}: {error}")
    with Workers(max(min(len(found) // LOOPS_A_PROCESS, available_workers(), MOST_PROCESSES), 1)) as workers:
        for done, (at, evidence) in enumerate(workers.map(_evidence, [each.record for each in found]), 1):
            vars(found[at]).update({} if isinstance(evidence, Lost) else evidence)
            report(done / len(found))
    return [each.complete() for each in found], problems + _parts_of_loops(entry.logs[0], loops)


def loops_in(entry: DataEntry) -> list[LoopTags]:
    """Every loop that the entry's roles or the tag names show."""
    log, recipe, found = entry.logs[0], entry.recipe, []
    if len(recipe.inputs) == len(recipe.outputs) == 1:
        found = [tags_of(log, recipe, recipe.inputs[0], recipe.outputs[0])]
    return found + [each for each in named_loops(log) if all(each.output != known.output for known in found)]


def _parts_of_loops(log: Log, loops: Sequence[LoopTags]) -> list[str]:
    whole = {"", *(each.output for each in loops)}
    return [
        f"{name or roles['output']} is left out: no {'setpoint' if 'input' in roles else 'output'} has its tag."
        for name, roles in tag_groups(log)
        if len(roles.keys() & NEEDED) == 2 and roles.get("output", "") not in whole
    ]

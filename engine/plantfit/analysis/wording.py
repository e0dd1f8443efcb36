"""Findings in words: what to do, then why. This is the only place that words them, and nothing reads them back."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from plantfit.analysis.intervals import rounded
from plantfit.common.phrases import listed
from plantfit.data.times import rough_duration
from plantfit.estimation.findings import Finding, Kind
from plantfit.models.model import Interface

NAMED_PAIRS = 3


class _Facts(NamedTuple):
    output: str
    inputs: str
    figures: tuple[float, ...]
    names: tuple[str, ...]


def _per_cent(share: float) -> str:
    return f"{100 * share:.0f} %"


def _inseparable(facts: _Facts) -> str:
    parameters, known = facts.names[: int(facts.figures[0])], facts.names[int(facts.figures[0]) :]
    combinations = f", only combinations such as {listed(known)}" if known else ""
    return (
        f"Fix one parameter at a known value: {listed(parameters, 12)} are inseparable. The data does not determine "
        f"each of them{combinations}."
    )


def _test(facts: _Facts) -> str:
    """The last two figures are the size of a step that would settle the matter, and how long to hold it."""
    size, hold = facts.figures[-2:]
    held = f"about {rough_duration(hold)}" if hold else "until the response is clear"
    return (
        f"Run a step test: move {facts.inputs} up and down twice, by {rounded(size, size)} if the plant allows, and "
        f"hold each step {held}."
    )


_LOOK_FOR_AN_INPUT = "Check the signals' roles, look for a missing input, or run a step test with larger moves."

SENTENCES: dict[Kind, Callable[[_Facts], str]] = {
    Kind.CURVED: lambda f: (
        f"Treat these figures as averages over the log: {f.output} is nonlinear, so its response changes with the "
        "operating point."
    ),
    Kind.MORE_DYNAMICS: lambda f: (
        f"Try a model of higher order. {f.output} has more dynamics than this one, which misses "
        f"{_per_cent(f.figures[0])} of its response."
    ),
    Kind.RESONANCE: lambda f: (
        f"Fit a transfer function with two more poles and zeros. {f.output} has a resonance at about "
        f"{1 / f.figures[0]:.3g} Hz that this model lacks."
    ),
    Kind.CONTRADICTED: lambda f: (
        "Fit a transfer function with more poles. For a drive, set Goal to Motion axis on the Tune page. "
        f"At {f.figures[0]:.3g} Hz the measured response of "
        f"{f.output} is far from the model's."
    ),
    Kind.FRICTION: lambda f: (
        "Use the model for tuning, not to simulate reversals. It is the drive without its dry friction, which takes "
        f"up {rounded(f.figures[0], f.figures[0])} of {f.inputs} whichever way {f.output} runs."
    ),
    Kind.HIDDEN_EFFECT: lambda f: (
        f"Hold a longer step in {f.inputs}. The log shows no effect of it on {f.output}, but cannot rule out a large, "
        "slow one."
    ),
    Kind.MAY_INTEGRATE: lambda f: (
        f"Hold a longer step in {f.inputs}. The log cannot tell whether {f.output} is integrating or settles slowly."
    ),
    Kind.ONLY_STEP: lambda f: "The log holds a single step.",
    Kind.MASKED_STEP: lambda f: (
        f"{_test(f)} After the only step, disturbances moved {f.output} about {_per_cent(f.figures[0])} as far as the "
        "step did, and one step cannot tell the two apart."
    ),
    Kind.UNSETTLED: lambda f: (
        f"Log for about {rough_duration(f.figures[1])} after the step, not {rough_duration(f.figures[0])}. The log "
        f"ends before {f.output} has settled, so the process gain and the time constant are extrapolated."
    ),
    Kind.ALIASED: lambda f: (
        f"Log steps of uneven lengths, sampled fast enough to show the response. {f.inputs} repeats itself, so the log "
        f"cannot tell a long dead time from a quick response of {f.output}, which may have the other sign."
    ),
    Kind.BAND: lambda f: (
        f"Use the model only from {f.figures[0]:g} to {f.figures[1]:g} Hz. The fit says nothing outside that band."
    ),
    Kind.RUNNING_TOTAL: lambda f: (
        f"Start every simulation in the state in which these logs began. The model integrates {listed(f.names)} from "
        "the first row of a log."
    ),
    Kind.INCOMPLETE: lambda f: (
        "Look for a missing term: the equations leave something out that no disturbance explains. These values "
        "simulate the log best, but may lie further from the physical ones than their confidence intervals say."
    ),
    Kind.INACCURATE: lambda f: (
        "Use a shorter sample time, or smooth the sharpest terms. Even the finest integration step is not accurate "
        "enough for these equations."
    ),
    Kind.ON_BOUND: lambda f: (
        f"Widen the bound, or fix the parameter there: {f.names[0]} sits on its {f.names[1]} bound, {f.figures[0]:g}."
    ),
    Kind.INSEPARABLE: _inseparable,
    Kind.UNDETERMINED: lambda f: (
        f"Use known values, or run a test that shows their effect: the log does not determine {listed(f.names, 12)}."
    ),
    Kind.NO_STEADY_STATE: lambda f: "The model has no steady state, so it gives no process gain.",
    Kind.NOT_EXCITED: lambda f: (
        f"Move the setpoint a few times, or step {f.inputs} in manual. A controller held {f.output} and only "
        "disturbances moved the loop, so the log shows the controller more than the plant."
    ),
    Kind.AMBIGUOUS: lambda f: (
        f"Step the setpoint further, or step {f.inputs} in manual. A more flexible model follows {f.output} better, "
        "perhaps by imitating the controller, and leaves the gain open."
    ),
    Kind.AGAINST_CONTROLLER: lambda f: (
        f"Step the setpoint further, or step {f.inputs} in manual. The fitted gain from {f.inputs} to {f.output} has a "
        "sign with which the controller in this log could not work."
    ),
    Kind.AGAINST_KNOWLEDGE: lambda f: (
        "Choose Automatic or a process model, which keep to what you know. This model contradicts what is known of "
        f"{f.names[0]} to {f.names[1]} ({f.names[2]})."
    ),
    Kind.UNBALANCED: lambda f: (
        f"Check the balance on {f.output}, and the meters in it. The model keeps to it, but by the log the gains from "
        f"{f.inputs} add up to {f.figures[0]:.3g}, not {f.figures[1]:g}."
    ),
    Kind.NO_EFFECT: lambda f: f"{_LOOK_FOR_AN_INPUT} No input shows an effect on {f.output}.",
    Kind.NO_SIGN: lambda f: f"{_test(f)} The log does not even show the sign of any gain to {f.output}.",
    Kind.LOOSE_GAIN: lambda f: f"{_test(f)} The log does not determine the gain from {f.inputs} to {f.output}.",
    Kind.UNHELD: lambda f: (
        "Reject the model unless the plant runs away in manual. The model is unstable, and the log shows no controller "
        "that could have held such a plant."
    ),
    Kind.INPUTS_TELL_NOTHING: lambda f: f"{_LOOK_FOR_AN_INPUT} The inputs do not help to predict the outputs.",
    Kind.DIVERGES: lambda f: "Try a simpler model. The simulation of this one diverges.",
    Kind.NO_BETTER_THAN_CONSTANT: lambda f: (
        f"Look for a missing input, or log a longer test. The model predicts {f.output} no better than a constant."
    ),
    Kind.OTHER_RESPONSE: lambda f: (
        "Check whether the process gain has changed, or a load was not logged: in the validation data, "
        f"{f.output} responds {f.figures[0]:.2g} times as strongly as the model."
    ),
    Kind.TEXT: lambda f: f.names[0],
}


def sentence(finding: Finding, interface: Interface) -> str:
    output = "" if finding.output is None else interface.outputs[finding.output].name
    inputs = listed([interface.inputs[at].name for at in finding.inputs]) if finding.inputs else "the input"
    return SENTENCES[finding.kind](_Facts(output, inputs, finding.figures, finding.names))


def sentences(findings: Iterable[Finding], interface: Interface) -> tuple[str, ...]:
    """Of all but remarks. Of many loose gains only the first few are named."""
    serious = [each for each in findings if each.severity != "remark"]
    spare = [each for each in serious if each.kind == Kind.LOOSE_GAIN][NAMED_PAIRS:]
    more = [f"The log does not determine {len(spare)} more of the gains either."] if spare else []
    return (*dict.fromkeys(sentence(each, interface) for each in serious if each not in spare), *more)

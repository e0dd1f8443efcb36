"""The simplest process model of one output that the log supports: inputs are added while one pays for itself, and each
path is then reshaped while that pays."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from plantfit.common.work import work_done
from plantfit.data.diagnostics.screening import best_shared
from plantfit.data.preparation.seldom import SELDOM
from plantfit.estimation.disturbance import STEADY_WAVE, Disturbance
from plantfit.estimation.estimator import (
    FEW_ROWS,
    HOPELESS,
    errors_of,
    first_disturbances,
    may_hide_a_load,
    under_a_load_change,
    under_waves,
    wave,
    with_best_disturbances,
)
from plantfit.estimation.least_squares import refined
from plantfit.estimation.likelihood import Estimate
from plantfit.estimation.noise_search import best_of, with_outliers
from plantfit.families.process.neighbours import LAG_TRIALS, RESONANCE_TRIALS, reshaped, scan
from plantfit.families.process.predictor import FURTHER_PATH, Form, OutputProblem, PathRule, Pathway, form_of
from plantfit.families.process.smooth_start import smooth_start

SWEEPS = 4
FEW_INPUTS = 3  # with more, whatever is missing from a first model wanders anyway
GROWING_OVERRUN = 2  # times the work: an input that is left out does more harm than a form that is not tried
KEPT_EFFECT = 0.3
SIGNIFICANT = 3.84  # a fall in the cost that one more parameter makes by chance once in twenty


class FormSearch:
    """`best` is always usable, so that Stop loses nothing. `rivals` are each input's other forms, as last tried. Once
    the meter shows `work`, it tries no further form."""

    def __init__(self, problem: OutputProblem, colour: str, work: float, assumed: Disturbance | None = None) -> None:
        self._work = work
        self._problem, self._colour, self._joint = problem, colour, len(problem.seen) <= FEW_ROWS
        self._first = first_disturbances(problem.seen, colour)[: 2 if len(problem.rules) <= FEW_INPUTS else 1]
        self._first = [assumed] if assumed else self._first
        self.best = problem.estimate(Form(), Disturbance())
        self.rivals: dict[int, list[Estimate]] = {}
        self._settling: list[int] = []  # inputs whose paths must stay stable

    @property
    def _spent(self) -> bool:
        return work_done() > self._work

    @property
    def _overrun(self) -> bool:
        return work_done() > GROWING_OVERRUN * self._work

    def _with_path(self, estimate: Estimate, path: Pathway) -> Estimate:
        """Only that path is fitted, and no further than it has a chance to beat the estimate."""
        form, noises = form_of(estimate).with_path(path), list(estimate.disturbances)
        if form.integrating != form_of(estimate).integrating and noises[0].wandering:
            noises.append(replace(noises[0], drifting=not noises[0].drifting))  # the log may not begin in balance
        start = best_of(*(self._problem.estimate(form, each, only=path.input) for each in noises))
        first, bar = refined(start, 3, disturbances=False), estimate.score + HOPELESS
        if first.score > bar + 0.3 * (start.score - first.score) and not self._joint:
            return first
        return refined(first, 12 if first.score < bar else 5, disturbances=self._joint)

    def _refitted(self, estimate: Estimate, steps: int = 25, form: Form | None = None) -> Estimate:
        """With all paths free, and perhaps in another form."""
        return self._problem.fitted(
            form or form_of(estimate), estimate.disturbances[0], min(steps, 4) if self._overrun else steps
        )

    def _with_best_disturbance(self, estimate: Estimate, *, load_steps: bool = True) -> Estimate:
        colour = "wandering" if form_of(estimate).integrating else self._colour
        return self._refitted(with_best_disturbances(estimate, [colour], load_steps=load_steps))

    def _grown(self, estimate: Estimate, tries: int) -> Estimate:
        """With further inputs, as long as one pays or is known to act."""
        rules = self._problem.rules
        while True:
            used = {path.input for path in form_of(estimate).paths}
            sources = [at for at, rule in enumerate(rules) if not rule.absent and at not in used]
            required = [at for at in sources if rules[at].required]
            if self._overrun and used and not required:
                return estimate
            paths = scan(self._problem, estimate, required or sources, resonant=len(sources) < 4) if sources else []
            trials = [self._with_path(estimate, path) for path in paths[:tries]]
            if not trials or not (required or best_of(*trials).score < estimate.score):
                return estimate
            estimate = self._refitted(best_of(*trials), 4)

    def _grown_under(self, noise: Disturbance, tries: int) -> Estimate:
        bare = self._problem.estimate(Form(), noise)
        form = smooth_start(self._problem, bare)
        return self._grown(self._problem.fitted(form, noise, 8) if form else bare, tries)

    def _effect(self, estimate: Estimate, source: int) -> float:
        gain = self._problem.transfers_of(estimate)[source].gain
        return float(abs(gain) * self._problem.column(form_of(estimate).path(source)).std())

    def _least_effect(self, source: int, without: Estimate) -> float:
        """That another form of a path must keep. Crosstalk into a sensor can be far plainer to see than the response
        of the plant, but it is no other form of that."""
        shown = len(form_of(self.best).paths) > 1 and self.best.cost < without.cost - FURTHER_PATH
        return shown * KEPT_EFFECT * self._effect(self.best, source)

    def _sweep(self) -> bool:
        """Tries each path in its neighbouring forms, and without it. Returns whether that gained anything."""
        problem, before = self._problem, self.best.score
        for source in [path.input for path in form_of(self.best).paths]:
            if self._spent:
                return False
            form = form_of(self.best)
            alone = problem.estimate(form.without(source), self.best.disturbances[0], only=source)
            paths = list(reshaped(problem, form.path(source)))
            paths += scan(problem, alone, [source], resonant=True)[:1] if source not in self.rivals else []
            paths = [each for each in paths if source not in self._settling or each.behaviour == "stable"]
            trials, least = (self._with_path(self.best, each) for each in paths), self._least_effect(source, alone)
            self.rivals[source] = [self.best, *(each for each in trials if self._effect(each, source) >= least)]
            self.best = best_of(*self.rivals[source], *([] if problem.rules[source].required else [refined(alone)]))
        if (form := form_of(self.best)).paths:
            self.best = best_of(self.best, self._refitted(self.best, 6, replace(form, at_rest=not form.at_rest)))
        return self.best.score < before - 1

    def _refine(self) -> None:
        """The forms and the disturbance in turn."""
        for _ in range(SWEEPS):
            if self._overrun:
                return
            reshaping, before = self._sweep(), self.best.score
            # Load steps that a poorer form needed are found afresh, or dropped.
            fresh = self.best.under([replace(self.best.disturbances[0], load_steps=())])
            self.best = best_of(self.best, self._grown(self._with_best_disturbance(fresh), 1))
            if self._spent or (not reshaping and self.best.score > before - 1):
                return

    def _refine_also(self, other: Estimate) -> None:
        before = self.best, self.rivals
        try:
            self.best, self.rivals = other, {}
            self._refine()
        finally:
            self.best, self.rivals = min(before, (self.best, self.rivals), key=lambda each: each[0].score)

    def _runaways(self, estimate: Estimate, noise: Disturbance) -> Iterator[Estimate]:
        """An unstable pole is found only from close by, and not from a disturbance that has stood in for it."""
        problem, form = self._problem, form_of(estimate)
        growths = np.linspace(0.7, np.log(problem.inputs.longest / 5), RESONANCE_TRIALS).tolist()
        for path in form.paths:
            if "unstable" in problem.rules[path.input].behaviours:
                others = (Pathway(path.input, "unstable", path.dead_time, (), None, each) for each in growths)
                yield self._refitted(best_of(*(problem.estimate(form.with_path(each), noise) for each in others)), 10)

    def _from_load_steps(self) -> Iterator[Estimate]:
        """A path may have grown a form to follow a load step, or have latched on to one and left the response to the
        disturbance."""
        (found,), first = self.best.disturbances, self._first[0]
        simplest = tuple(replace(each, lags=each.lags[:1], zero=None) for each in form_of(self.best).paths)
        if simplest and may_hide_a_load(self.best, self._colour):
            yield under_a_load_change(self._problem.fitted(Form(simplest), replace(first, drifting=False), 8))
        if first.wandering and first.coordinates and (found.load_steps or len(found.spikes) > len(first.spikes)):
            (noise,) = with_outliers(refined(errors_of(self._problem.estimate(Form(), first)))).disturbances
            if noise.load_steps:
                yield self._with_best_disturbance(self._grown_under(replace(noise, log_ratio=first.log_ratio), 2))

    def _from_a_wave(self) -> Iterator[Estimate]:
        """Under feedback, a path may even ring with a periodic load."""
        form = form_of(self.best)
        if form.paths and may_hide_a_load(self.best, self._colour):
            yield (waving := under_waves(self._refitted(self.best, 0), wandering=form.integrating))
            yield from self._runaways(waving, waving.disturbances[0])
            poles = np.concatenate([path.transfer.poles for path in form.paths])
            if (np.abs(poles.real) < STEADY_WAVE * poles.imag).any():
                yield self._grown_under(wave(poles.imag.max(), self._first[0], -2.0), 3)

    def _shared(self) -> Estimate | None:
        """A few laboratory values may not show each input's dynamics, nor any one input while the others are missing.
        So all are also tried together, under one lag and one dead time."""
        problem, seen, longest = self._problem, self._problem.seen, self._problem.inputs.longest
        plain = all(replace(rule, sign=0) == PathRule() for rule in problem.rules)
        if len(problem.rules) < 2 or not plain or len(seen) * (SELDOM - 1) > len(problem.inputs.values):
            return None
        kernels = [
            Pathway(0, "stable", dead, (lag,))
            for lag in np.linspace(0, np.log(max(longest / 20, 8)), LAG_TRIALS).tolist()
            for dead in (0.3, *np.geomspace(1, max(longest / 100, 8), LAG_TRIALS - 2).tolist())
        ]
        sources = range(len(problem.rules))
        bank = np.array([[problem.column(replace(each, input=at)) for at in sources] for each in kernels])
        kernel, chosen = best_shared(bank.transpose(2, 0, 1), seen.values, seen.place > 0)
        if len(chosen) < 2:
            return None

        def sharing(path: Pathway) -> Form:
            return Form(tuple(replace(path, input=at) for at in chosen), shared=True)

        best = self._with_best_disturbance(problem.fitted(sharing(kernels[kernel]), Disturbance()), load_steps=False)
        for path in reshaped(problem, form_of(best).paths[0]):
            best = best_of(best, self._refitted(best, 12, sharing(path))) if path.behaviour == "stable" else best
        for at in chosen:
            if len(form_of(best).paths) > 2:
                best = best_of(best, self._refitted(best, 6, form_of(best).without(at)))
        return best

    def _settled_if_better(self) -> None:
        """Any response that has not settled looks like an integrator's. A lag's intervals reach as far as that, but not
        the other way round, so the lags need only be significant, and one shorter than the log."""
        summing, rivals, form = self.best, self.rivals, form_of(self.best)
        sources = [path.input for path in form.paths if path.behaviour == "integrating"]
        for source in sources:
            trials = [each for each in rivals.get(source, ()) if form_of(each).path(source).behaviour == "stable"]
            if not trials or not self._joint or best_of(*trials).score > summing.score + HOPELESS:
                return
            form = form.with_path(form_of(best_of(*trials)).path(source))
        if not sources:
            return
        self.best, self.rivals, self._settling = self._refitted(summing, form=form), {}, sources
        try:
            self._refine()
        finally:
            self._settling, spared = [], (len(sources) + self.best.disturbances[0].wandering) * self.best.charge
            lags = [each for at, each in self._problem.transfers_of(self.best).items() if at in sources]
            bends = any(each.time_constant < self._problem.inputs.longest for each in lags)
            if not bends or self.best.score - spared > summing.score - SIGNIFICANT:
                self.best, self.rivals = summing, rivals

    def run(self, *known: Form) -> None:
        """`known` are further forms to start from."""
        problem, first, tries = self._problem, self._first[0], 3 if self._joint else 1
        grown = [self._grown_under(each, tries) for each in self._first]
        forms = *map(form_of, grown[1:]), *known
        self.best = best_of(*grown, *(problem.fitted(each, grown[0].disturbances[0]) for each in forms))
        runaways = self._runaways(self.best, replace(first, log_ratio=-4.0))
        leaders = [self.best, *(each for each in runaways if each.score < self.best.score + each.charge * HOPELESS)]
        # A poor model's errors must not pass for load steps.
        self.best = best_of(*(self._with_best_disturbance(each, load_steps=False) for each in leaders))
        self._refine()
        # The score has local minima in which the model and the disturbance have swapped parts.
        for restart in (self._from_load_steps, self._from_a_wave):
            if (
                not self._spent
                and (others := list(restart()))
                and (other := best_of(*others)).score < self.best.score + HOPELESS
            ):
                self._refine_also(other)
        self._settled_if_better()
        if shared := self._shared():
            self._refine_also(self._refitted(shared, form=replace(form_of(shared), shared=False)))
            if shared.score < self.best.score:
                self.best, self.rivals = shared, {}
        self.best = self._refitted(self.best)

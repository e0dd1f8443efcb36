"""The one loop that runs stages: it owns the best model so far, progress, stopping and the reason for it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from plantfit.common.arrays import Array
from plantfit.common.stopping import checkpoint
from plantfit.models.parameters import Parameter
from plantfit.optimizers.problem import Problem, Start
from plantfit.training.constraints import constrained
from plantfit.training.history import Recorder
from plantfit.training.stages import Stage

ALL_STEPS_TAKEN = "It reached its limit of iterations."
SCORES_PER_EVOLUTION = 15  # a cold free run can cost more than a generation


class Driver:
    """`score` gives the cost on the fit's final objective. On held-out rows it picks the model; on training rows it
    only bridges stages, and the last stage's own result stands. Only `admissible` weights become the best.
    When `run` raises `Stopped`, `best` is still a usable set of weights.
    """

    def __init__(
        self,
        problem: Callable[[int | None], Problem],
        score: Callable[[Array], float],
        start: Start,
        *,
        held_out: bool,
        parameters: Sequence[Parameter] = (),
        admissible: Callable[[Array], bool] = lambda weights: True,
        score_every_stage: bool = True,
        recorder: Recorder | None = None,
        on_step: Callable[[float, str], None] = lambda fraction, stage: None,
    ) -> None:
        self._problem, self._score, self._held_out, self._on_step = problem, score, held_out, on_step
        self._score_every_stage = score_every_stage  # otherwise earlier stages are scored only where they end
        self._parameters, self._admissible = parameters, admissible
        self.state = start
        self.recorder = recorder or Recorder()
        self.best, self.best_cost = start.weights, np.inf

    def run(self, stages: Sequence[Stage]) -> str:
        """Returns why the last stage ended."""
        reason = ""
        with np.errstate(all="ignore"):
            self._consider(self.state.weights)
            for index, stage in enumerate(stages):
                done = sum(earlier.steps for earlier in stages[:index])
                reason = self._run_stage(
                    stage, done, sum(s.steps for s in stages), first=index == 0, last=index == len(stages) - 1
                )
        return reason

    def _consider(self, weights: Array) -> float:
        cost = self._score(weights) if self._admissible(weights) else np.inf
        if cost < self.best_cost:
            self.best, self.best_cost = weights, cost
        return cost

    def _run_stage(self, stage: Stage, done: int, total: int, *, first: bool, last: bool) -> str:
        problem = self._problem(stage.horizon)
        if not first and stage.horizon != 1 and not problem.cost(self.state.weights) <= 2 * problem.cost(self.best):
            self.state = replace(self.state, weights=self.best)  # shorter horizons led to a poor free run
        self.recorder.begin(stage.name, one_step=stage.horizon == 1)
        steps, scored = constrained(stage.optimizer, self._parameters)(problem, self.state), self.state.weights
        reason = ALL_STEPS_TAKEN
        for count in range(1, stage.steps + 1):
            checkpoint()
            try:
                step = next(steps)
            except StopIteration as end:
                reason = end.value
                break
            self.state = replace(self.state, weights=step.weights, population=step.population, decay=step.decay)
            cost = np.nan
            if last and not self._held_out and np.isfinite(step.cost) and stage.horizon in (1, None):
                self.best, scored = step.weights if self._admissible(step.weights) else self.best, step.weights
            elif (last or self._score_every_stage) and (
                step.population is None or count % -(-stage.steps // SCORES_PER_EVOLUTION) == 0
            ):
                cost, scored = self._consider(step.weights), step.weights
            self.recorder.add(step.evaluations, step.cost, cost if self._held_out else np.nan)
            self._on_step((done + count) / total, stage.name)
        if scored is not self.state.weights:
            self._consider(self.state.weights)
        return reason

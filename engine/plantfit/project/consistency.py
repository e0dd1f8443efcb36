"""What must hold between the parts of a project, checked when it is saved and before a file's content is used."""

import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from plantfit.common.consistency import require
from plantfit.data.log import Log
from plantfit.estimation.uncertainty import DRAWS, Uncertainty
from plantfit.families.registry import transfers_of
from plantfit.families.stored import check_model
from plantfit.models.model import Model
from plantfit.models.transfer import Transfer
from plantfit.project.project import Project
from plantfit.runs.fit import Fit
from plantfit.training.history import History


def _parts(value: Any) -> Iterator[Log | Model | History]:
    if isinstance(value, Log | Model | History):
        yield value
    elif is_dataclass(value):
        for field in fields(value):
            yield from _parts(getattr(value, field.name))
    elif isinstance(value, tuple):
        for item in value:
            yield from _parts(item)


def _check_log(log: Log) -> None:
    require(log.channels, "a log has no signals")
    for channel in log.channels:
        require(
            channel.time.ndim == 1 and channel.time.shape == channel.values.shape, "a signal does not fit its clock"
        )


def _check_history(history: History) -> None:
    columns = (history.stage, history.evaluations, history.seconds, history.training, history.validation)
    whole = {column.shape for column in columns} == {(history.stage.size,)}
    require(whole and np.isin(history.stage, range(len(history.stages))).all(), "a training history is incomplete")


def _check_fit(fit: Fit) -> None:
    members, interface, spread = fit.model.members, fit.model.interface, fit.uncertainty or Uncertainty()
    roots = all(
        root.ndim == 2 and len(root) and root.shape[1] == member.dynamics.size
        for root, member in zip(spread.roots, members, strict=False)
    )
    draws = (
        spread.draws is None
        or transfers_of(fit.model) is None
        or spread.draws.shape[1:]
        == (
            len(transfers_of(fit.model) or ()),
            len(Transfer(0.0).as_row()),
        )
    )
    errors = all(
        each.weights.shape == (DRAWS, len(each.terms)) and each.terms.shape[1:] == (len(Transfer(0.0).as_row()),)
        for each in spread.errors
    )
    require(roots and draws and errors, "a run's intervals do not fit its model")
    loops = all(
        0 <= each.input < len(interface.inputs) and 0 <= each.output < len(interface.outputs) for each in fit.loops
    )
    findings = all(
        (each.output or 0) in range(len(interface.outputs)) and set(each.inputs) <= set(range(len(interface.inputs)))
        for each in fit.findings
    )
    require(
        loops and findings and len(fit.disturbances) in (0, len(interface.outputs)),
        "a run's loops, findings or disturbances do not fit its signals",
    )


def check_project(project: Project) -> None:
    ids = [entry.id for entry in project.data] + [run.id for run in project.runs]
    require(len(set(ids)) == len(ids) and all(re.fullmatch(r"[\w-]+", each) for each in ids), "its ids are wrong")
    require(all(entry.logs for entry in project.data), "a data set has no log")
    data_ids = {entry.id for entry in project.data}
    require(all(each.data_id in data_ids for each in project.comparisons), "a comparison's data is missing")
    run_ids = {run.id for run in project.runs}
    require(all(each.run_id in run_ids for each in project.tunings), "a tuning's run is missing")
    for each in project.scenarios:
        moved = all(0 <= move.input < len(each.inputs) for move in each.moves)
        require(moved and len(each.levels) == len(each.inputs), "a scenario does not fit its inputs")
    for run in project.runs:
        require(run.data_id in data_ids, "a run's data is missing")
        outputs = range(len(run.model.interface.outputs))
        require(all(score.output in outputs for score in run.scores), "a score belongs to no output")
    for part in _parts(project):
        if isinstance(part, Log):
            _check_log(part)
        elif isinstance(part, Model):
            check_model(part)
        else:
            _check_history(part)

    for run in project.runs:
        _check_fit(run.fit)

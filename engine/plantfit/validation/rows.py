"""The rows on which runs are judged, and what each run has had to do with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from plantfit.analysis.scores import IMPORTED_LABEL, role_label
from plantfit.common.errors import UserError
from plantfit.data.dataset import Dataset, Segment, sampled
from plantfit.data.log import Log
from plantfit.data.preparation.entry import DataEntry
from plantfit.data.preparation.preparing import replay
from plantfit.data.preparation.split import ROLES, least_seen_group, select
from plantfit.project.project import Project, find
from plantfit.runs.run import Run

OTHER = "other"  # the group of rows that are not one of the run's own roles: a typed range, or another log


@dataclass(frozen=True)
class Selection:
    data_id: str = ""  # empty for the data that the run was fitted to
    rows: str = "all"  # or a role, or "range"
    experiment: int = 0
    start: float = 0.0
    stop: float = 0.0  # included


@dataclass(frozen=True, eq=False)
class Rows:
    entry: DataEntry
    groups: dict[str, list[Segment]]  # by role, or OTHER; the least seen last

    def least_seen(self) -> "Rows":
        """Only the group that says most about new data."""
        group = least_seen_group(self.groups)
        return replace(self, groups={group: self.groups[group]})

    def at_most(self, count: int) -> "Rows":
        return replace(self, groups={group: sampled(segments, count) for group, segments in self.groups.items()})

    @property
    def segments(self) -> list[Segment]:
        return [segment for segments in self.groups.values() for segment in segments]


def data_for(project: Project, run: Run, entry: DataEntry, *, outputs_optional: bool = False) -> Dataset:
    """The entry's logs, prepared as the run's own were."""
    if entry.id == run.data_id:
        return project.data_of(run).dataset
    interface = run.model.interface
    data = replay(entry.logs, run.recipe, interface.dt, outputs_optional=outputs_optional)
    data.check_units(interface.inputs + interface.outputs, entry.name)
    data.check_tags(interface.built_in, entry.name)
    return data


def within(segments: Sequence[Segment], experiment: int, start: float, stop: float) -> list[Segment]:
    """The rows from `start` to `stop`, both included."""
    pieces = (
        segment.rows(int(np.searchsorted(segment.time, start)), int(np.searchsorted(segment.time, stop, "right")))
        for segment in segments
        if segment.experiment == experiment
    )
    return [piece for piece in pieces if len(piece)]


def history_before(project: Project, run: Run, experiment: int, time: float) -> Segment:
    """The last unbroken stretch of the run's own data up to `time`."""
    data = project.data_of(run).dataset
    if pieces := within(data.segments, experiment, -np.inf, time + 1e-6 * data.dt):
        return pieces[-1]
    raise UserError(f"The run's data has no rows up to {data.calendar(experiment).text(time)}. Choose a later time.")


def choose_rows(project: Project, run: Run, selection: Selection) -> Rows:
    entry = find(project.data, selection.data_id) or project.data_of(run)
    data, groups = data_for(project, run, entry), dict[str, list[Segment]]()
    if selection.rows == "range":
        slack = 1e-6 * data.dt
        groups[OTHER] = within(data.segments, selection.experiment, selection.start - slack, selection.stop + slack)
    elif entry.id != run.data_id:
        groups[OTHER] = list(data.segments)
    else:
        for role in ROLES:
            if selection.rows in ("all", role):
                groups[role] = list(select(data, run.split, role).segments)
    history = run.model.history
    groups = {group: long for group, pieces in groups.items() if (long := [s for s in pieces if len(s) > history + 1])}
    if not groups:
        raise UserError(
            f"Choose a longer range without gaps. The model needs {history} samples to set its initial state."
        )
    return Rows(entry, groups)


def _same_record(one: Log, other: Log) -> bool:
    return one is other or (one.checksum == other.checksum if one.checksum else one.same_as(other))


def use_label(project: Project, run: Run, entry: DataEntry, segments: Sequence[Segment]) -> str:
    """What these rows have done for the run's model."""
    return IMPORTED_LABEL if run.fit.imported else role_of_rows(project, run, entry, segments)


def role_of_rows(
    project: Project, run: Run, entry: DataEntry, segments: Sequence[Segment], *, fitted: bool = True
) -> str:
    """Name their role in the run's split, even if they come from a second import of its file. `fitted` is false for
    a baseline that has no parameters."""
    fitted_logs = next(each.logs for each in project.data if each.id == run.data_id)
    twins = [
        [at]
        if entry.id == run.data_id
        else [index for index, mine in enumerate(fitted_logs) if _same_record(mine, log)]
        for at, log in enumerate(entry.logs)
    ]
    seen = Dataset((), (), 0, tuple(replace(s, experiment=at) for s in segments for at in twins[s.experiment]))
    total = sum(map(len, segments))
    counts = {role: count for role in ROLES if (count := select(seen, run.split, role).samples)}
    if len(counts) == 1 and sum(counts.values()) >= total:
        (role,) = counts
        return role_label(role, fitted and run.fit.refitted)
    seen_roles = [role for role in counts if role != "test"]
    shares = [f"{100 * min(counts[role] / total, 1):.3g} % {role}" for role in seen_roles]
    return f"Mixed data ({', '.join(shares)})" if shares else "New data"

"""A project's data: raw logs, with their preparation and ranges."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from plantfit.data.dataset import Dataset
from plantfit.data.log import Log
from plantfit.data.preparation.preparing import prepare
from plantfit.data.preparation.recipe import Recipe
from plantfit.data.preparation.split import Split, default_split
from plantfit.data.stretches import extent


@dataclass(frozen=True, eq=False)
class DataEntry:
    """Raw logs of one plant, one for each experiment, and how they are prepared and divided."""

    id: str
    name: str
    logs: tuple[Log, ...]
    recipe: Recipe = field(default_factory=Recipe)
    split: Split = ()  # empty until the user moves it

    @cached_property
    def dataset(self) -> Dataset:
        return prepare(self.logs, self.recipe)

    @cached_property
    def spans(self) -> Split:
        if not self.split:
            return default_split(self.dataset)
        if all(self.recipe.treatment(name).before is None for name in self.recipe.inputs):
            return self.split
        # The row of rest before a log goes with the log's first row: apart, neither would show the step.
        starts, dt = [extent(log)[0] for log in self.logs], self.dataset.dt
        return tuple(
            replace(span, start=min(span.start, start - dt)) if span.start <= start else span
            for span in self.split
            if span.stop > (start := starts[span.experiment])
        )

    @property
    def is_prepared(self) -> bool:
        """Whether `dataset` can be had without waiting."""
        return "dataset" in self.__dict__

    def forget_prepared(self) -> None:
        self.__dict__.pop("dataset", None)

    def with_split(self, split: Split) -> "DataEntry":
        changed = replace(self, split=split)
        if self.is_prepared:
            changed.__dict__["dataset"] = self.dataset  # the ranges do not change it
        return changed

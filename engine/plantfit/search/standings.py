"""What the window and the report show of a search."""

from dataclasses import replace

import numpy as np

from plantfit.common.errors import UserError
from plantfit.common.stopping import unstoppable
from plantfit.models.model import Interface, Member, Model
from plantfit.search.candidate import Candidate
from plantfit.search.result import Diagnosis, Entry, SearchResult
from plantfit.search.search import Search
from plantfit.training.records import Records

LEADERS = 6
LISTED_ROWS = 3000  # on which their errors are measured


def errors_on(model: Model, records: Records) -> tuple[float, float]:
    """In free run, on the training rows and on the validating ones."""
    (member,), few = model.members, records.at_most(LISTED_ROWS, model.history)
    try:
        with np.errstate(all="ignore"):
            costs = [few.run(member.dynamics, masks).cost(member.weights) for masks in (few.training, few.validating)]
    except UserError:  # too few rows
        return np.inf, np.inf
    return costs[0] ** 0.5, costs[1] ** 0.5


class Standings:
    def __init__(self, interface: Interface) -> None:
        self.search: Search | None = None
        self.finalists: list[Member] = []  # that were compared with the process model
        self.tried = 0  # beside those, and those of `search`
        self._interface, self._entries = interface, dict[Candidate, Entry]()

    def entry(self, candidate: Candidate) -> Entry:
        assert self.search
        if candidate not in self._entries:
            with unstoppable():
                model = Model(self._interface, (self.search.at_full_rate(candidate.member),))
            self._entries[candidate] = Entry(len(self._entries) + 1, model, candidate.error, np.nan)
        return self._entries[candidate]

    def result(self) -> SearchResult:
        """The search's leaders by their score, and each candidate that no smaller one beats."""
        if not self.search:
            return SearchResult((), self.tried, Diagnosis())
        ranked = sorted(self.search.race.candidates, key=lambda each: each.score)
        sizes = [each.member.dynamics.map.size for each in ranked]
        smaller = [each for at, each in enumerate(ranked) if sizes[at] < min(sizes[:at], default=np.inf)]
        entries = tuple(map(self.entry, dict.fromkeys([*ranked[:LEADERS], *smaller])))
        return SearchResult(entries, self.tried + self.search.race.tried, self.search.diagnosis)

    def final(self, process: Model, chosen: Model, records: Records) -> SearchResult:
        """The chosen model comes first, and then the other finalists."""
        result, members = self.result(), dict.fromkeys([*chosen.members, *self.finalists, *process.members])
        entries = [Entry(-at, Model(self._interface, (each,)), 0, 0, not at) for at, each in enumerate(members)]
        entries += result.leaderboard[1:]  # the leader has become a finalist
        measured = []
        for entry in entries:
            training, validation = errors_on(entry.model, records)
            measured.append(replace(entry, training_error=training, validation_error=validation))
        diagnosis = replace(result.diagnosis, integrating=tuple(chosen.members[0].dynamics.integrators))
        return SearchResult(tuple(measured), result.tried + 1, Diagnosis() if chosen is process else diagnosis)

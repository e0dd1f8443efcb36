"""The models that may replace a process model, and the choice among them."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plantfit.analysis.equilibrium import typical_state
from plantfit.analysis.intervals import Interval
from plantfit.analysis.physics import OperatingPoint
from plantfit.common.errors import UserError
from plantfit.common.parallel import Lost, Workers
from plantfit.common.stopping import unstoppable
from plantfit.common.work import work_done
from plantfit.estimation.findings import Finding, Kind
from plantfit.estimation.uncertainty import Uncertainty
from plantfit.families.family import Request
from plantfit.families.process.family import ProcessFit
from plantfit.models.model import Member, Model
from plantfit.search.candidate import CLEARLY, FAR, Candidate, FittedRows, judged
from plantfit.search.options import SearchOptions
from plantfit.search.plain import best_arx
from plantfit.search.premises import misses_much, obeys, premises_from
from plantfit.search.result import SearchProgress
from plantfit.search.search import Search, with_warmup
from plantfit.search.standings import Standings, errors_on
from plantfit.search.starts import ORDERS
from plantfit.search.wide import (
    OutputPart,
    acting_inputs,
    joint_uncertainty,
    search_part,
    side_by_side,
    suits_one_search,
)
from plantfit.training.disturbed import UNCERTAINTY_ROWS, MemberPredictor, under_disturbances
from plantfit.training.history import Recorder
from plantfit.training.records import Records, gather, windows

SEARCH_SHARE = 0.7  # of an effort or a time budget; the rest is for choosing, and for the verdict
LEAST_SHARE = 0.35  # of the effort, however much the process model has taken
LEAST_PART_WORK = 2.5  # for one output of a wide plant: less would not get beyond its linear models
DECISIVELY = 0.7  # of the leader's errors
LOST = 0.7  # of the outputs' standard deviation
JUDGED_ROWS = 4000


class _Rival(NamedTuple):
    member: Member
    determined: float
    likeliest: Member | None = None  # the same structure before its last fit, which may have been to the free run
    nonlinear: bool = False  # it has outscored the search's linear models, on their own rows


class Rivals:
    """Stop or the clock leaves those that are ready."""

    def __init__(
        self, process: ProcessFit, request: Request, options: SearchOptions, colour: str, recorder: Recorder
    ) -> None:
        self._process, self._request, self._recorder = process, request, recorder
        self._interface = process.trained.model.interface
        self._segments = request.fitted_segments(self._interface)
        work = max(SEARCH_SHARE * request.work - process.work, LEAST_SHARE * request.work)
        self._premises = replace(
            premises_from(process, work), colour=colour, most_weights=options.max_weights or np.inf
        )
        self.board, self._found = Standings(self._interface), list[_Rival]()
        self.uncertainties: dict[Member, Uncertainty] = {}  # of those that bring their own

    def _tell(self) -> None:
        """The process model stands until a candidate has been seen to beat the linear ones."""
        search, recorder = self.board.search, self._recorder
        model = self._process.trained.model
        if search and search.race.candidates:
            best = search.race.best
            recorder.add(1, best.error**2, np.nan)
            model = model if best.member.dynamics.map.is_linear else self.board.entry(best).model
        fraction = min(0.1 + 0.9 * work_done() / self._premises.work, 0.99)
        self._request.report(
            SearchProgress(
                fraction, "Nonlinear models", recorder.seconds, recorder.history(), model, self.board.result()
            )
        )

    def _search_together(self) -> None:
        self.board.search = search = Search(self._segments, self._premises, self._tell)
        member = None
        try:
            search.run(self._interface)
            member = with_warmup(search.finished(), self._segments) if search.race.candidates else None
        finally:
            if search.race.candidates:
                with unstoppable():
                    best = search.race.best
                    likeliest = search.at_full_rate(best.member)
                    member = member or with_warmup(likeliest, self._segments, hurried=True)
                self._found.append(_Rival(member, best.determined, likeliest, not member.dynamics.map.is_linear))

    def _search_each_output(self) -> None:
        acting = acting_inputs(self._segments)
        premises = replace(self._premises, work=max(self._premises.work / len(acting), LEAST_PART_WORK))
        parts = [OutputPart.of(self._segments, at, inputs, premises) for at, inputs in enumerate(acting)]
        with Workers(self._request.workers) as workers:
            results = {at: each for at, each in workers.map(search_part, parts) if each and not isinstance(each, Lost)}
        if len(results) == len(parts):
            found, inputs = [results[at] for at in range(len(parts))], len(self._interface.inputs)
            member = side_by_side(parts, [each.member for each in found], inputs)
            self.board.tried += sum(each.tried for each in found)
            self._found.append(_Rival(member, sum(each.determined for each in found)))
            self.uncertainties[member] = joint_uncertainty(parts, found, self._process.trained)

    def _plainly_nonlinear(self) -> bool:
        if not (self.board.search and (candidates := self.board.search.race.candidates)):
            return False
        linear = min((each.misfit for each in candidates if each.member.dynamics.map.is_linear), default=0.0)
        return self.board.search.race.best.misfit < FAR * linear

    def _high_order(self, records: Records) -> float:
        """Adds an ARX model, and gives its error in free run if its order is beyond a network's. The slightest error of
        a least-squares integrator grows without end, so an integrating plant gets none."""
        premises, refit = self._premises, self._request.refitted
        if self._process.trained.model.members[0].dynamics.integrators:
            return np.inf
        if not (
            arx := best_arx(self._interface, records, premises.most_weights, feedback=premises.closed_loop, refit=refit)
        ):
            return np.inf
        self._found.append(_Rival(arx, arx.dynamics.size))
        return errors_on(Model(self._interface, (arx,)), records)[0] if arx.dynamics.depth > max(ORDERS) else np.inf

    def run(self) -> None:
        """Where the process model misses most of the log, the plant may have more resonances than a network holds."""
        interface, request = self._interface, self._request
        self._recorder.begin("Search")
        self._tell()
        records = gather(interface, request.training, request.validation)
        lost = (missed := errors_on(self._process.trained.model, records)[0]) > LOST
        if lost and self._high_order(records) < FAR * min(missed, 1):
            return
        if suits_one_search(len(interface.inputs), len(interface.outputs), self._premises.work):
            self._search_together()
        else:
            self._search_each_output()
        if not (lost or self._plainly_nonlinear()):
            self._high_order(records)

    def _allowed(self, member: Member) -> bool:
        return member.dynamics.map.size <= self._premises.most_weights and obeys(
            Model(self._interface, (member,)), self._request, self._process.trained.loops
        )

    def winner(self) -> Candidate | None:
        """None if the process model stays. A rival needs the better score, and errors that are clearly smaller. Errors
        that are far smaller will do alone, unless a linear model may have got those from a controller."""
        premises, (member,) = self._premises, self._process.trained.model.members
        rivals = sorted((each for each in self._found if self._allowed(each.member)), key=lambda each: each.determined)
        if not rivals:
            return None
        history = max(member.dynamics.history, *(each.member.dynamics.history for each in rivals))
        rows = FittedRows.of(windows(self._segments, JUDGED_ROWS, history), history, np.inf, premises.colour)
        likely = [each.without_outliers for each in self._process.trained.disturbances]
        process = leader = (
            judged(member, member.dynamics.map.size, rows, likely)
            if member.dynamics.map.size <= premises.most_weights
            else None
        )
        score = leader.score if leader else np.inf
        for rival in rivals:
            self.board.finalists.append(rival.member)
            forms = [
                judged(each, rival.determined, rows, likely)
                for each in dict.fromkeys([rival.member, rival.likeliest or rival.member])
            ]
            if final := forms[0]:
                best, ratio = min(each.score for each in forms if each), final.error_ratio(leader) if leader else 0.0
                if ratio < (CLEARLY if best < score else DECISIVELY * (rival.nonlinear or not premises.closed_loop)):
                    leader, score = final, best
        return None if leader is process else leader

    def imitations(self, winner: Member) -> tuple[Finding, ...]:
        """The loops whose gain it leaves open, though the process model misses nothing serious. A flexible model can
        follow a loop's log by imitating the controller."""
        simple = self._process.trained
        loops = [each for each in simple.loops if each.sign]
        if not loops or misses_much(simple):
            return ()
        model, gains = Model(self._interface, (winner,)), dict[tuple[int, int], Interval]()
        with suppress(UserError):
            if fitted := under_disturbances(winner, MemberPredictor(winner, self._segments, UNCERTAINTY_ROWS)):
                gains = OperatingPoint(model, typical_state(model), Uncertainty((fitted.posterior.directions(),))).gains
        return tuple(
            Finding(Kind.AMBIGUOUS, "warning", each.output, (each.input,))
            for each in loops
            if not (gains and gains[each.output, each.input].determined)
        )

"""A fit, live or finished: its verdict, the model over the measurement, and how it was found."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PySide6.QtWidgets import QCheckBox, QProgressBar, QSpinBox, QStackedWidget, QTabWidget, QWidget

from plantfit.analysis.decomposition import disturbance_course, plant_responses
from plantfit.analysis.physics import TUNING_HEADINGS
from plantfit.analysis.scores import Response, respond
from plantfit.common.arrays import Array
from plantfit.common.errors import UserError
from plantfit.data.dataset import sampled
from plantfit.data.preparation.entry import DataEntry
from plantfit.data.preparation.split import ROLES, select
from plantfit.families.registry import transfers_of
from plantfit.models.model import Model
from plantfit.runs.run import Run
from plantfit.runs.smaller import make_smaller
from plantfit.search.result import Entry, SearchProgress, SearchResult
from plantfit.training.history import History, Progress, Recorder
from plantfit_gui.document import Document
from plantfit_gui.help import help_button
from plantfit_gui.pages.identify.leaderboard import Leaderboard
from plantfit_gui.plots.cost import CostFigure
from plantfit_gui.plots.diagnosis import DiagnosisFigure
from plantfit_gui.plots.disturbance import DisturbanceFigure
from plantfit_gui.plots.response import ResponseFigure, Responses
from plantfit_gui.terms import TERMS
from plantfit_gui.theme import verdict_icon
from plantfit_gui.widgets import Table, button, card, column, label, row, scrolling, split, tooltip

PREVIEW_ROWS = 10_000  # of each role: the live picture must not compete with the fit
DECOMPOSED_ROWS, DECOMPOSED_SEGMENTS, FIGURE_ROWS, READABLE_WEIGHTS = 20_000, 30, 6, 60
CROWDED = 5  # lines of figures; a warning or a further plot counts as two
NOTABLE_DISTURBANCE = 0.1  # of an output's deviation, from which it is shown unasked
SETTLED = 0.15  # of a search; before that, starting its processes makes the time left seem far too long


def preview(model: Model, entry: DataEntry) -> Responses:
    responses = {}
    for role in ROLES:
        data = select(entry.dataset, entry.spans, role)
        share = max(PREVIEW_ROWS // max(len(data.segments), 1), 20 * model.history)
        responses[role] = respond(model, data.with_segments([s.rows(0, share) for s in data.segments]), None)
    return responses


class Findings(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    responses: list[Response]
    disturbances: list[Array]


def findings_of(run: Run, entry: DataEntry) -> Findings:
    """In the worker. A model that is not usable gives no figures to copy."""
    headings: Sequence[str] = TUNING_HEADINGS
    rows: Sequence[Sequence[str]] = []
    usable = not run.verdict or run.verdict.kind != "none"
    if usable and run.parameters and transfers_of(run.model) is None:
        headings, rows = (
            ("Parameter", "Value (95 % confidence interval)"),
            [(each.name, interval.text(each.unit)) for each, interval in run.parameters.items()],
        )
    elif usable:
        with suppress(UserError):  # no steady state, as the verdict says
            rows = run.operating_point().tuning_rows()
        if len(rows) > 1:  # Physics has room for the shapes too
            at = headings.index("Shape")
            headings, *rows = ([*each[:at], *each[at + 1 :]] for each in (headings, *rows))
    data = entry.dataset.with_segments(sampled(list(entry.dataset.segments[:DECOMPOSED_SEGMENTS]), DECOMPOSED_ROWS))
    responses = plant_responses(run.model, data)
    fitted = run.fit.disturbances or [None] * len(data.outputs)
    return Findings(
        headings,
        rows,
        responses,
        [disturbance_course(responses, at, each) for at, each in enumerate(fitted) if responses],
    )


def duration(seconds: float) -> str:
    return f"{max(seconds, 1):.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"


class FitView(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self.entry: DataEntry | None = None  # the data as the shown fit saw it
        self._document = document
        self._best: Model | None = None
        self._previewed: Model | None = None
        self._findings: object = None
        self._live = False
        self._previewer, self._finder = document.new_worker(), document.new_worker()
        self.figures, self.warnings = Table(TUNING_HEADINGS, TERMS), label(role="banner", wrap=True)
        self.figures.setAccessibleName("Gains and times, with 95 % confidence intervals")
        self.figures.setToolTip(tooltip("In brackets: 95 % confidence intervals.", "validation.md#physics"))
        self.warnings.setMargin(6)
        self.disturbance = DisturbanceFigure()
        self.separate = QCheckBox("Show the disturbance")
        self.separate.setToolTip(tooltip("Split the measurement into what the inputs explain and what they do not."))
        self.story = QCheckBox("Show the search")
        self._mark, self.headline, self.details = (
            label(),
            label(role="heading", wrap=True),
            label(role="muted", wrap=True),
        )
        self.bar = QProgressBar(textVisible=False, maximum=1000)
        self.next = button("Validate", "arrow-right", lambda: document.go(page="Validate"))
        self.tune = button("Tune", "arrow-right", lambda: document.go(page="Tune"))
        self._caption, self.response = label(role="heading"), ResponseFigure()
        self.leaderboard, self.cost, self.evidence = Leaderboard(), CostFigure(), DiagnosisFigure()
        self.leaderboard.picked.connect(self._pick)
        self.sentences, findings = label(wrap=True), QWidget()
        findings.setLayout(column(self.evidence, self.sentences))
        self.tabs = QTabWidget()
        for widget, title in (
            (self.leaderboard, "Models tried"),
            (self.cost, "Convergence"),
            (findings, "Dead time and order"),
        ):
            self.tabs.addTab(widget, title)
        self.smaller, self.most_weights = button("Reduce the model", "arrow-collapse", self._make_smaller), QSpinBox()
        self.smaller.setToolTip(tooltip("Fit a model with at most this many parameters to behave like this one."))
        self.most_weights.setRange(5, 100_000)
        self.most_weights.setSuffix(" parameters")
        self.most_weights.setAccessibleName("Maximum parameters of the reduced model")
        self._shrinking = QWidget()
        self._shrinking.setLayout(row(None, self.most_weights, self.smaller))
        top = row(self._mark, self.headline, self.next, self.tune)
        top.setStretch(1, 1)
        pictures, self._how_found = QStackedWidget(), card("", self.tabs)
        pictures.addWidget(scrolling(self.response))
        pictures.addWidget(scrolling(self.disturbance))
        self.story.toggled.connect(self._how_found.setVisible)
        self.separate.toggled.connect(pictures.setCurrentIndex)
        simulation = help_button(
            "After the grey warm-up the model sees only the inputs, as it will in a simulator.", "validation.md#errors"
        )
        plots = split(
            card("", row(self._caption, simulation, None, self.separate, self.story), pictures),
            self._how_found,
            (54, 46),
        )
        layout = column(card("", top, self.figures, self.warnings, self.details, self._shrinking, self.bar), plots)
        layout.setStretch(1, 1)
        self.setLayout(layout)

    def _begin(self, entry: DataEntry, *, live: bool, search: bool) -> None:
        self.entry, self._live, self._best, self._previewed = entry, live, None, None
        self._previewer.abandon()
        self.bar.setVisible(live)
        self.next.setVisible(not live)
        self.tune.setVisible(not live)
        self._finder.abandon()
        self.disturbance.reset()
        for widget in (self._mark, self.figures, self.warnings, self._shrinking, self.separate):
            widget.hide()
        self.separate.setChecked(False)
        self.story.setChecked(True)
        self.tabs.setTabVisible(0, search)
        self.tabs.setCurrentIndex(0 if search else 1)

    def _make_smaller(self) -> None:
        document, run, entry, most = self._document, self._document.run, self.entry, self.most_weights.value()
        if run and entry and not document.trainer.busy:
            document.status.emit("Reducing the model…")
            document.trainer.start(
                lambda report: make_smaller(run, entry, most, report),
                lambda small: document.add_run(small, document.project.data_of(run)),
            )

    def _show_findings(self, run: Run, found: Findings) -> None:
        self.figures.show_all(found.headings, found.rows)
        further_plots = len(run.model.interface.outputs) - 1
        self.figures.limit_height(FIGURE_ROWS - 2 * bool(further_plots))
        if len(found.rows) + 2 * further_plots + 2 * len(run.verdict.warnings if run.verdict else ()) > CROWDED:
            self.story.setChecked(False)  # or the response would be a sliver
        self.figures.setVisible(bool(found.rows))
        if found.responses:
            self.disturbance.show_parts(run.model.interface.outputs, found.responses, found.disturbances)
            self.separate.show()
            sizes = [np.std(each) for each in found.disturbances] / run.model.interface.output_scaling.deviation
            self.separate.setChecked(bool(run.fit.disturbances) and bool((sizes > NOTABLE_DISTURBANCE).any()))

    def show_start(self, entry: DataEntry, *, search: bool) -> None:
        self._begin(entry, live=True, search=search)
        self.headline.setText("Starting…")
        self.details.setText("Stop keeps the best model so far.")
        self.bar.setValue(0)
        self.response.show_responses((), {})
        self._show_parts(None, Recorder().history(), None)

    def show_progress(self, progress: Progress) -> None:
        self.entry = progress.entry or self.entry
        search = progress.search if isinstance(progress, SearchProgress) else None
        left = progress.seconds_left if search is None or progress.fraction >= SETTLED else None
        self.headline.setText(progress.message + (f" · about {duration(left)} left" if left else ""))
        self.bar.setValue(round(1000 * progress.fraction))
        self._show_parts(progress.model, progress.history, search)

    def show_run(self, run: Run, entry: DataEntry) -> None:
        fit = run.fit
        self._begin(entry, live=False, search=fit.search is not None)
        ending = fit.reason + (f" It took {duration(fit.seconds)}." if fit.seconds else "")
        self.headline.setText(f"{run.verdict.headline}. {run.name}" if run.verdict else run.name)
        self.details.setText(f"{run.verdict.reasons} {ending}" if run.verdict else ending)
        if run.verdict:
            self._mark.setPixmap(verdict_icon(run.verdict.word).pixmap(22, 22))
            self._mark.show()
            self.warnings.setText("\n".join(run.verdict.warnings))
            self.warnings.setVisible(bool(run.verdict.warnings))
        self._finder.start(lambda report: findings_of(run, entry), lambda found: self._show_findings(run, found))
        self._shrinking.setVisible(run.model.size > READABLE_WEIGHTS)
        self.most_weights.setValue(min(100, run.model.size // 2))
        self._show_parts(run.model, fit.history, fit.search)

    def _show_parts(self, model: Model | None, history: History, search: SearchResult | None) -> None:
        self._best = model
        self.story.setVisible(told := len(history.stage) > 0 or bool(search and len(search.leaderboard) > 1))
        self._how_found.setVisible(told and self.story.isChecked())
        self.cost.show_history(history)
        self.tabs.setTabVisible(1, len(history.stage) > 0 or not search)
        self.tabs.setTabVisible(2, bool(search and search.diagnosis.orders))
        self.leaderboard.show_outcome(search, keep_selection=self._live)
        findings = search and (search.diagnosis.dead_times, search.diagnosis.orders)
        if findings != self._findings:
            self._findings = findings
            self.evidence.reset()
            self.sentences.setText(" ".join(search.diagnosis.sentences(model.interface)) if search and model else "")
            if search and model:
                self.evidence.show_diagnosis(model.interface, search.diagnosis)
        if not (self._live and self._previewer.busy):
            self._pick(self.leaderboard.selected)

    def _pick(self, candidate: Entry | None) -> None:
        if candidate:
            self.separate.setChecked(False)
        model, entry = candidate.model if candidate else self._best, self.entry
        shown = "The selected candidate" if candidate else "Best model so far" if self._live else "The model"
        self._caption.setText(f"{shown}, simulated")
        if model and entry and model is not self._previewed:
            self._previewed = model
            self._previewer.start(
                lambda report: preview(model, entry),
                lambda responses: self.response.show_responses(model.interface.outputs, responses),
            )

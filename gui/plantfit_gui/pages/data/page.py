"""Data: signals and their roles, their preparation, the ranges that train and validate, and the data check."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from PySide6.QtWidgets import QComboBox, QSplitter, QTabWidget, QWidget

from plantfit.common.arrays import Array
from plantfit.common.errors import UserError
from plantfit.data import stretches
from plantfit.data.dataset import Dataset
from plantfit.data.diagnostics.checks import Finding, check_data
from plantfit.data.log import Channel
from plantfit.data.preparation.entry import DataEntry
from plantfit.data.preparation.outline import Outline
from plantfit.data.preparation.preparing import excluded
from plantfit.data.preparation.split import ROLES, Split, select
from plantfit.data.preparation.survey import Faults, chosen_channels, find_faults, prepared_channels, prepared_outline
from plantfit.data.times import Calendar, duration_text
from plantfit_gui.document import Document
from plantfit_gui.pages.data.check import CheckPanel
from plantfit_gui.pages.data.cleaning import Cleaning
from plantfit_gui.pages.data.ranges import Ranges
from plantfit_gui.pages.data.signals import SignalList
from plantfit_gui.pages.data.spectrum import SpectrumView
from plantfit_gui.pages.data.table import ChannelTable
from plantfit_gui.pages.data.trend_view import TrendView
from plantfit_gui.pages.page import Page
from plantfit_gui.theme import GAP
from plantfit_gui.widgets import button, card, column, label, narrow_combo, row

SIDE_WIDTH = 360


@dataclass(frozen=True, eq=False)
class Prepared:
    """One experiment under the recipe. Without a data set, the summary says why there is none."""

    summary: str
    ruled_out: Array = field(default_factory=lambda: stretches.NOTHING)
    data: Dataset | None = None
    split: Split = ()
    trainable: bool = False
    channels: list[Channel] = field(default_factory=list)
    outlines: dict[str, Outline] = field(default_factory=dict)


def _summary(data: Dataset, counts: list[int]) -> str:
    pieces = f" in {len(data.segments):,} segments" if len(data.segments) > 1 else ""
    uses = ", ".join(f"{count:,} {role}" for count, role in zip(counts, ROLES, strict=True) if count)
    text = f"{data.samples:,} rows{pieces}, one every {duration_text(data.dt, 4)}: {uses or 'none in a range'}."
    if not counts[0]:
        return f"{text} Mark a training range to go on."
    return text if data.inputs else f"{text} No signal is an input yet: mark some, or press Find inputs."


def _prepare(entry: DataEntry, experiment: int, earlier: Prepared | None, report: object) -> Prepared:
    ruled_out = stretches.NOTHING
    try:
        ruled_out = excluded(entry.logs[experiment], entry.recipe, experiment)
        data, split = entry.dataset, entry.spans
    except UserError as error:
        return Prepared(str(error), ruled_out)
    if earlier and earlier.data is data:
        channels, outlines = earlier.channels, earlier.outlines
    else:
        channels = prepared_channels(data, experiment)
        named = zip(entry.recipe.inputs + entry.recipe.outputs, channels, strict=False)
        outlines = {key: prepared_outline(channel, data, experiment) for key, channel in named}
    counts = [select(data, split, role).samples for role in ROLES]
    return Prepared(_summary(data, counts), ruled_out, data, split, counts[0] > 0, channels, outlines)


def _examine(
    entry: DataEntry, prepared: Prepared, known: dict[Channel, Faults], report: object
) -> tuple[list[Finding], dict[Channel, Faults]]:
    """Test rows are left out of the check, since it leads to choices."""
    assert prepared.data is not None
    channels = [channel for log in entry.logs for channel in chosen_channels(log, entry.recipe).values()]
    faults = {channel: known.get(channel) or find_faults(channel) for channel in channels}
    return check_data(select(prepared.data, prepared.split, "training", "validation")), faults


class DataPage(Page):
    title, icon_name = "Data", "table"

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._shown: DataEntry | None = None
        self._prepared: Prepared | None = None
        self._worker = document.new_worker()
        self.signals, self.cleaning, self.ranges = SignalList(document), Cleaning(document), Ranges(document)
        self.view, self.check = TrendView(document), CheckPanel(document)
        self.trends, self.table, self.prepared_table = self.view.figure, ChannelTable(), ChannelTable()
        self.signals.plotted_changed.connect(self._plot)
        self.summary = label(role="muted", wrap=True)
        self.experiment = narrow_combo("Experiment", 28)
        self.experiment.activated.connect(self._change_experiment)
        self.next = button("Continue to Identify", "arrow-right", lambda: document.go(page="Identify"), primary=True)
        self.steps, self.views = QTabWidget(), QTabWidget()
        self.steps.addTab(self.signals, "Signals")
        self.steps.addTab(self.cleaning, "Prepare")
        self.steps.addTab(self.ranges, "Ranges")
        self.views.addTab(self.view, "Trends")
        self.views.addTab(self.table, "Raw table")
        self.views.addTab(self.prepared_table, "Prepared table")
        self.spectrum = SpectrumView(document)
        self.views.addTab(self.spectrum, "Frequency response")
        self.views.setCornerWidget(self.experiment)
        side = card("", self.steps, self.summary, self.next)
        side.setMinimumWidth(SIDE_WIDTH)
        main, splitter = QWidget(), QSplitter(childrenCollapsible=False, handleWidth=GAP)
        main.setLayout(cards := column(card("", self.views), card("", self.check)))
        cards.setStretch(0, 1)
        splitter.addWidget(side)
        splitter.addWidget(main)
        splitter.setStretchFactor(1, 1)
        splitter.setSizes([SIDE_WIDTH, 2 * SIDE_WIDTH])
        self.set_content(row(splitter))

    def missing(self) -> str:
        return "" if self.document.entry else "Open a log to begin."

    def role_box(self, at: int) -> QComboBox:
        return self.signals.role_box(at)

    def refresh(self) -> None:
        entry, before = self.document.entry, self._shown
        if entry is None or entry is before:
            return
        self._shown = entry
        self.signals.refresh()
        self.cleaning.refresh(self.signals.keys)
        if before is None or before.logs is not entry.logs:
            self.experiment.clear()
            self.experiment.addItems([f"{at}. {log.name}" for at, log in enumerate(entry.logs, 1)])
            self.experiment.setVisible(len(entry.logs) > 1)
            self._change_experiment()
        else:
            # The next edit may come before the worker is done, and must build on this one.
            self.view.split = entry.split or self.view.split
            self._start()

    def _change_experiment(self) -> None:
        assert self._shown is not None
        log = self._shown.logs[self.experiment.currentIndex()]
        self.table.show_channels(log.channels, Calendar.of(log))
        self._show(Prepared("Preparing…"))
        self._start()

    def _start(self) -> None:
        assert self._shown is not None
        self.next.setEnabled(False)
        self.summary.setText("Preparing…")
        self.check.wait("Checking…")
        work = partial(_prepare, self._shown, self.experiment.currentIndex(), self._prepared)
        self._worker.start(work, self._go_on)

    def _go_on(self, prepared: Prepared) -> None:
        if (entry := self._shown) is not self.document.entry or entry is None:
            self._shown = None  # it changed while the page was hidden
            return
        self._show(prepared)
        if prepared.data:
            self._worker.start(partial(_examine, entry, prepared, self.view.faults), self._show_findings)

    def _show(self, prepared: Prepared) -> None:
        assert self._shown is not None
        self._prepared, experiment = prepared, self.experiment.currentIndex()
        self.summary.setText(prepared.summary)
        self.next.setEnabled(prepared.trainable)
        self.cleaning.show_sample_time(prepared.data.dt if prepared.data else 0)
        self.ranges.refresh(prepared.split, experiment, prepared.channels[0].time if prepared.channels else np.empty(0))
        self.prepared_table.show_channels(prepared.channels, Calendar.of(self._shown.logs[experiment]))
        self.views.setTabEnabled(self.views.indexOf(self.prepared_table), bool(prepared.channels))
        self.check.set_data(prepared.data)
        self.spectrum.set_data(prepared.data)
        self.view.split, self.view.ruled_out, self.view.prepared = prepared.split, prepared.ruled_out, prepared.outlines
        self.view.outages = prepared.data.outages if prepared.data else ()
        self._plot()

    def _show_findings(self, result: tuple[list[Finding], dict[Channel, Faults]]) -> None:
        if (entry := self._shown) is not self.document.entry or entry is None:
            self._shown = None
            return
        findings, faults = result
        self.check.show_diagnosis(findings)
        chosen = [chosen_channels(log, entry.recipe) for log in entry.logs]
        self.signals.show_faults({key: [faults[channels[key]] for channels in chosen] for key in chosen[0]})
        self.view.faults = faults
        self.view.draw()

    def _plot(self) -> None:
        signals = self.signals
        self.view.show_signals(signals.plotted(), self.experiment.currentIndex(), signals.selected, signals.hosts())

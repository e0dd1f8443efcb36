"""The list of signals with their roles, and what is done to the selected one."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QLocale, Qt, Signal
from PySide6.QtWidgets import QAbstractItemView, QCheckBox, QComboBox, QHeaderView, QLineEdit, QTableWidgetItem, QWidget

from plantfit.common.options import Spec
from plantfit.data.log import Log
from plantfit.data.names import shortened
from plantfit.data.preparation.conditioning import drift_rates
from plantfit.data.preparation.preparing import prepare
from plantfit.data.preparation.roles import guess_roles, guess_setpoints, setpoint_owner
from plantfit.data.preparation.split import select
from plantfit.data.preparation.survey import Faults
from plantfit_gui.document import Document
from plantfit_gui.forms import editor, form_layout, show_value
from plantfit_gui.pages.data.adding import Adding
from plantfit_gui.pages.data.editor import Editor
from plantfit_gui.widgets import Table, button, column, label, row, tooltip

ROLES = ("Unused", "Input", "Output", "Setpoint", "Disturbance")
SEARCH_FROM = 10  # signals
ROLE = Spec(
    "Role",
    "An input drives the plant, and an output is what the model predicts. A setpoint is where a controller was to "
    "hold an output. A disturbance is an input that is measured but cannot be moved, such as a feed. The "
    "choice holds for all selected signals.",
    choices={r: r for r in ROLES},
)
BETWEEN = Spec(
    "Interpolation",
    "How the signal runs from one logged point to the next. Automatic holds commands and interpolates measurements.",
    choices={"auto": "Automatic", "hold": "Held", "line": "Interpolated"},
)


class SignalList(Editor):
    plotted_changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._log: Log | None = None
        self.keys: list[str] = []  # each row's name in the recipe, which may lack the unit
        self._chosen: set[str] = set()
        self._complete = False
        self._hosts: dict[str, str] = {}  # the signals that are drawn in another's plot
        self._guess: tuple[tuple[str, ...], tuple[str, ...]] = (), ()
        self._faults: dict[str, list[Faults]] = {}
        self._worker = document.new_worker()
        self._worker.failed.connect(self._show_selected)
        self.search = QLineEdit(placeholderText="Find a signal", clearButtonEnabled=True)
        self.search.textChanged.connect(self._filter)
        self.table = Table(("Signal (tick to plot)", "Role"))
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        header = self.table.horizontalHeader()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setSectionResizeMode(1, QHeaderView.ResizeMode.Fixed)
        header.resizeSection(1, 7 * self.fontMetrics().height() - 20)
        self.table.itemChanged.connect(lambda: self.plotted_changed.emit())
        self.table.itemSelectionChanged.connect(self._show_selected)
        self.table.itemSelectionChanged.connect(self.plotted_changed)
        self._guess_text = label(role="muted", wrap=True)
        self.use_guess = button("Use these roles", "auto-fix", lambda: self._set_roles(*self._guess, ()))
        self.name, self.unit = QLineEdit(), QLineEdit()
        self.name.setAccessibleName("Name")
        self.unit.setAccessibleName("Unit")
        self.unit.setMaximumWidth(64)
        self.unit.setToolTip(tooltip("The unit is a label. The values are not converted."))
        self.name.editingFinished.connect(self._rename)
        self.unit.editingFinished.connect(lambda: self._treat("change unit", unit=self.unit.text().strip()))
        self.between = editor("", BETWEEN, lambda value: self._treat("change interpolation", between=value))
        self.spikes, self.frozen, self.drift = QCheckBox(), QCheckBox(), QCheckBox()
        self.spikes.clicked.connect(lambda on: self._treat("change spike removal", remove_spikes=on))
        self.frozen.clicked.connect(lambda on: self._treat("change frozen stretches", remove_frozen=on))
        self.drift.clicked.connect(self._set_drift)
        self.drift.setToolTip(
            tooltip("Subtract the steady rise or fall in the training rows that the inputs do not explain.")
        )
        self.before = QLineEdit(placeholderText="as in the first row")
        self.before.setAccessibleName("Value before the log")
        self.before.setToolTip(tooltip("If the input was stepped at the very first row, give the value that it had."))
        self.before.editingFinished.connect(self._set_before)
        self.adding = Adding(document)
        self.formula = button("Formula…", "function-variant", lambda: self.adding.calculate(self.selected))
        self.remove = button("Remove", "delete-outline", self._remove_formula)
        self.role_of_all = editor(
            "", replace(ROLE, choices={"": "Choose…", **(ROLE.choices or {})}), self._set_role_of_all
        )
        self.together = QCheckBox("Draw them in one plot")
        self.together.clicked.connect(self._overlay)
        self._several_heading = label()
        several = form_layout()
        several.addRow(self._several_heading, self.role_of_all)
        several.addRow(self.together)
        self._several = QWidget()
        self._several.setLayout(several)
        self._form = form = form_layout()
        form.addRow("Name, unit", row(self.name, self.unit))
        form.addRow(BETWEEN.label, self.between)
        form.addRow("Before the log", self.before)
        self._calculated = row(self.formula, self.remove)
        form.addRow(self._calculated)
        for box in (self.spikes, self.frozen, self.drift):
            form.addRow(box)
        self._details = QWidget()
        self._details.setLayout(form)
        layout = column(
            self._guess_text, self.use_guess, self.adding, self.search, self.table, self._details, self._several
        )
        layout.setContentsMargins(0, 6, 0, 0)
        self.setLayout(layout)

    def role_box(self, at: int) -> QComboBox:
        box = self.table.cellWidget(at, 1)
        assert isinstance(box, QComboBox)
        return box

    def _item(self, at: int) -> QTableWidgetItem:
        item = self.table.item(at, 0)
        assert item is not None
        return item

    @property
    def selected(self) -> str:
        return self._selection[0] if len(self._selection) == 1 else ""

    @property
    def _selection(self) -> list[str]:
        """Without the rows that the search hides, which selecting all would take along."""
        rows = sorted(index.row() for index in self.table.selectionModel().selectedRows())
        return [self.keys[at] for at in rows if at < len(self.keys) and not self.table.isRowHidden(at)]

    def hosts(self) -> dict[str, str]:
        """A setpoint is drawn on its output, unless the user has chosen otherwise."""
        recipe, log = self.entry.recipe, self.entry.logs[0]
        outputs = {recipe.channel_in(log, key): key for key in recipe.outputs}
        owners = {
            key: outputs[setpoint_owner(recipe.channel_in(log, key), list(outputs))]
            for key in recipe.setpoints
            if outputs
        }
        return {key: host for key, host in (owners | self._hosts).items() if host}

    def plotted(self) -> list[str]:
        """Outputs, inputs, then the rest. The selected signal is plotted whether it is ticked or not."""
        recipe, selected = self.entry.recipe, self.selected
        ticked = (key for at, key in enumerate(self.keys) if self._item(at).checkState() == Qt.CheckState.Checked)
        keys = dict.fromkeys([*ticked, *([selected] if selected else [])])
        return sorted(keys, key=lambda key: (key not in recipe.outputs, key not in recipe.inputs))

    def refresh(self) -> None:
        log, recipe = self.entry.logs[0], self.entry.recipe
        self._worker.abandon()
        self.table.blockSignals(True)
        before, self.keys = self.keys, recipe.keys(log)
        chosen, fresh = {*recipe.inputs, *recipe.outputs, *recipe.setpoints}, log is not self._log
        complete = bool(recipe.inputs and recipe.outputs)
        if fresh:
            self._list(log)
        added = self._fit_rows()
        # Until there are both inputs and outputs to look at, the likely ones are plotted, or else all.
        likely = self._guess[0] + self._guess[1] if all(self._guess) else self.keys
        plotted = chosen if complete else chosen.union(likely)
        names = shortened([recipe.name_of(key) for key in self.keys])
        for at, key in enumerate(self.keys):
            item, signal = self._item(at), recipe.signal(log, key)
            item.setText(replace(signal, name=names[at]).label)
            item.setToolTip(tooltip(str(recipe.formula(key) or signal.label)))
            show_value(self.role_box(at), self._role_of(key))
            if fresh or at in added or complete != self._complete or (key in chosen) != (key in self._chosen):
                item.setCheckState(Qt.CheckState.Checked if key in plotted else Qt.CheckState.Unchecked)
        self._chosen, self._complete = chosen, complete
        if fresh:
            outputs = recipe.outputs or self._guess[1]
            self.table.selectRow(next((at for at, key in enumerate(self.keys) if key in outputs), 0))
        elif added and before:
            self.table.selectRow(added[-1])
        self._filter(self.search.text())
        self.table.blockSignals(False)
        for widget in (self._guess_text, self.use_guess):
            widget.setVisible(not chosen and bool(self._guess[0]))
        self._show_selected()

    def _list(self, log: Log) -> None:
        self._log, self._guess, self._faults, self._hosts = log, guess_roles(log), {}, {}
        self._guess_text.setText("Likely inputs: {}. Likely outputs: {}.".format(*map(", ".join, self._guess)))
        self.table.setRowCount(0)
        self.search.blockSignals(True)
        self.search.clear()
        self.search.blockSignals(False)
        self.search.setVisible(len(log.channels) >= SEARCH_FROM)

    def _fit_rows(self) -> range:
        """A row for each key. Gives the new ones."""
        added = range(self.table.rowCount(), len(self.keys))
        self.table.setRowCount(len(self.keys))
        for at in added:
            self.table.setItem(at, 0, QTableWidgetItem())
            box = editor("", ROLE, lambda _: None)
            assert isinstance(box, QComboBox)
            box.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # a click that took the focus would undo a wider selection
            box.activated.connect(partial(self._read_role, at))
            self.table.setCellWidget(at, 1, box)
        return added

    def _filter(self, text: str) -> None:
        for at, key in enumerate(self.keys):
            searched = f"{key} {self.entry.recipe.name_of(key)}".casefold()
            self.table.setRowHidden(at, not all(word in searched for word in text.casefold().split()))

    def show_faults(self, found: dict[str, list[Faults]]) -> None:
        self._faults = found
        self._show_cleaning()

    def _show_selected(self) -> None:
        selection = self._selection
        self._details.setEnabled(bool(key := self.selected))
        self._details.setVisible(len(selection) < 2)
        self._several.setVisible(len(selection) > 1)
        self._several_heading.setText(f"Role of these {len(selection)}")
        if len(selection) > 1:
            hosts = self.hosts()
            self.together.setChecked(len({hosts.get(each, each) for each in selection}) == 1)
        recipe = self.entry.recipe
        self._form.setRowVisible(self.before, key in recipe.inputs)
        self._form.setRowVisible(self._calculated, bool(recipe.formula(key)))
        if key and self._log:
            treatment = recipe.treatment(key)
            self.before.setText("" if treatment.before is None else f"{treatment.before:.10g}")
            self.name.setText(treatment.name or key)
            self.name.setCursorPosition(0)
            self.unit.setText(treatment.unit)
            self.unit.setPlaceholderText(recipe.channel_in(self._log, key).unit or "unit")
            show_value(self.between, treatment.between)
        self._show_cleaning()

    def _show_cleaning(self) -> None:
        key, recipe = self.selected, self.entry.recipe
        used = recipe.inputs + recipe.outputs
        treatment, found = recipe.treatment(key), self._faults.get(key) if key in used else None
        for box, text, on, count in (
            (self.spikes, "Remove spikes", treatment.remove_spikes, sum(len(f.spikes[0]) for f in found or ())),
            (self.frozen, "Exclude frozen stretches", treatment.remove_frozen, sum(len(f.frozen) for f in found or ())),
        ):
            box.setText(text if found is None else f"{text} ({f'{count:,}' if count else 'none'} found)")
            box.setChecked(on)
            box.setEnabled(key in used or (box is self.spikes and key in recipe.behind(used)[1]))
        self.drift.setText(
            f"Remove drift ({treatment.drift * 3600:.3g} per hour)" if treatment.drift else "Remove drift"
        )
        self.drift.setChecked(bool(treatment.drift))
        self.drift.setEnabled(bool(treatment.drift) or (key in recipe.outputs and bool(recipe.inputs)))
        self._form.setRowVisible(self.drift, bool(treatment.drift) or key in recipe.outputs)

    def _role_of(self, key: str) -> str:
        recipe = self.entry.recipe
        if key in recipe.measured_disturbances:
            return ROLES[4]
        groups = zip(ROLES[1:4], (recipe.inputs, recipe.outputs, recipe.setpoints), strict=True)
        return next((role for role, keys in groups if key in keys), ROLES[0])

    def _read_role(self, at: int, _: int) -> None:
        key = self.keys[at]
        self._give_role(self._selection if key in self._selection else [key], self.role_box(at).currentText())

    def _set_role_of_all(self, role: str) -> None:
        show_value(self.role_of_all, "")
        self._give_role(self._selection, role)

    def _give_role(self, keys: list[str], role: str) -> None:
        roles = {key: role if key in keys else self._role_of(key) for key in self.keys}
        moved, outputs, setpoints, loads = (tuple(key for key in roles if roles[key] == kind) for kind in ROLES[1:])
        self._set_roles(tuple(key for key in roles if key in moved + loads), outputs, setpoints, loads)

    def _set_roles(
        self, inputs: tuple[str, ...], outputs: tuple[str, ...], setpoints: tuple[str, ...], loads: tuple[str, ...] = ()
    ) -> None:
        """A new output brings its setpoint along, if one is named as such."""
        recipe = replace(self.entry.recipe, disturbances=loads)
        new = [key for key in outputs if key not in recipe.outputs]
        guessed = guess_setpoints(self.entry.logs[0], inputs + outputs + setpoints, new)
        self.set_recipe("change roles", replace(recipe, inputs=inputs, outputs=outputs, setpoints=setpoints + guessed))

    def _overlay(self, on: bool) -> None:
        """An output takes the others in, since its plot also shows what was prepared."""
        host, *guests = sorted(self._selection, key=lambda key: key not in self.entry.recipe.outputs)
        self._hosts |= {host: ""} | dict.fromkeys(guests, host if on else "")
        for key in (host, *guests):
            self._item(self.keys.index(key)).setCheckState(Qt.CheckState.Checked)
        self.plotted_changed.emit()

    def _set_before(self) -> None:
        text = self.before.text().strip().replace(",", ".")
        value, readable = QLocale.c().toDouble(text)
        if not text or (readable and math.isfinite(value)):
            self._treat("change the value before the log", before=value if text else None)
        else:
            self._show_selected()
            self.document.problem.emit(f"The value before the log must be a number, not '{text}'.")

    def _remove_formula(self) -> None:
        with self.document.reporting():
            self.set_recipe("remove calculated signal", self.entry.recipe.without_formula(self.selected))

    def _treat(self, text: str, **changes: Any) -> None:
        if self.document.entry and (key := self.selected):
            self.set_recipe(text, self.entry.recipe.treating(key, **changes))

    def _rename(self) -> None:
        if not self.document.entry:
            return
        name, key = self.name.text().strip(), self.selected
        if any(self.entry.recipe.name_of(other) == name for other in self.keys if other != key):
            self._show_selected()
            self.document.problem.emit(f"Another signal is already named '{name}'. Choose a different name.")
        else:
            self._treat("rename signal", name="" if name == key else name)

    def _set_drift(self, on: bool) -> None:
        if not on:
            self._treat("keep drift", drift=0.0)
            return
        entry, key = self.entry, self.selected

        def estimate(report: object) -> float:
            data = prepare(entry.logs, replace(entry.recipe, smoothing=0.0))
            rate = drift_rates(select(data, entry.spans, "training"))[entry.recipe.outputs.index(key)]
            return float(f"{rate * 3600:.4g}") / 3600

        def subtract(rate: float) -> None:
            if self.document.entry is entry:
                self.set_recipe("remove drift", entry.recipe.treating(key, drift=rate))

        self._worker.start(estimate, subtract)

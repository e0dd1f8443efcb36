"""What the engineer knows, set cell by cell in a matrix of step responses."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QPointF, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPixmap
from PySide6.QtWidgets import (
    QAbstractItemView,
    QDialog,
    QDialogButtonBox,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from plantfit.common.arrays import Array
from plantfit.common.errors import UserError
from plantfit.common.options import specs
from plantfit.families.knowledge import Known
from plantfit.runs.run import Run
from plantfit_gui.document import Document
from plantfit_gui.forms import NumberBox, add_option_row, editor, form_layout, show_value
from plantfit_gui.theme import GAP, MEASURED, SERIES, icon
from plantfit_gui.widgets import card, column, label, row, tooltip

SKETCH = QSize(96, 48)
Pair = tuple[str, str]  # output, input


def _responses(run: Run | None) -> dict[Pair, Array]:
    """In the worker. Each output's share one scale, on which its strongest reaches one."""
    if run is None:
        return {}
    with suppress(UserError):
        interface, steps = run.model.interface, run.operating_point().linear_step
        steps = np.nan_to_num(steps[:: len(steps) // SKETCH.width() + 1]) * interface.input_scaling.deviation
        steps = steps / (np.abs(steps).max(axis=(0, 2), keepdims=True) + 1e-300)
        return {
            (seen.name, moved.name): steps[:, o, i]
            for o, seen in enumerate(interface.outputs)
            for i, moved in enumerate(interface.inputs)
        }
    return {}


def _sketch(response: Array) -> QPixmap:
    picture, middle = QPixmap(SKETCH), SKETCH.height() / 2
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(MEASURED), 1, Qt.PenStyle.DotLine))
        painter.drawLine(QPointF(0, middle), QPointF(SKETCH.width(), middle))
        painter.setPen(QPen(QColor(SERIES[0]), 2))
        painter.drawPolyline(
            [
                QPointF(x, middle - (middle - 2) * y)
                for x, y in zip(np.linspace(0, SKETCH.width(), len(response)), response, strict=True)
            ]
        )
    return picture


class KnowledgeDialog(QDialog):
    def __init__(self, document: Document, inputs: list[str], outputs: list[str], parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("What you know")
        self._document, self._inputs, self._outputs = document, inputs, outputs
        self.matrix = QTableWidget(len(inputs), len(outputs))  # a row for each input, as in an MPC's model matrix
        self.matrix.setAccessibleName("Step responses, by input and output")
        self.matrix.setHorizontalHeaderLabels(outputs)
        self.matrix.setVerticalHeaderLabels(inputs)
        self.matrix.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.matrix.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.matrix.setIconSize(SKETCH)
        self.matrix.horizontalHeader().setDefaultSectionSize(SKETCH.width() + 110)
        self.matrix.verticalHeader().setDefaultSectionSize(SKETCH.height() + 2 * GAP)
        for output, source in np.ndindex(len(outputs), len(inputs)):
            self.matrix.setItem(source, output, QTableWidgetItem())
        form, self.choices, self.numbers = form_layout(), {}, {}
        for name, spec in specs(Known):
            self.choices[name] = editor("any", spec, lambda value, name=name: self._set(name, value))  # type: ignore[misc]
            add_option_row(form, spec, self.choices[name])
        for name, text in (
            ("value", "Value of the gain"),
            ("dead_time", "Dead time [s]"),
            ("total", "Sum of the gains"),
        ):
            field = self.numbers[name] = QLineEdit(placeholderText="unknown")
            field.setAccessibleName(text)
            field.editingFinished.connect(lambda name=name: self._typed(name))
            form.addRow(label(text), field)
        self.numbers["value"].setToolTip(tooltip("In output units for each input unit; per second if it integrates."))
        self.numbers["total"].setToolTip(tooltip("Of this gain and the ticked ones, as by a mass or energy balance."))
        self.partners = QListWidget()
        self.partners.setAccessibleName("Outputs whose gains add up with this one")
        self._partner_items = [QListWidgetItem(name, self.partners) for name in outputs]
        self.partners.setFixedHeight(self.partners.sizeHintForRow(0) * min(len(outputs) - 1, 6) + GAP)
        self.partners.itemChanged.connect(self._ticked)
        form.insertRow(form.rowCount() - 1, label("Adds up with"), self.partners)
        form.setRowVisible(self.partners, len(outputs) > 1)
        form.setRowVisible(self.numbers["total"], len(outputs) > 1)
        self.pair, self.problem = label(role="heading", wrap=True), label(role="banner", wrap=True)
        side = card("", self.pair, form, self.problem, None)
        side.setFixedWidth(290)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.button(QDialogButtonBox.StandardButton.Close).setAutoDefault(False)
        buttons.rejected.connect(self.accept)
        hint = label(
            "Pick a cell and say what you know. The next fit keeps to it. The curves are the selected run's "
            "step responses.",
            "muted",
            wrap=True,
        )
        self.setLayout(column(hint, row(self.matrix, side), buttons, margin=GAP))
        self.resize(min(480 + 206 * len(outputs), 1320), min(300 + 64 * len(inputs), 680))
        self.matrix.currentCellChanged.connect(self._show)
        self.matrix.setCurrentCell(0, 0)
        self._show()

    def _known(self, output: int, source: int) -> Known:
        pair = self._outputs[output], self._inputs[source]
        matching = (each for each in self._document.workspace.settings.knowledge if (each.output, each.input) == pair)
        return next(matching, Known(*pair))

    @property
    def _selected(self) -> Known:
        return self._known(self.matrix.currentColumn(), self.matrix.currentRow())

    def _cell(self, output: int, source: int) -> QTableWidgetItem:
        cell = self.matrix.item(source, output)
        assert cell is not None
        return cell

    def show_responses(self, responses: dict[Pair, Array]) -> None:
        for output, source in np.ndindex(len(self._outputs), len(self._inputs)):
            if (response := responses.get((self._outputs[output], self._inputs[source]))) is not None:
                self._cell(output, source).setIcon(_sketch(response))

    def _show(self) -> None:
        known = self._selected
        self.pair.setText(f"{known.input} to {known.output}")
        self.problem.hide()
        for name, widget in self.choices.items():
            show_value(widget, getattr(known, name))
        for name, field in self.numbers.items():
            field.setText("" if getattr(known, name) is None else f"{getattr(known, name):.9g}")
        for item, name in zip(self._partner_items, self._outputs, strict=True):
            with QSignalBlocker(self.partners):
                item.setCheckState(Qt.CheckState.Checked if name in known.partners else Qt.CheckState.Unchecked)
                item.setHidden(name == known.output)
        for output, source in np.ndindex(len(self._outputs), len(self._inputs)):
            self._cell(output, source).setText(self._known(output, source).describe() or "unknown")

    def _refuse(self, reason: str) -> None:
        self._show()
        self.problem.setText(reason)
        self.problem.show()

    def _typed(self, name: str) -> None:
        text = self.numbers[name].text().strip()
        try:
            value = NumberBox().valueFromText(text) if text else None
        except ValueError:
            self._refuse(f"'{text}' is not a number.")
        else:
            if value != getattr(self._selected, name):
                self._set(name, value)

    def _ticked(self) -> None:
        ticked = (item for item in self._partner_items if item.checkState() == Qt.CheckState.Checked)
        self._set("partners", tuple(item.text() for item in ticked))

    def _set(self, name: str, value: object) -> None:
        settings, before = self._document.workspace.settings, self._selected
        try:
            after = replace(before, **{name: value})  # type: ignore[arg-type]
        except UserError as error:
            self._refuse(str(error))
            return
        kept = [each for each in settings.knowledge if each != before]
        self._document.go(settings=replace(settings, knowledge=(*kept, *([after] if after.describe() else []))))
        self._show()


class KnowledgeButton(QPushButton):
    def __init__(self, document: Document) -> None:
        super().__init__(icon("lightbulb-on-outline"), "")
        self._document, self._worker = document, document.new_worker()
        self.dialog: KnowledgeDialog | None = None
        self.setToolTip(
            tooltip("A gain's sign, value or absence, a balance, a dead time, an integrator, or stability.")
        )
        self.clicked.connect(self._open)
        document.changed.connect(self._count)
        self._count()

    def _count(self) -> None:
        count = len(self._document.workspace.settings.knowledge)
        self.setText(f"What you know ({count})…" if count else "What you know…")

    def _open(self) -> None:
        if (entry := self._document.entry) is None or not entry.is_prepared:
            return
        if not entry.recipe.inputs:
            self._document.problem.emit("This is for known gains, and no signal is marked as an input.")
            return
        if self.dialog:
            self.dialog.deleteLater()
        inputs, outputs = ([signal.name for signal in side] for side in (entry.dataset.inputs, entry.dataset.outputs))
        self.dialog, run = KnowledgeDialog(self._document, inputs, outputs, self), self._document.run
        self._worker.start(lambda report: _responses(run), self.dialog.show_responses)
        self.dialog.open()

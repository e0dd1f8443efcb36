import numpy as np
import pytest
from PySide6.QtCore import Qt

from plantfit_gui.pages.identify.knowledge import KnowledgeButton
from plantfit_gui.pages.validate.physics import PhysicsTab
from tests.support.control_loops import write_log
from tests.support.logs import make_log
from tests.support.plants import lag
from tests.support.random_plants import draw_log


@pytest.fixture
def log(user, tmp_path):
    log = draw_log(2, "lag", "step train", "drift")
    user.import_log(log.write(tmp_path / "drift.csv"), ["u1"], ["y1"])
    return log


def test_the_result_leads_with_the_gain_and_shows_the_disturbance(user, log):
    user.train()
    view = user.page("Identify").view
    value, interval = view.figures.item(0, 2).text().split(" ", 1)
    assert float(value) == pytest.approx(log.plant.paths[0, 0].gain, rel=0.05) and " to " in interval
    plant, disturbance = (curve.yData for curve in view.disturbance.plots[0].listDataItems()[-2:])
    assert view.separate.isVisible()
    assert np.nanstd((plant + disturbance)[: len(log.outputs)] - log.outputs[:, 0]) < 0.05 * np.ptp(plant[:-1])


def test_what_is_known_is_set_in_the_matrix_and_kept_to(user, log):
    button = user.page("Identify").findChild(KnowledgeButton)
    user.wait()
    user.click(button)
    dialog = button.dialog
    for text in ("soon", "4,5"):
        dialog.numbers["dead_time"].setText(text)
        dialog.numbers["dead_time"].editingFinished.emit()
        assert dialog.problem.isVisible() == (text == "soon")
    assert dialog.matrix.item(0, 0).text() == "dead time 4.5 s"
    dialog.accept()
    user.set_options(model={"family": "process"})
    assert user.train().operating_point().dead_times == pytest.approx([4.5])


def test_many_inputs_are_plotted_three_at_a_time_and_listed_downwards(user, tmp_path):
    rng = np.random.default_rng(0)
    inputs = {f"u{at}": np.repeat(rng.normal(size=20), 20) for at in range(4)}
    output = lag(sum(inputs.values()), 5, 1) + rng.normal(0, 0.02, 400)
    user.import_log(write_log(make_log(**inputs, y=output), tmp_path / "four.csv"), inputs, ["y"])
    user.set_options(model={"family": "process"})
    user.train()
    user.click(button := user.page("Identify").findChild(KnowledgeButton))
    button.dialog.matrix.setCurrentCell(3, 0)
    assert button.dialog.pair.text() == "u3 to y"
    button.dialog.accept()
    page = user.page("Validate")
    page.bar.setCurrentIndex([page.bar.tabText(at) for at in range(page.bar.count())].index(PhysicsTab.title))
    tab = page.findChild(PhysicsTab)
    user.wait()
    assert len(tab.steps.plots) == 3
    tab.plotted.setCurrentText("4 of 4")
    tab.plotted.activated.emit(1)
    user.wait()
    assert [plot.titleLabel.text[:2] for plot in tab.steps.plots] == ["u3"]


def test_the_data_page_shows_the_measured_frequency_response(user, log):
    page = user.page("Data")
    page.views.setCurrentWidget(page.spectrum)
    user.wait()
    gain = page.spectrum.figure.plots[0].listDataItems()[0].yData
    assert 10 ** (np.nanmedian(gain[:10]) / 20) == pytest.approx(abs(log.plant.paths[0, 0].gain), rel=0.25)


def test_a_real_heaters_step_gives_a_model_settings_and_a_sheet(user, shared, tmp_path):
    user.import_log(shared / "field" / "heaters" / "step_1.csv", ["Q1"], ["T1"])
    signals = user.page("Data").signals
    signals.table.setCurrentCell([each.name for each in user.document.entry.logs[0].channels].index("Q1"), 0)
    user.qtbot.keyClicks(signals.before, "0")
    signals.before.editingFinished.emit()
    user.wait()
    user.click(user.page("Identify").start)
    user.wait()
    (run,) = user.document.project.runs
    assert run.verdict.trusted and 0.72 < run.operating_point().gains[0, 0].value < 0.8
    page = user.page("Tune")
    user.wait()
    user.click(page.tab.sheet, tmp_path / "sheet.pdf")
    assert (tmp_path / "sheet.pdf").read_bytes().startswith(b"%PDF") and user.document.project.tunings[
        0
    ].controller.kp > 0


def test_a_balance_is_stated_in_the_matrix(user, tmp_path):
    rng, feed = np.random.default_rng(0), np.repeat([0.0, 1, -1, 0.5], 100)
    flows = {name: share * lag(feed, 10, 2) + rng.normal(0, 0.02, 400) for name, share in (("a", 0.7), ("b", 0.3))}
    user.import_log(write_log(make_log(feed=feed, **flows), tmp_path / "column.csv"), ["feed"], flows)
    user.click(button := user.page("Identify").findChild(KnowledgeButton))
    dialog = button.dialog
    assert dialog.partners.item(0).isHidden()
    dialog.partners.item(1).setCheckState(Qt.CheckState.Checked)
    dialog.numbers["total"].setText("1")
    dialog.numbers["total"].editingFinished.emit()
    assert dialog.matrix.item(0, 0).text() == "a + b = 1"
    dialog.accept()
    assert sum(each.value for each in user.train().operating_point().gains.values()) == pytest.approx(1)

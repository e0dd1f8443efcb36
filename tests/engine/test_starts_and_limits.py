"""What a log's first rows mean, and names and numbers that cannot be used."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from plantfit.analysis.playback import play
from plantfit.common.errors import UserError
from plantfit.common.files import write_file
from plantfit.data.calculation import Calculated
from plantfit.data.diagnostics.checks import Concern, check_data
from plantfit.data.log import Channel, Log
from plantfit.data.preparation.preparing import prepare
from plantfit.data.preparation.recipe import Recipe
from plantfit.data.preparation.split import select
from plantfit.export.options import ExportOptions
from plantfit.families.knowledge import Known
from plantfit.families.process.realisation import realise
from plantfit.models.model import Interface, Model, Scaling
from plantfit.models.transfer import Transfer
from plantfit.project.storage import load_project

seeds = pytest.mark.parametrize("seed", range(10))


def log_of(**signals):
    time = np.arange(600.0)
    return Log("log", "", tuple(Channel(name, "", time, values) for name, values in signals.items()), 1.0)


def lag(values, seconds):
    return lfilter([0, 1 - np.exp(-1 / seconds)], [1, -np.exp(-1 / seconds)], values)


@seeds
def test_the_step_from_before_the_log_is_no_spike(seed):
    rng = np.random.default_rng(seed)
    u = 50 + (np.repeat(rng.uniform(-5, 5, 4), 150) if seed % 2 else rng.normal(0, 0.2, 600))
    recipe = Recipe(("u",), ("y",), smoothing=seed % 3 * 0.5).treating("u", before=0.0)

    def spiked():
        data = prepare([log_of(u=u, y=lag(u, 100) + rng.normal(0, 0.1, 600))], recipe)
        return [each.signal for each in check_data(data) if each.kind is Concern.SPIKES]

    assert not spiked()
    u[300], recipe = 900, replace(recipe, smoothing=0)
    assert "u" in spiked()


@pytest.mark.parametrize("ranges", [(), ("--range", "training", "0", "500")])
def test_the_step_from_before_the_log_goes_with_the_logs_first_rows(cli, tmp_path, ranges):
    rng, project = np.random.default_rng(0), tmp_path / "plant.h5"
    for name in ("first.csv", "second.csv"):
        rows = [np.arange(600), np.full(600, 50), 20 + lag(np.full(600, 50), 100) + rng.normal(0, 0.1, 600)]
        np.savetxt(tmp_path / name, np.column_stack(rows), delimiter=",", header="time_s,u,y", comments="")
    roles = "--input", "u", "--output", "y", "--before", "u=0", "--model", "process", "--project", project
    assert not cli("fit", tmp_path / "first.csv", "--test", tmp_path / "second.csv", *roles, *ranges)[0]
    stored = load_project(project)
    data, split = stored.data_of(stored.runs[0]).dataset, stored.runs[0].split
    for role in ("training", "test"):
        assert select(data, split, role).segments[0].inputs[:2, 0].tolist() == [0, 50]
    assert {span.role for span in split if span.experiment == 1} == {"test"}


@seeds
def test_a_log_that_starts_at_another_charge_gets_a_warning(seed):
    rng = np.random.default_rng(seed)
    current, drawn = np.repeat(rng.uniform(0.5, 1.5, 20), 30), rng.uniform(40, 400)
    recipe = Recipe(("current", "charge"), ("volts",), formulas=(Calculated("charge", "integral(current)"),))

    def battery(drawn):
        volts = 4 - 0.1 * lag(current - 1, 10) - 0.001 * lag(np.cumsum(current) - current, 2) - 0.001 * drawn
        return log_of(current=current, volts=volts + rng.normal(0, 0.003, 600))

    data = prepare([battery(0)], recipe)
    scalings = (Scaling(x.mean(0), x.std(0), x.min(0), x.max(0)) for x in data.stacked())
    interface = Interface(data.inputs, data.outputs, 1.0, *scalings, built_in=data.built_in)
    transfers = {(0, 0): Transfer(-0.1, (1.0, 10.0), 0.0, 0.0), (0, 1): Transfer(-0.001, (1.0, 2.0), 0.0, 0.0)}
    model = Model(interface, (realise(interface, transfers, np.zeros(1)),))
    full = play(model, recipe, battery(0))
    assert full.rmse["volts"] < 0.02 and not any("start" in each for each in full.warnings)
    warning = play(model, recipe, battery(drawn)).warnings[0]
    assert "counts charge from a log's first row" in warning and "This one may not" in warning
    assert "no measured outputs" in play(model, recipe, log_of(current=current)).warnings[0]


@pytest.mark.parametrize("value", [1e308, -1e308, 1e100, 1e-308, np.inf, np.nan])
def test_a_known_gain_that_no_fit_could_compute_with_is_refused(value):
    with pytest.raises(UserError, match="known gain must be a number"):
        Known("y", "u", value=value)


@pytest.mark.parametrize("name", ["aux", "AUX", "con", "Prn", "nul", "com1", "COM9", "lpt1", "lpt5"])
def test_names_that_windows_keeps_for_devices(name, tmp_path, monkeypatch):
    with pytest.raises(UserError, match=f"Try {name}_model"):
        ExportOptions(name)
    assert write_file(tmp_path / f"{ExportOptions(f'{name}_model').name}.c", "").exists()
    with monkeypatch.context() as windows, pytest.raises(UserError, match="for a device"):
        windows.setattr(sys, "platform", "win32")
        write_file(tmp_path / f"{name}.h5", "")

"""Workbooks, MAT-files and the commands that read logs."""

import json
from datetime import datetime, timedelta

import h5py
import numpy as np
import openpyxl
import pytest
from scipy.io import savemat

from plantfit.common.errors import UserError
from plantfit.data.importing.reader import read_log
from plantfit.data.log import ImportSettings
from plantfit.data.preparation.preparing import prepare
from plantfit.data.preparation.recipe import Recipe
from plantfit.project.storage import load_project
from tests.support.plants import square_root_tank

START = datetime(2024, 5, 13, 23, 59, 58)


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Notes"
    for row in (["time_s", "x"], [0, 5], [1, 6]):
        book.active.append(row)
    sheet = book.create_sheet("Trend")
    sheet["B3"] = "Pump test"
    sheet.append([None, "Time", 'Pipe 2"\n[bar]', "Running", "As text"])
    for at, value in enumerate([0.1 + 0.25, "#N/A", 1e-7, 1.234]):
        sheet.append([None, START + timedelta(seconds=at), value, at % 2 == 0, f"{at},5"])
    book.save(tmp_path / "log.xlsx")
    return tmp_path / "log.xlsx"


def test_a_workbook_follows_the_same_rules(workbook):
    log = read_log(workbook)
    assert [channel.name for channel in log.channels] == ['Pipe 2" [bar]', "Running", "As text"]
    expected = [[0.35, np.nan, 1e-7, 1.234], [1, 0, 1, 0], [0.5, 1.5, 2.5, 3.5]]
    np.testing.assert_array_equal([channel.values for channel in log.channels], expected)
    assert list(log.channels[0].time) == [0, 1, 2, 3] and log.origin == START.isoformat()
    assert "Not read: 'Notes'" in log.notes[0]
    assert list(read_log(workbook, settings=ImportSettings(sheet="Notes")).channel("x").values) == [5, 6]


def test_numeric_cells_are_never_taken_for_thousands(tmp_path):
    book = openpyxl.Workbook()
    book.active["A3"], book.active["B3"], book.active["C3"] = "time_s", "y", "typed"
    for row in ([0, 1.234, "0,5"], [1, 2.345, "Bad"], [2, 3.456, "1,5"]):
        book.active.append(row)
    book.save(tmp_path / "log.xlsx")
    log = read_log(tmp_path / "log.xlsx")
    assert list(log.channel("y").values) == [1.234, 2.345, 3.456] and "line 5" in log.notes[0]


def test_error_cells_are_counted(tmp_path):
    book = openpyxl.Workbook()
    for row in (["time_s", "y"], [0, "#N/A"], [1, 1.5], [2, "#DIV/0!"], [3, "#N/A"], [4, 2.5]):
        book.active.append(row)
    book.save(tmp_path / "log.xlsx")
    log = read_log(tmp_path / "log.xlsx")
    np.testing.assert_array_equal(log.channel("y").values, [np.nan, 1.5, np.nan, np.nan, 2.5])
    assert log.notes == ("'y' has 3 missing values: '#N/A' × 2, '#DIV/0!' × 1 (lines 2, 4, 5).",)


def test_mat_vectors_matrices_and_structures(tmp_path):
    u, y = np.sin(np.arange(9.0)), np.cos(np.arange(18.0)).reshape(9, 2)
    savemat(tmp_path / "a.mat", {"u": u, "out": {"y": y}, "Ts": 0.25, "gains": [1, 2], "who": "me"})
    log = read_log(tmp_path / "a.mat")
    assert [channel.name for channel in log.channels] == ["u", "out.y(1)", "out.y(2)"] and log.sample_time == 0.25
    np.testing.assert_array_equal([channel.values for channel in log.channels], [u, *y.T])

    with h5py.File(tmp_path / "b.mat", "w", userblock_size=512) as file:
        file["u"], file["time_s"] = u[None], 2.0 * np.arange(9)[None]
    with (tmp_path / "b.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    channel = read_log(tmp_path / "b.mat").channel("u")
    np.testing.assert_array_equal([channel.time, channel.values], [2 * np.arange(9), u])


def test_cut_workbooks_and_mat_files_get_a_message(workbook, tmp_path):
    savemat(tmp_path / "a.mat", {"u": np.arange(500.0)})
    for path in (workbook, tmp_path / "a.mat"):
        path.write_bytes(path.read_bytes()[:900])
        with pytest.raises(UserError, match="damaged"):
            read_log(path)


def test_inspect_lists_questions_and_other_commands_name_their_flags(cli, tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("Time;u [V];y\n0;1;1,5\n2;0;Bad\n4;1;2,5\n")
    code, printed, _ = cli("inspect", path, "--json")
    found = json.loads(printed)
    assert code == 0 and found["sample_time_s"] is None and "--time-unit" in found["questions"][0]
    assert found["signals"]["y"] == {"unit": "", "count": 2, "first": 1.5, "last": 2.5, "mean": 2.0}
    assert found["signals"]["u [V]"]["unit"] == "V" and "line 3" in found["notes"][0]
    for flags, step in ((["--yes"], 2), (["--time-unit", "min"], 120), (["--dt", 0.5], 0.5)):
        found = json.loads(cli("inspect", path, "--json", *flags)[1])
        assert (found["sample_time_s"], found["questions"]) == (step, [])
    assert "sample time unknown" in cli("inspect", path)[1]
    code, _, errors = cli("fit", path, "--input", "u", "--output", "y", "--project", tmp_path / "p.h5")
    assert code == 2 and "--time-unit" in errors and "--yes" in errors


def test_preparation_splits_at_a_reset_and_follows_a_given_sample_time(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("time_s,u,y\n" + "".join(f"{at % 60},{at // 7 % 2},{np.sin(at / 9):.4f}\n" for at in range(120)))
    recipe = Recipe(("u",), ("y",))
    assert [len(segment) for segment in prepare([read_log(path)], recipe).segments] == [60, 60]
    assert prepare([read_log(path, 2.0)], recipe).dt == 2


def test_clean_german_and_long_form_files_give_the_same_model(cli, tmp_path):
    flow, level = (np.round(signal[:600], 6).tolist() for signal in square_root_tank(0))
    stamps = [START + timedelta(seconds=at) for at in range(600)]
    rows = list(zip(range(600), stamps, flow, level, strict=True))
    files = {
        "clean": "time_s,flow,level\n" + "".join(f"{at},{u},{y}\n" for at, _, u, y in rows),
        "german": "Versuch Füllstand;;;\r\nDatum;Uhrzeit;flow;level\r\n"
        + "".join(f"{when:%d.%m.%Y;%H:%M:%S};" + f"{u};{y}\r\n".replace(".", ",") for _, when, u, y in rows),
        "long": "Tag,Timestamp,Value,Quality\n"
        + "".join(f"level,{when:%d-%b-%y %I:%M:%S %p},{y},Good\n" for _, when, _, y in rows)
        + "".join(f"flow,{when:%d-%b-%y %I:%M:%S %p},{u},Good\n" for _, when, u, _ in rows),
    }
    weights = []
    for name, text in files.items():
        log, project = tmp_path / f"{name}.csv", tmp_path / f"{name}.h5"
        log.write_bytes(text.encode("cp1252"))
        quick = ("--model", "narx", "--optimizer", "lm", "--iterations", 5)
        assert cli("fit", log, "--input", "flow", "--output", "level", "--project", project, *quick)[0] == 0
        weights.append(load_project(project).run().model.members[0].weights)
    np.testing.assert_array_equal(weights[1:], [weights[0]] * 2)


def test_a_workbooks_durations_before_zero_keep_their_place(tmp_path):
    book, times = openpyxl.Workbook(), range(-90, 180, 30)
    book.active.append(["Time", "y"])
    for seconds in times:
        book.active.append([timedelta(seconds=seconds), seconds**2])
    book.save(tmp_path / "log.xlsx")
    assert list(read_log(tmp_path / "log.xlsx").channel("y").time) == list(times)

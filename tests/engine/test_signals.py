"""Calculated and joined signals, seldom outputs, the search for inputs, and time in words."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantfit.analysis.scores import Response, errors_of, last_value
from plantfit.common.errors import UserError
from plantfit.data.calculation import Calculated
from plantfit.data.diagnostics.checks import check_data
from plantfit.data.diagnostics.screening import candidates_for, screen
from plantfit.data.examples.column import OUTPUT, TAGS, simulated_column, soft_sensor_example
from plantfit.data.examples.plants import random_steps
from plantfit.data.log import ClockChange
from plantfit.data.preparation.entry import DataEntry
from plantfit.data.preparation.joining import join
from plantfit.data.preparation.preparing import prepare
from plantfit.data.preparation.recipe import Recipe
from plantfit.data.preparation.split import Span, select
from plantfit.data.times import Calendar, duration_text, parse_duration
from plantfit.project.storage import load_project
from plantfit.runs.making import train_run
from plantfit.runs.settings import FitSettings
from tests.support.column import FORMULAS
from tests.support.logs import lag, make_log

HOURS = np.arange(48) * 3600.0


def calculated(log, formula):
    return Recipe().calculating(log, Calculated("f", formula)).channel_in(log, "f")


@given(st.integers(-(10**9), 10**9), st.sampled_from([1e-4, 0.1, 1, 60, 3600]))
def test_a_length_of_time_reads_back_as_it_was_written(count, unit):
    assert parse_duration(duration_text(count * unit)) == pytest.approx(count * unit, rel=1e-9)


def test_lengths_of_time_as_people_type_them():
    typed = {"90": 90, "15min": 900, "1,5 h": 5400, "1 h 30 min": 5400, "-2 H": -7200, "20 ms": 0.02, "1e3 s": 1000}
    assert {text: parse_duration(text) for text in typed} == typed
    for text in ("", "soon", "5 kg", "1 2", "1 h 30", "nan", "1e999"):
        with pytest.raises(UserError, match="not a length of time"):
            parse_duration(text)


def test_files_meet_by_their_dates_across_daylight_saving():
    tags = replace(make_log(HOURS, a=HOURS), origin="2026-03-28T00:00:00", clock_changes=(ClockChange(93600, 3600),))
    lab = replace(
        make_log(np.array([0, 20, 44, 90]) * 3600, a=[1, 2, 3, 4]), origin="2026-03-28T10:00:00", name="l.csv"
    )
    (joined,) = join([tags], lab, offset=-7200)
    added = joined.channel("l.a")
    assert list(map(Calendar.of(joined).text, added.time)) == ["2026-03-28 08:00", "2026-03-29 04:00"]
    assert list(added.time / 3600) == [8, 27] and "2 of its 4 rows" in joined.notes[-1]
    assert Calendar.of(joined).parse("2026-03-29 04:00") == 27 * 3600


def test_files_with_time_zones_meet_by_the_instant_and_files_apart_are_refused():
    tags = replace(make_log(HOURS, a=HOURS), origin="2026-01-01T00:00:00+01:00")
    lab = replace(make_log(HOURS[:3], b=[1, 2, 3]), origin="2026-01-01T00:00:00+00:00")
    assert join([tags], lab)[0].channel("b").time[0] == 3600
    with pytest.raises(UserError, match=r"2026-02-01 00:00 to .* has no row within"):
        join([tags], replace(lab, origin="2026-02-01T00:00:00+00:00"))


def test_formulas_with_memory_follow_the_time_between_the_points_of_a_command():
    log = make_log(level=np.zeros(101), valve=([0, 10, 47], [2, 5, 1]))
    assert calculated(log, "integral(valve)").values[-1] == 2 * 10 + 5 * 37 + 53
    assert list(calculated(log, "delay(valve, 2 * 10)").values[[0, 29, 30]]) == [2, 2, 5]
    assert calculated(log, "filter(valve, 20)").values[29] == pytest.approx(5 - 3 / np.e)


def test_a_formula_has_no_value_in_a_gap_or_where_it_is_undefined():
    a, b = np.linspace(1, 2, 100), np.linspace(-1.01, 8, 100)
    a[50:70] = np.nan
    own = calculated(make_log(a=a, b=b), "a + sqrt(b)")
    np.testing.assert_array_equal(own.time[np.isfinite(own.values)], np.flatnonzero(np.isfinite(a) & (b > 0)))


@pytest.mark.parametrize(
    ("name", "formula", "problem"),
    [
        ("a", "b + 1", "already named"),
        ("f", "c * 2", "no signal named 'c'"),
        ("f", "f + a", "only the calculated signals before it"),
        ("f", "delay(a, b)", "fixed number of seconds"),
        ("f", "filter(a, -1)", "fixed number of seconds"),
        ("f", "1 + 2", "reads no signal"),
        ("f", "a - delay(b, 1)", "calculated from the output"),
    ],
)
def test_a_formula_that_cannot_serve_is_refused(name, formula, problem):
    log = make_log(a=np.arange(50), b=np.arange(50) ** 2)
    with pytest.raises(UserError, match=problem):
        prepare([log], Recipe((name,), ("b",)).calculating(log, Calculated(name, formula)))


def test_a_model_knows_its_tags_by_their_new_names():
    log = make_log(**{"FI-1.PV [t/h]": np.arange(1, 51), "y": np.arange(50) ** 2})
    recipe = Recipe(("f",), ("y",)).calculating(log, Calculated("f", "1e2 * log(`FI-1.PV`)"))
    built_in = prepare([log], recipe.treating("FI-1.PV [t/h]", name="log")).built_in
    assert built_in.formulas == (Calculated("f", "1e2 * log(log)"),) and built_in.tags[0].name == "log"


@pytest.mark.parametrize("form", ["joined", "blank between", "held"])
def test_a_laboratory_value_counts_only_where_it_was_measured(form):
    rng = np.random.default_rng(0)
    u, rows = lag(rng.normal(size=3000), 30), np.cumsum(rng.integers(30, 60, 55))
    blank = np.full(3000, np.nan)
    blank[rows] = results = lag(u, 6)[rows]
    y = {"joined": (rows, results), "blank between": blank, "held": pd.Series(blank).ffill().fillna(9).to_numpy()}
    data = prepare([make_log(u=u, y=y[form])], Recipe(("u",), ("y",)))
    (segment,) = data.segments
    assert data.dt == 1 and list(segment.time[segment.measured[:, 0]]) == list(rows)
    assert [finding.kind for finding in check_data(data)] == ["seldom"]
    errors = errors_of([Response(segment, lag(u, 6)[rows[0] : rows[-1] + 1, None] + 0.1, 1)])
    assert errors.rows == 54 and errors.rmse[0] == pytest.approx(0.1)
    np.testing.assert_array_equal(last_value(segment, 1, 1).outputs[rows[1:] - rows[0], 0], results[:-1])


@pytest.mark.parametrize("seed", range(3))
def test_the_tags_that_matter_are_found_among_two_hundred(seed):
    column = simulated_column(seed, idle=194)
    entry = DataEntry("a", "", join([column.tags], column.laboratory), Recipe(outputs=(OUTPUT,)))
    found = screen(entry, OUTPUT, candidates_for(entry, OUTPUT))
    assert set(found.kept[:5]) == set(TAGS) and len(found.kept) <= 6
    assert found.alternatives("T_top") == ["T_tray"]


def test_test_rows_have_no_say_in_the_search_and_chance_keeps_nothing():
    entry = soft_sensor_example().with_split((Span("training", 0, 0, 1.5e6), Span("test", 0, 1.5e6, 3e6)))
    *tags, lab = entry.logs[0].channels
    spoilt = replace(entry.logs[0], channels=(*tags, replace(lab, values=np.where(lab.time < 1.5e6, lab.values, 0))))
    keys = candidates_for(entry, OUTPUT)
    assert screen(entry, OUTPUT, keys) == screen(replace(entry, logs=(spoilt,)), OUTPUT, keys)
    assert screen(entry, OUTPUT, [key for key in keys if key.startswith("X")]).kept == ()


def _files(folder, seed):
    rng = np.random.default_rng(seed)
    a, b = random_steps(rng, 600, 1, 4, (10, 40)), random_steps(rng, 600, 1, 2, (10, 40))
    y = 2 * lag(a / b, 6) + rng.normal(0, 0.01, 600)
    y[200 + seed] += 30
    time = pd.date_range(f"2026-05-0{seed + 1}", periods=600, freq="min")
    mode = np.where(np.arange(600) // 20 == 15, "MAN", "AUTO")
    pd.DataFrame({"time": time, "a": a, "b": b, "mode": mode}).to_csv(folder / f"tags{seed}.csv", index=False)
    pd.DataFrame({"time": time, "y": y}).to_csv(folder / f"y{seed}.csv", index=False)
    return folder / f"tags{seed}.csv", folder / f"y{seed}.csv"


def test_the_command_line_prepares_as_the_data_page_does(cli, tmp_path):
    (tags, y), (new_tags, new_y), project = _files(tmp_path, 0), _files(tmp_path, 1), tmp_path / "p.h5"
    fit = "fit", tags, "--join", y, "--signal", "r = a / b", "--input", "r", "--output", "y", "--project", project
    flags = "--test", new_tags, "--join", new_y, "--remove-spikes", "y", "--exclude-while", "mode != AUTO"
    stretches = "--exclude", "1@1 h", "90 min", "--range", "validation", "2026-05-01 08:00", "2026-05-01 10:00"
    code, printed, errors = cli(*fit, *flags, *stretches, "--model", "process", "--json", "--yes")
    assert code == 0, errors
    assert json.loads(printed)["parameters"]["gain, r to y"]["value"] == pytest.approx(2, rel=0.01)
    (entry,) = load_project(project).data
    assert [select(entry.dataset, entry.spans, r).samples for r in ("training", "validation", "test")] == [
        430,
        120,
        580,
    ]

    answer = json.loads(cli("simulate", project, new_tags, "--join", new_y, "--json", "--yes")[1])
    assert answer["rmse"] == {"y": pytest.approx(0.01, rel=0.3)}
    assert json.loads(cli("simulate", project, new_tags, "--json", "--yes")[1])["rmse"] == {}
    for wrong, problem in (
        (("--exclude", "2 d", "3 d"), "No log has rows"),
        (("--range", "test", "noon", "3 h"), "'noon' is not a moment"),
        (("--exclude-while", "mode = OFF"), "AUTO, MAN"),
        (("--signal", "s = a +"), "--signal s: The formula ends"),
    ):
        code, _, errors = cli(*fit, *wrong, "--yes")
        assert code == 2 and problem in errors


def test_simulate_never_reads_a_calculated_output_after_the_warm_up(cli, tmp_path):
    tags, y = _files(tmp_path, 0)
    signals = "--signal", "r = a / b", "--signal", "z = 10 * y", "--input", "r", "--output", "z"
    assert (
        cli("fit", tags, "--join", y, *signals, "--model", "process", "--project", tmp_path / "p.h5", "--yes")[0] == 0
    )
    _, printed, _ = cli(
        "simulate", tmp_path / "p.h5", tags, "--join", y, "--json", "--out", tmp_path / "o.csv", "--yes"
    )
    assert pd.read_csv(tmp_path / "o.csv").z.max() < 100
    assert json.loads(printed)["rmse"]["z"] == pytest.approx(300 / np.sqrt(550), rel=0.01)  # the spike


def test_a_few_laboratory_values_give_one_lag_and_dead_time_by_default():
    entry = soft_sensor_example()
    inputs = (*(own.name for own in FORMULAS), "X01", "X02")
    run = train_run(replace(entry, recipe=Recipe(inputs, (OUTPUT,), formulas=FORMULAS)), FitSettings())
    found = {each.name: own.value for each, own in run.parameters.items()}
    assert run.inputs_used == list(inputs[:3]) and run.baseline is None
    for name in run.inputs_used:
        assert found[f"time constant, {name} to {OUTPUT}"] == pytest.approx(1800, rel=0.2)
        assert found[f"dead time, {name} to {OUTPUT}"] == pytest.approx(1200, rel=0.2)

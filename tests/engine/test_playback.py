from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantfit.analysis.playback import play
from plantfit.common.errors import UserError
from plantfit.data.diagnostics.checks import check_data
from plantfit.data.diagnostics.plant_test import design, suggested_test
from plantfit.data.examples.plants import random_steps
from plantfit.data.log import Channel
from plantfit.data.preparation.outline import raw_outline
from plantfit.data.preparation.preparing import prepare
from plantfit.data.preparation.recipe import Recipe
from plantfit.data.preparation.rules import Rule
from plantfit.data.stretches import extent
from plantfit.project.storage import load_project
from plantfit.runs.fit import fit
from plantfit.runs.settings import FitSettings, structure_of
from tests.support.logs import lag, make_log

RECIPE = Recipe(("u",), ("y",))
TIME = np.arange(4001) / 4
U = np.repeat(random_steps(np.random.default_rng(0), 501, 0, 1, (5, 30)), 8)[:4001]
Y = lag(U, 60)


@pytest.fixture(scope="module")
def model():
    data = prepare([make_log(TIME[::4], u=U[::4], y=Channel("y", "m", TIME[::4], Y[::4]))], RECIPE)
    settings = FitSettings(structure_of("narx"))
    return fit(
        data, data.with_segments([]), replace(settings, model=settings.model.carried_to(structure_of("linear")))
    ).model


@pytest.mark.parametrize("rows", [slice(None, -2), slice(None, None, 4), slice(None, None, 8), slice(1, None, 3)])
def test_one_answer_for_each_row_at_any_rate_without_reading_later_outputs(model, rows):
    time, u, y = TIME[rows], U[rows], Y[rows]
    result = play(model, RECIPE, make_log(time, u=u, y=y), 21)
    np.testing.assert_array_equal(result.time, time)
    np.testing.assert_array_equal(result.outputs[:21, 0], y[:21])
    np.testing.assert_allclose(result.outputs[:, 0], y, atol=0.04 if rows.step == 3 else 0.01)
    for later in (np.nan, 1e3):
        other = make_log(time, u=u, y=np.where(np.arange(len(y)) < 21, y, later))
        np.testing.assert_array_equal(play(model, RECIPE, other, 21).outputs, result.outputs)


def test_after_a_gap_and_without_outputs_the_run_starts_settled_and_says_so(model):
    u = U[::4]
    time = np.append(TIME[::4], 1e6 + TIME[::4])
    result = play(model, RECIPE, make_log(time, u=np.append(u, 1 - u)))
    np.testing.assert_allclose(result.outputs[:, 0], np.append(Y[::4], 1 - Y[::4]), atol=1e-3)
    assert "No measured outputs" in result.notes[0] and "Gaps in the inputs: 1." in result.notes[1]


def test_rows_without_inputs_stay_empty_and_ruled_out_rows_are_counted(model):
    u = U[::4].copy()
    u[400:450] = np.nan
    recipe = replace(RECIPE, rules=(Rule("mode", "is", 1), Rule("absent", "is", 1)))
    result = play(model, recipe, make_log(u=u, y=Y[::4], mode=np.arange(1001) >= 901), 5)
    assert list(np.flatnonzero(np.isnan(result.outputs))) == list(range(400, 450))
    assert "left empty: 50." in result.notes[1] and "training: 100." in result.notes[2]


def test_another_unit_is_refused(model):
    with pytest.raises(UserError, match=r"in m, but .* has it in cm"):
        play(model, RECIPE, make_log(TIME, u=U, y=Channel("y", "cm", TIME, Y)))


def test_the_command_resamples_and_answers_at_the_logs_own_dates(cli, tmp_path):
    log, project, out = tmp_path / "log.csv", tmp_path / "p.h5", tmp_path / "out.csv"
    dates = pd.Timestamp("2026-03-01 06:00") + pd.to_timedelta(TIME, "s")
    pd.DataFrame({"Time": dates, "valve [%]": U, "level [m]": Y}).to_csv(log, index=False)
    names = "--input", "valve", "--output", "level"
    assert cli("fit", log, *names, "--project", project, "--dt", 2, "--model", "linear", "--optimizer", "lm")[0] == 0
    assert load_project(project).run().model.interface.dt == 2
    code, _, notes = cli("simulate", project, log, "--warmup", 40, "--out", out)
    table = pd.read_csv(out, parse_dates=["time"])
    assert code == 0 and "steps every 2 s" in notes and list(table.time) == list(dates)
    np.testing.assert_allclose(table.level, Y, atol=0.02)


def test_a_log_of_nothing_but_input_changes_is_held_through_its_silences(model):
    u = U[::4].copy()
    u[300:800] = 0.9
    moved = np.flatnonzero(np.diff(u, prepend=-1))
    result = play(model, RECIPE, make_log(moved, u=u[moved]))
    np.testing.assert_allclose(result.outputs[:, 0], lag(u, 15)[moved], atol=1e-3)


def odd_signal(rng):
    count = rng.choice([1, 2, 5, 70, 400])
    steps = [np.ones(count), rng.exponential(1, count) + 1e-3, rng.choice([1, 1, 1, 2, 50], count)][rng.integers(3)]
    values = [rng.normal(size=count), np.ones(count), random_steps(rng, count, 0, 1, (1, 40))][rng.integers(3)]
    values[rng.uniform(size=count) < rng.choice([0, 0, 0.1, 0.9])] = np.nan
    return np.cumsum(steps) * rng.choice([0.3, 1, 1, 7]), values


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(st.integers(0, 10_000))
def test_any_odd_log_gives_sound_rows_or_a_plain_message(model, seed):
    rng = np.random.default_rng(seed)
    log = make_log(u=odd_signal(rng), y=odd_signal(rng), mode=(np.arange(3) * 40, [0, 1, 0]))
    recipe = replace(RECIPE, sample_time=rng.choice([0, 0, 0.4, 9]), smoothing=rng.choice([0, 2]))
    recipe = replace(recipe, rules=(Rule("mode", "is", rng.integers(3)),))
    recipe = recipe.treating("y", remove_spikes=True, remove_frozen=True, between=rng.choice(["auto", "hold"]))
    for channel in log.channels:
        raw_outline(channel, recipe.treatment(channel.name), True, log.rows, extent(log)[1]).between(0, 500, 20)
    with suppress(UserError):
        data = prepare([log], recipe)
        assert np.isfinite(np.hstack(data.stacked())).all()
        for segment in data.segments:
            np.testing.assert_allclose(np.diff(segment.time), data.dt, rtol=0.99)
        check_data(data)
        design(*suggested_test(data))
    with suppress(UserError):
        result = play(model, recipe, log, rng.choice([None, 1, 30]))
        assert set(result.time) == {time for channel in log.channels for time in channel.time}

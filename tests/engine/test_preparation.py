from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares

from plantfit.common.errors import UserError
from plantfit.data.examples.plants import random_steps
from plantfit.data.log import Channel
from plantfit.data.preparation.conditioning import drift_rates
from plantfit.data.preparation.preparing import prepare, replay
from plantfit.data.preparation.recipe import Recipe
from plantfit.data.preparation.rules import Exclusion, Rule
from plantfit.project.form import codec
from tests.support.logs import lag, make_log

PLAIN = Recipe(("u",), ("y",))


def plant(rows=1000, seed=0, noise=0.01):
    rng = np.random.default_rng(seed)
    u = random_steps(rng, rows, 0, 1, (10, 60))
    return u, lag(u, 12) + rng.normal(0, noise, rows)


def extents(data):
    return [(segment.time[0], segment.time[-1]) for segment in data.segments]


def assert_untouched(log, recipe):
    data = prepare([log], recipe)
    (segment,) = data.segments
    np.testing.assert_array_equal(segment.time, log.channels[0].time)
    raw = np.column_stack([log.channel(name).values for name in recipe.inputs + recipe.outputs])
    np.testing.assert_array_equal(np.hstack([segment.inputs, segment.outputs]), raw)
    return data


def test_public_logs_come_through_untouched(shared):
    for path in (shared / "data").glob("*/*.csv"):
        table = pd.read_csv(path)
        log = make_log(table.pop("time_s"), **table)
        data = assert_untouched(log, Recipe(tuple(table)[:-1], tuple(table)[-1:]))
        assert data.dt == pytest.approx(log.sample_time, rel=2e-3)


@pytest.mark.parametrize(("dt", "digits"), [(1 / 610.35, 3), (1 / 610.35, 4), (1 / 3, 1), (0.1, 6), (0.0013, 3)])
def test_rounded_stamps_keep_every_row_and_give_the_true_step(dt, digits):
    u, y = plant()
    data = assert_untouched(make_log(np.round(np.arange(1000) * dt, digits), u=u, y=y), PLAIN)
    assert data.dt == pytest.approx(dt, rel=1e-3)


@pytest.mark.parametrize("hold", [(100, 600), (8, 60)])
@pytest.mark.parametrize("dt", [2.5, 5, 10])
def test_dead_time_and_time_constant_survive_decimation(dt, hold):
    u = random_steps(np.random.default_rng(1), 30_000, 0, 1, hold)
    data = prepare([make_log(u=u, y=lag(u, 50, delay=30))], replace(PLAIN, sample_time=dt))
    (segment,) = data.segments

    def error(guess):
        response = lag(segment.inputs[:, 0], guess[0] / dt)
        return np.interp(segment.time - guess[1], segment.time, response) - segment.outputs[:, 0]

    time_constant, dead_time = least_squares(error, [40, 22]).x
    assert time_constant == pytest.approx(50, rel=0.02) and dead_time == pytest.approx(30, abs=0.1 * dt)


def test_a_fast_tone_does_not_alias_and_a_ramp_is_not_delayed_even_at_the_ends():
    time = np.arange(5001.0)
    log = make_log(u=time, y=np.sin(2 * np.pi * 0.093 * time), ramp=3 * time)
    (segment,) = prepare([log], Recipe(("u",), ("y", "ramp"), 10)).segments
    assert np.abs(segment.outputs[1:-1, 0]).max() < 0.01
    np.testing.assert_allclose(segment.outputs[:, 1], 3 * segment.time, atol=1e-8)


@pytest.mark.parametrize("rows_absent", [False, True])
def test_short_holes_are_filled_and_long_gaps_split(rows_absent):
    u, y = plant()
    lost = np.isin(np.arange(1000), [*range(100, 105), *range(500, 506)])
    time = np.arange(1000.0)
    log = make_log(time[~lost], u=u[~lost], y=y[~lost]) if rows_absent else make_log(u=u, y=np.where(lost, np.nan, y))
    data = prepare([log], PLAIN)
    assert extents(data) == [(0, 499), (506, 999)]
    np.testing.assert_allclose(data.segments[0].outputs[99:106, 0], np.linspace(y[99], y[105], 7))
    assert extents(prepare([log], replace(PLAIN, longest_hole=6))) == [(0, 999)]
    assert len(prepare([log], replace(PLAIN, longest_hole=4)).segments) == 3


def test_a_log_in_bursts_is_never_bridged():
    u, y = plant()
    assert len(prepare([make_log(np.arange(1000) + np.arange(1000) // 10 * 100, u=u, y=y)], PLAIN).segments) == 100


@pytest.mark.parametrize("sparse_table", [False, True])
def test_a_command_logged_on_change_is_the_same_command(sparse_table):
    u, y = plant()
    u[300:800] = 0.5
    moved = np.diff(u, prepend=-1) != 0
    command = np.where(moved, u, np.nan) if sparse_table else (np.flatnonzero(moved), u[moved])
    (segment,) = prepare([make_log(u=command, y=y)], PLAIN).segments
    np.testing.assert_array_equal(np.column_stack([segment.inputs, segment.outputs]), np.column_stack([u, y]))


def test_a_measurement_logged_with_a_dead_band_is_split_only_at_the_outage():
    u = random_steps(np.random.default_rng(0), 8000, 0, 1, (100, 300))
    y, kept = lag(u, 25), [0]
    for row in range(8000):
        if abs(y[row] - y[kept[-1]]) > 0.005 and not 4000 < row < 5000:
            kept.append(row)
    moved = np.flatnonzero(np.diff(u, prepend=-1))
    data = prepare([make_log(u=(moved, u[moved]), y=(kept, y[kept]))], PLAIN)
    first, second = data.segments
    assert first.time[-1] <= 4000 and second.time[0] == 5000
    for segment in data.segments:
        assert np.abs(segment.outputs[:, 0] - np.interp(segment.time, np.arange(8000), y)).max() < 0.04


def test_several_rates_hold_the_command_and_interpolate_the_measurement():
    time = np.arange(1001.0)
    command = np.random.default_rng(0).uniform(size=101)
    log = make_log(u=(time[::10], command), ambient=(time[::20], time[::20] ** 2), y=np.sin(time / 9))
    (segment,) = prepare([log], Recipe(("u", "ambient"), ("y",))).segments
    np.testing.assert_array_equal(segment.inputs[:, 0], np.repeat(command, 10)[:1001])
    assert segment.inputs[10, 1] == 200


def test_heavy_jitter_is_put_on_an_even_grid():
    time = np.cumsum(np.random.default_rng(0).uniform(0.4, 1.6, 2000))
    data = prepare([make_log(time, u=np.cos(time / 20), y=np.sin(time / 20))], PLAIN)
    (segment,) = data.segments
    np.testing.assert_allclose(np.diff(segment.time), 1)
    np.testing.assert_allclose(segment.outputs[:, 0], np.sin(segment.time / 20), atol=2e-3)


@given(st.integers(0, 900), st.integers(1, 90), st.sampled_from([0, 0.5, 2.5, 7]), st.sampled_from([0, 4]))
def test_nothing_excluded_reaches_the_data(start, length, dt, smoothing):
    u, y = plant()
    recipe = replace(PLAIN, sample_time=dt, smoothing=smoothing, exclusions=(Exclusion(0, start, start + length),))
    spoil = 1e6 * np.isin(np.arange(1000), range(start, start + length))
    recipe = recipe.treating("u", between="hold")
    clean, spoilt = (prepare([make_log(u=u + extra, y=y + extra)], recipe) for extra in (0, spoil))
    np.testing.assert_allclose(np.hstack(clean.stacked()), np.hstack(spoilt.stacked()), atol=1e-6)
    assert not any(((s.time >= start) & (s.time < start + length)).any() for s in clean.segments)


def test_replay_keeps_rules_by_state_name_and_drops_dragged_exclusions():
    u, y = plant()
    rule = Rule("mode", "is not", state="AUTO", settle=10)
    recipe = replace(PLAIN, rules=(rule,), exclusions=(Exclusion(0, 0, 50),))
    times = np.array([0.0, 200, 300])
    first = make_log(u=u, y=y, mode=Channel("mode", "", times, np.array([0.0, 1, 0]), ("AUTO", "MAN")))
    later = make_log(u=u, y=y, mode=Channel("mode", "", times, np.array([1.0, 0, 1]), ("MAN", "AUTO")))
    assert extents(prepare([first], recipe)) == [(50, 199), (310, 999)]
    assert extents(replay([later], recipe, 1.0)) == [(0, 199), (310, 999)]
    assert "Rows are excluded while mode is not AUTO, and for 10 s after." in recipe.steps()
    assert codec().from_plain(codec().to_plain(recipe), Recipe) == recipe


def test_spikes_and_frozen_stretches_go_only_when_asked():
    u, y = plant()
    faulty = y.copy()
    faulty[[100, 300, 301]] += 5
    faulty[600:700] = faulty[600]
    log = make_log(u=u, y=faulty)
    assert_untouched(log, PLAIN)
    data = prepare([log], PLAIN.treating("y", remove_spikes=True, remove_frozen=True))
    assert extents(data) == [(0, 600), (700, 999)]
    assert list(np.flatnonzero(data.segments[0].outputs[:, 0] != y[:601])) == [100, 300, 301]


def test_filter_and_drift_are_named_and_read_no_later_row():
    u, y = plant(3000)
    drifting = y + 2e-4 * np.arange(3000)
    (rate,) = drift_rates(prepare([make_log(u=u, y=drifting)], PLAIN))
    assert rate == pytest.approx(2e-4, rel=0.03)
    recipe = replace(PLAIN, smoothing=3).treating("y", drift=2e-4, name="Level", unit="m")
    data = prepare([make_log(u=u, y=drifting)], recipe)
    assert data.outputs[0].label == "Level [m]"
    assert "subtracted from Level" in data.preparation[0] and "time constant of 3 s" in data.built_in.steps()[0]
    np.testing.assert_allclose(data.stacked()[1][:-1, 0], lag(y, 3)[1:], atol=1e-12)
    early = make_log(u=u, y=np.where(np.arange(3000) < 20, drifting, np.nan))
    outputs = replay([early], recipe, 1.0, outputs_optional=True).stacked()[1]
    np.testing.assert_array_equal(outputs[:20], data.stacked()[1][:20])
    assert np.isnan(outputs[20:]).all()
    assert np.isnan(replay([make_log(u=u)], recipe, 1.0, outputs_optional=True).stacked()[1]).all()


def test_names_match_with_or_without_their_unit():
    u, y = plant()
    level = Channel("y", "cm", np.arange(1000.0), y)
    log = make_log(**{"u [%]": u, "y": level, "T (K)": y, "T (°C)": y})
    assert prepare([log], Recipe(("u",), ("y [cm]",))).samples == 1000
    for output, message in (("T", "could be"), ("y [m]", "no signal named"), ("u [%]", "named twice")):
        with pytest.raises(UserError, match=message):
            prepare([log], Recipe(("u",), (output,)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sample_time": 1e-6}, "the limit is"),
        ({"rules": (Rule("u", "is above", -1),)}, "leave no rows"),
        ({"outputs": ("empty",)}, "has no values"),
        ({"outputs": ("later",)}, "at the same time"),
    ],
)
def test_impossible_recipes_name_the_cause(changes, message):
    u, y = plant()
    log = make_log(u=u, y=y, empty=y * np.nan, later=(np.arange(1000) + 5000, y))
    with pytest.raises(UserError, match=message):
        prepare([log], replace(PLAIN, **changes))

"""Tests as they are run in the field: many inputs for an MPC, wild values, balances, and drives with friction."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest

from plantfit.common.errors import UserError
from plantfit.data.preparation.entry import DataEntry
from plantfit.data.preparation.recipe import Recipe
from plantfit.estimation.findings import Kind
from plantfit.families.knowledge import Known
from plantfit.families.linear import LinearArx
from plantfit.families.process.family import Process
from plantfit.families.rational.family import TWO_MASSES
from plantfit.runs.making import train_run
from plantfit.runs.settings import FitSettings
from plantfit.search.options import SearchOptions
from tests.support.control_loops import write_log
from tests.support.logs import make_log
from tests.support.plants import lag

QUICK = FitSettings(search=SearchOptions("quick", workers=1))


def fitted(inputs, outputs, settings=QUICK, **changes):
    entry = DataEntry("data", "Plant", (make_log(**inputs, **outputs),), Recipe(tuple(inputs), tuple(outputs)))
    return train_run(entry, replace(settings, **changes))


def kinds(run):
    return {each.kind for each in run.verdict.findings}


def feed(rng, rows=1500):
    return 5 + lag(np.repeat(rng.normal(size=rows // 30), 30), 8, 1) + rng.normal(0, 0.003, rows)


@pytest.mark.parametrize("real", [False, True])
def test_a_burst_in_an_input_is_left_out_unless_the_plant_answers_it(real):
    rng = np.random.default_rng(0)
    logged = (smooth := feed(rng)).copy()
    logged[700:706] = [30, 30, 25, 30, 28, 30]
    output = 2 * lag((logged if real else smooth) - smooth[0], 20, 3) + rng.normal(0, 0.02, len(smooth))
    run = fitted({"feed": logged}, {"top": output}, model=Process())
    assert run.recipe.treatment("feed").remove_spikes == ("Wild values of feed" in run.fit.reason) == (not real)
    assert run.operating_point().gains[0, 0].value == pytest.approx(2, rel=0.02)


def test_inputs_that_move_together_each_get_their_own_shape():
    rng = np.random.default_rng(1)
    moves = np.repeat(rng.normal(size=(4, 40)) + rng.normal(size=40), 60, axis=1)
    moves -= moves[:, :1]
    parts = [
        0.6 * lag(moves[0], 30, 1),
        2 * lag(moves[1], 25, 1) - 2.5 * lag(moves[1], 6, 1),
        0.3 * lag(lag(moves[2], 10, 25), 8, 1),
        -0.8 * lag(moves[3], 5, 4),
    ]
    output = sum(parts) + np.cumsum(rng.normal(0, 0.005, 2400)) + rng.normal(0, 0.01, 2400)
    run = fitted({f"u{at}": each for at, each in enumerate(moves)}, {"y": output})
    assert [each.value for each in run.operating_point().gains.values()] == pytest.approx([0.6, -0.5, 0.3, -0.8], 0.1)


def column(seed=2):
    """The feed leaves at the top or at the bottom, whose meter drifts."""
    rng = np.random.default_rng(seed)
    steps = np.repeat([0.0, 1, -1, 0.5, 0], 120)
    top = 0.6 * lag(steps, 15, 2) + rng.normal(0, 0.01, 600)
    return {"feed": steps}, {"top": top, "bottom": 0.4 * lag(steps, 40, 5) + np.cumsum(rng.normal(0, 0.01, 600))}


def test_a_balance_is_kept_to_and_settles_the_looser_gain():
    free = fitted(*column()).operating_point().gains[1, 0]
    run = fitted(*column(), knowledge=(Known("top", "feed", partners=("bottom",), total=1.0),))
    top, bottom = run.operating_point().gains.values()
    assert top.value + bottom.value == pytest.approx(1) and Kind.UNBALANCED not in kinds(run)
    assert bottom.low < 0.4 < bottom.high and bottom.high - bottom.low < 0.5 * (free.high - free.low)


def test_a_balance_that_the_log_or_the_model_contradicts_is_named():
    wrong = (Known("top", "feed", partners=("bottom",), total=3.0),)
    assert Kind.UNBALANCED in kinds(fitted(*column(), knowledge=wrong))
    assert Kind.AGAINST_KNOWLEDGE in kinds(fitted(*column(), knowledge=wrong, model=LinearArx()))
    with pytest.raises(UserError, match="each output only once"):
        Known("top", "feed", partners=("top",), total=1.0)


def test_a_balance_is_stated_on_the_command_line(cli, tmp_path):
    inputs, outputs = column()
    fit = "fit", write_log(make_log(**inputs, **outputs), tmp_path / "column.csv"), "--project", tmp_path / "p.h5"
    fit += "--input", "feed", "--output", "top", "--output", "bottom", "--known-gain", "top + bottom", "feed"
    assert cli(*fit, "positive")[0] == 2 and cli(*fit, "1")[0] == 0
    gains = json.loads(cli("linearize", tmp_path / "p.h5", "--json")[1])["gain"]
    assert gains["top"]["feed"] + gains["bottom"]["feed"] == pytest.approx(1)


def drive(friction, rows=3000):
    """Two masses under steps of torque, which keep the speed near zero. Together they gain 0.2 a row for each unit."""
    rng, motor, load, twist, log = np.random.default_rng(3), 0.0, 0.0, 0.0, []
    for row in range(rows):
        if row % 50 == 0:
            torque = rng.uniform(-1, 1) - motor / 12
        log.append((torque, motor + rng.normal(0, 0.03)))
        for _ in range(20):
            shaft = 0.04 * twist + 0.01 * (motor - load)
            free = motor + 0.03 * torque - 0.05 * shaft
            motor = math.copysign(max(abs(free) - 0.03 * friction, 0), free)
            load += 0.025 * shaft
            twist += 0.05 * (motor - load)
    torques, speeds = np.array(log).T
    return {"torque": torques}, {"speed": speeds}


@pytest.mark.parametrize(("friction", "model"), [(0.0, TWO_MASSES), (0.25, TWO_MASSES), (0.25, QUICK.model)])
def test_dry_friction_does_not_bias_a_drive(friction, model):
    run = fitted(*drive(friction), model=model)
    point, found = run.operating_point(), [each for each in run.verdict.findings if each.kind == Kind.FRICTION]
    assert run.verdict.kind == "linear" and point.gains[0, 0].value == pytest.approx(0.2, rel=0.03)
    assert [each.figures[0] for each in found] == pytest.approx([friction] if friction else [], rel=0.1)
    assert max(abs(each.pole) for each in point.modes if each.period) == pytest.approx(0.06**0.5, rel=0.02)

"""Exports that calculate, filter and correct by themselves."""

import json
import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from plantfit.analysis.playback import play
from plantfit.common.errors import UserError
from plantfit.data.calculation import Calculated, filtered
from plantfit.data.preparation.entry import DataEntry
from plantfit.data.preparation.preparing import prepare
from plantfit.data.preparation.recipe import Recipe
from plantfit.export.block import Status, build_block
from plantfit.export.formats import FORMATS
from plantfit.export.front import calculated_inputs
from plantfit.export.json_format import read_json
from plantfit.export.vectors import steady_start
from plantfit.models.model import Interface, Model
from plantfit.runs.imported import import_run
from tests.support.exports import export, model_of, replay, run_script
from tests.support.logs import make_log

FORMULAS = (
    Calculated("ratio", "filter(a / `FIC-1.PV`, 7) + sqrt(abs(c)) - min(a, c, 3)^2 / 9"),
    Calculated("mixed", "delay(log(ratio + 5), 2.5) + tanh(integral(c - 1) / 400) + (-a)^3 / 50 + exp(-c) * 2^c"),
)
RECIPE = Recipe(("mixed", "a"), ("y", "z"), smoothing=3.0, formulas=FORMULAS)
VARIANTS = [(target, "double") for target in FORMATS] + [("c", "single"), ("st", "single"), ("onnx", "single")]


def raw_log(rows=400):
    rng = np.random.default_rng(1)
    levels = {"a": 3, "FIC-1.PV": 5, "c": 1, "y": 30, "z": 250}
    return make_log(**{name: mean + filtered(rng.normal(size=rows), 8, 1) for name, mean in levels.items()})


@cache
def model_with(recipe):
    return Model(Interface.of(prepare([raw_log()], recipe)), model_of("state-space").members)


@pytest.mark.parametrize(("target", "precision"), VARIANTS)
def test_every_export_replays_on_raw_tags(target, precision, tmp_path):
    export(model_with(replace(RECIPE, lab_delay=12.0)), target, tmp_path, precision=precision)
    ((passed, rows, _),) = replay(target, tmp_path)
    headings = next(tmp_path.glob("*_vectors.csv")).read_text().splitlines()[0]
    assert passed and rows > 1000
    assert headings.startswith("action,in_a,in_FIC_1_PV,in_c,in_y_result,in_z_result,in_y_age,in_z_age,out_y")


def test_an_export_gives_what_simulate_gives_for_the_same_raw_log(tmp_path):
    log, model = raw_log(), model_with(RECIPE)
    module = run_script(export(model, "python", tmp_path) / "plant_model.py")
    tags, measured = (np.column_stack([log.channel(n).values for n in module[side]]) for side in ("INPUTS", "OUTPUTS"))
    with warnings.catch_warnings(action="ignore"):
        exported = module["simulate"](tags, measured[:20])
    np.testing.assert_allclose(exported[20:], play(model, RECIPE, log, 20).outputs[20:], rtol=1e-9)
    assert "no filter or correction to apply" in next(tmp_path.glob("README*")).read_text()


@pytest.mark.parametrize("formula", ["log(c)", "1 / c", "sqrt(c)", "c^0.5", "c^-2", "delay(1 / c, 2)", "c^a"])
def test_a_formula_without_a_value_holds_its_input_and_says_so(formula):
    model = model_with(Recipe(("f", "a"), ("y", "z"), formulas=(Calculated("f", formula),)))
    functions, measured = build_block(model).functions, np.array([30.0, 250])
    tags = np.column_stack([np.full(6, 2.5), [1, 0, -1, 1.2, np.nan, 0.9]])
    expected, scaling = calculated_inputs(model.interface, tags)[:, 0], model.interface.input_scaling
    state, held = functions["start"](tags[0], measured)[0], None
    for u, value in zip(tags, expected, strict=True):
        with np.errstate(divide="raise", over="raise"):
            state, y, status = functions["step"](state, u)
        held = value if np.isfinite(value) else held
        assert bool(int(status[0]) & Status.BAD_INPUT) == np.isnan(value) and np.isfinite([*state, *y]).all()
        assert np.isclose(state, (held - scaling.mean[0]) / scaling.deviation[0]).any()


def test_late_results_remove_a_bias(tmp_path):
    model = model_with(Recipe(("a", "c"), ("y", "z"), lab_delay=10.0, bias_share=0.5))
    simulate = run_script(export(model, "python", tmp_path) / "plant_model.py")["simulate"]
    rows = np.arange(300)
    u = np.column_stack([3 + 0.2 * np.sin(rows / 5), np.ones(300), np.full((300, 2), np.nan), np.full((300, 2), 7.0)])
    with warnings.catch_warnings(action="ignore"):
        plain = simulate(u)
        u[20:, 2] = plain[rows[20:] // 20 * 20 - 7, 0] + 1
        error = plain + np.array([1, 0]) - simulate(u)
    np.testing.assert_allclose(error[1:, 0], 0.5 ** (rows[:-1] // 20), atol=1e-9)
    assert not error[:, 1].any()


@pytest.mark.parametrize("seed", range(10))
def test_a_result_that_equals_the_last_counts_once_if_its_age_falls(seed):
    rng, rows = np.random.default_rng(seed), np.arange(200)
    period, delay = rng.integers(12, 40), rng.integers(0, 10)
    block = build_block(model_with(Recipe(("a", "c"), ("y", "z"), lab_delay=10.0, bias_share=0.5)))
    u = np.array([3, 1, np.nan, np.nan, 500, 500])
    state, outputs = steady_start(block, u, np.zeros(2))[0], []
    level = block.functions["step"](state, u)[1][0]
    for row in rows:
        u[[2, 4]] = level + 1, delay + row % period
        if row % period == 2:  # a lost connection, which makes no result new
            u[rng.choice([2, 4])] = rng.choice([np.nan, 1e30])
        state, y, _ = block.functions["step"](state, u)
        outputs.append(y[0])
    np.testing.assert_allclose(level + 1 - np.array(outputs[1:]), 0.5 ** (rows[:-1] // period + 1), atol=1e-6)


def test_json_needs_version_2_only_for_what_is_built_in(tmp_path):
    for recipe, version in ((Recipe(("a", "c"), ("y", "z")), 1), (RECIPE, 2)):
        path = export(model_with(recipe), "json", tmp_path / str(version)) / "plant_model.json"
        document = json.loads(path.read_text())
        assert document["version"] == version and ("built_in" in document["frame"]) == (version == 2)
        assert read_json(path).interface.built_in == model_with(recipe).interface.built_in
    document["frame"]["built_in"]["formulas"][0]["formula"] = "nothing + 1"
    path.write_text(json.dumps(document))
    with pytest.raises(UserError, match="formula of 'ratio'"):
        read_json(path)


def test_an_imported_model_brings_its_formulas(tmp_path):
    path = export(model_with(RECIPE), "json", tmp_path) / "plant_model.json"
    assert import_run(path, DataEntry("a", "Raw", (raw_log(),), Recipe(smoothing=3.0))).recipe.formulas == FORMULAS

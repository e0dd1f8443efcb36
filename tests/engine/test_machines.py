"""High orders, measured frequency responses, readable structures and small models."""

import re
from dataclasses import replace
from itertools import accumulate

import numpy as np
import pytest
from scipy.signal import freqz, lfilter, lsim

from plantfit.analysis.equilibrium import typical_state
from plantfit.analysis.physics import Curves
from plantfit.analysis.spectra import measured_response, response_at_amplitude
from plantfit.common.errors import UserError
from plantfit.control.options import TuneOptions
from plantfit.control.process import ControlledProcess
from plantfit.control.proposal import propose
from plantfit.data.examples.plants import random_steps
from plantfit.data.preparation.entry import DataEntry
from plantfit.data.preparation.preparing import replay
from plantfit.data.preparation.totals import followed_totals
from plantfit.families.blocks import HammersteinWiener, curves
from plantfit.families.equations.family import Equations
from plantfit.families.linear import LinearArx
from plantfit.families.rational.family import TransferFunction
from plantfit.families.registry import as_equations, listing
from plantfit.families.sparse.family import SparseEquations
from plantfit.runs.fit import fit
from plantfit.runs.making import train_run
from plantfit.runs.settings import FitSettings, structure_of
from plantfit.runs.smaller import make_smaller
from plantfit.search import options
from plantfit.search.options import Automatic, SearchOptions
from plantfit.training.settings import TrainingOptions
from tests.support import linear_plants
from tests.support.plants import dataset, lag, square_root_tank

ABOVE, BELOW = [0, 0.1, 0.05], [1, -1.6, 0.85]
BY_LM = TrainingOptions("lm", iterations=60)


@pytest.fixture(autouse=True)
def small_effort(monkeypatch):
    monkeypatch.setitem(options.EFFORT_SECONDS, "quick", 3.0)
    monkeypatch.setitem(options.EFFORT_SECONDS, "standard", 6.0)


def entry_of(inputs, outputs):
    entry = DataEntry("data", "Plant", ())
    entry.__dict__["dataset"] = dataset((inputs, outputs))
    return entry


def resonant_log(kind, seed):
    rng = np.random.default_rng(seed)
    moves, load = rng.normal(size=4096), lfilter([0.05], [1, -0.8], rng.normal(size=4096))
    if kind == "periodic":
        moves = np.tile(moves[:1024], 4)
    if kind != "closed loop":
        return dataset((moves, lfilter(ABOVE, BELOW, moves) + load))
    moves = lfilter([0.3], [1, -0.7], moves)
    inputs = lfilter(0.8 * np.array(BELOW), np.add(BELOW, 0.8 * np.array(ABOVE)), moves - load)
    data = dataset((inputs, lfilter(ABOVE, BELOW, inputs) + load))
    return data.with_segments([replace(data.segments[0], setpoints=moves[:, None])])


def coverage(kind, seed):
    found = measured_response(resonant_log(kind, seed))
    true = freqz(ABOVE, BELOW, found.frequencies)[1]
    assert np.median(found.radius[:, 0, 0] / np.abs(true)) < 0.7
    assert ("periods" in found.method, "setpoint" in found.method) == (kind == "periodic", kind == "closed loop")
    return np.mean(np.abs(found.response[:, 0, 0] - true) < found.radius[:, 0, 0])


@pytest.mark.parametrize("kind", ["open loop", "periodic", "closed loop"])
def test_the_measured_frequency_response_covers_the_plant(kind):
    assert 0.92 < np.mean([coverage(kind, seed) for seed in range(8)]) < 0.98


def test_a_plant_with_seven_modes_gets_a_high_order():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=5000)
    response = sum(lfilter([0, np.sin(w)], [1, -1.96 * np.cos(w), 0.98**2], inputs) for w in np.linspace(0.3, 2.4, 7))
    run = train_run(
        entry_of(inputs, response + rng.normal(0, 0.02, 5000)), FitSettings(search=SearchOptions("quick", workers=1))
    )
    assert min(each.fit_percent for each in run.scores) > 99


@pytest.mark.parametrize("side", ["input", "output"])
@pytest.mark.parametrize(
    ("shape", "bend"),
    [
        ("saturation", lambda x: np.clip(x, -0.5, 0.6)),
        ("dead-zone", lambda x: x - np.clip(x, -0.2, 0.25)),
        ("curve", lambda x: x + 0.4 * x**2),
    ],
)
def test_a_static_curve_is_found(side, shape, bend):
    steps = random_steps(np.random.default_rng(0), 1200, -1, 1, (5, 40))
    outputs = lag(bend(steps), 6) if side == "input" else bend(lag(steps, 6))
    structure = HammersteinWiener(find_dead_time=False, states=1, **{"input_shape": "none", f"{side}_shape": shape})
    run = train_run(entry_of(steps, outputs), FitSettings(structure, training=BY_LM))
    assert min(each.fit_percent for each in run.scores) > 95
    ((_, given, bent),) = curves(run.model.interface, run.model.members[0], 30)
    assert side == "output" or np.corrcoef(bent, bend(given))[0, 1] > 0.999


@pytest.mark.parametrize("structure", [HammersteinWiener(states=1, input_shape="backlash"), Automatic()])
def test_backlash_is_sized_and_the_gain_is_that_with_the_slack_taken_up(structure, monkeypatch):
    monkeypatch.setitem(options.EFFORT_SECONDS, "quick", 6.0)
    rng = np.random.default_rng(0)
    steps = random_steps(rng, 1200, -1, 1, (5, 40))
    stem = np.array(list(accumulate(steps, lambda held, value: np.clip(held, value - 0.2, value + 0.2))))
    settings = FitSettings(structure, SearchOptions("quick", workers=1), training=BY_LM)
    entry = linear_plants.entry_of({"u": steps}, {"y": 2 * lag(stem, 6) + rng.normal(0, 0.01, 1200)})
    run = train_run(entry, settings)
    (loop,) = listing(run.model.interface, run.model.members[0]).curves
    assert loop.x[1] - loop.x[0] == pytest.approx(0.4, rel=0.05) and run.verdict.trusted
    assert run.operating_point().gains[0, 0].value == pytest.approx(2, rel=0.03)
    assert not Curves.of(run.model, typical_state(run.model)).warnings()
    assert any("backlash" in each for each in propose(ControlledProcess(run, entry, (0, 0)), TuneOptions()).warnings())


def test_a_saturating_plant_is_weaker_at_a_large_amplitude():
    steps = random_steps(np.random.default_rng(0), 1200, -1, 1, (5, 40))
    structure = HammersteinWiener(find_dead_time=False, states=1, input_shape="saturation")
    model = train_run(entry_of(steps, lag(np.clip(steps, -0.5, 0.5), 6)), FitSettings(structure, training=BY_LM)).model
    gains = [
        np.abs(response_at_amplitude(model, typical_state(model), np.array([size])).response[:40]).mean()
        for size in (0.05, 1.0)
    ]
    assert gains == pytest.approx([1, 0.383], abs=0.06)  # the share of a normal input that is within the limits


def test_sparse_equations_find_a_tanks_root_and_are_printed_truly():
    flow, level = square_root_tank(0, 700)
    structure = SparseEquations(find_dead_time=False, output_lags=1, input_lags=1, terms=5)
    run = train_run(entry_of(flow, level), FitSettings(structure, training=BY_LM))
    (equation,) = listing(run.model.interface, run.model.members[0]).equations
    assert "sqrt(y1(t-1))" in equation and min(each.fit_percent for each in run.scores) > 98
    text = re.sub(r"\(t-1\)", "", equation.split("=")[1]).translate(
        str.maketrans({"−": "-", "·": "*", "²": "**2", "³": "**3"})
    )
    segment = dataset((flow, level)).segments[0]
    printed = eval(text, {"sqrt": np.sqrt, "max": np.maximum, "tanh": np.tanh, "y1": level[:-1], "u1": flow[:-1]})
    np.testing.assert_allclose(printed, run.model.predict(segment, 1, 1)[1:, 0], atol=1e-4)


@pytest.mark.parametrize("lags", [1, 2])
def test_sparse_equations_open_as_differential_equations(lags):
    flow, level = square_root_tank(0, 500)
    entry = entry_of(flow, level if lags == 1 else lfilter([0, 0.04], [1, -1.8, 0.84], level - level[0]))
    structure = SparseEquations(find_dead_time=False, output_lags=lags, input_lags=2, terms=6)
    sparse = train_run(entry, FitSettings(structure, training=BY_LM))
    typed = train_run(entry, FitSettings(Equations(equations=as_equations(sparse.model))))
    assert typed.model.members[0].dynamics.map.plant.order == lags
    assert min(each.fit_percent for each in typed.scores) > min(each.fit_percent for each in sparse.scores) - 3


def batches(plant, seed=0):
    """Three experiments, each with its own usual flow."""
    rng = np.random.default_rng(seed)
    flows = [random_steps(rng, rows, 0, 1200 / rows, (5, 30)) for rows in (500, 700, 600)]
    logs = [linear_plants.entry_of({"flow": u}, {"y": plant(u) + rng.normal(0, 0.005, len(u))}, 1.0) for u in flows]
    return replace(logs[0], logs=tuple(each.logs[0] for each in logs))


def titration(flow):
    return np.tanh((np.cumsum(flow) - flow - 300) / 100) + 0.2 * lag(flow, 5)


@pytest.mark.parametrize(
    "plant",
    [
        lambda flow: np.cumsum(flow) / 300,
        lambda flow: lag(flow**2, 20),
        lambda flow: lag(flow, 100) ** 2,
        lambda flow: lag(flow, 5) + np.sin(np.arange(len(flow)) / 150),
    ],
    ids=["integrator", "input curve", "slow output curve", "warm-up"],
)
def test_no_total_is_taken_where_none_acts(plant):
    assert not any(followed_totals(batches(plant, seed).dataset) for seed in range(10))


@pytest.mark.parametrize("structure", [Automatic(), SparseEquations(integrals=True, find_dead_time=False)])
def test_a_batch_follows_its_total_and_is_simulated_from_the_raw_input(structure):
    entry = batches(titration)
    run = train_run(entry, FitSettings(structure, SearchOptions("quick", workers=1), training=BY_LM))
    assert run.inputs_used == ["flow", "Total of flow"] and not run.fit.loops
    assert any("first row of a log" in each for each in run.verdict.warnings)
    (segment,) = replay(batches(titration, 1).logs[:1], run.recipe, 1.0).segments
    assert np.std(run.model.simulate(segment, 10) - segment.outputs) < 0.1 * segment.outputs.std()


def test_a_limit_on_weights_is_kept():
    entry = entry_of(*square_root_tank(0, 400))
    run = train_run(entry, FitSettings(search=SearchOptions("quick", max_weights=20, workers=1)))
    assert run.model.size <= 20 and not run.model.is_linear


def test_a_limit_on_weights_that_no_model_meets_is_refused():
    steps = random_steps(np.random.default_rng(0), 300, -1, 1, (5, 40))
    entry = entry_of(steps, lag(steps, 6))
    with pytest.raises(UserError, match="smallest model"):
        train_run(entry, FitSettings(search=SearchOptions("quick", max_weights=1, workers=1)))


def test_a_smaller_model_behaves_alike_and_says_what_it_costs():
    entry = entry_of(*square_root_tank(0, 400))
    structure = HammersteinWiener(find_dead_time=False, states=4, output_shape="curve")
    large = train_run(entry, FitSettings(structure, SearchOptions("quick", workers=1), training=BY_LM))
    small = make_smaller(large, entry, 25)
    assert small.model.size <= 25 < large.model.size and "RMSE went from" in small.fit.reason
    (segment,), region = entry.dataset.segments, small.model.interface
    assert (region.input_scaling.low[0], region.input_scaling.high[0]) == (segment.inputs.min(), segment.inputs.max())
    assert region.output_scaling.high[0] == segment.outputs.max()
    assert min(each.fit_percent for each in small.scores) > min(each.fit_percent for each in large.scores) - 8


def two_masses(rows=4000, dt=0.01, noise=0.01):
    """3 (1 + 0.004 s + 0.01 s²) exp(−0.023 s) over modes at 5 and 40 rad/s, and a force that is held between rows."""
    rng = np.random.default_rng(0)
    below = np.polymul([1 / 25, 2 * 0.05 / 5, 1], [1 / 1600, 2 * 0.02 / 40, 1])
    force = rng.normal(size=rows)
    fine = lsim(
        ([0.03, 0.012, 3], below),
        np.pad(np.repeat(force, 10), (23, 0)),
        np.arange(10 * rows + 23) * dt / 10,
        interp=False,
    )[1]
    entry = entry_of(force, fine[: 10 * rows : 10] + rng.normal(0, noise, rows))
    data = entry.dataset
    entry.__dict__["dataset"] = replace(data, dt=dt, segments=(replace(data.segments[0], time=np.arange(rows) * dt),))
    return entry


def numbers_in(equation):
    return [float(each) for each in re.findall(r"\d+\.?\d*(?:e-\d+)?", equation.split("=")[1])]


def test_a_transfer_function_is_printed_truly_with_its_modes():
    run = train_run(two_masses(), FitSettings(TransferFunction(poles=4, zeros=2)))
    (equation,) = listing(run.model.interface, run.model.members[0]).equations
    true = [3, 1, 0.004, 0.01, 0.023, 1, 0.02, 0.04, 1, 0.001, 1 / 1600]
    assert numbers_in(equation) == pytest.approx(true, rel=0.03)
    point = run.operating_point()
    assert point.gains[0, 0].low < 3 < point.gains[0, 0].high and run.verdict.trusted
    assert [row[1] for row in point.mode_rows()] == ["0.796 Hz", "6.37 Hz"]
    assert min(each.fit_percent for each in run.scores) > 90


@pytest.mark.parametrize(
    "structure",
    [TransferFunction(poles=2, zeros=1), LinearArx(find_dead_time=False, input_lags=4)],
    ids=lambda each: each.kind,
)
@pytest.mark.parametrize(("band", "speed"), [((0, 1.2), 5), ((4, 9), 40)])
def test_a_band_picks_the_mode(structure, band, speed):
    training = replace(BY_LM, lowest_frequency=band[0], highest_frequency=band[1])
    run = train_run(two_masses(), FitSettings(structure, training=training))
    assert abs(run.operating_point().modes[0].pole) == pytest.approx(speed, rel=0.02)
    assert not run.verdict.trusted and any("outside that band" in each for each in run.verdict.warnings)


@pytest.mark.parametrize("seed", range(3))
def test_a_spare_pole_does_not_explain_drift_from_a_state_that_the_plant_never_had(seed):
    rng = np.random.default_rng(seed)
    inputs = {name: random_steps(rng, 600, -1, 1, (20, 60)) for name in ("u", "v")}
    level = 2 * lag(inputs["u"], 15) + lag(inputs["v"], 15) + np.linspace(0, 0.5, 600) + rng.normal(0, 0.02, 600)
    training = TrainingOptions(highest_frequency=0.1)
    run = train_run(
        linear_plants.entry_of(inputs, {"y": level}), FitSettings(TransferFunction(zeros=1), training=training)
    )
    assert min(each.fit_percent for each in run.scores) > 60


def test_a_transfer_function_integrates():
    steps = random_steps(np.random.default_rng(0), 900, -1, 1, (5, 40))
    speeds = 0.2 * lag(steps, 6) + 0.01
    position = np.cumsum(speeds) - speeds / 2 + np.random.default_rng(1).normal(0, 0.005, 900)
    run = train_run(entry_of(steps, position), FitSettings(TransferFunction(pole_at_zero=True, delayed=False)))
    (equation,) = listing(run.model.interface, run.model.members[0]).equations
    assert numbers_in(equation) == pytest.approx([0.2, 1, 6], rel=0.02) and "(s (1" in equation
    assert min(each.fit_percent for each in run.scores) > 97


@pytest.mark.parametrize(
    ("structure", "band", "message"),
    [
        (TransferFunction(zeros=2), (0, 0), "fewer zeros"),
        (TransferFunction(), (60, 0), "half the sample rate"),
        (LinearArx(), (1, 1.01), "too short"),
    ],
)
def test_an_impossible_form_or_band_is_refused(structure, band, message):
    training = replace(BY_LM, lowest_frequency=band[0], highest_frequency=band[1])
    with pytest.raises(UserError, match=message):
        train_run(two_masses(500), FitSettings(structure, training=training))


def test_sparse_equations_learn_from_the_validation_rows_and_find_feedthrough():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=600)
    entry = entry_of(inputs, lfilter([0.5, 0.3], [1, -0.7], inputs) + rng.normal(0, 0.005, 600))
    run = train_run(entry, FitSettings(SparseEquations(terms=4, degree=1), training=BY_LM))
    assert run.fit.refitted and min(each.fit_percent for each in run.scores) > 98


@pytest.mark.parametrize(
    ("above", "below", "order"), [([0, 0.1], [1, -0.9], (1, 0)), ([0, 0.05, 0.05], [1, -1.8, 0.9], (2, 0))]
)
def test_a_transfer_function_finds_its_order(above, below, order):
    rng = np.random.default_rng(0)
    steps = random_steps(rng, 600, -1, 1, (5, 40))
    data = dataset((steps, lfilter(above, below, steps) + rng.normal(0, 0.02, 600)))
    model = fit(data, data.with_segments([]), FitSettings(structure_of("transfer-function", poles=0))).model
    assert (model.members[0].dynamics.map.poles, model.members[0].dynamics.map.zeros) == order


def test_a_loop_shows_no_response_where_its_setpoint_had_no_power():
    rng, rows = np.random.default_rng(0), 4000
    target, noise = lag(lag(lag(random_steps(rng, rows, -1, 1, (50, 200)), 20), 20), 20), rng.normal(0, 0.02, rows)
    seen = lfilter([0, 0.2], [1, -0.7], target) + lfilter([1, -0.9], [1, -0.7], noise)  # a lag under a gain of two
    data = dataset((2 * (target - seen), seen))
    found = measured_response(data.with_segments([replace(data.segments[0], setpoints=target[:, None])]))
    assert found.clear[found.frequencies < 0.05].mean() > 0.9 and found.clear[found.frequencies > 1].mean() < 0.05

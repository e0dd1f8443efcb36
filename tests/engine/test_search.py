import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from plantfit.common import parallel
from plantfit.common.stopping import stop_when
from plantfit.data.examples.plants import random_steps
from plantfit.data.preparation.entry import DataEntry
from plantfit.data.preparation.split import Span
from plantfit.families.network_start import with_units
from plantfit.families.registry import FAMILIES, model_title
from plantfit.families.state_space.drift import without_drift
from plantfit.families.state_space.rate_start import from_measured_rates
from plantfit.families.state_space.start import linear_state_space
from plantfit.models.model import Interface
from plantfit.runs.making import train_run
from plantfit.runs.settings import FitSettings
from plantfit.search import options
from plantfit.search.candidate import FittedRows, at_start, fitted
from plantfit.search.growth import larger_networks
from plantfit.search.options import SearchOptions
from plantfit.search.premises import Premises
from plantfit.search.wide import OutputPart, acting_inputs, search_part, side_by_side
from plantfit.training.dead_time import delayed, estimate_dead_times
from plantfit.training.objectives import objective
from plantfit.training.settings import TrainingOptions
from tests.benchmarks import simulated
from tests.support.new_family import DrainingTank
from tests.support.nonlinear_plants import whole_range
from tests.support.plants import dataset, lag, square_root_tank


@pytest.fixture(autouse=True)
def small_effort(monkeypatch):
    """An effort, unlike a time budget, gives the same result on a busy machine."""
    monkeypatch.setitem(options.EFFORT_SECONDS, "quick", 4.0)


def identify(data, *, workers=1, split=None, report=lambda progress: None, **training):
    """The fit, with its run's verdict."""
    entry = DataEntry("data", "Plant", (), split=split or ())
    entry.__dict__["dataset"] = data
    settings = FitSettings(search=SearchOptions("quick", workers=workers), training=TrainingOptions(**training))
    run = train_run(entry, settings, report)
    return SimpleNamespace(
        **vars(run.fit),
        verdict=run.verdict,
        point=run.operating_point() if run.verdict and run.verdict.kind == "linear" else None,
    )


def noisy(values, share, rng):
    return values + rng.normal(0, share * values.std(), len(values))


def fresh_error(model, inputs, outputs):
    segment = dataset((inputs, outputs)).segments[0]
    return np.sqrt(np.mean((model.simulate(segment, 50) - segment.outputs)[50:] ** 2)) / outputs.std()


def test_a_random_walk_with_an_unrelated_input_has_no_model():
    rng = np.random.default_rng(0)
    result = identify(dataset((random_steps(rng, 800, -1, 1, (5, 50)), np.cumsum(rng.normal(size=800)))))
    assert result.verdict.kind == "none"


def test_a_noisy_linear_plant_is_linear_with_its_gain_and_time_constant():
    rng = np.random.default_rng(0)
    steps = random_steps(rng, 1000, -1, 1, (5, 50))
    result = identify(dataset((steps, noisy(2 * lag(steps, 10), 0.1, rng))))
    assert result.verdict.kind == "linear"
    response = result.model.simulate(dataset((1.0 * (np.arange(400) >= 200), np.zeros(400))).segments[0], 1)[200:, 0]
    response -= response[0]
    assert response[-1] == pytest.approx(2, rel=0.1)
    assert np.interp(1 - np.exp(-1), response[:40] / response[-1], np.arange(40)) == pytest.approx(10, rel=0.1)


def test_dead_times_of_3_and_40_samples_are_found():
    rng = np.random.default_rng(0)
    inputs = np.column_stack([random_steps(rng, 1500, -1, 1, (5, 50)) for _ in range(2)])
    outputs = lag(delayed(inputs[:, 0], 3), 8) + 0.7 * lag(delayed(inputs[:, 1], 40), 12)
    result = identify(dataset((inputs, noisy(outputs, 0.02, rng))))
    assert result.point.dead_times == pytest.approx([3, 40], abs=0.3)


@pytest.mark.parametrize("late", [0, 1, 7, 150])
def test_the_first_estimate_of_a_dead_time(late):
    rng = np.random.default_rng(late)
    steps = random_steps(rng, 3000, -1, 1, (5, 60))
    data = dataset((steps, noisy(lag(delayed(steps, late), 10), 0.02, rng)))
    assert estimate_dead_times([Interface.of(data).scale(data.segments[0])])[0].samples == late


def test_the_dead_time_of_an_input_that_acts_alike_in_both_directions():
    rng = np.random.default_rng(1)
    inputs = np.column_stack([random_steps(rng, 3000, -1, 1, (10, 80)) for _ in range(2)])
    data = dataset((inputs, noisy(lag(inputs[:, 0], 10) + lag(inputs[:, 1] ** 2, 20, 25), 0.02, rng)))
    found = estimate_dead_times([Interface.of(data).scale(data.segments[0])])
    assert [each.samples for each in found] == pytest.approx([0, 25], abs=2)


@pytest.mark.parametrize(("offset", "size"), [(1e5, 30), (1e-3, 1e-5)])
def test_a_tank_is_nonlinear_in_any_units(offset, size):
    (flow, level), (new_flow, new_level) = square_root_tank(0, 900), square_root_tank(1, 900)
    result = identify(dataset((offset + size * flow, offset + size * level)))
    assert result.verdict.kind == "nonlinear"
    assert fresh_error(result.model, offset + size * new_flow, offset + size * new_level) < 0.01


def test_two_recordings_at_different_levels_fit_together():
    def record(seed, low):
        flow = random_steps(np.random.default_rng(seed), 500, low, low + 0.6, (10, 50))
        level = np.full(500, flow[0] ** 2)
        for k in range(499):
            level[k + 1] = level[k] + 0.1 * (flow[k] - np.sqrt(level[k]))
        return flow, level + np.random.default_rng(seed).normal(0, 0.002, 500)

    model = identify(dataset(record(1, 1.6), record(0, 0.5))).model
    assert fresh_error(model, *record(2, 0.5)) < 0.05 and fresh_error(model, *record(3, 1.6)) < 0.05


def test_an_integrator_is_recognised_and_works_at_another_level():
    def plant(seed):
        steps = random_steps(np.random.default_rng(seed), 1200, -1, 1, (5, 50))
        return steps, 0.01 * np.cumsum(lag(steps, 4))

    steps, position = plant(0)
    result = identify(dataset((steps, noisy(position, 0.005, np.random.default_rng(0)))))
    assert result.point.integrates(0, 0)
    steps, position = plant(1)
    assert fresh_error(result.model, steps, position + 40) < 0.03


def test_an_oversampled_log_with_a_long_dead_time():
    def plant(seed):
        steps = random_steps(np.random.default_rng(seed), 40_000, -1, 1, (500, 2500))
        return steps, lag(delayed(steps, 400), 600)

    steps, outputs = plant(0)
    result = identify(dataset((steps, noisy(outputs, 0.01, np.random.default_rng(0)))))
    assert result.point.dead_times[0] == pytest.approx(400, abs=20)
    assert fresh_error(result.model, *plant(1)) < 0.05


def test_an_integrators_drift_is_taken_out():
    steps = random_steps(np.random.default_rng(0), 1200, -1, 1, (5, 50))
    data = dataset((steps, 0.01 * np.cumsum(lag(steps, 4))))
    segment = Interface.of(data).scale(data.segments[0])
    member = linear_state_space([segment], ((0, 1),), 1, (0,))
    member.dynamics.map.layers(member.weights[: member.dynamics.map.size]).bias[1] += 0.05
    before, after = (
        objective(member.dynamics, [segment], None).cost(each.weights) ** 0.5
        for each in (member, without_drift(member, [segment]))
    )
    assert before > 0.5 and after < 0.03


def test_measured_rates_give_a_servo_its_friction_before_any_free_run():
    data = dataset(simulated.servo(np.random.default_rng(0)))
    segment = Interface.of(data).scale(data.segments[0]).rows(0, 8000)
    with_friction, linear = (
        from_measured_rates([segment], ((0, 1),), units, np.random.default_rng(0), input_affine=True)
        for units in (6, 0)
    )
    errors = [objective(each.dynamics, [segment], 500).cost(each.weights) ** 0.5 for each in (with_friction, linear)]
    assert errors[0] < 0.01 < errors[1]


def test_an_oversampled_nonlinear_plant_keeps_its_accuracy_at_the_full_rate():
    def plant(seed):
        heat = random_steps(np.random.default_rng(seed), 24_000, 0, 1, (200, 900))
        return heat, np.tanh(1.5 * lag(heat, 240))

    data = dataset(plant(0))
    model = identify(data).model
    assert max(model.members[0].dynamics.rates) < 0.05 and not model.is_linear
    assert fresh_error(model, *plant(1)) < 0.03


def test_rows_that_finish_a_model_are_inside_its_region():
    flow, level = square_root_tank(0, 600)
    flow[-1], level[-1] = 2.5, 4.5
    interface = identify(dataset((flow, level))).model.interface
    assert (interface.input_scaling.high[0], interface.output_scaling.high[0]) == (2.5, 4.5)


def test_finishing_does_not_spoil_a_single_step_test():
    rng, heater = np.random.default_rng(0), np.r_[0.0, np.full(799, 50.0)]
    near = lag(lag(heater, 140), 20)
    outputs = np.column_stack([noisy(21 + 0.7 * near, 0.01, rng), noisy(21 + 0.2 * lag(near, 80), 0.03, rng)])
    data = dataset((heater, outputs))
    errors = identify(data).model.simulate(data.segments[0], 50) - outputs
    assert np.all(np.sqrt(np.square(errors).mean(axis=0)) < 0.15 * outputs.std(axis=0))


def test_the_seed_and_the_test_rows_change_nothing():
    flow, level = square_root_tank(0, 800)
    split = (Span("training", 0, 0, 450), Span("validation", 0, 450, 650), Span("test", 0, 650, 800))
    one = identify(dataset((flow, level)), split=split)
    two = identify(dataset((flow, np.r_[level[:650], -level[650:]])), split=split, seed=5)
    assert not one.cut_short and not one.model.is_linear
    np.testing.assert_array_equal(one.model.members[0].weights, two.model.members[0].weights)


def test_stop_returns_a_model():
    seen = []
    with stop_when(lambda: len(seen) > 8):
        result = identify(dataset(square_root_tank(0, 800)), report=seen.append)
    assert result.cut_short and "stopped" in result.reason
    assert fresh_error(result.model, *square_root_tank(1, 800)) < 0.3


def _square_roots(seed, rows=1200):
    rng = np.random.default_rng(seed)
    inputs = np.column_stack([random_steps(rng, rows, 0.05, 2, (10, 50)) for _ in range(5)])
    pairs = (0, 1), (1, 2), (3, 4)
    return inputs, np.column_stack([lag(inputs[:, a] ** 0.5, 5) - lag(inputs[:, b] ** 0.5, 8, 2) for a, b in pairs])


def test_each_output_of_a_wide_plant_finds_its_inputs():
    data = dataset(_square_roots(0))
    assert acting_inputs([Interface.of(data).scale(data.segments[0])]) == [[0, 1], [1, 2], [3, 4]]


def test_networks_side_by_side_give_what_each_gives_alone():
    data = dataset(_square_roots(0, 400))
    whole, premises = Interface.of(data).scale(data.segments[0]), Premises(1.0, [()], (1,) * 5)
    parts = [OutputPart.of([whole], at, inputs, premises) for at, inputs in enumerate([[0, 1], [1, 2], [3, 4]])]
    members = [
        with_units(linear_state_space(each.segments, ((0, 1), (1, 3)), 2), 2, np.random.default_rng(0))
        for each in parts
    ]
    members = [replace(each, weights=each.weights + 0.01) for each in members]
    alone = [member.run(part.segments[0], 10).predicted for member, part in zip(members, parts, strict=True)]
    np.testing.assert_allclose(
        side_by_side(parts, members, 5).run(whole, 10).predicted[1:401], np.hstack(alone)[1:401], atol=1e-9
    )


def test_a_cluster_searches_the_outputs_to_the_same_model(monkeypatch):
    from distributed import LocalCluster

    data = dataset(_square_roots(0, 300))
    segments = [Interface.of(data).scale(data.segments[0])]
    parts = [OutputPart.of(segments, at, [at, at + 1], Premises(0.5, [()], (1,) * 5)) for at in range(2)]
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        monkeypatch.setattr(parallel, "_scheduler", cluster.scheduler_address)
        with parallel.Workers() as workers:
            there = dict(workers.map(search_part, parts))
        assert cluster.scheduler.n_tasks >= 2
    for at, part in enumerate(parts):
        np.testing.assert_array_equal(search_part(part).member.weights, there[at].member.weights)


def _tank_network(seed):
    data = dataset(square_root_tank(seed, 400))
    segments = [Interface.of(data).scale(data.segments[0])]
    return with_units(linear_state_space(segments, ((0, 2),), 2), 2, np.random.default_rng(seed)), FittedRows.of(
        segments, 2, 3.0, "auto"
    )


@pytest.mark.parametrize("seed", range(3))
def test_growing_leaves_the_response_as_it_was(seed):
    member, rows = _tank_network(seed)
    member = fitted(member, rows, 1.0, free_run=True).member
    larger = larger_networks(at_start(member, rows))
    shapes = {(each.dynamics.map.units, each.dynamics.states, len(each.dynamics.input_taps)) for each in larger}
    assert shapes == {(3, 2, 1), (2, 3, 1), (2, 2, 2)}
    before, *after = (each.run(rows.segments[0], 10).predicted[100:400] for each in (member, *larger))
    for each in after:
        np.testing.assert_allclose(each, before, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_restraints_jacobian_is_their_derivative(seed):
    member, rows = _tank_network(seed)
    predictor, rng = at_start(member, rows).predictor, np.random.default_rng(seed)
    point, change = (
        predictor.start + rng.normal(0, 0.1, len(predictor.start)),
        rng.normal(0, 1e-7, len(predictor.start)),
    )
    (excess, jacobian), (moved, _) = predictor.restraints(point), predictor.restraints(point + change)
    assert len(excess) > 5
    np.testing.assert_allclose(moved - excess, jacobian @ change, rtol=0.02, atol=1e-8)


@pytest.mark.parametrize(("seed", "disturbance", "most"), [(5, "white", 0.03), (5, "periodic", 0.06)])
def test_a_plant_is_followed_under_inputs_of_other_kinds_and_cannot_run_away(seed, disturbance, most, monkeypatch):
    monkeypatch.setitem(options.EFFORT_SECONDS, "quick", 7.0)
    trial = whole_range(seed, disturbance=disturbance)
    model = identify(trial.data).model
    assert np.median(list(trial.errors(model).values())) < most
    far = dataset((np.repeat([50.0, 500, -400, 50], 2000), np.zeros(8000))).segments[0]
    held = model.simulate(far, 20)[:, 0]
    assert np.isfinite(held).all() and abs(held[-1]) < 0.2 * trial.logged[1].std()


def test_a_budget_that_runs_out_says_so():
    result = identify(dataset(square_root_tank(0, 800)), budget=1.0, report=lambda progress: time.sleep(0.3))
    assert result.cut_short and "budget" in result.reason


def test_a_wide_plant_gets_a_network_for_each_output_and_no_pair_is_surely_zero(monkeypatch):
    monkeypatch.setattr("plantfit.search.rivals.LEAST_PART_WORK", 1.6)
    inputs, outputs = _square_roots(0, 700)
    result = identify(dataset((inputs, outputs)))
    assert result.verdict.kind == "nonlinear" and fresh_error(result.model, *_square_roots(1)) < 0.1
    absent = [each for each in result.uncertainty.errors if each.output == 0]
    assert {each.input for each in absent} == {2, 3, 4} and all(each.weights.std() > 0 for each in absent)


def test_a_new_family_is_searched_without_code_for_that(monkeypatch):
    monkeypatch.setitem(FAMILIES, "tank", DrainingTank)
    result = identify(dataset(square_root_tank(0, 600)))
    assert model_title(result.model) == "Draining tank" and result.uncertainty and result.verdict.kind == "nonlinear"

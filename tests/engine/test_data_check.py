import numpy as np
import pandas as pd
import pytest

from plantfit.data.diagnostics.checks import check_data
from plantfit.data.examples.plants import EXAMPLES, random_steps
from plantfit.data.preparation.preparing import prepare
from plantfit.data.preparation.recipe import Recipe
from tests.support.logs import lag, make_log
from tests.support.plants import dataset

ROWS = 2000


def kinds(data):
    return sorted(finding.kind for finding in check_data(data))


def steps(rng, hold=(10, 60), rows=ROWS):
    return random_steps(rng, rows, 0, 1, hold)


def measured(rng, u, time_constant=12, noise=0.01, delay=0):
    return lag(u, time_constant, delay) + rng.normal(0, noise, len(u))


def closed_loop(rng, control, delay=0, moves=1):
    u, y, state, integral = np.zeros(ROWS), np.zeros(ROWS), 0.0, 0.0
    wanted, upset = moves * steps(rng, (150, 400)), lag(rng.normal(0, 0.2, ROWS), 30)
    for k in range(ROWS):
        y[k] = state + rng.normal(0, 0.005)
        error = wanted[k] - y[max(k - delay, 0)]
        integral += 0.1 * error
        u[k] = 2 * error + integral if control == "pi" else 1 if y[k] < 0.4 else 0 if y[k] > 0.6 else u[k - 1]
        state += 0.05 * (u[k] + upset[k] - state)
    return u, y


def with_faults(rng, rows, value):
    y = measured(rng, u := steps(rng))
    y[rows] = y[rows[0]] if value is None else value
    return u, y


CASES = {
    "constant": (lambda r: (np.ones(ROWS), r.normal(size=ROWS)), ["still"]),
    "flicker": (lambda r: (r.normal(50, 0.02, ROWS), r.normal(size=ROWS)), ["still"]),
    "one step": (lambda r: (u := 1.0 * (np.arange(ROWS) > 500), measured(r, u)), ["few moves"]),
    "binary": (lambda r: (u := np.rint(steps(r)), measured(r, u)), ["two levels"]),
    "binary, settling": (lambda r: (u := np.rint(steps(r, (60, 90))), measured(r, u, 5, 0)), ["two levels"]),
    "ratio": (lambda r: (np.c_[(u := steps(r)), 2 * u + 0.1 * steps(r), steps(r)], measured(r, u)), ["together"]),
    "pi": (lambda r: closed_loop(r, "pi"), ["feedback"]),
    "pi, a sample late": (lambda r: closed_loop(r, "pi", 1), ["feedback"]),
    "pi, regulating": (lambda r: closed_loop(r, "pi", moves=0), ["feedback"]),
    "good, feedthrough": (lambda r: (u := lag(r.normal(size=ROWS), 3), measured(r, u) + 0.5 * u), []),
    "thermostat": (lambda r: closed_loop(r, "relay"), ["feedback", "two levels"]),
    "clipped": (lambda r: (u := steps(r), np.minimum(measured(r, u), 0.65)), ["saturation"]),
    "fast": (lambda r: (u := steps(r, (800, 3000), 40_000), measured(r, u, 800)), ["fast"]),
    "slow": (lambda r: (u := steps(r), measured(r, u, 0.2)), ["slow"]),
    "spikes": (lambda r: with_faults(r, [100, 900], 3), ["spikes"]),
    "frozen": (lambda r: with_faults(r, np.arange(700, 760), None), ["frozen"]),
    "short": (lambda r: (steps(r, rows=20), r.normal(size=20)), ["short"]),
    "good steps": (lambda r: (u := steps(r), measured(r, u, delay=7)), []),
    "good and noisy": (lambda r: (u := steps(r), measured(r, u, noise=0.2)), []),
    "good and noiseless": (lambda r: (u := steps(r, (60, 200)), measured(r, u, 3, 0).round(4)), []),
    "good and quantised": (lambda r: (u := steps(r), np.rint(30 * measured(r, u))), []),
    "good white noise": (lambda r: (u := r.normal(size=ROWS), measured(r, u, 4) + 0.3 * u), []),
    "good and smooth": (lambda r: (u := lag(r.normal(size=ROWS), 10), measured(r, u)), []),
    "good, measured input": (lambda r: ((u := steps(r)) + r.normal(0, 0.01, ROWS), measured(r, u)), []),
    "good chirp": (lambda r: (u := np.sin(np.arange(ROWS) ** 2 / 2e4), measured(r, u)), []),
}


@pytest.mark.parametrize("case", CASES)
def test_each_fault_is_named_and_nothing_else(case):
    make, expected = CASES[case]
    for seed in range(3):
        assert kinds(dataset(make(np.random.default_rng(seed)))) == expected


@pytest.mark.parametrize("example", EXAMPLES.values(), ids=EXAMPLES)
def test_the_examples_pass(example):
    assert kinds(prepare([example.log()], example.recipe)) == []


@pytest.mark.parametrize(
    ("file", "inputs", "expected"),
    [
        ("silverbox/train", 1, []),
        ("wiener_hammerstein/train", 1, []),
        ("gas_furnace/all", 1, []),
        ("tclab/all", 2, []),
        ("daisy_cstr/all", 1, []),
        ("daisy_steam_generator/all", 4, []),
        ("ced/train_low", 1, []),
        ("daisy_hair_dryer/all", 1, ["two levels"]),
        ("cascaded_tanks/train", 1, ["saturation"]),
        ("emps/train", 1, ["feedback"]),
    ],
)
def test_public_logs_get_only_what_is_known_of_them(shared, file, inputs, expected):
    table = pd.read_csv(shared / "data" / f"{file}.csv")
    log = make_log(table.pop("time_s"), **table)
    assert kinds(prepare([log], Recipe(tuple(table)[:inputs], tuple(table)[inputs:]))) == expected


def test_good_data_in_many_pieces_has_no_spikes_at_the_cuts():
    rng = np.random.default_rng(0)
    y = measured(rng, u := steps(rng, rows=40_000))
    assert kinds(dataset(*((u[at : at + 50], y[at : at + 50]) for at in range(0, 40_000, 80)))) == []

"""The loop as it is, whether its plant has changed, and the three commands."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from plantfit.common.errors import UserError
from plantfit.control.assessment import assess_all
from plantfit.control.audit.unit import audit
from plantfit.control.change import check_plant
from plantfit.control.design import allowed_ms
from plantfit.control.example import KP, TI, example_loop_entry
from plantfit.control.options import TuneOptions
from plantfit.control.oscillation import find_oscillation
from plantfit.control.present import present_law
from plantfit.control.process import ControlledProcess
from plantfit.control.proposal import propose
from plantfit.control.record import loop_record, named_loops
from plantfit.control.stiction import Stiction
from plantfit.data.examples.plants import EXAMPLES
from plantfit.data.importing.reader import read_log
from plantfit.data.log import Log
from plantfit.data.preparation.entry import DataEntry
from plantfit.data.preparation.roles import guess_roles, guess_setpoints
from plantfit.project.merge import merge
from plantfit.project.storage import load_project
from plantfit.runs.making import train_run
from plantfit.runs.settings import FitSettings, structure_of
from plantfit.training.settings import TrainingOptions
from tests.support import control_loops
from tests.support.control_loops import entry_of, faulty_loop, loop_log, write_log
from tests.support.loop_cases import CASES, assessed
from tests.support.random_plants import Path
from tests.support.valve_loops import FRICTIONS, LOADS, SERVICES, valve_loop

PLANT = Path(-1.8, (1.0, 18.0), 0.0, 4.0, 80.0)
NAMES = ("--setpoint", "TIC1.SP", "--input", "TIC1.OP", "--output", "TIC1.PV")


def _record(log):
    return loop_record(entry_of(log), named_loops(log)[0])


def test_the_example_loop():
    (loop,), problems = assess_all(example_loop_entry())
    assert (loop.controller.kp, loop.controller.ti) == pytest.approx((KP, TI), rel=1e-3) and not problems
    assert loop.record.share("manual") == pytest.approx(200 / 2880) and loop.cause == "none"
    assert sum(each.setpoint_moves for each in loop.stretches) == 4
    assert sum(each.manual_steps for each in loop.stretches) == 1


def test_loops_are_told_apart_and_listed_worst_first():
    faults = ("none", "outside", "valve", "tuning")
    logs, bands = zip(
        *(faulty_loop(seed, fault, 1600) for seed, fault in zip((7, 18, 4, 5), faults, strict=True)), strict=True
    )
    channels = [
        replace(channel, name=channel.name.replace("TIC1", fault))
        for fault, log in zip(faults, logs, strict=True)
        for channel in log.channels
    ]
    found = audit(DataEntry("data", "data", (replace(logs[0], channels=tuple(channels)),)))
    loops = [each.loop for each in found.ranked]
    assert [each.record.tags.output for each in loops] == [f"{each.cause}.PV" for each in loops]
    assert (loops[0].cause, loops[-1].cause) == ("valve", "none")
    assert loops[0].stiction.band == pytest.approx(bands[2], rel=0.15) and "will not cure" in loops[0].advice


@pytest.mark.parametrize("seed", range(20))
def test_a_wave_in_noise_is_found_and_wandering_noise_is_none(seed):
    rng = np.random.default_rng(seed)
    noise, period = np.convolve(rng.normal(size=2000), 0.9 ** np.arange(60), "same"), rng.uniform(8, 200)
    assert find_oscillation(noise, 2.0) is None
    found = find_oscillation(noise + 6 * np.sin(2 * np.pi * np.arange(2000) / period), 2.0)
    assert found.period == pytest.approx(2 * period, rel=0.08) and found.amplitude == pytest.approx(6, rel=0.25)


def test_a_derivative_and_a_setpoint_weight_are_read_from_the_log():
    rng = np.random.default_rng(0)
    pv, sp, slope = np.cumsum(rng.normal(0, 0.1, 600)), np.repeat([0.0, 9, 1], 200), np.zeros(600)
    for row in range(1, 600):
        slope[row] = (slope[row - 1] + pv[row] - pv[row - 1]) / 2
    error = sp - pv
    pid, _ = present_law(
        _record(loop_log(-2 * (0.5 * sp - pv + (np.cumsum(error) - error / 2) / 80 - 8 * slope), pv, sp))
    )
    assert (pid.kp, pid.ti, pid.td, pid.filter, pid.weight) == pytest.approx((-2, 80, 8, 0.125, 0.5), rel=0.01)
    assert present_law(_record(loop_log(rng.normal(size=600), pv, sp))) is None


@pytest.mark.parametrize("manual_code", [0, 1])
def test_a_numbered_mode_and_a_limit_are_known_by_what_the_output_does(manual_code):
    rng, rows = np.random.default_rng(0), np.arange(1000)
    op = np.where(rows < 100, 0.0, np.where(rows >= 800, 50.0, rng.normal(size=1000)))
    record = _record(loop_log(op, rng.normal(size=1000), 0 * op, mode=(rows < 100) == manual_code))
    assert (record.share("manual"), record.share("limited")) == pytest.approx((0.1, 0.2))


def test_a_few_moves_are_found_in_a_long_log():
    log, moves = control_loops.month_log(0, rows=40_000)
    (loop,), _ = assess_all(entry_of(log))
    assert [sum(each.start < move < each.stop for each in loop.stretches) for move in moves] == [1] * 4
    assert sum(each.stop - each.start for each in loop.stretches) < 0.1 * 400_000


def test_from_a_log_to_settings_and_a_check_on_the_command_line(cli, tmp_path):
    def logged(name, plant, load=0.0):
        log = control_loops.moved_loop(plant, (-0.5, 20.0), np.random.default_rng(len(name)), 1000, load)
        return write_log(log, tmp_path / f"{name}.csv")

    def answer(*arguments):
        code, output, errors = cli(*arguments, "--json")
        assert code == 0, errors
        return json.loads(output)

    project = tmp_path / "p.h5"
    loop = answer("loop", logged("old", PLANT), *NAMES, "--project", project)
    assert (loop["controller"]["kp"], loop["controller"]["ti_s"]) == pytest.approx((-0.5, 20), rel=0.03)
    assert loop["oscillating"] is False and loop["sticky"] is False and loop["stretches"]
    before = load_project(project)
    tuned = answer("tune", project, "--controller", "pi", "--ms", 1.6, "--save")
    assert (
        -1.1 < tuned["kp"] < -0.7 and tuned["td_s"] == 0 and tuned["ms"] <= tuned["worst_ms"] < allowed_ms(1.6) + 0.005
    )
    assert tuned["settings"]["Action"] == "direct" and tuned["load_iae"] < tuned["present"]["load_iae"]
    assert "Phase margin" in cli("tune", project)[1]
    after = load_project(project)
    assert after.tunings[0].controller.kp == tuned["kp"] and not after.without(after.run().id).tunings
    merged = merge(before, before.without(before.run().id), after)
    assert merged.run().id == merged.tunings[0].run_id

    shifted = answer("check", project, logged("shifted", PLANT, load=3.0))
    assert not shifted["changed"] and shifted["informative"]
    assert shifted["load_shift"]["TIC1.PV"] == pytest.approx(5.4, abs=0.5)
    weaker = answer("check", project, logged("weaker", replace(PLANT, gain=-1.1)))
    assert weaker["changed"] and weaker["gain_ratio"]["TIC1.PV"]["TIC1.OP"] == pytest.approx(0.61, abs=0.05)
    assert "The saved settings" in weaker["findings"][-1]
    for arguments, problem in (
        (("tune", project, "--input", "x"), "no input named 'x'"),
        (("tune", project, "--ms", "nan"), "must be between"),
        (("loop", tmp_path / "old.csv", "--input", "TIC1.OP"), "both --input"),
    ):
        code, _, errors = cli(*arguments)
        assert code == 2 and problem in errors


def test_a_log_without_moves_gives_advice_and_no_settings(cli, tmp_path):
    rng, still = np.random.default_rng(0), np.zeros(800)
    errors = 0.02 * (np.cumsum(rng.normal(size=800)) + 2 * rng.normal(size=800))
    log = write_log(loop_log(*control_loops.under_pi(PLANT, -0.5, 20.0, still, errors), still), tmp_path / "log.csv")
    found = json.loads(cli("loop", log, *NAMES, "--json")[1])
    assert found["stretches"] == [] and found["sticky"] is None
    cli("fit", log, *NAMES, "--model", "process", "--project", tmp_path / "p.h5")
    code, output, errors = cli("tune", tmp_path / "p.h5", "--json")
    assert code == 2 and not output and "No settings" in errors and "setpoint" in errors


def test_a_sticking_valve_gives_no_settings():
    setpoint, errors = np.repeat([0.0, 4, -2, 3], 300), np.random.default_rng(0).normal(0, 0.05, 1200)
    entry = entry_of(loop_log(*control_loops.under_pi(PLANT, -0.8, 12.0, setpoint, errors, 1.0, 1.0), setpoint))
    with pytest.raises(UserError, match="No settings are given while the valve sticks"):
        propose(ControlledProcess(train_run(entry, FitSettings(structure_of("process"))), entry, (0, 0)), TuneOptions())


def test_a_nonlinear_plants_curvature_is_no_change():
    tank, narx = EXAMPLES["tank"], structure_of("narx", hidden=3, output_lags=1, input_lags=1, find_dead_time=False)
    run = train_run(
        DataEntry("data", "tank", (tank.log(),), tank.recipe),
        FitSettings(narx, training=TrainingOptions("lm", iterations=40)),
    )
    pump, level = (log := tank.log(1)).channels
    same = check_plant(run, [log])
    assert same.informative and not same.changed
    weaker = check_plant(run, [replace(log, channels=(pump, replace(level, values=0.7 * level.values)))])
    assert weaker.changed and weaker.pairs[0, 0].gain_ratio == pytest.approx(0.7, abs=0.1)


def test_regular_setpoint_steps_are_no_oscillation(shared):
    entry = DataEntry("data", "data", (read_log(shared / "cases" / "plants" / "tic_mild.csv", accept=True),))
    ((loop,), _) = assess_all(entry)
    assert loop.finding == "No oscillation"


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", CASES)
def test_a_loop_that_is_easily_misjudged(kind, seed):
    make, right = CASES[kind]
    assert right(loop := assessed(make(np.random.default_rng(seed)))), loop.finding


def test_every_model_of_friction_is_found_and_loads_are_not_blamed():
    def calls(kinds):
        cases = [valve_loop(at, kind, SERVICES[at % 4], "sampled") for at, kind in enumerate(kinds * 2)]
        return [assessed(each.log).sticky for each in cases if each.cycles or not each.band]

    sticking = calls(FRICTIONS)
    assert len(sticking) >= 7 and sticking.count(True) >= len(sticking) - 1
    assert not any(calls(LOADS))


def test_a_valve_that_never_slips_twice_alike_is_known_by_its_wave():
    rng, op, stem, stuck_at, rows = np.random.default_rng(0), 0.0, 1.0, 0.0, []
    band = 2.0
    for noise in rng.normal(0, 0.5, 1500):
        op -= 0.03 * (stem + noise)
        if abs(op - stuck_at) > band:
            stem, stuck_at, band = np.sign(op - stuck_at) * rng.uniform(0.5, 1.5), op, rng.uniform(1.5, 2.5)
        rows.append((op, stem + noise))
    loop = assessed(loop_log(*np.array(rows).T, np.zeros(1500)))
    assert loop.stiction.finding == "shape" and loop.stiction.band == pytest.approx(2, rel=0.2)
    assert "waveform is that of stiction" in loop.advice


def test_an_output_that_winds_on_without_flow_is_a_fault_and_one_that_follows_a_ramp_is_none():
    noise, op = np.random.default_rng(0).normal(0, 0.01, 600), np.linspace(-45, 30, 600)
    assert assessed(loop_log(op, noise - 50, np.full(600, -47.0))).stiction.finding == "shut"
    assert not assessed(loop_log(op, noise - 1, np.zeros(600))).sticky


@pytest.mark.parametrize("band", [2.0, 13.0, 19.0, 27.0])
def test_a_test_in_manual_stays_within_the_outputs_range(band):
    loop = assessed(loop_log(np.linspace(30, 45, 200), np.arange(200.0), np.zeros(200)))
    vars(loop)["stiction"] = Stiction(band, 0.0, "fit")
    if 5 * band > 100:
        assert loop.test_advice.startswith("No step between 0 and 100")
    else:
        step, low, high = map(float, re.findall(r"\d+\.?\d+|\d", loop.test_advice))
        assert step == 5 * band == pytest.approx(high - low, abs=0.1) and low >= 0 and high <= 100
    assert loop.test_advice_within(0, 4 * band).startswith("No step")


@pytest.mark.parametrize(
    "names",
    [
        "{}/PID1/SP.CV|{}/PID1/PV.CV|{}/PID1/OUT.CV|{}/MODE.ACTUAL",
        "{}/PID1/SP.CV|{}/AI1/OUT.CV|{}/PID1/OUT.CV|{}/PID1/MODE.ACTUAL",
        "{}.PIDA.SP|{}.DACA.PV|{}.PIDA.OP|{}.PIDA.MODE",
        "{}.SPT|{}.MEAS|{}.OUT|{}.MODE",
        "{}.SP|{}.PV|{}.CVEU|{}.Mode",
        "{}.Setpoint|{}.ScaledInput|{}.Output|{}.Mode",
        "{}.Setpoint|{}.Input|{}.Output|{}.Mode",
        "{}.SP_INT|{}.PV_IN|{}.LMN|{}.MAN_AUTO",
        "{}_SV (degC)|{}_PV (degC)|{}_MV (%)|{}_MODE",
        "SP ({})|PV ({})|OP ({})|MODE ({})",
        "SP[{}] (degC)|PV[{}] (degC)|OP[{}] (%)|MODE[{}]",
        "SP [%] ({})|PV [%] ({})|OP [%] ({})|MODE [-] ({})",
    ],
)
def test_each_vendors_tags_name_their_loops(names):
    rng, channels, expected = np.random.default_rng(0), [], []
    for tag, level in (("FIC101", 0.0), ("2", 20.0)):
        op, pv = rng.normal(size=(2, 100))
        signals = loop_log(op - 10, pv + level, np.full(100, level), mode=np.ones(100)).channels
        own = names.replace("{}", tag).split("|")
        channels += [replace(channel, name=name) for channel, name in zip(signals, own, strict=True)]
        expected.append((tag, *own))
    log = Log("unit", "", tuple(channels[at] for at in rng.permutation(8)), 1.0)
    assert {(own.name, own.setpoint, own.output, own.input, own.mode) for own in named_loops(log)} == set(expected)
    assert list(map(set, guess_roles(log))) == [{own[3] for own in expected}, {own[2] for own in expected}]
    assert guess_setpoints(log, [expected[1][3]], [expected[1][2]]) == (expected[1][1],)


def test_a_plants_input_is_no_measurement_and_half_a_loop_is_reported():
    log = control_loops.moved_loop(PLANT, (-0.5, 20.0), np.random.default_rng(0), 600)
    plain = [replace(own, name=name) for own, name in zip(log.channels, ("setpoint", "output", "input"), strict=True)]
    assert guess_roles(replace(log, channels=tuple(plain))) == (("input",), ("output",))
    half = (replace(own, name=own.name.replace("TIC1", "FIC2")) for own in log.channels[1:])
    loops, (problem,) = assess_all(DataEntry("data", "data", (replace(log, channels=(*log.channels, *half)),)))
    assert [each.name for each in loops] == ["TIC1"] and problem.startswith("FIC2 is left out: no setpoint")


def test_a_gain_that_is_gone_or_doubles_late_is_a_change(cli, tmp_path):
    def check(log, *more):
        code, output, errors = cli("check", project, write_log(log, tmp_path / "new.csv"), "--json", *more)
        assert code == 0, errors
        return json.loads(output), errors

    project, old = tmp_path / "p.h5", write_log(control_loops.stepped_log(0), tmp_path / "old.csv")
    cli("fit", old, "--input", "u1", "--input", "u2", "--output", "y", "--model", "process", "--project", project)
    gone, _ = check(control_loops.stepped_log(1, second=0.0))
    assert gone["changed"] and gone["gain_ratio"]["y"] == pytest.approx({"u1": 1, "u2": 0}, abs=0.05)
    late, _ = check(control_loops.stepped_log(1, first=2.0, since=0.75))
    assert late["changed"] and late["gain_ratio"]["y"] == pytest.approx({"u1": 2, "u2": 1}, abs=0.1)
    assert "during the log" in late["findings"][1]

    log = control_loops.stepped_log(2)
    other = write_log(replace(log, channels=log.channels[:1]), tmp_path / "other.csv")
    same, _ = check(replace(log, channels=log.channels[1:]), "--join", other)
    assert same["informative"] and not same["changed"]
    assert re.search(r"constant × \S+ ± \S+, dead time now \S+ ± \S+ s \(was \S+ ± \S+ s", same["findings"][1])

    dead, errors = check(control_loops.stepped_log(1, 0.0, 0.0), "--save")
    assert dead["changed"] and "Nothing was saved" in errors and len(load_project(project).runs) == 1

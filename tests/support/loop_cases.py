"""Kinds of loop that are easily misjudged: how to make one from a random generator, and what its right answer is."""

import math
from dataclasses import replace

import numpy as np

from plantfit.control.assessment import Assessment
from plantfit.control.record import LoopTags, named_loops
from plantfit.data.preparation.entry import DataEntry
from tests.support.control_loops import loop_log
from tests.support.valve_loops import Loop, by_exception, choudhury, load_of, swinging_door

FLOW = Loop(1.0, 5, 1, 2, kp=0.5, ti=6)
PRESSURE = Loop(1.0, 40, 2, 5, kp=1.5, ti=40)


def assessed(log):
    """Without a setpoint, the last two channels are the loop's."""
    op, pv = sorted(channel.name for channel in log.channels[-2:])
    return Assessment.of(DataEntry("data", log.name, (log,)), (*named_loops(log), LoopTags(op, pv))[0])


def _held(loop, load, rng):
    """The output, the measurement and a setpoint that never moves."""
    load, still = load + 0.2 * load_of("wander", 300, len(load), rng), np.zeros(len(load))
    return *loop.run(still, load, rng.normal(0, 0.05, len(load)))[:2], still


def _slow_temperature(rng, kp, ti, valve=float):
    setpoint = np.array([0.0, 5, -2, 2])[np.searchsorted([480, 1320, 2160], np.arange(2880), "right")]
    load, errors = 0.5 * load_of("wander", 2000, 2880, rng), rng.normal(0, 0.08, 2880)
    return *Loop(1.6, 84, 12, 18, kp=kp, ti=ti).run(setpoint, load, errors, valve)[:2], setpoint


def ringing(rng):
    return loop_log(*_slow_temperature(rng, 1.6, 30), 5.0)


def ringing_compressed(rng):
    op, pv, sp = _slow_temperature(rng, 1.6, 30)
    return loop_log(swinging_door(op, 0.2), swinging_door(pv, 0.3), sp, 5.0)


def slow_and_sticking(rng):
    return loop_log(*_slow_temperature(rng, 0.9, 78, choudhury(3.0, 1.0)), 5.0)


def _led_by_a_master(rng, valve):
    setpoint = 4 * load_of("sine", 150, 1500, rng)
    return *FLOW.run(setpoint, 0.1 * load_of("wander", 300, 1500, rng), rng.normal(0, 0.05, 1500), valve)[:2], setpoint


def sticking_slave(rng):
    return loop_log(*_led_by_a_master(rng, choudhury(1.5, 0.3)))


def curved_slave(rng):
    return loop_log(*_led_by_a_master(rng, lambda op: math.expm1(0.08 * op) / 0.08))


def slave_without_setpoint(rng):
    log = loop_log(*_led_by_a_master(rng, float))
    return replace(log, channels=log.channels[1:])


def swapped(rng):
    """The controller's inverse is a perfectly linear plant."""
    op, pv, _ = FLOW.run(still := np.zeros(1500), still + 2, rng.normal(0, 0.05, 1500), choudhury(3.0, 2.0))
    log = loop_log(pv, op, still)
    return replace(log, channels=log.channels[1:])


def friction_below_the_steps(rng):
    """A level whose output moves by far more than the band at each step, and by far less in between."""
    setpoint, level = np.repeat([0.0, 5], 400), Loop(1.0, 100, 2, 2, True, kp=3, ti=100)
    load, errors = load_of("wander", 300, 800, rng), rng.normal(0, 0.05, 800)
    return loop_log(*level.run(setpoint, 0.3 * load, errors, choudhury(0.4, 0.1))[:2], setpoint)


def load_steps(rng):
    return loop_log(*_held(PRESSURE, 20 * load_of("steps", 400, 3000, rng), rng))


def saturated(rng):
    return loop_log(*_held(replace(PRESSURE, lowest=-10), 20 - 20 * load_of("pulses", 900, 3000, rng), rng))


def square_load(rng):
    return loop_log(*_held(FLOW, 3 * load_of("square", 240, 3000, rng), rng))


def averaged(rng):
    signals = np.array(_held(FLOW, 3 * load_of("square", 144, 12_000, rng), rng))
    return loop_log(*signals.reshape(3, -1, 12).mean(axis=2), 60.0)


def compressed(rng):
    op, pv, sp = _held(FLOW, 3 * load_of("sine", 120, 3000, rng), rng)
    return loop_log(swinging_door(op, 0.1), swinging_door(pv, 0.5), sp, 5.0)


def coarse_output(rng):
    op, pv, sp = _held(FLOW, 3 * load_of("sine", 120, 3000, rng), rng)
    return loop_log(by_exception(op, 2.7), by_exception(pv, 0.1), sp, 5.0)


def slow_cycle(rng):
    op, pv, sp = _held(PRESSURE, 4 * load_of("sine", 2500 / rng.uniform(3, 3.9), 2500, rng), rng)
    return loop_log(np.round(op), pv, sp, 30.0)


def level_with_too_little_gain(rng):
    setpoint = np.array([0.0, 5, 0])[np.searchsorted([400, 1400], np.arange(2400), "right")]
    level = Loop(-1.0, 200, 2, 1, integrates=True, kp=-0.33, ti=6.5)
    op, pv, _ = level.run(setpoint, 0.3 * load_of("wander", 300, 2400, rng), rng.normal(0, 0.1, 2400))
    return loop_log(op, pv, setpoint, 10.0)


def thermostat(rng):
    """With a sensor that reads whole degrees."""
    setpoint, heats, temperature, rows = np.repeat([30.0, 25, 37], 300), [0.0] * 20, 23.0, []
    for target in setpoint:
        pv = round(temperature + rng.normal(0, 0.1))
        heats.append(100.0 * (pv < target))
        temperature += (20 + 0.3 * heats[-20] - temperature) / 400
        rows.append((heats[-1], pv))
    return loop_log(*np.array(rows).T - 50, setpoint - 50, 2.0)


def bump_test(rng):
    """In manual, with steps of one size at even times, and a setpoint that nobody follows."""
    op = 5.0 * np.tile([[0, 1, 0, -1], [0, 1, 0, 1]][rng.integers(2)], 3).repeat(100)
    return loop_log(op, replace(FLOW, lag=15, kp=0).run(0 * op, op, rng.normal(0, 0.1, len(op)))[1], 0 * op)


def servo(rng):
    """The speed of a motor with a flexible load and Coulomb friction, which holds it at rest."""
    setpoint = np.tile(rng.permutation([0.0, 10, -10, 0, 5, -5]), 5).repeat(200)
    friction, stiffness = rng.uniform(0.2, 0.5), rng.uniform(0.01, 0.03)
    motor, load, twist, summed, rows = 0.0, 0.0, 0.0, 0.0, []
    for target, error in zip(setpoint.tolist(), rng.normal(0, 0.05, len(setpoint)).tolist(), strict=True):
        summed += (target - motor - error) / 120
        rows.append((torque := 0.09 * (target - motor - error + summed), motor + error))
        for _ in range(10):
            shaft = stiffness * twist + 0.01 * (motor - load)
            free = motor + 0.06 * torque - 0.1 * shaft
            motor = math.copysign(max(abs(free) - 0.06 * friction, 0), free)
            load += 0.05 * shaft
            twist += 0.1 * (motor - load)
    return loop_log(*np.array(rows).T - 50, setpoint - 50, 0.00025)


def _sound(loop):
    return not loop.sticky and loop.record.share("manual") < 0.05


def _too_tight(loop):
    return loop.finding == "Tuned too tightly" and sum(each.setpoint_moves for each in loop.stretches) == 3


CASES = {
    make.__name__: (make, right)
    for make, right in (
        (ringing, _too_tight),
        (ringing_compressed, _too_tight),
        (slow_and_sticking, lambda loop: bool(loop.sticky) and 2 < loop.stiction.band < 4),
        *((make, _sound) for make in (load_steps, saturated, square_load, averaged, compressed, coarse_output, servo)),
        (sticking_slave, lambda loop: bool(loop.sticky) and 1 < loop.stiction.band < 3),
        (curved_slave, _sound),
        (slave_without_setpoint, lambda loop: loop.sticky is None and "Add the setpoint" in loop.advice),
        *((make, lambda loop: loop.sticky is not False) for make in (swapped, friction_below_the_steps)),
        (slow_cycle, lambda loop: _sound(loop) and bool(loop.oscillation) and 3 < 75_000 / loop.oscillation.period < 4),
        (level_with_too_little_gain, lambda loop: loop.finding == "Gain too low" and "Raise the gain" in loop.advice),
        (thermostat, lambda loop: _sound(loop) and loop.finding == "On/off control"),
        (bump_test, lambda loop: loop.record.share("manual") > 0.95),
    )
}

"""Automatic at Quick on the plant tests of ../shared/field, and on the made-up cases that no model holds.

python -m tests.benchmarks.field
"""

import time

import numpy as np

from plantfit.common.errors import UserError
from plantfit.control.options import TuneOptions
from plantfit.control.process import ControlledProcess
from plantfit.control.proposal import propose
from plantfit.data.importing.reader import read_log
from plantfit.data.preparation.entry import DataEntry
from plantfit.data.preparation.recipe import Recipe
from plantfit.runs.making import train_run
from plantfit.runs.settings import FitSettings
from plantfit.search.options import SearchOptions
from tests.benchmarks.accuracy import DATA

HEATERS, LOOP = Recipe(("Q1", "Q2"), ("T1", "T2")), Recipe(("OP",), ("PV",))
RECORDS = {
    "field/fractionator": Recipe(
        ("FI-2005", "FIC-2001", "FIC-2002", "FIC-2004", "TIC-2003"), ("FIC-2101", "FIC-2102", "AI-2020")
    ),
    "field/heaters/open_loop": HEATERS,
    "field/heaters/under_mpc": HEATERS,
    **{f"field/heaters/step_{at}": Recipe(("Q1",), ("T1",)).treating("Q1", before=0.0) for at in (1, 2, 3)},
    "field/two_mass": Recipe(("current",), ("motor_speed",)),
    "cases/open/servo_loop": Recipe(("speed.OP",), ("speed.PV",), setpoints=("speed.SP",)),
    "cases/open/split_range": Recipe(("demand",), ("temp",)),
    "cases/open/floor_thermostat": Recipe(("heat",), ("room",)),
    **{f"cases/open/{name}": LOOP for name in ("exchanger_train", "reactor_train", "tanks_setpoints", "kiln_bump")},
}


def main():
    for name, recipe in RECORDS.items():
        entry = DataEntry("data", name, (read_log(DATA.parent / f"{name}.csv", accept=True),), recipe)
        began, shown = time.process_time(), []

        def report(progress, shown=shown):
            shown.extend([time.process_time()] if progress.model else [])

        run = train_run(entry, FitSettings(search=SearchOptions("quick", workers=1)), report)
        ended, point = time.process_time(), run.operating_point()
        first = min(shown, default=ended) - began
        print(f"{name}: {run.name}; {run.verdict.word}; {ended - began:.1f} s, first model after {first:.1f} s")
        for pair, gain in point.gains.items():
            print(f"  {recipe.inputs[pair[1]]} to {recipe.outputs[pair[0]]}: {gain.text()}, {point.grade(*pair)}")
        for source in range(len(recipe.inputs)) if "fractionator" in name else ():
            top, bottom = (point.plausible.gains(output, source) for output in (0, 1))
            print("  top + bottom:", np.quantile(np.add.outer(top, bottom), [0.025, 0.5, 0.975]).round(2))
        if len(point.gains) == 1:
            try:
                pid = propose(ControlledProcess.of(run, entry, options := TuneOptions(ms=1.6)), options).pid
                print(f"  Kp {pid.kp:.3g}, Ti {pid.ti:.3g} s", flush=True)
            except UserError as refusal:
                print(f"  {refusal}")


if __name__ == "__main__":
    main()

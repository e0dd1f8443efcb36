"""Sparse equations on Silverbox and the cascaded tanks, and the tanks' network made smaller.

python -m tests.benchmarks.small_models [sparse] [smaller] [--seeds 0 1 2] [--peers PYTHON]
"""

import json
import subprocess
from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from plantfit.data.importing.reader import read_log
from plantfit.data.preparation.entry import DataEntry
from plantfit.data.preparation.preparing import replay
from plantfit.data.preparation.recipe import Recipe
from plantfit.families.sparse.family import SparseEquations
from plantfit.runs.making import train_run
from plantfit.runs.settings import FitSettings
from plantfit.runs.smaller import make_smaller
from plantfit.search.options import SearchOptions
from plantfit.training.settings import TrainingOptions
from tests.benchmarks.accuracy import DATA

WARMUP = 50
TESTS = {"silverbox": "test_arrow_full", "cascaded_tanks": "test"}


def entry_of(name):
    log = read_log(DATA / name / "train.csv", accept=True)
    return DataEntry("data", name, (log,), Recipe(*((each.name,) for each in log.channels)))


def error(run, name):
    (segment,) = replay(
        [read_log(DATA / name / f"{TESTS[name]}.csv", accept=True)], run.recipe, run.model.interface.dt
    ).segments
    return float(np.sqrt(np.square(run.model.simulate(segment, WARMUP) - segment.outputs)[WARMUP:].mean()))


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["sparse", "smaller"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--peers")
    options = parser.parse_args()
    for name in TESTS if "sparse" in options.parts else ():
        for seed in options.seeds:
            run = train_run(entry_of(name), FitSettings(SparseEquations(), training=TrainingOptions(seed=seed)))
            print(f"{name}, seed {seed}: {error(run, name):.3g} in {run.fit.seconds:.0f} s; {run.name}", flush=True)
        if options.peers:
            command = [
                options.peers,
                Path(__file__).with_name("peers.py"),
                "sysidentpy-sparse",
                DATA / name,
                TESTS[name],
            ]
            print("SysIdentPy:", json.loads(subprocess.check_output(command, text=True).splitlines()[-1]), flush=True)
    for seed in options.seeds if "smaller" in options.parts else ():
        entry, settings = (
            entry_of("cascaded_tanks"),
            FitSettings(search=SearchOptions(workers=1), training=TrainingOptions(seed=seed)),
        )
        runs = (large := train_run(entry, settings)), make_smaller(large, entry, large.model.size * 3 // 4)
        sizes = (f"{error(each, 'cascaded_tanks'):.3f} V with {each.model.size} weights" for each in runs)
        print(f"cascaded_tanks, seed {seed}:", " to ".join(sizes), flush=True)


if __name__ == "__main__":
    main()

"""How soon Automatic reaches the final test error of the best peer, in CPU seconds on one core.

    python -m tests.benchmarks.race PYTHON [NAME...]

PYTHON is the interpreter of a separate environment that has jax-sysid, sysidentpy and pandas.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.accuracy import DATA, MACHINES, OFFICIAL, identify

STATES = {"cascaded_tanks": 2, "silverbox": 2, "bouc_wen": 3, "wiener_hammerstein": 6}
BUDGETS = 5, 10, 20, 40, 80


def race(python, name):
    _, warmup, factor, _, (test, *_) = (OFFICIAL | MACHINES)[name]
    errors = []
    for peer, *given in (("jax-sysid", test, str(STATES[name])), ("sysidentpy-sparse", test)):
        command = [python, Path(__file__).with_name("peers.py"), peer, DATA / name, *given]
        found = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
        errors.append(found["rmse"])
        print(f"{name}: {peer} {factor * found['rmse']:.3g} in {found['seconds']:.0f} s", flush=True)
    for budget in BUDGETS:
        with tempfile.TemporaryDirectory() as folder:
            logs, tests = [DATA / name / "train.csv"], [DATA / name / f"{test}.csv"]
            _, seconds, (error,) = identify(Path(folder), logs, 1, tests, budget, warmup, 0, ())
        print(f"{name}: PlantFit {factor * error:.3g} in {seconds:.0f} s", flush=True)
        if error <= min(errors):
            break


if __name__ == "__main__":
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # JAX would spread over all cores
    for each in sys.argv[2:] or STATES:
        race(sys.argv[1], each)

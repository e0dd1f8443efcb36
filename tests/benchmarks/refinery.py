"""Automatic on the refinery's loops: no usable model may contradict its controller.

python -m tests.benchmarks.refinery
"""

from collections import Counter
from pathlib import Path

import numpy as np

from plantfit.common.errors import UserError
from plantfit.data.importing.reader import read_log
from plantfit.data.preparation.entry import DataEntry
from plantfit.data.preparation.recipe import Recipe
from plantfit.estimation.findings import Kind
from plantfit.runs.making import train_run
from plantfit.runs.settings import FitSettings
from plantfit.search.options import SearchOptions

LOOPS = Path(__file__).resolve().parents[3] / "shared" / "loops" / "refinery"


def main():
    counts = Counter()
    for path in sorted(LOOPS.glob("*.txt")):
        log = read_log(path, accept=True)
        moved, seen, setpoint = (
            next(each for each in log.channels if each.name.endswith(end)) for end in (".MV", ".PV", ".SV")
        )
        error = setpoint.values - seen.values
        law = np.linalg.lstsq(np.column_stack([np.diff(error), error[1:]]), np.diff(moved.values), rcond=None)[0]
        entry = DataEntry("data", path.stem, (log,), Recipe((moved.name,), (seen.name,), setpoints=(setpoint.name,)))
        try:
            run = train_run(entry, FitSettings(search=SearchOptions("quick", workers=1)))
        except UserError as refusal:
            print(f"{path.stem}: refused: {refusal}")
            continue
        gain = "no usable model" if run.verdict.kind == "none" else f"gain {run.operating_point().gains[0, 0].text()}"
        against = any(each.kind == Kind.AGAINST_CONTROLLER for each in run.verdict.findings)
        counts.update([run.verdict.word, *(["against the controller"] * against)])
        print(
            f"{path.stem}: controller {np.sign(law @ [1, 10]):+.0f}, {gain}, trusted {run.verdict.trusted}; {run.name}",
            flush=True,
        )
    print(dict(counts))


if __name__ == "__main__":
    main()

"""Speed ratios, each measured against its yardstick in the same run. Use an idle machine.

python -m tests.benchmarks.speed [NAME...] [--peers PYTHON]

PYTHON is the interpreter of a separate environment that has sysidentpy and pandas.
"""

import argparse
import json
import multiprocessing
import resource
import subprocess
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from plantfit.common.threads import one_thread
from plantfit.models.dynamics import Narx
from plantfit.models.model import Interface
from plantfit.models.network import Network
from plantfit.optimizers.differential_evolution import EvolutionOptions, differential_evolution
from plantfit.optimizers.levenberg_marquardt import LmOptions, levenberg_marquardt
from plantfit.optimizers.problem import Start
from plantfit.runs.fit import fit
from plantfit.runs.settings import FitSettings, structure_of
from plantfit.training.objectives import Regression, objective
from plantfit.training.settings import TrainingOptions
from tests.benchmarks.accuracy import DATA
from tests.support.plants import dataset, square_root_tank

SILVERBOX_NARX = structure_of("narx", output_lags=5, input_lags=5, hidden=10, find_dead_time=False, direct_input=True)


def best_time(action, repeat=7):
    return min(timeit.repeat(action, number=1, repeat=repeat))


def silverbox(name):
    table = pd.read_csv(DATA / "silverbox" / f"{name}.csv").to_numpy()
    return dataset((table[:, 1], table[:, 2]))


def peer(python, name):
    script = Path(__file__).with_name("peers.py")
    return json.loads(subprocess.check_output([python, script, name, DATA / "silverbox"], text=True).splitlines()[-1])


def scipy_generation(problem, population, vectorized):
    """SciPy's time for one generation on the same network, written in plain numpy."""
    from scipy.optimize import differential_evolution as scipy_de

    def cost(weights):
        each = np.atleast_2d(weights.T)
        first, readout = each[:, :33].reshape(-1, 11, 3), each[:, 33:]
        hidden = np.tanh(problem.x @ first[:, :, :2].mT + first[:, None, :, 2])
        errors = np.square(hidden @ readout[:, :11, None] + readout[:, None, 11:] - problem.targets).mean(axis=(1, 2))
        return errors if vectorized else errors[0]

    stamps = []
    settings = {"strategy": "rand1bin", "mutation": 0.6, "recombination": 0.5, "tol": 0, "polish": False, "rng": 0}
    scipy_de(
        cost,
        [(-5, 5)] * population.shape[1],
        init=population,
        maxiter=6 if len(problem.x) > 1000 else 40,
        vectorized=vectorized,
        updating="deferred",
        callback=lambda intermediate_result: stamps.append(time.perf_counter()),
        **settings,
    )
    return np.diff(stamps).min()


def evolution(options):
    for rows in (500, 10_000, 100_000):
        data, rng = dataset(square_root_tank(0, rows + 1)), np.random.default_rng(0)
        dynamics = Narx(Network(2, 1, 11, linear_term=False), 1, 1, ((0, 1),), ((0, 1),))
        problem, zeros = Regression(dynamics, [Interface.of(data).scale(data.segments[0])]), np.zeros(dynamics.size)
        steps = differential_evolution(problem, Start(zeros, zeros, zeros + 1), EvolutionOptions(), rng)
        ours = best_time(lambda steps=steps: next(steps), 40 if rows < 1000 else 7)
        theirs = min(scipy_generation(problem, rng.uniform(-1, 1, (50, len(zeros))), each) for each in (False, True))
        block = rng.normal(size=(550, 256)).astype(np.float32)
        out = np.empty_like(block)
        floor = best_time(lambda block=block, out=out: np.tanh(block, out=out), 200) * rows / 256
        print(f"DE generation, {rows:,} rows: {1e3 * ours:.3g} ms, SciPy {1e3 * theirs:.3g} ms ({theirs / ours:.2f} x);"
              f" {ours / floor:.1f} x the tanh calls")  # fmt: skip


def step_seconds(data, count):
    """The mean time of an LM step on the free run, rejected trials included, and the number of weights."""
    interface = Interface.of(data)
    segments = [interface.scale(segment) for segment in data.segments]
    dynamics, start = SILVERBOX_NARX.start(interface, segments, np.random.default_rng(0), stable=True)
    steps = levenberg_marquardt(objective(dynamics, segments, None), start, LmOptions(tolerance=0))
    list(islice(steps, 3))
    began = time.perf_counter()
    taken = len(list(islice(steps, count)))
    return (time.perf_counter() - began) / taken, dynamics.size


def lm_step(options):
    data = silverbox("train")
    ours, weights = step_seconds(data, 20)
    jacobian = np.random.default_rng(0).normal(size=(data.samples, weights))
    product = best_time(lambda: jacobian.T @ jacobian)
    print(f"LM step, {data.samples:,} rows, {weights} weights: {1e3 * ours:.0f} ms, {ours / product:.2f} x its JᵀJ")


def _long_fit(rows):
    data = dataset(square_root_tank(0, rows))
    settings = FitSettings(SILVERBOX_NARX, training=TrainingOptions("lm", iterations=5))
    history = fit(data, data.with_segments([]), settings).history
    return np.median(np.diff(history.seconds[history.stage == 1])), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def scaling(options):
    results = []
    for rows in (100_000, 1_000_000):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            results.append(fresh.submit(_long_fit, rows).result())
    (small, _), (large, memory) = results
    print(f"Free-run step: {small:.2f} s on 100,000 rows, {large:.2f} s on 1,000,000 ({large / small:.1f} x), "
          f"{memory / 2**20:.2f} GiB at most")  # fmt: skip


def free_run(options):
    data, test = silverbox("train"), silverbox("test_multisine").segments[0]
    short = data.with_segments([data.segments[0].rows(0, 8000)])
    model = fit(
        short, data.with_segments([]), FitSettings(SILVERBOX_NARX, training=TrainingOptions("lm", iterations=20))
    ).model
    ours = best_time(lambda: model.simulate(test, 50))
    print(f"Free run of {len(test):,} rows: {1e3 * ours:.1f} ms")
    if options.peers:
        theirs = peer(options.peers, "sysidentpy")
        print(f"SysIdentPy: {theirs}, {theirs['seconds'] / ours:.1f} x")


MEASURES = {each.__name__: each for each in (evolution, lm_step, scaling, free_run)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MEASURES))
    parser.add_argument("--peers", metavar="PYTHON")
    options = parser.parse_args()
    with one_thread():
        for name in options.names:
            MEASURES[name](options)


if __name__ == "__main__":
    main()

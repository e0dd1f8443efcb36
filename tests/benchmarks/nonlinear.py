"""Automatic on simulated nonlinear plants, judged on fresh inputs of other kinds, beside least-squares ARX.

    python -m tests.benchmarks.nonlinear range --first 50000 --count 40 --held-out [--disturbed]
    python -m tests.benchmarks.nonlinear tanks --first 50000 --count 10
    python -m tests.benchmarks.nonlinear wide --first 50000 --count 1 --effort standard

Seeds below 10,000, and the plants that are not held out, are for development.
"""

import time
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from plantfit.analysis.equilibrium import steady_state
from plantfit.data.preparation.entry import DataEntry
from plantfit.data.preparation.split import default_split, select
from plantfit.families.linear import LinearArx
from plantfit.families.registry import model_title
from plantfit.runs.fit import fit
from plantfit.runs.making import train_run
from plantfit.runs.settings import FitSettings
from plantfit.search.options import SearchOptions
from plantfit.training.settings import TrainingOptions
from tests.support.nonlinear_plants import overflowing_tanks, square_roots, whole_range
from tests.support.physical_plants import DEVELOPMENT, HELD_OUT

DISTURBANCES = "drift", "load steps", "periodic"


def fitted(trial, settings):
    data = trial.data
    return fit(*(select(data, default_split(data), role) for role in ("training", "validation")), settings).model


def best_arx(trial):
    """Of the order that follows the log best in free run."""
    (log,), plain = trial.data.segments, TrainingOptions("lm", "one-step", iterations=1)
    models = [
        fitted(trial, FitSettings(LinearArx(output_lags=n, input_lags=n), training=plain)) for n in (1, 2, 4, 8, 16)
    ]
    return min(
        models, key=lambda each: np.nan_to_num(np.square(each.simulate(log, 50) - log.outputs).mean(), nan=np.inf)
    )


def local_gains(run, trial):
    """The share of the plant's local gains that the intervals hold, their width, and whether the model's gain has the
    plant's sign all over the logged range."""
    if not trial.gains:
        return np.nan, np.nan, np.nan
    at = [run.operating_point(steady_state(run.model, {0: each})).gains[0, 0] for each in trial.gains]
    pairs, truth = list(zip(at, trial.gains.values(), strict=True)), next(iter(trial.gains.values()))
    levels = np.linspace(trial.logged[0].min(), trial.logged[0].max(), 21)
    signed = all(steady_state(run.model, {0: each}).gain[0, 0] * truth > 0 for each in levels)
    covered = np.mean([found.low <= gain <= found.high for found, gain in pairs])
    return covered, np.median([(found.high - found.low) / abs(gain) for found, gain in pairs]), signed


def measure(seed, options):
    disturbance = DISTURBANCES[seed % 3] if options.disturbed else "white"
    ranging = partial(whole_range, plants=HELD_OUT if options.held_out else DEVELOPMENT, disturbance=disturbance)
    trial = {"range": ranging, "tanks": overflowing_tanks, "wide": square_roots}[options.part](seed)
    began = time.process_time()
    entry = DataEntry("data", trial.kind, ())
    entry.__dict__["dataset"] = trial.data
    run = train_run(entry, FitSettings(search=SearchOptions(options.effort, workers=1)))
    seconds, errors = time.process_time() - began, trial.errors(model := run.model)
    local = local_gains(run, trial)
    plain = errors if options.part == "wide" else trial.errors(best_arx(trial))
    figures = ", ".join(f"{name} {each:.1%}" for name, each in errors.items())
    print(f"{seed} {trial.kind}: {figures}; {model_title(model)}; {seconds:.1f} s", flush=True)
    return list(errors.values()), list(plain.values()), seconds, local


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("range", "tanks", "wide"))
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=18)
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--disturbed", action="store_true")
    parser.add_argument("--effort", default="quick")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.workers) as pool:
        rows = pool.map(partial(measure, options=options), range(options.first, options.first + options.count))
        errors, plain, seconds, local = map(np.array, zip(*rows, strict=True))
    for name, each in (("Automatic", errors), ("ARX", plain)):
        print(f"{name}: median {np.median(each):.1%}, worst {each.max():.1%}; {np.sum(each > 0.08)} over 8 %")
    print(f"{np.sum(errors.mean(1) > 1.1 * plain.mean(1))} logs are over 10 % worse than ARX.")
    covered, width, signed = local.T
    print(f"Local gains: {covered.mean():.0%} covered, median width {np.median(width):.1%}")
    print(f"{signed.sum():.0f} models keep the sign of their gain all over the logged range.")
    print(f"CPU time: median {np.median(seconds):.1f} s, longest {seconds.max():.1f} s")


if __name__ == "__main__":
    main()

"""The peers' side of speed.py and race.py. It runs in their own environment, and prints one JSON object."""

import json
import sys
import time
import timeit
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

WARMUP = 50


def load(folder, name):
    table = pd.read_csv(folder / f"{name}.csv").to_numpy()
    return table[:, 1:2], table[:, 2:3]


def jax_sysid(folder, test, states):
    """As its paper does: a linear model of the plant's known order first, then 16 tanh units beside it, by 1,000 steps
    of Adam and up to 2,000 of L-BFGS. It gets 20,000 rows, or on a short log the best of five starts."""
    import jax.numpy as jnp
    from jax_sysid.models import LinearModel, Model
    from scipy.optimize import least_squares

    (u, y), (test_u, test_y), states = load(folder, "train"), load(folder, test), int(states)
    rows = slice(max(len(u) // 2 - 10_000, 0), len(u) // 2 + 10_000)
    fitted = ((y - y.mean()) / y.std())[rows], ((u - u.mean()) / u.std())[rows]

    def both(x, u, weights):
        linear, hidden, readout = weights
        seen = jnp.concatenate([x, u, jnp.ones(1)])
        return linear @ seen + readout @ jnp.tanh(hidden @ seen)

    def trained(model, adam, lbfgs):
        model.loss(rho_x0=1e-8, rho_th=1e-8)
        model.optimization(adam_epochs=adam, lbfgs_epochs=lbfgs, iprint=-1)
        model.fit(*fitted)
        return model

    def network(rng):
        model = Model(states, 1, 1, state_fcn=lambda *a: both(*a)[:states], output_fcn=lambda *a: both(*a)[states:])
        model.init(params=[linear, rng.normal(0, 0.3, (16, states + 2)), rng.normal(0, 0.001, (states + 1, 16))])
        return trained(model, 1000, 2000)

    began = time.process_time()
    a, b, c, d = trained(LinearModel(states, 1, 1, feedthrough=True), 0, 1000).ssdata()
    linear = np.pad(np.block([[a, b], [c, d]]), ((0, 0), (0, 1)))
    models = [network(np.random.default_rng(seed)) for seed in range(5 if len(u) < 5000 else 1)]
    model, seconds = min(models, key=lambda each: each.Jopt), time.process_time() - began

    def errors(start, rows):
        run = np.asarray(model.predict(start, (test_u[:rows] - u.mean()) / u.std())[0]).ravel()
        return run * y.std() + y.mean() - test_y[:rows, 0]

    start = least_squares(lambda start: errors(start, WARMUP) / y.std(), np.zeros(states)).x
    return {"rmse": float(np.sqrt(np.mean(errors(start, None)[WARMUP:] ** 2))), "seconds": seconds}


def sysidentpy(folder):
    """Its quickest kind of model, a cubic polynomial NARX of 10 terms."""
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS
    from sysidentpy.parameter_estimation import LeastSquares

    (u, y), (test_u, test_y) = load(folder, "train"), load(folder, "test_multisine")
    model = FROLS(
        ylag=2, xlag=2, order_selection=False, n_terms=10, estimator=LeastSquares(), basis_function=Polynomial(3)
    )
    model.fit(X=u[:8000], y=y[:8000])
    return {"seconds": min(timeit.repeat(lambda: model.predict(X=test_u, y=test_y[:2]), number=1, repeat=5))}


def sysidentpy_sparse(folder, test):
    """Polynomials of at most 15 terms, by FROLS. The test rows pick the lags, degree and terms, in its favour."""
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS
    from sysidentpy.parameter_estimation import LeastSquares

    (u, y), (test_u, test_y), errors = load(folder, "train"), load(folder, test), {}
    began = time.process_time()
    for lags, degree, terms in product((2, 3), (2, 3), (10, 15)):
        settings = {"order_selection": False, "estimator": LeastSquares(), "basis_function": Polynomial(degree)}
        model = FROLS(ylag=lags, xlag=lags, n_terms=terms, **settings)
        model.fit(X=u[:20_000], y=y[:20_000])
        first = WARMUP - model.max_lag
        with np.errstate(all="ignore"):
            run = model.predict(X=test_u[first:], y=test_y[first:WARMUP])
            errors[lags, degree, terms] = np.nan_to_num(np.sqrt(np.mean((run - test_y[first:]) ** 2)), nan=np.inf)
    best = min(errors, key=errors.get)
    return {"rmse": float(errors[best]), "lags, degree, terms": best, "seconds": time.process_time() - began}


if __name__ == "__main__":
    peer = {"jax-sysid": jax_sysid, "sysidentpy": sysidentpy, "sysidentpy-sparse": sysidentpy_sparse}[sys.argv[1]]
    print("\n" + json.dumps(peer(Path(sys.argv[2]), *sys.argv[3:])))

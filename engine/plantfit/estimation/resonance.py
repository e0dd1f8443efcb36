"""A resonance that a model has missed. No smooth error could stand for it, and a loop that meets it is unstable."""

import numpy as np
import scipy

from plantfit.common.arrays import Array
from plantfit.estimation.estimator import HOPELESS
from plantfit.estimation.residuals import Residuals, basis_of
from plantfit.models.transfer import Transfer

FEWEST_PERIODS = 8  # in the log
TRIED_FREQUENCIES, TRIED_DAMPING = 200, 0.03
DAMPINGS = 0.002, 0.2  # a flatter peak is smooth enough for the bands


def _terms(frequency: float, damping: float) -> list[Transfer]:
    denominator = (1.0, 2 * damping / frequency, frequency**-2)
    return [Transfer(1.0, denominator), Transfer(1.0, denominator, 1 / frequency)]


def missed_resonance(residuals: Residuals, bands: Array) -> tuple[list[Transfer], Array]:
    """Two terms, and what each changes in the strongest response; none unless they explain far more than the bands."""
    response, count = residuals.responses[residuals.strongest], len(residuals.fit.seen)
    smooth = basis_of(fresh := residuals.fresh(bands), np.linalg.norm(fresh, axis=0))
    left = residuals.innovations - smooth @ (smooth.T @ residuals.innovations)
    at_once = residuals.lagged(response, Transfer(1.0))

    def changes(point: Array) -> Array:
        return np.column_stack([residuals.lagged(response, each) - at_once for each in _terms(*np.exp(point))])

    def unexplained(point: Array) -> float:
        columns = residuals.fresh(changes(point))
        columns -= smooth @ (smooth.T @ columns)
        return -float(np.square(left @ basis_of(columns, np.linalg.norm(columns, axis=0))).sum())

    lowest, nothing = 2 * np.pi * FEWEST_PERIODS / count, (list[Transfer](), np.empty((count, 0)))
    if lowest > 1 or count < len(response) / 2:  # too short, or measured too seldom to show one
        return nothing
    lines, tried = 2 * np.pi * np.fft.rfftfreq(count), np.geomspace(lowest, 0.8 * np.pi, TRIED_FREQUENCIES)[:, None]
    spectrum = np.fft.rfft(np.diff(residuals.whitened(at_once[:, None])[:count, 0], prepend=0) * np.hanning(count))
    peaks = spectrum / (tried**2 - lines**2 + 2j * TRIED_DAMPING * tried * lines)
    likeness = np.abs(peaks @ np.fft.rfft(left[:count] * np.hanning(count)).conj()) / np.linalg.norm(peaks, axis=1)
    start, bounds = np.log([tried[likeness.argmax(), 0], TRIED_DAMPING]), np.log([(lowest, np.pi), DAMPINGS])
    options = {"initial_simplex": start + np.array([[0, 0], [0.02, 0], [0, -0.7]]), "xatol": 0.005, "fatol": 1.0}
    if unexplained(start) > -HOPELESS:
        return nothing
    best = scipy.optimize.minimize(
        unexplained, start, method="Nelder-Mead", bounds=bounds, options=options | {"maxfev": 50}
    )
    # At the edge of a test's band, a peak only stands for a smooth error inside it.
    peaked = best.x[1] < bounds[1, 1] - 0.1 and np.exp(best.x[0]) < 0.9 * residuals.band_edge(residuals.strongest)
    return (_terms(*np.exp(best.x)), changes(best.x)) if peaked else nothing

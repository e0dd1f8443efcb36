"""Preparation, the data check, and frames of pan and zoom: python -m tests.benchmarks.trends [ROWS [COLUMNS]]"""

import os
import sys
import time
from dataclasses import replace

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import numpy as np
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication

from plantfit.data.diagnostics.checks import check_data
from plantfit.data.examples.plants import random_steps
from plantfit.data.preparation.entry import DataEntry
from plantfit.data.preparation.preparing import prepare
from plantfit.data.preparation.recipe import Recipe
from plantfit_gui.shell.main_window import MainWindow
from plantfit_gui.theme import apply_theme
from tests.support.logs import lag, make_log


def timed(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def longest_freeze(document):
    """Run the event loop until the workers are idle; the longest wall-clock time between its turns."""
    loop, timer, turns = QEventLoop(), QTimer(interval=10), [time.perf_counter()]
    timer.timeout.connect(lambda: (turns.append(time.perf_counter()), document.busy or loop.quit()))
    timer.start()
    loop.exec()
    return np.diff(turns).max()


def main(rows=1_000_000, columns=20):
    rng, signals = np.random.default_rng(0), {}
    for at in range(columns // 2):
        signals[f"u{at}"] = random_steps(rng, rows, 0, 1, (100, 600))
        signals[f"y{at}"] = lag(signals[f"u{at}"], 80) + rng.normal(0, 0.02, rows)
    log, recipe = make_log(np.arange(rows, dtype=float), **signals), Recipe(("u0", "u1"), ("y0", "y1"))
    print(f"{rows:,} rows by {columns} columns, four of them chosen; CPU time")
    print(f"prepare      {timed(lambda: prepare([log], recipe)):.2f} s")
    print(f"decimate     {timed(lambda: prepare([log], replace(recipe, sample_time=10))):.2f} s")
    data = prepare([log], recipe)
    print(f"data check   {timed(lambda: check_data(data)):.2f} s")

    app = QApplication([])
    apply_theme(app, dark=False)
    window = MainWindow()
    window.resize(1366, 768)
    window.show()
    print(f"show page    {timed(lambda: window.document.add_data(DataEntry('a', 'Long', (log,), recipe))):.2f} s")
    print(f"longest wait {longest_freeze(window.document):.2f} s of wall-clock time, while the workers ran")
    trends = window.pages["Data"].trends

    def interface(start, width):
        trends.plots[0].setXRange(start, start + width, padding=0)
        trends.viewport().grab()

    zooms = [(rows / 2 - width / 2, width) for width in np.geomspace(rows, 100, 40)]
    pans = [(start, rows / 8) for start in np.linspace(0, rows * 7 / 8, 40)]
    for name, views in (("zoom", zooms), ("pan", pans)):
        seconds = [timed(lambda view=view: interface(*view)) for view in views]
        print(f"{name:12} median {1000 * np.median(seconds):.0f} ms a frame, worst {1000 * max(seconds):.0f} ms")
    window.document.finish_work()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

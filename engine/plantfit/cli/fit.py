"""plantfit fit"""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import Any

from plantfit.api.fitting import Fitting, fit_keywords
from plantfit.cli.common import add_json_argument, add_scheduler_argument, flag_of, note, print_result
from plantfit.cli.keeping import stopping_on_signals
from plantfit.cli.preparing import add_data_arguments
from plantfit.runs.settings import GROUPS, FitSettings, model_choice, structures
from plantfit.studies.presets import PRESETS
from plantfit.training.history import Progress


def add_arguments(parser: ArgumentParser) -> None:
    add_data_arguments(parser)
    parser.add_argument("--project", type=Path, required=True, metavar="FILE.h5", help="created if need be")
    parser.add_argument(
        "--known-gain",
        action="append",
        nargs=3,
        default=[],
        metavar=("OUTPUT", "INPUT", "positive|negative|zero"),
        help='or the gain itself, or the sum of the gains to "A + B"; the model keeps to it',
    )
    parser.add_argument("--preset", choices=PRESETS, help="start from a paper's own settings")
    add_scheduler_argument(parser)
    add_json_argument(parser)
    sections = {group: parser.add_argument_group(title) for group, title in GROUPS.items()}
    sections["model"].add_argument("--model", choices=structures(), help=f"{model_choice().help} (default: auto)")
    sections["model"].add_argument("--equations", type=Path, metavar="FILE", help="fit the equations in this text file")
    for group, name, spec, default in FitSettings().offered():
        details: dict[str, Any] = {"type": type(default), "choices": spec.choices}
        if isinstance(default, bool):
            details = {"action": BooleanOptionalAction}
        elif spec.names_outputs:
            details = {"action": "append", "metavar": "NAME"}
        elif not spec.choices:
            details["metavar"] = "SECONDS" if spec.unit == "s" else "N"
        text = f"{spec.help} (default: {default or spec.zero_means or default})".replace("%", "%%")
        sections[group].add_argument(flag_of(name), help=text, **details)


def run(options: Namespace) -> None:
    fitting = Fitting.of(options.logs, {name: getattr(options, name) for name in fit_keywords()})
    last_message = ""

    def report(progress: Progress) -> None:
        nonlocal last_message
        if progress.message != last_message:
            last_message = progress.message
            note(f"{progress.seconds:6.1f} s  {progress.message}")

    with stopping_on_signals():
        model = fitting.run(report)
    print_result(model, options)

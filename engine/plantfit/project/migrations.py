"""From each version of the project file to the next. These work on the plain index, and name nothing of today's
classes, so that they stay right when those change."""

from plantfit.families.stored import MODEL_MIGRATIONS
from plantfit.project.data_form import Plain, data_to_version_2, data_to_version_3
from plantfit.project.tuning_form import tunings_to_version_3

_LAGS = ("find_dead_time", "dead_time", "direct_input", "signal_lags")
_AUTOREGRESSIVE = (*_LAGS, "output_lags", "input_lags")
_OPTIONS_IN_VERSION_1 = {
    "auto": (),
    "linear": _AUTOREGRESSIVE,
    "narx": (*_AUTOREGRESSIVE, "hidden", "activation", "linear_term", "sigmoid_output"),
    "anfis": (*_AUTOREGRESSIVE, "partition", "memberships", "rules"),
    "state-space": (*_LAGS, "states", "hidden", "integrating"),
}


def _settings_to_2(settings: Plain) -> None:
    """One set of options for all families becomes the chosen family's own."""
    kind = settings["model"]["family"]
    settings["model"] = {"kind": kind, **{name: settings["model"][name] for name in _OPTIONS_IN_VERSION_1[kind]}}
    settings["model"]["disturbance"], settings["knowledge"] = "auto" if kind == "auto" else "white", []
    settings["search"]["max_weights"] = 0
    settings["training"] |= {"lowest_frequency": 0.0, "highest_frequency": 0.0}
    if kind == "state-space":
        settings["model"] |= {"integrating_outputs": [], "input_affine": False}


def _fit_to_2(fit: Plain) -> Plain | None:
    """Returns the verdict, which moves to the run."""
    MODEL_MIGRATIONS[0](fit["model"])
    fit["history"]["one_step"] = [name.endswith("one-step") for name in fit["history"]["stages"]]
    fit.setdefault("imported", False)
    fit |= {"disturbances": [], "uncertainty": None, "loops": [], "caveats": [], "objection": ""}
    if search := fit["search"]:
        search["diagnosis"] = search.pop("findings") | {"inputs_matter": True}
        for entry in search["leaderboard"]:
            MODEL_MIGRATIONS[0](entry["model"])
            entry["lm"] = {"regularisation": "bayesian", "decay": 1e-4, "tolerance": 1e-5}
    verdict = fit.pop("verdict")
    return verdict and verdict | {"warnings": []}


def _to_version_2(project: Plain) -> None:
    data_to_version_2(project)
    project |= {"tunings": [], "scenarios": []}
    _settings_to_2(project["workspace"]["settings"])
    for run in project["runs"]:
        _settings_to_2(run["settings"])
        for score in run["scores"]:
            score["simulated"] = score["rows"]
        run |= {"verdict": _fit_to_2(run["fit"]), "baseline": None}
    for comparison in project["comparisons"]:
        for method in comparison["plan"]["methods"]:
            _settings_to_2(method["settings"])
        for trial in comparison["trials"]:
            if trial["fit"]:
                _fit_to_2(trial["fit"])


def _fit_to_3(fit: Plain) -> None:
    """Sentences become findings that hold them."""
    said = [("objection", fit.pop("objection")), *(("warning", text) for text in fit.pop("caveats"))]
    blank: Plain = {"kind": "text", "output": None, "inputs": [], "figures": []}
    fit["findings"] = [blank | {"severity": severity, "names": [text]} for severity, text in said if text]
    for disturbance in fit["disturbances"]:
        disturbance |= {"log_growth": None, "drifting": False}
    for loop in fit["loops"]:
        loop["on_off"] = False
    if fit["uncertainty"]:
        fit["uncertainty"]["errors"] = []


def _to_version_3(project: Plain) -> None:
    data_to_version_3(project)
    tunings_to_version_3(project)
    for run in project["runs"]:
        _fit_to_3(run["fit"])
        if run["verdict"]:
            run["verdict"]["findings"] = []
    for trial in (trial for comparison in project["comparisons"] for trial in comparison["trials"]):
        if trial["fit"]:
            _fit_to_3(trial["fit"])


def _all_settings(project: Plain) -> list[Plain]:
    methods = (method for comparison in project["comparisons"] for method in comparison["plan"]["methods"])
    return [holder["settings"] for holder in (project["workspace"], *project["runs"], *methods)]


def _to_version_4(project: Plain) -> None:
    """The search no longer averages models."""
    for settings in _all_settings(project):
        del settings["search"]["average"]


def _to_version_5(project: Plain) -> None:
    """A known pair may be part of a balance."""
    for settings in _all_settings(project):
        for known in settings["knowledge"]:
            known |= {"partners": [], "total": None}


MIGRATIONS = (_to_version_2, _to_version_3, _to_version_4, _to_version_5)

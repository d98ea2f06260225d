"""From a preset, a configuration file and single settings to a checked list of steps."""

import functools
import importlib.metadata
import json
import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stereoline.data.images import read_text
from stereoline.errors import StereolineError, unknown
from stereoline.stages import METHODS, Method
from stereoline.stages.learned import as_weights
from stereoline.stages.method import REGULARISER
from stereoline.stages.regulariser import Regulariser

FORMAT_VERSION = 1
DEFAULT_PRESET = "balanced"

_PRESETS = Path(__file__).parent / "presets"
_MOST_CHARACTERS = 1 << 20
_FIRST_METHODS = {"cost": "census", "penalty": "fixed", "refine": "standard"}  # where a step names none
REGULARISERS = {
    stage: kind for stage, kinds in METHODS.items() for kind in kinds.values() if issubclass(kind, Regulariser)
}


@dataclass(frozen=True)
class Step:
    """A use of a stage. Its name ends in the stage's, as `sgm` and `coarse.sgm` do."""

    name: str
    method: Method
    inputs: dict[str, Step]  # for each role that it needs, the latest step in that role


def flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _read(path: Path) -> dict[str, Any]:
    try:
        settings = dict(flattened(tomllib.loads(read_text(path, _MOST_CHARACTERS))))
    except tomllib.TOMLDecodeError as error:
        raise StereolineError(f"{str(path)!r} is not valid TOML: {error}; correct that line") from None
    if (version := settings.pop("format", FORMAT_VERSION)) != FORMAT_VERSION:
        raise StereolineError(
            f"{str(path)!r} has format {version!r}, not {FORMAT_VERSION}; correct that line, or upgrade"
        )
    # A file and its weights move together.
    return settings | {
        key: path.parent / os.path.expanduser(value)
        for key, value in settings.items()
        if key.endswith(".weights") and isinstance(value, str)
    }


def encode_configuration(parameters: Mapping[str, Mapping[str, Any]], folder: Path) -> bytes:
    """A file for that folder. It names the weights beside it by their names, and others by their whole paths."""
    lines = [f"format = {FORMAT_VERSION}", f"steps = {json.dumps(list(parameters))}"]
    for step, values in parameters.items():
        values = {"method": _method_name(step, values), **values}  # else it would be the default preset's
        if "weights" in values:
            path = Path(os.path.expanduser(str(values["weights"]))).absolute()
            values = {**values, "weights": path.name if path.parent == folder.absolute() else str(path)}
        settings = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items())
        lines += ["", f"[{step}]", *settings]
    return "\n".join([*lines, ""]).encode()


@functools.cache
def _preset(name: str) -> dict[str, Any]:
    presets = {path.stem: path for path in sorted(_PRESETS.glob("*.toml"))}
    if name not in presets:
        raise unknown("preset", name, presets)
    return _read(presets[name])


def _overlaid(settings: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A step that changes its method forgets the parameters that it had."""
    replaced = {
        key.removesuffix(".method")
        for key, value in changes.items()
        if key.endswith(".method") and settings.get(key, value) != value
    }
    return {key: value for key, value in settings.items() if key.rpartition(".")[0] not in replaced} | changes


def _with_methods(changes: dict[str, Any]) -> dict[str, Any]:
    """Weights that are given without a method bring their own."""
    methods = {}
    for key, value in changes.items():
        step, _, parameter = key.rpartition(".")
        if parameter == "weights" and _stage(step) in METHODS and f"{step}.method" not in changes:
            try:
                method = as_weights(value).method
            except StereolineError as error:
                raise StereolineError(f"{key}: {error}") from None
            if method not in METHODS[_stage(step)]:
                raise StereolineError(
                    f"{str(value)!r} holds weights for {method}, which is no {step} method; give others"
                )
            methods[f"{step}.method"] = method
    return changes | methods


def _method_name(step: str, parameters: Mapping[str, Any]) -> str:
    stage = _stage(step)
    return str(parameters.get("method", _FIRST_METHODS.get(stage, next(iter(METHODS[stage])))))


def _method(step: str, parameters: dict[str, Any]) -> Method:
    stage = _stage(step)
    if stage not in METHODS:
        raise unknown("stage", stage, METHODS)
    name = _method_name(step, parameters)
    parameters.pop("method", None)
    if name not in METHODS[stage]:
        for plug_in in importlib.metadata.entry_points(group="stereoline.methods", name=name):
            try:
                plug_in.load()
            except Exception as error:
                raise StereolineError(
                    f"the method {name!r} in {plug_in.value} fails to load: {error!r}; repair it"
                ) from error
    if name not in METHODS[stage]:
        raise unknown(f"{stage} method", name, METHODS[stage])
    kind = METHODS[stage][name]
    for key in parameters.keys() - kind.model_fields.keys():
        owners = [other for other, kinds in METHODS.items() if any(key in k.model_fields for k in kinds.values())]
        if owners and stage not in owners:
            raise StereolineError(f"unknown key '{step}.{key}': did you mean '{owners[0]}.{key}'?")
    return kind.checked(step, parameters, ("method",))


def _step_names(names: object) -> list[str]:
    if (
        not isinstance(names, list)
        or not all(isinstance(name, str) and re.fullmatch(r"[\w-]+(\.[\w-]+)*", name) for name in names)
        or len(set(names)) < len(names)
        or names[:1] != ["rectify"]
    ):
        raise StereolineError(
            f"steps cannot be {names!r}: list each name once, rectify first, as in "
            '["rectify", "cost", "penalty", "sgm"]'
        )
    return names


def _stage(step: str) -> str:
    return step.rpartition(".")[2]


def _replacing_regulariser(steps: list[str], wanted: str) -> Iterator[str]:
    needs_penalty = "penalty" in REGULARISERS[wanted].needs
    for step in steps:
        stage, prefix = _stage(step), step.removesuffix(_stage(step))
        if stage in REGULARISERS:
            if needs_penalty and "penalty" not in map(_stage, steps):
                yield f"{prefix}penalty"
            yield prefix + wanted
        elif needs_penalty or stage != "penalty":
            yield step


def _with_regulariser(preset: dict[str, Any], steps: list[str], named: Collection[str]) -> dict[str, Any]:
    """A named regulariser that the steps lack replaces theirs. If it is not the preset's, it brings its own method."""
    wanted = [stage for stage in REGULARISERS if stage in named]
    if len(wanted) == 1 and wanted[0] not in map(_stage, steps):
        steps = list(_replacing_regulariser(steps, wanted[0]))
    used = [_stage(step) for step in steps if _stage(step) in REGULARISERS]
    if used and not set(used) & set(map(_stage, preset["steps"])):
        stage, method = REGULARISERS[used[-1]].brings
        preset = _overlaid(preset, {f"{stage}.method": method})
    return preset | {"steps": steps}


def step_parameters(
    preset: str | None,
    config: Path | None,
    settings: Mapping[str, Any],
    default_preset: str = DEFAULT_PRESET,
    named: Collection[str] = (),
) -> dict[str, dict[str, Any]]:
    """By step, in order, as given. `settings` overrule the file, which overrules the preset. `named` are stages."""
    from_file = _read(config) if config else {}
    named_in_file = from_file.pop("preset", default_preset)
    changes = _overlaid(_with_methods(from_file), _with_methods(dict(flattened(settings))))
    base = _preset(str(preset or named_in_file))
    steps = _step_names(changes.pop("steps", base["steps"]))
    merged = _overlaid(_with_regulariser(base, steps, named), changes)
    parameters: dict[str, dict[str, Any]] = {name: {} for name in _step_names(merged.pop("steps"))}
    if "refine" in map(_stage, parameters) and "depth" not in map(_stage, parameters):
        parameters["depth"] = {}  # it runs only with a calibration
    for key, value in merged.items():
        step, _, parameter = key.rpartition(".")
        if step in parameters:
            parameters[step][parameter] = value
        elif not step:
            raise StereolineError(f"unknown key {key!r}: give STAGE.KEY, as in penalty.p2 or cost.method")
        elif key in changes and not (
            step in steps and key in from_file
        ):  # else of a step that was left out or replaced
            if step in REGULARISERS:
                raise StereolineError(
                    f"{key} is for a step that does not run; name {step} in --stages, or drop the key"
                )
            raise unknown("stage", step, parameters)
    return parameters


def checked_steps(parameters: Mapping[str, Mapping[str, Any]]) -> list[Step]:
    steps: list[Step] = []
    latest: dict[str, Step] = {}
    for name, values in parameters.items():
        method = _method(name, dict(values))
        needs = ("rectify", *method.needs) if steps else ()
        if missing := [stage for stage in needs if stage not in latest]:
            stage = " or ".join(REGULARISERS) if missing[0] == REGULARISER else missing[0]
            raise StereolineError(f"the step {name} needs a {stage} step before it; add one to steps")
        method = method.fitted_to({stage: step.method for stage, step in latest.items()})
        steps.append(Step(name, method, {stage: latest[stage] for stage in needs}))
        latest[method.role] = steps[-1]
    return steps


def build_steps(
    preset: str | None, config: Path | None, settings: Mapping[str, Any], named: Collection[str] = ()
) -> list[Step]:
    return checked_steps(step_parameters(preset, config, settings, named=named))

"""From a preset, a configuration file and single settings to a checked list of steps."""

import functools
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stereoline.data.images import read_bytes
from stereoline.errors import StereolineError, unknown
from stereoline.stages import METHODS, Method

FORMAT_VERSION = 1
DEFAULT_PRESET = "census"

_PRESETS = Path(__file__).parent / "presets"


@dataclass(frozen=True)
class Step:
    """A use of a stage. Its name ends in the stage's, as `sgm` and `coarse.sgm` do."""

    name: str
    method: Method
    inputs: dict[str, "Step"]  # for each stage that it needs, the latest step of that stage


def flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _read(path: Path) -> dict[str, Any]:
    try:
        settings = dict(flattened(tomllib.loads(read_bytes(path).decode("utf-8-sig"))))
    except UnicodeDecodeError:
        raise StereolineError(f"{str(path)!r} is not UTF-8 text; save it as UTF-8") from None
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


def _method(step: str, parameters: dict[str, Any]) -> Method:
    stage = step.rpartition(".")[2]
    if stage not in METHODS:
        raise unknown("stage", stage, METHODS)
    name = str(parameters.pop("method", next(iter(METHODS[stage]))))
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


def step_parameters(
    preset: str | None, config: Path | None, settings: Mapping[str, Any], default_preset: str = DEFAULT_PRESET
) -> dict[str, dict[str, Any]]:
    """By step, in order, as given. `settings` overrule the file, which overrules the preset."""
    from_file = _read(config) if config else {}
    named_in_file = from_file.pop("preset", default_preset)
    changes = _overlaid(from_file, dict(flattened(settings)))
    merged = _overlaid(_preset(str(preset or named_in_file)), changes)
    parameters: dict[str, dict[str, Any]] = {name: {} for name in _step_names(merged.pop("steps"))}
    for key, value in merged.items():
        step, _, parameter = key.rpartition(".")
        if step in parameters:
            parameters[step][parameter] = value
        elif not step:
            raise StereolineError(f"unknown key {key!r}: give STAGE.KEY, as in penalty.p2 or cost.method")
        elif key in changes:  # else the preset's, for a step that was left out
            raise unknown("stage", step, parameters)
    return parameters


def checked_steps(parameters: Mapping[str, Mapping[str, Any]]) -> list[Step]:
    steps: list[Step] = []
    latest: dict[str, Step] = {}
    for name, values in parameters.items():
        method = _method(name, dict(values))
        needs = ("rectify", *method.needs) if steps else ()
        if missing := [stage for stage in needs if stage not in latest]:
            raise StereolineError(f"the step {name} needs a {missing[0]} step before it; add one to steps")
        method = method.fitted_to({stage: step.method for stage, step in latest.items()})
        steps.append(Step(name, method, {stage: latest[stage] for stage in needs}))
        latest[method.stage] = steps[-1]
    return steps


def build_steps(preset: str | None, config: Path | None, settings: Mapping[str, Any]) -> list[Step]:
    return checked_steps(step_parameters(preset, config, settings))

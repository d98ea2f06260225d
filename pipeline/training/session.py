"""`stereoline.train`: from a method and datasets to a file that a matcher can use."""

import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from stereoline.cache import Store
from stereoline.configuration import checked_steps, flattened, step_parameters
from stereoline.data.datasets import find_scenes
from stereoline.data.files import AnyPath, check_targets, write_files
from stereoline.devices import uses_card
from stereoline.errors import StereolineError, unknown
from stereoline.kernels.workspace import DeviceError
from stereoline.matcher import DEFAULT_CACHE_LIMIT, checked_range, checked_threads
from stereoline.memory import byte_count
from stereoline.networks.architectures import ARCHITECTURES, PAIRWISE_CNN, SURFACE_NET, UNARY_CNN
from stereoline.networks.weights import SUFFIX
from stereoline.stages import METHODS
from stereoline.stages.cost import cost_before
from stereoline.training.examples import split
from stereoline.training.job import History, Settings, TrainingJob, beside, weights_beside
from stereoline.training.plot import plot_history
from stereoline.training.search import SearchSettings, search_penalties

SEARCHED = ("fixed", "dynamic", "contrast")
JOINT = {"joint": (UNARY_CNN,), PAIRWISE_CNN: (UNARY_CNN, PAIRWISE_CNN)}  # and the weights that each writes
CONFIGURING = (*SEARCHED, *JOINT)
TRAINABLE = tuple(dict.fromkeys((*ARCHITECTURES, *CONFIGURING)))


class Trained(NamedTuple):
    path: Path  # the weights; for a search or a joint training, a configuration file
    plot: Path
    history: History
    seconds: float  # of this call, with the reading of scenes and the making of volumes


def _section(settings: dict[str, Any], name: str) -> dict[str, Any]:
    """Take the keys `name.KEY` out of the settings."""
    return {key.partition(".")[2]: settings.pop(key) for key in list(settings) if key.startswith(f"{name}.")}


def _check_numbers(seed: int, minutes: float | None, **counts: int | None) -> None:
    if not isinstance(seed, int) or not 0 <= seed < 1 << 63:
        raise StereolineError(f"the seed cannot be {seed!r}; give a whole number from 0 to under 2^63")
    if minutes is not None and not 0 < minutes < math.inf:
        raise StereolineError(f"minutes cannot be {minutes!r}; give a number above 0")
    for name, count in counts.items():
        if count is not None and (not isinstance(count, int) or count < 1):
            raise StereolineError(f"{name} cannot be {count!r}; give a whole number above 0")


def _checked_output(method: str, output: AnyPath, overwrite: bool) -> Path:
    path, suffix = Path(os.path.expanduser(output)), ".toml" if method in CONFIGURING else SUFFIX
    if not path.suffix or path.is_dir() or str(output).endswith(("/", os.sep)):
        path /= method + suffix
    if path.suffix.lower() != suffix:
        raise StereolineError(f"the output cannot be {str(path)!r}; give a folder, or a name that ends in {suffix}")
    results = [path, *(weights_beside(path, network) for network in JOINT.get(method, ()))]
    check_targets([*results, beside(path, "png"), beside(path, "checkpoint")], ())
    if not overwrite and (taken := next(filter(Path.exists, results), None)):
        raise StereolineError(f"{str(taken)!r} exists; choose another output, or add --overwrite")
    return path


def _crf_parameters(
    method: str, changes: dict[str, Any], preset: str | None, config: Path | None
) -> dict[str, dict[str, Any]]:
    """With contrast weights, unless a Pairwise-CNN is to be trained and one that fits the cost is at hand."""
    given = step_parameters(preset, config, changes, "cnn-crf", ["crf"])
    if method == PAIRWISE_CNN and ("weights" in given.get("penalty", ()) or "weights" not in given.get("cost", ())):
        return given
    if changes.get("penalty.method", "contrast") != "contrast":
        raise StereolineError(f"{method} starts from contrast weights here; drop penalty.method")
    return step_parameters(preset, config, changes | {"penalty.method": "contrast"}, "cnn-crf", ["crf"])


def _plan(
    method: str, changes: dict[str, Any], preset: str | None, config: Path | None, start: AnyPath | None
) -> tuple[Settings, Callable[[TrainingJob], tuple[dict[Path, bytes], History]]]:
    """The `train.` settings, and what makes the files' content."""
    given, shape = _section(changes, "train"), _section(changes, "network")
    if method in SEARCHED:
        if shape or start is not None:
            raise StereolineError(f"{method} has no network and no weights; drop --from and the network. settings")
        search = SearchSettings.checked("train", given)
        if method == "contrast":
            parameters = _crf_parameters(method, changes, preset, config)
        else:
            parameters = step_parameters(preset, config, changes | {"penalty.method": method}, named=["sgm"])
        return search, lambda job: search_penalties(job, parameters, search)

    if method in JOINT:
        from stereoline.training.joint import JointSettings, train_jointly

        if start is not None:
            raise StereolineError(f"{method} starts from the weights that the pipeline has; use --config, not --from")
        joint, parameters = JointSettings.checked("train", given), _crf_parameters(method, changes, preset, config)
        return joint, lambda job: train_jointly(job, parameters, joint, shape)

    from stereoline.training.networks import LESSONS, train_network  # and torch with it

    kind = LESSONS[method].settings_type
    steps, descent = [], kind.checked("train", given if start is None else kind.fine_tuning | given)
    if method in METHODS["penalty"]:
        if other := next((key for key in changes if not key.startswith(("cost.", "rectify."))), None):
            raise StereolineError(f"{other} has no part in training {method}; drop it, and fine-tune with --from")
        parameters = step_parameters(preset, config, changes, default_preset="sgm-net")
        steps = checked_steps({name: parameters.get(name, {}) for name in ("rectify", "cost")})
        cost_before({"cost": steps[-1].method}, method)
    elif method == SURFACE_NET:
        parameters = step_parameters(preset, config, {"refine.method": method} | changes)
        if parameters["refine"]["method"] != method or "weights" in parameters["refine"]:
            raise StereolineError("refine.method and refine.weights have no part in training; fine-tune with --from")
        steps = checked_steps({name: values for name, values in parameters.items() if name != "depth"})
    elif changes or preset or config:
        raise StereolineError(f"{method} is trained apart from any pipeline; give only train. and network. settings")
    return descent, lambda job: train_network(job, steps, descent, shape, start)


def train(
    method: str,
    data: AnyPath | Sequence[AnyPath],
    output: AnyPath,
    *,
    cache_dir: AnyPath | None = None,
    start: AnyPath | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    scenes: int | None = None,
    preset: str | None = None,
    config: AnyPath | None = None,
    settings: Mapping[str, Any] | None = None,
    disparity_range: Sequence[int] | None = None,
    cache_limit: int | str = DEFAULT_CACHE_LIMIT,
    device: str = "auto",
    threads: int | None = None,
    overwrite: bool = False,
    show: Callable[[str, float], None] = lambda *_: None,
) -> Trained:
    """Train a network, or search for hand-set penalties. The same call resumes one that was stopped.

    Args:
        method: mc-cnn-fast, mc-cnn-accurate, sgm-net, sgm-net-signed, unary-cnn, joint, pairwise-cnn, swnet,
            surface-net; or, for a search, fixed, dynamic or contrast.
        data: one or more datasets: folders, or "synthetic:COUNT".
        output: a file, or a folder for it. The plot and the checkpoint lie beside it.
        cache_dir: for the cost volumes, which SGM-Net and the searches need.
        start: weights to fine-tune: a file, or "shipped".
        steps, minutes: the budget; it ends with whichever is spent first.
        scenes: use at most so many pairs.
        settings: those of `Matcher`, which choose the cost, and the keys `train.` and `network.`.
        show: is told what is being done, and which share of that is done.

    The other arguments are those of `Matcher`.
    """
    started = time.perf_counter()
    if method not in TRAINABLE:
        raise unknown("method to train", method, TRAINABLE)
    _check_numbers(seed, minutes, steps=steps, scenes=scenes)
    path = _checked_output(method, output, overwrite)
    chosen, run = _plan(
        method, dict(flattened(settings or {})), preset, None if config is None else Path(config), start
    )
    if not cache_dir and method not in (*METHODS["cost"], *JOINT, SURFACE_NET):
        raise StereolineError(f"{method} is trained on cached cost volumes; give a cache_dir")
    roots = [data] if isinstance(data, str | os.PathLike) else data
    found = {scene.path: scene for root in roots for scene in find_scenes(Path(os.path.expanduser(root)))}
    job = TrainingJob(
        method,
        *split(list(found.values()), chosen, seed, scenes),
        disparities=checked_range(disparity_range),
        seed=seed,
        steps=steps,
        seconds=minutes and 60 * minutes,
        store=Store(Path(os.path.expanduser(cache_dir or "")), byte_count(cache_limit, "cache limit")),
        card=0 if uses_card(device) else None,
        threads=checked_threads(threads),
        output=path,
        show=show,
    )
    try:
        files, history = run(job)
    except DeviceError as error:
        raise StereolineError(str(error)) from None
    write_files(files)
    beside(path, "checkpoint").unlink(missing_ok=True)
    plot, loss_name = beside(path, "png"), "training error, %" if method in SEARCHED else "training loss"
    write_files({plot: plot_history(history, method, loss_name, chosen.threshold)})
    return Trained(path, plot, history, time.perf_counter() - started)

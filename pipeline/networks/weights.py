"""Weights and checkpoints: safetensors files with one JSON record. Nothing in them is ever executed."""

import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stereoline.errors import StereolineError
from stereoline.fingerprints import fingerprint
from stereoline.kernels.types import Array
from stereoline.networks.architectures import ARCHITECTURES, Architecture

FORMAT_VERSION = 1
SUFFIX = ".safetensors"
SHIPPED = Path(__file__).parent.parent / "weights"

_RECORD = "stereoline"


def encode_tensors(kind: str, tensors: Mapping[str, Array], record: Mapping[str, Any]) -> bytes:
    from safetensors.numpy import save

    contiguous = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    return save(contiguous, {_RECORD: json.dumps({"kind": kind, "format": FORMAT_VERSION, **record})})


def read_tensors(kind: str, path: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    from safetensors import SafetensorError, safe_open

    if not path.is_file():
        raise StereolineError(f"there is no file {str(path)!r}; check the path")
    try:
        with safe_open(path, "numpy") as file:
            record = json.loads((file.metadata() or {})[_RECORD])
            found, version = record["kind"], record["format"]
            tensors = {name: file.get_tensor(name) for name in sorted(file.keys())}
    except SafetensorError, OSError, KeyError, TypeError, ValueError:
        raise StereolineError(
            f"{str(path)!r} is damaged, unreadable, or not from 'stereoline train'; give a {SUFFIX} file that it wrote"
        ) from None
    if (found, version) != (kind, FORMAT_VERSION):
        raise StereolineError(
            f"{str(path)!r} holds {found} of format {version!r}, not {kind} of format {FORMAT_VERSION}; "
            "give another file, or upgrade"
        )
    return tensors, record


@dataclass(frozen=True, eq=False, repr=False)
class Weights:
    """Equal if they compute the same, wherever they came from."""

    name: str  # for messages
    method: str
    architecture: Architecture
    cost: Mapping[str, Any] | None  # for penalties: the cost's method and parameters
    tensors: Mapping[str, Array]
    training: Mapping[str, Any]

    @functools.cached_property
    def digest(self) -> str:
        tensors = (part for item in sorted(self.tensors.items()) for part in item)
        free = (repr(getattr(self.architecture, key)) for key in self.architecture.free)
        return fingerprint(self.method, json.dumps(self.cost, sort_keys=True), *free, *tensors)

    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Weights) and (other.digest, other.architecture) == (self.digest, self.architecture)

    def __repr__(self) -> str:
        return repr(self.name)

    def require_shapes(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        given = {name: tensor.shape for name, tensor in self.tensors.items()}
        if misfits := sorted(set(shapes.items()) ^ set(given.items())):
            raise StereolineError(
                f"the tensor {misfits[0][0]!r} of {self!r} does not fit its architecture; train it again"
            )

    def encode(self) -> bytes:
        record = {
            "method": self.method,
            "architecture": self.architecture.model_dump(),
            "normalisation": self.architecture.normalisation,
            "cost": self.cost,
            "training": self.training,
            "digest": self.digest,
        }
        return encode_tensors("weights", self.tensors, record)


def read_weights(path: Path) -> Weights:
    tensors, record = read_tensors("weights", path)
    try:
        architecture = ARCHITECTURES[record["method"]](**record["architecture"])
        cost = None if record["cost"] is None else dict(record["cost"])
        weights = Weights(str(path), record["method"], architecture, cost, tensors, record["training"])
        normalisation, digest = record["normalisation"], record["digest"]
    except KeyError, TypeError, ValueError:
        raise StereolineError(f"{str(path)!r} describes no network that this version knows; upgrade") from None
    if normalisation != architecture.normalisation:
        raise StereolineError(f"{str(path)!r} needs the normalisation {normalisation!r}, which is unknown; upgrade")
    if digest != weights.digest:
        raise StereolineError(f"{str(path)!r} is damaged: its tensors fail their checksum; copy it again")
    return weights


@functools.cache
def shipped_weights(method: str) -> list[Weights]:
    """A file is named after its method, and after an underscore, whatever sets it apart."""
    return [read_weights(path) for path in sorted(SHIPPED.glob(f"*{SUFFIX}")) if path.stem.partition("_")[0] == method]


def nearest_to(cost: Mapping[str, Any] | None, choices: list[Weights]) -> Weights:
    """Those that were trained behind that cost's method, or else the first."""
    return max(choices, key=lambda weights: (weights.cost or {}).get("method") == (cost or {}).get("method"))

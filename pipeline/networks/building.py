"""From an architecture or weights to a torch module, and back."""

import functools
from typing import Any

import torch
from torch import nn

from stereoline.errors import StereolineError
from stereoline.kernels.types import Array
from stereoline.networks.architectures import SGM_NET_SIGNED, AccurateTower, Architecture, FastTower, PenaltyNetwork
from stereoline.networks.mc_cnn import AccurateNetwork, FastNetwork
from stereoline.networks.sgm_net import SgmNet
from stereoline.networks.weights import Weights


def new_network(method: str, architecture: Architecture, seed: int = 0) -> Any:
    """With random weights. Torch's own generator is left as it was."""
    with torch.device("meta"):
        if isinstance(architecture, PenaltyNetwork):
            network: nn.Module = SgmNet(architecture, signed=method == SGM_NET_SIGNED)
        elif isinstance(architecture, AccurateTower):
            network = AccurateNetwork(architecture)
        else:
            assert isinstance(architecture, FastTower)
            network = FastNetwork(architecture)
    generator = torch.Generator().manual_seed(seed)
    tensors = {name: torch.zeros(tensor.shape) for name, tensor in network.state_dict().items()}
    for tensor in tensors.values():
        if tensor.ndim > 1:
            nn.init.kaiming_uniform_(tensor, nonlinearity="relu", generator=generator)
    network.load_state_dict(tensors, assign=True)
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def tensors_of(network: nn.Module) -> dict[str, Array]:
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def load_into(network: nn.Module, weights: Weights) -> None:
    shapes = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    given = {name: tensor.shape for name, tensor in weights.tensors.items()}
    if misfits := sorted(set(shapes.items()) ^ set(given.items())):
        raise StereolineError(
            f"the tensor {misfits[0][0]!r} of {weights!r} does not fit its architecture; train it again"
        )
    network.load_state_dict({name: torch.tensor(tensor) for name, tensor in weights.tensors.items()})


@functools.lru_cache(8)
def trained_network(weights: Weights, device: torch.device) -> Any:
    with torch.inference_mode(False):
        network = new_network(weights.method, weights.architecture)
        load_into(network, weights)
        return network.to(device).requires_grad_(False)

"""From an architecture or weights to a torch module, and back."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from stereoline.kernels.types import Array
from stereoline.networks.architectures import (
    MC_CNN_ACCURATE,
    MC_CNN_FAST,
    PAIRWISE_CNN,
    SGM_NET,
    SGM_NET_SIGNED,
    SURFACE_NET,
    SWNET,
    UNARY_CNN,
    Architecture,
    ColourTower,
)
from stereoline.networks.cnn_crf import PairwiseCnn, UnaryCnn
from stereoline.networks.mc_cnn import AccurateNetwork, FastNetwork, McCnn
from stereoline.networks.sgm_net import SgmNet
from stereoline.networks.surface_net.network import SurfaceNet
from stereoline.networks.swnet.network import SwNet
from stereoline.networks.weights import Weights

_NETWORKS: dict[str, Callable[[Any], nn.Module]] = {
    MC_CNN_FAST: FastNetwork,
    MC_CNN_ACCURATE: AccurateNetwork,
    SGM_NET: functools.partial(SgmNet, signed=False),
    SGM_NET_SIGNED: functools.partial(SgmNet, signed=True),
    UNARY_CNN: UnaryCnn,
    PAIRWISE_CNN: PairwiseCnn,
    SWNET: SwNet,
    SURFACE_NET: SurfaceNet,
}


def new_network(method: str, architecture: Architecture, seed: int = 0) -> Any:
    """With random weights. Torch's own generator is left as it was."""
    with torch.device("meta"):
        network = _NETWORKS[method](architecture)
    generator = torch.Generator().manual_seed(seed)
    tensors = {name: torch.zeros(like.shape, dtype=like.dtype) for name, like in network.state_dict().items()}
    network.load_state_dict(tensors, assign=True)
    if isinstance(network, SwNet | SurfaceNet):
        network.initialise(generator)
        return network
    gain: Any = "linear" if isinstance(architecture, ColourTower) else "relu"  # tanh starts on its straight part
    for tensor in tensors.values():
        if tensor.ndim > 1:
            nn.init.kaiming_uniform_(tensor, nonlinearity=gain, generator=generator)
    return network.to(memory_format=torch.channels_last)


def tensors_of(network: nn.Module) -> dict[str, Array]:
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def loaded_network(weights: Weights) -> Any:
    network = new_network(weights.method, weights.architecture)
    weights.require_shapes({name: tuple(tensor.shape) for name, tensor in network.state_dict().items()})
    network.load_state_dict({name: torch.tensor(tensor) for name, tensor in weights.tensors.items()})
    return network


@functools.lru_cache(8)
def trained_network(weights: Weights, device: torch.device) -> Any:
    with torch.inference_mode(False):
        network = loaded_network(weights).to(device).requires_grad_(False).eval()
    if isinstance(network, McCnn) and device.type == "cpu":
        network.hand_tower_to_kernels()
    return network

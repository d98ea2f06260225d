"""SurfaceNet in torch, for training."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from stereoline.kernels.cpu.evidence import gather_evidence
from stereoline.kernels.cpu.surface_gradients import fit_with_gradients, offers_of
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.surfaces import ADVICE, LINKS, NO_WEIGHT, TRUST, Opinions, offer_of, share_of
from stereoline.kernels.types import Status
from stereoline.networks.architectures import SurfaceNetShape
from stereoline.networks.running import convolved_safely
from stereoline.networks.surface_net.layout import AXES, DOUBLING, HALVING, advise, layers_of


def _on_host(tensor: Tensor) -> Any:
    return np.ascontiguousarray(tensor.cpu().numpy())


class PlaneFit(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, weights: Tensor, disparities: Tensor, links: Tensor) -> Tensor:
        heights, context.gradients = fit_with_gradients(_on_host(weights), _on_host(disparities), _on_host(links), AXES)
        return torch.from_numpy(heights).to(weights.device)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        return tuple(torch.from_numpy(part).to(gradient.device) for part in context.gradients(_on_host(gradient)))


class SurfaceNet(nn.ModuleDict):
    def __init__(self, architecture: SurfaceNetShape) -> None:
        super().__init__()
        self.architecture, self._layers = architecture, layers_of(architecture)
        for name, (inputs, outputs, size, scale, *_) in self._layers.items():
            self[name] = nn.Conv2d(inputs, outputs, size, 2 if scale == HALVING else 1, size // 2)

    @torch.no_grad()
    def initialise(self, generator: torch.Generator) -> None:
        for name, layer in self._layers.items():
            weight = nn.init.kaiming_normal_(self.get_parameter(f"{name}.weight"), a=1, generator=generator)
            weight *= 0.05 if layer.is_last else 1  # it starts as a mild blur
        self.to(memory_format=torch.channels_last)

    def _apply_layer(self, name: str, features: Tensor, addend: Tensor | None) -> Tensor:
        layer, result = self._layers[name], convolved_safely(self[name], features)
        result = result if layer.is_last else result.relu_()
        if addend is not None and layer.scale == DOUBLING:
            result = functional.interpolate(result, scale_factor=2)[..., : addend.shape[2], : addend.shape[3]]
        return result if addend is None else result + addend

    def forward(self, opinions: Opinions) -> Iterator[tuple[Tensor, Tensor]]:
        """Each pass's disparities and confidence, H x W. No gradient flows through the disparities to the next."""
        (height, width), current, memory = opinions.shape, opinions.fine.disparity, None
        device = next(self.parameters()).device
        is_void = torch.from_numpy(opinions.fine.status == Status.NO_DATA).to(device)
        for _ in range(self.architecture.passes):
            evidence = torch.from_numpy(gather_evidence(CpuWorkspace(1), opinions, current)).to(device)
            squares, memory = advise(self.architecture, self._apply_layer, evidence[None].permute(0, 3, 1, 2), memory)
            pixels = squares[0].float().unflatten(0, (2, 2, ADVICE)).permute(2, 3, 0, 4, 1)
            advice = pixels.flatten(3).flatten(1, 2)[:, :height, :width].unbind()
            weights, offered = offer_of(advice, torch.from_numpy(offers_of(opinions, current)).to(device).unbind())
            links = torch.stack([share_of(advice[LINKS]), share_of(advice[LINKS + 1])], 2)
            fitted = PlaneFit.apply(weights.masked_fill(is_void, float(NO_WEIGHT)), offered, links)
            yield fitted, share_of(advice[TRUST])
            current = _on_host(fitted.detach()).clip(*opinions.ends)

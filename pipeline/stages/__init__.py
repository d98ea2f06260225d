"""The stages. Importing a method's module registers it."""

from stereoline.stages import (
    cnn_crf,
    cost,
    crf,
    depth,
    edge_weights,
    mc_cnn,
    penalty,
    rectify,
    refine,
    sgm,
    sgm_net,
    surface_net,
    swnet,
)
from stereoline.stages.method import METHODS, Method

__all__ = [
    "METHODS",
    "Method",
    "cnn_crf",
    "cost",
    "crf",
    "depth",
    "edge_weights",
    "mc_cnn",
    "penalty",
    "rectify",
    "refine",
    "sgm",
    "sgm_net",
    "surface_net",
    "swnet",
]

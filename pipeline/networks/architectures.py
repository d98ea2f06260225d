"""What fixes each network's shape, and how its input is scaled. A weights file states both."""

from typing import Annotated, ClassVar

from pydantic import Field

from stereoline.parameters import Parameters

Depth = Annotated[int, Field(ge=1, le=16)]
Width = Annotated[int, Field(ge=1, le=1024)]


class Architecture(Parameters):
    normalisation: ClassVar[str]


class FastTower(Architecture):
    normalisation = "each image to mean 0 and deviation 1"

    layers: Depth = 4
    channels: Width = 64


class AccurateTower(FastTower):
    channels: Width = 112
    dense_layers: Depth = 4
    dense_width: Width = 384


class PenaltyNetwork(Architecture):
    normalisation = "each patch less its mean, over the image's range of intensities"

    position: bool = True


MC_CNN_FAST, MC_CNN_ACCURATE, SGM_NET, SGM_NET_SIGNED = "mc-cnn-fast", "mc-cnn-accurate", "sgm-net", "sgm-net-signed"

ARCHITECTURES: dict[str, type[Architecture]] = {
    MC_CNN_FAST: FastTower,
    MC_CNN_ACCURATE: AccurateTower,
    SGM_NET: PenaltyNetwork,
    SGM_NET_SIGNED: PenaltyNetwork,
}

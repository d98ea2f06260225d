"""What fixes each network's shape, and how its input is scaled. A weights file states both."""

from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from stereoline.parameters import Parameters

Depth = Annotated[int, Field(ge=1, le=16)]
Width = Annotated[int, Field(ge=1, le=1024)]


class Architecture(Parameters):
    normalisation: ClassVar[str]

    @property
    def image_channels(self) -> int:
        return 1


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


class CrfTower(Architecture):
    normalisation = "each channel of each image to mean 0 and deviation 1"

    colour: bool = False

    @property
    def image_channels(self) -> int:
        return 3 if self.colour else 1


def _odd(layers: int) -> int:
    if layers % 2 == 0:
        raise ValueError("it should be odd, so that a feature's window is centred")
    return layers


class UnaryTower(CrfTower):
    layers: Annotated[Depth, AfterValidator(_odd)] = 3
    channels: Width = 100
    position: bool = False


class PairwiseTower(CrfTower):
    channels: Width = 64


UNARY_CNN, PAIRWISE_CNN = "unary-cnn", "pairwise-cnn"
MC_CNN_FAST, MC_CNN_ACCURATE, SGM_NET, SGM_NET_SIGNED = "mc-cnn-fast", "mc-cnn-accurate", "sgm-net", "sgm-net-signed"

ARCHITECTURES: dict[str, type[Architecture]] = {
    MC_CNN_FAST: FastTower,
    MC_CNN_ACCURATE: AccurateTower,
    SGM_NET: PenaltyNetwork,
    SGM_NET_SIGNED: PenaltyNetwork,
    UNARY_CNN: UnaryTower,
    PAIRWISE_CNN: PairwiseTower,
}

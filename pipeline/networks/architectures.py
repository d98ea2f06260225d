"""What fixes each network's shape, and how its input is scaled. A weights file states both."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from stereoline.kernels.convolution import CHANNEL_BLOCK
from stereoline.parameters import Parameters

Depth = Annotated[int, Field(ge=1, le=16)]
Width = Annotated[int, Field(ge=1, le=1024)]


class Architecture(Parameters):
    normalisation: ClassVar[str]
    free: ClassVar[tuple[str, ...]] = ()  # what fine-tuning may change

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


class ColourTower(Architecture):
    normalisation = "each channel of each image to mean 0 and deviation 1"

    colour: bool = False

    @property
    def image_channels(self) -> int:
        return 3 if self.colour else 1


def _odd(layers: int) -> int:
    if layers % 2 == 0:
        raise ValueError("it should be odd, so that a feature's window is centred")
    return layers


class UnaryTower(ColourTower):
    layers: Annotated[Depth, AfterValidator(_odd)] = 3
    channels: Width = 100
    position: bool = False


class PairwiseTower(ColourTower):
    channels: Width = 64


_DILATIONS = 4, 8, 12, 16


class SwNetShape(ColourTower):
    """The defaults are the paper's network. A residual backbone brings PSMNet's."""

    colour: bool = True
    width: Annotated[float, Field(ge=0.125, le=4)] = 1.0
    backbone: Literal["shallow", "resnet34", "resnet50", "resnet101"] = "shallow"
    context: Literal["aspp", "spp-average", "spp-maximum", "none"] = "aspp"
    dilations: Annotated[tuple[Annotated[int, Field(ge=1, le=256)], ...], Field(min_length=1, max_length=16)] = (
        _DILATIONS
    )
    scale: Literal[2, 4] = 2
    halving: Literal["entry", "fusion", "none"] = "entry"  # where features of scale 2 are halved again
    fusion: bool = True

    @model_validator(mode="before")
    @classmethod
    def _with_psmnets_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        return (
            given if given.get("backbone", "shallow") == "shallow" else {"context": "spp-average", "scale": 4} | given
        )

    @field_validator("dilations", "halving")
    @classmethod
    def _has_an_effect(cls, value: Any, known: ValidationInfo) -> Any:
        key, needed = ("context", "aspp") if known.field_name == "dilations" else ("scale", 2)
        if value not in (_DILATIONS, "entry") and known.data.get(key) != needed:
            raise ValueError(f"it has no effect unless {key} is {needed}")
        return value

    @field_validator("fusion")
    @classmethod
    def _can_be_left_out(cls, fusion: bool, known: ValidationInfo) -> bool:
        if not fusion and (known.data.get("context") == "none" or known.data.get("halving") == "fusion"):
            raise ValueError("context=none and halving=fusion need it")
        return fusion

    def channels(self, at_full_width: int) -> int:
        return round(at_full_width * self.width)

    @property
    def feature_channels(self) -> int:
        return self.channels(32)

    @property
    def feature_scale(self) -> int:
        return 4 if self.halving == "fusion" else self.scale

    @property
    def volume_scale(self) -> int:
        return self.scale if self.halving == "none" else 4


class SurfaceNetShape(Architecture):
    normalisation = "each image to mean 0 and deviation 1, and against nine pixels around each"

    free = ("passes",)

    passes: Depth = 2
    # At a half of the image's size, at a quarter, and so on.
    channels: Annotated[
        tuple[Annotated[Width, Field(multiple_of=CHANNEL_BLOCK)], ...], Field(min_length=2, max_length=8)
    ] = (32, 32, 48, 64, 64)


UNARY_CNN, PAIRWISE_CNN, SWNET, SURFACE_NET = "unary-cnn", "pairwise-cnn", "swnet", "surface-net"
MC_CNN_FAST, MC_CNN_ACCURATE, SGM_NET, SGM_NET_SIGNED = "mc-cnn-fast", "mc-cnn-accurate", "sgm-net", "sgm-net-signed"

ARCHITECTURES: dict[str, type[Architecture]] = {
    MC_CNN_FAST: FastTower,
    MC_CNN_ACCURATE: AccurateTower,
    SGM_NET: PenaltyNetwork,
    SGM_NET_SIGNED: PenaltyNetwork,
    UNARY_CNN: UnaryTower,
    PAIRWISE_CNN: PairwiseTower,
    SWNET: SwNetShape,
    SURFACE_NET: SurfaceNetShape,
}

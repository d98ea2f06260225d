"""Which back end a call runs on."""

from typing import Any

from stereoline.errors import StereolineError, unknown
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.workspace import DeviceError, Workspace

DEVICES = ("auto", "cpu", "cuda")

# Until `make test-card` has passed on real hardware, only an explicit "cuda" takes a card.
AUTO_TAKES_A_CARD = False


def _open_card(index: int) -> Any:
    try:
        from stereoline.kernels.cuda.card import open_card
    except ImportError as error:
        raise DeviceError(
            f'the CUDA back end cannot be loaded ({str(error).splitlines()[0]}); run pip install ".[cuda]", '
            "or use the device cpu"
        ) from None
    return open_card(index)


def new_workspace(card: int | None) -> Workspace:
    """On the card of that number, or on the CPU."""
    if card is None:
        return CpuWorkspace()
    opened = _open_card(card)
    from stereoline.kernels.cuda.workspace import CudaWorkspace

    return CudaWorkspace(opened)


def uses_card(device: str) -> bool:
    """Raises if it must, and cannot."""
    if device not in DEVICES:
        raise unknown("device", device, DEVICES)
    if device == "cpu" or (device == "auto" and not AUTO_TAKES_A_CARD):
        return False
    try:
        _open_card(0)
    except DeviceError as error:
        if device == "auto":
            return False
        raise StereolineError(str(error)) from None
    return True

"""What the pipeline knows of a back end: it runs algorithms, and keeps their buffers from call to call."""

import contextlib
import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Concatenate, NamedTuple, Self


class DeviceError(Exception):
    """A card is missing, full or failing. The message is one line, and names the cause and the remedy."""


class Borrowed(NamedTuple):
    """A caller's CUDA stream, and its way to make arrays on the card: (shape, dtype) to a CUDA array interface."""

    stream: int
    new_array: Callable[..., Any]


def twin_module(name: str) -> str:
    """The CUDA module that does the job of a CPU module. Any other name stays as it is."""
    return name.replace("stereoline.kernels.cpu.", "stereoline.kernels.cuda.")


class Workspace(ABC):
    """Serves one call at a time."""

    spare_bytes: ClassVar[int]  # how much is worth holding on to for a call that may never come

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.band_bytes = 512 << 20  # the most that a band of a volume should take
        self._prefix = ""
        self._buffers: dict[str, Any] = {}

    def scoped(self, prefix: str) -> Self:
        """The same workspace, with buffer names of its own for each prefix."""
        view = copy.copy(self)
        view._prefix = prefix
        return view

    @property
    def size(self) -> int:
        return sum(buffer.size for buffer in self._buffers.values())

    def _buffer(self, name: str, size: int) -> Any:
        name = self._prefix + name
        if name not in self._buffers or self._buffers[name].size < size:
            self._buffers.pop(name, None)
            self._buffers[name] = self._allocate(size)
        return self._buffers[name]

    @abstractmethod
    def _allocate(self, size: int) -> Any:
        """At least that many bytes, as something with a `size`."""

    @abstractmethod
    def run[**Arguments, Product](
        self,
        algorithm: Callable[Concatenate[Any, Arguments], Product],
        *arguments: Arguments.args,
        **options: Arguments.kwargs,
    ) -> Product:
        """Run an algorithm of `kernels.cpu`; on a card, the function of that name in its `twin_module`.

        It takes arrays wherever they are. Those that it gives may be on the card: `np.asarray` fetches them.
        """

    @property
    def host(self) -> Any:
        """A workspace on the CPU, for work that has no CUDA kernel."""
        return self

    @property
    def torch_device(self) -> str:
        """Torch's name for where it runs."""
        return "cpu"

    @contextlib.contextmanager
    def serving(self, borrowed: Borrowed | None) -> Iterator[None]:
        """Around a call. Work on a borrowed stream is only queued, and never waited for."""
        yield

    def settle(self) -> None:  # noqa: B027
        """End a step, so that its time is not counted for the next."""

    def deliver(self, array: Any) -> Any:
        """A finished map for the caller to keep: in the borrowed kind of array if it was made in one, else NumPy's."""
        return array

"""A matcher for a job, whose pairs each bring their own calibration and range."""

import copy
import math
from collections.abc import Collection
from typing import Any, Self

from stereoline.cache import Store
from stereoline.cameras.rigs import Calibration
from stereoline.fingerprints import fingerprint
from stereoline.inputs import read_pair
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.workspace import Workspace
from stereoline.matcher import Matcher, checked_range
from stereoline.memory import memory_limit
from stereoline.pieces import PIXEL_BYTES, process_bytes, working_bytes
from stereoline.runner import Run
from stereoline.stages.method import REGULARISER


class _JobStore(Store):
    def make_room(self, size: int, pinned: Collection[str] = ()) -> None:
        """The job makes it once. Listing the cache for each entry would take time with the square of their number."""


class JobMatcher(Matcher):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._all_threads = self._threads

    def _check_cameras(self) -> None:
        """Put off until a pair is known."""

    def _is_worth_keeping(self, workspace: Workspace) -> bool:
        """The gate does not count idle buffers."""
        return workspace.size <= memory_limit(self._memory) / (2 * self._all_threads + 2)

    def for_job(self) -> Self:
        """It reads the cache, and writes only named stages there."""
        made = copy.copy(self)
        made._store = self._store and _JobStore(self._store.folder, math.inf if self._kept else 0)
        return made

    def for_pair(self, calibration: Calibration | None, stated: tuple[int, int] | None, threads: int | None) -> Self:
        """What was given overrules what the dataset has. The buffers are shared."""
        made = copy.copy(self)
        made._idle, made._threads, made._calibration = (
            self._idle,
            threads or self._threads,
            self._calibration or calibration,
        )
        if not self._request.depths:
            made._range = self._range or checked_range(stated)
        Matcher._check_cameras(made)
        return made

    @property
    def store(self) -> Store | None:
        return self._store

    @property
    def has_calibration(self) -> bool:
        return self._calibration is not None

    @property
    def needs_calibration(self) -> bool:
        return self._needs_cameras

    @property
    def names_stages(self) -> bool:
        return bool(self._kept)

    @property
    def regularises(self) -> bool:
        late = (step for step in self._steps if step.method.role in (REGULARISER, "refine", "depth"))
        return not self._kept or any(step.name in self._kept for step in late)

    @property
    def configuration(self) -> dict[str, Any]:
        """All that a result depends on, but for the pair and the pieces."""
        last = next((step.name for step in reversed(self._steps) if step.name in self._kept), None)
        return {
            "steps": {
                step.name: {"method": step.method.method, **step.method.model_dump(mode="json")} for step in self._steps
            },
            "stops_after": None if not self._kept or self._kept & {"refine", "depth"} else last,
            "disparity_range": [self._range[0], self._range[-1]] if self._range else None,
            "depth_range": self._request.depths and ":".join(map(str, self._request.depths)),
            "calibration": self._calibration and fingerprint(repr([setup[1:] for setup in self._calibration.setups])),
            "vertical": self._request.vertical,
            "split": self._split,
        }

    def share_of_memory(self, shape: tuple[int, int], stated: tuple[int, int] | None) -> float:
        """That a pair takes, before it is read. An unknown range is taken for a quarter of the width."""
        limit, labels = memory_limit(self._memory), len(self._range or checked_range(stated)) or shape[1] // 4
        size = PIXEL_BYTES * math.prod(shape) + working_bytes(self._steps, shape, labels, self.names_stages, limit)
        return size / max(limit - process_bytes(self._steps), 1)

    def entry_bytes(self, left: str, right: str | None) -> int:
        """Of a pair's named stages. Only `rectify` runs."""
        given = self._given(workspace := CpuWorkspace(self._threads), *read_pair(left, right, split=self._split))
        return Run(self._steps_to_run(), given, workspace, None, self._kept, memory_limit(self._memory)).entry_bytes()

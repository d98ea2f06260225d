"""Runs the steps on one pair, taking from the cache what is there."""

import functools
import json
import math
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stereoline.cache import FORMAT_VERSION, Store
from stereoline.configuration import Step
from stereoline.errors import cache_too_small
from stereoline.fingerprints import fingerprint
from stereoline.kernels.types import Array, Maps
from stereoline.kernels.workspace import Workspace
from stereoline.memory import in_words
from stereoline.pieces import Piece, Plan, band_bytes, plan_pieces
from stereoline.stages.method import Iteration, Job, Pair

RECORD_VERSION, RECORD_FILE = 1, "run.json"

_ENTRY_OVERHEAD = 16 << 10  # bytes of HDF5 metadata, at most


class StepReport(NamedTuple):
    name: str
    method: str
    seconds: float
    cached: bool  # read from the cache, not computed
    entry: Path | None  # its file in the cache, if it has one
    iterations: tuple[Iteration, ...]  # of `crf`


class Run:
    """Makes each product once, if it is asked for. A store gets those of the `kept` steps, or else the dear ones."""

    def __init__(
        self,
        steps: Sequence[Step],
        given: Pair,
        workspace: Workspace,
        store: Store | None,
        kept: Collection[str],
        memory: int | None = None,
    ) -> None:
        """Without a limit on the `memory`, the pair is matched whole."""
        self._steps, self._given, self.workspace, self._store = steps, given, workspace, store
        self._memory, self.notes = memory, tuple[str, ...]()
        if memory is not None:
            workspace.band_bytes = band_bytes(memory)
        self._kept = [step for step in steps if step.name in kept]
        self._stored = self._kept or [step for step in steps if step.method.is_dear]
        self._products: dict[str, Any] = {}
        self._keys: dict[str, str] = {}
        self._pinned: set[str] = set()
        self._reports: dict[str, StepReport] = {}

    @property
    def reports(self) -> tuple[StepReport, ...]:
        return tuple(self._reports[step.name] for step in self._steps if step.name in self._reports)

    @property
    def pair(self) -> Pair:
        pair: Pair = self.product(self._steps[0])
        return pair

    def of_framed(self, pair: Pair) -> Run:
        """The same steps but `depth`, on a pair that needs no rectifying, and without the cache."""
        steps = [step for step in self._steps if step.method.stage != "depth"]
        run = Run(steps, pair, self.workspace, None, [step.name for step in self._kept], self._memory)
        if len(run._kept) < len(self._kept):
            run._kept = []
        run._products[steps[0].name] = pair
        return run

    def made(self, stage: str) -> Any:
        """The product of the last step of that stage that ran, or None."""
        steps = (step for step in reversed(self._steps) if step.method.stage == stage)
        return next((self._products[step.name] for step in steps if step.name in self._products), None)

    def record(self) -> dict[str, Any]:
        """What `inspect` needs: each step as far as the last that ran, and its entry's key if stages were named."""
        last, store = max(i for i, step in enumerate(self._steps) if step.name in self._reports), self._store
        steps = [
            {
                "name": step.name,
                "stage": step.method.stage,
                "method": step.method.method,
                "parameters": step.method.model_dump(mode="json"),
                "inputs": {role: source.name for role, source in step.inputs.items()},
                "seconds": report.seconds if (report := self._reports.get(step.name)) else None,
                "cached": bool(report and report.cached),
                "key": self.key(step) if store and self._kept and len(self._plan.pieces) == 1 else None,
            }
            for step in self._steps[: last + 1]
        ]
        return {
            "format": RECORD_VERSION,
            "cache": store and str(store.folder.absolute()),
            "pieces": len(self._plan.pieces),
            "steps": steps,
        }

    @functools.cached_property
    def _plan(self) -> Plan:
        last = self._steps.index(self._kept[-1]) if self._kept else len(self._steps)
        limit, (views, disparities, *_) = math.inf if self._memory is None else self._memory, self.pair
        return plan_pieces(self._steps[1 : last + 1], views.left.shape, disparities, bool(self._kept), limit)

    def _piece(self, piece: Piece) -> Run:
        """Its entries are its own, so that cached volumes are written and read piece by piece too."""
        pair = self.pair.cut(piece.window)
        run = Run(self._steps, pair, self.workspace, self._store, [step.name for step in self._kept])
        run._products[self._steps[0].name], run._pinned = pair, self._pinned
        if self._store:
            run._content = fingerprint(self._content, repr(piece.window))
        return run

    def _finish_in_pieces(self) -> Maps | None:
        stitched: list[Array | None] = []
        for piece in self._plan.pieces:
            run = self._piece(piece)
            maps = run.finish()
            parts = [None if part is None else np.asarray(part) for part in (*(maps or [None] * 3), run.made("depth"))]
            stitched = stitched or [
                part if part is None else np.empty(self.pair.views.left.shape, part.dtype) for part in parts
            ]
            for whole, part in zip(stitched, parts, strict=True):
                if whole is not None and part is not None:
                    whole[piece.core] = part[piece.core_in_window]
            for report in run.reports:
                total = self._reports.get(report.name, report._replace(seconds=0, entry=None, iterations=()))
                self._reports[report.name] = total._replace(
                    seconds=total.seconds + report.seconds, cached=total.cached and report.cached
                )
            del run, maps, parts  # before the next piece's volumes are made
        if stitched[3] is not None:
            self._products[self._steps[-1].name] = stitched[3]
        return None if stitched[0] is None else Maps(*stitched[:3])  # type: ignore[arg-type]

    def finish(self) -> Maps | None:
        """Run the kept steps, or else all; the last disparity that they make."""
        if self._store and self._kept:
            self._refuse_if_too_large(self._store)
        (pieces, size), limit = self._plan, math.inf if self._memory is None else self._memory
        if len(pieces) > 1 or size > limit:
            cut = f"in {len(pieces)} pieces" if len(pieces) > 1 else "whole"
            self.notes = (f"matched {cut}, in about {in_words(size)}" + ", the least that it takes" * (size > limit),)
        if len(pieces) > 1:
            return self._finish_in_pieces()
        wanted = self._kept or self._steps[-1:]
        for step in wanted:
            self.product(step)
        if wanted[-1].method.stage == "depth":  # its maps, even if it came from the cache
            self.product(wanted[-1].inputs["refine"])
        made = (step for step in reversed(self._steps) if step.name in self._products)
        maps = (step.method.maps(self._products[step.name], self.pair, self.workspace) for step in made)
        return next((found for found in maps if found is not None), None)

    def _entry_size(self, step: Step, pair: Pair) -> int:
        return int(pair.views.left.size) * step.method.bytes_per_pixel(len(pair.disparities)) + _ENTRY_OVERHEAD

    def entry_bytes(self) -> int:
        """Of the kept steps."""
        shape = self.pair.views.left.shape
        areas = [(rows.stop - rows.start) * (columns.stop - columns.start) for (rows, columns), _ in self._plan.pieces]
        return int(sum(self._entry_size(step, self.pair) for step in self._kept) * sum(areas) // math.prod(shape))

    def _refuse_if_too_large(self, store: Store) -> None:
        size = self.entry_bytes()
        if size > store.limit:
            raise cache_too_small(size, store.limit)

    @functools.cached_property
    def _content(self) -> str:
        """Of the rectified pair, however it came about."""
        return fingerprint(*map(np.asarray, self.pair.views), repr(self.pair.disparities))

    def key(self, step: Step) -> str:
        if step.name not in self._keys:
            method, given = step.method, self._given
            if step.inputs:
                origin = [
                    self._content,
                    *(self.key(source) for role, source in step.inputs.items() if role != "rectify"),
                ]
            else:
                origin = [fingerprint(*map(np.asarray, given.views), repr((given.disparities, given.request)))]
            if method.reads_colour and (colours := self.pair.context[0].colours):
                origin.append(fingerprint(*colours))
            if method.stage == "depth":
                origin.append(repr(self.pair.framing[:2]))
            recipe = f"{FORMAT_VERSION} {method.method} {method.code} {method.model_dump_json()}"
            self._keys[step.name] = f"{method.stage}-{fingerprint(recipe, *origin)}"
        return self._keys[step.name]

    def _origin(self, step: Step) -> dict[str, Any]:
        return {"key": self.key(step), "method": step.method.method, "parameters": step.method.model_dump(mode="json")}

    def product(self, step: Step) -> Any:
        if step.name not in self._products:
            pair = self.product(step.inputs["rectify"]) if step.inputs else self._given
            restored = self._restore(step, pair)
            self._products[step.name] = self._compute(step, pair) if restored is None else restored
        return self._products[step.name]

    def _restore(self, step: Step, pair: Pair) -> Any:
        started = time.perf_counter()
        if not self._store or not (self._kept or step in self._stored):
            return None
        if not (stored := self._store.read(self.key(step), step.method.arrays)):
            return None
        product = step.method.restore(pair, stored)
        self._report(step, product, started, True, self._store.path(self.key(step)))
        return product

    def _compute(self, step: Step, pair: Pair) -> Any:
        method, store = step.method, self._store
        # A product may live in its step's buffers, which a second step of that stage must not overwrite.
        workspace = self.workspace.scoped(step.name.removesuffix(method.stage))
        job = Job(pair, workspace, {stage: self.product(step.inputs[stage]) for stage in method.needs})
        started = time.perf_counter()
        if not store or step not in self._stored or self._entry_size(step, pair) > store.limit:
            product, path = method.run(job, None), None
        else:
            pinned = self._pinned
            pinned.update(map(self.key, self._stored if step.inputs else [step]))
            if step.inputs:  # else it could evict what this run is about to read
                store.make_room(self._entry_size(step, pair), pinned)
            attributes = {
                "stage": method.stage,
                "method": method.method,
                "parameters": method.model_dump_json(),
                "inputs": json.dumps({source.method.stage: self._origin(source) for source in step.inputs.values()}),
            }
            with store.write(self.key(step), attributes) as entry:
                product = method.run(job, entry)
            if step.inputs or len(self._stored) == 1:
                store.make_room(0, pinned)  # other runs may have written meanwhile
            path = entry.path if entry.kept else None
        workspace.settle()
        self._report(step, product, started, False, path)
        return product

    def _report(self, step: Step, product: Any, started: float, cached: bool, entry: Path | None) -> None:
        method, seconds = step.method, time.perf_counter() - started
        self._reports[step.name] = StepReport(
            step.name, method.method, seconds, cached, entry, method.iterations_of(product)
        )

"""Which framing makes a pair's rows correspond."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from stereoline.cameras import verdicts
from stereoline.cameras.framing import Framing
from stereoline.cameras.rows import LEAST_SIDE, Rows, Survey
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import Views

_MOST_DRIFT = 2  # pixels; beyond it, a calibration that states no size is likelier to be for another


class _Attempt(NamedTuple):
    framing: Framing
    views: Views
    survey: Survey
    searched: range

    def fits(self, rows: Rows) -> bool:
        """Whether the matches lie in front of the cameras."""
        return self.framing.rig is None or bool(np.median(rows.disparities) > self.framing.farthest_disparity - 0.5)


def _least_changed(found: tuple[_Attempt, Rows]) -> float:
    return abs(found[1].offset.shift) + 1 if found[1].offset else 0


class Chooser(NamedTuple):
    workspace: CpuWorkspace
    given: Views
    searched: Callable[[Framing], range]  # the matched pair's range; empty if it is to be estimated

    def _attempt(self, framing: Framing, views: Views) -> _Attempt:
        searched = self.searched(framing)
        return _Attempt(framing, views, Survey(self.workspace, Views(*map(np.asarray, views)), searched), searched)

    def _first_to_fit(self, framings: Sequence[Framing]) -> tuple[_Attempt, Rows | None]:
        """There are no rows for a pair that is too blank or repetitive to judge."""
        attempts = []
        for framing in framings:
            attempts.append(attempt := self._attempt(framing, framing.views(self.workspace, self.given)))
            if (rows := attempt.survey.along_rows()) and attempt.fits(rows):
                return attempt, rows
        for search in (Survey.near_rows, Survey.roughly_rows):
            found = ((attempt, search(attempt.survey)) for attempt in attempts)
            if fitting := [(attempt, rows) for attempt, rows in found if rows and attempt.fits(rows)]:
                return min(fitting, key=_least_changed)
        if attempts[0].survey.can_judge:
            raise verdicts.fault(attempts[0].framing, attempts[0].survey)
        return attempts[0], None

    def _rows_as_given(self, framing: Framing) -> Rows | None:
        views = Views(*map(np.asarray, framing.views(self.workspace, self.given)))
        return Survey(self.workspace, views, range(0)).along_rows()

    def choose(self, framings: Sequence[Framing]) -> tuple[Framing, Views]:
        """Of those that are possible, the likeliest first. That one is taken for a pair that cannot be judged."""
        if min(*self.given.left.shape, *(framings[0].rig.size if framings[0].rig else ())) < LEAST_SIDE:
            return framings[0], framings[0].views(self.workspace, self.given)
        (attempt, rows), notes = self._first_to_fit(framings), list[str]()
        framing, unchanged = attempt.framing, [framing for framing in framings if framing.keeps_grid]
        if rows is None:
            return framing, attempt.views
        if unchanged and not framing.keeps_grid and (as_given := self._rows_as_given(unchanged[0])):
            if rows.scatter > max(1.5 * as_given.scatter, 0.2):
                return self.choose(unchanged)
            notes.append(
                "the images were taken as raw, but would pass as rectified, and then the depths are wrong; "
                "say which with --set rectify.images=raw or rectified"
            )
        if (
            rows.offset
            and framing.rig
            and framing.rig.implied_size
            and abs(rows.offset.shift) > _MOST_DRIFT
            and not framing.keeps_grid
        ):
            raise verdicts.misfit(framing, abs(rows.offset.shift))
        if framing.keeps_grid and not framings[0].keeps_grid:
            notes.append("the images are rectified already, and were taken as they are")
        notes += verdicts.notes_on_rows(framing, attempt.survey, rows, attempt.searched)
        views = Framing(offset=rows.offset).views(self.workspace, attempt.views)
        return framing._replace(offset=rows.offset, notes=tuple(notes)), views

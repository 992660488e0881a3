"""Finding a lost target anywhere in the frame, a few windows a frame.

A search first goes over the target's snapshot, to learn which objects only look like it. It then goes over
the live frames, by pixel pattern and by a sweep of the network. What it finds is followed for a few frames,
and is taken for the target only if nothing else explains it.
"""

from dataclasses import dataclass, field

import numpy as np

from siamfda.boxes import Box
from siamfda.frames.base import Frame
from siamfda.plan import Geometry
from siamfda.settings import Rules
from siamfda.tracking.edges import LEAVING, share_in_view
from siamfda.tracking.matching import Answer, Asking, Question, context_side
from siamfda.tracking.peaks import Peak
from siamfda.tracking.proposals import Pattern, tile_centres
from siamfda.tracking.target import Target

WINDOWS_A_FRAME = 5
MAX_CANDIDATES = 2
MAX_KNOWN = 8
MAX_WAIT = 8  # turns that a candidate waits for a twin of its own to turn up in another tile
GLIMPSE = 0.75  # the share of the confidence needed for a recovery that is worth a closer look
JUST_LEFT_FRAMES = 90
MIN_SPACING = 24  # pixels between the sweep's windows, which bounds their number for a tiny target


@dataclass(eq=False)
class Sighting:
    box: Box
    confidence: float  # the mean over its turns
    turns: int = 0
    checked: bool = False  # whether its place in the snapshot has been looked at
    in_snapshot: Box | None = None  # a look-alike that moves along with the camera keeps this place

    @property
    def places(self) -> list[Box]:
        return [self.box, self.in_snapshot] if self.in_snapshot else [self.box]

    def is_at(self, box: Box) -> bool:
        return any(place.holds(*box.centre) or box.holds(*place.centre) for place in self.places)


@dataclass
class Search:
    """The state of the search for one target."""

    last: Box  # where it was lost
    travel: complex  # the camera's, at the latest turn
    went_over_edge: bool  # as it was lost; where its window wanders later says nothing
    turns: int = 0
    swept: int = 0
    frames_waited: int = 0  # for a turn
    candidates: list[Sighting] = field(default_factory=list)  # best first
    look_alikes: list[Sighting] = field(default_factory=list)

    @property
    def urgency(self) -> int:
        """Lost targets take turns, and one that has a candidate gets its turn sooner."""
        return self.frames_waited * (4 if self.candidates else 1)

    def is_look_alike(self, peak: Peak, rules: Rules) -> bool:
        return any(
            known.is_at(peak.box) and peak.confidence < known.confidence + 2 * rules.lead
            for known in self.look_alikes
        )

    def keep_up_with(self, travel: complex) -> None:
        """Move all places as the camera has moved."""
        shift, self.travel = travel - self.travel, travel
        self.last = self.last.moved(shift)
        for sighting in self.candidates + self.look_alikes:
            sighting.box = sighting.box.moved(shift)


class Turn:
    """One frame's work on a search. `taken` are the boxes of other targets, which cannot be this one."""

    def __init__(
        self, search: Search, target: Target, frame: Frame, taken: list[Box], geometry: Geometry, rules: Rules
    ) -> None:
        assert target.snapshot is not None
        self.search, self.target, self.frame, self.snapshot = search, target, frame, target.snapshot
        self.taken, self.geometry, self.rules = taken, geometry, rules
        self.since_snapshot = search.travel - self.snapshot.travel
        self.pattern = Pattern(self.snapshot)
        self.tiles = tile_centres(frame, self.pattern.spacing, complex(*self.snapshot.box.centre))

    def run(self) -> Asking[Peak | None]:
        """Returns the target's peak, if it has been found."""
        search = self.search
        search.turns, search.frames_waited = search.turns + 1, 0
        tile = complex(self.tiles[(search.turns - 1) % len(self.tiles)])
        if search.turns <= len(self.tiles):
            places = self.pattern.best_places(self.snapshot.picture(), tile, [self.snapshot.box])
            yield from self._learn_look_alikes(places)
            return None
        followed = yield from self._look(tile)
        if not search.candidates or search.candidates[0].turns < self.rules.confirming_frames:
            return None
        return (yield from self._decide(search.candidates[0], followed))

    def _questions(self, boxes: list[Box], frame: Frame, narrow: bool = False) -> list[Question]:
        return [self.target.question(frame, box, self.geometry, narrow) for box in boxes]

    def _peaks(self, answer: Answer) -> list[Peak]:
        """Those that are worth a closer look, best first."""
        peaks = self.target.matches_above(GLIMPSE * self.rules.far, answer, self.rules)
        return sorted(peaks, key=lambda peak: -peak.confidence)

    def _learn_look_alikes(self, places: list[Box]) -> Asking[None]:
        """From windows of the snapshot."""
        known = self.search.look_alikes
        for answer in (yield self._questions(places, self.snapshot.without_target())):
            for peak in self._peaks(answer):
                box = peak.box.moved(self.since_snapshot)
                if same := next((other for other in known if other.is_at(box)), None):
                    # It scores best in the window that is centred on it, as a candidate's is.
                    same.confidence = max(same.confidence, peak.confidence)
                elif not self.snapshot.box.holds(*peak.box.centre):
                    known.append(Sighting(box, peak.confidence, in_snapshot=peak.box))
        known.sort(key=lambda sighting: -sighting.confidence)
        del known[MAX_KNOWN:]

    def _sweep(self, count: int) -> list[Box]:
        """The next windows of a sweep from the last place outward.

        A target that was covered bit by bit has shrunk, so every other sweep is for its earlier size.
        """
        search, geometry = self.search, self.geometry
        reach = (geometry.map_size - 1) * geometry.stride / geometry.template_size
        places = []
        for like in (self.snapshot.box, search.last):
            spacing = max(0.85 * reach * context_side(like[2:]), MIN_SPACING)
            centres = tile_centres(self.frame, spacing, complex(*search.last.centre))
            places.append(np.column_stack([centres.real, centres.imag, np.tile(like[2:], (len(centres), 1))]))
        rows = np.vstack(places)
        chosen = np.arange(search.swept, search.swept + min(count, len(rows))) % len(rows)
        search.swept += len(chosen)
        return [Box.around(*row) for row in rows[chosen].tolist()]

    def _look(self, tile: complex) -> Asking[dict[Sighting, Peak]]:
        """Follow the candidates, and look for more. Returns the peaks of those that were followed."""
        search, earlier = self.search, self.search.candidates
        known = [*self.taken, *(sighting.box for sighting in earlier + search.look_alikes)]
        places = [sighting.box for sighting in earlier] + self.pattern.best_places(self.frame, tile, known)
        # A match at a known place needs only the narrow window.
        questions = self._questions(places, self.frame, narrow=True)
        questions += self._questions(self._sweep(WINDOWS_A_FRAME - len(places)), self.frame)
        found = [self._peaks(answer) for answer in (yield questions)]

        followed = {}
        for candidate, peaks in zip(earlier, found, strict=False):
            if peak := next((peak for peak in peaks if self._is_open(peak)), None):
                candidate.turns += 1
                candidate.confidence += (peak.confidence - candidate.confidence) / min(candidate.turns, 3)
                candidate.box, followed[candidate] = peak.box, peak
        candidates = list(followed)
        for peak in sorted((peak for peaks in found for peak in peaks), key=lambda peak: -peak.confidence):
            if self._is_open(peak):
                candidates.append(Sighting(peak.box, peak.confidence))
        distinct = [
            candidate
            for index, candidate in enumerate(candidates)
            if not any(other.is_at(candidate.box) for other in candidates[:index])
        ]
        search.candidates = sorted(distinct, key=lambda candidate: -candidate.confidence)[:MAX_CANDIDATES]
        return followed

    def _is_open(self, peak: Peak) -> bool:
        """Whether the peak could be the target, as nothing else is known to be there."""
        held = any(box.holds(*peak.box.centre) for box in self.taken)
        return not held and not self.search.is_look_alike(peak, self.rules)

    def _bar(self) -> float:
        """A target that went over the edge is likely to be outside still, most of all at first."""
        if not self.search.went_over_edge or share_in_view(self.target.motion.box, self.frame) >= LEAVING:
            return self.rules.far
        return self.rules.far + self.rules.lead * (2 if self.target.frames_unseen < JUST_LEFT_FRAMES else 1)

    def _decide(self, best: Sighting, followed: dict[Sighting, Peak]) -> Asking[Peak | None]:
        search, rules = self.search, self.rules
        if best.confidence < self._bar():
            return None
        if not best.checked:
            best.checked = True
            # A look-alike may have stayed in the scene, or have moved along with the camera.
            yield from self._learn_look_alikes([best.box.moved(-self.since_snapshot), best.box])
        if best.turns < min(len(self.tiles), MAX_WAIT) or not self._is_open(followed[best]):
            return None
        if any(other.confidence > best.confidence - rules.lead for other in search.candidates[1:]):
            return None
        # A look-alike that is as good and has left its place may be what was found.
        rivals = [known for known in search.look_alikes if known.confidence > best.confidence - rules.lead]
        for rival in rivals[:MAX_CANDIDATES]:
            answers = yield self._questions(rival.places, self.frame)
            others = [peak for answer in answers for peak in self._peaks(answer) if not best.is_at(peak.box)]
            if not any(peak.confidence > rival.confidence - 2 * rules.lead for peak in others):
                return None
        return followed[best]

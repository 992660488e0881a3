"""The default rules: one frame's work for all the targets of one video."""

import cmath
from dataclasses import dataclass, field

import numpy as np

from siamfda.boxes import Box
from siamfda.frames.base import ArrayFrame, Frame
from siamfda.model import Model
from siamfda.plan import Geometry
from siamfda.results import Result
from siamfda.settings import Rules, Settings
from siamfda.tracking.anchor import Anchor
from siamfda.tracking.camera import Camera
from siamfda.tracking.choice import APART, View, look, settle_disputes
from siamfda.tracking.edges import LEAVING, share_in_view
from siamfda.tracking.look_alikes import newcomers
from siamfda.tracking.matching import Asking, ask, centred_window, context_side, take_template
from siamfda.tracking.motion import Motion
from siamfda.tracking.peaks import find_peaks
from siamfda.tracking.recovery import Search, Turn
from siamfda.tracking.states import Transition
from siamfda.tracking.target import CLEAR, Snapshot, Target

MIN_SIZE = 10  # pixels, unless the target starts smaller
MIN_USUAL_SCORE = 0.05
SNAPSHOT_EVERY = 60  # frames
WINDOWS_AROUND = 6
SAME_OBJECT_SHARE = 0.5  # of the smaller box: two targets that start with so much in common do not repel


def _nearest_in_view(motion: Motion, frame: Frame) -> Box:
    x, y = min(max(motion.position.real, 0), frame.width), min(max(motion.position.imag, 0), frame.height)
    return Box.around(x, y, min(motion.w, frame.width), min(motion.h, frame.height))


@dataclass
class DefaultTracking:
    settings: Settings
    rules: Rules
    recover: bool
    targets: dict[int, Target] = field(default_factory=dict)
    searches: dict[int, Search] = field(default_factory=dict)  # of the targets that are lost
    camera: Camera = field(default_factory=Camera)
    frames: int = 0

    def add(self, key: int, model: Model, frame: Frame, box: Box) -> None:
        geometry, fill = model.plan.geometry, frame.mean_colour
        template = take_template(
            model, centred_window(frame, box, geometry.template_size, geometry, fill), box
        )
        result, min_size = Result(box, 1.0, "tracking"), min(MIN_SIZE, box.w, box.h)
        target = Target(Motion.at(box, self.camera.pan), result, fill, template, template, min_size)

        # The first frame shows how the network sees the user's box, and what else there looks like it.
        (answer,) = ask(model, [target.question(frame, box, geometry)])
        peaks = find_peaks(answer, target.anchor)
        if own := max(peaks, key=lambda peak: peak.box.overlap(box) * peak.score, default=None):
            target.anchor = Anchor.between(own.box, box, self.rules.anchor)
            target.usual_score = max(own.score, MIN_USUAL_SCORE)
        rivals = [peak for peak in peaks if peak is not own and peak.box.overlap(box) < APART]
        target.look_alikes = newcomers(rivals, target.motion, target.usual_score, self.camera.pan)
        target.learn_appearance(answer, box, rivals, self.rules)

        if self.camera.spectrum is None:
            self.camera.update(frame)
        if self.recover:
            target.snapshot = Snapshot(self._shared_copy(frame), box, self.camera.travel)
        for other_key, other in self.targets.items():
            if key in other.companions:
                other.companions.remove(key)
            there = other.result.box
            on_one_object = box.shared_area(there) > SAME_OBJECT_SHARE * min(box.w * box.h, there.w * there.h)
            if other_key != key and other.result.found and on_one_object:
                other.companions.append(key)
                target.companions.append(other_key)
        self.searches.pop(key, None)
        self.targets[key] = target

    def _shared_copy(self, frame: Frame) -> Frame:
        """Targets that start in one picture need only one copy of it."""
        latest = next(reversed(self.targets.values()), None)
        if latest and latest.snapshot and isinstance(frame, ArrayFrame):
            kept = latest.snapshot.frame
            if isinstance(kept, ArrayFrame) and np.array_equal(kept.pixels(), frame.pixels()):
                return kept
        return frame.kept

    def update(self, model: Model, frame: Frame, dropped: int) -> Asking[None]:
        if not self.targets:
            return
        geometry, targets = model.plan.geometry, self.targets
        self.frames += 1
        move = self.camera.update(frame, 1 + min(dropped, self.rules.coasting_frames))
        for target in targets.values():
            target.motion.predict(move)
            for other in target.look_alikes:
                other.motion.predict(move)

        answers = yield [
            t.question(frame, _nearest_in_view(t.motion, frame), geometry) for t in targets.values()
        ]
        expected = {key: t.motion.box for key, t in targets.items() if t.result.status != "lost"}
        views = {
            key: look(targets[key], answer, self._others(key, expected), self.settings, self.rules)
            for key, answer in zip(targets, answers, strict=True)
        }
        yield from self._look_further(frame, views, expected, geometry)
        if len(views) > 1:
            settle_disputes(targets, views)

        for key, target in targets.items():
            Transition(target, views[key], frame, move, model, self.settings, self.rules).apply()
            self._after_transition(key, views[key], frame)

    def _others(self, key: int, boxes: dict[int, Box]) -> list[Box]:
        companions = self.targets[key].companions
        return [box for other, box in boxes.items() if other != key and other not in companions]

    def _look_further(
        self, frame: Frame, views: dict[int, View], expected: dict[int, Box], geometry: Geometry
    ) -> Asking[None]:
        """Only one target a frame looks further, so that a frame's cost is bounded however many are lost."""
        for key in self.searches.keys() - self.targets.keys():
            del self.searches[key]
        for key, search in self.searches.items():
            search.keep_up_with(self.camera.travel)
            search.frames_waited += 1
            view = views[key]
            view.choices = [
                p for p in view.choices if not search.is_look_alike(p.box, p.confidence, self.rules)
            ]

        for key, view in views.items():
            target, best = self.targets[key], view.best
            vanished = (
                target.result.found and not view.crowded and (not best or best.confidence < self.rules.keep)
            )
            if vanished and share_in_view(target.motion.box, frame) > LEAVING:
                yield from self._look_around(target, view, frame, geometry)
                return
        if self.searches:
            key = max(self.searches, key=lambda key: self.searches[key].urgency)
            taken = self._others(key, expected)
            turn = Turn(self.searches[key], self.targets[key], frame, taken, geometry, self.rules)
            if peak := (yield from turn.run()):
                views[key].choices.insert(0, peak)
                views[key].proven = True

    def _look_around(self, target: Target, view: View, frame: Frame, geometry: Geometry) -> Asking[None]:
        """A target that was there a frame ago may only have jumped out of its window."""
        motion = target.motion
        radius = context_side((motion.w, motion.h))
        places = [
            motion.position + cmath.rect(radius, 2 * cmath.pi * i / WINDOWS_AROUND)
            for i in range(WINDOWS_AROUND)
        ]
        boxes = [Box.around(place.real, place.imag, motion.w, motion.h) for place in places]
        answers = yield [target.question(frame, box, geometry) for box in boxes if share_in_view(box, frame)]
        known = [other.motion.box for other in target.look_alikes]
        peaks = [
            peak
            for answer in answers
            for peak in target.judge(answer, self.rules, always_compare=True)
            if not any(box.overlap(peak.box) > APART for box in known)
        ]
        best = max(peaks, key=lambda peak: peak.confidence, default=None)
        if best is None or best.confidence < self.rules.regain:
            return
        rivals = [peak.confidence for peak in peaks if peak.box.overlap(best.box) < APART]
        if best.confidence > max(rivals, default=0) + self.rules.lead:
            view.choices.insert(0, best)
            view.proven = True

    def _after_transition(self, key: int, view: View, frame: Frame) -> None:
        target = self.targets[key]
        result = target.result
        if result.status != "lost":
            self.searches.pop(key, None)
        elif target.snapshot and key not in self.searches:
            # A search reads plain pixels, as saved state holds them, so that it goes the same way from there.
            target.snapshot = target.snapshot._replace(frame=ArrayFrame(target.snapshot.frame.pixels()))
            self.searches[key] = Search(target.motion.box, self.camera.travel)
        if not result.found:
            return
        # Companions that have come apart were two objects after all.
        target.companions = [
            other
            for other in target.companions
            if other in self.targets
            and (
                not self.targets[other].result.found or self.targets[other].result.box.shared_area(result.box)
            )
        ]
        sure = view.best is not None and view.best.confidence > CLEAR and not view.crowded
        if target.snapshot and self.frames % SNAPSHOT_EVERY == 0 and sure:
            target.snapshot = Snapshot(frame.kept, result.box, self.camera.travel)

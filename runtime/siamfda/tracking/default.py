"""The default rules: one frame's work for all the targets of one video."""

from dataclasses import dataclass, field

import numpy as np

from siamfda.boxes import Box
from siamfda.frames.base import ArrayFrame, Frame
from siamfda.model import Model
from siamfda.plan import Geometry
from siamfda.settings import Rules, Settings
from siamfda.tracking.camera import Camera, CameraMove
from siamfda.tracking.choice import View, look, settle_disputes
from siamfda.tracking.edges import LEAVING, share_in_view
from siamfda.tracking.first_look import first_look
from siamfda.tracking.matching import Asking, together
from siamfda.tracking.recovery import Search, Turn
from siamfda.tracking.second_look import look_around, was_there_before
from siamfda.tracking.snapshot import Snapshot
from siamfda.tracking.starting import start_target
from siamfda.tracking.states import Transition
from siamfda.tracking.target import CLEAR, Target

AWAY = 1.0  # in target sizes: a target that is seen again further from its last place is checked first
SNAPSHOT_EVERY = 20  # frames
SAME_OBJECT_SHARE = 0.5  # of the smaller box: two targets that start with so much in common do not repel


@dataclass
class DefaultTracking:
    settings: Settings
    rules: Rules
    recover: bool
    targets: dict[int, Target] = field(default_factory=dict)
    searches: dict[int, Search] = field(default_factory=dict)  # of the targets that are lost or on trial
    camera: Camera = field(default_factory=Camera)
    frames: int = 0

    def add(self, key: int, model: Model, frame: Frame, box: Box) -> None:
        target = start_target(model, frame, box, self.camera, self.rules)
        target.frames_seen = key  # so that targets that start together learn in different frames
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
        kept, latest = frame.kept, next(reversed(self.targets.values()), None)
        earlier = latest.snapshot.frame if latest and latest.snapshot else None
        if isinstance(kept, ArrayFrame) and isinstance(earlier, ArrayFrame):
            return earlier if np.array_equal(earlier.pixels(), kept.pixels()) else kept
        return kept

    def update(self, model: Model, frame: Frame, dropped: int) -> Asking[None]:
        if not self.targets:
            return
        geometry, targets = model.geometry, self.targets
        self.frames += 1
        move = self.camera.update(frame, 1 + min(dropped, self.rules.coasting_frames))
        for target in targets.values():
            target.motion.predict(move)
            for other in target.look_alikes:
                other.motion.predict(move)

        turn = self._next_turn()
        waiting = {key for key in self.searches if key != turn and targets[key].result.status == "lost"}
        answers = yield from first_look(targets, waiting, frame, geometry, self.rules)
        expected = {key: t.motion.box for key, t in targets.items() if t.result.status != "lost"}
        views = {
            key: look(targets[key], answer, self._others(key, expected), self.settings, self.rules)
            for key, answer in answers.items()
        }
        self._rule_out_look_alikes(views)
        if returning := [key for key in targets if self._returns_elsewhere(targets[key], views[key])]:
            yield from together([self._doubt(targets[key], views[key], geometry) for key in returning])
        yield from self._look_further(turn, frame, move, views, expected, geometry)
        if len(views) > 1:
            settle_disputes(targets, views)

        for key, target in targets.items():
            Transition(target, views[key], frame, move, model, self.settings, self.rules).apply()
            self._after_transition(key, views[key], frame)

    def _others(self, key: int, boxes: dict[int, Box]) -> list[Box]:
        companions = self.targets[key].companions
        return [box for other, box in boxes.items() if other != key and other not in companions]

    def _returns_elsewhere(self, target: Target, view: View) -> bool:
        if target.result.found or view.best is None or view.best.confidence < self.rules.keep:
            return False
        away = complex(*view.best.box.centre) - self.camera.travel - target.last_seen
        return abs(away) > AWAY * target.motion.size

    def _doubt(self, target: Target, view: View, geometry: Geometry) -> Asking[None]:
        """An unseen target's window may have wandered to a look-alike."""
        if (yield from was_there_before(target, view.choices[0], self.camera.travel, geometry, self.rules)):
            del view.choices[0]
            target.motion.position = target.last_seen + self.camera.travel

    def _next_turn(self) -> int | None:
        """Bring the searches up to this frame, and return the target whose search goes on in it."""
        for key in self.searches.keys() - self.targets.keys():
            del self.searches[key]
        for search in self.searches.values():
            search.keep_up_with(self.camera.travel)
            search.frames_waited += 1
        return max(self.searches, key=lambda key: self.searches[key].urgency, default=None)

    def _rule_out_look_alikes(self, views: dict[int, View]) -> None:
        for key, search in self.searches.items():
            views[key].choices = [
                peak for peak in views[key].choices if not search.is_look_alike(peak, self.rules)
            ]

    def _has_vanished(self, target: Target, view: View, frame: Frame) -> bool:
        matched = view.best is not None and view.best.confidence >= self.rules.keep
        if matched or view.crowded or not target.result.found:
            return False
        return share_in_view(target.motion.box, frame) > LEAVING

    def _look_further(
        self,
        turn: int | None,
        frame: Frame,
        move: CameraMove,
        views: dict[int, View],
        expected: dict[int, Box],
        geometry: Geometry,
    ) -> Asking[None]:
        """Only one target a frame looks further, so that a frame's cost is bounded however many are lost."""
        travel = self.camera.travel
        for key, target in self.targets.items():
            if self._has_vanished(target, views[key], frame):
                views[key].prove((yield from look_around(target, frame, move, travel, geometry, self.rules)))
                return
        if turn is not None:
            target, view = self.targets[turn], views[turn]
            taken = self._others(turn, expected) + ([expected[turn]] if turn in expected else [])
            peak = yield from Turn(self.searches[turn], target, frame, taken, geometry, self.rules).run()
            # A target on trial changes over only to a match that is clearly better.
            held = view.best.confidence if view.best and turn in expected else 0
            if peak and peak.confidence > held + self.rules.lead:
                view.prove(peak)

    def _after_transition(self, key: int, view: View, frame: Frame) -> None:
        target = self.targets[key]
        result = target.result
        if result.status != "lost" and not target.on_trial_for:
            self.searches.pop(key, None)
        elif target.snapshot and key not in self.searches:
            box = target.motion.box
            self.searches[key] = Search(box, self.camera.travel, share_in_view(box, frame) < LEAVING)
        if not result.found:
            return
        target.last_seen = target.motion.position - self.camera.travel
        for other in target.companions[:]:
            theirs = self.targets[other].result if other in self.targets else None
            if theirs is None or (theirs.found and not theirs.box.shared_area(result.box)):
                target.companions.remove(other)  # they were two objects after all
        sure = view.best is not None and view.best.confidence > CLEAR and not view.crowded
        if target.snapshot and self.frames % SNAPSHOT_EVERY == 0 and sure and not target.on_trial_for:
            target.snapshot = Snapshot(frame.kept, result.box, self.camera.travel)

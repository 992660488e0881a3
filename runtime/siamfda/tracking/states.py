"""The default rules' state machine: how a target moves between `tracking`, `occluded` and `lost`."""

from dataclasses import dataclass

from siamfda.boxes import Box
from siamfda.frames.base import Frame
from siamfda.model import Model
from siamfda.results import Result, Status
from siamfda.settings import Rules, Settings
from siamfda.tracking import look_alikes
from siamfda.tracking.camera import CameraMove
from siamfda.tracking.choice import View, shape_penalty
from siamfda.tracking.edges import GONE, LEAVING, completed, part_in_view, share_in_view
from siamfda.tracking.motion import Motion
from siamfda.tracking.peaks import Peak
from siamfda.tracking.target import CLEAR, Target

MAX_HIDDEN_FRAMES = 50
FAR_SURPRISE = 5.0
REPORTED_SHARE = 0.5  # the newest match's share of the reported size
LEARN_APPEARANCE_EVERY, LEARN_TEMPLATE_EVERY = 4, 8  # frames


@dataclass
class Transition:
    """One target's step from the last frame to this one."""

    target: Target
    view: View
    frame: Frame
    move: CameraMove
    model: Model
    settings: Settings
    rules: Rules

    def apply(self) -> None:
        target, view = self.target, self.view
        from_state = {"tracking": self.from_tracking, "occluded": self.from_occluded, "lost": self.from_lost}
        status = from_state[target.result.status]()
        peak = view.best
        if peak and status == "tracking":
            box = self._follow(peak)
        elif peak and peak.evidence > self.rules.glimpse and self._share_in_view() > LEAVING:
            # A weak match is followed too, lest a changed target leave its window.
            box = self._follow(peak) if peak.confidence > self.rules.keep else self._drift(peak)
        else:
            box, peak = self._coast(status), None
        others = {claimed: other for claimed, other in view.claimed.items() if claimed is not peak}
        dropped = view.claimed.get(peak) if peak else None  # it turned out to be the target
        kept = [other for other in target.look_alikes if other is not dropped]
        target.look_alikes = look_alikes.follow(kept, others, target.motion, self.move) if kept else []
        if peak and status == "tracking":
            target.frames_unseen = target.frames_hidden = target.frames_confirmed = 0
            target.trail_broken = False
            self._learn(peak, box)
        else:
            target.frames_unseen += 1
        last, shown = target.result.box, peak or view.best
        reported = part_in_view(box, self.frame) or part_in_view(last, self.frame) or last
        velocity = (
            (0.0, 0.0) if status == "lost" else (target.motion.velocity.real, target.motion.velocity.imag)
        )
        score_map = (shown.answer if shown else view.answer).score_map()
        target.result = Result(reported, shown.score if shown else 0.0, status, score_map, velocity)

    def from_tracking(self) -> Status:
        in_view = self._share_in_view()
        if self._reaches(self.rules.keep if in_view > GONE else self.rules.regain):
            return "tracking"
        return "occluded" if in_view > LEAVING else "lost"

    def from_occluded(self) -> Status:
        target = self.target
        if self._share_in_view() < GONE:
            return "lost"
        if self._reaches(self.rules.resume):
            return "tracking"
        # Behind a known object it is not missing, and is given longer.
        if self.view.crowded and target.frames_hidden < MAX_HIDDEN_FRAMES:
            target.frames_hidden += 1
        return (
            "occluded" if target.frames_unseen - target.frames_hidden < self.rules.coasting_frames else "lost"
        )

    def from_lost(self) -> Status:
        target, rules = self.target, self.rules
        bar = rules.regain if target.trail_broken else rules.resume
        target.frames_confirmed = target.frames_confirmed + 1 if self._reaches(bar) else 0
        confirmed = target.frames_confirmed >= rules.confirming_frames
        return "tracking" if confirmed or (self.view.proven and self._reaches(0)) else "lost"

    def _reaches(self, confidence: float) -> bool:
        """The less expected a match's place is, the nearer its bar comes to that of a far one."""
        peak = self.view.best
        if peak is None or peak.score <= self.settings.threshold:
            return False
        doubt = 0 if self.view.proven else min(self.target.motion.surprise(peak.box) / FAR_SURPRISE, 1)
        return peak.confidence > confidence + doubt * (self.rules.regain - confidence)

    def _share_in_view(self) -> float:
        return share_in_view(self.target.motion.box, self.frame)

    def _follow(self, peak: Peak) -> Box:
        """Take the place, the speed and the size from a match. Returns the box to report."""
        target, view, frame = self.target, self.view, self.frame
        if view.proven:  # its old course says nothing any more
            target.motion = Motion(complex(*peak.box.centre), target.motion.w, target.motion.h, self.move.pan)
        motion, expected = target.motion, target.motion.box
        box = completed(peak.box, expected, frame)
        motion.correct(box, self.move, view.crowded, after_gap=not target.followed or view.proven)
        target.followed = True
        if view.crowded:
            return Box.around(*box.centre, motion.w, motion.h)
        rate = self.settings.rate * shape_penalty(box, expected, self.settings) * peak.score
        motion.w = max(target.min_size, min(motion.w + rate * (box.w - motion.w), frame.width))
        motion.h = max(target.min_size, min(motion.h + rate * (box.h - motion.h), frame.height))
        # The window's size must be steady. The reported size need not be, and so can lag less.
        share = min(REPORTED_SHARE, 2 * rate)
        return Box.around(
            *box.centre, motion.w + share * (box.w - motion.w), motion.h + share * (box.h - motion.h)
        )

    def _drift(self, peak: Peak) -> Box:
        """Take only the place from a match that may be of anything."""
        motion, self.target.followed = self.target.motion, False
        motion.correct(peak.box, self.move, self.view.crowded, after_gap=True)
        if not self.view.crowded:
            motion.slow_down(self.move)
        return motion.box

    def _coast(self, status: Status) -> Box:
        target = self.target
        target.followed, target.trail_broken = False, True
        if status == "lost" or not self.view.crowded:
            target.motion.slow_down(self.move)
        return target.result.box if status == "lost" else target.motion.box

    def _learn(self, peak: Peak, box: Box) -> None:
        target, view, rules = self.target, self.view, self.rules
        target.frames_seen += 1
        rivals = view.rivals(peak.box) if peak.answer is view.answer else []
        unknown = [rival for rival in rivals if rival not in view.claimed]
        target.look_alikes += look_alikes.newcomers(unknown, target.motion, target.usual_score, self.move.pan)
        del target.look_alikes[look_alikes.MAX_LOOK_ALIKES :]
        if view.crowded or share_in_view(box, self.frame) < LEAVING:
            return
        target.usual_score += rules.memory * (peak.score - target.usual_score)
        if target.frames_seen % LEARN_APPEARANCE_EVERY == 0 and peak.confidence > rules.resume:
            target.learn_appearance(peak.answer, peak.box, rivals, rules)
        if target.frames_seen % LEARN_TEMPLATE_EVERY == 0 and peak.confidence > CLEAR and rules.template:
            target.learn_template(self.model, self.frame, box, rules)

"""What the default rules learn from the frame in which a target starts."""

from siamfda.boxes import Box
from siamfda.frames.base import Frame
from siamfda.model import Model
from siamfda.results import Result
from siamfda.settings import Rules
from siamfda.tracking.anchor import Anchor
from siamfda.tracking.camera import Camera
from siamfda.tracking.choice import APART
from siamfda.tracking.look_alikes import newcomers
from siamfda.tracking.matching import ask, centred_window, take_template
from siamfda.tracking.motion import Motion
from siamfda.tracking.peaks import find_peaks
from siamfda.tracking.stillness import Rest
from siamfda.tracking.target import Target

MIN_SIZE = 10  # pixels, unless the target starts smaller
MIN_USUAL_SCORE = 0.05


def start_target(model: Model, frame: Frame, box: Box, camera: Camera, rules: Rules) -> Target:
    geometry, fill = model.plan.geometry, frame.mean_colour
    window = centred_window(frame, box, geometry.template_size, geometry, fill)
    template = take_template(model, window, box)
    target = Target(
        Motion.at(box, camera.pan),
        Result(box, 1.0, "tracking"),
        fill,
        first_template=template,
        template=template,
        min_size=min(MIN_SIZE, box.w, box.h),
        rest=Rest.at(frame, box),
        last_seen=complex(*box.centre) - camera.travel,
    )
    # A search of this same frame shows how the network sees the user's box, and what else looks like it.
    (answer,) = ask(model, [target.question(frame, box, geometry)])
    peaks = find_peaks(answer, target.anchor)
    if own := max(peaks, key=lambda peak: peak.box.overlap(box) * peak.score, default=None):
        target.anchor = Anchor.between(own.box, box, rules.anchor)
        target.usual_score = max(own.score, MIN_USUAL_SCORE)
    rivals = [peak for peak in peaks if peak is not own and peak.box.overlap(box) < APART]
    target.look_alikes = newcomers(rivals, target.motion, target.usual_score, camera.pan)
    target.learn_appearance(answer, box, rivals, rules)
    return target

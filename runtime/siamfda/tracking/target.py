"""All that the default rules know of one target, as plain data, and how it learns from what is seen."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from siamfda.boxes import Box
from siamfda.frames.base import Frame
from siamfda.frames.crop import Colour
from siamfda.model import Model
from siamfda.plan import Geometry
from siamfda.results import Result
from siamfda.settings import Rules
from siamfda.tracking.anchor import Anchor
from siamfda.tracking.appearance import Appearance, describe
from siamfda.tracking.look_alikes import LookAlike
from siamfda.tracking.matching import Answer, Question, centred_window, take_template
from siamfda.tracking.motion import Motion
from siamfda.tracking.peaks import Peak, find_peaks
from siamfda.tracking.snapshot import Snapshot
from siamfda.tracking.stillness import Rest

CLEAR = 0.8  # the share of the usual score above which a lone peak needs no second opinion
MAX_GAIN = 1.25  # the factor by which likeness can raise the confidence in a score
SURROUNDINGS = 8  # places around the target that the appearance filter learns to reject
TEMPLATE_MEMORY = 0.5  # the newest template's weight among the recent ones


@dataclass(eq=False)
class Target:
    motion: Motion
    result: Result
    fill: Colour
    first_template: np.ndarray
    template: np.ndarray  # the first, mixed with recent ones
    min_size: float
    anchor: Anchor = field(default_factory=Anchor)
    usual_score: float = 1.0
    usual_likeness: float = 0.85
    checked_edge: float = 0.0  # a score at the narrow window's edge that the wide one found harmless
    appearance: Appearance | None = None
    look_alikes: list[LookAlike] = field(default_factory=list)
    companions: list[int] = field(default_factory=list)  # targets that were started on the same object
    snapshot: Snapshot | None = None
    rest: Rest | None = None
    last_seen: complex = 0j  # its centre when it was last `tracking`, less the camera's travel
    frames_seen: int = 0  # times what is done only every few frames
    frames_unseen: int = 0  # since it was last `tracking`
    frames_hidden: int = 0  # those of them in which a known object was in front of it
    frames_confirmed: int = 0  # running, in which a lost target has been seen again
    on_trial_for: int = 0  # frames yet, in which the search goes on after a doubtful recovery
    followed: bool = True  # whether the last frame gave its place well enough to tell its speed
    trail_broken: bool = False  # whether some frame since it was last `tracking` had not even a weak match
    crowded_for: int = 0  # frames yet, unless another object is seen to touch it again
    frames_merged: int = 0  # since another object was last known to touch it

    def question(self, frame: Frame, box: Box, geometry: Geometry, narrow: bool = False) -> Question:
        """Where is the target in the window around `box`? With no narrow crop, `narrow` is ignored."""
        narrow = narrow and geometry.narrow_size > 0
        size = geometry.narrow_size if narrow else geometry.search_size
        return Question(centred_window(frame, box, size, geometry, self.fill), self.template, narrow)

    def judge(self, answer: Answer, rules: Rules, always_compare: bool = False) -> list[Peak]:
        """The window's peaks, each with a confidence.

        Appearance changes slowly and a target vanishes at once, so both the score and the likeness are
        measured against the target's recent ones.
        """
        peaks = find_peaks(answer, self.anchor)
        for peak in peaks:
            peak.evidence = peak.confidence = peak.score / self.usual_score
        clear = len(peaks) == 1 and peaks[0].confidence > CLEAR and not always_compare
        if peaks and not clear and self.appearance and answer.features is not None:
            likenesses = self.appearance.likeness(describe(answer, [peak.box for peak in peaks]))
            for peak, likeness in zip(peaks, likenesses, strict=True):
                peak.evidence += rules.appearance * (likeness / self.usual_likeness - peak.evidence)
                # The filter knows the target's place by its surroundings too, even when the place is empty.
                peak.confidence = min(peak.evidence, MAX_GAIN * peak.confidence)
        return peaks

    def matches_above(self, confidence: float, answer: Answer, rules: Rules) -> list[Peak]:
        """The peaks with more than this confidence, once each has been compared with the target's looks."""
        # Most windows of a search show nothing, and their flat maps would take the longest to judge.
        if MAX_GAIN * float(answer.scores.max()) < confidence * self.usual_score:
            return []
        peaks = self.judge(answer, rules, always_compare=True)
        return [peak for peak in peaks if peak.confidence > confidence]

    def learn_appearance(self, answer: Answer, box: Box, rivals: Sequence[Peak], rules: Rules) -> None:
        if answer.features is None:
            return
        # All the surroundings are learnt at first, and then two of them in turn.
        turns = range(SURROUNDINGS) if self.appearance is None else (self.frames_seen, self.frames_seen + 3)
        steps = [
            cmath.rect(1.2, 2 * cmath.pi * turn * 3 / SURROUNDINGS + turn // SURROUNDINGS) for turn in turns
        ]
        around = [box.moved(complex(step.real * box.w, step.imag * box.h)) for step in steps]
        vectors = describe(answer, [box, *around, *(rival.box for rival in rivals)])
        if self.appearance is None:
            self.appearance = Appearance(vectors[:1], vectors[1:])
            return
        (likeness,) = self.appearance.likeness(vectors[:1])
        self.usual_likeness += 2 * rules.memory * (max(likeness, 0.5) - self.usual_likeness)
        self.appearance.learn(vectors[0], vectors[1:])

    def learn_template(self, model: Model, frame: Frame, box: Box, rules: Rules) -> None:
        """The correlation is linear in the template, so mixing templates costs no second search."""
        geometry = model.plan.geometry
        latest = take_template(
            model, centred_window(frame, box, geometry.template_size, geometry, self.fill), box
        )
        first, current = self.first_template.astype(np.float32), self.template.astype(np.float32)
        wanted = first + rules.template * (latest - first)
        if np.isfinite(wanted).all():
            self.template = (current + TEMPLATE_MEMORY * (wanted - current)).astype(latest.dtype)

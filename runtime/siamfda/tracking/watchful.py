"""The default rules: the published ones, plus exact geometry, an anchor, honest statuses and recovery."""

import math

from siamfda.boxes import Box
from siamfda.frames.base import Frame, Window
from siamfda.model import Model
from siamfda.results import Result, Status
from siamfda.settings import Settings
from siamfda.tracking.anchor import Anchor
from siamfda.tracking.kalman import Kalman
from siamfda.tracking.matching import Match, Probe, find_matches, window_side
from siamfda.tracking.recovery import Recovery, Snapshot
from siamfda.tracking.target import MIN_SIZE, Target

COASTING_FRAMES = 10  # unseen for longer, a target is lost
DRAG = 0.7  # the share of its speed that a coasting box keeps each frame, which bounds how far it goes
# Appearance changes slowly and a target vanishes at once, so scores are judged against its recent ones.
MEMORY = 0.1  # the newest score's weight in their mean
BARS = {"tracking": 0.33, "occluded": 0.45, "lost": 0.62}  # the share of that mean which counts as seen
REPEATS = 3  # frames running in which a lost target must be seen at its old place
LOOK_ALIKE = 0.75  # a place that already had this share of its score held something else
SNAPSHOT_FRAMES = 60


class WatchfulTarget(Target):
    def __init__(
        self, model: Model, frame: Frame, box: Box, settings: Settings, recover: bool, tick: int = 0
    ) -> None:
        """`tick` is its tracker's count of frames, by which all its targets share their snapshots."""
        super().__init__(model, frame, box, settings)
        self.min_size = min(MIN_SIZE, box.w, box.h)
        self.anchor = Anchor()
        (first,) = find_matches(model, [(self.probe(frame, box), self.kernels)])
        self.anchor, self.usual = Anchor.between(first, box), first.score
        self.snapshot = Snapshot(frame.kept, box) if recover else None
        self.recovery: Recovery | None = None
        self.scout: Box | None = None
        self.last_seen = (box, first.map)
        self.unseen, self.repeats, self.tick = 0, 0, tick

    def window(self, frame: Frame, box: Box, crop_size: int) -> Window:
        side = window_side(box, crop_size, self.geometry)
        left, top = (math.floor(middle - side / 2 + 1) for middle in box.centre)
        return Window(frame, left, top, side, self.fill)

    def probe(self, frame: Frame, box: Box) -> Probe:
        # The published rules ignore the window's rounding, a pixel that matters to a small target.
        window = self.window(frame, box, self.geometry.search_size)
        centre = Box(window.left, window.top, window.side, window.side).centre
        scale = self.geometry.search_size / window.side
        return Probe(
            window,
            centre,
            scale,
            self.anchor.expected(box),
            self.settings.window,
            self.settings.penalty,
            vote=True,
        )

    def probes(self, frame: Frame, dropped: int) -> list[Probe]:
        if dropped and self.unseen <= COASTING_FRAMES:
            for _ in range(min(dropped, COASTING_FRAMES)):
                self._predict()
            self.move(frame, self.kalman.position, self.box.w, self.box.h)
        places = [self.box, self.scout] if self.scout else [self.box]
        sweep = self.recovery.probes(frame) if self.recovery else []
        return [*(self.probe(frame, box) for box in places), *sweep]

    def observe(self, frame: Frame, matches: list[Match]) -> None:
        self.tick += 1
        matches = list(map(self.anchor.correct, matches))
        near, swept = (matches[:2], matches[2:]) if self.scout else (matches[:1], matches[1:])
        bars = (BARS[self.result.status], BARS["lost"])
        passed = [match for match, bar in zip(near, bars, strict=False) if self._passes(match, bar)]
        match, seen = max(passed or near[:1], key=lambda match: match.score), bool(passed)
        self.repeats = self.repeats + 1 if seen else 0
        if self.unseen > COASTING_FRAMES:
            far = self.recovery.observe(swept) if self.recovery else None
            seen = self.repeats >= REPEATS
            if far and not seen:
                match, seen = far, True
        if seen:
            self._see(frame, match)
        else:
            # An unbroken trail of weak matches is followed on the side, lest a fast target leave its window.
            trail = (self.scout or not self.unseen) and self._passes(near[-1], 0)
            self.scout = Box.around(*near[-1].box.centre, self.box.w, self.box.h) if trail else None
            self._miss(frame)
        status: Status = "tracking" if seen else "lost" if self.unseen > COASTING_FRAMES else "occluded"
        self.result = Result(self.box, match.score, status, match.map)

    def _passes(self, match: Match, share: float) -> bool:
        bar = max(self.settings.threshold, share * self.usual)
        return match.score > bar and not self._is_look_alike(match)

    def _is_look_alike(self, match: Match) -> bool:
        """Whether the match is of something that was already there while the target was elsewhere."""
        if self.recovery and self.recovery.is_rival(match):
            return True
        box, scores = self.last_seen
        near = Box.around(*box.centre, 1.5 * box.w, 1.5 * box.h).holds(*match.box.centre)
        return not near and scores.at(*match.box.centre) > LOOK_ALIKE * match.score

    def _predict(self) -> None:
        if self.unseen:
            self.kalman.velocity *= DRAG
        self.kalman.predict()

    def _see(self, frame: Frame, match: Match) -> None:
        if self.unseen > COASTING_FRAMES:
            self.kalman = Kalman(complex(*match.box.centre))
        self.unseen, self.scout, self.recovery = 0, None, None
        self.usual += MEMORY * (match.score - self.usual)
        self.follow(frame, match)
        self.kalman.correct(complex(*match.box.centre))
        self._predict()
        self.last_seen = (match.box, match.map)
        if self.snapshot and self.tick % SNAPSHOT_FRAMES == 0 and match.score > self.settings.confident:
            self.snapshot = Snapshot(frame.kept, self.box)

    def _miss(self, frame: Frame) -> None:
        self.unseen += 1
        if self.unseen <= COASTING_FRAMES:
            self.move(frame, self.kalman.position, self.box.w, self.box.h)
            self._predict()
        elif self.snapshot and not self.recovery:
            self.recovery = Recovery(
                self.probe, self.box, self.snapshot, self.settings.confident, self.geometry
            )

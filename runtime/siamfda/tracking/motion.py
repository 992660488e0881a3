"""Where an object is expected next: at constant velocity, plus the camera's jolts."""

import math
from dataclasses import dataclass

from siamfda.boxes import Box
from siamfda.tracking.camera import SMOOTHING, CameraMove

# In a crowd a match may be of either object or of both, so it moves the course only a little.
CROWDED_ERROR = 0.1  # in object sizes
CROWDED_VELOCITY_GAIN = 0.05  # relative to the position's
WANDER_MEMORY = 0.2
MIN_SPREAD = 0.08  # in object sizes: how far off a prediction may be, however steady the object
DRAG = 0.8  # the share of its own speed that an unseen object keeps each frame, which bounds how far it goes
JOLT_MEMORY = 0.95
JOLT_PRIOR = 0.02  # in squared object sizes: the weight of the belief that jolts move the object


@dataclass
class Motion:
    """A steady-state Kalman filter. Points are x + yj in the picture, and a step is a frame."""

    position: complex
    w: float
    h: float
    velocity: complex = 0j
    steps_seen: int = 0
    wander: float = 0.1  # how far off its predictions usually are, in object sizes
    # A camera that follows its subject jolts the background alone. So the share of a jolt that the object
    # takes part in is learnt, as the ratio of these two sums.
    jolts_shared: float = JOLT_PRIOR
    jolts_total: float = JOLT_PRIOR

    @classmethod
    def at(cls, box: Box, velocity: complex = 0j) -> "Motion":
        return cls(complex(*box.centre), box.w, box.h, velocity)

    @property
    def box(self) -> Box:
        return Box.around(self.position.real, self.position.imag, self.w, self.h)

    @property
    def size(self) -> float:
        return math.sqrt(self.w * self.h)

    def distance(self, box: Box) -> float:
        """From the expected centre to the box's, in object sizes."""
        return abs(complex(*box.centre) - self.position) / self.size

    def surprise(self, box: Box) -> float:
        """How unlikely the box's place is. It grows slowly, since objects do sometimes jump."""
        return math.log1p((self.distance(box) / (2 * self.wander + MIN_SPREAD)) ** 2)

    @property
    def jolt_share(self) -> float:
        return min(max(self.jolts_shared / self.jolts_total, 0), 1)

    def predict(self, move: CameraMove) -> None:
        self.position += move.frames * self.velocity + self.jolt_share * move.jolt
        self.velocity += self.jolt_share * move.pan_change

    def correct(self, box: Box, move: CameraMove, crowded: bool = False, after_gap: bool = False) -> None:
        """Take in where the object was found, after `predict` with the same move."""
        error = complex(*box.centre) - self.position
        if crowded:
            gain = self.wander / (self.wander + CROWDED_ERROR)
            self.position += gain * error
            self.velocity += CROWDED_VELOCITY_GAIN * gain * error
            return
        self.position += error
        if after_gap:  # the error built up over many frames, so it says little about speed
            return
        self.steps_seen += 1
        self.wander += WANDER_MEMORY * (abs(error) / self.size - self.wander)
        self.velocity += max(SMOOTHING, 1 / self.steps_seen) * error / move.frames
        unforeseen, jolt = (error + self.jolt_share * move.jolt) / self.size, move.jolt / self.size
        prior = (1 - JOLT_MEMORY) * JOLT_PRIOR
        self.jolts_shared = JOLT_MEMORY * self.jolts_shared + (unforeseen * jolt.conjugate()).real + prior
        self.jolts_total = JOLT_MEMORY * self.jolts_total + abs(jolt) ** 2 + prior

    def stop_at(self, box: Box) -> None:
        self.position, self.w, self.h, self.velocity = complex(*box.centre), box.w, box.h, 0j
        self.wander *= 1 - WANDER_MEMORY

    def slow_down(self, move: CameraMove) -> None:
        self.velocity = move.pan + DRAG * (self.velocity - move.pan)

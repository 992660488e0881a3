"""Everything that a tracker remembers, as plain data that can be saved."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from siamfda.boxes import Box
from siamfda.frames.conversion import FrameConverter
from siamfda.results import Result, ScoreMap
from siamfda.settings import PRESETS, PUBLISHED_REPORT_SCALE, Rules, Settings
from siamfda.tracking.anchor import Anchor
from siamfda.tracking.appearance import Appearance
from siamfda.tracking.camera import Camera
from siamfda.tracking.clock import Clock
from siamfda.tracking.default import DefaultTracking
from siamfda.tracking.kalman import Kalman
from siamfda.tracking.look_alikes import LookAlike
from siamfda.tracking.motion import Motion
from siamfda.tracking.published import PublishedTarget, PublishedTracking
from siamfda.tracking.recovery import Search, Sighting
from siamfda.tracking.snapshot import Snapshot
from siamfda.tracking.stillness import Rest
from siamfda.tracking.target import Target


@dataclass(frozen=True)
class Configuration:
    settings: Settings
    rules: Rules
    preset: str | None
    recover: bool
    rgb: bool


@dataclass
class State:
    configuration: Configuration
    tracking: DefaultTracking | PublishedTracking
    converter: FrameConverter
    clock: Clock = field(default_factory=Clock)
    keys: dict[Hashable, int] = field(default_factory=dict)  # by name: each target's key in `tracking`
    next_key: int = 0

    @classmethod
    def new(cls, given: Configuration) -> "State":
        converter = FrameConverter(given.rgb)
        if given.preset is None:
            return cls(given, DefaultTracking(given.settings, given.rules, given.recover), converter)
        report_scale = PUBLISHED_REPORT_SCALE if given.preset in PRESETS else 1
        return cls(given, PublishedTracking(given.settings, report_scale), converter)


# The classes that saved state may hold.
RECORDS = (
    *(State, Configuration, Settings, Rules, FrameConverter, Clock, Box, Result, ScoreMap),
    *(PublishedTracking, PublishedTarget, Kalman),
    *(
        DefaultTracking,
        Target,
        Anchor,
        Appearance,
        Camera,
        LookAlike,
        Motion,
        Rest,
        Search,
        Sighting,
        Snapshot,
    ),
)

"""A video that is only numbers, and a tracker that drifts by a known amount. Together they take no time."""

from pathlib import Path

import numpy as np

from siamfda.boxes import Box
from siamfda.frames.base import ArrayFrame
from siamfda.jobs import loop, playback
from siamfda.jobs.options import TrackerOptions
from siamfda.results import Result
from siamfda.video.source import DamageError, Source, TimedFrame

RATE = 10
DRIFT = 0.01  # pixels to the right in each frame since the target was started
PICTURE = ArrayFrame(np.zeros((100, 100, 3), np.uint8))


def true_box(frame):
    return Box(30 + 20 * float(np.sin(frame / 9)), 40.0, 20.0, 10.0)


class Numbers(Source):
    name, seekable, rate = "numbers", True, RATE

    def __init__(self, count, missing=()):
        self.count, self.missing = count, set(missing)

    def _frames(self, numbers):
        yield from (TimedFrame(n, n / RATE, PICTURE) for n in numbers if n not in self.missing)
        if self.missing.intersection(numbers):
            raise DamageError("numbers is damaged")

    def _read(self, start, end):
        numbers = range(self.count)
        return self._frames(
            [n for n in numbers if start.distance_from(n, n / RATE) <= 0 <= end.distance_from(n, n / RATE)]
        )

    def _read_backward(self, first, last):
        return self._frames(range(last, first - 1, -1))


class DriftingTracker:
    def __init__(self):
        self.held, self.ages, self.searches = {}, {}, 0

    @property
    def results(self):
        return dict(self.held)

    def add(self, name, frame, box):
        self.held[name], self.ages[name] = Result(box, 1.0, "tracking"), 0

    def remove(self, name):
        del self.held[name]

    def update(self, time):
        box = true_box(round(abs(time) * RATE))
        for name in self.held:
            self.ages[name] += 1
            self.searches += 1
            self.held[name] = Result(box._replace(x=box.x + DRIFT * self.ages[name]), 0.9, "tracking")


def script(monkeypatch, source):
    """Make every job read `source` from the file "numbers". Returns the trackers that it makes."""
    trackers = []

    def new_tracker(*_):
        trackers.append(DriftingTracker())
        return trackers[-1]

    Path("numbers").touch()
    monkeypatch.setattr(playback, "open_source", lambda *_: source)
    monkeypatch.setattr(TrackerOptions, "tracker", new_tracker)
    monkeypatch.setattr(loop, "update_together", lambda work: [one.update(time) for one, _, time in work])
    return trackers

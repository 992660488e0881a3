"""The pictures on which INT8's ranges are measured."""

import itertools
from collections.abc import Iterator
from contextlib import closing

import cv2
import numpy as np

from siamfda.errors import InputError
from siamfda.frames.base import ArrayFrame, Frame
from siamfda.video.opening import open_source
from siamfda.video.source import Position, Source

FRAMES = 48
LIVE_STEP = 5  # frames; a source that cannot seek is sampled from its start
DRAWN_SIZE, DRAWN_SHAPES = 320, 400


def _spread_positions(source: Source) -> list[Position]:
    shares = [index / FRAMES for index in range(FRAMES)]
    if source.duration and not source.count:
        return [Position(share * source.duration, in_seconds=True) for share in shares]
    count = source.count or sum(1 for _ in source.frames())
    return [Position(number) for number in sorted({int(share * count) for share in shares})]


def video_frames(location: str) -> Iterator[Frame]:
    """Up to FRAMES of them, spread over the whole of a file."""
    source = open_source(location)
    if not source.seekable:
        with closing(source.frames()) as frames:
            yield from (timed.frame for timed in itertools.islice(frames, 0, LIVE_STEP * FRAMES, LIVE_STEP))
        return
    last = None
    for position in _spread_positions(source):
        try:
            with closing(source.frames(position)) as frames:
                timed = next(frames, None)
        except InputError:  # the pictures may end before the stated length does
            if last is None:
                raise
            return
        if timed and timed.number != last:
            last = timed.number
            yield timed.frame


def drawn_frames() -> Iterator[Frame]:
    """Overlapping shapes of all sizes, which have much the statistics of photographs. They need no file."""
    random = np.random.RandomState(0)
    for _ in range(FRAMES):
        image = np.zeros((DRAWN_SIZE, DRAWN_SIZE, 3), np.uint8)
        brightness, contrast, saturation = random.uniform((70, 25, 5), (180, 80, 45))
        for size in np.sort(4 / random.uniform(0.004, 1, DRAWN_SHAPES) ** 0.9)[::-1]:
            colour = random.normal(random.normal(brightness, contrast), saturation, 3).clip(0, 255).tolist()
            centre, sides = random.uniform(0, DRAWN_SIZE, 2), size * random.uniform(0.3, 2, 2)
            shape = (centre.tolist(), sides.tolist(), random.uniform(0, 180))
            if random.rand() < 0.5:
                cv2.ellipse(image, shape, colour, -1, cv2.LINE_AA)
            else:
                cv2.fillConvexPoly(image, cv2.boxPoints(shape).astype(np.int32), colour, cv2.LINE_AA)
        yield ArrayFrame(cv2.GaussianBlur(image, (0, 0), random.uniform(0.4, 1.5)))

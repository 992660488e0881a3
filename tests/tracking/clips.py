"""Drawn clips of beetles that all look the same."""

import siamfda
from siamfda.boxes import Box
from tests.helpers import SCENE

HOME, FAR, TWIN = Box(60, 150, 62, 46), Box(520, 60, 62, 46), Box(330, 280, 62, 46)


def picture(*boxes):
    """Later boxes are in front."""
    image = SCENE.ground.copy()
    for box in boxes:
        SCENE.draw(image, box)
    return image


def moving(step, speed=4, start=HOME):
    return start._replace(x=start.x + speed * step)


def run(model, frames, first=HOME, times=None, **options):
    tracker = siamfda.MultiTracker(model, **options)
    tracker.add(0, frames[0], first)
    return [tracker.update(frame, times and times[index])[0] for index, frame in enumerate(frames[1:])]

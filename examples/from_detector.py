"""Start targets from an occasional detector, and track in between. Usage: from_detector.py VIDEO"""

import itertools
import sys

import cv2

import siamfda

DETECT_EVERY = 25  # frames


def detect(frame):
    """Finds red things. Put your own detector here: anything that gives x, y, w, h."""
    red = cv2.inRange(frame, (0, 0, 170), (90, 90, 255))
    outlines, _ = cv2.findContours(
        cv2.dilate(red, None, iterations=2), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    return [siamfda.Box(*cv2.boundingRect(outline)) for outline in outlines if cv2.contourArea(outline) > 400]


video, names = cv2.VideoCapture(sys.argv[1]), itertools.count(1)
with siamfda.MultiTracker() as targets:
    for index in itertools.count():
        ok, frame = video.read()
        if not ok:
            break
        results = targets.update(frame)
        if index % DETECT_EVERY == 0:
            for box in detect(frame):
                if not any(result.found and result.box.holds(*box.centre) for result in results.values()):
                    targets.add(next(names), frame, box)
        for name, result in targets.results.items():
            print(index, name, result.status, *map(round, result.box))
            if result.status == "lost":  # the detector will start it again
                targets.remove(name)

"""A local camera, which is faked."""

import time

import cv2
import pytest

from siamfda import InputError
from siamfda.video.opening import open_source
from tests.video.clips import SMOOTH


def test_a_camera_reconnects_and_then_times_out(monkeypatch):
    pictures = [SMOOTH, SMOOTH, None, SMOOTH[:64]]

    class Capture:
        __init__ = release = lambda *_: None
        get = staticmethod(lambda _: 0)
        read = staticmethod(lambda: (time.sleep(0.01), pictures.pop(0) if pictures else None))

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    read = []
    with pytest.raises(InputError, match="no frame from camera 0 for"):
        read.extend(open_source("0", timeout=0.2).frames())
    assert [(timed.number, timed.frame.height) for timed in read] == [(0, 128), (1, 128), (2, 128)]
    assert read[0].time < read[1].time < read[2].time
